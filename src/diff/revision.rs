//! Reads a catalog's sources as they were at a git revision: only the entries that differ.

use std::collections::BTreeSet;
use std::io::{BufRead, Read, Seek, Write};
use std::process::Stdio;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::git;
use crate::model::Slug;
use crate::store::{Batch, Store, paths};

const SOURCES: [&str; 5] =
    [paths::CONFIG, paths::PROVIDERS, paths::LEDGER, paths::BRANDS, paths::TEMPLATES];

/// Each of them may be a tool list, and git's answer is held whole.
const FILES_AT_ONCE: usize = 256;

pub struct Revision {
    /// The source files that differ from the working copy.
    pub changed: BTreeSet<String>,
    folder: TempDir,
}

impl Revision {
    pub fn read(store: &Store, revision: &str) -> Result<Self> {
        let tree = format!("{revision}^{{tree}}");
        let tree = git::run(
            store.root(),
            &["rev-parse", "--verify", "--end-of-options", &tree],
            Stdio::null(),
        )
        .with_context(|| {
            format!("cannot find the revision `{revision}`; in a shallow clone, fetch it first")
        })?;
        let tree = String::from_utf8(tree)?;
        let list = |command: &[&str]| -> Result<Vec<String>> {
            let output = git::run(
                store.root(),
                &[command, &["-z", "--"], &SOURCES].concat(),
                Stdio::null(),
            )?;
            Ok(String::from_utf8_lossy(&output).split_terminator('\0').map(str::to_owned).collect())
        };
        let edited = list(&["diff", "--name-only", "--relative", "--no-renames", tree.trim()])?;
        let changed = edited.into_iter().chain(list(&["ls-files", "--others"])?).collect();

        let wanted = slugs(&changed);
        let listing = git::run(
            store.root(),
            &[&["ls-tree", "-r", "-z", tree.trim(), "--"][..], &SOURCES].concat(),
            Stdio::null(),
        )?;
        let listing = String::from_utf8_lossy(&listing);
        let files = listing.split_terminator('\0').filter_map(|line| {
            let (header, path) = line.split_once('\t')?;
            let is_source = path.ends_with(".toml") || path.ends_with(".json");
            let is_wanted =
                path == paths::CONFIG || slug_of(path).is_some_and(|slug| wanted.contains(&slug));
            Some((header.split_once(" blob ")?.1, path)).filter(|_| is_source && is_wanted)
        });
        let revision = Self { changed, folder: TempDir::new()? };
        let lock = revision.store().lock(|| {})?;
        for files in files.collect::<Vec<_>>().chunks(FILES_AT_ONCE) {
            lock.commit(blobs(store, files)?)?;
        }
        Ok(revision)
    }

    pub fn store(&self) -> Store {
        Store::at(self.folder.path())
    }
}

/// The entries that these files belong to.
pub fn slugs(files: &BTreeSet<String>) -> BTreeSet<Slug> {
    files.iter().filter_map(|path| slug_of(path)).collect()
}

fn slug_of(path: &str) -> Option<Slug> {
    match path.split_once('/')? {
        (paths::PROVIDERS, name) => name.strip_suffix(".toml")?.parse().ok(),
        (paths::LEDGER | paths::BRANDS, rest) => rest.split_once('/')?.0.parse().ok(),
        _ => None,
    }
}

/// The content of each object, under its path.
fn blobs(store: &Store, files: &[(&str, &str)]) -> Result<Batch> {
    // From a file, git can read at its own pace while we collect what it writes.
    let mut request = tempfile::tempfile()?;
    request
        .write_all(files.iter().map(|(id, _)| format!("{id}\n")).collect::<String>().as_bytes())?;
    request.rewind()?;
    let output = git::run(store.root(), &["cat-file", "--batch=%(objectsize)"], request.into())?;

    let (mut rest, mut batch) = (output.as_slice(), Batch { derived: true, ..Batch::default() });
    for (_, path) in files {
        let mut size = String::new();
        rest.read_line(&mut size)?;
        let size: usize =
            size.trim().parse().with_context(|| format!("git does not have {path}"))?;
        let mut content = vec![0; size + 1];
        rest.read_exact(&mut content)?;
        content.pop();
        batch.write(*path, content);
    }
    Ok(batch)
}
