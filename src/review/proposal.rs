//! The review that would be recorded, kept in step with what the reviewer has said so far.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

use super::decide::{Precedents, Unsound, decide, decided_elsewhere};
use super::record::{content, record};
use super::{Gap, MethodStatus, Objection, Pending, Statement, ToolChoices, gaps};
use crate::change::{Decisions, Effect, Report};
use crate::model::{Condition, Date, MethodKey, Mode, ProofStep, Review, Signature, ToolList};
use crate::store::Lock;
use crate::tools::operations;
use crate::{json, tools};

const NOT_RECORDED: &str = "nothing was recorded";

/// Everything that a reviewer says.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub reviewer: Option<String>,
    pub statement: Statement,
    pub choices: ToolChoices,
    pub proofs: Vec<Trial>,
    /// The documentation was read again, although nothing has changed.
    pub renew: bool,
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

fn draft(
    status: &MethodStatus,
    (pending, precedents): (&Pending, &Precedents),
    input: &Input,
    today: &Date,
) -> Result<Review, Unsound> {
    let decisions = decide(status, pending, precedents, &input.choices)?;
    let signature =
        Signature { by: input.reviewer.clone().unwrap_or_default(), date: today.clone() };
    Ok(record(status, input, decisions, &signature))
}

impl<'a> Proposal<'a> {
    pub fn new(lock: &Lock, status: MethodStatus<'a>, input: Input, today: Date) -> Result<Self> {
        let pending = Pending::of(&status, status.reviewed_list(lock)?);
        let precedents = Precedents::of(lock, &status);
        let review =
            draft(&status, (&pending, &precedents), &input, &today).context(NOT_RECORDED)?;
        Ok(Self { status, pending, input, review, precedents, today })
    }

    pub(super) fn draft(&self, input: &Input) -> Result<Review, Unsound> {
        draft(&self.status, (&self.pending, &self.precedents), input, &self.today)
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

    /// Names all that `proposals` would record, decisions included, but not who signs them.
    pub fn digest(proposals: &[Self]) -> String {
        json::digest(&proposals.iter().map(|proposal| content(&proposal.review)).collect())
    }

    /// Whether `digest` names these proposals. One that was shown before the reviewer had said
    /// anything of the documentation, or of a proof, leaves them free to say it now.
    pub fn were_shown_as(proposals: &[Self], digest: &str) -> Result<bool> {
        let unstated = |proposal: &Self| {
            let (statement, proofs) = Default::default();
            Ok(content(&proposal.draft(&Input { statement, proofs, ..proposal.input.clone() })?))
        };
        Ok(Self::digest(proposals) == digest
            || json::digest(&proposals.iter().map(unstated).collect::<Result<_>>()?) == digest)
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
        let notes = &mut report.about(Some(status.method.slug()), Some(&status.method.key));
        self.pending.report_access(notes, status, Some(next));
        let unread = self.pending.upgrade.tools.iter().filter(|t| self.adopted_from(t.0).is_none());
        notes.upgrade(unread, status.recorded(), |name| next.tools.get(name));
        let kept = status.gone_tools().filter(|name| next.tools.contains_key(*name));
        notes.summary(Effect::Narrows, "no longer listed, and remembered until `--prune`", kept);
        self.report_decisions(report);
    }

    /// How the decisions differ from those of the last review.
    pub fn report_decisions(&self, report: &mut Report) {
        let method = self.status.method;
        let notes = &mut report.about(Some(method.slug()), Some(&method.key));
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
            let what =
                format!("{} as decided for {other}", crate::text::count(tools.len(), "tool"));
            notes.summary(
                Effect::Widens,
                &what,
                tools.iter().map(|(mode, name)| format!("{name} ({mode})")),
            );
        }
    }

    /// The definitions to keep beside the review; `None` while no tool list is on record.
    pub fn definitions(&self) -> Option<ToolList> {
        let seen = self.status.method.records.inventory.as_ref()?;
        let is_gone = |tool: &&Value| {
            let name = tools::name(tool);
            self.review.tools.contains_key(name) && !self.status.tools.contains_key(name)
        };
        let gone = self.pending.reviewed.tools.iter().filter(is_gone);
        let mut tools: Vec<_> = seen.tools.iter().chain(gone).cloned().collect();
        tools.sort_by(|a, b| tools::name(a).cmp(tools::name(b)));
        Some(ToolList { instructions: seen.instructions.clone(), tools })
    }
}
