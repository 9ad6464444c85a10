//! Why an edit deserves attention.

crate::model::words!(Reason {
    HiddenText = "invisible characters",
    AddressesModel = "text that addresses the model",
    OrdersAboutTool = "orders about another tool",
    Orders = "orders to the model",
    LeadsOn = "points to a riskier tool",
    Destination = "a place to send data",
    Secrets = "touches secrets",
    Context = "asks for context",
    RunsCode = "may run code",
    SideEffect = "a side effect",
    Safeguard = "weakens a safeguard",
    Cost = "may cost money",
    NewOperation = "a new operation",
    Loosened = "accepts more values",
    OtherDefault = "the same call may act differently",
    DroppedPromise = "drops a caution",
    WarningHint = "the server now warns of it",
    HintConflict = "hinted as read-only, named like a write",
    RaisedClass = "its risk rose",
    LookAlike = "a look-alike name",
    Incomparable = "its reviewed definition is lost",
    StrayText = "prose in an odd place",
    Unusual = "unusual words",
});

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
