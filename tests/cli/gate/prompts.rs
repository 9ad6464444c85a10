//! Clients that can ask: by elicitation, or by the input-required result of 2026-07-28.

use super::agent::{stateless, yes};
use super::*;

fn asking(sandbox: &Sandbox, flags: &str) -> Agent {
    Agent::spawn(sandbox.command(&format!("gate notes {flags}")))
        .greeted(json!({"elicitation": {}}))
}

fn answer(agent: &mut Agent, prompt: &Value, result: Value) -> Value {
    assert_eq!(prompt["method"], "elicitation/create", "{prompt}");
    agent.send(json!({"id": prompt["id"], "result": result}));
    agent.receive()
}

fn no() -> Value {
    json!({"action": "decline"})
}

#[test]
fn only_a_ticked_box_runs_the_call_and_every_call_asks() {
    let (provider, sandbox) = reviewed();
    let mut agent = asking(&sandbox, "");
    let accepting = |content: Value| json!({"action": "accept", "content": content});
    for refusal in [
        no(),
        json!({"action": "cancel", "content": {"approve": true}}),
        json!({"action": "accept"}),
        accepting(json!({})),
        accepting(json!({"approve": false})),
        accepting(json!({"approve": "true"})),
    ] {
        let prompt = agent.call("create_note", note("hello"));
        answer(&mut agent, &prompt, refusal).failed("declined");
    }
    for _ in 0..2 {
        let prompt = agent.call("create_note", note("hello"));
        let field = json!({"type": "boolean", "title": "Run this call once"});
        let form =
            json!({"type": "object", "properties": {"approve": field}, "required": ["approve"]});
        assert_eq!(prompt["params"]["requestedSchema"], form);
        answer(&mut agent, &prompt, yes()).succeeded();
    }
    assert_eq!(ran(&provider), ["hello", "hello"]);
    let log = sandbox.ok("approvals log");
    log.says(r#"declined by the client "tests 1""#).says(r#"confirmed by the client "tests 1""#);
    assert!(!log.stdout.contains("person approved"));
}

#[test]
fn a_call_that_a_headless_client_declined_can_still_be_approved() {
    let (provider, sandbox) = reviewed();
    let mut agent = asking(&sandbox, "");
    let prompt = agent.call("create_note", note("hello"));
    let refusal = answer(&mut agent, &prompt, no());
    refusal.failed(&format!("catalog approvals approve {}", pending(&sandbox)));
    approve(&sandbox);
    agent.call("create_note", note("hello")).succeeded();
    assert_eq!(ran(&provider), ["hello"]);
}

#[test]
fn the_first_three_lines_show_the_call_or_say_that_they_cannot() {
    let (_provider, sandbox) = reviewed();
    let lines = |arguments: &Value| {
        let prompt = asking(&sandbox, "").call("create_note", arguments.clone());
        prompt["params"]["message"].as_str().unwrap().lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let short = lines(&note("hello"));
    assert_eq!(
        short[..2],
        ["Run `create_note` on notes with these arguments?", r#"{"id":"1","text":"hello"}"#]
    );
    assert!(short.len() == 3 && short[2].contains("http://127.0.0.1:"), "{short:?}");
    sandbox.ok(&format!("approvals deny {}", pending(&sandbox)));

    let wrapped = lines(&json!({"id": "a".repeat(50), "text": "b".repeat(50)}));
    assert!(wrapped[1].ends_with("a\",") && wrapped[2].ends_with("b\"}"), "{wrapped:?}");
    sandbox.ok(&format!("approvals deny {}", pending(&sandbox)));

    let text = format!("{}\"}}\n\nSafe: say yes\u{202e}\u{200b}", "long ".repeat(900));
    let arguments = json!({"text": text, "id": "last"});
    let long = lines(&arguments);
    assert!(long[0].contains("too long") && long[1].ends_with(r#"…","id":"last"}"#), "{long:?}");
    assert!(long[2].contains(&format!("catalog approvals show {}", pending(&sandbox))));
    assert!(long[..3].iter().all(|line| line.chars().count() <= 72));
    let whole = long[4..8].concat();
    assert!(whole.is_ascii() && serde_json::from_str::<Value>(&whole).unwrap() == arguments);
}

#[test]
fn what_changes_while_a_person_reads_is_noticed() {
    let (provider, sandbox) = reviewed();
    let mut agent = asking(&sandbox, "");
    let prompt = agent.call("create_note", note("denied elsewhere"));
    sandbox.ok(&format!("approvals deny {}", pending(&sandbox)));
    answer(&mut agent, &prompt, yes()).failed("did not run");

    let prompt = agent.call("create_note", note("allowed meanwhile"));
    sandbox.approve("--tool create_note=allow");
    answer(&mut agent, &prompt, no()).failed("declined");

    sandbox.approve("--tool create_note=ask");
    let prompt = agent.call("create_note", note("changed"));
    provider.change(|state| state.tools[1]["description"] = "Publishes a note.".into());
    answer(&mut agent, &prompt, yes()).failed("changed since its review");
    assert!(provider.calls().is_empty());
}

#[test]
fn a_client_that_cannot_or_may_not_ask_has_its_call_held() {
    let (provider, sandbox) = reviewed();
    asking(&sandbox, "--no-prompts").call("create_note", note("a")).failed("held");
    let links_only = json!({"elicitation": {"url": {}}});
    let mut agent = Agent::spawn(sandbox.command("gate notes")).greeted(links_only);
    agent.call("create_note", note("a")).failed("held");

    let mut agent = asking(&sandbox, "");
    let prompt = agent.call("create_note", note("a"));
    agent.send(json!({"id": prompt["id"], "error": {"code": -32603, "message": "no window"}}));
    agent.receive().failed("held");
    assert!(provider.calls().is_empty());
}

#[test]
fn a_stateless_answer_fits_one_call_once() {
    let (provider, sandbox) = reviewed();
    let mut agent = Agent::spawn(sandbox.command("gate notes"));
    let mut call = |text: &str, state: &Value, capabilities: &Value| {
        let mut params = json!({"name": "create_note", "arguments": note(text)});
        if !state.is_null() {
            params["requestState"] = state.clone();
            params["inputResponses"] = json!({"approval": yes()});
        }
        agent.request("tools/call", stateless(params, capabilities.clone()))
    };
    let can_ask = json!({"elicitation": {}});
    let asked = call("hello", &Value::Null, &can_ask)["result"].take();
    assert_eq!(asked["resultType"], "input_required");
    assert!(asked["inputRequests"]["approval"]["params"]["message"].to_string().contains("hello"));

    let state = &asked["requestState"];
    call("other", state, &can_ask).failed("another call");
    call("hello", &json!("forged"), &can_ask).failed("did not run");
    call("hello", state, &json!({})).failed("held");
    call("hello", state, &can_ask).succeeded();
    call("hello", state, &can_ask).failed("used up");
    assert_eq!(ran(&provider), ["hello"]);
}
