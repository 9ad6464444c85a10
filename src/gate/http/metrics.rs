//! Counts the gate's events for Prometheus. No label names a user or a tool, so that no caller can
//! make the series many.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use prometheus_client::encoding::prometheus_text::{CONTENT_TYPE, encode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::Server;
use crate::gate::Event;

const SECONDS: [f64; 10] = [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 100.0, 300.0];

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    decisions: Family<Labels, Counter>,
    calls: Family<Labels, Histogram>,
    refusals: Family<Labels, Counter>,
}

fn labels(provider: &str, method: &str, further: Option<(&'static str, String)>) -> Labels {
    let own = [("provider", provider.to_owned()), ("method", method.to_owned())];
    own.into_iter().chain(further).collect()
}

impl Default for Metrics {
    fn default() -> Self {
        let calls = Family::<_, _>::new_with_constructor(|| Histogram::new(SECONDS));
        Self { decisions: Family::default(), calls, refusals: Family::default() }
    }
}

impl Metrics {
    pub fn count(&self, event: &Event) {
        match *event {
            Event::Decided { provider, method, decision, .. } => {
                let decision = Some(("decision", decision.to_string()));
                self.decisions.get_or_create(&labels(provider, method, decision)).inc();
            }
            Event::Concluded { name, outcome, seconds, .. } => {
                let labels =
                    labels(&name.provider, &name.method, Some(("outcome", outcome.to_string())));
                self.calls.get_or_create(&labels).observe(seconds);
            }
            Event::SignInRefused { cause, .. } => {
                self.refusals.get_or_create(&vec![("cause", cause.to_string())]).inc();
            }
            _ => {}
        }
    }

    /// It gets a listener of its own, which callers should not be able to reach.
    pub(super) fn router(self: Arc<Self>, server: Arc<Server>) -> Router {
        let scrape = async move || ([(header::CONTENT_TYPE, CONTENT_TYPE)], self.scrape(&server));
        Router::new().route("/metrics", get(scrape))
    }

    fn scrape(&self, server: &Server) -> String {
        let (open, sessions) = (Family::<Labels, Gauge>::default(), <Gauge>::default());
        for route in server.routes.all() {
            let labels = labels(&route.name.provider, &route.name.method, None);
            open.get_or_create(&labels).set(route.policy().is_ok().into());
        }
        sessions.set(server.sessions.count() as i64);

        let mut all = Registry::with_prefix("catalog_gate");
        all.register("decisions", "Entries of the audit log", self.decisions.clone());
        all.register("call_seconds", "How long the sent calls took", self.calls.clone());
        all.register("sign_ins_refused", "Requests turned away", self.refusals.clone());
        all.register("method_open", "Whether the catalog lets a method be served", open);
        all.register("sessions", "Sessions that clients have open", sessions);
        let mut encoded = String::new();
        encode(&mut encoded, &all).expect("a string takes any text");
        encoded
    }
}
