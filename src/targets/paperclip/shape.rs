//! Tells what we know of Paperclip's formats from what its newer versions have added.
//!
//! `schema.json` lists the keys and words that we know. Anything else is passed through: it is
//! kept beside the file's own keys, under its place, and put back on export.

use std::sync::LazyLock;

use serde_json::Value;

use super::definition::our_key;
use crate::model::{PassThrough, with_nulls, without_nulls};
use crate::text::folded;

pub static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("schema.json")).expect("it is JSON"));

/// One of the tables that the schema describes.
#[derive(Clone, Copy)]
pub struct Shape(&'static Node);

/// A part of the schema, with its references followed.
#[derive(Default)]
struct Node {
    schema: &'static Value,
    keys: Vec<Key>,
    item: Option<Box<Node>>,
}

struct Key {
    theirs: &'static str,
    ours: String,
    holds: Node,
}

static DEFINITION: LazyLock<Node> = LazyLock::new(|| Node::of(&SCHEMA));
static NAMED: LazyLock<Vec<Key>> = LazyLock::new(|| Node::keys(&SCHEMA["$defs"]));
static ANYTHING: LazyLock<Node> = LazyLock::new(Node::default);

impl Node {
    fn of(schema: &'static Value) -> Self {
        let name = schema["$ref"].as_str().and_then(|target| target.strip_prefix("#/$defs/"));
        let schema = name.map_or(schema, |name| &SCHEMA["$defs"][name]);
        let item = schema.get("items").map(|item| Box::new(Self::of(item)));
        Self { schema, keys: Self::keys(&schema["properties"]), item }
    }

    fn keys(table: &'static Value) -> Vec<Key> {
        let key = |(theirs, schema): (&'static String, _)| Key {
            theirs,
            ours: our_key(theirs),
            holds: Self::of(schema),
        };
        table.as_object().into_iter().flatten().map(key).collect()
    }
}

/// A key that we do not know, or one whose value we do not know.
struct Unknown {
    /// The keys that lead to it. An item of a list goes by its `key`, else by its number.
    path: Vec<String>,
    /// What takes its place where the key is required.
    stand_in: Option<&'static Value>,
}

impl Shape {
    pub fn definition() -> Self {
        Self(&DEFINITION)
    }

    pub fn named(name: &str) -> Self {
        Self(&NAMED.iter().find(|key| key.theirs == name).expect("the schema has it").holds)
    }

    pub fn key(self, key: &str) -> Option<Self> {
        self.0.keys.iter().find(|known| known.theirs == key).map(|known| Self(&known.holds))
    }

    /// What Paperclip calls our `key` here, and what it holds; `None` if there is no such key.
    pub fn their_key(self, key: &str) -> Option<(&'static str, Self)> {
        let keys = || self.0.keys.iter();
        let known = keys().find(|k| k.theirs == key).or_else(|| keys().find(|k| k.ours == key))?;
        Some((known.theirs, Self(&known.holds)))
    }

    pub fn item(self) -> Self {
        Self(self.0.item.as_deref().unwrap_or(&ANYTHING))
    }

    /// Whether it lists its keys, as opposed to holding free values.
    pub fn is_table(self) -> bool {
        self.0.schema.get("properties").is_some()
    }

    pub fn allows_null(self) -> bool {
        self.0.schema["type"]
            .as_array()
            .is_some_and(|kinds| kinds.iter().any(|kind| kind == "null"))
    }

    /// Takes out of `table` whatever is unknown. A near miss of a known key or word stays in, since
    /// it is more likely a mistake than news.
    pub fn take_unknown(self, table: &mut Value) -> PassThrough {
        let unknown = self.unknown_in(table).unwrap_or_default();
        let take = |Unknown { path, stand_in }: Unknown| {
            let (key, parents) = path.split_last()?;
            let parent = descend(table, parents)?.as_object_mut()?;
            let value = match stand_in {
                Some(stand_in) => parent.insert(key.clone(), stand_in.clone()),
                None => parent.shift_remove(key),
            };
            Some((place(&path), without_nulls(value?)))
        };
        unknown.into_iter().filter_map(take).collect()
    }

    /// Puts back what [`Self::take_unknown`] took, and gives the places that it refused. It refuses
    /// whatever we do know, which would otherwise get past the rules and the scope review.
    pub fn restore<'a>(self, table: &mut Value, kept: &'a PassThrough) -> Vec<&'a str> {
        let mut refused = Vec::new();
        for (at, value) in kept {
            let path: Vec<_> =
                at.split('/').map(|k| k.replace("~1", "/").replace("~0", "~")).collect();
            let mut trial = table.clone();
            if let Some((key, parents)) = path.split_last()
                && let Some(parent) = descend(&mut trial, parents).and_then(Value::as_object_mut)
            {
                parent.insert(key.clone(), with_nulls(value.clone()));
            }
            match self.unknown_in(&trial).iter().flatten().any(|unknown| unknown.path == path) {
                true => *table = trial,
                false => refused.push(at.as_str()),
            }
        }
        refused
    }

    /// `None` if `value` is unknown as a whole.
    fn unknown_in(self, value: &Value) -> Option<Vec<Unknown>> {
        let mut found = Vec::new();
        let mut below = |step: &str, inner: Vec<Unknown>| {
            found.extend(inner.into_iter().map(|mut unknown| {
                unknown.path.insert(0, step.to_owned());
                unknown
            }));
        };
        match (value, self.0.schema["enum"].as_array(), self.0.schema["properties"].as_object()) {
            (Value::String(word), Some(words), _) => {
                return is_near(word, words.iter().filter_map(Value::as_str)).then(Vec::new);
            }
            (Value::Array(items), ..) => {
                for (index, item) in items.iter().enumerate() {
                    let key =
                        item["key"].as_str().filter(|key| position(items, key) == Some(index));
                    below(key.unwrap_or(&index.to_string()), self.item().unknown_in(item)?);
                }
            }
            (Value::Object(table), _, Some(known)) => {
                for (key, child) in table {
                    let whole = |stand_in| vec![Unknown { path: Vec::new(), stand_in }];
                    let is_required = || {
                        self.0.schema["required"]
                            .as_array()
                            .is_some_and(|r| r.iter().any(|k| k == key))
                    };
                    let inner = match self.key(key) {
                        None if is_near(key, known.keys().map(String::as_str)) => Vec::new(),
                        None => whole(None),
                        Some(shape)
                            if child.is_null() && !shape.allows_null() && !is_required() =>
                        {
                            whole(None)
                        }
                        Some(shape) => match shape.unknown_in(child) {
                            Some(inner) => inner,
                            None if is_required() => whole(Some(shape.0.schema.get("default")?)),
                            None => whole(None),
                        },
                    };
                    below(key, inner);
                }
            }
            _ => {}
        }
        Some(found)
    }
}

/// Whether `word` is one of `known`, or a slip of the pen away from one.
fn is_near<'a>(word: &str, mut known: impl Iterator<Item = &'a str>) -> bool {
    let plain = folded(word);
    let slips = match plain.len() {
        0..4 => 0,
        4..12 => 1,
        _ => 2,
    };
    known.any(|known| known == word || strsim::damerau_levenshtein(&plain, &folded(known)) <= slips)
}

fn position(items: &[Value], step: &str) -> Option<usize> {
    items.iter().position(|item| item["key"] == step).or_else(|| step.parse().ok())
}

fn descend<'a>(value: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, step| match value {
        Value::Array(items) => position(items, step).and_then(|index| items.get_mut(index)),
        table => table.get_mut(step),
    })
}

/// Escaped as in a JSON pointer.
fn place(path: &[String]) -> String {
    let steps = path.iter().map(|step| step.replace('~', "~0").replace('/', "~1"));
    steps.collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_is_new_is_taken_out_and_put_back() {
        let field = json!({"key": "a/b", "type": "slider", "unit": "ms"});
        for (method, left, kept) in [
            (json!({"minter": "aws"}), json!({}), json!({"minter": "aws"})),
            (json!({"label": null}), json!({}), json!({"label": {"$null": true}})),
            (
                json!({"defaults": {"region": 1}}),
                json!({"defaults": {}}),
                json!({"defaults/region": 1}),
            ),
            (json!({"auth": "mtls"}), json!({"auth": "api_key"}), json!({"auth": "mtls"})),
            (
                json!({"grantKinds": ["user", "team"]}),
                json!({}),
                json!({"grantKinds": ["user", "team"]}),
            ),
            (
                json!({"ai": {"provider": "github", "method": "api_key"}}),
                json!({}),
                json!({"ai": {"provider": "github", "method": "api_key"}}),
            ),
            (
                json!({"tenantFields": [field]}),
                json!({"tenantFields": [{"key": "a/b", "type": "text"}]}),
                json!({"tenantFields/a~1b/type": "slider", "tenantFields/a~1b/unit": "ms"}),
            ),
            (json!({"auth": "oath", "risk_tier": "S1", "warning": []}), Value::Null, json!({})),
        ] {
            let mut known = method.clone();
            let taken = Shape::named("method").take_unknown(&mut known);
            assert_eq!(json!(taken), kept);
            assert_eq!(&known, if left.is_null() { &method } else { &left });
            assert_eq!(Shape::named("method").restore(&mut known, &taken), [""; 0]);
            assert_eq!(known, method);
        }
    }

    #[test]
    fn nothing_that_we_know_can_be_passed_through() {
        let method = json!({"auth": "none", "defaults": {"serverUrl": "https://a.test"}});
        for kept in [
            json!({"defaults/serverUrl": "https://b.test"}),
            json!({"defaults": {"scopesHint": ["admin"], "new": 1}}),
            json!({"auth": "oauth"}),
            json!({"lable": "A slip"}),
            json!({"nowhere/new": 1}),
        ] {
            let mut restored = method.clone();
            let refused = Shape::named("method").restore(&mut restored, kept.as_object().unwrap());
            assert_eq!((refused.len(), restored), (1, method.clone()), "{kept}");
        }
    }
}
