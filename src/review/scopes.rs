//! Holds the scopes that a method requests against the tools that can run.
//!
//! A scope is called lacking or unneeded only when that is sure. So one tool with unknown needs
//! keeps every scope, and a scope that seems to include another is taken to include it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::MethodStatus;
use crate::json::Node;
use crate::model::{Method, Mode, Review};
use crate::tools::scopes::{self, Alternatives};

/// Each scope, with the tools that need it.
type Needs<'a> = BTreeMap<&'a str, Vec<&'a str>>;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScopeFit<'a> {
    /// The smallest set that serves every tool whose needs are known, and signing in.
    pub sufficient: Vec<&'a str>,
    /// The tools that can run, or await review, and whose needs are unknown.
    pub unknown: Vec<&'a str>,
    pub lacking: Needs<'a>,
    pub unneeded: Vec<&'a str>,
    /// The scopes that could go, each with the tools that would have to be denied.
    pub freed_by_denying: Needs<'a>,
    /// A needed scope that is not requested, with the wider one that is.
    pub included_in: BTreeMap<&'a str, &'a str>,
}

impl MethodStatus<'_> {
    /// The scopes that a call of the tool needs: as the server states them, or else by the
    /// `tool_rules` that match. `None` if neither says.
    pub fn scopes_of(&self, name: &str) -> Option<BTreeSet<&str>> {
        self.needs(name, self.tools.get(name).map(|tool| tool.definition))
    }

    fn needs<'s>(&'s self, name: &str, definition: Option<&'s Node>) -> Option<BTreeSet<&'s str>> {
        let method = self.method.declared;
        if let Some(alternatives) = definition.and_then(scopes::stated) {
            return nearest(method, alternatives);
        }
        let rules = method.tool_rules.iter().flatten();
        let matching = rules.filter(|rule| rule.matching(name, definition).is_some());
        let lists: Vec<_> = matching.filter_map(|rule| rule.scopes.as_ref()).collect();
        (!lists.is_empty()).then(|| lists.into_iter().flatten().map(String::as_str).collect())
    }

    /// Whether holding `scope` meets the need for `needed`.
    pub fn scope_serves(&self, scope: &str, needed: &str) -> bool {
        serves(&self.method, scope, needed)
    }

    /// The fit under the review on record, if it holds.
    pub fn scope_fit(&self) -> Option<ScopeFit<'_>> {
        let review = self.review.filter(|_| self.holds())?;
        self.fit(review, self.unreviewed_tools().map(|(name, _)| name).collect())
    }

    /// The fit once `review` has decided every tool.
    pub fn scope_fit_under<'s>(&'s self, review: &'s Review) -> Option<ScopeFit<'s>> {
        self.fit(review, BTreeSet::new())
    }

    /// `None` if no tool's needs are known.
    fn fit<'s>(&'s self, review: &'s Review, waiting: BTreeSet<&'s str>) -> Option<ScopeFit<'s>> {
        let mut known =
            self.listed().filter_map(|(name, t, _)| self.needs(name, Some(t.definition)));
        if !self.knows_its_tools() || known.next().is_none() {
            return None;
        }
        let (method, mut fit, mut needs) =
            (self.method.declared, ScopeFit::default(), Needs::new());
        let running = review.tools.iter().filter(|(_, decision)| decision.mode != Mode::Deny);
        let names: BTreeSet<_> =
            running.map(|(name, _)| &**name).chain(waiting.iter().copied()).collect();
        for name in names {
            match self.scopes_of(name) {
                Some(scopes) => {
                    scopes.into_iter().for_each(|s| needs.entry(s).or_default().push(name))
                }
                None => fit.unknown.push(name),
            }
        }

        let requested: Vec<_> = method.scopes().iter().map(String::as_str).collect();
        for (&scope, tools) in needs.iter().filter(|(scope, _)| !requested.contains(scope)) {
            let running: Vec<_> = tools.iter().copied().filter(|t| !waiting.contains(t)).collect();
            match requested.iter().find(|wider| serves(method, wider, scope)) {
                Some(wider) => drop(fit.included_in.insert(scope, wider)),
                // Where no scope is requested, the provider or the key decides.
                None if requested.is_empty() || running.is_empty() => {}
                None => drop(fit.lacking.insert(scope, running)),
            }
        }

        // A name is too weak a sign to leave a needed scope out.
        let includes = |wider: &str, narrower: &str| {
            let table = method.scope_includes.as_ref();
            table.is_some_and(|table| scopes::is_declared_to_include(table, wider, narrower))
        };
        let is_spare =
            |scope: &str| needs.keys().any(|w| includes(w, scope) && !includes(scope, w));
        let identity =
            requested.iter().filter(|s| scopes::is_for_identity(s) && !needs.contains_key(*s));
        fit.sufficient = identity.chain(needs.keys().filter(|s| !is_spare(s))).copied().collect();

        if fit.unknown.is_empty() {
            for &scope in requested.iter().filter(|scope| !scopes::is_for_identity(scope)) {
                let served = needs.iter().filter(|(needed, _)| {
                    **needed == scope || fit.included_in.get(*needed) == Some(&scope)
                });
                let tools: BTreeSet<_> = served.flat_map(|(_, tools)| tools).copied().collect();
                if tools.is_empty() {
                    fit.unneeded.push(scope);
                } else {
                    fit.freed_by_denying.insert(scope, tools.into_iter().collect());
                }
            }
        }
        Some(fit)
    }
}

fn serves(method: &Method, scope: &str, needed: &str) -> bool {
    scope == needed
        || match &method.scope_includes {
            Some(table) => scopes::is_declared_to_include(table, scope, needed),
            None => scopes::seems_to_include(scope, needed),
        }
}

/// The alternative that lacks the fewest scopes. A tool that also runs without signing in may do
/// more with a scope, so one that is requested counts as used.
fn nearest<'a>(method: &Method, alternatives: Alternatives<'a>) -> Option<BTreeSet<&'a str>> {
    let is_met = |needed: &str| method.scopes().iter().any(|scope| serves(method, scope, needed));
    alternatives.into_iter().min_by_key(|scopes| {
        (scopes.iter().filter(|needed| !is_met(needed)).count(), scopes.is_empty(), scopes.len())
    })
}
