//! A scratch catalog with the binary that works in it, and the servers that it talks to.

mod git;
pub mod provider;
#[cfg(unix)]
mod runner;
pub mod server;
#[cfg(unix)]
pub mod terminal;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub use provider::{Provider, tool};
pub use server::{Reply, Request, Server};

pub const CHECK: &str = ".github/workflows/catalog.yml";
pub const DRIFT: &str = ".github/workflows/catalog-drift.yml";

pub const DRAFT: &str = "--name Notes --description 'Read, write and organise notes.' \
    --category productivity --tier S3 --docs https://docs.example.com/mcp";

pub const STATEMENT: &str = "--yes --reviewer 'test suite' \
    --actions 'Read, create and delete notes.' --evidence https://docs.example.com/mcp";

/// A working folder and a state folder, with 127.0.0.1 allowed and nothing else inherited.
pub struct Sandbox {
    scratch: TempDir,
    pub env: BTreeMap<String, String>,
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// An empty folder.
    pub fn bare() -> Self {
        // The usual folder is behind a link on macOS, and may have a short name on Windows.
        let scratch = TempDir::new_in(catalog::git::resolved(&std::env::temp_dir())).unwrap();
        let inside = |name| scratch.path().join(name).display().to_string();
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", inside("home")),
            ("CATALOG_STATE_DIR", inside("state")),
            ("CATALOG_REVIEWER", "test suite".to_owned()),
            ("CATALOG_ALLOW_HOST", "127.0.0.1".to_owned()),
        ];
        let of_windows = ["COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP"].into_iter();
        let of_windows = of_windows.filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let env = env.into_iter().chain(of_windows);
        let env = env.chain(cfg!(windows).then(|| ("USERPROFILE", inside("home"))));
        let env = env.map(|(name, value)| (name.to_owned(), value)).collect();
        let sandbox = Self { scratch, env };
        fs::create_dir(sandbox.root()).unwrap();
        sandbox
    }

    /// An empty catalog.
    pub fn new() -> Self {
        let sandbox = Self::bare();
        sandbox.ok("init");
        sandbox
    }

    /// A catalog with a draft of `provider`, as `notes`.
    pub fn drafted(provider: &Provider) -> Self {
        let sandbox = Self::new();
        sandbox.ok(&format!("ingest {} {DRAFT}", provider.url));
        sandbox
    }

    /// A green catalog with `provider`, as `notes`.
    pub fn reviewed(provider: &Provider) -> Self {
        let sandbox = Self::drafted(provider);
        sandbox.approve("");
        sandbox
    }

    /// Reviews `notes` with further `flags`, and requires a green check.
    #[track_caller]
    pub fn approve(&self, flags: &str) {
        self.ok(&format!("review notes {STATEMENT} {flags}"));
        self.ok("check");
    }

    /// Rewrites the first review as only another program could: perhaps wrong, and yet sealed.
    pub fn reseal(&self, edit: impl FnOnce(&mut catalog::model::Review)) {
        let entry = catalog::store::Store::at(self.root()).open().load().entries.remove(0);
        let (key, records) = entry.records.into_iter().next().unwrap();
        let mut review = records.review.unwrap();
        edit(&mut review.value);
        self.write(&review.path, catalog::store::review_file(&review, &entry.slug, &key).unwrap());
    }

    /// The catalog. Its name has a space and an accent, as people's folders do.
    pub fn root(&self) -> PathBuf {
        self.beside("my catalogé")
    }

    /// A path next to the catalog, which commands reach as `../name`.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// Puts a program on the path that only prints `output`. On Windows it is a `.cmd`, as npm is.
    pub fn install_printer(&mut self, name: &str, output: &str) {
        self.write(&format!("../bin/{name}.out"), output);
        match cfg!(windows) {
            true => self.install(&format!("{name}.cmd"), "@type \"%~dpn0.out\""),
            false => self.install(name, "#!/bin/sh\ncat \"$0.out\""),
        }
    }

    /// Puts a script on the path.
    pub fn install(&mut self, name: &str, script: &str) {
        self.write(&format!("../bin/{name}"), script);
        let folder = self.beside("bin");
        #[cfg(unix)]
        {
            let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
            fs::set_permissions(folder.join(name), executable).unwrap();
        }
        let others = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&others)));
        self.set("PATH", path.unwrap().to_str().unwrap());
    }

    /// The binary with `line` as its arguments, split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_catalog"));
        command.args(shell_words::split(line).unwrap());
        command.current_dir(self.root()).env_clear().envs(&self.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn feed(&self, line: &str, input: &str) -> Outcome {
        let mut child = self.command(line).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Outcome::of(child.wait_with_output().unwrap())
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.feed(line, "")
    }

    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.status, status, "catalog {line}\n{}", outcome.printed());
        outcome
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Outcome {
        self.exits(0, line)
    }

    /// A run as a snapshot shows it, without what differs from one run to the next.
    pub fn transcript(&self, line: &str) -> String {
        let outcome = self.run(line);
        let mut text =
            format!("$ catalog {line}\n{}[exit {}]\n", outcome.printed(), outcome.status);
        text = text.replace(&self.scratch.path().display().to_string(), "[scratch]");
        steady(&text)
    }

    /// The codes that `check` reports at any level, with further `flags`.
    pub fn codes(&self, flags: &str) -> BTreeSet<String> {
        let findings = self.run(&format!("check --format json {flags}")).findings();
        findings.iter().map(|finding| finding["code"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}:\n{text}");
        self.write(path, text.replace(old, new));
    }

    /// Every file of the catalog.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        contents(&self.root())
    }
}

/// Every file under `root`, by relative path.
pub fn contents(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    const LOCK_VIOLATION: i32 = 33;
    let (mut files, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
                continue;
            }
            match fs::read(&path) {
                // A running gate's side files come and go, and on Windows their locks bar readers.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if cfg!(windows) && error.raw_os_error() == Some(LOCK_VIOLATION) => {}
                read => {
                    drop(files.insert(path.strip_prefix(root).unwrap().to_owned(), read.unwrap()))
                }
            }
        }
    }
    files
}

/// `text` with ports, dates and digests replaced, and the carets that follow their width.
pub fn steady(text: &str) -> String {
    let rules = [
        (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
        (r"\b202[7-9]-\d\d-\d\d\b|\b20[3-9]\d-\d\d-\d\d\b", "[date]"),
        (r"v1:[0-9a-f]{64}", "[digest]"),
        (r"\^{4,}", "^^^^"),
    ];
    rules.into_iter().fold(text.to_owned(), |text, (pattern, stand_in)| {
        regex::Regex::new(pattern).unwrap().replace_all(&text, stand_in).into_owned()
    })
}

impl Outcome {
    fn of(output: std::process::Output) -> Self {
        Self {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn printed(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {}", self.printed()))
    }

    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.printed().contains(words), "{words:?} is not in:\n{}", self.printed());
        self
    }
}
