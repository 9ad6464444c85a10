//! Brings `generated/` up to date, touching only the files that differ.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use rayon::prelude::*;

use super::generator::{Generator, TERRITORY, listed_files};
use crate::finding::Finding;
use crate::model::Slug;
use crate::render::{self, Listing};
use crate::review::ProviderStatus;
use crate::store::output::{self, Comparison, File};
use crate::store::{Batch, Catalog, Lock};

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
    write(lock, &lock.load(), Vec::new())
}

/// Generates the files of the `changed` entries, without loading any other. The others' rows are
/// read back from the indexes; where that cannot be done, everything is generated.
pub fn regenerate(lock: &Lock, changed: BTreeSet<Slug>) -> Result<Generated> {
    let catalog = lock.load_only(changed.clone());
    let generator = Generator::new(lock, &catalog).ok().filter(|_| lock.has(TERRITORY.list));
    let read = |path: &str| output::read_text(lock, path).ok();
    match generator.and_then(|generator| generator.renderer.read_back(read)) {
        Some(mut others) => {
            others.retain(|listing| !changed.contains(&listing.slug));
            write(lock, &catalog, others)
        }
        None => generate(lock),
    }
}

/// `others` stand for the entries that `catalog` was not loaded for.
fn write(lock: &Lock, catalog: &Catalog, others: Vec<Listing>) -> Result<Generated> {
    let mut report =
        Generated { errors: catalog.load_errors().cloned().collect(), ..Generated::default() };
    if catalog.can_be_rendered() {
        match plan(lock, catalog, others, &mut report) {
            Ok(batch) => lock.commit(batch)?,
            Err(error) => report.errors.push(*error),
        }
    }
    Ok(report)
}

fn plan(
    lock: &Lock,
    catalog: &Catalog,
    mut listings: Vec<Listing>,
    report: &mut Generated,
) -> Result<Batch, Box<Finding>> {
    let generator = Generator::new(lock, catalog)?;
    listings.extend(catalog.broken.iter().cloned().map(Listing::unloadable));
    let untouched: HashSet<_> = listings.iter().map(|listing| &listing.slug).collect();
    let kept = listed_files(lock, |slug| untouched.contains(slug));

    // A file that is current keeps only its path.
    let sift = |file: File| (file.path.clone(), file.difference(lock).map(|found| (file, found)));
    let rendered = catalog.entries.par_iter().map(|entry| {
        let (files, listing) = generator.entry(entry, ProviderStatus::of(entry).as_ref())?;
        Ok((files.into_iter().map(sift).collect::<Vec<_>>(), listing))
    });
    let (own, rendered): (Vec<_>, Vec<_>) = rendered.collect::<Result<_, Box<Finding>>>()?;
    let unpublished = (catalog.entries.iter().zip(&rendered))
        .filter(|(entry, listing)| entry.provider.is_some() && !listing.published);
    report.unpublished = unpublished.map(|(entry, _)| entry.slug.to_string()).collect();

    listings.extend(rendered);
    listings.sort_by(|a, b| a.slug.cmp(&b.slug));
    let indexes = generator.indexes(&listings)?.into_iter().map(sift);
    let (paths, outdated): (Vec<_>, Vec<_>) = indexes.chain(own.into_iter().flatten()).unzip();
    let wanted: HashSet<_> = paths.iter().chain(&kept).map(String::as_str).collect();
    let mut unwanted = TERRITORY.unwanted(lock, &wanted);
    unwanted.retain(|(path, _)| render::owner(path).is_none_or(|s| !catalog.broken.contains(&s)));
    let (_, list) = sift(TERRITORY.list_file(wanted));
    let outdated = list.into_iter().chain(outdated.into_iter().flatten()).collect();

    let batch = Comparison { outdated, unwanted, foreign: Vec::new() }.into_batch();
    (report.written, report.removed) = (batch.paths(), batch.removals.clone());
    Ok(batch)
}
