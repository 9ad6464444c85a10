//! Reads a catalog's sources as they were at a git revision.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, Read, Seek, Write};
use std::process::Stdio;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::git;
use crate::model::Slug;
use crate::store::{Batch, Store, paths};

const SOURCES: [&str; 5] =
    [paths::CONFIG, paths::PROVIDERS, paths::LEDGER, paths::BRANDS, paths::TEMPLATES];

pub struct Revision<'a> {
    store: &'a Store,
    /// The source files that differ from the working copy.
    pub changed: BTreeSet<String>,
    /// The git object and the path of each file, by its entry. The settings have none.
    files: HashMap<Option<Slug>, Vec<(String, String)>>,
}

impl<'a> Revision<'a> {
    pub fn find(store: &'a Store, revision: &str) -> Result<Self> {
        let git = |arguments: &[&str]| -> Result<String> {
            Ok(String::from_utf8_lossy(&git::run(store.root(), arguments, Stdio::null())?).into())
        };
        let tree =
            git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]);
        let tree = tree.with_context(|| {
            format!("cannot find the revision `{revision}`; in a shallow clone, fetch it first")
        })?;
        let list = |command: &[&str]| git(&[command, &["--"], &SOURCES].concat());
        let edited =
            list(&["diff", "-z", "--name-only", "--relative", "--no-renames", tree.trim()])?;
        let changed = edited + &list(&["ls-files", "-z", "--others"])?;

        let mut files: HashMap<_, Vec<_>> = HashMap::new();
        let listing = list(&["ls-tree", "-z", "-r", tree.trim()])?;
        for (header, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            let (slug, is_text) =
                (slug_of(path), path.ends_with(".toml") || path.ends_with(".json"));
            if let Some((_, object)) = header.split_once(" blob ")
                && (path == paths::CONFIG || (is_text && slug.is_some()))
            {
                files.entry(slug).or_default().push((object.to_owned(), path.to_owned()));
            }
        }
        Ok(Self { store, changed: changed.split_terminator('\0').map(Into::into).collect(), files })
    }

    /// In the order of their slugs.
    pub fn changed_entries(&self) -> Vec<Slug> {
        Vec::from_iter(BTreeSet::from_iter(self.changed.iter().filter_map(|path| slug_of(path))))
    }

    /// A folder with the settings and these entries, as they were.
    pub fn check_out(&self, slugs: &[Slug]) -> Result<TempDir> {
        let owners = slugs.iter().cloned().map(Some).chain([None]);
        let files: Vec<_> = owners.filter_map(|owner| self.files.get(&owner)).flatten().collect();
        // From a file, git can read at its own pace while we collect what it writes.
        let mut request = tempfile::tempfile()?;
        request.write_all(
            files.iter().flat_map(|file| [&file.0, "\n"]).collect::<String>().as_bytes(),
        )?;
        request.rewind()?;
        let command = ["cat-file", "--buffer", "--batch=%(objectsize)"];
        let output = git::run(self.store.root(), &command, request.into())?;

        let (mut rest, mut batch) =
            (output.as_slice(), Batch { derived: true, ..Batch::default() });
        for (_, path) in files {
            let mut size = String::new();
            rest.read_line(&mut size)?;
            let size: usize =
                size.trim().parse().with_context(|| format!("git does not have {path}"))?;
            let mut content = vec![0; size + 1];
            rest.read_exact(&mut content)?;
            content.pop();
            batch.write(path, content);
        }
        let folder = TempDir::new()?;
        Store::at(folder.path()).lock(|| {})?.commit(batch)?;
        Ok(folder)
    }
}

fn slug_of(path: &str) -> Option<Slug> {
    match path.split_once('/')? {
        (paths::PROVIDERS, name) => name.strip_suffix(".toml")?.parse().ok(),
        (paths::LEDGER | paths::BRANDS, rest) => rest.split_once('/')?.0.parse().ok(),
        _ => None,
    }
}
