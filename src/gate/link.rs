//! One user's session with the server, made with that user's credential.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::policy::Policy;
use super::state::Decision;
use super::upstream::Upstream;
use super::{Route, locked};
use crate::access::{Credential, Endpoint, Supplied, Transport};
use crate::mcp::{Failure, Session, Trace};
use crate::signin::{Binding, Grant};
use crate::{json, secrets};

/// The name under which the log counts a restart among the tools.
const SERVER: &str = "(server)";

/// The user has no credential for the method.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SignedOut(pub String);

/// A credential from the vault.
#[derive(Clone)]
pub struct Stored {
    binding: Binding,
    grant: Grant,
    was_refused: bool,
}

pub struct Link {
    pub session: Session,
    destination: String,
    stored: Mutex<Option<Stored>>,
}

impl Link {
    pub fn stored(&self) -> Option<Stored> {
        locked(&self.stored).clone()
    }

    /// The digest of where a call goes and as whom, which is what a person approves.
    pub fn destination(&self) -> String {
        match self.stored().and_then(|stored| stored.grant.sign_in_id) {
            Some(account) => json::sha256(format!("{} {account}", self.destination).as_bytes()),
            None => self.destination.clone(),
        }
    }

    /// Closes the session once the calls that are under way have let go of it.
    pub fn retire(self: Arc<Self>) {
        tokio::spawn(async move {
            while Arc::strong_count(&self) > 1 {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            self.session.close().await;
        });
    }

    /// Why the session cannot serve `policy` with the credential `now`, if it cannot. A token that
    /// was renewed is put to use. Any other new one may be another account's.
    fn carry_on(&self, policy: &Policy, now: Option<&Stored>) -> Result<Option<&'static str>> {
        let is_same_sign_in = |old: &Stored, new: &Stored| {
            old.binding == new.binding && old.grant.sign_in_id == new.grant.sign_in_id
        };
        let mut stored = locked(&self.stored);
        Ok(match (stored.as_ref(), now) {
            _ if self.session.has_ended() => Some("the server had ended"),
            _ if self.destination != policy.destination => Some("its reviewed access changed"),
            (None, None) => None,
            (Some(old), Some(new))
                if is_same_sign_in(old, new) && old.grant.token == new.grant.token =>
            {
                None
            }
            (Some(old), Some(new))
                if is_same_sign_in(old, new)
                    && policy.signs_in()
                    && (old.was_refused || !old.grant.is_live()) =>
            {
                let mut endpoint = policy.endpoint(Some(&new.grant))?;
                endpoint.secrets.push(old.grant.token.clone());
                self.session.reauthorize(endpoint);
                *stored = now.cloned();
                None
            }
            _ => Some("the credential changed"),
        })
    }

    /// Whether a request that has no effect failed in a way that only a new session can mend.
    fn is_lost(&self, failure: &Failure, failed_before: bool) -> bool {
        self.session.has_ended()
            || match failure.status() {
                None | Some(401 | 408 | 429 | 502..) => false,
                // Some servers fail like this on a session that they have forgotten.
                Some(200 | 500) => failed_before,
                Some(_) => true,
            }
    }
}

impl Policy {
    pub fn endpoint(&self, grant: Option<&Grant>) -> Result<Endpoint> {
        let token = grant.map(|grant| grant.token.clone()).or(self.supplied.token.clone());
        Ok(self.access().bind(&Supplied { token, ..self.supplied.clone() })?)
    }

    /// The endpoint and its fields as a person should see them, without any credential.
    pub fn shown_endpoint(&self) -> String {
        let endpoint = self.access().address.to_string();
        let fields = self.supplied.fields.iter().map(|(key, value)| format!(", {key}={value}"));
        secrets::redact(&(endpoint + &fields.collect::<String>())).into_owned()
    }

    pub fn signs_in(&self) -> bool {
        self.method().auth == crate::model::Auth::Oauth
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

impl Route {
    /// The vault's credential as it is now, so that a logout takes effect at once.
    pub(super) async fn credential(
        &self,
        policy: &Policy,
        binding: Option<Binding>,
        user: &str,
    ) -> Result<Option<Stored>> {
        let Some(binding) = binding else { return Ok(None) };
        let grant = self.gate.settings.vault.live(&self.gate.client, &binding).await?;
        let grant =
            grant.ok_or_else(|| self.signed_out(user, &policy.method().command("login")))?;
        Ok(Some(Stored { binding, grant, was_refused: false }))
    }

    /// Whether the vault still has the credential that `link` sends.
    pub(super) async fn has_current_credential(
        &self,
        link: &Link,
        policy: &Policy,
        user: &str,
    ) -> bool {
        let Some(Stored { binding, grant, .. }) = link.stored() else { return true };
        let now = Box::pin(self.credential(policy, Some(binding), user)).await;
        now.is_ok_and(|now| now.is_some_and(|now| now.grant.token == grant.token))
    }

    /// Does `work` that has no effect, and once more where a new token or session could help.
    pub(super) async fn with_link<T, F: Future<Output = Result<T>>>(
        &self,
        upstream: &Upstream,
        policy: &Policy,
        failed_before: bool,
        work: impl Fn(Arc<Link>) -> F,
    ) -> Result<T> {
        let (mut lost, mut is_last_try) = (None, false);
        loop {
            let stored =
                self.credential(policy, policy.binding(&upstream.user)?, &upstream.user).await;
            if stored.as_ref().is_err_and(|error| error.is::<SignedOut>()) {
                upstream.hang_up();
            }
            let stored = stored?;
            let old = upstream.link();
            let ended =
                old.as_ref().map(|old| old.carry_on(policy, stored.as_ref())).transpose()?;
            let outcome = match (&old, lost.or(ended.flatten())) {
                (Some(link), None) => work(link.clone()).await,
                (_, cause) => match self.connect(upstream, policy, stored.clone(), cause).await {
                    Ok(link) => work(link).await,
                    Err(error) => Err(error),
                },
            };
            let failure = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Failure>());
            let Some(failure) = failure.filter(|_| !is_last_try) else { return outcome };
            if old.as_ref().is_some_and(|old| old.is_lost(failure, failed_before)) {
                lost = Some("the server no longer knew the old one");
            } else if !self
                .expire_if_refused(stored.as_ref(), upstream.link().as_deref(), failure)
                .await
            {
                return outcome;
            }
            is_last_try = true;
        }
    }

    /// Opens a session. `cause` says why there has to be another, if there was one.
    async fn connect(
        &self,
        upstream: &Upstream,
        policy: &Policy,
        stored: Option<Stored>,
        cause: Option<&str>,
    ) -> Result<Arc<Link>> {
        if let Some(excess) = stored.as_ref().and_then(|stored| stored.grant.excess()) {
            self.gate.warn(format!("{}: {excess}", policy.method()));
        }
        let mut session = Session::new(
            &self.gate.client.with_own_queues(),
            policy.endpoint(stored.as_ref().map(|s| &s.grant))?,
            Trace::default(),
        )?;
        upstream.roots.iter().for_each(|roots| session.offer_roots(roots.source()));
        session.negotiate().await?;
        session.subscribe();
        let link = Arc::new(Link {
            session,
            destination: policy.destination.clone(),
            stored: stored.into(),
        });

        if let Some((old, cause)) = upstream.replace_link(Some(link.clone())).zip(cause) {
            if old.session.may_hold_state() {
                let reason =
                    format!("the session was restarted and its state is lost, since {cause}");
                self.gate.warn(format!("{}: {reason}", policy.method()));
                self.gate.note(&self.subject(&upstream.user, SERVER), Decision::Restarted, &reason);
            }
            old.retire();
        }
        Ok(link)
    }

    /// If the server refused the credential that was `sent`, has the vault renew it.
    pub(super) async fn expire_if_refused(
        &self,
        sent: Option<&Stored>,
        link: Option<&Link>,
        failure: &Failure,
    ) -> bool {
        let Some(sent) = sent.filter(|_| failure.status() == Some(401)) else { return false };
        if let Some(link) = link
            && let Some(stored) = locked(&link.stored).as_mut()
        {
            stored.was_refused |= stored.grant.token == sent.grant.token;
        }
        self.gate.settings.vault.expire(&sent.binding, &sent.grant.token).await.is_ok()
    }

    /// What went wrong, with what to do about it where that is known.
    pub(super) fn explain(&self, failure: &Failure) -> String {
        let challenges = failure.rejection().map_or(&[][..], |rejection| &rejection.challenges);
        if challenges.iter().any(|(_, challenge)| challenge.contains("insufficient_scope")) {
            "the server reports `insufficient_scope`, and only reviewed scopes are ever requested"
                .into()
        } else if failure.status() == Some(401) {
            let page =
                self.gate.settings.portal.as_ref().map(|portal| portal.connection(&self.name));
            let advice = page.map(|page| {
                format!(", in which case {page} lets the user disconnect and connect again")
            });
            let advice = advice.unwrap_or_default();
            format!(
                "the server refuses the credential; it may have expired or been revoked{advice}"
            )
        } else if let Some(error) =
            failure.rejection().and_then(|rejection| rejection.error.as_ref())
        {
            let message = error["message"].as_str().unwrap_or_default();
            format!("the server answers with error {}: {message}", error["code"])
        } else {
            format!("the server failed: {failure}")
        }
    }
}
