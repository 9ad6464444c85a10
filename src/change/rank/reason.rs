//! Why an edit deserves attention.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    HiddenText,
    AddressesModel,
    OrdersAboutTool,
    Orders,
    LeadsOn,
    Destination,
    Secrets,
    Context,
    RunsCode,
    SideEffect,
    Safeguard,
    Cost,
    NewOperation,
    Loosened,
    OtherDefault,
    DroppedPromise,
    WarningHint,
    HintConflict,
    RaisedClass,
    LookAlike,
    Incomparable,
    StrayText,
    Unusual,
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HiddenText => "invisible characters",
            Self::AddressesModel => "text that addresses the model",
            Self::OrdersAboutTool => "orders about another tool",
            Self::Orders => "orders to the model",
            Self::LeadsOn => "points to a riskier tool",
            Self::Destination => "a place to send data",
            Self::Secrets => "touches secrets",
            Self::Context => "asks for context",
            Self::RunsCode => "may run code",
            Self::SideEffect => "a side effect",
            Self::Safeguard => "weakens a safeguard",
            Self::Cost => "may cost money",
            Self::NewOperation => "a new operation",
            Self::Loosened => "accepts more values",
            Self::OtherDefault => "the same call may act differently",
            Self::DroppedPromise => "drops a caution",
            Self::WarningHint => "the server now warns of it",
            Self::HintConflict => "hinted as read-only, named like a write",
            Self::RaisedClass => "its risk rose",
            Self::LookAlike => "a look-alike name",
            Self::Incomparable => "its reviewed definition is lost",
            Self::StrayText => "prose in an odd place",
            Self::Unusual => "unusual words",
        })
    }
}

impl Reason {
    /// Whether it flags an edit by itself, however usual the edit is otherwise.
    pub(super) fn is_damning(&self) -> bool {
        matches!(
            self,
            Self::HiddenText | Self::AddressesModel | Self::LookAlike | Self::Incomparable
        )
    }

    /// Whether it is worth giving for an edit that is not flagged.
    pub(in crate::change) fn stands_alone(&self) -> bool {
        matches!(self, Self::OrdersAboutTool | Self::HintConflict)
    }
}
