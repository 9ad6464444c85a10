//! One gate for a whole catalog: its paths, how clients learn to sign in, and what it reports.

use reqwest::Method;

use super::web::{Listener, Signer, VERIFYING, Visitor, last_origin, next_message, request};
use super::*;
use crate::support::provider::{ISSUER, KEY, issuer_metadata};
use crate::support::server::RUNTIME;
use crate::support::{DRAFT, Reply, STATEMENT, Server};

const NOTES: &str = "/mcp/notes/public-mcp";
const TASKS: &str = "/mcp/tasks/public-mcp";

fn add(sandbox: &Sandbox, slug: &str, provider: &Provider) {
    sandbox.ok(&format!("ingest {} {} --slug {slug}", provider.url, DRAFT.replace("Notes", slug)));
    sandbox.ok(&format!("review {slug} {STATEMENT}"));
}

fn shared(sandbox: &Sandbox, flags: &str) -> (Signer, Listener) {
    let signer = Signer::new("one").published(sandbox);
    (signer, Listener::of_catalog(sandbox, &format!("{VERIFYING} {flags}")))
}

async fn document(visitor: Visitor) -> Value {
    visitor.send(Method::GET).await.json().await.unwrap()
}

#[test]
fn each_method_has_a_path_that_follows_the_catalog_and_closes_alone() {
    let ((notes, sandbox), tasks) = (reviewed(), Provider::open());
    let (signer, mut gate) = shared(&sandbox, "");
    let ada = gate.bearing(&signer.token("ada", json!({})));
    RUNTIME.block_on(async {
        let at_notes = ada.clone().at(NOTES).greeted(json!({})).await;
        at_notes.call("get_note", note("notes")).await.succeeded();
        assert_eq!(ada.clone().at(TASKS).knock().await.0, 404);
        assert_eq!(gate.anonymous().at(TASKS).knock().await.0, 401);
        assert!(ada.clone().at("/mcp/notes/other").knock().await.1.contains(NOTES));

        sandbox.ok(&format!("ingest {} {DRAFT} --slug tasks", tasks.url));
        let (status, why) = ada.clone().at(TASKS).knock().await;
        assert!(status == 503 && why.contains("awaits review"), "{status} {why}");
        sandbox.ok(&format!("review tasks {STATEMENT}"));
        let at_tasks = ada.clone().at(TASKS).greeted(json!({})).await;
        at_tasks.call("get_note", note("tasks")).await.succeeded();
        assert_eq!(
            at_tasks.clone().at(NOTES).begin_call("get_note", note("x")).await.status(),
            404
        );

        sandbox.write(PROVIDER, "broken =");
        at_notes.call("get_note", note("closed")).await.failed("does not load");
        at_tasks.call("get_note", note("still")).await.succeeded();
        assert_eq!(gate.anonymous().at("/healthz").send(Method::GET).await.status(), 200);
    });
    assert_eq!(
        (ran(&notes), ran(&tasks)),
        (vec![json!("notes")], vec![json!("tasks"), json!("still")])
    );
    assert!(
        gate.printed_until("notes/public-mcp is not served").contains("Serving tasks/public-mcp")
    );
}

#[cfg(unix)]
#[test]
fn a_catalog_can_be_replaced_by_moving_a_link() {
    let ((_provider, sandbox), empty) = (reviewed(), Sandbox::new());
    let point_at = |folder| {
        std::os::unix::fs::symlink(folder, sandbox.beside("next")).unwrap();
        std::fs::rename(sandbox.beside("next"), sandbox.beside("current")).unwrap();
    };
    point_at(empty.root());
    let gate = Listener::of_catalog(&sandbox, "-C ../current --insecure-no-auth");
    let status = || RUNTIME.block_on(gate.anonymous().at(NOTES).knock()).0;
    assert_eq!(status(), 404);
    point_at(sandbox.root());
    assert_eq!(status(), 200);
    point_at(empty.root());
    assert_eq!(status(), 503);
}

#[test]
fn no_credential_crosses_to_another_provider() {
    let (notes, tasks, mut sandbox) = (Provider::keyed(), Provider::keyed(), Sandbox::new());
    sandbox.set("CATALOG_TOKEN", KEY);
    for (slug, provider) in [("notes", &notes), ("tasks", &tasks)] {
        add(&sandbox, slug, provider);
        sandbox.ok(&format!("refresh {slug}"));
        sandbox.ok(&format!("review {slug} {STATEMENT}"));
    }
    sandbox.ok("login notes --user ada");
    let before = tasks.server.requests().len();
    let call = |sandbox: &Sandbox, user, slug: &str| {
        let (signer, gate) = shared(sandbox, "--shared-key");
        let visitor =
            gate.bearing(&signer.token(user, json!({}))).at(&format!("/mcp/{slug}/mcp-api-key"));
        RUNTIME
            .block_on(async { visitor.greeted(json!({})).await.call("get_note", note(user)).await })
    };
    call(&sandbox, "ada", "notes").succeeded();
    call(&sandbox, "ada", "tasks").failed("no credential");
    sandbox.set("CATALOG_TOKEN_NOTES__MCP_API_KEY", KEY);
    call(&sandbox, "bob", "notes").succeeded();
    call(&sandbox, "bob", "tasks").failed("no credential");
    assert_eq!(tasks.server.requests().len(), before);
}

#[test]
fn a_client_learns_where_to_sign_in_and_probe_finds_nothing_wrong() {
    let ((_provider, sandbox), signer) = (reviewed(), Signer::new("one"));
    let keys = signer.key_set();
    let issuer = Server::start(move |request| match &*request.path {
        "/keys" => Reply::json(200, keys.clone()),
        ISSUER => {
            let mut metadata = issuer_metadata(&request.origin);
            metadata["jwks_uri"] = format!("{}/keys", request.origin).into();
            Reply::json(200, metadata)
        }
        _ => Reply::status(404),
    });
    let flags = format!("--issuer {} --require scope:notes:read", issuer.origin);
    for (gate, path) in [
        (Listener::start(&sandbox, &flags), "/mcp"),
        (Listener::of_catalog(&sandbox, &flags), NOTES),
    ] {
        let url = format!("{}{path}", gate.origin);
        let probed = sandbox.ok(&format!("probe {url} --format json"));
        assert_eq!(probed.json()["servers"][0]["findings"], json!([]));
        probed.says(&issuer.origin).says("notes:read");

        let status = |audience: &str| {
            let claims = json!({"iss": issuer.origin, "aud": audience, "scope": "notes:read"});
            RUNTIME.block_on(gate.bearing(&signer.token("ada", claims)).at(path).knock()).0
        };
        assert_eq!([status(&url), status(&gate.origin)], [200, 200]);
        assert_eq!([status(&format!("{}{TASKS}", gate.origin)), status("gate")], [401, 401]);
    }
    let misspelt = format!("gate --listen 127.0.0.1:0 --issuer {}/", issuer.origin);
    sandbox.exits(2, &misspelt).says("exactly that name");
}

#[test]
fn the_metadata_names_the_address_that_was_called() {
    let (_provider, sandbox) = reviewed();
    let (_signer, gate) = shared(&sandbox, "--public-host gate.example.com");
    let stranger = gate.anonymous().with("host", "gate.example.com");
    let metadata = format!("/.well-known/oauth-protected-resource{NOTES}");
    RUNTIME.block_on(async {
        let refusal = stranger.clone().at(NOTES).post("{}").await;
        let expected = format!("Bearer resource_metadata=\"https://gate.example.com{metadata}\"");
        assert_eq!(refusal.headers()["www-authenticate"], expected);
        let expected = json!({
            "resource": format!("https://gate.example.com{NOTES}"),
            "authorization_servers": ["https://id.example.com"],
            "bearer_methods_supported": ["header"],
        });
        assert_eq!(document(stranger.clone().at(&metadata)).await, expected);
        let foreign = stranger.with("host", "other.example.com").at(&metadata);
        assert_eq!(foreign.send(Method::GET).await.status(), 403);
    });
}

#[test]
fn a_provider_can_require_a_scope_or_a_group() {
    let ((_notes, sandbox), tasks) = (reviewed(), Provider::open());
    add(&sandbox, "tasks", &tasks);
    let flags =
        "--require scope:mcp --require 'tasks=group:eng|user:bot' --groups-claim /realm/roles";
    let (signer, gate) = shared(&sandbox, flags);
    let knock = |user, claims, path| {
        let visitor = gate.bearing(&signer.token(user, claims)).at(path);
        let response =
            RUNTIME.block_on(visitor.post(request("initialize", agent::hello(json!({})))));
        let challenge = response.headers().get("www-authenticate").map(|c| c.to_str().unwrap());
        let asks_for_scope = challenge
            .is_some_and(|c| c.contains("insufficient_scope") && c.ends_with("scope=\"mcp\""));
        (response.status().as_u16(), asks_for_scope)
    };
    assert_eq!(knock("ada", json!({"scope": "mcp:other"}), NOTES), (403, true));
    assert_eq!(knock("ada", json!({"scope": "openid mcp"}), NOTES), (200, false));
    assert_eq!(knock("ada", json!({"scope": "mcp", "groups": ["eng"]}), TASKS), (403, false));
    assert_eq!(
        knock("ada", json!({"scp": ["mcp"], "realm": {"roles": ["eng"]}}), TASKS),
        (200, false)
    );
    assert_eq!(knock("bot", json!({"scp": "mcp"}), TASKS), (200, false));
    let misspelt = format!("gate --listen 127.0.0.1:0 {VERIFYING} --require task=group:eng");
    sandbox.exits(2, &misspelt).says("no such provider");
}

#[test]
fn a_service_token_is_a_user_beside_people() {
    let (_provider, sandbox) = reviewed();
    let (signer, gate) = shared(&sandbox, "--user-claim email");
    let visitor = |subject, claims| gate.bearing(&signer.token(subject, claims)).at(NOTES);
    RUNTIME.block_on(async {
        for (subject, claims) in
            [("1", json!({"email": "a@example.com"})), ("", json!({"common_name": "e3.access"}))]
        {
            visitor(subject, claims)
                .greeted(json!({}))
                .await
                .call("get_note", note("a"))
                .await
                .succeeded();
        }
        for claims in [
            json!({"common_name": "e3.access"}),
            json!({"email": "a@example.com", "email_verified": false}),
        ] {
            assert_eq!(visitor("2", claims).knock().await.0, 401);
        }
    });
    let log = sandbox.ok("approvals log --format json").json();
    assert_eq!(
        [&log["entries"][0]["user"], &log["entries"][1]["user"]],
        ["a@example.com", "e3.access"]
    );
}

#[test]
fn only_an_allowed_origin_can_read_answers() {
    let (_provider, sandbox) = reviewed();
    let (_signer, gate) = shared(&sandbox, "--allow-origin https://app.example.com");
    let from = |origin| gate.anonymous().at(NOTES).with("origin", origin);
    RUNTIME.block_on(async {
        let asking = from("https://app.example.com")
            .with("access-control-request-headers", "authorization,mcp-param-a");
        let preflight = asking.send(Method::OPTIONS).await;
        assert_eq!(preflight.status(), 204);
        assert_eq!(
            preflight.headers()["access-control-allow-headers"],
            "authorization,mcp-param-a"
        );
        let refusal = asking.post("{}").await;
        assert_eq!(refusal.headers()["access-control-allow-origin"], "https://app.example.com");
        assert!(
            refusal.headers()["access-control-expose-headers"]
                .to_str()
                .unwrap()
                .contains("www-authenticate")
        );

        let foreign = from("https://other.example.com").send(Method::OPTIONS).await;
        assert!(
            foreign.status() == 403
                && !foreign.headers().contains_key("access-control-allow-origin")
        );
    });
}

#[test]
fn events_reach_the_log_and_the_metrics_and_callers_reach_neither() {
    let (_provider, sandbox) = reviewed();
    let (signer, mut gate) = shared(&sandbox, "--format json --metrics 127.0.0.1:0");
    let metrics = Visitor::of(&last_origin(&gate.printed_until("serving-metrics"))).at("/metrics");
    let expired = signer.token("ada", json!({"exp": 1}));
    let scraped = RUNTIME.block_on(async {
        gate.bearing(&expired).at(NOTES).knock().await;
        let ada =
            gate.bearing(&signer.token("ada\n{", json!({}))).at(NOTES).greeted(json!({})).await;
        ada.call("get_note", note("private words")).await.succeeded();
        next_message(&mut ada.begin_call("create_note", note("private words")).await).await;
        assert_eq!(ada.at("/metrics").send(Method::GET).await.status(), 404);
        metrics.send(Method::GET).await.text().await.unwrap()
    });
    let method = r#"{provider="notes",method="public-mcp""#;
    for line in [
        format!(r#"catalog_gate_decisions_total{method},decision="held"}} 1"#),
        format!(r#"catalog_gate_call_seconds_count{method},outcome="ok"}} 1"#),
        format!("catalog_gate_method_open{method}}} 1"),
        r#"catalog_gate_sign_ins_refused_total{cause="invalid-token"} 1"#.to_owned(),
        "catalog_gate_sessions 1".to_owned(),
        "# TYPE catalog_gate_decisions_total counter".to_owned(),
    ] {
        assert!(scraped.lines().any(|given| given == line), "{line} in:\n{scraped}");
    }

    let printed = gate.printed_until("\"held\"");
    assert!(!printed.contains("private words") && !printed.contains(&expired));
    let events = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let events: Vec<_> = events.filter(|event| event["event"] != "opened").collect();
    let kinds: Vec<_> = events.iter().map(|event| &event["event"]).collect();
    assert_eq!(kinds, ["sign-in-refused", "decided", "concluded", "decided"]);
    assert_eq!(
        [&events[0]["reason"], &events[1]["user"]],
        ["the token is refused: it has expired", "ada\n{"]
    );
}

#[test]
fn one_users_slow_calls_keep_no_other_user_waiting() {
    let (provider, sandbox) = reviewed();
    let (signer, gate) = shared(&sandbox, "--per-host 1");
    let [ada, bob] = ["ada", "bob"].map(|user| {
        RUNTIME.block_on(gate.bearing(&signer.token(user, json!({}))).at(NOTES).greeted(json!({})))
    });
    let pause = Pause::at(&provider, "tools/call");
    let large = note(&"slow ".repeat(20_000));
    let slow = RUNTIME.spawn(async move { ada.call("get_note", large).await });
    pause.during(|| RUNTIME.block_on(bob.call("get_note", note("quick"))).succeeded());
    RUNTIME.block_on(slow).unwrap().succeeded();
}
