//! What `review --format json` prints.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::change::Report;
use crate::cli::changes;
use crate::json::Change;
use crate::model::{Condition, MethodKey, Mode, Risk, Slug};
use crate::review::{Proposal, ScopeFit};

#[derive(Default, Serialize)]
pub struct Reviewed {
    pub digest: String,
    pub recorded: bool,
    /// As text, which takes a fraction of the memory of the proposals.
    pub reviews: Vec<Box<RawValue>>,
    /// Why each method that still waits after `--all` was not reviewed.
    pub left: Vec<String>,
}

#[derive(Serialize)]
struct Review<'a> {
    provider: &'a Slug,
    method: &'a MethodKey,
    awaiting: Vec<String>,
    covers: &'a Value,
    scopes: &'a [String],
    #[serde(rename = "scopeFit")]
    scope_fit: Option<ScopeFit<'a>>,
    safety: &'a [Change],
    tools: Vec<Tool<'a>>,
    changes: Vec<changes::Change<'a>>,
}

/// A new or changed tool, with the decision that it would get.
#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    risk: Risk,
    mode: Mode,
    flagged: bool,
    defect: Option<&'a str>,
    suggested_deny_when: Option<Condition>,
}

pub fn review(proposal: &Proposal) -> Box<RawValue> {
    let (Proposal { status, review, pending, .. }, mut report) = (proposal, Report::default());
    proposal.report(&mut report);
    let tools = pending.upgrade.tools.iter().map(|(name, tool)| Tool {
        name,
        risk: review.tools[name].risk,
        mode: review.tools[name].mode,
        flagged: tool.is_flagged(),
        defect: tool.defect.as_deref(),
        suggested_deny_when: proposal.suggested_refusal(name),
    });
    let review = Review {
        provider: status.method.slug(),
        method: &status.method.key,
        awaiting: status.awaiting(),
        covers: &review.covers,
        scopes: &review.scopes,
        scope_fit: status.scope_fit_under(review),
        safety: &status.safety_changes,
        tools: tools.collect(),
        changes: changes::json(&report),
    };
    to_raw_value(&review).expect("its keys are strings")
}
