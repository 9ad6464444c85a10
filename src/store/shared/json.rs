//! Edits JSON, which may have comments and trailing commas.

use anyhow::{Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::Document;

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

    fn set(&mut self, keys: &[String], value: &Value) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        match table.get(key) {
            Some(member) => member.set_value(input(value)),
            None => drop(table.append(key, input(value))),
        }
        Some(())
    }

    fn push(&mut self, keys: &[String], item: &Value) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        let list = table.array_value_or_create(key)?;
        list.ensure_multiline();
        list.append(input(item));
        Some(())
    }

    fn remove(&mut self, keys: &[String]) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        table.get(key).map(|member| member.remove())
    }

    fn remove_item(&mut self, keys: &[String], item: &Value) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        let mut items = table.array_value(key)?.elements();
        items.retain(|node| node.to_serde_value().as_ref() == Some(item));
        items.into_iter().for_each(|node| node.remove());
        Some(())
    }
}

/// The table that holds the last of `keys`, made if need be, and that key.
fn parent<'k>(root: &CstRootNode, keys: &'k [String]) -> Option<(CstObject, &'k str)> {
    let (last, above) = keys.split_last()?;
    let descend = |table: CstObject, key: &String| table.object_value_or_create(key);
    Some((above.iter().try_fold(root.object_value_or_create()?, descend)?, last))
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
