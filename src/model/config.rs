//! `catalog.toml`, and the exemptions in `ledger/<slug>/exemptions.toml`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Date, GateUrl, PassThrough, words};
use crate::finding::{Code, Finding, Level};

/// The one target that has a store.
pub const STORE_TARGET: &str = "paperclip";
const DEFAULT_PRODUCT: &str = "Paperclip";

/// Settings for the whole catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// The product that offers these providers, as drafts and pages name it.
    pub product: String,
    /// `check --online` warns about reviews older than this.
    pub max_review_age_days: u32,
    /// `check --online` fails for a server that has not been seen for more days than this.
    pub max_unseen_days: u32,
    /// The feature keys that a provider's `experimental_feature_key` may name.
    pub features: Vec<String>,
    /// The shared gate through which agent clients reach remote servers.
    pub gate_url: Option<GateUrl>,
    /// Levels that differ from a rule's default.
    pub rules: BTreeMap<Code, RuleLevel>,
    /// What the catalog is exported to, by name.
    pub targets: Option<BTreeMap<String, TargetSettings>>,
    pub paperclip: LedgerHeaders,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            product: DEFAULT_PRODUCT.to_owned(),
            max_review_age_days: 180,
            max_unseen_days: 3,
            features: Vec::new(),
            gate_url: None,
            rules: BTreeMap::new(),
            targets: None,
            paperclip: LedgerHeaders::default(),
        }
    }
}

impl Config {
    /// Whether providers are shown in a store, and so need artwork, categories, patterns and copy.
    pub fn has_store(&self) -> bool {
        self.targets.as_ref().is_none_or(|targets| targets.contains_key(STORE_TARGET))
    }

    /// What drafts and pages call the product. A catalog without a store is not Paperclip's.
    pub fn product(&self) -> &str {
        match self.product.as_str() {
            DEFAULT_PRODUCT if !self.has_store() => "MCP",
            named => named,
        }
    }

    /// The level in force for `code`; `None` when the rule is off.
    pub fn level(&self, code: Code) -> Option<Level> {
        match self.rules.get(&code).filter(|_| !code.is_binding()) {
            None => Some(code.rule().level),
            Some(RuleLevel::Error) => Some(Level::Error),
            Some(RuleLevel::Warning) => Some(Level::Warning),
            Some(RuleLevel::Note) => Some(Level::Note),
            Some(RuleLevel::Off) => None,
        }
    }
}

words!(RuleLevel { Error = "error", Warning = "warning", Note = "note", Off = "off" });

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetSettings {
    /// Where the export goes, as a path from the catalog's folder and inside its git repository.
    pub export: Option<String>,
    /// What precedes each slug in a registry's server names.
    pub namespace: Option<String>,
    /// Where a client's allow-list for administrators is, in the same way as `export`.
    pub managed: Option<String>,
    /// A client connects by itself, under its own rules, instead of starting the gate.
    #[serde(default)]
    pub direct: bool,
    /// Where a client's gates find the catalog. By default, that is worked out from `export`.
    pub catalog_path: Option<String>,
}

/// The values at the top of Paperclip's ledgers, kept from import for export.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LedgerHeaders {
    pub verified_at: Option<String>,
    pub reviewed_at: Option<String>,
    pub evidence_level: Option<String>,
    /// The keys at the top of the research ledger that this program does not know.
    #[serde(default)]
    pub research_pass_through: PassThrough,
    /// Those of the permission ledger.
    #[serde(default)]
    pub reviews_pass_through: PassThrough,
    /// Those of the brand manifest.
    #[serde(default)]
    pub manifest_pass_through: PassThrough,
}

/// The findings of one provider that are accepted for now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemptions {
    #[serde(default)]
    pub exemptions: Vec<Exemption>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    pub code: Code,
    pub method: Option<String>,
    /// The exact values at fault. Any other violation still fails.
    pub subject: String,
    pub reason: String,
    pub date: Date,
}

impl Exemption {
    pub fn covers(&self, finding: &Finding) -> bool {
        self.code.is_exemptable()
            && !self.reason.trim().is_empty()
            && (self.code, &self.method, &self.subject)
                == (finding.code, &finding.method, &finding.subject)
    }
}
