//! The manual says what the program does.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use crate::grammar;
use crate::support::Sandbox;
use crate::support::server::RUNTIME;

#[path = "../../examples/demo_provider.rs"]
#[expect(dead_code, reason = "its `main` is for the example")]
mod demo_provider;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: impl AsRef<Path>) -> String {
    catalog::text::normalized(std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap())
}

fn pages() -> Vec<PathBuf> {
    let docs =
        std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([Path::new(ROOT).join("README.md")]).collect()
}

/// The lines of a page's code blocks in `language`, with continuations joined.
fn lines(page: &str, language: &str) -> Vec<String> {
    let blocks =
        page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.collect::<String>().replace("\\\n", "").lines().map(str::to_owned).collect()
}

fn commands(page: &str) -> Vec<String> {
    lines(page, "sh")
        .iter()
        .filter_map(|line| Some(line.strip_prefix("catalog ")?.to_owned()))
        .collect()
}

#[test]
fn the_readmes_walk_through_works() {
    let (readme, sandbox) = (read("README.md"), Sandbox::bare());
    let start = |port: u16, drifted| {
        let listener =
            RUNTIME.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
        (
            listener.local_addr().unwrap().port(),
            RUNTIME.spawn(demo_provider::serve(listener, drifted)),
        )
    };
    let (port, demo) = start(0, false);
    for command in commands(&readme) {
        sandbox.ok(&command.replace("8931", &port.to_string()));
    }
    demo.abort();
    RUNTIME.block_on(demo).unwrap_err();

    let (_, drifted) = start(port, true);
    let outcome = sandbox.exits(1, "check --online");
    for line in lines(&readme, "text") {
        outcome.says(&line);
    }
    drifted.abort();
}

#[test]
fn the_repositorys_own_catalog_is_green() {
    Sandbox::bare().ok(&format!("check -C {}", shell_words::quote(ROOT))).says("no findings");
}

#[test]
fn every_command_in_the_manual_parses() {
    let (mut scripts, mut mistakes) = (0, Vec::new());
    for page in pages() {
        let text = read(&page);
        let mut found = Vec::new();
        for line in lines(&text, "sh") {
            scripts += 1;
            found.extend(grammar::mistake_in_script(&line));
        }
        for event in Parser::new(&text) {
            let Event::Code(span) = event else { continue };
            found.extend(grammar::mistake_in_sentence(&span));
        }
        mistakes.extend(found.iter().map(|mistake| format!("{}: {mistake}", page.display())));
    }
    assert!(scripts > 0 && mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    for page in pages() {
        for event in Parser::new_ext(&read(&page), pulldown_cmark::Options::ENABLE_TABLES) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
                let target = page.parent().unwrap().join(dest_url.split('#').next().unwrap());
                assert!(
                    dest_url.contains("://") || target.exists(),
                    "{}: {dest_url}",
                    page.display()
                );
            }
        }
    }
}

#[test]
fn the_rule_reference_is_current() {
    let generated = Sandbox::bare().ok("explain --format markdown").stdout;
    assert!(
        read("docs/rules.md") == generated,
        "run `catalog explain --format markdown > docs/rules.md`"
    );
}
