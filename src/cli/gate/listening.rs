//! The flags of a gate that serves over HTTP, and its start.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::uri::Authority;
use reqwest::header::HeaderName;
use url::Url;

use super::{seconds, told_to_stop};
use crate::cli::{Context, Exit};
use crate::gate::Gate;
use crate::gate::http::{self, Admission, Issuer, KeySource, Verifier};
use crate::net::{self, Client};

#[derive(clap::Args)]
#[command(next_help_heading = "Over HTTP")]
pub struct Listening {
    /// Serve /mcp and /healthz at this address, such as 127.0.0.1:8080
    #[arg(long = "listen", value_name = "ADDR")]
    pub address: Option<SocketAddr>,
    /// The keys that sign callers' tokens
    #[arg(long, value_name = "URL|FILE", value_parser = key_source)]
    #[arg(requires_all = ["address", "issuer", "audience"])]
    jwks: Option<KeySource>,
    /// The `iss` that a token must have
    #[arg(long, requires = "jwks")]
    issuer: Option<String>,
    /// The `aud` that a token must have
    #[arg(long, requires = "jwks")]
    audience: Option<String>,
    /// Where the token is, such as Cf-Access-Jwt-Assertion
    #[arg(long, value_name = "NAME", default_value = "authorization", requires = "jwks")]
    token_header: HeaderName,
    /// The claim that names the user
    #[arg(long, value_name = "NAME", default_value = "sub", requires = "jwks")]
    user_claim: String,
    /// How often the keys are read again, and so how long a withdrawn one still works
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    #[arg(requires = "jwks")]
    jwks_refresh: Duration,
    /// Take every caller for the local user; only on loopback
    #[arg(long, requires = "address", conflicts_with = "jwks")]
    insecure_no_auth: bool,
    /// Use the environment's credential for every user
    #[arg(long, requires = "address")]
    shared_key: bool,
    /// A name under which clients reach the gate; any other `Host` is refused
    #[arg(long = "public-host", value_name = "HOST", requires = "jwks")]
    public_hosts: Vec<Authority>,
    /// A web origin that may call; any other `Origin` is refused
    #[arg(long = "allow-origin", value_name = "ORIGIN", requires = "address")]
    origins: Vec<Url>,
    /// The requests that one user may make in a minute
    #[arg(long, value_name = "N", default_value = "12000", requires = "address")]
    rate_limit: NonZeroU32,
}

fn key_source(text: &str) -> Result<KeySource, url::ParseError> {
    match text.contains("://") {
        true => text.parse().map(KeySource::Url),
        false => Ok(KeySource::File(text.into())),
    }
}

impl Listening {
    pub fn validate(&self) -> Result<()> {
        let Some(address) = self.address else { return Ok(()) };
        ensure!(
            self.jwks.is_some() || self.insecure_no_auth,
            "`--listen` needs `--jwks`, `--issuer` and `--audience`; on loopback, `--insecure-no-auth` does without"
        );
        ensure!(
            self.jwks.is_some() || address.ip().is_loopback(),
            "`--insecure-no-auth` is only for a loopback address, and {address} is none"
        );
        Ok(())
    }

    pub fn may_share_credentials(&self) -> bool {
        self.address.is_none() || self.shared_key
    }

    fn issuer(&self) -> Option<Issuer> {
        Some(Issuer {
            name: self.issuer.clone()?,
            audience: self.audience.clone()?,
            keys: self.jwks.clone()?,
            key_lifetime: self.jwks_refresh,
            header: self.token_header.clone(),
            user_claim: self.user_claim.clone(),
        })
    }

    pub fn serve(
        self,
        context: &Context,
        address: SocketAddr,
        gate: Arc<Gate>,
        client: Client,
    ) -> Result<()> {
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(async {
            let verifier = match self.insecure_no_auth {
                true => None,
                false => Some(self.verifier(client).await?),
            };
            let admission = Admission {
                verifier,
                hosts: self.public_hosts,
                origins: self.origins,
                requests_per_minute: self.rate_limit,
            };
            let (listener, stop) = (http::bind(address)?, told_to_stop()?);
            context.out.note(format!("Listening on http://{}/mcp", listener.local_addr()?));
            http::serve(gate, listener, admission, stop).await
        });
        runtime.shutdown_background();
        served
    }

    async fn verifier(&self, client: Client) -> Result<Verifier> {
        let issuer = self.issuer().expect("`validate` and clap require all three flags");
        let verifier = Verifier::new(issuer, client).await.map_err(|error| {
            match error.downcast_ref().is_some_and(net::Error::is_outage) {
                true => Exit::Inconclusive.because(format!("{error:#}")),
                false => error,
            }
        })?;
        ensure!(verifier.has_keys(), "`--jwks` has no RSA, EC or Ed25519 signing key");
        Ok(verifier)
    }
}
