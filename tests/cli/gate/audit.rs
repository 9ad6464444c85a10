//! Filtering, exporting and pruning the audit log.

use super::*;

/// Two entries of today, and before them `old` ones of another user from 2020.
fn logged(old: u32) -> (Provider, Sandbox) {
    let (provider, sandbox) = reviewed();
    let mut agent = Agent::of(&sandbox, "");
    agent.call("get_note", note("a")).succeeded();
    agent.call("create_note", note("b")).failed("held");
    let database = rusqlite::Connection::open(sandbox.beside("state/gate.sqlite3")).unwrap();
    let insert = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
        INSERT INTO log (id, time, user, provider, method, tool, decision, reason, outcome)
        SELECT i, 1577836800000 + i, 'ada', 'tasks', 'key', 'list', 'allowed', '', 'error' FROM n";
    database.execute(insert, [old]).unwrap();
    (provider, sandbox)
}

#[test]
fn every_form_of_the_log_takes_the_same_filters() {
    let (_provider, sandbox) = logged(3);
    for (filters, expected) in [
        ("", 5),
        ("--user ada", 3),
        ("--provider notes --decision held", 1),
        ("--tool get_note", 1),
        ("--outcome error --since 2020-01-01T00:00:00.002Z", 2),
        ("--until 2020-01-02", 3),
        ("--since 2020-01-01T01:00:00+01:00 --until 2020-01-01T00:00:00.002Z", 1),
        ("--user \"' OR 1 --\"", 0),
    ] {
        let exported = sandbox.ok(&format!("approvals export {filters}")).stdout;
        let exported: Vec<Value> = exported.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(exported.len(), expected, "{filters}");
        let log = |flags: &str| {
            sandbox.ok(&format!("approvals log --format json {filters} {flags}")).json()
        };
        assert_eq!(log("")["entries"], json!(exported));
        assert_eq!(log("--limit 2")["entries"], json!(exported[expected.saturating_sub(2)..]));
        let counts = log("--summary")["summary"]["decisions"].take();
        assert_eq!(
            counts.as_object().unwrap().values().flat_map(Value::as_u64).sum::<u64>(),
            expected as u64
        );
    }
    sandbox.exits(2, "approvals export --since yesterday").says("2027-01-31");
}

#[test]
fn old_entries_go_only_when_the_gate_is_told_so() {
    let (_provider, sandbox) = logged(10_001);
    let count = || sandbox.ok("approvals export").stdout.lines().count();
    Agent::of(&sandbox, "").tools();
    assert_eq!(count(), 10_003);
    let _pruning = Agent::of(&sandbox, "--keep-days 30");
    let is_pruned =
        |_| sandbox.ok("approvals log --user ada --limit 1").stdout.contains("no such entry");
    assert!((0..1_000).any(is_pruned));
    assert_eq!(log(&sandbox), ["allowed ok", "held not-run"]);
    approve(&sandbox);
}
