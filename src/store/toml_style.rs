//! Lays values out as TOML that reads as if a person had written it.

use serde_json::{Map, Value};
use toml_edit::{Array, ArrayOfTables, InlineTable, Item, Table};

/// Anything that fits in a line of this width stays on one.
const WIDTH: usize = 100;

/// Tables that always get a heading, so that each has lines of its own in a diff.
const HEADED: [&str; 7] = ["methods", "exemptions", "light", "dark", "provider", "method", "tools"];

pub fn table(map: &Map<String, Value>) -> Table {
    let mut table: Table = map.iter().map(|(key, v)| (key, item(key, v))).collect();
    table.set_implicit(!table.is_empty());
    table
}

fn item(key: &str, value: &Value) -> Item {
    let mut line = inline(value);
    let fits = || key.len() + " = ".len() + line.to_string().len() <= WIDTH;
    match value {
        Value::Object(map) if HEADED.contains(&key) || !fits() => table(map).into(),
        Value::Array(items) if !items.is_empty() && (HEADED.contains(&key) || !fits()) => {
            let tables = items.iter().map(|item| item.as_object().map(table));
            if let Some(tables) = tables.collect::<Option<ArrayOfTables>>() {
                return tables.into();
            }
            if let Some(array) = line.as_array_mut() {
                (array.iter_mut()).for_each(|item| item.decor_mut().set_prefix("\n  "));
                array.set_trailing_comma(true);
                array.set_trailing("\n");
            }
            line.into()
        }
        _ => line.into(),
    }
}

fn inline(value: &Value) -> toml_edit::Value {
    match value {
        Value::String(text) => string(text),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => integer.into(),
            None => number.as_f64().unwrap_or_default().into(),
        },
        Value::Array(items) => items.iter().map(inline).collect::<Array>().into(),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| (key, inline(value)));
            entries.collect::<InlineTable>().into()
        }
        Value::Null => inline(&crate::model::null_marker()),
    }
}

/// Characters that a reader of the file could not see are written as escapes.
fn string(text: &str) -> toml_edit::Value {
    if !text.contains(crate::text::is_invisible) {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || crate::text::is_invisible(c) => format!("\\U{:08X}", u32::from(c)),
        _ => c.to_string(),
    });
    let quoted = format!("\"{}\"", escaped.collect::<String>());
    quoted.parse().expect("every special character is escaped")
}

/// Sets one key of a file's text, keeping its comments and order. `parent` names the table.
pub fn set(text: &str, parent: Option<&str>, key: &str, value: &Value) -> String {
    let mut document: toml_edit::DocumentMut = text.parse().expect("the file was loaded");
    let slot = match parent {
        Some(parent) => &mut document[parent].or_insert(toml_edit::table())[key],
        None => &mut document[key],
    };
    let mut new = match value {
        Value::Null => Item::None,
        _ if parent.is_some() => inline(value).into(),
        _ => item(key, value),
    };
    if let (Some(old), Some(new)) = (slot.as_value(), new.as_value_mut()) {
        *new.decor_mut() = old.decor().clone();
    }
    *slot = new;
    document.to_string()
}

/// Sets one key in a table of a list, keeping the file's comments and order. A list of the same
/// length keeps its layout too.
pub fn set_in_list(text: &str, (list, index): (&str, usize), key: &str, value: &Value) -> String {
    let mut document: toml_edit::DocumentMut = text.parse().expect("the file was loaded");
    let is_inline = document[list].is_array();
    let slot = &mut document[list][index][key];
    match (slot.as_array_mut(), value) {
        (_, Value::Null) => *slot = Item::None,
        (Some(old), Value::Array(new)) if old.len() == new.len() => {
            new.iter().enumerate().for_each(|(at, new)| drop(old.replace(at, inline(new))));
        }
        _ if is_inline => *slot = inline(value).into(),
        _ => *slot = item(key, value),
    }
    document.to_string()
}

/// Adds a table to the list `key` of a file's text, keeping its comments and order.
pub fn append(text: &str, key: &str, entry: &Map<String, Value>) -> String {
    edit_list(text, key, |list| list.push(table(entry)))
}

/// Drops the tables at `indices` from the list `key`, keeping the rest as it is.
pub fn remove(text: &str, key: &str, indices: &[usize]) -> String {
    let mut position = 0..;
    edit_list(text, key, |list| {
        list.retain(|_| position.next().is_some_and(|index| !indices.contains(&index)));
    })
}

fn edit_list(text: &str, key: &str, edit: impl FnOnce(&mut ArrayOfTables)) -> String {
    let mut document: toml_edit::DocumentMut = text.parse().expect("the file was loaded");
    let slot = &mut document[key];
    let mut list = std::mem::take(slot).into_array_of_tables().unwrap_or_default();
    edit(&mut list);
    *slot = list.into();
    document.to_string()
}

/// Adds a string to the list `key` of a file's text, laid out like the item before it.
pub fn push(text: &str, key: &str, item: &str) -> String {
    let mut document: toml_edit::DocumentMut = text.parse().expect("the file was loaded");
    if let Some(list) = document[key].or_insert(Array::new().into()).as_array_mut() {
        let indent =
            list.iter().last().and_then(|last| last.decor().prefix()?.as_str()?.rsplit_once('\n'));
        match indent.map(|(_, indent)| format!("\n{indent}")) {
            Some(indent) => list.push_formatted(string(item).decorated(indent, "")),
            None => list.push(string(item)),
        }
    }
    document.to_string()
}
