//! The formats that go out, one for each target.
//!
//! To add a target, implement [`Target`] and list it in [`ALL`]. The commands, the settings and
//! the comparison with an earlier export all use that list.

pub mod clients;
pub mod paperclip;
pub mod registry;

use anyhow::{Result, bail};

use crate::finding::Finding;
use crate::json;
use crate::model::{Config, Slug, TargetSettings};
use crate::review::ProviderStatus;
use crate::rules::Rules;
use crate::store::output::{File, Territory};
use crate::store::shared::Parts;
use crate::store::{Catalog, Entry, Source, Store};

pub const ALL: &[&dyn Target] = &[
    &paperclip::Paperclip,
    &registry::Registry,
    &clients::CLAUDE,
    &clients::CODEX,
    &clients::CURSOR,
    &clients::GEMINI,
    &clients::OPENCODE,
];

pub trait Target: Send + Sync {
    /// As commands and `[targets]` spell it.
    fn name(&self) -> &'static str;

    /// What an export writes, for `--help`.
    fn summary(&self) -> &'static str;

    /// Whether it is an agent's client, which starts servers.
    fn is_client(&self) -> bool {
        false
    }

    /// Refuses the settings that it would not honour.
    fn validate(&self, settings: &TargetSettings) -> Result<(), String> {
        refuse_all_but(&[], self.name(), settings)
    }

    /// Does the slow part of [`Self::rules`] once, while other work goes on.
    fn prepare(&self) {}

    /// What is wrong with `catalog.toml` for this target alone.
    fn check_settings(&self, _config: &Source<Config>) -> Vec<Finding> {
        Vec::new()
    }

    /// What it asks of an entry, beyond what every catalog does.
    fn rules(&self) -> Option<&'static Rules> {
        None
    }

    /// A provider's files under `generated/`.
    fn generated(&self, _provider: &ProviderStatus) -> Vec<File> {
        Vec::new()
    }

    /// The files under `generated/` that span the catalog.
    fn generated_index(&self, _published: &[&Slug]) -> Vec<File> {
        Vec::new()
    }

    /// The exported files. It must not depend on the clock, since `check` compares it.
    fn export(&self, request: &Request) -> Result<Export>;
}

pub struct Request<'a> {
    pub catalog: &'a Catalog<Slug>,
    pub settings: &'a TargetSettings,
    /// The target's folder, as it is now.
    pub folder: &'a Store,
    pub audience: Audience,
    /// From the target's folder to the catalog's, if one repository holds both.
    pub way_to_catalog: Option<String>,
}

impl Request<'_> {
    /// What `visitor` makes of each entry. A copy would lose an entry that does not load, so that is
    /// an error.
    pub fn visit<T: Send>(&self, visitor: impl Fn(&Entry) -> T + Sync) -> Result<Vec<T>> {
        let visited = self.catalog.visit(|entry| visitor(&entry));
        if let Some(Finding { file, message, .. }) = visited.load_errors().next() {
            bail!("{} cannot be used: {message}", file.as_deref().unwrap_or_default());
        }
        Ok(visited.entries)
    }
}

/// Whom a copy is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Project,
    /// Whoever deploys a client's allow-list.
    Administrator,
}

#[derive(Default)]
pub struct Export {
    pub files: Vec<File>,
    pub territory: Option<Territory>,
    /// What it has in files that it shares with their owner.
    pub parts: Option<Parts>,
    pub providers: usize,
    /// What the files cannot say or do.
    pub notes: Vec<String>,
}

pub fn named(name: &str) -> Option<&'static dyn Target> {
    ALL.iter().copied().find(|target| target.name() == name)
}

/// The consumers that the catalog is kept for. Without a `[targets]` table, that is Paperclip.
pub fn enabled(config: &Config) -> Vec<&'static dyn Target> {
    match &config.targets {
        Some(listed) => listed.keys().filter_map(|name| named(name)).collect(),
        None => vec![&paperclip::Paperclip],
    }
}

/// Refuses every setting other than `export` and those that the target `honours`.
fn refuse_all_but(honours: &[&str], target: &str, settings: &TargetSettings) -> Result<(), String> {
    let plain = TargetSettings { export: settings.export.clone(), ..TargetSettings::default() };
    let given = json::changes(&json::compact(&plain), &json::compact(settings));
    let refused = given.iter().map(json::Change::place).find(|key| !honours.contains(&&**key));
    refused.map_or(Ok(()), |key| Err(format!("`{key}` does not apply to the target `{target}`")))
}
