//! Runs every rule and compares every derived file, in one pass that is shared among threads.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::zip;

use rayon::prelude::*;

use super::generator::{Generator, OfEntry, TERRITORY};
use super::{Destination, staleness};
use crate::finding::{self, Code, Finding};
use crate::model::{Exemptions, Logo, STORE_TARGET, Slug};
use crate::net::Guard;
use crate::render::{self, Listing, registry};
use crate::review::ProviderStatus;
use crate::rules::{self, Found, Subject};
use crate::store::output::{self, File};
use crate::store::{Catalog, Entry, Neighbour, Source, paths};
use crate::targets::{self, Target};

pub struct Check<'a> {
    pub catalog: &'a Catalog<Slug>,
    pub guard: &'a Guard,
    /// The targets whose rules apply.
    pub targets: Vec<&'static dyn Target>,
    pub extent: Extent,
    /// What the rules find in the entries whose servers now answer differently. For those entries,
    /// it takes the place of what they would find in the ledger.
    pub live: BTreeMap<Slug, Vec<Finding>>,
    /// What was found beforehand, on the network.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The catalog names only some of the entries in the store.
    SomeEntries,
    Catalog,
    /// The catalog, and its exports.
    CatalogAndExports,
}

pub struct Checked {
    /// Sorted, with levels and exemptions applied.
    pub findings: Vec<Finding>,
    /// Counting the broken ones.
    pub providers: usize,
    pub broken: BTreeSet<Slug>,
    pub exemptions: BTreeMap<Slug, Source<Exemptions>>,
}

/// What is kept of one entry.
struct Kept {
    findings: Vec<Finding>,
    rendered: Option<Result<Rendered, Box<Finding>>>,
    exemptions: Option<Source<Exemptions>>,
    neighbour: Neighbour,
}

/// The paths of an entry's own files, and its part of the indexes.
type Rendered = (Vec<String>, Listing);

impl<'a> Check<'a> {
    /// An offline check.
    pub fn new(catalog: &'a Catalog<Slug>, guard: &'a Guard, extent: Extent) -> Self {
        let targets = catalog.settings().map(targets::enabled).unwrap_or_default();
        Self { catalog, guard, targets, extent, live: BTreeMap::new(), findings: Vec::new() }
    }

    pub fn run(mut self) -> Checked {
        let mut findings = std::mem::take(&mut self.findings);
        for target in self.targets.clone() {
            rayon::spawn(move || target.prepare());
        }
        let generator = Generator::new(self.catalog);
        let generator = generator.map_err(|error| findings.push(*error));
        let generator = generator.ok().filter(|_| self.catalog.can_be_rendered());

        let visit = || self.catalog.visit_in_groups(|group| self.group(group, generator.as_ref()));
        let visited = match generator.as_ref().filter(|_| self.extent != Extent::SomeEntries) {
            Some(generator) => rayon::join(|| generator.schemas(), visit).1,
            None => visit(),
        };
        let is_whole = visited.load_errors().next().is_none();
        let Catalog { entries, broken, findings: of_loading, .. } = visited;
        findings.extend(of_loading);
        let (mut rendered, mut exemptions, mut own) = (Vec::new(), BTreeMap::new(), Vec::new());
        for kept in entries {
            findings.extend(kept.findings);
            rendered.extend(kept.rendered);
            exemptions.extend(kept.exemptions.map(|file| (kept.neighbour.slug.clone(), file)));
            own.push(kept.neighbour);
        }
        let providers = broken.len() + own.iter().filter(|own| own.provider.is_some()).count();
        // A template that fails for one entry fails for most; once is enough to say so.
        let indexes = |generator| {
            (rendered.into_iter().collect::<Result<(Vec<_>, Vec<_>), _>>())
                .and_then(|(paths, listings)| self.indexes(generator, &paths, &listings, &broken))
                .unwrap_or_else(|error| vec![*error])
        };
        let (stale, collisions) =
            rayon::join(|| generator.as_ref().map(indexes), || self.collisions(own));
        findings.extend(collisions.into_iter().chain(stale.into_iter().flatten()));
        let targets = self.targets.iter().filter(|_| self.extent != Extent::SomeEntries);
        findings.extend(targets.flat_map(|target| target.check_settings(&self.catalog.config)));
        for destination in Destination::configured(self.catalog) {
            match destination {
                Err(invalid) => findings.push(*invalid),
                Ok(destination) if is_whole && self.extent == Extent::CatalogAndExports => {
                    findings
                        .extend(destination.findings(self.catalog, Code::ExportStale.rule().fix));
                }
                Ok(_) => {}
            }
        }

        rules::exemptions::apply(&self.catalog.config, &exemptions, &mut findings);
        finding::sort(&mut findings);
        Checked { findings, providers, broken, exemptions }
    }

    /// Takes each step for all of `entries` before the next.
    fn group(&self, entries: Vec<Entry>, generator: Option<&Generator>) -> Vec<Kept> {
        let statuses: Vec<_> = entries.iter().map(ProviderStatus::of).collect();
        let found = self.judge_each(&entries, &statuses);
        let generated: Vec<_> = zip(&entries, statuses)
            .map(|(entry, status)| Some(generator?.entry(entry, status.as_ref())))
            .collect();
        zip(entries, zip(found, generated))
            .map(|(entry, (found, generated))| self.keep(entry, found, generated))
            .collect()
    }

    fn keep(&self, entry: Entry, found: Found, generated: Option<OfEntry>) -> Kept {
        let Entry { slug, provider, brand, exemptions, .. } = entry;
        let mut findings = self.live.get(&slug).cloned().unwrap_or(found);
        let compare = |(files, listing): (Vec<File>, Listing)| {
            let stale = files.iter().filter_map(|file| self.staleness(file));
            findings.extend(stale.map(|finding| finding.provider(&slug)));
            (files.into_iter().map(|file| file.path).collect(), listing)
        };
        let rendered = generated.map(|generated| generated.map(compare));
        Kept { findings, rendered, exemptions, neighbour: Neighbour { slug, provider, brand } }
    }

    /// What the rules find by looking at `entry` alone.
    pub fn judge(&self, entry: &Entry) -> Vec<Finding> {
        self.judge_each(std::slice::from_ref(entry), &[ProviderStatus::of(entry)]).concat()
    }

    fn judge_each(&self, entries: &[Entry], statuses: &[Option<ProviderStatus>]) -> Vec<Found> {
        let artwork: Vec<_> = entries.iter().map(|entry| self.artwork(entry)).collect();
        let (config, guard) = (self.catalog.settings(), self.guard);
        let subjects = zip(entries, zip(statuses, &artwork)).map(|(entry, (status, artwork))| {
            Subject { entry, status: status.as_ref(), artwork, config, guard }
        });
        rules::check(self.targets.iter().filter_map(|t| t.rules()), &Vec::from_iter(subjects))
    }

    fn artwork(&self, entry: &Entry) -> rules::artwork::Files {
        let read = |(_, logo): (_, &Logo)| {
            let path = paths::artwork(&entry.slug, &logo.file);
            (logo.file.clone(), self.catalog.store.read(&path, crate::brand::MAX_BYTES))
        };
        entry.brand.iter().flat_map(|brand| brand.logos()).map(read).collect()
    }

    fn staleness(&self, file: &File) -> Option<Finding> {
        let difference = file.difference(&self.catalog.store)?;
        Some(staleness::finding(Code::GeneratedStale, &file.path, &difference, &file.content))
    }

    /// Even a partial check compares its entries with all the others.
    fn collisions(&self, mut all: Vec<Neighbour>) -> Vec<Finding> {
        // Only a store goes by patterns and brands.
        if self.targets.iter().all(|target| target.name() != STORE_TARGET) {
            return Vec::new();
        }
        if self.extent != Extent::SomeEntries {
            return rules::collisions(&all);
        }
        let own: HashSet<_> = all.iter().map(|own| own.slug.to_string()).collect();
        let store = &self.catalog.store;
        let others = store.slugs().0.into_par_iter().filter(|slug| !own.contains(&**slug));
        all.par_extend(others.map(|slug| store.neighbour(slug)));
        all.sort_by(|a, b| a.slug.cmp(&b.slug));
        let mut findings = rules::collisions(&all);
        findings.retain(|finding| finding.provider.as_ref().is_some_and(|slug| own.contains(slug)));
        findings
    }

    fn indexes(
        &self,
        generator: &Generator,
        paths: &[Vec<String>],
        listings: &[Listing],
        broken: &BTreeSet<Slug>,
    ) -> Result<Vec<Finding>, Box<Finding>> {
        if self.extent == Extent::SomeEntries {
            return Ok(self.own_index_lines(generator, listings));
        }
        let indexes = generator.indexes(listings)?;
        let wanted = indexes.iter().map(|file| &file.path).chain(paths.iter().flatten());
        let wanted: HashSet<_> = wanted.map(String::as_str).collect();
        let unwanted = TERRITORY.unwanted(&self.catalog.store, &wanted).into_iter();
        let mut findings: Vec<_> = unwanted
            .filter(|(path, _)| render::owner(path).is_none_or(|slug| !broken.contains(&slug)))
            .map(|(path, found)| staleness::finding(Code::GeneratedStale, &path, &found, &[]))
            .collect();
        // With an entry missing, the indexes differ as a matter of course.
        if broken.is_empty() {
            findings.extend(self.staleness(&TERRITORY.list_file(wanted)));
            findings.par_extend(indexes.par_iter().filter_map(|file| self.staleness(file)));
        }
        Ok(findings)
    }

    /// Whether the indexes that consumers read say the right thing of the entries being checked.
    fn own_index_lines(&self, generator: &Generator, listings: &[Listing]) -> Vec<Finding> {
        let json = output::read_text(&self.catalog.store, render::REGISTRY).unwrap_or_default();
        let lines: BTreeMap<_, _> = registry::lines_of(&json).collect();
        let mut findings = Vec::new();
        for Listing { slug, published, registry_line, .. } in listings {
            let mut stale = |path: &str| {
                let finding = Finding::new(Code::GeneratedStale, format!("{path} is out of date"));
                findings.push(finding.file(path).provider(slug));
            };
            if lines.get(&**slug).copied() != registry_line.as_deref() {
                stale(render::REGISTRY);
            }
            for (path, own_lines) in generator.own_index_lines(slug) {
                let saved = output::read_text(&self.catalog.store, &path).unwrap_or_default();
                if own_lines.iter().any(|line| saved.contains(line) != *published) {
                    stale(&path);
                }
            }
        }
        findings
    }
}
