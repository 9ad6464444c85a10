//! `refresh` and `check --online` tell real changes from noise and from outages.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::provider::{ISSUER, KEY, State, issuer_metadata};
use crate::support::{DRAFT, Provider, Reply, STATEMENT, Sandbox};

/// The codes that `change` brings: the same live as offline once it has been recorded.
fn after(provider: Provider, change: impl FnOnce(&Provider)) -> Vec<String> {
    let sandbox = Sandbox::reviewed(&provider);
    let (usual, before) = (sandbox.codes(""), sandbox.contents());
    change(&provider);
    let mut live = sandbox.codes("--online");
    live.remove("tools-unwatched");
    assert_eq!(sandbox.contents(), before, "check wrote a file");
    sandbox.ok("refresh");
    sandbox.ok("generate");
    assert_eq!(sandbox.codes(""), live);
    live.difference(&usual).cloned().collect()
}

fn after_oauth(change: impl FnOnce(&mut State, &str)) -> Vec<String> {
    after(Provider::oauth(), |provider| {
        provider.change(|state| change(state, &provider.server.origin))
    })
}

#[test]
fn changes_to_sign_in_are_errors() {
    assert_eq!(
        after_oauth(|s, o| s.issuer["token_endpoint"] = json!(format!("{o}/v2"))),
        ["review-stale"]
    );
    assert_eq!(
        after_oauth(|s, o| s.issuer["registration_endpoint"] = json!(format!("{o}/v2"))),
        ["review-stale"]
    );
    assert_eq!(after_oauth(|s, _| s.issuer = Value::Null), ["auth-differs", "review-stale"]);
    assert_eq!(
        after_oauth(|s, _| s.resource["scopes_supported"] = json!(["notes:read"])),
        ["scope-withdrawn"]
    );
    assert_eq!(
        after_oauth(|s, _| s.issuer["registration_endpoint"] = Value::Null),
        ["registration-gone"]
    );
    assert_eq!(
        after(Provider::open(), |p| p.change(|s| s.locked = true)),
        ["auth-differs", "review-stale"]
    );
}

#[test]
fn a_new_redirect_is_an_error() {
    let moved = Provider::keyed();
    let target = moved.url.clone();
    let redirect = move |request: &crate::support::Request| {
        (request.path == "/mcp").then(|| Reply::status(308).header("location", &target))
    };
    assert_eq!(
        after(Provider::keyed(), |provider| provider.quirk(redirect)),
        ["endpoint-redirects"]
    );
}

#[test]
fn news_is_a_note_and_order_is_nothing() {
    let scopes =
        |scopes: Value| after_oauth(|state, _| state.resource["scopes_supported"] = scopes);
    assert_eq!(scopes(json!(["notes:read", "notes:write", "billing"])), ["scope-advertised"]);
    assert_eq!(scopes(json!(["notes:write", "notes:read"])), [""; 0]);
    let publish = |p: &Provider| p.change(|state| state.issuer = issuer_metadata(&p.server.origin));
    assert_eq!(after(Provider::keyed(), publish), ["oauth-offered"]);
}

#[test]
fn a_review_accepts_a_moved_endpoint_but_not_a_withdrawn_scope() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::reviewed(&provider);
    provider.change(|state| {
        state.issuer["token_endpoint"] = json!(format!("{}/v2/token", provider.server.origin));
        state.resource["scopes_supported"] = json!(["notes:read"]);
    });
    let lines = ["refresh", "review notes --yes", "generate", "check"];
    assert_snapshot!(lines.map(|line| sandbox.transcript(line)).join("\n"));
    sandbox.replace("providers/notes.toml", ", \"notes:write\"", "");
    sandbox.approve("");
}

#[test]
fn nothing_short_of_a_whole_answer_changes_a_file() {
    for (path, status) in
        [("/mcp", 502), ("/mcp", 403), (ISSUER, 500), (ISSUER, 403), (ISSUER, 200)]
    {
        let provider = Provider::oauth();
        let sandbox = Sandbox::reviewed(&provider);
        let before = sandbox.contents();
        sandbox.ok("refresh").says("Saw metadata for 1 and tools for 0 of 1 method");
        provider.quirk(move |request| {
            (request.path == path).then(|| Reply::body(status, "text/html", "<html>"))
        });
        sandbox.exits(3, "refresh").says("Saw metadata for 0");
        assert!(sandbox.exits(3, "check --online").printed().contains("server-unreachable"));
        assert_eq!(sandbox.contents(), before);
    }
}

#[test]
fn a_failure_elsewhere_does_not_hide_a_change_that_was_seen() {
    let provider = Provider::oauth();
    provider.change(|state| state.locked = false);
    let sandbox = Sandbox::reviewed(&provider);
    provider.quirk(|request| (request.method() == "tools/list").then(|| Reply::status(500)));
    sandbox.exits(3, "check --online");
    provider.change(|state| state.issuer["token_endpoint"] = json!(provider.url));
    sandbox.exits(1, "check --online").says("review-stale");
}

#[test]
fn an_unprobeable_method_is_listed_and_left_alone() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::drafted(&provider);
    sandbox.replace(
        "providers/notes.toml",
        "[[methods]]",
        "[[methods]]\nunprobeable = 'a bot wall'",
    );
    sandbox.approve("");
    let asked = provider.server.requests().len();
    sandbox.ok("check --online").says("Not probed: notes/mcp-oauth (a bot wall)");
    assert_eq!(provider.server.requests().len(), asked);
}

/// Reviewed before it was ever observed, as an imported provider is.
fn unobserved(provider: &Provider, pins: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .ok(&format!("ingest {} {DRAFT} --offline --auth oauth --scope notes:read", provider.url));
    sandbox.replace("providers/notes.toml", "[[methods]]", &format!("[[methods]]\n{pins}"));
    sandbox.approve("");
    sandbox.ok("refresh");
    sandbox.ok("generate");
    sandbox
}

#[test]
fn a_first_observation_is_a_baseline_from_which_drift_counts() {
    let provider = Provider::oauth();
    let sandbox = unobserved(&provider, "");
    sandbox.ok("check").says("baseline-pending");

    let move_to = |path: &str| {
        provider.change(|state| {
            state.issuer["token_endpoint"] = json!(provider.server.origin.clone() + path)
        });
        sandbox.ok("refresh");
    };
    move_to("/v2");
    assert!(sandbox.codes("").contains("review-stale"));
    sandbox.ok("review --baseline --yes --reviewer ops").says("of 0 methods.");
    move_to("/token");
    sandbox.ok("review --baseline --yes --reviewer ops").says("of 1 method.");
    sandbox.ok("generate");
    assert_eq!(sandbox.codes(""), BTreeSet::from(["logo-placeholder".to_owned()]));
}

#[test]
fn a_scope_that_the_server_never_listed_is_a_warning() {
    let provider = Provider::oauth();
    provider.change(|state| state.resource["scopes_supported"] = json!(["notes.read"]));
    unobserved(&provider, "").ok("check").says("warning[scope-unadvertised]");
}

#[test]
fn a_first_observation_that_contradicts_a_pin_is_an_error() {
    let provider = Provider::oauth();
    let origin = &provider.server.origin;
    for (pin, differs) in [
        (format!("token_endpoint = '{origin}/token'"), false),
        (format!("token_endpoint = '{origin}/old'"), true),
        (format!("discovery_url = '{origin}/.well-known/openid-configuration'"), false),
        (format!("discovery_url = 'https://sso.example.com{ISSUER}'"), true),
    ] {
        assert_eq!(unobserved(&provider, &pin).codes("").contains("pin-differs"), differs, "{pin}");
    }
}

#[test]
fn a_key_goes_only_to_the_reviewed_endpoint_of_the_named_method() {
    let (provider, other) = (Provider::keyed(), Provider::keyed());
    let mut sandbox = Sandbox::reviewed(&provider);
    let saw_key =
        |p: &Provider| p.server.requests().iter().any(|r| r.header("authorization").contains(KEY));
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok("refresh");
    assert!(!saw_key(&provider));

    sandbox.env.remove("CATALOG_TOKEN");
    sandbox.set("CATALOG_TOKEN_NOTES__MCP_API_KEY", KEY);
    sandbox.ok("refresh").says("first list: 3 tools");
    sandbox.replace("providers/notes.toml", &provider.server.origin, &other.server.origin);
    sandbox.exits(1, "refresh --yes").says("the credential was not sent");
    sandbox.exits(1, "check --online");
    assert!(!saw_key(&other));
}

#[test]
fn a_shared_issuer_is_fetched_once_and_a_host_is_not_flooded() {
    let (provider, sandbox) = (Provider::oauth(), Sandbox::new());
    let (current, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    provider.quirk(move |request| {
        peak.fetch_max(current.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(10));
        current.fetch_sub(1, SeqCst);
        (request.verb == "POST").then(|| Reply::status(401))
    });
    for n in 0..6 {
        sandbox.ok(&format!(
            "ingest {}?n={n} --slug p{n} {DRAFT} --offline --auth oauth",
            provider.url
        ));
    }
    sandbox.ok("refresh --per-host 2").says("Saw metadata for 6");
    assert_eq!(
        provider.server.requests().iter().filter(|request| request.path == ISSUER).count(),
        1
    );
    assert!(most.load(SeqCst) <= 2);
}

#[test]
fn dead_links_are_looked_for_only_on_request() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::drafted(&provider);
    let statement = STATEMENT
        .replace("https://docs.example.com/mcp", &format!("{}/gone", provider.server.origin));
    sandbox.ok(&format!("review notes {statement} --evidence {}{ISSUER}", provider.server.origin));
    assert!(!sandbox.codes("--online").contains("evidence-dead"));
    let findings = sandbox.run("check --online --links --format json").findings();
    let dead: Vec<_> =
        findings.iter().filter(|finding| finding["code"] == "evidence-dead").collect();
    assert!(matches!(dead[..], [only] if only["message"].as_str().unwrap().contains("/gone")));
}
