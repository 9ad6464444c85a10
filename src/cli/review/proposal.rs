//! The review that would be recorded, kept in step with what the reviewer has said so far.

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use crate::model::{Date, Review, ToolList};
use crate::render::stored;
use crate::review::{self, MethodStatus, PendingTool, Statement, ToolChoices};
use crate::store::{Batch, Store};
use crate::tools;

pub struct Proposal<'a> {
    pub status: MethodStatus<'a>,
    /// The definitions and instructions that the last review saw.
    pub reviewed: ToolList,
    pub statement: Statement,
    pub choices: ToolChoices,
    today: Date,
    pub review: Review,
}

fn draft(
    status: &MethodStatus,
    reviewed: &ToolList,
    statement: &Statement,
    choices: &ToolChoices,
    today: &Date,
) -> Result<Review> {
    let decisions = review::decide(status, &tools::index(&reviewed.tools), choices);
    let decisions = decisions.map_err(|why| anyhow!("nothing was recorded: {why}"))?;
    Ok(review::record(status, statement.clone(), decisions, today))
}

impl<'a> Proposal<'a> {
    pub fn new(
        store: &Store,
        status: MethodStatus<'a>,
        statement: Statement,
        choices: ToolChoices,
        today: Date,
    ) -> Result<Self> {
        let reviewed =
            store.reviewed_tools(status.method.slug(), &status.method.key).map_err(|damage| {
                anyhow!("{}: {}; {}", damage.file.unwrap_or_default(), damage.message, damage.help)
            })?;
        let review = draft(&status, &reviewed, &statement, &choices, &today)?;
        Ok(Self { status, reviewed, statement, choices, today, review })
    }

    /// Takes in a change to the statement or the choices.
    pub fn revise(&mut self) -> Result<()> {
        self.review =
            draft(&self.status, &self.reviewed, &self.statement, &self.choices, &self.today)?;
        Ok(())
    }

    /// Whether recording it would say anything new. A name on an imported review would.
    pub fn is_news(&self) -> bool {
        self.status.review.is_none_or(|last| {
            !self.status.holds()
                || !last.says_the_same_as(&self.review)
                || (last.reviewer.is_none() && self.review.reviewer.is_some())
        })
    }

    pub fn pending_tools(&self) -> Vec<PendingTool<'a>> {
        review::pending_tools(&self.status, &tools::index(&self.reviewed.tools), &self.review.tools)
    }

    /// The review goes last: until it lands, the old one stands.
    pub fn write(&self, batch: &mut Batch) -> Result<()> {
        let method = self.status.method;
        let (slug, key) = (method.slug(), &method.key);
        if let Some(seen) = &method.records.inventory {
            let is_gone = |tool: &&Value| {
                let name = tools::name(tool);
                self.review.tools.contains_key(name) && !self.status.tools.contains_key(name)
            };
            let mut tools: Vec<_> = seen
                .tools
                .iter()
                .chain(self.reviewed.tools.iter().filter(is_gone))
                .cloned()
                .collect();
            tools.sort_by(|a, b| tools::name(a).cmp(tools::name(b)));
            stored::reviewed_tools(
                batch,
                slug,
                key,
                &ToolList { instructions: seen.instructions.clone(), tools },
            )?;
        }
        stored::review(batch, slug, key, &self.review);
        Ok(())
    }

    pub fn to_json(&self) -> Value {
        let tools = self.pending_tools().into_iter().map(|tool| {
            let decision = &self.review.tools[tool.name];
            let concerns = tool
                .concerns
                .iter()
                .map(|c| json!({"kind": c.kind.to_string(), "place": c.place, "text": c.excerpt}));
            json!({
                "name": tool.name,
                "weight": tool.weight,
                "risk": decision.risk,
                "mode": decision.mode,
                "changes": tool.changes,
                "concerns": concerns.collect::<Value>(),
                "defect": tool.defect,
            })
        });
        json!({
            "provider": self.status.method.slug(),
            "method": self.status.method.key,
            "awaiting": self.status.awaiting(),
            "covers": self.review.covers,
            "scopes": self.review.scopes,
            "tools": tools.collect::<Value>(),
        })
    }
}
