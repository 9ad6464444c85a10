//! How a method's tools and instructions differ, and the decisions on them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Attention, Effect, Kind, NO_VALUES, Notes, Subject, ToolChange, Upgrade, rank};
use crate::json::missing_from;
use crate::model::{Condition, Mode, Review, Risk, ToolReview};
use crate::secrets;
use crate::tools::Tool;

pub type Decisions = BTreeMap<String, ToolReview>;

/// Each further edit of one tool ranks lower, so that a rewritten tool does not fill the lead.
const FURTHER_EDIT: f32 = 0.9;

/// Tools to which the same thing happened share one item.
type Groups = BTreeMap<(Effect, Attention, String), Vec<String>>;

impl Notes<'_> {
    /// The edits of `tools`. `decided` gives the decision that holds for a tool as it is now.
    pub fn upgrade<'a>(
        &mut self,
        tools: impl Iterator<Item = (&'a String, &'a ToolChange)>,
        earlier: &Decisions,
        decided: impl Fn(&str) -> Option<&'a ToolReview>,
    ) {
        for (name, tool) in tools {
            let decision = decided(name);
            let subject = Subject {
                name: secrets::redact(name).into(),
                risk: decision.map_or(tool.risk, |decision| decision.risk),
                was: earlier.get(name).map(|decision| decision.mode),
                mode: decision.map(|decision| decision.mode),
            };
            let mut scale = if subject.mode == Some(Mode::Allow) { 1.0 } else { tool.exposure };
            for judged in &tool.edits {
                let (kind, is_flagged) = (judged.edit.kind, judged.attention == Attention::Flagged);
                let effect = if is_flagged { Effect::Widens } else { kind.effect() };
                let item = match (kind, &tool.twin) {
                    (Kind::NewTool, Some(twin)) => self.add(effect, "new tool named like", [twin]),
                    (Kind::NewTool, None) => self.add(effect, kind, NO_VALUES),
                    _ => self.add(effect, kind, [&judged.edit.place]),
                };
                (item.attention, item.rank) =
                    (judged.attention, (judged.score * scale * 100.0) as u32);
                (item.lines, item.excerpt) = (judged.lines.clone(), judged.excerpt.clone());
                (item.tool, item.kind) = (Some(subject.clone()), Some(kind));
                item.reasons = judged.reasons.clone();
                scale *= FURTHER_EDIT;
            }
            if let Some(defect) = &tool.defect {
                let item = self.add(Effect::Neutral, "the gate cannot offer it, since", [defect]);
                (item.attention, item.rank) = (Attention::Flagged, 0);
                item.tool = Some(subject);
            }
        }
    }

    /// Instructions that `review` denies reach no agent through the gate, so they need not lead.
    pub fn instructions(
        &mut self,
        before: Option<&str>,
        after: Option<&str>,
        review: Option<&Review>,
        tools: &BTreeMap<&str, Tool>,
    ) {
        let judged = rank::instructions(before, after.unwrap_or_default(), tools);
        let what = match (before, after) {
            (None, _) => "new instructions from the server",
            (_, None) => "the server's instructions were removed",
            _ => "the server's instructions changed",
        };
        let item = match review {
            Some(review) if review.instructions_denied => {
                self.add(Effect::Neutral, format!("{what} (denied)"), NO_VALUES)
            }
            _ => self.add(Effect::Widens, what, NO_VALUES),
        };
        item.attention = item.attention.min(Attention::Notable);
        (item.lines, item.excerpt, item.reasons) = (judged.lines, judged.excerpt, judged.reasons);
    }

    /// How the decisions `new` differ from `old`. Whatever a reviewer loosened leads the report.
    pub fn decisions(&mut self, old: &Decisions, new: &Decisions, upgrade: &Upgrade) {
        let mut groups = Groups::new();
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (old, new) = (old.get(name), new.get(name));
            let mut note = |effect, what: &str, value: String| {
                let group = (effect, Attention::of_fact(effect), what.to_owned());
                groups.entry(group).or_default().push(value);
            };
            let Some(new) = new else {
                note(Effect::Narrows, "tools that no review allows any more", name.clone());
                continue;
            };
            for (effect, what, conditions) in changed_conditions(old, new) {
                conditions.iter().for_each(|c| note(effect, what, format!("{name} with {c}")));
            }
            if let Some(old) = old {
                revised(old, new, &mut |effect, what| note(effect, &what, name.clone()));
            } else {
                let suggested = upgrade.tools.get(name).map_or(new.risk, |tool| tool.risk);
                groups.entry(first_decision(new, suggested)).or_default().push(name.clone());
            }
        }
        for ((effect, attention, what), names) in groups {
            self.list_as(attention, effect, what, names);
        }
    }
}

/// The conditions of a denied tool make no difference.
fn changed_conditions<'a>(
    old: Option<&'a ToolReview>,
    new: &'a ToolReview,
) -> impl Iterator<Item = (Effect, &'static str, Vec<&'a Condition>)> {
    let (ran, refused) = old.map_or((&[][..], &[][..]), |old| (&old.run_when, &old.deny_when));
    let changes = [
        (Effect::Widens, "calls that now run without asking", missing_from(&new.run_when, ran)),
        (Effect::Narrows, "conditions removed", missing_from(ran, &new.run_when)),
        (Effect::Widens, "calls that are no longer refused", missing_from(refused, &new.deny_when)),
        (Effect::Narrows, "calls that are now refused", missing_from(&new.deny_when, refused)),
    ];
    changes.into_iter().filter(|_| new.mode != Mode::Deny)
}

fn first_decision(new: &ToolReview, suggested: Risk) -> (Effect, Attention, String) {
    let marks: String = new.marks.iter().map(|mark| format!(", {mark}")).collect();
    if new.mode == Mode::Deny {
        return (Effect::Neutral, Attention::Routine, format!("new tools, denied{marks}"));
    }
    let doubt = match suggested {
        _ if new.risk >= suggested => "",
        Risk::Destructive => ", though they look destructive",
        _ => ", though they look like writes",
    };
    let is_loosened = new.mode == Mode::Allow && new.default_mode() != Mode::Allow;
    let attention =
        if is_loosened || new.risk < suggested { Attention::Flagged } else { Attention::Routine };
    (
        Effect::Widens,
        attention,
        format!("new {} tools at mode {}{marks}{doubt}", new.risk, new.mode),
    )
}

fn revised(old: &ToolReview, new: &ToolReview, note: &mut impl FnMut(Effect, String)) {
    if old.mode != new.mode {
        let what = format!("mode changed from {} to {}", old.mode, new.mode);
        note(Effect::widens_if(new.mode < old.mode), what);
    }
    let matters = if new.mode == Mode::Deny { Effect::Neutral } else { Effect::Widens };
    if old.risk != new.risk {
        let effect = if new.risk < old.risk { matters } else { Effect::Neutral };
        note(effect, format!("class changed from {} to {}", old.risk, new.risk));
    }
    for mark in old.marks.difference(&new.marks) {
        note(matters, format!("no longer marked {mark}"));
    }
    for mark in new.unmarked.difference(&old.unmarked).filter(|mark| !old.marks.contains(mark)) {
        note(matters, format!("the suggested mark {mark} was removed"));
    }
    for mark in new.marks.difference(&old.marks) {
        note(Effect::Neutral, format!("now marked {mark}"));
    }
}
