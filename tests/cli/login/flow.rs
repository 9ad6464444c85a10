//! What is asked of the issuer, and what is made of its answers.

use serde_json::{Value, json};

use super::browser::{Waiting, login, open};
use super::issuer::{Issuer, form};
use super::{PROVIDER, add_to_method, reviewed, stored};
use crate::support::provider::{ISSUER, issuer_metadata};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn a_sign_in_lets_the_tools_be_recorded_and_watched() {
    let (issuer, sandbox) = reviewed();
    let before = sandbox.contents();
    let waiting = Waiting::start(&sandbox, "");
    assert_eq!(open(&waiting.url), (200, "You are signed in, and can close this page.".into()));
    let signed_in = waiting.end();
    assert_eq!(signed_in.status, 0);
    signed_in.says("Signed in to notes/mcp-oauth as `local`.").says("lists 3 tools");
    assert_eq!(sandbox.contents(), before);

    let refreshed = sandbox.ok("refresh");
    refreshed.says("first list: 3 tools");
    sandbox.approve("");
    issuer.provider.change(|state| state.tools[0]["description"] = "Returns every note.".into());
    assert!(sandbox.codes("--online").contains("tool-unreviewed"));

    let files = sandbox.contents().into_values().map(|bytes| String::from_utf8(bytes).unwrap());
    for text in files.chain([signed_in.printed(), refreshed.printed()]) {
        assert!(!["access-1", "refresh-1", "the-code"].iter().any(|secret| text.contains(secret)));
    }
    assert!(issuer.refreshes().is_empty());
}

#[test]
fn exactly_the_reviewed_scopes_are_requested() {
    let issuer = Issuer::start();
    issuer.publish("scopes_supported", json!(["notes:read", "offline_access"]));
    let endpoint = format!("{}/authorize?scope=org:admin&tenant=a", issuer.origin());
    issuer.publish("authorization_endpoint", endpoint.into());
    let sandbox = Sandbox::drafted(&issuer.provider);
    sandbox.replace(PROVIDER, ", \"notes:write\"", "");
    add_to_method(&sandbox, "oauth_authorization_params = { prompt = \"consent\" }");
    sandbox.approve("");

    let waiting = Waiting::start(&sandbox, "");
    assert_eq!(waiting.url.matches("scope=").count(), 1);
    let asked = ["scope", "code_challenge_method", "tenant", "prompt"].map(|k| &waiting.asked[k]);
    assert_eq!(asked, ["notes:read", "S256", "a", "consent"]);
    assert_eq!(waiting.consent().status, 0);
    let registration = &issuer.requests("/register")[0].message;
    assert_eq!(registration["scope"], "notes:read");
    assert_eq!(registration["application_type"], "native");
}

#[test]
fn a_method_without_scopes_requests_none() {
    let issuer = Issuer::start();
    let sandbox = Sandbox::drafted(&issuer.provider);
    sandbox.replace(PROVIDER, "\"notes:read\", \"notes:write\"", "");
    sandbox.approve("--reason 'The consent page lets each user choose.'");
    let waiting = Waiting::start(&sandbox, "");
    assert_eq!(waiting.asked.get("scope"), None);
    assert_eq!(waiting.consent().status, 0);
}

#[test]
fn the_resource_is_sent_as_the_server_spells_it() {
    let issuer = Issuer::start();
    issuer.provider.change(|state| state.resource["resource"] = issuer.origin().into());
    let sandbox = Sandbox::reviewed(&issuer.provider);
    issuer.state().token_answer = json!({"expires_in": 0});
    login(&sandbox, 0, "");
    sandbox.ok("refresh");
    let authorization = form(&issuer.requests("/authorize")[0].query);
    let exchange = form(&issuer.requests("/token")[0].body);
    for sent in [&authorization, &exchange, &issuer.refreshes()[0]] {
        assert_eq!(sent["resource"], issuer.origin());
    }
    assert_eq!(issuer.refreshes()[0].get("scope"), None);
}

#[test]
fn a_reviewed_setting_leaves_the_resource_out() {
    let (issuer, sandbox) = reviewed();
    add_to_method(&sandbox, "oauth_omit_resource = true");
    sandbox.exits(1, "login notes").says("oauth_omit_resource");
    sandbox.approve("");
    issuer.state().token_answer = json!({"expires_in": 0});
    login(&sandbox, 0, "");
    sandbox.ok("refresh");
    assert!(!form(&issuer.requests("/authorize")[0].query).contains_key("resource"));
    let sent = issuer.requests("/token").into_iter().map(|r| form(&r.body).remove("resource"));
    assert_eq!(Vec::from_iter(sent), [None, None]);
}

#[test]
fn a_grant_that_differs_from_the_request_is_reported() {
    let (issuer, sandbox) = reviewed();
    issuer.state().token_answer =
        json!({"scope": ["notes:read", "org:admin"], "expires_in": "60", "refresh_token": null});
    let outcome = login(&sandbox, 0, "--format json");
    assert_eq!(outcome.json()["extraScopes"], json!(["org:admin"]));
    outcome.says("requested or reviewed: `org:admin`").says("not granted: `notes:write`");
    outcome.says("no refresh token");
}

#[test]
fn offline_access_need_not_be_listed_as_granted() {
    let (issuer, sandbox) = reviewed();
    sandbox.replace(PROVIDER, "notes:write", "offline_access");
    sandbox.approve("");
    issuer.state().token_answer = json!({"scope": "notes:read"});
    assert!(!login(&sandbox, 0, "").printed().contains("not granted"));
}

#[test]
fn a_token_is_read_from_a_form_and_from_under_its_user() {
    let (issuer, sandbox) = reviewed();
    issuer.state().access_tokens.insert("a+b".to_owned());
    let nested = r#"{"authed_user": {"access_token": "a+b", "scope": "notes:read,notes:write"}}"#;
    for (kind, body) in [
        ("application/x-www-form-urlencoded", "access_token=a%2Bb&scope=notes:read+notes:write"),
        ("application/json", nested),
    ] {
        issuer.provider.quirk(move |r| (r.path == "/token").then(|| Reply::body(200, kind, body)));
        let report = login(&sandbox, 0, "--format json").json();
        assert_eq!(report["grantedScopes"], report["requestedScopes"]);
        assert_eq!(report["tools"], 3);
    }
}

#[test]
fn issuers_that_change_places_are_no_drift() {
    let ((issuer, sandbox), other) = (reviewed(), Issuer::start());
    let list = |ids: Value| issuer.provider.change(|s| s.resource["authorization_servers"] = ids);
    let before = sandbox.contents();
    list(json!([other.origin(), issuer.origin()]));
    sandbox.ok("refresh");
    assert_eq!(sandbox.contents(), before);
    login(&sandbox, 0, "");
    assert!(other.requests("/register").is_empty());

    issuer.provider.quirk(|r| (r.path == ISSUER).then(|| Reply::status(502)));
    assert!(!sandbox.codes("--online").contains("review-stale"));
    list(json!([other.origin()]));
    assert!(sandbox.codes("--online").contains("review-stale"));
}

#[test]
fn too_few_scopes_are_reported_and_never_stepped_up() {
    let (issuer, sandbox) = reviewed();
    issuer.provider.quirk(|request| {
        let challenge = r#"Bearer error="insufficient_scope", scope="org:admin""#;
        (request.method() == "tools/list")
            .then(|| Reply::status(403).header("www-authenticate", challenge))
    });
    login(&sandbox, 1, "").says("`insufficient_scope`, and wants `org:admin`");
    assert_eq!((issuer.requests("/authorize").len(), stored(&sandbox).len()), (1, 0));
}

#[test]
fn stray_requests_do_not_end_the_login() {
    let (issuer, sandbox) = reviewed();
    let waiting = Waiting::start(&sandbox, "");
    let only_state = format!("state={}", waiting.asked["state"]);
    for query in ["", "code=other&state=guess", "error=access_denied", &only_state] {
        assert_eq!(waiting.call_back(query).0, 400, "{query}");
    }
    assert_eq!(open(&waiting.asked["redirect_uri"].replace("callback", "favicon.ico")).0, 404);
    assert_eq!(waiting.consent().status, 0);
    assert_eq!(issuer.requests("/token").len(), 1);
}

#[test]
fn the_issuers_words_stay_text() {
    let (_issuer, sandbox) = reviewed();
    let waiting = Waiting::start(&sandbox, "");
    let state = &waiting.asked["state"];
    let page = waiting
        .call_back(&format!("state={state}&error=access_denied&error_description=<b>%1b[2J%0a::x"));
    assert_eq!(page, (400, "The sign-in failed. Your terminal says why.".into()));
    let outcome = waiting.end();
    assert_eq!(outcome.says(r"`access_denied`: <b>\u{1b}[2J\n::x").status, 2);
}

#[test]
fn an_answer_must_come_from_the_reviewed_issuer() {
    let (issuer, sandbox) = reviewed();
    for other in ["https://other.example.com".to_owned(), format!("{}/", issuer.origin())] {
        issuer.state().iss = Some(other.clone());
        login(&sandbox, 1, "").says(&format!("and names `{other}`"));
    }
    issuer.publish("authorization_response_iss_parameter_supported", true.into());
    issuer.state().iss = None;
    login(&sandbox, 1, "").says("lacks the promised `iss`");

    let waiting = Waiting::start(&sandbox, "");
    waiting.call_back(&format!("state={}&error=call_us&iss=x", waiting.asked["state"]));
    assert!(!waiting.end().says("names `x`").printed().contains("call_us"));
    assert!(issuer.requests("/token").is_empty());

    issuer.state().iss = Some(issuer.origin().to_owned());
    login(&sandbox, 0, "");
}

#[test]
fn a_code_follows_no_redirect() {
    let (issuer, sandbox) = reviewed();
    let elsewhere = Server::start(|_| Reply::status(200));
    let target = elsewhere.origin.clone();
    (issuer.provider).quirk(move |r| {
        (r.path == "/token").then(|| Reply::status(307).header("location", &target))
    });
    login(&sandbox, 2, "").says("a redirect, which is not followed");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_failed_exchange_is_explained_without_its_secrets() {
    let (issuer, sandbox) = reviewed();
    let echo = json!({"error": "bad_code", "error_description": "the-code is spent"});
    let answers = [
        (200, echo, 2, "answers `bad_code`: [redacted] is spent"),
        (200, json!({"access_token": ["access-1"]}), 2, "holds no usable token"),
        (200, json!("a page"), 2, "something other than OAuth"),
        (503, json!({}), 3, "answers 503"),
    ];
    for (status, answer, exit, words) in answers {
        (issuer.provider)
            .quirk(move |r| (r.path == "/token").then(|| Reply::json(status, answer.clone())));
        login(&sandbox, exit, "").says(words);
    }
    assert!(stored(&sandbox).is_empty());
}

#[test]
fn an_event_stream_in_place_of_metadata_is_passed_over() {
    let issuer = Issuer::start();
    let metadata = issuer_metadata(issuer.origin());
    issuer.provider.quirk(move |request| match request.path.as_str() {
        ISSUER => {
            let endless = futures::stream::pending::<std::io::Result<String>>();
            Some(Reply::body(200, "text/event-stream", axum::body::Body::from_stream(endless)))
        }
        "/.well-known/openid-configuration" => Some(Reply::json(200, metadata.clone())),
        _ => None,
    });
    let sandbox = Sandbox::reviewed(&issuer.provider);
    assert!(sandbox.read("ledger/notes/mcp-oauth.observed.json").contains("an event stream"));
    login(&sandbox, 0, "");
}

#[test]
fn waiting_has_an_end() {
    let (_issuer, sandbox) = reviewed();
    sandbox.exits(2, "login notes --wait 0").says("no answer came within 0 s");
}
