//! Who is calling: the user of a JWT that one issuer signed for the right audience.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::http::{HeaderMap, HeaderName};
use jsonwebtoken::Validation;
use jsonwebtoken::errors::ErrorKind;
use serde_json::Value;

use super::keys::{KeySource, Keys};
use super::rejected::Rejected;
use crate::gate::Gate;
use crate::signin::{Assertion, LOCAL_USER};

const MAX_USER_BYTES: usize = 256;
const CLOCK_SKEW_SECONDS: u64 = 5;

pub struct Issuer {
    pub name: String,
    pub audience: Audience,
    /// `None` to take the keys that the issuer's metadata names.
    pub keys: Option<KeySource>,
    pub key_lifetime: Duration,
    pub header: HeaderName,
    pub user_claim: String,
    pub groups_claim: String,
}

/// Whom an agent's token has to be for.
pub enum Audience {
    Named(String),
    /// One of these origins, or the very URL that is called. Clients ask for that (RFC 8707).
    OwnAddress(Vec<String>),
}

impl Audience {
    fn at(&self, path: &str) -> Vec<String> {
        match self {
            Self::Named(name) => vec![name.clone()],
            Self::OwnAddress(origins) => (origins.iter())
                .flat_map(|origin| ["", "/", path].map(|path| format!("{origin}{path}")))
                .collect(),
        }
    }

    /// Whether an agent's token could have `name` as its audience, at any path.
    pub fn includes(&self, name: &str) -> bool {
        match self {
            Self::Named(own) => own == name,
            Self::OwnAddress(origins) => origins.iter().any(|origin| {
                let path = name.strip_prefix(origin);
                path.is_some_and(|path| matches!(path, "" | "/") || path.starts_with("/mcp"))
            }),
        }
    }
}

/// A user, with what the issuer says of them.
#[derive(Clone, Default)]
pub struct Caller {
    pub user: Arc<str>,
    pub scopes: Vec<String>,
    pub groups: Vec<String>,
}

fn invalid(why: &str) -> Rejected {
    Rejected::InvalidToken(why.to_owned())
}

/// The claims of a token whose signature, issuer, audience and times are right.
struct Claims(Value);

impl Claims {
    /// A name that starts with `/` is a JSON pointer, for a claim inside another.
    fn get(&self, name: &str) -> &Value {
        if name.starts_with('/') { self.0.pointer(name).unwrap_or_default() } else { &self.0[name] }
    }

    /// A claim that is one text, or a list of them.
    fn texts(&self, name: &str) -> impl Iterator<Item = &str> {
        let claim = self.get(name);
        let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        items.iter().filter_map(Value::as_str)
    }

    /// Cloudflare Access leaves the subject of a service token empty, and names it here.
    fn service(&self) -> Option<&str> {
        self.0["common_name"].as_str().filter(|_| self.0["sub"] == "")
    }
}

pub struct Verifier {
    pub(super) issuer: Issuer,
    keys: Arc<Keys>,
}

impl Verifier {
    pub async fn new(issuer: Issuer, gate: &Arc<Gate>) -> Result<Self> {
        let keys = Keys::fetch(&issuer, gate.clone()).await?;
        Ok(Self { issuer, keys })
    }

    /// The caller of the MCP endpoint at `path`.
    pub(super) async fn agent(&self, headers: &HeaderMap, path: &str) -> Result<Caller, Rejected> {
        let token = token(headers, &self.issuer.header)?;
        self.caller(&self.claims(token, &self.issuer.audience.at(path)).await?)
    }

    pub(super) async fn person_behind_proxy(
        &self,
        headers: &HeaderMap,
        header: &HeaderName,
        audience: &str,
    ) -> Result<Caller, Rejected> {
        let claims = self.claims(token(headers, header)?, &[audience]).await?;
        let is_for_agents = claims.texts("aud").any(|name| self.issuer.audience.includes(name));
        if is_for_agents || claims.service().is_some() {
            return Err(invalid("it is an agent's, and these pages are for people"));
        }
        self.caller(&claims)
    }

    /// The person of an OpenID sign-in that `client` began with `nonce`.
    pub(super) async fn person(
        &self,
        assertion: Assertion,
        client: &str,
        nonce: &str,
    ) -> Result<Caller, Rejected> {
        let mut claims = self.claims(&assertion.id_token, &[client]).await?;
        if claims.0["nonce"] != nonce || claims.texts("azp").any(|party| party != client) {
            return Err(invalid("it is from another sign-in"));
        }
        if let Value::Object(signed) = &mut claims.0
            && assertion.profile.get("sub") == signed.get("sub")
        {
            for (name, value) in assertion.profile {
                signed.entry(name).or_insert(value);
            }
        }
        let mut person = self.caller(&claims)?;
        person.scopes.extend(assertion.scopes);
        Ok(person)
    }

    async fn claims(&self, token: &str, audiences: &[impl ToString]) -> Result<Claims, Rejected> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| invalid("it is not a JWT"))?;
        let keys = self.keys.current(header.kid.as_deref()).await.ok_or(Rejected::NoKeys)?;
        let unknown = || invalid("the issuer does not publish its key");
        let key = keys.that_signed(&header).ok_or_else(unknown)?;

        let mut rules = Validation::new_for_family(key.family());
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(&[&self.issuer.name]);
        rules.set_audience(audiences);
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_SKEW_SECONDS);
        let decoded =
            jsonwebtoken::decode(token, key, &rules).map_err(|error| match error.kind() {
                ErrorKind::ExpiredSignature => invalid("it has expired"),
                ErrorKind::ImmatureSignature => invalid("it is not valid yet"),
                ErrorKind::InvalidIssuer => invalid("it is from another issuer"),
                ErrorKind::InvalidAudience => {
                    let own = audiences.last().map(ToString::to_string).unwrap_or_default();
                    invalid(&format!("it is for another audience than `{own}`"))
                }
                ErrorKind::MissingRequiredClaim(claim) => invalid(&format!("it has no `{claim}`")),
                _ => invalid("its signature or its form is wrong"),
            })?;
        Ok(Claims(decoded.claims))
    }

    fn caller(&self, claims: &Claims) -> Result<Caller, Rejected> {
        let Issuer { user_claim, groups_claim, .. } = &self.issuer;
        let is_name = |user: &&str| (1..=MAX_USER_BYTES).contains(&user.len());
        let user =
            claims.get(user_claim).as_str().filter(is_name).or(claims.service().filter(is_name));
        let user = user.ok_or_else(|| invalid(&format!("its `{user_claim}` names no user")))?;
        if user == LOCAL_USER {
            // It would be given the operator's own credentials and approvals.
            return Err(invalid(&format!("the user name `{LOCAL_USER}` is reserved")));
        }
        // Some issuers let anyone type in any address.
        let verified = &claims.0["email_verified"];
        if user_claim == "email" && (*verified == false || verified == "false") {
            return Err(invalid("its `email` is not verified"));
        }
        let scopes =
            claims.texts("scope").chain(claims.texts("scp")).flat_map(str::split_whitespace);
        Ok(Caller {
            user: user.into(),
            scopes: scopes.map(str::to_owned).collect(),
            groups: claims.texts(groups_claim).map(str::to_owned).collect(),
        })
    }
}

fn token<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<&'a str, Rejected> {
    let mut values = headers.get_all(name).iter();
    let value = values.next().ok_or_else(|| Rejected::NoToken(name.clone()))?;
    if values.next().is_some() {
        return Err(invalid("there is more than one"));
    }
    let value = value.to_str().unwrap_or_default();
    Ok(match value.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
        _ => value,
    })
}
