use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Context, Exit};
use crate::finding::Finding;
use crate::model::words;
use crate::pipeline::Check;
use crate::store::Store;
use crate::targets::{Export, paperclip, registry};
use crate::text;

words!(Layout {
    /// Definitions, registry, ledgers, manifest and artwork, at Paperclip's paths
    Paperclip = "paperclip",
    /// servers.json, a list in the official MCP registry's format, with the reviews under `_meta`
    Registry = "registry",
});

/// Write the catalog in a consumer's layout
///
/// It refuses while `check` fails.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  catalog export paperclip ../paperclip\n  catalog export registry ../out --namespace com.example"
)]
pub struct Args {
    layout: Layout,
    #[arg(value_name = "DIR")]
    target: PathBuf,
    /// What precedes each slug in a registry's server names
    #[arg(long, value_name = "NAME", default_value = "local.catalog", value_parser = registry::namespace)]
    namespace: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, guard, out) = (context.store()?, context.guard()?, &context.out);
        let catalog = store.load();
        let mut errors = Check::new(&store, &catalog, &guard).run();
        errors.retain(Finding::fails);
        if !errors.is_empty() {
            out.findings(&errors, false);
            out.json(|| json!({"findings": errors}));
            let errors = text::count(errors.len(), "error");
            return Err(Exit::Findings
                .because(format!("nothing was exported, since `catalog check` finds {errors}")));
        }

        let target = context.lock_folder(&Store::at(&self.target))?;
        let Export { batch, providers, notes } = match self.layout {
            Layout::Paperclip => paperclip::export(&store, &catalog, &target, &context.today())?,
            Layout::Registry => registry::export(&catalog, &target, &self.namespace)?,
        };
        let (written, removed) = (batch.paths(), batch.removals.clone());
        target.commit(batch)?;
        out.line(format!(
            "Exported {} to {}.",
            text::count(providers, "provider"),
            self.target.display()
        ));
        removed
            .iter()
            .for_each(|path| out.line(format!("Removed {path}, which an earlier export wrote.")));
        notes.iter().for_each(|note| out.line(note));
        out.json(|| json!({"written": written, "removed": removed, "notes": notes}));
        Ok(Exit::Fine)
    }
}
