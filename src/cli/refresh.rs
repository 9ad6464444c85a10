use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::console::BOLD;
use super::context::environment;
use super::inputs::Connecting;
use super::watching::{self, Selection};
use super::{Context, Exit, inputs};
use crate::change::Outline;
use crate::finding::{self, Finding};
use crate::model::{MethodKey, Slug, ToolList};
use crate::store::Batch;
use crate::watch::{self, Coverage};
use crate::{diff, text};

/// Observe the servers again, and record what changed
///
/// A change does not fail this command, but may fail `check`. An outage records nothing, and exits 3. An
/// endpoint that is gone, or a credential that is refused, exits 1.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  catalog refresh\n  CATALOG_TOKEN=… catalog refresh neon --method mcp-api-key"
)]
pub struct Args {
    /// Observe only these providers
    #[arg(value_name = "SLUG")]
    slugs: Vec<Slug>,
    /// Observe only this method
    #[arg(long, value_name = "KEY", requires = "slugs")]
    method: Option<MethodKey>,
    /// Record a saved `tools/list` instead of asking the server
    #[arg(long, value_name = "FILE", conflicts_with = "fields")]
    tools: Option<PathBuf>,
    #[command(flatten)]
    connecting: Connecting,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (lock, out) = (context.lock()?, &context.out);
        let catalog = context.load(&lock, &self.slugs)?;
        let selection = Selection::of(context, &catalog, &self.slugs, self.method.as_ref())?;
        let mut round = match &self.tools {
            Some(file) => {
                let list = ToolList { instructions: None, tools: inputs::saved_tools(file)? };
                watch::from_saved_list(selection.only("`--tools`")?, list, &context.today())
            }
            None => selection.watch(context, &self.connecting)?,
        };
        let mut batch = Batch::default();
        round.record(&mut batch);
        let changed: Vec<_> = (round.looks.iter().filter(|(_, look)| look.is_news()))
            .map(|(method, look)| {
                let news = diff::news(*method, look.observation.as_ref(), look.inventory.as_ref());
                (*method, Outline::headlines(&news))
            })
            .collect();
        lock.commit(batch)?;
        if !changed.is_empty() {
            super::generate::after_change(
                context,
                &lock,
                changed.iter().map(|(method, _)| method.slug()),
            )?;
        }

        for (method, changes) in &changed {
            out.styled(BOLD, method.to_string());
            changes.iter().for_each(|change| out.line(format!("  {change}")));
        }
        let mut findings: Vec<_> = catalog.load_errors().cloned().collect();
        findings.extend(round.failures());
        findings.extend(watch::stray_variables(&environment(), &lock, &catalog));
        finding::sort(&mut findings);
        out.findings(&findings, false);
        let (exit, coverage) = (watching::conclude(context, &round), round.coverage());
        coverage.sentences().iter().for_each(|sentence| out.line(sentence));
        out.line(match changed.len() {
            0 => "Nothing new was recorded.".to_owned(),
            n => {
                format!("Recorded changes to {}. Next: `catalog review`.", text::count(n, "method"))
            }
        });
        let changed = changed.iter().map(|(method, changes)| Changed {
            provider: method.slug(),
            method: &method.key,
            changes,
        });
        out.json(|| Report { changed: changed.collect(), observed: coverage, findings: &findings });
        Ok(if findings.iter().any(Finding::fails) { Exit::Findings } else { exit })
    }
}

#[derive(Serialize)]
struct Report<'a> {
    changed: Vec<Changed<'a>>,
    observed: Coverage<'a>,
    findings: &'a [Finding],
}

#[derive(Serialize)]
struct Changed<'a> {
    provider: &'a Slug,
    method: &'a MethodKey,
    changes: &'a [String],
}
