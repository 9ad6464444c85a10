use anyhow::Result;

use super::{Context, Document, Exit};
use crate::model::Slug;
use crate::pipeline::{self, Generated};
use crate::store::Lock;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  catalog generate")]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let out = &context.out;
        let Generated { written, removed, unpublished, errors } =
            pipeline::generate(&context.lock()?)?;
        out.findings(&errors);
        out.line(match (written.len(), removed.len()) {
            (0, 0) if errors.is_empty() => "generated/ is up to date.".to_owned(),
            (written, 0) => format!("Wrote {}.", text::count(written, "file")),
            (written, removed) => {
                format!("Wrote {} and removed {removed}.", text::count(written, "file"))
            }
        });
        if !unpublished.is_empty() {
            out.line(format!("Not published until reviewed: {}.", text::listed(&unpublished, 10)));
        }
        if !errors.is_empty() {
            out.line("Whatever could not be generated keeps its old files.");
            out.line("A provider that does not load is not published.");
        }
        out.json(|| Document::Generated {
            written: &written,
            removed: &removed,
            unpublished: &unpublished,
            findings: &errors,
        });
        Ok(Exit::failing_if(!errors.is_empty()))
    }
}

/// Generates the files of the `changed` entries, as the last step of another command. That command
/// has done its work, so a broken file is only a warning.
pub fn after_change<'a>(
    context: &Context,
    lock: &Lock,
    changed: impl IntoIterator<Item = &'a Slug>,
) -> Result<()> {
    let errors = pipeline::regenerate(lock, changed.into_iter().cloned().collect())?.errors;
    if !errors.is_empty() {
        let files = text::listed(errors.iter().filter_map(|error| error.file.as_ref()), 5);
        context.out.warn(format!(
            "not everything was generated; `catalog check` shows what is wrong with {files}"
        ));
    }
    Ok(())
}
