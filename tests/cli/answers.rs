//! An auditor's questions: `list`, the marks, least privilege, and proofs that fail.

use serde_json::{Value, json};

use crate::support::{DRAFT, STATEMENT, Sandbox, tool};

const PROVIDER: &str = "providers/notes.toml";
const PAGE: &str = "generated/docs/NOTES.md";
const AUDIT: &str = "generated/docs/PERMISSION-AUDIT.md";

/// A reviewed OAuth provider with further method `keys`. Nothing is contacted.
fn reviewed(scopes: &str, keys: &str, tools: Value, choices: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../tools.json", tools.to_string());
    sandbox.ok(&format!(
        "ingest https://mcp.notes.example/mcp {DRAFT} --offline --auth oauth --scope '{scopes}' \
         --tools ../tools.json"
    ));
    sandbox.replace(PROVIDER, "[[methods]]", &format!("[[methods]]\n{keys}"));
    sandbox.ok(&format!("review notes {STATEMENT} {choices}"));
    sandbox
}

fn needing(name: &str, scopes: &[&str]) -> Value {
    let mut tool = tool(name, "");
    tool["_meta"] = json!({"requiredScopes": scopes});
    tool
}

/// The `key` of each row under `part` of the answer.
fn listed(sandbox: &Sandbox, flags: &str, part: &str, key: &str) -> String {
    let answer = sandbox.ok(&format!("list --format json {flags}")).json();
    let rows = answer[part].as_array().unwrap().iter();
    rows.map(|row| row[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn messages(sandbox: &Sandbox, prefix: &str) -> Vec<String> {
    let mut findings = sandbox.run("check --format json").findings();
    findings.retain(|finding| finding["code"].as_str().unwrap().starts_with(prefix));
    findings.iter().map(|finding| finding["message"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_list_matches_every_filter_and_names_what_it_cannot_know() {
    let tools = json!([
        needing("get_note", &["notes:read"]),
        needing("delete_note", &["notes:write"]),
        tool("send_email", ""),
    ]);
    let sandbox = reviewed("notes:read notes:write", "", tools, "");
    let other = DRAFT.replace("Notes", "Locked").replace("S3", "S4");
    sandbox.ok(&format!("ingest https://mcp.locked.example/mcp {other} --offline --auth oauth"));

    for (flags, tools, unlisted) in [
        ("--risk destructive", "delete_note", "locked"),
        ("--risk destructive --mode allow,ask", "", "locked"),
        ("--mark money,outbound", "send_email", "locked"),
        ("--tier S3 --mode allow", "get_note", ""),
        ("--scope '*:read'", "get_note send_email", ""),
        ("locked", "", "locked"),
    ] {
        let flags = format!("--tools {flags}");
        assert_eq!(listed(&sandbox, &flags, "tools", "name"), tools, "{flags}");
        assert_eq!(listed(&sandbox, &flags, "unlisted", "provider"), unlisted, "{flags}");
    }
    assert_eq!(listed(&sandbox, "--scope admin", "unscoped", "provider"), "locked");
    assert_eq!(listed(&sandbox, "--unproven", "methods", "provider"), "locked notes");
    assert_eq!(listed(&sandbox, "--risk write", "methods", "provider"), "notes");
    assert_eq!(listed(&sandbox, "--overdue", "methods", "provider"), "");
    sandbox.ok("list --mark money").says("No method is known").says("locked/mcp-oauth");

    sandbox.write("providers/locked.toml", "name =");
    let answer = sandbox.exits(1, "list --format json").json();
    assert_eq!(answer["unreadable"], json!(["locked"]));
    assert_eq!(answer["methods"][0]["provider"], "notes");
}

#[test]
fn an_old_review_is_overdue_and_its_missing_marks_are_only_suggested() {
    let sandbox = reviewed("pay", "", json!([tool("create_payout", "")]), "");
    sandbox.reseal(|review| {
        review.date = "2020-01-01".parse().unwrap();
        review.tools.values_mut().for_each(|tool| tool.marks.clear());
    });
    assert_eq!(listed(&sandbox, "--overdue", "methods", "provider"), "notes");
    sandbox.ok("list --tools --mark money").says("money (suggested)");
    sandbox.ok("generate");
    assert!(sandbox.read(AUDIT).contains("| S3 |  | `create_payout` (suggested) |  |  |"));
    sandbox.ok("check").says("access-understated").says("only suggested");
    sandbox.ok("review notes --yes");
    sandbox.ok("list --tools").says("money (suggested)");

    sandbox.ok("review notes --yes --unmark create_payout=money");
    assert_eq!(listed(&sandbox, "--tools --mark money", "tools", "name"), "");
    assert_eq!(messages(&sandbox, "access-"), [""; 0]);
    sandbox.ok("review notes --yes --mark create_payout=money");
    assert!(!sandbox.ok("list --tools").says("money").stdout.contains("suggested"));
}

#[test]
fn a_scope_is_lacking_or_unneeded_only_when_that_is_sure() {
    let (read, write) = (needing("get_note", &["n:read"]), needing("add_note", &["n:write"]));
    let (both, silent) = (json!([read, write]), json!([read, write, tool("edit_note", "")]));
    let schemes = |list: Value| {
        let mut tool = tool("get_note", "");
        tool["securitySchemes"] = list;
        json!([tool])
    };
    let oauth = |scope| json!({"type": "oauth2", "scopes": [scope]});
    let (deny, unneeded) = ("--tool add_note=deny", "no tool that can run needs `n:write`");
    let lacking = "`n:read` is not requested, and is needed by `get_note`";
    let rule = "tool_rules = [{ names = ['edit_*'], scopes = [] }]";
    for (scopes, keys, tools, choices, expected) in [
        ("openid offline_access n:read n:write", "", &both, "", ""),
        ("n:read n:write", "", &both, deny, unneeded),
        ("n:read n:write", "", &silent, deny, ""),
        ("n:read n:write", rule, &silent, deny, unneeded),
        ("n:write", "", &both, deny, ""),
        ("n:write", "scope_includes = {}", &both, "", lacking),
        ("all", "scope_includes = { all = ['n:write'], 'n:write' = ['n:read'] }", &both, "", ""),
        ("b", "", &schemes(json!([oauth("a"), oauth("b")])), "", ""),
        ("a", "", &schemes(json!([{"type": "noauth"}, oauth("a")])), "", ""),
        ("openid", "", &schemes(json!([oauth("n:read")])), "", lacking),
    ] {
        let sandbox = reviewed(scopes, keys, tools.clone(), choices);
        assert_eq!(messages(&sandbox, "scope-").join("\n"), expected, "{scopes} {keys} {choices}");
    }
    reviewed("openid n:admin", "", both, "")
        .ok("review notes --yes --renew")
        .says("smallest sufficient set: openid n:read n:write")
        .says("n:admin could go by denying add_note, get_note");
}

#[test]
fn a_rule_can_believe_the_servers_read_only_hints() {
    let mut hinted = tool("scan_and_update", "");
    hinted["annotations"] = json!({"readOnlyHint": true});
    let rules = "tool_rules = [{ read_only_hint = true, risk = 'read' }, { names = ['*'], risk = 'write' }]";
    let sandbox = reviewed("a", rules, json!([hinted, tool("get_note", "")]), "");
    assert_eq!(listed(&sandbox, "--tools --risk read", "tools", "name"), "scan_and_update");
    sandbox.replace(PROVIDER, "read_only_hint = true, ", "");
    sandbox.exits(1, "check").says("matches no tool");
}

#[test]
fn a_failed_proof_stays_failed_until_the_step_passes() {
    let failure = "--proof connect=Fine. --proof-failed 'denied-call=It ran; twice.'";
    let sandbox = reviewed("a", "", json!([tool("get_note", "")]), failure);
    sandbox.exits(1, "check").says("error[proof-failed]").says("It ran; twice.");
    sandbox.ok("list --unproven").says("FAILED denied-call");
    assert!(sandbox.read(PAGE).contains("1 of 7 steps passed"));
    assert!(sandbox.read(PAGE).contains("denied-call **FAILED**: It ran"));
    assert!(sandbox.read(AUDIT).contains("| A step of live proof failed | 1 |"));
    sandbox.run("site ../site");
    assert!(sandbox.read("../site/pages/notes.html").contains("Failed</span> It ran"));

    sandbox.write("../paperclip/.keep", "");
    sandbox.ok("export paperclip ../paperclip").says("live proof failed");
    sandbox.ok("export registry ../registry");
    let import = |layout: &str| {
        let copy = Sandbox::new();
        let source = sandbox.beside(layout).display().to_string();
        copy.ok(&format!("import {layout} {}", shell_words::quote(&source)));
        copy
    };
    let copy = import("paperclip");
    assert_eq!(messages(&copy, "proof-"), messages(&sandbox, "proof-"));
    copy.ok("generate");
    copy.write("../paperclip/.keep", "");
    copy.ok("export paperclip ../paperclip");
    let row = |of: &Sandbox| {
        of.json("../paperclip/doc/connections/tool-method-permission-reviews.json")["methods"]
            .take()
    };
    assert_eq!(row(&copy), row(&sandbox));
    assert!(import("registry").read(PROVIDER).contains("live proof failed: denied-call"));

    sandbox.replace(PROVIDER, "scopes = [\"a\"]", "scopes = [\"b\"]");
    sandbox.ok("review notes --yes");
    sandbox.exits(1, "check").says("proof-failed");
    sandbox.approve("--proof denied-call=Refused.");
    sandbox.ok("review notes --yes --proof 'revoke=FAILED: the token still works.'");
    sandbox.exits(1, "check").says("proof-failed");
}

#[test]
fn a_page_states_each_fact_once() {
    let sandbox = reviewed("a b", "", json!([needing("get_note", &["a"])]), "");
    for key in ["eu", "us"] {
        let url = format!("https://mcp.notes.example/{key}");
        sandbox
            .ok(&format!("ingest {url} --slug notes --add-method {key} --auth api_key --offline"));
    }
    sandbox.replace(PROVIDER, "version = 1", "version = 1\nnotice = 'Sign-in is <broken>.'");
    sandbox.ok("generate");
    insta::assert_snapshot!(crate::support::steady(&sandbox.read(PAGE)));
    assert!(sandbox.read(AUDIT).contains("- [notes](NOTES.md): Sign-in is &lt;broken&gt;."));
}

#[test]
fn a_pilot_needs_no_documentation_and_stays_off() {
    let sandbox = Sandbox::new();
    let draft = DRAFT.split(" --docs").next().unwrap();
    let ingest = format!("ingest https://mcp.notes.example/mcp {draft} --offline --auth none");
    sandbox.exits(2, &ingest).says("--docs");
    sandbox.ok(&format!("{ingest} --feature enableNotes"));
    sandbox.approve("");
    let availability =
        sandbox.json("generated/registry.json")["providers"][0]["availability"].take();
    assert_eq!(availability, json!({"state": "feature", "key": "enableNotes"}));
}
