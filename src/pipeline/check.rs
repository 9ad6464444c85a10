//! Runs every rule and compares every derived file, in one pass that is shared among threads.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::generator::{Generator, TERRITORY};
use super::{Copy, staleness};
use crate::finding::{self, Code, Finding};
use crate::model::{STORE_TARGET, Slug};
use crate::net::Guard;
use crate::render::{self, Listing, registry};
use crate::review::ProviderStatus;
use crate::rules::{self, Subject};
use crate::store::output::{self, File};
use crate::store::{Catalog, Entry, Store, paths};
use crate::targets::{self, Target};

pub struct Check<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub guard: &'a Guard,
    /// The targets whose rules apply.
    pub targets: Vec<&'static dyn Target>,
    pub extent: Extent,
    /// Entries with live observations in place of the recorded ones, for the rules to judge.
    pub live: BTreeMap<Slug, Entry>,
    /// What was found beforehand, on the network.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The catalog was loaded for only some of the entries in the store.
    SomeEntries,
    Catalog,
    /// The catalog, and the consumers' copies of it.
    CatalogAndCopies,
}

/// What one entry contributes.
struct Checked {
    findings: Vec<Finding>,
    rendered: Option<Result<Rendered, Box<Finding>>>,
}

/// The paths of an entry's own files, and its part of the indexes.
type Rendered = (Vec<String>, Listing);

impl<'a> Check<'a> {
    /// An offline check.
    pub fn new(store: &'a Store, catalog: &'a Catalog, guard: &'a Guard, extent: Extent) -> Self {
        let targets = catalog.settings().map(targets::enabled).unwrap_or_default();
        Self { store, catalog, guard, targets, extent, live: BTreeMap::new(), findings: Vec::new() }
    }

    /// Every finding, sorted, with levels and exemptions applied.
    pub fn run(mut self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut self.findings);
        findings.extend(self.catalog.findings.iter().cloned());
        let (generator, ()) = rayon::join(
            || Generator::new(self.store, self.catalog),
            || self.targets.iter().for_each(|target| target.prepare()),
        );
        let generator = generator.map_err(|error| findings.push(*error));
        let generator = generator.ok().filter(|_| self.catalog.can_be_rendered());

        // One large logo can take as long as twenty entries, so no thread is dealt a long run.
        let entries = self.catalog.entries.par_iter().with_max_len(2);
        let (checked, collisions): (Vec<_>, _) = rayon::join(
            || entries.map(|entry| self.entry(entry, generator.as_ref())).collect(),
            || self.collisions(),
        );
        findings.extend(collisions);
        let mut rendered = Vec::new();
        for entry in checked {
            findings.extend(entry.findings);
            rendered.extend(entry.rendered);
        }
        if let Some(generator) = &generator {
            // A template that fails for one entry fails for most; once is enough to say so.
            let indexes = (rendered.into_iter().collect::<Result<(Vec<_>, Vec<_>), _>>())
                .and_then(|(paths, listings)| self.indexes(generator, &paths, &listings));
            findings.extend(indexes.unwrap_or_else(|error| vec![*error]));
        }
        findings.extend(self.copies());

        rules::exemptions::apply(&self.catalog.config, &self.catalog.entries, &mut findings);
        finding::sort(&mut findings);
        findings
    }

    fn entry(&self, entry: &Entry, generator: Option<&Generator>) -> Checked {
        let status = ProviderStatus::of(entry);
        let live = self.live.get(&entry.slug);
        let live_status = live.and_then(ProviderStatus::of);
        let logos = entry.brand.iter().flat_map(|brand| brand.logos());
        let artwork = logos.map(|(_, logo)| {
            let path = paths::artwork(&entry.slug, &logo.file);
            (logo.file.clone(), self.store.read(&path, crate::brand::MAX_BYTES))
        });
        let subject = Subject {
            entry: live.unwrap_or(entry),
            status: live_status.as_ref().or(status.as_ref()),
            artwork: &artwork.collect(),
            config: self.catalog.settings(),
            guard: self.guard,
        };
        let mut findings = rules::RULES.check(&subject);
        findings.extend(self.targets.iter().flat_map(|target| target.check(&subject)));

        let rendered = generator.map(|generator| {
            let (files, listing) = generator.entry(entry, status.as_ref())?;
            let stale = files.iter().filter_map(|file| self.staleness(file));
            findings.extend(stale.map(|finding| finding.provider(&entry.slug)));
            Ok((files.into_iter().map(|file| file.path).collect(), listing))
        });
        Checked { findings, rendered }
    }

    fn staleness(&self, file: &File) -> Option<Finding> {
        let difference = file.difference(self.store)?;
        Some(staleness::finding(Code::GeneratedStale, &file.path, &difference, &file.content))
    }

    /// Even a partial check holds its entries against all the others.
    fn collisions(&self) -> Vec<Finding> {
        let own = &self.catalog.entries;
        // Only a store goes by patterns and brands.
        if self.targets.iter().all(|target| target.name() != STORE_TARGET) {
            return Vec::new();
        }
        if self.extent != Extent::SomeEntries {
            return rules::collisions(&own.iter().collect::<Vec<_>>());
        }
        let is_own = |slug: &str| own.iter().any(|entry| &*entry.slug == slug);
        let others = self.store.slugs().0.into_par_iter().filter(|slug| !is_own(slug));
        let others: Vec<_> = others.map(|slug| self.store.neighbour(slug)).collect();
        let mut all: Vec<_> = own.iter().chain(&others).collect();
        all.sort_by_key(|entry| &entry.slug);
        let mut findings = rules::collisions(&all);
        findings.retain(|finding| finding.provider.as_deref().is_some_and(is_own));
        findings
    }

    fn indexes(
        &self,
        generator: &Generator,
        paths: &[Vec<String>],
        listings: &[Listing],
    ) -> Result<Vec<Finding>, Box<Finding>> {
        if self.extent == Extent::SomeEntries {
            return Ok(self.own_index_lines(generator, listings));
        }
        let (indexes, broken) = (generator.indexes(listings)?, &self.catalog.broken);
        let wanted = indexes.iter().map(|file| &file.path).chain(paths.iter().flatten());
        let wanted: HashSet<_> = wanted.map(String::as_str).collect();
        let unwanted = TERRITORY.unwanted(self.store, &wanted).into_iter();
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
        let json = output::read_text(self.store, render::REGISTRY).unwrap_or_default();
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
                let saved = output::read_text(self.store, &path).unwrap_or_default();
                if own_lines.iter().any(|line| saved.contains(line) != *published) {
                    stale(&path);
                }
            }
        }
        findings
    }

    fn copies(&self) -> Vec<Finding> {
        let is_comparable =
            self.extent == Extent::CatalogAndCopies && self.catalog.load_errors().next().is_none();
        let of_copy = |copy: Result<Copy, Box<Finding>>| match copy {
            Err(invalid) => vec![*invalid],
            Ok(_) if !is_comparable => Vec::new(),
            Ok(copy) => copy.findings(self.store, self.catalog, Code::ExportStale.rule().fix),
        };
        Copy::configured(self.store, &self.catalog.config).into_iter().flat_map(of_copy).collect()
    }
}
