//! Goes through a catalog one entry at a time.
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

/// What came of an entry, or its slug if it is broken, with what loading it found.
type Visited<T> = (Result<T, Slug>, Vec<Finding>);

impl Catalog<Slug> {
    /// Gives `visitor` each entry that loads, on every core.
    pub fn visit<T: Send>(&self, visitor: impl Fn(Entry) -> T + Sync) -> Catalog<T> {
        let visit = |slug| {
            let (entry, findings) = self.load_entry(slug);
            (entry.map(&visitor), findings)
        };
        match self.entries.as_slice() {
            // One entry is not worth starting threads for.
            few @ ([] | [_]) => self.with(few.iter().map(visit).collect()),
            // One entry can take as long as twenty others, so no thread is dealt a run of them.
            many => self.with(many.par_iter().with_max_len(1).map(visit).collect()),
        }
    }

    /// As [`Self::visit`], for a `visitor` that mostly waits. The next entry starts as soon as there
    /// is room for it, so a slow server holds up no other.
    pub async fn visit_concurrently<T>(&self, visitor: impl AsyncFn(Entry) -> T) -> Catalog<T> {
        let room = Semaphore::new(TOOLS_HELD);
        let admitted = stream::iter(&self.entries).then(async |slug| {
            let (entry, findings) = self.load_entry(slug);
            let tools: usize = entry.iter().flat_map(Entry::tool_methods).map(weight).sum();
            (entry, findings, room.acquire_many(tools.min(TOOLS_HELD) as u32).await)
        });
        let running = admitted.enumerate().map(async |(index, (entry, findings, _room))| {
            let kept = match entry {
                Ok(entry) => Ok(visitor(entry).await),
                Err(slug) => Err(slug),
            };
            (index, (kept, findings))
        });
        let mut visited: Vec<_> = running.buffer_unordered(TOOLS_HELD).collect().await;
        visited.sort_by_key(|(index, _)| *index);
        self.with(visited.into_iter().map(|(_, visited)| visited).collect())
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
    pub fn load_entry(&self, slug: &Slug) -> Visited<Entry> {
        let (entry, findings) = EntryLoader::load(&self.store, &self.config, slug.clone());
        let is_broken = findings.iter().any(|finding| finding.code.stops_loading());
        (if is_broken { Err(entry.slug) } else { Ok(entry) }, findings)
    }

    fn with<T>(&self, visited: Vec<Visited<T>>) -> Catalog<T> {
        let mut catalog = Catalog {
            store: self.store.clone(),
            config: self.config.clone(),
            entries: Vec::with_capacity(visited.len()),
            broken: BTreeSet::new(),
            findings: self.findings.clone(),
        };
        for (kept, findings) in visited {
            match kept {
                Ok(kept) => catalog.entries.push(kept),
                Err(slug) => drop(catalog.broken.insert(slug)),
            }
            catalog.findings.extend(findings);
        }
        catalog
    }
}

fn weight(method: MethodEntry) -> usize {
    method.records.inventory.as_ref().map_or(0, |list| list.tools.len()).max(TOOLS_PER_METHOD)
}
