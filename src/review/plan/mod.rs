//! The decisions on tools as a text that a reviewer edits, in the manner of `git rebase -i`.
//!
//! A line names one tool exactly, and only a line that differs from the proposal is a choice. So
//! a plan that is saved unchanged, or with lines deleted, decides nothing.

mod read;
mod write;

use anyhow::{Result, anyhow, ensure};

pub use write::text;

use super::{Choice, Proposal};
use crate::json;
use crate::model::{Condition, Mode, ToolReview};
use read::{Line, Said};

/// Who wins where a flag and a line disagree about a tool.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The plan was opened with the flags applied, so an edit is the later word.
    Editor,
    /// Both were given at once, so neither.
    File,
}

/// Names the definitions that a plan was written for.
fn definitions_digest(proposals: &[Proposal]) -> String {
    let tools = proposals.iter().flat_map(|proposal| &proposal.status.tools);
    json::digest(&tools.map(|(_, tool)| tool.fingerprint.as_str()).collect())
}

/// Makes the choices of `plan`. After an error, the proposals are as they were.
pub fn apply(proposals: &mut [Proposal], plan: &str, origin: Origin) -> Result<()> {
    let lines = read::lines(plan, proposals)?;
    ensure!(!lines.is_empty(), "it decides no tool");
    let mut revised = Vec::new();
    for proposal in proposals.iter() {
        let mut input = proposal.input.clone();
        let mut own: Vec<_> = lines.iter().filter(|line| line.is_for(proposal)).collect();
        own.sort_by_key(|line| &line.tool);
        for lines in own.chunk_by(|a, b| a.tool == b.tool) {
            let (name, at) = (&lines[0].tool, lines[0].number);
            let chosen = choices(lines, &proposal.review.tools[name])?;
            let contradicted = input.choices.overrule(name, chosen);
            let may_stand = origin == Origin::Editor || contradicted.is_empty();
            ensure!(may_stand, "line {at}: a flag says otherwise about `{name}`");
        }
        let review = proposal.draft(&input).map_err(|refusal| {
            match own.iter().find(|line| line.tool == refusal.tool) {
                Some(line) => anyhow!("line {}: {refusal}", line.number),
                None => anyhow!(refusal),
            }
        })?;
        revised.push((input, review));
    }
    for (proposal, revised) in proposals.iter_mut().zip(revised) {
        (proposal.input, proposal.review) = revised;
    }
    Ok(())
}

/// What the lines about one tool say that `now` does not.
fn choices(lines: &[&Line], now: &ToolReview) -> Result<Vec<Choice>> {
    let (mut wanted, mut decided_at) = (now.clone(), None);
    let (mut run_when, mut deny_when) = (Vec::new(), Vec::new());
    for Line { number, tool, said, .. } in lines {
        match said {
            Said::Decision { mode, risk, marks } => {
                if let Some(first) = decided_at.replace(number) {
                    return Err(anyhow!("line {number}: line {first} already decides `{tool}`"));
                }
                (wanted.mode, wanted.risk) = (*mode, risk.unwrap_or(now.risk));
                wanted.marks = marks.clone().unwrap_or(wanted.marks);
            }
            Said::RunWhen(condition) => run_when.push(condition.clone()),
            Said::DenyWhen(condition) => deny_when.push(condition.clone()),
        }
    }
    let repeats = |said: &[Option<Condition>], known: &[Condition]| {
        said.is_empty() || said.iter().map(Option::as_ref).eq(known.iter().map(Some))
    };
    for said in [&run_when, &deny_when] {
        let (at, tool) = (lines[0].number, &lines[0].tool);
        let is_torn = said.len() > 1 && said.contains(&None);
        ensure!(!is_torn, "line {at}: `{tool}` has both a condition and `never`");
    }
    let same_run_when = repeats(&run_when, &now.run_when);
    if wanted == *now && same_run_when && repeats(&deny_when, &now.deny_when) {
        return Ok(Vec::new());
    }
    // Conditions that were left standing under another mode go with the old one.
    run_when.retain(|_| wanted.mode == Mode::Ask || !same_run_when);
    let mut chosen = Vec::from_iter(decided_at.map(|_| Choice::Mode(wanted.mode)));
    chosen.extend((wanted.risk != now.risk).then_some(Choice::Risk(wanted.risk)));
    chosen.extend(wanted.marks.difference(&now.marks).copied().map(Choice::Mark));
    chosen.extend(now.marks.difference(&wanted.marks).copied().map(Choice::Unmark));
    chosen.extend(run_when.into_iter().map(Choice::RunWhen));
    chosen.extend(deny_when.into_iter().map(Choice::DenyWhen));
    Ok(chosen)
}
