//! What is asked of git, and of the repository that a catalog is in.

use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The output of `git` in `folder`.
pub fn run(folder: &Path, arguments: &[&str], input: Stdio) -> Result<Vec<u8>> {
    let mut git = Command::new("git");
    // Git gives a hook `GIT_DIR` alone, which makes any working directory the top of the tree.
    if std::env::var_os("GIT_WORK_TREE").is_none() && Place::of(folder).root.join(".git").exists() {
        git.env_remove("GIT_DIR");
    }
    let output = git.args(arguments).current_dir(folder).stdin(input).output();
    let output = output.context("cannot run `git`")?;
    let complaint = || String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git says: {}", complaint().trim());
    Ok(output.stdout)
}

/// The name under which a commit in `folder` would be made, if one is set.
pub fn user_name(folder: &Path) -> Option<String> {
    String::from_utf8(run(folder, &["config", "user.name"], Stdio::null()).ok()?).ok()
}

/// A folder's place in its repository. One that is in none is taken for the root.
pub struct Place {
    pub root: PathBuf,
    /// The way from the root to the folder: empty, or ending in a slash.
    pub prefix: String,
}

impl Place {
    pub fn of(folder: &Path) -> Self {
        let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&folder);
        let inside = folder.strip_prefix(root).into_iter().flatten();
        let prefix = inside.map(|part| format!("{}/", part.to_string_lossy())).collect();
        Self { root: root.to_owned(), prefix }
    }
}

/// `path` without symbolic links or `..`, although its end may not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.components().fold(PathBuf::new(), |mut so_far, part| {
        match part {
            Component::ParentDir => drop(so_far.pop()),
            // By itself, `C:` would stand for that drive's working directory.
            Component::Prefix(drive) => return drive.as_os_str().into(),
            other => so_far.push(other),
        }
        dunce::canonicalize(&so_far).unwrap_or(so_far)
    })
}
