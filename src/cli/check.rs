use std::cell::RefCell;
use std::collections::BTreeSet;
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
use crate::pipeline::{Check, Checked, Extent};
use crate::rules::online;
use crate::store::{Batch, Entry, Lock, MethodEntry, Store};
use crate::watch::{self, Audit, Coverage, LastSeen, Run, Watch};
use crate::{git, json, observe, text};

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
    observed: Option<&'a Coverage>,
}

/// What is kept of looking at one entry's servers.
struct Observed {
    slug: Slug,
    findings: Vec<Finding>,
    /// What the rules find in the live answers, if those differ from the ledger.
    live: Option<Vec<Finding>>,
    coverage: Coverage,
    evidence: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        anyhow::ensure!(
            self.online || (self.servers.is_none() && self.save.is_none()),
            "`--servers` and `--save` need `--online`"
        );
        let (store, guard) = (context.store()?, context.guard()?);
        let catalog = context.open(&store, &self.slugs)?;
        let extent =
            if self.slugs.is_empty() { Extent::CatalogAndExports } else { Extent::SomeEntries };
        let mut check = Check::new(&catalog, &guard, extent);
        let coverage = self.online.then(|| self.observe(context, &mut check)).transpose()?;
        let exit = coverage.as_ref().map_or(Exit::Fine, |seen| watching::conclude(context, seen));
        // This thread would otherwise wait, while one more started with nothing in its caches.
        let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
        let checked = check.run();
        self.report(context, &store, &checked, coverage);
        Ok(if checked.findings.iter().any(Finding::fails) { Exit::Findings } else { exit })
    }

    /// The methods of `entry` whose servers are looked at.
    fn select<'a>(&self, context: &Context, entry: &'a Entry) -> Result<Selection<'a>> {
        let mut selection = Selection::of(context, entry, &self.slugs, self.method.as_ref())?;
        let kind = |method: &MethodEntry| match Address::of(method) {
            Some(Address::Command { .. }) => Servers::Local,
            _ => Servers::Remote,
        };
        selection.methods.retain(|method| self.servers.is_none_or(|only| only == kind(method)));
        Ok(selection)
    }

    fn observe(&self, context: &Context, check: &mut Check) -> Result<Coverage> {
        let (catalog, asker) = (check.catalog, upgrade::asker(context)?);
        let saved =
            self.save.as_ref().map(|dir| context.lock_folder(&Store::at(dir))).transpose()?;
        let staging = saved.as_ref().map(Lock::staging);
        let last_seen = context.state_folder().and_then(|at| LastSeen::read(&at, context.today()));
        let last_seen = last_seen.map(RefCell::new);
        let run = if self.scheduled { Run::Scheduled } else { Run::ByHand };

        let look = async |watch: &Watch<'_>, entry: Entry| {
            let mut selection = self.select(context, &entry)?;
            let audit = Audit::of(&asker, &selection.methods).await;
            selection.methods.retain(|method| !audit.forbids(*method));
            let mut round = selection.round(watch, &self.connecting).await?;
            audit.add_gaps(&mut round);
            if let Some(staging) = &staging {
                staging.add(round.seen_records(&catalog.store)?)?;
            }
            let (mut findings, methods) = (audit.findings, selection.methods.iter());
            if let Ok(last_seen) = &last_seen {
                let max_days = catalog.config.max_unseen_days;
                findings.extend(last_seen.borrow_mut().lasting_outages(&round, max_days));
            }
            findings.extend(round.failures().chain(round.unwatched(run)));
            let expired =
                |m: &MethodEntry| online::expired_review(*m, &catalog.config, &watch.today);
            findings.extend(methods.clone().filter_map(expired));
            let reviews = methods.filter_map(|method| method.records.review.as_ref());
            anyhow::Ok(Observed {
                slug: entry.slug.clone(),
                findings,
                live: round.live_entry().map(|live| check.judge(&live)),
                coverage: round.coverage(),
                evidence: reviews.flat_map(|review| review.evidence.clone()).collect(),
            })
        };
        let visited = watching::visit(context, catalog, &self.connecting, look)?;

        let (mut coverage, mut evidence) = (Coverage::default(), Vec::new());
        for observed in visited.entries {
            let Observed { slug, findings, live, coverage: seen, evidence: links } = observed?;
            check.findings.extend(findings);
            check.live.extend(live.map(|live| (slug.clone(), live)));
            coverage.append(seen);
            evidence.push((slug, links));
        }
        staging.map_or(Ok(()), |staging| staging.commit(Batch::default()))?;
        // It may be the state folder, which is locked next.
        drop(saved);
        if !check.live.is_empty() {
            let changed = text::listed(check.live.keys(), 10);
            context.out.note(format!(
                "Live answers differ from the ledger for {changed}; `catalog refresh` records them."
            ));
        }
        let kept = last_seen.and_then(|dates| dates.into_inner().save());
        match kept.context("cannot keep the dates on which servers were last seen") {
            Ok(warnings) => coverage.warnings.extend(warnings),
            // Without the dates, an outage would pass for ever.
            Err(error) if self.scheduled => return Err(error),
            Err(error) => coverage.warnings.push(format!("{error:#}")),
        }
        check.findings.extend(watch::stray_variables(&environment(), catalog));
        if self.links {
            check.findings.extend(self.dead_evidence(context, &catalog.store, &evidence)?);
        }
        Ok(coverage)
    }

    /// Tries each link once, however many providers give it as `evidence`.
    fn dead_evidence(
        &self,
        context: &Context,
        store: &Store,
        evidence: &[(Slug, Vec<String>)],
    ) -> Result<Vec<Finding>> {
        let links = evidence.iter().flat_map(|(_, links)| links).map(String::as_str).collect();
        let dead = context.block_on(observe::dead_links(&context.client()?, links))?;
        let mut findings = Vec::new();
        for (slug, _) in
            evidence.iter().filter(|(_, own)| own.iter().any(|l| dead.contains_key(&**l)))
        {
            for entry in &store.load_only(BTreeSet::from([slug.clone()])).entries {
                let methods = self.select(context, entry)?.methods.into_iter();
                findings.extend(methods.flat_map(|method| online::dead_evidence(method, &dead)));
            }
        }
        Ok(findings)
    }

    fn report(
        &self,
        context: &Context,
        store: &Store,
        checked: &Checked,
        coverage: Option<Coverage>,
    ) {
        let (out, findings) = (&context.out, checked.findings.as_slice());
        let seen = coverage.as_ref().map(Coverage::sentences).unwrap_or_default();
        let providers = text::count(checked.providers, "provider");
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
            _ if self.all || self.slugs.len() == 1 => out.findings(findings),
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
