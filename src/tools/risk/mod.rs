//! Suggests a risk class for a tool, from its name, description, parameters and hints.
//!
//! A read needs positive evidence and nothing against it; a tool that shows neither is a write.

mod description;
mod name;
mod prefix;
mod privilege;
mod schema;
mod vocabulary;

use regex::Regex;
use serde_json::Value;

use crate::model::Risk;
use description::Description;
use name::Reading;
use prefix::Prefixes;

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
    pub fn new<'a>(tools: impl IntoIterator<Item = &'a Value>) -> Self {
        Self { prefixes: Prefixes::of(tools.into_iter().map(|tool| text(&tool["name"]))) }
    }

    /// Classifies a raw definition, which need not be among those listed, such as an earlier one.
    /// Fields that are missing or malformed give no evidence.
    pub fn classify(&self, tool: &Value) -> Classification {
        let words = vocabulary::words(text(&tool["name"]));
        let words = self.prefixes.strip(&words);
        let description = Description::new(text(&tool["description"]));
        let hints = &tool["annotations"];
        let read_only_hint = hints["readOnlyHint"].as_bool();

        let (named, described) = reconcile(words, &description);
        let hint_conflict = read_only_hint == Some(true)
            && named.as_ref().is_some_and(|named| named.risk > Risk::Read);

        let mut evidence: Vec<Evidence> = named.into_iter().chain(described).collect();
        let may_run = !description.promises_read_only() && !name::only_checks(words);
        evidence.extend(schema::evidence(&tool["inputSchema"], may_run));
        let hint = hinted(read_only_hint, hints["destructiveHint"] == true);
        let mut own = worst(evidence);
        // A read may well warn about what other tools do.
        if own.iter().chain(&hint).map(|found| found.risk).max() != Some(Risk::Read) {
            own = worst(own.into_iter().chain(description.warning()).collect());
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
            privileged: privilege::reason(words, description.summary(), verdict.risk),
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
}

/// The highest risk; among equals, the first.
fn worst(evidence: Vec<Evidence>) -> Option<Evidence> {
    evidence.into_iter().rev().max_by_key(|evidence| evidence.risk)
}

/// What stands of the name's evidence and the description's, each read in the other's light.
fn reconcile(words: &[String], description: &Description) -> (Option<Evidence>, Option<Evidence>) {
    let described = description.evidence();
    let is_read = |evidence: &Evidence| evidence.risk == Risk::Read;
    // If "Rewind the…" describes `rewind_history`, the name has a verb that we do not know.
    let has_unknown_verb = words.first().is_some_and(|first| {
        !vocabulary::is_known(first) && description.summary().starts_with(first)
    });
    match name::read(words) {
        Reading::Ambiguous(_) if described.as_ref().is_some_and(is_read) => (None, described),
        Reading::Ambiguous(named) if is_read(&named) && has_unknown_verb => (None, described),
        Reading::Clear(named) | Reading::Ambiguous(named) => (Some(named), described),
        Reading::Silent => (None, described),
    }
}

/// The server's own claim. Since the worst evidence wins, it can never lower a class.
fn hinted(read_only: Option<bool>, destructive: bool) -> Option<Evidence> {
    let (risk, claim) = match (read_only, destructive) {
        (Some(true), _) => (Risk::Read, "read-only"),
        (_, true) => (Risk::Destructive, "destructive"),
        (Some(false), false) => (Risk::Write, "not read-only"),
        (None, false) => return None,
    };
    Some(Evidence::new(risk, format!("the server marks it {claim}")))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a valid constant")
}

#[cfg(test)]
mod tests;
