//! What reviewers and CI read: the permission diff, and annotations.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{DRAFT, Provider, Sandbox, tool};

const PROVIDER: &str = "providers/notes.toml";
const MARKUP: &str = "<img src=x> [a](javascript:b) | @team \x1b[2J\n::error::forged ##[error]x";

#[test]
fn the_diff_puts_widenings_first_and_copy_on_one_line() {
    let provider = Provider::oauth();
    provider.change(|state| state.locked = false);
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.commit_above();
    sandbox.ok("diff HEAD").says("Nothing has changed");
    sandbox.replace(PROVIDER, "organise", "tidy");
    sandbox.ok("diff HEAD").says("Agents can do nothing that they could not do before");

    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.replace(PROVIDER, "S3", "S2");
    sandbox.replace(PROVIDER, "version = 1", "hidden = true");
    sandbox.replace("catalog.toml", "[rules]", "[rules]\nlogo-missing = 'note'");
    provider.change(|state| state.tools.push(tool("share_note", "Shares a note.")));
    sandbox.ok("refresh");
    sandbox.ok("review notes --yes --tool delete_note=ask --tool get_note=deny --run-when 'create_note={ id = [\"1\"] }'");
    sandbox.ok("exempt --all --reason 'The tier is disputed.'");
    sandbox.ok(&format!(
        "ingest https://tasks.example/mcp --slug tasks {DRAFT} --offline --auth oauth"
    ));
    sandbox.write("templates/extra.md.jinja", "");
    assert_snapshot!(
        sandbox.transcript("diff HEAD") + &sandbox.transcript("diff HEAD --format markdown")
    );
}

#[test]
fn the_diff_does_not_take_a_broken_provider_for_a_removed_one() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.exits(2, "diff HEAD").says("cannot find the revision");
    sandbox.commit_above();
    sandbox.exits(2, "diff -- --output=x").says("cannot find the revision");
    sandbox.write(PROVIDER, "[[");
    let changes = sandbox.ok("diff HEAD --format json").json()["changes"].take();
    assert_eq!(
        (&changes[0]["effect"], &changes[0]["values"], &changes[1]),
        (&json!("widens"), &json!([PROVIDER]), &json!(null))
    );
    std::fs::remove_file(sandbox.root().join(PROVIDER)).unwrap();
    sandbox.ok("diff HEAD").says("notes: provider removed");
}

#[test]
fn the_markdown_diff_fits_in_a_comment() {
    let sandbox = Sandbox::drafted(&Provider::oauth());
    sandbox.commit_above();
    let long = sandbox.read(PROVIDER).replace("notes:write", &"x".repeat(190));
    (0..250).for_each(|n| sandbox.write(&format!("providers/p{n}.toml"), &long));
    let page = sandbox.ok("diff HEAD --format markdown").stdout;
    assert!(
        (50_000..65_536).contains(&page.len()) && page.contains("did not fit"),
        "{}",
        page.len()
    );
}

#[test]
fn annotations_point_into_the_subfolder() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.commit_above();
    sandbox.replace(PROVIDER, "notes:write", "org:admin");
    sandbox.ok("generate");
    let line =
        sandbox.read(PROVIDER).lines().position(|line| line.contains("org:admin")).unwrap() + 1;
    let place = json!({"artifactLocation": {"uri": "my%20catalog%C3%A9/providers/notes.toml"}, "region": {"startLine": line}});
    let result = &sandbox.exits(1, "check --format sarif").json()["runs"][0]["results"][0];
    assert_eq!(
        (&result["ruleId"], &result["locations"][0]["physicalLocation"]),
        (&json!("scopes-differ"), &place)
    );
    let annotation =
        format!("::error file=my catalogé/providers/notes.toml,line={line},title=scopes-differ::");
    assert!(sandbox.exits(1, "check --format github").stdout.starts_with(&annotation));
}

#[test]
fn remote_text_stays_text_everywhere() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.commit_above();
    provider.change(|state| {
        state.instructions = MARKUP.to_owned();
        state.tools.push(tool(MARKUP, MARKUP));
    });
    let probe = format!("probe {}", provider.url);
    let lines = [
        &probe,
        "refresh",
        "check --all",
        "check --format github",
        "diff HEAD",
        "review notes --yes --full",
        "generate",
    ];
    for printed in lines.map(|line| sandbox.run(line).printed()) {
        assert!(!printed.contains('\x1b') && !printed.contains("##["), "{printed}");
        assert!(
            !printed.lines().any(|line| line.trim_start().starts_with("::error::")),
            "{printed}"
        );
    }
    for page in
        [sandbox.read("generated/docs/NOTES.md"), sandbox.ok("diff HEAD --format markdown").stdout]
    {
        let mut html = String::new();
        pulldown_cmark::html::push_html(
            &mut html,
            pulldown_cmark::Parser::new_ext(&page, pulldown_cmark::Options::ENABLE_TABLES),
        );
        assert!(
            html.contains("&lt;img src=x&gt; [a](javascript:b) | @team") && !html.contains("<img"),
            "{html}"
        );
    }
}

#[test]
fn every_changed_setting_is_shown() {
    let sandbox = Sandbox::bare();
    sandbox.ok("init --target claude");
    sandbox.commit_above();
    let config = sandbox.read("catalog.toml");
    let (top, target) = ("version = 1", "[targets.claude]");
    for (after, line, effect, shown) in [
        (top, "gate_url = 'https://gate.example.com'", "widens", "gate_url: none → https://gate"),
        (top, "max_unseen_days = 30", "widens", "max_unseen_days: 3 → 30"),
        (top, "max_unseen_days = 1", "neutral", "max_unseen_days: 3 → 1"),
        (top, "features = ['beta']", "widens", r#"features: gains "beta""#),
        (top, "product = 'Desk'", "neutral", "product: "),
        (target, "direct = true", "widens", "targets.claude.direct: false → true"),
        (
            target,
            "catalog_path = '/srv/other'",
            "widens",
            "targets.claude.catalog_path: none → /srv",
        ),
        (target, "[targets.codex]", "widens", "targets.codex: "),
    ] {
        sandbox.write("catalog.toml", config.replace(after, &format!("{after}\n{line}")));
        let changes = sandbox.ok("diff HEAD --format json").json()["changes"].take();
        assert_eq!((&changes[0]["effect"], &changes[1]), (&json!(effect), &json!(null)), "{line}");
        assert!(changes[0]["values"][0].as_str().unwrap().starts_with(shown), "{changes}");
    }
}
