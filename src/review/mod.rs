//! What a review covers, and whether it still holds. `check` and the gate both ask here.

mod covers;
mod decide;
mod pending;
pub mod policy;
mod record;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::Value;

pub use covers::{covered, covered_method, covered_provider, sign_in_changes};
pub use decide::{ToolChoices, decide, suggest};
pub use pending::{PendingTool, Weight, pending_tools};
pub use record::{Gap, Statement, accept_baseline, gaps, record};

use crate::json::{self, Change};
use crate::model::{Availability, Provider, Review, SignIn, ToolReview, definition};
use crate::store::{Entry, MethodEntry, Source};
use crate::tools::{self, Tool};

/// Why a method may not be published or served.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    Missing,
    /// The review is not what was recorded for this method.
    Tampered,
    /// Covered values differ; each path starts at `provider` or `method`.
    Changed(Vec<Change>),
    /// The server's sign-in differs from the one that was accepted.
    Drifted(Vec<Change>),
    /// The observation, or the tool list, that the review accepted is gone.
    Unobserved,
    Scopes {
        gained: Vec<String>,
        lost: Vec<String>,
    },
}

/// A tool method, held against its review.
pub struct MethodStatus<'a> {
    pub method: MethodEntry<'a>,
    /// The review, if it is intact. It may still be out of date.
    pub review: Option<&'a Review>,
    pub objections: Vec<Objection>,
    /// The tools that were last observed.
    pub tools: BTreeMap<&'a str, Tool<'a>>,
}

impl<'a> MethodStatus<'a> {
    pub fn of(method: MethodEntry<'a>) -> Self {
        let recorded = method.records.review.as_deref();
        let inventory = method.records.inventory.as_ref();
        let mut status = Self {
            method,
            review: recorded.filter(|review| review.is_intact(method.slug(), &method.key)),
            objections: Vec::new(),
            tools: inventory.map(|seen| tools::index(&seen.tools)).unwrap_or_default(),
        };
        status.objections = match (recorded, status.review) {
            (None, _) => vec![Objection::Missing],
            (Some(_), None) => vec![Objection::Tampered],
            (_, Some(review)) => status.objections_to(review),
        };
        status
    }

    /// Make it once for all of the method's tools.
    pub fn classifier(&self) -> tools::risk::Classifier {
        tools::risk::Classifier::new(self.tools.values().map(|tool| tool.definition))
    }

    fn objections_to(&self, review: &Review) -> Vec<Objection> {
        let (method, mut objections) = (self.method, Vec::new());
        let changes = json::changes(&review.covers, &covered(method));
        if !changes.is_empty() {
            objections.push(Objection::Changed(changes));
        }
        match (self.reference(), method.observation()) {
            (Some(before), Some(seen)) => {
                let changes = sign_in_changes(method.declared, before, &seen.sign_in);
                objections.extend((!changes.is_empty()).then_some(Objection::Drifted(changes)));
            }
            (Some(_), None) if objections.is_empty() => objections.push(Objection::Unobserved),
            _ => {}
        }
        let saw_tools = !review.tools.is_empty() || review.instructions.is_some();
        if saw_tools && method.records.inventory.is_none() && objections.is_empty() {
            objections.push(Objection::Unobserved);
        }
        let only_in = |a, b| json::missing_from::<String>(a, b).into_iter().cloned().collect();
        let gained: Vec<_> = only_in(method.scopes(), &review.scopes);
        let lost: Vec<_> = only_in(&review.scopes, method.scopes());
        if !gained.is_empty() || !lost.is_empty() {
            objections.push(Objection::Scopes { gained, lost });
        }
        objections
    }

    /// Whether the method's review holds, whatever its tools have done since.
    pub fn holds(&self) -> bool {
        self.objections.is_empty()
    }

    /// The sign-in that drift is measured from: the accepted one, else the first one seen.
    pub fn reference(&self) -> Option<&'a SignIn> {
        match &self.review?.baseline {
            Some(baseline) => Some(&baseline.sign_in),
            None => self.method.observation()?.first_sign_in.as_ref(),
        }
    }

    /// Whether something was observed that the review, made earlier, has not accepted.
    pub fn awaits_baseline(&self) -> bool {
        self.method.observation().is_some() && self.review.is_some_and(|r| r.baseline.is_none())
    }

    /// Whether a credential would go exactly where a review says that it may.
    pub fn endpoint_is_reviewed(&self) -> bool {
        self.review.is_some()
            && !self.objections.iter().any(|objection| match objection {
                Objection::Changed(changes) => changes.iter().any(covers::moves_credential),
                _ => false,
            })
    }

    /// The decision on `tool`, if this very definition was reviewed.
    pub fn decision(&self, name: &str, tool: &Tool) -> Option<&'a ToolReview> {
        (self.review?.tools.get(name)).filter(|decision| decision.fingerprint == tool.fingerprint)
    }

    /// The observed tools that are new or changed.
    pub fn unreviewed_tools(&self) -> impl Iterator<Item = (&'a str, &Tool<'a>)> {
        let observed = self.tools.iter().map(|(name, tool)| (*name, tool));
        observed.filter(|(name, tool)| self.decision(name, tool).is_none())
    }

    /// The decisions that no observation contradicts.
    pub fn tools_in_force(&self) -> impl Iterator<Item = (&'a str, &'a ToolReview)> {
        let decisions = self.review.into_iter().flat_map(|review| &review.tools);
        decisions.map(|(name, d)| (name.as_str(), d)).filter(|(name, _)| {
            (self.tools.get(name)).is_none_or(|tool| self.decision(name, tool).is_some())
        })
    }

    /// The reviewed tools that the last list lacked.
    pub fn gone_tools(&self) -> impl Iterator<Item = &'a str> {
        let names = self.tools_in_force().map(|(name, _)| name);
        names.filter(|name| !self.tools.contains_key(name))
    }

    pub fn instructions(&self) -> Option<&'a str> {
        self.method.records.inventory.as_ref()?.instructions.as_deref()
    }

    /// Whether `instructions` are the ones that were reviewed.
    pub fn reviewed_instructions_are(&self, instructions: Option<&str>) -> bool {
        tools::instructions_fingerprint(instructions).as_ref()
            == self.review.and_then(|review| review.instructions.as_ref())
    }

    /// Whether `instructions` may be passed on to an agent.
    pub fn accepts_instructions(&self, instructions: Option<&str>) -> bool {
        self.reviewed_instructions_are(instructions)
            && self.review.is_some_and(|review| !review.instructions_denied)
    }

    pub fn instructions_changed(&self) -> bool {
        self.method.records.inventory.is_some()
            && !self.reviewed_instructions_are(self.instructions())
    }

    /// What awaits a reviewer, in a few words each.
    pub fn awaiting(&self) -> Vec<String> {
        let mut reasons: Vec<_> = (self.objections.iter())
            .map(|objection| match objection {
                Objection::Missing => "never reviewed".to_owned(),
                Objection::Tampered => "review edited by hand".to_owned(),
                Objection::Changed(changes) => {
                    let keys = changes.iter().map(|change| change.path[1..].join("."));
                    crate::text::listed(keys, 3) + " changed"
                }
                Objection::Drifted(_) => "sign-in changed".to_owned(),
                Objection::Unobserved => "observation removed".to_owned(),
                Objection::Scopes { .. } => "scopes changed".to_owned(),
            })
            .collect();
        match self.unreviewed_tools().count() {
            0 => {}
            tools => reasons.push(crate::text::count(tools, "unreviewed tool")),
        }
        if self.instructions_changed() {
            reasons.push("unreviewed instructions".to_owned());
        }
        if self.awaits_baseline() {
            reasons.push("first observation not accepted".to_owned());
        }
        reasons
    }
}

/// A provider with the standing of each of its tool methods.
pub struct ProviderStatus<'a> {
    pub entry: &'a Entry,
    pub provider: &'a Source<Provider>,
    pub methods: Vec<MethodStatus<'a>>,
    definition: OnceLock<Value>,
}

impl<'a> ProviderStatus<'a> {
    /// `None` for an entry that has no provider.
    pub fn of(entry: &'a Entry) -> Option<Self> {
        Some(Self {
            entry,
            provider: entry.provider.as_ref()?,
            methods: entry.tool_methods().map(MethodStatus::of).collect(),
            definition: OnceLock::new(),
        })
    }

    /// Unreviewed access is never published.
    pub fn is_published(&self) -> bool {
        self.methods.iter().all(MethodStatus::holds)
    }

    pub fn availability(&self) -> Availability {
        Availability::of(self.provider, self.entry.research.as_deref())
    }

    pub fn definition(&self) -> &Value {
        let (slug, brand) = (&self.entry.slug, self.entry.brand.as_deref());
        self.definition.get_or_init(|| definition::from_provider(slug, self.provider, brand))
    }
}
