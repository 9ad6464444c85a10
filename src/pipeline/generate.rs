//! Brings `generated/` up to date, touching only the files that differ.

use std::collections::HashSet;

use anyhow::Result;
use rayon::prelude::*;

use super::output;
use crate::finding::Finding;
use crate::render::File;
use crate::review::ProviderStatus;
use crate::store::{Batch, Catalog, Lock};

#[derive(Default)]
pub struct Generated {
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// The providers that are left out of `APP_DEFINITIONS` until they are reviewed.
    pub unpublished: Vec<String>,
    /// What did not load. Those entries keep the files that they had.
    pub errors: Vec<Finding>,
}

pub fn generate(lock: &Lock) -> Result<Generated> {
    let catalog = lock.load();
    let mut report =
        Generated { errors: catalog.load_errors().cloned().collect(), ..Generated::default() };
    if catalog.can_be_rendered() {
        match plan(lock, &catalog, &mut report) {
            Ok(batch) => lock.commit(batch)?,
            Err(error) => report.errors.push(*error),
        }
    }
    Ok(report)
}

fn plan(lock: &Lock, catalog: &Catalog, report: &mut Generated) -> Result<Batch, Box<Finding>> {
    let renderer = super::renderer(lock, catalog)?;
    // A file that is current keeps only its path.
    let sift = |file: File| match output::is_current(&file, &output::read(lock, &file.path)) {
        true => (file.path, None),
        false => (file.path, Some(file.text)),
    };
    let rendered = catalog.entries.par_iter().map(|entry| {
        let (files, listing) = renderer.entry(entry, ProviderStatus::of(entry).as_ref())?;
        Ok((files.into_iter().map(sift).collect::<Vec<_>>(), listing))
    });
    let (own, listings): (Vec<_>, Vec<_>) = rendered.collect::<Result<_, Box<Finding>>>()?;

    // The registry goes first: after a kill, it is what marks the definitions as ours.
    let indexes = renderer.indexes(&listings, &catalog.broken)?;
    let files: Vec<_> = indexes.into_iter().map(sift).chain(own.into_iter().flatten()).collect();
    let paths: HashSet<_> = files.iter().map(|(path, _)| path.as_str()).collect();
    let leftovers = output::leftovers(lock, catalog, &paths).into_iter().filter(|file| file.ours);
    let batch = Batch {
        removals: leftovers.map(|file| file.path).collect(),
        writes: files
            .into_iter()
            .filter_map(|(path, text)| Some((path, text?.into_bytes())))
            .collect(),
        derived: true,
    };

    let unpublished = (catalog.entries.iter().zip(&listings))
        .filter(|(entry, listing)| entry.provider.is_some() && !listing.published);
    report.unpublished = unpublished.map(|(entry, _)| entry.slug.to_string()).collect();
    (report.written, report.removed) = (batch.paths(), batch.removals.clone());
    Ok(batch)
}
