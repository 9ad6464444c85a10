mod flags;
mod proposal;
mod queue;
mod show;
mod show_tools;

use anyhow::{Context as _, Result, anyhow, ensure};
use serde_json::{Value, json};

pub use flags::Args;
pub use show_tools::risk_style;

use super::{Context, Exit, inputs};
use crate::model::{Mode, Review};
use crate::review::{Gap, MethodStatus, gaps};
use crate::store::{Batch, MethodEntry};
use crate::{json, text};
use proposal::Proposal;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let Some(slug) = self.slug.as_ref().filter(|_| !self.baseline) else {
            return if self.baseline {
                queue::accept_baselines(context, &self)
            } else {
                queue::list(context)
            };
        };
        let (lock, guard, out) = (context.lock()?, context.guard()?, &context.out);
        let catalog = context.load_one(&lock, slug)?;
        let entry = &catalog.entries[0];
        let methods: Vec<MethodEntry> = match self.all_methods {
            true => entry.tool_methods().collect(),
            false => vec![context.method(entry, self.method.as_ref())?],
        };
        for link in &self.evidence {
            guard.parse(link).with_context(|| format!("`--evidence {link}` is refused"))?;
        }

        let propose = |method| {
            Proposal::new(
                &lock,
                MethodStatus::of(method),
                self.statement(),
                self.choices(),
                context.today(),
            )
        };
        let mut proposals = methods.into_iter().map(propose).collect::<Result<Vec<_>>>()?;
        let tools: Vec<_> =
            proposals.iter().flat_map(|p| p.review.tools.keys()).map(String::as_str).collect();
        self.choices().require_matches(&tools).map_err(|why| anyhow!(why))?;

        let digest = subject_digest(&proposals);
        if let Some(expected) = &self.expect {
            ensure!(
                *expected == digest,
                "nothing was recorded: what awaits review is not what `--expect` names; look again with `catalog review {slug}`"
            );
        }
        proposals.retain(|proposal| self.renew || proposal.is_news());
        if proposals.is_empty() {
            out.line(format!("Nothing has changed since the last review of {slug}."));
            out.json(|| json!({"digest": digest, "recorded": false, "reviews": []}));
            return Ok(Exit::Fine);
        }

        proposals.iter().for_each(|proposal| show::proposal(out, proposal, self.full));
        out.line(format!("To record exactly this from a script: --yes --expect {digest}"));
        let settled = settle(context, &mut proposals);
        let recorded = settled.and_then(|()| {
            let mut batch = Batch::default();
            proposals.iter().try_for_each(|proposal| proposal.write(&mut batch))?;
            lock.commit(batch)
        });
        out.json(|| {
            let reviews: Value = proposals.iter().map(Proposal::to_json).collect();
            json!({"digest": digest, "recorded": recorded.is_ok(), "reviews": reviews})
        });
        recorded?;
        for Proposal { status, review, .. } in &proposals {
            let reviewer = review.reviewer.as_deref().unwrap_or_default();
            out.line(format!("Recorded the review of {} by {reviewer}.", status.method));
        }
        out.line("Next: `catalog generate && catalog check`.");
        Ok(Exit::Fine)
    }
}

fn subject_digest(proposals: &[Proposal]) -> String {
    json::digest(&proposals.iter().map(|proposal| proposal.review.subject_digest()).collect())
}

/// Gets what is still missing, the decisions on the tools, and the reviewer's consent.
fn settle(context: &Context, proposals: &mut [Proposal]) -> Result<()> {
    let out = &context.out;
    for proposal in proposals.iter_mut() {
        let wanted = gaps(&proposal.review)
            .into_iter()
            .map(|gap| format!("`--{}` ({})", gap.key(), gap.wanted()));
        let wanted = text::listed(wanted, usize::MAX);
        ensure!(
            wanted.is_empty() || out.can_ask(),
            "the review of {} needs {wanted}",
            proposal.status.method
        );
        while let Some(gap) = gaps(&proposal.review).first().copied() {
            fill(context, proposal, gap)?;
            if gaps(&proposal.review).contains(&gap) {
                out.warn("that is too short");
            }
        }
        if out.can_ask() && !out.agreed {
            decide_tools(context, proposal)?;
        }
    }
    let Review { reviewer, .. } = &proposals[0].review;
    out.confirm(&format!("Record this review as {}?", reviewer.as_deref().unwrap_or_default()))
}

fn fill(context: &Context, proposal: &mut Proposal, gap: Gap) -> Result<()> {
    let (question, guard) = (format!("Give {}", gap.wanted()), context.guard()?);
    let answer = context.out.ask(&question, |text| match gap {
        Gap::Evidence => {
            guard.parse(text).map_err(|refusal| refusal.to_string()).and(inputs::words(text))
        }
        _ => inputs::words(text),
    })?;
    let statement = &mut proposal.statement;
    match gap {
        Gap::Reviewer => statement.reviewer = Some(answer),
        Gap::Actions => statement.actions = Some(answer),
        Gap::Evidence => statement.evidence = vec![answer],
        Gap::Reason => statement.reason = Some(answer),
    }
    proposal.revise()
}

fn decide_tools(context: &Context, proposal: &mut Proposal) -> Result<()> {
    let (out, pending) = (&context.out, proposal.pending_tools());
    let ways = ["Accept them at the modes shown", "Decide tool by tool"].map(str::to_owned);
    if pending.is_empty() || out.choose(&text::count(pending.len(), "tool"), &ways)? == 0 {
        return Ok(());
    }
    let mut chosen = Vec::new();
    for tool in &pending {
        let decision = &proposal.review.tools[tool.name];
        show_tools::one(out, tool, decision);
        let mut modes = vec![Mode::Allow, Mode::Ask, Mode::Deny];
        modes.retain(|mode| {
            *mode != decision.mode && !(*mode == Mode::Allow && decision.needs_a_person())
        });
        modes.insert(0, decision.mode);
        let options = modes.iter().map(|mode| match mode {
            Mode::Deny => "Reject: deny".to_owned(),
            mode => format!("Accept: {mode}"),
        });
        chosen.push((
            tool.name.to_owned(),
            modes[out.choose(tool.name, &options.collect::<Vec<_>>())?],
        ));
    }
    proposal.choices.modes.extend(chosen);
    proposal.revise()
}
