//! What each exported review covered, so that a later import can tell whether it still does.
//!
//! A row of Paperclip's permission ledger names no endpoint. Without this file, an import would
//! take the row to cover whatever the definition says by then.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::definition::to_their_keys;
use super::shape::Shape;
use crate::json;
use crate::model::{Date, PassThrough};
use crate::review::Covered;
use crate::store::MethodEntry;

pub const FILE: &str = "doc/connections/tool-method-review-digests.json";

/// By `slug/method`.
pub type Seals = BTreeMap<String, Seal>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Seal {
    pub reviewed_at: Date,
    pub covers: String,
}

/// The digest of what a review of `method` covers, as far as a definition holds it.
pub fn digest(method: MethodEntry) -> String {
    let (Covered { access, mut safety }, shape) = (Covered::of(method), Shape::named("method"));
    safety
        .text
        .retain(|place, _| shape.their_key(place.split('.').next().unwrap_or(place)).is_some());
    let (provider, own) = (&access["provider"], &access["method"]);
    let defaults = shape.key("defaults").expect("the schema has it");
    let passed: [&PassThrough; 2] = [&method.provider.pass_through, &method.pass_through];
    json::digest(&json!([
        to_their_keys(provider, Shape::definition()),
        to_their_keys(own, defaults),
        to_their_keys(own, shape),
        passed,
        std::collections::BTreeSet::from_iter(method.scopes()),
        safety,
    ]))
}

impl Seal {
    /// Whether a row of `date` was made of something other than `method` is now. A later date means
    /// that somebody reviewed it again, in the checkout.
    pub fn is_broken_by(&self, date: &Date, method: MethodEntry) -> bool {
        *date <= self.reviewed_at && self.covers != digest(method)
    }
}
