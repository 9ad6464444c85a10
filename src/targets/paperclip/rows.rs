//! The shapes of Paperclip's ledgers and manifest. Each row is read on its own, by [`read`].

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definition::{Misspelt, to_our_keys};
use super::shape::Shape;
use crate::model::{
    Auth, Capability, Date, MethodKey, PassThrough, Policy, Research, Slug, with_nulls,
};

/// A row of the named shape, and what it has that we do not know.
pub fn read<T: DeserializeOwned>(mut row: Value, shape: &str) -> Result<(T, PassThrough)> {
    let unknown = Shape::named(shape).take_unknown(&mut row);
    Ok((serde_path_to_error::deserialize(row)?, unknown))
}

/// A research row has a research file's keys in camel case, and its `slug`.
pub fn read_research(row: Value) -> Result<(Slug, Research)> {
    let (row, pass_through) = read::<Value>(row, "researchRow")?;
    let mut keys = to_our_keys(row, Shape::named("researchRow"), Misspelt::Keep);
    let slug = keys.as_object_mut().and_then(|keys| keys.shift_remove("slug"));
    let slug = Slug::deserialize(slug.unwrap_or_default())?;
    Ok((slug, Research { pass_through, ..serde_path_to_error::deserialize(keys)? }))
}

/// The unknown keys that were `kept` from the top of a ledger. None can stand in for its `own`.
pub fn unknown_headers(kept: &PassThrough, own: &[&str]) -> PassThrough {
    let unknown = kept.iter().filter(|(key, _)| !own.contains(&key.as_str()));
    unknown.map(|(key, value)| (key.clone(), with_nulls(value.clone()))).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResearchLedger {
    pub schema_version: u32,
    pub verified_at: String,
    pub entries: Vec<Value>,
    #[serde(flatten)]
    pub unknown: PassThrough,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewLedger {
    pub reviewed_at: String,
    pub evidence_level: String,
    pub methods: Vec<Value>,
    #[serde(flatten)]
    pub unknown: PassThrough,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReviewRow {
    pub app: Slug,
    pub method: MethodKey,
    pub auth: Auth,
    pub policy: Policy,
    pub requested_scopes: Vec<String>,
    pub capability: Capability,
    pub supported_actions: String,
    pub evidence: Vec<String>,
    pub reviewed_at: Date,
    pub live_proof: String,
    pub provider_default_reason: Option<String>,
    pub key_permissions: Option<String>,
    pub evidence_limit: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub schema_version: u32,
    pub providers: Vec<Value>,
    #[serde(flatten)]
    pub unknown: PassThrough,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BrandRow {
    pub slug: Slug,
    pub provider: String,
    pub catalog_visible: bool,
    pub local_asset: String,
    pub dark_asset: Option<String>,
    pub aliases: Option<Vec<String>>,
    pub source_url: Option<String>,
    pub retrieved_at: Option<String>,
}
