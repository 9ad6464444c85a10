//! A catalog on disk: where its files are, strict loading, and locked, atomic writes.

mod catalog;
mod credentials;
mod entry_loader;
mod format;
mod load;
mod mistake;
mod outline;
pub mod output;
pub mod paths;
mod seal;
pub mod shared;
mod source;
#[cfg(test)]
mod tests;
pub mod toml_style;
mod versioned_json;
mod visit;
mod write;

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use foldhash::HashSet;

pub use catalog::{Catalog, Entry, MethodEntry, Neighbour, Records};
pub use format::Stored;
pub use source::{Source, json_file, review_file, toml_file};
pub use write::{Batch, Lock, Staging, private_folder};

const HELD: &str = "nothing panics under this lock";

/// A folder in which no path leads outside: symbolic links are refused, not followed.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    /// The folders that were found to be no links, if this store serves one pass over its files.
    plain_folders: Option<Arc<RwLock<HashSet<String>>>>,
}

impl Store {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), plain_folders: None }
    }

    /// The same folder, for reading many files at one time. Whether a folder in it is a link is
    /// asked once, and not for each file.
    fn for_one_pass(&self) -> Self {
        Self { root: self.root.clone(), plain_folders: Some(Arc::default()) }
    }

    /// The nearest catalog at or above `start`.
    pub fn find(start: &Path) -> Option<Self> {
        let mut folders = start.ancestors().map(Self::at);
        folders.find(|store| store.has(paths::CONFIG))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// Where `path` is on disk, whether or not it exists yet.
    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        Ok(self.inspect(path)?.0)
    }

    /// The same, with what is there.
    fn inspect(&self, path: &str) -> io::Result<(PathBuf, io::Result<fs::Metadata>)> {
        let place = self.place(path)?;
        let found = place.symlink_metadata();
        if found.as_ref().is_ok_and(fs::Metadata::is_symlink) {
            let name = place.file_name().unwrap_or_default().display();
            let problem = format!("`{name}` is a symbolic link, which could lead anywhere");
            return Err(io::Error::other(problem));
        }
        Ok((place, found))
    }

    /// Where `path` is on disk. No folder on the way is a link, but `path` itself may be one.
    fn place(&self, path: &str) -> io::Result<PathBuf> {
        let (folder, name) = path.rsplit_once('/').map_or((None, path), |(a, b)| (Some(a), b));
        if matches!(name, "" | "." | "..") || name.contains(['\\', ':']) {
            return Err(io::Error::other("the name is not a plain relative path"));
        }
        folder.map_or(Ok(()), |folder| self.require_plain(folder))?;
        let mut place = PathBuf::with_capacity(self.root.as_os_str().len() + 1 + path.len());
        place.extend([self.root.as_path(), Path::new(path)]);
        Ok(place)
    }

    fn require_plain(&self, folder: &str) -> io::Result<()> {
        let known = self.plain_folders.as_deref();
        let is_known = known.is_some_and(|known| known.read().expect(HELD).contains(folder));
        if !is_known && self.inspect(folder)?.1.is_ok() {
            self.note_plain(folder);
        }
        Ok(())
    }

    fn note_plain(&self, folder: impl Into<String>) {
        if let Some(known) = &self.plain_folders {
            known.write().expect(HELD).insert(folder.into());
        }
    }

    /// The flags refuse a link and do not wait for a pipe, so the path is looked up only once.
    #[cfg(unix)]
    fn open_file(&self, path: &str) -> io::Result<fs::File> {
        use rustix::fs::{Mode, OFlags, open};
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        match open(self.place(path)?, OFlags::RDONLY | flags, Mode::empty()) {
            Ok(file) => Ok(file.into()),
            Err(error) => Err(self.resolve(path).err().unwrap_or(error.into())),
        }
    }

    #[cfg(not(unix))]
    fn open_file(&self, path: &str) -> io::Result<fs::File> {
        let (place, found) = self.inspect(path)?;
        if found?.is_file() { fs::File::open(place) } else { Err(not_a_file()) }
    }

    pub fn read(&self, path: &str, limit: usize) -> io::Result<Vec<u8>> {
        let file = self.open_file(path)?;
        match file.metadata()? {
            found if found.is_file() => read_sized(file.take(found.len()), found.len(), limit),
            _ => Err(not_a_file()),
        }
    }

    pub fn read_text(&self, path: &str, limit: usize) -> io::Result<String> {
        decode(self.read(path, limit)?)
    }

    /// The names in a folder, in order and without dotfiles. A missing folder is empty.
    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.require_plain(folder)?;
        let entries = match fs::read_dir(self.place(folder)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry?;
            let (name, is_folder) =
                (entry.file_name(), entry.file_type().is_ok_and(|t| t.is_dir()));
            if is_folder && let Some(name) = name.to_str() {
                self.note_plain(format!("{folder}/{name}"));
            }
            names.push(name.to_string_lossy().into_owned());
        }
        names.retain(|name| !name.starts_with('.'));
        names.sort_unstable();
        Ok(names)
    }
}

/// Reads a file that a user named, refusing more than `limit` bytes.
pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    read_sized(file, size, limit)
}

fn not_a_file() -> io::Error {
    io::Error::other("it is not an ordinary file")
}

fn read_sized(file: impl Read, size: u64, limit: usize) -> io::Result<Vec<u8>> {
    if size > limit as u64 {
        return Err(too_large(limit));
    }
    read_into(Vec::with_capacity(size as usize + 1), file, limit)
}

/// Reads a stream to its end, refusing more than `limit` bytes.
pub fn read_stream(stream: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    read_into(Vec::new(), stream, limit)
}

fn read_into(mut bytes: Vec<u8>, stream: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    match stream.take(limit as u64 + 1).read_to_end(&mut bytes)? {
        read if read > limit => Err(too_large(limit)),
        _ => Ok(bytes),
    }
}

pub(super) fn too_large(limit: usize) -> io::Error {
    let problem = format!("it is larger than the limit of {} MiB", limit >> 20);
    io::Error::new(ErrorKind::FileTooLarge, problem)
}

/// UTF-8 text, whichever way an editor marked it or ended its lines.
pub fn decode(bytes: Vec<u8>) -> io::Result<String> {
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8; save it as UTF-8"))?;
    Ok(crate::text::normalized(text))
}
