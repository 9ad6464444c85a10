//! The formats that come in: pasted configs, public registries and Paperclip's checkout.

mod claims;
pub mod docker;
pub mod draft;
pub mod entry;
pub mod listed;
mod naming;
mod needs;
pub mod paperclip;
pub mod pasted;
pub mod registry;

use crate::model::Slug;
use crate::store::Batch;

/// What importing another catalog would add to this one.
#[derive(Default)]
pub struct Import {
    pub batch: Batch,
    pub providers: Vec<Slug>,
    /// Keys to set in `catalog.toml`: the table, the key and its value.
    pub settings: Vec<(Option<&'static str>, &'static str, serde_json::Value)>,
    /// What came along with the providers, in words.
    pub taken: Vec<String>,
    /// What was left behind, and why.
    pub skipped: Vec<String>,
}
