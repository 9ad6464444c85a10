//! Reads the MCP servers out of whatever people have at hand: a URL, a client's config, an
//! `mcp add` line, an install link, or a piece of a README.
//!
//! Each syntax becomes a JSON value, and one walk finds the servers in it. The shape of a
//! credential is kept and its value dropped, so no type here ever holds a secret.

mod address;
mod arguments;
mod configured;
mod entry;
mod headers;
mod limits;
mod links;
mod local;
mod package;
mod proxy;
mod published;
mod shell;
mod suspect;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod variables;
mod walk;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use url::Url;

use crate::model::KeyLocation;

pub use configured::Configured;
pub use entry::{items, members};
pub use limits::ToolLimits;
pub use local::field_key;
pub use syntax::{parse_config, parse_yaml};
pub use walk::{configured, servers_in};

/// The longest text that is read.
pub const MAX_BYTES: usize = 1 << 20;

/// Stands where a secret was.
const SECRET_SLOT: &str = "{secret}";

/// One server that a text describes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Server {
    pub name: Option<String>,
    pub endpoint: Endpoint,
    /// A remote server's credentials, the surest first. A program has its keys in itself.
    pub credentials: Vec<Credential>,
    /// The headers that hold no secret.
    pub settings: Vec<Setting>,
    /// The config says that it speaks HTTP+SSE.
    pub is_sse: bool,
    pub limits: ToolLimits,
}

impl Server {
    fn new(name: Option<&str>, endpoint: Endpoint) -> Self {
        let name = name.and_then(suspect::safe_name);
        let (credentials, settings, limits) = Default::default();
        Self { name, endpoint, credentials, settings, is_sse: false, limits }
    }

    /// Its URL, or its command line.
    pub fn address(&self) -> String {
        match &self.endpoint {
            Endpoint::Url(url) => url.to_string(),
            Endpoint::Template(template) => template.clone(),
            Endpoint::Stdio(program) => shell_words::join(&program.command),
        }
    }

    pub fn title(&self) -> String {
        let name = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let kind = if matches!(self.endpoint, Endpoint::Stdio(_)) { " (stdio)" } else { "" };
        format!("{name}{}{kind}", self.address())
    }
}

/// A header that configures a remote server, such as one that limits it to reading.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub header: String,
    pub value: SettingValue,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SettingValue {
    Fixed(String),
    Default(String),
    Required,
    Optional,
}

/// A local program. Its words and fixed values have a `{slot}` for each key and blank in them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub command: Vec<String>,
    /// The variables that come from the caller's environment.
    pub passed: Vec<String>,
    pub fixed: BTreeMap<String, String>,
    pub keys: Vec<Key>,
    pub blanks: Vec<Blank>,
    /// What the config says and a draft cannot, in words.
    pub left_out: Vec<String>,
}

/// A secret that a method can place. A program's is named as its variable or its slot is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub name: String,
    pub location: KeyLocation,
    pub prefix: Option<String>,
    pub is_optional: bool,
}

/// A value that each machine fills in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Blank {
    pub key: String,
    pub default: Option<String>,
    pub example: Option<String>,
}

/// How a server is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// A fixed URL, without its user info, fragment and secret query parameters.
    Url(Url),
    /// A URL with `{name}` slots for its variables, and `{secret}` for a secret path segment.
    Template(String),
    /// A local program, which is never run.
    Stdio(Program),
}

/// Where a request carries its secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Credential {
    pub location: Location,
    /// The header, the query parameter or the slot.
    pub name: Option<String>,
    /// What precedes the secret in a header, such as `Bearer ` with its space.
    pub prefix: Option<String>,
    #[serde(skip)]
    pub is_optional: bool,
}

impl Credential {
    fn new(location: Location, name: Option<String>) -> Self {
        Self { location, name, prefix: None, is_optional: false }
    }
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
pub enum Unreadable {
    #[error("the text is longer than {} MiB; expected only the part that describes the server", MAX_BYTES >> 20)]
    TooLong,
    #[error(
        "line {line}: expected valid {syntax}; check the quotes, brackets, indentation and depth of nesting there"
    )]
    Syntax { syntax: &'static str, line: usize },
    #[error("line {line}: expected an install link that holds a whole config; copy the link again")]
    Link { line: usize },
    #[error(
        "this server.json has no remote, and no npm, PyPI, NuGet or OCI package that speaks stdio; \
         start a package that serves HTTP yourself, and give its URL"
    )]
    NoUsablePackage,
    #[error(
        "found no MCP server; expected a URL that starts with `https://`, a client's config (JSON, TOML or YAML) \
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

/// Every entry of a text that is one config, else the servers that [`read`] finds in it.
pub fn read_entries(text: &str) -> Result<Vec<Configured>, Unreadable> {
    match parse_config(bounded(text)?, None).map(|document| configured(&document)) {
        Ok(entries) if !entries.is_empty() => Ok(entries),
        _ => Ok(read(text)?.into_iter().map(Configured::from).collect()),
    }
}

fn bounded(text: &str) -> Result<&str, Unreadable> {
    if text.len() > MAX_BYTES { Err(Unreadable::TooLong) } else { Ok(text) }
}
