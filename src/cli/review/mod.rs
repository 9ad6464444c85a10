mod flags;
mod json;
mod queue;
mod show;
mod show_tools;

use anyhow::{Context as _, Result, anyhow, ensure};

pub use flags::Args;
pub use show_tools::risk_style;

use super::{Context, Exit, generate, inputs};
use crate::model::{Mode, Slug};
use crate::render::stored;
use crate::review::{Gap, MethodStatus, Objection, Proposal, Selector};
use crate::store::{Batch, Lock, MethodEntry, Store};
use crate::{git, text};

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match &self.slug {
            _ if self.baseline => queue::accept_baselines(context, &self),
            None => queue::list(context),
            Some(slug) => self.review(context, slug),
        }
    }

    /// Never the name on the last review, which is somebody's who may not be here.
    fn reviewer(&self, store: &Store) -> Option<String> {
        self.reviewer.clone().or_else(|| inputs::words(&git::user_name(store.root())?).ok())
    }

    fn review(&self, context: &Context, slug: &Slug) -> Result<Exit> {
        let (lock, guard, out) = (context.lock()?, context.guard()?, &context.out);
        let catalog = context.load_one(&lock, slug)?;
        let entry = &catalog.entries[0];
        let methods: Vec<MethodEntry> = match self.all_methods {
            true => entry.tool_methods().collect(),
            false => vec![context.method(entry, self.method.as_ref())?],
        };
        let input = self.recording.input(self.reviewer(&lock));
        for link in &input.statement.evidence {
            guard.parse(link).with_context(|| format!("`--evidence {link}` is refused"))?;
        }

        let propose =
            |method| Proposal::new(&lock, MethodStatus::of(method), input.clone(), context.today());
        let mut proposals = methods.into_iter().map(propose).collect::<Result<Vec<_>>>()?;
        let tools: Vec<_> =
            proposals.iter().flat_map(|p| p.review.tools.keys()).map(String::as_str).collect();
        input.choices.validate(&tools).map_err(|why| anyhow!(why))?;

        let digest = Proposal::digest(&proposals);
        if let Some(expected) = &self.recording.expect {
            ensure!(
                Proposal::were_shown_as(&proposals, expected)?,
                "nothing was recorded: what would be recorded is not what `--expect` names; give the same flags as when it was shown, or look again with `catalog review {slug}`"
            );
        }
        let lacks_tools = |p: &&Proposal| p.status.objections.contains(&Objection::ToolListGone);
        if let Some(stuck) = proposals.iter().filter(lacks_tools).find(|p| !p.is_news()) {
            let method = stuck.status.method;
            let (refresh, review) = (method.command("refresh"), method.command("review"));
            return Err(Exit::Findings.because(format!(
                "the tool list of {method} is gone; `{refresh}` lists it again, and `{review} --prune` forgets its decisions"
            )));
        }
        proposals.retain(Proposal::is_news);
        if proposals.is_empty() {
            out.line(format!("Nothing has changed since the last review of {slug}."));
            out.json(|| json::Reviewed { digest: &digest, recorded: false, reviews: Vec::new() });
            return Ok(Exit::Fine);
        }

        proposals.iter().for_each(|proposal| show::proposal(out, proposal, self.recording.full));
        out.line(format!("To record exactly this from a script: --yes --expect {digest}"));
        let recorded = settle(context, &mut proposals).and_then(|()| write(&lock, &proposals));
        out.json(|| json::Reviewed {
            digest: &digest,
            recorded: recorded.is_ok(),
            reviews: proposals.iter().map(json::Review::of).collect(),
        });
        recorded?;
        generate::after_change(context, &lock, [slug])?;
        for Proposal { status, input, .. } in &proposals {
            let reviewer = input.reviewer.as_deref().unwrap_or_default();
            out.line(format!("Recorded the review of {} by {reviewer}.", status.method));
        }
        out.line("Next: `catalog check`.");
        Ok(Exit::Fine)
    }
}

/// The review goes last: until it lands, the old one stands.
fn write(lock: &Lock, proposals: &[Proposal]) -> Result<()> {
    let mut batch = Batch::default();
    for proposal in proposals {
        let (slug, key) = (proposal.status.method.slug(), &proposal.status.method.key);
        if let Some(definitions) = proposal.definitions() {
            stored::reviewed_tools(&mut batch, slug, key, &definitions)?;
        }
        if let Some(list) = crate::review::list_with_origin(proposal.status.method) {
            stored::inventory(&mut batch, slug, key, &list)?;
        }
        stored::review(&mut batch, slug, key, &proposal.review)?;
    }
    lock.commit(batch)
}

/// Gets what is still missing, the decisions on the tools, and the reviewer's consent.
fn settle(context: &Context, proposals: &mut [Proposal]) -> Result<()> {
    let (out, mut reviewer) = (&context.out, None);
    for proposal in proposals.iter_mut() {
        if proposal.input.reviewer.is_none() {
            proposal.input.reviewer = reviewer;
            proposal.revise()?;
        }
        let gaps = proposal.gaps().into_iter();
        let wanted = gaps.map(|gap| format!("`--{}` ({})", gap.key(), gap.wanted()));
        let wanted = text::listed(wanted, usize::MAX);
        ensure!(
            wanted.is_empty() || out.can_ask(),
            "the review of {} needs {wanted}",
            proposal.status.method
        );
        while let Some(gap) = proposal.gaps().first().copied() {
            fill(context, proposal, gap)?;
            if proposal.gaps().contains(&gap) {
                out.warn("that is too short");
            }
        }
        if out.can_ask() && !out.agreed {
            decide_tools(context, proposal)?;
        }
        reviewer = proposal.input.reviewer.clone();
    }
    out.confirm(&format!("Record this review as {}?", reviewer.unwrap_or_default()))
}

fn fill(context: &Context, proposal: &mut Proposal, gap: Gap) -> Result<()> {
    let (question, guard) = (format!("Give {}", gap.wanted()), context.guard()?);
    let answer = context.out.ask(&question, |text| match gap {
        Gap::Evidence => {
            guard.parse(text).map_err(|refusal| refusal.to_string()).and(inputs::link(text))
        }
        _ => inputs::words(text),
    })?;
    let statement = &mut proposal.input.statement;
    match gap {
        Gap::Reviewer => proposal.input.reviewer = Some(answer),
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
            Selector::Name(tool.name.to_owned()),
            modes[out.choose(tool.name, &options.collect::<Vec<_>>())?],
        ));
    }
    let modes = &mut proposal.input.choices.modes;
    modes.retain(|(flagged, _)| !chosen.iter().any(|(picked, _)| picked == flagged));
    modes.extend(chosen);
    proposal.revise()
}
