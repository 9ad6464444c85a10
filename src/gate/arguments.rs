//! A call's arguments: as they are sent, as they are judged, and as they are shown.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json::{self, Object, Raw};
use crate::{secrets, text};

const LONGEST_LOGGED_STRING: usize = 200;
const LONGEST_EXCERPT: usize = 2_000;

/// A JSON object that means the same to every reader.
#[derive(Clone)]
pub struct Arguments {
    spelled: Raw,
    parsed: Value,
    /// Present if `parsed` has rounded a number.
    exact: Option<Value>,
}

impl Arguments {
    /// No arguments are an empty object.
    pub fn read(spelled: Option<Raw>) -> Result<Self, String> {
        let spelled = spelled.unwrap_or_else(|| json::raw(&json!({})));
        let text = spelled.get();
        let (mut keys, mut rounded) = (0, Vec::new());
        for token in json::tokens(text.as_bytes()) {
            match text.as_bytes()[token.start] {
                b':' => keys += 1,
                b'-' | b'0'..=b'9' if !survives_parsing(&text[token.clone()]) => {
                    rounded.push(token)
                }
                _ => {}
            }
        }
        let parse = |text: &str| {
            json::parse(text.as_bytes())
                .map_err(|error| format!("its arguments cannot be read: {error}"))
        };
        let (parsed, exact) = if rounded.is_empty() {
            (parse(text)?, None)
        } else {
            let exact = respelled(text, &rounded, |digits| json!({"number": digits}).to_string());
            (parse(&respelled(text, &rounded, nearest_float))?, Some(parse(&exact)?))
        };
        if !parsed.is_object() {
            return Err("its arguments are not an object".to_owned());
        }
        // One reader would take the first of the two, and another the last.
        if keys != count_keys(&parsed) {
            return Err("its arguments are ambiguous, since a key appears twice".to_owned());
        }
        Ok(Self { spelled, parsed, exact })
    }

    /// What is sent.
    pub fn spelled(&self) -> &RawValue {
        &self.spelled
    }

    /// What a schema is checked against. A long number in it is rounded.
    pub fn parsed(&self) -> &Value {
        &self.parsed
    }

    /// What conditions and approvals compare. A long number in it is `{"number": "DIGITS"}`, so
    /// that it equals no other.
    pub fn exact(&self) -> &Value {
        self.exact.as_ref().unwrap_or(&self.parsed)
    }

    /// These arguments, with the method's reviewed `fixed` ones laid over them.
    pub fn under(&self, fixed: &Value) -> Result<Cow<'_, Self>, String> {
        if fixed.as_object().is_none_or(|fixed| fixed.is_empty()) {
            return Ok(Cow::Borrowed(self));
        }
        Self::read(Some(overlay(Some(&self.spelled), fixed))).map(Cow::Owned)
    }

    /// What a person reads, on one line.
    pub fn compact(&self) -> String {
        json::inert(json::raw(&Legible(&self.spelled)).get())
    }

    /// What the log keeps: no secret, by name or by shape, and nothing long.
    pub fn excerpt(&self) -> Raw {
        let redacted =
            json::raw(&shortened(secrets::redact_document(self.exact()), LONGEST_LOGGED_STRING));
        match redacted.get() {
            long if long.len() > LONGEST_EXCERPT => {
                json::raw(&text::shorten(long, LONGEST_EXCERPT))
            }
            _ => redacted,
        }
    }
}

/// What a person reads, on a line for each value.
pub fn pretty(arguments: &RawValue) -> String {
    json::inert(json::pretty(&Legible(arguments)).trim_end())
}

/// `value` with each of its strings cut to `limit` characters.
pub fn shortened(mut value: Value, limit: usize) -> Value {
    json::rewrite_strings(&mut value, &|text| {
        if text.len() > limit {
            *text = text::shorten(text, limit).into_owned();
        }
    });
    value
}

/// Whether the number is an integer of 64 bits, or has the digits of its nearest float.
fn survives_parsing(number: &str) -> bool {
    let digits = |number: &str| {
        let digits = number.chars().take_while(|c| !matches!(c, 'e' | 'E'));
        digits.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
    };
    number.parse::<i64>().is_ok()
        || number.parse::<u64>().is_ok()
        || digits(&nearest_float(number)) == digits(number)
}

fn nearest_float(number: &str) -> String {
    format!("{:e}", number.parse::<f64>().unwrap_or_default().clamp(f64::MIN, f64::MAX))
}

fn respelled(text: &str, numbers: &[Range<usize>], respell: fn(&str) -> String) -> String {
    let (mut respelled, mut end) = (String::with_capacity(text.len()), 0);
    for number in numbers {
        respelled.extend([&text[end..number.start], &respell(&text[number.clone()])]);
        end = number.end;
    }
    respelled + &text[end..]
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_keys).sum(),
        Value::Object(map) => map.len() + map.values().map(count_keys).sum::<usize>(),
        _ => 0,
    }
}

fn overlay(given: Option<&RawValue>, fixed: &Value) -> Raw {
    let (Some(mut merged), Value::Object(fixed)) = (given.and_then(Object::of), fixed) else {
        return json::raw(fixed);
    };
    for (key, value) in fixed {
        merged.set(key, overlay(merged.get(key), value));
    }
    json::raw(&merged)
}

/// JSON with its numbers as they were spelled, and no needless escape that could disguise a word.
struct Legible<'a>(&'a RawValue);

impl Serialize for Legible<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.0.get();
        if let Some(object) = Object::of(self.0) {
            serializer.collect_map(object.entries().map(|(key, value)| (key, Legible(value))))
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
            serializer.collect_seq(items.into_iter().map(Legible))
        } else if let Ok(string) = serde_json::from_str::<String>(text) {
            serializer.serialize_str(&string)
        } else {
            self.0.serialize(serializer)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Result<Arguments, String> {
        Arguments::read(serde_json::from_str(text).unwrap())
    }

    #[test]
    fn repeated_keys_are_found_at_any_depth_and_in_any_spelling() {
        assert!(read(r#"{"a": [{"id": 1, "\u0069d": 2}]}"#).is_err());
        assert!(read(r#"{"id": {"id": ":"}, "b": [{"id": 1}, {"id": 2}]}"#).is_ok());
    }

    #[test]
    fn nothing_is_judged_as_something_else_than_is_sent() {
        let disguised = r#"{"a": {"\u0024serde_json::private::RawValue": "{\"b\": 1}"}}"#;
        // As a `Value`, the inner object would be replaced by what its string spells.
        assert!(serde_json::from_str::<Raw>(disguised).is_err());
    }

    #[test]
    fn only_numbers_that_parsing_would_change_are_set_apart() {
        let exact =
            |number: &str| read(&format!(r#"{{"n": {number}}}"#)).unwrap().exact()["n"].clone();
        for long in
            ["18446744073709551617", "9007199254740993.0", "0.10000000000000001", "1e400", "1e-400"]
        {
            assert_eq!(exact(long), json!({"number": long}));
        }
        for short in ["18446744073709551615", "6.02e23", "0.10", "-0.0", "1E2"] {
            assert!(exact(short).is_number(), "{short}");
        }
    }

    #[test]
    fn fixed_arguments_win_and_keep_their_neighbours() {
        let given = read(r#"{"q": 1.10, "meta": {"profile": "mine", "trace": 2}}"#).unwrap();
        let laid = given.under(&json!({"meta": {"profile": "ours"}, "mode": null})).unwrap();
        assert_eq!(
            laid.spelled().get(),
            r#"{"q":1.10,"meta":{"profile":"ours","trace":2},"mode":null}"#
        );
    }

    #[test]
    fn a_person_reads_plain_words_and_every_digit() {
        let given =
            read(r#"{ "\u0063md": ["\u0072m\u202e", 1.000000000000000000001, null] }"#).unwrap();
        assert_eq!(given.compact(), r#"{"cmd":["rm\u202e",1.000000000000000000001,null]}"#);
    }

    #[test]
    fn an_excerpt_has_no_secret_and_a_bounded_size() {
        let excerpt = |value: Value| read(&value.to_string()).unwrap().excerpt();
        assert_eq!(excerpt(json!({"password": "hunter2"})).get(), r#"{"password":"[redacted]"}"#);
        assert!(excerpt(json!({"rows": vec!["row"; 9_000]})).to_string().len() < 4_000);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn neighbouring_numbers_never_compare_equal(stem in r"-?[1-9][0-9]{8,22}(\.[0-9]{1,12})?") {
            let digest = |last| json::digest(read(&format!(r#"{{"n": {stem}{last}}}"#)).unwrap().exact());
            prop_assert_ne!(digest(1), digest(2));
        }
    }
}
