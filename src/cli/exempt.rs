use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::{Context, Document, Exit, generate, inputs};
use crate::finding::{Code, Finding};
use crate::model::{Exemption, Exemptions, Slug};
use crate::pipeline::{Check, Checked, Extent};
use crate::render::stored;
use crate::rules::exemptions::unused_index;
use crate::store::{Batch, Source, Store, toml_style};
use crate::{json, text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).args(["code", "all", "prune"]))]
#[command(after_help = "Examples:
  catalog exempt --all --reason 'Present when the catalog was adopted.'
  catalog exempt tier-differs sentry --reason 'The tier is being reassessed.'")]
pub struct Args {
    /// The code of the finding, such as tier-differs
    #[arg(requires = "slug")]
    code: Option<Code>,
    /// The provider that has the finding
    slug: Option<Slug>,
    /// Exempt every error that can be exempted
    #[arg(long)]
    all: bool,
    /// Remove the exemptions that match nothing
    #[arg(long)]
    prune: bool,
    /// Why this is acceptable for now
    #[arg(long, value_name = "TEXT", conflicts_with = "prune", value_parser = inputs::words)]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (lock, guard, out) = (context.lock()?, context.guard()?, &context.out);
        if let Some(code) = self.code {
            ensure!(
                code.is_exemptable(),
                "`{code}` cannot be exempted; `catalog explain {code}` says how to fix it"
            );
        }
        let catalog = context.open(&lock, self.slug.as_slice())?;
        let extent = if self.slug.is_some() { Extent::SomeEntries } else { Extent::Catalog };
        let Checked { findings, exemptions: files, broken, .. } =
            Check::new(&catalog, &guard, extent).run();
        if self.prune {
            let (batch, pruned) = prune(&lock, &files, &findings)?;
            lock.commit(batch)?;
            generate::after_change(context, &lock, files.keys())?;
            out.line(format!("Removed {}.", text::count(pruned, "unused exemption")));
            out.json(|| Document::Pruned { removed: pruned });
            return Ok(Exit::Fine);
        }

        // The exemptions of a provider that does not load may be the very file that is broken.
        let owner = |finding: &Finding| {
            let slug = finding.provider.as_ref()?.parse::<Slug>().ok()?;
            (catalog.entries.binary_search(&slug).is_ok() && !broken.contains(&slug))
                .then_some(slug)
        };
        let (mut chosen, remaining): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| {
            // Accepting a credential lets it be copied, so each is accepted by name or not at all.
            let is_routine = finding.fails() && !finding.holds_credential();
            let wanted =
                self.code.map_or(is_routine, |code| finding.code == code && !finding.exempt);
            wanted && finding.code.is_exemptable() && owner(finding).is_some()
        });
        if let (Some(code), Some(slug)) = (self.code, &self.slug) {
            ensure!(broken.is_empty(), "`{slug}` does not load; `catalog check {slug}` says why");
            ensure!(!chosen.is_empty(), "`{slug}` has no `{code}` finding to exempt");
        }
        let reason = match self.reason {
            Some(reason) => reason,
            None if out.can_ask() => out.ask("Why is this acceptable", inputs::words)?,
            None => anyhow::bail!("an exemption needs a `--reason`"),
        };

        chosen.sort_by_key(|finding| &finding.provider);
        let (mut batch, mut changed, today) = (Batch::default(), Vec::new(), context.today());
        for group in chosen.chunk_by(|a, b| a.provider == b.provider) {
            let distinct: BTreeSet<_> =
                group.iter().map(|f| (f.code, f.method.clone(), f.subject.clone())).collect();
            let exemptions = distinct.into_iter().map(|(code, method, subject)| Exemption {
                code,
                method,
                subject,
                reason: reason.clone(),
                date: today.clone(),
            });
            let slug = owner(group[0]).expect("only such findings were chosen");
            record(&mut batch, &lock, &slug, files.get(&slug), exemptions.collect())?;
            changed.push(slug);
        }
        lock.commit(batch)?;
        generate::after_change(context, &lock, &changed)?;

        for finding @ Finding { code, message, .. } in &chosen {
            out.line(format!("  {} [{code}]: {message}", finding.owner().unwrap_or_default()));
        }
        out.line(format!("Exempted {}.", text::count(chosen.len(), "finding")));
        let failing = remaining.iter().filter(|f| f.fails() && f.code != Code::GeneratedStale);
        let left = text::quoted(BTreeSet::from_iter(failing.map(|finding| finding.code)));
        if !left.is_empty() && self.all {
            out.line(format!("Still failing, and not exempted by `--all`: {left}."));
        }
        out.json(|| Document::Exempted { exempted: &chosen });
        Ok(Exit::Fine)
    }
}

fn record(
    batch: &mut Batch,
    store: &Store,
    slug: &Slug,
    file: Option<&Source<Exemptions>>,
    exemptions: Vec<Exemption>,
) -> Result<()> {
    let Some(file) = file else {
        return stored::exemptions(batch, slug, &Exemptions { exemptions });
    };
    let keys =
        exemptions.iter().filter_map(|exemption| json::compact(exemption).as_object().cloned());
    let text =
        keys.fold(file.text.clone(), |text, keys| toml_style::append(&text, "exemptions", &keys));
    batch.edit(store, file, text)
}

fn prune(
    store: &Store,
    files: &BTreeMap<Slug, Source<Exemptions>>,
    findings: &[Finding],
) -> Result<(Batch, usize)> {
    let unused: Vec<_> =
        findings.iter().filter_map(|f| Some((f.file.as_ref()?, unused_index(f)?))).collect();
    let mut batch = Batch::default();
    for file in files.values() {
        let indices: Vec<_> =
            unused.iter().filter(|(path, _)| **path == file.path).map(|(_, i)| *i).collect();
        match indices.len() {
            0 => {}
            all if all == file.exemptions.len() => batch.removals.push(file.path.clone()),
            _ => batch.edit(store, file, toml_style::remove(&file.text, "exemptions", &indices))?,
        }
    }
    Ok((batch, unused.len()))
}
