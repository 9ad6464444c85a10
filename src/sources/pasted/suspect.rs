//! What may be a secret in a pasted config. Unlike the scan of catalog files, this errs towards
//! dropping: a lost identifier is typed again, while a leaked key must be revoked.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::bytes::Regex;

use super::SECRET_SLOT;
use crate::secrets::{REDACTED, find, is_secret_name, looks_secret, redact_strictly};

/// Endings of names whose values are opaque, but public.
const IDENTIFIERS: &str = "account id org organization project ref team tenant uuid workspace";

/// Values that choose how to sign in, or switch it on or off.
const MODES: &str = "0 1 api-key api_key apikey auto azcli basic bearer browser default disabled \
    enabled env envvar false interactive jwt no none oauth oauth2 off on pat token true yes";

/// Whether a name that sounds secret has a value that is plainly none, as in `--auth oauth`.
pub fn is_setting(name: &str, value: &str) -> bool {
    let (name, value) = (name.to_ascii_lowercase(), value.to_ascii_lowercase());
    matches!(&*value, "true" | "false")
        || (name.starts_with('-') || !name.starts_with("authorization"))
            && (name.ends_with("auth") || name.ends_with("authentication"))
            && MODES.split(' ').any(|mode| mode == value)
}

/// Whether a value stands where the reader is to put their own: `/path/to/notes`, `your-org`.
pub fn is_example(value: &str) -> bool {
    static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?xi-u)
            (?:^|[^a-z]) (?: your(?:[^a-z]|user|name|org|company|domain|project) | path[/\\_-]+to[/\\_-]
                | absolute[/\\_-]+path | replace[_-](?:me|with) | x{4} )
            | (?:users|home)[/\\]+ user_?name (?:[/\\]|$) | [_-]here$ | ^\.{3}$ | ^<.*>$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    EXAMPLE.is_match(value.as_bytes())
}

/// Whether a text has more secrets than the `named` ones that were taken out of it.
pub fn holds_more_secrets(text: &str, named: usize) -> bool {
    text.split(is_separator).any(is_opaque)
        || redact_strictly(text).matches(REDACTED).count() > named
}

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"-_+".contains(c)
}

/// A long name such as `Api2010IncomingPhoneNumber` is mostly words, as random text never is.
fn is_opaque(token: &str) -> bool {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?-u)[A-Z][a-z]{2,11}").expect("the pattern is valid"));
    let reads_as_words = || {
        let words = WORD.find_iter(token.as_bytes()).map(|word| word.as_bytes());
        let spoken = words.filter(|word| word.iter().any(|c| b"aeiouy".contains(c)));
        let lengths: Vec<_> = spoken.map(<[u8]>::len).collect();
        let letters = token.bytes().filter(u8::is_ascii_alphabetic).count();
        lengths.len() >= 3 && lengths.iter().sum::<usize>() * 10 >= letters * 9
    };
    looks_secret(token) && !reads_as_words()
}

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
    let mut assigned = text.split_inclusive([':', '=']).filter_map(|part| {
        let name = part.strip_suffix([':', '='])?.trim_end_matches(['"', '\'', '\\', ' ']);
        name.rsplit(is_separator).next()
    });
    let is_base64 = !text.contains(['.', '-', '_', ':']) && is_opaque(text);
    // A password may hold any character, so no URL parser can tell where it ends.
    let user_info = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    is_base64
        || user_info.is_some_and(|(user_info, _)| has_password(user_info))
        || find(&decoded).is_some()
        || text.split(is_separator).any(is_opaque)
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
