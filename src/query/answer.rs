//! What `list` answers. These types are its public JSON.

use serde::Serialize;

use super::Rows;
use crate::model::{Date, Mark, MethodKey, Mode, ProofStep, Risk, Slug, Tier};
use crate::review::{MethodStatus, ReviewState, Standing};
use crate::store::MethodEntry;

#[derive(Serialize)]
pub struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<MethodRow>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolRow>>,
    /// The methods that pass their own filters, and whose tools were never listed.
    pub unlisted: Vec<MethodName>,
    /// When a scope is asked for: the methods whose provider chooses the scopes.
    pub unscoped: Vec<MethodName>,
    /// The providers with a file that did not load.
    pub unreadable: Vec<Slug>,
}

impl Answer {
    pub fn new(rows: Rows) -> Self {
        Self {
            methods: (rows == Rows::Methods).then(Vec::new),
            tools: (rows == Rows::Tools).then(Vec::new),
            unlisted: Vec::new(),
            unscoped: Vec::new(),
            unreadable: Vec::new(),
        }
    }

    pub fn append(&mut self, other: Self) {
        self.methods.iter_mut().zip(other.methods).for_each(|(all, more)| all.extend(more));
        self.tools.iter_mut().zip(other.tools).for_each(|(all, more)| all.extend(more));
        self.unlisted.extend(other.unlisted);
        self.unscoped.extend(other.unscoped);
    }
}

#[derive(Serialize)]
pub struct MethodName {
    provider: Slug,
    method: MethodKey,
}

impl MethodName {
    pub(super) fn of(method: MethodEntry) -> Self {
        Self { provider: method.slug().clone(), method: method.key.clone() }
    }
}

impl std::fmt::Display for MethodName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.provider, self.method)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MethodRow {
    #[serde(flatten)]
    pub name: MethodName,
    pub tier: Tier,
    pub scopes: Vec<String>,
    pub review: ReviewState,
    pub reviewed_on: Option<Date>,
    pub overdue: bool,
    pub proof_passed: Vec<ProofStep>,
    pub proof_failed: Vec<ProofStep>,
    /// Of the tools that match. Absent where nothing is known of them.
    pub tools: Option<ToolCounts>,
    pub notice: Option<String>,
}

#[derive(Serialize)]
pub struct ToolCounts {
    pub allow: usize,
    pub ask: usize,
    pub deny: usize,
    pub unreviewed: usize,
}

impl MethodRow {
    pub(super) fn of(status: &MethodStatus, tools: &[Standing]) -> Self {
        let (method, review) = (status.method, status.review);
        let count = |mode| tools.iter().filter(|tool| tool.mode == mode).count();
        let passed = review.filter(|_| status.holds()).into_iter().flat_map(|r| r.passed_steps());
        let failed = review.into_iter().flat_map(|review| review.failed_steps());
        Self {
            name: MethodName::of(method),
            tier: method.risk_tier,
            scopes: method.scopes().to_vec(),
            review: status.state(),
            reviewed_on: review.map(|review| review.date.clone()),
            overdue: false,
            proof_passed: passed.map(|(step, _)| step).collect(),
            proof_failed: failed.map(|(step, _)| step).collect(),
            tools: (status.knows_its_tools() || !tools.is_empty()).then(|| ToolCounts {
                allow: count(Some(Mode::Allow)),
                ask: count(Some(Mode::Ask)),
                deny: count(Some(Mode::Deny)),
                unreviewed: count(None),
            }),
            notice: method.provider.notice.clone(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolRow {
    #[serde(flatten)]
    pub owner: MethodName,
    pub name: String,
    /// Only a suggestion while the tool awaits review.
    pub risk: Risk,
    /// Recorded or suggested.
    pub marks: Vec<Mark>,
    /// Those of `marks` that no reviewer has recorded.
    pub suggested_marks: Vec<Mark>,
    /// Absent while the tool awaits review.
    pub mode: Option<Mode>,
    /// What it needs, where that is known.
    pub scopes: Option<Vec<String>>,
    /// Whether the last list had it.
    pub listed: bool,
    /// While this is false, the mode is only the one on record, and the gate runs nothing.
    pub review_holds: bool,
}

impl ToolRow {
    pub(super) fn of(status: &MethodStatus, tool: Standing) -> Self {
        let scopes = status.scopes_of(tool.name);
        Self {
            owner: MethodName::of(status.method),
            name: tool.name.to_owned(),
            risk: tool.decision.risk,
            marks: [&*tool.marks, &tool.suggested_marks].concat(),
            suggested_marks: tool.suggested_marks,
            mode: tool.mode,
            scopes: scopes.map(|scopes| scopes.into_iter().map(str::to_owned).collect()),
            listed: tool.tool.is_some(),
            review_holds: status.holds(),
        }
    }
}
