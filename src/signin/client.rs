//! Who we are to an issuer: a client, how it is registered, and where its secret goes.

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Failure, answer};
use crate::net::Client;
use crate::oauth::{Abilities, ClientAuthentication};
use crate::secrets::Redactor;

/// It has no `Debug`, since it holds a secret.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OauthClient {
    pub id: String,
    pub secret: Option<String>,
    pub secret_in: SecretPlace,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SecretPlace {
    /// A Basic header, which every issuer should read.
    Header,
    Form,
    /// Some issuers look for the client's ID only in the form, and others refuse it there.
    HeaderWithIdInForm,
}

impl OauthClient {
    fn authentication(&self) -> ClientAuthentication {
        match (&self.secret, self.secret_in) {
            (None, _) => ClientAuthentication::None,
            (_, SecretPlace::Form) => ClientAuthentication::Post,
            _ => ClientAuthentication::Basic,
        }
    }
}

/// The ways in which one client could present itself, the likeliest first.
///
/// Metadata says what an issuer can read, and not what it expects of this client. So the first
/// exchange finds that out, and the grant remembers it.
pub(super) struct Candidates(pub Vec<OauthClient>);

impl Candidates {
    pub fn public(id: &str) -> Self {
        Self(vec![OauthClient { id: id.to_owned(), secret: None, secret_in: SecretPlace::Form }])
    }

    pub fn confidential(id: &str, secret: &str) -> Self {
        let places = [SecretPlace::Header, SecretPlace::Form, SecretPlace::HeaderWithIdInForm];
        let client =
            |secret_in| OauthClient { id: id.to_owned(), secret: Some(secret.into()), secret_in };
        Self(places.map(client).into())
    }

    pub fn preferring(mut self, ways: &[ClientAuthentication]) -> Self {
        self.0.sort_by_key(|client| !ways.contains(&client.authentication()));
        self
    }

    pub fn id(&self) -> &str {
        &self.0[0].id
    }
}

/// Dynamic client registration (RFC 7591), as a public client wherever the issuer takes one.
pub(super) async fn register(
    http: &Client,
    endpoint: &str,
    abilities: &Abilities,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Candidates, Failure> {
    use ClientAuthentication::{Basic, Post};
    let listed = &abilities.client_authentication;
    let asked =
        [ClientAuthentication::None, Post, Basic].into_iter().find(|way| listed.contains(way));
    let asked = asked.unwrap_or(ClientAuthentication::None);
    let mut request = json!({
        "client_name": "catalog",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": asked,
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let headers = [ACCEPT, CONTENT_TYPE].map(|h| (h, HeaderValue::from_static("application/json")));
    let body = request.to_string().into_bytes();
    let answer =
        answer::post(http, endpoint, HeaderMap::from_iter(headers), body, &Redactor::default())
            .await?;

    let given = |key: &str| answer[key].as_str().filter(|text| !text.is_empty());
    let id = given("client_id")
        .ok_or_else(|| Failure::Refused("the issuer's answer holds no usable client".into()))?;
    let Some(secret) = given("client_secret") else { return Ok(Candidates::public(id)) };
    let mut candidates = Candidates::confidential(id, secret);
    let registered = ClientAuthentication::deserialize(&answer["token_endpoint_auth_method"]);
    Ok(match registered.unwrap_or(asked) {
        // Many issuers echo `none`, and then want the secret that they returned.
        ClientAuthentication::None => {
            candidates.0.extend(Candidates::public(id).0);
            candidates.preferring(listed)
        }
        registered => candidates.preferring(&[registered]),
    })
}
