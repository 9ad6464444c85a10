//! What passes through the gate is what was sent, and what it offers can work.

use super::agent::{stateless, yes};
use super::web::{Listener, request};
use super::*;
use crate::support::provider::KEY;
use crate::support::server::RUNTIME;
use crate::support::{Reply, tool};

const NUMBERS: &str = "[1234567890123.456789,123456789012345678901234,1.10,-0.0,1E400]";

/// Has the provider answer each call with this text for a result.
fn answers(provider: &Provider, result: String) {
    provider.quirk(move |request| {
        let id = request.body.split(r#""id":"#).nth(1)?.split(',').next()?;
        let response = format!("{{\"result\":\n{result},\"id\":{id}}}");
        request.body.contains("tools/call").then(|| Reply::body(200, "application/json", response))
    });
}

fn last_body(provider: &Provider) -> String {
    provider.server.requests().into_iter().rfind(|r| r.body.contains("tools/call")).unwrap().body
}

#[test]
fn arguments_and_results_pass_as_they_were_spelled() {
    let (provider, sandbox) = reviewed();
    let result = format!(
        r#"{{"content":[{{"type":"hologram","x":1}}],"new":{NUMBERS},"_meta":{{"a":null}}}}"#
    );
    answers(&provider, result.clone());
    let arguments = format!(r#"{{"id": "\u0031", "n": {NUMBERS}}}"#);
    let mut agent = Agent::of(&sandbox, "");
    agent.begin_spelled("get_note", &arguments);
    assert_eq!(
        agent.read_line(),
        format!("{{\"jsonrpc\":\"2.0\",\"id\":0,\"result\":{result}}}\n")
    );
    assert!(last_body(&provider).contains(&arguments));

    let gate = Listener::start(&sandbox, "--insecure-no-auth");
    let body = RUNTIME.block_on(async {
        let visitor = gate.anonymous().greeted(json!({})).await;
        let call = request("tools/call", json!({"name": "get_note", "arguments": "§"}));
        visitor.post(call.to_string().replace("\"§\"", &arguments)).await.text().await.unwrap()
    });
    assert!(body.contains(&result) && last_body(&provider).contains(&arguments), "{body}");
}

#[test]
fn a_long_number_is_shown_approved_and_compared_digit_for_digit() {
    let provider = Provider::open();
    provider.change(|state| state.tools[1]["inputSchema"]["properties"]["n"] = json!({}));
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.approve(r#"--run-when 'create_note={ id = "*", n = [5] }'"#);
    let mut agent = Agent::of(&sandbox, "");
    agent.call_spelled("create_note", r#"{"id":"1","n":5.0}"#).succeeded();
    let long = |last: u8| format!(r#"{{"id":"1","n":5.0000000000000000000{last}}}"#);
    agent.call_spelled("create_note", &long(1)).failed("held");
    sandbox
        .ok(&format!("approvals show {}", pending(&sandbox)))
        .says(r#""n": 5.00000000000000000001"#);
    approve(&sandbox);
    agent.call_spelled("create_note", &long(2)).failed("held");
    agent.call_spelled("create_note", &long(1)).succeeded();
    assert!(provider.calls().len() == 2 && last_body(&provider).contains(&long(1)));
}

#[test]
fn an_echoed_credential_is_all_that_an_answer_loses() {
    let provider = Provider::keyed();
    let mut sandbox = Sandbox::reviewed(&provider);
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok("refresh notes");
    sandbox.approve("");
    let result =
        |key: &str| format!(r#"{{"content":[],"{key}":{NUMBERS},"url":"/?k={key}&a=\/"}}"#);
    answers(&provider, result(&KEY.replacen('-', "%2d", 1).replacen('-', r"\u002D", 1)));
    let mut agent = Agent::of(&sandbox, "");
    agent.begin_call("get_note", note("a"));
    assert!(agent.read_line().contains(&result("[redacted]")));
}

#[cfg(unix)]
#[test]
fn large_or_cut_text_arrives_and_an_unreadable_answer_fails_without_a_restart() {
    let sandbox = scripted(
        r#"*large*) printf '{"id":%s,"result":{"content":[{"type":"text","text":"' "$id"
            yes 1,2,3,4 | head -n 800000 | tr '\n' ,; echo '"}]}}' ;;
        *huge*) printf '{"result":{"content":"'; head -c 34000000 /dev/zero | tr '\0' a; echo '"},"id":'$id'}' ;;
        *emoji*) say 'cut \ud83d' ;;
        *nan*) answer '{"content":[],"n":NaN}' ;;
        *torn*) echo '{"result":{"content":[{"text":"ab' ;;
        *logged*) echo 'sending {"id":'$id',"result":...}'; echo '{"level":"info"}'; say real ;;"#,
    );
    let mut agent = Agent::of(&sandbox, "--allow-command");
    assert_eq!(text(&agent.call("get_note", note("first"))), "call 1");
    assert_eq!(text(&agent.call("get_note", note("large"))).len(), 6_400_000);
    assert_eq!(text(&agent.call("get_note", note("emoji"))), "cut \u{fffd}");
    assert_eq!(text(&agent.call("get_note", note("logged"))), "real");
    agent.call("get_note", note("nan")).failed("not usable JSON");
    agent.call("get_note", note("torn")).failed("not usable JSON");
    agent.call("get_note", note("huge")).failed("larger than 32 MiB");
    assert_eq!(text(&agent.call_spelled("get_note", r#"{"text":"half \ud83d"}"#)), "call 2");
}

#[test]
fn only_a_link_that_an_allowed_call_returned_can_be_read() {
    let (provider, sandbox) = reviewed();
    answers(
        &provider,
        json!({"content": [{"type": "resource_link", "uri": "notes://1", "name": "a"}]})
            .to_string(),
    );
    let contents = json!({"contents": [{"uri": "notes://1", "text": "A note."}]});
    let served = contents.clone();
    provider.quirk(move |request| {
        (request.method() == "resources/read").then(|| request.result(served.clone()))
    });
    let mut agent = Agent::of(&sandbox, "");
    let read = |agent: &mut Agent, uri: &str| agent.request("resources/read", json!({"uri": uri}));
    read(&mut agent, "notes://1").failed("no allowed call");
    agent.call("get_note", note("a")).succeeded();
    assert_eq!(read(&mut agent, "notes://1")["result"], contents);
    read(&mut agent, "notes://1/../2").failed("no allowed call");
    read(&mut Agent::of(&sandbox, ""), "notes://1").failed("no allowed call");
    sandbox.approve("--tool get_note=deny");
    read(&mut agent, "notes://1").failed("now withheld");
    assert_eq!(
        provider.server.requests().iter().filter(|r| r.method() == "resources/read").count(),
        1
    );
    sandbox.ok("approvals log").says("`get_note` returned a link to it");
}

#[test]
fn what_cannot_work_is_reported_and_not_offered() {
    let provider = Provider::open();
    let with = |name: &str, key: &str, value: Value| {
        let mut definition = tool(name, "Returns a note.");
        definition[key] = value;
        definition
    };
    provider.change(|state| {
        state.tools = vec![
            with("get_task", "execution", json!({"taskSupport": "required"})),
            with("get_typeless", "inputSchema", json!({"properties": {}})),
            with("get_any", "inputSchema", json!({"type": "object", "properties": {"a": true}})),
            with("get_list", "outputSchema", json!({"type": "array"})),
            with("get_new", "x-vendor", json!({"a": [1]})),
            with(
                "get_view",
                "_meta",
                json!({"ui": {"resourceUri": "ui://a", "visibility": ["app"]}}),
            ),
        ];
    });
    let sandbox = Sandbox::reviewed(&provider);
    sandbox
        .run("check --format json")
        .says("`get_task`: it runs only as a task")
        .says("`get_typeless`: its")
        .says("without their views: `get_view`");
    let mut agent = Agent::of(&sandbox, "");
    let expected = json!([
        with("get_any", "inputSchema", json!({"type": "object", "properties": {"a": {}}})),
        tool("get_list", "Returns a note."),
        with("get_new", "x-vendor", json!({"a": [1]})),
        with("get_view", "_meta", json!({"ui": {"visibility": ["app"]}})),
    ]);
    assert_eq!(agent.request("tools/list", json!({}))["result"]["tools"], expected);
    let listed = agent.request("tools/list", stateless(json!({}), json!({})));
    assert_eq!(listed["result"]["tools"][1]["outputSchema"], json!({"type": "array"}));
}

#[test]
fn a_deferred_call_goes_on_with_its_state_and_is_approved_once() {
    let provider = Provider::open();
    make_stateless(&provider);
    provider.quirk(|request| {
        let params = request.message.get("params").filter(|_| request.method() == "tools/call")?;
        Some(request.result(match (params["arguments"]["text"].as_str()?, params["requestState"].as_str()) {
            ("samples", _) => json!({"resultType": "input_required", "inputRequests": {"a": {"method": "sampling/createMessage"}}}),
            ("stalls", _) => json!({"resultType": "input_required"}),
            (_, None) => json!({"resultType": "input_required", "requestState": "one"}),
            (_, Some("one")) => json!({"resultType": "input_required", "requestState": "two"}),
            _ => json!({"resultType": "complete", "content": [], "structuredContent": [1]}),
        }))
    });
    let sandbox = Sandbox::reviewed(&provider);
    let mut agent = Agent::spawn(sandbox.command("gate notes")).greeted(json!({"elicitation": {}}));
    let prompt = agent.call("create_note", note("a"));
    agent.send(json!({"id": prompt["id"], "result": yes()}));
    assert_eq!(agent.receive()["result"], json!({"content": [{"type": "text", "text": "[1]"}]}));
    let states: Vec<_> = provider.calls().iter().map(|call| call["requestState"].clone()).collect();
    assert_eq!(states, [Value::Null, "one".into(), "two".into()]);

    agent.call("get_note", note("samples")).failed("sampling/createMessage");
    agent.call("get_note", note("stalls")).failed("does not say which");
    assert_eq!(provider.calls().len(), 5);
}
