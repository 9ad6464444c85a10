//! Serves many users over HTTP. Each request is authenticated and counted before MCP sees it.

mod identity;
mod rate;
mod sessions;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;

pub use identity::{Issuer, KeySource, Verifier};

use super::arguments::Ambiguity;
use super::front::{Caller, Front};
use super::{Gate, MAX_REQUEST_BYTES, too_large};
use crate::signin::LOCAL_USER;
use identity::Unverified;
use rate::Rate;
use sessions::Sessions;

const READING_TIME: Duration = Duration::from_secs(30);
/// How long the last answers may take to reach their clients.
const PARTING_TIME: Duration = Duration::from_secs(2);

pub struct Admission {
    /// `None` lets everyone in as the local user.
    pub verifier: Option<Verifier>,
    /// The names that `Host` may have, beside those of loopback and the address itself.
    pub hosts: Vec<String>,
    /// The web pages that may call; any other `Origin` is refused.
    pub origins: Vec<url::Url>,
    pub requests_per_minute: NonZeroU32,
}

struct Server {
    gate: Arc<Gate>,
    verifier: Option<Verifier>,
    rate: Rate,
    sessions: Sessions,
    mcp: StreamableHttpService<Front, LocalSessionManager>,
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(1_024)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Serves until `stop` comes, and lets running calls finish.
pub async fn serve(
    gate: Arc<Gate>,
    listener: TcpListener,
    admission: Admission,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let mut config = StreamableHttpServerConfig::default()
        .with_json_response(true)
        .with_sse_retry(None)
        .with_allowed_origins(admission.origins.iter().map(origin_with_port))
        .enforce_origin_validation();
    config.allowed_hosts.extend(admission.hosts);
    let address = listener.local_addr()?;
    config.allowed_hosts.extend((!address.ip().is_unspecified()).then(|| address.ip().to_string()));
    if address.ip().is_loopback() {
        // Only the gate serves these origins, and it serves no page.
        let own = [format!("http://{address}"), format!("http://localhost:{}", address.port())];
        config.allowed_origins.extend(own);
    }
    let streams = config.cancellation_token.clone();

    let (sessions, shared) = (Sessions::new(), gate.clone());
    let front = move || Ok(Front::new(shared.clone()));
    let server = Server {
        gate: gate.clone(),
        verifier: admission.verifier,
        rate: Rate::new(admission.requests_per_minute),
        mcp: StreamableHttpService::new(front, sessions.manager.clone(), config),
        sessions,
    };
    let routes = Router::new().route("/mcp", any(mcp)).route("/healthz", get(health));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let accepting = tokio_util::sync::CancellationToken::new();
    let serving = axum::serve(listener, routes.with_state(Arc::new(server)))
        .with_graceful_shutdown(accepting.clone().cancelled_owned());
    let mut serving = tokio::spawn(serving.into_future());

    stop.await;
    accepting.cancel();
    gate.stop().await;
    // Streams that only wait for announcements never end by themselves.
    if timeout(PARTING_TIME, &mut serving).await.is_err() {
        streams.cancel();
        let _ = timeout(PARTING_TIME, serving).await;
    }
    Ok(())
}

/// Without its port, an origin would stand for every port of its host.
fn origin_with_port(url: &url::Url) -> String {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
    format!("{}://{host}:{}", url.scheme(), port.unwrap_or_default())
}

async fn health(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    match server.gate.policy.current() {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the review does not hold\n"),
    }
}

async fn mcp(State(server): State<Arc<Server>>, request: Request) -> Result<Response, Rejected> {
    let (mut parts, body) = request.into_parts();
    let user = server.user(&parts.headers).await?;
    server.rate.admit(&user, Instant::now()).map_err(Rejected::TooFast)?;
    if !server.sessions.admit(&parts.headers, &user) {
        return Err(Rejected::NoSession);
    }
    let body = timeout(READING_TIME, axum::body::to_bytes(body, MAX_REQUEST_BYTES)).await;
    let body = body.map_err(|_| Rejected::TooSlow)?.map_err(|_| Rejected::TooLarge)?;

    parts.extensions.insert(Caller { user: user.clone(), ambiguity: Ambiguity::of(&body) });
    let response = server.mcp.handle(Request::from_parts(parts, Body::from(body))).await;
    server.sessions.adopt(response.headers(), user).await;
    Ok(response.into_response())
}

impl Server {
    async fn user(&self, headers: &HeaderMap) -> Result<Arc<str>, Rejected> {
        match &self.verifier {
            Some(verifier) => Ok(verifier.user(headers).await?.into()),
            None => Ok(LOCAL_USER.into()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Rejected {
    #[error(transparent)]
    Unverified(#[from] Unverified),
    #[error("too many requests from this user; try again in {} s", whole_seconds(*.0))]
    TooFast(Duration),
    #[error("there is no such session; open a new one")]
    NoSession,
    #[error("the request did not arrive within {} s", READING_TIME.as_secs())]
    TooSlow,
    #[error("{}", too_large())]
    TooLarge,
}

fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs() + 1
}

impl IntoResponse for Rejected {
    fn into_response(self) -> Response {
        let challenge = |text: &str| Some([(header::WWW_AUTHENTICATE, text.to_owned())]);
        let (status, header) = match self {
            Self::Unverified(Unverified::Missing(_)) => {
                (StatusCode::UNAUTHORIZED, challenge("Bearer"))
            }
            Self::Unverified(Unverified::Invalid(_)) => {
                (StatusCode::UNAUTHORIZED, challenge("Bearer error=\"invalid_token\""))
            }
            Self::Unverified(Unverified::NoKeys) => (StatusCode::SERVICE_UNAVAILABLE, None),
            Self::TooFast(wait) => {
                let retry = [(header::RETRY_AFTER, whole_seconds(wait).to_string())];
                (StatusCode::TOO_MANY_REQUESTS, Some(retry))
            }
            Self::NoSession => (StatusCode::NOT_FOUND, None),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, None),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, None),
        };
        let error = json!({"code": -32600, "message": self.to_string()});
        (status, header, Json(json!({"jsonrpc": "2.0", "id": null, "error": error})))
            .into_response()
    }
}
