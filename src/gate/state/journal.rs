//! The log's newest entries, on their way into the database.
//!
//! A commit takes longer than all the rest of a call. So a gate appends each entry to a plain
//! file, and whoever opens the database next moves the entries of all such files into it.
//!
//! Each writer has a file of its own, so nothing depends on locks or on atomic appends. The mover
//! renames a file before reading it, and a writer that finds the name gone after a write repeats
//! that write in a new file. An entry that arrives twice counts once. The same starts the log anew
//! after someone has deleted it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use super::{EntryId, NewEntry, Outcome};
use crate::gate::locked;
use crate::signin::random_word;

/// A file is `gate.sqlite3-journal-WRITER.new`, and ends in `.moving` once a mover has taken it.
const PREFIX: &str = "gate.sqlite3-journal-";
/// How often a write or a move is repeated before the folder is taken to be unusable.
const ATTEMPTS: usize = 20;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<E> {
    Entry(E),
    Outcome(EntryId, Outcome),
}

pub struct Journal {
    folder: PathBuf,
    path: PathBuf,
    file: Mutex<Option<Arc<File>>>,
}

impl Journal {
    pub fn at(folder: &Path) -> Self {
        let path = folder.join(format!("{PREFIX}{:.12}.new", random_word()));
        Self { folder: folder.to_owned(), path, file: Mutex::default() }
    }

    /// The entry outlives the process. To outlive a power cut, [sync](Self::sync) the file.
    pub fn record(&self, entry: &NewEntry) -> Result<Arc<File>> {
        self.append(&Line::Entry(entry))
    }

    pub fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_data()?;
        // The file is often new, and its name is kept in the folder.
        if cfg!(unix) { File::open(&self.folder)?.sync_all() } else { Ok(()) }
    }

    pub fn conclude(&self, entry: EntryId, outcome: Outcome) -> Result<()> {
        self.append(&Line::Outcome(entry, outcome)).map(drop)
    }

    fn append(&self, line: &Line<&NewEntry>) -> Result<Arc<File>> {
        // The break comes first, so that a line which a full disk cut off spoils no other.
        let mut text = Vec::with_capacity(512);
        text.push(b'\n');
        serde_json::to_writer(&mut text, line)?;
        self.write(&text).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write(&self, text: &[u8]) -> io::Result<Arc<File>> {
        let mut kept = locked(&self.file);
        for _ in 0..ATTEMPTS {
            let mut file = kept.take().map_or_else(|| self.open(), Ok)?;
            file.write_all(text)?;
            if exists(&self.path) {
                // On Windows, a deleted file that is still open may keep its name from being reused.
                *kept = cfg!(unix).then(|| file.clone());
                return Ok(file);
            }
        }
        Err(io::Error::other("it keeps being removed"))
    }

    fn open(&self) -> io::Result<Arc<File>> {
        let mut options = crate::store::private_folder(&self.folder)?;
        options.append(true).create(true).open(&self.path).map(Arc::new)
    }
}

/// `Path::exists` reads the file's times, after which Linux updates them on disk at the next write.
fn exists(path: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::access(path, rustix::fs::Access::EXISTS).is_ok();
    #[cfg(not(unix))]
    path.exists()
}

/// Moves every entry into the database. The caller holds the folder's lock.
pub(super) fn empty_into(connection: &Connection, folder: &Path) -> Result<()> {
    // Windows may list a deleted file, and refuse to open it, until its writer has closed it too.
    for _ in 0..ATTEMPTS {
        match move_files(connection, folder) {
            Err(error) if cfg!(windows) && error.is::<io::Error>() => std::thread::sleep(PAUSE),
            moved => return moved,
        }
    }
    move_files(connection, folder)
}

fn move_files(connection: &Connection, folder: &Path) -> Result<()> {
    // In this order, what a killed mover has left comes before the same writer's newer entries.
    let names = fs::read_dir(folder)?.map(|file| Ok(file?.file_name()));
    for name in names.collect::<Result<BTreeSet<_>>>()? {
        if name.to_string_lossy().starts_with(PREFIX) {
            let file = folder.join(name);
            let moving = file.with_extension("moving");
            if file != moving {
                fs::rename(file, &moving)?;
            }
            apply(connection, &moving)?;
        }
    }
    Ok(())
}

fn apply(connection: &Connection, file: &Path) -> Result<()> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    for line in BufReader::new(File::open(file)?).split(b'\n') {
        match serde_json::from_slice::<Line<NewEntry>>(&line?) {
            Ok(Line::Entry(entry)) => entry.insert(connection)?,
            Ok(Line::Outcome(entry, outcome)) => entry.conclude(connection, outcome)?,
            // Its writer was told of the failure, or writes it again.
            Err(_) => {}
        }
    }
    transaction.commit()?;
    Ok(fs::remove_file(file)?)
}

#[cfg(test)]
mod tests {
    use super::super::{Decision, Filter, State, Subject};
    use super::*;

    fn record(journal: &Journal) -> EntryId {
        let entry = NewEntry::of(&Subject::default(), Decision::Allowed, "");
        journal.record(&entry).map(|_| entry.id).unwrap()
    }

    fn outcomes(folder: &Path) -> Vec<(Outcome, u32)> {
        let summary = State::open(folder).unwrap().summary(&Filter::default()).unwrap();
        summary.outcomes.into_iter().collect()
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
        let moved = fs::read(&journal.path).unwrap();
        State::open(folder).unwrap();
        fs::write(journal.path.with_extension("moving"), moved).unwrap();
        journal.write(b"\n{\"entry\":{\"id\":").unwrap();
        journal.conclude(entry, Outcome::Error).unwrap();
        assert_eq!(outcomes(folder), [(Outcome::Error, 1)]);
    }
}
