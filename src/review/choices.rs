//! What a reviewer says about tools, and how that changes a decision.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use anyhow::{Result, bail, ensure};

use super::decide::hold;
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

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Risk(Risk),
    Mode(Mode),
    Mark(Mark),
    Unmark(Mark),
    /// Replaces a tool's conditions; `None` only clears them.
    RunWhen(Option<Condition>),
    DenyWhen(Option<Condition>),
}

impl Choice {
    /// Whether both say something about the same thing, other than to repeat a mark.
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mark(a), Self::Unmark(b)) | (Self::Unmark(a), Self::Mark(b)) => a == b,
            (Self::Mark(_) | Self::Unmark(_), _) => false,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolChoices(pub Vec<(Selector, Choice)>);

impl ToolChoices {
    /// Refuses a choice that could not be honoured, so that none passes for done.
    pub fn validate(&self, tools: &[&str]) -> Result<()> {
        for (selector, choice) in &self.0 {
            let text = selector.to_string();
            let (name, pattern) = (text.replace('*', r"\*"), text.replace('*', "**"));
            ensure!(
                matches!(selector, Selector::Name(_)) || !tools.contains(&&*text),
                "`{text}` is both a pattern and the name of a tool; write `{name}` for that tool, \
                 or `{pattern}` for the pattern"
            );
            if !tools.iter().any(|name| selector.matches(name)) {
                match closest(&text, tools.iter().copied()) {
                    Some(likely) => bail!("no tool matches `{text}`; did you mean `{likely}`?"),
                    None => bail!("no observed tool matches `{text}`"),
                }
            }
            let agrees = |other: &Choice| match (choice, other) {
                (Choice::RunWhen(Some(_)), Choice::RunWhen(Some(_)))
                | (Choice::DenyWhen(Some(_)), Choice::DenyWhen(Some(_))) => true,
                _ => choice == other || !choice.overlaps(other),
            };
            let mut others = self.0.iter().filter(|other| other.0 == *selector);
            ensure!(others.all(|other| agrees(&other.1)), "two flags disagree about `{text}`");
        }
        Ok(())
    }

    /// Takes in `later` choices about one tool, and gives the earlier ones that they contradict.
    pub(super) fn overrule(&mut self, tool: &str, later: Vec<Choice>) -> Vec<Choice> {
        let name = Selector::Name(tool.to_owned());
        let is_replaced = |(selector, earlier): &mut (Selector, Choice)| {
            *selector == name && later.iter().any(|choice| choice.overlaps(earlier))
        };
        let replaced = self.0.extract_if(.., is_replaced).map(|(_, earlier)| earlier);
        let contradicted = replaced.filter(|earlier| !later.contains(earlier)).collect();
        if later.iter().any(|choice| matches!(choice, Choice::Mode(Mode::Allow | Mode::Deny))) {
            self.0.retain(|earlier| earlier.0 != name || !matches!(earlier.1, Choice::RunWhen(_)));
        }
        self.0.extend(later.into_iter().map(|choice| (name.clone(), choice)));
        contradicted
    }

    pub(super) fn about(&self, tool: &str) -> Chosen<'_> {
        let mut chosen = Chosen::default();
        for (selector, choice) in self.0.iter().filter(|(selector, _)| selector.matches(tool)) {
            let (weight, by_name) = (selector.specificity(), matches!(selector, Selector::Name(_)));
            match choice {
                Choice::Risk(risk) => chosen.risk = chosen.risk.max(Some((weight, *risk))),
                Choice::Mode(mode) => chosen.mode = chosen.mode.max(Some((weight, *mode))),
                Choice::Mark(mark) | Choice::Unmark(mark) => {
                    let strongest = chosen.marks.entry(*mark).or_default();
                    *strongest = (weight, matches!(choice, Choice::Mark(_))).max(*strongest);
                }
                Choice::RunWhen(when) => chosen.run_when.get_or_insert_default().extend(when),
                Choice::DenyWhen(when) => {
                    chosen.deny_when.extend(when);
                    // A pattern adds to a tool's refusals, so that it lifts none by accident.
                    chosen.replaces_refusals |= by_name || when.is_none();
                    chosen.refuses_by_name |= by_name && when.is_some();
                }
            }
            chosen.is_named |= by_name && matches!(choice, Choice::Mode(_) | Choice::RunWhen(_));
        }
        chosen
    }
}

/// What the choices add up to for one tool. Each value comes with its selector's specificity, and
/// of equally specific ones the stricter wins, in whatever order they were given.
#[derive(Default)]
pub(super) struct Chosen<'a> {
    risk: Option<(usize, Risk)>,
    mode: Option<(usize, Mode)>,
    /// Whether each is set or removed.
    marks: BTreeMap<Mark, (usize, bool)>,
    run_when: Option<Vec<&'a Condition>>,
    deny_when: Vec<&'a Condition>,
    replaces_refusals: bool,
    refuses_by_name: bool,
    /// The reviewer wrote this very name to say how freely the tool runs.
    pub is_named: bool,
}

impl Chosen<'_> {
    /// Whether it would let calls of the tool run unasked.
    pub fn frees(&self) -> bool {
        matches!(self.mode, Some((_, Mode::Allow))) || self.run_when.iter().any(|c| !c.is_empty())
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.run_when.iter().flatten().chain(&self.deny_when).copied()
    }

    /// `recorded` is the tool's last decision, if it has one.
    pub fn apply(&self, decision: &mut ToolReview, recorded: Option<Mode>) {
        let (old_default, old_risk) = (decision.default_mode(), decision.risk);
        let old_marks = decision.marks.clone();
        if let Some((_, risk)) = self.risk.filter(|(_, risk)| *risk != old_risk) {
            decision.risk = risk;
            decision.reason = format!("the reviewer changed it from {old_risk}");
        }
        for (&mark, &(_, is_set)) in &self.marks {
            if is_set {
                decision.marks.insert(mark);
            } else {
                decision.marks.remove(&mark);
                decision.unmarked.extend(Mark::STAKES.contains(&mark).then_some(mark));
            }
        }
        let is_lowered = decision.risk < old_risk || decision.marks != old_marks;
        if decision.risk > old_risk || !decision.marks.is_subset(&old_marks) {
            hold(decision, decision.default_mode());
        } else if is_lowered && decision.mode == old_default && recorded != Some(Mode::Deny) {
            decision.mode = decision.default_mode();
        }

        if self.replaces_refusals {
            decision.deny_when.clear();
        }
        for &condition in &self.deny_when {
            let is_new = !decision.deny_when.contains(condition);
            decision.deny_when.extend(is_new.then(|| condition.clone()));
        }
        // Refusing some calls by name means that the others may be asked for.
        if self.refuses_by_name && decision.mode == Mode::Deny && recorded != Some(Mode::Deny) {
            decision.mode = Mode::Ask;
        }

        decision.mode = self.mode.map_or(decision.mode, |(_, mode)| mode);
        match &self.run_when {
            Some(conditions) => decision.run_when = conditions.iter().copied().cloned().collect(),
            None if decision.mode != Mode::Ask => decision.run_when.clear(),
            None => {}
        }
    }
}
