//! What a reviewer says about tools, and how that changes a decision.

use std::fmt::{self, Display};

use crate::model::{Condition, Mark, Mode, Risk, ToolReview};
use crate::text::{closest, matches_glob};

/// The tools that a choice is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// Exactly this name, whatever characters it has.
    Name(String),
    /// Each `*` stands for any run of characters.
    Pattern(String),
}

impl Selector {
    /// What a reviewer typed. With `\*` in it, it is a name that has a star.
    pub fn typed(text: &str) -> Self {
        match (text.contains(r"\*"), text.contains('*')) {
            (false, true) => Self::Pattern(text.to_owned()),
            _ => Self::Name(text.replace(r"\*", "*")),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(exact) => exact == name,
            Self::Pattern(pattern) => matches_glob(pattern, name),
        }
    }

    /// A name beats a pattern, and `list_*` beats `*`.
    fn specificity(&self) -> usize {
        match self {
            Self::Name(_) => usize::MAX,
            Self::Pattern(pattern) => pattern.replace('*', "").len(),
        }
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Name(text) | Self::Pattern(text)) = self;
        f.write_str(text)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolChoices {
    pub risks: Vec<(Selector, Risk)>,
    pub modes: Vec<(Selector, Mode)>,
    pub marks: Vec<(Selector, Mark)>,
    pub unmarks: Vec<(Selector, Mark)>,
    /// Replaces a tool's conditions; `None` only clears them.
    pub run_when: Vec<(Selector, Option<Condition>)>,
    pub deny_instructions: Option<bool>,
    /// Forget the reviewed tools that the server no longer lists.
    pub prune: bool,
}

impl ToolChoices {
    /// Refuses a choice that could not be honoured, so that none passes for done.
    pub fn validate(&self, tools: &[&str]) -> Result<(), String> {
        let selectors = (self.risks.iter().map(|choice| &choice.0))
            .chain(self.modes.iter().map(|choice| &choice.0))
            .chain(self.marks.iter().chain(&self.unmarks).map(|choice| &choice.0))
            .chain(self.run_when.iter().map(|choice| &choice.0));
        for selector in selectors {
            let text = selector.to_string();
            if matches!(selector, Selector::Pattern(_)) && tools.contains(&&*text) {
                let (name, pattern) = (text.replace('*', r"\*"), text.replace('*', "**"));
                return Err(format!(
                    "`{text}` is both a pattern and the name of a tool; write `{name}` for that \
                     tool, or `{pattern}` for the pattern"
                ));
            }
            if !tools.iter().any(|name| selector.matches(name)) {
                return Err(match closest(&text, tools.iter().copied()) {
                    Some(likely) => format!("no tool matches `{text}`; did you mean `{likely}`?"),
                    None => format!("no observed tool matches `{text}`"),
                });
            }
        }
        let both_ways = self.marks.iter().find(|mark| self.unmarks.contains(mark));
        let cleared = self.run_when.iter().find(|(selector, condition)| {
            condition.is_some() && self.run_when.contains(&(selector.clone(), None))
        });
        let contradicted = (given_twice(&self.risks).or(given_twice(&self.modes)))
            .or(both_ways.map(|choice| &choice.0))
            .or(cleared.map(|choice| &choice.0));
        contradicted
            .map_or(Ok(()), |selector| Err(format!("two flags disagree about `{selector}`")))
    }

    /// `recorded` is the tool's last decision, if it has one.
    pub(super) fn apply(&self, name: &str, decision: &mut ToolReview, recorded: Option<Mode>) {
        let (old_default, old_risk) = (decision.default_mode(), decision.risk);
        let old_marks = decision.marks.clone();
        if let Some((_, risk)) = most_specific(&self.risks, name) {
            decision.risk = risk;
        }
        for (_, mark) in matching(&self.unmarks, name) {
            decision.marks.remove(mark);
        }
        let is_lifted = |(selector, mark): &&(Selector, Mark)| {
            let mut unmarks = matching(&self.unmarks, name).filter(|unmark| unmark.1 == *mark);
            unmarks.any(|unmark| unmark.0.specificity() > selector.specificity())
        };
        decision.marks.extend(matching(&self.marks, name).filter(|m| !is_lifted(m)).map(|m| m.1));
        if decision.risk != old_risk {
            decision.reason = format!("the reviewer changed it from {old_risk}");
        }
        let is_lowered = decision.risk < old_risk || decision.marks != old_marks;
        if decision.risk > old_risk || !decision.marks.is_subset(&old_marks) {
            decision.mode = decision.mode.max(decision.default_mode());
            decision.run_when.clear();
        } else if is_lowered && decision.mode == old_default && recorded != Some(Mode::Deny) {
            decision.mode = decision.default_mode();
        }

        if let Some((_, mode)) = most_specific(&self.modes, name) {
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

fn given_twice<T: PartialEq>(choices: &[(Selector, T)]) -> Option<&Selector> {
    let disagrees = |a: &&(Selector, T)| choices.iter().any(|b| a.0 == b.0 && a.1 != b.1);
    choices.iter().find(disagrees).map(|choice| &choice.0)
}

fn matching<'a, T>(
    choices: &'a [(Selector, T)],
    name: &'a str,
) -> impl Iterator<Item = &'a (Selector, T)> {
    choices.iter().filter(move |(selector, _)| selector.matches(name))
}

/// Of equally specific choices the stricter wins, in whatever order they were given.
fn most_specific<T: Copy + Ord>(choices: &[(Selector, T)], name: &str) -> Option<(usize, T)> {
    matching(choices, name).map(|(selector, value)| (selector.specificity(), *value)).max()
}
