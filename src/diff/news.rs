//! What a look at a server found, compared with the look before.

use std::collections::BTreeSet;

use crate::change::{Decisions, Effect, Notes, Report, Upgrade};
use crate::model::{Inventory, Observation};
use crate::review::{self, MethodStatus};
use crate::store::MethodEntry;
use crate::{text, tools};

/// `method` still has the earlier records. Those that did not change are `None`.
pub fn news(method: MethodEntry, seen: Option<&Observation>, listed: Option<&Inventory>) -> Report {
    let mut report = Report::default();
    let notes = &mut report.about_method(method);
    match (method.observation(), seen) {
        (Some(old), Some(new)) => {
            let drift = review::sign_in_changes(&method, &old.sign_in, &new.sign_in);
            notes.observation(old, new, &drift);
        }
        (None, Some(new)) => {
            let auth = new.sign_in.auth;
            notes.say(Effect::Neutral, format!("first observation: sign-in is {auth}"));
        }
        (_, None) => {}
    }
    if let Some(listed) = listed {
        match &method.records.inventory {
            Some(_) => tool_news(notes, &MethodStatus::of(method), listed),
            None => {
                let tools = text::count(listed.tools.len(), "tool");
                notes.say(Effect::Neutral, format!("first list: {tools}"));
            }
        }
        let elsewhere = review::tools_listed_elsewhere(method);
        notes.list(Effect::Neutral, "the list replaces that of", elsewhere);
    }
    report
}

fn tool_news(notes: &mut Notes, before: &MethodStatus, listed: &Inventory) {
    let (old, now) = (&before.tools, tools::index(&listed.tools));
    let differs = |name: &&str| {
        old.get(name).is_none_or(|old| {
            let new = &now[name];
            old.fingerprint != new.fingerprint
                || (old.definition != new.definition
                    && !tools::diff::between(old.definition, new.definition).is_empty())
        })
    };
    let (changed, new): (Vec<_>, Vec<_>) =
        now.keys().copied().filter(differs).partition(|name| old.contains_key(name));
    let gone = old.keys().copied().filter(|name| !now.contains_key(name)).collect();

    // A tool that is back as it was reviewed needs nobody's attention.
    let is_decided = |name: &str| before.decision(name, &now[name]).is_some();
    let unreviewed: BTreeSet<_> =
        changed.iter().chain(&new).copied().filter(|name| !is_decided(name)).collect();
    let mut earlier: Decisions = before.recorded().clone();
    earlier.retain(|name, _| old.contains_key(name.as_str()));
    let upgrade = Upgrade::between((old, &earlier), &now, &unreviewed);
    notes.upgrade(upgrade.tools.iter(), &earlier, |_| None);

    let groups = [
        (Effect::Widens, "new", new),
        (Effect::Widens, "changed", changed),
        (Effect::Narrows, "gone", gone),
    ];
    for (effect, what, names) in groups {
        notes.summary(effect, format!("{} {what}", text::count(names.len(), "tool")), names);
    }
    let (then, instructions) = (before.instructions(), listed.instructions.as_deref());
    if then != instructions {
        notes.instructions(then, instructions, before.review, &now);
    }
}
