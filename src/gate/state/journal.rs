//! The log's newest entries, on their way into the database.
//!
//! A commit takes longer than all the rest of a call. So a gate appends each entry to a plain
//! file, and whoever opens the database next moves that file's entries into it.
//!
//! Writers take no lock. The mover renames the file before reading it, and a writer that finds
//! the name gone after a write repeats that write in a new file. An entry that arrives twice
//! counts once. The same starts the log anew after someone has deleted it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use same_file::Handle;
use serde::{Deserialize, Serialize};

use super::audit::{self, NewEntry};
use super::{Decision, EntryId, Outcome, Subject};
use crate::gate::locked;
use crate::signin::{Binding, Revocation};

const FILE: &str = "gate.sqlite3-new";
const MOVING: &str = "gate.sqlite3-moving";
/// How often one write is repeated before the folder is taken to be unusable.
const ATTEMPTS: usize = 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<E> {
    Entry(E),
    Outcome(EntryId, Outcome),
}

/// What is written here outlives the process, but perhaps not a power cut.
pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
    file: Mutex<Option<Handle>>,
}

impl Journal {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), path: folder.join(FILE), file: Mutex::default() }
    }

    pub fn record(&self, entry: &NewEntry) -> Result<()> {
        self.append(&Line::Entry(entry))
    }

    pub fn record_logout(&self, binding: &Binding, revocation: &Revocation) -> Result<()> {
        let reason = format!("with `catalog logout`. {revocation}");
        self.record(&NewEntry::of(&Subject::account(binding), Decision::Disconnected, &reason))
    }

    pub fn conclude(&self, entry: EntryId, outcome: Outcome) -> Result<()> {
        self.append(&Line::Outcome(entry, outcome))
    }

    fn append(&self, line: &Line<&NewEntry>) -> Result<()> {
        // The break comes first, so that a line which a full disk cut off spoils no other.
        let mut text = Vec::with_capacity(512);
        text.push(b'\n');
        serde_json::to_writer(&mut text, line)?;
        self.write(&text).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write(&self, text: &[u8]) -> io::Result<()> {
        let mut slot = locked(&self.file);
        for _ in 0..ATTEMPTS {
            let mut file = slot.take().map_or_else(|| self.open(), Ok)?;
            file.as_file_mut().write_all(text)?;
            if is_at(&file, &self.path) {
                // On Windows, a deleted file that is still open may keep its name from being reused.
                *slot = cfg!(unix).then_some(file);
                return Ok(());
            }
        }
        Err(io::Error::other("it keeps being removed"))
    }

    fn open(&self) -> io::Result<Handle> {
        let mut options = crate::store::private_folder(&self.folder)?;
        Handle::from_file(options.read(true).append(true).create(true).open(&self.path)?)
    }
}

/// One system call, where opening the path would take three.
#[cfg(unix)]
fn is_at(file: &Handle, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|facts| (facts.dev(), facts.ino()) == (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn is_at(file: &Handle, path: &Path) -> bool {
    Handle::from_path(path).is_ok_and(|there| there == *file)
}

/// Moves every entry into the database. The caller holds the folder's lock.
pub(super) fn empty_into(connection: &Connection, folder: &Path) -> Result<()> {
    let moving = folder.join(MOVING);
    // An earlier mover may have been killed.
    if moving.exists() {
        apply(connection, &moving)?;
    }
    match fs::rename(folder.join(FILE), &moving) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        renamed => renamed.map_err(Into::into).and_then(|()| apply(connection, &moving)),
    }
}

fn apply(connection: &Connection, file: &Path) -> Result<()> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    for line in BufReader::new(File::open(file)?).split(b'\n') {
        match serde_json::from_slice::<Line<NewEntry>>(&line?) {
            Ok(Line::Entry(entry)) => entry.insert(connection)?,
            Ok(Line::Outcome(entry, outcome)) => audit::conclude(connection, entry, outcome)?,
            // Its writer was told of the failure, or writes it again.
            Err(_) => {}
        }
    }
    transaction.commit()?;
    Ok(fs::remove_file(file)?)
}

#[cfg(test)]
mod tests {
    use super::super::{Filter, State};
    use super::*;

    fn record(journal: &Journal) -> EntryId {
        let subject = Subject::default();
        let entry = NewEntry::of(&subject, Decision::Allowed, "");
        journal.record(&entry).map(|()| entry.id).unwrap()
    }

    fn outcomes(folder: &Path) -> Vec<(Outcome, u32)> {
        State::open(folder)
            .unwrap()
            .summary(&Filter::default())
            .unwrap()
            .outcomes
            .into_iter()
            .collect()
    }

    #[test]
    fn each_entry_arrives_once_whenever_it_is_moved() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let write = || {
            let journal = Journal::at(folder);
            for _ in 0..2_000 {
                let entry = record(&journal);
                journal.conclude(entry, Outcome::Ok).unwrap();
            }
        };
        std::thread::scope(|scope| {
            let writers = [scope.spawn(write), scope.spawn(write)];
            while !writers.iter().all(|writer| writer.is_finished()) {
                State::open(folder).unwrap();
            }
        });
        assert_eq!(outcomes(folder), [(Outcome::Ok, 4_000)]);
    }

    #[test]
    fn a_move_that_was_cut_short_is_finished_and_a_torn_line_spoils_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let journal = Journal::at(folder);
        let entry = record(&journal);
        let moved = fs::read(folder.join(FILE)).unwrap();
        State::open(folder).unwrap();
        fs::write(folder.join(MOVING), moved).unwrap();
        journal.write(b"\n{\"entry\":{\"id\":").unwrap();
        journal.conclude(entry, Outcome::Error).unwrap();
        assert_eq!(outcomes(folder), [(Outcome::Error, 1)]);
    }
}
