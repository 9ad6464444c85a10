//! The tools that await a reviewer, weightiest first.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::Value;

use super::MethodStatus;
use crate::json::Change;
use crate::model::ToolReview;
use crate::tools::concerns::{Concern, concerns};
use crate::tools::{Tool, diff};

/// How much of a reviewer's attention a change deserves, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    New,
    RaisedRisk,
    Schema,
    Wording,
}

pub struct PendingTool<'a> {
    pub name: &'a str,
    pub definition: &'a Value,
    pub weight: Weight,
    pub previous: Option<&'a ToolReview>,
    /// There is no reviewed definition to compare it with.
    pub is_whole: bool,
    pub changes: Vec<Change>,
    /// Only those that the reviewed definition did not have.
    pub concerns: Vec<Concern>,
    pub defect: Option<String>,
    pub hint_conflict: bool,
}

/// `reviewed` holds the definitions of the last review, and `decisions` what the next would say.
pub fn pending_tools<'a>(
    status: &MethodStatus<'a>,
    reviewed: &BTreeMap<&str, Tool>,
    decisions: &BTreeMap<String, ToolReview>,
) -> Vec<PendingTool<'a>> {
    let names: HashSet<_> = status.tools.keys().copied().collect();
    let classifier = status.classifier();
    let describe = |(name, tool): (&'a str, &Tool<'a>)| {
        let previous = status.review.and_then(|review| review.tools.get(name));
        let old = (reviewed.get(name))
            .filter(|old| previous.is_some_and(|p| p.fingerprint == old.fingerprint));
        let changes = old.map(|old| diff::between(old.definition, tool.definition));
        let next = &decisions[name];
        let weight = match (previous, &changes) {
            (Some(was), _) if next.risk > was.risk || !next.marks.is_subset(&was.marks) => {
                Weight::RaisedRisk
            }
            (_, None) => Weight::New,
            (_, Some(changes)) if changes.iter().all(diff::is_wording) => Weight::Wording,
            _ => Weight::Schema,
        };
        let known = old.map(|old| concerns(old.definition, &names)).unwrap_or_default();
        let mut concerns = concerns(tool.definition, &names);
        concerns.retain(|c| !known.iter().any(|k| (k.kind, &k.excerpt) == (c.kind, &c.excerpt)));
        PendingTool {
            name,
            definition: tool.definition,
            weight,
            previous,
            is_whole: changes.is_none(),
            changes: changes.unwrap_or_default(),
            concerns,
            defect: tool.defect(),
            hint_conflict: classifier.classify(tool.definition).hint_conflict,
        }
    };
    let mut pending: Vec<_> = status.unreviewed_tools().map(describe).collect();
    pending.sort_by_key(|tool| (tool.weight, std::cmp::Reverse(decisions[tool.name].risk)));
    pending
}
