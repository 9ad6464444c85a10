//! One spelling for equal values: sorted keys, no spaces, and `1.0` as `1`.
//!
//! Unlike RFC 8785, this keeps integers past 2^53 apart.

use serde::Serialize;
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

use super::Node;

/// Up to here a float holds every integer exactly.
pub const LARGEST_EXACT_INTEGER: f64 = 9_007_199_254_740_991.0;

pub fn canonical(value: &Value) -> Vec<u8> {
    Canonical::of(|out| out.value(value)).0
}

pub fn digest(value: &Value) -> String {
    Canonical::of(|out| out.value(value)).digest()
}

/// SHA-256 in lowercase hex.
pub fn sha256(bytes: &[u8]) -> String {
    prefixed_sha256("", bytes)
}

fn prefixed_sha256(prefix: &str, bytes: &[u8]) -> String {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    let hex = Sha256::digest(bytes).0.map(|byte| [digit(byte >> 4), digit(byte & 15)]);
    String::from_utf8([prefix.as_bytes(), hex.as_flattened()].concat()).expect("digits are ASCII")
}

/// Canonical text that is written piece by piece, for a value that is not worth building first.
pub struct Canonical(Vec<u8>);

impl Canonical {
    pub fn of(write: impl FnOnce(&mut Self)) -> Self {
        let mut out = Self(Vec::with_capacity(4096));
        write(&mut out);
        out
    }

    /// The prefix names the recipe, so that a later one can stand beside it.
    pub fn digest(&self) -> String {
        prefixed_sha256("v1:", &self.0)
    }

    pub fn to_node(&self) -> Node {
        serde_json::from_slice(&self.0).expect("it is JSON, and no deeper than what was parsed")
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Object(map) => self.object(map, |out, _, value| out.value(value)),
            Value::Array(items) => self.array(items, Self::value),
            Value::String(text) => self.string(text),
            Value::Number(number) => self.number(number),
            other => self.plain(other),
        }
    }

    pub fn node(&mut self, node: &Node) {
        match node {
            Node::Object(members) => self.sorted(members.sorted(), |out, _, node| out.node(node)),
            Node::Array(items) => self.array(items, Self::node),
            Node::String(text) => self.string(text),
            Node::Number(number) => self.number(number),
            other => self.plain(other),
        }
    }

    /// `write` is given each key and what stands for its value, and writes the value.
    pub fn object<'a, K: AsRef<str> + ?Sized + 'a, T>(
        &mut self,
        entries: impl IntoIterator<Item = (&'a K, T)>,
        write: impl FnMut(&mut Self, &str, T),
    ) {
        let mut entries: Vec<_> = entries.into_iter().map(|(key, v)| (key.as_ref(), v)).collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        self.sorted(entries, write);
    }

    /// As [`Self::object`], for `entries` that are in the order of their keys.
    pub fn sorted<'a, T>(
        &mut self,
        entries: impl IntoIterator<Item = (&'a str, T)>,
        mut write: impl FnMut(&mut Self, &str, T),
    ) {
        self.list(*b"{}", entries, |out, (key, value)| {
            out.string(key);
            out.0.push(b':');
            write(out, key, value);
        });
    }

    pub fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl FnMut(&mut Self, T),
    ) {
        self.list(*b"[]", items, write);
    }

    /// An array whose order means nothing, in the order of its items' spellings.
    pub fn set(&mut self, items: &[Node]) {
        let mut all = Self(Vec::with_capacity(256));
        let spell = |item| {
            let start = all.0.len();
            all.node(item);
            start..all.0.len()
        };
        let mut places: Vec<_> = items.iter().map(spell).collect();
        places.sort_unstable_by_key(|place| &all.0[place.clone()]);
        self.array(places, |out, place| out.0.extend_from_slice(&all.0[place]));
    }

    /// Most of a tool is text that needs no escape, which is quicker to copy than to spell.
    pub fn string(&mut self, text: &str) {
        let needs_escape = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if text.bytes().fold(false, |any, byte| any | needs_escape(byte)) {
            return self.plain(&text);
        }
        self.0.push(b'"');
        self.0.extend_from_slice(text.as_bytes());
        self.0.push(b'"');
    }

    fn number(&mut self, number: &Number) {
        match number.as_f64() {
            Some(n) if n.fract() == 0.0 && n.abs() <= LARGEST_EXACT_INTEGER => {
                self.plain(&(n as i64))
            }
            _ => self.plain(number),
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.0.push(open);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.0.push(b',');
            }
            write(self, item);
        }
        self.0.push(close);
    }

    fn plain(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.0, value).expect("a Vec takes every write");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_digest_recipe_is_pinned() {
        let value = json!({"b": [1.0, "é\n", null], "a": {"z": true, "y": 0.5}});
        let spelled = r#"{"a":{"y":0.5,"z":true},"b":[1,"é\n",null]}"#;
        assert_eq!(canonical(&value), spelled.as_bytes());
        assert_eq!(
            digest(&value),
            "v1:b58d92a7d3fb990178ffafe06a8e59f97abec00565db26e16c785068079bd4ab"
        );
    }

    #[test]
    fn every_character_is_spelled_as_serde_spells_it() {
        for c in ('\0'..'\u{100}').chain(['\u{2028}', '😀']) {
            let value = json!({format!("a{c}"): [format!("{c}b"), {}, []]});
            assert_eq!(canonical(&value), value.to_string().as_bytes());
        }
    }

    #[test]
    fn large_integers_stay_apart() {
        assert_ne!(
            digest(&json!(9_007_199_254_740_992_u64)),
            digest(&json!(9_007_199_254_740_993_u64))
        );
    }
}
