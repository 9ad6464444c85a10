//! What keeps the gate from offering a tool. The official clients check a list as a whole, so one
//! malformed definition would cost the user every tool.

use serde_json::Value;

use super::schema;
use crate::json::Node;

/// The keys that lead to a part of a definition.
type Path = &'static [&'static str];
type Test = fn(&Node) -> bool;

/// Each part of a definition whose type clients check, with what it must be if it is there.
const PARTS: [(Path, Test, &str); 13] = [
    (&["title"], Node::is_string, "a string"),
    (&["description"], Node::is_string, "a string"),
    (&["inputSchema", "required"], is_list_of_strings, "a list of names"),
    (&["outputSchema"], Node::is_object, "an object"),
    (&["annotations"], Node::is_object, "an object"),
    (&["annotations", "title"], Node::is_string, "a string"),
    (&["annotations", "readOnlyHint"], Node::is_boolean, "true or false"),
    (&["annotations", "destructiveHint"], Node::is_boolean, "true or false"),
    (&["annotations", "idempotentHint"], Node::is_boolean, "true or false"),
    (&["annotations", "openWorldHint"], Node::is_boolean, "true or false"),
    (&["icons"], is_list_of_icons, "a list of icons"),
    (&["execution"], Node::is_object, "an object"),
    (&["_meta"], Node::is_object, "an object"),
];

/// Where a definition can name its view, under `_meta`.
const VIEW_ADDRESSES: [Path; 3] =
    [&["ui", "resourceUri"], &["ui/resourceUri"], &["openai/outputTemplate"]];

/// Whether the tool has a view, which is a page that no review covers.
pub fn has_view(definition: &Node) -> bool {
    let meta = &definition["_meta"];
    VIEW_ADDRESSES.iter().any(|path| find(meta, path).is_some_and(Node::is_string))
}

/// Without the address of its view, a client shows a tool's text.
pub fn drop_view(definition: &mut Value) {
    for (key, tables) in VIEW_ADDRESSES.iter().filter_map(|path| path.split_last()) {
        let mut way = ["_meta"].iter().chain(tables);
        let table = way.try_fold(&mut *definition, |table, key| table.get_mut(key));
        table.and_then(|table| table.as_object_mut()?.shift_remove(*key));
    }
}

/// The first defect of a tool that has a name of its own.
pub fn first(definition: &Node) -> Option<String> {
    let wrong_part = || {
        let mut parts = definition.members().flat_map(|(key, part)| {
            PARTS.iter().filter(move |(path, ..)| path[0] == key).map(move |known| (known, part))
        });
        parts.find_map(|((path, test, kind), part)| {
            find(part, &path[1..]).filter(|part| !part.is_null() && !test(part))?;
            let part = path.join(".");
            Some(format!("its `{part}` is not {kind}, so clients would reject the whole list"))
        })
    };
    if let Some(defect) = schema::input_defect(definition) {
        Some(defect)
    } else if definition["inputSchema"]["type"] != "object" {
        let defect =
            r#"its `inputSchema` lacks `"type": "object"`, so clients would reject the whole list"#;
        Some(defect.to_owned())
    } else if let Some(defect) = wrong_part() {
        Some(defect)
    } else if definition["execution"]["taskSupport"] == "required" {
        Some("it runs only as a task, which the gate does not start".to_owned())
    } else {
        schema::output_defect(definition)
    }
}

fn find(table: &Node, path: Path) -> Option<&Node> {
    path.iter().try_fold(table, |table, key| table.get(key))
}

fn is_list_of_strings(list: &Node) -> bool {
    list.as_array().is_some_and(|items| items.iter().all(Node::is_string))
}

fn is_list_of_icons(list: &Node) -> bool {
    let is_icon = |icon: &Node| {
        icon["src"].is_string()
            && icon.get("mimeType").is_none_or(Node::is_string)
            && icon.get("sizes").is_none_or(is_list_of_strings)
            && icon.get("theme").is_none_or(|theme| *theme == "light" || *theme == "dark")
    };
    list.as_array().is_some_and(|icons| icons.iter().all(is_icon))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_clients_reject_is_a_defect_and_the_unknown_is_not() {
        let defect = |key: &str, value: Value| {
            let mut definition = json!({"name": "a", "inputSchema": {"type": "object"}});
            definition[key] = value;
            first(&definition.into()).unwrap_or_default()
        };
        for (key, value, words) in [
            ("inputSchema", json!({}), "lacks"),
            ("inputSchema", json!({"type": ["object", "null"]}), "lacks"),
            (
                "outputSchema",
                json!({"type": "object", "$ref": "#/none"}),
                "`outputSchema` is invalid",
            ),
            ("description", json!(["a"]), "`description` is not a string"),
            ("annotations", json!({"readOnlyHint": "true"}), "`annotations.readOnlyHint`"),
            ("icons", json!([{"src": "a", "sizes": "48x48"}]), "`icons`"),
            ("execution", json!({"taskSupport": "required"}), "only as a task"),
        ] {
            assert!(defect(key, value).contains(words), "{words}");
        }
        for (key, value) in [
            ("description", Value::Null),
            ("execution", json!({"taskSupport": "optional"})),
            ("outputSchema", json!({"type": "array"})),
            ("x-vendor", json!(1)),
        ] {
            assert_eq!(defect(key, value), "", "{key}");
        }
    }
}
