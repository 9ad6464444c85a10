//! Repositories around a sandbox's catalog. They are made without a shell, which Windows lacks.

use std::path::Path;
use std::process::Command;

use super::{Outcome, Sandbox};

impl Sandbox {
    #[track_caller]
    pub fn git(&self, folder: &Path, line: &str) {
        let mut git = Command::new("git");
        git.args(shell_words::split(line).unwrap()).current_dir(folder).env_clear();
        let outcome = Outcome::of(git.envs(&self.env).output().unwrap());
        assert_eq!(outcome.status, 0, "git {line}\n{}", outcome.printed());
    }

    /// Commits everything to a repository that has the catalog at its root.
    #[cfg(unix)]
    pub fn commit(&self) {
        self.commit_in(&self.root());
    }

    /// Commits everything to a repository of which the catalog is a subfolder.
    pub fn commit_above(&self) {
        self.commit_in(&self.beside(""));
    }

    fn commit_in(&self, folder: &Path) {
        self.git(folder, "init -qb main");
        self.git(folder, "add .");
        self.git(folder, "-c user.name=test -c user.email=test@example.com commit -qm Change");
    }
}
