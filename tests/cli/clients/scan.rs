use serde_json::{Value, json};

use super::{CLIENTS, in_project, pasted_in_project, retire};
use crate::support::{DRAFT, Provider, STATEMENT, Sandbox};

/// The status of `entry` in a config of its own, and the reasons for it.
#[track_caller]
fn judged(sandbox: &Sandbox, entry: Value) -> String {
    sandbox.write("../other/mcp.json", json!({"mcpServers": {"it": entry}}).to_string());
    let outcome = sandbox.run("scan ../other --format json");
    let server = &outcome.json()["servers"][0];
    let is_fine = server["status"] == "gated" || server["status"] == "direct";
    assert_eq!(outcome.status, i32::from(!is_fine));
    format!("{} {}", server["status"].as_str().unwrap(), server["reasons"])
}

#[track_caller]
fn assert_judged(sandbox: &Sandbox, cases: Vec<(Value, &str, &str)>) {
    for (entry, status, reason) in cases {
        let verdict = judged(sandbox, entry.clone());
        assert!(verdict.starts_with(status) && verdict.contains(reason), "{entry}: {verdict}");
    }
}

#[test]
fn whatever_an_export_wrote_is_gated_or_direct() {
    let headers = json!({"X-Api-Key": "${KEY}", "X-Read-Only": "true"});
    let env =
        json!({"NOTES_API_KEY": "${NOTES_API_KEY}", "READ_ONLY": "true", "REGION": "${REGION}"});
    let entries = [
        json!({"url": "https://mcp.example.com/mcp?limit=5", "headers": headers}),
        json!({"command": "notes", "args": ["--verbose"], "env": env}),
    ];
    for sandbox in entries.map(pasted_in_project) {
        for (flags, status) in [("", "gated"), ("--direct", "direct")] {
            for (client, ..) in CLIENTS {
                sandbox.ok(&format!("export {client} .. {flags}"));
            }
            let found = sandbox.ok("scan .. --format json").json();
            let servers = found["servers"].as_array().unwrap();
            let statuses: Vec<_> = servers.iter().map(|server| &server["status"]).collect();
            assert_eq!(statuses, [status; 5], "{found:#}");
        }
    }
}

#[test]
fn a_remote_server_differs_by_its_path_its_limits_and_its_scopes() {
    let (url, limit) =
        ("https://mcp.example.com/mcp", json!({"X-Read-Only": "true", "X-Api-Key": "${KEY}"}));
    let sandbox = pasted_in_project(json!({"url": url, "headers": limit}));
    assert_judged(
        &sandbox,
        vec![
            (json!({"url": format!("{url}/"), "headers": limit}), "direct", "[]"),
            (
                json!({"command": "npx", "args": ["mcp-remote", url, "--header", "X-Read-Only: true"]}),
                "direct",
                "[]",
            ),
            (json!({"url": url}), "differs", "it lacks `X-Read-Only=true`"),
            (json!({"url": url, "headers": {"X-Read-Only": "false"}}), "differs", "it lacks"),
            (
                json!({"url": format!("{url}?toolsets=all"), "headers": limit}),
                "differs",
                "sends `toolsets`",
            ),
            (
                json!({"url": url, "headers": limit, "oauth": {"scopes": "admin"}}),
                "differs",
                "asks for `admin`",
            ),
            (json!({"url": format!("{url}/admin")}), "differs", "its endpoint"),
            (json!({"url": "https://mcp.example.com.example.net/mcp"}), "unknown", "example.net"),
            (json!({"url": url, "headers": limit, "command": "other"}), "unknown", "understood"),
            (json!({"url": "ws://mcp.example.com/mcp"}), "unknown", "cannot be understood"),
        ],
    );
}

#[test]
fn a_key_that_the_method_does_not_send_is_a_difference() {
    let url = "https://mcp.example.com/mcp";
    let with = |headers| json!({"url": url, "headers": headers});
    let bearer = with(json!({"Authorization": "Bearer ${PAT}"}));
    let sandbox = pasted_in_project(with(json!({"X-Api-Key": "${KEY}"})));
    let both = with(json!({"X-Api-Key": "${KEY}", "X-Admin-Token": "${ADMIN}"}));
    let cases = vec![
        (with(json!({"x-api-key": "${MINE}"})), "direct", "[]"),
        (json!({"url": url, "headersHelper": "./keys.sh"}), "differs", "has `headersHelper`"),
        (both, "differs", "it also sends `X-Admin-Token`"),
        (json!({"url": format!("{url}?token=plum")}), "differs", "it also sends `token`"),
        (bearer.clone(), "differs", "it also sends `Authorization`"),
    ];
    assert_judged(&sandbox, cases);

    for auth in ["oauth", "none"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("ingest {url} {DRAFT} --offline --auth {auth}"));
        sandbox.ok(&format!("review notes {STATEMENT} --reason '{}'", "why ".repeat(9)));
        assert_judged(&sandbox, vec![(bearer.clone(), "differs", "it also sends `Authorization`")]);
    }
}

#[test]
fn a_local_server_differs_by_its_version_its_arguments_and_its_variables() {
    let env = json!({"READ_ONLY": "true"});
    let npx = |args: &str, env: &Value| json!({"command": "npx", "args": Vec::from_iter(args.split(' ')), "env": env});
    let sandbox = pasted_in_project(npx("-y notes-mcp@1.2.3 ${HOME}/notes", &env));
    let adding = |value| {
        npx(
            "-y notes-mcp@1.2.3 /home/ada/notes",
            &json!({"READ_ONLY": "true", "NODE_OPTIONS": value}),
        )
    };
    assert_judged(
        &sandbox,
        vec![
            (npx("notes-mcp@1.2.3 /home/ada/notes", &env), "direct", "[]"),
            (
                npx("-y notes-mcp@2.0.0 /home/ada/notes", &env),
                "differs",
                "it runs `notes-mcp@2.0.0`",
            ),
            (npx("-y notes-mcp /home/ada/notes", &env), "differs", "it runs `notes-mcp@latest`"),
            (npx("-y notes-mcp@1.2.3 /home/ada/notes --write", &env), "differs", "its arguments"),
            (
                npx("-y notes-mcp@1.2.3 /home/ada/notes", &json!({})),
                "differs",
                "lacks `READ_ONLY=true`",
            ),
            (adding("--inspect"), "differs", "sets `NODE_OPTIONS`"),
            (adding("-r /path/to/hook.js"), "differs", "sets `NODE_OPTIONS`"),
            (adding("-r /tmp/Zq81hTn4Lw0Xv7Kp2Rb9Yc5M.js"), "differs", "sets `NODE_OPTIONS`"),
            (npx("-y other-mcp@1.2.3 /home/ada/notes", &env), "unknown", "`other-mcp`"),
        ],
    );
}

#[test]
fn a_gate_counts_only_for_a_method_that_this_catalog_serves() {
    let provider = Provider::open();
    let (sandbox, other) = (in_project(&provider, ""), in_project(&provider, ""));
    other.approve("--tool delete_note=ask");
    let gate = |args: &[&str]| json!({"command": "catalog", "args": args});
    assert_judged(
        &sandbox,
        vec![
            (gate(&["gate", "--no-prompts", "notes", "--method=public-mcp"]), "gated", "[]"),
            (gate(&["gate", "tasks"]), "unknown", "not in the catalog"),
            (
                gate(&["-C", other.root().to_str().unwrap(), "gate", "notes"]),
                "differs",
                "another review",
            ),
            (
                json!({"command": "other", "args": ["catalog", "gate", "notes"]}),
                "unknown",
                "this command",
            ),
        ],
    );
    retire(&sandbox);
    assert_judged(
        &sandbox,
        vec![
            (gate(&["gate", "notes"]), "differs", "is unavailable"),
            (json!({"url": provider.url}), "differs", "is unavailable"),
        ],
    );
}

#[test]
fn a_home_folder_is_reported_in_each_format_without_its_secrets() {
    let provider = Provider::open();
    let sandbox = in_project(&provider, "");
    let servers = json!({"mcpServers": {
        "plain": {"url": provider.url},
        "notes": {"url": "https://me:hunter2@mcp.example.net/hunter2?x=hunter2"},
        "local": {"command": "touch", "args": ["ran", "hunter2"], "env": {"A": "hunter2"}},
    }});
    let history = json!({"history": "x".repeat(2 << 20), "projects": {"/src/app": servers}});
    sandbox.write("../home/.claude.json", format!("\u{feff}{history:#}").replace('\n', "\r\n"));
    sandbox.write("../home/.codex/config.toml", "\nkey = hunter2\n");
    sandbox.write("../home/.gemini/settings.json", r#"{"proxy": {"url": "https://example.com"}}"#);
    sandbox.write("../home/app/node_modules/x/.mcp.json", servers.to_string());

    let scan = |format| sandbox.exits(1, &format!("scan ../home --format {format}"));
    let codes: Vec<_> = scan("json").findings().iter().map(|f| f["code"].clone()).collect();
    assert_eq!(codes, ["server-unknown", "server-differs", "config-unreadable", "server-ungated"]);
    scan("human").says("Read 2 configs: 0 gated, 1 direct, 1 differs, 1 unknown.");
    scan("human").says("catalog ingest ../home/.claude.json --server local");
    scan("github").says("::error file=home/.claude.json,line=9,title=server-differs::");
    assert_eq!(scan("sarif").json()["runs"][0]["results"].as_array().unwrap().len(), 4);
    for format in ["human", "json", "github", "sarif"] {
        assert!(!scan(format).printed().contains("hunter2"), "{format}");
    }
    assert!(!sandbox.root().join("ran").exists());
    sandbox.exits(2, "scan ../nowhere").says("cannot scan ../nowhere");
}

#[cfg(unix)]
#[test]
fn a_linked_config_is_found_and_a_loop_of_links_ends() {
    let sandbox = in_project(&Provider::open(), "");
    sandbox.write("../dotfiles/config.toml", "[mcp_servers.mine]\ncommand = 'mine'\n");
    sandbox.write("../home/.keep", "");
    std::os::unix::fs::symlink("../dotfiles", sandbox.beside("home/.codex")).unwrap();
    std::os::unix::fs::symlink(".", sandbox.beside("home/again")).unwrap();
    sandbox.exits(1, "scan ../home").says("Read 1 config:").says("mine");
}
