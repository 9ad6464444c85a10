//! Loads the files of one entry, and collects what is wrong with them.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use super::credentials::{self, Authored, Committed};
use super::load::{stray, unreadable};
use super::{Entry, Source, Store, Stored, paths, versioned_json};
use crate::finding::{Code, Finding, Level};
use crate::model::{
    Config, Hints, Inventory, MAX_METHODS, MethodKey, Observation, Provider, Slug, ToolList,
};

pub(super) struct EntryLoader<'a> {
    store: &'a Store,
    config: &'a Config,
    entry: Entry,
    findings: Vec<Finding>,
    /// The methods that have one of the two tool files, which are loaded together.
    with_tools: BTreeSet<MethodKey>,
}

impl<'a> EntryLoader<'a> {
    pub fn new(store: &'a Store, config: &'a Config, slug: Slug) -> Self {
        let entry = Entry { is_for_store: config.has_store(), ..Entry::new(slug) };
        Self { store, config, entry, findings: Vec::new(), with_tools: BTreeSet::new() }
    }

    /// Loads every file that is stored under the slug.
    pub fn whole(mut self) -> (Entry, Vec<Finding>) {
        let slug = self.entry.slug.clone();
        let ledger = self.names(&format!("{}/{slug}", paths::LEDGER));
        self.provider_with_ledger(ledger);
        for name in self.names(&format!("{}/{slug}", paths::BRANDS)) {
            match name == paths::BRAND {
                true => self.entry.brand = self.authored(paths::brand(&slug)),
                false => self.entry.artwork_files.push(name),
            }
        }
        self.finish()
    }

    /// Leaves out the brand, and the records of every method that is not among `keys`.
    pub fn methods(mut self, keys: &[MethodKey]) -> (Entry, Vec<Finding>) {
        self.provider_with_ledger(paths::ledger_names(keys));
        self.finish()
    }

    fn provider_with_ledger(&mut self, mut names: Vec<String>) {
        // The exemptions come first: they say which credentials are none.
        names.sort_by_key(|name| name != paths::EXEMPTIONS);
        names.iter().for_each(|name| self.ledger_file(name));
        for key in std::mem::take(&mut self.with_tools) {
            self.tool_files(key);
        }
        self.entry.provider = self.provider();
    }

    fn finish(self) -> (Entry, Vec<Finding>) {
        let findings = self.findings.into_iter().map(|finding| finding.provider(&self.entry.slug));
        let findings = findings.collect();
        (self.entry, findings)
    }

    fn ledger_file(&mut self, name: &str) {
        let slug = self.entry.slug.clone();
        let path = format!("{}/{slug}/{name}", paths::LEDGER);
        let key = |kind| name.strip_suffix(kind)?.parse::<MethodKey>().ok();
        if name == paths::RESEARCH {
            self.entry.research = self.authored(path);
        } else if name == paths::EXEMPTIONS {
            self.entry.exemptions = self.recorded(path, Source::from_toml);
        } else if let Some(key) = key(paths::REVIEW) {
            let review = self.recorded(path, |path, text| Source::review(path, text, &slug, &key));
            self.entry.records.entry(key).or_default().review = review;
        } else if let Some(key) = key(paths::OBSERVATION) {
            let observation =
                self.text::<Observation>(&path).and_then(|text| self.json(path, &text));
            self.entry.records.entry(key).or_default().observation = observation;
        } else if let Some(key) = key(paths::INVENTORY).or_else(|| key(paths::REVIEWED_TOOLS)) {
            self.with_tools.insert(key);
        } else if !name.ends_with(".md") {
            self.findings.push(stray(path));
        }
    }

    /// Loads the tools that a method lists, and the hints that they had when they were reviewed.
    fn tool_files(&mut self, key: MethodKey) {
        let [listed_path, reviewed_path] = [paths::INVENTORY, paths::REVIEWED_TOOLS]
            .map(|kind| paths::record(&self.entry.slug, &key, kind));
        let (earlier_findings, listed) =
            (self.findings.len(), self.text::<Inventory>(&listed_path));
        let inventory = listed.as_ref().and_then(|text| self.json::<Inventory>(listed_path, text));
        let faultless =
            listed.zip(inventory.as_ref()).filter(|_| self.findings.len() == earlier_findings);
        let hints = self.text::<ToolList>(&reviewed_path).and_then(|reviewed| {
            // The two lists are the same unless a tool awaits review, and are most of a catalog.
            if let Some((listed, inventory)) = faultless
                && let Some(rest) = without_shared_list(&reviewed, &listed)
            {
                self.json::<ToolList>(reviewed_path, &rest)?;
                return Some(Hints::of_each(&inventory.tools));
            }
            Some(Hints::of_each(&self.json::<ToolList>(reviewed_path, &reviewed)?.tools))
        });
        let records = self.entry.records.entry(key).or_default();
        (records.inventory, records.reviewed_hints) = (inventory, hints);
    }

    fn provider(&mut self) -> Option<Source<Provider>> {
        let file: Source<Provider> = self.authored(paths::provider(&self.entry.slug))?;
        if file.methods.len() > MAX_METHODS {
            let message = format!("a provider can have at most {MAX_METHODS} methods");
            return self.keep(Err(file.flag(Code::FileInvalid, "/methods", message).into()));
        }
        Some(file)
    }

    fn json<T: Stored>(&mut self, path: String, text: &str) -> Option<Source<T>> {
        self.report_credentials(&path, text);
        self.keep(Source::from_json(path, text))
    }

    fn recorded<T: Stored>(
        &mut self,
        path: String,
        parse: impl FnOnce(String, String) -> Result<Source<T>, Box<Finding>>,
    ) -> Option<Source<T>> {
        let text = self.text::<T>(&path)?;
        self.report_credentials(&path, &text);
        self.keep(parse(path, text))
    }

    /// In a file that a command wrote, a credential is reported and left where it is.
    fn report_credentials(&mut self, path: &str, text: &str) {
        self.findings.extend(credentials::by_shape(path, text).into_iter().map(|c| c.finding));
    }

    fn authored<T: Authored>(&mut self, path: String) -> Option<Source<T>> {
        let text = self.text::<T>(&path)?;
        let text = self.mask(&text, credentials::by_shape(&path, &text)).unwrap_or(text);
        let mut file = self.keep(Source::<T>::from_toml(path.clone(), text))?;
        let by_place = T::prepare(&mut file);
        if let Some(masked) = self.mask(&file.text, by_place) {
            file = self.keep(Source::from_toml(path, masked))?;
            T::prepare(&mut file);
        }
        Some(file)
    }

    /// Reports each of `found`, and gives `text` without those that the team has not accepted.
    fn mask(&mut self, text: &str, found: Vec<Committed>) -> Option<String> {
        let is_accepted = |finding: &Finding| {
            let mut exemptions = self.entry.exemptions.iter().flat_map(|file| &file.exemptions);
            self.config.level(finding.code) != Some(Level::Error)
                || exemptions.any(|exemption| exemption.covers(finding))
        };
        let real: Vec<_> = found.iter().filter(|found| !is_accepted(&found.finding)).collect();
        let masked = (!real.is_empty()).then(|| credentials::masked(text, &real));
        self.entry.is_masked |= masked.is_some();
        self.findings.extend(found.into_iter().map(|found| found.finding));
        masked
    }

    fn text<T: Stored>(&mut self, path: &str) -> Option<String> {
        match self.store.read_text(path, T::MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => self.keep_readable(path, read),
        }
    }

    fn names(&mut self, folder: &str) -> Vec<String> {
        self.keep_readable(folder, self.store.list(folder)).unwrap_or_default()
    }

    fn keep_readable<T>(&mut self, path: &str, read: io::Result<T>) -> Option<T> {
        self.keep(read.map_err(|error| unreadable(path, &error).into()))
    }

    fn keep<T>(&mut self, loaded: Result<T, Box<Finding>>) -> Option<T> {
        loaded.map_err(|finding| self.findings.push(*finding)).ok()
    }
}

/// `reviewed` with an empty list of tools, if its list is that of the valid inventory `listed`.
fn without_shared_list(reviewed: &str, listed: &str) -> Option<String> {
    // As these files are written, the list comes last.
    fn split(text: &str) -> Option<(String, &str)> {
        let start = memchr::memmem::find(text.as_bytes(), b"\n  \"tools\": [")?;
        let (head, list) = text.split_at(start);
        list.ends_with("]\n}\n").then(|| (format!("{head}\n\"tools\": []}}"), list))
    }
    let (reviewed, listed) = (split(reviewed)?, split(listed)?);
    let is_shared = reviewed.1 == listed.1 && versioned_json::parse::<Inventory>(&listed.0).is_ok();
    is_shared.then_some(reviewed.0)
}
