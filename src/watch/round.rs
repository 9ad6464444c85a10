//! What came of looking at some methods, and how much was really seen.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Gap, Look};
use crate::model::{Date, MethodKey, Slug, ToolList, ToolSource};
use crate::observe::Tools;
use crate::render::stored;
use crate::store::{Batch, Entry, MethodEntry, Source, Store, paths};
use crate::{json, text};

#[derive(Default)]
pub struct Round<'a> {
    pub looks: Vec<(MethodEntry<'a>, Look)>,
    /// About the user's own sign-ins.
    pub warnings: Vec<String>,
}

/// A round that names its methods by position, so that it can go along with their entry.
pub struct Detached(Vec<(usize, Look)>, Vec<String>);

/// How much one or more rounds saw. It is the `observed` key of the JSON formats.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    methods: usize,
    metadata_seen: usize,
    tools_seen: usize,
    not_probed: Vec<Unseen>,
    /// Their tools are shown only to a credential, which the run lacks.
    locked: Vec<Unseen>,
    unreachable: Vec<Unseen>,
    /// Their credential was kept from an unreviewed endpoint.
    #[serde(rename = "withheld")]
    unreviewed: Vec<Unseen>,
    #[serde(skip)]
    pub gaps: BTreeSet<Gap>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Unseen {
    provider: Slug,
    method: MethodKey,
    reason: String,
}

impl<'a> Round<'a> {
    /// The round in which a list that is at hand stands in for asking the server.
    pub fn of(method: MethodEntry<'a>, list: ToolList, source: ToolSource, today: &Date) -> Self {
        let mut look = Look::default();
        look.take(method, Tools::Listed(list), source, today);
        Self { looks: vec![(method, look)], warnings: Vec::new() }
    }

    pub fn detached(self) -> Detached {
        let looks = self.looks.into_iter().map(|(method, look)| (method.index, look));
        Detached(looks.collect(), self.warnings)
    }

    pub fn attached(entry: &'a Entry, Detached(looks, warnings): Detached) -> Self {
        let methods: Vec<_> = entry.methods().collect();
        Self { looks: looks.into_iter().map(|(at, look)| (methods[at], look)).collect(), warnings }
    }

    /// Each method that was not seen whole, with the gravest reason.
    pub fn gaps(&self) -> impl Iterator<Item = (MethodEntry<'a>, Gap, &str)> {
        let looks = self.looks.iter();
        looks.filter_map(|(method, look)| look.gap().map(|(gap, why)| (*method, gap, why)))
    }

    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage { warnings: self.warnings.clone(), ..Coverage::default() };
        for (method, look) in &self.looks {
            coverage.methods += 1;
            coverage.metadata_seen += usize::from(look.saw_metadata);
            coverage.tools_seen += usize::from(look.saw_tools);
            let Some((gap, why)) = look.gap() else { continue };
            let list = match gap {
                Gap::NoServer | Gap::Skipped => &mut coverage.not_probed,
                Gap::Locked => &mut coverage.locked,
                Gap::Unreviewed => {
                    coverage.warnings.push(format!("{method}: {why}"));
                    &mut coverage.unreviewed
                }
                _ => &mut coverage.unreachable,
            };
            let (provider, method) = (method.slug().clone(), method.key.clone());
            list.push(Unseen { provider, method, reason: why.to_owned() });
            coverage.gaps.insert(gap);
        }
        coverage
    }

    /// The methods' entry as it would be after a `refresh`, if that differs from the ledger.
    pub fn live_entry(&self) -> Option<Entry> {
        let mut live = None;
        for (method, look) in self.looks.iter().filter(|(_, look)| look.is_news()) {
            let (slug, key) = (method.slug(), &method.key);
            let entry = live.get_or_insert_with(|| method.entry.clone());
            let (records, path) = (entry.records.entry(key.clone()).or_default(), |kind| {
                paths::record(slug, key, kind)
            });
            if let Some(seen) = look.observation.clone() {
                records.observation = Some(Source::unparsed(path(paths::OBSERVATION), seen));
            }
            if let Some(seen) = look.inventory.clone() {
                records.inventory = Some(Source::unparsed(path(paths::INVENTORY), seen));
            }
        }
        live
    }

    /// The records that changed. One that cannot be stored counts as not seen.
    pub fn record(&mut self) -> Batch {
        let mut batch = Batch::default();
        for (method, look) in &mut self.looks {
            let (slug, key) = (method.slug(), &method.key);
            if let Some(Err(why)) = look
                .observation
                .as_ref()
                .map(|seen| stored::observation(&mut batch, slug, key, seen))
            {
                (look.observation, look.saw_metadata) = (None, false);
                look.miss(Gap::Outage, format!("{why:#}"));
            }
            if let Some(Err(why)) =
                look.inventory.as_ref().map(|seen| stored::inventory(&mut batch, slug, key, seen))
            {
                (look.inventory, look.saw_tools) = (None, false);
                look.miss(Gap::Outage, format!("{why:#}"));
            }
        }
        batch
    }

    /// Every record that was seen, changed or not, so that one that is absent was not seen.
    pub fn seen_records(&mut self, store: &Store) -> std::io::Result<Batch> {
        let mut batch = self.record();
        for (method, look) in &self.looks {
            let unchanged = [
                (paths::OBSERVATION, look.saw_metadata && look.observation.is_none()),
                (paths::INVENTORY, look.saw_tools && look.inventory.is_none()),
            ];
            for (kind, _) in unchanged.into_iter().filter(|(_, is_so)| *is_so) {
                let path = paths::record(method.slug(), &method.key, kind);
                batch.write(&path, store.read(&path, json::MAX_BYTES)?);
            }
        }
        Ok(batch)
    }
}

impl Coverage {
    pub fn append(&mut self, other: Self) {
        self.methods += other.methods;
        self.metadata_seen += other.metadata_seen;
        self.tools_seen += other.tools_seen;
        self.not_probed.extend(other.not_probed);
        self.locked.extend(other.locked);
        self.unreachable.extend(other.unreachable);
        self.unreviewed.extend(other.unreviewed);
        self.gaps.extend(other.gaps);
        self.warnings.extend(other.warnings);
    }

    /// What was not looked at and why, then how much was seen.
    pub fn sentences(&self) -> Vec<String> {
        let name = |unseen: &Unseen| format!("{}/{}", unseen.provider, unseen.method);
        let mut skipped: Vec<_> = self.not_probed.iter().collect();
        skipped.sort_by_key(|unseen| &unseen.reason);
        let skipped = skipped.chunk_by(|a, b| a.reason == b.reason).map(|group| {
            let names = text::listed(group.iter().map(|unseen| name(unseen)), 20);
            format!("Not probed: {names} ({}).", group[0].reason)
        });
        let locked = (!self.locked.is_empty()).then(|| {
            let names = text::listed(self.locked.iter().map(name), 10);
            format!(
                "Could not see the tools without credentials, so any on record are kept: {names}."
            )
        });
        let Self { metadata_seen, tools_seen, .. } = self;
        let methods = text::count(self.methods, "method");
        let seen =
            format!("Saw metadata for {metadata_seen} and tools for {tools_seen} of {methods}.");
        skipped.chain(locked).chain([seen]).collect()
    }
}
