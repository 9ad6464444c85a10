use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{Context, Document, Exit, generate, inputs};
use crate::model::{Config, STORE_TARGET, words};
use crate::pipeline::inside_repository;
use crate::render::stored;
use crate::store::{Batch, Store, paths};
use crate::targets::Target;
use crate::{git, workflows};

/// Git must not change artwork, whose hashes are on record.
const ATTRIBUTES: &str = "brands/**/*.svg -text\nbrands/**/*.png -text\n";

words!(Ci {
    /// Workflows for the check, the diff and scheduled drift, and a CODEOWNERS example
    Github = "github",
});

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  catalog init --target claude --target codex\n  catalog init --product Paperclip\n  catalog init --ci github"
)]
pub struct Args {
    /// What the catalog will be exported to; repeat for more. Without `paperclip`, providers need no
    /// logos, categories or store text [default: paperclip]
    #[arg(long = "target", value_name = "NAME", value_parser = super::export::target())]
    targets: Vec<&'static dyn Target>,
    /// The product that offers the providers, as drafts and pages name it [default: Paperclip]
    #[arg(long, value_name = "NAME", value_parser = inputs::words)]
    product: Option<String>,
    /// Where every target is exported to. `check` then fails while an export is out of date
    #[arg(long, value_name = "DIR")]
    export: Option<String>,
    /// Also set up CI, at the root of the repository; in an existing catalog, do only that
    #[arg(long, value_name = "SERVICE")]
    ci: Option<Ci>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, mut written) = match context.store() {
            Ok(existing) if self.ci.is_some() => {
                ensure!(
                    self.targets.is_empty() && self.export.is_none(),
                    "there is a catalog here already; add `[targets.NAME]` to its catalog.toml"
                );
                let is_kept = self.product.is_none()
                    || self.product == Some(context.settings(&existing)?.config.value.product);
                ensure!(
                    is_kept,
                    "there is a catalog here already; set `product` in its catalog.toml"
                );
                (existing, Vec::new())
            }
            _ => self.start(context)?,
        };
        let mut kept = Vec::new();
        if let Some(Ci::Github) = self.ci {
            let added;
            (added, kept) = add_workflows(context, &store)?;
            written.extend(added);
        }
        context.out.json(|| Document::Started { written: &written, kept: &kept });
        Ok(Exit::Fine)
    }

    /// The new catalog, and the files that were written.
    fn start(&self, context: &Context) -> Result<(Store, Vec<String>)> {
        let store = Store::at(context.folder()?);
        let lock = context.lock_folder(&store)?;
        ensure!(!lock.has(paths::CONFIG), "there is a catalog here already");

        let mut targets: BTreeSet<_> = self.targets.iter().map(|target| target.name()).collect();
        let has_store = targets.is_empty() || targets.contains(STORE_TARGET);
        let export = self.export.as_deref().filter(|dir| inside_repository(&store, dir).is_some());
        targets.extend((targets.is_empty() && export.is_some()).then_some(STORE_TARGET));
        let mut batch = Batch::default();
        for folder in [paths::PROVIDERS, paths::LEDGER] {
            batch.write(format!("{folder}/.gitkeep"), "");
        }
        if has_store {
            batch.write(format!("{}/.gitkeep", paths::BRANDS), "");
            batch.write(".gitattributes", ATTRIBUTES);
        }
        batch.writes.retain(|(path, _)| !lock.has(path));
        let product = self.product.clone().or_else(|| has_store.then(|| Config::default().product));
        stored::config(&mut batch, product.as_deref(), &targets, export)?;
        let written = batch.paths();
        lock.commit(batch)?;
        generate::after_change(context, &lock, [])?;

        if export != self.export.as_deref() {
            context.out.warn("`check` will not compare the export, since `--export` is not a relative path inside the catalog's git repository");
        }
        context.out.line("Started a catalog. Next, one of:");
        context.out.line("  catalog ingest URL              add a provider");
        context.out.line(match has_store {
            true => "  catalog import paperclip PATH   adopt an existing catalog",
            false => "  catalog ingest FILE --all       add every server of a client's config",
        });
        Ok((store, written))
    }
}

/// The files that were written, and those that were there already, as seen from the catalog.
fn add_workflows(context: &Context, store: &Store) -> Result<(Vec<String>, Vec<String>)> {
    let (git::Place { root, prefix }, out) = (git::Place::of(store.root()), &context.out);
    let depth = prefix.matches('/').count();
    let repository = context.lock_folder(&Store::at(root))?;
    let mut batch = workflows::files(&repository, &prefix)?;
    let shown = |(path, _): &(String, _)| "../".repeat(depth) + path;
    let kept = batch.writes.extract_if(.., |(path, _)| repository.has(path));
    let kept: Vec<_> = kept.map(|file| shown(&file)).collect();
    let written: Vec<_> = batch.writes.iter().map(shown).collect();
    repository.commit(batch)?;

    written.iter().for_each(|path| out.line(format!("Wrote {path}")));
    kept.iter().for_each(|path| out.line(format!("Kept {path}, which exists already")));
    if !repository.has(".git") {
        out.warn("this is not a git repository yet, so the workflows assume that the catalog is at its root");
    }
    out.line("On GitHub:");
    out.line("  1. Set the repository variables CATALOG_BINARY_URL and CATALOG_BINARY_SHA256 as a");
    out.line("     release's notes give them, or CATALOG_GIT_URL to build `catalog` from source.");
    let owners = workflows::owners_file(&repository);
    out.line(format!("  2. Copy the example into {owners}, and require the owners' review."));
    out.line("  3. Allow GitHub Actions to create pull requests, under Settings, Actions.");
    Ok((written, kept))
}
