//! The consumer's copy is held to the catalog, and nothing else of the consumer's is touched.

use crate::support::{DRAFT, Provider, STATEMENT, Sandbox, contents};

const DEFINITION: &str = "../packages/shared/src/app-definitions/notes.json";
const PAGE: &str = "../doc/connections/NOTES.md";

/// A reviewed catalog in a folder of Paperclip's repository, which it has been exported to.
fn exported() -> Sandbox {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.write("../.git/HEAD", "");
    sandbox.replace("catalog.toml", "[rules]", "[targets.paperclip]\nexport = '..'\n[rules]");
    sandbox.exits(1, "check").says("export-stale").says("help: catalog export");
    sandbox.ok("export");
    sandbox.ok("check");
    sandbox
}

#[test]
fn any_difference_in_the_copy_fails_both_checks_and_is_mended_by_an_export() {
    let faults: [fn(&Sandbox); 5] = [
        |s| s.replace(DEFINITION, "notes:write", "org:admin"),
        |s| s.replace(PAGE, "notes:write", "org:admin"),
        |s| std::fs::remove_file(s.root().join("../ui/public/brands/apps/notes.svg")).unwrap(),
        |s| drop(s.ok("review notes --yes --evidence https://docs.example.com/other")),
        |s| {
            std::fs::remove_file(s.root().join("providers/notes.toml")).unwrap();
            for folder in ["ledger/notes", "brands/notes"] {
                std::fs::remove_dir_all(s.root().join(folder)).unwrap();
            }
            s.ok("generate");
        },
    ];
    for fault in faults {
        let sandbox = exported();
        fault(&sandbox);
        let before = contents(&sandbox.beside(""));
        sandbox.exits(1, "check").says("error[export-stale]");
        sandbox.exits(1, "export --check").says("error[export-stale]");
        sandbox.exits(1, "export paperclip .. --check");
        assert_eq!(contents(&sandbox.beside("")), before);
        sandbox.ok("export");
        sandbox.ok("export --check").says("up to date");
        let has = |path: &str| sandbox.root().join(path).exists();
        assert_eq!([has(DEFINITION), has(PAGE)], [has("providers/notes.toml"); 2]);
    }
}

#[test]
fn a_windows_checkout_of_the_copy_is_not_stale() {
    let sandbox = exported();
    for path in [DEFINITION, PAGE, "../ui/public/brands/apps/notes.svg"] {
        sandbox.write(path, sandbox.read(path).replace('\n', "\r\n"));
    }
    sandbox.ok("check");
}

#[test]
fn a_page_that_was_written_by_hand_is_never_replaced_or_removed() {
    let sandbox = exported();
    let copy = "../doc/connections/NOTES-DRAFT.md";
    sandbox.write(copy, sandbox.read(PAGE));
    sandbox.write(PAGE, "# Notes\n\nOur own words.\n");
    sandbox.ok("export").says("written by hand: doc/connections/NOTES.md");
    sandbox.ok("check");
    assert_eq!(sandbox.read(PAGE), "# Notes\n\nOur own words.\n");
    assert!(sandbox.read(copy).contains("notes:write"));
}

#[test]
fn every_link_on_an_exported_page_leads_to_a_file() {
    let sandbox = exported();
    let (elsewhere, relative) = (Sandbox::bare(), regex::Regex::new(r"\]\(([^):]+)\)").unwrap());
    sandbox.ok(&format!("export paperclip '{}'", elsewhere.root().display()));
    for (checkout, links) in [(sandbox.beside(""), 5), (elsewhere.root(), 4)] {
        let folder = checkout.join("doc/connections");
        let pages: Vec<u8> = contents(&folder).into_values().flatten().collect();
        let pages = String::from_utf8(pages).unwrap();
        let targets: Vec<_> =
            relative.captures_iter(&pages).map(|l| l[1].replace("%20", " ")).collect();
        assert_eq!(targets.len(), links, "{targets:?}");
        targets.iter().for_each(|target| assert!(folder.join(target).exists(), "{target}"));
    }
}

#[test]
fn no_setting_or_list_leads_a_write_out_of_bounds() {
    let sandbox = exported();
    sandbox.write("../src/main.ts", "theirs");
    sandbox.write(
        "../doc/connections/.catalog-files",
        "src/main.ts\ndoc/connections/../../src/main.ts\n",
    );
    sandbox.ok("export");
    assert_eq!(sandbox.read("../src/main.ts"), "theirs");

    let settings = sandbox.read("catalog.toml");
    let inside = sandbox.beside("").display().to_string();
    for folder in ["../..", "../.git/hooks", "../a/../../b", &inside] {
        sandbox.write("catalog.toml", settings.replace("'..'", &format!("'{folder}'")));
        sandbox.exits(1, "export").says("inside the catalog's git repository");
    }
}

#[test]
fn a_catalog_without_the_paperclip_target_has_none_of_its_files_or_rules() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.replace(
        "catalog.toml",
        "[rules]",
        "[targets.registry]\nexport = 'out'\nnamespace = 'com.example'\n[rules]",
    );
    std::fs::remove_dir_all(sandbox.root().join("brands/notes")).unwrap();
    sandbox.ok("generate");
    sandbox.ok("export");
    sandbox.ok("check").says("no findings");
    assert_eq!(
        sandbox.json("out/servers.json")["servers"][0]["server"]["name"],
        "com.example/notes"
    );
    assert!(!sandbox.root().join("generated/app-definitions/notes.json").exists());
    assert!(!sandbox.root().join("generated/registry.ts").exists());
    sandbox.exits(1, "export paperclip ../paperclip").says("logo-missing");
    sandbox
        .exits(2, "export paperclip ../paperclip --namespace com.example")
        .says("`namespace` does not apply");
}

#[test]
fn a_command_that_changes_one_entry_leaves_what_generate_would() {
    let sandbox = Sandbox::new();
    let draft = |slug: &str, flags: &str| {
        let draft = DRAFT.replace("Notes", slug);
        format!("ingest https://{slug}.example/mcp {draft} --offline {flags}")
    };
    sandbox.write("ledger/shut/research.toml", "status = 'blocked'\ndocs_url = 'https://shut.example/'\nauth_mode = 'dcr'\nprerequisite = 'The vendor must approve us.'\nrisk_tier = 'S3'");
    sandbox.ok("generate");
    let reason = "--reason 'The consent screen chooses the permissions.'";
    for line in [
        draft("maps", "--auth oauth"),
        draft("claude", "--auth none"),
        draft("zoo", "--auth api_key"),
        format!("review maps {STATEMENT} {reason}"),
        format!("review zoo {STATEMENT} --capability read --proof connect=Done."),
        "exempt logo-placeholder claude --reason Later.".to_owned(),
        format!("review claude {STATEMENT}"),
    ] {
        // An edit that only a full run would take in shows that no other entry was loaded.
        let row = sandbox.read("ledger/shut/research.toml");
        sandbox.write("ledger/shut/research.toml", row.replace("approve", "invite"));
        sandbox.ok(&line);
        sandbox.write("ledger/shut/research.toml", row);
        sandbox.ok("generate").says("up to date");
    }
    assert!(sandbox.read("generated/docs/README.md").contains("(CLAUDE_PROVIDER.md)"));
    assert!(!sandbox.root().join("generated/docs/CLAUDE.md").exists());

    sandbox.replace("generated/docs/PERMISSION-AUDIT.md", "## Methods", "<<<<<<< HEAD\n## Methods");
    sandbox.ok("review zoo --yes --proof revoke=Done.");
    sandbox.ok("check");
}
