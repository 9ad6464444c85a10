//! Approvals and the audit log: one SQLite file, which every gate of a user shares.

mod approvals;
mod audit;
mod journal;

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::types::{FromSqlError, ValueRef};
use rusqlite::{Connection, Row};
use serde::de::DeserializeOwned;

pub use approvals::{Approval, Request, Ruling, Status};
pub use audit::{Decision, Entry, EntryId, Outcome, Subject, Summary};
pub use journal::Journal;

const FILE: &str = "gate.sqlite3";
const SCHEMA_VERSION: u32 = 1;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(5);

/// One connection, for one piece of work: SQLite would go on writing to a file that has been
/// deleted. A commit is on the disk before it returns.
pub struct State(Connection);

impl State {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        Self::connect(folder, &path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn connect(folder: &Path, path: &Path) -> Result<Self> {
        let mut files = crate::store::private_folder(folder)?;
        // One process at a time sets the file up, and empties the journal.
        let turn = files.write(true).create(true).open(path.with_extension("lock"))?;
        turn.lock()?;
        // Closing an existing file would drop the locks of this process's other connection.
        match files.create_new(true).open(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            created => drop(created),
        }

        let connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            version <= SCHEMA_VERSION,
            "it has format {version}, and this `catalog` reads up to {SCHEMA_VERSION}; upgrade `catalog`"
        );
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA secure_delete = ON",
        )?;
        if version == 0 {
            let schema = include_str!("schema.sql");
            connection.execute_batch(&format!(
                "BEGIN; {schema} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT"
            ))?;
        }
        journal::empty_into(&connection, folder)?;
        Ok(Self(connection))
    }

    /// Empties the write-ahead log, and with it every old copy of an erased payload. If another
    /// process is in the way, the next attempt does it.
    fn compact(&self) {
        // The first pass does most of the work, and stops no writer.
        let passes = "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)";
        let _ = self.0.busy_timeout(Duration::from_millis(100));
        let _ = self.0.execute_batch(passes);
        let _ = self.0.busy_timeout(PATIENCE);
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn time(row: &Row, column: &str) -> rusqlite::Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.get(column)?).map_err(FromSqlError::other)?)
}

/// A column that holds one of an enum's words.
fn word<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    let word: String = row.get(column)?;
    Ok(serde_json::from_value(word.into()).map_err(FromSqlError::other)?)
}

/// A column that holds JSON text, or nothing.
fn document(row: &Row, column: &str) -> rusqlite::Result<Option<serde_json::Value>> {
    match row.get_ref(column)? {
        ValueRef::Null => Ok(None),
        text => Ok(serde_json::from_str(text.as_str()?).map_err(FromSqlError::other)?),
    }
}
