//! A failing fixture for each code that needs no server, and how levels and exemptions apply to findings.

use std::collections::BTreeSet;

use catalog::finding::Code;
use insta::assert_snapshot;
use serde_json::json;

use crate::artwork::disc;
use crate::support::{DRAFT, Provider, STATEMENT, Sandbox, tool};

const PROVIDER: &str = "providers/notes.toml";
const RESEARCH: &str = "ledger/notes/research.toml";
const BRAND: &str = "brands/notes/brand.toml";
const URL: &str = "https://mcp.notes.example/mcp";

/// A catalog without a single finding, whose one method takes a key. Nothing is contacted.
fn spotless() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../logo.svg", disc("teal"));
    sandbox.ok(&format!("ingest {URL} {DRAFT} --offline --auth api_key --logo ../logo.svg --logo-source https://notes.example/"));
    sandbox.approve("");
    assert_eq!(sandbox.codes(""), BTreeSet::new());
    sandbox
}

fn copy_of(original: &Sandbox) -> Sandbox {
    let sandbox = Sandbox::bare();
    original
        .contents()
        .into_iter()
        .for_each(|(path, bytes)| sandbox.write(path.to_str().unwrap(), bytes));
    sandbox
}

/// One way to break the spotless catalog.
enum Break {
    /// Keys for the provider's table.
    Top(&'static str),
    /// Keys for its method's table.
    Method(&'static str),
    /// Keys for its credential field's table.
    Field(&'static str),
    Replace(&'static str, &'static str, &'static str),
    Write(&'static str, &'static str),
    Remove(&'static str),
    Other(fn(&Sandbox)),
}

impl Break {
    fn apply(&self, sandbox: &Sandbox) {
        let under = |heading: &str, keys: &str| {
            sandbox.replace(PROVIDER, heading, &format!("{heading}\n{keys}"))
        };
        match *self {
            Self::Top(keys) => under("version = 1", keys),
            Self::Method(keys) => under("[[methods]]", keys),
            Self::Field(keys) => under("[[methods.credential_fields]]", keys),
            Self::Replace(path, old, new) => sandbox.replace(path, old, new),
            Self::Write(path, text) => sandbox.write(path, text),
            Self::Remove(path) => std::fs::remove_file(sandbox.root().join(path)).unwrap(),
            Self::Other(act) => act(sandbox),
        }
    }
}

fn list(sandbox: &Sandbox, tools: serde_json::Value) {
    sandbox.write("../tools.json", tools.to_string());
    sandbox.ok("refresh notes --tools ../tools.json");
}

/// Requests one scope, and has a tool that needs another.
fn scoped(sandbox: &Sandbox) {
    sandbox.replace(PROVIDER, "auth = \"api_key\"", "auth = 'oauth'\nscopes = ['a']");
    list(sandbox, json!([{"name": "get_note", "_meta": {"requiredScopes": ["b"]}}]));
    sandbox.ok("review notes --yes");
}

fn twin(sandbox: &Sandbox) {
    sandbox.ok(&format!("ingest {URL} --slug twin {DRAFT} --offline --auth none"));
}

#[rustfmt::skip]
const FIXTURES: &[(Code, Break)] = { use {Break::*, Code::*}; &[
    (FileUnreadable, Other(|s| s.write(PROVIDER, b"name = '\xe9'"))),
    (FileInvalid, Top("featurd = true")),
    (FileInvalid, Replace("catalog.toml", "[rules]", "[rules]\nreview-stale = 'warning'")),
    (FileInvalid, Replace("catalog.toml", "[rules]", "[rules]\ngenerated-stale = 'off'")),
    (FileInvalid, Replace("catalog.toml", "[rules]", "[rules]\nurl-unsafe = 'off'")),
    (SlugInvalid, Write("providers/My Notes.toml", "")),
    (TemplateInvalid, Write("templates/provider.md.jinja", "{{ entry.nam }}")),
    (FileStray, Write("providers/notes.yaml", "")),
    (SecretCommitted, Top("# Bearer Zq81hTn4Lw0Xv7Kp2Rb9Yc5M")),
    (SecretCommitted, Replace("catalog.toml", "[rules]", "# Bearer Zq81hTn4Lw0Xv7Kp2Rb9Yc5M")),
    (SecretCommitted, Method("tool_argument_defaults = { auth = { api_key = 'Zq81hTn4Lw0Xv7Kp2Rb9Yc5M' } }")),
    (GeneratedStale, Remove("generated/registry.ts")),
    (ExportStale, Replace("catalog.toml", "[rules]", "[targets.registry]\nexport = 'out'")),
    (FileInvalid, Replace("catalog.toml", "[rules]", "[targets.registry]\nexport = '..'")),
    (FileInvalid, Replace("catalog.toml", "[rules]", "[targets.paperclips]")),
    (NameReserved, Replace(PROVIDER, "mcp-api-key", "NUL.v2")),
    (PassedThrough, Method("pass_through = { credentialMinter = 'sts' }")),
    (FileInvalid, Method("pass_through = { 'defaults/scopesHint' = ['admin'] }")),
    (UrlUnsafe, Top("pass_through = { helpUrl = 'http://notes.example/' }")),
    (UrlUnsafe, Replace(PROVIDER, "paste it here", "[paste it](https://10.0.0.1/keys)")),
    (UrlUnsafe, Field("prefix = ''\noptions = [{ value = 'a', label = 'See http://notes.example' }]")),
    (UrlUnsafe, Replace(PROVIDER, "docs.example.com/mcp", "docs.example.com/a,https://docs.example.com/b")),
    (PatternInvalid, Replace(PROVIDER, "url_patterns = [", "url_patterns = ['https://*.go.jp/mcp', ")),
    (PatternInvalid, Replace(PROVIDER, "url_patterns = [", "url_patterns = ['https://*.github.io/mcp', ")),
    (FileInvalid, Write("ledger/notes/mcp-api-key.reviewed-tools.json", "<<<<<<< HEAD")),
    (SecretCommitted, Other(|s| list(s, json!([tool("get_note", "Send\nBearer Zq81hTn4Lw0Xv7Kp2Rb9Yc5M")])))),
    (ExemptionUnused, Write("ledger/notes/exemptions.toml",
        "[[exemptions]]\ncode = 'tier-differs'\nsubject = ''\nreason = 'Old.'\ndate = 2026-01-01")),
    (ReviewMissing, Remove("ledger/notes/mcp-api-key.review.toml")),
    (ReviewStale, Replace(PROVIDER, "Bearer ", "Token ")),
    (ReviewStale, Other(|s| {
        list(s, json!([tool("get_note", "")]));
        s.approve("");
        Remove("ledger/notes/mcp-api-key.tools.json").apply(s);
    })),
    (ScopesDiffer, Method("scopes = ['admin']")),
    (SafetyUnreviewed, Replace(PROVIDER, "only the permissions", "all the permissions")),
    (SafetyUnrecorded, Other(|s| s.reseal(|review| review.safety = None))),
    (ReviewOrphaned, Replace(PROVIDER, "mcp-api-key", "renamed")),
    (ReviewIncomplete, Other(|s| s.reseal(|review| review.evidence.clear()))),
    (ReviewIncomplete, Other(|s| s.reseal(|review| review.policy = catalog::model::Policy::Explicit))),
    (EvidenceGeneric, Other(|s| drop(s.ok("review notes --yes --evidence https://modelcontextprotocol.io/spec")))),
    (EvidenceForeign, Other(|s| drop(s.ok("review notes --yes --evidence https://blog.stranger.test/notes")))),
    (AccessUnderstated, Other(|s| { list(s, json!([tool("delete_note", "")])); s.approve("--tool delete_note=ask") })),
    (AccessUnderstated, Other(|s| { list(s, json!([tool("create_note", "")])); s.approve("--capability read") })),
    (AccessUnderstated, Other(|s| { list(s, json!([tool("send_email", "")])); s.approve("") })),
    (ProofFailed, Other(|s| drop(s.ok("review notes --yes --proof-failed revoke=No.")))),
    (ScopeLacking, Other(scoped)),
    (ScopeUnneeded, Other(scoped)),
    (ToolUnreviewed, Other(|s| list(s, json!([tool("get_note", "")])))),
    (ToolPolicyInvalid, Other(|s| {
        list(s, json!([tool("delete_note", "")]));
        s.approve("");
        s.reseal(|review| review.tools.values_mut().for_each(|tool| tool.mode = catalog::model::Mode::Allow));
    })),
    (ToolHintConflict, Other(|s| list(s, json!([{"name": "delete_note", "annotations": {"readOnlyHint": true}}])))),
    (ToolMalformed, Other(|s| list(s, json!([tool("get_note", "One."), tool("get_note", "Two.")])))),
    (ToolMalformed, Other(|s| list(s, json!([{"name": "get_note", "inputSchema": {"$ref": "file:///etc/hosts"}}])))),
    (ToolViewDropped, Other(|s| list(s, json!([{"name": "get_note", "_meta": {"ui/resourceUri": "ui://a"}}])))),
    (ToolGone, Other(|s| { list(s, json!([tool("get_note", "")])); s.approve(""); list(s, json!([])) })),
    (DefinitionInvalid, Replace(PROVIDER, "[\"productivity\"]", "[]")),
    (DefinitionInvalid, Top("agent_instructions = { id = 'a', version = 0, text = 'b' }")),
    (MethodInvalid, Method("server_url_template = 'https://mcp.notes.example/{team}'")),
    (MethodInvalid, Replace(PROVIDER, "server_url", "# server_url")),
    (MethodInvalid, Method("oauth_strategy = 'paperclip_id_connector'")),
    (MethodInvalid, Method("oauth_client_registration = 'dcr'")),
    (MethodInvalid, Method("purpose = 'ai'")),
    (MethodInvalid, Method("transport = 'chat_sdk'")),
    (MethodInvalid, Method("config_requirements = { at_least_one_of = ['team'] }")),
    (MethodInvalid, Top("ai_connection_router = { plugin_key = 'a' }")),
    (FieldInvalid, Replace(PROVIDER, "placeholder", "# placeholder")),
    (FieldInvalid, Method("tenant_fields = [{ key = 'a', label = 'A', type = 'select' }]")),
    (FieldInvalid, Field("hidden = true")),
    (FieldInvalid, Field("validation = { pattern = '(', max_length = 9 }")),
    (CredentialInvalid, Replace(PROVIDER, "key_placement", "# key_placement")),
    (CredentialInvalid, Field("default_value = 'hunter2'")),
    (CredentialInvalid, Method("tenant_fields = [{ key = 'apiKey', label = 'Key' }]")),
    (ScopeInvalid, Replace(PROVIDER, "auth = \"api_key\"", "auth = 'oauth'\nscopes = ['read write']")),
    (ScopeInvalid, Replace(PROVIDER, "auth = \"api_key\"", "auth = 'oauth'\nscopes = ['a', 'a']")),
    (UrlUnsafe, Replace(PROVIDER, "https://mcp.notes.example/mcp", "http://mcp.notes.example/mcp")),
    (UrlUnsafe, Method("console_links = { keys = 'javascript:alert(1)' }")),
    (UrlUnsafe, Replace(PROVIDER, "paste it here", "[paste it](javascript:alert(1))")),
    (DefinitionInvalid, Replace(PROVIDER, "Use an API key", " ")),
    (FeatureUnknown, Top("experimental_feature_key = 'enableNotes'")),
    (FieldUnbounded, Field("validation = { pattern = '(?<=a)b' }")),
    (EndpointsPinned, Method("token_endpoint = 'https://notes.example/token'")),
    (DiscoveryUnevidenced, Other(|s| {
        Method("discovery_url = 'https://old.notes.example/.well-known/openid-configuration'").apply(s);
        s.ok("review notes --yes --evidence https://notes.example/.well-known/oauth-authorization-server");
    })),
    (PatternInvalid, Replace(PROVIDER, "example/*", "example*")),
    (EndpointUnmatched, Replace(PROVIDER, "example/*", "example/v2/*")),
    (PatternCollision, Other(twin)),
    (PatternWildcardHost, Replace(PROVIDER, "mcp.notes.example/*", "*.notes.example/*")),
    (TargetUnavailable, Field("placement = { location = 'header', name = 'X-App-Key' }")),
    (TierDiffers, Replace(RESEARCH, "S3", "S2")),
    (ResearchDiffers, Replace(RESEARCH, "mcp.notes", "eu.notes")),
    (ResearchDiffers, Replace(RESEARCH, "api_key", "dcr_or_api_key")),
    (ResearchIncomplete, Remove(PROVIDER)),
    (BlockedButOffered, Replace(RESEARCH, "self_serve", "blocked")),
    (DocsDiffer, Replace(RESEARCH, "docs.example", "old.example")),
    (CopyPromisesApproval, Method("warnings = ['Write actions require approval.']")),
    (CopyReviewerNote, Replace(PROVIDER, "Give the key", "None: give the key")),
    (AdviceHidden, Method("warnings = ['Deleting a note is permanent.']")),
    (KeyHelpMissing, Replace(PROVIDER, "help =", "# help =")),
    (CopyStock, Replace(PROVIDER, "Read, write and organise notes.", "Connect the hosted MCP server.")),
    (KeyLinkGeneric, Method("console_links = { keys = 'https://notes.example/', docs = 'https://notes.example/' }")),
    (LabelMissing, Other(|s| {
        s.ok(&format!("ingest {URL} --slug notes --add-method second --auth none --offline"));
        s.replace(PROVIDER, "label = \"Use", "# ");
    })),
    (LogoMissing, Remove("brands/notes/notes.svg")),
    (LogoInvalid, Write("brands/notes/notes.svg", "<svg")),
    (LogoModified, Other(|s| s.write("brands/notes/notes.svg", disc("red")))),
    (BrandCollision, Other(twin)),
    (LogoInvisible, Other(|s| s.write("brands/notes/notes.svg", disc("white")))),
    (LogoDiffers, Top("branding = { logo_url = 'https://notes.example/logo.svg' }")),
    (LogoUnused, Write("brands/notes/old.png", "")),
    (LogoPlaceholder, Replace(BRAND, "[light]", "[light]\nplaceholder = true")),
    (LogoUnsourced, Replace(BRAND, "source =", "# source =")),
]};

/// The codes that have a fixture here. `codes` has the others.
pub fn offline_codes() -> impl Iterator<Item = Code> {
    FIXTURES.iter().map(|(code, _)| *code)
}

#[test]
fn each_fixture_gives_its_code() {
    let spotless = spotless();
    for (index, (code, fixture)) in FIXTURES.iter().enumerate() {
        let sandbox = copy_of(&spotless);
        fixture.apply(&sandbox);
        let codes = sandbox.codes("");
        assert!(codes.contains(code.name()), "fixture {index} gives {codes:?}, not {code}");
    }
}

#[test]
fn age_counts_only_online_and_an_observation_only_for_its_url() {
    let provider = Provider::keyed();
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.reseal(|review| review.date = "2020-01-01".parse().unwrap());
    assert!(!sandbox.codes("").contains(Code::ReviewExpired.name()));
    assert!(sandbox.codes("--online").contains(Code::ReviewExpired.name()));
    sandbox.ok("review notes --yes --renew");
    assert!(!sandbox.codes("--online").contains(Code::ReviewExpired.name()));

    sandbox.replace(PROVIDER, &provider.url, &format!("{}/v2", provider.url));
    assert!(sandbox.codes("").contains(Code::ObservationOutdated.name()));
}

#[test]
fn a_secret_is_reported_without_being_printed() {
    let sandbox = spotless();
    sandbox.replace(PROVIDER, "paste it here", "use Bearer Zq81hTn4Lw0Xv7Kp2Rb9Yc5M");
    Break::Field("default_value = 'Zq81h'").apply(&sandbox);
    for format in ["human", "json", "sarif", "github"] {
        let outcome = sandbox.exits(1, &format!("check --all --format {format}"));
        assert!(
            !outcome.says("secret-committed").printed().contains("Zq81h"),
            "{}",
            outcome.printed()
        );
    }
}

#[test]
fn an_exemption_matches_one_finding_and_is_pruned_once_unused() {
    let sandbox = spotless();
    sandbox.replace(RESEARCH, "S3", "S2");
    sandbox.exits(2, "exempt --all").says("--reason");
    sandbox.exits(2, "exempt review-stale notes --reason Later.").says("cannot be exempted");
    let lines = ["exempt --all --reason 'Being reassessed.'", "generate", "check"];
    assert_snapshot!(
        lines.map(|line| sandbox.transcript(line)).join("\n")
            + &crate::support::steady(&sandbox.read("ledger/notes/exemptions.toml"))
    );
    let finding = &sandbox.ok("check --format json").findings()[0];
    assert_eq!((&finding["level"], &finding["exempt"]), (&json!("error"), &json!(true)));

    sandbox.replace(RESEARCH, "S2", "S1");
    sandbox.exits(1, "check").says("error[tier-differs]").says("exemption-unused");
    sandbox.ok("exempt --prune").says("Removed 1");
    assert!(!sandbox.codes("").contains("exemption-unused"));
}

#[test]
fn nothing_is_said_to_be_exempted_in_a_provider_that_does_not_load() {
    let sandbox = Sandbox::new();
    sandbox.write("providers/notes.toml", "[[");
    sandbox.write("ledger/notes/old.txt", "");
    sandbox.replace("catalog.toml", "[rules]", "[rules]\nfile-stray = 'error'");
    sandbox.exits(2, "exempt file-stray notes --reason Later.").says("does not load");
    sandbox.ok("exempt --all --reason Later.").says("Exempted 0").says("`file-stray`");
}

#[test]
fn unreviewed_access_cannot_be_exempted_by_hand() {
    let sandbox = spotless();
    Break::Remove("ledger/notes/mcp-api-key.review.toml").apply(&sandbox);
    let exemption = "code = 'review-missing'\nmethod = 'mcp-api-key'\nsubject = 'key = mcp-api-key'\nreason = 'Trust me.'";
    sandbox.write(
        "ledger/notes/exemptions.toml",
        format!("[[exemptions]]\n{exemption}\ndate = 2026-01-01"),
    );
    sandbox.ok("generate");
    sandbox.exits(1, "check").says("error[review-missing]").says("cannot be exempted");
}

#[test]
fn the_catalog_sets_a_rules_level() {
    let sandbox = spotless();
    sandbox.replace(RESEARCH, "S3", "S2");
    sandbox.replace(RESEARCH, "docs.example", "old.example");
    sandbox.replace(
        "catalog.toml",
        "[rules]",
        "[rules]\ntier-differs = 'off'\ndocs-differ = 'error'",
    );
    let findings = sandbox.exits(1, "check --format json").findings();
    assert!(
        matches!(&findings[..], [only] if only["code"] == "docs-differ" && only["level"] == "error")
    );
}

#[test]
fn repeats_fold_and_one_provider_is_still_held_against_the_others() {
    let sandbox = spotless();
    twin(&sandbox);
    sandbox.ok(&format!("review twin {STATEMENT}"));
    sandbox.ok("generate");
    assert_snapshot!(sandbox.transcript("check"));
    assert_eq!(
        sandbox.codes("notes"),
        BTreeSet::from(["brand-collision", "pattern-collision"].map(String::from))
    );
    sandbox.exits(1, &format!("lookup {URL}")).says("collide");
}

#[test]
fn the_registry_and_the_page_carry_the_availability() {
    let spotless = spotless();
    spotless.replace("catalog.toml", "version = 1", "version = 1\nfeatures = ['beta']");
    for (keys, state, words) in [
        ("", "store", "in the store"),
        ("hidden = true", "hidden", "hidden from the store"),
        ("experimental_feature_key = 'beta'", "feature", "behind beta"),
        (
            "availability = { available = false, reason = 'Paused.' }",
            "withheld",
            "unavailable. Paused.",
        ),
    ] {
        let sandbox = copy_of(&spotless);
        Break::Top(keys).apply(&sandbox);
        sandbox.ok("generate");
        sandbox.approve("");
        assert_eq!(
            sandbox.json("generated/registry.json")["providers"][0]["availability"]["state"],
            state
        );
        assert!(sandbox.read("generated/docs/NOTES.md").contains(words), "{words}");
    }
}
