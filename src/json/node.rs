//! JSON that is kept only to be read, as a tool's definition is.
//!
//! Definitions are most of a catalog. A [`Value`] has a hash table for each object and a string
//! for each key, so it takes several times as much memory as a [`Node`], and twice as long to parse.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Index;

use compact_str::CompactString;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Number, Value};

/// It is read, compared and written exactly as a [`Value`] is.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Node {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(CompactString),
    Array(Box<[Node]>),
    Object(Members),
}

impl Node {
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_boolean(&self) -> bool {
        matches!(self, Self::Bool(_))
    }

    pub fn is_string(&self) -> bool {
        matches!(self, Self::String(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(key) } else { None }
    }

    /// The items of an array. Anything else has none.
    pub fn items(&self) -> std::slice::Iter<'_, Self> {
        self.as_array().unwrap_or_default().iter()
    }

    /// The members of an object, as they were written. Anything else has none.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> + Clone {
        let members = if let Self::Object(members) = self { &*members.0 } else { &[] };
        members.iter().map(Member::pair)
    }

    /// A copy that can be changed.
    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).expect("its keys are strings")
    }
}

/// What is missing is null.
impl Index<&str> for Node {
    type Output = Self;

    #[inline]
    fn index(&self, key: &str) -> &Self {
        static NULL: Node = Node::Null;
        self.get(key).unwrap_or(&NULL)
    }
}

impl PartialEq<&str> for Node {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == Some(text)
    }
}

impl PartialEq<bool> for Node {
    fn eq(&self, flag: &bool) -> bool {
        self.as_bool() == Some(*flag)
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self::deserialize(value).expect("it is JSON")
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).expect("its keys are strings"))
    }
}

/// The members of an object, as they were written. Each key is there once.
#[derive(Clone, Debug)]
pub struct Members(Box<[Member]>);

#[derive(Clone, Debug)]
struct Member {
    key: CompactString,
    value: Node,
    /// Where the member is that would stand here if they were in the order of their keys.
    by_key: usize,
}

impl Member {
    fn pair(&self) -> (&str, &Node) {
        (&self.key, &self.value)
    }

    /// Most keys differ in their first byte, which is quicker to see here than through `memcmp`.
    fn order(&self, other: &Self) -> Ordering {
        self.key.bytes().cmp(other.key.bytes())
    }
}

impl Members {
    fn new(mut members: Vec<Member>) -> Self {
        members.iter_mut().enumerate().for_each(|(at, member)| member.by_key = at);
        if members.is_sorted_by(|a, b| a.order(b).is_lt()) {
            return Self(members.into());
        }
        let mut order = Vec::from_iter(0..members.len());
        order.sort_by(|a, b| members[*a].order(&members[*b]));
        // A repeated key keeps its first place and takes its last value.
        let mut repeats = Vec::new();
        for &[earlier, later] in order.array_windows().rev() {
            if members[earlier].key == members[later].key {
                members[earlier].value = std::mem::take(&mut members[later].value);
                repeats.push(later);
            }
        }
        if !repeats.is_empty() {
            repeats.sort_unstable();
            members.retain(|member| repeats.binary_search(&member.by_key).is_err());
            return Self::new(members);
        }
        members.iter_mut().zip(order).for_each(|(member, at)| member.by_key = at);
        Self(members.into())
    }

    #[inline]
    fn get(&self, key: &str) -> Option<&Node> {
        // Most keys differ in length, so a few are compared sooner than they are searched.
        match self.0.len() {
            ..=16 => self.0.iter().find(|member| member.key == key).map(|member| &member.value),
            _ => self.search(key),
        }
    }

    fn search(&self, key: &str) -> Option<&Node> {
        let at = self.0.binary_search_by(|slot| self.0[slot.by_key].key.as_str().cmp(key)).ok()?;
        Some(&self.0[self.0[at].by_key].value)
    }

    /// In the order of their keys.
    pub fn sorted(&self) -> impl Iterator<Item = (&str, &Node)> + Clone {
        self.0.iter().map(|slot| self.0[slot.by_key].pair())
    }
}

impl PartialEq for Members {
    fn eq(&self, other: &Self) -> bool {
        self.sorted().eq(other.sorted())
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(Member::pair))
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (items, members) = (Vec::with_capacity(16), Vec::with_capacity(16));
        Unfinished { items, members }.deserialize(deserializer)
    }
}

/// The parts of the arrays and objects that are still open. Each is allocated once, at its end.
struct Unfinished {
    items: Vec<Node>,
    members: Vec<Member>,
}

impl<'de> DeserializeSeed<'de> for &mut Unfinished {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Unfinished {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        Ok(Number::from_f64(number).map_or(Node::Null, Node::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::String(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let start = self.items.len();
        while let Some(item) = items.next_element_seed(&mut *self)? {
            self.items.push(item);
        }
        Ok(Node::Array(self.items.drain(start..).collect()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Node, A::Error> {
        let start = self.members.len();
        while let Some(key) = members.next_key()? {
            let value = members.next_value_seed(&mut *self)?;
            self.members.push(Member { key, value, by_key: 0 });
        }
        Ok(Node::Object(Members::new(self.members.drain(start..).collect())))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::json::{Canonical, digest};

    /// With repeated keys, and with objects large enough to be searched.
    fn documents() -> impl Strategy<Value = String> {
        let plain = r#"null|true|-?[1-9]|1\.0|-0|1e3|18446744073709551615|"[aé]{0,30}(\\n)?""#;
        plain.prop_recursive(3, 80, 30, |inner| {
            let member = ("[a-f]{1,2}", inner.clone()).prop_map(|(k, v)| format!("\"{k}\":{v}"));
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(|all| format!("[{}]", all.join(","))),
                prop::collection::vec(member, 0..40)
                    .prop_map(|all| format!("{{{}}}", all.join(","))),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_node_is_what_a_value_would_be(text in documents()) {
            let node: Node = serde_json::from_str(&text).unwrap();
            let value: Value = serde_json::from_str(&text).unwrap();
            prop_assert_eq!(node.to_string(), value.to_string());
            prop_assert_eq!(Canonical::of(|out| out.node(&node)).digest(), digest(&value));
            for key in value.as_object().iter().flat_map(|map| map.keys()).chain([&"z".into()]) {
                prop_assert_eq!(node.get(key).map(Node::to_value), value.get(key).cloned());
            }
            let mut sorted = value.clone();
            sorted.sort_all_objects();
            prop_assert_eq!(&node, &Node::from(sorted));
            prop_assert_ne!(&node["a"], &Node::from(serde_json::json!([value])));
        }
    }
}
