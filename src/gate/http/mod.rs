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
pub use pages::SignIn;
pub use permission::{Permissions, Rule, SelfApproval};
pub use rate::Rate;
pub use routes::Routes;
pub use sites::Sites;

use super::{Event, Gate, PARTING_TIME};
use crate::store::paths;
use sessions::Sessions;

pub struct Server {
    pub gate: Arc<Gate>,
    pub routes: Routes,
    /// `None` lets everyone in as the local user.
    pub verifier: Option<Verifier>,
    pub permissions: Permissions,
    pub sites: Sites,
    pub rate: Rate,
    pub sessions: Sessions,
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
    /// Serves until `stop` comes, and lets running calls finish. The pages need a `sign_in`.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        sign_in: Option<SignIn>,
        metrics: Option<(TcpListener, Arc<Metrics>)>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let url = &format!("http://{}{}", listener.local_addr()?, self.routes.pattern());
        self.gate.report(&Event::Listening { url });
        if let Some((listener, metrics)) = metrics {
            let url = &format!("http://{}/metrics", listener.local_addr()?);
            self.gate.report(&Event::ServingMetrics { url });
            tokio::spawn(axum::serve(listener, metrics.router(self.clone())).into_future());
        }
        self.gate.start();

        let health = Router::new().route("/healthz", get(health)).with_state(self.clone());
        let router = health.merge(endpoint::router(self.clone()));
        let pages = sign_in.map(|sign_in| pages::router(self.clone(), sign_in));
        let router = router.merge(pages.unwrap_or_default());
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
    let problem = match &server.routes.only {
        Some(name) => {
            let is_open = server.routes.find(name).is_some_and(|route| route.policy().is_ok());
            (!is_open).then_some("the review does not hold\n")
        }
        None => (!server.gate.settings.store.has(paths::CONFIG)).then_some("the catalog is gone\n"),
    };
    problem.map_or((StatusCode::OK, "ok\n"), |why| (StatusCode::SERVICE_UNAVAILABLE, why))
}
