//! One sign-in, from a last look at the server to the tokens.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use oauth2::basic::BasicClient;
use oauth2::{
    AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
};
use url::Url;

use super::binding::{Authority, without_parameters};
use super::callback::Parameters;
use super::client::{self, Candidates};
use super::exchange::{Exchange, Proof, resource};
use super::{Binding, Callback, Failure, Granted, error_in_words};
use crate::finding::Code;
use crate::model::{Issuer, Method, Ownership};
use crate::net::Client;
use crate::oauth::{Abilities, Documents};
use crate::observe::{self, Probe};
use crate::review::{MethodStatus, sign_in_changes};
use crate::text;

/// What an authorization endpoint's own query may not settle for us.
const OUR_PARAMETERS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

/// Who we are to be to the issuer. It has no `Debug`, since it holds a secret.
pub enum ClientChoice {
    /// A client that is registered on the spot.
    Dynamic,
    /// The URL of a client ID metadata document.
    Document(String),
    Registered {
        id: String,
        secret: Option<String>,
    },
}

/// A server that was just seen to need the sign-in that its review accepted.
pub struct Confirmed<'a> {
    http: &'a Client,
    status: &'a MethodStatus<'a>,
    binding: &'a Binding,
    /// Absent when the endpoints are only pinned.
    issuer: Option<Issuer>,
    abilities: Abilities,
    resource: Option<String>,
}

/// A sign-in by authorization code that awaits the user.
pub struct Attempt<'a> {
    /// Where the user has to go.
    pub url: Url,
    server: Confirmed<'a>,
    callback: Callback,
    clients: Candidates,
    state: CsrfToken,
    verifier: PkceCodeVerifier,
}

impl<'a> Confirmed<'a> {
    pub async fn probe(
        http: &'a Client,
        status: &'a MethodStatus<'a>,
        binding: &'a Binding,
        server: &Url,
    ) -> Result<Self> {
        let reviewed = binding.authority()?.issuer.as_deref();
        let probe = observe::probe_again(&Documents::new(http.clone()), server, reviewed).await?;
        confirm(status, &probe)?;
        let resource = resource(&status.method, probe.sign_in.as_ref().ok(), server);
        let issuer = probe.sign_in.ok().and_then(|sign_in| sign_in.issuer);
        Ok(Self { http, status, binding, issuer, abilities: probe.abilities, resource })
    }

    fn exchange(&self) -> Exchange<'_> {
        Exchange { http: self.http, binding: self.binding, resource: self.resource.as_deref() }
    }

    fn confidential(&self, id: &str, secret: &str) -> Candidates {
        Candidates::confidential(id, secret).preferring(&self.abilities.client_authentication)
    }

    /// Signs in as the client itself, with no user and no browser.
    pub async fn sign_in_as_client(&self, id: &str, secret: &str) -> Result<Granted> {
        ensure!(
            !self.abilities.lacks_client_credentials,
            "the issuer does not list `client_credentials` among its grants; sign in with a \
             browser, without `--client-credentials`"
        );
        Ok(self.exchange().first(&self.confidential(id, secret), Proof::ClientCredentials).await?)
    }

    /// Prepares a request for exactly the reviewed scopes, with a fresh state and PKCE challenge.
    pub async fn ask_user(self, choice: ClientChoice, callback: Callback) -> Result<Attempt<'a>> {
        // The browser goes here, but only where we would go ourselves.
        let endpoint = &self.binding.authority()?.authorization_endpoint;
        let endpoint = (self.http.guard().parse(endpoint))
            .map_err(|refusal| Failure::Refused(format!("{endpoint}: {refusal}")))?;
        let clients = self.identify(choice, &callback).await?;
        let method = self.status.method.declared;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (mut url, state) = BasicClient::new(ClientId::new(clients.id().to_owned()))
            .set_auth_uri(AuthUrl::from_url(without_parameters(&endpoint, &OUR_PARAMETERS)))
            .set_redirect_uri(RedirectUrl::new(callback.uri())?)
            .authorize_url(CsrfToken::new_random)
            .add_scopes(method.scopes().iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        (url.query_pairs_mut())
            .extend_pairs(self.resource.iter().map(|resource| ("resource", resource)))
            .extend_pairs(further_parameters(method));
        Ok(Attempt { url, server: self, callback, clients, state, verifier })
    }

    async fn identify(&self, choice: ClientChoice, callback: &Callback) -> Result<Candidates> {
        Ok(match choice {
            ClientChoice::Registered { id, secret: Some(secret) } => {
                self.confidential(&id, &secret)
            }
            ClientChoice::Registered { id, secret: None } => Candidates::public(&id),
            ClientChoice::Document(id) => {
                ensure!(
                    self.issuer.as_ref().is_some_and(|issuer| issuer.cimd),
                    "the issuer does not take a URL as `--client-id`: it does not advertise \
                     client ID metadata documents (CIMD)"
                );
                Candidates::public(&id)
            }
            ClientChoice::Dynamic => {
                let endpoint = registration_endpoint(self.status, self.issuer.as_ref())?;
                let (uri, scopes) = (callback.uri(), self.status.method.scopes());
                let registered =
                    client::register(self.http, endpoint, &self.abilities, &uri, scopes).await;
                match (registered, callback.advice()) {
                    (Err(failure), Some(advice)) if !matches!(failure, Failure::Outage(_)) => {
                        bail!("no client was registered: {failure}; {advice}")
                    }
                    (registered, _) => registered?,
                }
            }
        })
    }
}

impl Attempt<'_> {
    /// Waits for the browser to return, and hands what was granted to `keep`.
    pub async fn finish<T>(
        self,
        patience: Duration,
        keep: impl AsyncFnOnce(Granted) -> Result<T>,
    ) -> Result<T> {
        let Self { server, callback, clients, state, verifier, .. } = self;
        let (authority, redirect_uri) = (server.binding.authority()?, &callback.uri());
        let conclude = async |answer: Parameters| {
            let given = |name| answer.get(name).map(String::as_str).filter(|text| !text.is_empty());
            check_issuer(authority, &server.abilities, answer.get("iss").map(String::as_str))?;
            if let Some(error) = given("error") {
                bail!("the issuer answers {}", error_in_words(error, given("error_description")));
            }
            let (code, verifier) = (given("code").unwrap_or_default(), verifier.secret());
            let proof = Proof::Code { code, verifier, redirect_uri };
            keep(server.exchange().first(&clients, proof).await?).await
        };
        callback.receive(state.secret(), patience, conclude).await
    }
}

/// Fails unless the server still wants the sign-in that the review accepted.
fn confirm(status: &MethodStatus, probe: &Probe) -> Result<(), Failure> {
    let method = status.method;
    let live = match &probe.sign_in {
        Ok(live) => live,
        Err(_) if method.unprobeable.is_some() => return Ok(()),
        Err(why) => return Err(Failure::Outage(format!("{}: {why}", probe.asked))),
    };
    // What was discovered is then another server's, and so would the token be.
    if probe.url != probe.asked {
        return Err(Failure::Unreviewed(format!(
            "{} redirects to {}, and a token follows no redirect; correct the URL, and review it",
            probe.asked, probe.url
        )));
    }
    let changes: Vec<_> = match status.accepted_sign_in() {
        Some(accepted) => (sign_in_changes(method.declared, accepted, live).iter())
            .map(|change| format!("{} {}", change.place(), change.summary()))
            .collect(),
        None => live.issuer.iter().map(|issuer| format!("it now names {}", issuer.id)).collect(),
    };
    let refused_host = probe.deviations.iter().find(|d| d.code == Code::HostRefused);
    match (&live.issuer, refused_host, &probe.uncertainty) {
        _ if changes.is_empty() => Ok(()),
        (None, Some(refusal), _) => Err(Failure::Refused(refusal.message.clone())),
        (None, _, Some(uncertainty)) => Err(Failure::Outage(uncertainty.clone())),
        _ => Err(changed(status, &text::shorten(&changes.join("; "), 600))),
    }
}

fn changed(status: &MethodStatus, how: &str) -> Failure {
    let method = status.method;
    let (refresh, review) = (method.command("refresh"), method.command("review"));
    Failure::Unreviewed(format!(
        "the sign-in of {method} is not the reviewed one: {how}; run `{refresh}`, then `{review}`"
    ))
}

fn registration_endpoint<'a>(status: &MethodStatus, live: Option<&'a Issuer>) -> Result<&'a str> {
    let accepted = status.accepted_sign_in().and_then(|sign_in| sign_in.issuer.as_ref());
    let accepted = accepted.and_then(|issuer| issuer.registration_endpoint.as_deref());
    let registers = status.method.is_owned(Ownership::Dcr);
    match live.and_then(|issuer| issuer.registration_endpoint.as_deref()).filter(|_| registers) {
        Some(endpoint) if Some(endpoint) == accepted => Ok(endpoint),
        Some(endpoint) => Err(changed(status, &format!("clients register at {endpoint}")).into()),
        None if live.is_some_and(|issuer| issuer.cimd) => bail!(
            "{} registers no client; pass `--client-id` with the URL of your client's metadata \
             document, or with the ID of a client that you registered",
            status.method
        ),
        None => bail!(
            "{} needs a client that you registered; pass `--client-id`, with any secret in \
             CATALOG_CLIENT_SECRET",
            status.method
        ),
    }
}

/// What the provider file, and so the review, adds to the authorization request.
fn further_parameters(method: &Method) -> impl Iterator<Item = (&'static str, String)> {
    let given = method.oauth_authorization_params.iter().flat_map(|given| {
        let access_type = given.access_type.map(|word| ("access_type", word.to_string()));
        [access_type, given.prompt.map(|word| ("prompt", word.to_string()))]
    });
    given.flatten()
}

/// RFC 9207: an answer that names another issuer is a mix-up, and nothing in it is believed.
fn check_issuer(
    authority: &Authority,
    abilities: &Abilities,
    named: Option<&str>,
) -> Result<(), Failure> {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let is_expected = |named: &str| match &authority.issuer {
        Some(issuer) => issuer == named,
        None => origin(named) == origin(&authority.authorization_endpoint),
    };
    let expected = authority.issuer.as_ref().unwrap_or(&authority.authorization_endpoint);
    let problem = match named {
        Some(named) if !is_expected(named) => format!("names `{}`", text::shorten(named, 200)),
        None if abilities.promises_iss => "lacks the promised `iss`".to_owned(),
        _ => return Ok(()),
    };
    Err(Failure::Unreviewed(format!("the answer should come from {expected}, and {problem}")))
}
