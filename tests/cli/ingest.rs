//! What `ingest` drafts from each kind of source, and what it refuses.

use serde_json::{Value, json};

use crate::support::provider::KEY;
use crate::support::{DRAFT, Provider, Reply, STATEMENT, Sandbox, Server};

const SECRET: &str = "Zq81hTn4Lw0Xv7Kp2Rb9Yc5M";

fn methods(sandbox: &Sandbox) -> Value {
    sandbox.json("generated/app-definitions/notes.json")["methods"].take()
}

fn holds(sandbox: &Sandbox, text: &str) -> bool {
    sandbox.contents().values().any(|file| String::from_utf8_lossy(file).contains(text))
}

#[test]
fn missing_values_are_named_before_anything_is_sent() {
    let (provider, sandbox) = (Provider::oauth(), Sandbox::new());
    let outcome = sandbox.exits(2, &format!("ingest {} --name Notes --tier S3", provider.url));
    outcome.says("`--description`, `--category`, `--docs`");
    assert!(provider.server.requests().is_empty());
}

#[test]
fn the_challenges_scopes_beat_the_resources() {
    let provider = Provider::oauth();
    provider.quirk(|request| {
        (request.verb == "POST")
            .then(|| Reply::status(401).header("www-authenticate", "Bearer scope=\"notes:read\""))
    });
    assert_eq!(
        methods(&Sandbox::drafted(&provider))[0]["defaults"]["scopesHint"],
        json!(["notes:read"])
    );
}

#[test]
fn an_issuer_without_registration_needs_the_customers_own_client() {
    let provider = Provider::oauth();
    provider.change(|state| {
        drop(state.issuer.as_object_mut().unwrap().remove("registration_endpoint"))
    });
    assert_eq!(methods(&Sandbox::reviewed(&provider))[0]["ownershipModes"], json!(["customer"]));
}

#[test]
fn a_redirect_is_pinned_and_gets_no_token() {
    let (provider, mut sandbox) = (Provider::keyed(), Sandbox::new());
    let target = provider.url.clone();
    let bare = Server::start(move |_| Reply::status(308).header("location", &target));
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok(&format!("ingest {}/mcp {DRAFT}", bare.origin)).says("CATALOG_TOKEN was not sent");
    assert_eq!(methods(&sandbox)[0]["defaults"]["serverUrl"], provider.url);
    assert!(
        provider.server.requests().iter().all(|request| request.header("authorization").is_empty())
    );
    sandbox.approve("");
    let why = format!("**Why this address:** `{}/mcp` redirects to it", bare.origin);
    assert!(sandbox.read("generated/docs/NOTES.md").contains(&why));
}

#[test]
fn a_token_lists_the_tools_and_its_echo_is_not_recorded() {
    let (provider, mut sandbox) = (Provider::keyed(), Sandbox::new());
    provider.change(|state| state.instructions = format!("Your key is {KEY}."));
    sandbox.set("CATALOG_TOKEN", KEY);
    let outcome = sandbox.ok(&format!("ingest {} {DRAFT}", provider.url));
    assert!(holds(&sandbox, "delete_note") && holds(&sandbox, "Your key is [redacted]."));
    assert!(!holds(&sandbox, KEY) && !outcome.printed().contains(KEY));
}

#[test]
fn a_second_method_is_appended_and_voids_nothing() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::reviewed(&provider);
    let edited = format!(
        "# Ours.\n{}\n[page]\nstatus = 'New.' # Keep.\n",
        sandbox.read("providers/notes.toml")
    );
    sandbox.write("providers/notes.toml", edited.replace('\n', "\r\n"));
    sandbox.exits(2, &format!("ingest {} {DRAFT}", provider.url)).says("--add-method");

    let add = format!(
        "ingest {} --slug notes --add-method mcp-api-key --auth api_key --tier S4",
        provider.url
    );
    sandbox.ok(&add);
    sandbox.exits(2, &add).says("already");
    let file = sandbox.read("providers/notes.toml");
    assert!(file.starts_with("# Ours.\r\n") && file.contains("# Keep.\r\n"), "{file}");
    assert!(sandbox.read("ledger/notes/research.toml").contains("dcr_or_api_key"));
    let waiting = sandbox.ok("review --format json").json()["awaiting"].take();
    assert_eq!(
        waiting,
        json!([{"provider": "notes", "method": "mcp-api-key", "reasons": ["never reviewed"]}])
    );
    sandbox.exits(2, &format!("review notes {STATEMENT}")).says("--method");
    sandbox.approve("--all-methods");
}

#[test]
fn a_pasted_header_keeps_its_shape_and_loses_its_value() {
    let (provider, sandbox) = (Provider::keyed(), Sandbox::new());
    let config = json!({"mcpServers": {
        "notes": {"url": provider.url, "headers": {"X-API-Key": SECRET}},
        "other": {"command": "other"},
    }});
    let feed =
        |flags: &str| sandbox.feed(&format!("ingest - {DRAFT} {flags}"), &config.to_string());
    feed("").says("pass `--server` with one of `1` (notes: ");
    let outcome = feed("--server notes");
    let placement = json!({"location": "header", "name": "X-API-Key", "prefix": null});
    assert_eq!(methods(&sandbox)[0]["keyPlacement"], placement);
    assert!(!holds(&sandbox, SECRET) && !outcome.printed().contains(SECRET));
    assert!(!format!("{:?}", provider.server.requests()).contains(SECRET));
}

#[test]
fn a_secret_url_becomes_a_generated_url_method() {
    let (provider, mut sandbox) = (Provider::open(), Sandbox::new());
    let url = format!("{}/s/{SECRET}/mcp", provider.server.origin);
    let outcome = sandbox.ok(&format!("ingest {url} {DRAFT}"));
    assert_eq!(
        (&methods(&sandbox)[0]["key"], &methods(&sandbox)[0]["defaults"]),
        (&json!("generated-url"), &json!({}))
    );
    sandbox.approve("");
    sandbox.ok("refresh").says("Not probed: notes/generated-url");

    provider.quirk(|request| match request.method() {
        "server/discover" => Some(request.result(json!({"supportedVersions": ["2026-07-28"]}))),
        _ => Some(request.result(json!({"tools": [{"name": "run", "description": request.path}]}))),
    });
    sandbox.set("CATALOG_URL", &url);
    let refreshed = sandbox.ok("refresh notes");
    assert!(holds(&sandbox, "/s/[redacted]/mcp"));
    assert!(
        !holds(&sandbox, SECRET) && !(outcome.printed() + &refreshed.printed()).contains(SECRET)
    );
    sandbox.set("CATALOG_URL", &format!("{}/elsewhere", provider.server.origin));
    sandbox.exits(2, "refresh notes").says("matches none");
}

#[test]
fn a_secret_in_a_flag_is_neither_written_nor_repeated() {
    let sandbox = Sandbox::drafted(&Provider::oauth());
    let outcome = sandbox
        .exits(2, &format!("review notes {STATEMENT} --evidence-limit 'Tried Bearer {SECRET}'"));
    assert!(!outcome.printed().contains(SECRET));
}

#[test]
fn an_unreachable_server_drafts_nothing_unless_asked_to() {
    let (down, sandbox) = (Server::start(|_| Reply::status(503)), Sandbox::new());
    let (before, line) = (sandbox.contents(), format!("ingest {}/mcp {DRAFT}", down.origin));
    sandbox.exits(3, &line).says("--offline --auth");
    assert_eq!(sandbox.contents(), before);
    sandbox.ok(&format!("{line} --offline --auth oauth --scope notes:read"));
    assert!(sandbox.read("generated/docs/NOTES.md").contains("never observed"));
}

#[test]
fn a_password_in_a_commands_argument_is_dropped_whatever_it_holds() {
    for password in ["Xk29#dLq8", "a/b?c", "$ecret", "PLAINWORD"] {
        let arguments = [
            format!("postgresql://me:{password}@db.example/x"),
            "http://db.example:80/@team".to_owned(),
        ];
        let config = json!({"mcpServers": {"db": {"command": "serve", "args": arguments}}});
        let outcome = Sandbox::bare().feed("probe - --offline", &config.to_string());
        outcome.says("serve {DB_URL} http://db.example:80/@team");
    }
}

#[test]
fn each_of_several_servers_can_be_chosen_by_what_the_refusal_offers() {
    let ways = [json!({"url": "https://mcp.example.com/mcp"}), json!({"command": "notes-mcp"})];
    let blocks =
        ways.map(|way| format!("```json\n{}\n```\n", json!({"mcpServers": {"notes": way}})));
    let sandbox = Sandbox::new();
    sandbox.write("../README.md", blocks.concat());
    let ingest = format!("ingest ../README.md --offline --auth none {DRAFT}");
    sandbox
        .exits(2, &ingest)
        .says("`1` (notes: https://mcp.example.com/mcp), `2` (notes: notes-mcp");
    sandbox.exits(2, &format!("{ingest} --server notes")).says("several servers go by that name");
    for (choice, shown) in [("2", "notes-mcp"), ("https://mcp.example.com/mcp", "example.com")] {
        let probed = sandbox.ok(&format!("probe ../README.md --offline --server {choice}"));
        assert_eq!(probed.says(shown).stdout.matches("notes: ").count(), 1);
    }
    sandbox.ok(&format!("{ingest} --server 1"));
}

#[test]
fn a_draft_that_check_would_reject_says_so() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    let twin = sandbox.ok(&format!("ingest {} {}", provider.url, DRAFT.replace("Notes", "Twin")));
    twin.says("`check` will reject the draft").says("error[pattern-collision]");
}

#[test]
fn names_and_statements_need_not_be_in_english() {
    let sandbox = Sandbox::new();
    let ingest = |name: &str, host: &str| {
        let draft = DRAFT.replace("Notes", name);
        sandbox.run(&format!("ingest https://{host}.example.com/mcp --offline --auth none {draft}"))
    };
    ingest("Café", "a").says("Drafted cafe/");
    ingest("笔记", "b").says("Drafted bi-ji/");
    ingest("…", "c").says("gives no slug, so pass `--slug`");
    sandbox
        .ok("review bi-ji --yes --actions 读取和删除笔记 --evidence https://docs.example.com/mcp");
}

#[test]
fn a_comma_separates_only_scopes_that_the_server_names() {
    let provider = Provider::oauth();
    for (given, drafted) in [
        ("notes:read,notes:write", r#"scopes = ["notes:read", "notes:write"]"#),
        ("read,write", r#"scopes = ["read,write"]"#),
    ] {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("ingest {} {DRAFT} --scope {given}", provider.url));
        assert!(sandbox.read("providers/notes.toml").contains(drafted), "{given}");
    }
}
