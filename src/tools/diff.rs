//! How a tool's definition changed.

use serde_json::{Map, Value};

use crate::json::{self, Change};

/// The differences that a fingerprint sees, or else the default hints that are newly spelled out.
pub fn between(before: &Value, after: &Value) -> Vec<Change> {
    let comparable = |definition| {
        let mut definition = super::normalized(definition);
        // With the defaults spelled out on both sides, a hint changes from one value to another.
        for (table, key, default) in super::fingerprint::DEFAULTS.clone() {
            let hints = definition
                .as_object_mut()
                .map(|tool| tool.entry(table).or_insert(Map::new().into()));
            if let Some(Value::Object(hints)) = hints {
                hints.entry(key).or_insert(default);
            }
        }
        definition
    };
    let changes = json::changes(&comparable(before), &comparable(after));
    if !changes.is_empty() {
        return changes;
    }
    let hints = |definition: &Value| {
        let hints = definition["annotations"].as_object().cloned().unwrap_or_default();
        Value::from_iter([("annotations", hints)])
    };
    json::changes(&hints(before), &hints(after))
}
