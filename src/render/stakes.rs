//! What a method puts at stake, as the audit's summary says it.

use crate::model::{Mark, Risk, Tier};
use crate::review::{MethodStatus, Standing};
use crate::text;
use crate::tools::risk::vocabulary::{is_noun, words};

/// Words that make a scope worth a look, unless it also says that it only reads.
const GRAVE_SCOPES: &str = "delete destroy admin manage send publish payment payout transfer refund execute deploy all full";

const GRAVE_ACTS: &str =
    "delete deletion send publish publishing payment payout refund execute deploy deployment sql";

/// The tools that can run and that delete, spend, send and execute, in that order. Each comes with
/// whether that is only suggested.
pub type Stakes<'a> = [Vec<(&'a str, bool)>; 4];

pub fn of<'a>(tools: &[Standing<'a>]) -> Stakes<'a> {
    let running = || tools.iter().filter(|tool| tool.can_run());
    let marked = |marks: &[Mark]| {
        let tools = running().filter(|tool| marks.iter().any(|mark| tool.has(*mark)));
        tools.map(|tool| (tool.name, !marks.iter().any(|mark| tool.marks.contains(mark)))).collect()
    };
    let destructive = running().filter(|tool| tool.decision.risk == Risk::Destructive);
    [
        destructive.map(|tool| (tool.name, false)).collect(),
        marked(&[Mark::Money, Mark::Billable]),
        marked(&[Mark::Outbound]),
        marked(&[Mark::Executes]),
    ]
}

/// The sign that more is at stake than the reviewed tools show, if there is one.
pub fn unknown(status: &MethodStatus, tools: &[Standing]) -> Option<String> {
    if status.knows_its_tools() {
        let waiting = tools.iter().filter(|tool| tool.mode.is_none() && tool.is_grave());
        let waiting = text::listed(waiting.map(|tool| tool.name), 8);
        return (!waiting.is_empty()).then(|| format!("unreviewed: {waiting}"));
    }
    let is_grave = |scope: &&String| {
        let has = |list| words(scope).iter().any(|word| is_noun(word, list));
        has(GRAVE_SCOPES) && !has("read readonly view")
    };
    let scopes = text::listed(status.method.scopes().iter().filter(is_grave), 8);
    let actions = words(status.review.map_or("", |review| &review.actions));
    let act = actions.iter().find(|word| is_noun(word, GRAVE_ACTS));
    let signs = [
        (status.method.risk_tier == Tier::S4).then(|| "its tier".to_owned()),
        (!scopes.is_empty()).then(|| format!("it requests {scopes}")),
        act.map(|act| format!("its review says \"{act}\"")),
    ];
    let signs: Vec<_> = signs.into_iter().flatten().collect();
    (!signs.is_empty()).then(|| signs.join("; "))
}
