use std::time::Duration;

use serde_json::json;

use super::{SERVE, adopt, ingest, install, noted};
use crate::gate::agent::Agent;
use crate::support::{STATEMENT, Sandbox};

fn drafted(script: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    install(&mut sandbox, "notes", script);
    ingest(&sandbox, json!({"command": "notes", "env": {"NOTES_TOKEN": ""}}));
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.set("NOTES_TOKEN", "real-key-1");
    sandbox
}

/// Starts a child that notes SIGTERM and carries on, and that outlives the server.
const STUBBORN_CHILD: &str = r#"
rm -f ~/signals ~/child
sh -c 'trap "" PIPE; trap "echo TERM >> ~/signals" TERM; echo $$ > ~/child; for i in $(seq 60); do sleep 1; done' &
until [ -s ~/child ]; do sleep 0.1; done
"#;

#[track_caller]
fn assert_child_ends(sandbox: &Sandbox) {
    let is_alive = || {
        let state = sandbox.shell(&sandbox.root(), "ps -o stat= -p $(cat ~/child)").stdout;
        !state.trim().is_empty() && !state.contains('Z')
    };
    let mut tries = (0..300).inspect(|_| std::thread::sleep(Duration::from_millis(100)));
    assert!(tries.any(|_| !is_alive()), "the child still runs");
    assert_eq!(noted(sandbox, "signals"), "TERM");
}

#[test]
fn a_server_that_does_not_start_fails_with_its_last_words() {
    let sandbox = drafted(
        r#"seq 100000 >&2; printf 'got %s\nDB_PASSWORD=other-key\nno \033[2Jconfig\n' "$NOTES_TOKEN" >&2; exit 7"#,
    );
    for (status, line) in [(1, "refresh notes"), (1, "check notes --online")] {
        let outcome = sandbox.exits(status, &format!("{line} --allow-command"));
        outcome.says("command-failed").says("exit status: 7").says("got [redacted]").says("config");
        let printed = outcome.printed();
        assert!(["real-key", "other-key", "\x1b[2J", "50000"].iter().all(|w| !printed.contains(w)));
    }
    std::fs::remove_file(sandbox.beside("bin/notes")).unwrap();
    sandbox.exits(1, "refresh notes --allow-command").says("cannot start `notes`");
}

#[test]
fn a_first_install_may_take_longer_than_a_request() {
    let sandbox = drafted(&format!("sleep 3{SERVE}"));
    sandbox.ok("refresh notes --allow-command --timeout 2").says("first list");
}

#[test]
fn the_whole_tree_gets_sigterm_and_then_sigkill() {
    let sandbox = drafted(&format!("{STUBBORN_CHILD}{SERVE}"));
    adopt(&sandbox, "");
    assert_child_ends(&sandbox);

    let mut agent = Agent::of(&sandbox, "--allow-command");
    assert_eq!(agent.tools(), ["get_note"]);
    agent.process.kill().unwrap();
    assert_child_ends(&sandbox);
}
