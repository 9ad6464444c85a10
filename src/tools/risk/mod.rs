//! Suggests a risk class for a tool, from its name, description, parameters and hints.
//!
//! A read needs positive evidence and nothing against it; a tool that shows neither is a write.

mod description;
mod grammar;
mod name;
mod prefix;
mod privilege;
mod schema;
mod stakes;
pub mod vocabulary;

use std::cmp::Reverse;

use crate::json::Node;

use crate::model::{Hints, Mark, Risk};
use description::Description;
use name::Reading;
use prefix::Prefixes;
use schema::Runs;
use vocabulary::{Word, is_among};

/// A suggestion for a reviewer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classification {
    pub risk: Risk,
    pub basis: Basis,
    /// Why, in words. It quotes only known vocabulary, so it is safe to print.
    pub reason: String,
    /// `readOnlyHint` is true although the name shows the tool to be mutating.
    pub hint_conflict: bool,
    /// Why to suggest the privileged mark: it returns credentials, or changes who has access.
    pub privileged: Option<String>,
}

/// What a class rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The tool's name, description or parameters.
    Definition,
    /// The vendor's hint alone. Many vendors mark every tool that changes anything as destructive.
    Hint,
}

impl Classification {
    pub fn is_destructive_only_by_hint(&self) -> bool {
        (self.risk, self.basis) == (Risk::Destructive, Basis::Hint)
    }
}

/// Classifies the tools of one server.
#[derive(Clone, Debug, Default)]
pub struct Classifier {
    prefixes: Prefixes,
}

impl Classifier {
    /// Takes every definition that the server lists. Only the names are read, so it is cheap.
    pub fn new<'a>(tools: impl IntoIterator<Item = &'a Node>) -> Self {
        Self { prefixes: Prefixes::of(tools.into_iter().map(|tool| text(&tool["name"]))) }
    }

    /// Which of [`Mark::STAKES`] to suggest. A read has none.
    pub fn stakes(&self, tool: &Node) -> Vec<Mark> {
        let name = vocabulary::words(text(&tool["name"]));
        let description = Description::new(text(&tool["description"]));
        let marks = stakes::of(self.prefixes.strip(&name), &description, &tool["inputSchema"]);
        let is_read = || {
            hinted(Hints::of(tool)).is_none_or(|hint| hint.is_read())
                && self.classify(tool).risk == Risk::Read
        };
        if marks.is_empty() || !is_read() { marks } else { Vec::new() }
    }

    /// Classifies a raw definition, which need not be among those listed, such as an earlier one.
    /// Fields that are missing or malformed give no evidence.
    pub fn classify(&self, tool: &Node) -> Classification {
        self.classify_with(tool, Hints::of(tool))
    }

    /// Whether `tool` is suggested a higher class than it would be with the hints `earlier`.
    pub fn hints_raise_class(&self, earlier: Hints, tool: &Node) -> bool {
        Hints::of(tool) != earlier
            && self.classify(tool).risk > self.classify_with(tool, earlier).risk
    }

    fn classify_with(&self, tool: &Node, hints: Hints) -> Classification {
        let full_name = vocabulary::words(text(&tool["name"]));
        let name = self.prefixes.strip(&full_name);
        let description = Description::new(text(&tool["description"]));
        let parameters = &tool["inputSchema"];
        let hint = hinted(hints);
        let is_hinted_read = hint.as_ref().is_some_and(Evidence::is_read);

        let described = description.evidence();
        let named = named(name, &description, described.as_ref());
        let hint_conflict = is_hinted_read && named.as_ref().is_some_and(|named| !named.is_read());
        let runs = runs(name, &description, hint.as_ref());
        let offered = schema::evidence(parameters, name, runs);
        let mut own = worst(named.into_iter().chain(described).chain(offered))
            .or_else(|| plain_noun(name, &description, parameters));
        // A read may well warn about what other tools do.
        if own.iter().chain(&hint).map(|found| found.risk).max() != Some(Risk::Read) {
            own = worst(own.into_iter().chain(description.warning()));
        }
        let (verdict, basis) = match (own, hint) {
            (Some(own), Some(hint)) if hint.risk > own.risk => (hint, Basis::Hint),
            (None, Some(hint)) => (hint, Basis::Hint),
            (Some(own), _) => (own, Basis::Definition),
            (None, None) => {
                (Evidence::new(Risk::Write, "nothing shows that it only reads"), Basis::Definition)
            }
        };
        Classification {
            privileged: privilege::reason(&full_name, &description, verdict.risk).map(Into::into),
            risk: verdict.risk,
            basis,
            reason: verdict.reason,
            hint_conflict,
        }
    }
}

/// One sign of what a tool does.
struct Evidence {
    risk: Risk,
    reason: String,
}

impl Evidence {
    fn new(risk: Risk, reason: impl Into<String>) -> Self {
        Self { risk, reason: reason.into() }
    }

    fn is_read(&self) -> bool {
        self.risk == Risk::Read
    }
}

/// The highest risk; among equals, the first.
fn worst(evidence: impl IntoIterator<Item = Evidence>) -> Option<Evidence> {
    evidence.into_iter().min_by_key(|evidence| Reverse(evidence.risk))
}

/// What stands of the name's evidence, once it is read in the light of the description.
fn named(
    name: &[Word],
    description: &Description,
    described: Option<&Evidence>,
) -> Option<Evidence> {
    let first = name.first()?;
    if first == "drop" && description.is_about_dragging() {
        return Some(Evidence::new(Risk::Write, "it drags and drops"));
    }
    if first == "download" && !description.returns_content() {
        return Some(Evidence::new(Risk::Write, "it may download to a local file"));
    }
    let is_described_read = described.is_some_and(Evidence::is_read);
    match name::read(name) {
        Reading::Likely(_) if is_described_read && description.uses_as_noun(first) => None,
        Reading::Ambiguous(named) if is_described_read => named.is_read().then_some(named),
        Reading::Ambiguous(named) if named.is_read() && description.has_unknown_verb_of(name) => {
            None
        }
        Reading::Clear(named) | Reading::Likely(named) | Reading::Ambiguous(named) => Some(named),
        Reading::Silent => None,
    }
}

/// Which statements could take effect. A read-only hint is believed about queries, which a server
/// can confine to reading, but not about commands.
fn runs(name: &[Word], description: &Description, hint: Option<&Evidence>) -> Runs {
    let is_confined = hint.is_some_and(Evidence::is_read) && !description.offers_any_statement();
    if description.promises_read_only() || name::only_checks(name) {
        Runs::Nothing
    } else if is_confined || name::reports(name) || description.first_word().starts_with("analy") {
        Runs::Commands
    } else {
        Runs::Anything
    }
}

/// A tool without a verb is a read if it looks like a listing, or is described as a thing.
fn plain_noun(name: &[Word], description: &Description, parameters: &Node) -> Option<Evidence> {
    if name.first().is_some_and(|word| vocabulary::is_undecided(word))
        || description.hints_at_change()
    {
        None
    } else if schema::has_paging(parameters) {
        Some(Evidence::new(Risk::Read, "it names no action, and its results come in pages"))
    } else {
        let is_figures = |word: &Word| is_among(word, "analytics health metrics stats usage");
        (description.names_a_thing(name) || name.iter().take(2).any(is_figures))
            .then(|| Evidence::new(Risk::Read, "it describes a thing, and names no action"))
    }
}

/// The server's own claim. It decides only where it is stricter than the rest, or stands alone.
fn hinted(hints: Hints) -> Option<Evidence> {
    let (risk, claim) = match (hints.read_only, hints.destructive) {
        (Some(true), _) => (Risk::Read, "read-only"),
        (_, true) => (Risk::Destructive, "destructive"),
        (Some(false), false) => (Risk::Write, "not read-only"),
        (None, false) => return None,
    };
    Some(Evidence::new(risk, format!("the server marks it {claim}")))
}

fn text(value: &Node) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests;
