//! An entry that starts the gate.

use std::path::Path;

use super::files;
use super::likeness::Likeness;
use crate::model::Slug;
use crate::store::{Entry, MethodEntry, Store, paths};
use crate::{git, process};

/// The gate's flags that take no value.
const SWITCHES: [&str; 7] = [
    "--allow-command",
    "--insecure-no-auth",
    "--no-prompts",
    "--no-self-approval",
    "--shared-key",
    "--yes",
    "-y",
];

#[derive(Default)]
pub struct Gate {
    pub slug: Option<Slug>,
    method: Option<String>,
    catalog: Option<String>,
    pub(super) features: Vec<String>,
}

impl Gate {
    pub fn started_by(command: &[String]) -> Option<Self> {
        let mut words = command.iter().map(String::as_str);
        let program = process::name(words.next()?);
        let (mut gate, mut plain) = (Self::default(), Vec::new());
        while let Some(word) = words.next() {
            let (flag, value) = match word.split_once('=') {
                _ if SWITCHES.contains(&word) => continue,
                _ if !word.starts_with('-') => ("", Some(word)),
                Some((flag, value)) => (flag, Some(value)),
                None => (word, words.next()),
            };
            match flag {
                "" => plain.extend(value),
                "-C" => gate.catalog = value.map(str::to_owned),
                "--method" => gate.method = value.map(str::to_owned),
                "--feature" => gate.features.extend(value.map(str::to_owned)),
                _ => {}
            }
        }
        let (["gate", slug], "catalog") = (plain.as_slice(), &*program) else {
            return None;
        };
        Some(Self { slug: slug.parse().ok(), ..gate })
    }

    /// `None` unless this gate, which the config `file` starts, serves `method` of `catalog`.
    pub(super) fn likeness(
        &self,
        method: MethodEntry,
        catalog: &Store,
        file: &Path,
    ) -> Option<Likeness> {
        self.slug.as_ref().filter(|slug| *slug == method.slug())?;
        self.method_in(method.entry).filter(|served| served.key == method.key)?;
        // A config from another machine names a catalog that is not here, and cannot be compared.
        let project = files::project_of(file);
        let own = match &self.catalog {
            Some(path) => Some(Store::at(project.join(path))).filter(|s| s.has(paths::CONFIG)),
            None => Store::find(&git::resolved(project)),
        };
        let other = own.filter(|own| git::resolved(own.root()) != git::resolved(catalog.root()));
        let review = |method: MethodEntry| Some(method.records.review.as_ref()?.digest.clone());
        let is_reviewed_otherwise = other.is_some_and(|store| {
            let theirs = store.load_only([method.slug().clone()].into()).entries.pop();
            let theirs = theirs.as_ref().and_then(|entry| self.method_in(entry));
            theirs.is_none_or(|theirs| review(theirs) != review(method))
        });
        let why = is_reviewed_otherwise.then_some("its gate reads a catalog with another review");
        Some(Likeness { differences: Vec::from_iter(why.map(str::to_owned)), ..Likeness::GATED })
    }

    fn method_in<'a>(&self, entry: &'a Entry) -> Option<MethodEntry<'a>> {
        let is_named = |m: &MethodEntry| self.method.as_deref().is_none_or(|key| *m.key == *key);
        let mut named = entry.tool_methods().filter(is_named);
        named.next().filter(|_| named.next().is_none())
    }
}
