//! The review that would be recorded, kept in step with what the reviewer has said so far.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::decide::{Precedents, decide};
use super::record::{content, record};
use super::{Gap, MethodStatus, Objection, PendingTool, Statement, ToolChoices, gaps};
use crate::model::{Date, ProofStep, Review, Signature, ToolList};
use crate::store::Store;
use crate::{json, tools};

/// Everything that a reviewer says.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub reviewer: Option<String>,
    pub statement: Statement,
    pub choices: ToolChoices,
    pub proofs: Vec<(ProofStep, String)>,
    /// The documentation was read again, although nothing has changed.
    pub renew: bool,
}

pub struct Proposal<'a> {
    pub status: MethodStatus<'a>,
    /// The definitions and instructions that the last review saw.
    pub reviewed: ToolList,
    pub input: Input,
    pub review: Review,
    precedents: Precedents,
    today: Date,
}

fn draft(
    status: &MethodStatus,
    (reviewed, precedents): (&ToolList, &Precedents),
    input: &Input,
    today: &Date,
) -> Result<Review> {
    let decisions = decide(status, &tools::index(&reviewed.tools), precedents, &input.choices);
    let decisions = decisions.map_err(|why| anyhow!("nothing was recorded: {why}"))?;
    let signature =
        Signature { by: input.reviewer.clone().unwrap_or_default(), date: today.clone() };
    Ok(record(status, input, decisions, &signature))
}

impl<'a> Proposal<'a> {
    pub fn new(store: &Store, status: MethodStatus<'a>, input: Input, today: Date) -> Result<Self> {
        let reviewed = store.reviewed_tools(status.method.slug(), &status.method.key);
        let reviewed = reviewed.map_err(|damage| {
            anyhow!("{}: {}; {}", damage.file.unwrap_or_default(), damage.message, damage.help)
        })?;
        let precedents = Precedents::of(store, &status);
        let review = draft(&status, (&reviewed, &precedents), &input, &today)?;
        Ok(Self { status, reviewed, input, review, precedents, today })
    }

    fn draft(&self, input: &Input) -> Result<Review> {
        draft(&self.status, (&self.reviewed, &self.precedents), input, &self.today)
    }

    /// Takes in a change to the input.
    pub fn revise(&mut self) -> Result<()> {
        self.review = self.draft(&self.input)?;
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
        let mut gaps = gaps(&self.review);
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

    pub fn pending_tools(&self) -> Vec<PendingTool<'a>> {
        super::pending_tools(&self.status, &tools::index(&self.reviewed.tools), &self.review.tools)
    }

    /// The definitions to keep beside the review; `None` while no tool list is on record.
    pub fn definitions(&self) -> Option<ToolList> {
        let seen = self.status.method.records.inventory.as_ref()?;
        let is_gone = |tool: &&Value| {
            let name = tools::name(tool);
            self.review.tools.contains_key(name) && !self.status.tools.contains_key(name)
        };
        let gone = self.reviewed.tools.iter().filter(is_gone);
        let mut tools: Vec<_> = seen.tools.iter().chain(gone).cloned().collect();
        tools.sort_by(|a, b| tools::name(a).cmp(tools::name(b)));
        Some(ToolList { instructions: seen.instructions.clone(), tools })
    }
}
