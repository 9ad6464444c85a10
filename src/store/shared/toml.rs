//! Edits the tables of TOML. No client that reads TOML shares a list with us.

use anyhow::{Result, anyhow};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Document, Edit};

/// The error has only a line, since the parser's own message may quote a secret.
pub fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|byte| *byte == b'\n').count();
        anyhow!("line {line} is not valid TOML; correct it")
    })
}

impl Document for DocumentMut {
    fn value(&self) -> Result<Value> {
        ::toml::from_str(&self.to_string()).map_err(|_| anyhow!("it is not valid TOML"))
    }

    fn edit(&mut self, keys: &[String], edit: &Edit) -> Option<()> {
        if !edit.removed_items.is_empty() || !edit.added_items.is_empty() {
            return None;
        }
        let present = table(self, keys)?.iter().map(|(key, _)| key);
        let removed: Vec<_> = present.filter_map(|key| edit.removed_keys.get(key)).collect();
        for key in removed.into_iter().rev() {
            if let Item::Table(removed) = table(self, keys)?.remove(key)? {
                keep_comments(self, &removed);
            }
        }
        let table = table(self, keys)?;
        for (key, value) in &edit.set {
            let mut new = item(value)?;
            if let (Some(Item::Table(old)), Item::Table(new)) = (table.get(key), &mut new) {
                *new.decor_mut() = old.decor().clone();
                new.set_position(old.position());
            }
            table.insert(key, new);
        }
        Some(())
    }
}

/// The table under `keys`, made if need be.
fn table<'d>(root: &'d mut Table, keys: &[String]) -> Option<&'d mut dyn TableLike> {
    keys.iter().try_fold(root as &mut dyn TableLike, |table, key| {
        table.entry(key).or_insert(toml_edit::table()).as_table_like_mut()
    })
}

/// The comments above a table are filed with it, but may be about what came before.
fn keep_comments(document: &mut DocumentMut, removed: &Table) {
    let comments = text_above(removed);
    if !comments.contains('#') {
        return;
    }
    if let Some(next) = table_after(document, removed.position()) {
        let above = format!("{comments}{}", text_above(next));
        return next.decor_mut().set_prefix(above);
    }
    let trailing = document.trailing().as_str().unwrap_or_default();
    document.set_trailing(format!("{comments}{trailing}"));
}

fn text_above(table: &Table) -> &str {
    table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

/// The table whose header comes next in the file.
fn table_after(table: &mut Table, position: Option<isize>) -> Option<&mut Table> {
    if table.position() > position && !table.is_implicit() {
        return Some(table);
    }
    let inner = table.iter_mut().filter_map(|(_, item)| item.as_table_mut());
    inner.filter_map(|inner| table_after(inner, position)).min_by_key(|next| next.position())
}

fn item(value: &Value) -> Option<Item> {
    let Value::Object(members) = value else { return inline(value).map(Item::Value) };
    let members = members.iter().map(|(key, value)| Some((key, item(value)?)));
    let mut table: Table = members.collect::<Option<_>>()?;
    table.set_implicit(!table.is_empty());
    Some(table.into())
}

fn inline(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64()?.into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(inline).collect::<Option<Array>>()?.into(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| Some((key, inline(value)?)));
            members.collect::<Option<InlineTable>>()?.into()
        }
    })
}
