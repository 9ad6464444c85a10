//! Asks the user's own package manager about a release, so that their mirrors and sign-ins apply.
//!
//! It runs in an empty folder, and gets nothing from the catalog but a well-formed name and
//! version. So no file of a pull request can redirect it, and no package's code runs.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::{Launcher, Package, Release, Version, docker, launcher, npm, pypi};
use crate::model::Method;
use crate::net::Guard;
use crate::process::{self, Process};
use crate::secrets::Redactor;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_ANSWER_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unanswered {
    /// The registry answered that it has no such release.
    #[error("{0}")]
    Absent(String),
    #[error("{0}")]
    Outage(String),
    /// It was not asked.
    #[error("{0}")]
    Refused(String),
}

pub struct Asker {
    pub guard: Guard,
    pub now: jiff::Timestamp,
}

/// Which releases to pin.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Those that the command would run now.
    AsWritten,
    Newest,
    /// This version of the package that runs, and the others as they are written.
    Version(&'a str),
}

/// What became of one package when its method was pinned.
pub struct Pinning {
    pub package: Package,
    pub outcome: Result<Release, Unanswered>,
}

/// What a package manager printed.
pub(super) struct Printed {
    program: &'static str,
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Asker {
    /// Pins each of the method's packages for which there is an answer. One whose pin stays as it
    /// was has no [`Pinning`].
    pub async fn pin(&self, method: &mut Method, wanted: Wanted<'_>) -> Vec<Pinning> {
        let mut pinnings = Vec::new();
        for (package, nth) in Package::all_of(method).into_iter().zip(0..) {
            let newer = match wanted {
                Wanted::Version(version) if nth == 0 => Some(self.release(&package, version).await),
                Wanted::Newest if package.is_exact() => {
                    Some(self.release(&package, package.newest()).await)
                        .filter(|answer| answer.as_ref().map_or(true, |it| package.is_behind(it)))
                }
                _ => None,
            };
            let is_recorded = package.launcher == Launcher::Docker || package.pin(method).is_some();
            let outcome = match newer {
                Some(outcome) => outcome,
                // Other bytes under a pinned version are never taken unasked.
                None if package.is_exact() && is_recorded => continue,
                None => self.release(&package, package.version.written()).await,
            };
            outcome.iter().for_each(|release| package.pin_to(method, release, self.now));
            pinnings.push(Pinning { package, outcome });
        }
        pinnings
    }

    /// The release that `version` means now. It may be a range or a tag, or empty for the latest.
    pub async fn release(&self, package: &Package, version: &str) -> Result<Release, Unanswered> {
        let spec = package.at(version);
        let read = launcher::read(package.launcher, &spec).map(|(.., version)| version);
        let wanted = match (&package.version, read) {
            (Version::Unpinnable(why), _) => return Err(Unanswered::Refused((*why).to_owned())),
            (_, None | Some(Version::Unpinnable(_))) => {
                return Err(Unanswered::Refused(format!("`{version}` is not a version")));
            }
            (_, Some(wanted)) => wanted,
        };
        let release = match package.launcher {
            Launcher::Uvx => pypi::through_uv(&package.name, &wanted, self.now).await,
            Launcher::Pipx => pypi::through_pip(&package.name, &wanted, self.now).await,
            Launcher::Docker => docker::release(package, version, &self.guard).await,
            _ => npm::release(package, version).await,
        }?;
        // The version becomes part of a command.
        match launcher::read(package.launcher, &package.at(&release.version)) {
            Some((name, _, Version::Exact(_))) if name == package.name => Ok(release),
            _ => Err(Unanswered::Outage("the registry's answer names no exact version".to_owned())),
        }
    }
}

/// Runs the first of `programs` that is installed.
pub(super) async fn run(
    programs: &[&'static str],
    arguments: &[&str],
    input: &str,
) -> Result<Printed, Unanswered> {
    let path = std::env::var("PATH").ok();
    let mut found = programs.iter().filter_map(|p| Some((*p, process::find(p, path.as_deref())?)));
    let (program, file) = (found.next())
        .ok_or_else(|| Unanswered::Outage(format!("`{}` is not installed", programs[0])))?;
    let failed = |error| Unanswered::Outage(format!("cannot run `{program}`: {error}"));
    let folder = tempfile::tempdir().map_err(failed)?;
    // npm looks upwards for a project, and stops here.
    std::fs::write(folder.path().join("package.json"), "{}").map_err(failed)?;

    let mut command = Command::new(file);
    command.args(arguments).current_dir(&folder).env("NO_COLOR", "1");
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().to_uppercase().starts_with("CATALOG_") {
            command.env_remove(name);
        }
    }
    let (mut process, mut stdin, stdout) = Process::start(command).map_err(failed)?;
    let mut answer = Vec::new();
    let exchange = async {
        let _ = stdin.write_all(input.as_bytes()).await;
        drop(stdin);
        stdout.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await
    };
    let in_time = tokio::time::timeout(PATIENCE, exchange).await.is_ok();
    let succeeded = process.ended().await.is_some_and(|status| status.success());
    process.stop().await;
    if !in_time {
        return Err(Unanswered::Outage(format!("`{program}` gave no answer in time")));
    }
    let stdout = String::from_utf8_lossy(&answer).into_owned();
    Ok(Printed { program, succeeded, stdout, stderr: process.stderr() })
}

impl Printed {
    pub fn says(&self, words: &str) -> bool {
        // Long messages are wrapped.
        self.stderr.split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
    }

    pub fn outage(&self) -> Unanswered {
        // A package manager names the cause first, and goes on with advice.
        let start: String = self.stderr.split_inclusive('\n').take(3).collect();
        let words = process::last_words(&start, &Redactor::default());
        let words = words.lines().map(str::trim).collect::<Vec<_>>().join("; ");
        Unanswered::Outage(format!("`{}` gave no usable answer: {words}", self.program))
    }
}

pub(super) fn absent() -> Unanswered {
    Unanswered::Absent("the registry has no such version, or hides it from this machine".to_owned())
}
