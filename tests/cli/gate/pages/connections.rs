//! Users connect their own keys and accounts.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::gate::web::{next_message, request};
use crate::login::issuer::{Issuer, form};
use crate::support::provider::KEY;
use crate::support::{Reply, contents};

fn keyed() -> (Provider, Sandbox) {
    let provider = Provider::keyed();
    let mut sandbox = Sandbox::reviewed(&provider);
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok("refresh notes");
    sandbox.approve("");
    sandbox.env.remove("CATALOG_TOKEN");
    (provider, sandbox)
}

#[test]
fn a_key_is_connected_by_its_own_user_and_stored_encrypted() {
    let (provider, mut sandbox) = keyed();
    let site = Site::start(&mut sandbox, "");
    let (ada, bob, agent) =
        (site.person("ada", &[]), site.person("bob", &[]), site.agent("ada", json!({})));
    let listed = RUNTIME.block_on(async {
        next_message(&mut agent.post(request("tools/list", json!({}))).await).await
    });
    assert_eq!(listed["result"]["tools"].as_array().unwrap().len(), 2);

    let page = site.link_in(&site.call("ada", "get_note", "early"));
    ada.press(&page, "connect", "key=wrong").says(400, "Nothing was stored");
    assert_eq!(ada.press(&page, "connect", &format!("key=+{KEY}%0A")).status, 303);
    assert!(!ada.open("/connections").says(200, ">Connected<").text.contains(KEY));
    bob.open(&page).says(200, "Not connected");
    site.call("ada", "get_note", "own").succeeded();
    site.call("bob", "get_note", "other").failed("no account is connected");
    for (path, bytes) in contents(&sandbox.beside("state")) {
        assert!(!String::from_utf8_lossy(&bytes).contains(KEY), "{}", path.display());
    }

    // An account can be taken back from a method that is closed.
    std::fs::remove_file(sandbox.root().join("ledger/notes/mcp-api-key.review.toml")).unwrap();
    ada.press(&page, "disconnect", "").says(200, "because it is a key");
    ada.open("/connections").says(200, "serves no provider");
    assert_eq!(ran(&provider), ["own"]);
    assert_eq!(sandbox.ok("logout notes --format json").json()["removed"], 0);
}

#[test]
fn a_key_that_its_provider_refuses_is_not_connected_until_it_works_again() {
    let (provider, mut sandbox) = keyed();
    let (site, page) = (Site::start(&mut sandbox, ""), "/connections/notes/mcp-api-key");
    site.person("ada", &[]).press(page, "connect", &format!("key={KEY}"));
    site.call("ada", "get_note", "before").succeeded();
    let is_revoked = Arc::new(AtomicBool::new(true));
    provider.quirk({
        let is_revoked = is_revoked.clone();
        move |_| is_revoked.load(Ordering::SeqCst).then(|| Reply::status(401))
    });
    site.call("ada", "get_note", "revoked").failed(page);
    let ada = site.person("ada", &[]);
    ada.open(page).says(200, "Not connected").says(200, "refused your").says(200, "name=\"key\"");

    let restarted = Site::start(&mut sandbox, "");
    let ada = restarted.person("ada", &[]);
    ada.open("/connections").says(200, "Not connected");
    is_revoked.store(false, Ordering::SeqCst);
    restarted.call("ada", "get_note", "after").succeeded();
    ada.open("/connections").says(200, ">Connected<");
}

#[test]
fn connecting_does_not_read_everyones_credentials() {
    let (_provider, mut sandbox) = keyed();
    let (site, page) = (Site::start(&mut sandbox, ""), "/connections/notes/mcp-api-key");
    let connect =
        |user| site.person(user, &[]).press(page, "connect", &format!("key={KEY}")).status;
    assert_eq!(connect("ada"), 303);
    let unreadable = sandbox.beside("state/tokens/tasks/someone/mcp-api-key.0.json");
    std::fs::create_dir_all(unreadable).unwrap();
    assert_eq!(connect("bob"), 303);
}

#[cfg(target_os = "linux")]
#[test]
fn a_page_or_a_scrape_reads_no_provider_file_that_is_unchanged() {
    const PADDING: usize = 100_000;
    let (_provider, mut sandbox) = keyed();
    let padded = format!("{}# {}\n", sandbox.read(PROVIDER), "- ".repeat(PADDING / 2));
    sandbox.write(PROVIDER, &padded);
    sandbox.write("providers/closed.toml", padded.replace("\"notes\"", "\"closed\""));
    let mut site = Site::of_catalog(&mut sandbox, "--metrics 127.0.0.1:0");
    let metrics =
        Person(Visitor::of(&super::web::last_origin(&site.gate.printed_until("Metrics are at"))));
    let bytes_read_after = |seconds| {
        std::thread::sleep(std::time::Duration::from_secs(seconds));
        site.person("ada", &[]).open("/connections").says(200, "Notes API key");
        metrics.open("/metrics").says(200, r#"{provider="closed",method="mcp-api-key"} 0"#);
        let counts = std::fs::read_to_string(format!("/proc/{}/io", site.gate.process.id()));
        counts.unwrap().split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
    };
    // A file that has just been written is read again, since its times could miss a change.
    let settled = bytes_read_after(3);
    assert!(bytes_read_after(1) - settled < PADDING);
}

#[test]
fn an_approval_is_for_the_account_that_was_connected() {
    let (provider, mut sandbox) = keyed();
    provider.change(|state| state.locked = false);
    let (site, page) = (Site::start(&mut sandbox, ""), "/connections/notes/mcp-api-key");
    let ada = site.person("ada", &[]);
    ada.press(page, "connect", "key=for-the-sandbox");
    ada.press(&site.link_in(&site.call("ada", "create_note", "a")), "approve", "");
    ada.press(page, "connect", "key=for-production");
    site.call("ada", "create_note", "a").failed("held");
    assert!(ran(&provider).is_empty());
}

#[test]
fn an_account_can_be_removed_after_its_provider_or_its_user_has_left() {
    let (provider, mut sandbox) = keyed();
    provider.quirk(|_| Some(Reply::status(503)));
    let (site, page) = (Site::of_catalog(&mut sandbox, ""), "/connections/notes/mcp-api-key");
    for user in ["ada", "bob"] {
        site.person(user, &[])
            .press(page, "connect", "key=some-key")
            .says(200, "could not be tried");
    }
    std::fs::remove_file(sandbox.root().join(PROVIDER)).unwrap();
    let site = Site::of_catalog(&mut sandbox, "");
    site.person("ada", &[]).open("/connections").says(200, "Disconnect");
    site.person("ada", &[]).press(page, "disconnect", "").says(200, "no longer has");
    site.person("ada", &[]).open(page).says(404, "no such provider");
    sandbox.ok("logout --user bob").says("Removed 1 stored credential for `notes`");
    sandbox.ok("approvals log --user bob --decision disconnected").says("with `catalog logout`");
}

#[test]
fn a_client_that_opens_links_is_offered_the_page() {
    let (provider, mut sandbox) = keyed();
    let site = Site::start(&mut sandbox, "");
    let (links, page) = (json!({"elicitation": {"url": {}}}), "/connections/notes/mcp-api-key");
    let agent = site.agent("ada", links.clone());
    let error = RUNTIME.block_on(agent.call("get_note", note("a")))["error"].take();
    assert_eq!(error["code"], -32042);
    assert_eq!(error["data"]["elicitations"][0]["url"], format!("{}{page}", site.gate.origin));

    let stateless = (site.gate.bearing(&site.signer.token("ada", json!({}))))
        .with("mcp-protocol-version", "2026-07-28")
        .with("mcp-method", "tools/call")
        .with("mcp-name", "get_note");
    let call = |responses: Value| {
        let params =
            json!({"name": "get_note", "arguments": note("b"), "inputResponses": responses});
        let (visitor, call) =
            (stateless.clone(), request("tools/call", agent::stateless(params, links.clone())));
        RUNTIME.spawn(async move { next_message(&mut visitor.post(call).await).await })
    };
    let asked = RUNTIME.block_on(call(Value::Null)).unwrap();
    assert_eq!(asked["result"]["inputRequests"]["connection"]["params"]["mode"], "url");
    RUNTIME.block_on(call(json!({"connection": {"action": "decline"}}))).unwrap().failed(page);
    let waiting = call(json!({"connection": {"action": "accept"}}));
    site.person("ada", &[]).press(page, "connect", &format!("key={KEY}"));
    RUNTIME.block_on(waiting).unwrap().succeeded();
    assert_eq!(ran(&provider), ["b"]);
}

#[test]
fn a_sign_in_at_a_provider_ends_only_for_whoever_began_it() {
    let issuer = Issuer::start();
    issuer.publish("revocation_endpoint", json!(format!("{}/revoke", issuer.origin())));
    let mut sandbox = Sandbox::reviewed(&issuer.provider);
    let (site, page) = (Site::start(&mut sandbox, ""), "/connections/notes/mcp-oauth");
    let (ada, bob) = (site.person("ada", &[]), site.person("bob", &[]));

    let consent = ada.press(page, "connect", "").location;
    assert_eq!(form(consent.split_once('?').unwrap().1)["scope"], "notes:read notes:write");
    bob.press(page, "connect", "");
    let callback = Person(Visitor::of(&consent)).open(&consent).location;
    bob.open(&callback).says(400, "not for a sign-in that you have just begun");
    assert!(issuer.requests("/token").is_empty());
    assert_eq!(ada.open(&callback).location, page);
    ada.open(&callback).says(400, "connect again");
    bob.open(page).says(200, "Not connected");

    ada.press(page, "disconnect", "").says(200, "has revoked the token");
    assert!(issuer.state().refresh_tokens.is_empty() && issuer.state().access_tokens.is_empty());
    assert_eq!(log(&sandbox), ["connected not-run", "disconnected not-run"]);
}
