//! Ties each MCP session to its route, and to the user who opened it, so that nobody else can
//! answer its prompts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use crate::gate::peer::{self, Peer};
use crate::gate::{Route, locked};
use crate::signin::random_word;

/// Many clients never close a session, so the one unused for longest makes room.
const MAX_PER_USER: usize = 500;
const IDLE_TIME: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub struct Session {
    pub route: Arc<Route>,
    pub peer: Arc<Peer>,
    aside: Arc<tokio::sync::Mutex<mpsc::Receiver<String>>>,
}

impl Session {
    pub fn new(user: Arc<str>, route: Arc<Route>) -> Self {
        let (outbox, aside) = peer::outbox();
        Self { route, peer: Peer::new(user, outbox), aside: Arc::new(aside.into()) }
    }

    /// The gate's next request that belongs to none of the client's. Any open stream may take it.
    pub async fn next_aside(&self) -> Option<String> {
        self.aside.lock().await.recv().await
    }
}

struct Kept {
    session: Session,
    seen: Instant,
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.session.peer.ended.cancel();
    }
}

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Kept>>);

impl Sessions {
    /// The session with this id, if it is one of `user`'s on `route`.
    pub fn find(&self, id: &str, user: &str, route: &Arc<Route>) -> Option<Session> {
        let mut sessions = locked(&self.0);
        let Kept { session, seen } = sessions.get_mut(id)?;
        let is_theirs = *session.peer.user == *user && Arc::ptr_eq(&session.route, route);
        (is_theirs && seen.elapsed() < IDLE_TIME).then(|| {
            *seen = Instant::now();
            session.clone()
        })
    }

    /// Keeps a session, and gives its id.
    pub fn keep(&self, session: Session) -> String {
        let (id, mut sessions) = (random_word(), locked(&self.0));
        sessions.retain(|_, kept| kept.seen.elapsed() < IDLE_TIME);
        let own =
            || sessions.iter().filter(|(_, kept)| kept.session.peer.user == session.peer.user);
        let stalest = own().min_by_key(|(_, kept)| kept.seen).map(|(id, _)| id.clone());
        if let Some(stalest) = stalest.filter(|_| own().count() >= MAX_PER_USER) {
            sessions.remove(&stalest);
        }
        sessions.insert(id.clone(), Kept { session, seen: Instant::now() });
        id
    }

    pub fn count(&self) -> usize {
        locked(&self.0).values().filter(|kept| kept.seen.elapsed() < IDLE_TIME).count()
    }

    pub fn close(&self, id: &str) {
        locked(&self.0).remove(id);
    }
}
