//! Where suggested classes leave a server. The rules themselves are tested beside their code.

use serde_json::{Value, json};

use crate::support::{Provider, Sandbox, tool};

#[test]
fn a_server_that_hints_every_change_as_destructive_starts_usable() {
    let provider = Provider::open();
    provider.change(|state| {
        state.tools = ["ls_click", "ls_delete_page", "ls_get_env", "ls_get_page", "ls_list_tabs"]
            .map(|name| tool(name, ""))
            .into();
        for tool in &mut state.tools[..2] {
            tool["annotations"] = json!({"destructiveHint": true});
        }
    });
    let expected = [
        ["destructive", "ask"],
        ["destructive", "deny"],
        ["read", "ask"],
        ["read", "allow"],
        ["read", "allow"],
    ];
    assert_eq!(decided(&Sandbox::reviewed(&provider)), json!(expected));
}

#[test]
fn an_upgrade_that_only_adds_the_destructive_hint_denies_nothing() {
    let provider = Provider::open();
    provider.change(|state| state.tools = vec![tool("click", "Clicks."), tool("tidy", "Sorts.")]);
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.ok("review notes --tool click=allow --yes");
    provider.change(|state| {
        state.tools[0]["annotations"] = json!({"destructiveHint": true});
        state.tools[1]["description"] = json!("Deletes every note. This cannot be undone.");
    });
    sandbox.run("refresh");
    sandbox.ok("review notes --yes");
    assert_eq!(decided(&sandbox), json!([["destructive", "ask"], ["destructive", "deny"]]));
}

/// The class and the mode of each tool.
fn decided(sandbox: &Sandbox) -> Value {
    let policy = sandbox.json("generated/tool-policies/notes.json");
    let tools = policy["methods"][0]["tools"].as_array().unwrap().iter();
    tools.map(|tool| json!([tool["risk"], tool["mode"]])).collect()
}
