//! The client-credentials grant, with which a client signs in as itself.

use serde_json::json;

use super::issuer::{CLIENT_SECRET, Issuer, form};
use super::{PROVIDER, reviewed, stored};
use crate::support::Sandbox;

const ID: &str = "CATALOG_CLIENT_ID_NOTES__MCP_OAUTH";
const SECRET: &str = "CATALOG_CLIENT_SECRET_NOTES__MCP_OAUTH";
const LOGIN: &str = "login notes --client-credentials --client-id machine";

fn job() -> (Issuer, Sandbox) {
    let (issuer, mut sandbox) = reviewed();
    sandbox.set(ID, "machine");
    sandbox.set(SECRET, CLIENT_SECRET);
    (issuer, sandbox)
}

#[track_caller]
fn assert_asked_as_reviewed(issuer: &Issuer) {
    for request in issuer.requests("/token") {
        let sent = form(&request.body);
        let asked = ["grant_type", "scope", "resource"].map(|name| &sent[name]);
        assert_eq!(asked, ["client_credentials", "notes:read notes:write", &issuer.provider.url]);
    }
    assert!(issuer.requests("/authorize").is_empty() && issuer.requests("/register").is_empty());
}

#[test]
fn a_job_needs_no_browser_and_no_state() {
    let (issuer, sandbox) = job();
    sandbox.ok("refresh").says("first list: 3 tools");
    sandbox.approve("");
    issuer.state().access_tokens.clear();
    sandbox.ok("check --online").says("tools for 1 of 1");
    assert_asked_as_reviewed(&issuer);
    assert!(stored(&sandbox).is_empty());
}

#[test]
fn a_stored_client_gets_its_own_next_token() {
    let (issuer, mut sandbox) = reviewed();
    sandbox.exits(2, LOGIN).says("set CATALOG_CLIENT_SECRET");
    sandbox.set("CATALOG_CLIENT_SECRET", CLIENT_SECRET);
    issuer.publish("grant_types_supported", json!(["authorization_code"]));
    sandbox.exits(2, LOGIN).says("does not list `client_credentials`");
    issuer.publish("grant_types_supported", json!(["client_credentials"]));
    sandbox.ok(LOGIN).says("lists 3 tools");

    sandbox.env.remove("CATALOG_CLIENT_SECRET");
    issuer.state().access_tokens.clear();
    sandbox.ok("refresh").says("first list: 3 tools");
    assert_asked_as_reviewed(&issuer);
}

#[test]
fn a_refusal_is_told_from_an_outage() {
    let (issuer, mut sandbox) = job();
    issuer.state().is_down = true;
    sandbox.exits(3, "refresh").says("the client got no token");
    issuer.state().is_down = false;
    for (secret, words) in [("revoked-secret", "were refused"), ("", "is empty or not set")] {
        sandbox.set(SECRET, secret);
        let outcome = sandbox.run("check --online");
        assert_ne!(outcome.says(SECRET).says(words).status, 0);
        assert!(!outcome.printed().contains("revoked-secret"));
    }
}

#[test]
fn the_secret_goes_only_where_the_review_says() {
    let (issuer, sandbox) = job();
    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.run("refresh").says("was not used");
    assert!(issuer.requests("/token").is_empty());

    sandbox.replace(PROVIDER, "org:admin", "notes:write");
    issuer.publish("token_endpoint", format!("{}/moved", issuer.origin()).into());
    sandbox.run("refresh");
    sandbox.run("refresh").says("was not used");
    assert!(issuer.requests("/moved").is_empty());
}
