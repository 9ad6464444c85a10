//! What keeps the gate from offering a tool. The official clients check a list as a whole, so one
//! malformed definition would cost the user every tool.

use jsonschema::Validator;
use serde_json::Value;

use super::schema;

type Test = fn(&Value) -> bool;

/// Each part of a definition whose type clients check, with what it must be if it is there.
const PARTS: [(&str, Test, &str); 13] = [
    ("/title", Value::is_string, "a string"),
    ("/description", Value::is_string, "a string"),
    ("/inputSchema/required", is_list_of_strings, "a list of names"),
    ("/outputSchema", Value::is_object, "an object"),
    ("/annotations", Value::is_object, "an object"),
    ("/annotations/title", Value::is_string, "a string"),
    ("/annotations/readOnlyHint", Value::is_boolean, "true or false"),
    ("/annotations/destructiveHint", Value::is_boolean, "true or false"),
    ("/annotations/idempotentHint", Value::is_boolean, "true or false"),
    ("/annotations/openWorldHint", Value::is_boolean, "true or false"),
    ("/icons", is_list_of_icons, "a list of icons"),
    ("/execution", Value::is_object, "an object"),
    ("/_meta", Value::is_object, "an object"),
];

/// Where a definition can name its view: a table, and the key in it.
const VIEW_ADDRESSES: [(&str, &str); 3] = [
    ("/_meta/ui", "resourceUri"),
    ("/_meta", "ui/resourceUri"),
    ("/_meta", "openai/outputTemplate"),
];

/// Whether the tool has a view, which is a page that no review covers.
pub fn has_view(definition: &Value) -> bool {
    let names = |(table, key): &(&str, &str)| part(definition, table)?.get(key)?.as_str();
    VIEW_ADDRESSES.iter().any(|address| names(address).is_some())
}

/// Without the address of its view, a client shows a tool's text.
pub fn drop_view(definition: &mut Value) {
    for (table, key) in VIEW_ADDRESSES {
        definition.pointer_mut(table).and_then(|table| table.as_object_mut()?.shift_remove(key));
    }
}

/// The validator for the arguments of a tool that has a name of its own, or its first defect.
pub fn validator(definition: &Value) -> Result<Validator, String> {
    let validator = schema::compile(definition)?;
    let is_wrong = |pointer, test: Test| {
        part(definition, pointer).is_some_and(|part| !part.is_null() && !test(part))
    };
    if definition["inputSchema"]["type"] != "object" {
        Err(r#"its `inputSchema` lacks `"type": "object"`, so clients would reject the whole list"#
            .to_owned())
    } else if let Some((pointer, _, kind)) =
        PARTS.iter().find(|(pointer, test, _)| is_wrong(pointer, *test))
    {
        let part = pointer[1..].replace('/', ".");
        Err(format!("its `{part}` is not {kind}, so clients would reject the whole list"))
    } else if definition["execution"]["taskSupport"] == "required" {
        Err("it runs only as a task, which the gate does not start".to_owned())
    } else {
        schema::check_output(definition).map(|()| validator)
    }
}

/// [`Value::pointer`] without its unescaping, which takes a twentieth of a large `check`.
fn part<'a>(definition: &'a Value, pointer: &str) -> Option<&'a Value> {
    pointer.split('/').skip(1).try_fold(definition, |table, key| table.get(key))
}

fn is_list_of_strings(list: &Value) -> bool {
    list.as_array().is_some_and(|items| items.iter().all(Value::is_string))
}

fn is_list_of_icons(list: &Value) -> bool {
    let is_icon = |icon: &Value| {
        icon["src"].is_string()
            && icon.get("mimeType").is_none_or(Value::is_string)
            && icon.get("sizes").is_none_or(is_list_of_strings)
            && icon.get("theme").is_none_or(|theme| theme == "light" || theme == "dark")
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
            validator(&definition).err().unwrap_or_default()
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
