//! The site's files. `tests/browser` tests how they behave in a browser.

use serde_json::json;

use crate::support::{Provider, Sandbox, contents, tool};

#[test]
fn a_page_shows_the_trace_the_scopes_and_the_review() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::reviewed(&provider);
    let requests = provider.server.requests().len();
    sandbox.ok("site out").says("1 provider page, 0 awaiting review");

    let page = sandbox.read("out/pages/notes.html");
    for fact in ["oauth-protected-resource", "notes:write", "Reviewer: test suite", "Not run."] {
        assert!(page.contains(fact), "{fact}");
    }
    assert!(sandbox.read("out/queue.html").contains("Nothing awaits review."));
    assert_eq!(provider.server.requests().len(), requests);
}

#[test]
fn a_page_shows_live_proof_and_the_maintainers_notes() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    sandbox.replace("providers/notes.toml", "name =", "page.setup = 'Ask **first**.'\nname =");
    sandbox.approve("--proof 'connect=It connected.'");
    sandbox.ok("site out");
    let page = sandbox.read("out/pages/notes.html");
    for fact in ["1 of 7 steps recorded", "It connected.", "Ask <strong>first</strong>."] {
        assert!(page.contains(fact), "{fact}");
    }
}

#[test]
fn the_queue_tells_a_new_tool_from_a_stale_review() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    provider.change(|state| state.tools.push(tool("share_note", "Shares a note.")));
    sandbox.ok("refresh");
    sandbox.ok("site out").says("1 awaiting review").says("`catalog check` fails");
    let queue = sandbox.read("out/queue.html");
    assert!(queue.contains(r#"data-review="pending""#) && queue.contains("1 unreviewed tool"));
    assert!(sandbox.read("out/pages/notes.html").contains("<code>share_note</code>"));

    sandbox.replace("providers/notes.toml", "S3", "S1");
    sandbox.ok("site out");
    assert!(sandbox.read("out/queue.html").contains(r#"data-review="stale""#));
    assert!(sandbox.read("out/pages/notes.html").contains("Not published."));
}

#[test]
fn a_provider_that_does_not_load_is_named_and_hides_no_other() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    sandbox.write("providers/broken.toml", "name = [");
    sandbox.ok("site out").says("have no page: broken");
    assert!(sandbox.read("out/index.html").contains("1 provider did not load"));
    assert!(sandbox.read("out/queue.html").contains("broken.toml:1"));
    assert!(sandbox.read("out/pages/notes.html").contains("get_note"));
}

#[test]
fn refused_artwork_unsafe_links_and_secrets_stay_out() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let secret = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let svg = r#"<svg xmlns="http://www.w3.org/2000/svg"><script>alert(2)</script></svg>"#;
    sandbox.write("brands/notes/notes.svg", svg);
    sandbox.replace("providers/notes.toml", "https://docs.example.com/mcp", "javascript:alert(1)");
    sandbox.replace("providers/notes.toml", "organise notes.", &secret);
    sandbox.replace("providers/notes.toml", "needs no credentials.", &secret);
    sandbox.ok("site out");

    for (path, content) in contents(&sandbox.root().join("out")) {
        let text = String::from_utf8(content).unwrap();
        for forbidden in [&secret, "href=\"javascript", "alert(2)", "<img"] {
            assert!(!text.contains(forbidden), "{} has {forbidden}", path.display());
        }
    }
}

#[test]
fn a_reused_folder_loses_only_the_sites_own_files() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let first = sandbox.ok("site out --format json").json();
    assert_eq!(sandbox.ok("site out --format json").json()["written"], json!([]));

    sandbox.write("out/pages/copy.html", sandbox.read("out/pages/notes.html"));
    sandbox.write("out/logos/ours.svg", "<svg/>");
    std::fs::remove_file(sandbox.root().join("providers/notes.toml")).unwrap();
    std::fs::remove_dir_all(sandbox.root().join("ledger/notes")).unwrap();
    let second = sandbox.ok("site out --format json").json();
    assert_eq!(second["removed"], json!(["pages/notes.html", first["written"][2]]));
    assert_eq!(sandbox.read("out/logos/ours.svg"), "<svg/>");
    assert!(sandbox.read("out/pages/copy.html").contains("get_note"));
}

#[test]
fn a_file_of_someone_elses_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.ok("site out");
    sandbox.write("out/index.html", "Our home page");
    let before = sandbox.contents();
    sandbox.exits(2, "site out").says("did not write: index.html");
    assert_eq!(sandbox.contents(), before);
}

#[test]
fn a_catalogs_own_template_is_used_and_escapes_by_default() {
    let sandbox = Sandbox::drafted(&Provider::open());
    sandbox.replace("providers/notes.toml", "name = \"Notes\"", "name = \"<i>\"");
    sandbox.write("templates/provider.html.jinja", "\u{feff}<h1>{{ entry.name }}</h1>\r\n");
    sandbox.ok("site out");
    let page = sandbox.read("out/pages/notes.html");
    assert!(page.contains("default-src 'none'") && page.ends_with("\n<h1>&lt;i&gt;</h1>\n"));
}

#[test]
fn a_broken_template_is_located_and_a_looping_one_is_stopped() {
    let sandbox = Sandbox::drafted(&Provider::open());
    let looping = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for (line, problem) in [
        ("{% if %}", "syntax error"),
        ("{{ m.nothing.here }}", "undefined"),
        (looping, "loops for too long"),
    ] {
        sandbox.write("templates/method.html.jinja", format!("<p>\n{line}\n"));
        sandbox.exits(1, "site out").says(problem).says("templates/method.html.jinja:2");
    }
    assert!(!sandbox.root().join("out").exists());
}

#[test]
fn a_gallery_of_megabytes_is_not_taken_for_a_loop() {
    let sandbox = Sandbox::new();
    let text = format!("name = 'A'\ncategories = []\ndescription = '{}'", "&".repeat(400_000));
    for slug in ["a", "b", "c", "d"] {
        sandbox.write(&format!("providers/{slug}.toml"), &text);
    }
    sandbox.ok("site out").says("4 provider pages");
}

#[test]
fn a_page_claims_no_more_than_the_review_does() {
    let provider = Provider::open();
    let sandbox = Sandbox::drafted(&provider);
    let page = |name: &str| {
        sandbox.ok("site ../site");
        sandbox.read(&format!("../site/{name}.html"))
    };
    assert!(page("index").contains(r#"data-availability="unpublished""#));
    let draft = page("pages/notes");
    for fact in ["Not published. Once it is reviewed", "Refuses it", ">Not reviewed<"] {
        assert!(draft.contains(fact), "{fact}");
    }

    sandbox.approve("--instructions deny --evidence-limit 'It could not be read.'");
    provider.change(|state| {
        state.tools[0]["description"] = json!("Returns a note.");
        state.tools.push(tool("list_notes", "Lists the notes."));
    });
    sandbox.ok("refresh");
    assert!(page("index").contains(r#"data-availability="store""#));
    let reviewed = page("pages/notes");
    let diff = ["<del>one</del>", "<ins>a</ins>", ">changed, was allow<", ">new<"];
    for fact in ["Serves it", ">Denied<", r#"class="limited""#].into_iter().chain(diff) {
        assert!(reviewed.contains(fact), "{fact}");
    }
}

#[test]
fn a_page_shows_pins_and_the_scopes_of_a_credential_source() {
    let sandbox = Sandbox::drafted(&Provider::oauth());
    let keys = "token_endpoint = 'https://pinned.example/token'
        credential_sources.vercel_connect = { services = ['notes'], principal_modes = ['app'], \
        scopes = ['org:all'], header = { name = 'Authorization' } }\nserver_url =";
    sandbox.replace("providers/notes.toml", "server_url =", keys);
    sandbox.ok("site out");
    let page = sandbox.read("out/pages/notes.html");
    assert!(page.contains("pinned.example") && page.contains(">org:all</a>"));
    assert!(sandbox.read("out/index.html").contains("org:all"));
}
