//! Paperclip's layout goes in and comes out with equal values.

use std::collections::BTreeMap;
use std::path::PathBuf;

use catalog::store::{Source, toml_file};
use catalog::targets::paperclip::definition::{Converted, from_provider, to_provider};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::artwork::disc;
use crate::support::{Sandbox, contents};

const DEFINITIONS: &str = "packages/shared/src/app-definitions";
const REVIEWS: &str = "doc/connections/tool-method-permission-reviews.json";
const RESEARCH: &str = "packages/shared/src/self-serve-mcp-research.json";
const ARTWORK: &str = "ui/public/brands/apps";

/// A definition that has every key there is.
fn everything() -> Value {
    serde_json::from_str(include_str!("everything.json")).unwrap()
}

/// A catalog, with a checkout beside it as `../in`.
fn with_checkout() -> Sandbox {
    let review = |method: &str, auth: &str, policy: &str, scopes: Value| {
        json!({
            "app": "atlas", "method": method, "auth": auth, "policy": policy, "requestedScopes": scopes,
            "capability": "write", "supportedActions": "Reads and edits a team’s maps.",
            "evidence": ["https://atlas.example/docs"], "reviewedAt": "2026-09-30", "liveProof": "not-run",
        })
    };
    let mut keyed = review("key", "api_key", "provider-key", json!([]));
    keyed["keyPermissions"] = json!("All maps.");
    keyed["liveProof"] = json!("Listed the tools once.");
    let row = |slug: &str, name: &str, wave: Value, status: &str, mode: &str| {
        json!({
            "slug": slug, "name": name, "wave": wave, "status": status, "docsUrl": "https://atlas.example/docs",
            "serverUrl": "https://mcp.atlas.example/mcp", "authMode": mode,
            "prerequisite": "An account on a paid plan.", "riskTier": "S3", "blocker": null,
        })
    };
    let rows = [
        row("atlas", "Atlas Maps", json!(2), "self_serve", "dcr"),
        row("shut", "Shut", json!("blocked"), "blocked", "provider_approval"),
    ];
    let brands = json!([
        {"slug": "atlas", "provider": "Atlas", "catalogVisible": false, "localAsset": "/brands/apps/globe.svg",
         "darkAsset": "/brands/apps/globe-dark.svg", "aliases": ["maps"], "sourceUrl": "https://atlas.example/press"},
        {"slug": "soon", "provider": "Soon", "catalogVisible": true, "localAsset": "/brands/apps/globe.svg"},
    ]);
    let sandbox = Sandbox::new();
    for (path, content) in [
        (format!("{DEFINITIONS}/atlas.json"), everything().to_string()),
        (
            "packages/shared/src/self-serve-mcp-research.json".to_owned(),
            json!({"schemaVersion": 1, "verifiedAt": "2026-08-01", "entries": rows}).to_string(),
        ),
        (
            REVIEWS.to_owned(),
            json!({"reviewedAt": "2026-09-30", "evidenceLevel": "Docs.", "methods": [keyed, review("oauth", "oauth", "explicit", json!(["maps"]))]}).to_string(),
        ),
        (format!("{ARTWORK}/manifest.json"), json!({"schemaVersion": 1, "providers": brands}).to_string()),
        (format!("{ARTWORK}/globe.svg"), disc("teal")),
        (format!("{ARTWORK}/globe-dark.svg"), disc("white")),
        (format!("{ARTWORK}/ICONS-LICENSE"), "Terms.".to_owned()),
    ] {
        sandbox.write(&format!("../in/{path}"), content);
    }
    sandbox
}

/// What an export writes, and an import has no need of.
const OURS_ALONE: [&str; 4] = [".generated.ts", ".md", ".catalog-files", "-digests.json"];

/// Each file of a checkout as a value, so that layout and key order do not count.
fn values(sandbox: &Sandbox, folder: &str) -> BTreeMap<PathBuf, Value> {
    let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).unwrap_or_else(|_| json!(bytes));
    let files = contents(&sandbox.beside(folder))
        .into_iter()
        .filter(|(path, _)| !OURS_ALONE.iter().any(|end| path.to_string_lossy().ends_with(end)));
    files.map(|(path, bytes)| (path, parse(bytes))).collect()
}

#[test]
fn import_then_export_gives_back_every_value() {
    let sandbox = with_checkout();
    let lines = ["import paperclip ../in", "export paperclip ../out"];
    insta::assert_snapshot!(
        lines.map(|line| sandbox.transcript(line)).join("\n")
            + &sandbox.read("providers/atlas.toml")
    );
    assert_eq!(values(&sandbox, "out"), values(&sandbox, "in"));
    assert!(sandbox.read(&format!("../out/{REVIEWS}")).contains("team\\u2019s"));
    assert!(
        sandbox
            .read("generated/docs/ATLAS.md")
            .contains("imported from Paperclip's permission ledger")
    );
    sandbox.exits(2, "import paperclip ../in").says("already has providers/atlas.toml");
}

#[test]
fn disagreements_are_kept_for_check_and_block_the_export() {
    let sandbox = with_checkout();
    sandbox.replace(&format!("../in/{REVIEWS}"), "[\"maps\"]", "[\"maps:read\"]");
    sandbox.replace(&format!("../in/{REVIEWS}"), "\"method\":\"key\"", "\"method\":\"old\"");
    sandbox.ok("import paperclip ../in");
    sandbox
        .ok("exempt --all --reason Adopted.")
        .says("review-orphaned")
        .says("`review-missing`, `scopes-differ`");
    sandbox.exits(1, "export paperclip ../out");
    assert!(!sandbox.beside("out").exists());
}

#[test]
fn a_mistake_is_kept_for_check_to_name_and_costs_nothing_else() {
    let (definition, sandbox) = (format!("../in/{DEFINITIONS}/atlas.json"), with_checkout());
    sandbox.replace(&definition, "docsUrl", "docUrl");
    sandbox.replace(&definition, "helperMd", "helprMd");
    sandbox.ok("import paperclip ../in");
    sandbox.exits(1, "check").says("did you mean `docs_url`?").says("did you mean `help`?");
    sandbox.replace("providers/atlas.toml", "doc_url", "docs_url");
    sandbox.replace("providers/atlas.toml", "helpr_md", "help");
    sandbox.exits(1, "check").says("safety-unreviewed");
    sandbox.ok("review atlas --all-methods --yes");
    sandbox.ok("check");

    let sandbox = with_checkout();
    sandbox.replace(&definition, "[\"team\"]", "[null]");
    sandbox.ok("import paperclip ../in");
    sandbox.exits(1, "check").says("expected a string");
    assert!(sandbox.read("providers/atlas.toml").contains("hidden = true"));
}

#[test]
fn what_cannot_be_kept_stops_the_import() {
    let definition = format!("../in/{DEFINITIONS}/atlas.json");
    for (path, old, new, words) in [
        (definition.as_str(), "\"slug\":\"atlas\"", "\"slug\":\"../x\"", "not a slug"),
        (&definition, "2.5", "18446744073709551615", "past 2^63"),
        (
            &definition,
            "\"ownershipModes\":[\"dcr\",\"customer\"],",
            "",
            "`methods.0.ownershipModes` is missing",
        ),
        (&format!("../in/{REVIEWS}"), "keyPermissions", "keyPermission", "row 1"),
        (
            &format!("../in/{ARTWORK}/manifest.json"),
            "globe-dark",
            "../../secret",
            "not a plain file",
        ),
    ] {
        let sandbox = with_checkout();
        let before = sandbox.contents();
        sandbox.replace(path, old, new);
        sandbox.exits(2, "import paperclip ../in").says(words);
        assert_eq!(sandbox.contents(), before);
    }
}

#[test]
fn export_removes_only_the_definitions_that_it_wrote() {
    let sandbox = with_checkout();
    sandbox.ok("import paperclip ../in");
    sandbox.ok("export paperclip ../out");
    sandbox.write(&format!("../out/{DEFINITIONS}/theirs.json"), "{}");
    Sandbox::new().ok(&format!("export paperclip '{}'", sandbox.beside("out").display()));
    assert_eq!(
        Vec::from_iter(contents(&sandbox.beside("out").join(DEFINITIONS)).into_keys()),
        [PathBuf::from("theirs.json")]
    );
}

#[test]
fn what_a_newer_paperclip_adds_comes_back_equal_and_is_covered() {
    let sandbox = with_checkout();
    let definition = format!("../in/{DEFINITIONS}/atlas.json");
    for (path, old, new) in [
        (definition.as_str(), "\"suggestable\":true", "\"hidden\":true,\"badge\":{\"since\":null}"),
        (&definition, "\"scopesHint\":", "\"audience\":\"maps\",\"scopesHint\":"),
        (&definition, "\"type\":\"select\"", "\"type\":\"slider\""),
        (&format!("../in/{REVIEWS}"), "\"keyPermissions\"", "\"ticket\":7,\"keyPermissions\""),
        (&format!("../in/{ARTWORK}/manifest.json"), "\"aliases\"", "\"padding\":2,\"aliases\""),
        (&format!("../in/{RESEARCH}"), "\"dcr\"", "\"passkey\",\"evidenceLimit\":null"),
    ] {
        sandbox.replace(path, old, new);
    }
    for ledger in
        [REVIEWS, RESEARCH, &format!("{ARTWORK}/manifest.json")].map(|path| format!("../in/{path}"))
    {
        let mut document = sandbox.json(&ledger);
        document["audit"] = serde_json::json!({"owner": null, "round": 2});
        sandbox.write(&ledger, document.to_string());
    }
    sandbox.ok("import paperclip ../in").says("`audit` as `reviews_pass_through`");
    sandbox.ok("check --all").says("warning[passed-through]").says("`defaults/audience`");
    let findings = sandbox.ok("check --format json").findings();
    let of_ledgers = findings.iter().filter(|finding| finding["file"] == "catalog.toml");
    assert_eq!(of_ledgers.map(|f| &f["code"]).collect::<Vec<_>>(), ["passed-through"; 3]);
    sandbox.ok("export paperclip ../out");
    assert_eq!(values(&sandbox, "out"), values(&sandbox, "in"));

    sandbox.replace("providers/atlas.toml", "audience\" = \"maps", "audience\" = \"admin");
    assert!(sandbox.codes("").contains("review-stale"));
}

#[test]
fn an_import_seals_a_row_only_over_what_it_was_exported_with() {
    let sandbox = with_checkout();
    sandbox.ok("import paperclip ../in");
    sandbox.ok("export paperclip ../out");
    let definition = format!("../out/{DEFINITIONS}/atlas.json");
    let exported = sandbox.read(&definition);
    for (old, new, is_covered) in [
        ("\"content\"\n", "\"other\"\n", true),
        ("\"description\": \"", "\"description\": \"New. ", true),
        ("atlas.example/mcp", "atlas.example/admin", false),
        ("\"helperMd\": \"", "\"helperMd\": \"Harmless. ", false),
    ] {
        sandbox.write(&definition, &exported);
        sandbox.replace(&definition, old, new);
        let again = Sandbox::new();
        again.ok(&format!("import paperclip '{}'", sandbox.beside("out").display()));
        assert_eq!(again.read("generated/registry.ts").contains("atlas.json"), is_covered, "{new}");
    }
}

#[test]
fn an_interrupted_import_is_finished_by_the_next() {
    let sandbox = with_checkout();
    sandbox.ok("import paperclip ../in");
    let whole = sandbox.contents();
    std::fs::remove_dir_all(sandbox.root().join("ledger/shut")).unwrap();
    sandbox.ok("import paperclip ../in");
    assert_eq!(sandbox.contents(), whole);
}

#[test]
fn a_further_review_does_not_redate_the_audit() {
    let sandbox = with_checkout();
    sandbox.ok("import paperclip ../in");
    sandbox.ok("review atlas --method key --yes --renew");
    sandbox.ok("export paperclip ../out");
    let ledger = sandbox.json(&format!("../out/{REVIEWS}"));
    assert_eq!(ledger["reviewedAt"], "2026-09-30");
    assert_ne!(ledger["methods"][0]["reviewedAt"], "2026-09-30");
}

/// Drops the keys that `dice` says to, and puts `text` where there is free text.
fn vary(value: &mut Value, dice: &mut impl Iterator<Item = bool>, text: &str) {
    const REQUIRED: &str = "schemaVersion slug name description categories branding logoUrl urlPatterns methods key \
        transport auth ownershipModes whenToUse guidanceMd riskTier label type location title actionLabel actionUrl \
        available id version text pluginKey provider method value services principalModes scopes header";
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| vary(item, dice, text)),
        Value::Object(map) => map.retain(|key, value| {
            match key.as_str() {
                "label" | "guidanceMd" | "placeholder" | "prefix" if value.is_string() => {
                    *value = text.into()
                }
                _ => vary(value, dice, text),
            }
            REQUIRED.split(' ').any(|required| required == key) || dice.next().unwrap()
        }),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 96, ..ProptestConfig::default() })]

    #[test]
    fn any_definition_survives_its_provider_file(
        dice in prop::collection::vec(prop::bool::weighted(0.7), 97),
        text in "[a-zé😀'\"\\\\ \n\r\t\u{0}\u{200b}\u{feff}]{0,8}",
    ) {
        let mut definition = everything();
        vary(&mut definition, &mut dice.into_iter().cycle(), &text);
        let Converted { slug, provider: Some(provider), mistaken: None } = to_provider(&definition).unwrap() else { panic!("{definition}") };
        let file = catalog::text::normalized(toml_file::<catalog::model::Provider>("", &provider.without_defaults()).unwrap());
        let loaded = Source::<catalog::model::Provider>::from_toml(String::new(), file).unwrap().value;
        prop_assert_eq!(from_provider(&slug, &loaded.with_defaults(), None), definition);
    }
}
