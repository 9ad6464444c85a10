use serde_json::json;

use super::{CLIENTS, exported, in_project, pasted_in_project};
use crate::support::{Provider, STATEMENT, tool};

#[test]
fn each_client_gets_the_url_the_scopes_and_the_modes_in_its_own_words() {
    let provider = Provider::oauth();
    let (sandbox, url) = (in_project(&provider, ""), &provider.url);
    let (scopes, offered) = (["notes:read", "notes:write"], ["create_note", "get_note"]);
    // What the gate was allowed must not outlive the gate.
    CLIENTS.iter().for_each(|(client, ..)| drop(exported(&sandbox, client, "")));
    let entry = |client| exported(&sandbox, client, "--direct");

    assert_eq!(
        entry("claude"),
        json!({"type": "http", "url": url, "oauth": {"scopes": scopes.join(" ")}})
    );
    let settings = sandbox.json("../.claude/settings.json");
    let [allow, ask, deny] =
        ["get", "create", "delete"].map(|verb| [format!("mcp__notes__{verb}_note")]);
    assert_eq!(settings["permissions"], json!({"allow": allow, "ask": ask, "deny": deny}));
    let hook = regress::Regex::new(settings["hooks"]["PreToolUse"][0]["matcher"].as_str().unwrap());
    let names = ["mcp__notes__get_note", "mcp__notes__get_note2", "mcp__notes-2__new", "Bash"];
    assert_eq!(
        names.map(|name| hook.as_ref().unwrap().find(name).is_some()),
        [false, true, false, false]
    );

    let tools = json!({"get_note": {"approval_mode": "approve"}});
    assert_eq!(
        entry("codex"),
        json!({"url": url, "scopes": scopes, "enabled_tools": offered, "default_tools_approval_mode": "prompt", "tools": tools})
    );

    assert_eq!(entry("cursor")["auth"]["scopes"], json!(scopes));
    assert_eq!(
        sandbox.json("../.cursor/cli.json")["permissions"],
        json!({"allow": ["Mcp(notes:get_note)"], "deny": ["Mcp(notes:delete_note)"]})
    );

    assert_eq!(
        entry("gemini"),
        json!({"httpUrl": url, "oauth": {"scopes": scopes}, "includeTools": offered, "excludeTools": ["delete_note"]})
    );

    assert_eq!(entry("opencode")["oauth"]["scope"], scopes.join(" "));
    let rules = sandbox.json("../opencode.json")["permission"].to_string();
    assert_eq!(rules, r#"{"notes_*":"deny","notes_get_note":"allow","notes_create_note":"ask"}"#);
}

#[test]
fn keys_are_referred_to_and_fixed_values_are_kept() {
    let headers = json!({"Authorization": "Bearer ${KEY}", "X-Read-Only": "true"});
    let remote =
        pasted_in_project(json!({"url": "https://mcp.example.com/mcp", "headers": headers}));
    let own = "CATALOG_TOKEN_NOTES__MCP_API_KEY";
    let expected = json!({"Authorization": format!("Bearer {{env:{own}}}"), "X-Read-Only": "true"});
    assert_eq!(exported(&remote, "opencode", "--direct")["headers"], expected);
    let entry = exported(&remote, "codex", "--direct");
    assert_eq!(entry["bearer_token_env_var"], own);
    assert_eq!(entry["http_headers"], json!({"X-Read-Only": "true"}));

    let args = ["--api-key", "${NOTES_API_KEY}", "${HOME}/notes"];
    let local =
        pasted_in_project(json!({"command": "notes", "args": args, "env": {"READ_ONLY": "true"}}));
    let entry = exported(&local, "claude", "--direct");
    assert_eq!((&entry["args"], &entry["env"]), (&json!(args), &json!({"READ_ONLY": "true"})));
    local.ok("export codex .. --direct").says("Codex cannot put a variable where");
    assert!(exported(&local, "codex", "--direct").is_null());
}

#[test]
fn a_server_on_the_old_transport_is_marked_so_or_left_out() {
    let url = "https://mcp.example.com/events";
    let sandbox =
        pasted_in_project(json!({"type": "sse", "url": url, "headers": {"X-Api-Key": "${KEY}"}}));
    assert_eq!(exported(&sandbox, "claude", "--direct")["type"], "sse");
    assert_eq!(exported(&sandbox, "gemini", "--direct")["url"], url);
    sandbox.ok("export codex .. --direct").says("Codex does not speak HTTP+SSE");
}

#[test]
fn a_package_keeps_its_version_and_the_date_of_its_dependencies() {
    let sandbox = pasted_in_project(json!({"command": "npx", "args": ["-y", "notes-mcp@1.2.3"]}));
    let pin = "[[methods.pins]]\npackage = 'notes-mcp@1.2.3'\nintegrity = ['sha512-AAAA']\n\
        dependencies_as_of = '2026-01-01T00:00:00Z'\n";
    sandbox.write("providers/notes.toml", sandbox.read("providers/notes.toml") + pin);
    sandbox.ok(&format!("review notes {STATEMENT}"));
    let entry = exported(&sandbox, "claude", "--direct");
    assert_eq!(entry["args"], json!(["-y", "notes-mcp@1.2.3"]));
    assert_eq!(entry["env"], json!({"npm_config_before": "2026-01-01T00:00:00Z"}));
    sandbox.ok("scan ..").says("1 direct");
}

#[test]
fn what_a_client_cannot_enforce_becomes_stricter_and_is_printed() {
    let provider = Provider::open();
    provider.change(|state| state.tools.push(tool("get_*", "Returns any note.")));
    let sandbox = in_project(&provider, "");
    sandbox
        .approve(r#"--run-when 'create_note={ id = "*" }' --deny-when 'get_note={ id = ["1"] }'"#);
    sandbox
        .ok("export codex .. --direct")
        .says("`create_note` of `notes` always asks")
        .says("`get_note` of `notes` is denied")
        .says("`get_*` of `notes` is denied");
    let entry = exported(&sandbox, "codex", "--direct");
    assert_eq!((&entry["enabled_tools"], &entry["tools"]), (&json!(["create_note"]), &json!({})));

    sandbox.approve("--instructions deny");
    sandbox.ok("export codex .. --direct").says("only the gate can keep its denied instructions");
    assert!(exported(&sandbox, "codex", "--direct").is_null());
}

#[test]
fn a_provider_file_cannot_have_a_client_expand_a_variable() {
    let sandbox = pasted_in_project(json!({"command": "notes", "args": ["plain"]}));
    sandbox.replace("providers/notes.toml", "plain", "a $HOME {file:x} b");
    sandbox.ok(&format!("review notes {STATEMENT}"));
    for (client, opening) in [("gemini", "$"), ("opencode", "{file:")] {
        sandbox
            .ok(&format!("export {client} .. --direct"))
            .says(&format!("its `{opening}` as a variable"));
        assert!(exported(&sandbox, client, "--direct").is_null());
    }
}

#[test]
fn two_names_that_a_client_spells_alike_are_refused() {
    let long = |middle| format!("get_{}_{middle}_{}", "a".repeat(30), "b".repeat(30));
    let cases = [
        ("claude", "get.note".to_owned(), "get_note".to_owned()),
        ("opencode", "get/note".to_owned(), "get_note".to_owned()),
        ("cursor", "Get_Note".to_owned(), "get_note".to_owned()),
        ("gemini", long("one"), long("two")),
    ];
    for (client, one, other) in cases {
        let provider = Provider::open();
        provider.change(|state| state.tools = vec![tool(&one, "Reads."), tool(&other, "Reads.")]);
        let sandbox = in_project(&provider, "");
        sandbox.exits(2, &format!("export {client} .. --direct")).says(&one).says(&other);
        sandbox.ok(&format!("export {client} .."));
    }
}
