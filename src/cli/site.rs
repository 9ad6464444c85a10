use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Context, Exit};
use crate::finding::Finding;
use crate::pipeline::{Check, Extent};
use crate::site::{self, Site};
use crate::store::Store;
use crate::text;

/// Write static pages for reviewers: a gallery, a review queue and a page for each provider
///
/// The pages work from disk with no network, and show what `check` finds. In a folder that is
/// used again, only the site's own files are replaced or deleted.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  catalog site ../catalog-site")]
pub struct Args {
    /// The folder to write the site to
    #[arg(value_name = "DIR")]
    target: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, guard, out) = (context.store()?, context.guard()?, &context.out);
        let catalog = store.load();
        let findings = Check::new(&store, &catalog, &guard, Extent::CatalogAndCopies).run();
        let Site { files, providers, awaiting } = site::render(&store, &catalog, &findings)
            .map_err(|error| {
                let errors = [*error];
                out.findings(&errors, true);
                out.json(|| json!({"findings": errors}));
                Exit::Findings.because("the site was not written, since a template is broken")
            })?;

        let target = context.lock_folder(&Store::at(&self.target))?;
        let batch = site::update(&target, files)?;
        let (written, removed) = (batch.paths(), batch.removals.clone());
        target.commit(batch)?;

        if !catalog.broken.is_empty() {
            let broken = text::listed(&catalog.broken, 10);
            out.warn(format!("these providers do not load, so they have no page: {broken}"));
        }
        let home = self.target.join(site::HOME).display().to_string();
        out.line(format!(
            "Wrote a site with {}, {awaiting} awaiting review. Open {home}",
            text::count(providers, "provider page")
        ));
        if findings.iter().any(Finding::fails) {
            out.line("`catalog check` fails; the pages show why.");
        }
        out.json(|| json!({"home": home, "written": written, "removed": removed}));
        Ok(Exit::Fine)
    }
}
