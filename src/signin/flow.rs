//! One sign-in by authorization code, from a last look at the server to the tokens.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use url::Url;

use super::binding::{Authority, baseline};
use super::callback::Parameters;
use super::grant::OauthClient;
use super::issuer::Dialogue;
use super::{Binding, Callback, Failure, Grant, error_in_words};
use crate::finding::Code;
use crate::model::{Issuer, Method, Ownership};
use crate::net::Client;
use crate::oauth::Documents;
use crate::observe::{self, Probe};
use crate::review::{MethodStatus, sign_in_changes};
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

pub struct Granted {
    pub grant: Grant,
    pub scopes: BTreeSet<String>,
}

/// A sign-in that awaits the user.
pub struct Attempt {
    /// Where the user has to go.
    pub url: Url,
    callback: Callback,
    dialogue: Dialogue,
    client: OauthClient,
    binding: Binding,
    /// The issuer says that every answer of its has `iss`.
    promises_iss: bool,
}

impl Attempt {
    /// Prepares a sign-in to `server`, once that is seen to need what was reviewed.
    pub async fn begin(
        http: &Client,
        status: &MethodStatus<'_>,
        binding: &Binding,
        server: &Url,
        choice: ClientChoice,
        callback: Callback,
    ) -> Result<Self> {
        let method = status.method.declared;
        let authority = binding.authority.as_ref().context("the method takes a key")?;
        let probe = observe::probe(&Documents::new(http.clone()), server).await?;
        confirm(status, &probe)?;
        let live = probe.sign_in.as_ref().ok();
        let issuer = live.and_then(|sign_in| sign_in.issuer.as_ref());
        let metadata = metadata(&probe, authority);
        let offers = |way: &str| {
            let ways = metadata["token_endpoint_auth_methods_supported"].as_array();
            ways.is_some_and(|ways| ways.iter().any(|offered| offered == way))
        };
        let posts_secret = offers("client_secret_post") && !offers("client_secret_basic");

        let resource = live.and_then(|sign_in| sign_in.resource.clone());
        let resource = resource.unwrap_or_else(|| server.to_string());
        let mut dialogue = Dialogue::open(http, authority, resource).await?;
        let scopes: Vec<_> = method.scopes().iter().map(String::as_str).collect();
        let client = match choice {
            ClientChoice::Registered { id, secret } => OauthClient { id, secret, posts_secret },
            ClientChoice::Document(id) => {
                ensure!(
                    issuer.is_some_and(|issuer| issuer.cimd),
                    "the issuer does not take a URL as `--client-id`: it does not advertise CIMD"
                );
                OauthClient { id, secret: None, posts_secret }
            }
            ClientChoice::Dynamic => {
                let endpoint = registration_endpoint(status, issuer)?;
                dialogue.register(endpoint, &callback.uri(), &scopes, posts_secret).await?
            }
        };
        dialogue.act_as(&client, &callback.uri())?;
        let mut url = dialogue.authorization_url(&scopes).await?;
        url.query_pairs_mut().extend_pairs(further_parameters(method));
        let promises_iss = metadata["authorization_response_iss_parameter_supported"] == true;
        Ok(Self { url, callback, dialogue, client, binding: binding.clone(), promises_iss })
    }

    /// Waits for the browser to return, and hands what was granted to `keep`.
    pub async fn finish<T>(
        self,
        patience: Duration,
        keep: impl AsyncFnOnce(Granted) -> Result<T>,
    ) -> Result<T> {
        let Self { url, callback, dialogue, client, binding, promises_iss } = self;
        let authority = binding.authority.as_ref().context("the method takes a key")?;
        let (_, state) = (url.query_pairs().find(|(name, _)| name == "state"))
            .context("the authorization request has no state")?;
        let conclude = async |answer: Parameters| {
            let given = |name| answer.get(name).map(String::as_str).filter(|text| !text.is_empty());
            check_issuer(authority, promises_iss, answer.get("iss").map(String::as_str))?;
            if let Some(error) = given("error") {
                bail!("the issuer answers {}", error_in_words(error, given("error_description")));
            }
            let code = given("code").unwrap_or_default();
            let (grant, named) = dialogue.redeem(client, code, &state).await?;
            keep(Granted { grant, scopes: granted_scopes(named.as_deref(), &binding.scopes) }).await
        };
        callback.receive(&state, patience, conclude).await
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
    let changes: Vec<_> = match baseline(status) {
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

/// The issuer's metadata as it was just fetched, or null.
fn metadata<'a>(probe: &'a Probe, authority: &Authority) -> &'a Value {
    let mut documents = probe.trace.iter().rev().filter_map(|step| step.document.as_ref());
    let is_issuers =
        |document: &&Value| authority.issuer.iter().any(|id| document["issuer"] == *id);
    documents.find(is_issuers).unwrap_or(&Value::Null)
}

fn registration_endpoint<'a>(status: &MethodStatus, live: Option<&'a Issuer>) -> Result<&'a str> {
    let accepted = baseline(status).and_then(|sign_in| sign_in.issuer.as_ref());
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
fn check_issuer(authority: &Authority, promised: bool, named: Option<&str>) -> Result<(), Failure> {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    let is_expected = |named: &str| match &authority.issuer {
        Some(issuer) => issuer == named,
        None => origin(named) == origin(&authority.authorization_endpoint),
    };
    let expected = authority.issuer.as_ref().unwrap_or(&authority.authorization_endpoint);
    let problem = match named {
        Some(named) if !is_expected(named) => format!("names `{}`", text::shorten(named, 200)),
        None if promised => "lacks the promised `iss`".to_owned(),
        _ => return Ok(()),
    };
    Err(Failure::Unreviewed(format!("the answer should come from {expected}, and {problem}")))
}

/// An issuer that names no scopes granted those requested. Some put commas between them.
fn granted_scopes(named: Option<&str>, requested: &BTreeSet<String>) -> BTreeSet<String> {
    let Some(named) = named else { return requested.clone() };
    let words = named.split_whitespace();
    let scopes = words.flat_map(|word| word.split(|c| c == ',' && !requested.contains(word)));
    scopes.filter(|scope| !scope.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn granted_scopes_are_read_however_they_are_separated() {
        let requested = BTreeSet::from(["a,b".to_owned(), "c".to_owned()]);
        let granted = |named| Vec::from_iter(granted_scopes(named, &requested)).join("|");
        assert_eq!(granted(None), "a,b|c");
        assert_eq!(granted(Some("c  a,b")), "a,b|c");
        assert_eq!(granted(Some("c,d, e")), "c|d|e");
        assert_eq!(granted(Some("")), "");
    }
}
