//! Held calls: what an approval binds, and that it is spent at most once.

use std::time::Duration;

use super::*;

/// A client whose call with the text "hello" has been approved, and not yet repeated.
fn approved(sandbox: &Sandbox, flags: &str) -> Agent {
    let mut agent = Agent::of(sandbox, flags);
    agent.call("create_note", note("hello")).failed("held");
    approve(sandbox);
    agent
}

#[test]
fn an_approval_runs_its_stored_payload_once() {
    let (provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "");
    let held = r#"{"id":"1","text":"hello","n":2}"#;
    agent.call_spelled("create_note", held).failed("held");
    let id = pending(&sandbox);
    agent.call_spelled("create_note", held).failed(&id);
    sandbox.exits(2, &format!("approvals approve {id}")).says("--yes").says("\"text\": \"hello\"");
    approve(&sandbox);
    sandbox.exits(2, &format!("approvals approve {id} --yes")).says("already approved");

    agent.call("create_note", note("hello")).failed("held");
    agent.call_spelled("create_note", r#"{"n":2.0,"text":"h\u0065llo","id":"1"}"#).succeeded();
    agent.call_spelled("create_note", held).failed("held");
    sandbox.exits(2, &format!("approvals approve {id} --yes")).says("already spent");
    let sent: Vec<_> = provider.calls().iter().map(|call| call["arguments"].to_string()).collect();
    assert_eq!(sent, [held]);
    sandbox.ok("approvals log --summary").says("over 1 decision");
}

#[test]
fn racing_gates_spend_one_approval() {
    let (provider, sandbox) = reviewed();
    let first = approved(&sandbox, "");
    let mut agents: Vec<_> = (0..3).map(|_| Agent::of(&sandbox, "")).chain([first]).collect();
    // No list is answered until every gate has found the approval.
    let all = Barrier::new(agents.len());
    provider.quirk(move |request| {
        (request.method() == "tools/list").then(|| all.wait());
        None
    });
    agents.iter_mut().for_each(|agent| _ = agent.begin_call("create_note", note("hello")));
    let answers = agents.iter_mut().map(Agent::receive);
    assert_eq!(answers.filter(|answer| answer["result"]["isError"] != true).count(), 1);
    assert_eq!(ran(&provider), ["hello"]);
}

#[test]
fn a_denial_takes_an_approval_back_and_stands() {
    let (provider, sandbox) = reviewed();
    let mut agent = approved(&sandbox, "");
    let id = approvals(&sandbox)[0]["id"].as_str().unwrap().to_owned();
    let pause = Pause::at(&provider, "tools/list");
    agent.begin_call("create_note", note("hello"));
    pause.during(|| drop(sandbox.ok(&format!("approvals deny {id}"))));
    agent.receive().failed("did not run");
    agent.call("create_note", note("hello")).failed("it was denied");
    sandbox.exits(2, &format!("approvals approve {id} --yes")).says("already denied");
    sandbox.exits(2, "approvals deny nothing").says("no approval `nothing`");
    assert!(provider.calls().is_empty());
}

#[test]
fn an_expired_approval_cannot_be_given_or_spent() {
    let (provider, sandbox) = reviewed();
    let mut brief = Agent::of(&sandbox, "--approval-ttl 1");
    brief.call("create_note", note("late")).failed("held");
    std::thread::sleep(Duration::from_secs(1));
    let id = approvals(&sandbox)[0]["id"].as_str().unwrap().to_owned();
    sandbox.exits(2, &format!("approvals approve {id} --yes")).says("already expired");

    let mut agent = approved(&sandbox, "");
    state::database(&sandbox).execute("UPDATE approvals SET expires = created", []).unwrap();
    agent.call("create_note", note("hello")).failed("held");
    assert!(provider.calls().is_empty());
    assert_eq!(log(&sandbox).iter().filter(|entry| entry.starts_with("expired")).count(), 2);
}

#[test]
fn an_approval_does_not_follow_a_changed_tool_or_endpoint() {
    let (provider, sandbox) = reviewed();
    let mut agent = approved(&sandbox, "");
    provider.change(|state| state.tools[1]["description"] = "Publishes a note.".into());
    agent.call("create_note", note("hello")).failed("changed since its review");
    sandbox.ok("refresh");
    sandbox.approve("--tool create_note=ask");
    agent.call("create_note", note("hello")).failed("held");

    approve(&sandbox);
    let other = Provider::open();
    other.change(|state| state.tools[1]["description"] = "Publishes a note.".into());
    for file in [PROVIDER, "ledger/notes/research.toml"] {
        sandbox.replace(file, &provider.server.origin, &other.server.origin);
    }
    sandbox.ok("refresh");
    sandbox.approve("");
    agent.call("create_note", note("hello")).failed("held");
    assert!(provider.calls().is_empty() && other.calls().is_empty());
}

#[test]
fn a_review_withdrawn_during_the_last_listing_stops_the_call() {
    let (provider, sandbox) = reviewed();
    let mut agent = approved(&sandbox, "");
    let pause = Pause::at(&provider, "tools/list");
    agent.begin_call("create_note", note("hello"));
    pause.during(|| std::fs::remove_file(sandbox.root().join(REVIEW)).unwrap());
    agent.receive().failed("review-missing");
    assert!(provider.calls().is_empty());
}

#[test]
fn a_gate_killed_before_dispatch_leaves_the_approval_and_one_killed_after_does_not() {
    let (provider, sandbox) = reviewed();
    let mut agent = approved(&sandbox, "");
    for moment in ["tools/list", "tools/call"] {
        let pause = Pause::at(&provider, moment);
        agent.begin_call("create_note", note("hello"));
        pause.during(|| drop(agent));
        agent = Agent::of(&sandbox, "");
    }
    agent.call("create_note", note("hello")).failed("held");
    assert_eq!(ran(&provider), ["hello"]);
    assert_eq!(
        log(&sandbox),
        ["held not-run", "approved not-run", "spent unknown", "held not-run"]
    );
}

#[test]
fn what_cannot_be_recorded_does_not_run() {
    let (provider, sandbox) = reviewed();
    let mut agent = approved(&sandbox, "");
    let database = state::database(&sandbox);
    let full =
        "CREATE TRIGGER full BEFORE INSERT ON log BEGIN SELECT RAISE(FAIL, 'disk full'); END";
    database.execute_batch(full).unwrap();
    agent.call("create_note", note("hello")).failed("could not be recorded");
    database.execute_batch("DROP TRIGGER full").unwrap();
    drop(database);
    // Only Unix can move a folder while the gate may have one of its files open.
    if cfg!(unix) {
        let (state, aside) = (sandbox.beside("state"), sandbox.beside("aside"));
        std::fs::rename(&state, &aside).unwrap();
        std::fs::write(&state, "").unwrap();
        agent.call("get_note", note("read")).failed("could not be recorded");
        std::fs::remove_file(&state).unwrap();
        std::fs::rename(aside, state).unwrap();
    }
    assert!(provider.calls().is_empty());
    agent.call("create_note", note("hello")).succeeded();
}

#[test]
fn a_payload_altered_in_the_database_does_not_run() {
    let (provider, sandbox) = reviewed();
    let mut agent = approved(&sandbox, "");
    let alter = "UPDATE approvals SET payload = replace(payload, 'hello', 'other')";
    state::database(&sandbox).execute(alter, []).unwrap();
    agent.call("create_note", note("hello")).failed("altered");
    assert!(provider.calls().is_empty());
}

#[test]
fn hostile_arguments_cannot_drive_the_approvers_terminal() {
    let (_provider, sandbox) = reviewed();
    let hostile = "a\u{1b}[2K\u{9b}\r\n::error::\u{202e}\u{e0041}##[group]";
    Agent::of(&sandbox, "").call("create_note", json!({"id": hostile, hostile: 1})).failed("held");
    assert_eq!(approvals(&sandbox)[0]["arguments"]["id"], hostile);
    for command in ["list", "log", "list --format json", &format!("show {}", pending(&sandbox))] {
        let shown = sandbox.ok(&format!("approvals {command}")).stdout;
        assert!(
            shown.chars().all(|c| c == '\n' || c == '…' || (' '..='~').contains(&c)),
            "{shown}"
        );
        assert!(!shown.contains("##[") && !shown.contains("\n::"), "{shown}");
    }
}
