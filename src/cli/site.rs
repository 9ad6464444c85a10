use std::path::PathBuf;

use anyhow::Result;

use super::{Context, Document, Exit};
use crate::finding::Finding;
use crate::pipeline::{Check, Extent};
use crate::site::{self, Site};
use crate::store::Store;
use crate::store::output::{Update, Updated};
use crate::text;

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
        let catalog = store.open();
        let checked = Check::new(&catalog, &guard, Extent::CatalogAndExports).run();
        let was_there = self.target.exists();
        let target = context.lock_output(&store, &Store::at(&self.target))?;
        let update = Update::new(&target, site::TERRITORY);
        let Site { providers, awaiting } = match site::render(&catalog, &checked.findings, &update)
        {
            Ok(site) => site,
            Err(error) => {
                drop(update);
                // On Windows, the lock is a file in the folder.
                drop(target);
                let _ = (!was_there).then(|| std::fs::remove_dir(&self.target));
                let errors = [*error];
                out.findings(&errors);
                out.json(|| Document::Findings { findings: &errors });
                let why = "the site was not written, since a template is broken";
                return Err(Exit::Findings.because(why));
            }
        };
        let Updated { written, removed } = update.finish(|_| false)?;

        if !checked.broken.is_empty() {
            let broken = text::listed(&checked.broken, 10);
            out.warn(format!("these providers do not load, so they have no page: {broken}"));
        }
        let home = self.target.join(site::HOME).display().to_string();
        out.line(format!(
            "Wrote a site with {}, {awaiting} awaiting review. Open {home}",
            text::count(providers, "provider page")
        ));
        if checked.findings.iter().any(Finding::fails) {
            out.line("`catalog check` fails; the pages show why.");
        }
        out.json(|| Document::Site { home: &home, written: &written, removed: &removed });
        Ok(Exit::Fine)
    }
}
