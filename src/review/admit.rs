//! The one answer to "may this method be used?", for every command that uses one.
//!
//! No exemption and no rule level is consulted: those quiet `check`, and grant nothing.

use std::fmt::Display;

use super::{MethodStatus, Objection};
use crate::finding::Code;
use crate::model::{Auth, Availability, words};

#[derive(Clone, Copy, Debug)]
pub enum Use<'a> {
    /// Its definition goes to the product. One that is unavailable goes too, and says so.
    Publish,
    /// Agents call its tools, through the gate or a client's own connection.
    Serve { features: &'a [String] },
    /// A credential is stored for it, or taken from the store.
    Login { features: &'a [String] },
    /// It is shown a credential in order to list its tools, which a review then needs.
    SendCredential,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct NotAdmitted {
    pub ground: Ground,
    /// Names the method, the cause and the command that mends it.
    message: String,
}

words!(Ground {
    Blocked = "blocked",
    Unavailable = "unavailable",
    FeatureOff = "behind a feature key",
    Unreviewed = "unreviewed",
    Unobserved = "never observed",
});

type Verdict = Result<(), NotAdmitted>;

impl MethodStatus<'_> {
    pub fn admit(&self, wanted: Use) -> Verdict {
        match wanted {
            Use::Publish => {
                self.has_no_objection(|_| true)?;
                match self.safety_changes.is_empty() {
                    true => Ok(()),
                    false => self.awaits_review("safety text changed", Code::SafetyUnreviewed),
                }
            }
            Use::Serve { features } => self.can_be_served(features),
            Use::Login { features } => self.can_be_served(features).and_then(|()| self.was_seen()),
            Use::SendCredential => {
                self.is_offered(self.method.provider.experimental_feature_key.as_slice())?;
                self.has_no_objection(Objection::may_move_credential)
            }
        }
    }

    fn can_be_served(&self, features: &[String]) -> Verdict {
        self.is_offered(features)?;
        self.has_no_objection(|_| true)?;
        if let Some((name, problem)) = self.policy_problems().next() {
            return self.awaits_review(format!("`{name}` {problem}"), Code::ToolPolicyInvalid);
        }
        if self.awaits_baseline() {
            let accept = format!("run `{} --baseline`", self.method.command("review"));
            let why = format!("has a first observation that nobody has accepted; {accept}");
            return self.refuse(Ground::Unreviewed, &why);
        }
        Ok(())
    }

    fn is_offered(&self, features: &[String]) -> Verdict {
        match self.method.availability() {
            Availability::Feature { key } if !features.contains(&key) => self
                .refuse(Ground::FeatureOff, &format!("is off by default; pass `--feature {key}`")),
            Availability::Hidden | Availability::Store | Availability::Feature { .. } => Ok(()),
            Availability::Unavailable { .. } => self.refuse(Ground::Unavailable, "is unavailable"),
            Availability::Blocked { .. } => self.refuse(Ground::Blocked, "is blocked by research"),
        }
    }

    fn has_no_objection(&self, counts: fn(&Objection) -> bool) -> Verdict {
        let first = self.objections.iter().find(|objection| counts(objection));
        first.map_or(Ok(()), |objection| self.awaits_review(objection, objection.code()))
    }

    /// A stored credential is bound to the sign-in that a reviewer accepted.
    fn was_seen(&self) -> Verdict {
        let method = self.method;
        let can_be_observed = method.unprobeable.is_none() && !method.generated_url;
        if method.auth == Auth::None || !can_be_observed || self.accepted_sign_in().is_some() {
            return Ok(());
        }
        let (refresh, review) = (method.command("refresh"), method.command("review"));
        let why = format!("was never observed; run `{refresh}`, then `{review} --baseline`");
        self.refuse(Ground::Unobserved, &why)
    }

    fn awaits_review(&self, why: impl Display, code: Code) -> Verdict {
        let review = self.method.command("review");
        self.refuse(Ground::Unreviewed, &format!("awaits review: {why} [{code}]; run `{review}`"))
    }

    /// `why` is the rest of a sentence that starts with the method's name.
    fn refuse(&self, ground: Ground, why: &str) -> Verdict {
        Err(NotAdmitted { ground, message: format!("{} {why}", self.method) })
    }
}
