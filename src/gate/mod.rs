//! An MCP server that stands before reviewed methods, and offers only what their reviews allow.
//!
//! A [`Gate`] is one process, with one log and one state. It has a [`Route`] for each method.
//!
//! A message comes in through `stdio` or `http` from a `peer`, and reaches a route's `front`. There
//! `call` judges it by a `menu`, which `upstream` keeps fresh from the `policy` on disk and the
//! user's `link` to the server, and `dispatch` sends it. Every decision goes to `state`.
//!
//! Arguments and results stay the text that they came as, so the gate speaks the protocol itself.

mod arguments;
mod call;
mod connect;
mod dispatch;
mod event;
mod front;
pub mod http;
mod link;
mod menu;
mod operator;
mod peer;
mod policy;
mod portal;
mod prompt;
mod resources;
mod results;
mod roots;
mod route;
pub mod state;
pub mod stdio;
mod upstream;
mod watched;

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use event::{Event, RejectionCause};
pub use operator::{Operator, Sharing};
pub use policy::Closed;
pub use portal::Portal;
pub use route::{MethodName, Route};

use crate::net::Client;
use crate::signin::Vault;
use crate::store::Store;
use state::{Decision, EntryId, Journal, NewEntry, Outcome, State, Subject};

/// The most bytes in one message from a client.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// How long running calls may take to finish once the gate is told to stop.
const STOPPING_TIME: Duration = Duration::from_secs(30);
/// How long the last answers may take to reach their clients.
const PARTING_TIME: Duration = Duration::from_secs(2);
/// How long entries gather in the journal, unless something opens the database sooner.
const JOURNAL_TIME: Duration = Duration::from_secs(2);
const PRUNING_INTERVAL: Duration = Duration::from_secs(60 * 60);

pub struct Settings {
    pub store: Store,
    pub operator: Operator,
    pub state_folder: PathBuf,
    pub vault: Vault,
    pub approval_lifetime: Duration,
    pub call_timeout: Duration,
    /// How long the log keeps an entry; `None` for ever.
    pub retention: Option<Duration>,
    /// Whether a client's prompt may decide a call.
    pub prompts: bool,
    /// Whether clients come over HTTP.
    pub listening: bool,
    /// Absent unless the gate serves its pages.
    pub portal: Option<Portal>,
    /// Tells the operator. It must not wait.
    pub report: Box<dyn Fn(&Event) + Send + Sync>,
}

pub struct Gate {
    settings: Settings,
    client: Client,
    /// Whatever must finish before the gate stops.
    tasks: TaskTracker,
    stopping: CancellationToken,
    journal: Journal,
    /// Whether the journal has new entries, or an approval may have expired.
    needs_upkeep: AtomicBool,
    /// SQLite lets one writer in at a time, and makes the others poll.
    database_turn: tokio::sync::Mutex<()>,
}

impl Gate {
    /// Contacts nothing.
    pub fn new(client: Client, settings: Settings) -> Result<Arc<Self>> {
        State::open(&settings.state_folder)?;
        Ok(Arc::new(Self {
            client: client.without_budget(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            journal: Journal::at(&settings.state_folder),
            needs_upkeep: true.into(),
            database_turn: Default::default(),
            settings,
        }))
    }

    fn report(&self, event: &Event) {
        (self.settings.report)(event);
    }

    /// Says that a method is served from now on, or why it is `closed`.
    fn report_standing(&self, name: &MethodName, closed: Option<&Closed>) {
        match closed {
            None => self.report(&Event::Opened(name)),
            Some(closed) => self.report(&Event::Closed { name, reason: &closed.to_string() }),
        }
    }

    fn warn(&self, message: impl AsRef<str>) {
        self.report(&Event::Warning { message: message.as_ref() });
    }

    /// Looks after the log, for as long as the gate serves.
    fn start(self: &Arc<Self>) {
        tokio::spawn(self.clone().keep_state_tidy());
        if let Some(retention) = self.settings.retention {
            tokio::spawn(self.clone().prune_log(retention));
        }
    }

    /// Waits for `time`, unless the gate stops first, and says whether it still serves.
    async fn serves_after(&self, time: Duration) -> bool {
        self.stopping.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }

    async fn finish_requests(&self) {
        if self.tasks.close() {
            let _ = tokio::time::timeout(STOPPING_TIME, self.tasks.wait()).await;
        }
    }

    /// Lets running calls finish, refuses later ones, and ends every session of the `routes`.
    async fn stop(&self, routes: &[Arc<Route>]) {
        self.stopping.cancel();
        self.finish_requests().await;
        futures::future::join_all(routes.iter().map(|route| route.close_sessions())).await;
        let _ = self.with_state(State::expire).await;
    }

    /// Does `work` on the database, on a thread that may block.
    async fn with_state<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (_turn, folder) = (self.database_turn.lock().await, self.settings.state_folder.clone());
        let working = tokio::task::spawn_blocking(move || {
            let state = State::open(&folder)?;
            anyhow::Ok((work(&state), state.committed_entries()))
        });
        let (outcome, entries) = working.await??;
        entries.iter().for_each(|entry| self.report(&Event::decided(entry)));
        outcome
    }

    /// Adds an entry to the log, and gives the file that has it for now.
    fn record(
        &self,
        subject: &Subject,
        decision: Decision,
        reason: &str,
    ) -> Result<(EntryId, Arc<File>)> {
        let entry = NewEntry::of(subject, decision, reason);
        let file = self.journal.record(&entry)?;
        self.request_upkeep();
        self.report(&Event::decided(&entry));
        Ok((entry.id, file))
    }

    fn request_upkeep(&self) {
        self.needs_upkeep.store(true, Ordering::Relaxed);
    }

    async fn keep_state_tidy(self: Arc<Self>) {
        while self.serves_after(JOURNAL_TIME).await {
            if self.needs_upkeep.swap(false, Ordering::Relaxed) {
                // An open approval's arguments are erased when its time is up, even by an idle gate.
                let is_any_open = self.with_state(State::expire).await;
                if matches!(is_any_open, Ok(true)) {
                    self.request_upkeep();
                }
                self.warn_if_unlogged(is_any_open);
            }
        }
    }

    async fn prune_log(self: Arc<Self>, retention: Duration) {
        let mut pause = Duration::ZERO;
        while self.serves_after(pause).await {
            // Each step is short, so that approvals get their turn in between.
            let pruned = self.with_state(move |state| state.prune(retention)).await;
            pause = if matches!(pruned, Ok(1..)) { Duration::ZERO } else { PRUNING_INTERVAL };
            self.warn_if_unlogged(pruned);
        }
    }

    /// Records a decision that stands whether or not the log takes it.
    fn note(&self, subject: &Subject, decision: Decision, reason: &str) {
        self.warn_if_unlogged(self.record(subject, decision, reason));
    }

    fn conclude(&self, entry: EntryId, outcome: Outcome) {
        self.warn_if_unlogged(self.journal.conclude(entry, outcome));
        self.request_upkeep();
    }

    fn warn_if_unlogged<T>(&self, logged: Result<T>) {
        if let Err(error) = logged {
            self.warn(format!("cannot write the audit log: {error:#}"));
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
