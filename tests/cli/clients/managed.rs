use serde_json::json;

use super::{document, exported, in_project, retire};
use crate::support::Provider;

#[test]
fn an_allow_list_has_exactly_the_commands_of_the_projects_entries() {
    let sandbox = in_project(&Provider::open(), "");
    let targets = ["claude", "codex"]
        .map(|c| format!("[targets.{c}]\nexport = '..'\nmanaged = '../admin'\n"));
    sandbox.replace("catalog.toml", "[rules]", &(targets.concat() + "[rules]"));
    sandbox.ok("generate");
    sandbox.ok("export");
    let arguments = exported(&sandbox, "claude", "")["args"].as_array().unwrap().clone();
    let command = [vec![json!("catalog")], arguments.clone()].concat();
    assert_eq!(
        sandbox.json("../admin/managed-settings.json"),
        json!({"allowManagedMcpServersOnly": true, "allowedMcpServers": [{"serverCommand": command}]})
    );
    let exact: Vec<_> =
        arguments.iter().map(|word| json!({"match": "exact", "value": word})).collect();
    let identity =
        &document(&sandbox, "../admin/requirements.toml")["mcp_servers"]["notes"]["identity"];
    assert_eq!(*identity, json!({"command": {"executable": "catalog", "args": exact}}));

    sandbox.replace("../admin/managed-settings.json", "true", "false");
    sandbox.exits(1, "check").says("export-stale");
}

#[test]
fn an_allow_list_of_no_servers_allows_none() {
    let provider = Provider::open();
    let sandbox = in_project(&provider, "");
    let export = || {
        for client in ["claude", "codex", "gemini"] {
            sandbox.ok(&format!("export {client} ../admin --managed --direct"));
        }
        let files = ["managed-settings.json", "requirements.toml", "settings.json"];
        let [claude, codex, gemini] =
            files.map(|file| document(&sandbox, &format!("../admin/{file}")));
        json!([claude["allowedMcpServers"], codex["mcp_servers"], gemini["mcp"]])
    };
    let url = &provider.url;
    assert_eq!(
        export(),
        json!([[{"serverUrl": url}], {"notes": {"identity": {"url": url}}}, {"allowed": ["notes"]}])
    );
    retire(&sandbox);
    assert_eq!(export(), json!([[], {}, {"allowed": ["none"], "excluded": ["none"]}]));
}

#[test]
fn a_target_refuses_what_it_does_not_have() {
    let sandbox = in_project(&Provider::open(), "");
    sandbox.exits(2, "export cursor ../admin --managed").says("has no allow-list");
    sandbox.exits(2, "export registry ../out --direct").says("`direct` does not apply");
}
