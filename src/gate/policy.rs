//! Whether a method may be served at all, asked of the same code as `check` asks, and asked
//! again whenever one of its files changes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::locked;
use crate::access::{Access, Supplied};
use crate::model::{MethodKey, Mode, Slug};
use crate::review::{Covered, MethodStatus, Use};
use crate::store::{Catalog, Entry, MethodEntry, Store, paths};
use crate::{json, tools};

/// A refusal may come from a passing read error, so it is believed only this long.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(1);

/// The catalog does not let this method be served.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Closed(pub String);

impl Closed {
    /// The entry that `catalog` was loaded for, if all its files load.
    pub fn unless_intact(mut catalog: Catalog) -> Result<Entry, Self> {
        if let Some(error) = catalog.load_errors().next() {
            let file = error.file.as_deref().unwrap_or_default();
            return Err(Self(format!("{file} does not load: {}", error.message)));
        }
        catalog.entries.pop().ok_or_else(|| Self("the provider is gone".to_owned()))
    }
}

/// Reads what the environment has for a method. It is called only once the method may be served.
pub type Supply = dyn Fn(MethodEntry, &Access) -> Result<Supplied> + Send + Sync;

/// The method to serve, and what the operator has switched on.
pub struct Target {
    pub store: Store,
    pub slug: Slug,
    pub method: MethodKey,
    pub features: Vec<String>,
    pub supply: Box<Supply>,
}

/// A method whose review held when its files were read.
pub struct Policy {
    entry: Entry,
    index: usize,
    pub supplied: Supplied,
    pub fixed_arguments: Value,
    /// The digest of everything that a connection is made from.
    pub destination: String,
}

impl Policy {
    fn load(target: &Target) -> Result<Self> {
        let entry = Closed::unless_intact(target.store.load_only([target.slug.clone()].into()))?;
        let method = (entry.tool_methods().find(|method| method.key == target.method))
            .with_context(|| Closed(format!("the method `{}` is gone", target.method)))?;
        let admitted = MethodStatus::of(method).admit(Use::Serve { features: &target.features });
        admitted.map_err(|refused| Closed(refused.to_string()))?;
        let cannot = || format!("cannot serve {method}");
        let access = Access::of(method).with_context(cannot)?;
        let supplied = (target.supply)(method, &access)?;
        access.bind(&supplied).with_context(cannot)?;

        let Supplied { fields, token, secret_url, variables, .. } = &supplied;
        let account = json!([fields, token, secret_url, variables]);
        Ok(Self {
            index: method.index,
            fixed_arguments: method.fixed_arguments(),
            destination: json::digest(&json!([entry.slug, Covered::of(method).access, account])),
            supplied,
            entry,
        })
    }

    pub fn method(&self) -> MethodEntry<'_> {
        self.entry.methods().nth(self.index).expect("it was found when the entry was loaded")
    }

    pub fn access(&self) -> Access<'_> {
        Access::of(self.method()).expect("it was resolved when the entry was loaded")
    }

    pub fn status(&self) -> MethodStatus<'_> {
        MethodStatus::of(self.method())
    }

    /// The recorded definition of a tool that the review does not deny.
    pub fn recorded_tool(&self, name: &str) -> Option<&Value> {
        let records = self.method().records;
        records.review.as_ref()?.tools.get(name).filter(|review| review.mode != Mode::Deny)?;
        records.inventory.as_ref()?.tools.iter().find(|tool| tools::name(tool) == name)
    }
}

/// The size and time of each file that a policy is read from.
type Stamp = Vec<Option<(u64, SystemTime)>>;

struct Reading {
    stamp: Stamp,
    time: Instant,
    policy: Result<Arc<Policy>, Closed>,
}

/// The policy as the files have it now. Looking costs one `stat` a file.
pub struct LivePolicy {
    pub target: Target,
    files: Vec<PathBuf>,
    last: Mutex<Reading>,
}

impl LivePolicy {
    pub fn load(target: Target) -> Result<Self> {
        let records = [paths::REVIEW, paths::OBSERVATION, paths::INVENTORY, paths::REVIEWED_TOOLS]
            .map(|kind| paths::record(&target.slug, &target.method, kind));
        let files = [paths::provider(&target.slug), paths::research(&target.slug)];
        let files: Vec<_> =
            files.iter().chain(&records).map(|file| target.store.root().join(file)).collect();
        let (stamp, time) = (stamp(&files), Instant::now());
        let policy = Ok(Arc::new(Policy::load(&target)?));
        Ok(Self { target, files, last: Mutex::new(Reading { stamp, time, policy }) })
    }

    pub fn current(&self) -> Result<Arc<Policy>, Closed> {
        let stamp = stamp(&self.files);
        let mut last = locked(&self.last);
        if stamp != last.stamp || (last.policy.is_err() && last.time.elapsed() > REFUSAL_LIFETIME) {
            let policy = Policy::load(&self.target).map_err(|error| Closed(format!("{error:#}")));
            *last = Reading { stamp, time: Instant::now(), policy: policy.map(Arc::new) };
        }
        last.policy.clone()
    }
}

fn stamp(files: &[PathBuf]) -> Stamp {
    let of = |file: &PathBuf| {
        let facts = file.symlink_metadata().ok()?;
        Some((facts.len(), facts.modified().ok()?))
    };
    files.iter().map(of).collect()
}
