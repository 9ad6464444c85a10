//! Approvals and the audit log: one SQLite file, which every gate of a user shares.

mod approvals;
mod audit;
mod journal;
mod query;

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::types::{FromSqlError, ValueRef};
use rusqlite::{Connection, Row};
use serde::de::DeserializeOwned;

pub use approvals::{Approval, ApprovalRequest, Approver, Hold, Ruling, Selection, Status};
pub use audit::{Decision, EntryId, NewEntry, Outcome, Subject};
pub use journal::Journal;
pub use query::{Entry, Filter, Summary};

const FILE: &str = "gate.sqlite3";
/// What leads from each format to the next. A file's format is how many of these it has had.
const MIGRATIONS: [&str; 2] = [include_str!("schema-1.sql"), include_str!("schema-2.sql")];

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(5);

/// One connection, for one piece of work: SQLite would go on writing to a file that has been
/// deleted. A commit is on the disk before it returns.
pub struct State {
    connection: Connection,
    /// What this connection has added to the log.
    logged: RefCell<Vec<NewEntry>>,
}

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
        let latest = MIGRATIONS.len();
        let due = MIGRATIONS.get(version as usize..).with_context(|| {
            format!("it has format {version}, and this `catalog` reads up to {latest}; upgrade `catalog`")
        })?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA secure_delete = ON",
        )?;
        if !due.is_empty() {
            let steps = due.concat();
            connection.execute_batch(&format!(
                "BEGIN IMMEDIATE; {steps} PRAGMA user_version = {latest}; COMMIT"
            ))?;
        }
        journal::empty_into(&connection, folder)?;
        Ok(Self { connection, logged: RefCell::default() })
    }

    /// The entries that this connection's own work has put on the disk.
    pub(super) fn committed_entries(self) -> Vec<NewEntry> {
        self.logged.into_inner()
    }

    fn rows<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut query = self.connection.prepare(query)?;
        Ok(query.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    /// Empties the write-ahead log, and with it every old copy of an erased payload. If another
    /// process is in the way, the next attempt does it.
    fn compact(&self) {
        // The first pass does most of the work, and stops no writer.
        let passes = "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)";
        let _ = self.connection.busy_timeout(Duration::from_millis(100));
        let _ = self.connection.execute_batch(passes);
        let _ = self.connection.busy_timeout(PATIENCE);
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
fn document(row: &Row, column: &str) -> rusqlite::Result<Option<crate::json::Raw>> {
    match row.get_ref(column)? {
        ValueRef::Null => Ok(None),
        text => Ok(serde_json::from_str(text.as_str()?).map_err(FromSqlError::other)?),
    }
}
