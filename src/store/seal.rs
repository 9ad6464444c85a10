//! The digest that ties a review to its own words, its provider and its method.
//!
//! It is taken of the document as it is stored, before any migration. So the types that read a
//! review can change, and what was sealed stays sealed.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::json::Canonical;
use crate::model::{MethodKey, Slug};

/// `review` is the whole document. Its `version` and its `digest` are not sealed.
pub(super) fn digest(review: &DeTable, slug: &Slug, key: &MethodKey) -> String {
    let parts = [("provider", Some(&**slug)), ("method", Some(&**key)), ("review", None)];
    let write_review = |out: &mut Canonical| {
        let sealed = entries(review).filter(|(key, _)| *key != "version");
        out.object(sealed, |out, key, value| match key {
            "digest" => out.value(&Value::Null),
            _ => write(out, value),
        });
    };
    let write_part = |out: &mut Canonical, _: &str, name: Option<&str>| match name {
        Some(name) => out.string(name),
        None => write_review(out),
    };
    Canonical::of(|out| out.object(parts, write_part)).digest()
}

fn entries<'a>(table: &'a DeTable) -> impl Iterator<Item = (&'a str, &'a DeValue<'a>)> {
    table.iter().map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}

fn write(out: &mut Canonical, value: &DeValue) {
    match value {
        DeValue::String(text) => out.string(text),
        DeValue::Boolean(flag) => out.value(&(*flag).into()),
        DeValue::Integer(number) => {
            out.value(&i64::from_str_radix(number.as_str(), number.radix()).ok().into());
        }
        DeValue::Float(number) => out.value(&number.as_str().parse::<f64>().ok().into()),
        DeValue::Datetime(date) => out.string(&date.to_string()),
        DeValue::Array(items) => out.array(items.iter(), |out, item| write(out, item.get_ref())),
        DeValue::Table(table) => out.object(entries(table), |out, _, value| write(out, value)),
    }
}
