//! An entry that starts the gate.

use std::path::Path;

use super::{Status, Verdict};
use crate::model::Slug;
use crate::store::{Catalog, MethodEntry, Store, paths};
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
pub struct Gate<'w> {
    pub slug: Option<Slug>,
    method: Option<&'w str>,
    catalog: Option<&'w str>,
    features: Vec<String>,
}

impl<'w> Gate<'w> {
    pub fn started_by(command: &'w [String]) -> Option<Self> {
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
                "-C" => gate.catalog = value,
                "--method" => gate.method = value,
                "--feature" => gate.features.extend(value.map(str::to_owned)),
                _ => {}
            }
        }
        let (["gate", slug], "catalog") = (plain.as_slice(), &*program) else {
            return None;
        };
        Some(Self { slug: slug.parse().ok(), ..gate })
    }

    /// `project` is the folder in which the gate starts.
    pub(super) fn judge<'a>(&self, catalog: &'a Catalog, project: &Path) -> Verdict<'a> {
        let Some(method) = self.method_in(catalog) else {
            let fix =
                Some("remove the entry, or name a provider and a method that exist".to_owned());
            let why = "it starts a gate for something that is not in the catalog".to_owned();
            return Verdict { fix, ..Verdict::unknown(why) };
        };
        // A config from another machine names a catalog that is not here, and cannot be compared.
        let own = match self.catalog {
            Some(path) => Some(Store::at(project.join(path))).filter(|s| s.has(paths::CONFIG)),
            None => Store::find(&git::resolved(project)),
        };
        let review = |method: MethodEntry| Some(method.records.review.as_ref()?.digest.clone());
        let is_other = own.is_some_and(|store| {
            let own = store.load_only([method.slug().clone()].into());
            self.method_in(&own).is_none_or(|theirs| review(theirs) != review(method))
        });
        let differences =
            is_other.then(|| "its gate reads a catalog with another review".to_owned());
        let mut verdict =
            Verdict::of(method, Status::Gated, Vec::from_iter(differences), &self.features);
        if is_other {
            verdict.fix =
                Some("bring that catalog up to date, or point `-C` at this one".to_owned());
        }
        verdict
    }

    fn method_in<'a>(&self, catalog: &'a Catalog) -> Option<MethodEntry<'a>> {
        let methods = catalog.entry(self.slug.as_ref()?)?.tool_methods();
        let mut named = methods.filter(|method| self.method.is_none_or(|key| *method.key == *key));
        named.next().filter(|_| named.next().is_none())
    }
}
