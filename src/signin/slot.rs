//! The file of one credential, plain or encrypted.
//!
//! A file is only ever replaced whole, so reading takes no lock. Every change takes the file's
//! own lock, which holds across processes.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::record::{Record, Unreadable, VERSION};
use super::{Binding, Grant, StateKey};
use crate::model::Slug;
use crate::{json, store};

const MAX_FILE_BYTES: usize = 4 << 20;
/// More than a record with two large tokens takes.
const ROOM_BYTES: usize = 32 << 10;
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Slot {
    pub path: PathBuf,
    pub key: Option<Arc<StateKey>>,
}

/// The right to change a slot, held until it is dropped.
pub(super) struct Locked {
    slot: Slot,
    _held: File,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u64,
    key_id: String,
    encrypted: String,
}

enum Content {
    Plain(Vec<u8>),
    Encrypted(Envelope),
}

impl Content {
    fn of(path: &Path) -> Result<Option<Self>> {
        let bytes = match store::read_file(path, MAX_FILE_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(Some(serde_json::from_slice(&bytes).map_or(Self::Plain(bytes), Self::Encrypted)))
    }
}

impl Slot {
    /// The grant, if it was stored under this very binding.
    pub fn read(&self, binding: &Binding) -> Result<Option<Grant>> {
        let record = self.record(&binding.provider)?;
        Ok(record.filter(|record| record.binding == *binding).map(|record| record.grant))
    }

    fn record(&self, slug: &Slug) -> Result<Option<Record>> {
        let record = match Content::of(&self.path)? {
            None => return Ok(None),
            Some(Content::Plain(bytes)) => Record::parse(&bytes),
            Some(Content::Encrypted(Envelope { version, .. })) if version > VERSION => {
                Err(Unreadable::Newer(version))
            }
            Some(Content::Encrypted(envelope)) => {
                let bytes = self.key_to(&envelope)?.decrypt(&self.place(), &envelope.encrypted);
                bytes.ok_or(Unreadable::Damaged).and_then(|bytes| Record::parse(&bytes))
            }
        };
        let path = self.path.display();
        match record {
            Ok(record) => Ok(Some(record)),
            Err(why @ Unreadable::Damaged) => bail!("{path} {why}; run `catalog login {slug}`"),
            Err(why) => bail!("{path} {why}"),
        }
    }

    /// Whether the slot is encrypted. Fails if that is not under the key in use.
    pub fn is_under_key(&self) -> Result<bool> {
        match Content::of(&self.path)? {
            Some(Content::Encrypted(envelope)) => self.key_to(&envelope).map(|_| true),
            _ => Ok(false),
        }
    }

    /// Whether there is a key, and something here that it may not have encrypted.
    pub fn awaits_encryption(&self) -> Result<bool> {
        Ok(self.key.is_some()
            && (matches!(Content::of(&self.path)?, Some(Content::Plain(_)))
                || self.staged().exists()))
    }

    fn key_to(&self, envelope: &Envelope) -> Result<&StateKey> {
        let problem = match &self.key {
            Some(key) if key.id == envelope.key_id => return Ok(key),
            Some(_) => "is not the key that encrypted",
            None => "is not set, and it encrypted",
        };
        Err(anyhow!(
            "{} {problem} the tokens in {}; nothing was changed. Set the right key, or if it is \
             lost, remove that folder and sign in again",
            StateKey::VARIABLE,
            self.path.ancestors().nth(3).unwrap_or(&self.path).display(),
        ))
    }

    /// The file's name, its user and its provider. The state folder is left out, so it can move.
    fn place(&self) -> String {
        Vec::from_iter(self.path.iter().rev().take(3).map(|part| part.to_string_lossy())).join("/")
    }

    fn staged(&self) -> PathBuf {
        self.path.with_extension("new")
    }

    /// The lock file is never removed: two processes could then each hold one.
    pub async fn lock(self) -> Result<Locked> {
        let path = self.path.with_extension("lock");
        let cannot = || format!("cannot lock {}", path.display());
        let (held, start) = (create_private(&path).with_context(cannot)?, Instant::now());
        loop {
            match held.try_lock() {
                Err(TryLockError::WouldBlock) if start.elapsed() < LONGEST_LOCK_WAIT => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                tried => break tried.with_context(cannot)?,
            }
        }
        self.finish_interrupted_write().with_context(|| self.cannot_write())?;
        Ok(Locked { slot: self, _held: held })
    }

    /// What a killed process staged in full may hold the only refresh token that still works.
    fn finish_interrupted_write(&self) -> io::Result<()> {
        match store::read_file(&self.staged(), MAX_FILE_BYTES) {
            Ok(bytes) if json::parse(&bytes).is_ok() => fs::rename(self.staged(), &self.path),
            _ => remove(&self.staged()),
        }
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

impl Locked {
    pub fn read(&self, binding: &Binding) -> Result<Option<Grant>> {
        self.slot.read(binding)
    }

    pub fn write(&self, binding: &Binding, grant: Grant) -> Result<()> {
        self.replace(json::pretty(&Record::new(binding, grant)).into_bytes())
    }

    /// Encrypts a plain file as it is, so that even a damaged one keeps its content.
    pub fn encrypt(&self) -> Result<()> {
        match Content::of(&self.slot.path)? {
            Some(Content::Plain(bytes)) => self.replace(bytes),
            _ => Ok(()),
        }
    }

    /// Fails if a record could not be written now, as on a full disk.
    pub fn check_room(&self) -> Result<()> {
        let written = self.stage(&[0; ROOM_BYTES]);
        written.and(remove(&self.slot.staged())).with_context(|| self.slot.cannot_write())
    }

    /// Removes the file, even one that cannot be read, and gives what it held.
    pub fn take(&self, slug: &Slug) -> Result<Option<Record>> {
        let (path, record) = (&self.slot.path, self.slot.record(slug).ok().flatten());
        remove(path).with_context(|| format!("cannot remove {}", path.display()))?;
        Ok(record)
    }

    fn replace(&self, mut bytes: Vec<u8>) -> Result<()> {
        let slot = &self.slot;
        if let Some(key) = &slot.key {
            let encrypted = key.encrypt(&slot.place(), bytes)?;
            let envelope = Envelope { version: VERSION, key_id: key.id.clone(), encrypted };
            bytes = json::pretty(&envelope).into_bytes();
        }
        (self.stage(&bytes).and_then(|()| fs::rename(slot.staged(), &slot.path)))
            .with_context(|| slot.cannot_write())
    }

    fn stage(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = create_private(&self.slot.staged())?;
        file.write_all(bytes)?;
        file.sync_all()
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// An empty file that only its owner can read, in folders that only its owner can enter.
fn create_private(path: &Path) -> io::Result<File> {
    let mut file = store::private_folder(path.parent().unwrap_or(path))?;
    file.write(true).create(true).truncate(true).open(path)
}
