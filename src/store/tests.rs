use std::cell::Cell;
use std::collections::HashSet;

use super::output::{Comparison, File, NOTICE, Sharing, Territory};
use super::*;
use crate::model::{Provider, Review, ToolList};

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

const PROVIDER_1: &str = include_str!("../../tests/frozen/catalog-1/providers/notes.toml");

/// Entries whose method `mcp-api-key` has these numbers of tools.
fn catalog_of(tool_counts: &[usize]) -> (tempfile::TempDir, Store) {
    let (folder, mut batch) = (tempfile::tempdir().unwrap(), Batch::default());
    for (n, count) in tool_counts.iter().enumerate() {
        let tools = vec![0; *count];
        let list = format!(
            r#"{{"observed_on": "2027-01-02", "source": "saved-list", "tools": {tools:?}}}"#
        );
        batch.write(format!("providers/p{n:02}.toml"), PROVIDER_1);
        batch.write(format!("ledger/p{n:02}/mcp-api-key.tools.json"), list);
    }
    let store = Store::at(folder.path());
    store.lock(|| ()).unwrap().commit(batch).unwrap();
    (folder, store)
}

#[tokio::test]
async fn a_slow_entry_holds_up_no_other_and_few_tools_are_held_at_once() {
    let (_folder, store) = catalog_of(&[1_000; 12]);
    let (held, most, done) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let visitor = async |entry: Entry| {
        most.set(most.get().max(held.replace(held.get() + 1) + 1));
        for _ in 0..if &*entry.slug == "p00" { 1_000 } else { 1 } {
            tokio::task::yield_now().await;
        }
        held.set(held.get() - 1);
        done.replace(done.get() + 1)
    };
    let finished_after = store.open().visit_concurrently(visitor).await.entries;
    assert_eq!((most.get(), finished_after.len(), finished_after[0]), (3, 12, 11));
}

#[tokio::test]
async fn a_visit_sets_aside_a_broken_entry_and_admits_the_largest() {
    let (folder, store) = catalog_of(&[1, 10_000, 1]);
    std::fs::write(folder.path().join("providers/p00.toml"), "name =").unwrap();
    let (catalog, slug) = (store.open(), |entry: Entry| entry.slug.to_string());
    for visited in [catalog.visit(slug), catalog.visit_concurrently(async |e| slug(e)).await] {
        assert_eq!(visited.entries, ["p01", "p02"]);
        assert_eq!((visited.broken.len(), visited.load_errors().count()), (1, 1));
    }
}

#[test]
fn a_reviewed_tool_without_a_name_costs_no_other_its_hints() {
    let (folder, store) = catalog_of(&[0]);
    let list =
        r#"{"tools": [7, {"name": null}, {"name": "a", "annotations": {"readOnlyHint": true}}]}"#;
    std::fs::write(folder.path().join("ledger/p00/mcp-api-key.reviewed-tools.json"), list).unwrap();
    let records = store.open().load().entries.remove(0).records.pop_first().unwrap().1;
    let hints = crate::model::Hints { read_only: Some(true), destructive: false };
    assert_eq!(records.reviewed_hints, Some(FromIterator::from_iter([("a".into(), hints)])));
}

#[test]
fn a_json_file_is_read_with_its_version_anywhere_or_nowhere() {
    for (text, problem) in [
        (r#"{"tools": []}"#, None),
        (r#"{"tools": [], "version": 1}"#, None),
        (r#"{"version": 9, "later": true}"#, Some("upgrade `catalog`")),
        (r#"{"version": "1", "tools": []}"#, Some("should be 1")),
        (r#"{"version": 1, "tools": [], "other": 1}"#, Some("unknown field `other`")),
        (r#"{"tools": []} {}"#, Some("trailing")),
        ("[]", Some("expected an object")),
    ] {
        let error = versioned_json::parse::<ToolList>(text).err().map(|error| error.to_string());
        assert_eq!(
            error.map(|e| problem.is_some_and(|p| e.contains(p))),
            problem.map(|_| true),
            "{text}"
        );
    }
}
