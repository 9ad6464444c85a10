//! Gets tokens from the reviewed token endpoint, through the guarded client.

use std::collections::BTreeSet;

use url::Url;

use super::answer::Tokens;
use super::client::{Candidates, OauthClient};
use super::grant::{Means, Renewal};
use super::{Binding, Failure, Grant};
use crate::model::{Method, SignIn};
use crate::net::Client;

/// What a token is asked for with.
#[derive(Clone, Copy)]
pub(super) enum Proof<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: &'a str },
    RefreshToken(&'a str),
    ClientCredentials,
}

impl<'a> Proof<'a> {
    pub fn form(self) -> Vec<(&'a str, &'a str)> {
        match self {
            Self::Code { code, verifier, redirect_uri } => vec![
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", redirect_uri),
            ],
            Self::RefreshToken(token) => {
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
    /// A client's first exchange, which also finds out how the client has to present itself.
    pub async fn first(&self, clients: &Candidates, proof: Proof<'_>) -> Result<Granted, Failure> {
        let (endpoint, scope) = (&self.binding.authority()?.token_endpoint, self.scope());
        let (answer, client) = clients.post(self.http, endpoint, &self.form(proof, &scope)).await?;
        Ok(self.granted(Tokens::read(&answer)?, client, proof, &self.binding.scopes))
    }

    /// The grant that follows `earlier`.
    pub async fn renew(&self, earlier: &Grant, renewal: &Renewal) -> Result<Grant, Failure> {
        let (proof, unless_named) = match &renewal.means {
            Means::RefreshToken(token) => {
                (Proof::RefreshToken(token), &self.binding.scopes | &earlier.extra_scopes)
            }
            Means::ClientCredentials => (Proof::ClientCredentials, self.binding.scopes.clone()),
        };
        let (endpoint, scope) = (&self.binding.authority()?.token_endpoint, self.scope());
        let answer = renewal.client.post(self.http, endpoint, &self.form(proof, &scope)).await?;
        let next =
            self.granted(Tokens::read(&answer)?, &renewal.client, proof, &unless_named).grant;
        Ok(Grant { sign_in_id: earlier.sign_in_id.clone(), ..next })
    }

    fn scope(&self) -> String {
        Vec::from_iter(self.binding.scopes.iter().map(String::as_str)).join(" ")
    }

    fn form<'a>(&'a self, proof: Proof<'a>, scope: &'a str) -> Vec<(&'a str, &'a str)> {
        let mut form = proof.form();
        // A refresh names no scopes, so it can ask for none that were not granted.
        if matches!(proof, Proof::ClientCredentials) && !scope.is_empty() {
            form.push(("scope", scope));
        }
        form.extend(self.resource.map(|resource| ("resource", resource)));
        form
    }

    fn granted(
        &self,
        tokens: Tokens,
        client: &OauthClient,
        proof: Proof,
        unless_named: &BTreeSet<String>,
    ) -> Granted {
        let means = match (proof, tokens.refresh) {
            (Proof::ClientCredentials, _) => Some(Means::ClientCredentials),
            (_, Some(next)) => Some(Means::RefreshToken(next)),
            // An issuer that sends no new refresh token means the old one to stay in use.
            (Proof::RefreshToken(same), None) => Some(Means::RefreshToken(same.to_owned())),
            (Proof::Code { .. }, None) => None,
        };
        let resource = self.resource.map(str::to_owned);
        let renewal = means.map(|means| Renewal { means, resource, client: client.clone() });
        // Some issuers say 0 for a token that never ends.
        let lifetime = tokens.lifetime.filter(|time| !time.is_zero() || renewal.is_some());
        let scopes = match &tokens.scope {
            Some(named) => separate(named, &self.binding.scopes),
            None => unless_named.clone(),
        };
        let grant = Grant {
            extra_scopes: &scopes - &self.binding.scopes,
            issued_to: renewal.is_none().then(|| client.clone()),
            ..Grant::issued(tokens.access, lifetime, renewal)
        };
        Granted { grant, scopes }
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
