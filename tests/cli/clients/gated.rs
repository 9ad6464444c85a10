use serde_json::json;

use super::{CLIENTS, document, exported, in_project, pasted_in_project, retire};
use crate::gate::agent::Said;
use crate::gate::web::{Listener, Visitor};
use crate::support::provider::KEY;
use crate::support::server::RUNTIME;
use crate::support::{DRAFT, Provider, STATEMENT, Sandbox, contents};

#[test]
fn each_entry_starts_the_gate_by_a_relative_path_and_names_only_its_own_key() {
    let mut sandbox = in_project(&Provider::keyed(), "");
    sandbox.set("CATALOG_TOKEN", KEY);
    let own = "CATALOG_TOKEN_NOTES__MCP_API_KEY";
    for (client, file, _) in CLIENTS {
        let entry = exported(&sandbox, client, "");
        let (words, env) = match client {
            "opencode" => (&entry["command"].as_array().unwrap()[1..], &entry["environment"]),
            _ => (&entry["args"].as_array().unwrap()[..], &entry["env"]),
        };
        assert_eq!(words, ["-C", "my catalogé", "gate", "notes"], "{client}");
        assert_eq!(env["CATALOG_TOKEN"], "", "{client} would pass on another server's key");
        assert!(sandbox.read(file).contains(own) && !sandbox.read(file).contains(KEY));
    }
    let allowed = &sandbox.json("../.claude/settings.json")["permissions"]["allow"];
    assert_eq!(*allowed, json!(["mcp__notes__*"]));
    assert_eq!(exported(&sandbox, "codex", "")["default_tools_approval_mode"], "approve");
    assert_eq!(exported(&sandbox, "gemini", "")["trust"], true);
}

#[test]
fn the_gate_finds_its_catalog_from_further_down_the_repository() {
    let sandbox = in_project(&Provider::open(), "");
    sandbox.write("../app/src/.keep", "");
    let starts = || {
        let mut gate = sandbox.command("-C 'my catalogé' gate notes");
        let gate = gate.current_dir(sandbox.beside("app/src")).stdin(std::process::Stdio::null());
        gate.output().unwrap().status.success()
    };
    assert!(starts());
    sandbox.write("../app/.git/HEAD", "");
    assert!(!starts(), "it looked outside the repository");
}

#[test]
fn a_local_server_is_allowed_its_command_and_passed_its_variables() {
    let env = json!({"NOTES_API_KEY": "${NOTES_API_KEY}"});
    let sandbox = pasted_in_project(json!({"command": "notes-server", "env": env}));
    let entry = exported(&sandbox, "claude", "");
    assert_eq!(entry["args"][4], "--allow-command");
    assert_eq!(entry["env"]["NOTES_API_KEY"], "${NOTES_API_KEY:-}");
    let passed = exported(&sandbox, "codex", "")["env_vars"].clone();
    assert!(passed.as_array().unwrap().contains(&json!("NOTES_API_KEY")));
}

#[test]
fn a_folder_that_is_no_project_of_the_catalogs_gets_its_whole_path() {
    let sandbox = in_project(&Provider::open(), "");
    let catalog = sandbox.root();
    sandbox.ok("export cursor ../home");
    let path =
        || sandbox.json("../home/.cursor/mcp.json")["mcpServers"]["notes"]["args"][1].clone();
    assert_eq!(path(), json!(catalog));
    sandbox.ok("export cursor ../home --catalog-path /srv/catalog");
    assert_eq!(path(), "/srv/catalog");
}

#[test]
fn each_of_several_methods_has_an_entry() {
    let provider = Provider::oauth();
    let sandbox = in_project(&provider, "");
    sandbox
        .ok(&format!("ingest {} --slug notes --add-method Own_Key --auth api_key", provider.url));
    sandbox.approve("--all-methods");
    assert!(exported(&sandbox, "claude", "").is_null());
    let servers = &sandbox.json("../.mcp.json")["mcpServers"];
    assert_eq!(servers["notes-own-key"]["args"][5], "Own_Key");
    assert_eq!(servers["notes-mcp-oauth"]["args"][5], "mcp-oauth");

    let name = DRAFT.replace("Notes", "'Notes Own Key'");
    let other = Provider::open();
    sandbox.ok(&format!("ingest {} {name}", other.url));
    sandbox.ok(&format!("review notes-own-key {STATEMENT}"));
    sandbox.exits(2, "export claude ..").says("would both be named `notes-own-key`");
}

#[test]
fn a_withdrawn_provider_goes_and_what_others_wrote_stays() {
    let sandbox = in_project(&Provider::open(), "");
    let toml = "# Mine.\n[mcp_servers.mine]\ncommand = 'mine'\n";
    for (client, file, key) in CLIENTS {
        let json =
            format!("{{\n  // Mine.\n  \"{key}\": {{\"mine\": {{\"command\": \"mine\"}}}}\n}}\n");
        sandbox.write(file, if client == "codex" { toml } else { &json });
        sandbox.ok(&format!("export {client} .."));
        assert!(sandbox.read(file).contains("notes"));
    }
    retire(&sandbox);
    for (client, file, _) in CLIENTS {
        sandbox.exits(1, &format!("export {client} .. --check"));
        sandbox
            .ok(&format!("export {client} .."))
            .says("Left out notes/public-mcp: it is unavailable");
        assert!(sandbox.read(file).contains("Mine.") && sandbox.read(file).contains("mine"));
    }
    for (path, content) in contents(&sandbox.beside("")) {
        let is_stale = String::from_utf8_lossy(&content).contains("notes");
        assert!(!is_stale || path.starts_with("my catalogé"), "{}", path.display());
    }
}

#[test]
fn a_name_that_is_taken_is_refused_and_nothing_is_written() {
    let sandbox = in_project(&Provider::open(), "");
    sandbox.write("../.mcp.json", r#"{"mcpServers": {"notes": {"command": "mine"}}}"#);
    let before = contents(&sandbox.beside(""));
    sandbox.exits(2, "export claude ..").says(".mcp.json: `mcpServers.notes` is taken");
    sandbox.exits(1, "export claude .. --check").says("is taken");
    assert_eq!(contents(&sandbox.beside("")), before);
}

#[test]
fn check_holds_our_parts_of_a_copy_and_shows_no_others() {
    let sandbox = in_project(&Provider::open(), "");
    sandbox.replace("catalog.toml", "[rules]", "[targets.claude]\nexport = '..'\n[rules]");
    sandbox.ok("generate");
    sandbox.exits(1, "check").says("../.mcp.json is missing");
    sandbox.ok("export");

    let mut config = document(&sandbox, "../.mcp.json");
    config["mcpServers"]["mine"] = json!({"command": "mine", "args": ["hunter2"]});
    sandbox.write("../.mcp.json", config.to_string());
    sandbox.ok("check");
    sandbox.replace("../.mcp.json", "\"gate\"", "\"other\"");
    let stale = sandbox.exits(1, "check");
    assert!(!stale.says("out of date at `mcpServers.notes`").printed().contains("hunter2"));
    sandbox.ok("export");
    assert_eq!(document(&sandbox, "../.mcp.json"), config);
}

#[cfg(unix)]
#[test]
fn a_private_file_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = in_project(&Provider::open(), "");
    let file = sandbox.beside("opencode.json");
    sandbox.write("../opencode.json", "{}");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    sandbox.ok("export opencode ..");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_shared_gate_takes_the_place_of_each_remote_servers_own() {
    let provider = Provider::open();
    let remote = in_project(&provider, "");
    let gate = Listener::of_catalog(&remote, "--insecure-no-auth");
    let local = pasted_in_project(json!({"command": "notes-server"}));
    let use_gate = |sandbox: &Sandbox, url: &str| {
        sandbox
            .write("catalog.toml", format!("gate_url = '{url}'\n{}", sandbox.read("catalog.toml")));
    };
    [&remote, &local].into_iter().for_each(|sandbox| use_gate(sandbox, &gate.origin));
    for (client, ..) in CLIENTS {
        let entry = exported(&remote, client, "");
        let url = entry["url"].as_str().or(entry["httpUrl"].as_str()).unwrap();
        let calling = async {
            let visitor = Visitor::of(url).greeted(json!({})).await;
            visitor.call("get_note", json!({"id": client})).await
        };
        RUNTIME.block_on(calling).succeeded();
        assert!(exported(&local, client, "").to_string().contains("--allow-command"));
    }
    let scanned = remote.ok("scan .. --format json").json()["servers"].take();
    assert_eq!(
        Vec::from_iter(scanned.as_array().unwrap().iter().map(|s| &s["status"])),
        ["gated"; 5]
    );
    remote.ok("export claude ../admin --managed");
    assert!(remote.read("../admin/managed-settings.json").contains("/mcp/notes/public-mcp"));

    for wrong in
        ["http://gate.example.com", "https://gate.example.com/mcp", "https://a@gate.example.com"]
    {
        let sandbox = Sandbox::new();
        use_gate(&sandbox, wrong);
        sandbox.exits(1, "check").says("with no path");
    }
}
