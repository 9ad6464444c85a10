//! Sends a user who has no account at the provider to the Connections page.

use std::time::Duration;

use serde_json::json;

use super::peer::{Dialect, Request};
use super::upstream::Unavailable;
use super::{Route, results};
use crate::json::{self, Object};
use crate::mcp::message::Answer;
use crate::signin::random_word;

/// The key of the question in an input-required result.
const QUESTION: &str = "connection";
/// The error with which 2025-11-25 has a client open a page, and then repeat its request.
const URL_ELICITATION_REQUIRED: i64 = -32042;
/// Less than the minute after which the official clients give a request up.
const PATIENCE: Duration = Duration::from_secs(45);

impl Route {
    pub(super) fn signed_out(&self, user: &str, login: &str) -> Unavailable {
        let name = &self.name;
        Unavailable::SignedOut(match (&self.gate.settings.portal, self.gate.settings.listening) {
            (Some(portal), _) => format!(
                "no account is connected for {name}. Ask the user to connect one in their browser, \
                 at {} and then repeat this call",
                portal.connection(name)
            ),
            (None, true) => format!(
                "this user has no credential for {name}; the gate's operator can run `{login} --user {}`",
                shell_words::quote(user)
            ),
            (None, false) => {
                format!("there is no credential for {name}; run `{login}`, or set CATALOG_TOKEN")
            }
        })
    }

    /// Has the client offer the page, if it can and has not just done so. `why` is for the agent.
    pub(super) fn offer_connection(&self, request: &Request, why: &str) -> Option<Answer> {
        let portal = self.gate.settings.portal.as_ref()?;
        if !request.profile.opens_links || request.input(QUESTION).is_some() {
            return None;
        }
        let message =
            format!("Connect your account at {}, so that this call can run.", self.name.provider);
        let mut offer =
            json!({"mode": "url", "url": portal.connection(&self.name), "message": message});
        Some(match request.profile.dialect {
            Dialect::Stateless => {
                let question = json!({"method": "elicitation/create", "params": offer});
                Ok(results::input_required(QUESTION, question, None))
            }
            Dialect::Handshake => {
                offer["elicitationId"] = random_word().into();
                let data = json!({"elicitations": [offer]});
                Err(json::raw(
                    &json!({"code": URL_ELICITATION_REQUIRED, "message": why, "data": data}),
                ))
            }
        })
    }

    /// A stateless client repeats its call as soon as the user has agreed to open the page.
    pub(super) async fn await_connection(&self, request: &Request) {
        let response = request.input(QUESTION);
        let action =
            response.as_deref().and_then(|response| Object::of(response)?.read::<String>("action"));
        if action.as_deref() != Some("accept") {
            return;
        }
        let (user, mut changes) = (&request.peer.user, self.changes.subscribe());
        let lacks_account = || {
            let binding = self.policy().ok()?.binding(user)?;
            Some(!self.gate.settings.vault.stored(&binding).ok()?.is_some_and(|g| g.is_usable()))
        };
        let connecting = async {
            while lacks_account() == Some(true) {
                while changes.recv().await.is_ok_and(|other| other != *user) {}
            }
        };
        tokio::select! {
            () = connecting => {}
            _ = self.gate.serves_after(PATIENCE) => {}
            () = request.cancelled.cancelled() => {}
        }
    }
}
