//! A catalog in memory.

use std::collections::{BTreeMap, BTreeSet};

use super::{Source, Store};
use crate::finding::{Code, Finding};
use crate::model::{
    Availability, Brand, Config, Exemptions, Inventory, Method, MethodKey, Observation, Provider,
    Research, Review, ReviewedHints, Slug,
};

/// The settings, and an `E` for each entry.
///
/// A `Catalog<Slug>` has only named its entries. [`Catalog::visit`] loads a few at a time, and
/// gives a catalog of whatever the visitor kept. An [`Entry`] always has all of its records.
pub struct Catalog<E = Entry> {
    pub store: Store,
    pub config: Source<Config>,
    /// In the order of their slugs, and without the broken ones.
    pub entries: Vec<E>,
    /// The slugs with a file that did not load.
    pub broken: BTreeSet<Slug>,
    /// What loading found.
    pub findings: Vec<Finding>,
}

impl Catalog {
    pub fn entry(&self, slug: &str) -> Option<&Entry> {
        let at = self.entries.binary_search_by_key(&slug, |entry| &entry.slug).ok()?;
        Some(&self.entries[at])
    }
}

impl<E> Catalog<E> {
    pub fn load_errors(&self) -> impl Iterator<Item = &Finding> {
        (self.findings.iter()).filter(|finding| finding.code.stops_loading())
    }

    /// Without the settings or a whole folder, every generated file would look changed or removed.
    pub fn can_be_rendered(&self) -> bool {
        self.load_errors().all(|error| error.provider.is_some())
    }

    /// The settings, unless `config` only stands in for a file that did not load.
    pub fn settings(&self) -> Option<&Config> {
        let failed = self.load_errors().any(|error| error.file.as_ref() == Some(&self.config.path));
        (!failed).then_some(&self.config)
    }
}

/// Everything that is filed under one slug.
#[derive(Clone, Debug)]
pub struct Entry {
    pub slug: Slug,
    /// With its defaults filled in.
    pub provider: Option<Source<Provider>>,
    pub research: Option<Source<Research>>,
    pub brand: Option<Source<Brand>>,
    /// The other files in the brand folder.
    pub artwork_files: Vec<String>,
    pub exemptions: Option<Source<Exemptions>>,
    /// One of these files holds a credential, and is loaded with a stand-in in its place.
    pub is_masked: bool,
    /// Its catalog has a store, which asks more of a provider and of a review.
    pub is_for_store: bool,
    /// Boxed, since a map makes room for eleven values at once.
    pub records: BTreeMap<MethodKey, Box<Records>>,
}

/// The files of an entry that can collide with another entry's.
pub struct Neighbour {
    pub slug: Slug,
    pub provider: Option<Source<Provider>>,
    pub brand: Option<Source<Brand>>,
}

/// The ledger of one method.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub review: Option<Source<Review>>,
    pub observation: Option<Source<Observation>>,
    pub inventory: Option<Source<Inventory>>,
    pub reviewed_hints: Option<ReviewedHints>,
}

static NO_RECORDS: Records =
    Records { review: None, observation: None, inventory: None, reviewed_hints: None };

impl Entry {
    pub fn new(slug: Slug) -> Self {
        Self {
            slug,
            provider: None,
            research: None,
            brand: None,
            artwork_files: Vec::new(),
            exemptions: None,
            is_masked: false,
            is_for_store: true,
            records: BTreeMap::new(),
        }
    }

    /// Every method, in the order of the provider file.
    pub fn methods(&self) -> impl Iterator<Item = MethodEntry<'_>> {
        self.provider.iter().flat_map(move |provider| {
            let methods = provider.methods.iter().enumerate();
            methods.map(move |(index, method)| MethodEntry {
                entry: self,
                provider,
                index,
                declared: method,
                records: self.records.get(&method.key).map_or(&NO_RECORDS, Box::as_ref),
            })
        })
    }

    /// The methods that need a review.
    pub fn tool_methods(&self) -> impl Iterator<Item = MethodEntry<'_>> {
        self.methods().filter(|method| method.gives_tools())
    }

    /// The provider's name, for a row or brand that gives none of its own.
    pub fn name(&self) -> &str {
        (self.provider.as_ref()).map_or(&self.slug, |provider| &provider.name)
    }
}

/// One method, with its provider and its ledger.
#[derive(Clone, Copy)]
pub struct MethodEntry<'a> {
    pub entry: &'a Entry,
    pub provider: &'a Source<Provider>,
    pub index: usize,
    /// The method as the provider file declares it.
    pub declared: &'a Method,
    pub records: &'a Records,
}

impl<'a> MethodEntry<'a> {
    pub fn slug(&self) -> &'a Slug {
        &self.entry.slug
    }

    pub fn availability(&self) -> Availability {
        Availability::of(self.provider, self.entry.research.as_deref())
    }

    /// The observation, unless it was made at another URL than the method's.
    pub fn observation(&self) -> Option<&'a Observation> {
        let url = self.server_url.as_ref();
        (self.records.observation.as_deref())
            .filter(|seen| url.is_none_or(|url| *url == seen.server_url))
    }

    /// Whether a client has to be told to use HTTP+SSE.
    pub fn speaks_sse(&self) -> bool {
        let url = self.server_url.as_deref().or(self.server_url_template.as_deref());
        let looks_so =
            || url.and_then(|url| url.split('?').next()).is_some_and(|u| u.ends_with("/sse"));
        // A locked server refuses a probe before it shows its transport.
        match self.observation().filter(|seen| seen.sign_in.open) {
            Some(seen) => seen.deviations.iter().any(|d| d.code == Code::TransportDeprecated),
            None => self.sse || looks_so(),
        }
    }

    /// A finding at `key`, a pointer from this method's table in the provider file.
    pub fn flag(&self, code: Code, key: &str, message: impl AsRef<str>) -> Finding {
        let pointer = format!("/methods/{}/{key}", self.index);
        self.claim(self.provider.flag(code, &pointer, message))
    }

    /// Makes `finding` this method's.
    pub fn claim(&self, finding: Finding) -> Finding {
        finding.provider(self.slug()).method(&self.key)
    }

    /// The command line that applies `command` to this method.
    pub fn command(&self, command: &str) -> String {
        let starts_it = command == "refresh" && self.declared.command.is_some();
        let flag = if starts_it { " --allow-command" } else { "" };
        match self.entry.tool_methods().count() {
            1 => format!("catalog {command} {}{flag}", self.slug()),
            _ => format!("catalog {command} {} --method {}{flag}", self.slug(), self.key),
        }
    }
}

impl std::ops::Deref for MethodEntry<'_> {
    type Target = Method;

    fn deref(&self) -> &Method {
        self.declared
    }
}

impl std::fmt::Display for MethodEntry<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.slug(), self.key)
    }
}
