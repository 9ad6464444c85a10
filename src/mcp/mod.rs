//! An MCP client for all three protocol eras. It keeps JSON raw, and never repeats a call.

mod call;
mod cookies;
mod failure;
pub mod headers;
mod http;
mod inbox;
mod listing;
pub mod message;
mod negotiation;
mod stdio;
mod trace;

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use url::Url;

pub use call::{Action, Call, Continuation, OnProgress, Turn};
pub use failure::{Failure, Rejection};
pub use inbox::RootSource;
pub use listing::Incomplete;
pub use trace::Trace;

use crate::access::{Endpoint, Transport};
use crate::json::{self, Object, Raw};
use crate::net::{self, Budget, Lane};
use crate::packages::{Pinned, Unanswered};
use crate::process::Launch;
use crate::secrets::Redactor;
use http::Http;
use inbox::Inbox;

pub const STATELESS_VERSION: &str = "2026-07-28";
pub const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// The keys of `_meta` in which each stateless request says what a handshake used to.
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";

/// How many times as long as a request a command may take to start, since it may have to install
/// itself first.
const START_TIMEOUTS: u32 = 20;

/// The most bytes in one message.
const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_PROGRESS_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Era {
    Stateless,
    /// With the version that the server chose.
    Handshake(String),
    LegacySse,
}

impl std::fmt::Display for Era {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stateless => write!(f, "{STATELESS_VERSION}, stateless"),
            Self::Handshake(version) => write!(f, "{version}"),
            Self::LegacySse => write!(f, "2024-11-05, HTTP+SSE"),
        }
    }
}

#[derive(Clone)]
enum Wire {
    /// Each answer comes back on its own request.
    Streamable(Arc<Http>),
    /// Answers come back on one long stream.
    Legacy(Arc<Http>),
    Stdio(Arc<stdio::Pipe>),
}

impl Wire {
    /// Sends a message and waits for no answer to it. A trace names it by its `method`.
    async fn deliver(
        &self,
        text: String,
        method: &'static str,
        turn: Option<Turn>,
    ) -> Result<(), Failure> {
        match self {
            Self::Streamable(http) | Self::Legacy(http) => {
                Box::pin(http.deliver(text, method, turn)).await
            }
            Self::Stdio(pipe) => pipe.deliver(text, turn).await,
        }
    }
}

/// A request that is ready to be sent.
struct Outgoing {
    id: u64,
    method: &'static str,
    text: String,
    headers: HeaderMap,
    timeout: Duration,
    /// Only a call has one.
    turn: Option<Turn>,
}

/// What the server said that it has.
#[derive(Clone, Copy)]
pub struct Offers {
    pub tools: bool,
    pub resources: bool,
}

pub struct Session {
    wire: Wire,
    inbox: Arc<Inbox>,
    redactor: RwLock<Redactor>,
    timeout: Duration,
    budget: Budget,
    turns: Arc<Semaphore>,
    /// Each call holds a clone while it runs.
    running_calls: Arc<()>,
    next_id: AtomicU64,
    /// The tasks that serve long streams, which end with the session.
    tasks: JoinSet<()>,
    /// Known as soon as the server has shown that it speaks MCP.
    pub era: Option<Era>,
    pub instructions: Option<String>,
    pub offers: Offers,
    /// Why a pinned package was started without its hash having been compared.
    pub unconfirmed: Option<Unanswered>,
}

impl Session {
    /// A session that has said nothing yet. A local server is started here.
    pub async fn new(client: &net::Client, endpoint: Endpoint) -> Result<Self, Failure> {
        let session = match endpoint.transport {
            Transport::Http { url, headers } => Self::http(client, url, headers, Trace::default()),
            Transport::Stdio(launch, pinned) => Self::start(client, launch, pinned).await?,
        };
        Ok(Self { redactor: Redactor::new(&endpoint.secrets).into(), ..session })
    }

    /// The only kind of session that keeps a `trace` and follows redirects. It sends no credential.
    pub fn anonymous(client: &net::Client, url: Url, trace: Trace) -> Self {
        Self::http(client, url, HeaderMap::new(), trace)
    }

    fn http(client: &net::Client, url: Url, headers: HeaderMap, trace: Trace) -> Self {
        let turns = client.turns(&url, Lane::Calls);
        let wire = Wire::Streamable(Arc::new(Http::new(client, url, headers, trace)));
        Self { turns, ..Self::over(client, wire) }
    }

    /// A package whose hash cannot be compared starts only from its launcher's cache.
    async fn start(
        client: &net::Client,
        mut launch: Launch,
        pinned: Option<Pinned>,
    ) -> Result<Self, Failure> {
        let mut unconfirmed = None;
        if let Some(pinned) = pinned {
            let confirming = pinned.confirm(client.guard(), client.timeout() / 3);
            let preparing = pinned.prepare(&mut launch, jiff::Timestamp::now());
            unconfirmed = Box::pin(futures::future::join(confirming, preparing)).await.0.err();
            match &unconfirmed {
                Some(Unanswered::Absent(why)) => {
                    let fix = "`catalog upgrade SLUG --to VERSION` pins a release that you trust";
                    return Err(Failure::Crashed(format!(
                        "it was not started, since {why}; {fix}"
                    )));
                }
                Some(why) => {
                    let offline = pinned.offline_variables().ok_or_else(|| {
                        Failure::Crashed(format!(
                            "it was not started, since its hash could not be compared: {why}"
                        ))
                    })?;
                    offline.iter().for_each(|&(name, value)| launch.set(name, value.into()));
                }
                None => {}
            }
        }
        let (inbox, mut tasks) = (Arc::default(), JoinSet::new());
        let pipe = stdio::start(&launch, &inbox, client.budget().claim(), &mut tasks)?;
        Ok(Self { inbox, tasks, unconfirmed, ..Self::over(client, Wire::Stdio(pipe)) })
    }

    fn over(client: &net::Client, wire: Wire) -> Self {
        Self {
            wire,
            inbox: Arc::default(),
            redactor: RwLock::default(),
            timeout: client.timeout(),
            budget: client.budget().clone(),
            turns: Arc::new(Semaphore::new(1)),
            running_calls: Arc::default(),
            next_id: AtomicU64::new(1),
            tasks: JoinSet::new(),
            era: None,
            instructions: None,
            offers: Offers { tools: true, resources: true },
            unconfirmed: None,
        }
    }

    pub async fn open(client: &net::Client, endpoint: Endpoint) -> Result<Self, Failure> {
        let mut session = Self::new(client, endpoint).await?;
        session.negotiate().await?;
        Ok(session)
    }

    /// Lets the server ask for roots. It must come before [`negotiate`](Self::negotiate).
    pub fn offer_roots(&self, source: Arc<RootSource>) {
        let _ = self.inbox.roots.set(source);
    }

    /// Tells the server to ask for its roots again. One without sessions asks at each call.
    pub fn announce_roots(&self) {
        if self.era != Some(Era::Stateless) {
            self.inbox.announce_roots(self.wire.clone());
        }
    }

    /// Knows the credentials that this session sends.
    pub fn redactor(&self) -> Redactor {
        self.redactor.read().expect("nothing panics under this lock").clone()
    }

    /// Goes on with the same session under a renewed token.
    pub fn reauthorize(&self, endpoint: Endpoint) {
        *self.redactor.write().expect("nothing panics under this lock") =
            Redactor::new(&endpoint.secrets);
        if let (Wire::Streamable(http) | Wire::Legacy(http), Transport::Http { headers, .. }) =
            (&self.wire, endpoint.transport)
        {
            http.replace_headers(headers);
        }
    }

    fn capabilities(&self) -> Value {
        match (self.inbox.roots.get(), &self.era) {
            (None, _) => json!({}),
            (Some(_), Some(Era::Stateless)) => json!({"roots": {}}),
            (Some(_), _) => json!({"roots": {"listChanged": true}}),
        }
    }

    fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Sends a request that has no effect, and returns its result.
    async fn request(&self, method: &'static str, params: Object<'_>) -> Result<Raw, Failure> {
        self.round_trip(self.outgoing(self.next_id(), method, params, Object::default())).await
    }

    fn outgoing(
        &self,
        id: u64,
        method: &'static str,
        mut params: Object,
        mut meta: Object,
    ) -> Outgoing {
        let mut headers = HeaderMap::new();
        if self.era == Some(Era::Stateless) || method == negotiation::DISCOVER {
            meta.set(VERSION_KEY, json::raw(&STATELESS_VERSION));
            meta.set(CAPABILITIES_KEY, json::raw(&self.capabilities()));
            meta.set(CLIENT_KEY, json::raw(&client_info()));
            headers = headers::stateless(method);
        }
        if !meta.is_empty() {
            params.set("_meta", json::raw(&meta));
        }
        let text = message::request(id, method, &params);
        let is_starting = self.era.is_none() && matches!(self.wire, Wire::Stdio(_));
        let timeout = self.timeout * if is_starting { START_TIMEOUTS } else { 1 };
        Outgoing { id, method, text, headers, timeout, turn: None }
    }

    async fn round_trip(&self, outgoing: Outgoing) -> Result<Raw, Failure> {
        let (id, is_call) = (outgoing.id, outgoing.turn.is_some());
        let answer = match &self.wire {
            // The futures of HTTP are large, and unboxed would slow a stdio server's calls.
            Wire::Streamable(http) => Box::pin(http.round_trip(outgoing, &self.inbox)).await,
            wire => {
                let sending = wire.deliver(outgoing.text, outgoing.method, outgoing.turn);
                self.inbox.round_trip(id, sending, outgoing.timeout).await
            }
        };
        if is_call && answer.as_ref().is_err_and(Failure::is_timeout) {
            self.cancel(id);
        }
        if let (Wire::Stdio(pipe), Err(failure), false) = (&self.wire, &answer, is_call)
            && failure.rejection().is_none()
            && (self.has_ended() || (self.era.is_none() && failure.is_timeout()))
        {
            return Err(pipe.crash(&self.redactor()).await);
        }
        answer.map(|result| self.redacted(result)).map_err(|failure| self.scrubbed(failure))
    }

    fn redacted(&self, json: Raw) -> Raw {
        match self.redactor().redact_json(json.get()) {
            Cow::Borrowed(_) => json,
            Cow::Owned(text) => RawValue::from_string(text).expect("only strings were changed"),
        }
    }

    fn scrubbed(&self, mut failure: Failure) -> Failure {
        failure.redact(&self.redactor());
        failure
    }

    /// Starts listening for the server's announcements, where they need a stream of their own.
    pub fn subscribe(&mut self) {
        let Wire::Streamable(http) = self.wire.clone() else { return };
        let listen = (self.era == Some(Era::Stateless)).then(|| {
            let mut params = Object::default();
            params.set("notifications", json::raw(&json!({"toolsListChanged": true})));
            self.outgoing(self.next_id(), "subscriptions/listen", params, Object::default())
        });
        let (inbox, wire) = (self.inbox.clone(), self.wire.clone());
        self.tasks.spawn(async move {
            while let Some(events) = http.open_announcements(listen.as_ref()).await {
                inbox.follow(events, &wire).await;
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        });
    }

    /// Counts the server's announcements that its tools have changed.
    pub fn tool_announcements(&self) -> u64 {
        self.inbox.announcements.load(Ordering::Relaxed)
    }

    /// Whether the process or stream that would answer has ended.
    pub fn has_ended(&self) -> bool {
        self.inbox.is_closed()
    }

    /// Whether `failure` says that the server no longer knows this session. The specification
    /// asks for 404, and many servers answer 400.
    pub fn is_forgotten(&self, failure: &Failure) -> bool {
        matches!(&self.wire, Wire::Streamable(http) if http.has_session())
            && matches!(failure.status(), Some(400 | 404))
            && failure.rpc_code() != Some(message::INVALID_PARAMS)
    }

    /// Whether the server may keep anything for this session that a new one would lack.
    pub fn may_hold_state(&self) -> bool {
        !matches!(&self.wire, Wire::Streamable(http) if !http.has_session())
    }

    /// The server's URL, after any redirect.
    pub fn url(&self) -> Option<Url> {
        match &self.wire {
            Wire::Streamable(http) | Wire::Legacy(http) => Some(http.url()),
            Wire::Stdio(_) => None,
        }
    }

    /// Tells the server that the session is over.
    pub async fn close(&self) {
        match &self.wire {
            Wire::Streamable(http) => http.close().await,
            Wire::Stdio(pipe) => pipe.close().await,
            Wire::Legacy(_) => {}
        }
    }
}

fn client_info() -> Value {
    json!({"name": "catalog", "version": env!("CARGO_PKG_VERSION")})
}

fn lists(versions: &Value, version: &str) -> bool {
    versions.as_array().is_some_and(|versions| versions.iter().any(|v| v == version))
}
