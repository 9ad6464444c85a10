//! Where suggested classes leave a server. The rules themselves are tested beside their code.

use serde_json::json;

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
    let policy = Sandbox::reviewed(&provider).json("generated/tool-policies/notes.json");
    let tools = policy["methods"][0]["tools"].as_array().unwrap().iter();
    let decided: Vec<_> = tools.map(|tool| json!([tool["risk"], tool["mode"]])).collect();
    let expected = [
        ["destructive", "ask"],
        ["destructive", "deny"],
        ["read", "ask"],
        ["read", "allow"],
        ["read", "allow"],
    ];
    assert_eq!(json!(decided), json!(expected));
}
