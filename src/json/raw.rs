//! JSON as it was spelled. Parsing rounds numbers and takes many times the text's size, so
//! whatever is only passed on stays text.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

/// The text of one valid JSON value.
pub type Raw = Box<RawValue>;

pub fn raw(value: &impl Serialize) -> Raw {
    serde_json::value::to_raw_value(value).expect("catalog types have string keys")
}

/// Where each token of `json` is: a string with its quotes, a punctuation mark, or any other word.
/// The text need not be valid.
pub fn tokens(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_punctuation = |byte: &u8| matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':');
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + json[end..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        let rest = &json[start + 1..];
        let length = match &json[start] {
            b'"' => {
                memchr::memchr_iter(b'"', rest).find(|at| !is_escaped(rest, *at)).map(|at| at + 1)
            }
            mark if is_punctuation(mark) => Some(0),
            _ => {
                rest.iter().position(|b| is_punctuation(b) || b.is_ascii_whitespace() || *b == b'"')
            }
        };
        end = start + 1 + length.unwrap_or(rest.len());
        Some(start..end)
    })
}

fn is_escaped(text: &[u8], at: usize) -> bool {
    text[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// Where the inside of each string and key of a valid JSON text is.
pub fn strings(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let strings = tokens(json).filter(|token| json[token.start] == b'"' && token.len() > 1);
    strings.map(|string| string.start + 1..string.end - 1)
}

/// Where each character or escape of one of the [`strings`] is.
pub fn characters(json: &str, mut string: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let length = match json.as_bytes()[string.clone()] {
            [] => return None,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        let start = string.start;
        string.start = json.ceil_char_boundary(start + length).min(string.end);
        Some(start..string.start)
    })
}

/// About how many bytes `json` would take once parsed, at most.
pub fn weight(json: &str) -> usize {
    let allocated = tokens(json.as_bytes()).map(|token| match json.as_bytes()[token.start] {
        b'{' | b'[' => 400,
        b',' => 160,
        _ => 0,
    });
    json.len() + allocated.sum::<usize>()
}

/// The same JSON on one line, with U+FFFD for each piece of broken Unicode. JavaScript sends
/// half a surrogate pair when it cuts a text inside an emoji.
pub fn mended(mut json: Vec<u8>) -> String {
    if json.starts_with("\u{feff}".as_bytes()) {
        json.drain(..3);
    }
    let surrogate = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let unit = u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        (0xd800..0xe000).contains(&unit).then_some(unit)
    };
    let mut at = 0;
    while let Some(found) =
        json.get(at..).and_then(|rest| memchr::memchr3(b'\\', b'\n', b'\r', rest))
    {
        at += found;
        match (json[at], surrogate(&json, at)) {
            (b'\n' | b'\r', _) => json[at] = b' ',
            (_, None) => at += 2,
            (_, Some(..0xdc00)) if surrogate(&json, at + 6) >= Some(0xdc00) => at += 12,
            (_, Some(_)) => json[at + 2..at + 6].copy_from_slice(b"fffd"),
        }
    }
    String::from_utf8(json).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// The most keys in one [`Object`], each of which takes more memory than its text.
const MAX_KEYS: usize = 100_000;

/// An object whose values stay as they were spelled.
#[derive(Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Cow<'a, RawValue>)>);

impl<'a> Object<'a> {
    /// `None` if `json` is something else.
    pub fn of(json: &'a RawValue) -> Option<Self> {
        serde_json::from_str(json.get()).ok()
    }

    /// Where a key is repeated, the last one counts, as in JavaScript.
    pub fn get(&self, key: &str) -> Option<&RawValue> {
        let value = self.0.iter().rfind(|(known, _)| known == key)?.1.as_ref();
        (value.get() != "null").then_some(value)
    }

    /// The value of `key`, if it is a `T`.
    pub fn read<'b, T: Deserialize<'b>>(&'b self, key: &str) -> Option<T> {
        serde_json::from_str(self.get(key)?.get()).ok()
    }

    pub fn set(&mut self, key: &'a str, value: Raw) {
        match self.0.iter_mut().rfind(|(known, _)| known == key) {
            Some((_, old)) => *old = Cow::Owned(value),
            None => self.0.push((key.into(), Cow::Owned(value))),
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(known, _)| known != key);
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), value.as_ref()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut object = Object::default();
                while let Some((Key(key), value)) = map.next_entry()? {
                    if object.0.len() == MAX_KEYS {
                        return Err(A::Error::custom(format!("it has more than {MAX_KEYS} keys")));
                    }
                    object.0.push((key, Cow::Borrowed(value)));
                }
                Ok(object)
            }
        }

        deserializer.deserialize_map(Entries)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn broken_unicode_costs_one_character() {
        let cases: [(&[u8], &str); 5] = [
            (br#""a\ud83d""#, "a\u{fffd}"),
            (br#""\ude00\ud83d\ud83d\uDE00\n""#, "\u{fffd}\u{fffd}😀\n"),
            (br#""\\ud83d\\\ud83d""#, "\\ud83d\\\u{fffd}"),
            (b"\xef\xbb\xbf\r\n\"caf\xe9!\"", "caf\u{fffd}!"),
            (b"\"\xf0\x9f\x98\"", "\u{fffd}"),
        ];
        for (json, text) in cases {
            assert_eq!(serde_json::from_str::<String>(&mended(json.to_vec())).unwrap(), text);
        }
    }

    #[test]
    fn an_edit_respells_no_other_value() {
        let json: Raw = serde_json::from_str(r#"{"a": 1.10, "\u0062": [1e400], "c": 0}"#).unwrap();
        let mut object = Object::of(&json).unwrap();
        object.remove("c");
        object.set("d", raw(&true));
        assert_eq!(raw(&object).get(), r#"{"a":1.10,"b":[1e400],"d":true}"#);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_a_string_holds_is_one_token(text in r#"[\\",{\[ a]{0,12}"#) {
            let json = serde_json::to_string(&[&text, &text]).unwrap();
            prop_assert_eq!(tokens(json.as_bytes()).count(), 5);
            prop_assert_eq!(mended(json.clone().into_bytes()), json);
        }
    }
}
