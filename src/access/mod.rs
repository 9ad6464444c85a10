//! A method resolved once: where its server is, what it is sent, and what a user must supply.
//!
//! A provider file states these in a dozen optional keys. Everything that dials a server or
//! describes one to a client reads an [`Access`] instead, so that none of them can differ.

mod bind;
mod environment;
mod parameter;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};

pub use bind::{Endpoint, Launch, Supplied, Transport, Unbound};
pub use environment::{Environment, Given, Variable};
pub use parameter::Parameter;

use crate::model::{Auth, Field, KeyLocation, KeyPlacement, Method, slots};
use crate::store::MethodEntry;

pub struct Access<'a> {
    pub address: Address<'a>,
    pub credential: Credential<'a>,
    pub parameters: Vec<Parameter<'a>>,
    /// If there are any, one of these parameters needs a value.
    pub at_least_one_of: &'a [String],
    /// What a user's own URL must match.
    url_patterns: &'a [String],
}

/// Where a server is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Address<'a> {
    Url(&'a str),
    /// A URL with `{slots}`, which parameters fill.
    Template(&'a str),
    /// Each user has a URL of their own, which may hold a secret.
    PerUser,
    Command {
        words: &'a [String],
        /// The variables that it may see, besides those that any program needs.
        variables: &'a [String],
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Credential<'a> {
    None,
    Key(Placement<'a>),
    Oauth,
}

/// Where a credential or a parameter goes in a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement<'a> {
    pub carrier: Carrier,
    pub name: &'a str,
    pub prefix: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carrier {
    Header,
    Query,
    /// The environment of a command.
    Variable,
}

/// Why nothing can connect through a method, whatever a user supplies.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unusable {
    #[error("it is not an MCP server")]
    NotMcp,
    #[error("it needs exactly one URL or command")]
    NoSingleAddress,
    #[error("a key placed in `{0}` cannot be sent to an MCP URL")]
    KeyOutsideRequest(KeyLocation),
    #[error("a command takes its key only by `key_placement.location = \"env\"`")]
    KeyOutsideEnvironment,
    #[error("it requires the field `{0}`, which only its own product's form can fill")]
    UnfillableField(String),
    #[error("it is reached in a way that this program does not know (`{0}` in `pass_through`)")]
    UnknownValue(String),
}

impl<'a> Access<'a> {
    pub fn of(method: MethodEntry<'a>) -> Result<Self, Unusable> {
        Self::resolve(method.declared, &method.provider.value.url_patterns)
    }

    /// The access of a method whose provider has `url_patterns`.
    pub fn resolve(method: &'a Method, url_patterns: &'a [String]) -> Result<Self, Unusable> {
        if let Some(place) = method.unknown_route() {
            return Err(Unusable::UnknownValue(place.to_owned()));
        }
        if !method.speaks_mcp() {
            return Err(Unusable::NotMcp);
        }
        if let Some(field) = unfillable_field(method) {
            return Err(Unusable::UnfillableField(field.key.clone()));
        }
        let address = Address::of(method).ok_or(Unusable::NoSingleAddress)?;
        let parameters = method.config_fields().map(|field| Parameter::of(field, address));
        let requirements = method.config_requirements.as_ref();
        Ok(Self {
            address,
            credential: Credential::of(method, address)?,
            parameters: parameters.collect(),
            at_least_one_of: requirements.and_then(|r| r.at_least_one_of.as_deref()).unwrap_or(&[]),
            url_patterns,
        })
    }
}

/// A user supplies one key and chooses no variant, so a further required field would be dropped.
fn unfillable_field(method: &Method) -> Option<&Field> {
    let keys = method.credential_fields.iter().flatten().filter(|_| method.auth == Auth::ApiKey);
    let of_variants = method.variants.iter().flatten().flat_map(|v| &v.tenant_fields).flatten();
    let is_required = |field: &&Field| field.required == Some(true);
    keys.filter(is_required).skip(1).chain(of_variants).find(is_required)
}

impl<'a> Address<'a> {
    /// Every address that `method` declares. `check` requires that there is at most one.
    pub fn declared(method: &'a Method) -> impl Iterator<Item = Self> {
        let variables = method.env.as_deref().unwrap_or_default();
        [
            method.server_url.as_deref().map(Self::Url),
            method.server_url_template.as_deref().map(Self::Template),
            method.generated_url.then_some(Self::PerUser),
            method.command.as_deref().map(|words| Self::Command { words, variables }),
        ]
        .into_iter()
        .flatten()
    }

    /// `None` unless `method` declares exactly one.
    pub fn of(method: &'a Method) -> Option<Self> {
        let mut declared = Self::declared(method);
        declared.next().filter(|_| declared.next().is_none())
    }

    pub fn is_command(self) -> bool {
        matches!(self, Self::Command { .. })
    }

    /// The URL, template or command line; `None` where each user has their own.
    pub fn shared_text(self) -> Option<String> {
        (self != Self::PerUser).then(|| self.to_string())
    }

    fn has_slot(self, name: &str) -> bool {
        matches!(self, Self::Template(template) if slots(template).any(|slot| slot == name))
    }
}

impl Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) | Self::Template(url) => f.write_str(url),
            Self::PerUser => f.write_str("the user's own URL"),
            Self::Command { words, .. } => f.write_str(&shell_words::join(*words)),
        }
    }
}

impl<'a> Credential<'a> {
    fn of(method: &'a Method, address: Address) -> Result<Self, Unusable> {
        let credential = match (method.auth, &method.key_placement) {
            (Auth::None, _) => Self::None,
            (Auth::Oauth, _) => Self::Oauth,
            (Auth::ApiKey, None) => Self::Key(Placement::BEARER),
            (Auth::ApiKey, Some(key)) => Self::Key(Placement::of_key(key)?),
        };
        match (credential, address.is_command()) {
            (Self::Key(key), true) if key.carrier != Carrier::Variable => {
                Err(Unusable::KeyOutsideEnvironment)
            }
            (Self::Key(key), false) if key.carrier == Carrier::Variable => {
                Err(Unusable::KeyOutsideRequest(KeyLocation::Env))
            }
            _ => Ok(credential),
        }
    }

    /// Where a key or an access token goes.
    pub fn placement(self) -> Option<Placement<'a>> {
        match self {
            Self::None => None,
            Self::Key(placement) => Some(placement),
            Self::Oauth => Some(Placement::BEARER),
        }
    }
}

impl<'a> Placement<'a> {
    const BEARER: Self =
        Self { carrier: Carrier::Header, name: "Authorization", prefix: "Bearer " };

    fn of_key(key: &'a KeyPlacement) -> Result<Self, Unusable> {
        let carrier = match key.location {
            KeyLocation::Header => Carrier::Header,
            KeyLocation::Query => Carrier::Query,
            KeyLocation::Env => Carrier::Variable,
            KeyLocation::BodyJson => return Err(Unusable::KeyOutsideRequest(key.location)),
        };
        Ok(Self { carrier, name: &key.name, prefix: key.prefix() })
    }
}
