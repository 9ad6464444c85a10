//! Whether a method may be served at all, asked of the same code as `check` asks, and asked
//! again whenever one of its files changes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::menu::Menu;
use super::{Gate, MethodName, locked};
use crate::access::{Access, Supplied};
use crate::model::Mode;
use crate::review::{Covered, MethodStatus, Use};
use crate::signin::{Failure, LOCAL_USER};
use crate::store::{Catalog, Entry, MethodEntry, Store, paths};
use crate::{json, tools};

/// How long a reading is believed while there is doubt about it: a refusal may come from a passing
/// read error, and a stamp can miss a change.
const DOUBTFUL_LIFETIME: Duration = Duration::from_millis(500);
/// The coarsest clock of a file system. A second change within one tick leaves the same stamp.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// Why a method is not served.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Closed {
    /// A review or a corrected file would open it.
    #[error("{0}")]
    ByCatalog(String),
    /// The operator has to supply or allow something.
    #[error("{0}")]
    BySetup(String),
}

impl From<anyhow::Error> for Closed {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| match error.downcast_ref() {
            Some(Failure::Unreviewed(why)) => Self::ByCatalog(why.clone()),
            _ => Self::BySetup(format!("{error:#}")),
        })
    }
}

impl Closed {
    /// The entry that `catalog` was loaded for, if all its files load.
    pub fn unless_intact(mut catalog: Catalog) -> Result<Entry, Self> {
        if let Some(error) = catalog.load_errors().next() {
            let file = error.file.as_deref().unwrap_or_default();
            return Err(Self::ByCatalog(format!("{file} does not load: {}", error.message)));
        }
        catalog.entries.pop().ok_or_else(|| Self::ByCatalog("the provider is gone".to_owned()))
    }
}

/// A method whose review held when its files were read.
pub struct Policy {
    entry: Entry,
    index: usize,
    pub supplied: Supplied,
    pub fixed_arguments: Value,
    /// The digest of everything that a connection is made from.
    pub destination: String,
    recorded_menu: OnceLock<Arc<Menu>>,
}

impl Policy {
    /// Fails on whatever can be known to be wrong without contacting the server.
    fn load(gate: &Gate, name: &MethodName) -> Result<Self> {
        let (store, operator) = (&gate.settings.store, &gate.settings.operator);
        let entry = Closed::unless_intact(store.load_only([name.provider.clone()].into()))?;
        let method = (entry.tool_methods().find(|method| method.key == name.method))
            .ok_or_else(|| Closed::ByCatalog(format!("the method `{}` is gone", name.method)))?;
        let admitted = MethodStatus::of(method).admit(Use::Serve { features: &operator.features });
        admitted.map_err(|refused| Closed::ByCatalog(refused.to_string()))?;
        let access = Access::of(method).with_context(|| format!("cannot serve {method}"))?;
        let supplied = operator.supply(method, &access, |warning| gate.warn(warning))?;

        let Supplied { fields, token, keys, secret_url, variables, .. } = &supplied;
        let account = json!([fields, token, keys, secret_url, variables]);
        let policy = Self {
            index: method.index,
            fixed_arguments: method.fixed_arguments(),
            destination: json::digest(&json!([entry.slug, Covered::of(method).access, account])),
            supplied,
            entry,
            recorded_menu: OnceLock::new(),
        };
        if let Some(url) = policy.endpoint(None)?.url() {
            gate.client.guard().check(url)?;
        }
        policy.binding(LOCAL_USER)?;
        Ok(policy)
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

    /// What would be offered if the server listed the tools that the ledger has.
    pub fn recorded_menu(&self) -> Arc<Menu> {
        self.recorded_menu.get_or_init(|| Arc::new(Menu::recorded(&self.status()))).clone()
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

impl Reading {
    /// The `stamps` are from before the files are read, so a change in between shows next time.
    fn take(
        gate: &Gate,
        name: &MethodName,
        files: &[String],
        stamps: Vec<Option<Stamp>>,
        last: Option<&Self>,
    ) -> Self {
        let is_settled = stamps.iter().flatten().all(Stamp::is_settled);
        let digests = digests(&gate.settings.store, files);
        let policy = match last {
            Some(Self { policy: Ok(same), digests: known, .. }) if *known == digests => {
                Ok(same.clone())
            }
            _ => Policy::load(gate, name).map(Arc::new).map_err(Closed::from),
        };
        let doubtful_after =
            (!is_settled || policy.is_err()).then(|| Instant::now() + DOUBTFUL_LIFETIME);
        Self { stamps, digests, doubtful_after, policy }
    }
}

/// The policy as the files have it now. Looking costs one `stat` a file.
pub struct LivePolicy {
    gate: Arc<Gate>,
    name: MethodName,
    files: Vec<String>,
    located: Vec<PathBuf>,
    last: Mutex<Reading>,
}

impl LivePolicy {
    pub fn new(gate: Arc<Gate>, name: MethodName) -> Self {
        let (store, slug) = (&gate.settings.store, &name.provider);
        let records = [paths::REVIEW, paths::OBSERVATION, paths::INVENTORY, paths::REVIEWED_TOOLS]
            .map(|kind| paths::record(slug, &name.method, kind));
        let files = [paths::provider(slug), paths::research(slug)];
        let files: Vec<_> = files.into_iter().chain(records).collect();
        let located: Vec<_> = files.iter().map(|file| store.root().join(file)).collect();
        let last = Reading::take(&gate, &name, &files, stamps(&located), None).into();
        Self { gate, name, files, located, last }
    }

    pub fn current(&self) -> Result<Arc<Policy>, Closed> {
        let mut last = locked(&self.last);
        let stamps = stamps(&self.located);
        if stamps != last.stamps || last.doubtful_after.is_some_and(|time| time < Instant::now()) {
            let name = &self.name;
            let now = Reading::take(&self.gate, name, &self.files, stamps, Some(&last));
            if last.policy.as_ref().err() != now.policy.as_ref().err() {
                self.gate.report_standing(name, now.policy.as_ref().err());
            }
            *last = now;
        }
        last.policy.clone()
    }
}

fn stamps(files: &[PathBuf]) -> Vec<Option<Stamp>> {
    files.iter().map(|file| Stamp::of(file)).collect()
}

fn digests(store: &Store, files: &[String]) -> Vec<Option<String>> {
    let digest = |file: &String| Some(json::sha256(&store.read(file, json::MAX_BYTES).ok()?));
    files.iter().map(digest).collect()
}
