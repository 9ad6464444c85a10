//! `ledger/<slug>/<method>.review.toml`: who approved exactly which access, and on what grounds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Auth, Condition, Date, Method, SignIn, is_default, words};
use crate::json::{self, Node};

/// Several things are recorded here, perhaps by several people. Each has its own name and date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// Seals every other value here, with the slug and method key.
    pub digest: String,
    /// The file is exactly what was recorded, for the very method that it is filed under.
    #[serde(skip)]
    pub is_sealed: bool,
    /// Who read the documentation and approved the access. An imported review names nobody.
    pub reviewer: Option<String>,
    pub imported_from: Option<String>,
    /// When that was.
    pub date: Date,
    pub policy: Policy,
    pub scopes: Vec<String>,
    pub capability: Capability,
    pub actions: String,
    /// Why it is acceptable that the provider chooses the scopes.
    pub reason: Option<String>,
    pub key_permissions: Option<String>,
    pub evidence: Vec<String>,
    pub evidence_limit: Option<String>,
    /// What the source of an imported review said about live proof.
    pub imported_proof: Option<String>,
    /// What the row of an imported review has that this program does not know.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_through: super::PassThrough,
    /// The fingerprint of the server's instructions.
    pub instructions: Option<String>,
    /// The reviewer rejected the instructions, so the gate passes none on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions_denied: bool,
    pub instructions_decided: Option<Signature>,
    /// The provider's and the method's values whose keys have the roles access and route.
    pub covers: Value,
    /// Absent from a review that was recorded before safety text was covered.
    pub safety: Option<SafetyText>,
    /// Absent where it came with an imported review.
    pub safety_accepted: Option<Signature>,
    pub baseline: Option<Baseline>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub live_proof: BTreeMap<ProofStep, Proof>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: BTreeMap<String, ToolReview>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub by: String,
    pub date: Date,
}

impl Review {
    pub fn passed_steps(&self) -> impl Iterator<Item = (ProofStep, &Proof)> {
        self.steps().filter(|(_, proof)| !proof.has_failed())
    }

    pub fn failed_steps(&self) -> impl Iterator<Item = (ProofStep, &Proof)> {
        self.steps().filter(|(_, proof)| proof.has_failed())
    }

    fn steps(&self) -> impl Iterator<Item = (ProofStep, &Proof)> {
        self.live_proof.iter().map(|(step, proof)| (*step, proof))
    }

    /// Who signed the parts that differ from `earlier`, or where an imported review came from.
    pub fn signers_since(&self, earlier: Option<&Self>) -> BTreeSet<&str> {
        let known: BTreeSet<_> = earlier.into_iter().flat_map(Self::signed_parts).collect();
        let parts = self.signed_parts().into_iter().filter(|part| !known.contains(part));
        parts.map(|(by, _)| by).collect()
    }

    /// Each signer, with what they signed in one spelling.
    fn signed_parts(&self) -> Vec<(&str, Vec<u8>)> {
        fn part(by: Option<&String>, said: Value) -> Option<(&str, Vec<u8>)> {
            Some((by?, json::canonical(&said)))
        }
        fn by(signature: &Option<Signature>) -> Option<&String> {
            signature.as_ref().map(|signature| &signature.by)
        }
        let Self { date, covers, scopes, capability, actions, evidence, .. } = self;
        let limits = (&self.reason, &self.key_permissions, &self.evidence_limit);
        let whole = [
            part(
                self.reviewer.as_ref().or(self.imported_from.as_ref()),
                json!([date, covers, scopes, capability, actions, evidence, limits]),
            ),
            part(
                by(&self.instructions_decided),
                json!([self.instructions, self.instructions_denied]),
            ),
            part(by(&self.safety_accepted), json!(self.safety)),
            part(
                self.baseline.as_ref().map(|baseline| &baseline.accepted_by),
                json!(self.baseline),
            ),
        ];
        let proofs = self.live_proof.iter().map(|step| part(Some(&step.1.by), json!(step)));
        let tools = self.tools.iter().map(|tool| part(by(&tool.1.decided), json!(tool)));
        whole.into_iter().chain(proofs).chain(tools).flatten().collect()
    }
}

/// What keeps a user safe while they connect: a form's help, warnings, and where its links lead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SafetyText {
    #[serde(skip_serializing_if = "is_default")]
    pub link_hosts: BTreeSet<String>,
    /// By its place in the method, such as `warnings` or `credential_fields.token.help`.
    #[serde(skip_serializing_if = "is_default")]
    pub text: BTreeMap<String, Vec<String>>,
}

words!(
    /// What limits the access.
    Policy {
        Explicit = "explicit",
        ProviderDefault = "provider-default",
        ProviderKey = "provider-key",
        Endpoint = "endpoint",
    }
);

impl Policy {
    pub fn of(method: &Method) -> Self {
        Self::for_access(method.auth, method.scopes())
    }

    pub fn for_access(auth: Auth, scopes: &[String]) -> Self {
        match auth {
            Auth::Oauth if scopes.is_empty() => Self::ProviderDefault,
            Auth::Oauth => Self::Explicit,
            Auth::ApiKey => Self::ProviderKey,
            Auth::None => Self::Endpoint,
        }
    }
}

words!(Capability {
    /// Nothing can be changed
    Read = "read",
    /// Data can be changed
    Write = "write",
    /// The account, key or consent screen decides
    ProviderControlled = "provider-controlled",
});

/// The observed sign-in that a reviewer accepted. Drift is measured from here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub accepted_by: String,
    pub date: Date,
    pub sign_in: SignIn,
}

words!(
    /// One step of trying a method with a real account.
    ProofStep {
        Connect = "connect",
        ListTools = "list-tools",
        AllowedRead = "allowed-read",
        GovernedWrite = "governed-write",
        DeniedCall = "denied-call",
        Revoke = "revoke",
        Audit = "audit",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    pub by: String,
    pub date: Date,
    pub note: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
}

impl Proof {
    /// A note that opens with "FAILED:" is no pass either, however it was recorded.
    pub fn has_failed(&self) -> bool {
        self.failed || self.note.get(..7).is_some_and(|word| word.eq_ignore_ascii_case("failed:"))
    }
}

words!(Risk { Read = "read", Write = "write", Destructive = "destructive" });

words!(
    /// What happens to a call, from the most to the least permissive.
    Mode { Allow = "allow", Ask = "ask", Deny = "deny" }
);

words!(Mark {
    /// It costs money or credits
    Billable = "billable",
    /// It makes a decision that is a person's to make
    Decision = "decision",
    /// It returns credentials, or changes who has access
    Privileged = "privileged",
    /// It moves money
    Money = "money",
    /// It sends or publishes to people outside
    Outbound = "outbound",
    /// It runs code, commands or SQL that the caller supplies
    Executes = "executes",
});

impl Mark {
    /// The marks that stay suggested for a reviewed tool until a reviewer adds or removes them.
    pub const STAKES: [Self; 3] = [Self::Money, Self::Outbound, Self::Executes];
}

/// The decision on one exact tool definition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolReview {
    pub risk: Risk,
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "is_default")]
    pub marks: BTreeSet<Mark>,
    /// Suggested marks that the reviewer removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmarked: BTreeSet<Mark>,
    /// Calls to an `ask` tool that run without asking.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_when: Vec<Condition>,
    /// Calls that are refused, whatever the mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deny_when: Vec<Condition>,
    pub reason: String,
    pub fingerprint: String,
    /// Absent while this is only a suggestion.
    pub decided: Option<Signature>,
}

impl ToolReview {
    pub fn unsigned(&self) -> Self {
        Self { decided: None, ..self.clone() }
    }

    /// Whether both decide the same of the same definition, for whatever reason and by whomever.
    pub fn decides_as(&self, other: &Self) -> bool {
        *self
            == Self { reason: self.reason.clone(), decided: self.decided.clone(), ..other.clone() }
    }

    /// The condition by which a call with `arguments` is refused, if one is.
    pub fn refusal(&self, arguments: &Value, definition: &Node) -> Option<&Condition> {
        let schema = &definition["inputSchema"];
        self.deny_when.iter().find(|condition| condition.refuses(arguments, schema))
    }

    /// The mode that a tool of this class and with these marks starts at.
    pub fn default_mode(&self) -> Mode {
        match self.risk {
            Risk::Destructive => Mode::Deny,
            Risk::Read if self.marks.is_empty() => Mode::Allow,
            Risk::Read | Risk::Write => Mode::Ask,
        }
    }

    /// Whether no call may ever run without a person.
    pub fn needs_a_person(&self) -> bool {
        self.risk == Risk::Destructive || self.marks.contains(&Mark::Decision)
    }
}
