//! Files as people save them, break them and leave them lying around.

use std::fs;

use insta::assert_snapshot;

use crate::support::{DRAFT, Provider, Sandbox};

const PROVIDER: &str = "providers/notes.toml";

fn with_neighbour() -> Sandbox {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let draft = DRAFT.replace("Notes", "Tasks");
    sandbox.ok(&format!("ingest https://mcp.tasks.example/mcp {draft} --offline --auth none"));
    sandbox
}

#[test]
fn a_broken_file_is_located_and_hides_no_other_provider() {
    let sandbox = with_neighbour();
    sandbox.replace(PROVIDER, "risk_tier", "riskTier");
    sandbox.replace(PROVIDER, "guidance", "guidence");
    sandbox.write("providers/pasted.toml", "name = “A”");
    sandbox.write("providers/unclosed.toml", "name = 'A'\n[[methods");
    sandbox.write("providers/Bad_Name.toml", "");
    assert_snapshot!(sandbox.transcript("check"));
}

#[test]
fn a_merge_conflict_is_named_with_the_way_out_of_it() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    for (path, advice) in [
        (PROVIDER, "remove git's markers"),
        ("ledger/notes/public-mcp.review.toml", "repeat the other's decisions"),
        ("ledger/notes/public-mcp.tools.json", "catalog refresh"),
    ] {
        let clean = sandbox.read(path);
        let (first, rest) = clean.split_once('\n').unwrap();
        sandbox
            .write(path, format!("{first}\n<<<<<<< HEAD\n{rest}=======\n{rest}>>>>>>> theirs\n"));
        let report = sandbox.exits(1, "check");
        report.says("a merge conflict is not resolved").says(&format!("{path}:2")).says(advice);
        sandbox.write(path, clean);
    }
}

#[test]
fn settings_that_do_not_load_are_not_held_against_a_provider() {
    let sandbox = Sandbox::reviewed(&Provider::keyed());
    sandbox.replace(PROVIDER, "\nname =", "\nexperimental_feature_key = \"labs\"\nname =");
    assert!(sandbox.transcript("check").contains("feature-unknown"));
    sandbox.write("catalog.toml", "features = [\"labs\"");
    let report = sandbox.transcript("check");
    assert!(report.contains("catalog.toml") && !report.contains("feature-unknown"), "{report}");
}

#[test]
fn a_setting_added_at_the_end_of_a_file_is_told_where_it_belongs() {
    let provider = Provider::open();
    let sandbox = Sandbox::bare();
    sandbox.ok("init --target claude");
    sandbox.ok(&format!("ingest {} {DRAFT}", provider.url));
    sandbox.ok("review notes --yes --reviewer ops");
    for (path, line) in [("catalog.toml", "max_unseen_days = 0"), (PROVIDER, "hidden = true")] {
        let clean = sandbox.read(path);
        sandbox.write(path, format!("{clean}{line}\n"));
        sandbox.exits(1, "check").says("move it above the first `[table]`").says(": 1 error");
        sandbox.write(path, format!("{clean}no_such_{line}\n"));
        assert!(!sandbox.exits(1, "check").printed().contains("move it"));
        sandbox.write(path, clean);
    }
}

#[test]
fn no_output_is_written_among_the_catalogs_own_files() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let before = sandbox.contents();
    for command in ["site generated", "site ledger/../ledger/site", "export registry providers"] {
        sandbox.exits(2, command).says("holds the catalog's own files");
    }
    assert_eq!(sandbox.contents(), before);
}

#[test]
fn generate_keeps_a_broken_providers_output_and_does_not_publish_it() {
    let sandbox = with_neighbour();
    let definition = sandbox.read("generated/app-definitions/notes.json");
    sandbox.write(PROVIDER, "[[");
    sandbox.exits(1, "generate");
    assert_eq!(sandbox.read("generated/app-definitions/notes.json"), definition);
    assert!(!sandbox.read("generated/registry.ts").contains("notes"));
}

#[test]
fn generate_deletes_only_its_own_files() {
    let sandbox = with_neighbour();
    let foreign =
        ["generated/docs/GUIDE.md", "generated/notes.txt", "generated/app-definitions/mine.json"];
    foreign.iter().for_each(|path| sandbox.write(path, "{}"));
    fs::remove_file(sandbox.root().join("providers/tasks.toml")).unwrap();
    ["ledger/tasks", "brands/tasks"]
        .iter()
        .for_each(|path| fs::remove_dir_all(sandbox.root().join(path)).unwrap());
    sandbox.ok("generate").says("removed 3");
    foreign.iter().for_each(|path| assert_eq!(sandbox.read(path), "{}"));
    let failing: Vec<_> = sandbox
        .exits(1, "check --format json")
        .findings()
        .into_iter()
        .filter(|f| f["level"] == "error")
        .collect();
    assert!(matches!(&failing[..], [only] if only["file"] == foreign[2]), "{failing:?}");
}

#[test]
fn a_windows_checkout_shows_no_drift() {
    let sandbox = Sandbox::drafted(&Provider::open());
    let prose = "tool_argument_defaults = { note = '''one\ntwo''', on = 2026-01-01 }\n[page]\nstatus = '''Café.\nTwo lines.'''\n";
    sandbox.write(PROVIDER, sandbox.read(PROVIDER) + prose);
    sandbox.approve("");
    for (path, bytes) in sandbox.contents() {
        let mark = if path.extension().is_some_and(|e| e == "toml" || e == "json") {
            "\u{feff}"
        } else {
            ""
        };
        let text = String::from_utf8(bytes).unwrap().replace('\n', "\r\n");
        sandbox.write(path.to_str().unwrap(), format!("{mark}{text}"));
    }
    sandbox.ok("check");
    sandbox.ok("generate").says("up to date");
}

#[cfg(unix)]
#[test]
fn no_link_leads_outside_the_catalog() {
    for path in [PROVIDER, "ledger/notes", "brands/notes/notes.svg", "generated/docs", "providers"]
    {
        let sandbox = Sandbox::reviewed(&Provider::open());
        sandbox.replace(PROVIDER, "organise", "tidy");
        let (inside, outside) = (sandbox.root().join(path), sandbox.beside("outside"));
        fs::create_dir(&outside).unwrap();
        fs::rename(&inside, outside.join("it")).unwrap();
        std::os::unix::fs::symlink(outside.join("it"), &inside).unwrap();
        let before = crate::support::contents(&outside);
        sandbox.run("generate");
        sandbox.exits(1, "check --all").says("symbolic link");
        assert_eq!(crate::support::contents(&outside), before, "{path}");
        assert!(sandbox.root().join("generated/app-definitions/notes.json").exists(), "{path}");
    }
}

#[test]
#[cfg(unix)]
fn a_folder_or_a_pipe_in_the_place_of_a_file_is_refused() {
    for make in ["mkdir", "mkfifo"] {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("mkdir -p providers && {make} {PROVIDER}"));
        sandbox.exits(1, "check").says(PROVIDER).says("not an ordinary file");
    }
}

#[test]
fn no_name_leads_outside_the_catalog() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    sandbox
        .exits(
            2,
            &format!("ingest https://mcp.a.example/ {DRAFT} --offline --auth none --slug ../up"),
        )
        .says("not a slug");
    sandbox.replace("brands/notes/brand.toml", "notes.svg", "../../../x.svg");
    sandbox.replace(PROVIDER, "public-mcp", "../x");
    sandbox.exits(1, "check").says("not the plain name").says("not a method key");
}

#[test]
fn input_past_a_limit_is_refused_with_the_reason() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    for (path, content, words) in [
        ("providers/deep.toml", format!("a = {}", "[".repeat(100_000)), "recurs"),
        ("providers/dotted.toml", format!("{}a = 1", "a.".repeat(100_000)), "recurs"),
        ("providers/huge.toml", "#".repeat(5 << 20), "limit of 4 MiB"),
        (
            "ledger/notes/a.tools.json",
            format!("{{\"tools\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000)),
            "recursion limit",
        ),
        (
            "ledger/notes/b.tools.json",
            format!("[{}0]", "0,".repeat(2_100_000)),
            "more than 2000000 values",
        ),
    ] {
        sandbox.write(path, content);
        let findings = sandbox.exits(1, "check --format json").findings();
        let found = findings.iter().find(|finding| finding["file"] == path).unwrap();
        assert!(found["message"].as_str().unwrap().contains(words), "{found}");
        fs::remove_file(sandbox.root().join(path)).unwrap();
    }
}

#[test]
fn a_newer_format_is_refused_in_every_file() {
    let version = regex::Regex::new(r#"(?m)^( *"?version"? ?[=:]) \d"#).unwrap();
    let sandbox = Sandbox::reviewed(&Provider::open());
    for (path, bytes) in sandbox.contents() {
        let (path, text) = (path.to_str().unwrap(), String::from_utf8(bytes).unwrap());
        let is_source =
            !path.starts_with("generated") && (path.ends_with(".toml") || path.ends_with(".json"));
        if is_source {
            sandbox.write(path, version.replace(&text, "$1 9").replace("= 9", "= 9\nnew = 1"));
            sandbox.exits(1, "check").says("upgrade `catalog`");
            sandbox.write(path, text);
        }
    }
}

#[test]
fn a_template_can_be_overridden_and_cannot_hang() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    sandbox.write("templates/provider.md.jinja", "Ours: {{ entry.name }}\n");
    sandbox.ok("generate");
    assert!(sandbox.read("generated/docs/NOTES.md").ends_with("Ours: Notes\n"));
    let looping = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    let recursing = "{% include 'provider.md.jinja' %}";
    for template in ["{% if %}", looping, recursing] {
        sandbox.write("templates/provider.md.jinja", format!("Ours\n{template}"));
        let finding = &sandbox.exits(1, "generate --format json").findings()[0];
        assert_eq!(
            (&finding["file"], &finding["line"]),
            (&"templates/provider.md.jinja".into(), &2.into())
        );
    }
}

#[test]
fn the_catalog_is_found_from_below_or_by_name() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let from = |folder: std::path::PathBuf, line| {
        sandbox.command(line).current_dir(folder).output().unwrap().status.code()
    };
    assert_eq!(from(sandbox.root().join("ledger/notes"), "check"), Some(0));
    assert_eq!(from(sandbox.beside(""), "check"), Some(2));
    assert_eq!(from(sandbox.beside(""), "check -C 'my catalogé'"), Some(0));
    assert!(
        sandbox.exits(2, "check note --format json").json()["error"]
            .as_str()
            .unwrap()
            .contains("did you mean `notes`")
    );
}

#[test]
fn drafted_files_name_a_schema_that_accepts_them_and_refuses_a_misspelling() {
    let sandbox = Sandbox::reviewed(&Provider::keyed());
    sandbox.replace(PROVIDER, "\"Bearer \"", "false");
    for path in ["catalog.toml", PROVIDER, "ledger/notes/research.toml", "brands/notes/brand.toml"]
    {
        let text = sandbox.read(path);
        let named = text.lines().next().unwrap().strip_prefix("#:schema ").unwrap();
        let schema = fs::read(sandbox.root().join(path).parent().unwrap().join(named)).unwrap();
        let schema = jsonschema::validator_for(&serde_json::from_slice(&schema).unwrap()).unwrap();
        assert!(schema.is_valid(&toml::from_str(&text).unwrap()), "{path}");
        assert!(!schema.is_valid(&toml::from_str(&format!("nmae = 1\n{text}")).unwrap()), "{path}");
    }
}

/// `tests/frozen/catalog-1` was written by the first release, and is never regenerated.
#[test]
fn a_catalog_of_format_1_still_opens_whole() {
    let sandbox = Sandbox::bare();
    let frozen = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/catalog-1");
    crate::support::contents(&frozen)
        .into_iter()
        .for_each(|(path, bytes)| sandbox.write(path.to_str().unwrap(), bytes));
    sandbox.ok("generate");
    sandbox.ok("check").says("1 exemption in force");
    sandbox.ok("review").says("Nothing awaits review");
    sandbox.ok("review notes --method mcp-oauth --yes").says("Nothing has changed");
}
