//! The shapes of Paperclip's ledgers and manifest. Unknown keys are refused, not dropped.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{Auth, Capability, Date, MethodKey, Policy, Slug};

pub const NOT_RUN: &str = "not-run";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResearchLedger {
    pub schema_version: u32,
    pub verified_at: String,
    /// A row has a research file's keys in camel case, and its `slug`.
    pub entries: Vec<Map<String, Value>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReviewLedger {
    pub reviewed_at: String,
    pub evidence_level: String,
    pub methods: Vec<ReviewRow>,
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
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Manifest {
    pub schema_version: u32,
    pub providers: Vec<BrandRow>,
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
