//! Goes through a catalog a few entries at a time.
//!
//! Tool lists are most of a catalog, and take several times their size once they are parsed. So a
//! command that needs every entry is shown each in turn, and keeps only what it will report.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use rayon::prelude::*;
use tokio::sync::Semaphore;

use super::entry_loader::EntryLoader;
use super::{Catalog, Entry, MethodEntry};
use crate::finding::Finding;
use crate::model::Slug;

/// How many tools the entries that are waiting on the network may hold between them.
const TOOLS_HELD: usize = 3_200;
/// A method counts as this many tools at least, which lets 128 of them wait at once.
const TOOLS_PER_METHOD: usize = 25;

/// A thread holds this many entries at once, or fewer once their tools fill a core's own cache.
const ENTRIES_IN_GROUP: usize = 20;
const TOOLS_IN_GROUP: usize = 100;

/// What came of some neighbouring entries, with what loading them found.
struct Part<T> {
    index: usize,
    kept: Vec<T>,
    broken: Vec<Slug>,
    findings: Vec<Finding>,
}

impl<T> Part<T> {
    fn new(index: usize) -> Self {
        Self { index, kept: Vec::new(), broken: Vec::new(), findings: Vec::new() }
    }
}

impl Catalog<Slug> {
    /// Gives `visitor` each entry that loads, on every core.
    pub fn visit<T: Send>(&self, visitor: impl Fn(Entry) -> T + Sync) -> Catalog<T> {
        self.visit_in_groups(|group| group.into_iter().map(&visitor).collect())
    }

    /// As [`Self::visit`], with a few small entries at a time. A long `visitor` is quicker if it
    /// takes each of its steps for all of them, since its code does not fit a processor's cache.
    pub fn visit_in_groups<T: Send>(
        &self,
        visitor: impl Fn(Vec<Entry>) -> Vec<T> + Sync,
    ) -> Catalog<T> {
        let visit = |(index, slugs): (usize, &[Slug])| {
            let (mut part, mut group) = (Part::new(index), Vec::new());
            for slug in slugs {
                group.extend(self.load_into(&mut part, slug));
                let held: usize = group.iter().flat_map(Entry::tool_methods).map(tools).sum();
                if held >= TOOLS_IN_GROUP {
                    part.kept.extend(visitor(std::mem::take(&mut group)));
                }
            }
            part.kept.extend(visitor(group));
            part
        };
        match self.entries.as_slice() {
            // One entry is not worth starting threads for.
            few @ ([] | [_]) => self.with(vec![visit((0, few))]),
            many => self.with(groups(many).enumerate().par_bridge().map(visit).collect()),
        }
    }

    /// As [`Self::visit`], for a `visitor` that mostly waits. The next entry starts as soon as there
    /// is room for it, so a slow server holds up no other.
    pub async fn visit_concurrently<T>(&self, visitor: impl AsyncFn(Entry) -> T) -> Catalog<T> {
        let room = Semaphore::new(TOOLS_HELD);
        let admitted = stream::iter(self.entries.iter().enumerate()).then(async |(index, slug)| {
            let mut part = Part::new(index);
            let entry = self.load_into(&mut part, slug);
            let methods = entry.iter().flat_map(Entry::tool_methods);
            let tools: usize = methods.map(|method| tools(method).max(TOOLS_PER_METHOD)).sum();
            (part, entry, room.acquire_many(tools.min(TOOLS_HELD) as u32).await)
        });
        let running = admitted.map(async |(mut part, entry, _room)| {
            if let Some(entry) = entry {
                part.kept.push(visitor(entry).await);
            }
            part
        });
        self.with(running.buffer_unordered(TOOLS_HELD).collect().await)
    }

    /// Holds every entry at once.
    pub fn load(&self) -> Catalog {
        self.visit(|entry| entry)
    }

    /// Holds the entries that are `wanted`.
    pub fn load_where(&self, wanted: impl Fn(&Entry) -> bool + Sync) -> Catalog {
        let Catalog { store, config, entries, broken, findings } =
            self.visit(|entry| wanted(&entry).then_some(entry));
        Catalog {
            store,
            config,
            entries: entries.into_iter().flatten().collect(),
            broken,
            findings,
        }
    }

    /// One entry, or its slug if it is broken, with what loading it found.
    pub fn load_entry(&self, slug: &Slug) -> (Result<Entry, Slug>, Vec<Finding>) {
        let (entry, findings) = EntryLoader::new(&self.store, &self.config, slug.clone()).whole();
        let is_broken = findings.iter().any(|finding| finding.code.stops_loading());
        (if is_broken { Err(entry.slug) } else { Ok(entry) }, findings)
    }

    fn load_into<T>(&self, part: &mut Part<T>, slug: &Slug) -> Option<Entry> {
        let (entry, findings) = self.load_entry(slug);
        part.findings.extend(findings);
        entry.map_err(|slug| part.broken.push(slug)).ok()
    }

    fn with<T>(&self, mut parts: Vec<Part<T>>) -> Catalog<T> {
        parts.sort_by_key(|part| part.index);
        let mut catalog = Catalog {
            store: self.store.clone(),
            config: self.config.clone(),
            entries: Vec::with_capacity(self.entries.len()),
            broken: BTreeSet::new(),
            findings: self.findings.clone(),
        };
        for part in parts {
            catalog.entries.extend(part.kept);
            catalog.broken.extend(part.broken);
            catalog.findings.extend(part.findings);
        }
        catalog
    }
}

/// The last ones are smaller, so that the threads finish together.
fn groups(mut slugs: &[Slug]) -> impl Iterator<Item = &[Slug]> {
    std::iter::from_fn(move || {
        let share = slugs.len() / (2 * rayon::current_num_threads());
        slugs.split_off(..share.clamp(1, ENTRIES_IN_GROUP))
    })
}

fn tools(method: MethodEntry) -> usize {
    method.records.inventory.as_ref().map_or(0, |list| list.tools.len())
}
