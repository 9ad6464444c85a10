//! Reads a catalog strictly. A broken file becomes a finding, and hides no other provider.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};

use super::entry_loader::EntryLoader;
use super::{Catalog, Entry, Neighbour, Source, Store, Stored, credentials, paths};
use crate::finding::{Code, Finding};
use crate::model::{Config, MethodKey, Provider, RuleLevel, Slug, ToolList};

const MAX_TEMPLATE_BYTES: usize = 4 << 20;

type Loaded<T> = Result<Option<Source<T>>, Box<Finding>>;

impl Store {
    /// Loads the settings, and names every entry.
    pub fn open(&self) -> Catalog<Slug> {
        let mut catalog = self.open_only(BTreeSet::new());
        let (slugs, findings) = catalog.store.slugs();
        catalog.entries.extend(slugs);
        catalog.findings.extend(findings);
        catalog
    }

    /// Loads the settings, and names these entries.
    pub fn open_only(&self, slugs: BTreeSet<Slug>) -> Catalog<Slug> {
        let (store, (config, findings)) = (self.for_one_pass(), self.config());
        Catalog { store, config, entries: Vec::from_iter(slugs), broken: BTreeSet::new(), findings }
    }

    /// Loads the settings and these entries.
    pub fn load_only(&self, slugs: BTreeSet<Slug>) -> Catalog {
        self.open_only(slugs).load()
    }

    /// Loads as much of an entry as decides whether the methods `keys` may be used. It fails with
    /// the first of those files that does not load.
    pub fn load_methods(&self, slug: &Slug, keys: &[MethodKey]) -> Result<Entry, Box<Finding>> {
        if !self.has(paths::CONFIG) {
            return Err(unreadable(paths::CONFIG, &ErrorKind::NotFound.into()).into());
        }
        let (config, of_config) = self.config();
        let (entry, of_entry) = EntryLoader::new(self, &config, slug.clone()).methods(keys);
        let mut findings = of_config.into_iter().chain(of_entry);
        findings.find(|found| found.code.stops_loading()).map_or(Ok(entry), |e| Err(e.into()))
    }

    /// Every slug that has a provider, ledger or brand, with findings for names that are none.
    pub fn slugs(&self) -> (BTreeSet<Slug>, Vec<Finding>) {
        let (mut slugs, mut findings) = (BTreeSet::new(), Vec::new());
        for folder in [paths::PROVIDERS, paths::LEDGER, paths::BRANDS] {
            let names = self.list(folder).unwrap_or_else(|error| {
                findings.push(unreadable(folder, &error));
                Vec::new()
            });
            for name in names {
                let path = || format!("{folder}/{name}");
                let stem = match folder {
                    paths::PROVIDERS => name.strip_suffix(".toml"),
                    _ => Some(name.as_str()),
                };
                match stem.map(|stem| (stem, stem.parse::<Slug>())) {
                    Some((_, Ok(slug))) => drop(slugs.insert(slug)),
                    _ if name.ends_with(".md") || paths::is_notice(&name) => {}
                    Some((stem, Err(problem)))
                        if folder == paths::PROVIDERS || self.root.join(path()).is_dir() =>
                    {
                        let finding = Finding::new(Code::SlugInvalid, problem).file(path());
                        findings.push(finding.provider(stem));
                    }
                    _ => findings.push(stray(path())),
                }
            }
        }
        (slugs, findings)
    }

    fn config(&self) -> (Source<Config>, Vec<Finding>) {
        let fallback = |config| Source::unparsed(paths::CONFIG.to_owned(), config);
        let config = match self.toml::<Config>(paths::CONFIG.to_owned()) {
            Ok(config) => config.unwrap_or_else(|| fallback(Config::default())),
            Err(finding) => {
                // Its targets are unknown, so no provider is held to their demands.
                let config = Config { targets: Some([].into()), ..Config::default() };
                return (fallback(config), vec![*finding]);
            }
        };
        let lowered = (config.rules.iter())
            .filter(|(code, level)| code.is_binding() && **level != RuleLevel::Error)
            .map(|(code, _)| {
                let message = format!("`{code}` cannot be lowered");
                let finding = config.flag(Code::FileInvalid, &format!("/rules/{code}"), message);
                finding.help("remove the line")
            });
        let committed = credentials::by_shape(&config.path, &config.text).into_iter();
        let findings = lowered.chain(committed.map(|found| found.finding)).collect();
        (config, findings)
    }

    /// A provider file alone, for its name and its patterns. `None` if it does not load.
    pub fn provider(&self, slug: &Slug) -> Option<Source<Provider>> {
        self.toml(paths::provider(slug)).ok().flatten()
    }

    /// A file that does not load is left out.
    pub fn neighbour(&self, slug: Slug) -> Neighbour {
        let brand = self.toml(paths::brand(&slug)).ok().flatten();
        Neighbour { provider: self.provider(&slug), brand, slug }
    }

    pub(super) fn find_abandoned_ledgers(&self) -> Vec<Entry> {
        let providers = self.list(paths::PROVIDERS).unwrap_or_default();
        let mut ledgers = self.list(paths::LEDGER).unwrap_or_default();
        ledgers.retain(|name| providers.binary_search(&format!("{name}.toml")).is_err());
        self.load_only(ledgers.iter().filter_map(|name| name.parse().ok()).collect()).entries
    }

    /// The tool definitions as last reviewed, which show a reviewer what has changed.
    pub fn reviewed_tools(&self, slug: &Slug, key: &MethodKey) -> Result<ToolList, Box<Finding>> {
        let path = paths::record(slug, key, paths::REVIEWED_TOOLS);
        let text = if_present(&path, self.read_text(&path, ToolList::MAX_BYTES))?;
        let loaded = text.map(|text| Source::from_json(path, &text)).transpose()?;
        Ok(loaded.map_or_else(ToolList::default, |source| source.value))
    }

    /// The catalog's own templates, by name.
    pub fn templates(&self) -> Result<BTreeMap<String, String>, Box<Finding>> {
        let failed = |path: &str, error| Box::new(unreadable(path, &error));
        let names = (self.list(paths::TEMPLATES)).map_err(|e| failed(paths::TEMPLATES, e))?;
        let read = |name: String| {
            let path = format!("{}/{name}", paths::TEMPLATES);
            let text = (self.read_text(&path, MAX_TEMPLATE_BYTES)).map_err(|e| failed(&path, e))?;
            Ok((name, text))
        };
        let templates = names.into_iter().filter(|name| name.ends_with(".jinja"));
        templates.map(read).collect()
    }

    fn toml<T: Stored>(&self, path: String) -> Loaded<T> {
        let text = if_present(&path, self.read_text(&path, T::MAX_BYTES))?;
        text.map(|text| Source::from_toml(path, text)).transpose()
    }
}

fn if_present<T>(path: &str, read: io::Result<T>) -> Result<Option<T>, Box<Finding>> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(|e| Box::new(unreadable(path, &e))),
    }
}

pub(super) fn unreadable(path: &str, error: &io::Error) -> Finding {
    Finding::new(Code::FileUnreadable, format!("cannot read {path}: {error}")).file(path)
}

pub(super) fn stray(path: String) -> Finding {
    let message = format!("{path} is not a file that the catalog reads");
    Finding::new(Code::FileStray, message).about(&path).file(path)
}
