//! Stored tokens: what they are bound to, how they are refreshed, and how they go.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;

use catalog::json::sha256;
use catalog::net::{Client, Guard, Settings};
use catalog::review::MethodStatus;
use catalog::signin::{Binding, Grant, LOCAL_USER, Vault};
use catalog::store::Store;
use serde_json::json;

use super::browser::login;
use super::issuer::Issuer;
use super::{PROVIDER, reviewed, stored};
use crate::support::server::RUNTIME;
use crate::support::{Reply, Sandbox};

/// A catalog whose stored token is due for a refresh.
pub fn expired() -> (Issuer, Sandbox) {
    let (issuer, sandbox) = reviewed();
    issuer.state().token_answer = json!({"expires_in": 0});
    login(&sandbox, 0, "");
    issuer.state().token_answer = json!({});
    (issuer, sandbox)
}

/// Puts the frozen sample where its version kept it.
pub fn plant_sample(issuer: &Issuer, sandbox: &Sandbox) -> (PathBuf, String) {
    let endpoint = sha256(issuer.provider.url.as_bytes());
    let folder = sandbox.beside("state/tokens/notes/25bf8e1a2393f1108d37029b3df55932");
    let path = folder.join(format!("mcp-oauth.{endpoint:.32}.json"));
    let sample = include_str!("token-v1.json");
    let sample = sample.replace("{endpoint}", &endpoint).replace("{origin}", issuer.origin());
    fs::create_dir_all(folder).unwrap();
    fs::write(&path, &sample).unwrap();
    issuer.state().refresh_tokens.insert("old-refresh".to_owned());
    (path, sample)
}

#[test]
fn the_first_format_is_still_read() {
    let (issuer, sandbox) = reviewed();
    plant_sample(&issuer, &sandbox);
    sandbox.ok("refresh").says("first list: 3 tools");
    assert_eq!(issuer.refreshes()[0]["client_secret"], "old-secret");
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_never_quoted() {
    let (issuer, sandbox) = reviewed();
    let (path, sample) = plant_sample(&issuer, &sandbox);
    fs::write(&path, sample.replace("\"version\": 1", "\"version\": 3")).unwrap();
    sandbox.exits(2, "refresh").says("has format 3").says("upgrade it");
    fs::write(&path, sample.replace("1700000000", "\"old-access\"")).unwrap();
    assert!(!sandbox.exits(2, "refresh").says("is damaged").printed().contains("old-access"));
    login(&sandbox, 0, "");
    sandbox.ok("refresh");
}

#[cfg(unix)]
#[test]
fn only_the_user_can_read_a_token() {
    use std::os::unix::fs::PermissionsExt;
    let (_issuer, sandbox) = expired();
    sandbox.ok("refresh");
    let [(path, _)] = &stored(&sandbox)[..] else { panic!("not one file") };
    let modes =
        path.ancestors().take(4).map(|p| p.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o700, 0o700, 0o700]);
}

#[test]
fn processes_that_race_spend_a_refresh_token_once() {
    let (issuer, sandbox) = expired();
    let line = "check --online --format json";
    std::thread::scope(|scope| {
        for run in [(); 8].map(|()| scope.spawn(|| sandbox.run(line))) {
            run.join().unwrap().says("\"toolsSeen\": 1");
        }
    });
    assert_eq!(issuer.refreshes().len(), 1);
}

#[test]
fn tasks_that_race_share_one_refresh_even_if_the_first_gives_up() {
    let (issuer, sandbox) = expired();
    let catalog = Store::at(sandbox.root()).open().load();
    let standing = MethodStatus::of(catalog.entries[0].tool_methods().next().unwrap());
    let binding =
        Binding::of(&standing, &issuer.provider.url.parse().unwrap(), LOCAL_USER).unwrap();
    let guard = Guard::allowing(vec![url::Host::parse("127.0.0.1").unwrap()]);
    let client = Client::new(Settings { guard, ..Settings::default() }).unwrap();
    let vault = Vault::at(&sandbox.beside("state"), None);
    let ask = || {
        let (vault, client, binding) = (vault.clone(), client.clone(), binding.clone());
        RUNTIME.spawn(async move {
            vault.amend(&binding, "access-1", Grant::refuse).await.unwrap();
            vault.live(&client, &binding).await.unwrap().map(|grant| grant.token)
        })
    };

    let (arrived, arrival) = std::sync::mpsc::sync_channel(0);
    issuer.provider.quirk(move |request| {
        let _ = (request.path == "/token").then(|| [arrived.send(()), arrived.send(())]);
        None
    });
    let first = ask();
    arrival.recv().unwrap();
    first.abort();
    assert!(RUNTIME.block_on(first).is_err());
    let others = [(); 20].map(|()| ask());
    drop(arrival);
    for task in others {
        assert_eq!(RUNTIME.block_on(task).unwrap().as_deref(), Some("access-2"));
    }
    assert_eq!(issuer.refreshes().len(), 1);
}

#[test]
fn a_refresh_token_that_is_not_replaced_is_kept() {
    let (issuer, sandbox) = expired();
    issuer.state().token_answer = json!({"refresh_token": null});
    sandbox.ok("refresh");
    assert!(stored(&sandbox)[0].1.contains("\"refresh-1\""));
}

#[test]
fn a_token_that_ends_early_is_refreshed_and_a_revoked_grant_fails_no_run() {
    let (issuer, sandbox) = reviewed();
    login(&sandbox, 0, "");
    issuer.state().access_tokens.clear();
    sandbox.ok("refresh").says("first list: 3 tools");

    issuer.state().access_tokens.clear();
    issuer.state().refresh_tokens.clear();
    sandbox.ok("refresh").says("run `catalog login notes`").says("any on record are kept");
    assert!(!stored(&sandbox)[0].1.contains("refresh-"));
}

/// Has the token endpoint answer so from now on.
fn answer_with(issuer: &Issuer, (status, kind, body): (u16, &'static str, &'static str)) {
    issuer.provider.quirk(move |r| (r.path == "/token").then(|| Reply::body(status, kind, body)));
}

const JSON: &str = "application/json";

#[test]
fn a_refresh_token_that_is_definitely_refused_is_never_sent_again() {
    let (issuer, sandbox) = reviewed();
    for (index, refusal) in [
        (400, JSON, r#"{"error": "invalid_grant"}"#),
        (401, JSON, r#"{"error": "invalid_client"}"#),
        (403, JSON, r#"{"error": "unauthorized_client"}"#),
        (200, JSON, r#"{"ok": false, "error": "invalid_refresh_token"}"#),
        (200, "application/x-www-form-urlencoded", "error=bad_refresh_token"),
        (400, JSON, r#"{"error": {"message": "The session has expired."}}"#),
        (401, "text/plain", "Unauthorized"),
    ]
    .into_iter()
    .enumerate()
    {
        plant_sample(&issuer, &sandbox);
        answer_with(&issuer, refusal);
        for _ in 0..2 {
            sandbox.ok("refresh").says("run `catalog login notes`");
        }
        assert_eq!(issuer.refreshes().len(), index + 1, "{refusal:?}");
    }
}

#[test]
fn an_outage_of_the_issuer_loses_nothing() {
    let (issuer, sandbox) = expired();
    let before = stored(&sandbox);
    for outage in [
        (502, "text/html", ""),
        (500, JSON, r#"{"error": "invalid_grant"}"#),
        (429, JSON, r#"{"error": "too_many"}"#),
        (400, JSON, r#"{"error": "temporarily_unavailable"}"#),
        (200, JSON, r#"{"ok": false, "error": "ratelimited"}"#),
        (403, JSON, r#"{"message": "Forbidden"}"#),
        (401, "text/html", "<p>Sign in to the proxy."),
        (200, "text/html", "<p>Back soon."),
        (404, JSON, r#"{"error": "not_found"}"#),
    ] {
        answer_with(&issuer, outage);
        sandbox.exits(3, "refresh").says("could not be refreshed");
        assert_eq!(stored(&sandbox), before, "{outage:?}");
    }
}

#[test]
fn a_token_does_not_follow_an_edit_even_a_reviewed_one() {
    let edits: [fn(&Issuer, &Sandbox); 3] = [
        |_, sandbox| sandbox.replace(PROVIDER, ", \"notes:write\"", ""),
        |issuer, sandbox| {
            let url = &issuer.provider.url;
            sandbox.replace(PROVIDER, &format!("{url}\""), &format!("{url}?account=2\""));
        },
        |issuer, sandbox| {
            issuer.publish("token_endpoint", format!("{}/moved", issuer.origin()).into());
            let (path, token) = stored(sandbox).remove(0);
            fs::remove_file(&path).unwrap();
            sandbox.ok("refresh");
            fs::write(path, token).unwrap();
        },
    ];
    for edit in edits {
        let (issuer, sandbox) = expired();
        let earlier = issuer.provider.server.requests().len();
        edit(&issuer, &sandbox);
        sandbox.ok("refresh").says("your stored sign-in was not used");
        sandbox.ok("review notes --yes --reviewer 'test suite'");
        sandbox.ok("refresh").says("was for another endpoint, issuer or scopes");
        let sent = format!("{:?}", &issuer.provider.server.requests()[earlier..]);
        assert!(!sent.contains("access-1") && !sent.contains("refresh-1"));
    }
}

#[test]
fn the_gate_calls_with_the_stored_token_until_logout() {
    let (issuer, sandbox) = expired();
    sandbox.ok("refresh");
    sandbox.approve("");
    let mut gate = sandbox.command("gate notes").spawn().unwrap();
    let mut answers = BufReader::new(gate.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut ask = |id: u8, method: &str, params| {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        writeln!(gate.stdin.as_ref().unwrap(), "{request}").unwrap();
        answers.find(|answer| answer.contains(&format!("\"id\":{id}"))).unwrap()
    };
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    ask(1, "initialize", hello);
    let call = json!({"name": "get_note", "arguments": {"id": "1"}});
    assert!(ask(2, "tools/call", call.clone()).contains("done"));
    sandbox.ok("logout notes");
    assert!(ask(3, "tools/call", call).contains("catalog login notes"));
    gate.wait().unwrap();
    assert_eq!(issuer.provider.calls().len(), 1);
}

#[test]
fn logout_needs_neither_provider_nor_catalog() {
    let (issuer, sandbox) = reviewed();
    let (path, sample) = plant_sample(&issuer, &sandbox);
    fs::write(path.with_extension("new"), sample).unwrap();
    sandbox.write(PROVIDER, "broken =");
    sandbox.ok("logout other").says("nothing to remove");
    sandbox.ok("logout notes").says("Removed 1").says("remains until you revoke it");
    assert!(stored(&sandbox).is_empty());

    plant_sample(&issuer, &sandbox);
    fs::remove_file(sandbox.root().join("catalog.toml")).unwrap();
    sandbox.ok("logout notes").says("Removed 1");
}

#[test]
fn logout_revokes_with_or_without_a_refresh_token() {
    for answer in [json!({}), json!({"refresh_token": null})] {
        let (issuer, sandbox) = reviewed();
        issuer.state().token_answer = answer;
        issuer.publish("revocation_endpoint", json!(format!("{}/revoke", issuer.origin())));
        login(&sandbox, 0, "");
        let report = sandbox.ok("logout notes --format json").json();
        assert_eq!([&report["revoked"], &report["grantRemains"]], [&json!(1), &json!(false)]);
        assert!(issuer.state().access_tokens.is_empty() && stored(&sandbox).is_empty());
        assert!(issuer.requests("/revoke").iter().all(|r| r.body.contains("client_id=dynamic")));
    }
}

#[test]
fn logout_says_why_a_grant_remains_and_sends_no_token_to_an_unreviewed_host() {
    let (issuer, sandbox) = reviewed();
    let elsewhere = crate::support::Server::start(|_| Reply::status(200));
    issuer.provider.quirk(|request| (request.path == "/broken").then(|| Reply::status(503)));
    for (endpoint, why) in [
        (json!(null), "offers no way"),
        (json!(elsewhere.origin), "no review covers"),
        (json!(format!("{}/broken", issuer.origin())), "503"),
    ] {
        issuer.publish("revocation_endpoint", endpoint);
        login(&sandbox, 0, "");
        sandbox.ok("logout notes").says("remains until you revoke it").says(why);
        assert!(stored(&sandbox).is_empty());
    }
    assert!(elsewhere.requests().is_empty());
}
