//! Finds the packages among the words of a launcher's command.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Package, Version};
use crate::process;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    Npx,
    Pnpm,
    Bunx,
    Yarn,
    Uvx,
    Pipx,
    Docker,
}

/// How each launcher's command starts.
const STARTS: [(&str, Launcher); 15] = [
    ("npx", Launcher::Npx),
    ("npm exec", Launcher::Npx),
    ("npm x", Launcher::Npx),
    ("pnpm dlx", Launcher::Pnpm),
    ("pnpx", Launcher::Pnpm),
    ("bunx", Launcher::Bunx),
    ("bun x", Launcher::Bunx),
    ("yarn dlx", Launcher::Yarn),
    ("uvx", Launcher::Uvx),
    ("uv tool run", Launcher::Uvx),
    ("uv run", Launcher::Uvx),
    ("pipx run", Launcher::Pipx),
    ("docker run", Launcher::Docker),
    ("docker container run", Launcher::Docker),
    ("podman run", Launcher::Docker),
];

/// How far into a command its subcommand is looked for.
const MAX_LEADING_WORDS: usize = 100;

/// Programs that start the rest of their command.
const WRAPPERS: [&str; 8] = ["cmd", "env", "nice", "powershell", "pwsh", "sudo", "timeout", "wsl"];
const SHELLS: [&str; 6] = ["bash", "cmd", "powershell", "pwsh", "sh", "zsh"];

const NPM_VALUE_FLAGS: &str = "-c -w --allow-build --before --cache --call --loglevel \
    --node-options --prefix --reporter --script-shell --workspace";
const PYTHON_VALUE_FLAGS: &str = "-b -c -C -p -P --allow-insecure-host --backend \
    --build-constraints --cache-dir --color --config-setting --constraints --cooldown --directory \
    --env-file --exclude-newer --exclude-newer-package --extra --fetch-python --fork-strategy \
    --group --index-strategy --keyring-provider --link-mode --no-binary-package --no-build-package \
    --overrides --package --prerelease --project --python --python-args --python-platform \
    --python-preference --refresh-package --reinstall-package --resolution --torch-backend \
    --upgrade-package --with-editable --with-requirements";
/// Nearly all of Docker's other flags take a value.
const DOCKER_SWITCHES: &str = "--detach --disable-content-trust --init --interactive \
    --no-healthcheck --oom-kill-disable --privileged --publish-all --quiet --read-only --rm \
    --sig-proxy --tty --use-api-socket";
/// Flags with which a command chooses where its packages come from.
const SOURCE_FLAGS: &str = "-f -i --config-file --default-index --extra-index-url --find-links \
    --globalconfig --index --index-url --pip-args --registry --userconfig";

enum Flag {
    Switch,
    Value,
    /// Its value is the package, and the first plain word only a program in it.
    Package,
    /// Its value is a package beside the one that runs.
    Companion,
    Source,
}

impl Launcher {
    /// Whether `program` is the plain name of one.
    pub fn is_named(program: &str) -> bool {
        STARTS.iter().any(|(spelled, _)| spelled.split(' ').next() == Some(program))
    }

    pub fn is_npm(self) -> bool {
        matches!(self, Self::Npx | Self::Pnpm | Self::Bunx | Self::Yarn)
    }

    fn flag(self, name: &str) -> Flag {
        let is_in = |list: &str| list.split_whitespace().any(|flag| flag == name);
        match self {
            Self::Docker if is_in(DOCKER_SWITCHES) => Flag::Switch,
            Self::Docker if name.starts_with("--") => Flag::Value,
            // Short flags combine, as in `-it`, and a value may follow at once, as in `-p80`.
            Self::Docker if name[1..].trim_start_matches(['d', 'i', 'P', 'q', 't']).len() == 1 => {
                Flag::Value
            }
            Self::Docker => Flag::Switch,
            _ if is_in(SOURCE_FLAGS) || name.ends_with(":registry") => Flag::Source,
            _ if self.is_npm() && is_in("-p --package") => Flag::Package,
            _ if self.is_npm() && is_in(NPM_VALUE_FLAGS) => Flag::Value,
            _ if self.is_npm() => Flag::Switch,
            _ if is_in("--from --spec") => Flag::Package,
            _ if is_in("-w --with") => Flag::Companion,
            _ if is_in(PYTHON_VALUE_FLAGS) => Flag::Value,
            _ => Flag::Switch,
        }
    }
}

/// A launcher, at the start of some words.
struct Start {
    launcher: Launcher,
    spelled: &'static str,
    /// Where its subcommand stands among those words. Flags may come before it.
    subcommand: Range<usize>,
}

impl Start {
    fn of(words: &[String]) -> Option<Self> {
        let program = process::name(words.first()?);
        let is_flag = |at: usize| words[at].starts_with('-');
        STARTS.iter().find_map(|&(spelled, launcher)| {
            let mut expected = spelled.split(' ');
            expected.next().filter(|name| *name == program)?;
            let length = expected.clone().count();
            let is_subcommand = |at: &usize| words[*at..].iter().take(length).eq(expected.clone());
            let may_follow_flags = |&at: &usize| at == 1 || is_flag(at - 1) || is_flag(at - 2);
            let places = (1..words.len()).take(MAX_LEADING_WORDS);
            let at = places.take_while(may_follow_flags).find(is_subcommand)?;
            Some(Self { launcher, spelled, subcommand: at..at + length })
        })
    }
}

/// The packages that a command fetches, with the one that it runs first. Code that is on the
/// machine already, or that a git commit names, needs no pin and is not among them.
pub fn packages_in(command: &[String]) -> Vec<Package> {
    let is_wrapped = command.first().is_some_and(|word| WRAPPERS.contains(&&*process::name(word)));
    let mut starts = 0..if is_wrapped { command.len() } else { 1 };
    let Some((start, Start { launcher, spelled, subcommand })) =
        starts.find_map(|at| Some((at, Start::of(&command[at..])?)))
    else {
        return in_script(command).into_iter().collect();
    };

    // The flags before Docker's subcommand are about its daemon, and not about the image.
    let first = if launcher == Launcher::Docker { subcommand.end } else { 1 };
    let words = command.iter().enumerate().skip(start + first);
    let mut words = words.filter(|(at, _)| !subcommand.contains(&(at - start)));
    let (mut named, mut companions, mut has_own_source) = (Vec::new(), Vec::new(), false);
    let mut first_plain = None;
    while let Some((at, word)) = words.next() {
        if !word.starts_with('-') {
            first_plain = Some((at, 0));
            break;
        }
        let (flag, joined) =
            word.split_once('=').map_or((&**word, false), |(flag, _)| (flag, true));
        let kind = if flag == "--" { Flag::Switch } else { launcher.flag(flag) };
        let value = match kind {
            Flag::Switch => continue,
            _ if joined => Some((at, flag.len() + 1)),
            _ => words.next().map(|(at, _)| (at, 0)),
        };
        match kind {
            Flag::Package => named.extend(value),
            Flag::Companion => companions.extend(value),
            Flag::Source => has_own_source = true,
            Flag::Switch | Flag::Value => {}
        }
    }
    // `uv run` starts a program of the project, or of a package that `--with` names.
    let plain = first_plain.filter(|_| named.is_empty() && spelled != "uv run");
    let places = plain.into_iter().chain(named).chain(companions);
    let packages = places.filter_map(|(word, offset)| {
        let (lead, spec) = command[word].split_at(offset);
        let joint = match launcher {
            Launcher::Docker => ":",
            Launcher::Uvx if plain == Some((word, offset)) => "@",
            _ if launcher.is_npm() => "@",
            _ => "==",
        };
        let (name, extras, mut version) = read(launcher, spec)?;
        if has_own_source {
            version = Version::Unpinnable("the command chooses its own registry");
        }
        let stem = format!("{lead}{name}{extras}{joint}");
        Some(Package {
            launcher,
            spelled,
            name: name.to_owned(),
            version,
            word,
            stem,
            start: start..start + subcommand.end,
        })
    });
    packages.collect()
}

/// A launcher inside a shell's script fetches code all the same.
fn in_script(command: &[String]) -> Option<Package> {
    let shell = command.iter().position(|word| SHELLS.contains(&&*process::name(word)))?;
    command.iter().enumerate().skip(shell + 1).find_map(|(word, script)| {
        let words = script.split(|c: char| c.is_whitespace() || ";(&|".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
        let start = (0..words.len()).find(|at| Start::of(&words[*at..]).is_some())?;
        let version = Version::Unpinnable("a script starts it");
        Some(Package { version, word, ..packages_in(&words[start..]).into_iter().next()? })
    })
}

/// The name, any extras and the version in `spec`. Only a well-formed name is ever handed to a
/// package manager.
pub(super) fn read(launcher: Launcher, spec: &str) -> Option<(&str, &str, Version)> {
    /// For each ecosystem: a whole spec, and an exact version.
    static PATTERNS: LazyLock<[[Regex; 2]; 3]> = LazyLock::new(|| {
        let npm = [
            r"^((?:@[[:alnum:]][[:word:].-]*/)?[[:alnum:]][[:word:].-]*)()(?:@([[:word:] .^~<>=*|+-]*))?$",
            r"^[=v]?([0-9]+\.[0-9]+\.[0-9]+(?:[-+][[:alnum:].+-]+)?)$",
        ];
        let python = [
            r"^([[:alnum:]][[:word:].-]*)(\[[[:word:], .-]*\]|) ?(?:@|([=<>~!][[:word:] .,<>=~!*+]*)$|$)([[:word:].!+]*)$",
            r"^(?:===? ?)?([0-9][[:alnum:].!+]*)$",
        ];
        let image = [
            r"^((?:[[:alnum:]][[:alnum:].-]*(?::[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*)():?((?:[[:word:]][[:word:].-]*)?(?:@sha256:[0-9a-f]{64})?)$",
            r"^(.*@sha256:.*)$",
        ];
        [npm, python, image].map(|pair| pair.map(|p| Regex::new(p).expect("the pattern is valid")))
    });
    static COMMIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:git\+|github:).*[@#][0-9a-f]{40}(?:$|#)").expect("the pattern is valid")
    });
    let is_local = spec.starts_with(['.', '/', '~', '\\'])
        || spec.starts_with("file:")
        || spec.contains(":\\")
        || (launcher != Launcher::Docker && spec.get(1..3) == Some(":/"));
    if is_local || COMMIT.is_match(spec) {
        return None;
    }
    let [whole, exact] = &PATTERNS[match launcher {
        Launcher::Npx | Launcher::Pnpm | Launcher::Bunx | Launcher::Yarn => 0,
        Launcher::Uvx | Launcher::Pipx => 1,
        Launcher::Docker => 2,
    }];
    let is_archive =
        [".tgz", ".gz", ".tar", ".whl", ".zip", ".py"].iter().any(|end| spec.ends_with(end));
    let Some(parts) = whole.captures(spec).filter(|_| !is_archive) else {
        let why = match spec.contains('{') {
            true => "each machine fills it in",
            false => "it is no registry's package, and names no git commit",
        };
        return Some((spec, "", Version::Unpinnable(why)));
    };
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let version = if part(3).is_empty() { part(4) } else { part(3) };
    let version = match exact.captures(version) {
        Some(exact) => Version::Exact(exact[1].to_owned()),
        None if version == "latest" && launcher != Launcher::Docker => {
            Version::Floating(String::new())
        }
        None => Version::Floating(version.to_owned()),
    };
    Some((part(1), part(2), version))
}
