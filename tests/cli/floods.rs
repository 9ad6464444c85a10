//! Servers that send too much end with a named limit, in a process that has 1 GB.
#![cfg(target_os = "linux")]

use std::convert::Infallible;
use std::process::Command;

use axum::body::{Body, Bytes};
use futures::stream;
use serde_json::json;

use crate::support::{DRAFT, Provider, Reply, Request, Sandbox};

type Answer = fn(&Request) -> Reply;

/// What `catalog` says, once it has ended with `status`.
#[track_caller]
fn capped(sandbox: &Sandbox, status: i32, line: &str) -> String {
    let script = format!("ulimit -v 1048576; exec \"$0\" --timeout 120 {line}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_catalog")]);
    let output = shell.current_dir(sandbox.root()).env_clear().envs(&sandbox.env).output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}

/// A page of `tools` tools, each with `objects` small objects, and a cursor for more.
fn page(request: &Request, tools: usize, objects: usize) -> String {
    let id = &request.message["id"];
    let tool = format!(r#"{{"name":"t{id}","x":[{}0]}}"#, r#"{"a":1},"#.repeat(objects));
    let tools = vec![tool; tools].join(",");
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":[{tools}],"nextCursor":"{id}"}}}}"#)
}

fn endless(content_type: &str) -> Reply {
    let chunk = Bytes::from("data:".repeat(20_000));
    Reply::body(200, content_type, Body::from_stream(stream::repeat(Ok::<_, Infallible>(chunk))))
}

fn flood(provider: &Provider, answer: Answer) {
    provider.quirk(move |request| (request.method() == "tools/list").then(|| answer(request)));
}

#[test]
fn dense_or_endless_pages_end_with_their_limit() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    let before = sandbox.contents();
    let cases: [(Answer, &str); 5] = [
        (|r| Reply::body(200, "application/json", page(r, 5, 10_000)), "limit of 128 MiB"),
        (|r| Reply::body(200, "application/json", page(r, 1, 100_000)), "limit of 16 MiB"),
        (
            |r| Reply::body(200, "text/event-stream", format!("data: {}\n\n", page(r, 90, 10_000))),
            "limit of 128 MiB",
        ),
        (|_| endless("application/json"), "larger than 32 MiB"),
        (|_| endless("text/event-stream"), "larger than 32 MiB"),
    ];
    for (answer, limit) in cases {
        flood(&provider, answer);
        let said = capped(&sandbox, 3, "refresh");
        assert!(said.contains(limit), "{limit}: {said}");
    }
    assert!(sandbox.contents() == before);
}

#[test]
fn many_floods_share_one_limit_and_spare_an_ordinary_server() {
    let providers: Vec<_> = (0..16).map(|_| Provider::open()).collect();
    providers[1..].iter().for_each(|provider| flood(provider, |_| endless("application/json")));
    let servers =
        providers.iter().enumerate().map(|(n, p)| (format!("s{n}"), json!({"url": p.url})));
    let sandbox = Sandbox::new();
    let config = json!({"mcpServers": servers.collect::<serde_json::Value>()});
    sandbox.write("../config.json", config.to_string());
    let said = capped(&sandbox, 0, "probe ../config.json");
    assert!(said.contains("shared limit of 160 MiB") && said.contains("get_note"), "{said}");
}

#[test]
fn a_commands_endless_line_ends_with_its_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("../server.sh", "read -r line; exec cat /dev/zero");
    let config = json!({"mcpServers": {"notes": {"command": "sh", "args": ["../server.sh"]}}});
    sandbox.write("../config.json", config.to_string());
    sandbox.ok(&format!("ingest ../config.json {DRAFT}"));
    let said = capped(&sandbox, 3, "refresh notes --allow-command");
    assert!(said.contains("larger than 32 MiB"), "{said}");
}
