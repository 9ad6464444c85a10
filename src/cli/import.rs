use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Context, Document, Exit, generate};
use crate::model::words;
use crate::sources::{Import, docker, paperclip, registry};
use crate::store::{Store, paths, toml_style};
use crate::text;

words!(Layout {
    /// A Paperclip checkout: its definitions, and its ledgers and artwork if it has them
    Paperclip = "paperclip",
    /// A server.json, or a saved list in the official MCP registry's format
    Registry = "registry",
    /// A checkout of docker/mcp-registry
    Docker = "docker",
});

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  catalog import paperclip ../paperclip\n  catalog import registry servers.json\n  catalog import docker ../mcp-registry"
)]
pub struct Args {
    /// The kind of catalog to read
    layout: Layout,
    /// Its file or folder
    path: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (lock, out) = (context.lock()?, &context.out);
        let config = context.settings(&lock)?.config;
        ensure!(
            self.path.exists(),
            "cannot read {}: there is no such file or folder",
            self.path.display()
        );
        let source = Store::at(&self.path);
        let Import { mut batch, providers, settings, taken, skipped } = match self.layout {
            Layout::Paperclip => paperclip::import(&source, &config)?,
            Layout::Registry => {
                registry::read(&self.path)?.draft(&lock.open(), &context.guard()?)?
            }
            Layout::Docker => docker::read(&source)?.draft(&lock.open(), &context.guard()?)?,
        };

        // Files that are already just as they would be written are what a killed import leaves.
        let differs = |(path, content): &&(String, Vec<u8>)| {
            lock.has(path) && !lock.read(path, content.len()).is_ok_and(|saved| saved == *content)
        };
        let mut taken_paths: Vec<_> =
            batch.writes.iter().filter(differs).map(|(path, _)| path.clone()).collect();
        if batch.writes.iter().all(|(path, _)| lock.has(path)) {
            taken_paths.extend(providers.iter().map(paths::provider));
        }
        ensure!(
            taken_paths.is_empty(),
            "nothing was imported, since this catalog already has {}",
            text::listed(taken_paths, 5)
        );

        if !settings.is_empty() {
            let set = |text: String, (table, key, value): &(_, &str, _)| {
                toml_style::set(&text, *table, key, value)
            };
            batch.edit(&lock, &config, settings.iter().fold(config.text.clone(), set))?;
            batch.writes.rotate_right(1);
        }
        lock.commit(batch)?;
        generate::after_change(context, &lock, &lock.slugs().0)?;

        let parts = [text::count(providers.len(), "provider")].into_iter().chain(taken);
        out.line(format!("Imported {}.", text::listed(parts, usize::MAX)));
        skipped.iter().for_each(|what| out.line(format!("Skipped {what}.")));
        match self.layout {
            Layout::Paperclip => out.line("Next: `catalog check`. If it fails, `catalog exempt --all --reason TEXT` accepts its errors for now."),
            _ if providers.is_empty() => {}
            _ => {
                out.line("The drafts are unreviewed. Their tier is a default, and their kind of sign-in is a guess.");
                out.line("Next: `catalog refresh SLUG` observes the sign-in, and `catalog review` lists the drafts.");
            }
        }
        out.json(|| Document::Imported { providers: &providers, skipped: &skipped });
        Ok(Exit::Fine)
    }
}
