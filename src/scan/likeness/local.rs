//! Compares a command in a config, and its variables, with a local method.

use super::{Distance, Likeness, Template, listed};
use crate::access::{Access, Command};
use crate::model::{KeyLocation, slots};
use crate::packages::{Package, Pinned, Version, packages_in};
use crate::process;
use crate::sources::pasted::{Blank, Program};

/// Programs that say nothing of a server until their first argument.
const INTERPRETERS: &str = "bash bun bunx cmd deno docker dotnet env go java node npm npx pipx \
    pnpm podman python python3 ruby sh uv uvx wsl yarn";

/// The words of a command that count, each as a `Word`.
pub struct Words<Word> {
    essential: Vec<Word>,
    identity: Vec<String>,
}

impl<Word> Words<Word> {
    fn new(command: &[String], word: impl Fn(&String) -> Word) -> Self {
        Self { essential: essential(command).map(word).collect(), identity: identity(command) }
    }
}

impl Words<String> {
    pub fn of(program: &Program) -> Self {
        Self::new(&program.command, String::clone)
    }
}

pub struct Reviewed<'a> {
    command: Command<'a>,
    words: Words<Template>,
}

impl<'a> Reviewed<'a> {
    pub fn of(command: Command<'a>, access: &Access) -> Self {
        Self { command, words: Words::new(command.words, |word| template(word, access)) }
    }

    pub fn likeness(
        &self,
        found: &Words<String>,
        program: &Program,
        access: &Access,
    ) -> Option<Likeness> {
        let (own, other) = (&self.words.essential, &found.essential);
        let mismatches = own.iter().zip(other).filter(|(own, other)| !own.fits(other)).count()
            + own.len().abs_diff(other.len());
        let distance = match mismatches {
            0 => Distance::Address,
            _ => (self.words.identity == found.identity).then_some(Distance::HostOrCode)?,
        };
        Some(Likeness {
            distance,
            differences: differences(program, self.command, mismatches, access),
        })
    }
}

fn template(reviewed: &str, access: &Access) -> Template {
    let is_slot = |name: &str| {
        access.parameters.iter().any(|parameter| parameter.key() == name)
            || access.key_placements().any(|placement| placement.name == name)
    };
    Template::of(reviewed, is_slot, "")
}

/// The package or the program that a command runs, for a message.
pub fn code_of(command: &[String]) -> String {
    match packages_in(command).first() {
        Some(package) if !matches!(package.version, Version::Unpinnable(_)) => {
            format!("`{}`", package.name)
        }
        _ => "this command".to_owned(),
    }
}

/// The words that tell a command from others that start alike.
fn identity(command: &[String]) -> Vec<String> {
    if let Some(package) = packages_in(command).into_iter().next() {
        return vec![package.name];
    }
    let file = |word: &String| process::name(word);
    let is_interpreter =
        command.first().is_some_and(|p| INTERPRETERS.split(' ').any(|known| file(p) == known));
    let plain = command.iter().filter(|word| !word.starts_with('-'));
    match is_interpreter {
        true => plain.take(2).cloned().collect(),
        false => plain.take(1).map(file).collect(),
    }
}

/// A command without what only spares npx its question.
fn essential(command: &[String]) -> impl Iterator<Item = &String> {
    let is_npx = command.first().is_some_and(|program| process::name(program) == "npx");
    let words = command.iter().enumerate();
    words
        .filter(move |(at, word)| !(is_npx && *at == 1 && matches!(word.as_str(), "-y" | "--yes")))
        .map(|(_, word)| word)
}

/// `mismatches` is how many words of the two commands differ.
fn differences(
    program: &Program,
    command: Command,
    mismatches: usize,
    access: &Access,
) -> Vec<String> {
    let fits = |reviewed: &str, found: &str| template(reviewed, access).fits(found);
    let mut differences = Vec::new();
    for (pinned, run) in packages_in(command.words).iter().zip(packages_in(&program.command)) {
        let (own, other) = (pinned.version.written(), run.version.written());
        let is_named = |package: &Package| !matches!(package.version, Version::Unpinnable(_));
        if is_named(pinned) && is_named(&run) && (own, &pinned.name) != (other, &run.name) {
            let run = run.at(if other.is_empty() { "latest" } else { other });
            differences.push(format!("it runs `{run}`, and `{}` was reviewed", pinned.at(own)));
        }
    }
    if mismatches > differences.len() {
        let reviewed = shell_words::join(command.words);
        differences.push(format!("its arguments are not those of the reviewed `{reviewed}`"));
    }

    let is_passed = |name: &String| {
        program.passed.contains(name) || program.keys.iter().any(|key| key.name == *name)
    };
    for (name, value) in command.fixed {
        let is_kept = match program.fixed.get(name) {
            Some(found) => fits(value, found),
            None => is_passed(name) && fits(value, "{any}"),
        };
        differences.extend((!is_kept).then(|| format!("it lacks `{name}={value}`")));
    }
    let pinned = Pinned::of(command.words, command.pins);
    let dates: Vec<_> = pinned.iter().flat_map(Pinned::date_variables).collect();
    // A variable that is only passed on has a slot of its own name, and no value in the config.
    let is_set = |(name, value): &(&String, &String)| {
        let has_example = |blank: &Blank| blank.key == **name && blank.example.is_some();
        !dates.contains(&(name, value))
            && (**value != format!("{{{name}}}") || program.blanks.iter().any(has_example))
    };
    // Any value that looks like a secret was read as a key, whatever it makes the server do.
    let keys = program.keys.iter().filter(|key| {
        let fills_slot = |value: &String| slots(value).any(|slot| slot == key.name);
        key.location == KeyLocation::Env && !program.fixed.values().any(fills_slot)
    });
    let set = program.fixed.iter().filter(is_set).map(|(name, _)| name);
    let added = set.chain(keys.map(|key| &key.name)).filter(|name| {
        !command.fixed.contains_key(*name)
            && !command.variables.contains(name)
            && access.key_placements().all(|placement| placement.name != *name)
    });
    differences.extend(listed("it also sets", added.map(String::as_str)));
    differences
}
