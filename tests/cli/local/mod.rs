//! Local servers: how they are configured, pinned, started and stopped.
#![cfg(unix)]

mod configs;
pub mod packages;
mod processes;

use serde_json::{Value, json};

use crate::gate::agent::Agent;
use crate::support::{DRAFT, Outcome, STATEMENT, Sandbox};

const PROVIDER: &str = "providers/notes.toml";

/// A server whose one tool answers with `$ANSWER`, and is described by `$ABOUT`.
const SERVE: &str = r#"
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^[^[]*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"get_note","description":"Reads a note.'$ABOUT'","inputSchema":{"type":"object"}}]}' ;;
    *) result='{"content":[{"type":"text","text":"'$ANSWER'"}]}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
"#;

/// Puts a shell script on the sandbox's path.
fn install(sandbox: &mut Sandbox, name: &str, script: &str) {
    std::fs::create_dir_all(sandbox.beside("home")).unwrap();
    sandbox.install(name, &format!("#!/bin/sh\n{script}"));
}

#[track_caller]
fn ingest(sandbox: &Sandbox, entry: Value) -> Outcome {
    let config = json!({"mcpServers": {"notes": entry}}).to_string();
    let outcome = sandbox.feed(&format!("ingest - {DRAFT}"), &config);
    assert_eq!(outcome.status, 0, "{}", outcome.printed());
    outcome
}

/// Reviews the draft, lists its tools with further `flags`, and reviews those.
#[track_caller]
fn adopt(sandbox: &Sandbox, flags: &str) {
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.ok(&format!("refresh notes --allow-command {flags}")).says("tools for 1 of");
    sandbox.approve("");
}

/// What the server's tool answers through the gate.
#[track_caller]
fn answer(sandbox: &Sandbox, flags: &str) -> String {
    let mut agent = Agent::of(sandbox, &format!("--allow-command {flags}"));
    let answer = agent.call("get_note", json!({}));
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}")).to_owned()
}

/// What a script wrote into its home folder.
fn noted(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.beside("home").join(name)).unwrap_or_default().trim().to_owned()
}
