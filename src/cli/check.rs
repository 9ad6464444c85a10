use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::Serialize;

use super::context::environment;
use super::inputs::Connecting;
use super::watching::{self, Selection};
use super::{Context, Exit, Format, upgrade};
use crate::access::Address;
use crate::finding::{Finding, github, human, sarif};
use crate::model::{MethodKey, Slug, words};
use crate::pipeline::{Check, Extent};
use crate::rules::online;
use crate::store::{Catalog, MethodEntry, Store};
use crate::watch::{self, Audit, Coverage, Round, Run};
use crate::{git, json, observe, text};

/// Check that every provider is valid and reviewed, and that the generated files are current
///
/// Plain `check` reads only the catalog: no network and no clock, so it cannot fail overnight.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  catalog check\n  catalog check notion --online --links")]
pub struct Args {
    /// Check only these providers
    #[arg(value_name = "SLUG")]
    slugs: Vec<Slug>,
    /// Show each finding in full, where warnings and notes would only be counted
    #[arg(long)]
    all: bool,
    /// Also observe the servers, and warn about old reviews
    #[arg(long)]
    online: bool,
    /// Also try each evidence link
    #[arg(long, requires = "online")]
    links: bool,
    /// Observe only this method
    #[arg(long, value_name = "KEY", requires = "online", requires = "slugs")]
    method: Option<MethodKey>,
    /// Fail for reviewed tools that could not be listed, as the daily job must
    #[arg(long, requires = "online")]
    scheduled: bool,
    /// Observe only this kind of server
    #[arg(long, value_name = "KIND", env = "CATALOG_SERVERS", hide_short_help = true)]
    servers: Option<Servers>,
    /// Write each record that was seen to DIR, as `refresh` would write it to the catalog
    #[arg(long, value_name = "DIR", env = "CATALOG_SAVE_DIR", hide_short_help = true)]
    save: Option<PathBuf>,
    #[command(flatten)]
    connecting: Connecting,
}

words!(Servers { Remote = "remote", Local = "local" });

#[derive(Serialize)]
struct Report<'a> {
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<&'a Coverage<'a>>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        anyhow::ensure!(
            self.online || (self.servers.is_none() && self.save.is_none()),
            "`--servers` and `--save` need `--online`"
        );
        let (store, guard) = (context.store()?, context.guard()?);
        let catalog = context.load(&store, &self.slugs)?;
        let extent =
            if self.slugs.is_empty() { Extent::CatalogAndCopies } else { Extent::SomeEntries };
        let mut check = Check::new(&store, &catalog, &guard, extent);
        let round = self.online.then(|| self.observe(context, &mut check)).transpose()?;
        let exit = round.as_ref().map_or(Exit::Fine, |round| watching::conclude(context, round));
        let findings = check.run();
        self.report(context, &store, &catalog, &findings, round.as_ref());

        // Freeing thousands of entries one by one would only delay the exit.
        std::mem::forget(catalog);
        Ok(if findings.iter().any(Finding::fails) { Exit::Findings } else { exit })
    }

    fn observe<'a>(&self, context: &Context, check: &mut Check<'a>) -> Result<Round<'a>> {
        let (catalog, today) = (check.catalog, context.today());
        let mut selection = Selection::of(context, catalog, &self.slugs, self.method.as_ref())?;
        let kind = |method: &MethodEntry| match Address::of(method) {
            Some(Address::Command { .. }) => Servers::Local,
            _ => Servers::Remote,
        };
        selection.methods.retain(|method| self.servers.is_none_or(|only| only == kind(method)));
        let audit = context.block_on(Audit::of(&upgrade::asker(context)?, &selection.methods))?;
        selection.methods.retain(|method| !audit.forbids(*method));
        let mut round = selection.watch(context, &self.connecting)?;
        audit.add_gaps(&mut round);
        check.findings.extend(audit.findings);
        if let Some(folder) = &self.save {
            let records = round.seen_records(check.store)?;
            context.lock_folder(&Store::at(folder))?.commit(records)?;
        }

        check.live = round.live_entries();
        if !check.live.is_empty() {
            let changed = text::listed(check.live.keys(), 10);
            context.out.note(format!(
                "Live answers differ from the ledger for {changed}; `catalog refresh` records them."
            ));
        }
        let (findings, methods) = (&mut check.findings, &selection.methods);
        let lasting = (context.state_folder())
            .and_then(|state| round.lasting_outages(&state, &today, catalog.config.max_unseen_days))
            .context("cannot keep the dates on which servers were last seen");
        match lasting {
            Ok(lasting) => findings.extend(lasting),
            // Without the dates, an outage would pass for ever.
            Err(error) if self.scheduled => return Err(error),
            Err(error) => round.warnings.push(format!("{error:#}")),
        }
        findings.extend(round.failures());
        findings.extend(round.unwatched(if self.scheduled { Run::Scheduled } else { Run::ByHand }));
        findings.extend(watch::stray_variables(&environment(), check.store, catalog));
        findings.extend(
            methods.iter().filter_map(|a| online::expired_review(*a, &catalog.config, &today)),
        );
        if self.links {
            let reviews = methods.iter().filter_map(|method| method.records.review.as_ref());
            let links = reviews.flat_map(|review| &review.evidence).map(String::as_str).collect();
            let dead = context.block_on(observe::dead_links(&context.client()?, links))?;
            findings.extend(methods.iter().flat_map(|m| online::dead_evidence(*m, &dead)));
        }
        Ok(round)
    }

    fn report(
        &self,
        context: &Context,
        store: &Store,
        catalog: &Catalog,
        findings: &[Finding],
        round: Option<&Round>,
    ) {
        let (out, coverage) = (&context.out, round.map(Round::coverage));
        let seen = coverage.as_ref().map(Coverage::sentences).unwrap_or_default();
        let providers = catalog.entries.iter().filter(|entry| entry.provider.is_some()).count();
        let providers = text::count(providers + catalog.broken.len(), "provider");
        let checked = [format!("Checked {providers}: {}.", human::tally(findings))];
        let prefix = || git::Place::of(store.root()).prefix;
        match out.format {
            Format::Json => out.json(|| Report { findings, observed: coverage.as_ref() }),
            Format::Sarif => out.verbatim(&json::inert(&json::pretty(&sarif::render(
                findings,
                &seen,
                &prefix(),
            )))),
            Format::Github => out.verbatim(&github::render(findings, &seen, &prefix())),
            _ if self.all || self.slugs.len() == 1 => out.findings(findings, true),
            _ => out.verbatim(&human::brief(findings)),
        }
        for line in seen.iter().chain(&checked) {
            match out.format {
                Format::Sarif | Format::Github => out.note(line),
                _ => out.line(line),
            }
        }
    }
}
