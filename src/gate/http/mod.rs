//! Serves many users over HTTP: MCP for their agents, and two pages for themselves.
//!
//! `sites` checks where a request comes from, `identity` who sent it, and `permission` what they
//! may do. Only then does `endpoint` or `pages` see it.

mod endpoint;
mod exchange;
mod headers;
mod identity;
mod keys;
mod metrics;
mod pages;
mod permission;
mod rate;
mod rejected;
mod routes;
mod sessions;
mod sites;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use identity::{Audience, Issuer, Verifier};
pub use keys::KeySource;
pub use metrics::Metrics;
pub use pages::{Pages, SignIn};
pub use permission::{Permissions, Rule, SelfApproval};
pub use routes::Routes;
pub use sites::Sites;

use super::{Event, Gate, PARTING_TIME};
use rate::Rate;
use sessions::Sessions;

pub struct Admission {
    /// `None` lets everyone in as the local user.
    pub verifier: Option<Verifier>,
    pub permissions: Permissions,
    pub sites: Sites,
    pub requests_per_minute: NonZeroU32,
}

pub struct Server {
    gate: Arc<Gate>,
    routes: Routes,
    verifier: Option<Verifier>,
    permissions: Permissions,
    sites: Sites,
    rate: Rate,
    sessions: Sessions,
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

impl Server {
    pub fn new(gate: Arc<Gate>, routes: Routes, admission: Admission) -> Arc<Self> {
        let Admission { verifier, permissions, sites, requests_per_minute } = admission;
        let (rate, sessions) = (Rate::new(requests_per_minute), Sessions::default());
        Arc::new(Self { gate, routes, verifier, permissions, sites, rate, sessions })
    }

    /// Serves until `stop` comes, and lets running calls finish.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        pages: Option<Pages>,
        metrics: Option<(TcpListener, Arc<Metrics>)>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let path = self.routes.pattern();
        self.gate
            .report(&Event::Listening { url: &format!("http://{}{path}", listener.local_addr()?) });
        if let Some((listener, metrics)) = metrics {
            let url = &format!("http://{}/metrics", listener.local_addr()?);
            self.gate.report(&Event::ServingMetrics { url });
            tokio::spawn(axum::serve(listener, metrics.router(self.clone())).into_future());
        }
        self.gate.start();

        let health = Router::new().route("/healthz", get(health)).with_state(self.clone());
        let router = health.merge(endpoint::router(self.clone()));
        let router = router.merge(pages.map(Pages::router).unwrap_or_default());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let accepting = CancellationToken::new();
        let serving =
            axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>())
                .with_graceful_shutdown(accepting.clone().cancelled_owned());
        let serving = tokio::spawn(serving.into_future());
        // The operator hears at once of each method that cannot be served.
        let server = self.clone();
        tokio::spawn(async move { server.routes.all() });

        stop.await;
        accepting.cancel();
        self.gate.stop(&self.routes.known()).await;
        let _ = timeout(PARTING_TIME, serving).await;
        Ok(())
    }
}

/// Among many providers, one that is closed is no reason to restart the gate.
async fn health(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    let problem = match server.routes.only() {
        Some(route) => route.policy.current().err().map(|_| "the review does not hold\n"),
        None => (!server.routes.has_catalog()).then_some("the catalog is gone\n"),
    };
    problem.map_or((StatusCode::OK, "ok\n"), |why| (StatusCode::SERVICE_UNAVAILABLE, why))
}
