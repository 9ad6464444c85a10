//! The words of a command: the wrappers around them, and which of them are secrets.

use super::suspect;
use crate::packages::{Version, packages_in};
use crate::secrets::{find, is_secret_name};
use crate::{process, text};

/// How the names of flags start that switch something, and so take no value.
const SWITCHES: [&str; 8] =
    ["allow-", "disable-", "enable-", "no-", "require-", "skip-", "use-", "with-"];

pub fn is_interpreter(program: &str) -> bool {
    let name = process::name(program);
    is_shell(program) || name.starts_with("python") || name == "node"
}

fn is_shell(program: &str) -> bool {
    matches!(&*process::name(program), "sh" | "bash" | "zsh")
}

/// The command that `cmd /c`, `env` or a plain `sh -c` line starts, which works on every system.
/// The variables that it or `docker run -e` sets move to `env`, where no process list shows them.
pub fn unwrapped(mut command: Vec<String>, env: &mut Vec<(String, String)>) -> Vec<String> {
    let is_plain = |line: &str| !line.contains(|c| "$`|&;<>()*?~\\\n".contains(c));
    let split = |line: &str| text::split_command(line).filter(|words| !words.is_empty());
    let inner = match command.as_slice() {
        [cmd, flag, rest @ ..]
            if process::name(cmd) == "cmd" && flag.eq_ignore_ascii_case("/c") =>
        {
            let is_launcher = |word: &&String| word.starts_with("npx") || word.starts_with("uvx");
            match rest {
                _ if rest.first().filter(is_launcher).is_none() => None,
                [line] => split(line).filter(|_| is_plain(line)),
                _ => Some(rest.to_vec()),
            }
        }
        // A login shell is left in place, since it may be what finds the program.
        [shell, flag, line] if is_shell(shell) && flag == "-c" && is_plain(line) => {
            split(line.trim_start_matches("exec "))
        }
        [program, first, ..] if process::name(program) == "env" && !first.starts_with('-') => {
            Some(command[1..].to_vec())
        }
        _ => None,
    };
    command = inner.unwrap_or(command);
    let mut set = |name: &str, value: &str| {
        env.retain(|(known, _)| known != name);
        env.push((name.to_owned(), value.to_owned()));
    };
    while let Some((name, value)) = assignment(&command[0]).filter(|_| command.len() > 1) {
        set(name, value);
        command.remove(0);
    }
    if matches!(&*process::name(&command[0]), "docker" | "podman") {
        hoist_container_variables(&mut command, env);
    }
    command
}

fn hoist_container_variables(command: &mut [String], env: &mut Vec<(String, String)>) {
    for at in 1..command.len() {
        let lead = match &*command[at - 1] {
            "-e" | "--env" => "",
            _ if command[at].starts_with("--env=") => "--env=",
            _ => continue,
        };
        let setting = command[at][lead.len()..].to_owned();
        let (name, value) = setting.split_once('=').unwrap_or((&setting, ""));
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_listed = env.iter().any(|(known, _)| known == name);
        // Any other value stays an argument, since `HOME` or `PATH` would also steer Docker.
        let moves = !setting.contains('=') || is_secret_assignment(name, value);
        if moves && is_name && !is_listed && suspect::safe_name(name).is_some() {
            env.push((name.to_owned(), value.to_owned()));
            command[at] = format!("{lead}{name}");
        }
    }
}

/// The two sides of `--flag=value` or `NAME=value`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, value)| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
            && suspect::safe_name(name).is_some()
            && !value.trim_start_matches('=').is_empty()
    })
}

pub fn is_secret_assignment(name: &str, value: &str) -> bool {
    !suspect::is_setting(name, value)
        && (suspect::is_secret_pair(name, value) || is_secret_line(value))
}

/// Which words name a package. Those are public, though a tag such as `auth:4be1…` may not look it.
pub fn package_words(command: &[String]) -> Vec<usize> {
    let packages = packages_in(command).into_iter().filter(|package| {
        let word = &command[package.word];
        !matches!(package.version, Version::Unpinnable(_))
            && !suspect::is_secret_value(&package.name)
            && !takes_secret(&command[package.word - 1], word)
            && find(word).is_none()
    });
    packages.map(|package| package.word).collect()
}

pub fn is_secret(previous: &str, word: &str) -> bool {
    // A commit in a package's address is as public as an image's digest.
    let is_repository = ["git+", "github:"].iter().any(|start| word.starts_with(start));
    let address = word.rsplit_once(['@', '#']).filter(|(_, commit)| {
        is_repository && commit.len() == 40 && commit.bytes().all(|b| b.is_ascii_hexdigit())
    });
    let word = address.map_or(word, |(address, _)| address);
    takes_secret(previous, word)
        || (is_secret_word(previous, word) && !is_path_to_code(previous, word))
        || is_secret_line(word)
}

/// Stores and caches, such as Nix's and npm's, put a hash into the path of a program or a script.
fn is_path_to_code(previous: &str, word: &str) -> bool {
    let is_path = word.starts_with(['/', '.', '~']) || matches!(word.get(1..3), Some(":\\" | ":/"));
    let is_script =
        [".js", ".mjs", ".cjs", ".ts", ".py", ".jar", ".sh"].iter().any(|end| word.ends_with(end));
    let parts: Vec<_> = word.split(['/', '\\']).collect();
    let is_program =
        previous.is_empty() && matches!(parts[..], [.., "bin" | ".bin" | "Scripts", _]);
    let has_plain_name = parts.last().is_some_and(|name| !suspect::holds_secret(name));
    is_path
        && (is_program || is_script)
        && has_plain_name
        && !word.contains('=')
        && find(word).is_none()
}

fn is_secret_word(previous: &str, word: &str) -> bool {
    // A flag, and the variable that `docker run -e NAME` passes on, only name a secret.
    if word.starts_with('-') || matches!(previous, "-e" | "--env") {
        suspect::holds_secret(word)
    } else if previous.starts_with('-') && !is_secret_name(previous) {
        suspect::is_secret_pair(previous, word)
    } else {
        suspect::is_secret_value(word)
    }
}

/// Whether an argument is itself a line of words with a secret among them.
pub fn is_secret_line(argument: &str) -> bool {
    let words = argument.split_whitespace();
    let mut pairs = words.clone().zip(words.skip(1));
    pairs.any(|(previous, word)| takes_secret(previous, word) || is_secret_word(previous, word))
}

/// Whether `label` says that `next` is a secret: `--api-key`, `-k`, `Bearer`, `Authorization:`.
pub fn takes_secret(label: &str, next: &str) -> bool {
    let label = label.trim_start_matches(['"', '\'']);
    let is_label = (label.starts_with('-') || label.ends_with(':')) && !label.contains('=');
    let is_switch = SWITCHES.iter().any(|start| label.trim_start_matches('-').starts_with(start));
    let is_scheme =
        ["authorization", "basic", "bearer", "x-api-key"].contains(&&*label.to_ascii_lowercase());
    (label == "-k" || is_scheme || (is_label && !is_switch && is_secret_name(label)))
        && !next.starts_with("--")
        && !suspect::is_setting(label, next)
}

/// What comes before the secret in a header that is one argument, and the header's name.
pub fn header_start(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once(':')?;
    let is_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '-') && is_secret_name(name);
    let value = value.trim_start();
    let secret = ["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme));
    let start = word.len() - secret.unwrap_or(value).len();
    (is_name && !value.starts_with("//")).then(|| (&word[..start], name))
}
