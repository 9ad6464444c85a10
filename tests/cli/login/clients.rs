//! The three ways to be a client, and where each one's secret goes.

use std::net::TcpListener;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::browser::{Waiting, login};
use super::issuer::{Form, Issuer, form};
use super::{add_to_method, reviewed};
use crate::support::{Reply, Sandbox};

#[test]
fn a_url_is_a_client_id_where_the_issuer_takes_one() {
    let (issuer, mut sandbox) = reviewed();
    let flag = "--client-id https://app.example.com/client.json";
    sandbox.exits(2, &format!("login notes {flag}")).says("does not advertise client ID metadata");
    sandbox.exits(2, "login notes --client-id https://app.example.com").says("needs a path");

    issuer.publish("client_id_metadata_document_supported", true.into());
    sandbox.set("CATALOG_CLIENT_SECRET", "meant-for-another-client");
    login(&sandbox, 0, flag);
    let exchange = &issuer.requests("/token")[0];
    assert_eq!(form(&exchange.body)["client_id"], "https://app.example.com/client.json");
    assert!(!format!("{:?}", issuer.provider.server.requests()).contains("meant-for"));
    assert!(exchange.header("authorization").is_empty() && issuer.requests("/register").is_empty());
}

#[test]
fn a_registered_client_proves_itself_as_the_issuer_asks() {
    let (issuer, mut sandbox) = reviewed();
    sandbox.set("CATALOG_CLIENT_SECRET", "our-secret");
    issuer.state().token_answer = json!({"expires_in": 0});
    login(&sandbox, 0, "--client-id ours");
    sandbox.env.remove("CATALOG_CLIENT_SECRET");
    sandbox.ok("refresh");
    let basic = format!("Basic {}", BASE64_STANDARD.encode("ours:our-secret"));
    let requests = issuer.requests("/token");
    assert_eq!(Vec::from_iter(requests.iter().map(|r| r.header("authorization"))), [&basic; 2]);

    issuer.publish("token_endpoint_auth_methods_supported", json!(["client_secret_post"]));
    sandbox.set("CATALOG_CLIENT_SECRET", "our-secret");
    login(&sandbox, 0, "--client-id ours");
    assert_eq!(form(&issuer.requests("/token")[2].body)["client_secret"], "our-secret");
    assert!(issuer.requests("/register").is_empty());
}

#[test]
fn a_registration_says_where_its_secret_goes() {
    let (issuer, sandbox) = reviewed();
    issuer.state().registration_answer =
        json!({"client_secret": "issued", "token_endpoint_auth_method": "client_secret_post"});
    login(&sandbox, 0, "");
    assert_eq!(form(&issuer.requests("/token")[0].body)["client_secret"], "issued");
}

#[test]
fn a_client_id_that_looks_like_a_token_is_printed_whole() {
    let (issuer, sandbox) = reviewed();
    let id = format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJjIn0.{}", "a1B2".repeat(8));
    issuer.state().registration_answer = json!({"client_id": id});
    let waiting = Waiting::start(&sandbox, "");
    assert_eq!(waiting.asked["client_id"], id);
    assert_eq!(waiting.consent().status, 0);
}

#[test]
fn what_a_registered_client_lacks_is_named() {
    let issuer = Issuer::start();
    issuer.publish("registration_endpoint", Value::Null);
    let sandbox = Sandbox::drafted(&issuer.provider);
    add_to_method(&sandbox, "oauth_client_secret_required = true");
    sandbox.approve("");
    sandbox.exits(2, "login notes").says("pass `--client-id`");
    sandbox.exits(2, "login notes --client-id ours").says("set CATALOG_CLIENT_SECRET");
}

#[test]
fn a_port_that_is_taken_is_named() {
    let (_issuer, sandbox) = reviewed();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    sandbox.exits(2, &format!("login notes --port {port}")).says(&format!("listen on port {port}"));
}

/// Has the issuer turn away each request for a token that is not `understood`.
fn demand(issuer: &Issuer, understood: fn(&Form, &str) -> bool) {
    issuer.provider.quirk(move |r| {
        let denied = r.path == "/token" && !understood(&form(&r.body), r.header("authorization"));
        denied.then(|| Reply::json(401, json!({"error": "invalid_client"})))
    });
}

#[test]
fn a_client_registers_in_a_way_that_the_issuer_lists_and_keeps_its_secret() {
    let (issuer, sandbox) = reviewed();
    issuer.state().registration_answer =
        json!({"client_secret": "issued", "token_endpoint_auth_method": "none"});
    demand(&issuer, |form, basic| form.contains_key("client_secret") || !basic.is_empty());
    for (listed, asked) in [
        (json!(["client_secret_basic", "none"]), "none"),
        (json!(["private_key_jwt", "client_secret_basic"]), "client_secret_basic"),
        (json!(["client_secret_basic", "client_secret_post"]), "client_secret_post"),
    ] {
        issuer.publish("token_endpoint_auth_methods_supported", listed);
        login(&sandbox, 0, "");
        let registration = issuer.requests("/register").pop().unwrap().message;
        assert_eq!(registration["token_endpoint_auth_method"], asked);
    }
    assert_eq!(issuer.requests("/token").len(), 3);
}

#[test]
fn the_place_where_an_issuer_reads_a_secret_is_found_once() {
    let demands: [fn(&Form, &str) -> bool; 2] = [
        |form, basic| form.contains_key("client_secret") && basic.is_empty(),
        |form, basic| form.contains_key("client_id") && !basic.is_empty(),
    ];
    for understood in demands {
        let (issuer, mut sandbox) = reviewed();
        demand(&issuer, understood);
        issuer.state().token_answer = json!({"expires_in": 0});
        sandbox.set("CATALOG_CLIENT_SECRET", "our-secret");
        login(&sandbox, 0, "--client-id ours");
        sandbox.ok("refresh").says("first list: 3 tools");
        assert_eq!(issuer.refreshes().len(), 1);
    }
}

#[test]
fn the_callback_can_be_named_localhost() {
    let (issuer, sandbox) = reviewed();
    issuer.provider.quirk(|r| {
        (r.path == "/register" && r.body.contains("127.0.0.1")).then(|| Reply::status(403))
    });
    sandbox.exits(2, "login notes").says("pass `--callback-host localhost`");
    let waiting = Waiting::start(&sandbox, "--callback-host localhost");
    assert!(waiting.asked["redirect_uri"].starts_with("http://localhost:"));
    assert_eq!(waiting.consent().status, 0);
}
