//! The state folder: who can read it, what never reaches it, and its versioned format.

use super::*;
use crate::support::contents;
use crate::support::provider::KEY;

const FILE: &str = "../state/gate.sqlite3";

pub fn database(sandbox: &Sandbox) -> rusqlite::Connection {
    rusqlite::Connection::open(sandbox.root().join(FILE)).unwrap()
}

fn is_stored(sandbox: &Sandbox, secret: &str) -> bool {
    let files = contents(&sandbox.beside("state"));
    files.values().any(|bytes| String::from_utf8_lossy(bytes).contains(secret))
}

#[test]
fn secrets_are_not_logged_and_leave_with_their_approval() {
    let provider = Provider::keyed();
    let mut sandbox = Sandbox::reviewed(&provider);
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok("refresh notes");
    sandbox.approve("");
    let mut agent = Agent::of(&sandbox, "");
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let secrets = json!({"id": "1", "text": format!("use {token}"), "password": "hunter2"});
    agent.call("get_note", secrets.clone()).succeeded();
    agent.call("get_note", json!({"id": KEY, KEY: 1})).succeeded();
    agent.call("get_note", json!({"id": {"password": "hunter2"}})).failed("does not fit");
    agent.call("create_note", note(KEY)).failed("own credential");
    agent.call(&token, json!({})).failed("no such tool");
    assert!(![KEY, &token, "hunter2"].iter().any(|secret| is_stored(&sandbox, secret)));

    agent.call("create_note", secrets.clone()).failed("held");
    assert_eq!(approvals(&sandbox)[0]["arguments"], secrets);
    approve(&sandbox);
    agent.call("create_note", secrets.clone()).succeeded();
    assert_eq!(provider.calls().last().unwrap()["arguments"], secrets);
    assert!(![KEY, &token, "hunter2"].iter().any(|secret| is_stored(&sandbox, secret)));
    sandbox.ok("approvals log").says(r#""text":"use [redacted]""#);
}

#[cfg(unix)]
#[test]
fn only_the_user_can_read_the_state() {
    use std::os::unix::fs::PermissionsExt;
    let (_provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "");
    agent.call("create_note", note("a")).failed("held");
    let folder = sandbox.beside("state");
    for path in contents(&folder).into_keys().chain([".".into()]) {
        let mode = folder.join(&path).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn an_idle_gate_erases_the_arguments_of_an_expired_call() {
    let (_provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "--approval-ttl 3");
    agent.call("create_note", note("soon gone")).failed("held");
    // The gate that erases them need not be the one that held the call.
    drop(agent);
    let _idle = Agent::of(&sandbox, "");
    let is_erased = |_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let kept = "SELECT count(payload) FROM approvals";
        database(&sandbox).query_one(kept, [], |row| row.get(0)) == Ok(0)
    };
    assert!((0..300).any(is_erased));
}

#[test]
fn a_database_of_format_1_stays_readable() {
    let sandbox = Sandbox::bare();
    sandbox.write(FILE, include_bytes!("state-v1.sqlite3"));
    let statuses: Vec<_> = approvals(&sandbox).iter().map(|a| a["status"].clone()).collect();
    assert_eq!(statuses, ["spent", "denied", "expired"]);
    assert_eq!(log(&sandbox)[..4], ["allowed ok", "held not-run", "approved not-run", "spent ok"]);
    sandbox.ok("approvals log --summary").says("over 2 decisions");
}

#[test]
fn a_newer_or_damaged_database_is_refused_and_left_alone() {
    let (_provider, sandbox) = reviewed();
    sandbox.ok("approvals list").says("No call awaits");
    database(&sandbox).pragma_update(None, "user_version", 99).unwrap();
    let before = contents(&sandbox.beside("state"));
    for command in ["approvals list", "gate notes"] {
        sandbox.exits(2, command).says("format 99").says("upgrade `catalog`");
    }
    assert!(contents(&sandbox.beside("state")) == before);
    sandbox.write(FILE, "This is not a database, although it is long enough to have a header.");
    sandbox.exits(2, "gate notes").says("gate.sqlite3");
}

#[cfg(unix)]
#[test]
fn a_log_that_is_deleted_or_emptied_is_started_anew() {
    let (_provider, sandbox) = reviewed();
    let mut agents = [Agent::of(&sandbox, ""), Agent::of(&sandbox, "")];
    let remove = |files: &str| {
        for file in std::fs::read_dir(sandbox.beside("state")).unwrap().flatten() {
            if regex::Regex::new(files).unwrap().is_match(file.file_name().to_str().unwrap()) {
                let _ = std::fs::remove_file(file.path());
            }
        }
    };
    let losses: [&dyn Fn(); 4] = [
        &|| remove("^gate.sqlite3"),
        &|| remove("^gate.sqlite3$"),
        &|| sandbox.write(FILE, ""),
        &|| std::fs::remove_dir_all(sandbox.beside("state")).unwrap(),
    ];
    for lose in losses {
        lose();
        for agent in &mut agents {
            agent.call("get_note", note("read")).succeeded();
            agent.call("create_note", note("write")).failed("held");
        }
        assert_eq!(log(&sandbox), ["allowed ok", "held not-run", "allowed ok", "held not-run"]);
    }
}

#[test]
fn the_deepest_arguments_are_logged_and_a_deep_result_passes() {
    let (provider, sandbox) = reviewed();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    provider.quirk(move |request| {
        let id = request.body.split(r#""id":"#).nth(1)?.split(',').next()?;
        let answer =
            format!(r#"{{"id":{id},"result":{{"resultType":"complete","a":{}}}}}"#, nested(9_000));
        request
            .body
            .contains("tools/call")
            .then(|| crate::support::Reply::body(200, "application/json", answer))
    });
    let mut agent = Agent::of(&sandbox, "");
    agent.begin_spelled("get_note", &format!(r#"{{"id":"1","a":{}}}"#, nested(126)));
    assert!(agent.read_line().contains(&nested(9_000)));
    drop(agent);
    sandbox.ok("approvals log").says("allowed    ok").says(&nested(126));
}

#[test]
fn processes_can_set_the_state_up_together() {
    let sandbox = Sandbox::bare();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| sandbox.ok("approvals list"))));
    });
}
