//! The credentials that we hold, in every spelling in which a server may echo them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use super::labelled::suspects;
use super::spellings::Spellings;
use super::{REDACTED, is_secret_name, looks_secret, replace};
use crate::json;

/// Anything shorter turns up in ordinary text by chance.
const SHORTEST_DISTINCT: usize = 6;
const LONGEST_WORD: usize = 10;
/// How far back a name is looked for, in bytes.
const LONGEST_LABEL: usize = 160;

/// The credentials that a variable holds: its whole value if its name says so, and any password
/// or token inside it, as in a connection string or a set of headers.
pub fn credentials_in(name: &str, value: &str) -> Vec<String> {
    let mut parts: Vec<_> = suspects(value).into_iter().map(|part| &value[part]).collect();
    // The shell's `PWD` is a folder.
    if is_secret_name(name) && name != "PWD" {
        parts.push(value.trim());
    }
    // Go's drivers take `user:password@tcp(host)`, and some URLs have a token for a user.
    let login = value.rsplit_once('@').map_or("", |(login, _)| login);
    parts.extend(login.split_once(':').filter(|_| value.contains("@tcp(")).map(|(_, word)| word));
    parts.extend(login.split_once("://").map(|(_, user)| user).filter(|user| looks_secret(user)));

    let mut found = Vec::new();
    for part in parts {
        let after_scheme = ["Bearer ", "Basic ", "Token "].map(|scheme| part.strip_prefix(scheme));
        found.push(after_scheme.into_iter().flatten().next().unwrap_or(part).to_owned());
        found.extend(
            percent_decode_str(part).decode_utf8().ok().filter(|d| d != part).map(Into::into),
        );
    }
    found.retain(|part| !matches!(&*part.to_lowercase(), "" | "true" | "false" | "0" | "1"));
    found.sort_unstable();
    found.dedup();
    found
}

/// Removes known credentials from text and from JSON. Clones are cheap.
///
/// A credential that could be an ordinary word, such as `postgres`, is removed only where it
/// stands as a password. Any other is removed everywhere.
#[derive(Clone, Default)]
pub struct Redactor(Vec<Arc<Spellings>>);

impl Redactor {
    pub fn new(credentials: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut redactor = Self::default();
        credentials.into_iter().for_each(|credential| redactor.add(credential.as_ref()));
        redactor
    }

    pub fn add(&mut self, credential: &str) {
        if !credential.is_empty() && self.0.iter().all(|known| known.text() != credential) {
            self.0.push(Arc::new(Spellings::of(credential)));
        }
    }

    /// Whether `text`, which may be JSON, holds one of the credentials.
    pub fn is_revealed_by(&self, text: &str) -> bool {
        self.0.iter().any(|credential| places(credential, text).next().is_some())
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.places(text))
    }

    /// Redacts the strings and keys of a JSON text, and leaves every other byte as it is.
    pub fn redact_json<'a>(&self, document: &'a str) -> Cow<'a, str> {
        let mut places = self.places(document);
        if places.is_empty() {
            return Cow::Borrowed(document);
        }
        places.sort_unstable_by_key(|place| place.start);
        let mut places = places.into_iter().peekable();
        let mut inside_strings = Vec::new();
        for string in json::strings(document.as_bytes()) {
            let mut characters = json::characters(document, string.clone()).peekable();
            while let Some(place) = places.next_if(|place| place.start < string.end) {
                // Half of an escape must not be left behind.
                while characters.next_if(|c| c.end <= place.start).is_some() {}
                let covered = std::iter::from_fn(|| characters.next_if(|c| c.start < place.end));
                inside_strings.extend(covered.reduce(|first, last| first.start..last.end));
            }
        }
        replace(document, inside_strings)
    }

    /// Redacts the strings and keys of a value.
    pub fn redact_value(&self, value: &mut Value) {
        if !self.0.is_empty()
            && let Cow::Owned(redacted) = self.redact_json(&value.to_string())
        {
            *value = serde_json::from_str(&redacted).unwrap_or(REDACTED.into());
        }
    }

    fn places(&self, text: &str) -> Vec<Range<usize>> {
        self.0.iter().flat_map(|credential| places(credential, text)).collect()
    }
}

fn places(credential: &Spellings, text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_word = could_be_word(credential.text());
    let found = credential.find_in(text);
    found.filter(move |at| !is_word || stands_as_password(&text[..at.start], &text[at.end..]))
}

/// Whether `text` is very short, or is short and could be pronounced.
fn could_be_word(text: &str) -> bool {
    let mut consonant_runs = text.split(|c: char| "aeiouy".contains(c.to_ascii_lowercase()));
    text.len() < SHORTEST_DISTINCT
        || (text.len() <= LONGEST_WORD
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
            && consonant_runs.all(|run| run.len() <= 4))
}

/// Whether what lies between these two texts is a login's password, or a secret name's value.
fn stands_as_password(before: &str, after: &str) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?xi-u)
            (?: ([\w-]+) (?: [\ \t"'`\\:=>] | %3[ad] | %2[027] | \ is\ | \ was\  )+
              | (--[\w-]+) [\\"']+ ,\s* [\\"']+
              | ([\w-]+) [\\"]+ ,\s* [\\"]+ value [\\"]+ :\s* [\\"]+
              | (basic) \ [a-z0-9+/\\]*
            ) $"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_LABEL))..];
    let is_in_login = [":", "%3A", "%3a"].iter().any(|colon| before.ends_with(colon))
        && (after.starts_with('@') || after.starts_with("%40"));
    let goes_on = after.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    let is_labelled = || {
        let mut names = LABEL.captures(before).into_iter().flat_map(|found| {
            found.iter().skip(1).flatten().map(|name| name.as_str()).collect::<Vec<_>>()
        });
        names.any(|name| name == "Basic" || is_secret_name(name))
    };
    is_in_login || (!goes_on && is_labelled())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_variable_gives_up_the_credentials_inside_it() {
        let cases: [(&str, &str, &[&str]); 9] = [
            ("API_KEY", "plain", &["plain"]),
            ("DATABASE_URL", "postgres://app:p%40ss@db/app", &["p%40ss", "p@ss"]),
            ("CONNECTION", "Server=db;Password=two words;Pooling=true", &["two words"]),
            ("JDBC", "jdbc:mysql://db/app?user=app&password=example&ssl=1", &["example"]),
            ("MYSQL", "app:plain@tcp(db:3306)/app", &["plain"]),
            ("HEADERS", r#"{"Authorization": "Bearer plain", "Version": "2"}"#, &["plain"]),
            ("USE_AUTH", "true", &[]),
            ("PWD", "/srv/app", &[]),
            ("REMOTE", "ssh://git@a.test:22/app", &[]),
        ];
        for (name, value, expected) in cases {
            assert_eq!(credentials_in(name, value), expected, "{name}");
        }
    }

    #[test]
    fn a_word_goes_only_where_it_stands_as_a_password() {
        let redactor = Redactor::new(["postgres"]);
        let texts = [
            "postgres://postgres:§@db/postgres",
            "User=postgres;Password=§;",
            "PGPASSWORD=§ psql -U postgres",
            "the password is '§' for list_postgres_tables in /var/lib/postgresql",
            r#"{"user": "postgres", "password": "§", "args": ["--password", "§", "postgres"]}"#,
            r#"{"name": "POSTGRES_PASSWORD", "value": "§"}"#,
            "password authentication failed for user \"postgres\"",
        ];
        for text in texts {
            assert_eq!(
                redactor.redact(&text.replace('§', "postgres")),
                text.replace('§', REDACTED)
            );
        }
        let login = BASE64_STANDARD.encode("app:postgres");
        assert!(redactor.is_revealed_by(&format!("Authorization: Basic {login}")));
        assert!(!redactor.is_revealed_by(&format!("a file: {login}")));
    }

    #[test]
    fn json_keeps_every_other_byte() {
        let redactor = Redactor::new(["n0t/4-you", "12345678"]);
        let document = r#"{"n0t\/4-you": 1.10, "a": ["\u006e0t/4-you!", "\n0t/4-you", 123456789]}"#;
        let expected = r#"{"[redacted]": 1.10, "a": ["[redacted]!", "[redacted]", 123456789]}"#;
        assert_eq!(redactor.redact_json(document), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_spelling_survives(secret in r#"k3[a-z/+=&%"\\ é😀]{6,10}"#, user in "[a-z]{1,3}") {
            let redactor = Redactor::new([&secret]);
            let encoded = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let quoted = json!(secret).to_string();
            let echoes = [
                secret.clone(),
                quoted.replace('/', r"\/"),
                json!(quoted).to_string(),
                json::escaping(&secret, |_| true),
                encoded.to_lowercase(),
                secret.replace('&', "&amp;").replace('"', "&#34;").replace('/', "&#x2F;"),
                encoded.replace('%', "%25"),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
                BASE64_STANDARD.encode(format!("{user}:{secret}")),
                secret.bytes().map(|byte| format!("{byte:02X}")).collect(),
                encoded,
            ];
            for echo in echoes {
                let mut answer = json!({"text": format!("got {echo}."), &echo: 1});
                redactor.redact_value(&mut answer);
                prop_assert_eq!(answer.to_string().matches(REDACTED).count(), 2, "{}", echo);
                prop_assert!(!redactor.is_revealed_by(&answer.to_string()));
            }
        }
    }
}
