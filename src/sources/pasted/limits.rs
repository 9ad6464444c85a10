//! What an entry switches off: the whole server, or some of its tools.

use serde_json::Value;

use super::entry::{items, text};
use super::suspect::safe_name;

/// Codex has `disabled_tools`, Gemini `excludeTools`, and Roo, Kiro and Windsurf `disabledTools`.
const DENIED_FIELDS: [&str; 3] = ["disabled_tools", "disabledTools", "excludeTools"];
/// Codex has `enabled_tools`, Gemini `includeTools`, Goose `available_tools`, and Copilot `tools`.
const ONLY_FIELDS: [&str; 4] = ["enabled_tools", "includeTools", "available_tools", "tools"];
const EVERY_TOOL: &str = "*";

pub fn is_disabled(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ToolLimits {
    pub denied: Vec<String>,
    /// If there is such a list, every other tool is off.
    pub only: Option<Vec<String>>,
}

impl ToolLimits {
    /// A name that looks like a secret is not kept, and the limits only get stricter for that.
    pub fn of(entry: &Value) -> Self {
        let names = |field| items(&entry[field]).iter().filter_map(text);
        let denied = DENIED_FIELDS.into_iter().flat_map(names);
        let denied = denied.map(|name| safe_name(name).unwrap_or(EVERY_TOOL.to_owned()));
        let is_limit = |field: &&str| match entry[field].as_array().map(Vec::as_slice) {
            None => false,
            // Goose writes an empty list where every tool is on.
            Some([]) => *field != "available_tools",
            Some(listed) => listed.iter().all(|name| name.is_string() && name != EVERY_TOOL),
        };
        let only = ONLY_FIELDS.into_iter().find(is_limit).map(names);
        Self { denied: denied.collect(), only: only.map(|it| it.filter_map(safe_name).collect()) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_clients_lists_are_read() {
        for (entry, denied, only) in [
            (json!({"disabled_tools": ["a"], "enabled_tools": ["b"]}), json!(["a"]), json!(["b"])),
            (json!({"excludeTools": ["a"], "includeTools": []}), json!(["a"]), json!([])),
            (json!({"disabledTools": ["a"], "tools": ["*"]}), json!(["a"]), json!(null)),
            (json!({"available_tools": []}), json!([]), json!(null)),
            (json!({"tools": [{"name": "a"}]}), json!([]), json!(null)),
        ] {
            let limits = ToolLimits::of(&entry);
            assert_eq!((json!(limits.denied), json!(limits.only)), (denied, only), "{entry}");
        }
    }
}
