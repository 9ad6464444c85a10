//! What a reviewer is asked at a terminal.

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use super::editor::Draft;
use super::show;
use crate::cli::changes::Depth;
use crate::cli::{Context, inputs};
use crate::model::{Capability, Policy};
use crate::review::{Gap, Input, Proposal};
use crate::text;

/// Gets what the reviews must still say. One answer serves every method that lacks it.
pub fn fill_gaps(context: &Context, proposals: &mut [Proposal]) -> Result<()> {
    let out = &context.out;
    let Some(lacking) = proposals.iter().find(|proposal| !proposal.gaps().is_empty()) else {
        return Ok(());
    };
    let wanted = lacking.gaps().into_iter().map(|gap| format!("`--{gap}` ({})", gap.wanted()));
    let wanted = text::listed(wanted, usize::MAX);
    ensure!(out.can_ask(), "the review of {} needs {wanted}", lacking.status.method);

    let is_stated_here = proposals.iter().any(|proposal| proposal.gaps().contains(&Gap::Actions));
    while let Some(gap) = proposals.iter().flat_map(Proposal::gaps).next() {
        let question = format!("Give {}", gap.wanted());
        let answers = match gap {
            Gap::Evidence => evidence(context, &question)?,
            _ => vec![out.ask(&question, inputs::words)?],
        };
        say(
            proposals,
            |proposal| proposal.gaps().contains(&gap),
            |input| {
                let answer = answers.first().cloned();
                match gap {
                    Gap::Reviewer => input.reviewer = answer,
                    Gap::Actions => input.statement.actions = answer,
                    Gap::Evidence => input.statement.evidence = answers.clone(),
                    Gap::Reason => input.statement.reason = answer,
                }
            },
        )?;
        if proposals.iter().any(|proposal| proposal.gaps().contains(&gap)) {
            out.warn("that is too short");
        }
    }
    if is_stated_here {
        optional_parts(context, proposals)?;
        show::statements(out, proposals);
    }
    Ok(())
}

fn say(
    proposals: &mut [Proposal],
    is_concerned: impl Fn(&Proposal) -> bool,
    answer: impl Fn(&mut Input),
) -> Result<()> {
    proposals.iter_mut().filter(|proposal| is_concerned(proposal)).try_for_each(|proposal| {
        answer(&mut proposal.input);
        proposal.revise()
    })
}

/// Links, on one line or on several, until a blank one.
fn evidence(context: &Context, question: &str) -> Result<Vec<String>> {
    let guard = context.guard()?;
    let links = |text: &str| -> Result<Vec<String>, String> {
        let words = text.split_whitespace().map(|word| word.trim_end_matches([',', ';']));
        let link = |url| guard.parse(url).map_err(|why| why.to_string()).and(inputs::link(url));
        words.filter(|word| !word.is_empty()).map(link).collect()
    };
    let mut all = context.out.ask(question, |text| links(&inputs::words(text)?))?;
    loop {
        match context.out.ask("Another link, or Enter to go on", links)? {
            more if more.is_empty() => return Ok(all),
            more => all.extend(more),
        }
    }
}

/// The parts of a statement that have a cautious default, unless a flag gave them.
fn optional_parts(context: &Context, proposals: &mut [Proposal]) -> Result<()> {
    let (out, given) = (&context.out, proposals[0].input.statement.clone());
    let is_first = |proposal: &Proposal| proposal.status.review.is_none();
    let has_key = |p: &Proposal| is_first(p) && p.review.policy == Policy::ProviderKey;
    let optional = |question| {
        out.ask(question, |text| inputs::prose(text).map(|t| Some(t).filter(|t| !t.is_empty())))
    };
    if given.capability.is_none() {
        let known = text::listed(Capability::value_variants(), usize::MAX);
        let question = format!("Capability ({known}), or Enter for the one shown");
        let capability = out.ask(&question, |text| {
            let parse =
                || Capability::from_str(text, true).map_err(|_| format!("write one of {known}"));
            (!text.is_empty()).then(parse).transpose()
        })?;
        say(proposals, is_first, |input| input.statement.capability = capability)?;
    }
    if given.key_permissions.is_none() && proposals.iter().any(has_key) {
        let permits = optional("What a key permits, or Enter to assume everything")?;
        say(proposals, has_key, |input| input.statement.key_permissions = permits.clone())?;
    }
    if given.evidence_limit.is_none() {
        let limit = optional("What the evidence does not show, or Enter for nothing")?;
        say(proposals, is_first, |input| input.statement.evidence_limit = limit.clone())?;
    }
    Ok(())
}

enum Step {
    Edit,
    Record,
    ShowAll,
    Leave,
}

/// Lets the reviewer edit the plan and see the result, until they consent or leave.
pub fn decide(context: &Context, proposals: &mut [Proposal], draft: &Draft) -> Result<()> {
    let (out, name) = (&context.out, proposals[0].input.reviewer.clone().unwrap_or_default());
    if draft.unfinished().is_some() {
        out.note("You left a plan unfinished. It is not applied above, and editing resumes it.");
    }
    // After a mistake, what is on the screen is not what the reviewer meant.
    let mut can_record = true;
    loop {
        let question = match can_record {
            true => {
                format!("Record this review as {name}? [y]es, [E]dit the plan, [s]how all, [n]o")
            }
            false => "[E]dit the plan again, or [n]o to leave".to_owned(),
        };
        let step = out.ask(&question, |answer| match answer.to_lowercase().as_str() {
            "" | "e" | "edit" => Ok(Step::Edit),
            "y" | "yes" if can_record => Ok(Step::Record),
            "s" | "show" | "show all" => Ok(Step::ShowAll),
            "n" | "no" | "q" => Ok(Step::Leave),
            _ => Err("answer with one of the letters in brackets"),
        })?;
        match (step, draft.unfinished()) {
            (Step::Record, _) => return Ok(()),
            (Step::ShowAll, _) => show::proposals(out, proposals, Depth::Full),
            (Step::Leave, None) => bail!("nothing was changed"),
            (Step::Leave, Some(path)) => {
                bail!(
                    "nothing was changed; the same command resumes the plan in {}",
                    path.display()
                )
            }
            (Step::Edit, _) => {
                let edited = draft.edit(proposals);
                can_record = edited.is_ok() || draft.unfinished().is_none();
                match edited {
                    Ok(()) => show::decisions(out, proposals),
                    Err(error) => out.warn(format!("{error:#}")),
                }
            }
        }
    }
}
