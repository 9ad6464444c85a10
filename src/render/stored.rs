//! The text of the source files that commands write, each with the header that suits it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Serialize;

use super::schemas::directive;
use crate::model::{
    Brand, Config, Exemptions, Inventory, MethodKey, Observation, Provider, Research, Review, Slug,
    ToolList,
};
use crate::store::{Batch, Stored, json_file, paths, review_file, toml_file};

fn write(batch: &mut Batch, path: String, text: Result<String>) -> Result<()> {
    batch.write(&path, text.with_context(|| format!("cannot record {path}"))?);
    Ok(())
}

fn editable<T: Stored>(
    batch: &mut Batch,
    kind: &str,
    path: String,
    keys: &impl Serialize,
) -> Result<()> {
    let text = toml_file::<T>(&directive(kind, &path), keys);
    write(batch, path, text)
}

/// With no `targets`, the catalog is Paperclip's.
pub fn config(
    batch: &mut Batch,
    product: Option<&str>,
    targets: &BTreeSet<&str>,
    export: Option<&str>,
) -> Result<()> {
    let settings = serde_json::json!({
        "product": product,
        "max_review_age_days": Config::default().max_review_age_days,
    });
    let text = toml_file::<Config>(&directive("catalog", paths::CONFIG), &settings);
    let hint = "# With `export = \"DIR\"`, `catalog export` writes there, and `catalog check` fails if that is out of date.";
    let line = export
        .map_or(hint.to_owned(), |folder| format!("export = {}", toml_edit::Value::from(folder)));
    let tables: String =
        targets.iter().map(|name| format!("\n[targets.{name}]\n{line}\n")).collect();
    let rules = "\n# Levels other than the default, such as `copy-stock = \"off\"`. See `catalog explain`.\n[rules]\n";
    write(batch, paths::CONFIG.to_owned(), text.map(|text| text + &tables + rules))
}

/// Add this last: an entry exists once its provider file does.
pub fn provider(batch: &mut Batch, slug: &Slug, keys: &impl Serialize) -> Result<()> {
    editable::<Provider>(batch, "provider", paths::provider(slug), keys)
}

pub fn research(batch: &mut Batch, slug: &Slug, row: &Research) -> Result<()> {
    editable::<Research>(batch, "research", paths::research(slug), row)
}

pub fn brand(batch: &mut Batch, slug: &Slug, brand: &Brand) -> Result<()> {
    editable::<Brand>(batch, "brand", paths::brand(slug), brand)
}

pub fn exemptions(batch: &mut Batch, slug: &Slug, exemptions: &Exemptions) -> Result<()> {
    editable::<Exemptions>(batch, "exemptions", paths::exemptions(slug), exemptions)
}

pub fn review(batch: &mut Batch, slug: &Slug, key: &MethodKey, review: &Review) -> Result<()> {
    write(batch, paths::record(slug, key, paths::REVIEW), review_file(review, slug, key))
}

pub fn observation(
    batch: &mut Batch,
    slug: &Slug,
    key: &MethodKey,
    seen: &Observation,
) -> Result<()> {
    write(batch, paths::record(slug, key, paths::OBSERVATION), json_file(seen))
}

pub fn inventory(batch: &mut Batch, slug: &Slug, key: &MethodKey, seen: &Inventory) -> Result<()> {
    write(batch, paths::record(slug, key, paths::INVENTORY), json_file(seen))
}

pub fn reviewed_tools(
    batch: &mut Batch,
    slug: &Slug,
    key: &MethodKey,
    list: &ToolList,
) -> Result<()> {
    write(batch, paths::record(slug, key, paths::REVIEWED_TOOLS), json_file(list))
}
