//! What `review --format json` prints.

use serde::Serialize;
use serde_json::Value;

use crate::json::Change;
use crate::model::{MethodKey, Mode, Risk, Slug};
use crate::review::{Proposal, Weight};

#[derive(Serialize)]
pub struct Reviewed<'a> {
    pub digest: &'a str,
    pub recorded: bool,
    pub reviews: Vec<Review<'a>>,
}

#[derive(Serialize)]
pub struct Review<'a> {
    provider: &'a Slug,
    method: &'a MethodKey,
    awaiting: Vec<String>,
    covers: &'a Value,
    scopes: &'a [String],
    safety: &'a [Change],
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    weight: Weight,
    risk: Risk,
    mode: Mode,
    changes: Vec<Change>,
    concerns: Vec<Concern>,
    defect: Option<String>,
}

#[derive(Serialize)]
struct Concern {
    kind: String,
    place: String,
    text: String,
}

impl<'a> Review<'a> {
    pub fn of(proposal: &'a Proposal) -> Self {
        let (status, review) = (&proposal.status, &proposal.review);
        let tools = proposal.pending_tools().into_iter().map(|tool| Tool {
            name: tool.name,
            weight: tool.weight,
            risk: review.tools[tool.name].risk,
            mode: review.tools[tool.name].mode,
            changes: tool.changes,
            concerns: (tool.concerns.into_iter())
                .map(|c| Concern { kind: c.kind.to_string(), place: c.place, text: c.excerpt })
                .collect(),
            defect: tool.defect,
        });
        Self {
            provider: status.method.slug(),
            method: &status.method.key,
            awaiting: status.awaiting(),
            covers: &review.covers,
            scopes: &review.scopes,
            safety: &status.safety_changes,
            tools: tools.collect(),
        }
    }
}
