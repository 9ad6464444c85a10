//! What may be a secret in a pasted config. Unlike the scan of catalog files, this errs towards
//! dropping: a lost identifier is typed again, while a leaked key must be revoked.

use percent_encoding::percent_decode_str;

use super::SECRET_SLOT;
use crate::secrets::{find, is_secret_name, looks_secret};

/// Endings of names whose values are opaque, but public.
const IDENTIFIERS: &str = "account id org organization project ref team tenant uuid workspace";

/// Whether the value of this header, parameter or flag is a secret.
pub fn is_secret_pair(name: &str, value: &str) -> bool {
    let lowercase = name.to_ascii_lowercase();
    let is_identifier = IDENTIFIERS.split(' ').any(|end| lowercase.ends_with(end))
        && !lowercase.contains("session")
        && value.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    if is_identifier {
        find(value).is_some()
    } else {
        is_secret_name(name) || is_secret_value(value)
    }
}

/// Whether a value is a secret, stands in for one as `YOUR_API_KEY` does, or holds one.
pub fn is_secret_value(value: &str) -> bool {
    let is_shouted = value.as_bytes().windows(3).any(|run| run.iter().all(u8::is_ascii_uppercase));
    let is_stand_in = (is_shouted || value.starts_with("your")) && is_secret_name(value);
    is_stand_in || value.contains(SECRET_SLOT) || holds_secret(value)
}

/// Whether any part of a text is an opaque token, or is given to a secret name.
pub fn holds_secret(text: &str) -> bool {
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    // An image digest is the one opaque part of an argument that is known to be public.
    let text = match decoded.rsplit_once("@sha256:") {
        Some((image, digest)) if digest.bytes().all(|b| b.is_ascii_hexdigit()) => image,
        _ => &decoded,
    };
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"-_+".contains(c);
    let mut assigned = text.split_inclusive([':', '=']).filter_map(|part| {
        let name = part.strip_suffix([':', '='])?.trim_end_matches(['"', '\'', '\\', ' ']);
        name.rsplit(is_separator).next()
    });
    let is_base64 = !text.contains(['.', '-', '_', ':']) && looks_secret(text);
    // A password may hold any character, so no URL parser can tell where it ends.
    let user_info = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    is_base64
        || user_info.is_some_and(|(user_info, _)| has_password(user_info))
        || find(&decoded).is_some()
        || text.split(is_separator).any(looks_secret)
        || assigned.any(is_secret_name)
}

/// Tells `me:secret` from the `host:8080/path/` before an `@` in a path.
fn has_password(user_info: &str) -> bool {
    user_info.split_once(':').is_some_and(|(user, rest)| {
        !user.contains('/')
            && rest.split_once('/').is_none_or(|(port, _)| port.parse::<u16>().is_err())
    })
}

/// A name taken from the text, unless a slip has put something else in its place.
pub fn safe_name(name: &str) -> Option<String> {
    let is_safe =
        (1..=200).contains(&name.len()) && !name.contains(char::is_control) && !holds_secret(name);
    is_safe.then(|| name.to_owned())
}
