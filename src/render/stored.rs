//! The text of the source files that commands write, each with the header that suits it.

use anyhow::{Context, Result};
use serde::Serialize;

use super::schemas::directive;
use crate::model::{
    Brand, Exemptions, Inventory, MethodKey, Observation, Research, Review, Slug, ToolList,
};
use crate::store::{Batch, json_file, paths, toml_file};

const REVIEW_HEADER: &str = "# Written by `catalog review`. An edit by hand voids it.";

fn editable(batch: &mut Batch, kind: &str, path: String, value: &impl Serialize) {
    let text = toml_file(&directive(kind, &path), value);
    batch.write(path, text);
}

pub fn config(batch: &mut Batch, product: &str) {
    let settings = serde_json::json!({
        "product": product,
        "max_review_age_days": crate::model::Config::default().max_review_age_days,
    });
    let text = toml_file(&directive("catalog", paths::CONFIG), &settings);
    let rules = "\n# Levels other than the default, such as `copy-stock = \"off\"`. See `catalog explain`.\n[rules]\n";
    batch.write(paths::CONFIG, text + rules);
}

/// Add this last: an entry exists once its provider file does.
pub fn provider(batch: &mut Batch, slug: &Slug, keys: &impl Serialize) {
    editable(batch, "provider", paths::provider(slug), keys);
}

pub fn research(batch: &mut Batch, slug: &Slug, row: &Research) {
    editable(batch, "research", paths::research(slug), row);
}

pub fn brand(batch: &mut Batch, slug: &Slug, brand: &Brand) {
    editable(batch, "brand", paths::brand(slug), brand);
}

pub fn exemptions(batch: &mut Batch, slug: &Slug, exemptions: &Exemptions) {
    editable(batch, "exemptions", paths::exemptions(slug), exemptions);
}

pub fn review(batch: &mut Batch, slug: &Slug, key: &MethodKey, review: &Review) {
    batch.write(paths::record(slug, key, paths::REVIEW), toml_file(REVIEW_HEADER, review));
}

pub fn observation(
    batch: &mut Batch,
    slug: &Slug,
    key: &MethodKey,
    seen: &Observation,
) -> Result<()> {
    remote(batch, paths::record(slug, key, paths::OBSERVATION), seen)
}

pub fn inventory(batch: &mut Batch, slug: &Slug, key: &MethodKey, seen: &Inventory) -> Result<()> {
    remote(batch, paths::record(slug, key, paths::INVENTORY), seen)
}

pub fn reviewed_tools(
    batch: &mut Batch,
    slug: &Slug,
    key: &MethodKey,
    list: &ToolList,
) -> Result<()> {
    remote(batch, paths::record(slug, key, paths::REVIEWED_TOOLS), list)
}

fn remote(batch: &mut Batch, path: String, value: &impl Serialize) -> Result<()> {
    let text = json_file(value).with_context(|| format!("cannot record {path}"))?;
    batch.write(path, text);
    Ok(())
}
