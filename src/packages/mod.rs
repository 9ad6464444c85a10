//! Commands that fetch the code that they run, read as packages so that a review can cover it.

mod ask;
mod docker;
mod launcher;
mod npm;
mod pypi;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

pub use ask::{Asker, Unanswered};
pub use launcher::{Launcher, packages_in};

use crate::model::{Method, Pin};
use crate::process;

/// A package, as a command names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Package {
    pub launcher: Launcher,
    pub name: String,
    pub version: Version,
    /// Which word of the command names it.
    pub word: usize,
    /// That word up to the version, such as `--from=notes[all]==`.
    stem: String,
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

/// What a registry has under one version.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: String,
    /// The hash of each of its files. An image's digest needs none beside it.
    pub integrity: Vec<String>,
    /// Whether its launcher and its registry can leave out what is published after a date.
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
        match (&self.version, self.launcher) {
            (Version::Exact(version) | Version::Floating(version), Launcher::Docker) => {
                version.split('@').next().unwrap_or_default()
            }
            _ => "",
        }
    }

    /// Whether `release` is one to move to. A pinned prerelease may be ahead of the latest.
    pub fn is_behind(&self, release: &Release) -> bool {
        match (&self.version, self.launcher) {
            (Version::Exact(pinned), Launcher::Docker) => *pinned != release.version,
            (Version::Exact(pinned), _) => rank(pinned) < rank(&release.version),
            _ => true,
        }
    }

    /// Makes `method` run `release`, with its dependencies as they are `now`.
    pub fn pin_to(&self, method: &mut Method, release: &Release, now: jiff::Timestamp) {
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
    Rank {
        release: numbers(release),
        is_final: rest.is_empty() || rest.starts_with(".post"),
        stage: rest
            .split(|c: char| !c.is_alphabetic())
            .find(|word| !word.is_empty())
            .unwrap_or_default()
            .to_owned(),
        build: numbers(rest),
    }
}

/// A command whose packages all have a pin.
pub struct Pinned<'a> {
    launcher: Launcher,
    pins: Vec<&'a Pin>,
}

impl<'a> Pinned<'a> {
    pub fn of(command: &[String], pins: &'a [Pin]) -> Option<Self> {
        let packages = packages_in(command);
        let pins = packages.iter().map(|package| package.pin_among(pins)).collect::<Option<_>>()?;
        Some(Self { launcher: packages.first()?.launcher, pins })
    }

    /// The variable, with its value, that keeps later dependencies out.
    pub fn freezing(&self) -> Option<(&'static str, &'a str)> {
        let dates = self.pins.iter().map(|pin| pin.dependencies_as_of.as_deref());
        let latest = dates.collect::<Option<Vec<_>>>()?.into_iter().max();
        self.launcher.freezing_variable().zip(latest)
    }
}

/// npm and pnpm read the `.npmrc` of the project that they start in, and npm prefers its
/// `node_modules`, though no review covers either. With the launcher's own folder for a project, the
/// machine's and the user's settings still apply, and the server keeps its working directory.
///
/// It gives the variable to set, where the launcher has no flag for this.
pub fn ignore_project(
    command: &mut Vec<String>,
    path: Option<&str>,
) -> Option<(&'static str, String)> {
    let launcher = process::find(&command[0], path)?;
    let folder =
        launcher.ancestors().nth(if cfg!(windows) { 1 } else { 2 }).and_then(Path::to_str)?;
    match &*process::name(&command[0]) {
        "npx" | "npm" => command.insert(1, format!("--prefix={folder}")),
        "pnpm" | "pnpx" => return Some(("NPM_CONFIG_WORKSPACE_DIR", folder.to_owned())),
        _ => {}
    }
    None
}
