//! Values that may be secret because of the name before them: `NAME=value`, `name: value`,
//! `--password value`, and whatever a JSON document holds under such a key.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::names::suggests_secret;
use super::shapes::MIN_OPAQUE;
use super::{REDACTED, find_all, is_word_byte, leading, replace, word_ranges};

const QUOTES: [char; 3] = ['"', '\'', '`'];
const BLANKS: [char; 2] = [' ', '\t'];
/// How deep JSON in a string is read as JSON. Below that it is read as text.
const EMBEDDED_LEVELS: usize = 2;

/// The text without anything that may be a secret, by its shape or by its name.
pub fn redact_strictly(text: &str) -> Cow<'_, str> {
    replace(text, suspects(text))
}

/// A JSON document without anything that may be a secret.
pub fn redact_document(value: &Value) -> Value {
    redacted(value, EMBEDDED_LEVELS)
}

fn redacted(value: &Value, levels: usize) -> Value {
    let hidden_if = |is_secret: bool, value: &Value| match value {
        Value::Null | Value::Bool(_) => value.clone(),
        _ if is_secret => REDACTED.into(),
        _ => redacted(value, levels),
    };
    let is_label = |value: &Value| value.as_str().is_some_and(is_bare_label);
    match value {
        // Tools often take a request body as JSON in a string.
        Value::String(text) => match levels > 0 && text.trim_start().starts_with(['{', '[']) {
            true if let Ok(inner) = crate::json::parse(text.as_bytes()) => {
                redacted(&inner, levels - 1).to_string().into()
            }
            _ => redact_strictly(text).into(),
        },
        Value::Array(items) => {
            let previous = std::iter::once(&Value::Null).chain(items);
            let shown = previous.zip(items).map(|(previous, item)| match previous.as_str() {
                Some(flag) if is_user_flag(flag) => {
                    hidden_if(item.as_str().is_some_and(|user| user.contains(':')), item)
                }
                // A flag and its value, or a header as a pair.
                Some(flag) if flag.starts_with('-') || items.len() == 2 => {
                    hidden_if(is_label(previous), item)
                }
                _ => redacted(item, levels),
            });
            shown.collect()
        }
        Value::Object(map) => {
            // Headers and variables often come as `{"name": "API_KEY", "value": …}`.
            let is_one_of =
                |key: &str, names: &[&str]| names.iter().any(|name| key.eq_ignore_ascii_case(name));
            let names_secret = (map.iter())
                .any(|(key, name)| is_one_of(key, &["name", "key", "header"]) && is_label(name));
            let entries = map.iter().map(|(key, child)| {
                let is_secret =
                    suggests_secret(key) || (names_secret && is_one_of(key, &["value", "values"]));
                (redact_strictly(key).into_owned(), hidden_if(is_secret, child))
            });
            entries.collect()
        }
        other => other.clone(),
    }
}

fn is_bare_label(text: &str) -> bool {
    text.bytes().all(|byte| is_word_byte(&byte) || byte == b'.') && suggests_secret(text)
}

/// Whether the flag takes `user:password`, as curl's does.
fn is_user_flag(word: &str) -> bool {
    matches!(word, "-u" | "--user")
}

/// Every part of `text` that may be a secret. Parts may overlap.
pub(super) fn suspects(text: &str) -> Vec<Range<usize>> {
    // Most keys and many values are one short word, which is no token and names nothing.
    if text.len() <= MIN_OPAQUE && text.as_bytes().iter().all(is_word_byte) {
        return Vec::new();
    }
    let (mut found, mut end) = (find_all(text), 0);
    for word in word_ranges(text) {
        if word.start >= end
            && let Some(value) = value_after(text, word).filter(|value| !value.is_empty())
        {
            end = value.end;
            found.push(value);
        }
    }
    found
}

/// The secret that this word introduces.
fn value_after(text: &str, at: Range<usize>) -> Option<Range<usize>> {
    let (before, name, after) = (&text[..at.start], &text[at.clone()], &text[at.end..]);
    let place =
        |rest: &str, length: usize| text.len() - rest.len()..text.len() - rest.len() + length;
    if let Some(login) =
        after.strip_prefix("://").or(after.strip_prefix(' ').filter(|_| is_user_flag(name)))
    {
        let ends = |c: char| c.is_whitespace() || "/?#".contains(c);
        let login_part = leading(login, |c| !ends(c));
        let end = if is_user_flag(name) { login_part.len() } else { login_part.rfind('@')? };
        let start = login_part[..end].find(':')? + 1;
        return Some(place(&login[start..], end - start));
    }

    let after_name = after.trim_start_matches(['"', '\'', '\\', ']']);
    let sign = after_name.trim_start_matches(BLANKS);
    let value = sign.trim_start_matches([':', '=', '>']).trim_start_matches(BLANKS);
    let is_flag = name.starts_with('-') && after.starts_with(BLANKS) && !value.starts_with("--");
    let is_assigned = (is_flag || sign.starts_with([':', '='])) && suggests_secret(name);
    let is_in_sql = after.starts_with(BLANKS) && leads_sql_password(before, name, value);
    if !(is_assigned || is_in_sql) {
        return None;
    }
    if let Some((inside, length)) = quoted(value) {
        return Some(place(inside, length));
    }
    // As in `-H "X-Key: value"`, where the name's own quote ends the value.
    let open_quote =
        before.chars().next_back().filter(|c| QUOTES.contains(c) && after == after_name);
    let in_line = |c: char| !matches!(c, '\r' | '\n') && Some(c) != open_quote;
    let is_tight = after.starts_with('=') && !after[1..].starts_with(BLANKS);
    let length = if value.starts_with(['{', '[']) && !value.starts_with(REDACTED) {
        bracketed(value)
    } else if before.ends_with(';') || (is_tight && name == "Password") {
        leading(value, |c| in_line(c) && c != ';').len()
    } else if is_tight || is_flag {
        up_to_next_setting(value, |c| in_line(c) && !c.is_whitespace())
    } else {
        let line = leading(value, in_line).len();
        line + nested_lines(before, &value[line..])
    };
    Some(place(value, length))
}

/// As in `PASSWORD 'value'` and `IDENTIFIED BY 'value'`.
fn leads_sql_password(before: &str, word: &str, value: &str) -> bool {
    let is_identifying = || {
        let mut clause = before.split_ascii_whitespace().rev().take(3);
        clause.any(|word| word.eq_ignore_ascii_case("identified"))
    };
    value.starts_with(['\'', '"'])
        && (word.eq_ignore_ascii_case("password")
            || word.eq_ignore_ascii_case("by") && is_identifying())
}

/// The text from inside an opening quote on, and how much of it comes before the closing one.
fn quoted(value: &str) -> Option<(&str, usize)> {
    let mut openers = ["\"\"\"", "'''", "\\\"", "\"", "'", "`"].into_iter();
    let (quote, inside) = openers.find_map(|quote| Some((quote, value.strip_prefix(quote)?)))?;
    let is_escaped =
        |at: usize| inside[..at].bytes().rev().take_while(|b| *b == b'\\').count() % 2 == 1;
    let mut closers = inside.match_indices(quote).map(|(at, _)| at);
    Some((inside, closers.find(|at| !is_escaped(*at)).unwrap_or(inside.len())))
}

/// The length of a list or a table, with all that is nested in it.
fn bracketed(value: &str) -> usize {
    let mut depth = 0;
    let closer = value.bytes().position(|byte| {
        depth += i64::from(matches!(byte, b'{' | b'[')) - i64::from(matches!(byte, b'}' | b']'));
        depth == 0
    });
    closer.map_or(value.len(), |at| at + 1)
}

/// The length of a value that `&name=` or `;name=` may follow, or a final `;`.
fn up_to_next_setting(value: &str, belongs: impl Fn(char) -> bool) -> usize {
    let ends = |(at, c): &(usize, char)| match c {
        '&' | ';' => {
            let rest = &value[at + 1..];
            let name = leading(rest, |c| c.is_ascii_alphabetic() || matches!(c, '_' | ' '));
            rest.is_empty() || (!name.is_empty() && rest[name.len()..].starts_with('='))
        }
        _ => !belongs(*c),
    };
    value.char_indices().find(ends).map_or(value.len(), |(at, _)| at)
}

/// The length of the lines in `rest` that are indented under a name, as in YAML.
fn nested_lines(before_name: &str, rest: &str) -> usize {
    if !rest.starts_with(['\r', '\n']) {
        return 0;
    }
    let column = before_name.bytes().rev().take_while(|byte| *byte != b'\n').count();
    let is_nested = |line: &&str| {
        let indent = leading(line, |c| BLANKS.contains(&c) || c == '-').len();
        indent > column || line.trim().is_empty()
    };
    let length = rest.split_inclusive('\n').take_while(is_nested).map(str::len).sum();
    rest[..length].trim_end().len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn exactly_the_labelled_value_goes() {
        let cases = [
            ("PGPASSWORD=§ psql", "a&b;c"),
            ("A=1\nexport API_KEY=\"§\"\nB=2", r#"two \" words"#),
            ("client_secret=§&x=1", "plain"),
            ("Server=db;Password=§;Pooling=true", "two words"),
            ("password=§;User Id=sa", "plain"),
            ("login --password § --verbose", "plain"),
            ("login --api-key=§ now", "plain"),
            ("ALTER USER a WITH PASSWORD '§' VALID UNTIL 'infinity'", "two words"),
            ("create user 'a' identified by '§'; select 1 order by 'b'", "plain"),
            ("ALTER USER a IDENTIFIED WITH caching_sha2_password BY \"§\"", "plain"),
            ("curl -u ada:§ -H 'Accept: */*'", "plain"),
            ("curl -H \"X-API-Key: §\" a.test", "plain"),
            ("Host: a.test\r\nAuthorization: §\r\nAccept: */*", "Basic YTpi"),
            ("token = \"§", "never closed"),
            ("token = §", "bare words"),
            ("env = { API_KEY = '§', MODE = 'fast' }", "plain"),
            ("secrets = § # two", "[\"a\",\n[\"b\"]]"),
            (r#"send {\"password\": \"§\"} twice"#, "plain"),
            ("db:\n  password: §\n  port: 1", "|\n    plain"),
            ("secrets:§\nport: 1", "\n  stripe: plain"),
            ("redis://:§@cache", "example"),
        ];
        for (text, secret) in cases {
            assert_eq!(redact_strictly(&text.replace('§', secret)), text.replace('§', REDACTED));
        }
        for text in ["max_tokens=5 name: Ada", "the password is long", "--no-auth --fast"] {
            assert_eq!(redact_strictly(text), text);
        }
    }

    #[test]
    fn a_document_loses_what_its_keys_and_flags_announce() {
        let document = |secret: &str, nested: Value| {
            json!({
                "login": {"user": "ada", "password": secret, "use_auth": true},
                "env": [{"Name": "API_KEY", "Value": secret}, format!("DB_PASS={secret}")],
                "args": ["run", "--password", secret, "--port", "1"],
                "headers": [["Cookie", secret], ["Accept", "*/*"]],
                "body": json!({"apiKey": secret}).to_string(),
                "secrets": nested,
            })
        };
        let redacted = redact_document(&document("plain", json!({"stripe": ["plain"]})));
        assert_eq!(redacted, document(REDACTED, REDACTED.into()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_can_be_redacted(text in r#"(token|-u |--pass|://|\\u00e9|[é"'\\:=;&@{\]\n ]){0,16}"#) {
            let redacted = redact_strictly(&text);
            prop_assert!(redacted == text || redacted.contains(REDACTED));
        }
    }
}
