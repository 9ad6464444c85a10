//! A method resolved once: where its server is, what it is sent, and what a user must supply.
//!
//! A provider file states these in a dozen optional keys. Everything that dials a server or
//! describes one to a client reads an [`Access`] instead, so that none of them can differ.

mod bind;
mod command;
mod environment;
mod parameter;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};

pub use bind::{Endpoint, Supplied, Transport, Unbound};
pub use command::{Command, is_script_flag, is_variable_name};
pub use environment::{Environment, Given, Variable};
pub use parameter::Parameter;

use crate::model::{Auth, Field, KeyLocation, KeyPlacement, Method, slots};
use crate::store::MethodEntry;

pub struct Access<'a> {
    pub address: Address<'a>,
    pub credential: Credential<'a>,
    /// Whether a command can start without its first key.
    pub is_key_optional: bool,
    /// The keys that are sent beside the credential.
    pub further_keys: Vec<FurtherKey<'a>>,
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
    Command(Command<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Credential<'a> {
    None,
    Key(Placement<'a>),
    Oauth,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FurtherKey<'a> {
    pub field: &'a Field,
    pub placement: Placement<'a>,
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
    /// A slot of a command.
    Argument,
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
    #[error("a command takes a key only at the location `env` or `argument`")]
    KeyOutsideEnvironment,
    #[error("its command has no slot `{{{0}}}` for the key")]
    KeyWithoutSlot(String),
    #[error("nothing fills `{0}` in its command")]
    UnfilledPlaceholder(String),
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
        let credentials = || method.credential_fields.iter().flatten();
        let further_keys = credentials().filter_map(|field| {
            let placement = Placement::of_key(field.placement.as_ref()?, address);
            Some(placement.map(|placement| FurtherKey { field, placement }))
        });
        let access = Self {
            address,
            credential: Credential::of(method, address)?,
            is_key_optional: (credentials().find(|field| field.placement.is_none()))
                .is_some_and(|field| field.required == Some(false)),
            further_keys: further_keys.collect::<Result<_, _>>()?,
            parameters: parameters.collect(),
            at_least_one_of: requirements.and_then(|r| r.at_least_one_of.as_deref()).unwrap_or(&[]),
            url_patterns,
        };
        let is_declared = |slot: &str| {
            access.parameters.iter().any(|parameter| parameter.key() == slot)
                || access.key_placements().any(|placement| placement.name == slot)
        };
        match address.command().and_then(|command| command.unfilled(is_declared)) {
            Some(placeholder) => Err(Unusable::UnfilledPlaceholder(placeholder.to_owned())),
            None => Ok(access),
        }
    }

    /// Where the credential goes, and each further key.
    pub fn key_placements(&self) -> impl Iterator<Item = Placement<'a>> {
        let further = self.further_keys.iter().map(|key| key.placement);
        self.credential.placement().into_iter().chain(further)
    }
}

/// A user chooses no variant, and only one key can do without a `placement`. Any other required
/// field would be dropped.
fn unfillable_field(method: &Method) -> Option<&Field> {
    let keys = method.credential_fields.iter().flatten().filter(|_| method.auth == Auth::ApiKey);
    let keys = keys.filter(|field| field.placement.is_none());
    let of_variants = method.variants.iter().flatten().flat_map(|v| &v.tenant_fields).flatten();
    let is_required = |field: &&Field| field.required == Some(true);
    keys.filter(is_required).skip(1).chain(of_variants).find(is_required)
}

impl<'a> Address<'a> {
    /// Every address that `method` declares. `check` requires that there is at most one.
    pub fn declared(method: &'a Method) -> impl Iterator<Item = Self> {
        [
            method.server_url.as_deref().map(Self::Url),
            method.server_url_template.as_deref().map(Self::Template),
            method.generated_url.then_some(Self::PerUser),
            Command::of(method).map(Self::Command),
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
        self.command().is_some()
    }

    pub fn command(self) -> Option<Command<'a>> {
        match self {
            Self::Command(command) => Some(command),
            _ => None,
        }
    }

    /// The URL, template or command line; `None` where each user has their own.
    pub fn shared_text(self) -> Option<String> {
        (self != Self::PerUser).then(|| self.to_string())
    }

    fn has_slot(self, name: &str) -> bool {
        match self {
            Self::Template(template) => slots(template).any(|slot| slot == name),
            Self::Command(command) => command.has_slot(name),
            Self::Url(_) | Self::PerUser => false,
        }
    }
}

impl Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) | Self::Template(url) => f.write_str(url),
            Self::PerUser => f.write_str("the user's own URL"),
            Self::Command(command) => {
                for (name, value) in command.fixed {
                    write!(f, "{name}={} ", shell_words::quote(value))?;
                }
                f.write_str(&shell_words::join(command.words))
            }
        }
    }
}

impl<'a> Credential<'a> {
    fn of(method: &'a Method, address: Address) -> Result<Self, Unusable> {
        Ok(match (method.auth, &method.key_placement) {
            (Auth::None, _) => Self::None,
            (Auth::Oauth, _) => Self::Oauth,
            (Auth::ApiKey, None) if address.is_command() => Err(Unusable::KeyOutsideEnvironment)?,
            (Auth::ApiKey, None) => Self::Key(Placement::BEARER),
            (Auth::ApiKey, Some(key)) => Self::Key(Placement::of_key(key, address)?),
        })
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

    fn of_key(key: &'a KeyPlacement, address: Address) -> Result<Self, Unusable> {
        let carrier = match (key.location, address.is_command()) {
            (KeyLocation::Header, false) => Carrier::Header,
            (KeyLocation::Query, false) => Carrier::Query,
            (location, false) => return Err(Unusable::KeyOutsideRequest(location)),
            (KeyLocation::Env, true) => Carrier::Variable,
            (KeyLocation::Argument, true) if address.has_slot(&key.name) => Carrier::Argument,
            (KeyLocation::Argument, true) => Err(Unusable::KeyWithoutSlot(key.name.clone()))?,
            (_, true) => return Err(Unusable::KeyOutsideEnvironment),
        };
        Ok(Self { carrier, name: &key.name, prefix: key.prefix() })
    }

    /// The variable that a command's key is also taken from. A URL's key has none: else a provider
    /// file could have any of the caller's secrets sent to a host of its choice.
    pub fn own_variable(self) -> Option<&'a str> {
        let is_local = matches!(self.carrier, Carrier::Variable | Carrier::Argument);
        (is_local && !Environment::is_ours(self.name)).then_some(self.name)
    }
}
