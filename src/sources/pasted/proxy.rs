//! The remote server that a command hands to `mcp-remote`.

use super::address;
use super::headers::Header;
use super::variables::Variables;
use crate::text::split_command;

/// Whether a word names the `mcp-remote` program, at any version or path.
pub fn is_mcp_remote(word: &str) -> bool {
    let file = word.rsplit(['/', '\\', ':']).next().unwrap_or(word);
    matches!(file.split(['@', '.']).next(), Some("mcp-remote" | "mcp-remote-client"))
}

/// The URL and headers that a command hands to `mcp-remote`.
pub fn wrapped_remote(command: &[String], variables: &Variables) -> Option<(String, Vec<Header>)> {
    // `cmd /c` and `sh -c` take the whole line as one argument.
    let words = command.iter().flat_map(|word| {
        let line = word.split(' ').any(is_mcp_remote).then(|| split_command(word));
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
