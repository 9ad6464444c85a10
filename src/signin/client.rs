//! Who we are to an issuer: a client, how it is registered, and where its secret goes.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{Failure, response};
use crate::net::Client;
use crate::oauth::{Abilities, ClientAuthentication};
use crate::secrets::Redactor;

/// The parameters of a form that no message may repeat.
const SECRET_PARAMETERS: [&str; 4] = ["code", "code_verifier", "refresh_token", "token"];

pub(super) type Form<'a> = [(&'a str, &'a str)];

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
    /// Posts `form` to an issuer as this client (RFC 6749, section 2.3).
    pub async fn post(
        &self,
        http: &Client,
        endpoint: &str,
        form: &Form<'_>,
    ) -> Result<Value, Failure> {
        let (mut headers, mut form) = (headers("application/x-www-form-urlencoded"), form.to_vec());
        let secrets = form.iter().filter(|(name, _)| SECRET_PARAMETERS.contains(name));
        let secrets = Redactor::new(secrets.map(|(_, value)| *value).chain(self.secret.as_deref()));
        if self.secret.is_none() || self.secret_in != SecretPlace::Header {
            form.push(("client_id", &self.id));
        }
        match (&self.secret, self.secret_in) {
            (None, _) => {}
            (Some(secret), SecretPlace::Form) => form.push(("client_secret", secret)),
            (Some(secret), _) => drop(headers.insert(AUTHORIZATION, basic(&self.id, secret))),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        response::post(http, endpoint, headers, body.into_bytes(), &secrets).await
    }

    fn authentication(&self) -> ClientAuthentication {
        match (&self.secret, self.secret_in) {
            (None, _) => ClientAuthentication::None,
            (_, SecretPlace::Form) => ClientAuthentication::Post,
            _ => ClientAuthentication::Basic,
        }
    }
}

fn headers(content_type: &'static str) -> HeaderMap {
    let headers = [(ACCEPT, "application/json"), (CONTENT_TYPE, content_type)];
    HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))))
}

fn basic(id: &str, secret: &str) -> HeaderValue {
    let [id, secret] = [id, secret]
        .map(|part| String::from_iter(form_urlencoded::byte_serialize(part.as_bytes())));
    let encoded = BASE64_STANDARD.encode(format!("{id}:{secret}"));
    HeaderValue::try_from(format!("Basic {encoded}")).expect("Base64 is fit for a header")
}

/// The ways in which one client could present itself, the likeliest first.
///
/// Metadata says what an issuer can read, and not what it expects of this client. So the first
/// exchange finds that out, and the grant remembers it.
pub(super) struct Candidates(pub Vec<OauthClient>);

impl Candidates {
    /// A client without a secret is a public one.
    pub fn of(id: &str, secret: Option<&str>) -> Self {
        let places: &[_] = match secret {
            Some(_) => &[SecretPlace::Header, SecretPlace::Form, SecretPlace::HeaderWithIdInForm],
            None => &[SecretPlace::Form],
        };
        let client = |&secret_in| OauthClient {
            id: id.to_owned(),
            secret: secret.map(str::to_owned),
            secret_in,
        };
        Self(places.iter().map(client).collect())
    }

    /// Posts as each candidate in turn, for as long as the issuer denies the client itself.
    pub async fn post(
        &self,
        http: &Client,
        endpoint: &str,
        form: &Form<'_>,
    ) -> Result<(Value, &OauthClient), Failure> {
        let mut denial = None;
        for client in &self.0 {
            match client.post(http, endpoint, form).await {
                Err(failure @ Failure::ClientDenied(_)) => denial = denial.or(Some(failure)),
                answer => return Ok((answer?, client)),
            }
        }
        Err(denial.expect("a client has at least one candidate"))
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
        "application_type": if redirect_uri.starts_with("https:") { "web" } else { "native" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": asked,
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let (headers, body) = (headers("application/json"), request.to_string().into_bytes());
    let answer = response::post(http, endpoint, headers, body, &Redactor::default()).await?;

    let given = |key: &str| answer[key].as_str().filter(|text| !text.is_empty());
    let id = given("client_id")
        .ok_or_else(|| Failure::Refused("the issuer's answer holds no usable client".into()))?;
    let Some(secret) = given("client_secret") else { return Ok(Candidates::of(id, None)) };
    let mut candidates = Candidates::of(id, Some(secret));
    let registered = ClientAuthentication::deserialize(&answer["token_endpoint_auth_method"]);
    Ok(match registered.unwrap_or(asked) {
        // Many issuers echo `none`, and then want the secret that they returned.
        ClientAuthentication::None => {
            candidates.0.extend(Candidates::of(id, None).0);
            candidates.preferring(listed)
        }
        registered => candidates.preferring(&[registered]),
    })
}
