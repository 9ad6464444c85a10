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
use crate::model::{MethodKey, Slug, ToolList, ToolSource};
use crate::store::{Batch, Entry, MethodEntry};
use crate::watch::{self, Coverage, Look, Round, Watch};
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
        let (catalog, staging) = (context.open(&lock, &self.slugs)?, lock.staging());
        let refresh = async |watch: &Watch<'_>, entry: Entry| {
            let entries = [entry];
            let selection = Selection::of(context, &entries, &self.slugs, self.method.as_ref())?;
            let mut round = match &self.tools {
                Some(file) => {
                    let method = selection.only("`--tools`")?;
                    let list = ToolList { instructions: None, tools: inputs::saved_tools(file)? };
                    Round::of(method, list, ToolSource::SavedList, &watch.today)
                }
                None => selection.round(watch, &self.connecting).await?,
            };
            let mut batch = Batch::default();
            round.record(&mut batch);
            staging.add(batch)?;
            let news = round.looks.iter().filter(|(_, look)| look.is_news());
            let changed: Vec<_> = news.map(|(method, look)| Changed::of(*method, look)).collect();
            anyhow::Ok((changed, round.failures().collect::<Vec<_>>(), round.coverage()))
        };
        let visited = watching::visit(context, &catalog, &self.connecting, refresh)?;
        let mut findings: Vec<_> = visited.load_errors().cloned().collect();
        let (mut changed, mut coverage) = (Vec::new(), Coverage::default());
        for refreshed in visited.entries {
            let (own, failures, seen) = refreshed?;
            changed.extend(own);
            findings.extend(failures);
            coverage.append(seen);
        }
        staging.commit(Batch::default())?;
        if !changed.is_empty() {
            super::generate::after_change(context, &lock, changed.iter().map(|c| &c.provider))?;
        }

        for Changed { provider, method, changes } in &changed {
            out.styled(BOLD, format!("{provider}/{method}"));
            changes.iter().for_each(|change| out.line(format!("  {change}")));
        }
        findings.extend(watch::stray_variables(&environment(), &catalog));
        finding::sort(&mut findings);
        out.findings(&findings, false);
        let exit = watching::conclude(context, &coverage);
        coverage.sentences().iter().for_each(|sentence| out.line(sentence));
        out.line(match changed.len() {
            0 => "Nothing new was recorded.".to_owned(),
            n => {
                format!("Recorded changes to {}. Next: `catalog review`.", text::count(n, "method"))
            }
        });
        out.json(|| Report { changed, observed: coverage, findings: &findings });
        Ok(if findings.iter().any(Finding::fails) { Exit::Findings } else { exit })
    }
}

#[derive(Serialize)]
struct Report<'a> {
    changed: Vec<Changed>,
    observed: Coverage,
    findings: &'a [Finding],
}

#[derive(Serialize)]
struct Changed {
    provider: Slug,
    method: MethodKey,
    changes: Vec<String>,
}

impl Changed {
    fn of(method: MethodEntry, look: &Look) -> Self {
        let news = diff::news(method, look.observation.as_ref(), look.inventory.as_ref());
        let (provider, method) = (method.slug().clone(), method.key.clone());
        Self { provider, method, changes: Outline::headlines(&news) }
    }
}
