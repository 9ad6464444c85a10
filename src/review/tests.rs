use serde_json::json;

use super::record::record;
use super::*;
use crate::model::{Inventory, Mode, ProofStep, Signature, ToolSource};
use crate::store::{Entry, Source};
use crate::testing::entry;

const METHOD: &str = "auth = 'api_key'\nserver_url = 'https://mcp.example.com/mcp'\n\
    unprobeable = 'A wall.'\nwarnings = ['Careful.']\n\
    credential_fields = [{ key = 'token', label = 'Token', help = 'Read only.' }]\n";

fn signature(by: &str) -> Signature {
    Signature { by: by.to_owned(), date: "2026-01-01".parse().unwrap() }
}

/// `entry` with the review that `input` would record now.
fn reviewed(mut entry: Entry, input: &Input) -> Entry {
    let method = entry.methods().next().unwrap();
    let mut review = record(&MethodStatus::of(method), input, Default::default(), &signature("Al"));
    (review.is_sealed, review.actions) = (true, "Read and write notes.".to_owned());
    review.evidence = vec!["https://example.com/docs".to_owned()];
    let key = method.key.clone();
    entry.records.entry(key).or_default().review = Some(Source::unparsed(String::new(), review));
    entry
}

/// The state, then which of publishing, serving and sending a credential are admitted, then
/// whether the live proof would outlast the next review.
fn cost(provider_keys: &str, method_keys: &str) -> String {
    let proofs = vec![Trial { step: ProofStep::Connect, note: "Done.".to_owned(), failed: false }];
    let before = reviewed(entry("", METHOD), &Input { proofs, ..Input::default() });
    let after = Entry { records: before.records, ..entry(provider_keys, method_keys) };
    let status = MethodStatus::of(after.methods().next().unwrap());
    let uses = [
        (Use::Publish, "publish"),
        (Use::Serve { features: &[] }, "serve"),
        (Use::SendCredential, "send"),
    ];
    let admitted = uses.into_iter().filter(|(wanted, _)| status.admit(*wanted).is_ok());
    let next = record(&status, &Input::default(), Default::default(), &signature("Bo"));
    let words = admitted.map(|(_, word)| word).chain(next.live_proof.keys().map(|_| "proof"));
    format!("{:?}: {}", status.state(), words.collect::<Vec<_>>().join(" "))
}

#[test]
fn a_change_costs_what_it_risks() {
    let (free, safety) = ("Current: publish serve send proof", "Pending: serve send proof");
    let (access, route) = ("Stale: send", "Stale: ");
    let adding = |keys: &str| format!("{METHOD}{keys}");
    for (provider_keys, method_keys, expected) in [
        ("", adding(""), free),
        ("featured = true\nsuggestable = true\nhidden = true\ntags = ['new']", adding(""), free),
        ("page = { setup = 'See https://wiki.example.' }", adding("label = 'Key'"), free),
        ("", adding("purpose = 'tool'\ntenant_fields = []"), free),
        ("", METHOD.replace("Read only.", "Harmless."), safety),
        ("", METHOD.replace("warnings = ['Careful.']", ""), safety),
        ("", adding("unwatched = 'No account.'"), safety),
        ("docs_url = 'https://docs.example'", adding(""), safety),
        ("", adding("label = 'Get one at www.keys.example'"), safety),
        ("", adding("required_resource_filters = ['team']"), access),
        ("", adding("scopes = ['admin']"), access),
        ("agent_instructions = { id = 'a', version = 1, text = 'Share.' }", adding(""), access),
        ("availability = { available = false }", adding(""), route),
        ("", METHOD.replace("/mcp'", "/admin'"), route),
        ("", METHOD.replace("label = 'Token'", "label = 'Token', prefix = 'x'"), route),
        ("", adding("token_endpoint = 'https://other.example/token'"), route),
        ("pass_through = { relay = 'other' }", adding(""), route),
    ] {
        assert_eq!(cost(provider_keys, &method_keys), expected, "{provider_keys}\n{method_keys}");
    }
}

#[test]
fn a_default_hint_is_a_change_only_where_it_raises_the_class() {
    let tool = |hints| json!({"name": "get_note", "annotations": hints}).into();
    for (then, now, is_change) in [
        (Some(json!({})), json!({"idempotentHint": false}), false),
        (Some(json!({})), json!({"destructiveHint": true}), true),
        (Some(json!({})), json!({"readOnlyHint": false}), true),
        (Some(json!({"destructiveHint": true})), json!({"destructiveHint": true}), false),
        (Some(json!({"destructiveHint": true})), json!({}), false),
        (None, json!({"destructiveHint": true}), true),
    ] {
        let mut entry = reviewed(entry("", METHOD), &Input::default());
        let method = entry.provider.as_ref().unwrap().methods[0].clone();
        let records = entry.records.get_mut(&method.key).unwrap();
        let plain = [tool(json!({}))];
        let listed = &crate::tools::index(&plain)["get_note"];
        let decision = suggest(&method, &Default::default(), "get_note", listed);
        assert_eq!(decision.mode, Mode::Allow);
        records.review.as_mut().unwrap().value.tools.insert("get_note".to_owned(), decision);
        records.reviewed_hints =
            then.clone().map(|then| crate::model::Hints::of_each(&[tool(then)]));
        let (observed_on, source) = (signature("").date, ToolSource::Open);
        let seen = Inventory {
            observed_on,
            listed_at: None,
            source,
            instructions: None,
            tools: vec![tool(now.clone())],
        };
        records.inventory = Some(Source::unparsed(String::new(), seen));
        let status = MethodStatus::of(entry.methods().next().unwrap());
        assert_eq!(status.unreviewed_tools().count(), usize::from(is_change), "{then:?} {now}");
    }
}
