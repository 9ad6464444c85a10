//! Loads the files of one entry, and collects what is wrong with them.

use std::io::{self, ErrorKind};

use serde::Deserialize;
use serde_json::Value;

use super::credentials::{self, Authored, Committed};
use super::load::{stray, unreadable};
use super::{Entry, Source, Store, Stored, paths, versioned_json};
use crate::finding::{Code, Finding, Level};
use crate::model::{Config, MAX_METHODS, MethodKey, Provider, ReviewedHints, Slug, ToolList};

pub(super) struct EntryLoader<'a> {
    store: &'a Store,
    config: &'a Config,
    entry: Entry,
    findings: Vec<Finding>,
}

impl<'a> EntryLoader<'a> {
    pub fn load(store: &'a Store, config: &'a Config, slug: Slug) -> (Entry, Vec<Finding>) {
        let mut loader = Self { store, config, entry: Entry::new(slug.clone()), findings: vec![] };
        loader.entry.is_for_store = config.has_store();
        // The exemptions come first: they say which credentials are none.
        let mut ledger = loader.names(&format!("{}/{slug}", paths::LEDGER));
        ledger.sort_by_key(|name| name != paths::EXEMPTIONS);
        ledger.iter().for_each(|name| loader.ledger_file(name));
        loader.entry.provider = loader.provider();
        for name in loader.names(&format!("{}/{slug}", paths::BRANDS)) {
            match name == paths::BRAND {
                true => loader.entry.brand = loader.authored(paths::brand(&slug)),
                false => loader.entry.artwork_files.push(name),
            }
        }
        let findings = loader.findings.into_iter().map(|finding| finding.provider(&slug));
        (loader.entry, findings.collect())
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
            let observation = self.recorded(path, Source::from_json);
            self.entry.records.entry(key).or_default().observation = observation;
        } else if let Some(key) = key(paths::INVENTORY) {
            let inventory = self.recorded(path, Source::from_json);
            self.entry.records.entry(key).or_default().inventory = inventory;
        } else if let Some(key) = key(paths::REVIEWED_TOOLS) {
            let hints = self.recorded(path, Hints::from_json).map(|file| file.value.by_name());
            self.entry.records.entry(key).or_default().reviewed_hints = hints;
        } else if !name.ends_with(".md") {
            self.findings.push(stray(path));
        }
    }

    fn provider(&mut self) -> Option<Source<Provider>> {
        let file: Source<Provider> = self.authored(paths::provider(&self.entry.slug))?;
        if file.methods.len() > MAX_METHODS {
            let message = format!("a provider can have at most {MAX_METHODS} methods");
            return self.keep(Err(file.flag(Code::FileInvalid, "/methods", message).into()));
        }
        Some(file)
    }

    /// A file that a command wrote. A credential in it is reported, and left where it is.
    fn recorded<T: Stored>(
        &mut self,
        path: String,
        parse: impl FnOnce(String, String) -> Result<Source<T>, Box<Finding>>,
    ) -> Option<Source<T>> {
        let text = self.text::<T>(&path)?;
        self.findings.extend(credentials::by_shape(&path, &text).into_iter().map(|c| c.finding));
        self.keep(parse(path, text))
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

/// What every command needs of the reviewed definitions. Only a review reads them whole.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hints {
    #[serde(rename = "instructions")]
    _instructions: Option<String>,
    tools: Vec<Hinted>,
}

#[derive(Deserialize)]
struct Hinted {
    name: String,
    #[serde(default)]
    annotations: Value,
}

impl Stored for Hints {
    const VERSION: u64 = ToolList::VERSION;
    const MAX_BYTES: usize = ToolList::MAX_BYTES;
}

impl Hints {
    fn from_json(path: String, text: String) -> Result<Source<Self>, Box<Finding>> {
        if let Ok(hints) = versioned_json::parse(&text) {
            return Ok(Source::unparsed(path, hints));
        }
        // A server may list a tool that has no name, and the file is none the worse for it.
        let Source { path, value, .. } = Source::<ToolList>::from_json(path, text)?;
        let tools = value.tools.iter().filter_map(|tool| Hinted::deserialize(tool).ok()).collect();
        Ok(Source::unparsed(path, Self { _instructions: None, tools }))
    }

    fn by_name(self) -> ReviewedHints {
        self.tools.into_iter().map(|tool| (tool.name, tool.annotations)).collect()
    }
}
