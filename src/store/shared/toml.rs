//! Edits TOML.

use anyhow::{Result, anyhow};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike};

use super::Document;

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

    fn set(&mut self, keys: &[String], value: &Value) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        let mut new = item(value)?;
        if let (Some(Item::Table(old)), Item::Table(new)) = (table.get(key), &mut new) {
            *new.decor_mut() = old.decor().clone();
            new.set_position(old.position());
        }
        table.insert(key, new);
        Some(())
    }

    fn push(&mut self, keys: &[String], item: &Value) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        let list = table.entry(key).or_insert(Array::new().into());
        list.as_array_mut()?.push(inline(item)?);
        Some(())
    }

    /// The comments above a table are filed with it, but may be about what came before. They stay.
    fn remove(&mut self, keys: &[String]) -> Option<()> {
        let (table, key) = parent(self, keys)?;
        let Item::Table(removed) = table.remove(key)? else { return Some(()) };
        let comments = text_above(&removed);
        if comments.contains('#') {
            match table_after(self, removed.position()) {
                Some(next) => {
                    let above = format!("{comments}{}", text_above(next));
                    next.decor_mut().set_prefix(above);
                }
                None => self.set_trailing(format!("{comments}{}", self.trailing().as_str()?)),
            }
        }
        Some(())
    }

    fn remove_item(&mut self, keys: &[String], item: &Value) -> Option<()> {
        let before = super::at(&self.value().ok()?, keys)?.as_array()?.clone();
        let mut is_kept = before.iter().map(|found| found != item);
        let (table, key) = parent(self, keys)?;
        table.get_mut(key)?.as_array_mut()?.retain(|_| is_kept.next().unwrap_or(true));
        Some(())
    }
}

/// The table that holds the last of `keys`, made if need be, and that key.
fn parent<'d, 'k>(
    root: &'d mut Table,
    keys: &'k [String],
) -> Option<(&'d mut dyn TableLike, &'k str)> {
    let (last, above) = keys.split_last()?;
    let mut table: &mut dyn TableLike = root;
    for key in above {
        table = table.entry(key).or_insert(toml_edit::table()).as_table_like_mut()?;
    }
    Some((table, last))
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
