//! One user's session with the server, made with that user's credential.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::policy::Policy;
use super::state::Decision;
use super::upstream::{Unavailable, Upstream};
use super::{Route, locked};
use crate::json;
use crate::mcp::{Failure, Session};
use crate::oauth::challenge;
use crate::signin::{Binding, Grant};

/// The name under which the log counts a restart among the tools.
const SERVER: &str = "(server)";

/// A credential from the vault.
#[derive(Clone)]
pub struct Stored {
    binding: Binding,
    grant: Grant,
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
    fn reason_to_reconnect(
        &self,
        policy: &Policy,
        now: Option<&Stored>,
    ) -> Result<Option<&'static str>> {
        if self.session.has_ended() {
            return Ok(Some("the server had ended"));
        }
        if self.destination != policy.destination {
            return Ok(Some("its reviewed access changed"));
        }
        let mut stored = locked(&self.stored);
        let (old, new) = match (stored.as_mut(), now) {
            (None, None) => return Ok(None),
            (Some(old), Some(new))
                if old.binding == new.binding && old.grant.sign_in_id == new.grant.sign_in_id =>
            {
                (&mut old.grant, &new.grant)
            }
            _ => return Ok(Some("the credential changed")),
        };
        if old.token != new.token {
            if !policy.uses_oauth() || old.is_live() {
                return Ok(Some("the credential changed"));
            }
            let mut endpoint = policy.endpoint(Some(new))?;
            endpoint.secrets.push(old.token.clone());
            self.session.reauthorize(endpoint);
            *old = new.clone();
        }
        // Another session of the same user may have met the refusal.
        old.was_refused = new.was_refused;
        Ok(None)
    }

    /// Changes this link's copy of the credential that was `sent`, if it still has that one.
    fn amend(&self, sent: &Stored, change: fn(&mut Grant)) {
        let mut stored = locked(&self.stored);
        let same = stored.as_mut().filter(|stored| stored.grant.token == sent.grant.token);
        same.into_iter().for_each(|stored| change(&mut stored.grant));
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

impl Route {
    /// The vault's credential as it is now, so that a logout takes effect at once.
    pub(super) async fn credential(&self, policy: &Policy, user: &str) -> Result<Option<Stored>> {
        let Some(binding) = policy.binding(user) else { return Ok(None) };
        let grant = self.gate.settings.vault.live(&self.gate.client, &binding).await?;
        let grant =
            grant.ok_or_else(|| self.signed_out(user, &policy.method().command("login")))?;
        Ok(Some(Stored { binding, grant }))
    }

    /// Whether the vault still has the credential that `link` sends.
    pub(super) async fn has_current_credential(&self, link: &Link) -> bool {
        let Some(Stored { binding, grant }) = link.stored() else { return true };
        let now = Box::pin(self.gate.settings.vault.live(&self.gate.client, &binding)).await;
        now.is_ok_and(|now| now.is_some_and(|now| now.token == grant.token))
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
            let stored = self.credential(policy, &upstream.user).await;
            if stored.as_ref().is_err_and(|error| error.is::<Unavailable>()) {
                upstream.hang_up();
            }
            let stored = stored?;
            let old = upstream.link();
            let cause = old.as_ref().map(|old| old.reason_to_reconnect(policy, stored.as_ref()));
            let outcome = match (&old, lost.or(cause.transpose()?.flatten())) {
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
            } else if !self.note_refusal(stored.as_ref(), upstream.link(), failure).await {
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
        let endpoint = policy.endpoint(stored.as_ref().map(|stored| &stored.grant))?;
        let mut session = Session::new(&self.gate.client.with_own_queues(), endpoint).await?;
        if let Some(why) = &session.unconfirmed {
            self.gate.warn(format!("{}: its pinned hash was not compared: {why}", policy.method()));
        }
        upstream.roots.iter().for_each(|roots| session.offer_roots(roots.source()));
        session.negotiate().await?;
        session.subscribe();
        let destination = policy.destination.clone();
        let link = Arc::new(Link { session, destination, stored: stored.into() });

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

    /// Tells the vault if the server refused the credential that was `sent`, and says whether so.
    pub(super) async fn note_refusal(
        &self,
        sent: Option<&Stored>,
        link: Option<Arc<Link>>,
        failure: &Failure,
    ) -> bool {
        let Some(sent) = sent.filter(|_| failure.status() == Some(401)) else { return false };
        link.inspect(|link| link.amend(sent, Grant::refuse));
        self.gate
            .settings
            .vault
            .amend(&sent.binding, &sent.grant.token, Grant::refuse)
            .await
            .is_ok()
    }

    /// Takes an earlier refusal back, since a call with the same credential has now run.
    pub(super) async fn note_acceptance(&self, sent: Option<&Stored>, link: &Link) {
        let Some(sent) = sent.filter(|sent| sent.grant.was_refused) else { return };
        let accept = |grant: &mut Grant| grant.was_refused = false;
        let amending = self.gate.settings.vault.amend(&sent.binding, &sent.grant.token, accept);
        if Box::pin(amending).await.is_ok() {
            link.amend(sent, accept);
        }
    }

    /// What went wrong, with what to do about it where that is known.
    pub(super) fn explain(&self, failure: &Failure) -> String {
        let rejection = failure.rejection();
        if rejection.and_then(challenge::insufficient_scope).is_some() {
            "the server reports `insufficient_scope`, and only reviewed scopes are ever requested"
                .into()
        } else if failure.status() == Some(401) {
            let page =
                self.gate.settings.portal.as_ref().map(|portal| portal.connection(&self.name));
            let advice =
                page.map(|page| format!(", in which case the user can connect again at {page}"));
            let advice = advice.unwrap_or_default();
            format!(
                "the server refuses the credential; it may have expired or been revoked{advice}"
            )
        } else if let Some(error) = rejection.and_then(|rejection| rejection.error.as_ref()) {
            let message = error["message"].as_str().unwrap_or_default();
            format!("the server answers with error {}: {message}", error["code"])
        } else {
            format!("the server failed: {failure}")
        }
    }
}
