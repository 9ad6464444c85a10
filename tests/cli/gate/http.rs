//! The gate over HTTP: who gets in, as whom, and within which limits.

use std::sync::Mutex;

use super::web::{Listener, Signer, VERIFYING, next_message, request};
use super::*;
use crate::support::provider::KEY;
use crate::support::server::RUNTIME;
use crate::support::{Reply, Server};

fn verifying(sandbox: &Sandbox, flags: &str) -> (Signer, Listener) {
    let signer = Signer::new("one").published(sandbox);
    (signer, Listener::start(sandbox, &format!("{VERIFYING} {flags}")))
}

#[test]
fn it_does_not_listen_without_a_way_to_know_its_callers() {
    let (_provider, sandbox) = reviewed();
    let refused = |flags: &str| sandbox.exits(2, &format!("gate notes --listen {flags}"));
    refused("127.0.0.1:0").says("--jwks");
    for flag in ["--public-host a.test", "--page-audience a", "--require group:a", "--jwks a"] {
        refused(&format!("127.0.0.1:0 --insecure-no-auth {flag}")).says("cannot be used with");
    }
    refused("0.0.0.0:0 --insecure-no-auth").says("loopback");
    refused("127.0.0.1:0 --jwks ../keys.json --audience a").says("--issuer");
    sandbox.write("../keys.json", r#"{"keys": [{"kty": "oct", "k": "c2hhcmVk"}]}"#);
    refused(&format!("127.0.0.1:0 {VERIFYING}")).says("signing key");
}

#[test]
fn only_a_valid_token_gets_in() {
    let (provider, sandbox) = reviewed();
    let (signer, gate) = verifying(&sandbox, "");
    let with = |claim: &str, value: Value| {
        let mut claims = Signer::claims("ada");
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        signer.sign(&claims)
    };
    let header = jsonwebtoken::Header { kid: Some("one".into()), ..Default::default() };
    let public =
        jsonwebtoken::EncodingKey::from_secret(signer.key_set().to_string().as_bytes()).unwrap();
    let refused = [
        (with("exp", json!(1)), "has expired"),
        (with("exp", Value::Null), "no `exp`"),
        (with("nbf", json!(u32::MAX)), "not valid yet"),
        (with("iss", json!("https://other.example.com")), "another issuer"),
        (with("iss", Value::Null), "no `iss`"),
        (with("aud", json!("other")), "another audience"),
        (with("aud", Value::Null), "no `aud`"),
        (with("sub", json!("")), "names no user"),
        (with("sub", json!("local")), "reserved"),
        (Signer::new("one").sign(&Signer::claims("ada")), "signature"),
        (jsonwebtoken::encode(&header, &Signer::claims("ada"), &public).unwrap(), "refused"),
        ("eyJhbGciOiJub25lIn0.e30.".to_owned(), "not a JWT"),
    ];
    let before = provider.server.requests().len();
    RUNTIME.block_on(async {
        assert_eq!(gate.anonymous().knock().await.0, 401);
        for (token, why) in refused {
            let (status, text) = gate.bearing(&token).knock().await;
            assert!(status == 401 && text.contains(why), "{why}: {status} {text}");
        }
        assert_eq!(provider.server.requests().len(), before);

        let ada = gate.user(&signer, "ada").await;
        ada.call("get_note", note("a")).await.succeeded();
        let expired = ada.with("authorization", &format!("Bearer {}", with("exp", json!(1))));
        assert_eq!(expired.begin_call("get_note", note("b")).await.status(), 401);
    });
    assert_eq!(ran(&provider), ["a"]);
    assert!(provider.server.requests().iter().all(|r| r.header("authorization").is_empty()));
}

#[test]
fn a_key_that_the_issuer_withdraws_stops_working() {
    let (_provider, sandbox) = reviewed();
    let (old, new) = (Signer::new("old"), Signer::new("new"));
    let published = Arc::new(Mutex::new(old.key_set()));
    let served = published.clone();
    let issuer = Server::start(move |_| Reply::json(200, served.lock().unwrap().clone()));
    let flags = VERIFYING.replace("../keys.json", &issuer.origin);
    let header = "cf-access-jwt-assertion";
    let gate =
        Listener::start(&sandbox, &format!("{flags} --jwks-refresh 1 --token-header {header}"));
    let status = |signer: &Signer, header| {
        let visitor = gate.anonymous().with(header, &signer.sign(&Signer::claims("ada")));
        RUNTIME.block_on(visitor.knock()).0
    };
    assert_eq!(
        [status(&old, header), status(&old, "authorization"), status(&new, header)],
        [200, 401, 401]
    );
    *published.lock().unwrap() = new.key_set();
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!([status(&old, header), status(&new, header)], [401, 200]);
}

#[test]
fn an_issuer_that_hangs_holds_up_no_known_key() {
    let ((_provider, sandbox), signer) = (reviewed(), Signer::new("one"));
    let (issuer, keys) = (Provider::open(), signer.key_set());
    issuer.quirk(move |_| Some(Reply::json(200, keys.clone())));
    let flags = VERIFYING.replace("../keys.json", &issuer.url);
    let mut gate = Listener::start(&sandbox, &format!("{flags} --jwks-refresh 1 --timeout 600"));
    issuer.quirk(|_| Some(Reply::status(503)));
    let pause = Pause::at(&issuer, "");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(RUNTIME.block_on(gate.bearing(&signer.token("ada", json!({}))).knock()).0, 200);
    pause.during(|| {});
    gate.printed_until("cannot read the issuer's keys");
}

#[test]
fn users_share_no_approval_session_or_prompt() {
    let (provider, sandbox) = reviewed();
    let (signer, gate) = verifying(&sandbox, "");
    RUNTIME.block_on(async {
        let (ada, bob) = (gate.user(&signer, "ada").await, gate.user(&signer, "bob").await);
        ada.call("create_note", note("held")).await.failed("held");
        approve(&sandbox);
        bob.clone().with("x-user", "ada").call("create_note", note("held")).await.failed("held");
        ada.call("create_note", note("held")).await.succeeded();

        let token = signer.sign(&Signer::claims("ada"));
        let asking = gate.bearing(&token).greeted(json!({"elicitation": {}})).await;
        let mut stream = asking.begin_call("create_note", note("asked")).await;
        let id = next_message(&mut stream).await["id"].take();
        let yes = json!({"jsonrpc": "2.0", "id": id, "result": agent::yes()});
        let intruder =
            bob.with("mcp-session-id", asking.headers["mcp-session-id"].to_str().unwrap());
        assert_eq!(intruder.post(&yes).await.status(), 404);
        assert_eq!(ran(&provider), ["held"]);
        asking.post(&yes).await;
        next_message(&mut stream).await.succeeded();
    });
    let users: Vec<_> = approvals(&sandbox).iter().map(|a| a["user"].clone()).collect();
    assert_eq!(users, ["ada", "bob", "ada"]);
}

#[test]
fn a_stateless_answer_is_only_its_own_users() {
    let (provider, sandbox) = reviewed();
    let (signer, gate) = verifying(&sandbox, "");
    let call = |user: &str, params: &Value| {
        let visitor = (gate.bearing(&signer.sign(&Signer::claims(user))))
            .with("mcp-protocol-version", "2026-07-28")
            .with("mcp-method", "tools/call")
            .with("mcp-name", "create_note");
        let params = agent::stateless(params.clone(), json!({"elicitation": {}}));
        RUNTIME.block_on(async {
            next_message(&mut visitor.post(request("tools/call", params)).await).await
        })
    };
    let mut params = json!({"name": "create_note", "arguments": note("a")});
    params["requestState"] = call("ada", &params)["result"]["requestState"].take();
    for answer in [json!({"action": "decline"}), agent::yes()] {
        params["inputResponses"] = json!({"approval": answer});
        call("bob", &params).failed("did not run");
    }
    call("ada", &params).succeeded();
    assert_eq!(ran(&provider), ["a"]);
}

#[test]
fn a_header_that_contradicts_its_call_is_refused() {
    let provider = Provider::open();
    provider.change(|state| {
        state.tools[0]["inputSchema"]["properties"]["text"]["x-mcp-header"] = "Text".into();
    });
    let sandbox = Sandbox::reviewed(&provider);
    let gate = Listener::start(&sandbox, "--insecure-no-auth");
    let params = agent::stateless(json!({"name": "get_note", "arguments": note("a")}), json!({}));
    let honest = (gate.anonymous().with("mcp-protocol-version", "2026-07-28"))
        .with("mcp-method", "tools/call")
        .with("mcp-name", "get_note")
        .with("mcp-param-text", "a");
    let send = |visitor: web::Visitor| {
        RUNTIME.block_on(visitor.post(request("tools/call", params.clone()))).status()
    };
    for header in ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-text"] {
        assert_eq!(send(honest.clone().with(header, "2025-11-25")), 400, "{header}");
    }
    assert_eq!(send(honest), 200);
    assert_eq!(ran(&provider), ["a"]);
}

#[test]
fn each_user_has_their_own_credential_unless_one_is_shared() {
    let provider = Provider::keyed();
    let mut sandbox = Sandbox::reviewed(&provider);
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok("refresh notes");
    sandbox.approve("");
    sandbox.ok("login notes --user ada");
    sandbox.ok("login notes");
    RUNTIME.block_on(async {
        let (signer, gate) = verifying(&sandbox, "");
        assert!(gate.warnings.contains("--shared-key"));
        let (ada, bob) = (gate.user(&signer, "ada").await, gate.user(&signer, "bob").await);
        ada.call("get_note", note("own")).await.succeeded();
        bob.call("get_note", note("none")).await.failed("login notes --user bob");
        sandbox.ok("logout notes --user ada");
        ada.call("get_note", note("gone")).await.failed("no credential");

        let (signer, gate) = verifying(&sandbox, "--shared-key");
        gate.user(&signer, "bob").await.call("get_note", note("shared")).await.succeeded();
    });
    assert_eq!(ran(&provider), ["own", "shared"]);
}

#[test]
fn host_origin_size_and_rate_are_checked() {
    let (provider, sandbox) = reviewed();
    let flags =
        "--public-host gate.example.com --allow-origin https://app.example.com --rate-limit 12";
    let (signer, gate) = verifying(&sandbox, flags);
    RUNTIME.block_on(async {
        let ada = gate.bearing(&signer.sign(&Signer::claims("ada")));
        for (header, value, status) in [
            ("host", "gate.example.com", 200),
            ("host", "rebound.example.com", 403),
            ("origin", "https://app.example.com", 200),
            ("origin", "https://app.example.com:8443", 403),
            ("origin", "null", 403),
        ] {
            assert_eq!(ada.clone().with(header, value).knock().await.0, status, "{value}");
        }
        let bob = gate.user(&signer, "bob").await;
        let twice =
            request("tools/call", json!({"name": "get_note", "arguments": {"id": "1", "ID": "2"}}));
        next_message(&mut bob.post(twice.to_string().replace("ID", "id")).await)
            .await
            .failed("twice");
        let mut huge = bob.begin_call("get_note", note(&"x".repeat(4 << 20))).await;
        assert_eq!(huge.status(), 413);
        next_message(&mut huge).await.failed("limit of 4 MiB");

        while ada.knock().await.0 == 200 {}
        let refusal = ada.begin_call("get_note", note("fast")).await;
        assert!(refusal.status() == 429 && refusal.headers().contains_key("retry-after"));
        bob.call("get_note", note("calm")).await.succeeded();
    });
    assert_eq!(ran(&provider), ["calm"]);
}

#[test]
fn health_follows_the_review() {
    let (_provider, sandbox) = reviewed();
    let (_signer, gate) = verifying(&sandbox, "");
    let (client, url) = (gate.anonymous().client, gate.url.replace("/mcp", "/healthz"));
    let health = || RUNTIME.block_on(async { client.get(&url).send().await.unwrap().status() });
    assert_eq!(health(), 200);
    std::fs::remove_file(sandbox.root().join(REVIEW)).unwrap();
    assert_eq!(health(), 503);
}

#[cfg(unix)]
#[test]
fn a_running_call_outlives_the_order_to_stop() {
    let (provider, sandbox) = reviewed();
    let mut gate = Listener::start(&sandbox, "--insecure-no-auth");
    let visitor = RUNTIME.block_on(gate.anonymous().greeted(json!({})));
    let pause = Pause::at(&provider, "tools/call");
    let call = RUNTIME.spawn(async move { visitor.call("get_note", note("a")).await });
    pause.during(|| {
        let order = format!("kill -TERM {}", gate.process.id());
        std::process::Command::new("sh").args(["-c", &order]).status().unwrap();
        let address = gate.url.split('/').nth(2).unwrap();
        while std::net::TcpStream::connect(address).is_ok() {}
    });
    RUNTIME.block_on(call).unwrap().succeeded();
    assert!(gate.process.wait().unwrap().success());
    assert_eq!(log(&sandbox), ["allowed ok"]);
}
