//! A value that is read from some of the catalog's files, and read again when one of them changes.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use super::{Closed, locked};
use crate::json;
use crate::store::Store;

/// How long a reading is believed while there is doubt about it: a stamp can miss a change, and a
/// file that did not load may have met a passing error.
const DOUBTFUL_LIFETIME: Duration = Duration::from_millis(500);
/// The coarsest clock of a file system. A second change within one tick leaves the same stamp.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// What tells, without reading it, that a file has not changed.
#[derive(Clone, Copy, PartialEq)]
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

struct Reading<T> {
    stamps: Vec<Option<Stamp>>,
    /// Of each file's bytes, so that the value is made anew only when it may differ.
    digests: Vec<Option<String>>,
    /// When the files have to be read again, even with the same stamps.
    doubtful_after: Option<Instant>,
    value: Result<T, Closed>,
}

pub struct Watched<T> {
    /// Each file's name in the catalog, and its place on disk.
    files: Vec<(String, PathBuf)>,
    last: Mutex<Option<Reading<T>>>,
}

impl<T: Clone> Watched<T> {
    pub fn new(store: &Store, files: impl IntoIterator<Item = String>) -> Self {
        let files = files.into_iter().map(|name| (name.clone(), store.root().join(name)));
        Self { files: files.collect(), last: Mutex::default() }
    }

    /// Costs one `stat` a file while nothing changes. `load` is given the value that it replaces.
    pub fn current(
        &self,
        store: &Store,
        load: impl FnOnce(Option<&Result<T, Closed>>) -> Result<T, Closed>,
    ) -> Result<T, Closed> {
        let look = || self.files.iter().map(|(_, place)| Stamp::of(place));
        let mut last = locked(&self.last);
        if let Some(last) = &*last
            && last.doubtful_after.is_none_or(|time| Instant::now() < time)
            && look().eq(last.stamps.iter().copied())
        {
            return last.value.clone();
        }

        // The stamps are from before the files are read, so a change in between shows next time.
        let stamps: Vec<_> = look().collect();
        let is_settled = stamps.iter().flatten().all(Stamp::is_settled);
        let digest = |name: &str| Some(json::sha256(&store.read(name, json::MAX_BYTES).ok()?));
        let mut digests: Vec<_> = self.files.iter().map(|(name, _)| digest(name)).collect();
        let has_loaded = |value: &Result<T, Closed>| !matches!(value, Err(Closed::Unreadable(_)));
        let value = match &*last {
            Some(last) if last.digests == digests && has_loaded(&last.value) => last.value.clone(),
            last => load(last.as_ref().map(|last| &last.value)),
        };
        if look().ne(stamps.iter().copied()) {
            // The value may be of other bytes than those that were digested.
            digests.clear();
        }
        let is_doubtful = !is_settled || !has_loaded(&value);
        let doubtful_after = is_doubtful.then(|| Instant::now() + DOUBTFUL_LIFETIME);
        last.insert(Reading { stamps, digests, doubtful_after, value }).value.clone()
    }
}
