//! A digest of a whole tool definition that ignores only what cannot change its meaning.

use compact_str::CompactString;

use crate::json::{self, Canonical, Node};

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
pub(super) static DEFAULTS: [(&str, &str, Node); 5] = [
    ("annotations", "readOnlyHint", Node::Bool(false)),
    ("annotations", "destructiveHint", Node::Bool(true)),
    ("annotations", "idempotentHint", Node::Bool(false)),
    ("annotations", "openWorldHint", Node::Bool(true)),
    ("execution", "taskSupport", Node::String(CompactString::const_new("forbidden"))),
];

pub fn fingerprint(definition: &Node) -> String {
    Canonical::of(|out| write_tool(out, definition)).digest()
}

pub fn instructions_fingerprint(instructions: Option<&str>) -> Option<String> {
    let text = instructions.filter(|text| !text.is_empty())?;
    Some(json::digest(&text.into()))
}

/// What the fingerprint covers: `definition` without spelled-out defaults, and with its keys and
/// sets in order.
pub fn normalized(definition: &Node) -> Node {
    Canonical::of(|out| write_tool(out, definition)).to_node()
}

fn write_tool(out: &mut Canonical, definition: &Node) {
    let Node::Object(tool) = definition else { return out.node(definition) };
    let parts = tool.sorted().filter(|(key, part)| match as_hints(key, part) {
        Some(mut hints) => hints.next().is_some(),
        None => !part.is_null(),
    });
    out.sorted(parts, |out, key, part| match as_hints(key, part) {
        Some(hints) => out.sorted(hints, |out, _, hint| out.node(hint)),
        None if matches!(key, "inputSchema" | "outputSchema") => write_schema(out, part),
        None => out.node(part),
    });
}

/// If `part` is a table that has defaults, the hints in it that say something else.
fn as_hints<'a>(table: &str, part: &'a Node) -> Option<impl Iterator<Item = (&'a str, &'a Node)>> {
    let Node::Object(hints) = part else { return None };
    let defaults = DEFAULTS.iter().filter(move |(known, ..)| *known == table);
    defaults.clone().next()?;
    Some(hints.sorted().filter(move |(name, hint)| {
        !hint.is_null()
            && !defaults.clone().any(|(_, key, default)| key == name && default == *hint)
    }))
}

/// Follows only schema keywords: a list named `enum` inside a `default` is data.
fn write_schema(out: &mut Canonical, schema: &Node) {
    let keywords = match schema {
        Node::Object(keywords) => keywords,
        Node::Array(schemas) => return out.array(schemas, write_schema),
        other => return out.node(other),
    };
    out.sorted(keywords.sorted(), |out, keyword, value| match value {
        Node::String(text) => out.string(text),
        _ if keyword == "enum" && has_paired_enum(schema) => out.node(value),
        Node::Array(set) if SETS.contains(&keyword) => out.set(set),
        Node::Object(named) if NAMED_SUBSCHEMAS.contains(&keyword) => {
            out.sorted(named.sorted(), |out, _, schema| write_schema(out, schema));
        }
        _ if SUBSCHEMAS.contains(&keyword) => write_schema(out, value),
        _ => out.node(value),
    });
}

/// A list such as `enumNames` pairs up with `enum` by position.
fn has_paired_enum(schema: &Node) -> bool {
    schema.members().any(|(key, list)| {
        list.as_array().is_some() && !SETS.contains(&key) && key.to_lowercase().contains("enum")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    #[test]
    fn the_recipe_is_pinned() {
        let tool = json!({
            "name": "a",
            "annotations": {"readOnlyHint": false},
            "inputSchema": {"type": "object", "required": ["y", "x"]},
        });
        assert_eq!(
            fingerprint(&tool.into()),
            "v1:3b9925719a779505e2c0ba9f683ee0762d2c3991ec86b70f03093ae8607cdf31"
        );
    }

    #[test]
    fn order_counts_where_it_has_a_meaning() {
        let with = |schema: Value| fingerprint(&json!({"inputSchema": schema}).into());
        assert_ne!(
            with(json!({"default": {"enum": [1, 2]}})),
            with(json!({"default": {"enum": [2, 1]}}))
        );
        assert_ne!(
            with(json!({"enum": ["keep", "drop"], "enumNames": ["Keep", "Drop"]})),
            with(json!({"enum": ["drop", "keep"], "enumNames": ["Keep", "Drop"]}))
        );
    }

    fn tool(names: &[String]) -> Node {
        let nested = json!({"anyOf": [{"items": {"enum": names}}]});
        let properties: Value = names.iter().map(|name| (name, nested.clone())).collect();
        json!({"inputSchema": {"properties": properties, "required": names}}).into()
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
