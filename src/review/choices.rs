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
    pub deny_when: Vec<(Selector, Option<Condition>)>,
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
            .chain(self.run_when.iter().chain(&self.deny_when).map(|choice| &choice.0));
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
        let disagreement = |selector| Err(format!("two flags disagree about `{selector}`"));
        self.disagreement(self).map_or(Ok(()), disagreement)
    }

    /// A selector of which `self` says one thing, and `other` another.
    fn disagreement(&self, other: &Self) -> Option<&Selector> {
        fn clash<'a, T>(
            ours: &'a [(Selector, T)],
            theirs: &[(Selector, T)],
            clashes: fn(&T, &T) -> bool,
        ) -> Option<&'a Selector> {
            let is_opposed =
                |a: &&(Selector, T)| theirs.iter().any(|b| a.0 == b.0 && clashes(&a.1, &b.1));
            ours.iter().find(is_opposed).map(|choice| &choice.0)
        }
        let is_cleared: fn(&Option<Condition>, &Option<Condition>) -> bool =
            |a, b| a.is_some() != b.is_some();
        (clash(&self.risks, &other.risks, Risk::ne))
            .or(clash(&self.modes, &other.modes, Mode::ne))
            .or(clash(&self.marks, &other.unmarks, Mark::eq))
            .or(clash(&self.unmarks, &other.marks, Mark::eq))
            .or(clash(&self.run_when, &other.run_when, is_cleared))
            .or(clash(&self.deny_when, &other.deny_when, is_cleared))
    }

    pub(super) fn contradicts(&self, other: &Self) -> bool {
        let differ = |ours: &[(Selector, Option<Condition>)], theirs: &[(Selector, _)]| {
            ours.iter().any(|a| theirs.iter().any(|b| a.0 == b.0) && !theirs.contains(a))
        };
        self.disagreement(other).is_some()
            || differ(&self.run_when, &other.run_when)
            || differ(&self.deny_when, &other.deny_when)
    }

    /// Takes in `later` choices, in place of those that they contradict.
    pub(super) fn overrule(&mut self, later: Self) {
        fn replace<T>(earlier: &mut Vec<(Selector, T)>, later: Vec<(Selector, T)>) {
            earlier.retain(|a| later.iter().all(|b| a.0 != b.0));
            earlier.extend(later);
        }
        let stops_asking =
            |name: &Selector| later.modes.iter().any(|m| m.0 == *name && m.1 != Mode::Ask);
        self.run_when.retain(|(name, _)| !stops_asking(name));
        self.marks.retain(|mark| !later.unmarks.contains(mark));
        self.unmarks.retain(|mark| !later.marks.contains(mark));
        self.marks.extend(later.marks);
        self.unmarks.extend(later.unmarks);
        replace(&mut self.risks, later.risks);
        replace(&mut self.modes, later.modes);
        replace(&mut self.run_when, later.run_when);
        replace(&mut self.deny_when, later.deny_when);
    }

    /// Whether the reviewer wrote this very name to say how freely the tool runs.
    pub(super) fn names(&self, name: &str) -> bool {
        let modes = self.modes.iter().map(|choice| &choice.0);
        let mut selectors = modes.chain(self.run_when.iter().map(|choice| &choice.0));
        selectors.any(|selector| matches!(selector, Selector::Name(exact) if exact == name))
    }

    /// Whether a choice would let calls of the tool run unasked.
    pub(super) fn frees(&self, name: &str) -> bool {
        most_specific(&self.modes, name).is_some_and(|(_, mode)| mode == Mode::Allow)
            || matching(&self.run_when, name).any(|choice| choice.1.is_some())
    }

    /// The conditions that are given for a tool, of either kind.
    pub(super) fn conditions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Condition> {
        let given = matching(&self.run_when, name).chain(matching(&self.deny_when, name));
        given.filter_map(|choice| choice.1.as_ref())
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
            decision.unmarked.extend(Mark::STAKES.contains(mark).then_some(mark));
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

        let refusals: Vec<_> = matching(&self.deny_when, name).collect();
        if !refusals.is_empty() {
            // A pattern adds to a tool's refusals, so that it lifts none by accident.
            let is_named = |choice: &&(Selector, _)| matches!(choice.0, Selector::Name(_));
            if refusals.iter().any(|choice| is_named(choice) || choice.1.is_none()) {
                decision.deny_when.clear();
            }
            for condition in refusals.iter().filter_map(|choice| choice.1.as_ref()) {
                let is_new = !decision.deny_when.contains(condition);
                decision.deny_when.extend(is_new.then(|| condition.clone()));
            }
            // Refusing some calls by name means that the others may be asked for.
            let is_partial = refusals.iter().any(|choice| is_named(choice) && choice.1.is_some());
            if is_partial && decision.mode == Mode::Deny && recorded != Some(Mode::Deny) {
                decision.mode = Mode::Ask;
            }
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
