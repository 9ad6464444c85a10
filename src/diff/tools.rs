//! Chooses which definitions of a method's tools to compare across a revision.
//!
//! A change reaches the ledger in two steps, `refresh` and `review`, which may be one commit or
//! two. Either step shows the tool's words, measured from what was reviewed at the revision.

use std::collections::BTreeSet;

use crate::change::{Decisions, Effect, Notes, Upgrade};
use crate::model::{Mode, ToolList};
use crate::review::MethodStatus;

/// `reviewed` is what the review of `before` saw.
pub fn compare(
    notes: &mut Notes,
    (before, reviewed): (Option<&MethodStatus>, &ToolList),
    after: &MethodStatus,
) {
    let no_decisions = Decisions::new();
    let earlier = before.map_or(&no_decisions, |before| before.recorded());
    let mut baseline = before.map(|before| before.vouched_for(reviewed)).unwrap_or_default();
    let seen = |name: &str| before?.tools.get(name);
    let (mut accepted, mut waiting, mut restored) = (Vec::new(), Vec::new(), Vec::new());
    for (name, tool) in &after.tools {
        let was_decided = before.is_some_and(|before| before.decision(name, tool).is_some());
        let was_seen = seen(name).is_some_and(|old| old.definition == tool.definition);
        match (after.decision(name, tool).is_some(), was_decided, was_seen) {
            (true, false, _) => accepted.push(*name),
            (true, true, false)
                if seen(name).is_none_or(|old| old.fingerprint != tool.fingerprint) =>
            {
                restored.push(*name)
            }
            (false, _, false) => waiting.push(*name),
            _ => {}
        }
    }
    // Where nothing was reviewed, what was seen is all there is to compare with.
    for (name, old) in before.iter().flat_map(|before| &before.tools) {
        let is_vouched = earlier.get(*name).is_some_and(|d| d.fingerprint == old.fingerprint);
        if is_vouched || (earlier.is_empty() && accepted.is_empty()) {
            baseline.entry(name).or_insert_with(|| old.clone());
        }
    }

    let changed: BTreeSet<_> = accepted.iter().chain(&waiting).copied().collect();
    let upgrade = Upgrade::between((&baseline, earlier), &after.tools, &changed);
    notes.upgrade(upgrade.tools.iter(), earlier, |name| after.decision(name, &after.tools[name]));
    notes.decisions(earlier, after.recorded(), &upgrade);

    // A consumer that enforces no modes offers these at once.
    let (changed, new): (Vec<_>, Vec<_>) =
        waiting.into_iter().partition(|name| seen(name).is_some() || earlier.contains_key(*name));
    notes.summary(Effect::Widens, "new tools, not reviewed", new);
    notes.summary(Effect::Widens, "changed tools, not reviewed", changed);
    accepted
        .retain(|name| earlier.contains_key(*name) && after.recorded()[*name].mode != Mode::Deny);
    notes.summary(Effect::Widens, "tools with a changed, reviewed definition", accepted);
    notes.summary(Effect::Neutral, "tools that are listed again as they were reviewed", restored);
    let gone = before.iter().flat_map(|before| before.tools.keys());
    let gone = gone.filter(|name| !after.tools.contains_key(**name));
    notes.summary(Effect::Narrows, "tools that the server no longer lists", gone);

    let (then, now) = (before.and_then(MethodStatus::instructions), after.instructions());
    let was_reviewed = |text| before.is_some_and(|before| before.reviewed_instructions_are(text));
    if then != now || (now.is_some() && after.reviewed_instructions_are(now) && !was_reviewed(now))
    {
        let vouched = Some(reviewed.instructions.as_deref()).filter(|text| was_reviewed(*text));
        let from = vouched.filter(|text| *text != now).unwrap_or(then.filter(|_| then != now));
        notes.instructions(from, now, after.review, &after.tools);
    }
}
