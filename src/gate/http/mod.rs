//! Serves many users over HTTP. Each request is authenticated and counted before MCP sees it.

mod exchange;
mod headers;
mod identity;
mod rate;
mod sessions;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;

pub use identity::{Issuer, KeySource, Verifier};

use super::{Gate, MAX_REQUEST_BYTES, PARTING_TIME, too_large};
use crate::mcp::headers::SESSION;
use crate::mcp::message::INVALID_REQUEST;
use crate::signin::LOCAL_USER;
use headers::Sites;
use identity::Unverified;
use rate::Rate;
use sessions::{Session, Sessions};

const READING_TIME: Duration = Duration::from_secs(30);

pub struct Admission {
    /// `None` lets everyone in as the local user.
    pub verifier: Option<Verifier>,
    /// The names that `Host` may have, beside those of loopback and the address itself.
    pub hosts: Vec<Authority>,
    /// The web pages that may call; any other `Origin` is refused.
    pub origins: Vec<url::Url>,
    pub requests_per_minute: NonZeroU32,
}

struct Server {
    gate: Arc<Gate>,
    verifier: Option<Verifier>,
    rate: Rate,
    sessions: Sessions,
    sites: Sites,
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
    let server = Server {
        gate: gate.clone(),
        verifier: admission.verifier,
        rate: Rate::new(admission.requests_per_minute),
        sessions: Sessions::default(),
        sites: Sites::new(listener.local_addr()?, admission.hosts, &admission.origins),
    };
    tokio::spawn(gate.clone().keep_log());
    let routes = Router::new().route("/mcp", any(mcp)).route("/healthz", get(health));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let accepting = tokio_util::sync::CancellationToken::new();
    let serving = axum::serve(listener, routes.with_state(Arc::new(server)))
        .with_graceful_shutdown(accepting.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());

    stop.await;
    accepting.cancel();
    gate.stop().await;
    let _ = timeout(PARTING_TIME, serving).await;
    Ok(())
}

async fn health(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    match server.gate.policy.current() {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the review does not hold\n"),
    }
}

async fn mcp(State(server): State<Arc<Server>>, request: Request) -> Result<Response, Rejected> {
    let (parts, body) = request.into_parts();
    let headers = &parts.headers;
    if !server.sites.admit(headers) {
        return Err(Rejected::ForeignSite);
    }
    let user = server.user(headers).await?;
    server.rate.admit(&user, Instant::now()).map_err(Rejected::TooFast)?;
    let id =
        headers.contains_key(SESSION).then(|| headers::only(headers, &SESSION).unwrap_or_default());
    let session = id.as_ref().map(|id| server.sessions.find(id, &user).ok_or(Rejected::NoSession));

    match (parts.method, id.zip(session.transpose()?)) {
        (Method::POST, session) => {
            let media_type = headers::only(headers, &header::CONTENT_TYPE).unwrap_or_default();
            if !media_type.to_ascii_lowercase().starts_with("application/json") {
                return Err(Rejected::NotJson);
            }
            let body = timeout(READING_TIME, axum::body::to_bytes(body, MAX_REQUEST_BYTES)).await;
            let body = body.map_err(|_| Rejected::TooSlow)?.map_err(|_| Rejected::TooLarge)?;
            let session = session.map_or_else(|| Session::new(user), |(_, session)| session);
            Ok(server.post(headers, session, body.into()).await)
        }
        (Method::GET, Some((_, session))) => Ok(server.get(session)),
        (Method::DELETE, Some((id, _))) => {
            server.sessions.close(&id);
            Ok(StatusCode::OK.into_response())
        }
        _ => Err(Rejected::WrongVerb),
    }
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
    #[error("this `Host` or `Origin` may not call; see `--public-host` and `--allow-origin`")]
    ForeignSite,
    #[error("send POST; GET and DELETE need a session")]
    WrongVerb,
    #[error("the request's `Content-Type` must be application/json")]
    NotJson,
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
            Self::ForeignSite => (StatusCode::FORBIDDEN, None),
            Self::WrongVerb => {
                (StatusCode::METHOD_NOT_ALLOWED, Some([(header::ALLOW, "POST".to_owned())]))
            }
            Self::NotJson => (StatusCode::UNSUPPORTED_MEDIA_TYPE, None),
            Self::NoSession => (StatusCode::NOT_FOUND, None),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, None),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, None),
        };
        let error = json!({"code": INVALID_REQUEST, "message": self.to_string()});
        (status, header, Json(json!({"jsonrpc": "2.0", "id": null, "error": error})))
            .into_response()
    }
}
