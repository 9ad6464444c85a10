//! Sorts what a server sends on a stream: answers, announcements and requests of its own.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use futures::future::BoxFuture;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot, watch};

use super::message::{self, Answer, Message, Unreadable};
use super::{Failure, Wire, failure};
use crate::json::{self, Object, Raw};
use crate::net::{self, Events};

/// A server that prints a broken copy of an answer has this long to send the answer itself.
const GRACE: Duration = Duration::from_millis(250);
/// A server gives no sign that it has taken new roots, so calls leave it this long.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// Further requests of the server's go unanswered.
const MAX_OPEN_QUESTIONS: usize = 64;

/// Answers the server's `roots/list`.
pub type RootSource = dyn Fn() -> BoxFuture<'static, Answer> + Send + Sync;

#[derive(Default)]
pub struct Inbox {
    waiting: Mutex<Waiting>,
    pub announcements: AtomicU64,
    pub roots: OnceLock<Arc<RootSource>>,
    /// How many of the server's requests await our answer.
    pub open_questions: watch::Sender<usize>,
}

#[derive(Default)]
struct Waiting {
    requests: HashMap<u64, oneshot::Sender<Result<Message, Failure>>>,
    progress: HashMap<u64, mpsc::Sender<Raw>>,
    closed: bool,
}

impl Inbox {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().expect("nothing panics under this lock")
    }

    /// Awaits `sending`, then the answer to request `id`.
    pub async fn round_trip(
        &self,
        id: u64,
        sending: impl Future<Output = Result<(), Failure>>,
        timeout: Duration,
    ) -> Result<Raw, Failure> {
        let (sender, receiver) = oneshot::channel();
        {
            let mut waiting = self.waiting();
            waiting.requests.retain(|_, sender| !sender.is_closed());
            if !waiting.closed {
                waiting.requests.insert(id, sender);
            } else {
                drop(sender);
            }
        }
        let answered = async {
            sending.await?;
            let hung_up = |_| Failure::Broken("the server hung up before it answered".to_owned());
            receiver.await.map_err(hung_up)?
        };
        let response = tokio::time::timeout(timeout, answered).await;
        failure::result_of(response.map_err(|_| net::Error::Timeout)??, Default::default())
    }

    /// The progress reports on request `id`. Those that find the queue full are dropped.
    pub fn progress(&self, id: u64) -> mpsc::Receiver<Raw> {
        let (sender, receiver) = mpsc::channel(1_024);
        let mut waiting = self.waiting();
        waiting.progress.retain(|_, sender| !sender.is_closed());
        waiting.progress.insert(id, sender);
        receiver
    }

    /// Takes one message as bytes.
    pub(super) fn receive(self: &Arc<Self>, bytes: Vec<u8>, wire: &Wire) {
        match Message::read(bytes) {
            Ok(message) => self.accept(message, wire),
            Err(unreadable) if unreadable.is_response => {
                let (inbox, suspects) = (self.clone(), self.suspects(unreadable.id.as_deref()));
                tokio::spawn(async move {
                    tokio::time::sleep(GRACE).await;
                    inbox.fail(suspects, &unreadable.into());
                });
            }
            Err(_) => {}
        }
    }

    /// Takes the start of a message that could not be read to its end.
    pub(super) fn receive_part(&self, start: &[u8], error: net::Error) {
        let unreadable = Unreadable::of(start, error.to_string(), message::INVALID_REQUEST);
        let id = unreadable.id.filter(|_| unreadable.is_response);
        self.fail(self.suspects(id.as_deref()), &error.into());
    }

    pub(super) fn accept(self: &Arc<Self>, mut message: Message, wire: &Wire) {
        match (message.method.as_deref(), message.answered()) {
            (Some("notifications/tools/list_changed"), _) => {
                self.announcements.fetch_add(1, Ordering::Relaxed);
            }
            (Some("notifications/progress"), _) => _ = self.report(message.params),
            (Some(method), _) => {
                if let Some(id) = message.id.take() {
                    self.respond(id, method.to_owned(), wire.clone());
                }
            }
            (None, Some(id)) => {
                if let Some(request) = self.waiting().requests.remove(&id) {
                    let _ = request.send(Ok(message));
                }
            }
            // A server that cannot parse a request cannot say which one it was.
            (None, None) => {
                if let Err(failure) = failure::result_of(message, Default::default())
                    && failure.rpc_code() == Some(message::PARSE_ERROR)
                {
                    self.fail(self.suspects(None), &failure);
                }
            }
        }
    }

    fn report(&self, progress: Option<Raw>) -> Option<()> {
        let progress = progress.filter(|report| report.get().len() <= super::MAX_PROGRESS_BYTES)?;
        let token = message::number(Object::of(&progress)?.get("progressToken")?)?;
        self.waiting().progress.get(&token)?.try_send(progress).ok()
    }

    /// The answer may have to come from our own client, so the stream is read on meanwhile.
    fn respond(self: &Arc<Self>, id: Raw, method: String, wire: Wire) {
        if *self.open_questions.borrow() >= MAX_OPEN_QUESTIONS {
            return;
        }
        let inbox = self.clone();
        self.hold_calls_for(async move {
            let answer = inbox.answer(&method).await;
            let _ = wire.deliver(message::response(Some(&id), answer), "", None).await;
            if method == "roots/list" {
                tokio::time::sleep(SETTLING_TIME).await;
            }
        });
    }

    pub(super) fn announce_roots(self: &Arc<Self>, wire: Wire) {
        const METHOD: &str = "notifications/roots/list_changed";
        self.hold_calls_for(async move {
            let _ = wire.deliver(message::notification(METHOD, None), METHOD, None).await;
            tokio::time::sleep(SETTLING_TIME).await;
        });
    }

    /// Runs `work` in the background, and counts it as an open question meanwhile.
    fn hold_calls_for(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        self.open_questions.send_modify(|open| *open += 1);
        let inbox = self.clone();
        tokio::spawn(async move {
            work.await;
            inbox.open_questions.send_modify(|open| *open -= 1);
        });
    }

    /// Our answer to a request of the server's.
    pub async fn answer(&self, method: &str) -> Answer {
        match (method, self.roots.get()) {
            ("ping", _) => Ok(json::raw(&json!({}))),
            ("roots/list", Some(roots)) => roots().await,
            _ => Err(message::error(message::METHOD_NOT_FOUND, "Method not found")),
        }
    }

    /// The requests that a broken answer may be for: all that wait, unless it has an id.
    fn suspects(&self, id: Option<&RawValue>) -> Vec<u64> {
        match id {
            Some(id) => message::number(id).into_iter().collect(),
            None => self.waiting().requests.keys().copied().collect(),
        }
    }

    fn fail(&self, ids: Vec<u64>, failure: &Failure) {
        let mut waiting = self.waiting();
        for request in ids.iter().filter_map(|id| waiting.requests.remove(id)) {
            let _ = request.send(Err(failure.clone()));
        }
    }

    /// Takes every message of a stream that stays open.
    pub(super) async fn follow(self: &Arc<Self>, mut events: Events, wire: &Wire) {
        events.deadline = None;
        loop {
            match events.next().await {
                Ok(Some(event)) => self.receive(event.data, wire),
                Ok(None) => return,
                Err(error) => return self.fail(self.suspects(None), &error.into()),
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.waiting().closed
    }

    /// Fails the requests that still wait, and all later ones.
    pub fn close(&self) {
        *self.waiting() = Waiting { closed: true, ..Waiting::default() };
    }
}
