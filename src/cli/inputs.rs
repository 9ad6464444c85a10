//! Reads what arguments name or hold. No error here repeats something that could be a secret.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use crate::sources::pasted::{self, Server};
use crate::{json, secrets, store, tools};

/// The servers in a URL, a pasted text, a file, or standard input for `-`.
pub fn servers(source: &str) -> Result<Vec<Server>> {
    let path = Path::new(source);
    if source == "-" || path.exists() {
        let name = if source == "-" { "standard input" } else { source };
        return pasted::read(&text(path, pasted::MAX_BYTES)?).with_context(|| name.to_owned());
    }
    pasted::read(source).context("SOURCE is neither a file nor a server")
}

fn text(path: &Path, limit: usize) -> Result<String> {
    let bytes = match path.to_str() {
        Some("-") => store::read_stream(std::io::stdin().lock(), limit),
        _ => store::read_file(path, limit),
    };
    bytes.and_then(store::decode).with_context(|| format!("cannot read {}", path.display()))
}

/// The definitions in a saved `tools/list`.
pub fn saved_tools(path: &Path) -> Result<Vec<Value>> {
    let unusable = || format!("cannot use {} as a tool list", path.display());
    let document = json::parse(text(path, json::MAX_BYTES)?.as_bytes()).with_context(unusable)?;
    tools::from_saved(document).map_err(|why| anyhow!(why)).with_context(unusable)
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

/// `NAME=VALUE`, where the value is one of a few words. A tool's name may itself hold `=`.
pub fn choice<T: clap::ValueEnum>(text: &str) -> Result<(String, T), String> {
    let known = T::value_variants().iter().filter_map(|value| value.to_possible_value());
    let expected = crate::text::quoted(known.map(|value| value.get_name().to_owned()));
    let parsed = text
        .rsplit_once('=')
        .and_then(|(name, word)| Some((name.to_owned(), T::from_str(word, true).ok()?)));
    parsed.ok_or(format!("expected a name, `=`, and one of {expected}"))
}

/// `KEY=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
