//! Builds the review that a reviewer's statement amounts to.

use std::collections::BTreeMap;

use serde_json::json;

use super::{MethodStatus, Objection, covered};
use crate::model::{
    Baseline, Capability, Date, Policy, Proof, ProofStep, Review, SignIn, ToolReview,
};
use crate::tools::instructions_fingerprint;

const UNKNOWN_KEY_PERMISSIONS: &str =
    "Not established: assume that a key can do everything that its account can.";

/// What a reviewer says. Whatever is absent is kept from the last review.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub reviewer: Option<String>,
    pub actions: Option<String>,
    pub evidence: Vec<String>,
    pub evidence_limit: Option<String>,
    pub reason: Option<String>,
    pub capability: Option<Capability>,
    pub key_permissions: Option<String>,
    pub deny_instructions: Option<bool>,
    pub proofs: Vec<(ProofStep, String)>,
}

/// The sealed review of the method as it stands. It may still have [`gaps`].
pub fn record(
    status: &MethodStatus,
    statement: Statement,
    tools: BTreeMap<String, ToolReview>,
    today: &Date,
) -> Review {
    let (method, previous) = (status.method, status.review);
    let policy = Policy::of(method.declared);
    let kept = |field: fn(&Review) -> &Option<String>| previous.and_then(|r| field(r).clone());
    let reviewer = statement.reviewer.or_else(|| kept(|r| &r.reviewer));
    let signed = || reviewer.clone().unwrap_or_default();

    // What was said, or proved, about other access does not carry over.
    let same_access = previous.filter(|_| status.holds());
    let widened = (status.objections.iter()).any(
        |objection| matches!(objection, Objection::Scopes { gained, .. } if !gained.is_empty()),
    );
    let capability = previous.filter(|r| r.policy == policy && !widened).map(|r| r.capability);
    let mut live_proof = same_access.map(|r| r.live_proof.clone()).unwrap_or_default();
    for (step, note) in statement.proofs {
        live_proof.insert(step, Proof { by: signed(), date: today.clone(), note });
    }

    let review = Review {
        digest: String::new(),
        imported_from: None,
        date: today.clone(),
        policy,
        scopes: method.scopes().to_vec(),
        capability: statement.capability.or(capability).unwrap_or(match policy {
            Policy::Explicit => Capability::Write,
            _ => Capability::ProviderControlled,
        }),
        actions: (statement.actions.or_else(|| Some(previous?.actions.clone())))
            .unwrap_or_default(),
        reason: (statement.reason)
            .or_else(|| kept(|r| &r.reason).filter(|_| policy == Policy::ProviderDefault)),
        key_permissions: statement.key_permissions.or_else(|| {
            (policy == Policy::ProviderKey)
                .then(|| kept(|r| &r.key_permissions).unwrap_or(UNKNOWN_KEY_PERMISSIONS.to_owned()))
        }),
        evidence: match previous {
            Some(previous) if statement.evidence.is_empty() => previous.evidence.clone(),
            _ => statement.evidence,
        },
        evidence_limit: (statement.evidence_limit.or_else(|| kept(|r| &r.evidence_limit)))
            .filter(|limit| !limit.is_empty()),
        imported_proof: same_access.and_then(|r| r.imported_proof.clone()),
        instructions: instructions_fingerprint(status.instructions()),
        instructions_denied: (statement.deny_instructions)
            .unwrap_or(method.records.review.as_ref().is_some_and(|last| last.instructions_denied)),
        covers: covered(method),
        baseline: baseline(status, &signed(), today),
        live_proof,
        tools,
        reviewer,
    };
    review.sealed(method.slug(), &method.key)
}

/// The existing review, with the first observation accepted and nothing else changed.
pub fn accept_baseline(status: &MethodStatus, reviewer: &str, today: &Date) -> Option<Review> {
    let review = Review { baseline: baseline(status, reviewer, today), ..status.review?.clone() };
    Some(review.sealed(status.method.slug(), &status.method.key))
}

fn baseline(status: &MethodStatus, reviewer: &str, today: &Date) -> Option<Baseline> {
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
    let (accepted_by, date) = (reviewer.to_owned(), today.clone());
    Some(unchanged.unwrap_or(Baseline { accepted_by, date, sign_in }))
}

impl Review {
    /// Whether the two say the same of the same access, whoever signed them and when.
    pub fn says_the_same_as(&self, other: &Review) -> bool {
        let content = |review: &Review| {
            let mut content = crate::json::compact(review);
            for signature in ["digest", "reviewer", "imported_from", "date"] {
                content[signature].take();
            }
            content["scopes"] = json!(std::collections::BTreeSet::from_iter(&review.scopes));
            crate::json::canonical(&content)
        };
        content(self) == content(other)
    }

    /// Names the access and the tool definitions under review, for `review --expect`.
    pub fn subject_digest(&self) -> String {
        let tools: BTreeMap<_, _> = self.tools.iter().map(|(n, t)| (n, &t.fingerprint)).collect();
        let sign_in = self.baseline.as_ref().map(|baseline| &baseline.sign_in);
        crate::json::digest(&json!([self.covers, self.scopes, sign_in, tools, self.instructions]))
    }
}

/// Something that a review must say and does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    Reviewer,
    Actions,
    Evidence,
    Reason,
}

impl Gap {
    /// The key in the review file, which is also the flag that supplies it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Reviewer => "reviewer",
            Self::Actions => "actions",
            Self::Evidence => "evidence",
            Self::Reason => "reason",
        }
    }

    pub fn wanted(self) -> &'static str {
        match self {
            Self::Reviewer => "who is reviewing",
            Self::Actions => "what agents can do, in more than 15 characters",
            Self::Evidence => "a link to the provider's documentation",
            Self::Reason => "why the provider may choose the scopes, in more than 30 characters",
        }
    }
}

/// The lengths are those that Paperclip's own tests demand.
pub fn gaps(review: &Review) -> Vec<Gap> {
    let length = |text: Option<&str>| text.unwrap_or_default().trim().chars().count();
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
