//! The request for an authorization code, with PKCE, and the answer that the browser brings back.

use std::collections::HashMap;

use anyhow::{Result, bail};
use oauth2::basic::BasicClient;
use oauth2::{
    AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
};
use url::Url;

use super::binding::without_parameters;
use super::error_in_words;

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

/// What ties an answer to the request that one browser was sent off with.
pub struct Challenge {
    pub redirect_uri: String,
    /// What the answer has to repeat.
    pub state: String,
    pub verifier: String,
}

impl Challenge {
    /// Where the browser has to go.
    pub(super) fn url(&self, endpoint: &Url, client_id: &str, scopes: &[String]) -> Result<Url> {
        let verifier = PkceCodeVerifier::new(self.verifier.clone());
        let (url, _) = BasicClient::new(ClientId::new(client_id.to_owned()))
            .set_auth_uri(AuthUrl::from_url(without_parameters(endpoint, &OUR_PARAMETERS)))
            .set_redirect_uri(RedirectUrl::new(self.redirect_uri.clone())?)
            .authorize_url(|| CsrfToken::new(self.state.clone()))
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .url();
        Ok(url)
    }

    /// What an OpenID provider has to repeat in its ID token.
    pub fn nonce(&self) -> String {
        crate::json::sha256(format!("nonce {}", self.verifier).as_bytes())
    }
}

/// The query with which an issuer sends the browser back.
pub struct Answer(HashMap<String, String>);

impl Answer {
    /// `None` unless `query` answers a request, and only in one way.
    pub fn read(query: &str) -> Option<Self> {
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        let answer = Self(pairs.into_owned().collect());
        let is_whole =
            answer.get("code").or(answer.get("error")).and(answer.get("state")).is_some();
        (is_whole && answer.0.len() == pairs.count()).then_some(answer)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn state(&self) -> &str {
        self.get("state").unwrap_or_default()
    }

    pub(super) fn issuer(&self) -> Option<&str> {
        self.0.get("iss").map(String::as_str)
    }

    /// Fails with the issuer's own words, if it gave none.
    pub(super) fn code(&self) -> Result<&str> {
        if let Some(error) = self.get("error") {
            bail!("the issuer answers {}", error_in_words(error, self.get("error_description")));
        }
        Ok(self.get("code").unwrap_or_default())
    }
}
