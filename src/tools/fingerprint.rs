//! A digest of a whole tool definition that ignores only what cannot change its meaning.

use serde_json::{Value, json};

use crate::json;

/// Keywords whose value is a schema, or a list of them.
const SUBSCHEMAS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// Keywords whose value is a list in which the order means nothing.
const SETS: [&str; 3] = ["enum", "required", "type"];

/// Keywords whose value maps names to schemas.
const NAMED_SUBSCHEMAS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/// What the protocol assumes where a definition is silent: the table, the key and its value.
pub(super) fn defaults() -> [(&'static str, &'static str, Value); 5] {
    [
        ("annotations", "readOnlyHint", json!(false)),
        ("annotations", "destructiveHint", json!(true)),
        ("annotations", "idempotentHint", json!(false)),
        ("annotations", "openWorldHint", json!(true)),
        ("execution", "taskSupport", json!("forbidden")),
    ]
}

pub fn fingerprint(definition: &Value) -> String {
    json::digest(&normalized(definition))
}

pub fn instructions_fingerprint(instructions: Option<&str>) -> Option<String> {
    let text = instructions.filter(|text| !text.is_empty())?;
    Some(json::digest(&text.into()))
}

/// `definition` without spelled-out defaults, and with its sets in order.
pub fn normalized(definition: &Value) -> Value {
    let mut definition = definition.clone();
    let Some(tool) = definition.as_object_mut() else {
        return definition;
    };
    tool.retain(|_, value| !value.is_null());
    for (table, key, default) in defaults() {
        if let Some(hints) = tool.get_mut(table).and_then(Value::as_object_mut) {
            hints.retain(|name, value| !value.is_null() && (name != key || *value != default));
            if hints.is_empty() {
                tool.shift_remove(table);
            }
        }
    }
    for key in ["inputSchema", "outputSchema"] {
        tool.get_mut(key).into_iter().for_each(sort_sets);
    }
    definition
}

/// Follows only schema keywords: a list named `enum` inside a `default` is data.
fn sort_sets(schema: &mut Value) {
    let keywords = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(sort_sets),
        Value::Object(keywords) => keywords,
        _ => return,
    };
    // A list such as `enumNames` pairs up with `enum` by position.
    let enum_is_paired = (keywords.iter()).any(|(key, list)| {
        list.is_array() && !SETS.contains(&&**key) && key.to_lowercase().contains("enum")
    });
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("enum", _) if enum_is_paired => {}
            (keyword, Value::Array(set)) if SETS.contains(&keyword) => {
                set.sort_by_cached_key(json::canonical);
            }
            (keyword, Value::Object(named)) if NAMED_SUBSCHEMAS.contains(&keyword) => {
                named.values_mut().for_each(sort_sets);
            }
            (keyword, value) if SUBSCHEMAS.contains(&keyword) => sort_sets(value),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_recipe_is_pinned() {
        let tool = json!({
            "name": "a",
            "annotations": {"readOnlyHint": false},
            "inputSchema": {"type": "object", "required": ["y", "x"]},
        });
        assert_eq!(
            fingerprint(&tool),
            "v1:3b9925719a779505e2c0ba9f683ee0762d2c3991ec86b70f03093ae8607cdf31"
        );
    }

    #[test]
    fn order_counts_where_it_has_a_meaning() {
        let with = |schema: Value| fingerprint(&json!({"inputSchema": schema}));
        assert_ne!(
            with(json!({"default": {"enum": [1, 2]}})),
            with(json!({"default": {"enum": [2, 1]}}))
        );
        assert_ne!(
            with(json!({"enum": ["keep", "drop"], "enumNames": ["Keep", "Drop"]})),
            with(json!({"enum": ["drop", "keep"], "enumNames": ["Keep", "Drop"]}))
        );
    }

    fn tool(names: &[String]) -> Value {
        let nested = json!({"anyOf": [{"items": {"enum": names}}]});
        let properties: Value = names.iter().map(|name| (name, nested.clone())).collect();
        json!({"inputSchema": {"properties": properties, "required": names}})
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reordering_is_no_change_and_adding_is(
            (names, shuffled) in prop::collection::vec("[a-c]{1,2}|enum|required|default", 0..6)
                .prop_flat_map(|names| (Just(names.clone()), Just(names).prop_shuffle())),
        ) {
            prop_assert_eq!(fingerprint(&tool(&names)), fingerprint(&tool(&shuffled)));
            let longer = [shuffled, vec!["z".to_owned()]].concat();
            prop_assert_ne!(fingerprint(&tool(&names)), fingerprint(&tool(&longer)));
        }
    }
}
