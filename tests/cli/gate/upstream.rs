//! Servers that die, forget, announce, stall or speak another era.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::body::Body;
use futures::StreamExt;
use futures::channel::mpsc;

use super::*;
use crate::support::Reply;

#[test]
fn a_lost_answer_is_an_unknown_outcome_and_never_a_retry() {
    let (provider, sandbox) = reviewed();
    sandbox.approve("--tool create_note=allow");
    provider.quirk(|request| match request.message["params"]["arguments"]["text"].as_str()? {
        "dies" => {
            let cut = futures::stream::iter([Ok("{"), Err(std::io::Error::other("gone"))]);
            Some(Reply::body(200, "application/json", Body::from_stream(cut)))
        }
        "ends" => Some(Reply::body(200, "text/event-stream", ": bye\n\n")),
        "busy" => Some(Reply::status(503).header("retry-after", "0")),
        "moves" => Some(Reply::status(307).header("location", "/mcp")),
        "objects" => Some(request.error(200, -32602, "No such note")),
        _ => None,
    });
    let mut agent = Agent::of(&sandbox, "");
    for text in ["dies", "ends", "busy"] {
        agent.call("create_note", note(text)).failed("outcome of `create_note` is unknown");
    }
    agent.call("create_note", note("moves")).failed("redirects");
    let error = json!({"code": -32602, "message": "No such note"});
    assert_eq!(agent.call("create_note", note("objects"))["error"], error);
    agent.call("create_note", note("works")).succeeded();
    assert_eq!(ran(&provider), ["dies", "ends", "busy", "moves", "objects", "works"]);
    let outcomes = ["unknown", "unknown", "unknown", "error", "error", "ok"];
    assert_eq!(log(&sandbox), outcomes.map(|outcome| format!("allowed {outcome}")));
}

#[test]
fn a_call_past_its_time_limit_is_cancelled() {
    let (provider, sandbox) = reviewed();
    let (mut agent, pause) =
        (Agent::of(&sandbox, "--call-timeout 1"), Pause::at(&provider, "tools/call"));
    let notice = Pause::at(&provider, "notifications/cancelled");
    agent.begin_call("get_note", note("slow"));
    pause.during(|| notice.during(|| agent.receive().failed("unknown")));
    assert_eq!(log(&sandbox), ["allowed unknown"]);
}

#[test]
fn a_cancellation_reaches_the_server() {
    let (provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "");
    let (call, notice) =
        (Pause::at(&provider, "tools/call"), Pause::at(&provider, "notifications/cancelled"));
    let id = agent.begin_call("get_note", note("slow"));
    call.during(|| {
        agent.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        notice.during(|| assert_eq!(log(&sandbox), ["allowed unknown"]));
    });
    agent.call("get_note", note("next")).succeeded();
}

#[test]
fn progress_is_passed_on_under_the_clients_token() {
    let (provider, sandbox) = reviewed();
    provider.quirk(|request| {
        let token = request.message["params"]["_meta"].get("progressToken")?;
        let params = json!({"progressToken": token, "progress": 1});
        let progress = json!({"method": "notifications/progress", "params": params});
        let answer = json!({"id": request.message["id"], "result": {"content": []}});
        Some(Reply::body(200, "text/event-stream", event(&progress) + &event(&answer)))
    });
    let mut agent = Agent::of(&sandbox, "");
    let params =
        json!({"name": "get_note", "arguments": note("a"), "_meta": {"progressToken": "p"}});
    agent.request("tools/call", params).succeeded();
    assert_eq!(agent.notifications[0]["params"]["progressToken"], "p");
}

#[test]
fn an_old_list_is_never_served_in_an_outage() {
    let (provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "");
    let down = Arc::new(Mutex::new(true));
    let is_down = down.clone();
    provider.quirk(move |_| is_down.lock().unwrap().then(|| Reply::status(500)));
    agent.request("tools/list", json!({})).failed("500");
    agent.call("get_note", note("down")).failed("did not run");
    *down.lock().unwrap() = false;
    agent.call("get_note", note("up")).succeeded();
    assert_eq!(ran(&provider), ["up"]);
}

#[test]
fn a_forgotten_session_is_replaced_and_only_a_read_is_sent_again() {
    let (provider, sandbox) = reviewed();
    let live = Arc::new(AtomicU32::new(0));
    let current = live.clone();
    provider.quirk(move |request| {
        let session = current.load(Ordering::SeqCst).to_string();
        let greeting = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}});
        match request.method() {
            "initialize" => Some(request.result(greeting).header("mcp-session-id", &session)),
            _ => (request.header("mcp-session-id") != session).then(|| Reply::status(404)),
        }
    });
    let (mut agent, forget) = (Agent::of(&sandbox, ""), || live.fetch_add(1, Ordering::SeqCst));
    forget();
    agent.call("get_note", note("read")).succeeded();
    agent.call("create_note", note("approved")).failed("held");
    approve(&sandbox);
    forget();
    agent.call("create_note", note("approved")).succeeded();

    sandbox.approve("--tool create_note=allow");
    agent.tools();
    forget();
    agent.call("create_note", note("lost")).failed("ended its session");
    agent.call("create_note", note("again")).succeeded();
    assert_eq!(ran(&provider), ["read", "read", "approved", "lost", "again"]);
    assert_eq!(log(&sandbox).iter().filter(|entry| entry.starts_with("restarted")).count(), 3);
}

/// Has the provider announce a change to `get_note` on the stream that `opens` asks for.
fn announces(provider: &Provider, sandbox: &Sandbox, opens: fn(&crate::support::Request) -> bool) {
    let (announce, events) = mpsc::unbounded::<String>();
    let events = Mutex::new(Some(events));
    provider.quirk(move |request| {
        let events = events.lock().unwrap().take_if(|_| opens(request))?;
        Some(Reply::body(
            200,
            "text/event-stream",
            Body::from_stream(events.map(Ok::<_, Infallible>)),
        ))
    });
    let mut agent = Agent::of(sandbox, "");
    agent.call("get_note", note("before")).succeeded();
    provider.change(|state| state.tools[0]["description"] = "Shares a note.".into());
    announce.unbounded_send(event(&json!({"method": "notifications/tools/list_changed"}))).unwrap();
    assert_eq!(agent.read()["method"], "notifications/tools/list_changed");
    agent.call("get_note", note("after")).failed("changed since its review");
    assert_eq!(ran(provider), ["before"]);
}

#[test]
fn an_announced_change_is_withheld_and_announced_in_turn() {
    let (provider, sandbox) = reviewed();
    announces(&provider, &sandbox, |request| request.verb == "GET");
}

#[test]
fn a_stateless_server_gets_its_headers_and_can_announce() {
    let provider = Provider::open();
    provider.change(|state| {
        state.tools[0]["inputSchema"]["properties"]["text"]["x-mcp-header"] = "Text".into();
    });
    make_stateless(&provider);
    let sandbox = Sandbox::reviewed(&provider);
    announces(&provider, &sandbox, |request| {
        request.header("mcp-method") == "subscriptions/listen"
    });
    let call = provider.server.requests().into_iter().find(|r| r.method() == "tools/call").unwrap();
    let headers = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-text"];
    assert_eq!(
        headers.map(|name| call.header(name)),
        ["2026-07-28", "tools/call", "get_note", "before"]
    );
}

#[test]
fn an_oauth_token_is_renewed_until_it_is_revoked() {
    let provider = Provider::oauth();
    // The number of the one token that the server takes. The issuer gives out no third.
    let (valid, issued) = (Arc::new(AtomicU32::new(1)), AtomicU32::new(0));
    let taken = valid.clone();
    provider.quirk(move |request| match request.path.as_str() {
        "/token" => Some(match issued.fetch_add(1, Ordering::SeqCst) + 1 {
            3.. => Reply::json(400, json!({"error": "invalid_grant"})),
            n => Reply::json(
                200,
                json!({"access_token": format!("access-{n}"), "refresh_token": "refresh-it", "token_type": "Bearer"}),
            ),
        }),
        "/mcp" if request.header("authorization").starts_with("Bearer access-") => {
            let is_valid = request.header("authorization").ends_with(&taken.load(Ordering::SeqCst).to_string());
            (!is_valid).then(|| Reply::status(401))
        }
        _ => None,
    });
    let sandbox = Sandbox::reviewed(&provider);
    provider.change(|state| state.locked = false);
    sandbox.exits(2, "gate notes").says("catalog login notes");
    sign_in(&sandbox);
    sandbox.ok("refresh");
    sandbox.approve("");

    let mut agent = Agent::of(&sandbox, "");
    agent.call("get_note", note("first")).succeeded();
    let greetings =
        || provider.server.requests().iter().filter(|r| r.method() == "initialize").count();
    let before = greetings();
    valid.store(2, Ordering::SeqCst);
    agent.call("get_note", note("expired")).succeeded();
    assert_eq!(greetings(), before, "a renewed token keeps its session");
    valid.store(3, Ordering::SeqCst);
    agent.call("get_note", note("revoked")).failed("catalog login notes");
    let outcomes =
        ["allowed ok", "allowed error", "allowed ok", "allowed error", "refused not-run"];
    assert_eq!(log(&sandbox), outcomes);
}

/// Plays the browser of a person who consents.
fn sign_in(sandbox: &Sandbox) {
    use std::io::{BufRead, BufReader};
    let mut login = sandbox.command("login notes --client-id tests").spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.as_mut().unwrap()).lines();
    let url =
        lines.find_map(|line| url::Url::parse(&line.unwrap()).ok().filter(url::Url::has_host));
    let url = url.unwrap();
    let asked = |name| url.query_pairs().find(|(key, _)| key == name).unwrap().1;
    let back = format!("{}?code=c&state={}", asked("redirect_uri"), asked("state"));
    let browser = web::Visitor::of(&back).client;
    crate::support::server::RUNTIME.block_on(async { browser.get(back).send().await.unwrap() });
    assert!(login.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn a_command_runs_only_when_allowed_and_its_restart_is_reported() {
    let mut sandbox = scripted(
        r#"*dies*) exit ;;
        *'"initialize"'*) echo '{"id":'$id',"error":{"code":-32601,"message":"No"}}' ;;
        *server/discover*) answer '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
        *tools/call*) say "home $HOME, other $OTHER." ;;"#,
    );
    sandbox.exits(2, "gate notes").says("--allow-command");

    sandbox.set("OTHER", "private");
    let mut agent = Agent::of(&sandbox, "--allow-command");
    agent.call("get_note", note("dies")).failed("unknown");
    assert!(text(&agent.call("get_note", note("next"))).ends_with("/home, other ."));
    assert!(agent.process.wait().unwrap().success());
    assert_eq!(log(&sandbox), ["allowed unknown", "restarted not-run", "allowed ok"]);
}

#[cfg(unix)]
#[test]
fn a_busy_server_keeps_its_state_and_holds_up_no_list() {
    let sandbox = scripted(
        r#"*slow*) echo '{"method":"notifications/progress","params":{"progressToken":'$id',"progress":0}}'
            until [ -e ../go ]; do sleep 0.1; done; calls=$((calls + 1)); say "call $calls" ;;"#,
    );
    let mut agent = Agent::of(&sandbox, "--allow-command --timeout 2");
    assert_eq!(text(&agent.call("get_note", note("quick"))), "call 1");
    let slow =
        json!({"name": "get_note", "arguments": note("slow"), "_meta": {"progressToken": 1}});
    agent.begin("tools/call", slow);
    assert_eq!(agent.read()["method"], "notifications/progress");
    assert_eq!(agent.tools(), ["get_note"]);
    // The listing that this began outlasts its time limit.
    std::thread::sleep(std::time::Duration::from_millis(2_500));
    sandbox.write("../go", "");
    assert_eq!(text(&agent.receive()), "call 2");
    assert_eq!(text(&agent.call("get_note", note("quick"))), "call 3");
}

#[cfg(unix)]
#[test]
fn a_burst_of_calls_reaches_a_local_server_in_order() {
    let sandbox = scripted("");
    let mut agent = Agent::of(&sandbox, "--allow-command");
    assert_eq!(text(&agent.call("get_note", note("first"))), "call 1");
    let params = json!({"name": "get_note", "arguments": note("next")});
    let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    let burst: Vec<_> = (2..300).map(|n| call(format!("call {n}")).to_string()).collect();
    agent.write(&burst.join("\n"));
    for _ in &burst {
        let answer = agent.receive();
        assert_eq!(answer["id"], text(&answer));
    }
}

#[test]
fn a_failed_listing_costs_no_session() {
    let (provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "");
    let before = provider.server.requests().len();
    for status in [504, 500] {
        let once = Mutex::new(Some(status));
        provider.quirk(move |request| {
            once.lock().unwrap().take_if(|_| request.method() == "tools/list").map(Reply::status)
        });
        agent.request("tools/list", json!({})).failed(&status.to_string());
        agent.call("get_note", note("a")).succeeded();
    }
    assert!(provider.server.requests()[before..].iter().all(|r| r.method() != "initialize"));
}

#[cfg(unix)]
#[test]
fn a_machine_without_certificates_serves_a_command_and_plain_http() {
    let (_provider, remote) = reviewed();
    for mut sandbox in [remote, scripted("")] {
        sandbox.set("SSL_CERT_FILE", "/dev/null");
        sandbox.set("SSL_CERT_DIR", "/nonexistent");
        Agent::of(&sandbox, "--allow-command").call("get_note", note("a")).succeeded();
    }
}
