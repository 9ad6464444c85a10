//! A tool's schemas, compiled to take what its server takes, and so that a hostile one can
//! neither fetch nor stall.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jsonschema::paths::Location;
use jsonschema::{Draft, Keyword, PatternOptions, ValidationError, Validator};
use serde_json::{Map, Value};

use super::pattern::{self, Pattern};
use super::plain_schema::is_plain;
use crate::json::Node;
use crate::text;

const MAX_PATTERNS: usize = 100;

/// Limits on the schema as it would be with each reference written out.
const MAX_VALUES: usize = 1_000_000;
const MAX_DEPTH: usize = 500;

/// References by anchor or `$id`, which are not followed here. Each could double the cost.
const MAX_NAMED_REFERENCES: usize = 16;

/// The validator for a tool's arguments, or why there can be none.
pub fn compile(definition: &Node) -> Result<Validator, String> {
    match &definition["inputSchema"] {
        schema @ Node::Object(_) => {
            validator(schema).map_err(|why| format!("its `inputSchema` {why}"))
        }
        _ => Err("it has no `inputSchema`".to_owned()),
    }
}

/// Why [`compile`] would fail, if it would. This is usually much quicker.
pub fn input_defect(definition: &Node) -> Option<String> {
    (!is_plain(&definition["inputSchema"])).then(|| compile(definition).err())?
}

/// Clients compile this schema when they list the tools.
pub fn output_defect(definition: &Node) -> Option<String> {
    let schema = definition.get("outputSchema").filter(|it| !it.is_null() && !is_plain(it))?;
    Some(format!("its `outputSchema` {}", validator(schema).err()?))
}

/// Whether each pattern is valid under JavaScript's `u` flag, which the official client sets.
pub fn has_strict_patterns(schema: &Node) -> bool {
    let is_strict = |pattern: &&str| regress::Regex::with_flags(pattern, "u").is_ok();
    Cost::of(&schema.to_value()).is_ok_and(|cost| cost.patterns.iter().all(is_strict))
}

fn validator(schema: &Node) -> Result<Validator, String> {
    let mut schema = schema.to_value();
    let cost = Cost::of(&schema).map_err(|why| format!("is too costly to check: {why}"))?;
    if cost.has_pattern_properties {
        respell_pattern_properties(&mut schema);
    }
    let patterns = PatternOptions::fancy_regex()
        .backtrack_limit(pattern::BACKTRACKING_STEPS)
        .size_limit(pattern::MAX_BYTES);
    // Older drafts would have these keywords asserted, which servers do in ways of their own.
    let options = (jsonschema::options().offline().with_pattern_options(patterns))
        .with_keyword("pattern", pattern_keyword)
        .should_validate_formats(false)
        .without_content_media_type_support("application/json")
        .without_content_encoding_support("base64");
    options.build(&schema).or_else(|error| {
        // Many schemas are in an older draft, and name none or misspell its address.
        let older = [Draft::Draft7, Draft::Draft4].map(|draft| options.clone().with_draft(draft));
        older.iter().find_map(|options| options.build(&schema).ok()).ok_or_else(|| {
            let problem = text::shorten(&error.to_string(), 200).into_owned();
            format!("is invalid at `{}`: {problem}", error.instance_path())
        })
    })
}

struct PatternKeyword {
    source: String,
    pattern: Arc<Pattern>,
}

fn pattern_keyword<'a>(
    _: &'a Map<String, Value>,
    source: &'a Value,
    _: Location,
) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
    let source =
        source.as_str().ok_or_else(|| ValidationError::schema("a pattern must be a string"))?;
    let pattern = Pattern::new(source).map_err(ValidationError::schema)?;
    Ok(Box::new(PatternKeyword { source: source.to_owned(), pattern }))
}

impl<'i> Keyword<'i> for PatternKeyword {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        let mismatch =
            || ValidationError::custom(format!("value does not match {:?}", self.source));
        self.is_valid(value).then_some(()).ok_or_else(mismatch)
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(|text| self.pattern.matches(text))
    }
}

fn respell_pattern_properties(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(respell_pattern_properties),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(respell_pattern_properties);
            if let Some(Value::Object(named)) = keywords.get_mut("patternProperties") {
                let respell = |(source, schema): (String, _)| (pattern::respelled(&source), schema);
                *named = std::mem::take(named).into_iter().map(respell).collect();
            }
        }
        _ => {}
    }
}

/// A few lines of references can stand for a schema of any size, so they are measured first.
struct Cost<'a> {
    root: &'a Value,
    /// The size of each target so far; 1 while it is being measured, which ends a cycle.
    targets: HashMap<&'a str, usize>,
    patterns: HashSet<&'a str>,
    has_pattern_properties: bool,
    named_references: usize,
}

impl<'a> Cost<'a> {
    fn of(root: &'a Value) -> Result<Self, String> {
        let (targets, patterns, has_pattern_properties, named_references) = Default::default();
        let mut cost = Self { root, targets, patterns, has_pattern_properties, named_references };
        cost.size(root, 0)?;
        Ok(cost)
    }

    fn size(&mut self, value: &'a Value, depth: usize) -> Result<usize, String> {
        if depth > MAX_DEPTH {
            return Err(format!("its references nest more than {MAX_DEPTH} deep"));
        }
        let mut size = 1;
        for item in value.as_array().into_iter().flatten() {
            size += self.size(item, depth + 1)?;
        }
        for (keyword, child) in value.as_object().into_iter().flatten() {
            match (keyword.as_str(), child) {
                ("pattern", Value::String(pattern)) => self.patterns.extend([pattern.as_str()]),
                ("patternProperties", Value::Object(map)) => {
                    self.has_pattern_properties = true;
                    self.patterns.extend(map.keys().map(String::as_str))
                }
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                    size += self.target(target, depth + 1)?
                }
                _ => {}
            }
            size += self.size(child, depth + 1)?;
        }
        if self.patterns.len() > MAX_PATTERNS {
            Err(format!("it has more than {MAX_PATTERNS} different patterns"))
        } else if self.named_references > MAX_NAMED_REFERENCES {
            Err(format!("more than {MAX_NAMED_REFERENCES} of its references are not JSON pointers"))
        } else if size > MAX_VALUES {
            Err(format!("its references expand to more than {MAX_VALUES} values"))
        } else {
            Ok(size)
        }
    }

    fn target(&mut self, reference: &'a str, depth: usize) -> Result<usize, String> {
        if let Some(size) = self.targets.get(reference) {
            return Ok(*size);
        }
        let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
        let Some(target) = pointer.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer))
        else {
            self.named_references += 1;
            return Ok(1);
        };
        self.targets.insert(reference, 1);
        let size = self.size(target, depth)?;
        self.targets.insert(reference, size);
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn refusal(count: usize, definition: impl Fn(usize) -> Value) -> Option<String> {
        let numbered = (0..count).map(|n| (n.to_string(), definition(n)));
        let definitions: Value = numbered.chain([(count.to_string(), json!({}))]).collect();
        compile(&json!({"inputSchema": {"$ref": "#/$defs/0", "$defs": definitions}}).into()).err()
    }

    #[test]
    fn a_schema_takes_what_its_server_would() {
        let draft_7 = "http://json-schema.org/draft-07/schema#";
        let cases = [
            (draft_7, json!({"type": "string", "format": "uri"}), json!("a b"), json!(1)),
            (draft_7, json!({"type": "string", "contentEncoding": "base64"}), json!("?"), json!(1)),
            (draft_7, json!({"pattern": r"^{\w}$"}), json!("{a}"), json!("a")),
            (draft_7, json!({"multipleOf": 0.01}), json!(19.99), json!(0.001)),
            (
                draft_7,
                json!({"patternProperties": {r"^[\w-.]$": false}}),
                json!({"é": 1}),
                json!({"-": 1}),
            ),
            ("https://json-schema.org/draft-07/schema", json!({"maximum": 1}), json!(1), json!(2)),
            ("http://json-schema.org/schema#", json!({"maximum": 1}), json!(1), json!(2)),
            ("", json!({"items": [{"type": "string"}]}), json!(["a", 1]), json!([1])),
            ("", json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0)),
        ];
        for (draft, property, taken, refused) in cases {
            let mut schema = json!({"properties": {"a": property}});
            if !draft.is_empty() {
                schema["$schema"] = draft.into();
            }
            let validator = validator(&schema.clone().into()).unwrap();
            let takes = |value| validator.is_valid(&json!({"a": value}));
            assert!(takes(taken) && !takes(refused), "{schema}");
        }
    }

    #[test]
    fn costly_schemas_are_refused_and_recursive_ones_are_not() {
        let next = |n: usize| json!({"$ref": format!("#/$defs/{}", n + 1)});
        assert!(refusal(60, |n| json!({"allOf": [next(n), next(n)]})).unwrap().contains("expand"));
        assert!(refusal(5_000, next).unwrap().contains("nest"));
        assert!(
            refusal(101, |n| json!({"pattern": format!("a{n}")})).unwrap().contains("patterns")
        );
        assert!(
            refusal(1, |_| json!({"pattern": "((a{999}){999}){999}"})).unwrap().contains("invalid")
        );
        assert_eq!(
            refusal(1, |_| json!({"items": {"$ref": "#/$defs/0"}, "pattern": "(?=a)"})),
            None
        );
    }
}
