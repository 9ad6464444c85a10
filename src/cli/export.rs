use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::{Context, Exit};
use crate::finding::{self, Code, Finding};
use crate::git::resolved;
use crate::model::{Slug, TargetSettings};
use crate::pipeline::{Check, Destination, Extent};
use crate::store::{Catalog, Store};
use crate::targets::{self, Audience, Target};
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog export claude ..
  catalog export codex .. --direct
  catalog export claude ../admin --managed
  catalog export paperclip ../paperclip
  catalog export registry ../out --namespace com.example
  catalog export --check")]
pub struct Args {
    /// What to export to [default: every target that has an `export` setting]
    #[arg(value_parser = target())]
    target: Option<&'static dyn Target>,
    /// The folder to write to
    #[arg(value_name = "DIR")]
    destination: Option<PathBuf>,
    /// Write nothing, and exit 1 if the exported files are out of date
    #[arg(long)]
    check: bool,
    /// What precedes each slug in a registry's server names [default: local.catalog]
    #[arg(long, value_name = "NAME", requires = "destination")]
    namespace: Option<String>,
    /// Have a client connect by itself, under its own rules, instead of starting the gate
    #[arg(long, requires = "destination")]
    direct: bool,
    /// Write a client's allow-list for administrators, instead of a project's files
    #[arg(long, requires = "destination")]
    managed: bool,
    /// Where a client's gates find the catalog [default: the path from DIR to it]
    #[arg(long, value_name = "PATH", requires = "destination", conflicts_with = "direct")]
    catalog_path: Option<String>,
}

pub fn target() -> impl TypedValueParser<Value = &'static dyn Target> {
    let names = targets::ALL.iter().map(|t| PossibleValue::new(t.name()).help(t.summary()));
    PossibleValuesParser::new(names).map(|name| targets::named(&name).expect("it is one of them"))
}

#[derive(Default, Serialize)]
struct Exported {
    written: Vec<String>,
    removed: Vec<String>,
    notes: Vec<String>,
    findings: Vec<Finding>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, guard, out) = (context.store()?, context.guard()?, &context.out);
        let catalog = store.open();
        let destinations = self.destinations(&catalog)?;
        let mut check = Check::new(&catalog, &guard, Extent::Catalog);
        for destination in &destinations {
            check.targets.retain(|known| known.name() != destination.target.name());
            check.targets.push(destination.target);
        }
        let mut report = Exported { findings: check.run().findings, ..Exported::default() };
        report.findings.retain(Finding::fails);
        // To stop here would leave the target with an export that says nothing of the failure.
        for failure in report.findings.extract_if(.., |finding| finding.code == Code::ProofFailed) {
            let owner = failure.owner().unwrap_or_default();
            out.warn(format!(
                "{owner} is exported although its live proof failed: {}",
                failure.message
            ));
        }
        if !report.findings.is_empty() {
            out.folded_findings(&report.findings);
            out.json(|| &report);
            let errors = text::count(report.findings.len(), "error");
            return Err(Exit::Findings
                .because(format!("nothing was exported, because of the {errors} above")));
        }
        let unset = "name a target and a folder, or set `export` under `[targets.NAME]`";
        ensure!(!destinations.is_empty(), "there is nothing to export: {unset} in catalog.toml");

        for destination in &destinations {
            match self.check {
                true => compare(context, destination, &catalog, &mut report)?,
                false => write(context, destination, &catalog, &mut report)?,
            }
        }
        out.json(|| &report);
        Ok(Exit::failing_if(!report.findings.is_empty()))
    }

    /// A setting that is not valid is left for `check` to report.
    fn destinations(&self, catalog: &Catalog<Slug>) -> Result<Vec<Destination>> {
        let (Some(target), Some(folder)) = (self.target, &self.destination) else {
            let destinations = Destination::configured(catalog).into_iter().flatten();
            let is_named = |destination: &Destination| {
                self.target.is_none_or(|t| t.name() == destination.target.name())
            };
            return Ok(destinations.filter(is_named).collect());
        };
        let listed = catalog.config.targets.as_ref().and_then(|all| all.get(target.name()));
        let (listed, shown) = (listed.cloned().unwrap_or_default(), folder.display().to_string());
        // A client starts the servers of a home folder's config in whichever project is open.
        let is_home = etcetera::home_dir().is_ok_and(|home| resolved(&home) == resolved(folder));
        let from_anywhere = (is_home && target.is_client())
            .then(|| resolved(catalog.store.root()).display().to_string());
        let settings = TargetSettings {
            export: listed.export,
            namespace: self.namespace.clone().or(listed.namespace),
            managed: self.managed.then(|| shown.clone()),
            direct: self.direct || listed.direct,
            catalog_path: self.catalog_path.clone().or(listed.catalog_path).or(from_anywhere),
        };
        target.validate(&settings).map_err(|why| anyhow!(why)).context("an option is refused")?;
        let audience = if self.managed { Audience::Administrator } else { Audience::Project };
        Ok(vec![Destination { target, settings, audience, folder: Store::at(folder), shown }])
    }
}

fn compare(
    context: &Context,
    destination: &Destination,
    catalog: &Catalog<Slug>,
    report: &mut Exported,
) -> Result<()> {
    let mut findings = destination.findings(catalog, "run the same export without `--check`");
    finding::sort(&mut findings);
    context.out.folded_findings(&findings);
    let (folder, files) = (&destination.shown, text::count(findings.len(), "file"));
    context.out.line(match findings.is_empty() {
        true => format!("The export in `{folder}` is up to date."),
        false => format!("The export in `{folder}` differs in {files}."),
    });
    report.findings.extend(findings);
    Ok(())
}

fn write(
    context: &Context,
    destination: &Destination,
    catalog: &Catalog<Slug>,
    report: &mut Exported,
) -> Result<()> {
    let (folder, out) = (context.lock_output(&catalog.store, &destination.folder)?, &context.out);
    let compared = destination.compare(catalog)?;
    ensure!(
        compared.comparison.foreign.is_empty(),
        "{}/{} was not written by an export; move it, or name another folder",
        destination.shown,
        text::listed(&compared.comparison.foreign, 5)
    );
    let batch = compared.comparison.into_batch();
    let (written, removed) = (batch.paths(), batch.removals.clone());
    folder.commit(batch)?;
    let providers = text::count(compared.providers, "provider");
    out.line(format!("Exported {providers} to `{}`.", destination.shown));
    removed.iter().for_each(|p| out.line(format!("Removed {p}, which an earlier export wrote.")));
    compared.notes.iter().for_each(|note| out.line(note));
    report.written.extend(written);
    report.removed.extend(removed);
    report.notes.extend(compared.notes);
    Ok(())
}
