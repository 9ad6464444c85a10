//! From a client's config to a green catalog, with no store.

use serde_json::{Value, json};

use crate::support::{Provider, STATEMENT, Sandbox, tool};

fn with_config(init: &str, servers: Value) -> Sandbox {
    let sandbox = Sandbox::bare();
    sandbox.ok(init);
    sandbox.write("../mcp.json", json!({"mcpServers": servers}).to_string());
    sandbox
}

/// Each server's name and status.
#[track_caller]
fn ingested(sandbox: &Sandbox, status: i32) -> Vec<String> {
    let report = sandbox.exits(status, "ingest ../mcp.json --all --format json").json();
    let line = |server: &Value| format!("{} {}", server["name"], server["status"]).replace('"', "");
    report["servers"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn three_commands_give_a_green_catalog_with_nothing_of_a_store() {
    let (notes, docs) = (Provider::open(), Provider::open());
    docs.change(|state| state.tools = vec![tool("search_docs", "Searches the documentation.")]);
    let servers = json!({"notes": {"url": notes.url}, "Team Docs": {"url": docs.url, "description": "Our handbook."}});
    let sandbox = with_config("init --target claude --target codex", servers);
    sandbox.ok("ingest ../mcp.json --all");
    let before = sandbox.contents();
    sandbox.exits(2, "review --all").says("delete_note").says("search_docs");
    assert_eq!(sandbox.contents(), before);
    sandbox.ok("review --all --yes");
    sandbox.ok("check").says("no findings");
    sandbox.ok("review --all --yes").says("Nothing awaits review.");
    sandbox.ok(&format!("lookup {}", docs.url)).says("team-docs");

    sandbox.ok("export claude ../project");
    sandbox.ok("ingest ../project/.mcp.json --all").says("Drafted 0 of 2");

    let provider = |slug| super::document(&sandbox, &format!("providers/{slug}.toml"));
    assert_eq!(provider("notes")["description"], "Notes belong to the signed-in account.");
    assert_eq!(provider("notes")["methods"][0]["risk_tier"], "S4");
    let method =
        json!({"key": "public-mcp", "auth": "none", "risk_tier": "S1", "server_url": docs.url});
    assert_eq!(
        provider("team-docs"),
        json!({"version": 1, "name": "Team Docs", "description": "Our handbook.", "methods": [method]})
    );

    sandbox.ok("site ../site");
    let files =
        sandbox.contents().into_iter().chain(crate::support::contents(&sandbox.beside("site")));
    for (path, content) in files {
        let text =
            format!("{} {}", path.display(), String::from_utf8_lossy(&content)).to_lowercase();
        let words = [
            "paperclip",
            "brands/",
            "research.toml",
            "registry.ts",
            "app-definitions",
            "categories",
            "class=\"logos\"",
        ];
        // An editor's schema lists every key that a file may have.
        let words = if path.starts_with("generated/schemas") { &words[..1] } else { &words };
        assert_eq!(words.iter().find(|word| text.contains(*word)), None, "{}", path.display());
    }
    sandbox.exits(1, "export paperclip ../out").says("for Paperclip, the review must give");
}

#[test]
fn a_command_at_the_projects_root_names_the_catalog_below_it() {
    let sandbox = Sandbox::bare();
    sandbox.exits(2, "check").says("run `catalog init`");
    sandbox.ok("-C tools init --target claude");
    sandbox.exits(2, "check").says("did you mean `-C ").says("tools`?");
}

#[test]
fn a_bad_server_stops_no_other_and_a_second_name_is_noticed() {
    let (notes, other) = (Provider::open(), Provider::open());
    // Nothing listens on this port, and no other test can take it.
    let gone = tokio::net::TcpSocket::new_v4().unwrap();
    gone.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let servers = json!({
        "gone": {"url": format!("http://{}/mcp", gone.local_addr().unwrap())},
        "socket": {"url": "ws://127.0.0.1/mcp"},
        "notes": {"url": notes.url},
        "again": {"command": "npx", "args": ["mcp-remote", notes.url]},
        "Notes": {"url": other.url},
    });
    let sandbox = with_config("init --target claude", servers);
    let mut expected =
        ["gone unreachable", "socket failed", "notes drafted", "again known", "Notes failed"];
    assert_eq!(ingested(&sandbox, 1), expected);
    let before = sandbox.contents();
    expected[2] = "notes known";
    assert_eq!(ingested(&sandbox, 1), expected);
    assert_eq!(sandbox.contents(), before);
}

#[test]
fn a_method_without_a_tool_list_needs_a_statement_and_holds_up_no_other() {
    let (open, locked) = (Provider::open(), Provider::oauth());
    let sandbox = with_config(
        "init --target claude",
        json!({"open": {"url": open.url}, "locked": {"url": locked.url}}),
    );
    sandbox.ok("ingest ../mcp.json --all");
    sandbox
        .exits(1, "review --all --yes")
        .says("Recorded the review of open/public-mcp.")
        .says("needs `catalog review locked --actions … --evidence …`");
    let reviewed = sandbox.read("ledger/open/public-mcp.review.toml");
    sandbox.ok(&format!("review --all {STATEMENT}"));
    assert_eq!(sandbox.read("ledger/open/public-mcp.review.toml"), reviewed);
    sandbox.ok("check");
}

#[test]
fn a_digest_covers_all_that_was_shown() {
    let (one, two) = (Provider::open(), Provider::open());
    let sandbox = with_config(
        "init --target claude",
        json!({"one": {"url": one.url}, "two": {"url": two.url}}),
    );
    sandbox.ok("ingest ../mcp.json --all");
    let digest =
        || sandbox.run("review --all --format json").json()["digest"].as_str().unwrap().to_owned();
    let shown = digest();
    two.change(|state| state.tools.push(tool("send_note", "Mails a note.")));
    sandbox.run("refresh two");
    sandbox.exits(2, &format!("review --all --yes --expect {shown}")).says("nothing was recorded");
    sandbox.ok(&format!("review --all --yes --expect {}", digest()));
    sandbox.ok("check");
}

#[test]
fn many_providers_are_shown_in_order_and_recorded_together_or_not_at_all() {
    let server = Provider::open();
    let sandbox = with_config("init --target claude", json!({"p10": {"url": server.url}}));
    sandbox.ok("ingest ../mcp.json --all");
    let tools = |n| format!("ledger/p{n}/public-mcp.tools.json");
    for n in 11..90 {
        sandbox.write(&format!("providers/p{n}.toml"), sandbox.read("providers/p10.toml"));
        sandbox.write(&tools(n), sandbox.read(&tools(10)).replace("get_note", &format!("get_{n}")));
    }
    sandbox.write("providers/p50.toml", "[[");
    let (before, all) = (sandbox.contents(), "review --all --tool get_89=deny");

    let shown = sandbox.exits(2, all).stdout;
    let places = (10..90).filter_map(|n| shown.find(&format!("p{n}/public-mcp: first review")));
    assert!(places.clone().count() == 79 && places.is_sorted());
    let digest = shown.split_whitespace().last().unwrap();
    sandbox.exits(2, &format!("review --all --yes --expect {digest}")).says("nothing was recorded");
    sandbox.exits(2, "review --all --yes --tool get_90=deny").says("no tool matches `get_90`");
    sandbox.exits(2, "review --all --yes --proof-failed connect=No.").says("cannot be used with");
    assert_eq!(sandbox.contents(), before);

    let report = sandbox.exits(1, &format!("{all} --yes --expect {digest} --format json")).json();
    assert_eq!(report["reviews"].as_array().unwrap().len(), 79);
    assert_eq!(report["left"], json!(["p50 cannot be used; `catalog check p50` says why"]));
    let last = super::document(&sandbox, "ledger/p89/public-mcp.review.toml");
    assert_eq!(last["tools"]["get_89"]["mode"], "deny");
    sandbox.run("review").says("Nothing awaits review.");
}

#[test]
fn a_catalog_with_a_store_gets_whole_drafts_and_still_wants_a_statement() {
    let notes = Provider::open();
    let sandbox = with_config("init", json!({"notes": {"url": notes.url}}));
    sandbox.ok("ingest ../mcp.json --all");
    sandbox.exits(1, "review --all --yes").says("--actions");
    sandbox.ok(&format!("review --all {STATEMENT}"));
    sandbox.ok("check");
    assert_eq!(
        sandbox.json("generated/app-definitions/notes.json")["categories"],
        json!(["other"])
    );
}

#[test]
fn an_import_brings_no_store_along_and_knows_what_was_ingested() {
    let sandbox = with_config(
        "init --target claude",
        json!({"mine": {"url": "https://mcp.example.com/mcp"}}),
    );
    sandbox.ok("ingest ../mcp.json --all --offline --auth none");
    let listed = |name: &str, host: &str| {
        let remotes = [json!({"type": "streamable-http", "url": format!("https://{host}/mcp")})];
        json!({"server": {"name": name, "description": "Reads notes.", "version": "1.0.0", "remotes": remotes}})
    };
    let servers = [
        listed("com.example/notes", "mcp.example.com"),
        listed("net.example/tasks", "mcp.example.net"),
    ];
    sandbox.write("../servers.json", json!({"servers": servers}).to_string());
    sandbox.ok("import registry ../servers.json");
    let files = sandbox.contents();
    let is_provider =
        |path: &&std::path::PathBuf| path.starts_with("providers") && path.extension().is_some();
    assert_eq!(files.keys().filter(is_provider).count(), 2);
    assert!(!files.keys().any(|path| path.starts_with("brands")));
}

#[test]
fn a_known_package_with_other_arguments_is_another_server() {
    let sandbox = Sandbox::new();
    let ingest = |command: &str| {
        let config = json!({"mcpServers": {"notes": {"command": command}}});
        sandbox.feed("ingest - --all --offline", &config.to_string())
    };
    ingest("npx notes@1.0.0 --read-only").says("Drafted 1");
    ingest("npx notes --read-only").says("the same server as `notes`");
    assert_eq!(ingest("npx notes@1.0.0").says("is another server").status, 1);
}

#[test]
fn what_a_team_had_switched_off_stays_off() {
    let (notes, other, unused) = (Provider::open(), Provider::open(), Provider::open());
    let tools = ["get_a", "get_b", "get_c"].map(|name| tool(name, "Returns a thing."));
    for provider in [&notes, &other] {
        provider.change(|state| state.tools = tools.to_vec());
    }
    let servers = json!({
        "my_notes": {"url": notes.url, "disabled_tools": ["get_a"]},
        "other": {"url": other.url, "includeTools": ["get_b"]},
        "unused": {"url": unused.url, "enabled": false},
    });
    let sandbox = with_config("init --target claude", servers);
    assert_eq!(ingested(&sandbox, 0), ["my_notes drafted", "other drafted", "unused disabled"]);
    assert!(unused.server.requests().is_empty());
    sandbox.ok("review --all --yes");
    let modes = |slug: &str| -> Value {
        let policy = sandbox.json(&format!("generated/tool-policies/{slug}.json"));
        let tools = policy["methods"][0]["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["mode"].clone()).collect()
    };
    assert_eq!(modes("my-notes"), json!(["deny", "allow", "allow"]));
    assert_eq!(modes("other"), json!(["deny", "allow", "deny"]));

    let settings = "../project/.claude/settings.json";
    let own = ["mcp__my_notes__get_b", "mcp__my_notes_2__get_b", "Bash(rm *)"];
    sandbox.write(settings, json!({"permissions": {"deny": own}}).to_string());
    sandbox.ok("export claude ../project");
    let denied = [&own[..], &["mcp__my-notes__get_b"]].concat();
    assert_eq!(sandbox.json(settings)["permissions"]["deny"], json!(denied));
    sandbox.ok("export claude ../project --check");

    sandbox.write(settings, json!({"disabledMcpjsonServers": ["my_notes"]}).to_string());
    sandbox.ok("export claude ../project");
    assert_eq!(sandbox.json(settings)["disabledMcpjsonServers"], json!(["my_notes", "my-notes"]));

    let deny_for_oneself = |rules: &[&str]| {
        let own = json!({"permissions": {"deny": rules}});
        sandbox.write("../project/.claude/settings.local.json", own.to_string());
        sandbox.run("export claude ../project")
    };
    let lifted = deny_for_oneself(&["mcp__my_notes__get_c"]);
    assert_eq!(lifted.says("add `mcp__my-notes__get_c` to its `permissions.deny`").status, 2);
    assert_eq!(deny_for_oneself(&["mcp__my_notes__get_c", "mcp__my-notes__get_c"]).status, 0);
}

#[test]
fn a_server_that_claude_codes_settings_switch_off_is_not_contacted() {
    let [on, off, rejected] = [(); 3].map(|()| Provider::open());
    let sandbox = with_config("init --target claude", json!({}));
    let servers = [("on", &on), ("off", &off), ("rejected", &rejected)];
    let servers = Value::from_iter(servers.map(|(name, at)| (name, json!({"url": at.url}))));
    sandbox.write("../project/.mcp.json", json!({"mcpServers": servers}).to_string());
    for (file, name) in [("settings", "off"), ("settings.local", "rejected")] {
        let settings = json!({"disabledMcpjsonServers": [name]});
        sandbox.write(&format!("../project/.claude/{file}.json"), settings.to_string());
    }
    sandbox.ok("ingest ../project/.mcp.json --all").says("Drafted 1 of 3 servers");
    assert!(off.server.requests().is_empty() && rejected.server.requests().is_empty());

    // The server is on this machine, which a gate contacts only if it is allowed to.
    sandbox.ok("review --all --yes");
    let exported = sandbox.ok("export claude ../elsewhere");
    exported.says("Each user of `on` needs `127.0.0.1` in CATALOG_ALLOW_HOST");
}
