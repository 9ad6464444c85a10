//! An MCP client for all three protocol eras. It keeps JSON raw, and never repeats a call.

mod call;
mod failure;
mod http;
mod inbox;
mod listing;
mod negotiation;
mod stdio;
mod trace;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use url::Url;

pub use call::{Call, OnProgress};
pub use failure::{Failure, Rejection};
pub use listing::Incomplete;
pub use trace::Trace;

use crate::access::{Endpoint, Transport};
use crate::net;
use crate::secrets::Redactor;
use http::Http;
use inbox::Inbox;

const STATELESS_VERSION: &str = "2026-07-28";
const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// The most bytes in one message.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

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
    /// Sends a message and waits for no answer to it.
    async fn deliver(&self, message: &Value) -> Result<(), Failure> {
        match self {
            Self::Streamable(http) | Self::Legacy(http) => http.deliver(message).await,
            Self::Stdio(pipe) => pipe.deliver(message).await,
        }
    }
}

/// What differs between one request and the next.
#[derive(Default)]
pub struct Extras {
    pub headers: HeaderMap,
    pub timeout: Option<Duration>,
}

pub struct Session {
    wire: Wire,
    inbox: Arc<Inbox>,
    /// Knows the credentials that this session sends.
    pub redactor: Redactor,
    timeout: Duration,
    next_id: AtomicU64,
    /// Readers of long streams, which end with the session.
    readers: JoinSet<()>,
    /// Known as soon as the server has shown that it speaks MCP.
    pub era: Option<Era>,
    pub instructions: Option<String>,
    offers_tools: bool,
}

impl Session {
    /// A session that has said nothing yet. A stdio server is started here.
    pub fn new(client: &net::Client, endpoint: Endpoint, trace: Trace) -> Result<Self, Failure> {
        let (inbox, mut readers) = (Arc::new(Inbox::default()), JoinSet::new());
        let wire = match endpoint.transport {
            Transport::Http { url, headers } => {
                let anonymous = endpoint.secrets.is_empty();
                Wire::Streamable(Arc::new(Http::new(client, url, headers, anonymous, trace)))
            }
            Transport::Stdio(launch) => Wire::Stdio(stdio::start(&launch, &inbox, &mut readers)?),
        };
        Ok(Self {
            wire,
            inbox,
            redactor: Redactor::new(&endpoint.secrets),
            timeout: client.timeout(),
            next_id: AtomicU64::new(1),
            readers,
            era: None,
            instructions: None,
            offers_tools: true,
        })
    }

    pub async fn open(client: &net::Client, endpoint: Endpoint) -> Result<Self, Failure> {
        let mut session = Self::new(client, endpoint, Trace::default())?;
        session.negotiate().await?;
        Ok(session)
    }

    /// Sends one request, once, and returns its result.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        extras: Extras,
    ) -> Result<Value, Failure> {
        self.exchange(method, params, self.era == Some(Era::Stateless), extras).await
    }

    fn message(&self, method: &str, mut params: Value, stateless: bool) -> (u64, Value) {
        if stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut message = json!({"jsonrpc": "2.0", "id": id, "method": method});
        message["params"] = params;
        (id, message)
    }

    async fn exchange(
        &self,
        method: &str,
        params: Value,
        stateless: bool,
        mut extras: Extras,
    ) -> Result<Value, Failure> {
        let (id, message) = self.message(method, params, stateless);
        if stateless {
            extras.headers.extend(http::stateless_headers(method));
        }
        self.round_trip(id, &message, extras).await
    }

    async fn round_trip(&self, id: u64, message: &Value, extras: Extras) -> Result<Value, Failure> {
        let answer = match &self.wire {
            Wire::Streamable(http) => http.round_trip(message, extras, &self.inbox).await,
            wire => {
                let timeout = extras.timeout.unwrap_or(self.timeout);
                self.inbox.round_trip(id, wire.deliver(message), timeout).await
            }
        };
        answer.map(|result| self.without_secrets(result)).map_err(|failure| self.scrubbed(failure))
    }

    fn without_secrets(&self, mut value: Value) -> Value {
        self.redactor.redact_value(&mut value);
        value
    }

    fn scrubbed(&self, mut failure: Failure) -> Failure {
        failure.redact(&self.redactor);
        failure
    }

    /// Starts listening for the server's announcements, where they need a stream of their own.
    pub fn subscribe(&mut self) {
        let Wire::Streamable(http) = self.wire.clone() else { return };
        let filter = json!({"notifications": {"toolsListChanged": true}});
        let listen = (self.era == Some(Era::Stateless))
            .then(|| self.message("subscriptions/listen", filter, true).1);
        let (inbox, wire) = (self.inbox.clone(), self.wire.clone());
        self.readers.spawn(async move {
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
