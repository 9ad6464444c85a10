//! Finds out who is at a browser, by OpenID Connect's authorization code flow.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use super::client::Candidates;
use super::exchange::Proof;
use super::{Answer, Challenge};
use crate::json;
use crate::net::{Client, Request};
use crate::oauth::Published;

/// Issuers name a user's address and groups only to a client that asks for these.
const PROFILE_SCOPES: [&str; 3] = ["profile", "email", "groups"];
const MAX_PROFILE_BYTES: usize = 1 << 20;

/// A client that is registered with an OpenID provider.
pub struct OpenId {
    http: Client,
    issuer: String,
    clients: Candidates,
    scopes: Vec<String>,
    authorization_endpoint: Url,
    token_endpoint: Url,
    userinfo_endpoint: Option<Url>,
}

/// What the issuer says of the user. The ID token is not verified yet.
pub struct Assertion {
    pub id_token: String,
    /// Only those that the issuer named as granted.
    pub scopes: Vec<String>,
    /// The claims that many issuers leave out of an ID token.
    pub profile: Map<String, Value>,
}

impl OpenId {
    /// `scopes` are requested beside those that identify the user.
    pub async fn discover(
        http: &Client,
        issuer: &str,
        (id, secret): (&str, Option<&str>),
        scopes: &[String],
    ) -> Result<Self> {
        let pick = |published: Published| {
            let offered = published.scopes_supported.unwrap_or_default();
            let profile = offered.into_iter().filter(|scope| PROFILE_SCOPES.contains(&&**scope));
            let openid = std::iter::once("openid".to_owned());
            Some(Self {
                http: http.clone(),
                issuer: issuer.to_owned(),
                clients: Candidates::of(id, secret),
                scopes: openid.chain(profile).chain(scopes.iter().cloned()).collect(),
                authorization_endpoint: published.authorization_endpoint?,
                token_endpoint: published.token_endpoint?,
                userinfo_endpoint: published.userinfo_endpoint,
            })
        };
        let found = Published::find(http, issuer, pick).await?;
        found.with_context(|| {
            format!(
                "{issuer} publishes no OpenID configuration under exactly that name; \
                 copy the `issuer` from its metadata, with or without a final slash as it has it"
            )
        })
    }

    pub fn client_id(&self) -> &str {
        self.clients.id()
    }

    /// Where the browser has to go.
    pub fn url(&self, challenge: &Challenge) -> Result<Url> {
        let mut url =
            challenge.url(&self.authorization_endpoint, self.client_id(), &self.scopes)?;
        url.query_pairs_mut().append_pair("nonce", &challenge.nonce());
        Ok(url)
    }

    pub async fn conclude(&self, challenge: &Challenge, answer: &Answer) -> Result<Assertion> {
        if answer.issuer().is_some_and(|named| named != self.issuer) {
            bail!("the answer comes from another issuer than {}", self.issuer);
        }
        let form = Proof::Code(answer.code()?, challenge).form();
        let endpoint = self.token_endpoint.as_str();
        let (tokens, _) = self.clients.post(&self.http, endpoint, &form).await?;
        let text = |key: &str| tokens[key].as_str();
        let scopes = text("scope").unwrap_or_default().split_whitespace();
        Ok(Assertion {
            id_token: text("id_token").context("the issuer gave no ID token")?.to_owned(),
            scopes: scopes.map(str::to_owned).collect(),
            // Without it, the user has only the claims of the ID token, and so no more rights.
            profile: self.profile(text("access_token")).await.unwrap_or_default(),
        })
    }

    async fn profile(&self, token: Option<&str>) -> Result<Map<String, Value>> {
        let (url, token) = self.userinfo_endpoint.clone().zip(token).context("there is none")?;
        let mut request = Request::once(Method::GET, url);
        request.headers.insert(AUTHORIZATION, HeaderValue::try_from(format!("Bearer {token}"))?);
        let reply = self.http.send(request).await?;
        ensure!(reply.status().is_success(), "it answers {}", reply.status());
        Ok(serde_json::from_value(json::parse(&reply.bytes(MAX_PROFILE_BYTES).await?)?)?)
    }
}
