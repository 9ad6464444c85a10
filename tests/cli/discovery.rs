//! `probe` against each way in which servers differ from the specifications, and from each other.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use futures::channel::mpsc;
use futures::{StreamExt, stream};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::provider::{ISSUER, RESOURCE, State};
use crate::support::{Provider, Reply, Request, Sandbox, Server, tool};

fn probe(url: &str) -> Value {
    Sandbox::bare().run(&format!("probe {url} --timeout 1 --format json")).json()["servers"][0]
        .take()
}

/// The verdict, then the code of each finding.
fn verdict(provider: &Provider) -> String {
    let server = probe(&provider.url);
    let codes = server["findings"].as_array().unwrap().iter().map(|finding| &finding["code"]);
    let words: Vec<_> =
        [&server["auth"]].into_iter().chain(codes).map(|w| w.as_str().unwrap()).collect();
    words.join(" ")
}

fn with_metadata(change: impl FnOnce(&mut State, &str)) -> String {
    let provider = Provider::oauth();
    provider.change(|state| change(state, &provider.server.origin));
    verdict(&provider)
}

/// The verdict on a provider whose `path` answers as `answer` says.
fn with_answer(provider: Provider, path: &'static str, answer: fn(&Request) -> Reply) -> String {
    provider.quirk(move |request| (request.path == path).then(|| answer(request)));
    verdict(&provider)
}

fn challenged(answer: fn(&Request) -> Reply) -> String {
    with_answer(Provider::oauth(), "/mcp", answer)
}

fn page(status: u16) -> Reply {
    Reply::body(status, "text/html", "<html>Hello</html>")
}

#[test]
fn what_cannot_mislead_is_forgiven_with_a_warning() {
    let malformed = "oauth metadata-malformed";
    assert_eq!(with_metadata(|s, o| s.resource["resource"] = json!(o)), malformed);
    assert_eq!(with_metadata(|_, _| {}), "oauth");
    assert_eq!(
        with_metadata(|s, o| s.resource["authorization_servers"] = json!([format!("{o}/")])),
        malformed
    );
    assert_eq!(
        with_metadata(|s, o| s.resource["resource"] = json!(format!("{o}/mcp/"))),
        malformed
    );
    assert_eq!(
        with_metadata(|s, o| s.resource["resource"] = json!([format!("{o}/mcp")])),
        malformed
    );
    assert_eq!(with_metadata(|s, _| s.resource["scopes_supported"] = json!("a b")), malformed);
    assert_eq!(with_metadata(|s, _| s.issuer["registration_endpoint"] = Value::Null), malformed);
    assert_eq!(
        with_metadata(|s, _| s.resource = Value::Null),
        "oauth challenge-malformed metadata-legacy"
    );
}

#[test]
fn what_can_mislead_is_refused() {
    let refused = |code: &str| format!("api_key {code} oauth-undiscoverable");
    assert_eq!(
        with_metadata(|s, o| s.resource["resource"] = json!(format!("{o}/other"))),
        refused("resource-mismatch")
    );
    assert_eq!(
        with_metadata(|s, _| s.resource["resource"] = Value::Null),
        refused("resource-mismatch")
    );
    assert_eq!(
        with_metadata(|s, o| s.issuer["issuer"] = json!(format!("{o}/tenant"))),
        refused("issuer-mismatch")
    );
    assert_eq!(
        with_metadata(|s, _| s.issuer["code_challenge_methods_supported"] = json!(["plain"])),
        refused("pkce-missing")
    );
    assert_eq!(
        with_metadata(|s, _| s.issuer["authorization_endpoint"] = json!("javascript:x")),
        refused("host-refused")
    );
    assert_eq!(with_metadata(|s, _| s.issuer = Value::Null), "api_key oauth-undiscoverable");
    assert_eq!(
        with_metadata(|s, _| s.resource["authorization_servers"] = json!([])),
        "api_key oauth-undiscoverable"
    );
}

#[test]
fn odd_challenges_still_lead_to_the_issuer() {
    fn challenge(header: &'static str, value: String) -> Reply {
        Reply::status(401).header(header, &format!("Bearer resource_metadata={value}"))
    }
    const NAME: &str = "www-authenticate";
    let malformed = "oauth challenge-malformed";
    assert_eq!(challenged(|_| Reply::status(401)), "oauth");
    assert_eq!(challenged(|r| challenge(NAME, format!("{}{RESOURCE}", r.origin))), malformed);
    assert_eq!(challenged(|_| challenge(NAME, format!("\"{RESOURCE}\""))), malformed);
    assert_eq!(challenged(|r| challenge(NAME, format!("\"{}/gone\"", r.origin))), malformed);
    assert_eq!(
        challenged(|r| challenge("x-old-www-authenticate", format!("\"{}{RESOURCE}\"", r.origin))),
        malformed
    );
    assert_eq!(challenged(|_| Reply::json(403, json!({}))), "oauth challenge-status");
    assert_eq!(
        challenged(|r| r.error(200, -32000, "No").header(NAME, "Bearer")),
        "oauth challenge-status"
    );
    let to_sign_in =
        |_: &Request| Reply::status(302).header("location", "/login").header(NAME, "Bearer");
    assert_eq!(challenged(to_sign_in), "oauth challenge-status");
    assert_eq!(challenged(|r| r.error(200, 401, "No")), "oauth challenge-status");
    assert_eq!(challenged(|r| r.error(200, -32000, "Missing API key")), "oauth challenge-status");
    assert_eq!(challenged(|r| r.error(200, -32000, "No access key")), "oauth challenge-status");
    assert_eq!(challenged(|r| r.error(200, -32000, "Bad access token")), "oauth challenge-status");
}

#[test]
fn an_outage_or_a_wall_is_never_taken_for_an_answer() {
    let unknown = "unknown server-unreachable";
    assert_eq!(challenged(|_| page(403)), unknown);
    assert_eq!(challenged(|_| page(200)), unknown);
    assert_eq!(challenged(|_| Reply::body(403, "text/plain", "error code: 1010")), unknown);
    assert_eq!(challenged(|r| r.error(403, -32000, "Forbidden: invalid Origin")), unknown);
    assert_eq!(
        challenged(|_| Reply::json(404, json!({"message": "See the authentication guide"}))),
        unknown
    );
    assert_eq!(with_answer(Provider::oauth(), ISSUER, |_| page(403)), unknown);
    let (lazy, limited) = (Provider::oauth(), Provider::open());
    lazy.change(|state| state.locked = false);
    assert_eq!(with_answer(lazy, ISSUER, |_| Reply::status(503)), unknown);
    limited.quirk(|r| {
        (r.method() == "tools/list").then(|| Reply::status(429).header("retry-after", "0"))
    });
    assert_eq!(verdict(&limited), unknown);
    assert_eq!(challenged(|_| Reply::status(429).header("retry-after", "3600")), unknown);
    assert_eq!(challenged(|r| Reply::status(307).header("location", &r.path)), unknown);
    assert_eq!(with_answer(Provider::oauth(), ISSUER, |_| Reply::status(503)), unknown);
    assert_eq!(with_answer(Provider::open(), RESOURCE, |_| page(200)), "none");
}

#[test]
fn endless_and_slow_replies_end_with_a_finding() {
    fn endless(content_type: &str, chunk: &'static str, pause: Duration) -> Reply {
        let chunks = stream::repeat(chunk.repeat(if pause.is_zero() { 1 << 16 } else { 1 })).then(
            move |chunk| async move {
                tokio::time::sleep(pause).await;
                Ok::<_, Infallible>(chunk)
            },
        );
        Reply::body(200, content_type, Body::from_stream(chunks))
    }
    let unknown = "unknown server-unreachable";
    assert_eq!(challenged(|_| endless("application/json", "[0,", Duration::ZERO)), unknown);
    assert_eq!(
        challenged(|_| endless("text/event-stream", ": tick\n\n", Duration::from_millis(20))),
        unknown
    );
    assert_eq!(
        with_answer(Provider::oauth(), ISSUER, |_| endless(
            "application/json",
            " ",
            Duration::ZERO
        )),
        unknown
    );
}

#[test]
fn an_origin_that_stalls_is_asked_for_only_one_document() {
    let provider = Provider::oauth();
    provider.quirk(|request| {
        let silence = Body::from_stream(stream::pending::<Result<String, Infallible>>());
        (request.verb == "GET").then(|| Reply::body(200, "application/json", silence))
    });
    assert_eq!(verdict(&provider), "unknown server-unreachable");
    assert_eq!(provider.server.requests().len(), 2);
}

fn paged(next: fn(usize) -> Value) -> Provider {
    let (provider, pages) = (Provider::open(), AtomicUsize::new(0));
    provider.quirk(move |request| {
        (request.method() == "tools/list").then(|| {
            let page = pages.fetch_add(1, Relaxed);
            request
                .result(json!({"tools": [tool(&format!("t{page}"), "")], "nextCursor": next(page)}))
        })
    });
    provider
}

#[test]
fn paging_ends_with_the_last_cursor_or_with_a_finding() {
    let three = paged(|page| json!(["", "last"].get(page)));
    assert_eq!(probe(&three.url)["tools"], json!(["t0", "t1", "t2"]));
    assert_eq!(verdict(&paged(|_| json!("same"))), "none tools-incomplete");
    assert_eq!(verdict(&paged(|page| json!(page.to_string()))), "none tools-incomplete");
}

#[test]
fn retry_after_is_obeyed() {
    let (provider, asked) = (Provider::oauth(), AtomicUsize::new(0));
    provider.quirk(move |_| {
        (asked.fetch_add(1, Relaxed) == 0).then(|| Reply::status(429).header("retry-after", "0"))
    });
    assert_eq!(verdict(&provider), "oauth");
}

#[test]
fn a_refused_handshake_is_repeated_with_a_version_on_offer() {
    let provider = Provider::open();
    provider.quirk(|request| {
        let error = json!({"code": -32602, "message": "Unsupported", "data": {"supported": ["2025-03-26"]}});
        (request.message["params"]["protocolVersion"] == "2025-11-25").then(|| Reply::json(200, json!({"error": error})))
    });
    assert_eq!(verdict(&provider), "none");
}

#[test]
fn a_stateless_server_gets_the_version_and_method_on_every_request() {
    let server = Server::start(|request| match request.method() {
        method if request.header("mcp-method") != method || method.is_empty() => Reply::status(404),
        _ if request.message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"]
            != "2026-07-28" =>
        {
            Reply::status(400)
        }
        "server/discover" => request.result(json!({"supportedVersions": ["2026-07-28"]})),
        _ => {
            let mut unsendable = tool("unsendable", "");
            unsendable["inputSchema"]["properties"]["id"]["x-mcp-header"] = json!("no spaces");
            request.result(json!({"tools": [tool("search", ""), unsendable]}))
        }
    });
    assert_eq!(probe(&server.origin)["tools"], json!(["search"]));
}

#[test]
fn a_session_is_repeated_over_event_streams_and_closed() {
    let provider = Provider::open();
    provider.quirk(|request| {
        let agreed = (request.header("mcp-session-id"), request.header("mcp-protocol-version"));
        let result = match request.method() {
            "initialize" => json!({"protocolVersion": "2025-06-18"}),
            "tools/list" if agreed == ("s1", "2025-06-18") => {
                json!({"tools": [tool("streamed", "")]})
            }
            _ => return None,
        };
        let answer = json!({"jsonrpc": "2.0", "id": request.message["id"], "result": result});
        let events = format!("data: {{\"id\":99,\"result\":{{}}}}\r\n\r\ndata: {answer}\r\n\r\n");
        Some(Reply::body(200, "text/event-stream", events).header("mcp-session-id", "s1"))
    });
    assert_eq!(probe(&provider.url)["tools"], json!(["streamed"]));
    assert!(provider.server.requests().iter().any(|request| request.verb == "DELETE"));
}

/// It serves one client.
pub fn http_sse_server() -> Provider {
    let (sender, receiver) = mpsc::unbounded::<String>();
    sender.unbounded_send("event: endpoint\ndata: /messages?session=1\n\n".to_owned()).unwrap();
    let (provider, receiver) = (Provider::open(), Mutex::new(Some(receiver)));
    provider.quirk(move |request| match (request.verb.as_str(), request.path.as_str()) {
        ("POST", "/mcp") => Some(Reply::status(405)),
        ("GET", "/mcp") => {
            let events = receiver.lock().unwrap().take()?.map(Ok::<_, Infallible>);
            Some(Reply::body(200, "text/event-stream", Body::from_stream(events)))
        }
        ("POST", "/messages") => {
            let result = json!({"protocolVersion": "2024-11-05", "tools": [tool("old", "")]});
            sender
                .unbounded_send(format!(
                    "data: {}\n\n",
                    json!({"id": request.message["id"], "result": result})
                ))
                .ok();
            Some(Reply::status(202))
        }
        _ => None,
    });
    provider
}

#[test]
fn an_http_sse_server_is_listed_through_its_stream() {
    let provider = http_sse_server();
    let server = probe(&provider.url);
    assert_eq!(
        (&server["tools"], &server["findings"][0]["code"]),
        (&json!(["old"]), &json!("transport-deprecated"))
    );
}

/// `localhost` is this test's own server, under a name that was not allowed.
#[test]
fn no_hop_leads_to_a_host_that_was_not_allowed() {
    let hidden = Provider::oauth();
    let unlisted = hidden.server.origin.replace("127.0.0.1", "localhost");
    let issuer = json!([unlisted]);
    assert_eq!(
        with_metadata(|s, _| s.resource["authorization_servers"] = issuer),
        "api_key host-refused oauth-undiscoverable"
    );

    let target = format!("{unlisted}/mcp");
    let redirect = Server::start(move |_| Reply::status(307).header("location", &target));
    let mut sandbox = Sandbox::bare();
    sandbox.exits(2, &format!("probe {}", redirect.origin)).says("--allow-host localhost");
    sandbox.env.remove("CATALOG_ALLOW_HOST");
    sandbox.exits(2, &format!("probe {}", hidden.url)).says("--allow-host 127.0.0.1");
    assert!(hidden.server.requests().is_empty());
}

#[test]
fn the_trace_tells_a_providers_engineer_what_to_fix() {
    let provider = Provider::oauth();
    provider.change(|state| {
        state.resource["scopes_supported"] = json!("notes:read notes:write");
        state.issuer["code_challenge_methods_supported"] = json!(["plain"]);
    });
    let target = provider.url.clone();
    let bare = Server::start(move |_| Reply::status(308).header("location", &target));
    assert_eq!(probe(&bare.origin)["findings"][0]["code"], "url-pinned");
    assert_snapshot!(Sandbox::bare().transcript(&format!("probe {}/mcp", bare.origin)));
}
