//! The one answer to "may this method be used?", for every command that uses one.
//!
//! No exemption and no rule level is consulted: those quiet `check`, and grant nothing.

use super::{MethodStatus, Objection, covers};
use crate::finding::Code;
use crate::model::{Auth, Availability};

#[derive(Clone, Copy, Debug)]
pub enum Use<'a> {
    /// Its definition goes to the product. One that is withheld goes too, and says so.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ground {
    Blocked,
    Withheld,
    FeatureOff,
    Unreviewed,
    Unobserved,
}

impl std::fmt::Display for Ground {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Blocked => "blocked",
            Self::Withheld => "withheld",
            Self::FeatureOff => "behind a feature key",
            Self::Unreviewed => "unreviewed",
            Self::Unobserved => "never observed",
        })
    }
}

impl MethodStatus<'_> {
    pub fn admit(&self, wanted: Use) -> Result<(), NotAdmitted> {
        let admitted = match wanted {
            Use::Publish => self.review_holds().and_then(|()| self.safety_text_is_reviewed()),
            Use::Serve { features } => self.can_be_served(features),
            Use::Login { features } => self.can_be_served(features).and_then(|()| self.was_seen()),
            Use::SendCredential => {
                let own_feature = self.method.provider.experimental_feature_key.as_slice();
                self.is_offered(own_feature).and_then(|()| self.route_is_reviewed())
            }
        };
        admitted.map_err(|(ground, why)| NotAdmitted {
            ground,
            message: format!("{} {why}", self.method),
        })
    }

    fn can_be_served(&self, features: &[String]) -> Verdict {
        self.is_offered(features)?;
        self.review_holds()?;
        if let Some((name, problem)) = self.policy_problems().next() {
            return Err(self.unreviewed(&format!("`{name}` {problem}"), Code::ToolPolicyInvalid));
        }
        let review = self.method.command("review");
        match self.awaits_baseline() {
            true => Err((
                Ground::Unreviewed,
                format!(
                    "has a first observation that nobody has accepted; run `{review} --baseline`"
                ),
            )),
            false => Ok(()),
        }
    }

    fn is_offered(&self, features: &[String]) -> Verdict {
        match self.method.availability() {
            Availability::Hidden | Availability::Store => Ok(()),
            Availability::Feature { key } if features.contains(&key) => Ok(()),
            Availability::Feature { key } => {
                Err((Ground::FeatureOff, format!("is off by default; pass `--feature {key}`")))
            }
            Availability::Withheld { .. } => Err((Ground::Withheld, "is withheld".to_owned())),
            Availability::Blocked { .. } => {
                Err((Ground::Blocked, "is blocked by research".to_owned()))
            }
        }
    }

    fn review_holds(&self) -> Verdict {
        match self.objections.first() {
            Some(objection) => Err(self.unreviewed(&objection.to_string(), objection.code())),
            None => Ok(()),
        }
    }

    fn safety_text_is_reviewed(&self) -> Verdict {
        match self.safety_changes.is_empty() {
            true => Ok(()),
            false => Err(self.unreviewed("safety text changed", Code::SafetyUnreviewed)),
        }
    }

    fn route_is_reviewed(&self) -> Verdict {
        let moves_credential = |objection: &&Objection| match objection {
            Objection::Missing | Objection::Unsealed => true,
            Objection::Changed(changes) => changes.iter().any(covers::moves_credential),
            _ => false,
        };
        match self.objections.iter().find(moves_credential) {
            Some(objection) => Err(self.unreviewed(&objection.to_string(), objection.code())),
            None => Ok(()),
        }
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
        Err((Ground::Unobserved, why))
    }

    fn unreviewed(&self, why: &str, code: Code) -> (Ground, String) {
        let review = self.method.command("review");
        (Ground::Unreviewed, format!("awaits review: {why} [{code}]; run `{review}`"))
    }
}

/// A refusal has its ground, and the rest of a sentence that starts with the method's name.
type Verdict = Result<(), (Ground, String)>;
