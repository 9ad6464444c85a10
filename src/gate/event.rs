//! What a gate tells its operator. JSON logs spell these out, and metrics count them.

use std::net::IpAddr;

use serde::Serialize;

use super::MethodName;
use super::state::{Decision, NewEntry, Outcome};
use crate::model::words;

/// No event holds a credential or a call's arguments.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    Listening {
        url: &'a str,
    },
    ServingMetrics {
        url: &'a str,
    },
    Warning {
        message: &'a str,
    },
    /// A method is served from now on.
    Opened(&'a MethodName),
    Closed {
        #[serde(flatten)]
        name: &'a MethodName,
        reason: &'a str,
    },
    /// A person has signed in to the pages.
    SignedIn {
        user: &'a str,
    },
    /// A request was turned away before it reached a method or a page.
    SignInRefused {
        cause: RejectionCause,
        reason: &'a str,
        path: &'a str,
        /// The other end of the connection, which is a proxy if there is one.
        address: IpAddr,
        user: Option<&'a str>,
    },
    /// An entry of the audit log.
    Decided {
        user: &'a str,
        provider: &'a str,
        method: &'a str,
        tool: &'a str,
        decision: Decision,
        reason: &'a str,
        approval: Option<&'a str>,
        approver: Option<&'a str>,
    },
    /// A call that was sent has ended.
    Concluded {
        user: &'a str,
        #[serde(flatten)]
        name: &'a MethodName,
        tool: &'a str,
        outcome: Outcome,
        seconds: f64,
    },
}

words!(RejectionCause {
    /// Every client starts this way, in order to learn where to sign in
    NoToken = "no-token",
    InvalidToken = "invalid-token",
    /// A person came back from the issuer to the pages, and the answer could not be used
    SignInFailed = "sign-in-failed",
    /// The user lacks a required scope or group
    NotPermitted = "not-permitted",
    /// The request comes from another site, or under another name
    ForeignSite = "foreign-site",
    /// A form is too old, or was not one of the gate's own
    ForeignForm = "foreign-form",
    TooFast = "too-fast",
    /// The gate has no keys to check a token with
    IssuerDown = "issuer-down",
});

impl<'a> Event<'a> {
    pub(super) fn decided(entry: &'a NewEntry) -> Self {
        Self::Decided {
            user: &entry.subject.user,
            provider: &entry.subject.provider,
            method: &entry.subject.method,
            tool: &entry.subject.tool,
            decision: entry.decision,
            reason: &entry.reason,
            approval: entry.approval.as_deref(),
            approver: entry.approver.as_deref(),
        }
    }
}
