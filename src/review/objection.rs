//! The reasons for which a method's review does not hold.

use std::fmt::{self, Display};

use crate::finding::Code;
use crate::json::Change;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    Missing,
    /// The review was edited, or was recorded for another provider or method.
    Unsealed,
    /// Covered values differ; each path starts at `provider` or `method`.
    Changed(Vec<Change>),
    /// The server's sign-in differs from the one that was accepted.
    Drifted(Vec<Change>),
    Scopes {
        gained: Vec<String>,
        lost: Vec<String>,
    },
    /// The observation that the review accepted is gone.
    ObservationGone,
    /// The tool list that the review decided is gone.
    ToolListGone,
}

impl Objection {
    pub fn code(&self) -> Code {
        match self {
            Self::Missing => Code::ReviewMissing,
            Self::Scopes { .. } => Code::ScopesDiffer,
            _ => Code::ReviewStale,
        }
    }

    pub(super) fn may_move_credential(&self) -> bool {
        match self {
            Self::Changed(changes) => changes.iter().any(super::covers::moves_credential),
            _ => matches!(self, Self::Missing | Self::Unsealed),
        }
    }

    /// Whether the provider file now grants something other than what was read about.
    pub(super) fn is_of_access(&self) -> bool {
        matches!(self, Self::Changed(_) | Self::Scopes { .. })
    }
}

impl Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("never reviewed"),
            Self::Unsealed => f.write_str("review edited or moved"),
            Self::Changed(changes) => {
                let keys = changes.iter().map(|change| change.path[1..].join("."));
                write!(f, "{} changed", text::listed(keys, 3))
            }
            Self::Drifted(_) => f.write_str("sign-in changed"),
            Self::Scopes { .. } => f.write_str("scopes changed"),
            Self::ObservationGone => f.write_str("observation removed"),
            Self::ToolListGone => f.write_str("tool list removed"),
        }
    }
}
