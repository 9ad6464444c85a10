//! Takes the secrets out of a server's URL.
//!
//! The URL is cut up as text, since one with slots does not parse, and since what is kept must
//! keep its spelling.

use percent_encoding::percent_decode_str;
use url::Url;

use super::variables::Variables;
use super::{Credential, Endpoint, Location, SECRET_SLOT, headers, suspect};
use crate::secrets::is_secret_name;

const MAX_URL_BYTES: usize = 8192;

/// Whether a word is spelled like an http(s) URL, valid or not.
pub fn is_url(word: &str) -> bool {
    word.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http")
    })
}

/// The endpoint that a URL names, and the credentials that it carried.
pub fn parse(text: &str, variables: &Variables) -> Option<(Endpoint, Vec<Credential>)> {
    let text = variables.masked(text.trim());
    let is_stray = |c: char| c.is_whitespace() || c.is_control() || c == '\\';
    if text.len() > MAX_URL_BYTES || text.contains(is_stray) {
        return None;
    }
    let text = text.split('#').next()?;
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let (scheme, rest) = match text {
        _ if is_url(text) => text.split_at(text.find("//")? + 2),
        _ if text.starts_with('{') => ("", text),
        _ => return None,
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().filter(|host| is_host(host))?;

    let (query, in_query) = without_secret_parameters(query);
    let clean = format!("{scheme}{host}{}{query}", without_secret_segments(path));
    let in_path =
        clean.contains(SECRET_SLOT).then(|| Credential::new(Location::Path, Some("secret".into())));
    let in_user_info = authority.contains('@').then(|| Credential {
        prefix: Some("Basic ".to_owned()),
        ..Credential::new(Location::Header, Some(headers::AUTHORIZATION.to_owned()))
    });
    let endpoint = if clean.contains('{') {
        Endpoint::Template(clean)
    } else {
        Endpoint::Url(Url::parse(&clean).ok()?)
    };
    Some((endpoint, in_path.into_iter().chain(in_query).chain(in_user_info).collect()))
}

/// Whether this is a host and port once its slots are filled.
fn is_host(host: &str) -> bool {
    let fixed: Vec<_> = host.split(['{', '}']).step_by(2).collect();
    let filled = fixed.join("{}").replace(":{}", ":1").replace("{}", "a");
    // The parser allows `=` and `&`, which would let a query that lost its `?` pass for a host.
    filled.chars().all(|c| c.is_alphanumeric() || "-_.:[]".contains(c))
        && Url::parse(&format!("https://{filled}")).is_ok()
}

fn without_secret_segments(path: &str) -> String {
    let segments: Vec<_> = path.split('/').collect();
    let masked = segments.iter().enumerate().map(|(at, &segment)| {
        let is_announced = announces_secret(&segments[..at]) && !is_route(segment);
        if is_announced || suspect::is_secret_value(segment) { SECRET_SLOT } else { segment }
    });
    masked.collect::<Vec<_>>().join("/")
}

/// Whether the next segment is a secret, however plain: after `/token`, or Zapier's `/mcp/s`.
fn announces_secret(segments: &[&str]) -> bool {
    match segments {
        [.., "mcp", "s"] => true,
        [.., label] => {
            is_secret_name(label)
                && !suspect::is_secret_value(label)
                && !label.to_ascii_lowercase().contains("auth")
        }
        [] => false,
    }
}

fn is_route(segment: &str) -> bool {
    let unnumbered = segment.trim_end_matches(|c: char| c.is_ascii_digit());
    segment.is_empty() || ["api", "http", "mcp", "sse", "stream", "v"].contains(&unnumbered)
}

/// The query with its `?`, if anything is left of it, and the parameters that were dropped.
fn without_secret_parameters(query: &str) -> (String, Vec<Credential>) {
    let mut kept = String::new();
    let mut dropped = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let name = percent_decode_str(name).decode_utf8_lossy();
        if suspect::holds_secret(&name) || name.contains(SECRET_SLOT) {
            dropped.push(None);
        } else if suspect::is_secret_pair(&name, value) {
            dropped.push(suspect::safe_name(&name).filter(|_| parameter.contains('=')));
        } else {
            kept.push(if kept.is_empty() { '?' } else { '&' });
            kept.push_str(parameter);
        }
    }
    dropped.sort_by_key(|name| !name.as_deref().is_some_and(is_secret_name));
    (kept, dropped.into_iter().map(|name| Credential::new(Location::Query, name)).collect())
}
