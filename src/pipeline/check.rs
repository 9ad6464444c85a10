//! Runs every rule and compares every generated file, in one pass that is shared among threads.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::output;
use crate::finding::{self, Code, Finding};
use crate::model::{Config, Slug};
use crate::net::Guard;
use crate::render::{self, Listing, Renderer, registry};
use crate::review::ProviderStatus;
use crate::rules::{self, Subject};
use crate::store::{Catalog, Entry, Store, paths};

pub struct Check<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub guard: &'a Guard,
    /// `catalog` holds only some of the entries in `store`.
    pub partial: bool,
    /// Entries with live observations in place of the recorded ones, for the rules to judge.
    pub live: BTreeMap<Slug, Entry>,
    /// What was found beforehand, on the network.
    pub findings: Vec<Finding>,
}

/// What one entry contributes.
struct Checked<'a> {
    findings: Vec<Finding>,
    rendered: Option<Result<Rendered<'a>, Box<Finding>>>,
}

/// The paths of an entry's own files, and its part of the indexes.
type Rendered<'a> = (Vec<String>, Listing<'a>);

impl<'a> Check<'a> {
    /// An offline check of a whole catalog.
    pub fn new(store: &'a Store, catalog: &'a Catalog, guard: &'a Guard) -> Self {
        Self { store, catalog, guard, partial: false, live: BTreeMap::new(), findings: Vec::new() }
    }

    /// Every finding, sorted, with levels and exemptions applied.
    pub fn run(mut self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut self.findings);
        findings.extend(self.catalog.findings.iter().cloned());
        let (renderer, ()) =
            rayon::join(|| super::renderer(self.store, self.catalog), rules::prepare);
        let renderer = renderer.map_err(|error| findings.push(*error));
        let renderer = renderer.ok().filter(|_| self.catalog.can_be_rendered());
        let config = self.catalog.settings();

        // One large logo can take as long as twenty entries, so no thread is dealt a long run.
        let entries = self.catalog.entries.par_iter().with_max_len(2);
        let (checked, collisions): (Vec<_>, _) = rayon::join(
            || entries.map(|entry| self.entry(entry, config, renderer.as_ref())).collect(),
            || self.collisions(),
        );
        findings.extend(collisions);
        let mut rendered = Vec::new();
        for entry in checked {
            findings.extend(entry.findings);
            rendered.extend(entry.rendered);
        }
        if let Some(renderer) = &renderer {
            // A template that fails for one entry fails for most; once is enough to say so.
            let indexes = (rendered.into_iter().collect::<Result<(Vec<_>, Vec<_>), _>>())
                .and_then(|(paths, listings)| self.indexes(renderer, &paths, &listings));
            findings.extend(indexes.unwrap_or_else(|error| vec![*error]));
        }

        rules::exemptions::apply(&self.catalog.config, &self.catalog.entries, &mut findings);
        finding::sort(&mut findings);
        findings
    }

    fn entry(
        &self,
        entry: &'a Entry,
        config: Option<&Config>,
        renderer: Option<&Renderer>,
    ) -> Checked<'a> {
        let dossier = ProviderStatus::of(entry);
        let live = self.live.get(&entry.slug);
        let live_dossier = live.and_then(ProviderStatus::of);
        let logos = entry.brand.iter().flat_map(|brand| brand.logos());
        let artwork = logos.map(|(_, logo)| {
            let path = paths::artwork(&entry.slug, &logo.file);
            (logo.file.clone(), self.store.read(&path, crate::brand::MAX_BYTES))
        });
        let mut findings = rules::check(&Subject {
            entry: live.unwrap_or(entry),
            dossier: live_dossier.as_ref().or(dossier.as_ref()),
            artwork: &artwork.collect(),
            config,
            guard: self.guard,
        });

        let rendered = renderer.map(|renderer| {
            let (files, listing) = renderer.entry(entry, dossier.as_ref())?;
            let stale = files.iter().filter_map(|file| output::staleness(self.store, file));
            findings.extend(stale.map(|finding| finding.provider(&entry.slug)));
            Ok((files.into_iter().map(|file| file.path).collect(), listing))
        });
        Checked { findings, rendered }
    }

    /// Even a partial check holds its entries against all the others.
    fn collisions(&self) -> Vec<Finding> {
        let own = &self.catalog.entries;
        if !self.partial {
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
        renderer: &Renderer,
        paths: &[Vec<String>],
        listings: &[Listing],
    ) -> Result<Vec<Finding>, Box<Finding>> {
        if self.partial {
            return Ok(self.own_index_lines(listings));
        }
        let indexes = renderer.indexes(listings, &self.catalog.broken)?;
        let all = indexes.iter().map(|file| &file.path).chain(paths.iter().flatten());
        let all: HashSet<_> = all.map(String::as_str).collect();
        let leftovers = output::leftovers(self.store, self.catalog, &all);
        let mut findings: Vec<_> = leftovers.iter().map(output::Leftover::finding).collect();
        // With an entry missing, the indexes differ as a matter of course.
        if self.catalog.broken.is_empty() {
            findings.par_extend(
                indexes.par_iter().filter_map(|file| output::staleness(self.store, file)),
            );
        }
        Ok(findings)
    }

    /// Whether the registries say the right thing of the entries that are being checked.
    fn own_index_lines(&self, listings: &[Listing]) -> Vec<Finding> {
        let [json, typescript] = [render::REGISTRY_JSON, render::REGISTRY_TS]
            .map(|path| output::read(self.store, path).unwrap_or_default());
        let lines: BTreeMap<_, _> = registry::lines_of(&json).collect();
        let mut findings = Vec::new();
        for Listing { slug, published, registry_line, .. } in listings {
            for (path, is_current) in [
                (render::REGISTRY_JSON, lines.get(&***slug).copied() == registry_line.as_deref()),
                (
                    render::REGISTRY_TS,
                    typescript.contains(&registry::import_line(slug)) == *published,
                ),
            ] {
                let stale = || Finding::new(Code::GeneratedStale, format!("{path} is out of date"));
                findings.extend((!is_current).then(|| stale().file(path).provider(slug)));
            }
        }
        findings
    }
}
