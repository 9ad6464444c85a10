//! A server gets its client's roots, and no other client's.

#[cfg(unix)]
use super::agent::stateless;
use super::*;

fn roots(uri: &str) -> Value {
    json!({"roots": [{"uri": uri}]})
}

/// A command that asks for roots when it starts and when they change, if it may, and that waits
/// for them. A call says where it is confined.
#[cfg(unix)]
fn confined() -> Sandbox {
    scripted(
        r#"*notifications/initialized*|*roots/list_changed*) case $hello in *roots*)
            echo '{"id":"r","method":"roots/list"}' ;; esac ;;
        *'"roots":['*) root=${line#*file://}; root=${root%%\"*} ;;
        *dies*) exit ;;
        *tools/call*) say "${root:-everywhere}" ;;"#,
    )
}

#[cfg(unix)]
#[test]
fn roots_reach_the_server_before_any_call_also_after_a_change_or_a_restart() {
    let sandbox = confined();
    let mut agent = Agent::of(&sandbox, "--allow-command");
    assert_eq!(text(&agent.call("get_note", note("a"))), "everywhere");

    let mut agent =
        Agent::spawn(sandbox.command("gate notes --allow-command")).greeted(json!({"roots": {}}));
    let confined_to = |agent: &mut Agent, root: &str| {
        let question = agent.call("get_note", note("a"));
        assert_eq!(question["method"], "roots/list", "{question}");
        agent.send(json!({"id": question["id"], "result": roots(&format!("file://{root}"))}));
        assert_eq!(text(&agent.receive()), root);
    };
    confined_to(&mut agent, "/one");
    agent.send(json!({"method": "notifications/roots/list_changed"}));
    confined_to(&mut agent, "/two");
    agent.call("get_note", note("dies")).failed("unknown");
    confined_to(&mut agent, "/three");
}

#[cfg(unix)]
#[test]
fn a_stateless_client_is_asked_in_answer_to_its_call() {
    let sandbox = confined();
    let mut agent = Agent::spawn(sandbox.command("gate notes --allow-command"));
    for root in ["/one", "/two"] {
        let mut params = stateless(json!({"name": "get_note"}), json!({"roots": {}}));
        let asked = agent.request("tools/call", params.clone());
        assert_eq!(asked["result"]["inputRequests"], json!({"roots": {"method": "roots/list"}}));
        params["inputResponses"] = json!({"roots": roots(&format!("file://{root}"))});
        assert_eq!(text(&agent.request("tools/call", params)), root);
    }
}

#[cfg(unix)]
#[test]
fn a_server_that_lists_only_once_it_has_its_answer_still_lists() {
    let sandbox = scripted(
        r#"*notifications/initialized*) case $hello in *roots*)
            echo '{"id":"r","method":"roots/list"}'; waits=yes ;; esac ;;
        *'"id":"r"'*) waits=; id=$listing; [ -z "$id" ] || answer "$tools" ;;
        *tools/list*) tools='{"tools":[{"name":"get_note","inputSchema":{"type":"object"}}]}'
            listing=$id; [ -n "$waits" ] || answer "$tools" ;;"#,
    );
    let start = || Agent::spawn(sandbox.command("gate notes --allow-command"));
    let listed = start().request("tools/list", stateless(json!({}), json!({"roots": {}})));
    assert_eq!(listed["result"]["tools"][0]["name"], "get_note");

    let mut agent = start().greeted(json!({"roots": {}}));
    let question = agent.receive();
    agent.send(json!({"id": question["id"], "result": roots("file:///one")}));
    assert_eq!(agent.tools(), ["get_note"]);
}

#[cfg(unix)]
#[test]
fn over_http_each_session_has_its_own_roots_and_a_remote_user_gives_a_command_none() {
    use super::web::{Listener, Signer, VERIFYING, next_message};

    let sandbox = confined();
    let signer = Signer::new("one").published(&sandbox);
    let local = Listener::start(&sandbox, "--allow-command --insecure-no-auth");
    let shared = Listener::start(&sandbox, &format!("--allow-command {VERIFYING}"));
    crate::support::server::RUNTIME.block_on(async {
        let mut visitors = Vec::new();
        for root in ["/one", "/two"] {
            let visitor = local.anonymous().greeted(json!({"roots": {}})).await;
            let mut stream = visitor.begin_call("get_note", note("a")).await;
            let id = next_message(&mut stream).await["id"].take();
            visitor.post(json!({"id": id, "result": roots(&format!("file://{root}"))})).await;
            assert_eq!(text(&next_message(&mut stream).await), root);
            visitors.push(visitor);
        }
        assert_eq!(text(&visitors[0].call("get_note", note("a")).await), "/one");

        let remote = shared
            .bearing(&signer.sign(&Signer::claims("ada")))
            .greeted(json!({"roots": {}}))
            .await;
        assert_eq!(text(&remote.call("get_note", note("a")).await), "everywhere");
    });
}

#[test]
fn a_stateless_server_gets_roots_in_the_next_round_of_its_call() {
    let provider = Provider::open();
    make_stateless(&provider);
    provider.quirk(|request| {
        let is_first = request.method() == "tools/call"
            && request.message["params"]["inputResponses"].is_null();
        let questions = json!({"where": {"method": "roots/list"}});
        is_first.then(|| {
            request.result(json!({"resultType": "input_required", "inputRequests": questions}))
        })
    });
    let sandbox = Sandbox::reviewed(&provider);
    let mut agent = Agent::spawn(sandbox.command("gate notes")).greeted(json!({"roots": {}}));
    let question = agent.call("get_note", note("a"));
    agent.send(json!({"id": question["id"], "result": roots("file:///one")}));
    agent.receive().succeeded();
    assert_eq!(provider.calls()[1]["inputResponses"], json!({"where": roots("file:///one")}));
}
