//! Conditions on a call's arguments, by which a review decides some calls of a tool and not others.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::words;
use crate::json::Node;
use crate::{json, text};

/// Arguments by name, each with the values that it is compared with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition(pub BTreeMap<String, Permitted>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "\"*\" for any value, or a list of exact values")]
pub enum Permitted {
    Any(Wildcard),
    OneOf(Vec<Value>),
}

words!(Wildcard { Any = "*" });

impl Condition {
    /// Whether a call may run. It may have no other argument, and one with listed values must be
    /// supplied: left out, the server would choose it.
    pub fn admits(&self, arguments: &Map<String, Value>) -> bool {
        arguments.keys().all(|name| self.0.contains_key(name))
            && self.0.iter().all(|(name, permitted)| match permitted {
                Permitted::Any(_) => true,
                Permitted::OneOf(values) => arguments.get(name).is_some_and(|given| {
                    values.iter().any(|value| json::canonical(value) == json::canonical(given))
                }),
            })
    }

    /// Whether a call must be refused, whatever other arguments it has. Servers are lenient about
    /// case and types, so this is too. An argument that is left out has its default in `schema`.
    /// Without one it may be what is refused, unless it is a switch that is plainly off.
    pub fn refuses(&self, arguments: &Value, schema: &Node) -> bool {
        self.0.iter().all(|(name, refused)| {
            let given = arguments.as_object().into_iter().flatten();
            let mut given = given.filter(|(key, value)| !value.is_null() && same(key, name));
            let Permitted::OneOf(values) = refused else { return given.next().is_some() };
            let is_refused = |value: &Value| values.iter().any(|listed| holds(value, listed));
            let declared = &schema["properties"][name];
            // Many servers state a default only in words.
            let is_off = || {
                let description = declared["description"].as_str().unwrap_or_default();
                values.iter().all(Value::is_boolean)
                    && !description.to_lowercase().contains("default")
            };
            given.any(|(_, value)| is_refused(value))
                || arguments[name].is_null()
                    && match &declared["default"] {
                        Node::Null if is_off() => is_refused(&false.into()),
                        Node::Null => true,
                        default => is_refused(&default.to_value()),
                    }
        })
    }

    /// The arguments with listed values that a call leaves out.
    pub fn left_out(&self, arguments: &Value) -> impl Iterator<Item = &String> {
        let listed = self.0.iter().filter(|(_, values)| matches!(values, Permitted::OneOf(_)));
        listed.map(|(name, _)| name).filter(|name| arguments[name].is_null())
    }

    /// As it is written after `--run-when`, on one line.
    pub fn to_toml(&self) -> String {
        inline_toml(&serde_json::json!(self))
    }
}

fn same(a: &str, b: &str) -> bool {
    a.trim().to_uppercase().to_lowercase() == b.trim().to_uppercase().to_lowercase()
}

/// Whether `given` is `listed` in some spelling, or is a list that has it.
fn holds(given: &Value, listed: &Value) -> bool {
    let spelled = |value: &Value| match value {
        Value::String(text) => text.clone(),
        other => String::from_utf8_lossy(&json::canonical(other)).into_owned(),
    };
    // Many servers read every number as a float, so they cannot tell these apart.
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let is_number = given.is_number() || listed.is_number();
    let (one, other) = (spelled(given), spelled(listed));
    same(&one, &other)
        || is_number && number(&one).is_some_and(|one| Some(one) == number(&other))
        || given.as_array().is_some_and(|items| items.iter().any(|item| holds(item, listed)))
}

fn inline_toml(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", text::listed(items.iter().map(inline_toml), usize::MAX))
        }
        Value::Object(table) => {
            let pairs = table.iter().map(|(key, value)| {
                let is_bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
                match !key.is_empty() && key.chars().all(is_bare) {
                    true => format!("{key} = {}", inline_toml(value)),
                    false => {
                        format!("{} = {}", inline_toml(&key.as_str().into()), inline_toml(value))
                    }
                }
            });
            format!("{{ {} }}", text::listed(pairs, usize::MAX))
        }
        other => json::escaping(&other.to_string(), |c| c <= '\u{ffff}' && text::is_invisible(c)),
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(table: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Document {
            condition: Condition,
        }
        let example = r#"expected a TOML table such as { id = "*", status = ["todo", "done"] }"#;
        let parsed = toml::from_str::<Document>(&format!("condition = {table}"));
        Ok(parsed.map_err(|error| format!("{}; {example}", error.message()))?.condition)
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|(name, permitted)| match permitted {
            Permitted::Any(_) => format!("any {name}"),
            Permitted::OneOf(values) => {
                let values: Vec<_> = values.iter().map(Value::to_string).collect();
                format!("{name} {}", values.join(" or "))
            }
        });
        match text::listed(parts, usize::MAX).as_str() {
            "" => f.write_str("no arguments"),
            listed => f.write_str(listed),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_holds_in_any_spelling_and_for_what_is_left_out() {
        let schema = Node::from(json!({"properties": {
            "op": {"default": "get"},
            "hard": {"default": true},
            "all": {"description": "Whether to take every row. Defaults to true."},
        }}));
        for (condition, arguments, is_refused) in [
            (r#"{ op = ["delete"] }"#, json!({"op": "delete", "id": 1}), true),
            (r#"{ op = ["delete"] }"#, json!({"op": " DELETE"}), true),
            (r#"{ op = ["delete"] }"#, json!({"op": "get", "Op": "delete"}), true),
            (r#"{ op = ["delete"] }"#, json!({"op": ["get", "delete"]}), true),
            (r#"{ op = ["delete"] }"#, json!({"op": "get"}), false),
            (r#"{ op = ["delete"] }"#, json!({}), false),
            (r#"{ branch = ["main"] }"#, json!({"branch": null}), true),
            (r#"{ branch = ["main"] }"#, json!({"Branch": "other"}), true),
            ("{ hard = [true] }", json!({}), true),
            ("{ force = [true] }", json!({}), false),
            ("{ force = [true] }", json!({"force": "true"}), true),
            ("{ all = [true] }", json!({}), true),
            ("{ all = [true] }", json!({"all": false}), false),
            ("{ id = [1] }", json!({"id": 1.0}), true),
            ("{ id = [1] }", json!({"id": "01"}), true),
            ("{ id = [1] }", json!({"id": 10}), false),
            ("{ id = [9007199254740993] }", json!({"id": 9007199254740993.0}), true),
            (r#"{ version = ["1.1"] }"#, json!({"version": "1.10"}), false),
            (r#"{ url = "*" }"#, json!({"url": ""}), true),
            (r#"{ url = "*" }"#, json!({}), false),
            (r#"{ op = ["get"], url = "*" }"#, json!({"op": "put", "url": "x"}), false),
        ] {
            let parsed: Condition = condition.parse().unwrap();
            assert_eq!(parsed.refuses(&arguments, &schema), is_refused, "{condition} {arguments}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_condition_reads_back_from_one_line(key in "(?s).{0,5}", value in "(?s).{0,8}") {
            let values = Permitted::OneOf(vec![json!(value), json!({&key: [1, true]})]);
            let condition = Condition([(key, values)].into());
            prop_assert!(!condition.to_toml().contains('\n'));
            prop_assert_eq!(condition.to_toml().parse(), Ok(condition));
        }
    }
}
