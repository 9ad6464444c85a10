//! `gate` and `approvals`. A test believes only what reached the provider.

pub mod agent;
mod approvals;
mod audit;
mod fidelity;
mod http;
mod operations;
mod pages;
mod policy;
mod prompts;
mod roots;
mod shared;
mod state;
mod streams;
mod upstream;
pub mod web;

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::support::{Provider, Sandbox};
use agent::{Agent, Said};

const PROVIDER: &str = "providers/notes.toml";
const REVIEW: &str = "ledger/notes/public-mcp.review.toml";

/// An open provider, and a catalog that allows `get_note`, asks for `create_note` and denies
/// `delete_note`.
fn reviewed() -> (Provider, Sandbox) {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    (provider, sandbox)
}

/// A catalog whose `notes` is a shell script, with `get_note` allowed. `cases` come first in its
/// `case $line`, where `$id` is the request's id and `answer` sends a result for it.
#[cfg(unix)]
fn scripted(cases: &str) -> Sandbox {
    let script = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { answer '{"content":[{"type":"text","text":"'"$1"'"}]}'; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    CASES
    *'"initialize"'*) hello=$line; answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
    *tools/list*) answer '{"tools":[{"name":"get_note","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) calls=$((calls + 1)); say "call $calls" ;;
  esac
done"#;
    let sandbox = Sandbox::new();
    sandbox.write("../server.sh", script.replace("CASES", cases));
    let config = json!({"mcpServers": {"notes": {"command": "sh", "args": ["../server.sh"]}}});
    sandbox.write("../config.json", config.to_string());
    sandbox.ok(&format!("ingest ../config.json {}", crate::support::DRAFT));
    sandbox.ok("refresh notes --allow-command");
    let decisions = "--risk get_note=read --tool get_note=allow";
    sandbox.ok(&format!("review notes {} {decisions}", crate::support::STATEMENT));
    sandbox
}

/// Has the provider speak 2026-07-28.
fn make_stateless(provider: &Provider) {
    provider.quirk(|request| {
        let greeting = json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}});
        (request.method() == "server/discover").then(|| request.result(greeting))
    });
}

fn event(message: &Value) -> String {
    format!("data: {message}\n\n")
}

/// The first text of a result.
#[track_caller]
fn text(answer: &Value) -> &str {
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"))
}

fn note(text: &str) -> Value {
    json!({"id": "1", "text": text})
}

/// The `text` of each call that reached the provider.
fn ran(provider: &Provider) -> Vec<Value> {
    provider.calls().iter().map(|call| call["arguments"]["text"].clone()).collect()
}

fn approvals(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.ok("approvals list --all --format json").json()["approvals"].as_array().unwrap().clone()
}

/// The id of the one pending approval.
#[track_caller]
fn pending(sandbox: &Sandbox) -> String {
    let mut pending = approvals(sandbox);
    pending.retain(|approval| approval["status"] == "pending");
    assert_eq!(pending.len(), 1, "{pending:?}");
    pending[0]["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn approve(sandbox: &Sandbox) {
    sandbox.ok(&format!("approvals approve {} --yes", pending(sandbox)));
}

/// Each log entry, as its decision and outcome.
fn log(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.ok("approvals log --format json").json();
    let entries = log["entries"].as_array().unwrap().iter();
    entries
        .map(|entry| format!("{} {}", entry["decision"], entry["outcome"]).replace('"', ""))
        .collect()
}

/// Keeps the provider's next request of one kind waiting.
struct Pause(Arc<Barrier>);

impl Pause {
    fn at(provider: &Provider, method: &'static str) -> Self {
        let barrier = Arc::new(Barrier::new(2));
        let once = std::sync::Mutex::new(Some(barrier.clone()));
        provider.quirk(move |request| {
            let barrier = once.lock().unwrap().take_if(|_| request.method() == method)?;
            barrier.wait();
            barrier.wait();
            None
        });
        Self(barrier)
    }

    /// Runs `act` once the request has arrived, and before it is answered.
    fn during(self, act: impl FnOnce()) {
        self.0.wait();
        act();
        self.0.wait();
    }
}
