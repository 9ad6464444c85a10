//! Arrives at a class and a mode for each tool: a suggestion, then the reviewer's choices.

use std::collections::BTreeMap;

use super::{MethodStatus, policy};
use crate::model::{Condition, Mark, Method, Mode, Risk, ToolReview};
use crate::text::{closest, matches_glob};
use crate::tools::Tool;
use crate::tools::risk::Classifier;

/// What a reviewer says about tools. Each name may hold `*`.
#[derive(Clone, Debug, Default)]
pub struct ToolChoices {
    pub risks: Vec<(String, Risk)>,
    pub modes: Vec<(String, Mode)>,
    pub marks: Vec<(String, Mark)>,
    pub unmarks: Vec<(String, Mark)>,
    /// Replaces a tool's conditions; `None` only clears them.
    pub run_when: Vec<(String, Option<Condition>)>,
    /// Forget the reviewed tools that the server no longer lists.
    pub prune: bool,
}

/// Where a tool starts when nobody has reviewed it.
pub fn suggest(method: &Method, classifier: &Classifier, name: &str, tool: &Tool) -> ToolReview {
    let class = classifier.classify(tool.definition);
    let only_hinted = class.is_destructive_only_by_hint();
    let mut review = ToolReview {
        risk: class.risk,
        mode: Mode::Deny,
        marks: class.privileged.iter().map(|_| Mark::Privileged).collect(),
        run_when: Vec::new(),
        reason: match &class.privileged {
            Some(why) => format!("{}; {why}", class.reason),
            None => class.reason,
        },
        fingerprint: tool.fingerprint.clone(),
    };
    // A pattern may lower the class, but only a reviewer loosens the mode.
    let unruled = if only_hinted { Mode::Ask } else { review.default_mode() };

    let rules = (method.tool_rules.iter().flatten()).filter_map(|rule| {
        Some((rule, rule.names.iter().find(|pattern| matches_glob(pattern, name))?))
    });
    review.marks.extend(rules.clone().flat_map(|(rule, _)| &rule.marks));
    let ruled = rules.filter_map(|(rule, pattern)| Some((rule.risk?, pattern))).next();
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
        review.mode = review.mode.max(review.default_mode());
        review.run_when.clear();
    }
    review.fingerprint = now.fingerprint;
    review
}

/// The decisions that a review would record now. `reviewed` holds the definitions of the last one.
pub fn decide(
    status: &MethodStatus,
    reviewed: &BTreeMap<&str, Tool>,
    choices: &ToolChoices,
) -> Result<BTreeMap<String, ToolReview>, String> {
    let method = status.method.declared;
    let mut decisions = status.review.map(|r| r.tools.clone()).unwrap_or_default();
    if choices.prune || status.method.records.inventory.is_none() {
        decisions.retain(|name, _| status.tools.contains_key(name.as_str()));
    }
    let classifier = status.classifier();
    for (name, tool) in status.unreviewed_tools() {
        let suggestion = suggest(method, &classifier, name, tool);
        let mut decision = match decisions.get(name) {
            Some(previous) => {
                let old = (reviewed.get(name)).filter(|t| t.fingerprint == previous.fingerprint);
                carry_over(
                    previous,
                    old.map(|old| suggest(method, &classifier, name, old)),
                    suggestion,
                )
            }
            None => suggestion,
        };
        // A review that was edited by hand is believed only where it is stricter.
        let untrusted = status.method.records.review.as_ref().and_then(|r| r.tools.get(name));
        decision.mode = decision.mode.max(untrusted.map_or(Mode::Allow, |old| old.mode));
        // Nobody can say which of several definitions a call would reach.
        if tool.duplicated {
            decision.mode = Mode::Deny;
        }
        decision.run_when.retain(|_| decision.mode == Mode::Ask);
        decisions.insert(name.to_owned(), decision);
    }

    for (name, decision) in &mut decisions {
        choices.apply(name, decision);
        let definition = status.tools.get(name.as_str()).map(|tool| tool.definition);
        if let Some(problem) = policy::problem(decision, definition) {
            return Err(format!("`{name}` {problem}"));
        }
    }
    Ok(decisions)
}

impl ToolChoices {
    /// A choice that matches none of `tools` is a slip, and must not pass for done.
    pub fn require_matches(&self, tools: &[&str]) -> Result<(), String> {
        let names = || tools.iter().copied();
        let mut patterns = (self.risks.iter().map(|choice| &choice.0))
            .chain(self.modes.iter().map(|choice| &choice.0))
            .chain(self.marks.iter().chain(&self.unmarks).map(|choice| &choice.0))
            .chain(self.run_when.iter().map(|choice| &choice.0));
        match patterns.find(|pattern| !names().any(|name| matches_glob(pattern, name))) {
            None => Ok(()),
            Some(pattern) => Err(match closest(pattern, names()) {
                Some(likely) => format!("no tool matches `{pattern}`; did you mean `{likely}`?"),
                None => format!("no observed tool matches `{pattern}`"),
            }),
        }
    }

    fn apply(&self, name: &str, decision: &mut ToolReview) {
        let (old_default, old_risk) = (decision.default_mode(), decision.risk);
        let old_marks = decision.marks.clone();
        if let Some(risk) = most_specific(&self.risks, name) {
            decision.risk = risk;
        }
        decision.marks.extend(matching(&self.marks, name).map(|choice| choice.1));
        for (_, mark) in matching(&self.unmarks, name) {
            decision.marks.remove(mark);
        }
        if decision.risk != old_risk {
            decision.reason = format!("the reviewer changed it from {old_risk}");
        }
        if decision.risk > old_risk || !decision.marks.is_subset(&old_marks) {
            decision.mode = decision.mode.max(decision.default_mode());
            decision.run_when.clear();
        } else if decision.mode == old_default {
            decision.mode = decision.default_mode();
        }

        if let Some(mode) = most_specific(&self.modes, name) {
            decision.mode = mode;
        }
        if matching(&self.run_when, name).next().is_some() {
            let conditions = matching(&self.run_when, name).filter_map(|choice| choice.1.clone());
            decision.run_when = conditions.collect();
        } else if decision.mode != Mode::Ask {
            decision.run_when.clear();
        }
    }
}

fn matching<'a, T>(
    choices: &'a [(String, T)],
    name: &'a str,
) -> impl Iterator<Item = &'a (String, T)> {
    choices.iter().filter(move |(pattern, _)| matches_glob(pattern, name))
}

/// An exact name beats a pattern, and `list_*` beats `*`, in whatever order they were given.
fn most_specific<T: Copy>(choices: &[(String, T)], name: &str) -> Option<T> {
    let specificity = |pattern: &str| (pattern == name, pattern.replace('*', "").len());
    let best = matching(choices, name).max_by_key(|(pattern, _)| specificity(pattern));
    best.map(|(_, value)| *value)
}
