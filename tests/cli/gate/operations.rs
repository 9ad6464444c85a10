//! `--deny-when`: one operation of a tool is refused, and the others are not.

use serde_json::json;

use super::agent::{Agent, Said};
use super::ran;
use crate::support::{Provider, STATEMENT, Sandbox, tool};
use crate::tools::policy;

const REFUSAL: &str = r#"--deny-when 'manage_note={ method = ["delete"] }'"#;

fn drafted() -> (Provider, Sandbox) {
    let provider = Provider::open();
    let mut manage = tool("manage_note", "Manages a note.");
    let method = json!({"enum": ["create", "submit", "delete"], "default": "delete"});
    manage["inputSchema"]["properties"]["method"] = method;
    provider.change(|state| state.tools = vec![manage]);
    let sandbox = Sandbox::drafted(&provider);
    (provider, sandbox)
}

#[test]
fn the_suggested_refusal_holds_under_either_mode() {
    let (provider, sandbox) = drafted();
    sandbox.exits(2, "review notes").says(REFUSAL);
    let call = |method: &str| json!({"id": "1", "text": method, "method": method});
    sandbox.approve(REFUSAL);
    let mut agent = Agent::of(&sandbox, "");
    agent.call("manage_note", call("create")).failed("held");
    agent.call("manage_note", call("delete")).failed("denies calls with method");

    sandbox.approve("--risk manage_note=write --tool manage_note=allow");
    let mut agent = Agent::of(&sandbox, "");
    agent.call("manage_note", call("submit")).succeeded();
    agent.call("manage_note", call("delete")).failed("denies calls");
    agent.call("manage_note", json!({"id": "1"})).failed("so it must give `method`");
    assert_eq!(ran(&provider), ["submit"]);
}

#[test]
fn a_refused_operation_under_a_new_name_denies_the_tool() {
    let (provider, sandbox) = drafted();
    sandbox.approve(REFUSAL);
    assert_eq!(policy(&sandbox), ["manage_note destructive ask"]);
    provider.change(|state| {
        state.tools[0]["inputSchema"]["properties"]["method"] = json!({"enum": ["create", "bin"]});
    });
    sandbox.ok("refresh");
    sandbox.approve("");
    assert_eq!(policy(&sandbox), ["manage_note destructive deny"]);
    sandbox.exits(2, "review notes --yes --tool manage_note=ask").says("with `--deny-when`");
}

#[test]
fn a_condition_that_would_never_match_is_refused() {
    let (_provider, sandbox) = drafted();
    for (flag, words) in [
        (r#"--deny-when 'manage_note={ method = ["remove"] }'"#, "the schema refuses"),
        (r#"--deny-when 'manage_note={ metod = ["delete"] }'"#, "no argument `metod`"),
        (r#"--deny-when 'manage_note={ id = ["/srv/*"] }'"#, "looks like a pattern"),
        (r#"--deny-when 'manage_note={ id = ["^prod"] }'"#, "looks like a pattern"),
        (r#"--risk '*=write' --run-when 'manage_note={ id = ["*"] }'"#, "looks like a pattern"),
    ] {
        sandbox.exits(2, &format!("review notes {STATEMENT} {flag}")).says(words);
    }
    sandbox.approve(r#"--deny-when 'manage_note={ text = ["select * from notes"] }'"#);
}
