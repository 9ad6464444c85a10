//! What commands print with `--format json`. Other programs rely on these keys.
//!
//! A document with much structure, such as that of `review` or `probe`, is beside its command.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::finding::{Code, Finding, Level};
use crate::model::{Auth, Availability, Mark, MethodKey, Risk, Slug};

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
#[rustfmt::skip]
pub enum Document<'a> {
    /// Any command that could not run.
    Failure { error: &'a str },
    Findings { findings: &'a [Finding] },
    Started { written: &'a [String], kept: &'a [String] },
    Drafted {
        provider: &'a Slug,
        method: &'a MethodKey,
        auth: Auth,
        written: &'a [String],
        findings: &'a [Finding],
        next: &'a [String],
    },
    Imported { providers: &'a [Slug], skipped: &'a [String] },
    LogoAdded { written: &'a [String], sha256: Option<&'a str>, original_sha256: Option<&'a str> },
    Plan { plan: &'a str },
    Baselines { accepted: Vec<String>, contradicted: Vec<String> },
    Exempted { exempted: &'a [&'a Finding] },
    Pruned { removed: usize },
    Generated {
        written: &'a [String],
        removed: &'a [String],
        unpublished: &'a [String],
        findings: &'a [Finding],
    },
    Site { home: &'a str, written: &'a [String], removed: &'a [String] },
    Matched { provider: &'a Slug, published: bool, availability: Option<Availability> },
    /// The provider is null.
    Unmatched { provider: () },
    SignedIn {
        provider: &'a Slug,
        method: &'a MethodKey,
        user: &'a str,
        requested_scopes: &'a BTreeSet<String>,
        granted_scopes: &'a BTreeSet<String>,
        extra_scopes: BTreeSet<String>,
        tools: Option<usize>,
    },
    Classified { tools: Vec<ClassifiedTool<'a>> },
    Rules { rules: Vec<Rule> },
    Completions { script: &'a str },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassifiedTool<'a> {
    pub name: &'a str,
    pub risk: Risk,
    pub reason: String,
    /// Why it is suggested the mark of that name.
    pub privileged: Option<String>,
    pub marks: Vec<Mark>,
    pub hint_conflict: bool,
}

#[derive(Serialize)]
pub struct Rule {
    code: Code,
    level: Level,
    what: &'static str,
    why: &'static str,
    fix: &'static str,
    exemptable: bool,
}

impl Rule {
    pub fn of(code: Code) -> Self {
        let &crate::finding::Rule { level, what, why, fix, .. } = code.rule();
        Self { code, level, what, why, fix, exemptable: code.is_exemptable() }
    }
}
