//! How a tool's definition changed.

use serde_json::{Map, Value};

use crate::json::{self, Change, Node};

/// The differences that a fingerprint sees, or else the default hints that are newly spelled out.
pub fn between(before: &Node, after: &Node) -> Vec<Change> {
    let comparable = |definition| {
        let mut definition = super::normalized(definition).to_value();
        // With the defaults spelled out on both sides, a hint changes from one value to another.
        for (table, key, default) in &super::fingerprint::DEFAULTS {
            let hints = definition
                .as_object_mut()
                .map(|tool| tool.entry(*table).or_insert(Map::new().into()));
            if let Some(Value::Object(hints)) = hints {
                hints.entry(*key).or_insert(default.to_value());
            }
        }
        definition
    };
    let changes = json::changes(&comparable(before), &comparable(after));
    if !changes.is_empty() {
        return changes;
    }
    let hints = |definition: &Node| {
        let hints = definition["annotations"].members().map(|(key, hint)| (key, hint.to_value()));
        Value::from_iter([("annotations", Value::from_iter(hints))])
    };
    json::changes(&hints(before), &hints(after))
}
