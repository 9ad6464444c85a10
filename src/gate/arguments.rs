//! A call's arguments: what makes them ambiguous, what is added to them, and what is logged.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::json::{self, LARGEST_EXACT_INTEGER};
use crate::{secrets, text};

const LONGEST_LOGGED_STRING: usize = 200;
const LONGEST_EXCERPT: usize = 2_000;

/// Why a message would not mean the same to every reader. Parsing hides both causes.
#[derive(Clone, Debug, PartialEq)]
pub struct Ambiguity(pub String);

impl Ambiguity {
    pub fn of(message: &[u8]) -> Option<Self> {
        match serde_json::from_slice::<Survey>(message) {
            Err(error) => Some(Self(error.to_string())),
            Ok(Survey { has_huge_float }) => (has_huge_float && spells_rounded_number(message))
                .then(|| Self("a number has more digits than can be passed on exactly".to_owned())),
        }
    }
}

/// Whether a number that is written out in full fits neither 64 bits nor a float.
fn spells_rounded_number(message: &[u8]) -> bool {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|[-0-9][-+.0-9eE]*"#).expect("the pattern is valid")
    });
    let tokens =
        TOKENS.find_iter(message).filter_map(|token| str::from_utf8(token.as_bytes()).ok());
    tokens.filter(|token| !token.contains(['"', 'e', 'E'])).any(|number| {
        number.parse::<i64>().is_err()
            && number.parse::<u64>().is_err()
            && number.parse().is_ok_and(is_huge)
    })
}

fn is_huge(number: f64) -> bool {
    number.abs() > LARGEST_EXACT_INTEGER
}

/// Any JSON in which no object repeats a key.
#[derive(Default)]
struct Survey {
    has_huge_float: bool,
}

impl<'de> Deserialize<'de> for Survey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Survey {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self { has_huge_float: is_huge(number) })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Self>()? {
            self.has_huge_float |= item.has_huge_float;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, value)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                let key = text::shorten(&key, 60);
                return Err(de::Error::custom(format!("the key {key:?} appears twice")));
            }
            self.has_huge_float |= value.has_huge_float;
        }
        Ok(self)
    }
}

/// Whether `value` holds a number that a server or a client's display might round, so that a
/// person would approve one number and another would take effect.
pub fn has_unsafe_number(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_unsafe_number),
        Value::Object(map) => map.values().any(has_unsafe_number),
        other => other.as_f64().is_some_and(is_huge),
    }
}

/// Lays the method's reviewed `fixed` arguments over the caller's.
pub fn overlay(arguments: &mut Value, fixed: &Value) {
    match (arguments, fixed) {
        (Value::Object(given), Value::Object(fixed)) => {
            for (key, value) in fixed {
                overlay(given.entry(key).or_insert(Value::Null), value);
            }
        }
        (given, _) => *given = fixed.clone(),
    }
}

/// What the log keeps of `arguments`: no secret, by name or by shape, and nothing long.
pub fn excerpt(arguments: &Value) -> Value {
    let mut redacted = secrets::redact_document(arguments);
    json::rewrite_strings(&mut redacted, &|text| {
        *text = text::shorten(text, LONGEST_LOGGED_STRING).into_owned();
    });
    let spelled = redacted.to_string();
    match spelled.len() > LONGEST_EXCERPT {
        true => text::shorten(&spelled, LONGEST_EXCERPT).into(),
        false => redacted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn is_ambiguous(message: &str) -> bool {
        Ambiguity::of(message.as_bytes()).is_some()
    }

    #[test]
    fn repeated_keys_are_found_at_any_depth_and_in_any_spelling() {
        assert!(is_ambiguous(r#"{"a": [{"id": 1, "\u0069d": 2}]}"#));
        assert!(!is_ambiguous(r#"{"id": {"id": 1}, "b": [{"id": 1}, {"id": 2}]}"#));
    }

    #[test]
    fn only_numbers_that_parsing_would_round_are_ambiguous() {
        for rounded in ["18446744073709551616", "-9223372036854775809", "9007199254740993.0"] {
            assert!(is_ambiguous(&format!(r#"{{"a": "\"", "n": [{rounded}]}}"#)), "{rounded}");
        }
        assert!(!is_ambiguous(r#"[18446744073709551615, 6.02e23, 0.1, "99999999999999999999"]"#));
    }

    #[test]
    fn fixed_arguments_win_and_keep_their_neighbours() {
        let mut arguments = json!({"q": 1, "meta": {"profile": "mine", "trace": 2}});
        overlay(&mut arguments, &json!({"meta": {"profile": "ours"}, "mode": null}));
        assert_eq!(
            arguments,
            json!({"q": 1, "meta": {"profile": "ours", "trace": 2}, "mode": null})
        );
    }

    #[test]
    fn an_excerpt_has_no_secret_and_a_bounded_size() {
        let arguments = json!({
            "login": {"user": "ada", "password": "hunter2"},
            "env": [{"name": "API_KEY", "value": "plain"}],
            "url": "https://db:s3cr3t9@example.com",
            "body": r#"{"apiKey": "plain"}"#,
        });
        let expected = json!({
            "login": {"user": "ada", "password": "[redacted]"},
            "env": [{"name": "API_KEY", "value": "[redacted]"}],
            "url": "https://db:[redacted]@example.com",
            "body": r#"{"apiKey":"[redacted]"}"#,
        });
        assert_eq!(excerpt(&arguments), expected);
        assert!(excerpt(&json!({"rows": vec!["row"; 9_000]})).to_string().len() < 4_000);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_integer_is_ambiguous_or_survives_parsing(number in "-?[1-9][0-9]{14,22}") {
            let respelled = serde_json::from_str::<Value>(&number).unwrap().to_string();
            prop_assert_eq!(is_ambiguous(&number), respelled != number);
        }
    }
}
