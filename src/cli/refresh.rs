use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::console::BOLD;
use super::inputs::Connecting;
use super::observing::{self, Targets};
use super::{Context, Exit, inputs};
use crate::model::{Inventory, MethodKey, Observation, Slug, ToolList};
use crate::render::stored;
use crate::store::Batch;
use crate::{json, text, tools};

/// Observe the servers again, and record what changed
///
/// A change is no failure here; `check` judges it. An outage records nothing, and exits 3.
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
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    #[command(flatten)]
    connecting: Connecting,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (lock, out) = (context.lock()?, &context.out);
        let catalog = context.load(&lock, &self.slugs)?;
        let errors: Vec<_> = catalog.load_errors().cloned().collect();
        out.findings(&errors, true);
        let mut targets = Targets::of(context, &catalog, &self.slugs, self.method.as_ref())?;
        let saved = self.tools.as_deref().map(inputs::saved_tools).transpose()?;
        targets.saved = saved.map(|tools| ToolList { instructions: None, tools });
        let mut round = observing::observe(context, targets, &self.connecting)?;

        let (mut batch, mut changed) = (Batch::default(), Vec::new());
        for (method, sighting) in &mut round.sightings {
            let (slug, key, mut changes) = (method.slug(), &method.key, Vec::new());
            let observation = sighting.observation.as_ref().map(|seen| {
                stored::observation(&mut batch, slug, key, seen)
                    .map(|()| sign_in_news(method.observation(), seen))
            });
            let inventory = sighting.inventory.as_ref().map(|seen| {
                let recorded = method.records.inventory.as_deref();
                stored::inventory(&mut batch, slug, key, seen).map(|()| tool_news(recorded, seen))
            });
            for recorded in observation.into_iter().chain(inventory) {
                match recorded {
                    Ok(news) => changes.extend(news),
                    Err(error) => sighting.trouble = Some(format!("{error:#}")),
                }
            }
            if !changes.is_empty() {
                changed.push((*method, changes));
            }
        }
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
        for (method, why) in round.troubles() {
            out.warn(format!("{method}: {why}"));
        }
        round.summarize(context);
        out.line(match changed.len() {
            0 => "Nothing new was recorded.".to_owned(),
            n => {
                format!("Recorded changes to {}. Next: `catalog review`.", text::count(n, "method"))
            }
        });
        out.json(|| {
            let changed = changed.iter().map(|(a, changes)| json!({"provider": a.slug(), "method": a.key, "changes": changes}));
            json!({"changed": changed.collect::<Vec<_>>(), "observed": round.to_json(), "findings": errors})
        });
        Ok(if errors.is_empty() { round.exit() } else { Exit::Findings })
    }
}

fn sign_in_news(before: Option<&Observation>, after: &Observation) -> Vec<String> {
    let Some(before) = before else {
        return vec![format!("first observation: sign-in is {}", after.sign_in.auth)];
    };
    let facts = |seen: &Observation| {
        let mut facts = json::compact(&seen.sign_in.clone().sorted());
        facts["redirects_to"] = json!(seen.redirects_to);
        facts["deviations"] = seen.deviations.iter().map(|d| d.message.as_str()).collect();
        json::compact(&facts)
    };
    let changes = json::changes(&facts(before), &facts(after));
    changes
        .iter()
        .map(|change| format!("{} {}", change.place(), text::shorten(&change.summary(), 300)))
        .collect()
}

fn tool_news(before: Option<&Inventory>, after: &Inventory) -> Vec<String> {
    let Some(before) = before else {
        return vec![format!("first list: {}", text::count(after.tools.len(), "tool"))];
    };
    let (old, new) = (tools::index(&before.tools), tools::index(&after.tools));
    let differs = |name: &&&str| {
        old.get(**name).is_some_and(|old| old.fingerprint != new[**name].fingerprint)
    };
    let groups: [(_, Vec<_>); 3] = [
        ("new", new.keys().filter(|name| !old.contains_key(**name)).collect()),
        ("changed", new.keys().filter(differs).collect()),
        ("gone", old.keys().filter(|name| !new.contains_key(**name)).collect()),
    ];
    let groups = groups.into_iter().filter(|(_, names)| !names.is_empty());
    let instructions =
        (before.instructions != after.instructions).then(|| "the instructions changed".to_owned());
    groups
        .map(|(what, names)| {
            format!("{} {what}: {}", text::count(names.len(), "tool"), text::listed(names, 8))
        })
        .chain(instructions)
        .collect()
}
