use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::console::BOLD;
use super::context::environment;
use super::inputs::Connecting;
use super::watching::{self, Selection};
use super::{Context, Exit, inputs};
use crate::change::Outline;
use crate::finding::{self, Finding};
use crate::model::{MethodKey, Slug, ToolList, ToolSource};
use crate::store::{Batch, Entry, Staging};
use crate::watch::{self, Coverage, Round, Watch};
use crate::{diff, text};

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
        // Recording takes longer than asking, so it has a thread of its own.
        let (queue, answered) = mpsc::sync_channel(4);
        let args = &self;
        let look = async move |watch: &Watch<'_>, entry: Entry| {
            let round = args.look(context, watch, &entry).await?.detached();
            queue.send((entry, round)).map_err(|_| anyhow!("the recording has stopped"))
        };
        let (visited, recorded) = thread::scope(|scope| {
            let recorder = scope.spawn(|| {
                let each = answered.into_iter().map(|(entry, round): (Entry, _)| {
                    (entry.slug.clone(), record(Round::attached(&entry, round), &staging))
                });
                each.collect::<BTreeMap<_, _>>()
            });
            (watching::visit(context, &catalog, &self.connecting, look), recorder.join())
        });
        let (visited, recorded) = (visited?, recorded.expect("a panic ends the command"));
        let mut findings: Vec<_> = visited.load_errors().cloned().collect();
        visited.entries.into_iter().collect::<Result<()>>()?;
        let (mut changed, mut coverage) = (Vec::new(), Coverage::default());
        for refreshed in recorded.into_values() {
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
        out.folded_findings(&findings);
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

    async fn look<'a>(
        &self,
        context: &Context,
        watch: &Watch<'_>,
        entry: &'a Entry,
    ) -> Result<Round<'a>> {
        let selection = Selection::of(context, entry, &self.slugs, self.method.as_ref())?;
        let Some(file) = &self.tools else { return selection.round(watch, &self.connecting).await };
        let method = selection.only("`--tools`")?;
        let list = ToolList { instructions: None, tools: inputs::saved_tools(file)? };
        Ok(Round::of(method, list, ToolSource::SavedList, &watch.today))
    }
}

/// Stages what is new, and says what changed, what failed and how much was seen.
fn record(mut round: Round, staging: &Staging) -> Result<(Vec<Changed>, Vec<Finding>, Coverage)> {
    staging.add(round.record())?;
    let changed = round.looks.iter().filter(|(_, look)| look.is_news()).map(|(method, look)| {
        let news = diff::news(*method, look.observation.as_ref(), look.inventory.as_ref());
        let (provider, method) = (method.slug().clone(), method.key.clone());
        Changed { provider, method, changes: Outline::headlines(&news) }
    });
    Ok((changed.collect(), round.failures().collect(), round.coverage()))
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
