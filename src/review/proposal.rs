//! The review that would be recorded, kept in step with what the reviewer has said so far.

use std::collections::BTreeMap;

use crate::json::Node;
use anyhow::{Context, Result};

use super::decide::{Precedents, Unsound, decide, decided_elsewhere};
use super::record::{content, record};
use super::{Gap, MethodStatus, Objection, Pending, Statement, ToolChoices, gaps};
use crate::change::{Decisions, Effect, Report};
use crate::model::{Condition, Date, MethodKey, Mode, ProofStep, Review, Signature, ToolList};
use crate::store::Lock;
use crate::tools::operations;
use crate::{json, text, tools};

const NOT_RECORDED: &str = "nothing was recorded";

/// Everything that a reviewer says.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub reviewer: Option<String>,
    pub statement: Statement,
    pub choices: ToolChoices,
    pub deny_instructions: Option<bool>,
    /// Forget the reviewed tools that the server no longer lists.
    pub prune: bool,
    pub proofs: Vec<Trial>,
    /// The documentation was read again, although nothing has changed.
    pub renew: bool,
}

impl Input {
    fn signature(&self, today: &Date) -> Signature {
        Signature { by: self.reviewer.clone().unwrap_or_default(), date: today.clone() }
    }
}

/// A step of live proof that the reviewer ran.
#[derive(Clone, Debug)]
pub struct Trial {
    pub step: ProofStep,
    pub note: String,
    pub failed: bool,
}

pub struct Proposal<'a> {
    pub status: MethodStatus<'a>,
    pub pending: Pending,
    pub input: Input,
    pub review: Review,
    precedents: Precedents,
    today: Date,
}

/// Names all that some proposals would record, decisions included, but not who signs them.
#[derive(Default)]
pub struct Digest {
    whole: Vec<String>,
    /// Without what the reviewer says of the documentation, or of a proof.
    unstated: Vec<String>,
}

impl Digest {
    pub fn of(proposals: &[Proposal]) -> Self {
        let both = |Proposal { status, input, review, today, .. }: &Proposal| {
            let (statement, proofs) = Default::default();
            let input = Input { statement, proofs, ..input.clone() };
            let unstated = record(status, &input, review.tools.clone(), &input.signature(today));
            (json::digest(&content(review)), json::digest(&content(&unstated)))
        };
        let (whole, unstated) = proposals.iter().map(both).unzip();
        Self { whole, unstated }
    }

    pub fn append(&mut self, other: Self) {
        self.whole.extend(other.whole);
        self.unstated.extend(other.unstated);
    }

    pub fn text(&self) -> String {
        json::digest(&self.whole.clone().into())
    }

    /// A digest that was shown before there was a statement leaves the reviewer free to give one.
    pub fn was_shown_as(&self, shown: &str) -> bool {
        self.text() == shown || json::digest(&self.unstated.clone().into()) == shown
    }
}

impl<'a> Proposal<'a> {
    pub fn new(lock: &Lock, status: MethodStatus<'a>, input: Input, today: Date) -> Result<Self> {
        let pending = Pending::of(&status, status.reviewed_list(lock)?);
        let precedents = Precedents::of(lock, &status);
        let decisions = decide(&status, &pending, &precedents, &input).context(NOT_RECORDED)?;
        let review = record(&status, &input, decisions, &input.signature(&today));
        Ok(Self { status, pending, input, review, precedents, today })
    }

    pub(super) fn draft(&self, input: &Input) -> Result<Review, Unsound> {
        let decisions = decide(&self.status, &self.pending, &self.precedents, input)?;
        Ok(record(&self.status, input, decisions, &input.signature(&self.today)))
    }

    /// Takes in a change to the input.
    pub fn revise(&mut self) -> Result<()> {
        self.review = self.draft(&self.input).context(NOT_RECORDED)?;
        Ok(())
    }

    /// Whether recording it would say anything new.
    pub fn is_news(&self) -> bool {
        let status = &self.status;
        let is_mended = |objection: &Objection| *objection != Objection::ToolListGone;
        self.input.renew
            || status.objections.iter().any(is_mended)
            || status.unreviewed_tools().next().is_some()
            || status.review.is_none_or(|last| {
                json::canonical(&content(last)) != json::canonical(&content(&self.review))
                    || last.live_proof != self.review.live_proof
            })
    }

    /// What must still be said before it can be recorded.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = gaps(self.status.method, &self.review);
        gaps.retain(|gap| *gap != Gap::Reviewer);
        self.input.reviewer.is_none().then_some(Gap::Reviewer).into_iter().chain(gaps).collect()
    }

    /// The other method whose decision a new or changed tool is about to get.
    pub fn adopted_from(&self, name: &str) -> Option<&'a MethodKey> {
        self.pending.upgrade.tools.get(name)?;
        let (method, decision) = decided_elsewhere(&self.status, name)?;
        decision.decides_as(&self.review.tools[name]).then_some(method)
    }

    /// The calls to refuse, so that a tool of several operations need not be denied whole.
    pub fn suggested_refusal(&self, name: &str) -> Option<Condition> {
        let condition = operations::destructive_calls(self.status.tools.get(name)?.definition)?;
        let decision = &self.review.tools[name];
        let is_open = decision.mode == Mode::Deny || !decision.deny_when.is_empty();
        (is_open && !decision.deny_when.contains(&condition)).then_some(condition)
    }

    /// All that differs from the last review.
    pub fn report(&self, report: &mut Report) {
        let (status, next) = (&self.status, &self.review);
        let notes = &mut report.about_method(status.method);
        self.pending.report_access(notes, status, Some(next));
        let unread = self.pending.upgrade.tools.iter().filter(|t| self.adopted_from(t.0).is_none());
        notes.upgrade(unread, status.recorded(), |name| next.tools.get(name));
        let kept = status.gone_tools().filter(|name| next.tools.contains_key(*name));
        notes.summary(Effect::Narrows, "no longer listed, and remembered until `--prune`", kept);
        self.report_decisions(report);
    }

    /// How the decisions differ from those of the last review.
    pub fn report_decisions(&self, report: &mut Report) {
        let notes = &mut report.about_method(self.status.method);
        let (mut adopted, mut own) = (BTreeMap::<_, Vec<_>>::new(), Decisions::new());
        let mut last = self.status.recorded().clone();
        for (name, decision) in &self.review.tools {
            match self.adopted_from(name) {
                Some(other) => {
                    adopted.entry(other).or_default().push((decision.mode, name));
                    last.remove(name);
                }
                None => drop(own.insert(name.clone(), decision.clone())),
            }
        }
        notes.decisions(&last, &own, &self.pending.upgrade);
        for (other, mut tools) in adopted {
            tools.sort();
            let what = format!("{} as decided for {other}", text::count(tools.len(), "tool"));
            let names = tools.iter().map(|(mode, name)| format!("{name} ({mode})"));
            notes.summary(Effect::Widens, what, names);
        }
    }

    /// The definitions to keep beside the review; `None` while no tool list is on record.
    pub fn definitions(&self) -> Option<ToolList> {
        let seen = self.status.method.records.inventory.as_ref()?;
        let is_gone = |tool: &&Node| {
            let name = tools::name(tool);
            self.review.tools.contains_key(name) && !self.status.tools.contains_key(name)
        };
        let gone = self.pending.reviewed.tools.iter().filter(is_gone);
        let mut tools: Vec<_> = seen.tools.iter().chain(gone).cloned().collect();
        tools.sort_by(|a, b| tools::name(a).cmp(tools::name(b)));
        Some(ToolList { instructions: seen.instructions.clone(), tools })
    }
}
