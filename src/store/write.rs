//! Changes files so that a failure, or a kill, leaves each one whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use rayon::prelude::*;
use tempfile::TempDir;

use super::{Entry, Source, Store, Stored};

const STAGING: &str = ".catalog-staging-";

/// The right to change a folder, held until it is dropped.
pub struct Lock {
    store: Store,
    _held: File,
    abandoned_ledgers: OnceLock<Vec<Entry>>,
}

/// Files to remove, then files to write, in order.
#[derive(Default)]
pub struct Batch {
    pub removals: Vec<String>,
    pub writes: Vec<(String, Vec<u8>)>,
    /// The files can be made again, so they need not survive a power cut.
    pub derived: bool,
}

impl Batch {
    pub fn write(&mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) {
        self.writes.push((path.into(), content.into()));
    }

    /// Writes `text` over a loaded file, with the line ends that it has on disk. It refuses what
    /// could not be loaded again.
    pub fn edit<T: Stored>(&mut self, store: &Store, file: &Source<T>, text: String) -> Result<()> {
        let saved = store.read(&file.path, T::MAX_BYTES).unwrap_or_default();
        let has_returns = saved.windows(2).any(|pair| pair == b"\r\n");
        let text = if has_returns { text.replace('\n', "\r\n") } else { text };
        let too_large =
            || format!("cannot write {}: {}", file.path, super::too_large(T::MAX_BYTES));
        anyhow::ensure!(text.len() <= T::MAX_BYTES, too_large());
        self.write(&file.path, text);
        Ok(())
    }

    pub fn paths(&self) -> Vec<String> {
        self.writes.iter().map(|(path, _)| path.clone()).collect()
    }
}

impl Store {
    /// Takes the lock, calling `waiting` first if another process holds it.
    pub fn lock(&self, waiting: impl FnOnce()) -> Result<Lock> {
        let cannot = || format!("cannot lock {}", self.root.display());
        let held = hold(&self.root, waiting).with_context(cannot)?;
        for entry in fs::read_dir(&self.root).with_context(cannot)?.flatten() {
            // What a killed process staged was never part of the catalog.
            if entry.file_name().to_string_lossy().starts_with(STAGING) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let store = Store::at(&self.root);
        Ok(Lock { store, _held: held, abandoned_ledgers: OnceLock::new() })
    }
}

#[cfg(unix)]
fn hold(root: &Path, waiting: impl FnOnce()) -> std::io::Result<File> {
    let folder = File::open(root)?;
    match folder.try_lock() {
        Err(fs::TryLockError::WouldBlock) => {
            waiting();
            folder.lock()?;
        }
        tried => tried?,
    }
    Ok(folder)
}

/// Windows cannot lock a folder. So the lock is a file in it that nobody else can open, and that
/// the system deletes when its holder lets go or is killed.
#[cfg(windows)]
fn hold(root: &Path, waiting: impl FnOnce()) -> std::io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE_ON_CLOSE: u32 = 0x0400_0000;
    const SHARING_VIOLATION: i32 = 32;

    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(DELETE_ON_CLOSE);
    let (mut waiting, mut denials) = (Some(waiting), 0);
    loop {
        match options.open(root.join(".catalog.lock")) {
            Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => {
                waiting.take().into_iter().for_each(|waiting| waiting());
            }
            // Access is also denied for the moment in which the last holder's file is deleted.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && denials < 50 => {
                denials += 1
            }
            opened => return opened,
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

impl std::ops::Deref for Lock {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Lock {
    /// The ledgers that have no provider, as a provider file's renaming leaves them. They are looked
    /// for once, since that lists the whole catalog and every method's review asks.
    pub fn abandoned_ledgers(&self) -> &[Entry] {
        self.abandoned_ledgers.get_or_init(|| self.store.find_abandoned_ledgers())
    }

    pub fn commit(&self, batch: Batch) -> Result<()> {
        self.staging().commit(batch)
    }

    pub fn staging(&self) -> Staging<'_> {
        let (folder, count, staged) = Default::default();
        Staging { store: &self.store, folder, count, staged }
    }
}

/// Files that wait on the disk, and not in memory, to be put in place together. Every file is
/// staged before any is replaced, so a full disk changes nothing.
pub struct Staging<'a> {
    store: &'a Store,
    folder: OnceLock<std::io::Result<TempDir>>,
    count: AtomicUsize,
    staged: Mutex<Staged>,
}

#[derive(Default)]
struct Staged {
    removals: Vec<String>,
    /// Each temporary file, and where it belongs.
    moves: Vec<(PathBuf, PathBuf)>,
}

impl Staging<'_> {
    pub fn add(&self, batch: Batch) -> Result<()> {
        let stage = |(path, content): &(String, Vec<u8>)| {
            let temporary = self.temporary()?;
            let target = self.stage(path, content, &temporary, batch.derived);
            Ok((temporary, target.with_context(|| format!("cannot write {path}"))?))
        };
        let moves = batch.writes.par_iter().with_min_len(8).map(stage);
        let moves = moves.collect::<Result<Vec<_>>>()?;
        let mut staged = self.staged.lock().expect("nothing panics under this lock");
        staged.removals.extend(batch.removals);
        staged.moves.extend(moves);
        Ok(())
    }

    /// Makes the changes of `first`, and then those that were added.
    pub fn commit(mut self, first: Batch) -> Result<()> {
        let later = self.take();
        self.add(first)?;
        let Staged { mut removals, mut moves } = self.take();
        removals.extend(later.removals);
        moves.extend(later.moves);

        let folders: BTreeSet<_> = moves.iter().filter_map(|(_, target)| target.parent()).collect();
        for folder in folders {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        for path in &removals {
            match self.store.resolve(path).and_then(fs::remove_file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {path}"))?,
            }
        }
        for (temporary, target) in moves {
            fs::rename(temporary, &target)
                .with_context(|| format!("cannot write {}", target.display()))?;
        }
        Ok(())
    }

    fn take(&mut self) -> Staged {
        std::mem::take(self.staged.get_mut().expect("nothing panics under this lock"))
    }

    fn temporary(&self) -> Result<PathBuf> {
        let root = &self.store.root;
        // Ctrl-C leaves the folder until the next command, and it must not be committed meanwhile.
        let make = || {
            let folder = TempDir::with_prefix_in(STAGING, root)?;
            fs::write(folder.path().join(".gitignore"), "*\n").map(|()| folder)
        };
        match self.folder.get_or_init(make) {
            Ok(folder) => {
                Ok(folder.path().join(self.count.fetch_add(1, Ordering::Relaxed).to_string()))
            }
            Err(error) => anyhow::bail!("cannot write in {}: {error}", root.display()),
        }
    }

    fn stage(
        &self,
        path: &str,
        content: &[u8],
        temporary: &Path,
        derived: bool,
    ) -> Result<PathBuf> {
        let (target, replaced) = self.store.inspect(path)?;
        let replaced = replaced.ok();
        anyhow::ensure!(
            !replaced.as_ref().is_some_and(|old| old.is_dir()),
            "a folder is in its place; move it"
        );
        let mut file = File::create_new(temporary)?;
        // A file that only its owner could read may hold their secrets.
        if let Some(replaced) = &replaced {
            file.set_permissions(replaced.permissions())?;
        }
        file.write_all(content)?;
        if !derived && replaced.is_some() {
            file.sync_all()?;
        }
        Ok(target)
    }
}

/// Makes `folder` so that only its owner can enter, and gives the options that create a file in
/// it that only its owner can read.
pub fn private_folder(folder: &Path) -> std::io::Result<fs::OpenOptions> {
    #[cfg_attr(windows, expect(unused_mut))]
    let (mut folders, mut files) = (fs::DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folders.mode(0o700);
        files.mode(0o600);
    }
    folders.recursive(true).create(folder)?;
    Ok(files)
}
