//! The main job: ingest, review, generate, check.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{DRAFT, Provider, STATEMENT, Sandbox, steady};

const PROVIDER: &str = "providers/notes.toml";
const REVIEW: &str = "ledger/notes/mcp-oauth.review.toml";

#[test]
fn an_oauth_provider_goes_from_its_url_to_a_green_check() {
    let (provider, sandbox) = (Provider::oauth(), Sandbox::bare());
    let lines = [
        "init".to_owned(),
        format!("ingest {} {DRAFT}", provider.url),
        "check".to_owned(),
        "review".to_owned(),
        format!("review notes {STATEMENT}"),
        "generate".to_owned(),
        "check".to_owned(),
    ];
    assert_snapshot!(lines.map(|line| sandbox.transcript(&line)).join("\n"));
    let files = [
        PROVIDER,
        "ledger/notes/research.toml",
        "generated/registry.ts",
        "generated/docs/NOTES.md",
    ];
    assert_snapshot!("oauth_files", steady(&files.map(|path| sandbox.read(path)).join("\n---\n")));
    let method = &sandbox.json("generated/app-definitions/notes.json")["methods"][0];
    assert_eq!(method["defaults"]["scopesHint"], json!(["notes:read", "notes:write"]));
}

#[test]
fn an_issuer_that_publishes_nothing_means_a_key_and_the_page_says_why() {
    let sandbox = Sandbox::reviewed(&Provider::keyed());
    let files = [PROVIDER, "generated/app-definitions/notes.json", "generated/docs/NOTES.md"];
    assert_snapshot!(steady(&files.map(|path| sandbox.read(path)).join("\n---\n")));
}

#[test]
fn a_widened_scope_is_located_unpublished_and_shown_to_the_reviewer() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.ok("generate");
    assert!(!sandbox.read("generated/registry.ts").contains("notes.json"));
    assert_eq!(sandbox.json("generated/registry.json")["providers"][0]["published"], false);
    assert_snapshot!(sandbox.transcript("check") + &sandbox.transcript("review notes"));
}

#[test]
fn stale_output_is_shown_as_a_diff() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.replace("generated/app-definitions/notes.json", "notes:write", "org:admin");
    assert_snapshot!(sandbox.transcript("check"));
    sandbox.exits(1, "check notes");
}

#[test]
fn a_first_review_names_what_it_lacks_and_writes_nothing() {
    let provider = Provider::oauth();
    provider.change(|state| state.resource["scopes_supported"] = json!([]));
    let mut sandbox = Sandbox::drafted(&provider);
    sandbox.env.remove("CATALOG_REVIEWER");
    let before = sandbox.contents();
    sandbox
        .exits(2, "review notes --yes")
        .says("`--reviewer`")
        .says("`--actions`")
        .says("`--evidence`");
    sandbox.exits(2, &format!("review notes {STATEMENT}")).says("`--reason`");
    assert_eq!(sandbox.contents(), before);
    sandbox.approve("--reason 'The consent screen chooses the permissions.'");
    sandbox.ok("review notes --yes").says("Nothing has changed");
}

#[test]
fn copy_can_change_without_a_review_and_nothing_else_can() {
    let sandbox = Sandbox::reviewed(&Provider::keyed());
    let original = sandbox.read(PROVIDER);
    let is_stale = |old: &str, new: &str| {
        sandbox.write(PROVIDER, &original);
        sandbox.replace(PROVIDER, old, new);
        sandbox.codes("").contains("review-stale")
    };
    for (old, new) in [
        ("Notes", "Jottings"),
        ("productivity", "data"),
        ("docs.example.com", "help.example.com"),
        ("Paste the key", "nk_..."),
        (
            "[[methods]]",
            "featured = true\nhidden = true\n[[methods]]\ntransport = 'mcp_remote'\npurpose = 'tool'\ntenant_fields = []\nwarnings = ['Careful.']",
        ),
    ] {
        assert!(!is_stale(old, new), "{new}");
    }
    for (old, new) in [
        ("Authorization", "X-Key"),
        ("Bearer ", "Basic "),
        ("S3", "S2"),
        ("/*", "/mcp*"),
        (
            "[[methods]]",
            "agent_instructions = { id = 'a', version = 1, text = 'Share.' }\n[[methods]]",
        ),
        ("[[methods]]", "[[methods]]\ntool_argument_defaults = { label = 'public' }"),
        ("[[methods]]", "[[methods]]\nunprobeable = 'Nothing to see.'"),
    ] {
        assert!(is_stale(old, new), "{new}");
    }
}

#[test]
fn a_review_survives_neither_search_and_replace_nor_a_move() {
    let provider = Provider::oauth();
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.ok(&format!("ingest {} --slug twin {DRAFT}", provider.url));
    sandbox.write("ledger/twin/mcp-oauth.review.toml", sandbox.read(REVIEW));
    assert!(sandbox.codes("twin").contains("review-stale"));

    assert!(!sandbox.codes("notes").contains("review-stale"));
    for path in [PROVIDER, REVIEW] {
        sandbox.replace(path, "notes:write", "org:admin");
    }
    assert!(sandbox.codes("notes").contains("review-stale"));
}

#[test]
fn relabelling_a_method_as_a_channel_does_not_spare_it_a_review() {
    let sandbox = Sandbox::drafted(&Provider::oauth());
    sandbox.replace(PROVIDER, "[[methods]]", "[[methods]]\npurpose = 'channel'");
    assert!(sandbox.codes("").contains("review-missing"));
}

#[test]
fn expect_records_only_what_was_shown() {
    let sandbox = Sandbox::drafted(&Provider::oauth());
    let shown = sandbox.exits(2, "review notes --format json").json();
    let expecting = format!("review notes {STATEMENT} --expect {}", shown["digest"]);
    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.exits(2, &expecting).says("not what `--expect` names");
    sandbox.replace(PROVIDER, "org:admin", "notes:write");
    sandbox.ok(&expecting);
}

#[test]
fn live_proof_is_kept_until_the_access_changes() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.approve("--proof 'connect=Signed in with a trial account.'");
    sandbox.approve("--proof 'revoke=The token stopped working.'");
    let audit = || sandbox.read("generated/docs/PERMISSION-AUDIT.md");
    assert_snapshot!(steady(&audit()));
    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.approve("");
    assert!(!audit().contains("trial account"));
}

#[test]
fn a_page_takes_the_maintainers_prose_but_no_markup() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    let prose =
        "\n[page]\nresource_filters = 'Use **one** folder.'\nsetup = '<script>x</script>'\n";
    sandbox.write(PROVIDER, sandbox.read(PROVIDER) + prose);
    assert!(!sandbox.read("generated/docs/NOTES.md").contains("## Resource filters"));
    sandbox.ok("generate");
    sandbox.ok("check");
    let page = sandbox.read("generated/docs/NOTES.md");
    assert!(page.contains("## Resource filters\n\nUse **one** folder.\n"), "{page}");
    assert!(page.contains("&lt;script&gt;x"), "{page}");
}

#[test]
fn lookup_goes_by_the_parsed_host() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    assert_eq!(
        sandbox.ok(&format!("lookup ' {}?x=1 '", provider.url.to_uppercase())).stdout,
        "notes\n"
    );
    let posing = format!("lookup https://other.example/{} --format json", provider.url);
    assert_eq!(sandbox.exits(1, &posing).json(), json!({"version": 1, "provider": null}));
}
