//! Gives the server the client's roots. A server such as the filesystem one confines itself to
//! them, and without them reaches further than it would directly.
//!
//! Roots are one client's, so a client that has them gets a session with the server to itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use serde_json::json;
use tokio::sync::watch;

use super::peer::{Dialect, Peer, Request};
use super::upstream::Upstream;
use super::{Route, locked};
use crate::mcp::message::{self, INTERNAL_ERROR};
use crate::mcp::{Era, RootSource};

/// The key of the question in an input-required result.
pub const QUESTION: &str = "roots";

/// How long a server's request waits for the client.
const PATIENCE: Duration = Duration::from_secs(60);
/// The same for a stateless client, whose first call may be hours away.
const LONG_PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

/// Whose roots a session with the server is given.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Nobody,
    Peer(u64),
    /// The user's stateless clients, which cannot be told apart.
    Stateless,
}

pub enum Roots {
    /// The client can be asked at any time.
    Asked(Arc<Peer>),
    /// The client can be asked only in answer to a call, so its last answer is kept.
    Kept { latest: watch::Sender<Option<message::Answer>>, is_used: AtomicBool },
}

impl Roots {
    pub fn of(owner: Owner, peer: &Arc<Peer>) -> Option<Arc<Self>> {
        Some(Arc::new(match owner {
            Owner::Nobody => return None,
            Owner::Peer(_) => Self::Asked(peer.clone()),
            Owner::Stateless => Self::Kept { latest: Default::default(), is_used: false.into() },
        }))
    }

    /// Whether the one client whose roots these are has left.
    pub fn are_orphaned(&self) -> bool {
        matches!(self, Self::Asked(peer) if peer.ended.is_cancelled())
    }

    /// Keeps the server from waiting for roots that no call is about to bring.
    pub fn stop_waiting(&self) {
        if let Self::Kept { latest, .. } = self {
            latest.send_modify(|latest| _ = latest.get_or_insert_with(unanswered));
        }
    }

    pub fn source(self: &Arc<Self>) -> Arc<RootSource> {
        let roots = self.clone();
        Arc::new(move || {
            let roots = roots.clone();
            async move { roots.list().await.unwrap_or_else(unanswered) }.boxed()
        })
    }

    async fn list(&self) -> Option<message::Answer> {
        match self {
            Self::Asked(peer) => {
                tokio::time::timeout(PATIENCE, peer.initialized.cancelled()).await.ok()?;
                peer.ask(&peer.aside, ("roots/list", &json!({})), PATIENCE, &peer.ended).await
            }
            Self::Kept { latest, is_used } => {
                is_used.store(true, Ordering::Relaxed);
                let mut latest = latest.subscribe();
                let known =
                    tokio::time::timeout(LONG_PATIENCE, latest.wait_for(Option::is_some)).await;
                known.ok()?.ok()?.clone()
            }
        }
    }
}

fn unanswered() -> message::Answer {
    Err(message::error(INTERNAL_ERROR, "the client did not name its roots"))
}

impl Route {
    /// Takes the roots that a stateless call brings, and says whether to ask for them first.
    ///
    /// Once the call is sent it is too late to ask. So a server that is likely to want them gets
    /// them from the start, and one that has wanted them gets them with every call.
    pub(super) async fn must_ask_for_roots(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        request: &Request,
    ) -> bool {
        let Some(roots @ Roots::Kept { latest, is_used }) = upstream.roots.as_deref() else {
            return false;
        };
        if upstream.link().is_none() {
            let _ = Box::pin(self.menu_for_greeting(upstream)).await;
        }
        let Some(link) = upstream.link() else { return false };
        let is_used = is_used.load(Ordering::Relaxed);
        if let Some(given) = request.input(QUESTION) {
            let before = latest.send_replace(Some(Ok(given.clone()))).and_then(Result::ok);
            if is_used && before.is_none_or(|before| before.get() != given.get()) {
                link.session.announce_roots();
            }
            return false;
        }
        let is_likely = link.session.url().is_none() || link.session.era == Some(Era::Stateless);
        let must_ask = is_used || (is_likely && latest.borrow().is_none());
        if !must_ask {
            roots.stop_waiting();
        }
        must_ask
    }

    pub(super) fn owner_of_roots(&self, request: &Request) -> Owner {
        // A remote user's paths mean nothing to a command here, and could open this machine to them.
        let is_remote = *request.peer.user != *crate::signin::LOCAL_USER;
        let is_command =
            || !self.policy().is_ok_and(|policy| !policy.access().address.is_command());
        match request.profile.dialect {
            _ if !request.profile.has_roots || (is_remote && is_command()) => Owner::Nobody,
            Dialect::Handshake => Owner::Peer(request.peer.id),
            Dialect::Stateless => Owner::Stateless,
        }
    }

    pub(super) fn announce_roots(&self, peer: &Peer) {
        let own = locked(&self.upstreams).get(&(peer.user.clone(), Owner::Peer(peer.id))).cloned();
        own.and_then(|upstream| upstream.link()).inspect(|link| link.session.announce_roots());
    }
}
