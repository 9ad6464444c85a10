//! What differs between two states of a catalog, with the most dangerous difference first.
//!
//! A [`Report`] is a list of [`Item`]s, one for each difference. `review`, `diff`, `refresh` and
//! the site each choose what to compare, and add items through [`Notes`]. An [`Outline`] then
//! decides what a reader sees first and what is folded, in the same way for every view.
//!
//! Ranking and folding save reading, and approve nothing. A change that is not known to narrow
//! access counts as one that widens it.

mod access;
mod decisions;
mod edit;
pub mod markdown;
mod outline;
mod rank;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;
use std::fmt::{self, Display};

pub use decisions::Decisions;
use edit::Kind;
pub use outline::{Entry, Outline, Section, merged};
pub use rank::{Reason, ToolChange, Upgrade};
pub use words::{Line, Words};

use crate::model::{MethodKey, Mode, Risk, Slug, words};
use crate::secrets;
use crate::store::MethodEntry;

words!(Effect { Widens = "widens", Narrows = "narrows", Neutral = "neutral" });

impl Effect {
    pub fn widens_if(widens: bool) -> Self {
        if widens { Self::Widens } else { Self::Narrows }
    }
}

words!(
    /// How much of a reviewer's time an item deserves, most first.
    Attention {
        /// It leads the report.
        Flagged = "flagged",
        /// It follows the flagged ones, as far as there is room.
        Notable = "notable",
        /// It narrows, is cosmetic, or only sums up other items.
        Routine = "routine",
    }
);

impl Attention {
    fn of_fact(effect: Effect) -> Self {
        if effect == Effect::Widens { Self::Flagged } else { Self::Routine }
    }
}

/// Whose change it is. One to the whole catalog has neither part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub provider: Option<Slug>,
    pub method: Option<MethodKey>,
}

impl Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.provider, &self.method) {
            (Some(slug), Some(key)) => write!(f, "{slug}/{key}"),
            (Some(slug), None) => write!(f, "{slug}"),
            (None, _) => f.write_str("catalog"),
        }
    }
}

/// The tool whose definition an item is about, and what would become of a call to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub name: String,
    pub risk: Risk,
    /// Absent for a tool that had no decision.
    pub was: Option<Mode>,
    /// Absent while it awaits review.
    pub mode: Option<Mode>,
}

impl Subject {
    /// Such as "read, allow → ask".
    pub fn verdict(&self) -> String {
        let risk = self.risk;
        match (self.was, self.mode) {
            (Some(was), Some(mode)) if was != mode => format!("{risk}, {was} → {mode}"),
            (_, Some(mode)) => format!("{risk}, {mode}"),
            (Some(was), None) => format!("{risk}, {was} → unreviewed"),
            (None, None) => format!("{risk}, unreviewed"),
        }
    }
}

/// One difference. `what` and `reasons` are our own words; any other text may be a server's.
#[derive(Clone, Debug)]
pub struct Item {
    pub owner: Owner,
    pub effect: Effect,
    pub attention: Attention,
    pub tool: Option<Subject>,
    pub what: String,
    pub values: Vec<String>,
    pub reasons: Vec<Reason>,
    /// The changed words themselves.
    pub lines: Vec<Line>,
    /// Those of them that earned the item its place.
    pub excerpt: Vec<Line>,
    /// Absent unless it is an edit of a tool's definition.
    kind: Option<Kind>,
    /// Orders the items that have the same attention.
    rank: u32,
}

impl Item {
    /// The reasons that a reviewer is given. Most are too weak for that unless the item is flagged.
    pub fn warnings(&self) -> impl Iterator<Item = &Reason> {
        let is_flagged = self.attention == Attention::Flagged;
        self.reasons.iter().filter(move |reason| is_flagged || reason.stands_alone())
    }
}

const NO_VALUES: [&str; 0] = [];

#[derive(Default)]
pub struct Report {
    items: Vec<Item>,
}

impl Report {
    /// Without a `provider`, the items are about the whole catalog.
    pub fn about(&mut self, provider: Option<&Slug>) -> Notes<'_> {
        Notes { report: self, owner: Owner { provider: provider.cloned(), method: None } }
    }

    pub fn about_method(&mut self, method: MethodEntry) -> Notes<'_> {
        let (provider, method) = (Some(method.slug().clone()), Some(method.key.clone()));
        Notes { report: self, owner: Owner { provider, method } }
    }

    pub fn append(&mut self, other: Self) {
        self.items.extend(other.items);
    }

    /// Worst first.
    pub fn items(&self) -> Vec<&Item> {
        let mut items: Vec<_> = self.items.iter().collect();
        items.sort_by_key(|item| (item.attention, Reverse(item.rank), item.effect));
        items
    }
}

/// Adds the items of one owner to a report.
pub struct Notes<'a> {
    report: &'a mut Report,
    owner: Owner,
}

/// The names or values that an item is about.
pub trait Values: IntoIterator<Item: ToString> {}
impl<T: IntoIterator<Item: ToString>> Values for T {}

impl Notes<'_> {
    /// A fact about access or about a decision. One that widens comes before any tool's wording.
    pub fn add(&mut self, effect: Effect, what: impl Display, values: impl Values) -> &mut Item {
        let values = values.into_iter().map(|value| secrets::redact(&value.to_string()).into());
        self.report.items.push_mut(Item {
            owner: self.owner.clone(),
            effect,
            attention: Attention::of_fact(effect),
            tool: None,
            what: what.to_string(),
            values: values.collect(),
            reasons: Vec::new(),
            lines: Vec::new(),
            excerpt: Vec::new(),
            kind: None,
            rank: u32::MAX,
        })
    }

    pub fn say(&mut self, effect: Effect, what: impl Display) {
        self.add(effect, what, NO_VALUES);
    }

    /// Adds nothing when there are no values.
    pub fn list(&mut self, effect: Effect, what: impl Display, values: impl Values) {
        self.list_as(Attention::of_fact(effect), effect, what, values);
    }

    /// A list that need not lead, since other items show what matters in it.
    pub fn summary(&mut self, effect: Effect, what: impl Display, values: impl Values) {
        self.list_as(Attention::Routine, effect, what, values);
    }

    fn list_as(&mut self, level: Attention, effect: Effect, what: impl Display, all: impl Values) {
        let mut values = all.into_iter().peekable();
        if values.peek().is_some() {
            self.add(effect, what, values).attention = level;
        }
    }

    pub fn of_method(&mut self, method: MethodEntry) -> Notes<'_> {
        self.report.about_method(method)
    }
}
