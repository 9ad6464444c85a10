//! JSON values: their canonical form, their digest, and how two of them differ.

mod canonical;
mod node;
mod raw;

use std::collections::HashSet;
use std::fmt::Write;

use serde::Serialize;
use serde_json::{Map, Value};

pub use canonical::{Canonical, LARGEST_EXACT_INTEGER, canonical, digest, sha256};
pub use node::{Members, Node};
pub use raw::{Object, Raw, characters, mended, raw, strings, tokens, weight};

/// The most bytes in one JSON document.
pub const MAX_BYTES: usize = 64 << 20;

/// A parsed value takes far more memory than its text, so their number is limited too.
const MAX_VALUES: usize = 2_000_000;

/// Parses a document from outside, within limits on nesting and on the number of values.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    require_within_limits(bytes)?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

pub fn require_within_limits(bytes: &[u8]) -> serde_json::Result<()> {
    let openers = || tokens(bytes).filter(|token| matches!(bytes[token.start], b',' | b'[' | b'{'));
    if bytes.len() > MAX_VALUES && openers().count() > MAX_VALUES {
        let problem = format!("it holds more than {MAX_VALUES} values");
        return Err(serde::de::Error::custom(problem));
    }
    Ok(())
}

/// `value` as JSON, without the keys that are `None`.
pub fn compact(value: &impl Serialize) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(map) => map.retain(|_, child| {
                prune(child);
                !child.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(value).expect("catalog types have string keys");
    prune(&mut value);
    value
}

/// Two-space JSON with a final newline.
pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("catalog types have string keys") + "\n"
}

/// JSON text with the same value, in which `escaped` characters are written as `\u` escapes.
pub fn escaping(json: &str, escaped: impl Fn(char) -> bool) -> String {
    let mut text = String::with_capacity(json.len());
    let mut copied = 0;
    for (at, found) in json.match_indices(escaped) {
        text += &json[copied..at];
        for unit in found.encode_utf16() {
            let _ = write!(text, "\\u{unit:04x}");
        }
        copied = at + found.len();
    }
    text += &json[copied..];
    text
}

/// JSON text with the same value, that hides nothing from a reader and commands no CI runner.
pub fn inert(json: &str) -> String {
    escaping(json, crate::text::is_invisible).replace("##[", "##\\u005b")
}

/// One place where two values differ.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub path: Vec<String>,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Change {
    /// The path as people write it: `key_placement.name`.
    pub fn place(&self) -> String {
        self.path.join(".")
    }

    /// The items that a list gained and lost; `None` unless both sides are lists.
    pub fn gained_and_lost(&self) -> Option<(Vec<&Value>, Vec<&Value>)> {
        let (before, after) = (self.before.as_ref()?.as_array()?, self.after.as_ref()?.as_array()?);
        // An enum can have many thousands of values.
        fn only_in<'a>(items: &'a [Value], other: &[Value]) -> Vec<&'a Value> {
            let other: HashSet<_> = other.iter().map(canonical).collect();
            items.iter().filter(|item| !other.contains(&canonical(item))).collect()
        }
        let (gained, lost) = (only_in(after, before), only_in(before, after));
        (!gained.is_empty() || !lost.is_empty()).then_some((gained, lost))
    }

    /// What happened to the value, in words.
    pub fn summary(&self) -> String {
        if let Some((gained, lost)) = self.gained_and_lost() {
            let parts = [("gains", gained), ("loses", lost)]
                .into_iter()
                .filter(|(_, items)| !items.is_empty())
                .map(|(verb, items)| format!("{verb} {}", crate::text::listed(items, usize::MAX)));
            return parts.collect::<Vec<_>>().join("; ");
        }
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => format!("was {before}, is now {after}"),
            (Some(before), None) => format!("was {before}, is now absent"),
            (None, after) => format!("is new: {}", after.as_ref().unwrap_or_default()),
        }
    }
}

/// The items of `items` that `other` lacks.
pub fn missing_from<'a, T: PartialEq>(items: &'a [T], other: &[T]) -> Vec<&'a T> {
    items.iter().filter(|item| !other.contains(item)).collect()
}

/// Every place where `after` differs from `before`. Lists of plain values change as a whole.
pub fn changes(before: &Value, after: &Value) -> Vec<Change> {
    let mut found = Vec::new();
    compare(Some(before), Some(after), &mut Vec::new(), &mut found);
    found
}

fn compare(
    before: Option<&Value>,
    after: Option<&Value>,
    path: &mut Vec<String>,
    found: &mut Vec<Change>,
) {
    let mut descend = |key: String, before: Option<&Value>, after: Option<&Value>| {
        path.push(key);
        compare(before, after, path, found);
        path.pop();
    };
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in keys_of_both(old, new) {
                descend(key.clone(), old.get(key), new.get(key));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new)))
            if old.len() == new.len() && new.iter().all(Value::is_object) =>
        {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                descend(index.to_string(), Some(old), Some(new));
            }
        }
        _ if before.map(canonical) == after.map(canonical) => {}
        _ => found.push(Change {
            path: path.clone(),
            before: before.cloned(),
            after: after.cloned(),
        }),
    }
}

fn keys_of_both<'a>(
    old: &'a Map<String, Value>,
    new: &'a Map<String, Value>,
) -> impl Iterator<Item = &'a String> {
    new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)))
}

/// Replaces every string in `value`, keys aside, with what `rewrite` makes of it.
pub fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|v| rewrite_strings(v, rewrite)),
        Value::Object(map) => map.values_mut().for_each(|v| rewrite_strings(v, rewrite)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn changes_name_their_place() {
        let before = json!({"fields": [{"name": "a"}], "scopes": ["x", "y"], "gone": 1, "n": 1});
        let after = json!({"fields": [{"name": "b"}], "scopes": ["y", "z"], "n": 1.0});
        let said: Vec<_> = changes(&before, &after)
            .iter()
            .map(|change| format!("{} {}", change.place(), change.summary()))
            .collect();
        assert_eq!(
            said,
            [
                r#"fields.0.name was "a", is now "b""#,
                r#"scopes gains "z"; loses "x""#,
                "gone was 1, is now absent",
            ]
        );
    }
}
