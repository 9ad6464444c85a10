//! The finer points of HTTP: streams that are resumed, cookies, and silence.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::body::Body;

use super::web::{Listener, Signer, VERIFYING, next_message, request};
use super::*;
use crate::support::Reply;
use crate::support::server::RUNTIME;

fn stream(body: impl Into<Body>) -> Reply {
    Reply::body(200, "text/event-stream", body)
}

#[test]
fn an_interrupted_stream_is_resumed_and_its_call_is_not_repeated() {
    let (provider, sandbox) = reviewed();
    let id = Mutex::new(Value::Null);
    provider.quirk(move |request| match (request.method(), request.header("last-event-id")) {
        ("tools/call", _) => {
            *id.lock().unwrap() = request.message["id"].clone();
            let first = request.message["params"]["arguments"]["text"].as_str()?;
            Some(stream(format!("id: {first}\nretry: 10\ndata:\n\n")))
        }
        (_, "closed") => Some(stream("id: cut\ndata:\n\nid: lost\ndata: {\"result\": {\"con")),
        (_, "cut") => {
            Some(stream(event(&json!({"id": *id.lock().unwrap(), "result": {"content": []}}))))
        }
        (_, "broken") => Some(stream("data: {\"result\": NaN}\n\n")),
        _ => None,
    });
    let mut agent = Agent::of(&sandbox, "");
    agent.call("get_note", note("closed")).succeeded();
    agent.call("get_note", note("broken")).failed("not usable JSON");
    agent.call("get_note", note("forgotten")).failed("ended without an answer");
    assert_eq!(ran(&provider), ["closed", "broken", "forgotten"]);
}

#[test]
fn a_cookie_goes_back_on_its_own_session_alone() {
    let (provider, sandbox) = reviewed();
    let nodes = AtomicU32::new(0);
    provider.quirk(move |request| match request.method() {
        "initialize" => {
            let node = format!("node={}; Path=/", nodes.fetch_add(1, Ordering::SeqCst));
            let greeting = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}});
            let reply = request.result(greeting).header("set-cookie", &node);
            Some(
                reply
                    .header("set-cookie", "a=1; Path=/other")
                    .header("set-cookie", "b=1; Max-Age=0"),
            )
        }
        "tools/call" => {
            Some(request.result(json!({"content": [{"text": request.header("cookie")}]})))
        }
        _ => None,
    });
    let signer = Signer::new("one").published(&sandbox);
    let gate = Listener::start(&sandbox, VERIFYING);
    RUNTIME.block_on(async {
        let (ada, bob) = (gate.user(&signer, "ada").await, gate.user(&signer, "bob").await);
        assert_eq!(text(&ada.with("cookie", "own=1").call("get_note", note("a")).await), "node=0");
        assert_eq!(text(&bob.call("get_note", note("b")).await), "node=1");
    });
}

#[test]
fn a_server_that_never_answers_discovery_is_greeted_the_older_way() {
    let (provider, sandbox) = reviewed();
    Pause::at(&provider, "server/discover");
    Agent::of(&sandbox, "--timeout 6").call("get_note", note("a")).succeeded();
}

#[test]
fn a_client_over_http_hears_of_changes_until_its_session_ends() {
    let (_provider, sandbox) = reviewed();
    let gate = Listener::start(&sandbox, "--insecure-no-auth");
    RUNTIME.block_on(async {
        let visitor = gate.anonymous().greeted(json!({})).await;
        let send =
            |verb| visitor.client.request(verb, &gate.url).headers(visitor.headers.clone()).send();
        let mut announcements = send(reqwest::Method::GET).await.unwrap();
        let subscriber = gate.anonymous().with("mcp-protocol-version", "2026-07-28");
        let wanted =
            agent::stateless(json!({"notifications": {"toolsListChanged": true}}), json!({}));
        let subscriber = subscriber.with("mcp-method", "subscriptions/listen");
        let mut subscription = subscriber.post(request("subscriptions/listen", wanted)).await;
        let acknowledgment = next_message(&mut subscription).await;
        assert_eq!(acknowledgment["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 1);

        sandbox.approve("--tool get_note=deny");
        for stream in [&mut announcements, &mut subscription] {
            assert_eq!(next_message(stream).await["method"], "notifications/tools/list_changed");
        }
        assert_eq!(send(reqwest::Method::DELETE).await.unwrap().status(), 200);
        announcements.bytes().await.unwrap();
        assert_eq!(visitor.begin_call("get_note", note("a")).await.status(), 404);
        assert_eq!(gate.anonymous().begin_call("get_note", note("a")).await.status(), 400);
    });
}
