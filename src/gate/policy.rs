//! Whether a method may be served at all, asked of the same code as `check` asks, and asked
//! again whenever one of its files changes.

use std::path::{Path, PathBuf};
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

/// How long a reading is believed while there is doubt about it: a refusal may come from a passing
/// read error, and a stamp can miss a change.
const DOUBTFUL_LIFETIME: Duration = Duration::from_millis(500);
/// The coarsest clock of a file system. A second change within one tick leaves the same stamp.
const CLOCK_TICK: Duration = Duration::from_secs(2);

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

        let Supplied { fields, token, keys, secret_url, variables, .. } = &supplied;
        let account = json!([fields, token, keys, secret_url, variables]);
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

/// What tells, without reading it, that a file has not changed.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// Its inode, and when that last changed. Unlike the others, no deploy can set these.
    inode: Option<(u64, SystemTime)>,
}

impl Stamp {
    fn of(file: &Path) -> Option<Self> {
        let facts = file.symlink_metadata().ok()?;
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            let changed = Duration::new(facts.ctime().unsigned_abs(), facts.ctime_nsec() as u32);
            Some((facts.ino(), SystemTime::UNIX_EPOCH + changed))
        };
        #[cfg(not(unix))]
        let inode = None;
        Some(Self { length: facts.len(), modified: facts.modified().ok(), inode })
    }

    /// Whether any further change is sure to alter the stamp.
    fn is_settled(&self) -> bool {
        self.inode.is_some_and(|(_, changed)| changed.elapsed().is_ok_and(|age| age > CLOCK_TICK))
    }
}

struct Reading {
    stamps: Vec<Option<Stamp>>,
    /// Of each file's bytes, so that a policy is made anew only when it may differ.
    digests: Vec<Option<String>>,
    /// When the files have to be read again, even with the same stamps.
    doubtful_after: Option<Instant>,
    policy: Result<Arc<Policy>, Closed>,
}

/// The policy as the files have it now. Looking costs one `stat` a file.
pub struct LivePolicy {
    pub target: Target,
    files: Vec<String>,
    located: Vec<PathBuf>,
    last: Mutex<Reading>,
}

impl LivePolicy {
    pub fn load(target: Target) -> Result<Self> {
        let records = [paths::REVIEW, paths::OBSERVATION, paths::INVENTORY, paths::REVIEWED_TOOLS]
            .map(|kind| paths::record(&target.slug, &target.method, kind));
        let files = [paths::provider(&target.slug), paths::research(&target.slug)];
        let files: Vec<_> = files.into_iter().chain(records).collect();
        let located = files.iter().map(|file| target.store.root().join(file)).collect();
        let digests = digests(&target.store, &files);
        let policy = Ok(Arc::new(Policy::load(&target)?));
        let last =
            Mutex::new(Reading { stamps: Vec::new(), digests, doubtful_after: None, policy });
        Ok(Self { target, files, located, last })
    }

    pub fn current(&self) -> Result<Arc<Policy>, Closed> {
        let mut last = locked(&self.last);
        let stamps: Vec<_> = self.located.iter().map(|file| Stamp::of(file)).collect();
        if stamps != last.stamps || last.doubtful_after.is_some_and(|time| time < Instant::now()) {
            let is_settled = stamps.iter().flatten().all(Stamp::is_settled);
            let digests = digests(&self.target.store, &self.files);
            let policy = match &last.policy {
                Ok(policy) if digests == last.digests => Ok(policy.clone()),
                _ => Policy::load(&self.target)
                    .map(Arc::new)
                    .map_err(|error| Closed(format!("{error:#}"))),
            };
            let doubtful_after =
                (!is_settled || policy.is_err()).then(|| Instant::now() + DOUBTFUL_LIFETIME);
            *last = Reading { stamps, digests, doubtful_after, policy };
        }
        last.policy.clone()
    }
}

fn digests(store: &Store, files: &[String]) -> Vec<Option<String>> {
    let digest = |file: &String| Some(json::sha256(&store.read(file, json::MAX_BYTES).ok()?));
    files.iter().map(digest).collect()
}
