//! Recognises the schemas that are sure to compile, which most are.
//!
//! Compiling a schema takes many times longer than reading it, and `check` asks only whether it
//! could be done. Whatever is not recognised here goes to the compiler, which alone can refuse.

use crate::json::Node;

/// Far below what [`super::schema`] finds too costly.
const MAX_SCHEMAS: usize = 500;
const MAX_LIST: usize = 200;

const DRAFTS: [&str; 2] =
    ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"];
const TYPES: [&str; 7] = ["string", "object", "number", "integer", "boolean", "array", "null"];

/// Whether `schema` has no pattern and no reference, and only well-known keywords with values that
/// every draft since the seventh allows.
pub(super) fn is_plain(schema: &Node) -> bool {
    schema.is_object() && is_plain_within(schema, &mut 0)
}

fn is_plain_within(schema: &Node, seen: &mut usize) -> bool {
    *seen += 1;
    let is_root = *seen == 1;
    if *seen > MAX_SCHEMAS || !schema.is_object() {
        return *seen <= MAX_SCHEMAS && schema.is_boolean();
    }
    schema.members().all(|(keyword, value)| match (keyword, value) {
        ("type", Node::Array(types)) => {
            !types.is_empty() && is_set(types) && types.iter().all(is_type)
        }
        ("type", _) => is_type(value),
        ("description" | "title" | "format", _) => value.is_string(),
        ("properties", Node::Object(_)) => value.members().all(|(name, schema)| {
            // What measures a schema takes this name for the keyword.
            name != "patternProperties" && is_plain_within(schema, seen)
        }),
        ("items" | "additionalProperties" | "propertyNames", _) => is_plain_within(value, seen),
        ("anyOf" | "oneOf" | "allOf", Node::Array(schemas)) => {
            !schemas.is_empty() && schemas.iter().all(|schema| is_plain_within(schema, seen))
        }
        ("required", Node::Array(names)) => is_set(names),
        ("enum", Node::Array(options)) => !options.is_empty() && is_set(options),
        ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Node::Number(_)) => true,
        ("minLength" | "maxLength" | "minItems" | "maxItems", Node::Number(n)) => n.is_u64(),
        ("uniqueItems" | "deprecated", _) => value.is_boolean(),
        ("default" | "const" | "examples", Node::Array(items)) => is_set(items),
        ("default" | "const", _) => value.members().next().is_none(),
        ("$schema", Node::String(draft)) => is_root && DRAFTS.contains(&draft.as_str()),
        (vendors, _) => {
            *seen += 1;
            let is_scalar = !matches!(value, Node::Object(_) | Node::Array(_));
            vendors.starts_with("x-") && is_scalar && *seen <= MAX_SCHEMAS
        }
    })
}

fn is_type(name: &Node) -> bool {
    name.as_str().is_some_and(|name| TYPES.contains(&name))
}

/// Whether `items` are a few texts, each of them once.
fn is_set(items: &[Node]) -> bool {
    let is_new_text = |(at, item): (usize, &Node)| item.is_string() && !items[..at].contains(item);
    items.len() <= MAX_LIST && items.iter().enumerate().all(is_new_text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::{Value, json};

    use super::*;
    use crate::tools::schema;

    const KEYWORDS: &str = "type description title format properties items additionalProperties \
        propertyNames anyOf oneOf allOf required enum minimum maximum exclusiveMinimum \
        exclusiveMaximum minLength maxLength minItems maxItems uniqueItems deprecated default \
        const examples $schema x-a $ref $id pattern patternProperties";

    fn keywords() -> Vec<&'static str> {
        KEYWORDS.split(' ').collect()
    }

    fn values() -> Vec<Value> {
        let values = json!([
            null, true, 0, -1, 1.5, u64::MAX, "", "string", "(", "#/a", DRAFTS[0], DRAFTS[1], [],
            ["string"], ["string", "string"], ["a", "null"], [1], [{}], [true], {}, {"a": {}},
            {"a": 1}, {"type": "text"}, {"$ref": "#/a"}, {"$ref": {}}, {"$id": true},
        ]);
        values.as_array().unwrap().clone()
    }

    fn is_plain(schema: &Value) -> bool {
        super::is_plain(&schema.clone().into())
    }

    fn compiles_if_plain(schema: &Value) -> bool {
        !is_plain(schema) || schema::compile(&json!({"inputSchema": schema}).into()).is_ok()
    }

    #[test]
    fn no_keyword_is_let_through_with_a_value_that_does_not_compile() {
        let mut plain = 0;
        for (keyword, value) in keywords().iter().flat_map(|k| std::iter::repeat(k).zip(values())) {
            let alone = json!({*keyword: value});
            let within = |draft| json!({"$schema": draft, "properties": {"a": alone}});
            plain += usize::from(is_plain(&alone));
            for schema in DRAFTS.map(within).iter().chain([&alone]) {
                assert!(compiles_if_plain(schema), "{schema}");
            }
        }
        assert!(plain > 100);
    }

    #[test]
    fn very_many_keywords_are_left_to_the_compiler() {
        let vendors = |count| (0..count).map(|n| (format!("x-{n}"), true)).collect();
        assert!(is_plain(&vendors(10)) && !is_plain(&vendors(MAX_SCHEMAS)));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn plain_keywords_compile_together(
            pairs in prop::collection::vec((select(keywords()), select(values())), 60),
            nesting in select(vec!["items", "additionalProperties", "propertyNames"]),
        ) {
            let plain = pairs.into_iter().filter(|(keyword, value)| is_plain(&json!({*keyword: value})));
            let mut schema: Value = plain.collect();
            prop_assert!(compiles_if_plain(&schema), "{}", schema);
            schema[nesting] = schema.clone();
            prop_assert!(compiles_if_plain(&schema), "{}", schema);
        }
    }
}
