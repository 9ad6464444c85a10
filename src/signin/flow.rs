//! One sign-in, from a last look at the server to the tokens.

use anyhow::{Result, bail, ensure};
use url::Url;

use super::client::{self, Candidates};
use super::exchange::{Exchange, Proof, resource};
use super::{Answer, Binding, Challenge, Failure, Granted, random_word};
use crate::access::Variable;
use crate::finding::Code;
use crate::model::{Issuer, Method, Ownership};
use crate::net::Client;
use crate::oauth::{Abilities, Documents};
use crate::observe::{self, Probe};
use crate::review::{MethodStatus, sign_in_changes};
use crate::store::MethodEntry;
use crate::text;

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

impl ClientChoice {
    /// The client that `id` names; without one, a client is registered.
    pub fn of(method: MethodEntry, id: Option<String>, secret: Option<String>) -> Result<Self> {
        let Some(id) = id else { return Ok(Self::Dynamic) };
        if let Some(url) = Url::parse(&id).ok().filter(|url| url.scheme() == "https") {
            ensure!(url.path() != "/", "a URL as a client's ID needs a path, such as /client.json");
            return Ok(Self::Document(id));
        }
        ensure!(
            secret.is_some() || method.oauth_client_secret_required != Some(true),
            "{method} needs the client's secret; set {} or {}",
            Variable::ClientSecret,
            Variable::ClientSecret.name_for(method.slug(), &method.key),
        );
        Ok(Self::Registered { id, secret })
    }
}

/// Where the issuer sends the browser back to.
pub struct Redirect {
    pub uri: String,
    /// What to try when an issuer will not have this address.
    pub advice: Option<&'static str>,
}

/// A server that was just seen to need the sign-in that its review accepted.
pub struct Confirmed<'a> {
    status: &'a MethodStatus<'a>,
    /// Absent when the endpoints are only pinned.
    issuer: Option<Issuer>,
    abilities: Abilities,
    exchange: Exchange,
}

/// A sign-in by authorization code that awaits the user.
pub struct Attempt {
    /// Where the user has to go.
    pub url: Url,
    pub challenge: Challenge,
    abilities: Abilities,
    exchange: Exchange,
    clients: Candidates,
}

impl<'a> Confirmed<'a> {
    pub async fn probe(
        http: &Client,
        status: &'a MethodStatus<'a>,
        binding: &Binding,
        server: &Url,
    ) -> Result<Self> {
        let reviewed = binding.authority()?.issuer.as_deref();
        let probe = observe::probe(&Documents::new(http.clone()), server, reviewed).await?;
        confirm(status, &probe)?;
        let resource = resource(&status.method, probe.sign_in.as_ref().ok(), server);
        let issuer = probe.sign_in.ok().and_then(|sign_in| sign_in.issuer);
        let exchange = Exchange { http: http.clone(), binding: binding.clone(), resource };
        Ok(Self { status, issuer, abilities: probe.abilities, exchange })
    }

    fn client(&self, id: &str, secret: Option<&str>) -> Candidates {
        Candidates::of(id, secret).preferring(&self.abilities.client_authentication)
    }

    /// Signs in as the client itself, with no user and no browser.
    pub async fn sign_in_as_client(&self, id: &str, secret: &str) -> Result<Granted> {
        ensure!(
            !self.abilities.lacks_client_credentials,
            "the issuer does not list `client_credentials` among its grants; sign in with a \
             browser, without `--client-credentials`"
        );
        Ok(self.exchange.redeem(&self.client(id, Some(secret)), Proof::ClientCredentials).await?)
    }

    /// Prepares a request for exactly the reviewed scopes, with a fresh state and PKCE challenge.
    pub async fn ask_user(self, choice: ClientChoice, redirect: Redirect) -> Result<Attempt> {
        // The browser goes here, but only where we would go ourselves.
        let Exchange { http, binding, resource } = &self.exchange;
        let endpoint = &binding.authority()?.authorization_endpoint;
        let endpoint = (http.guard().parse(endpoint))
            .map_err(|refusal| Failure::Refused(format!("{endpoint}: {refusal}")))?;
        let clients = self.identify(choice, &redirect).await?;
        let (method, redirect_uri) = (self.status.method.declared, redirect.uri);
        let challenge = Challenge { redirect_uri, state: random_word(), verifier: random_word() };
        let mut url = challenge.url(&endpoint, clients.id(), method.scopes())?;
        (url.query_pairs_mut())
            .extend_pairs(resource.iter().map(|resource| ("resource", resource)))
            .extend_pairs(further_parameters(method));
        Ok(Attempt { url, challenge, abilities: self.abilities, exchange: self.exchange, clients })
    }

    async fn identify(&self, choice: ClientChoice, redirect: &Redirect) -> Result<Candidates> {
        Ok(match choice {
            ClientChoice::Registered { id, secret } => self.client(&id, secret.as_deref()),
            ClientChoice::Document(id) => {
                ensure!(
                    self.issuer.as_ref().is_some_and(|issuer| issuer.cimd),
                    "the issuer does not take a URL as a client's ID: it does not advertise \
                     client ID metadata documents (CIMD)"
                );
                self.client(&id, None)
            }
            ClientChoice::Dynamic => {
                let endpoint = registration_endpoint(self.status, self.issuer.as_ref())?;
                let (uri, scopes) = (&redirect.uri, self.status.method.scopes());
                let registered =
                    client::register(&self.exchange.http, endpoint, &self.abilities, uri, scopes)
                        .await;
                match (registered, redirect.advice) {
                    (Err(failure), Some(advice)) if !matches!(failure, Failure::Outage(_)) => {
                        bail!("no client was registered: {failure}; {advice}")
                    }
                    (registered, _) => registered?,
                }
            }
        })
    }
}

impl Attempt {
    pub fn binding(&self) -> &Binding {
        &self.exchange.binding
    }

    /// Redeems the `answer` that repeats this attempt's state.
    pub async fn conclude(&self, answer: &Answer) -> Result<Granted> {
        self.check_issuer(answer.issuer())?;
        Ok(self
            .exchange
            .redeem(&self.clients, Proof::Code(answer.code()?, &self.challenge))
            .await?)
    }

    /// RFC 9207: an answer that names another issuer is a mix-up, and nothing in it is believed.
    fn check_issuer(&self, named: Option<&str>) -> Result<(), Failure> {
        let authority = self.binding().authority()?;
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let is_expected = |named: &str| match &authority.issuer {
            Some(issuer) => issuer == named,
            None => origin(named) == origin(&authority.authorization_endpoint),
        };
        let expected = authority.issuer.as_ref().unwrap_or(&authority.authorization_endpoint);
        let problem = match named {
            Some(named) if !is_expected(named) => format!("names `{}`", text::shorten(named, 200)),
            None if self.abilities.promises_iss => "lacks the promised `iss`".to_owned(),
            _ => return Ok(()),
        };
        Err(Failure::Unreviewed(format!("the answer should come from {expected}, and {problem}")))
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

/// Whether a sign-in can do without a client that somebody has registered.
pub fn can_register(status: &MethodStatus) -> bool {
    status.method.is_owned(Ownership::Dcr) && accepted_registration(status).is_some()
}

fn accepted_registration<'a>(status: &'a MethodStatus) -> Option<&'a str> {
    status.accepted_sign_in()?.issuer.as_ref()?.registration_endpoint.as_deref()
}

fn registration_endpoint<'a>(status: &MethodStatus, live: Option<&'a Issuer>) -> Result<&'a str> {
    let (accepted, registers) =
        (accepted_registration(status), status.method.is_owned(Ownership::Dcr));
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
