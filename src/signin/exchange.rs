//! Gets tokens from the reviewed token endpoint, through the guarded client.

use std::collections::BTreeSet;

use url::Url;

use super::client::Candidates;
use super::grant::{Means, Renewal};
use super::response::Tokens;
use super::{Binding, Challenge, Failure, Grant};
use crate::model::{Method, SignIn};
use crate::net::Client;

/// What a token is asked for with.
#[derive(Clone, Copy)]
pub(super) enum Proof<'a> {
    Code(&'a str, &'a Challenge),
    /// With the scopes that were granted beyond the reviewed ones.
    RefreshToken(&'a str, &'a BTreeSet<String>),
    ClientCredentials,
}

impl<'a> Proof<'a> {
    pub fn form(self) -> Vec<(&'a str, &'a str)> {
        match self {
            Self::Code(code, Challenge { verifier, redirect_uri, .. }) => vec![
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", redirect_uri),
            ],
            Self::RefreshToken(token, _) => {
                vec![("grant_type", "refresh_token"), ("refresh_token", token)]
            }
            Self::ClientCredentials => vec![("grant_type", "client_credentials")],
        }
    }
}

pub struct Granted {
    pub grant: Grant,
    pub scopes: BTreeSet<String>,
}

pub(super) struct Exchange {
    pub http: Client,
    pub binding: Binding,
    pub resource: Option<String>,
}

/// What tokens are requested for, as the server spells it: an issuer may not forgive an added slash.
pub(super) fn resource(method: &Method, seen: Option<&SignIn>, server: &Url) -> Option<String> {
    let named = seen.and_then(|sign_in| sign_in.resource.clone());
    (!method.oauth_omit_resource).then(|| named.unwrap_or_else(|| server.to_string()))
}

impl Exchange {
    /// The grant that follows `earlier`.
    pub async fn renew(&self, earlier: &Grant, renewal: &Renewal) -> Result<Grant, Failure> {
        let proof = match &renewal.means {
            Means::RefreshToken(token) => Proof::RefreshToken(token, &earlier.extra_scopes),
            Means::ClientCredentials => Proof::ClientCredentials,
        };
        let next = self.redeem(&Candidates(vec![renewal.client.clone()]), proof).await?.grant;
        Ok(Grant { sign_in_id: earlier.sign_in_id.clone(), ..next })
    }

    /// Gets a token as the first of the `clients` that the issuer accepts, which the grant keeps.
    pub async fn redeem(&self, clients: &Candidates, proof: Proof<'_>) -> Result<Granted, Failure> {
        let (endpoint, requested) =
            (&self.binding.authority()?.token_endpoint, &self.binding.scopes);
        let scope = Vec::from_iter(requested.iter().map(String::as_str)).join(" ");
        let mut form = proof.form();
        // A refresh names no scopes, so it can ask for none that were not granted.
        if matches!(proof, Proof::ClientCredentials) && !scope.is_empty() {
            form.push(("scope", &scope));
        }
        form.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        let (answer, client) = clients.post(&self.http, endpoint, &form).await?;
        let tokens = Tokens::read(&answer)?;

        let means = match (proof, tokens.refresh) {
            (Proof::ClientCredentials, _) => Some(Means::ClientCredentials),
            (_, Some(next)) => Some(Means::RefreshToken(next)),
            // An issuer that sends no new refresh token means the old one to stay in use.
            (Proof::RefreshToken(same, _), None) => Some(Means::RefreshToken(same.to_owned())),
            (Proof::Code(..), None) => None,
        };
        let resource = self.resource.clone();
        let renewal = means.map(|means| Renewal { means, resource, client: client.clone() });
        // Some issuers say 0 for a token that never ends.
        let lifetime = tokens.lifetime.filter(|time| !time.is_zero() || renewal.is_some());
        let scopes = match (&tokens.scope, proof) {
            (Some(named), _) => separate(named, requested),
            (None, Proof::RefreshToken(_, extra)) => requested | extra,
            (None, _) => requested.clone(),
        };
        let grant = Grant {
            extra_scopes: &scopes - requested,
            issued_to: renewal.is_none().then(|| client.clone()),
            ..Grant::issued(tokens.access, lifetime, renewal)
        };
        Ok(Granted { grant, scopes })
    }
}

/// Some issuers put commas between scopes, and some scopes have a comma of their own.
fn separate(named: &str, requested: &BTreeSet<String>) -> BTreeSet<String> {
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
        let granted = |named: &str| Vec::from_iter(separate(named, &requested)).join("|");
        assert_eq!(granted("c  a,b"), "a,b|c");
        assert_eq!(granted("c,d, e"), "c|d|e");
        assert_eq!(granted(""), "");
    }
}
