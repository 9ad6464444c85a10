//! What `refresh` and `check --online` share: which methods to look at, and with what.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::context::environment;
use super::inputs::Connecting;
use super::{Context, Exit};
use crate::access::Given;
use crate::model::{MethodKey, Slug};
use crate::oauth::Documents;
use crate::signin::Finder;
use crate::store::{Catalog, Entry, MethodEntry};
use crate::watch::{Gap, Round, Watch};

pub struct Selection<'a> {
    pub methods: Vec<MethodEntry<'a>>,
    /// The command line names exactly one method.
    is_named: bool,
}

impl<'a> Selection<'a> {
    /// The tool methods of a catalog that was loaded for `slugs`, or the one that `key` names.
    pub fn of(
        context: &Context,
        catalog: &'a Catalog,
        slugs: &[Slug],
        key: Option<&MethodKey>,
    ) -> Result<Self> {
        let entries = catalog.entries.iter();
        let methods: Vec<_> = match key {
            Some(_) => entries.map(|entry| context.method(entry, key)).collect::<Result<_>>()?,
            None => entries.flat_map(Entry::tool_methods).collect(),
        };
        Ok(Self { is_named: slugs.len() == 1 && methods.len() == 1, methods })
    }

    /// The one method that `flag` can apply to.
    pub fn only(&self, flag: &str) -> Result<MethodEntry<'a>> {
        match self.methods[..] {
            [only] if self.is_named => Ok(only),
            _ => {
                anyhow::bail!("{flag} applies to one method; name its provider, and its `--method`")
            }
        }
    }

    pub fn watch(&self, context: &Context, connecting: &Connecting) -> Result<Round<'a>> {
        if !connecting.fields.is_empty() {
            self.only("`--field`")?;
        }
        let given = match self.is_named {
            true => Given::Alone { fields: connecting.fields.iter().cloned().collect() },
            false => Given::AmongOthers,
        };
        let (documents, vault) = (Documents::new(context.client()?), context.vault_if_any()?);
        let watch = Watch {
            documents: &documents,
            credentials: Finder {
                client: &documents.client,
                environment: &environment(),
                given: &given,
                vault: vault.as_ref(),
            },
            allow_command: connecting.allow_command,
            consents: &|question| context.out.consents(question),
            today: &context.today(),
        };
        let style = ProgressStyle::with_template("Observing {bar:30} {pos}/{len}")?;
        let bar = ProgressBar::new(self.methods.len() as u64).with_style(style);
        let round = context.block_on(watch.round(&self.methods, || bar.inc(1)));
        bar.finish_and_clear();
        round?
    }
}

/// Prints the round's warnings, and gives the status of a run that has no failing finding.
pub fn conclude(context: &Context, round: &Round) -> Exit {
    round.warnings.iter().for_each(|warning| context.out.warn(warning));
    for (method, _, why) in round.gaps().filter(|(_, gap, _)| *gap == Gap::Unreviewed) {
        context.out.warn(format!("{method}: {why}"));
    }
    if round.has(Gap::Unreviewed) {
        Exit::Findings
    } else if round.has(Gap::CouldNotRun) {
        Exit::CouldNotRun
    } else if round.has(Gap::Outage) {
        Exit::Inconclusive
    } else {
        Exit::Fine
    }
}
