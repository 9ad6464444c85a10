//! The install links of Cursor and VS Code, which carry a config in their query.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::{Server, syntax, walk};

/// The install links in a line of text, Markdown or HTML.
pub fn find(line: &str) -> impl Iterator<Item = Url> {
    let words = line.split(|c: char| c.is_whitespace() || "\"<>`".contains(c));
    words.flat_map(|word| word.split("](")).filter(|word| word.contains("install")).filter_map(
        |word| {
            let link = word.trim_matches(['(', ')', '\'', '.', ',']).replace("&amp;", "&");
            let link = Url::parse(&link).ok()?;
            let link = redirect_target(&link).unwrap_or(link);
            is_install_link(&link).then_some(link)
        },
    )
}

/// The servers that a link installs; none when it is cut short or damaged.
pub fn servers(link: &Url) -> Vec<Server> {
    let name = parameter(link, "name");
    config(link).map_or_else(Vec::new, |config| walk::servers_named(name.as_deref(), &config))
}

fn is_install_link(link: &Url) -> bool {
    let path = link.path().trim_end_matches('/');
    let is_client = !link.scheme().starts_with("http") || parameter(link, "config").is_some();
    is_client && (path.ends_with("mcp/install") || path.ends_with("/install-mcp"))
}

/// Hosts that strip `vscode:` links get them wrapped in a web link.
fn redirect_target(link: &Url) -> Option<Url> {
    let target = parameter(link, "url").filter(|_| link.path() == "/redirect")?;
    Url::parse(&target).ok()
}

fn config(link: &Url) -> Option<Value> {
    let text = match parameter(link, "config") {
        Some(json) if json.starts_with('{') => json,
        Some(encoded) => from_base64(&encoded)?,
        None => link.query()?.to_owned(),
    };
    // VS Code's query is percent-encoded JSON, and so is the inside of some of Cursor's base64.
    let json = if text.starts_with("{\"") {
        text.as_str().into()
    } else {
        percent_decode_str(&text).decode_utf8().ok()?
    };
    syntax::json(&json).ok()
}

/// Decodes either alphabet. A `+` that nobody escaped arrives as a space.
fn from_base64(encoded: &str) -> Option<String> {
    let standard = encoded.trim_end_matches('=').replace([' ', '-'], "+").replace('_', "/");
    String::from_utf8(BASE64_STANDARD_NO_PAD.decode(standard).ok()?).ok()
}

fn parameter(link: &Url, name: &str) -> Option<String> {
    link.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
