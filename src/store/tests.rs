use std::collections::HashSet;

use super::output::{Comparison, File, NOTICE, Sharing, Territory};
use super::*;
use crate::model::{Provider, Review};

const REVIEW_1: &str =
    include_str!("../../tests/frozen/catalog-1/ledger/notes/mcp-api-key.review.toml");

fn review(text: &str, slug: &str) -> Review {
    let (slug, key) = (slug.parse().unwrap(), "mcp-api-key".parse().unwrap());
    Source::review(String::new(), crate::text::normalized(text.to_owned()), &slug, &key)
        .unwrap()
        .value
}

#[test]
fn a_seal_holds_the_stored_values_and_not_their_spelling() {
    for (old, new, slug, is_sealed) in [
        ("", "", "notes", true),
        ("date = \"2027-01-02\"\npolicy", "date = 2027-01-02 # UTC\npolicy", "notes", true),
        ("\"provider-key\"", "'provider-key'", "notes", true),
        ("", "", "jots", false),
        ("mode = \"deny\"", "mode = \"ask\"", "notes", false),
        ("featured = false", "featured = true", "notes", false),
        ("instructions_denied = true", "", "notes", false),
    ] {
        assert_eq!(
            review(&REVIEW_1.replace(old, new), slug).is_sealed,
            is_sealed,
            "{new} in {slug}"
        );
    }
}

#[test]
fn a_review_of_format_1_is_migrated_and_can_be_written_again() {
    let old = review(REVIEW_1, "notes");
    assert!(old.covers["provider"].get("featured").is_none() && old.safety.is_none());
    assert!(old.tools.values().all(|tool| tool.decided.as_ref().unwrap().by == "test suite"));
    let text =
        review_file(&old, &"notes".parse().unwrap(), &"mcp-api-key".parse().unwrap()).unwrap();
    let new = review(&text, "notes");
    assert!(text.contains("version = 2") && new.is_sealed);
    assert_eq!(Review { digest: old.digest.clone(), ..new }, old);
}

#[test]
fn no_file_is_written_that_could_not_be_loaded() {
    let provider = Provider { description: "a".repeat(Provider::MAX_BYTES), ..Provider::default() };
    assert!(toml_file::<Provider>("", &provider).unwrap_err().to_string().contains("4 MiB"));
}

#[test]
fn only_what_we_wrote_is_replaced_or_removed() {
    let noticed = format!("<!-- {NOTICE} -->\nOld");
    #[rustfmt::skip]
    let cases = [
        // The file on disk, its content, whether it is listed, and its fate in each kind of folder.
        ("a/b/new.md", noticed.as_str(), false, "written", "written"),
        ("a/b/new.md", "By hand", true, "kept", "kept"),
        ("a/b/old.md", &noticed, true, "removed", "removed"),
        ("a/b/old.md", &noticed, false, "removed", "kept"),
        ("a/b/old.md", "By hand", true, "kept", "kept"),
        ("a/b/old.json", "{}", true, "removed", "removed"),
        ("a/b/old.json", "{}", false, "kept", "kept"),
        ("a/other/old.json", "{}", true, "kept", "kept"),
    ];
    for (path, content, is_listed, in_ours, in_shared) in cases {
        for (sharing, expected) in [(Sharing::Ours, in_ours), (Sharing::Shared, in_shared)] {
            let folder = tempfile::tempdir().unwrap();
            let (store, mut batch) = (Store::at(folder.path()), Batch::default());
            batch.write(path, content);
            batch.write("list", if is_listed { path } else { "" });
            store.lock(|| ()).unwrap().commit(batch).unwrap();

            let territory = Territory { list: "list", folders: &["a/b"], sharing };
            let files = vec![File::noticed("a/b/new.md", "New")];
            let batch = Comparison::of(&store, files, Some(territory)).into_batch();
            let written: HashSet<_> = batch.paths().into_iter().collect();
            let fate = match (written.contains(path), batch.removals == [path]) {
                (true, _) => "written",
                (_, true) => "removed",
                _ => "kept",
            };
            assert_eq!(fate, expected, "{path} with {content:?}, listed: {is_listed}");
        }
    }
}
