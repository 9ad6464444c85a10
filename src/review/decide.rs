//! Arrives at a class and a mode for each tool: a suggestion, then the reviewer's choices.

use std::collections::HashMap;

use super::{Covered, Input, MethodStatus, Pending, policy};
use crate::change::{Decisions, ToolChange};
use crate::json::{self, Node};
use crate::model::{Mark, Method, MethodKey, Mode, Review, Risk, ToolReview};
use crate::store::{Entry, Lock};
use crate::tools::risk::Classifier;
use crate::tools::{self, Tool};

/// A decision that cannot be recorded.
#[derive(Debug, thiserror::Error)]
#[error("`{tool}` {problem}")]
pub(super) struct Unsound {
    pub tool: String,
    problem: String,
}

/// Decisions that were made once and no longer count, since their review was edited or left behind
/// by a renaming. Anyone could have written them, so they are believed only where they are stricter.
pub(super) struct Precedents {
    /// Those of the method's own review, if it is not sealed.
    own: Decisions,
    /// Those of reviews that have no method, and were of the same server.
    orphaned: Vec<Decisions>,
}

impl Precedents {
    pub fn of(lock: &Lock, status: &MethodStatus) -> Self {
        let method = status.method;
        let own = method.records.review.as_deref().filter(|review| !review.is_sealed);
        let has_new_tools = status.unreviewed_tools().next().is_some();
        let abandoned = if has_new_tools { lock.abandoned_ledgers() } else { &[] };
        let covered = Covered::of_method(&method).access;
        let is_of_same_server = |review: &&Review| {
            Method::ADDRESS_KEYS.iter().all(|key| review.covers["method"][key] == covered[key])
        };
        let elsewhere = abandoned.iter().flat_map(orphaned_reviews).filter(is_of_same_server);
        let orphaned = orphaned_reviews(method.entry).chain(elsewhere);
        Self {
            own: own.map(|review| review.tools.clone()).unwrap_or_default(),
            orphaned: orphaned.map(|review| review.tools.clone()).collect(),
        }
    }

    fn about<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a ToolReview> {
        self.orphaned.iter().chain([&self.own]).filter_map(move |decisions| decisions.get(name))
    }
}

fn orphaned_reviews(entry: &Entry) -> impl Iterator<Item = &Review> {
    let records = entry.records.iter();
    let orphaned = records.filter(|(key, _)| !entry.methods().any(|method| method.key == **key));
    orphaned.filter_map(|(_, records)| records.review.as_deref())
}

/// Where a tool starts when nobody has reviewed it.
pub fn suggest(method: &Method, classifier: &Classifier, name: &str, tool: &Tool) -> ToolReview {
    let class = classifier.classify(tool.definition);
    let only_hinted = class.is_destructive_only_by_hint();
    let mut review = ToolReview {
        risk: class.risk,
        mode: Mode::Deny,
        marks: class.privileged.iter().map(|_| Mark::Privileged).collect(),
        unmarked: Default::default(),
        run_when: Vec::new(),
        deny_when: Vec::new(),
        reason: match &class.privileged {
            Some(why) => format!("{}; {why}", class.reason),
            None => class.reason,
        },
        fingerprint: tool.fingerprint.clone(),
        decided: None,
    };
    review.marks.extend(classifier.stakes(tool.definition));
    // A pattern may lower the class, but only a reviewer loosens the mode.
    let unruled = if only_hinted { Mode::Ask } else { review.default_mode() };

    let rules = (method.tool_rules.iter().flatten())
        .filter_map(|rule| Some((rule, rule.matching(name, Some(tool.definition))?)));
    review.marks.extend(rules.clone().flat_map(|(rule, _)| &rule.marks));
    let ruled = rules.clone().filter_map(|(rule, pattern)| Some((rule.risk?, pattern))).next();
    if let Some((risk, pattern)) = ruled.filter(|(risk, _)| *risk != review.risk) {
        review.reason = format!("it matches the rule `{pattern}`, although {}", review.reason);
        review.risk = risk;
    }
    let is_ruled_destructive = ruled.is_some_and(|(risk, _)| risk == Risk::Destructive);
    review.mode = if only_hinted && !is_ruled_destructive {
        unruled
    } else {
        review.default_mode().max(unruled)
    };
    let strictest = rules.filter_map(|(rule, pattern)| Some((rule.mode?, pattern))).max();
    if let Some((mode, pattern)) = strictest.filter(|(mode, _)| *mode > review.mode) {
        review.reason = format!("{}; the rule `{pattern}` sets its mode", review.reason);
        review.mode = mode;
    }
    review
}

/// Where a changed tool starts: as it was reviewed, unless the change raised its risk.
fn carry_over(previous: &ToolReview, then: Option<ToolReview>, now: ToolReview) -> ToolReview {
    let mut review = previous.clone();
    // Without the old definition, an override cannot be told from a rise.
    let then = then.as_ref().unwrap_or(previous);
    if now.risk > previous.risk && now.risk > then.risk {
        review.risk = now.risk;
        review.reason = now.reason;
    }
    review.marks.extend(now.marks.difference(&then.marks));
    if (review.risk, &review.marks) != (previous.risk, &previous.marks) {
        let least = match review.risk == now.risk {
            true => now.mode.max(Mode::Ask),
            false => review.default_mode(),
        };
        hold(&mut review, least);
    }
    review.fingerprint = now.fingerprint;
    review
}

/// Takes from `earlier` whatever is stricter.
fn tighten(decision: &mut ToolReview, earlier: &ToolReview) {
    let is_graver = earlier.risk > decision.risk || !earlier.marks.is_subset(&decision.marks);
    if is_graver || earlier.mode > decision.mode {
        decision.reason = "an earlier decision was stricter than the default".to_owned();
    }
    decision.risk = decision.risk.max(earlier.risk);
    decision.marks.extend(&earlier.marks);
    decision.mode = decision.mode.max(earlier.mode);
    let refusals = json::missing_from(&earlier.deny_when, &decision.deny_when);
    decision.deny_when.extend(refusals.into_iter().cloned());
    if is_graver {
        hold(decision, decision.default_mode());
    }
}

/// The strictest decision on this very definition in the provider's other methods, and whose it
/// is. A method with other rules for its tools is no guide.
pub(super) fn decided_elsewhere<'a>(
    status: &MethodStatus<'a>,
    name: &str,
) -> Option<(&'a MethodKey, ToolReview)> {
    let (own, tool) = (status.method, status.tools.get(name)?);
    let siblings = own.entry.tool_methods();
    let siblings =
        siblings.filter(|other| other.key != own.key && other.tool_rules == own.tool_rules);
    let mut decided: Vec<_> = siblings
        .filter_map(|other| {
            let review = other.records.review.as_deref().filter(|review| review.is_sealed)?;
            // A fingerprint leaves out some hints, which may still be a warning.
            let hints = other.records.reviewed_hints.as_ref().and_then(|hints| hints.get(name));
            let is_same = |decision: &&ToolReview| {
                decision.fingerprint == tool.fingerprint
                    && !hints.is_some_and(|then| {
                        status.classifier().hints_raise_class(*then, tool.definition)
                    })
            };
            Some((&other.declared.key, review.tools.get(name).filter(is_same)?))
        })
        .collect();
    decided
        .sort_by_key(|(_, decision)| (std::cmp::Reverse(decision.mode), decision.run_when.len()));
    let (key, mut decision) = decided.first().map(|(key, first)| (*key, first.unsigned()))?;
    decided.iter().for_each(|(_, other)| tighten(&mut decision, other));
    decision.reason = format!("it was decided for `{key}`");
    Some((key, decision))
}

/// Makes the mode at least as strict as `least`, and lets no call run by a condition.
pub(super) fn hold(decision: &mut ToolReview, least: Mode) {
    decision.mode = decision.mode.max(least);
    decision.run_when.clear();
}

/// What stays of a definition when the server renames the tool.
fn nameless_fingerprint(definition: &Node) -> String {
    let mut definition = definition.to_value();
    definition.as_object_mut().map(|keys| keys.remove("name"));
    tools::fingerprint(&definition.into())
}

/// The decisions that a review would record now.
pub(super) fn decide(
    status: &MethodStatus,
    pending: &Pending,
    precedents: &Precedents,
    input: &Input,
) -> Result<Decisions, Unsound> {
    let (recorded, reviewed) = (status.recorded(), tools::index(&pending.reviewed.tools));
    let is_flagged =
        |name: &str| pending.upgrade.tools.get(name).is_some_and(ToolChange::is_flagged);
    let mut decisions = recorded.clone();
    // A denial or a mark outlasts its tool, which a server could otherwise drop for a day.
    for (name, earlier) in &precedents.own {
        let is_gone = !status.tools.contains_key(name.as_str());
        let is_denial = earlier.mode == Mode::Deny || !earlier.deny_when.is_empty();
        if is_gone && (is_denial || !earlier.marks.is_empty()) {
            let denied = ToolReview { mode: Mode::Deny, run_when: Vec::new(), ..earlier.clone() };
            decisions.insert(name.clone(), denied);
        }
    }
    if input.prune {
        decisions.retain(|name, _| status.tools.contains_key(name.as_str()));
    }

    let gone = status.gone_tools().filter_map(|name| Some((reviewed.get(name)?, &recorded[name])));
    let gone: HashMap<_, _> = gone.map(|(t, d)| (nameless_fingerprint(t.definition), d)).collect();
    let suggest = |name, tool| suggest(&status.method, status.classifier(), name, tool);
    for (name, tool) in status.unreviewed_tools() {
        let mut decision = match (decided_elsewhere(status, name), recorded.get(name)) {
            (Some((_, mut decision)), previous) => {
                previous.into_iter().for_each(|previous| tighten(&mut decision, previous));
                decision
            }
            (None, Some(previous)) => {
                let old = (reviewed.get(name)).filter(|t| t.fingerprint == previous.fingerprint);
                carry_over(previous, old.map(|old| suggest(name, old)), suggest(name, tool))
            }
            (None, None) => suggest(name, tool),
        };
        let renamed = (!gone.is_empty()).then(|| gone.get(&nameless_fingerprint(tool.definition)));
        for earlier in precedents.about(name).chain(renamed.flatten().copied()) {
            tighten(&mut decision, earlier);
        }
        // Nobody can say which of several definitions a call would reach.
        if tool.duplicated {
            decision.mode = Mode::Deny;
        }
        // An operation that was refused may be back under another name.
        if decision.deny_when.iter().any(|c| policy::why_never_met(c, tool.definition).is_some()) {
            decision.mode = Mode::Deny;
        }
        if is_flagged(name) {
            hold(&mut decision, Mode::Ask);
        }
        let can_hold = |c: &_| policy::why_never_admits(c, tool.definition).is_none();
        decision.run_when.retain(|condition| decision.mode == Mode::Ask && can_hold(condition));
        decisions.insert(name.to_owned(), decision);
    }

    for (name, decision) in &mut decisions {
        let earlier = recorded.get(name).into_iter().chain(precedents.about(name));
        let chosen = input.choices.about(name);
        chosen.apply(decision, earlier.map(|earlier| earlier.mode).max());
        let definition = status.tools.get(name.as_str()).map(|tool| tool.definition);
        if !decision.unmarked.is_empty() {
            let suggested = definition.map(|tool| status.classifier().stakes(tool));
            let is_suggested =
                |mark: &Mark| suggested.as_ref().is_none_or(|all| all.contains(mark));
            decision.unmarked.retain(|mark| is_suggested(mark) && !decision.marks.contains(mark));
        }
        let unsound = |problem| Unsound { tool: name.clone(), problem };
        if is_flagged(name) && !chosen.is_named {
            if chosen.frees() && (decision.mode == Mode::Allow || !decision.run_when.is_empty()) {
                let problem =
                    "is flagged, so a pattern cannot let it run unasked; give its mode by name";
                return Err(unsound(problem.to_owned()));
            }
            hold(decision, Mode::Ask);
        }
        let is_known = |c: &&_| {
            recorded
                .get(name)
                .is_some_and(|last| last.run_when.contains(c) || last.deny_when.contains(c))
        };
        let mut given = chosen.conditions().filter(|condition| !is_known(condition));
        let mistake = || given.find_map(|condition| policy::mistake(condition, definition?));
        if let Some(problem) = policy::problem(decision, definition).or_else(mistake) {
            return Err(unsound(problem));
        }
    }
    Ok(decisions)
}
