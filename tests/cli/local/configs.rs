use serde_json::json;

use super::{PROVIDER, SERVE, adopt, answer, ingest, install, noted};
use crate::support::{Provider, STATEMENT, Sandbox};

fn with_server(answers: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    install(
        &mut sandbox,
        "notes",
        &format!("ANSWER=\"{answers}\"\necho \"$ANSWER\" > ~/got{SERVE}"),
    );
    sandbox
}

#[test]
fn every_key_reaches_its_place_and_no_file() {
    let mut sandbox = with_server("$* $APP_SECRET");
    let entry = json!({"command": "notes", "args": ["--api-key", "pasted-1"], "env": {"APP_SECRET": "pasted-2"}});
    ingest(&sandbox, entry).says("APP_SECRET is a key").says("NOTES_API_KEY is a further key");
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.ok("refresh notes --allow-command").says("it lacks a key; set NOTES_API_KEY");
    sandbox.set("NOTES_API_KEY", "real-key-1");
    sandbox.exits(2, "gate notes --allow-command").says("set APP_SECRET or CATALOG_TOKEN");
    assert_eq!(noted(&sandbox, "got"), "");

    sandbox.set("CATALOG_TOKEN", "real-key-2");
    adopt(&sandbox, "");
    assert_eq!(answer(&sandbox, ""), "--api-key [redacted] [redacted]");
    assert_eq!(noted(&sandbox, "got"), "--api-key real-key-1 real-key-2");
    for bytes in sandbox.contents().into_values() {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("pasted-") && !text.contains("real-key"), "{text}");
    }
}

#[test]
fn a_fixed_value_wins_and_is_reviewed() {
    let mut sandbox = with_server("$READ_ONLY $HTTPS_PROXY $NPM_TOKEN");
    ingest(&sandbox, json!({"command": "notes", "env": {"READ_ONLY": "true"}}))
        .says("READ_ONLY=true");
    adopt(&sandbox, "");
    sandbox.set("READ_ONLY", "false");
    sandbox.set("HTTPS_PROXY", "proxy");
    sandbox.set("NPM_TOKEN", "publishing");
    assert_eq!(answer(&sandbox, ""), "true proxy ");

    assert!(sandbox.codes("").contains("target-unavailable"));
    let definition = sandbox.json("generated/app-definitions/notes.json");
    assert_eq!(definition["availability"]["available"], false);

    sandbox.replace(PROVIDER, "READ_ONLY = \"true\"", "READ_ONLY = \"false\"");
    sandbox.exits(1, "gate notes --allow-command").says("awaits review");
    sandbox.run("review notes").says("READ_ONLY");
}

#[test]
fn each_machine_fills_its_own_folders() {
    let sandbox = with_server("$*");
    ingest(&sandbox, json!({"command": "notes", "args": ["${HOME}/src", "${workspaceFolder}"]}));
    adopt(&sandbox, "--field workspace_folder=/a");
    sandbox.exits(2, "gate notes --allow-command").says("--field workspace_folder=VALUE");
    let home = sandbox.beside("home");
    assert_eq!(
        answer(&sandbox, "--field 'workspace_folder=/b c'"),
        format!("{}/src /b c", home.display())
    );

    sandbox.replace(PROVIDER, "{workspace_folder}", "{secret}");
    sandbox.exits(1, "check").says("nothing fills `{secret}`");
}

#[test]
fn a_remote_server_gets_its_second_key_and_its_fixed_header() {
    let (provider, mut sandbox) = (Provider::open(), Sandbox::new());
    let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let log = seen.clone();
    provider.quirk(move |request| {
        let sent =
            ["x-api-key", "x-app-key", "x-readonly"].map(|name| request.header(name).to_owned());
        log.lock().unwrap().push(sent.join(" "));
        None
    });
    let headers = json!({"X-Api-Key": "${A}", "X-App-Key": "${B}", "X-Readonly": "true"});
    ingest(&sandbox, json!({"url": provider.url, "headers": headers}))
        .says("CATALOG_KEYS='x_app_key=…'");
    sandbox.approve("");
    sandbox.set("CATALOG_TOKEN", "first-key");
    sandbox.exits(2, "gate notes").says("`x_app_key=…` in CATALOG_KEYS");
    sandbox.set("CATALOG_KEYS", "x_app_key=second-key");
    answer(&sandbox, "");
    assert!(seen.lock().unwrap().contains(&"first-key second-key true".to_owned()));
}

#[test]
fn a_whole_config_lists_its_tools_only_when_allowed_and_with_no_real_key() {
    let entry = json!({"command": "notes-server", "env": {"NOTES_API_KEY": "${NOTES_API_KEY}"}});
    let config = json!({"mcpServers": {"broken": {"command": "false"}, "notes": entry}});
    for (flags, given) in [("", ""), ("--allow-command", "placeholder-for-unreviewed-code")] {
        let mut sandbox = Sandbox::bare();
        let script = format!("echo \"$NOTES_API_KEY\" > ~/key\n{SERVE}");
        install(&mut sandbox, "notes-server", &script);
        sandbox.set("NOTES_API_KEY", "real");
        sandbox.write("../mcp.json", config.to_string());
        sandbox.ok("init --target claude");
        sandbox.ok(&format!("ingest ../mcp.json --all {flags}")).says("Drafted 2 of 2");
        assert_eq!(noted(&sandbox, "key"), given);
        sandbox.exits(1, "review --all --yes").says("broken/");
        let is_reviewed = sandbox.run("check notes").status == 0;
        assert_eq!(is_reviewed, !flags.is_empty());
    }
}

#[test]
fn a_path_from_the_projects_root_is_found_from_the_catalog_below_it() {
    let mut sandbox = Sandbox::new();
    install(&mut sandbox, "serve", &format!("ABOUT=$(cat $1) || exit 1\n{SERVE}"));
    sandbox.write("../.git/HEAD", "");
    sandbox.write("../data/about", "Above");
    ingest(&sandbox, json!({"command": "serve", "args": ["./data/about"]}));
    adopt(&sandbox, "");
    let listed = "ledger/notes/public-mcp.tools.json";
    assert!(sandbox.read(listed).contains("Reads a note.Above"));

    std::fs::remove_file(sandbox.root().join(listed)).unwrap();
    sandbox.exits(1, "check").says("catalog refresh notes --allow-command");
    sandbox.write("data/about", "Here");
    sandbox.run("refresh notes --allow-command");
    assert!(sandbox.read(listed).contains("Reads a note.Here"));
}
