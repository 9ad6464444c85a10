//! An MCP server that stands before one reviewed method, and offers only what the review allows.
//!
//! A message comes in through `stdio` or `http` from a `peer`, and reaches `front`. There `call`
//! judges it by a `menu`, which `upstream` keeps fresh from the `policy` on disk and the user's
//! `link` to the server, and `dispatch` sends it. Every decision goes to `state`.
//!
//! Arguments and results stay the text that they came as, so the gate speaks the protocol itself.

mod arguments;
mod call;
mod dispatch;
mod front;
pub mod http;
mod link;
mod menu;
mod peer;
mod policy;
mod prompt;
mod resources;
mod results;
mod roots;
pub mod state;
pub mod stdio;
mod upstream;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use policy::{Closed, Target};

use crate::net::Client;
use crate::signin::{LOCAL_USER, Vault};
use link::SignedOut;
use policy::LivePolicy;
use state::{Decision, EntryId, Journal, Outcome, State, Subject};
use upstream::Upstream;

/// The most bytes in one message from a client.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// How long running calls may take to finish once the gate is told to stop.
const STOPPING_TIME: Duration = Duration::from_secs(30);
/// How long the last answers may take to reach their clients.
const PARTING_TIME: Duration = Duration::from_secs(2);
/// How long entries gather in the journal, unless something opens the database sooner.
const JOURNAL_TIME: Duration = Duration::from_secs(2);

pub struct Settings {
    pub state_folder: PathBuf,
    pub vault: Vault,
    pub approval_lifetime: Duration,
    pub call_timeout: Duration,
    /// Whether a client's prompt may decide a call.
    pub prompts: bool,
    /// Whether clients come over HTTP.
    pub listening: bool,
    /// Tells the operator.
    pub warn: Box<dyn Fn(String) + Send + Sync>,
}

pub struct Gate {
    settings: Settings,
    policy: LivePolicy,
    client: Client,
    vault: Vault,
    upstreams: Mutex<HashMap<upstream::Key, Arc<Upstream>>>,
    /// The users whose tools have changed.
    changes: broadcast::Sender<Arc<str>>,
    /// Whatever must finish before the gate stops.
    tasks: TaskTracker,
    stopping: CancellationToken,
    journal: Journal,
    has_new_entries: AtomicBool,
    /// SQLite lets one writer in at a time, and makes the others poll.
    database_turn: tokio::sync::Mutex<()>,
}

impl Gate {
    /// Contacts nothing. Fails with [`Closed`] if the catalog does not let the method be served.
    pub fn new(target: Target, client: Client, settings: Settings) -> Result<Arc<Self>> {
        let policy = LivePolicy::load(target)?;
        State::open(&settings.state_folder)?;
        let gate = Self {
            policy,
            client: client.without_budget(),
            vault: settings.vault.clone(),
            upstreams: Mutex::default(),
            changes: broadcast::Sender::new(64),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            journal: Journal::at(&settings.state_folder),
            has_new_entries: false.into(),
            database_turn: Default::default(),
            settings,
        };
        gate.check_endpoint(&*gate.policy.current()?)?;
        Ok(Arc::new(gate))
    }

    /// Fails if the local user has no credential. An outage at the issuer is left to the calls.
    pub async fn require_local_credential(&self) -> Result<()> {
        let policy = self.policy.current()?;
        match self.credential(&policy, policy.binding(LOCAL_USER)?, LOCAL_USER).await {
            Err(error) if error.is::<SignedOut>() => Err(error),
            _ => Ok(()),
        }
    }

    async fn finish_requests(&self) {
        if self.tasks.close() {
            let _ = tokio::time::timeout(STOPPING_TIME, self.tasks.wait()).await;
        }
    }

    /// Lets running calls finish, refuses later ones, and ends every session with the server.
    async fn stop(&self) {
        self.stopping.cancel();
        self.finish_requests().await;
        let links: Vec<_> =
            locked(&self.upstreams).drain().filter_map(|(_, upstream)| upstream.link()).collect();
        futures::future::join_all(links.iter().map(|link| link.session.close())).await;
        let _ = self.durably(State::expire).await;
    }

    fn subject(&self, user: &str, tool: &str) -> Subject {
        Subject {
            user: user.to_owned(),
            provider: self.policy.target.slug.to_string(),
            method: self.policy.target.method.to_string(),
            tool: tool.to_owned(),
            ..Subject::default()
        }
    }

    async fn durably<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (_turn, folder) = (self.database_turn.lock().await, self.settings.state_folder.clone());
        tokio::task::spawn_blocking(move || work(&State::open(&folder)?)).await?
    }

    fn record(&self, subject: &Subject, decision: Decision, reason: &str) -> Result<EntryId> {
        self.has_new_entries.store(true, Ordering::Relaxed);
        self.journal.record(subject, decision, reason)
    }

    /// Keeps the journal short, for as long as the gate serves.
    async fn keep_log(self: Arc<Self>) {
        while self.stopping.run_until_cancelled(tokio::time::sleep(JOURNAL_TIME)).await.is_some() {
            if self.has_new_entries.swap(false, Ordering::Relaxed) {
                self.warn_if_unlogged(self.durably(State::expire).await);
            }
        }
    }

    /// Records a decision that stands whether or not the log takes it.
    fn note(&self, subject: &Subject, decision: Decision, reason: &str) {
        self.warn_if_unlogged(self.record(subject, decision, reason).map(drop));
    }

    fn conclude(&self, entry: EntryId, outcome: Outcome) {
        self.has_new_entries.store(true, Ordering::Relaxed);
        self.warn_if_unlogged(self.journal.conclude(entry, outcome));
    }

    fn warn_if_unlogged(&self, logged: Result<()>) {
        if let Err(error) = logged {
            (self.settings.warn)(format!("cannot write the audit log: {error:#}"));
        }
    }
}

fn too_large() -> String {
    format!("the request is larger than the limit of {} MiB", MAX_REQUEST_BYTES >> 20)
}

/// Nothing that these locks guard is ever left half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
