//! What `refresh` and `check --online` share: which methods to look at, and with what.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::context::environment;
use super::inputs::Connecting;
use super::{Context, Exit};
use crate::access::Given;
use crate::model::{MethodKey, Slug};
use crate::oauth::Documents;
use crate::store::{Catalog, Entry, MethodEntry};
use crate::watch::{Coverage, Gap, Round, Watch};

pub struct Selection<'a> {
    pub methods: Vec<MethodEntry<'a>>,
    /// The command line names exactly one method.
    is_named: bool,
}

impl<'a> Selection<'a> {
    /// The tool methods of `entry`, which was loaded for `slugs`, or the one that `key` names.
    pub fn of(
        context: &Context,
        entry: &'a Entry,
        slugs: &[Slug],
        key: Option<&MethodKey>,
    ) -> Result<Self> {
        let methods = match key {
            Some(_) => vec![context.method(entry, key)?],
            None => entry.tool_methods().collect(),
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

    pub async fn round(&self, watch: &Watch<'_>, connecting: &Connecting) -> Result<Round<'a>> {
        if !connecting.fields.is_empty() {
            self.only("`--field`")?;
        }
        let given = match self.is_named {
            true => Given::Alone { fields: connecting.fields.iter().cloned().collect() },
            false => Given::AmongOthers,
        };
        watch.round(&self.methods, &given).await
    }
}

/// Has `look` go through the catalog, with a progress bar. One look's failure stops no other, since
/// that could lose a sign-in that is being renewed.
pub fn visit<T>(
    context: &Context,
    catalog: &Catalog<Slug>,
    connecting: &Connecting,
    look: impl AsyncFn(&Watch<'_>, Entry) -> T,
) -> Result<Catalog<T>> {
    let style = ProgressStyle::with_template("Observing {bar:30} {pos}/{len}")?;
    let bar = ProgressBar::new(catalog.entries.len() as u64).with_style(style);
    let watch = Watch {
        documents: Documents::new(context.client()?),
        environment: environment(),
        vault: context.vault_if_any()?,
        allow_command: connecting.allow_command,
        consents: &|question| bar.suspend(|| context.out.consents(question)),
        today: context.today(),
        turn: Default::default(),
    };
    let visited = context.block_on(async {
        if let Some(vault) = &watch.vault {
            vault.encrypt_all().await?;
        }
        let counted = async |entry| {
            let kept = look(&watch, entry).await;
            bar.inc(1);
            kept
        };
        Ok(catalog.visit_concurrently(counted).await)
    });
    bar.finish_and_clear();
    visited?
}

/// Prints the run's warnings, and gives the status of a run that has no failing finding.
pub fn conclude(context: &Context, coverage: &Coverage) -> Exit {
    coverage.warnings.iter().for_each(|warning| context.out.warn(warning));
    let statuses = [
        (Gap::Unreviewed, Exit::Findings),
        (Gap::CouldNotRun, Exit::CouldNotRun),
        (Gap::Outage, Exit::Inconclusive),
    ];
    let gravest = statuses.into_iter().find(|(gap, _)| coverage.gaps.contains(gap));
    gravest.map_or(Exit::Fine, |(_, exit)| exit)
}
