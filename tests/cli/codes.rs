//! A failing fixture for each code that needs a server, a package manager or a client's config.

use catalog::finding::Code;
use serde_json::{Value, json};

use crate::support::provider::{KEY, State, issuer_metadata};
use crate::support::{DRAFT, Provider, Reply, Request, STATEMENT, Sandbox};

const PROVIDER: &str = "providers/notes.toml";
const TOKEN: &str = "CATALOG_TOKEN_NOTES__MCP_API_KEY";

/// Brings a fault about, and gives the findings of the command that meets it.
type Fixture = fn() -> Vec<Value>;

#[rustfmt::skip]
const FIXTURES: &[(Code, Fixture)] = { use Code::*; &[
    (OauthUndiscoverable, || probed(|s| s.issuer = Value::Null)),
    (ResourceMismatch, || probed(|s| s.resource["resource"] = json!("https://other.example/mcp"))),
    (IssuerMismatch, || probed(|s| s.issuer["issuer"] = json!("https://other.example"))),
    (PkceMissing, || probed(|s| s.issuer["code_challenge_methods_supported"] = json!([]))),
    (HostRefused, || probed(|s| s.issuer["token_endpoint"] = json!("javascript:x"))),
    (MetadataMalformed, || probed(|s| s.resource["scopes_supported"] = json!("a b"))),
    (MetadataLegacy, || probed(|s| s.resource = Value::Null)),
    (ChallengeMalformed, || probed(|s| s.resource = Value::Null)),
    (ChallengeStatus, || probed_with(|r| (r.path == "/mcp").then(|| Reply::json(403, json!({}))))),
    (ToolsIncomplete, || probed_with(|r| {
        (r.method() == "tools/list").then(|| r.result(json!({"tools": [], "nextCursor": "again"})))
    })),
    (UrlPinned, || probed_with(moved)),
    (TransportDeprecated, || findings_of_probe(&crate::discovery::http_sse_server())),

    (AuthDiffers, || after(Provider::open(), |p, _| p.change(|s| s.locked = true))),
    (EndpointRedirects, || after(Provider::open(), |p, _| p.quirk(moved))),
    (RegistrationGone, || after(Provider::oauth(), |p, _| p.change(|s| s.issuer["registration_endpoint"] = Value::Null))),
    (ScopeWithdrawn, || advertising(&["notes:read"])),
    (ScopeAdvertised, || advertising(&["notes:read", "notes:write", "billing"])),
    (OauthOffered, || after(Provider::keyed(), |p, _| p.change(|s| s.issuer = issuer_metadata(&p.server.origin)))),
    (ServerUnreachable, || after(Provider::open(), |p, _| p.quirk(|_| Some(Reply::status(503))))),
    (EndpointGone, || after(Provider::open(), |p, _| p.quirk(|_| Some(Reply::status(410))))),
    (ServerUnseen, || after(Provider::open(), |p, s| {
        s.replace("catalog.toml", "version = 1", "version = 1\nmax_unseen_days = 0");
        p.quirk(|_| Some(Reply::status(503)));
    })),
    (CredentialRefused, || after(Provider::keyed(), |_, s| s.set(TOKEN, "revoked-last-week"))),
    (VariableUnmatched, || after(Provider::keyed(), |_, s| s.set("CATALOG_TOKEN_NOTES", KEY))),
    (ToolsUnwatched, || after(Provider::keyed(), |_, s| {
        s.set(TOKEN, KEY);
        s.ok("refresh");
        s.approve("");
        s.env.remove(TOKEN);
    })),
    (ReviewExpired, || after(Provider::open(), |_, s| s.reseal(|r| r.date = "2020-01-01".parse().unwrap()))),
    (EvidenceDead, || {
        let provider = Provider::open();
        let sandbox = Sandbox::drafted(&provider);
        let gone = format!("{}/gone", provider.server.origin);
        sandbox.ok(&format!("review notes {}", STATEMENT.replace("https://docs.example.com/mcp", &gone)));
        findings(&sandbox, "check --online --links")
    }),
    (ObservationOutdated, || {
        let provider = Provider::open();
        let sandbox = Sandbox::reviewed(&provider);
        sandbox.replace(PROVIDER, &provider.url, &format!("{}/v2", provider.url));
        findings(&sandbox, "check")
    }),
    (BaselinePending, || first_observed("scopes = ['notes:read']")),
    (ScopeUnadvertised, || first_observed("scopes = ['billing']")),
    (PinDiffers, || first_observed("scopes = ['notes:read']\ntoken_endpoint = 'https://old.example/token'")),

    (CommandFailed, || findings(&local("no-such-program"), "check --online --allow-command")),
    (PackageUnpinned, || findings(&local("npx notes"), "check")),
    (PackageUnverified, || findings(&local("npx notes@1.0.0"), "check")),
    (PackageChanged, || republished("1.0.0")),
    (PackageOutdated, || republished("1.1.0")),

    (ServerUnknown, || scanned(|_| json!({"command": "stranger"}))),
    (ServerDiffers, || scanned(|url| json!({"url": format!("{url}/admin")}))),
    (ServerUngated, || scanned(|url| json!({"url": url}))),
    (ConfigUnreadable, || {
        let sandbox = Sandbox::new();
        sandbox.write("../project/.mcp.json", "{");
        findings(&sandbox, "scan ../project")
    }),
]};

fn findings(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    sandbox.run(&format!("{line} --format json")).findings()
}

fn findings_of_probe(provider: &Provider) -> Vec<Value> {
    let report = Sandbox::bare().run(&format!("probe {} --format json", provider.url)).json();
    report["servers"][0]["findings"].as_array().unwrap().clone()
}

fn probed(change: fn(&mut State)) -> Vec<Value> {
    let provider = Provider::oauth();
    provider.change(change);
    findings_of_probe(&provider)
}

fn probed_with(quirk: fn(&Request) -> Option<Reply>) -> Vec<Value> {
    let provider = Provider::open();
    provider.quirk(quirk);
    findings_of_probe(&provider)
}

fn moved(request: &Request) -> Option<Reply> {
    let is_old = request.path == "/mcp" && request.query.is_empty();
    is_old.then(|| Reply::status(308).header("location", "/mcp?v=2"))
}

/// What a live check finds once something has happened to a reviewed provider.
fn after(provider: Provider, happen: impl FnOnce(&Provider, &mut Sandbox)) -> Vec<Value> {
    let mut sandbox = Sandbox::reviewed(&provider);
    happen(&provider, &mut sandbox);
    findings(&sandbox, "check --online")
}

fn advertising(scopes: &[&str]) -> Vec<Value> {
    after(Provider::oauth(), |provider, _| {
        provider.change(|state| state.resource["scopes_supported"] = json!(scopes))
    })
}

/// A method with further `keys`, which was reviewed before it was ever observed.
fn first_observed(keys: &str) -> Vec<Value> {
    let (provider, sandbox) = (Provider::oauth(), Sandbox::new());
    sandbox.ok(&format!("ingest {} {DRAFT} --offline --auth oauth", provider.url));
    sandbox.replace(PROVIDER, "[[methods]]", &format!("[[methods]]\n{keys}"));
    sandbox.approve("");
    sandbox.ok("refresh");
    findings(&sandbox, "check")
}

fn local(command: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../pasted", json!({"command": command}).to_string());
    sandbox.ok(&format!("ingest ../pasted {DRAFT} --offline"));
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox
}

/// After 1.0.0 was pinned, the registry answers with other bytes under `version`.
fn republished(version: &str) -> Vec<Value> {
    let mut sandbox = local("npx notes");
    let release = |version, hash| json!({"version": version, "dist": {"integrity": hash}});
    sandbox.install_printer("npm", &release("1.0.0", "sha512-one").to_string());
    sandbox.ok("upgrade notes");
    sandbox.approve("");
    sandbox.install_printer("npm", &release(version, "sha512-two").to_string());
    findings(&sandbox, "check --online")
}

/// `entry` is given the URL of a reviewed provider.
fn scanned(entry: fn(&str) -> Value) -> Vec<Value> {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    let config = json!({"mcpServers": {"it": entry(&provider.url)}});
    sandbox.write("../project/.mcp.json", config.to_string());
    findings(&sandbox, "scan ../project")
}

#[test]
fn each_fixture_gives_its_code() {
    let lacking = FIXTURES.iter().filter_map(|(code, fixture)| {
        let found: Vec<_> = fixture().iter().map(|finding| finding["code"].clone()).collect();
        (!found.contains(&code.name().into())).then(|| format!("{code} is not in {found:?}"))
    });
    assert_eq!(lacking.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_code_has_a_fixture() {
    let served = FIXTURES.iter().map(|(code, _)| *code);
    let covered: Vec<_> = crate::rules::offline_codes().chain(served).collect();
    let lacking: Vec<_> = Code::ALL.iter().filter(|code| !covered.contains(code)).collect();
    assert!(lacking.is_empty(), "{lacking:?}");
}
