//! What `review --format json` prints.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::change::{Kind, Report, ToolChange};
use crate::cli::changes;
use crate::json::Change;
use crate::model::{Condition, MethodKey, Mode, Risk, Slug};
use crate::review::{Proposal, ScopeFit};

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
    #[serde(rename = "scopeFit")]
    scope_fit: Option<ScopeFit<'a>>,
    safety: &'a [Change],
    tools: Vec<Tool<'a>>,
    /// As `diff` gives them.
    changes: Value,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    weight: Weight,
    risk: Risk,
    mode: Mode,
    flagged: bool,
    changes: Vec<&'a Change>,
    concerns: Vec<Concern>,
    defect: Option<&'a str>,
    suggested_deny_when: Option<Condition>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Weight {
    New,
    RaisedRisk,
    Schema,
    Wording,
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
        let mut report = Report::default();
        proposal.report(&mut report);
        let mut concerns: HashMap<&str, Vec<_>> = HashMap::new();
        for (tool, item) in report.items().into_iter().filter_map(|i| Some((i.tool.as_ref()?, i))) {
            let words = || item.excerpt.iter().map(|line| line.after()).collect::<Vec<_>>();
            concerns.entry(&tool.name).or_default().extend(item.warnings().map(|reason| Concern {
                kind: reason.to_string(),
                place: item.values.concat(),
                text: words().join(" "),
            }));
        }
        let tools = proposal.pending.upgrade.tools.iter().map(|(name, tool)| Tool {
            name,
            weight: weight(proposal, name, tool),
            risk: review.tools[name].risk,
            mode: review.tools[name].mode,
            flagged: tool.is_flagged(),
            changes: tool.differences().collect(),
            concerns: concerns.remove(name.as_str()).unwrap_or_default(),
            defect: tool.defect.as_deref(),
            suggested_deny_when: proposal.suggested_refusal(name),
        });
        let mut tools: Vec<_> = tools.collect();
        tools.sort_by_key(|tool| (tool.weight, std::cmp::Reverse(tool.risk)));
        Self {
            provider: status.method.slug(),
            method: &status.method.key,
            awaiting: status.awaiting(),
            covers: &review.covers,
            scopes: &review.scopes,
            scope_fit: status.scope_fit_under(review),
            safety: &status.safety_changes,
            tools,
            changes: json!(changes::json(&report)),
        }
    }
}

fn weight(proposal: &Proposal, name: &str, tool: &ToolChange) -> Weight {
    let next = &proposal.review.tools[name];
    match proposal.status.recorded().get(name) {
        Some(was) if next.risk > was.risk || !next.marks.is_subset(&was.marks) => {
            Weight::RaisedRisk
        }
        _ if tool.kinds().any(|kind| kind == Kind::NewTool) => Weight::New,
        _ if tool.kinds().all(|kind| matches!(kind, Kind::Wording | Kind::Cosmetic)) => {
            Weight::Wording
        }
        _ => Weight::Schema,
    }
}
