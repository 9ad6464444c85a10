//! Reads what arguments name or hold. No error here repeats something that could be a secret.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::json::Node;
use crate::sources::pasted::{self, Configured, Server, Unreadable};
use crate::store::Store;
use crate::targets::clients::CLAUDE;
use crate::{json, links, secrets, store, text, tools};

// The flags of every command that connects to a method.
#[derive(clap::Args, Default)]
pub struct Connecting {
    /// Fill one of the method's tenant fields [env: CATALOG_FIELDS]
    #[arg(long = "field", value_name = "KEY=VALUE", value_parser = pair)]
    pub fields: Vec<(String, String)>,
    /// Start local servers, with the commands that their provider files name
    #[arg(long)]
    pub allow_command: bool,
}

/// The servers in a URL, a pasted text, a file, or standard input for `-`.
pub fn servers(source: &str) -> Result<Vec<Server>> {
    read_source(source, pasted::read)
}

/// The same, with the entries of a config that cannot be read as servers.
pub fn configured(source: &str) -> Result<Vec<Configured>> {
    let (mut entries, path) = (read_source(source, pasted::read_entries)?, Path::new(source));
    // Claude Code keeps its switches in other files than its servers.
    if let Some((folder, name)) = path.parent().zip(path.file_name().and_then(OsStr::to_str)) {
        let off = CLAUDE.switched_off(&Store::at(folder), name);
        for entry in &mut entries {
            entry.is_disabled |= entry.name.as_ref().is_some_and(|name| off.contains(name));
        }
    }
    Ok(entries)
}

fn read_source<T>(source: &str, read: fn(&str) -> Result<T, Unreadable>) -> Result<T> {
    let path = Path::new(source);
    if source == "-" || path.exists() {
        let name = if source == "-" { "standard input" } else { source };
        return read(&text(path, pasted::MAX_BYTES)?).with_context(|| name.to_owned());
    }
    read(source).context("SOURCE is neither a file nor a server")
}

/// The one server that `wanted` names: by its name, its address, or its number in the list.
pub fn chosen(servers: &[Server], wanted: &str) -> Result<usize> {
    let is_named = |server: &Server| {
        let names = [server.name.clone().unwrap_or_default(), server.address(), server.title()];
        names.iter().any(|name| name.trim_end_matches('/') == wanted.trim_end_matches('/'))
    };
    let named: Vec<_> = (0..servers.len()).filter(|&index| is_named(&servers[index])).collect();
    let numbered = wanted.parse::<usize>().ok().filter(|n| (1..=servers.len()).contains(n));
    match (numbered, &named[..]) {
        (Some(number), _) => Ok(number - 1),
        (None, [only]) => Ok(*only),
        (None, []) => bail!("the source has no such server; {}", choices(servers)),
        (None, _) => bail!("several servers go by that name; {}", choices(servers)),
    }
}

pub fn choices(servers: &[Server]) -> String {
    let choice = |(server, number): (&Server, usize)| {
        let key = if server.credentials.is_empty() { "" } else { ", with a key" };
        format!("`{number}` ({}{key})", text::shorten(&server.title(), 160))
    };
    format!("pass `--server` with one of {}", text::listed(servers.iter().zip(1..).map(choice), 50))
}

fn text(path: &Path, limit: usize) -> Result<String> {
    let bytes = match path.to_str() {
        Some("-") => store::read_stream(std::io::stdin().lock(), limit),
        _ => store::read_file(path, limit),
    };
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    // This follows a byte order mark, with which Windows PowerShell's `>` writes UTF-16.
    let (decoded, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "cannot read {}: it is not UTF-8; save it as UTF-8", path.display());
    Ok(text::normalized(decoded.into_owned()))
}

/// The definitions in a saved `tools/list`.
pub fn saved_tools(path: &Path) -> Result<Vec<Node>> {
    let unusable = || format!("cannot use {} as a tool list", path.display());
    let saved = text(path, json::MAX_BYTES)?;
    // A server may answer with an event stream, in which each message is a line of its own.
    let data = saved.lines().filter_map(|line| line.strip_prefix("data:"));
    let messages: Vec<_> = data.filter(|message| !message.trim().is_empty()).collect();
    ensure!(messages.len() <= 1, "{}: it has several events; keep only the list", unusable());
    let response = messages.first().copied().unwrap_or(&saved);
    let document = json::parse(response.as_bytes()).with_context(unusable)?;
    tools::from_saved(document).map_err(|why| anyhow!(why)).with_context(unusable)
}

/// A reviewer's plan.
pub fn plan(path: &Path) -> Result<String> {
    text(path, json::MAX_BYTES)
}

/// Text that will be written into the catalog.
pub fn prose(text: &str) -> Result<String, String> {
    match secrets::find(text) {
        Some(_) => {
            Err("it looks like it holds a credential, which must not enter the catalog".to_owned())
        }
        None => Ok(text.trim().replace("\r\n", "\n")),
    }
}

/// [`prose`] that says something.
pub fn words(text: &str) -> Result<String, String> {
    Some(prose(text)?).filter(|text| !text.is_empty()).ok_or("it cannot be blank".to_owned())
}

/// `KEY=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// A web address that will be written into the catalog.
pub fn link(text: &str) -> Result<String, String> {
    let text = words(text)?;
    match links::holds_several(&text) {
        true => Err("it holds more than one link; give each with a flag of its own".to_owned()),
        false => Ok(text),
    }
}
