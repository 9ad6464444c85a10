//! Why a request is turned away before MCP or a page sees it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};

use super::{Rule, Server};
use crate::gate::{Closed, Event, RejectionCause, too_large};
use crate::text;

pub const READING_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Rejected {
    #[error("a token is required in the `{0}` header")]
    NoToken(HeaderName),
    #[error("the token is refused: {0}")]
    InvalidToken(String),
    #[error("the sign-in failed: {0}")]
    SignInFailed(String),
    #[error("the gate cannot fetch the issuer's keys")]
    NoKeys,
    #[error("this provider needs {1}")]
    NotPermitted(Arc<str>, Rule),
    #[error("too many requests from this user; try again in {1} s")]
    TooFast(Arc<str>, u64),
    #[error("this `Host` or `Origin` may not call; see `--public-host` and `--allow-origin`")]
    ForeignSite,
    #[error("the form is too old, or is not from this gate's own page; load the page again")]
    ForeignForm,
    #[error("no method is served at this path; {0}")]
    NoRoute(String),
    #[error("this method is not served: {0}")]
    Closed(Closed),
    #[error("send POST; GET and DELETE need a session")]
    WrongVerb,
    #[error("the request's `Content-Type` must be application/json")]
    NotJson,
    #[error("there is no such session; open a new one")]
    NoSession,
    #[error("the request did not arrive within {} s", READING_TIME.as_secs())]
    TooSlow,
    #[error("{}", too_large())]
    TooLarge,
}

impl Rejected {
    pub fn status(&self) -> StatusCode {
        use Rejected::*;
        match self {
            NoKeys | Closed(_) => StatusCode::SERVICE_UNAVAILABLE,
            NoToken(_) | InvalidToken(_) | SignInFailed(_) => StatusCode::UNAUTHORIZED,
            NotPermitted(..) | ForeignSite | ForeignForm => StatusCode::FORBIDDEN,
            TooFast(..) => StatusCode::TOO_MANY_REQUESTS,
            NoRoute(_) | NoSession => StatusCode::NOT_FOUND,
            WrongVerb => StatusCode::METHOD_NOT_ALLOWED,
            NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            TooSlow => StatusCode::REQUEST_TIMEOUT,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        }
    }
}

impl Server {
    /// Tells the operator, if `request` was turned away for who sent it, or from where.
    pub(super) fn report_refusal(&self, request: &Parts, rejected: &Rejected) {
        let (cause, user) = match rejected {
            Rejected::NoToken(_) => (RejectionCause::NoToken, None),
            Rejected::InvalidToken(_) => (RejectionCause::InvalidToken, None),
            Rejected::SignInFailed(_) => (RejectionCause::SignInFailed, None),
            Rejected::NoKeys => (RejectionCause::IssuerDown, None),
            Rejected::NotPermitted(user, _) => (RejectionCause::NotPermitted, Some(&**user)),
            Rejected::TooFast(user, _) => (RejectionCause::TooFast, Some(&**user)),
            Rejected::ForeignSite => (RejectionCause::ForeignSite, None),
            Rejected::ForeignForm => (RejectionCause::ForeignForm, None),
            _ => return,
        };
        let Some(ConnectInfo::<SocketAddr>(peer)) = request.extensions.get() else { return };
        let (reason, path) = (&rejected.to_string(), &text::shorten(request.uri.path(), 300));
        self.gate.report(&Event::SignInRefused { cause, reason, path, address: peer.ip(), user });
    }
}
