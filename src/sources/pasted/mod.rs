//! Reads the MCP servers out of whatever people have at hand: a URL, a client's config, an
//! `mcp add` line, an install link, or a piece of a README.
//!
//! Each syntax becomes a JSON value, and one walk finds the servers in it. The shape of a
//! credential is kept and its value dropped, so no type here ever holds a secret.

mod address;
mod entry;
mod headers;
mod links;
mod published;
mod shell;
mod stdio;
mod suspect;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod variables;
mod walk;

use std::collections::HashSet;

use serde::Serialize;
use url::Url;

pub use syntax::parse_yaml;
pub use walk::servers_in;

/// The longest text that is read.
pub const MAX_BYTES: usize = 1 << 20;

/// Stands where a secret was.
const SECRET_SLOT: &str = "{secret}";

/// One server that a text describes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Server {
    pub name: Option<String>,
    pub endpoint: Endpoint,
    pub credential: Option<Credential>,
}

/// How a server is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// A fixed URL, without its user info, fragment and secret query parameters.
    Url(Url),
    /// A URL with `{name}` slots for its variables, and `{secret}` for a secret path segment.
    Template(String),
    /// A local program, which is never run. Secret arguments are `{secret}`; `env` holds names.
    Stdio { command: Vec<String>, env: Vec<String> },
}

/// Where a request carries its secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Credential {
    pub location: Location,
    /// The header, the query parameter or the slot.
    pub name: Option<String>,
    /// What precedes the secret in a header, such as `Bearer ` with its space.
    pub prefix: Option<String>,
}

/// The part of a request that holds a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    Header,
    Query,
    Path,
}

/// Why a text gave no server. It never quotes the text, as the parsers' own errors would.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Unreadable(#[from] Problem);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("the text is longer than {} MiB; expected only the part that describes the server", MAX_BYTES >> 20)]
    TooLong,
    #[error(
        "line {line}: expected valid {syntax}; check the quotes, brackets, indentation and depth of nesting there"
    )]
    Syntax { syntax: &'static str, line: usize },
    #[error("line {line}: expected an install link that holds a whole config; copy the link again")]
    Link { line: usize },
    #[error(
        "found no MCP server; expected an http(s) URL, a client's config (JSON, TOML or YAML) \
         with a `url` or `command`, a `claude mcp add` or `codex mcp add` line, an install link, \
         a server.json or Docker's server.yaml"
    )]
    NoServer,
}

/// The distinct servers in a text: at least one.
pub fn read(text: &str) -> Result<Vec<Server>, Unreadable> {
    let text = bounded(text)?.trim_start_matches('\u{feff}');
    let mut servers = text::servers(&text.replace("\r\n", "\n").replace('\r', "\n"))?;
    let mut seen = HashSet::new();
    servers.retain(|server| seen.insert(server.clone()));
    Ok(servers)
}

fn bounded(text: &str) -> Result<&str, Problem> {
    if text.len() > MAX_BYTES { Err(Problem::TooLong) } else { Ok(text) }
}
