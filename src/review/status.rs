//! A method, and a provider, compared with the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde::Serialize;
use serde_json::Value;

use super::{Covered, Objection, Use, gaps, policy, safety_changes, sign_in_changes};
use crate::json::{self, Change};
use crate::model::{Availability, Hints, Mark, Provider, Review, SignIn, ToolReview};
use crate::store::{Entry, MethodEntry, Source};
use crate::text;
use crate::tools::risk::Classifier;
use crate::tools::{self, Tool};

/// How far a method or a provider is from being reviewed, furthest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReviewState {
    /// A review no longer holds.
    Stale,
    Missing,
    /// The review holds, and something that it does not settle awaits a reviewer.
    Pending,
    Current,
}

pub struct MethodStatus<'a> {
    pub method: MethodEntry<'a>,
    /// The review, if it is sealed. It may still be out of date.
    pub review: Option<&'a Review>,
    pub objections: Vec<Objection>,
    /// How the safety text differs from what was reviewed.
    pub safety_changes: Vec<Change>,
    /// The tools that were last observed.
    pub tools: BTreeMap<&'a str, Tool<'a>>,
    /// The decision on each of them, in order, unless it is new or changed.
    decisions: Vec<Option<&'a ToolReview>>,
    classifier: OnceLock<Classifier>,
    stakes: OnceLock<Vec<Vec<Mark>>>,
}

impl<'a> MethodStatus<'a> {
    pub fn of(method: MethodEntry<'a>) -> Self {
        Self::with(method, || Covered::of(method))
    }

    fn with(method: MethodEntry<'a>, covered: impl FnOnce() -> Covered) -> Self {
        let (recorded, inventory) = (method.records.review.as_deref(), &method.records.inventory);
        let mut status = Self {
            method,
            review: recorded.filter(|review| review.is_sealed),
            objections: Vec::new(),
            safety_changes: Vec::new(),
            tools: inventory.as_ref().map(|seen| tools::index(&seen.tools)).unwrap_or_default(),
            decisions: Vec::new(),
            classifier: OnceLock::new(),
            stakes: OnceLock::new(),
        };
        status.decisions = status.tools.iter().map(|(name, t)| status.decision(name, t)).collect();
        match (recorded, status.review) {
            (None, _) => status.objections.push(Objection::Missing),
            (Some(_), None) => status.objections.push(Objection::Unsealed),
            (_, Some(review)) => {
                let covered = covered();
                status.objections = status.objections_to(review, &covered);
                let changes =
                    review.safety.as_ref().map(|then| safety_changes(then, &covered.safety));
                status.safety_changes = changes.unwrap_or_default();
            }
        }
        status
    }

    fn objections_to(&self, review: &Review, covered: &Covered) -> Vec<Objection> {
        let (method, mut objections) = (self.method, Vec::new());
        let changes = json::changes(&review.covers, &covered.access);
        if !changes.is_empty() {
            objections.push(Objection::Changed(changes));
        }
        match (self.reference(), method.observation()) {
            (Some(before), Some(seen)) => {
                let changes = sign_in_changes(&method, before, &seen.sign_in);
                objections.extend((!changes.is_empty()).then_some(Objection::Drifted(changes)));
            }
            (Some(_), None) if objections.is_empty() => objections.push(Objection::ObservationGone),
            _ => {}
        }
        let saw_tools = !review.tools.is_empty() || review.instructions.is_some();
        if saw_tools && method.records.inventory.is_none() {
            objections.push(Objection::ToolListGone);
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

    pub fn state(&self) -> ReviewState {
        match self.objections.first() {
            Some(Objection::Missing) => ReviewState::Missing,
            Some(_) => ReviewState::Stale,
            None if self.awaiting().is_empty() => ReviewState::Current,
            None => ReviewState::Pending,
        }
    }

    /// What awaits a reviewer, in a few words each.
    pub fn awaiting(&self) -> Vec<String> {
        let mut reasons: Vec<_> = self.objections.iter().map(Objection::to_string).collect();
        let tools = self.unreviewed_tools().count();
        reasons.extend((tools > 0).then(|| text::count(tools, "unreviewed tool")));
        let others = [
            (self.instructions_changed(), "unreviewed instructions"),
            (!self.safety_changes.is_empty(), "safety text changed"),
            (self.review.is_some_and(|r| r.failed_steps().next().is_some()), "live proof failed"),
            (self.awaits_baseline(), "first observation not accepted"),
            (self.policy_problems().next().is_some(), "a decision that cannot be followed"),
            (
                self.review.is_some_and(|review| !gaps(self.method, review).is_empty()),
                "review incomplete",
            ),
        ];
        reasons.extend(others.into_iter().filter(|(is_so, _)| *is_so).map(|(_, why)| why.into()));
        reasons
    }

    pub fn accepted_sign_in(&self) -> Option<&'a SignIn> {
        Some(&self.review?.baseline.as_ref()?.sign_in)
    }

    /// The sign-in that drift is measured from: the accepted one, else the first one seen.
    pub fn reference(&self) -> Option<&'a SignIn> {
        let first = || self.method.observation()?.first_sign_in.as_ref();
        self.review.and(self.accepted_sign_in().or_else(first))
    }

    /// Whether something was observed that the review, made earlier, has not accepted.
    pub fn awaits_baseline(&self) -> bool {
        self.method.observation().is_some() && self.review.is_some_and(|r| r.baseline.is_none())
    }

    pub fn classifier(&self) -> &Classifier {
        self.classifier.get_or_init(|| Classifier::new(self.tools.values().map(|t| t.definition)))
    }

    /// The marks that each definition in [`Self::tools`] suggests, in order.
    pub(super) fn stakes(&self) -> &[Vec<Mark>] {
        let of_tool = |tool: &Tool| self.classifier().stakes(tool.definition);
        self.stakes.get_or_init(|| self.tools.values().map(of_tool).collect())
    }

    /// Each observed tool with the decision on it, unless it is new or changed.
    pub fn listed(&self) -> impl Iterator<Item = (&'a str, &Tool<'a>, Option<&'a ToolReview>)> {
        let tools = self.tools.iter().zip(&self.decisions);
        tools.map(|((name, tool), decision)| (*name, tool, *decision))
    }

    /// The decision on `tool`, if this very definition was reviewed.
    pub fn decision(&self, name: &str, tool: &Tool) -> Option<&'a ToolReview> {
        let decision = self.review?.tools.get(name)?;
        let is_same = decision.fingerprint == tool.fingerprint;
        (is_same && !self.hints_raise_class(name, tool, decision)).then_some(decision)
    }

    /// A fingerprint ignores a default hint that is spelled out, but the hint is a warning.
    fn hints_raise_class(&self, name: &str, tool: &Tool, decision: &ToolReview) -> bool {
        let (now, hints) = (tool.definition, self.method.records.reviewed_hints.as_ref());
        match hints.and_then(|hints| hints.get(name)) {
            Some(then) if *then == Hints::of(now) => false,
            Some(then) => self.classifier().hints_raise_class(*then, now),
            // Without the reviewed hints, only the reviewer's own class is left to compare with.
            None => {
                self.classifier().hints_raise_class(Hints::of(&tools::normalized(now)), now)
                    && self.classifier().classify(now).risk > decision.risk
            }
        }
    }

    /// The observed tools that are new or changed.
    pub fn unreviewed_tools(&self) -> impl Iterator<Item = (&'a str, &Tool<'a>)> {
        self.listed()
            .filter(|(.., decision)| decision.is_none())
            .map(|(name, tool, _)| (name, tool))
    }

    /// The decisions that no observation contradicts.
    pub fn tools_in_force(&self) -> impl Iterator<Item = (&'a str, &'a ToolReview)> {
        let unreviewed: BTreeSet<_> = self.unreviewed_tools().map(|(name, _)| name).collect();
        let decisions = self.review.into_iter().flat_map(|review| &review.tools);
        decisions.map(|(name, d)| (&**name, d)).filter(move |(name, _)| !unreviewed.contains(name))
    }

    /// The reviewed tools that the last list lacked.
    pub fn gone_tools(&self) -> impl Iterator<Item = &'a str> {
        // Both are in order, so one pass through each finds them.
        let mut listed = self.tools.keys().peekable();
        let names = self.review.into_iter().flat_map(|review| review.tools.keys());
        names.map(String::as_str).filter(move |name| {
            while listed.next_if(|other| *other < name).is_some() {}
            listed.next_if_eq(&name).is_none()
        })
    }

    /// Each tool whose decision the gate could not follow, with the reason.
    pub fn policy_problems(&self) -> impl Iterator<Item = (&'a str, String)> {
        self.tools_in_force().filter_map(|(name, decision)| {
            let has_conditions = !decision.run_when.is_empty() || !decision.deny_when.is_empty();
            let definition =
                has_conditions.then(|| Some(self.tools.get(name)?.definition)).flatten();
            Some((name, policy::problem(decision, definition)?))
        })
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
}

/// A provider with the status of each of its tool methods.
pub struct ProviderStatus<'a> {
    pub entry: &'a Entry,
    pub provider: &'a Source<Provider>,
    /// The provider as JSON, for those that go through it key by key.
    pub keys: Value,
    pub methods: Vec<MethodStatus<'a>>,
    /// What a store makes of the provider. Both its rules and its files need that.
    pub definition: OnceLock<Value>,
}

impl<'a> ProviderStatus<'a> {
    /// `None` for an entry that has no provider.
    pub fn of(entry: &'a Entry) -> Option<Self> {
        let provider = entry.provider.as_ref()?;
        let keys = json::compact(&provider.value);
        let shared = Covered::in_provider(entry, &keys);
        let status = |method: MethodEntry<'a>| {
            let own = &keys["methods"][method.index];
            MethodStatus::with(method, || shared.clone().with_method(&method, own))
        };
        let methods = entry.tool_methods().map(status).collect();
        Some(Self { entry, provider, keys, methods, definition: OnceLock::new() })
    }

    /// A definition is published whole, so one unreviewed method holds all of it back.
    pub fn is_published(&self) -> bool {
        self.methods.iter().all(|method| method.admit(Use::Publish).is_ok())
    }

    /// That of the method that is furthest from being reviewed; `None` if no method needs a review.
    pub fn state(&self) -> Option<ReviewState> {
        self.methods.iter().map(MethodStatus::state).min()
    }

    pub fn availability(&self) -> Availability {
        Availability::of(self.provider, self.entry.research.as_deref())
    }
}
