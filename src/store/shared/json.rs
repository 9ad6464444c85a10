//! Edits JSON, which may have comments and trailing commas.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::{Document, Edit};

/// The error has only a line, since the parser's own message may quote a secret.
pub fn parse(text: &str) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(if text.trim().is_empty() { "{}\n" } else { text }, &options)
        .map_err(|error| anyhow!("line {} is not valid JSON; correct it", error.line_display()))
}

impl Document for CstRootNode {
    fn value(&self) -> Result<Value> {
        Ok(self.to_serde_value().unwrap_or_default())
    }

    /// A removal moves all that follows it, so removals start from the end.
    fn edit(&mut self, keys: &[String], edit: &Edit) -> Option<()> {
        if edit.removed_items.is_empty() && edit.added_items.is_empty() {
            let (table, mut kept) = (table(self, keys)?, HashMap::new());
            for member in table.properties().into_iter().rev() {
                match member.decoded_name()? {
                    key if edit.removed_keys.contains(&*key) => member.remove(),
                    key => drop(kept.insert(key, member)),
                }
            }
            for (key, value) in &edit.set {
                match kept.get(*key) {
                    Some(member) => member.set_value(input(value)),
                    None => drop(table.append(key, input(value))),
                }
            }
            return Some(());
        }
        let (key, above) = keys.split_last()?;
        let list = table(self, above)?.array_value_or_create(key)?;
        for node in list.elements().into_iter().rev() {
            if node.to_serde_value().is_some_and(|item| edit.removed_items.contains(&item)) {
                node.remove();
            }
        }
        for item in &edit.added_items {
            list.ensure_multiline();
            list.append(input(item));
        }
        Some(())
    }
}

/// The table under `keys`, made if need be.
fn table(root: &CstRootNode, keys: &[String]) -> Option<CstObject> {
    let descend = |table: CstObject, key: &String| table.object_value_or_create(key);
    keys.iter().try_fold(root.object_value_or_create()?, descend)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(k, v)| (k.clone(), input(v))).collect())
        }
    }
}
