//! The manual says what the program does.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use crate::grammar;
use crate::support::Sandbox;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn read(path: impl AsRef<Path>) -> String {
    catalog::text::normalized(std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap())
}

fn pages() -> Vec<PathBuf> {
    let docs =
        std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name))).collect()
}

/// The lines of a page's code blocks in `language`, with continuations joined.
fn lines(page: &str, language: &str) -> Vec<String> {
    let blocks =
        page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.collect::<String>().replace("\\\n", "").lines().map(str::to_owned).collect()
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

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter_map(|line| line.strip_prefix('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for event in Parser::new_ext(&read(&page), pulldown_cmark::Options::ENABLE_TABLES) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
            {
                let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
                let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                let has_heading = || anchors(&read(&target)).iter().any(|known| known == anchor);
                if !(target.exists() && (anchor.is_empty() || has_heading())) {
                    broken.push(format!("{}: {dest_url}", page.display()));
                }
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_rule_reference_is_current() {
    let generated = Sandbox::bare().ok("explain --format markdown").stdout;
    assert!(
        read("docs/rules.md") == generated,
        "run `catalog explain --format markdown > docs/rules.md`"
    );
}
