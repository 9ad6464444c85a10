//! Protected-resource metadata (RFC 9728): where it is, and whether it is this server's.

use serde_json::Value;
use url::Url;

use super::Discovery;
use crate::finding::Code;
use crate::text;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub struct Resource {
    pub id: String,
    pub issuers: Vec<String>,
    pub scopes: Vec<String>,
}

/// The places to look, in order, when the challenge names none that works.
pub fn well_known(server: &Url) -> impl Iterator<Item = Url> {
    let mut paths = vec![server.path(), server.path().trim_end_matches('/'), ""];
    paths.retain(|path| *path != "/");
    paths.dedup();
    paths.into_iter().filter_map(|path| server.join(&format!("{WELL_KNOWN}{path}")).ok())
}

/// Reads the document at `from` as `server`'s. The challenge has named the `hints`.
pub fn read(
    discovery: &mut Discovery,
    document: &Value,
    server: &Url,
    from: &Url,
    hints: &[Url],
) -> Result<(Resource, String), &'static str> {
    if document["resource"].is_null() && document["authorization_servers"].is_null() {
        return Err("not resource metadata");
    }
    let claimed: Vec<_> = match &document["resource"] {
        Value::Array(items) => {
            discovery.deviate(Code::MetadataMalformed, "`resource` is a list, not a string");
            items.iter().filter_map(Value::as_str).collect()
        }
        single => single.as_str().into_iter().collect(),
    };
    let Some(id) = claimed.iter().find(|id| identifies(id, server, from)) else {
        let claimed =
            if claimed.is_empty() { "nothing".to_owned() } else { text::listed(claimed, 3) };
        let message = format!("{from} describes {claimed}, not {server}");
        discovery.deviate(Code::ResourceMismatch, message);
        return Err("it describes another resource");
    };
    if let Some(message) = inexactness(id, server, from, hints) {
        discovery.deviate(Code::MetadataMalformed, message);
    }

    discovery.note_nulls(document);
    let resource = Resource {
        id: (*id).to_owned(),
        issuers: discovery.list(document, "authorization_servers"),
        scopes: discovery.list(document, "scopes_supported"),
    };
    let outcome = match resource.issuers.as_slice() {
        [] => "resource metadata, with no issuer".to_owned(),
        issuers => format!("resource metadata, naming the issuer {}", text::listed(issuers, 3)),
    };
    Ok((resource, outcome))
}

/// A resource may be named by its URL, by its origin, or by the path above it from which the
/// document's own well-known URL was built.
fn identifies(id: &str, server: &Url, from: &Url) -> bool {
    let Ok(id) = Url::parse(id) else { return false };
    let (path, own) = (id.path().trim_end_matches('/'), server.path().trim_end_matches('/'));
    let built_from_it = from.path().strip_prefix(WELL_KNOWN) == Some(path);
    id.origin() == server.origin()
        && (id.query().is_none() || id.query() == server.query())
        && (path == own
            || path.is_empty()
            || (built_from_it && own.starts_with(&format!("{path}/"))))
}

/// RFC 9728 wants the very URL that was called, unless the client guessed a shorter well-known one.
fn inexactness(id: &str, server: &Url, from: &Url, hints: &[Url]) -> Option<String> {
    let id = Url::parse(id).ok().filter(|id| id.path() != server.path())?;
    let path = id.path().trim_end_matches('/');
    if path == server.path().trim_end_matches('/') {
        Some(format!("`resource` is {id}, which differs from {server} by a final slash"))
    } else {
        (hints.contains(from) || from.path().strip_prefix(WELL_KNOWN) != Some(path))
            .then(|| format!("`resource` is {id}, and should be the whole URL {server}"))
    }
}
