//! The digest that ties a review to its own words, its provider and its method.
//!
//! It is taken of the document as it is stored, before any migration. So the types that read a
//! review can change, and what was sealed stays sealed.

use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};

use crate::json;
use crate::model::{MethodKey, Slug};

/// `document` is the whole review but for its `version`.
pub(super) fn digest(mut document: Value, slug: &Slug, key: &MethodKey) -> String {
    document["digest"] = Value::Null;
    let mut sealed = json!({"provider": slug, "method": key});
    sealed["review"] = document;
    json::digest(&sealed)
}

pub(super) fn document(table: &DeTable) -> Value {
    table.iter().map(|(key, value)| (key.get_ref().as_ref(), to_json(value.get_ref()))).collect()
}

fn to_json(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).ok().into()
        }
        DeValue::Float(number) => number.as_str().parse::<f64>().ok().into(),
        DeValue::Datetime(date) => date.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => document(table),
    }
}
