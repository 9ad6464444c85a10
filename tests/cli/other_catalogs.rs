//! `export registry`, `import registry` and `import docker`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Provider, STATEMENT, Sandbox};

const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";
const PUBLISHER: &str = "io.modelcontextprotocol.registry/publisher-provided";

fn server(name: &str, url: &str) -> Value {
    let remotes = json!([{"type": "streamable-http", "url": url}]);
    json!({"name": name, "description": "Does things.", "version": "1.0.0", "remotes": remotes})
}

fn with(mut server: Value, key: &str, value: Value) -> Value {
    server[key] = value;
    server
}

fn import(sandbox: &Sandbox, document: Value) -> Value {
    sandbox.write("../list.json", document.to_string());
    sandbox.ok("import registry ../list.json --format json").json()
}

#[track_caller]
fn assert_only_reviews_are_missing(sandbox: &Sandbox) {
    let findings = sandbox.exits(1, "check --format json").findings();
    let errors = findings.iter().filter(|finding| finding["level"] == "error");
    let codes: BTreeSet<_> = errors.map(|finding| finding["code"].as_str().unwrap()).collect();
    assert_eq!(codes, ["review-missing"].into());
}

#[track_caller]
fn assert_skipped(report: &Value, what: &str, why: &str) {
    let mut lines = report["skipped"].as_array().unwrap().iter().filter_map(Value::as_str);
    assert!(lines.any(|line| line.contains(what) && line.contains(why)), "{what}: {report:#}");
}

fn method(sandbox: &Sandbox, slug: &str, index: usize) -> Value {
    sandbox.json(&format!("generated/app-definitions/{slug}.json"))["methods"][index].clone()
}

#[test]
fn an_export_carries_the_review_and_an_import_does_not_believe_it() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.replace("providers/notes.toml", "organise notes.", &"sort notés, ".repeat(20));
    sandbox.exits(1, "export registry ../out");
    sandbox.ok("generate");
    sandbox.ok("export registry ../out --namespace com.example");

    let list = sandbox.json("../out/servers.json");
    let server = &list["servers"][0]["server"];
    assert_eq!(server["name"], "com.example/notes");
    assert_eq!(server["remotes"], json!([{"type": "streamable-http", "url": provider.url}]));
    assert!(server["description"].as_str().unwrap().chars().count() <= 100);
    let stated = &server["_meta"][PUBLISHER]["catalog"]["methods"][0];
    assert_eq!(stated["scopes"], json!(["notes:read", "notes:write"]));
    assert_eq!(stated["review"]["reviewer"], "test suite");

    let (other, requests) = (Sandbox::new(), provider.server.requests().len());
    assert_eq!(import(&other, list)["providers"], json!(["notes"]));
    other.ok(&format!("lookup {}", provider.url));
    assert_only_reviews_are_missing(&other);
    assert_eq!(method(&other, "notes", 0)["riskTier"], "S4");
    assert!(!other.read("providers/notes.toml").contains("notes:write"));
    assert_eq!(provider.server.requests().len(), requests);
}

#[test]
fn unavailable_blocked_and_gated_entries_are_left_out_and_named() {
    let sandbox = Sandbox::new();
    let slugs = ["open", "gated", "held"];
    let servers = slugs.map(|s| server(&format!("a.b/{s}"), &format!("https://{s}.example.com/")));
    import(&sandbox, json!(servers));
    sandbox.replace("catalog.toml", "product =", "features = [\"labs\"]\nproduct =");
    sandbox.replace(
        "providers/gated.toml",
        "name =",
        "experimental_feature_key = \"labs\"\nname =",
    );
    sandbox.replace("providers/held.toml", "name =", "availability.available = false\nname =");
    let row = "status = 'blocked'\ndocs_url = 'https://example.com'\nrisk_tier = 'S3'\n\
        auth_mode = 'provider_approval'\nprerequisite = 'The vendor approves each client.'";
    sandbox.write("ledger/closed/research.toml", row);
    for slug in slugs {
        sandbox.ok(&format!(
            "review {slug} {STATEMENT} --reason 'The server documents no scopes at all.'"
        ));
    }
    sandbox.ok("generate");

    let outcome = sandbox.ok("export registry ../out");
    outcome.says("blocked: closed.").says("feature key: gated.").says("unavailable: held.");
    let list = sandbox.json("../out/servers.json");
    assert_eq!(list["metadata"]["count"], 1);
    assert_eq!(list["servers"][0]["server"]["name"], "local.catalog/open");
}

#[test]
fn keys_and_narrowing_fields_survive_an_export() {
    let sandbox = Sandbox::new();
    let header = json!({"name": "X-Key", "value": "Token {key}", "isSecret": true});
    let url = "https://{team}.example.com/mcp";
    let remotes = json!([{"type": "streamable-http", "url": url, "headers": [header]}]);
    import(&sandbox, with(server("a.b/notes", url), "remotes", remotes));
    let fields = "tenant_fields = [{ key = 'ro', label = 'Read only', type = 'checkbox', \
        default_value = true, transport = { location = 'query', name = 'read_only' } },";
    sandbox.replace("providers/notes.toml", "tenant_fields = [", fields);
    sandbox.approve("");
    sandbox.ok("export registry ../out");

    let remote = &sandbox.json("../out/servers.json")["servers"][0]["server"]["remotes"][0];
    assert_eq!(remote["url"], format!("{url}?read_only={{ro}}"));
    assert_eq!(remote["variables"]["ro"]["default"], "true");
    assert_eq!(remote["variables"]["team"]["isRequired"], true);
    assert_eq!(remote["headers"][0]["value"], "Token {api_key}");
}

#[test]
fn an_export_replaces_only_an_earlier_one_and_a_changed_entry_outranks_the_last() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let version = || {
        sandbox.ok("generate");
        sandbox.ok("export registry ../out");
        sandbox.json("../out/servers.json")["servers"][0]["server"]["version"].clone()
    };
    let rank = |version: Value| -> Vec<u32> {
        let (numbers, _) = version.as_str().unwrap().split_once('+').unwrap();
        numbers.split('.').map(|number| number.parse().unwrap()).collect()
    };
    for (old, new) in [("organise", "sort"), ("sort", "organise")] {
        let last = version();
        assert_eq!(version(), last);
        sandbox.replace("providers/notes.toml", old, new);
        assert!(rank(version()) > rank(last));
        sandbox.ok("export registry ../out --check");
    }

    let theirs = json!({"servers": [{"server": server("a.b/c", "https://example.com")}]});
    sandbox.write("../out/servers.json", theirs.to_string());
    sandbox.exits(2, "export registry ../out").says("not written by an export");
    assert_eq!(sandbox.json("../out/servers.json"), theirs);
}

#[test]
fn odd_entries_are_skipped_with_a_reason() {
    let mut sandbox = Sandbox::new();
    sandbox.env.remove("CATALOG_ALLOW_HOST");
    let secret = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let fine = |name: &str| server(name, &format!("https://mcp.example.com/{}", &name[..1]));
    let marked = |server, official| json!({"server": server, "_meta": {OFFICIAL: official}});
    let servers = json!([
        with(fine("a.a/notes-mcp"), "title", json!("Jot [me](https://a.test)\n::error::x")),
        fine("b.b/notes"),
        with(fine("c.c/namesake"), "title", json!("NOTES")),
        server("d.d/twin", "https://mcp.example.com/a"),
        server("e.e/plain", "http://plain.example.com/mcp"),
        server("f.f/local", "https://localhost/mcp"),
        server("g.g/anywhere", "{origin}/mcp"),
        server("h.h/garbled", "not a URL"),
        with(fine("i.i/packaged"), "remotes", Value::Null),
        with(fine("j.j/leaky"), "description", json!(format!("Use {secret}"))),
        server("k.k/keyed", &format!("https://keyed.example.com/mcp?api_key={secret}")),
        marked(fine("l.l/gone"), json!({"status": "deleted"})),
        with(fine("m.m/aging"), "status", json!("deprecated")),
        fine("n.n/readme"),
        server("../`x`", "https://odd.example.com/mcp"),
        7,
    ]);
    let report = import(&sandbox, json!({"servers": servers, "metadata": {"nextCursor": "n"}}));

    assert_eq!(report["providers"], json!(["a-notes", "b-notes", "keyed", "n-readme", "namesake"]));
    for (what, why) in [
        ("twin", "its URL is taken by the provider `a-notes`"),
        ("plain", "refused"),
        ("local", "refused"),
        ("anywhere", "refused"),
        ("garbled", "cannot be read"),
        ("packaged", "no remote"),
        ("leaky", "credential"),
        ("gone", "deleted"),
        ("aging", "deprecated"),
        ("../", "not one that a registry allows"),
        ("entry 16", "no name"),
        ("further pages", "import each"),
    ] {
        assert_skipped(&report, what, why);
    }
    assert_only_reviews_are_missing(&sandbox);
    assert!(!sandbox.read("generated/docs/A-NOTES.md").contains("[me](https"));
    assert_eq!(method(&sandbox, "keyed", 0)["keyPlacement"]["location"], "query");
    let files = sandbox.contents().into_values().map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!files.chain([report.to_string()]).any(|text| text.contains(&secret)));
}

#[test]
fn only_the_latest_version_is_drafted() {
    let sandbox = Sandbox::new();
    let version = |name: &str, version: &str| {
        let url = format!("https://example.com/{name}/{version}");
        with(server(&format!("com.{name}/mcp"), &url), "version", json!(version))
    };
    let latest =
        json!({"server": version("marked", "1.0"), "_meta": {OFFICIAL: {"isLatest": true}}});
    let counted = ["1.9.0", "1.10.0", "1.10.0-rc1"].map(|number| version("counted", number));
    let servers = [&[latest, version("marked", "2.0")], &counted[..]].concat();
    assert_skipped(&import(&sandbox, json!(servers)), "2 other versions of com.counted", "latest");
    sandbox.ok("lookup https://example.com/marked/1.0");
    sandbox.ok("lookup https://example.com/counted/1.10.0");
    sandbox.exits(1, "lookup https://example.com/counted/1.9.0");

    let old = json!({"server": version("paged", "1.0"), "_meta": {OFFICIAL: {"isLatest": false}}});
    assert_skipped(&import(&sandbox, json!([old])), "com.paged", "later version");
}

#[test]
fn a_reseller_gets_neither_the_vendors_slug_nor_its_name() {
    let titled = |name, url| with(server(name, url), "title", json!("Notes"));
    let reseller = titled("ai.hub/notes", "https://hub.ai/notes/mcp");
    let vendor = titled("com.notes/mcp", "https://mcp.notes.com/mcp");
    for pages in [json!([[reseller, vendor]]), json!([[reseller], [vendor]])] {
        let sandbox = Sandbox::new();
        pages.as_array().unwrap().iter().for_each(|page| drop(import(&sandbox, page.clone())));
        assert_eq!(
            method(&sandbox, "notes", 0)["defaults"]["serverUrl"],
            vendor["remotes"][0]["url"]
        );
        assert!(sandbox.read("providers/hub-notes.toml").contains("name = \"Notes (hub)\""));
        assert_only_reviews_are_missing(&sandbox);
    }
}

#[test]
fn a_draft_keeps_what_the_entry_says_through_to_the_export() {
    let sandbox = Sandbox::new();
    let url = "https://mcp.example.com/v1?toolset=all";
    let header = json!({"name": "Authorization", "description": "Send 'Bearer <token>'."});
    let mut entry = server("com.example/notes", url);
    entry["remotes"] = json!([{"type": "sse", "url": url, "headers": [header]}]);
    entry["repository"] = json!({"url": "https://code.example.com/notes"});
    entry["_meta"] = json!({PUBLISHER: {"io.github.stacklok": {url: {"tags": ["writing"]}}}});
    import(&sandbox, json!({"data": {"servers": [entry]}}));
    assert_eq!(sandbox.json("generated/app-definitions/notes.json")["tags"], json!(["writing"]));

    sandbox.approve("");
    sandbox.ok("export registry ../out");
    let exported = &sandbox.json("../out/servers.json")["servers"][0]["server"];
    assert_eq!(exported["websiteUrl"], "https://code.example.com/notes");
    let remote = &exported["remotes"][0];
    assert_eq!([&remote["type"], &remote["url"]], ["sse", url]);
    assert_eq!(remote["headers"][0]["value"], "Bearer {api_key}");
}

#[test]
fn each_usable_remote_becomes_a_method_that_admits_its_guess() {
    let sandbox = Sandbox::new();
    let remote = |kind, url| json!({"type": kind, "url": url});
    let remotes = json!([
        remote("sse", "https://example.com/sse"),
        remote("streamable-http", "https://example.com/mcp"),
        with(
            remote("streamable-http", "https://eu.example.com/mcp"),
            "headers",
            json!([{"name": "X-Team"}])
        ),
        remote("streamable-http", "http://example.com/mcp"),
    ]);
    let report = import(&sandbox, with(server("a.b/notes", ""), "remotes", remotes));
    assert_skipped(&report, "a remote of a.b/notes", "refused");
    let keys = [0, 1, 2].map(|index| method(&sandbox, "notes", index)["key"].clone());
    assert_eq!(keys, [json!("mcp-oauth"), json!("mcp-oauth-2"), Value::Null]);
    let page = sandbox.read("generated/docs/NOTES.md");
    assert!(page.contains("OAuth is a guess"));
    assert!(sandbox.read("providers/notes.toml").contains("name = \"X-Team\""));
    assert_only_reviews_are_missing(&sandbox);
}

#[test]
fn an_import_leaves_existing_providers_alone_and_can_be_resumed() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let before = sandbox.read("providers/notes.toml");
    let servers = ["notes", "tasks"].map(|s| server(s, &format!("https://{s}.example.com/mcp")));
    assert_eq!(import(&sandbox, json!(servers))["providers"], json!(["example-notes", "tasks"]));
    sandbox.exits(2, "import registry ../list.json").says("nothing is new");
    assert_eq!(sandbox.read("providers/notes.toml"), before);

    std::fs::remove_file(sandbox.root().join("providers/tasks.toml")).unwrap();
    sandbox.ok("import registry ../list.json").says("Imported 1 provider.");
}

#[test]
fn a_file_that_is_no_list_is_refused() {
    let sandbox = Sandbox::new();
    for (text, problem) in [("{\n\"servers\": [", "line 2"), ("{}", "neither"), ("7", "neither")] {
        sandbox.write("../list.json", text);
        sandbox.exits(2, "import registry ../list.json").says(problem);
    }
    sandbox.exits(2, "import docker ..").says("no servers/ folder");
}

#[test]
fn dockers_remote_entries_are_drafted() {
    let sandbox = Sandbox::new();
    let remote = |host: &str| {
        format!(
            "type: remote\nremote:\n  transport_type: sse\n  url: https://{host}.example.com/sse\n"
        )
    };
    let header = "  headers:\n    Authorization: Bearer ${PASS}\n";
    let about = "meta: {category: database}\nabout: {title: Big Tables}\n";
    for (folder, text) in [
        ("tables-remote", format!("\u{feff}{about}{}{header}", remote("a")).replace('\n', "\r\n")),
        ("tasks", format!("{}{header}oauth:\n  - provider: tasks\n", remote("b"))),
        ("maps", format!("{}config:\n  secrets:\n    - env: MAPS_KEY\n", remote("c"))),
        ("boxed", "name: boxed\ntype: server\nimage: mcp/boxed\n".to_owned()),
        ("torn", "name: [".to_owned()),
    ] {
        sandbox.write(&format!("../docker/servers/{folder}/server.yaml"), text);
    }
    sandbox.write("../docker/servers/maps/readme.md", "Docs: https://docs.example.com/maps");
    let report = sandbox.ok("import docker ../docker --format json").json();

    assert_eq!(report["providers"], json!(["maps", "tables", "tasks"]));
    assert!(sandbox.read("providers/maps.toml").contains("https://docs.example.com/maps"));
    assert_eq!(method(&sandbox, "maps", 0)["auth"], "api_key");
    assert_skipped(&report, "boxed", "no remote");
    assert_skipped(&report, "servers/torn/server.yaml", "valid YAML");
    let tables = sandbox.json("generated/app-definitions/tables.json");
    assert_eq!([&tables["name"], &tables["categories"][0]], ["Big Tables", "data"]);
    assert_eq!(tables["methods"][0]["keyPlacement"]["prefix"], "Bearer ");
    assert_eq!(method(&sandbox, "tasks", 0)["auth"], "oauth");
    assert_only_reviews_are_missing(&sandbox);
}
