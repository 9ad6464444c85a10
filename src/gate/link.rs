//! One user's session with the server, made with that user's credential.

use anyhow::Result;
use serde_json::Value;

use super::Gate;
use super::policy::Policy;
use crate::access::{Credential, Endpoint, Supplied, Transport};
use crate::mcp::{Failure, Session};
use crate::secrets;
use crate::signin::{Binding, LOCAL_USER};

/// The user has no credential for the method.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SignedOut(String);

/// A credential from the vault.
#[derive(Clone, PartialEq)]
pub struct Stored {
    pub binding: Binding,
    token: String,
    /// The warning for a token that has unreviewed scopes.
    excess: Option<String>,
}

pub struct Link {
    pub session: Session,
    pub destination: String,
    pub stored: Option<Stored>,
}

impl Link {
    pub fn reveals_credential(&self, value: &Value) -> bool {
        self.session.redactor.is_revealed_by(&value.to_string())
    }
}

impl Policy {
    pub fn endpoint(&self, stored: Option<&Stored>) -> Result<Endpoint> {
        let token = stored.map(|stored| stored.token.clone()).or(self.supplied.token.clone());
        Ok(self.access().bind(&Supplied { token, ..self.supplied.clone() })?)
    }

    /// The endpoint and its fields as a person should see them, without any credential.
    pub fn shown_endpoint(&self) -> String {
        let endpoint = self.access().address.to_string();
        let fields = self.supplied.fields.iter().map(|(key, value)| format!(", {key}={value}"));
        secrets::redact(&(endpoint + &fields.collect::<String>())).into_owned()
    }

    /// Where the vault keeps `user`'s credential; `None` if the method needs none from there.
    pub fn binding(&self, user: &str) -> Result<Option<Binding>> {
        if self.access().credential == Credential::None || self.supplied.token.is_some() {
            return Ok(None);
        }
        let Transport::Http { url, .. } = self.endpoint(None)?.transport else { return Ok(None) };
        Binding::of(&self.status(), &url, user).map(Some)
    }
}

impl Gate {
    /// Fails on whatever can be known to be wrong without contacting the server.
    pub(super) fn check_endpoint(&self, policy: &Policy) -> Result<()> {
        if let Transport::Http { url, .. } = policy.endpoint(None)?.transport {
            self.client.guard().check(&url)?;
        }
        policy.binding(LOCAL_USER).map(drop)
    }

    /// The vault's credential as it is now, so that a logout takes effect at once.
    pub(super) async fn credential(
        &self,
        policy: &Policy,
        binding: Option<Binding>,
        user: &str,
    ) -> Result<Option<Stored>> {
        let Some(binding) = binding else { return Ok(None) };
        let grant = self.vault.live(&self.client, &binding).await?.ok_or_else(|| {
            let (method, login) = (policy.method(), policy.method().command("login"));
            SignedOut(match (user, self.settings.listening) {
                (LOCAL_USER, false) => {
                    format!("there is no credential for {method}; run `{login}`, or set CATALOG_TOKEN")
                }
                _ => format!(
                    "this user has no credential for {method}; the gate's operator can run `{login} --user {}`",
                    shell_words::quote(user)
                ),
            })
        })?;
        Ok(Some(Stored { binding, excess: grant.excess(), token: grant.token }))
    }

    pub(super) async fn connect(&self, policy: &Policy, stored: Option<Stored>) -> Result<Link> {
        if let Some(excess) = stored.as_ref().and_then(|stored| stored.excess.as_ref()) {
            (self.settings.warn)(format!("{}: {excess}", policy.method()));
        }
        let mut session = Session::open(&self.client, policy.endpoint(stored.as_ref())?).await?;
        session.subscribe();
        Ok(Link { session, destination: policy.destination.clone(), stored })
    }

    /// If the server refused the stored credential, has the vault renew it before its next use.
    pub(super) async fn expire_if_refused(
        &self,
        stored: Option<&Stored>,
        failure: &Failure,
    ) -> bool {
        match stored.filter(|_| failure.status() == Some(401)) {
            Some(stored) => self.vault.expire(&stored.binding, &stored.token).await.is_ok(),
            None => false,
        }
    }
}

/// What went wrong, with what to do about it where that is known.
pub fn explain(failure: &Failure) -> String {
    let challenges = failure.rejection().map_or(&[][..], |rejection| &rejection.challenges);
    if challenges.iter().any(|(_, challenge)| challenge.contains("insufficient_scope")) {
        "the server reports `insufficient_scope`, and only reviewed scopes are ever requested"
            .into()
    } else if failure.status() == Some(401) {
        "the server refuses the credential; it may have expired or been revoked".to_owned()
    } else if let Some(error) = failure.rejection().and_then(|rejection| rejection.error.as_ref()) {
        let message = error["message"].as_str().unwrap_or_default();
        format!("the server answers with error {}: {message}", error["code"])
    } else {
        format!("the server failed: {failure}")
    }
}
