//! Prints a report of changes, on a terminal or as JSON.

use serde::Serialize;

use super::Console;
use super::console::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::change::{Attention, Effect, Entry, Line, Outline, Report, Words};
use crate::model::{MethodKey, Mode, Risk, Slug};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Folded,
    Full,
}

impl Depth {
    /// A long report would scroll its own lead off a screen. A log or a pager is read from the top,
    /// and cannot be asked for more.
    pub fn of(out: &Console, is_asked_for_all: bool) -> Self {
        if is_asked_for_all || !out.is_screen { Self::Full } else { Self::Folded }
    }
}

/// Whether each entry says whose it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Owners {
    Named,
    Implied,
}

pub fn show(out: &Console, outline: &Outline, owners: Owners, depth: Depth) {
    let unfolded = outline.folded.iter().filter(|_| depth == Depth::Full);
    for section in outline.open.iter().chain(unfolded) {
        out.heading(&section.title);
        section.entries.iter().for_each(|one| entry(out, one, owners));
    }
    if depth == Depth::Folded && !outline.folded.is_empty() {
        let titles: Vec<_> =
            outline.folded.iter().map(|folded| folded.title.to_lowercase()).collect();
        out.line("");
        out.wrapped(0, &[(DIM, &format!("`--full` unfolds: {}.", titles.join("; ")))]);
    }
}

pub fn entry(out: &Console, entry: &Entry, owners: Owners) {
    let owner = entry.owner().filter(|_| owners == Owners::Named);
    let subjects = Some(entry.subjects(str::to_owned)).filter(|subjects| !subjects.is_empty());
    let who = owner.into_iter().chain(subjects).collect::<Vec<_>>().join(" ");
    let is_flagged = entry.item.attention == Attention::Flagged;
    let heading = [
        (YELLOW.bold(), if is_flagged { "! " } else { "  " }),
        (BOLD, &who),
        (PLAIN, if who.is_empty() { "" } else { ": " }),
        (PLAIN, &entry.event(str::to_owned)),
    ];
    out.wrapped(4, &heading);
    entry.lines.iter().for_each(|one| line(out, one));
    entry.why().iter().for_each(|why| out.wrapped(6, &[(YELLOW, &format!("    why: {why}"))]));
}

/// A server's text stands behind a sign, so that none of it passes for ours.
fn line(out: &Console, line: &Line) {
    let label = if line.label.is_empty() { String::new() } else { format!("{}: ", line.label) };
    let (sign, pieces) = match line.words.as_slice() {
        [] => return,
        [Words::Added(text)] => ("    + ", vec![(GREEN, text.clone())]),
        [Words::Removed(text)] => ("    - ", vec![(RED, text.clone())]),
        pieces => {
            let styled = pieces.iter().enumerate().map(|(index, piece)| {
                let style = match piece {
                    Words::Same(_) => PLAIN,
                    Words::Removed(_) => RED,
                    Words::Added(_) => GREEN,
                };
                (style, format!("{}{piece}", if index == 0 { "" } else { " " }))
            });
            ("    ~ ", styled.collect())
        }
    };
    let pieces = pieces.iter().map(|(style, text)| (*style, text.as_str()));
    out.wrapped(6, &[(DIM, sign), (DIM, &label)].into_iter().chain(pieces).collect::<Vec<_>>());
}

/// One change, as `diff` and `review` give it in JSON.
#[derive(Serialize)]
pub struct Change<'a> {
    effect: Effect,
    provider: Option<&'a Slug>,
    method: Option<&'a MethodKey>,
    what: &'a str,
    values: &'a [String],
    attention: Attention,
    reasons: Vec<String>,
    tool: Option<Tool<'a>>,
    text: Vec<Text<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    risk: Risk,
    was: Option<Mode>,
    mode: Option<Mode>,
}

#[derive(Serialize)]
struct Text<'a> {
    place: &'a str,
    before: String,
    after: String,
}

pub fn json(report: &Report) -> Vec<Change<'_>> {
    let changes = report.items().into_iter().map(|item| Change {
        effect: item.effect,
        provider: item.owner.provider.as_ref(),
        method: item.owner.method.as_ref(),
        what: &item.what,
        values: &item.values,
        attention: item.attention,
        reasons: item.reasons.iter().map(ToString::to_string).collect(),
        tool: (item.tool.as_ref()).map(|tool| Tool {
            name: &tool.name,
            risk: tool.risk,
            was: tool.was,
            mode: tool.mode,
        }),
        text: (item.lines.iter())
            .map(|line| Text { place: &line.label, before: line.before(), after: line.after() })
            .collect(),
    });
    changes.collect()
}
