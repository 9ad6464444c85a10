//! A running gate's connections to its state, which are opened again if the files are replaced.
//!
//! SQLite goes on writing to a file that has been deleted, where nobody can read it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, RwLock};

use anyhow::Result;
use rusqlite::config::DbConfig;

use super::{FILE, JOURNAL, State};
use crate::gate::locked;

pub struct SharedState {
    folder: PathBuf,
    files: [PathBuf; 2],
    open: RwLock<Option<Connections>>,
}

struct Connections {
    identity: Identity,
    synced: Mutex<State>,
    unsynced: Mutex<State>,
}

/// Which files are at the paths; `None` if the database is empty or either is missing.
type Identity = Option<[u64; 2]>;

impl SharedState {
    pub fn open(folder: &Path) -> Result<Self> {
        let files = [FILE, JOURNAL].map(|name| folder.join(name));
        let state = Self { folder: folder.to_owned(), files, open: RwLock::default() };
        state.with(|_| Ok(()))?;
        Ok(state)
    }

    /// For approvals, which wait for the disk.
    pub fn synced<T>(&self, work: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        self.with(|open| work(&locked(&open.synced)))
    }

    /// For all other entries, which outlive the process but perhaps not a power cut.
    pub fn unsynced<T>(&self, work: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        self.with(|open| work(&locked(&open.unsynced)))
    }

    fn with<T>(&self, work: impl FnOnce(&Connections) -> Result<T>) -> Result<T> {
        let is_current =
            |open: &Connections| open.identity.is_some() && open.identity == self.identity();
        if let Some(open) = &*self.open.read().unwrap_or_else(PoisonError::into_inner)
            && is_current(open)
        {
            return work(open);
        }
        let mut open = self.open.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(stale) = open.take_if(|open| !is_current(open)) {
            // Closing would else fold the old journal into whatever file is there now.
            for state in [stale.synced, stale.unsynced] {
                locked(&state).0.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            }
        }
        work(match &mut *open {
            Some(open) => open,
            none => none.insert(self.connect()?),
        })
    }

    fn connect(&self) -> Result<Connections> {
        let (synced, unsynced) = (State::open(&self.folder)?, State::open(&self.folder)?);
        // It never folds the journal into the file, which the other does with `compact`.
        unsynced.0.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")?;
        Ok(Connections {
            identity: self.identity(),
            synced: synced.into(),
            unsynced: unsynced.into(),
        })
    }

    fn identity(&self) -> Identity {
        let [database, journal] = self.files.each_ref().map(|file| file.metadata().ok());
        Some([database.filter(|facts| facts.len() > 0)?, journal?].map(|facts| inode(&facts)))
    }
}

#[cfg(unix)]
fn inode(facts: &std::fs::Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(facts)
}

/// Elsewhere, a file that is open cannot be replaced.
#[cfg(not(unix))]
fn inode(_: &std::fs::Metadata) -> u64 {
    0
}
