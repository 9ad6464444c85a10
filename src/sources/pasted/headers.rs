//! Sorts headers into credentials, of which only the name and prefix are kept, and settings.

use std::collections::HashSet;

use super::variables::Variables;
use super::{Credential, Location, Setting, SettingValue, suspect};
use crate::secrets::{is_secret_name, looks_secret};

pub const AUTHORIZATION: &str = "Authorization";
/// How the names of schemes and their parameters end: `Bearer`, `Api-Key`, `token=`.
const SCHEME_ENDINGS: [&str; 8] = ["auth", "basic", "bearer", "bot", "jwt", "key", "ssws", "token"];

/// How a description says that a key goes without a scheme.
const DENIALS: [&str; 5] =
    ["no bearer", "without bearer", "without the bearer", "without a bearer", "not include"];

/// Headers that the transport sets itself.
const PROTOCOL_HEADERS: [&str; 5] =
    ["accept", "connection", "content-length", "content-type", "host"];

/// A header as pasted. It may hold a secret, so it is not `Debug`.
pub struct Header {
    pub name: String,
    pub value: String,
    pub declared_secret: bool,
    /// Whether the server can do without it.
    pub is_optional: bool,
    /// Whether a user may replace its value.
    pub is_default: bool,
}

impl Header {
    pub fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.trim().to_owned(),
            value: value.trim().to_owned(),
            declared_secret: false,
            is_optional: false,
            is_default: false,
        }
    }

    /// Reads `Name: value`.
    pub fn parse(line: &str) -> Option<Self> {
        line.split_once(':').map(|(name, value)| Self::new(name, value))
    }

    pub fn bearer() -> Self {
        Self::new(AUTHORIZATION, "Bearer")
    }

    fn is_authorization(&self) -> bool {
        self.name.eq_ignore_ascii_case(AUTHORIZATION)
    }

    fn has_name(&self) -> bool {
        self.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && suspect::safe_name(&self.name).is_some()
    }

    fn setting(&self, variables: &Variables) -> Option<Setting> {
        let name = self.name.to_ascii_lowercase();
        if PROTOCOL_HEADERS.contains(&&*name) || name.starts_with("mcp-") {
            return None;
        }
        let text = variables.masked(&self.value);
        let value = if !text.is_empty() && !text.contains('{') && !suspect::is_example(&text) {
            let text = text.replace("%7B", "{").replace("%7D", "}");
            if self.is_default { SettingValue::Default(text) } else { SettingValue::Fixed(text) }
        } else if self.is_optional {
            SettingValue::Optional
        } else {
            SettingValue::Required
        };
        Some(Setting { header: self.name.clone(), value })
    }

    /// How sure it is that this header is a credential; 0 is the surest.
    fn rank(&self, variables: &Variables) -> Option<usize> {
        let value = variables.masked(&self.value);
        let signs = [
            self.is_authorization(),
            is_secret_name(&self.name),
            self.declared_secret,
            suspect::is_secret_pair(&self.name, &value) || value.starts_with("Bearer "),
        ];
        signs.iter().position(|&sign| sign)
    }

    /// The scheme and parameter name before the secret: `Bearer `, `Token token=`, `key=`.
    ///
    /// A secret can hold a space or `=` too, so a word is kept only when it is known to be neither
    /// the secret nor its start.
    fn prefix(&self, variables: &Variables) -> Option<String> {
        let value = variables.revealed(&self.value);
        let (first, rest) = value.split_once(' ').unwrap_or((&value, ""));
        let rest = rest.trim_start();
        let has_scheme = if rest.is_empty() {
            first.eq_ignore_ascii_case("bearer")
        } else {
            let precedes_secret = rest.starts_with('{') || looks_secret(rest);
            is_scheme(first) || (self.is_authorization() && is_word(first) && precedes_secret)
        };
        let (mut prefix, rest) =
            if has_scheme { (format!("{first} "), rest) } else { (String::new(), &*value) };

        if let Some((name, secret)) = rest.split_once('=') {
            let is_cookie = self.name.eq_ignore_ascii_case("cookie") && is_word(name);
            let is_padding = secret.is_empty() || secret.starts_with('=');
            if (is_scheme(name) || is_cookie) && !is_padding {
                prefix.extend([name, "="]);
            }
        }
        (!prefix.is_empty()).then_some(prefix)
    }
}

/// The credentials among a server's headers, the surest first, and its settings.
pub fn sorted(headers: &[Header], variables: &Variables) -> (Vec<Credential>, Vec<Setting>) {
    let (mut ranked, mut settings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let is_new = |header: &&Header| seen.insert(header.name.to_ascii_lowercase());
    for header in headers.iter().filter(|header| header.has_name()).filter(is_new) {
        match header.rank(variables) {
            Some(rank) => ranked.push((rank, header)),
            None => settings.extend(header.setting(variables)),
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let credentials = ranked.into_iter().map(|(_, header)| Credential {
        location: Location::Header,
        name: Some(header.name.clone()),
        prefix: header.prefix(variables),
        is_optional: header.is_optional,
    });
    (credentials.collect(), settings)
}

/// The shape of a header's value, where only its description names the scheme.
pub fn described_value(name: &str, description: &str) -> Option<&'static str> {
    let words = description.to_lowercase().replace(['"', '\'', '`'], "");
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    // Any token may be called a bearer token, so another header has to show the format.
    let takes_scheme = name.to_ascii_lowercase().starts_with("auth");
    if has(&DENIALS) {
        None
    } else if has(&["bearer <", "bearer {", "bearer your"]) || (takes_scheme && has(&["bearer"])) {
        Some("Bearer {key}")
    } else {
        (takes_scheme && has(&["basic auth", "basic <"])).then_some("Basic {key}")
    }
}

fn is_scheme(word: &str) -> bool {
    let lowercase = word.to_ascii_lowercase();
    is_word(word) && SCHEME_ENDINGS.iter().any(|ending| lowercase.ends_with(ending))
}

fn is_word(word: &str) -> bool {
    (1..=24).contains(&word.len())
        && word.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '-' | '_'))
        && !looks_secret(word)
}
