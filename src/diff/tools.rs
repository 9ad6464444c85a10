//! How a method's tools, and the decisions on them, differ.

use std::collections::{BTreeMap, BTreeSet};

use super::{Effect, Notes};
use crate::json::missing_from;
use crate::model::{Mode, ToolReview};
use crate::review::MethodStatus;

/// Tools to which the same thing happened share one line.
type Groups = BTreeMap<(Effect, String), Vec<String>>;

pub fn compare(notes: &mut Notes, before: Option<&MethodStatus>, after: &MethodStatus) {
    fn decisions<'a>(status: &MethodStatus<'a>) -> Option<&'a BTreeMap<String, ToolReview>> {
        status.review.map(|review| &review.tools)
    }
    let (old, new) = (before.and_then(decisions), decisions(after));
    let mut groups = Groups::new();
    let names: BTreeSet<_> = old.into_iter().chain(new).flat_map(BTreeMap::keys).collect();
    for name in names {
        let mut note =
            |effect, what: String| groups.entry((effect, what)).or_default().push(name.clone());
        match (old.and_then(|tools| tools.get(name)), new.and_then(|tools| tools.get(name))) {
            (Some(old), Some(new)) => decision(old, new, &mut note),
            (None, Some(new)) if new.mode == Mode::Deny => {
                note(Effect::Neutral, "new tools, denied".to_owned())
            }
            (None, Some(new)) => {
                note(Effect::Widens, format!("new {} tools at mode {}", new.risk, new.mode))
            }
            (_, None) => note(Effect::Narrows, "tools that no review allows any more".to_owned()),
        }
        let conditions = |tools: Option<&BTreeMap<String, ToolReview>>| {
            tools
                .and_then(|tools| tools.get(name))
                .map(|tool| tool.run_when.clone())
                .unwrap_or_default()
        };
        let (was, is) = (conditions(old), conditions(new));
        for (effect, what, conditions) in [
            (Effect::Widens, "calls that now run without asking", missing_from(&is, &was)),
            (Effect::Narrows, "conditions removed", missing_from(&was, &is)),
        ] {
            for condition in conditions {
                groups
                    .entry((effect, what.to_owned()))
                    .or_default()
                    .push(format!("{name} with {condition}"));
            }
        }
    }

    // A consumer that enforces no modes offers these at once.
    for (name, tool) in after.unreviewed_tools() {
        let what = match before.and_then(|before| before.tools.get(name)) {
            None => "new tools, not reviewed",
            Some(old) if old.fingerprint != tool.fingerprint => "changed tools, not reviewed",
            Some(_) => continue,
        };
        groups.entry((Effect::Widens, what.to_owned())).or_default().push(name.to_owned());
    }
    for ((effect, what), names) in groups {
        notes.add(effect, what, names);
    }

    let gone = before
        .iter()
        .flat_map(|before| before.tools.keys())
        .filter(|name| !after.tools.contains_key(**name));
    notes.list(Effect::Narrows, "tools that the server no longer lists", gone);
    if before.and_then(MethodStatus::instructions) != after.instructions() {
        notes.add(
            Effect::Widens,
            "the server's instructions are now",
            [after.instructions().unwrap_or("none")],
        );
    }
}

fn decision(old: &ToolReview, new: &ToolReview, note: &mut impl FnMut(Effect, String)) {
    if old.mode != new.mode {
        note(
            Effect::widens_if(new.mode < old.mode),
            format!("mode changed from {} to {}", old.mode, new.mode),
        );
    }
    let matters = if new.mode == Mode::Deny { Effect::Neutral } else { Effect::Widens };
    if old.risk != new.risk {
        let effect = if new.risk < old.risk { matters } else { Effect::Neutral };
        note(effect, format!("class changed from {} to {}", old.risk, new.risk));
    }
    if old.fingerprint != new.fingerprint {
        note(matters, "tools with a changed, reviewed definition".to_owned());
    }
    old.marks
        .difference(&new.marks)
        .for_each(|mark| note(matters, format!("no longer marked {mark}")));
    new.marks
        .difference(&old.marks)
        .for_each(|mark| note(Effect::Neutral, format!("now marked {mark}")));
}
