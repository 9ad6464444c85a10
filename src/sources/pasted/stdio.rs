//! A local server's command: what `mcp-remote` wraps, or else its words without their secrets.

use super::headers::Header;
use super::variables::Variables;
use super::{SECRET_SLOT, address, suspect};
use crate::secrets::is_secret_name;

/// Whether a word names the `mcp-remote` program, at any version or path.
pub fn is_mcp_remote(word: &str) -> bool {
    let file = word.rsplit(['/', '\\', ':']).next().unwrap_or(word);
    matches!(file.split(['@', '.']).next(), Some("mcp-remote" | "mcp-remote-client"))
}

/// The URL and headers that a command hands to `mcp-remote`.
pub fn wrapped_remote(command: &[String], variables: &Variables) -> Option<(String, Vec<Header>)> {
    // `cmd /c` and `sh -c` take the whole line as one argument.
    let words = command.iter().flat_map(|word| {
        let line = word.split(' ').any(is_mcp_remote).then(|| shell_words::split(word).ok());
        line.flatten().filter(|words| words.len() > 1).unwrap_or_else(|| vec![word.clone()])
    });
    let mut arguments = words.skip_while(|word| !is_mcp_remote(word));
    let (mut url, mut headers) = (None, Vec::new());
    while let Some(argument) = arguments.next() {
        let header = match argument.as_str() {
            "--header" | "-H" => arguments.next(),
            "--resource" => arguments.next().and(None),
            other => other.strip_prefix("--header=").map(str::to_owned),
        };
        match header {
            Some(line) if line.starts_with('$') => {
                headers.extend(Header::parse(&variables.revealed(&line)))
            }
            Some(line) => headers.extend(Header::parse(&line)),
            None if address::is_url(&argument) || argument.starts_with(['$', '%', '<']) => {
                url.get_or_insert(argument);
            }
            None => {}
        }
    }
    Some((url?, headers))
}

/// The command with each secret argument replaced.
pub fn without_secrets(command: &[String], variables: &Variables) -> Vec<String> {
    let known = variables.secret_values();
    let previous = std::iter::once("").chain(command.iter().map(String::as_str));
    let words = previous.zip(command).map(|(previous, word)| match assignment(word) {
        Some((name, value)) if !takes_secret(previous) => {
            let is_secret = known.contains(value)
                || suspect::is_secret_pair(name, value)
                || is_secret_line(value);
            if is_secret { format!("{name}={SECRET_SLOT}") } else { word.clone() }
        }
        _ if known.contains(word.as_str())
            || is_secret_argument(previous, word)
            || is_secret_line(word) =>
        {
            SECRET_SLOT.to_owned()
        }
        _ => word.clone(),
    });
    words.collect()
}

/// The two sides of `--flag=value` or `NAME=value`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, value)| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
            && suspect::safe_name(name).is_some()
            && !value.trim_start_matches('=').is_empty()
    })
}

fn is_secret_argument(previous: &str, word: &str) -> bool {
    // A flag, and the variable that `docker run -e NAME` passes on, only name a secret.
    if word.starts_with("--") || matches!(previous, "-e" | "--env") {
        suspect::holds_secret(word)
    } else {
        let is_flag_value = previous.starts_with('-') && suspect::is_secret_pair(previous, word);
        takes_secret(previous)
            || is_flag_value
            || (!previous.starts_with('-') && suspect::is_secret_value(word))
    }
}

/// Whether an argument is itself a line of words with a secret among them, as after `sh -c`.
fn is_secret_line(argument: &str) -> bool {
    let words = argument.split_whitespace();
    words.clone().zip(words.skip(1)).any(|(previous, word)| is_secret_argument(previous, word))
}

/// Whether the word after this one is a secret: `--api-key`, `-k`, `Bearer`, `Authorization:`.
fn takes_secret(word: &str) -> bool {
    let word = word.trim_start_matches(['"', '\'']);
    let is_label = word.starts_with('-') || word.ends_with(':');
    let is_scheme =
        ["authorization", "basic", "bearer", "x-api-key"].contains(&&*word.to_ascii_lowercase());
    word == "-k" || is_scheme || (is_label && !word.contains('=') && is_secret_name(word))
}
