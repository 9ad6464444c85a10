//! The flags of a gate that serves over HTTP, and its start.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use axum::http::uri::Authority;
use url::Url;

use super::admission::Callers;
use super::told_to_stop;
use crate::cli::context::variable;
use crate::cli::{Context, Exit};
use crate::gate::http::{self, Metrics, Rate, Routes, Server, Sites};
use crate::gate::{Gate, MethodName, Portal, Settings};
use crate::net::{self, Client};
use crate::oauth::Unreachable;
use crate::signin::StateKey;

/// A webhook's address is often all that it takes to post to it, so it is not a flag.
const WEBHOOK: &str = "CATALOG_WEBHOOK_URL";

#[derive(clap::Args)]
#[command(next_help_heading = "Over HTTP")]
pub struct Listening {
    /// Serve HTTP at this address, such as 127.0.0.1:8080
    #[arg(long = "listen", value_name = "ADDR")]
    pub address: Option<SocketAddr>,
    /// A name under which clients reach the gate over HTTPS; any other `Host` is refused
    #[arg(long = "public-host", value_name = "HOST", value_parser = host, requires = "issuer")]
    public_hosts: Vec<Authority>,
    /// A web origin that may call; any other `Origin` is refused
    #[arg(long = "allow-origin", value_name = "ORIGIN", value_parser = origin, requires = "address")]
    origins: Vec<Url>,
    /// Use the environment's credential for every user
    #[arg(long, requires = "address")]
    pub shared_key: bool,
    /// The requests that one user may make in a minute
    #[arg(long, value_name = "N", default_value = "12000", requires = "address")]
    rate_limit: NonZeroU32,
    /// Serve /metrics for Prometheus at this other address, which callers should not reach
    #[arg(long, value_name = "ADDR", requires = "address")]
    metrics: Option<SocketAddr>,
    /// Take every caller for the local user; only on loopback
    #[arg(long, requires = "address", conflicts_with_all = ["Callers", "public_hosts"])]
    insecure_no_auth: bool,
    #[command(flatten)]
    callers: Callers,
}

fn host(text: &str) -> Result<Authority, &'static str> {
    text.parse().map_err(|_| "give only a host, such as gate.example.com, with no scheme or path")
}

fn origin(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| url.origin().is_tuple() && !text.contains('*'));
    url.ok_or("give one page's origin, such as https://app.example.com; there is no wildcard")
}

impl Listening {
    pub fn validate(&self) -> Result<()> {
        let Some(address) = self.address else { return Ok(()) };
        ensure!(
            self.callers.issuer.is_some() || self.insecure_no_auth,
            "`--listen` needs the `--issuer` of callers' tokens, perhaps with `--jwks` and `--audience`; on loopback, `--insecure-no-auth` does without"
        );
        ensure!(
            !self.insecure_no_auth || address.ip().is_loopback(),
            "`--insecure-no-auth` is only for a loopback address, and {address} is none"
        );
        Ok(())
    }

    /// Serves the `only` method, or without one the whole catalog.
    pub fn serve(
        self,
        context: &Context,
        address: SocketAddr,
        settings: Settings,
        only: Option<MethodName>,
    ) -> Result<()> {
        let client = context.client()?;
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(self.listen(client, address, settings, only));
        runtime.shutdown_background();
        served.map_err(|error| {
            let is_outage = error.downcast_ref().is_some_and(net::Error::is_outage);
            match is_outage || error.is::<Unreachable>() {
                true => Exit::Inconclusive.because(format!("{error:#}")),
                false => error,
            }
        })
    }

    async fn listen(
        self,
        client: Client,
        address: SocketAddr,
        mut settings: Settings,
        only: Option<MethodName>,
    ) -> Result<()> {
        let permissions = self.callers.permissions(&settings.store)?;
        let listener = http::bind(address)?;
        let sites = Sites::new(listener.local_addr()?, self.public_hosts, &self.origins);
        settings.portal = portal(&self.callers, &settings, &sites, &client)?;
        // The answer to a prompt comes with the agent's own token, which must approve nothing.
        settings.prompts &= settings.portal.is_none();
        let metrics = self.metrics.map(http::bind).transpose()?;
        let metrics = metrics.map(|listener| (listener, Arc::new(Metrics::default())));
        if let Some((_, metrics)) = &metrics {
            let (metrics, log) = (metrics.clone(), settings.report);
            settings.report = Box::new(move |event| {
                metrics.count(event);
                log(event);
            });
        }

        let gate = Gate::new(client.clone(), settings)?;
        let routes = Routes::new(&gate, only)?;
        let sign_in = self.callers.sign_in(&client, &sites, &permissions).await?;
        let verifier = self.callers.verifier(&gate, &sites).await?;
        let (rate, sessions) = (Rate::new(self.rate_limit), Default::default());
        let server = Server { gate, routes, verifier, permissions, sites, rate, sessions };
        Arc::new(server).serve(listener, sign_in, metrics, told_to_stop()?).await
    }
}

fn portal(
    callers: &Callers,
    settings: &Settings,
    sites: &Sites,
    client: &Client,
) -> Result<Option<Portal>> {
    let webhook = variable(WEBHOOK).map(|url| client.guard().parse(&url)).transpose();
    let webhook = webhook.with_context(|| format!("{WEBHOOK} cannot be used"))?;
    if !callers.have_pages() {
        ensure!(
            webhook.is_none(),
            "{WEBHOOK} announces links to the Approvals page, which needs `--page-client-id` or `--page-audience`"
        );
        return Ok(None);
    }
    ensure!(
        settings.vault.encrypts(),
        "users' credentials are stored only encrypted; set {}, for example to the output of `openssl rand -base64 32`",
        StateKey::VARIABLE
    );
    Ok(Some(Portal { origin: sites.home(), webhook }))
}
