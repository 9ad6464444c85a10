//! Gets tokens from the reviewed token endpoint, through the guarded client.

use std::collections::BTreeSet;

use futures::future::BoxFuture;
use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest,
    HttpResponse, PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, TokenResponse,
    TokenUrl,
};
use url::Url;

use super::client::{Candidates, OauthClient, SecretPlace};
use super::grant::{Means, Renewal};
use super::{Binding, Failure, Grant, answer};
use crate::model::{Method, SignIn};
use crate::net::Client;
use crate::secrets::Redactor;

/// What a token is asked for with.
#[derive(Clone, Copy)]
pub(super) enum Proof<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: &'a str },
    RefreshToken(&'a str),
    ClientCredentials,
}

pub struct Granted {
    pub grant: Grant,
    pub scopes: BTreeSet<String>,
}

pub(super) struct Exchange<'a> {
    pub http: &'a Client,
    pub binding: &'a Binding,
    pub resource: Option<&'a str>,
}

/// What tokens are requested for, as the server spells it: an issuer may not forgive an added slash.
pub(super) fn resource(method: &Method, seen: Option<&SignIn>, server: &Url) -> Option<String> {
    let named = seen.and_then(|sign_in| sign_in.resource.clone());
    (!method.oauth_omit_resource).then(|| named.unwrap_or_else(|| server.to_string()))
}

impl Exchange<'_> {
    /// A client's first exchange. It moves to the next candidate only when the client is denied.
    pub async fn first(&self, clients: &Candidates, proof: Proof<'_>) -> Result<Granted, Failure> {
        let mut denial = None;
        for client in &clients.0 {
            match self.request(client, proof).await {
                Err(failure @ Failure::ClientDenied(_)) => denial = denial.or(Some(failure)),
                answer => return Ok(self.granted(&answer?, client, proof, &self.binding.scopes)),
            }
        }
        Err(denial.expect("a client has at least one candidate"))
    }

    /// The grant that follows `earlier`.
    pub async fn renew(&self, earlier: &Grant, renewal: &Renewal) -> Result<Grant, Failure> {
        let (proof, unless_named) = match &renewal.means {
            Means::RefreshToken(token) => {
                (Proof::RefreshToken(token), &self.binding.scopes | &earlier.extra_scopes)
            }
            Means::ClientCredentials => (Proof::ClientCredentials, self.binding.scopes.clone()),
        };
        let answer = self.request(&renewal.client, proof).await?;
        Ok(self.granted(&answer, &renewal.client, proof, &unless_named).grant)
    }

    async fn request(
        &self,
        client: &OauthClient,
        proof: Proof<'_>,
    ) -> Result<BasicTokenResponse, Failure> {
        let endpoint = &self.binding.authority()?.token_endpoint;
        let url = TokenUrl::new(endpoint.clone())
            .map_err(|error| Failure::Refused(format!("{endpoint}: {error}")))?;
        let mut oauth = BasicClient::new(ClientId::new(client.id.clone())).set_token_uri(url);
        let mut further = Vec::from_iter(self.resource.map(|resource| ("resource", resource)));
        if let Some(secret) = &client.secret {
            oauth = oauth.set_client_secret(ClientSecret::new(secret.clone()));
            match client.secret_in {
                SecretPlace::Header => {}
                SecretPlace::Form => oauth = oauth.set_auth_type(AuthType::RequestBody),
                SecretPlace::HeaderWithIdInForm => further.push(("client_id", &client.id)),
            }
        }
        let mut secrets = Redactor::new(&client.secret);
        match proof {
            Proof::Code { code, verifier, redirect_uri } => {
                secrets.add(code);
                secrets.add(verifier);
                further.push(("redirect_uri", redirect_uri));
            }
            Proof::RefreshToken(token) => secrets.add(token),
            Proof::ClientCredentials => {}
        }
        let courier = Courier { http: self.http.clone(), endpoint: endpoint.clone(), secrets };

        // The three builders of `oauth2` share these methods, and no trait.
        macro_rules! sent {
            ($request:expr) => {{
                let mut request = $request;
                for (name, value) in further {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(&courier).await
            }};
        }
        let answer = match proof {
            Proof::Code { code, verifier, .. } => {
                let request = oauth.exchange_code(AuthorizationCode::new(code.to_owned()));
                sent!(request.set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned())))
            }
            // It names no scopes, so it can ask for none that were not granted.
            Proof::RefreshToken(token) => {
                let token = RefreshToken::new(token.to_owned());
                sent!(oauth.exchange_refresh_token(&token))
            }
            Proof::ClientCredentials => {
                let scopes = self.binding.scopes.iter().cloned().map(Scope::new);
                sent!(oauth.exchange_client_credentials().add_scopes(scopes))
            }
        };
        answer.map_err(|error| match error {
            RequestTokenError::Request(failure) => failure,
            // The parser's complaint could quote the answer.
            _ => Failure::Refused("the issuer's answer holds no usable token".to_owned()),
        })
    }

    fn granted(
        &self,
        answer: &BasicTokenResponse,
        client: &OauthClient,
        proof: Proof,
        unless_named: &BTreeSet<String>,
    ) -> Granted {
        let means = match (proof, answer.refresh_token()) {
            (Proof::ClientCredentials, _) => Some(Means::ClientCredentials),
            (_, Some(next)) => Some(Means::RefreshToken(next.secret().clone())),
            // An issuer that sends no new refresh token means the old one to stay in use.
            (Proof::RefreshToken(same), None) => Some(Means::RefreshToken(same.to_owned())),
            (Proof::Code { .. }, None) => None,
        };
        let (resource, client) = (self.resource.map(str::to_owned), client.clone());
        let renewal = means.map(|means| Renewal { means, resource, client });
        // Some issuers say 0 for a token that never ends.
        let lifetime = answer.expires_in().filter(|time| !time.is_zero() || renewal.is_some());
        let scopes = match answer.scopes() {
            Some(named) => separate(named, &self.binding.scopes),
            None => unless_named.clone(),
        };
        let mut grant = Grant::issued(answer.access_token().secret().clone(), lifetime, renewal);
        grant.extra_scopes = &scopes - &self.binding.scopes;
        Granted { grant, scopes }
    }
}

/// Carries a request of `oauth2`, and brings back the answer in the form that it expects.
struct Courier {
    http: Client,
    endpoint: String,
    secrets: Redactor,
}

impl<'c> AsyncHttpClient<'c> for Courier {
    type Error = Failure;
    type Future = BoxFuture<'c, Result<HttpResponse, Failure>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let (Self { http, endpoint, secrets }, (parts, body)) = (self, request.into_parts());
        Box::pin(async move {
            let answer = answer::post(http, endpoint, parts.headers, body, secrets).await?;
            Ok(HttpResponse::new(answer::standard_tokens(&answer).to_string().into_bytes()))
        })
    }
}

/// Some issuers put commas between scopes, and some scopes have a comma of their own.
fn separate(named: &[Scope], requested: &BTreeSet<String>) -> BTreeSet<String> {
    let words = named.iter().flat_map(|scope| scope.split_whitespace());
    let scopes = words.flat_map(|word| word.split(|c| c == ',' && !requested.contains(word)));
    scopes.filter(|scope| !scope.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn granted_scopes_are_read_however_they_are_separated() {
        let requested = BTreeSet::from(["a,b".to_owned(), "c".to_owned()]);
        let granted = |named: &str| {
            Vec::from_iter(separate(&[Scope::new(named.to_owned())], &requested)).join("|")
        };
        assert_eq!(granted("c  a,b"), "a,b|c");
        assert_eq!(granted("c,d, e"), "c|d|e");
        assert_eq!(granted(""), "");
    }
}
