//! Commands that fetch the code that they run, read as packages so that a review can cover it.

mod ask;
mod docker;
mod launcher;
mod npm;
mod pinned;
mod pypi;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub use ask::{Asker, Pinning, Unanswered, Wanted};
pub use launcher::{Launcher, packages_in};
pub use pinned::Pinned;

use crate::model::{Method, Pin};

/// A package, as a command names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Package {
    pub launcher: Launcher,
    /// How the launcher is called, such as `uv run`.
    pub spelled: &'static str,
    pub name: String,
    pub version: Version,
    /// Which word of the command names it.
    pub word: usize,
    /// That word up to the version, such as `--from=notes[all]==`.
    stem: String,
    /// The words from the launcher to its subcommand, which its flags may follow.
    start: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    /// One version, or an image's digest after any tag.
    Exact(String),
    /// A range or a tag; empty for the latest.
    Floating(String),
    /// The package manager cannot be asked for it, for this reason.
    Unpinnable(&'static str),
}

impl Version {
    /// As the command has it; empty for the latest, and where it cannot be pinned.
    pub fn written(&self) -> &str {
        match self {
            Self::Exact(version) | Self::Floating(version) => version,
            Self::Unpinnable(_) => "",
        }
    }
}

/// What a registry has under one version.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: String,
    /// The hash of each of its files. An image's digest needs none beside it.
    pub integrity: Vec<String>,
    /// Whether its registry can leave out what is published after a date.
    pub can_freeze: bool,
}

impl Package {
    pub fn all_of(method: &Method) -> Vec<Self> {
        packages_in(method.command.as_deref().unwrap_or_default())
    }

    pub fn is_exact(&self) -> bool {
        matches!(self.version, Version::Exact(_))
    }

    /// The package at `version`, as people write it.
    pub fn at(&self, version: &str) -> String {
        let has_joint =
            !self.launcher.is_npm() && version.starts_with(['@', '<', '>', '=', '~', '!']);
        let joint = match self.launcher {
            _ if version.is_empty() || has_joint => "",
            Launcher::Docker => ":",
            _ => "@",
        };
        format!("{}{joint}{version}", self.name)
    }

    /// The record of the version that the command names.
    pub fn pin<'a>(&self, method: &'a Method) -> Option<&'a Pin> {
        self.pin_among(method.pins.as_deref()?)
    }

    fn pin_among<'a>(&self, pins: &'a [Pin]) -> Option<&'a Pin> {
        let Version::Exact(version) = &self.version else { return None };
        pins.iter().find(|pin| pin.package == self.at(version))
    }

    /// What to ask for in order to learn of a newer release. An image stays with its tag.
    pub fn newest(&self) -> &str {
        let tag = self.version.written().split('@').next();
        tag.filter(|_| self.launcher == Launcher::Docker).unwrap_or_default()
    }

    /// Whether `release` is one to move to. A pinned prerelease may be ahead of the latest.
    pub fn is_behind(&self, release: &Release) -> bool {
        match (&self.version, self.launcher) {
            (Version::Exact(pinned), Launcher::Docker) => *pinned != release.version,
            (Version::Exact(pinned), _) => rank(pinned) < rank(&release.version),
            _ => true,
        }
    }

    /// Whether the registry has `served` what `pin` records. If not, that release is absent.
    pub fn confirm(
        &self,
        pin: Option<&Pin>,
        served: Result<Release, Unanswered>,
    ) -> Result<(), Unanswered> {
        let recorded = pin.map_or(&[][..], |pin| &pin.integrity);
        let problem = match served.map(|release| release.integrity) {
            Err(Unanswered::Absent(why)) => format!("was withdrawn: {why}"),
            Err(other) => return Err(other),
            Ok(_) if recorded.is_empty() => return Ok(()),
            Ok(hashes) if hashes.is_empty() => {
                return Err(Unanswered::Outage("the registry gives no hash for it".to_owned()));
            }
            Ok(hashes) => match hashes.iter().find(|hash| !recorded.contains(hash)) {
                Some(hash) => format!("has other bytes than were pinned: {hash}"),
                None => return Ok(()),
            },
        };
        Err(Unanswered::Absent(format!("`{}` {problem}", self.at(self.version.written()))))
    }

    /// Makes `method` run `release`, with its dependencies as they are `now`.
    fn pin_to(&self, method: &mut Method, release: &Release, now: jiff::Timestamp) {
        let Release { version, integrity, can_freeze } = release;
        if let Some(command) = &mut method.command {
            let stem =
                if version.starts_with('@') { self.stem.trim_end_matches(':') } else { &self.stem };
            command[self.word] = format!("{stem}{version}");
        }
        let mut pins = method.pins.take().unwrap_or_default();
        pins.retain(|pin| pin.package.rsplit_once('@').is_none_or(|(name, _)| name != self.name));
        pins.extend((self.launcher != Launcher::Docker).then(|| Pin {
            package: self.at(version),
            integrity: integrity.clone(),
            dependencies_as_of: can_freeze.then(|| format!("{now:.0}")),
        }));
        method.pins = (!pins.is_empty()).then_some(pins);
    }
}

/// Where a version stands among others. The fields are compared in this order.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    release: Vec<u64>,
    is_final: bool,
    /// Such as `alpha` or `rc`.
    stage: String,
    build: Vec<u64>,
}

pub fn rank(version: &str) -> Rank {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^v?([0-9]+(?:\.[0-9]+)*)([^+]*)").expect("the pattern is valid")
    });
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
    };
    let Some((_, [release, rest])) = PARTS.captures(version).map(|parts| parts.extract()) else {
        return Rank::default();
    };
    let stage = rest.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
    Rank {
        release: numbers(release),
        is_final: rest.is_empty() || rest.starts_with(".post"),
        stage: stage.unwrap_or_default().to_owned(),
        build: numbers(rest),
    }
}
