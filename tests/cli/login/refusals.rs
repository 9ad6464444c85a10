//! A sign-in goes only where a review says that it may.

use serde_json::Value;

use super::browser::login;
use super::issuer::Issuer;
use super::{PROVIDER, add_to_method, reviewed};
use crate::support::{DRAFT, Reply, STATEMENT, Sandbox};

#[test]
fn nothing_is_sent_without_a_review_that_holds() {
    let issuer = Issuer::start();
    let sandbox = Sandbox::drafted(&issuer.provider);
    let requests = issuer.provider.server.requests().len();
    sandbox.exits(1, "login notes").says("never reviewed").says("run `catalog review notes`");
    sandbox.approve("");
    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.exits(1, "login notes").says("scopes changed");
    assert_eq!(issuer.provider.server.requests().len(), requests);
}

#[test]
fn the_first_observation_has_to_be_accepted() {
    let (issuer, sandbox) = (Issuer::start(), Sandbox::new());
    let url = &issuer.provider.url;
    sandbox.ok(&format!("ingest {url} {DRAFT} --offline --auth oauth --scope notes:read"));
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.exits(1, "login notes").says("never observed");
    sandbox.ok("refresh");
    sandbox.exits(1, "login notes").says("run `catalog review notes --baseline`");
    sandbox.ok("review notes --baseline --yes --reviewer 'test suite'");
    login(&sandbox, 0, "");
}

#[test]
fn an_endpoint_that_moved_since_the_review_gets_nothing() {
    for key in ["authorization_endpoint", "token_endpoint", "registration_endpoint"] {
        let (issuer, sandbox) = reviewed();
        issuer.publish(key, format!("{}/moved", issuer.origin()).into());
        sandbox.exits(1, "login notes").says("is not the reviewed one").says(key);
        assert!(issuer.requests("/moved").is_empty() && issuer.requests("/register").is_empty());
    }
}

#[test]
fn a_server_that_now_redirects_is_refused() {
    let ((issuer, sandbox), other) = (reviewed(), Issuer::start());
    let target = other.provider.url.clone();
    other
        .provider
        .change(|state| state.resource["authorization_servers"][0] = issuer.origin().into());
    (issuer.provider)
        .quirk(move |r| (r.path == "/mcp").then(|| Reply::status(307).header("location", &target)));
    sandbox.exits(1, "login notes").says("redirects to");
}

#[test]
fn an_outage_is_inconclusive_and_a_host_needs_allowing() {
    let (issuer, mut sandbox) = reviewed();
    issuer.provider.quirk(|r| r.path.ends_with("authorization-server").then(|| Reply::status(503)));
    sandbox.exits(3, "login notes").says("503");
    sandbox.env.remove("CATALOG_ALLOW_HOST");
    sandbox.exits(2, "login notes").says("--allow-host 127.0.0.1");
}

#[test]
fn endpoints_that_are_not_published_are_pinned_and_never_guessed() {
    let (issuer, sandbox) = (Issuer::start(), Sandbox::new());
    let (url, origin) = (&issuer.provider.url, issuer.origin());
    issuer.provider.change(|state| state.issuer = Value::Null);
    sandbox.ok(&format!("ingest {url} {DRAFT} --auth oauth --scope notes:read"));
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.exits(1, "login notes --client-id ours").says("never guessed");

    let pins =
        format!("authorization_endpoint = '{origin}/authorize'\ntoken_endpoint = '{origin}/token'");
    add_to_method(&sandbox, &pins);
    sandbox.exits(1, "login notes --client-id ours").says("awaits review");
    sandbox.ok("review notes --yes --reviewer 'test suite'");
    issuer.state().iss = Some("https://other.example.com".to_owned());
    login(&sandbox, 1, "--client-id ours").says("other.example.com");
    issuer.state().iss = Some(origin.to_owned());
    login(&sandbox, 0, "--client-id ours");
    sandbox.ok("refresh").says("first list: 3 tools");
}

#[test]
fn a_pin_that_contradicts_the_accepted_issuer_is_refused() {
    let issuer = Issuer::start();
    let sandbox = Sandbox::drafted(&issuer.provider);
    add_to_method(&sandbox, &format!("token_endpoint = '{}/other'", issuer.origin()));
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.exits(1, "login notes").says("pins `token_endpoint`");
}

#[test]
fn a_provider_behind_a_feature_key_stays_off() {
    let issuer = Issuer::start();
    let sandbox = Sandbox::drafted(&issuer.provider);
    sandbox.replace(PROVIDER, "name =", "experimental_feature_key = 'labs'\nname =");
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.exits(1, "login notes --feature other").says("pass `--feature labs`");
    login(&sandbox, 0, "--feature labs");
    sandbox.ok("logout notes").says("Removed 1 stored credential");
}

#[test]
fn tokens_stay_out_of_the_catalog() {
    let (_issuer, mut sandbox) = reviewed();
    sandbox.set("CATALOG_STATE_DIR", ".state/catalog");
    sandbox.exits(2, "login notes").says("stay out of the catalog");
    sandbox.set("CATALOG_STATE_DIR", "../state");
    login(&sandbox, 0, "");
}

#[test]
fn an_issuer_that_is_silent_about_pkce_is_reached_by_pins() {
    let (issuer, sandbox) = (Issuer::start(), Sandbox::new());
    let (url, origin) = (&issuer.provider.url, issuer.origin());
    issuer.publish("code_challenge_methods_supported", Value::Null);
    (sandbox.ok(&format!("ingest {url} {DRAFT} --auth oauth --scope notes:read")))
        .says("pin both `authorization_endpoint` and `token_endpoint`");
    let pins =
        format!("authorization_endpoint = '{origin}/authorize'\ntoken_endpoint = '{origin}/token'");
    add_to_method(&sandbox, &pins);
    sandbox.approve("");
    login(&sandbox, 0, "--client-id ours");
}
