use anyhow::Result;
use serde_json::json;

use super::inputs::Connecting;
use super::observing::{self, Round, Targets};
use super::{Context, Exit, Format};
use crate::finding::{Finding, github, human, sarif};
use crate::model::{MethodKey, Slug};
use crate::pipeline::{Check, Extent};
use crate::rules::online;
use crate::store::{Catalog, Entry, Source, paths};
use crate::{git, json, observe, text};

/// Hold the providers against their ledgers, artwork and generated files
///
/// Plain `check` reads only the catalog: no network and no clock, so it cannot fail overnight.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  catalog check\n  catalog check notion --online --links")]
pub struct Args {
    /// Check only these providers
    #[arg(value_name = "SLUG")]
    slugs: Vec<Slug>,
    /// Also observe the servers, and warn about old reviews
    #[arg(long)]
    online: bool,
    /// Also try each evidence link
    #[arg(long, requires = "online")]
    links: bool,
    /// Observe only this method
    #[arg(long, value_name = "KEY", requires = "online", requires = "slugs")]
    method: Option<MethodKey>,
    /// Show each finding in full, without folding repeats
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    connecting: Connecting,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, guard, out) = (context.store()?, context.guard()?, &context.out);
        let catalog = context.load(&store, &self.slugs)?;
        let extent =
            if self.slugs.is_empty() { Extent::CatalogAndCopies } else { Extent::SomeEntries };
        let mut check = Check::new(&store, &catalog, &guard, extent);
        let round = self.online.then(|| self.observe(context, &catalog, &mut check)).transpose()?;
        let findings = check.run();

        match out.format {
            Format::Sarif => out.verbatim(&json::inert(&json::pretty(&sarif::render(
                &findings,
                &git::Place::of(store.root()).prefix,
            )))),
            Format::Github => {
                out.verbatim(&github::render(&findings, &git::Place::of(store.root()).prefix))
            }
            _ => out.findings(&findings, self.all || self.slugs.len() == 1),
        }
        round.iter().for_each(|round| round.summarize(context));
        let providers = catalog.entries.iter().filter(|entry| entry.provider.is_some()).count();
        let providers = text::count(providers + catalog.broken.len(), "provider");
        let summary = format!("Checked {providers}: {}.", human::tally(&findings));
        match out.format {
            Format::Sarif | Format::Github => out.note(summary),
            _ => out.line(summary),
        }
        out.json(|| match &round {
            Some(round) => json!({"findings": findings, "observed": round.to_json()}),
            None => json!({"findings": findings}),
        });

        let exit = match round {
            _ if findings.iter().any(Finding::fails) => Exit::Findings,
            Some(round) => round.exit(),
            None => Exit::Fine,
        };
        // Freeing thousands of entries one by one would only delay the exit.
        std::mem::forget(catalog);
        Ok(exit)
    }

    fn observe<'a>(
        &self,
        context: &Context,
        catalog: &'a Catalog,
        check: &mut Check,
    ) -> Result<Round<'a>> {
        let targets = Targets::of(context, catalog, &self.slugs, self.method.as_ref())?;
        let methods = targets.methods.clone();
        let round = observing::observe(context, targets, &self.connecting)?;
        for (method, sighting) in &round.sightings {
            if sighting.observation.is_none() && sighting.inventory.is_none() {
                continue;
            }
            let (slug, key) = (method.slug(), &method.key);
            let entry: &mut Entry =
                check.live.entry(slug.clone()).or_insert_with(|| method.entry.clone());
            let records = entry.records.entry(key.clone()).or_default();
            if let Some(seen) = sighting.observation.clone() {
                records.observation =
                    Some(Source::unparsed(paths::record(slug, key, paths::OBSERVATION), seen));
            }
            if let Some(seen) = sighting.inventory.clone() {
                records.inventory =
                    Some(Source::unparsed(paths::record(slug, key, paths::INVENTORY), seen));
            }
        }
        if !check.live.is_empty() {
            let changed = text::listed(check.live.keys(), 10);
            context.out.note(format!(
                "Live answers differ from the ledger for {changed}; `catalog refresh` records them."
            ));
        }
        check
            .findings
            .extend(round.troubles().map(|(method, why)| online::unreachable(method, &why)));

        let today = context.today();
        check.findings.extend(
            methods.iter().filter_map(|a| online::expired_review(*a, &catalog.config, &today)),
        );
        if self.links {
            let reviews = methods.iter().filter_map(|method| method.records.review.as_ref());
            let links = reviews.flat_map(|review| &review.evidence).map(String::as_str).collect();
            let dead = context.block_on(observe::dead_links(&context.client()?, links))?;
            check
                .findings
                .extend(methods.iter().flat_map(|method| online::dead_evidence(*method, &dead)));
        }
        Ok(round)
    }
}
