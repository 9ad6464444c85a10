//! `review --all`: every provider that waits, one after another.

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::editor::Draft;
use super::{Args, json, show, write};
use crate::cli::changes::Depth;
use crate::cli::{Context, Exit, generate, inputs};
use crate::review::{Gap, Input, MethodStatus, Proposal, Statement};
use crate::store::{Entry, Lock, MethodEntry};
use crate::text;

#[derive(Serialize)]
struct ReviewedAll<'a> {
    #[serde(flatten)]
    reviewed: json::Reviewed<'a>,
    /// Why each method that still waits was not reviewed.
    left: &'a [String],
}

impl Args {
    pub(super) fn review_all(&self, context: &Context) -> Result<Exit> {
        let (lock, out) = (context.lock()?, &context.out);
        let waits = |method: MethodEntry| !MethodStatus::of(method).awaiting().is_empty();
        let catalog =
            lock.open().load_where(|entry| entry.is_masked || entry.tool_methods().any(waits));
        context.settings(&lock)?;
        let mut input = self.input(context, &lock)?;
        let is_guided = out.can_ask() && !out.agreed && self.recording.expect.is_none();
        if input.reviewer.is_none() && out.can_ask() {
            input.reviewer = Some(out.ask("Who is reviewing", inputs::words)?);
        }

        let unusable =
            catalog.entries.iter().filter(|entry| entry.is_masked).map(|entry| &entry.slug);
        let unusable = catalog.broken.iter().chain(unusable);
        let mut left: Vec<_> = unusable
            .map(|slug| format!("{slug} cannot be used; `catalog check {slug}` says why"))
            .collect();
        let mut proposals = Vec::new();
        for entry in catalog.entries.iter().filter(|entry| !entry.is_masked) {
            match propose(context, &lock, entry, &input) {
                Ok(own) => proposals.extend(own),
                Err(why) => left.push(format!("{}: {why:#}", entry.slug)),
            }
        }
        let tools: Vec<_> =
            proposals.iter().flat_map(|p| p.review.tools.keys()).map(String::as_str).collect();
        input.choices.validate(&tools).map_err(|why| anyhow!(why))?;
        proposals.retain(|proposal| {
            let obstacle = obstacle(proposal, is_guided);
            left.extend(obstacle.clone());
            obstacle.is_none()
        });

        let digest = Proposal::digest(&proposals);
        if let Some(expected) = &self.recording.expect {
            ensure!(
                Proposal::were_shown_as(&proposals, expected)?,
                "nothing was recorded: what would be recorded is not what `--expect` names; look again with `catalog review --all`"
            );
        }
        let recorded = match is_guided {
            _ if proposals.is_empty() => Ok(Vec::new()),
            true => self.one_by_one(context, &lock, &mut proposals, &mut left),
            false => self.all_at_once(context, &lock, &proposals, &digest),
        };
        out.json(|| ReviewedAll {
            reviewed: json::Reviewed {
                digest: &digest,
                recorded: recorded.as_ref().is_ok_and(|methods| !methods.is_empty()),
                reviews: proposals.iter().map(json::Review::of).collect(),
            },
            left: &left,
        });
        left.iter().for_each(|why| out.warn(why));
        match recorded? {
            none if none.is_empty() && left.is_empty() => out.line("Nothing awaits review."),
            none if none.is_empty() => out.line("Nothing was recorded."),
            methods => out.line(format!("Recorded the review of {}.", text::listed(methods, 50))),
        }
        Ok(Exit::failing_if(!left.is_empty()))
    }

    /// The methods that were recorded.
    fn all_at_once(
        &self,
        context: &Context,
        lock: &Lock,
        proposals: &[Proposal],
        digest: &str,
    ) -> Result<Vec<String>> {
        let out = &context.out;
        for own in proposals.chunk_by(is_same_provider) {
            show::proposals(out, own, Depth::of(out, self.recording.full));
        }
        out.line(format!("To record exactly this from a script: --yes --expect {digest}"));
        let reviewer = proposals.first().and_then(|proposal| proposal.input.reviewer.as_ref());
        let reviewer = reviewer.ok_or_else(|| anyhow!("a review needs `--reviewer`"))?;
        out.confirm(&format!("Record these reviews as {reviewer}?"))?;
        record(context, lock, proposals)
    }

    /// A provider that the reviewer turns down is left for later.
    fn one_by_one(
        &self,
        context: &Context,
        lock: &Lock,
        proposals: &mut [Proposal],
        left: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let mut recorded = Vec::new();
        for own in proposals.chunk_by_mut(is_same_provider) {
            show::proposals(&context.out, own, Depth::of(&context.out, self.recording.full));
            let mut draft = None;
            match self.settle(context, lock, own, &mut draft) {
                Ok(()) => {
                    recorded.extend(record(context, lock, own)?);
                    draft.into_iter().for_each(Draft::discard);
                }
                Err(why) => left.push(format!("{}: {why:#}", own[0].status.method.slug())),
            }
        }
        Ok(recorded)
    }
}

fn is_same_provider(a: &Proposal, b: &Proposal) -> bool {
    a.status.method.slug() == b.status.method.slug()
}

/// One statement for many providers is for those that lack one, and replaces nobody's.
fn propose<'a>(
    context: &Context,
    lock: &Lock,
    entry: &'a Entry,
    input: &Input,
) -> Result<Vec<Proposal<'a>>> {
    let waiting = entry.tool_methods().map(MethodStatus::of).filter(|s| !s.awaiting().is_empty());
    let propose = |status| {
        let unstated = Input { statement: Statement::default(), ..input.clone() };
        let mut proposal = Proposal::new(lock, status, unstated, context.today())?;
        let (gaps, given) = (proposal.gaps(), input.statement.clone());
        proposal.input.statement = match proposal.status.review {
            None => {
                Statement { reason: given.reason.filter(|_| gaps.contains(&Gap::Reason)), ..given }
            }
            Some(_) => Statement {
                actions: given.actions.filter(|_| gaps.contains(&Gap::Actions)),
                evidence: if gaps.contains(&Gap::Evidence) { given.evidence } else { Vec::new() },
                reason: given.reason.filter(|_| gaps.contains(&Gap::Reason)),
                ..Statement::default()
            },
        };
        proposal.revise()?;
        Ok(proposal)
    };
    waiting.map(propose).collect()
}

/// Why a method needs a command of its own. At a terminal, what is missing is asked for.
fn obstacle(proposal: &Proposal, is_guided: bool) -> Option<String> {
    let method = proposal.status.method;
    let gaps = proposal.gaps().into_iter().filter(|gap| *gap != Gap::Reviewer && !is_guided);
    let flags: String = gaps.map(|gap| format!(" --{} …", gap.key())).collect();
    let unlisted =
        if method.records.inventory.is_none() { ", whose tools were never listed," } else { "" };
    match (proposal.is_news(), flags.is_empty()) {
        (true, true) => None,
        (true, false) => {
            Some(format!("{method}{unlisted} needs `{}{flags}`", method.command("review")))
        }
        (false, _) => Some(format!("{method} needs `{}`", method.command("review"))),
    }
}

fn record(context: &Context, lock: &Lock, proposals: &[Proposal]) -> Result<Vec<String>> {
    write(lock, proposals)?;
    generate::after_change(context, lock, proposals.iter().map(|p| p.status.method.slug()))?;
    Ok(proposals.iter().map(|proposal| proposal.status.method.to_string()).collect())
}
