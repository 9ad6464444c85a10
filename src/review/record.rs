//! Builds the review that a reviewer's input amounts to.
//!
//! Each part of a review is signed anew only if that part changes. So deciding a tool, or running
//! a proof, never passes for having read the documentation again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Covered, Input, MethodStatus, Objection, Trial};
use crate::model::{
    Baseline, Capability, Policy, Proof, Review, SignIn, Signature, ToolReview, words,
};
use crate::store::MethodEntry;
use crate::tools::instructions_fingerprint;
use crate::{json, text};

const UNKNOWN_KEY_PERMISSIONS: &str =
    "Not established: assume that a key can do everything that its account can.";

/// What a reviewer says of the documentation. Whatever is absent is kept from the last review.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub actions: Option<String>,
    pub evidence: Vec<String>,
    pub evidence_limit: Option<String>,
    pub reason: Option<String>,
    pub capability: Option<Capability>,
    pub key_permissions: Option<String>,
}

/// The review of the method as it stands. It may still have [`gaps`].
pub(super) fn record(
    status: &MethodStatus,
    input: &Input,
    tools: BTreeMap<String, ToolReview>,
    signature: &Signature,
) -> Review {
    let covered = Covered::of(status.method);
    let read_anew = documented(status, input.statement.clone(), covered.access, signature);
    let same_access = !status.objections.iter().any(Objection::is_of_access);
    let still_stands = status.review.filter(|last| {
        same_access && !input.renew && states_the_same(last, &read_anew, &input.statement)
    });
    let mut review = still_stands.cloned().unwrap_or(read_anew);
    if still_stands.is_none() || !status.safety_changes.is_empty() {
        (review.safety, review.safety_accepted) = (Some(covered.safety), Some(signature.clone()));
    }

    // What was proved of other access, or of another issuer, proves nothing of this.
    let proved = status.review.filter(|_| same_access && !status.has_drifted());
    review.imported_proof = proved.and_then(|last| last.imported_proof.clone());
    review.live_proof = proved.map(|last| last.live_proof.clone()).unwrap_or_default();
    // Only a pass ends a failure, which is believed even of a review that is no longer sealed.
    let failures = status.method.records.review.iter().flat_map(|last| last.failed_steps());
    review.live_proof.extend(failures.map(|(step, proof)| (step, proof.clone())));
    for Trial { step, note, failed } in input.proofs.iter().cloned() {
        let Signature { by, date } = signature.clone();
        review.live_proof.insert(step, Proof { by, date, note, failed });
    }

    review.baseline = baseline(status, signature);
    decide_instructions(&mut review, status, input, signature);
    review.tools = tools;
    for (name, decision) in &mut review.tools {
        let last = match status.tools.get(name.as_str()) {
            Some(tool) => status.decision(name, tool),
            None => status.review.and_then(|last| last.tools.get(name)),
        };
        let unchanged = last.filter(|last| last.unsigned() == decision.unsigned());
        decision.decided = unchanged.map_or(Some(signature.clone()), |last| last.decided.clone());
    }
    review
}

/// A review that has only the statement and the access, as if they were read about just now.
fn documented(
    status: &MethodStatus,
    statement: Statement,
    covers: Value,
    signature: &Signature,
) -> Review {
    let (last, policy) = (status.review, Policy::of(&status.method));
    let kept = |field: fn(&Review) -> &Option<String>| last.and_then(|last| field(last).clone());
    let widened = (status.objections.iter()).any(
        |objection| matches!(objection, Objection::Scopes { gained, .. } if !gained.is_empty()),
    );
    let capability = last.filter(|r| r.policy == policy && !widened).map(|r| r.capability);
    Review {
        reviewer: Some(signature.by.clone()),
        date: signature.date.clone(),
        policy,
        scopes: status.method.scopes().to_vec(),
        capability: statement.capability.or(capability).unwrap_or(match policy {
            Policy::Explicit => Capability::Write,
            _ => Capability::ProviderControlled,
        }),
        actions: (statement.actions.or_else(|| Some(last?.actions.clone()))).unwrap_or_default(),
        reason: (statement.reason)
            .or_else(|| kept(|r| &r.reason).filter(|_| policy == Policy::ProviderDefault)),
        key_permissions: statement.key_permissions.or_else(|| {
            (policy == Policy::ProviderKey)
                .then(|| kept(|r| &r.key_permissions).unwrap_or(UNKNOWN_KEY_PERMISSIONS.to_owned()))
        }),
        evidence: match last {
            Some(last) if statement.evidence.is_empty() => last.evidence.clone(),
            _ => statement.evidence,
        },
        evidence_limit: (statement.evidence_limit.or_else(|| kept(|r| &r.evidence_limit)))
            .filter(|limit| !limit.is_empty()),
        covers,
        digest: String::new(),
        is_sealed: false,
        imported_from: None,
        imported_proof: None,
        pass_through: Default::default(),
        instructions: None,
        instructions_denied: false,
        instructions_decided: None,
        safety: None,
        safety_accepted: None,
        baseline: None,
        live_proof: BTreeMap::new(),
        tools: BTreeMap::new(),
    }
}

/// A default that `next` fills in is nobody's statement, so only what was `given` is compared.
fn states_the_same(last: &Review, next: &Review, given: &Statement) -> bool {
    (last.policy, last.capability) == (next.policy, next.capability)
        && (&last.actions, &last.evidence) == (&next.actions, &next.evidence)
        && (given.evidence_limit.is_none() || last.evidence_limit == next.evidence_limit)
        && (given.reason.is_none() || last.reason == next.reason)
        && (given.key_permissions.is_none() || last.key_permissions == next.key_permissions)
}

fn decide_instructions(
    review: &mut Review,
    status: &MethodStatus,
    input: &Input,
    signature: &Signature,
) {
    let (records, last) = (status.method.records, status.review);
    review.instructions = match records.inventory.is_some() || input.prune {
        true => instructions_fingerprint(status.instructions()),
        false => last.and_then(|last| last.instructions.clone()),
    };
    // A denial is believed even of a review that is no longer sealed.
    let was_denied = records.review.as_ref().is_some_and(|last| last.instructions_denied);
    review.instructions_denied = input.deny_instructions.unwrap_or(was_denied);
    let decision = |review: &Review| (review.instructions.clone(), review.instructions_denied);
    review.instructions_decided = match last.filter(|last| decision(last) == decision(review)) {
        Some(unchanged) => unchanged.instructions_decided.clone(),
        None => (decision(review) != (None, false)).then(|| signature.clone()),
    };
}

/// The existing review, with what it has never recorded accepted as it is now: the first
/// observation, and the safety text. Nothing else changes.
pub fn accept_baseline(status: &MethodStatus, signature: &Signature) -> Option<Review> {
    let mut review = status.review?.clone();
    if review.baseline.is_none() {
        review.baseline = baseline(status, signature);
    }
    if review.safety.is_none() {
        review.safety = Some(Covered::of(status.method).safety);
        review.safety_accepted = Some(signature.clone());
    }
    Some(review)
}

fn baseline(status: &MethodStatus, signature: &Signature) -> Option<Baseline> {
    let requested = status.method.scopes();
    let mut sign_in = status.method.observation()?.sign_in.clone();
    // A review does not bring back a scope that the server withdrew, so that stays on record.
    let earlier = status.reference().into_iter().flat_map(SignIn::server_scopes);
    for scope in earlier.filter(|scope| requested.contains(scope)) {
        if !sign_in.server_scopes().any(|known| known == scope) {
            sign_in.resource_scopes.push(scope.clone());
        }
    }
    if let Some(issuer) = &mut sign_in.issuer {
        issuer.scopes.retain(|scope| requested.contains(scope));
    }
    let sign_in = sign_in.sorted();
    let unchanged = (status.review.and_then(|review| review.baseline.clone()))
        .filter(|baseline| baseline.sign_in == sign_in);
    let Signature { by: accepted_by, date } = signature.clone();
    Some(unchanged.unwrap_or(Baseline { accepted_by, date, sign_in }))
}

/// All that a review says, without who said it and when.
pub(super) fn content(review: &Review) -> Value {
    let mut content = json::compact(&Review {
        digest: String::new(),
        reviewer: None,
        imported_from: None,
        instructions_decided: None,
        safety_accepted: None,
        tools: review.tools.iter().map(|(name, tool)| (name.clone(), tool.unsigned())).collect(),
        ..review.clone()
    });
    content["date"].take();
    content["scopes"] = json!(BTreeSet::from_iter(&review.scopes));
    content["baseline"] = json!(review.baseline.as_ref().map(|baseline| &baseline.sign_in));
    let proofs = review.live_proof.iter();
    let said = proofs.map(|(step, proof)| (step.to_string(), json!([proof.note, proof.failed])));
    content["live_proof"] = said.collect();
    content
}

words!(
    /// Something that a review must say and does not. Its word is the key in the review file, and
    /// the flag that supplies it.
    Gap { Reviewer = "reviewer", Actions = "actions", Evidence = "evidence", Reason = "reason" }
);

impl Gap {
    pub fn wanted(self) -> &'static str {
        match self {
            Self::Reviewer => "who is reviewing",
            Self::Actions => "what agents can do, in more than 15 characters",
            Self::Evidence => "a link to the provider's documentation",
            Self::Reason => "why the provider may choose the scopes, in more than 30 characters",
        }
    }
}

/// What the review of `method` lacks. Without a store, the tools that were decided say what agents
/// can do, and so a reviewer is enough.
pub fn gaps(method: MethodEntry, review: &Review) -> Vec<Gap> {
    let mut gaps = gaps_for_store(review);
    if !method.entry.is_for_store && method.records.inventory.is_some() {
        gaps.retain(|gap| *gap == Gap::Reviewer);
    }
    gaps
}

/// The lengths are those that Paperclip's own tests demand.
pub fn gaps_for_store(review: &Review) -> Vec<Gap> {
    let length = |text: Option<&str>| text::wordiness(text.unwrap_or_default());
    let needs_reason = review.policy == Policy::ProviderDefault;
    [
        (Gap::Reviewer, length(review.reviewer.as_deref()) == 0 && review.imported_from.is_none()),
        (Gap::Actions, length(Some(&review.actions)) <= 15),
        (Gap::Evidence, review.evidence.is_empty()),
        (Gap::Reason, needs_reason && length(review.reason.as_deref()) <= 30),
    ]
    .into_iter()
    .filter_map(|(gap, open)| open.then_some(gap))
    .collect()
}
