//! Brings `generated/` up to date, touching only the files that differ.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::generator::{Generator, TERRITORY};
use crate::finding::Finding;
use crate::model::Slug;
use crate::render::{self, Listing};
use crate::review::ProviderStatus;
use crate::store::output::{self, Update, Updated};
use crate::store::{Catalog, Entry, Lock};

#[derive(Default)]
pub struct Generated {
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// The providers that are not published until they are reviewed.
    pub unpublished: Vec<String>,
    /// What did not load. Those entries keep the files that they had.
    pub errors: Vec<Finding>,
}

pub fn generate(lock: &Lock) -> Result<Generated> {
    write(lock, &lock.open(), Vec::new())
}

/// Generates the files of the `changed` entries, without loading any other. The others' rows are
/// read back from the indexes; where that cannot be done, everything is generated.
pub fn regenerate(lock: &Lock, changed: BTreeSet<Slug>) -> Result<Generated> {
    let catalog = lock.open_only(changed.clone());
    let generator = Generator::new(&catalog).ok().filter(|_| lock.has(TERRITORY.list));
    let read = |path: &str| output::read_text(lock, path).ok();
    match generator.and_then(|generator| generator.renderer.read_back(read)) {
        Some(mut others) => {
            others.retain(|listing| !changed.contains(&listing.slug));
            write(lock, &catalog, others)
        }
        None => generate(lock),
    }
}

/// `listings` stand for the entries that `catalog` does not name.
fn write(lock: &Lock, catalog: &Catalog<Slug>, mut listings: Vec<Listing>) -> Result<Generated> {
    let generator = catalog.can_be_rendered().then(|| Generator::new(catalog));
    let update = Update::new(lock, TERRITORY);
    let render = |entry: Entry| {
        let generator = generator.as_ref()?.as_ref().ok()?;
        let rendered = generator.entry(&entry, ProviderStatus::of(&entry).as_ref());
        Some(rendered.map(|(files, listing)| {
            files.into_iter().for_each(|file| update.put(file));
            (entry.provider.is_some() && !listing.published, listing)
        }))
    };
    let visited = catalog.visit(render);
    let mut report =
        Generated { errors: visited.load_errors().cloned().collect(), ..Generated::default() };
    let Some(generator) = generator else { return Ok(report) };

    listings.extend(visited.broken.into_iter().map(Listing::unloadable));
    let untouched: HashSet<_> = listings.iter().map(|listing| listing.slug.clone()).collect();
    let indexes = generator.and_then(|generator| {
        for rendered in visited.entries.into_iter().flatten() {
            let (is_held_back, listing) = rendered?;
            report.unpublished.extend(is_held_back.then(|| listing.slug.to_string()));
            listings.push(listing);
        }
        listings.sort_by(|a, b| a.slug.cmp(&b.slug));
        generator.indexes(&listings)
    });
    match indexes {
        Ok(indexes) => {
            indexes.into_iter().for_each(|file| update.put(file));
            let is_kept = |path: &str| render::owner(path).is_some_and(|s| untouched.contains(&s));
            Updated { written: report.written, removed: report.removed } =
                update.finish(is_kept)?;
        }
        Err(error) => report.errors.push(*error),
    }
    Ok(report)
}
