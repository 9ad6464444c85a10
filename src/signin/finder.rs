//! Finds the sign-in with which a method's tools can be listed.
//!
//! The first of these that is there decides, and no later one stands in for it: a token or key in
//! the method's variable, a packed grant in that variable, the method's client credentials, and
//! what `catalog login` stored for the local user.

use anyhow::{Context, Result};

use super::client::Candidates;
use super::exchange::{Exchange, Proof, resource};
use super::record::Record;
use super::vault::Found;
use super::{Binding, Failure, Grant, LOCAL_USER, StateKey, Vault};
use crate::access::{Access, Credential, Environment, Given, Supplied, Variable};
use crate::net::Client;
use crate::review::MethodStatus;
use crate::secrets::is_packed_grant;
use crate::store::MethodEntry;

/// What came of looking for a method's sign-in. Each text says what happened, and what to do.
pub enum Login {
    /// None was given, or a variable holds the token or key itself.
    None,
    Live(Box<Live>),
    /// It definitely gives no token: it was refused, has ended, or is not for this access.
    Refused(Origin, String),
    /// It was not used, since the method's review does not hold.
    Unreviewed(String),
    /// The issuer gave no definite answer. Nothing is lost, and it may pass by itself.
    Outage(String),
    /// The state folder or its key is at fault, so the run cannot do its job.
    StateError(String),
}

/// Where a sign-in came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// `catalog login`, on this machine.
    Stored,
    /// The variable of this name, so the run was given it on purpose.
    Variable(String),
}

pub struct Live {
    origin: Origin,
    grant: Grant,
    /// Absent for a token that is kept nowhere.
    kept: Option<(Vault, Binding)>,
}

/// The places in which a run looks for sign-ins.
pub struct Finder<'a> {
    pub client: &'a Client,
    pub environment: &'a Environment,
    pub given: &'a Given,
    /// Absent on a machine without a state folder.
    pub vault: Option<&'a Vault>,
}

enum Source<'a> {
    Packed { variable: &'a str, line: &'a str },
    Client { id: &'a str, secret: &'a str },
    Stored(&'a Vault),
}

impl<'a> Finder<'a> {
    pub async fn find(&self, method: MethodEntry<'_>, access: &Access<'_>) -> Login {
        // Whoever connects reports what keeps the method from having an address.
        let Ok(supplied) = self.environment.supplied(method, access, self.given) else {
            return Login::None;
        };
        let source = match self.source(method, access, &supplied) {
            Ok(source) => source,
            Err(settled) => return settled,
        };
        let supplied = Supplied { token: None, ..supplied };
        let Some(url) = access.bind(&supplied).ok().and_then(|e| e.url().cloned()) else {
            return Login::None;
        };
        let status = MethodStatus::of(method);
        let binding = match Binding::of(&status, &url, LOCAL_USER) {
            Ok(binding) => binding,
            Err(why) => {
                return Login::Unreviewed(format!("your stored sign-in was not used: {why}"));
            }
        };
        let found = match source {
            Source::Packed { variable, line } => self.unpack(method, binding, variable, line).await,
            Source::Stored(vault) => {
                open(self.client, method, Origin::Stored, (vault.clone(), binding)).await
            }
            Source::Client { id, secret } => {
                // A user's own URL may be a secret, so it is never named to the issuer.
                let server = access.public_url(&supplied.fields).ok();
                let resource =
                    server.and_then(|url| resource(&method, status.accepted_sign_in(), &url));
                let exchange = Exchange { http: self.client.clone(), binding, resource };
                Ok(sign_in_as_client(&exchange, &Candidates::of(id, Some(secret))).await)
            }
        };
        found.unwrap_or_else(state_error)
    }

    /// Where the sign-in is, or the outcome if there is none to follow up.
    fn source(
        &self,
        method: MethodEntry,
        access: &Access,
        supplied: &Supplied,
    ) -> Result<Source<'a>, Login> {
        if access.credential == Credential::None {
            return Err(Login::None);
        }
        let takes_oauth = access.credential == Credential::Oauth && !access.address.is_command();
        match self.environment.find(Variable::Token, method, self.given) {
            Some((variable, line)) if is_packed_grant(line) && takes_oauth => {
                return Ok(Source::Packed { variable, line });
            }
            Some((variable, line)) if is_packed_grant(line) => {
                return Err(refused(variable, "holds a sign-in, and this method takes a key"));
            }
            _ if supplied.token.is_some() => return Err(Login::None),
            _ => {}
        }
        // Only the method's own names count: plain CATALOG_CLIENT_SECRET is meant for `login`.
        let own = |variable| self.environment.find(variable, method, &Given::AmongOthers);
        let pair = [Variable::ClientId, Variable::ClientSecret];
        if takes_oauth && pair.into_iter().any(|variable| own(variable).is_some()) {
            let value = |variable: Variable| match own(variable) {
                Some((_, value)) if !value.is_empty() => Ok(value),
                _ => Err(refused(
                    &variable.name_for(method.slug(), &method.key),
                    "is empty or not set, and client credentials take both an ID and a secret",
                )),
            };
            return Ok(Source::Client { id: value(pair[0])?, secret: value(pair[1])? });
        }
        let vault = self.vault.ok_or(Login::None)?;
        match vault.has(method.slug(), &method.key, LOCAL_USER).map_err(state_error)? {
            true => Ok(Source::Stored(vault)),
            false => Err(Login::None),
        }
    }

    async fn unpack(
        &self,
        method: MethodEntry<'_>,
        binding: Binding,
        variable: &str,
        line: &str,
    ) -> Result<Login> {
        let origin = Origin::Variable(variable.to_owned());
        let grant = match Record::unpack(line) {
            Ok(record) if record.binding == binding => record.grant,
            Ok(_) => {
                let why = "was for another method, endpoint, issuer or scopes";
                return Ok(origin.needs_sign_in(method, why));
            }
            Err(why) => return Ok(origin.needs_sign_in(method, &why.to_string())),
        };
        if grant.renewal.is_none() {
            return Ok(match grant.is_live() {
                true => origin.live(grant, None),
                false => origin.needs_sign_in(method, "has ended"),
            });
        }
        // An issuer may honour each refresh token once, so its successor has to be kept.
        let vault = self.vault.filter(|vault| vault.encrypts()).with_context(|| {
            format!(
                "the sign-in in {variable} was not used, since its next token could not be kept; \
                 set {}, and keep the state folder between runs",
                StateKey::VARIABLE
            )
        })?;
        let vault = vault.seeded(line, &binding, grant).await?;
        open(self.client, method, origin, (vault, binding)).await
    }
}

async fn open(
    client: &Client,
    method: MethodEntry<'_>,
    origin: Origin,
    (vault, binding): (Vault, Binding),
) -> Result<Login> {
    Ok(match vault.find(client, &binding).await? {
        Found::Live(grant) => origin.live(*grant, Some((vault, binding))),
        Found::Nothing => {
            origin.needs_sign_in(method, "was for another endpoint, issuer or scopes")
        }
        Found::Ended(None) => origin.needs_sign_in(method, "has ended"),
        Found::Ended(Some(why)) if origin != Origin::Stored => {
            let causes = "perhaps because the state folder was lost or the line is used elsewhere";
            origin.needs_sign_in(method, &format!("has ended ({why}), {causes}"))
        }
        Found::Ended(Some(why)) => origin.needs_sign_in(method, &format!("has ended ({why})")),
        Found::Outage(why) => Login::Outage(why),
    })
}

async fn sign_in_as_client(exchange: &Exchange, clients: &Candidates) -> Login {
    let Binding { provider, method, .. } = &exchange.binding;
    let variable = Variable::ClientSecret.name_for(provider, method);
    match exchange.redeem(clients, Proof::ClientCredentials).await {
        Ok(granted) => Origin::Variable(variable).live(granted.grant, None),
        Err(Failure::Denied(why) | Failure::ClientDenied(why)) => {
            refused(&variable, &format!("and its client's ID were refused: {why}"))
        }
        Err(failure) => Login::Outage(format!("the client got no token: {failure}")),
    }
}

fn refused(variable: &str, why: &str) -> Login {
    Login::Refused(Origin::Variable(variable.to_owned()), format!("{variable} {why}"))
}

fn state_error(error: anyhow::Error) -> Login {
    Login::StateError(format!("{error:#}"))
}

impl Origin {
    fn live(self, grant: Grant, kept: Option<(Vault, Binding)>) -> Login {
        Login::Live(Live { origin: self, grant, kept }.into())
    }

    fn needs_sign_in(self, method: MethodEntry, why: &str) -> Login {
        let message = match &self {
            Self::Stored => format!("your stored sign-in {why}; run `{}`", method.command("login")),
            Self::Variable(name) => {
                format!("the sign-in in {name} {why}; run `{}`", command_for_ci(method))
            }
        };
        Login::Refused(self, message)
    }
}

/// What a maintainer runs to give the scheduled job a sign-in.
pub fn command_for_ci(method: MethodEntry) -> String {
    let variable = Variable::Token.name_for(method.slug(), &method.key);
    format!("{} --for-ci | gh secret set {variable} --env catalog-drift", method.command("login"))
}

impl Login {
    fn token(&self) -> Option<String> {
        let Self::Live(live) = self else { return None };
        Some(live.grant.token.clone())
    }

    /// `supplied`, with this sign-in's token in place of any packed grant.
    pub fn fill(&self, supplied: Supplied) -> Supplied {
        let own = supplied.token.filter(|token| !is_packed_grant(token));
        Supplied { token: own.or(self.token()), ..supplied }
    }

    /// A warning, if the token can do more than was reviewed.
    pub fn excess(&self) -> Option<String> {
        let Self::Live(live) = self else { return None };
        live.grant.excess()
    }

    /// Gives up the token for a fresh one, and says whether that changed anything.
    pub async fn renew(&mut self, client: &Client, method: MethodEntry<'_>) -> bool {
        let before = self.token();
        if let Self::Live(live) = self
            && let Some((vault, binding)) = live.kept.clone()
        {
            let renewed = async {
                vault.amend(&binding, &live.grant.token, Grant::refuse).await?;
                open(client, method, live.origin.clone(), (vault, binding)).await
            };
            *self = renewed.await.unwrap_or_else(state_error);
        }
        self.token() != before
    }
}
