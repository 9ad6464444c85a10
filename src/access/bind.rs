//! Puts an access together with what a user supplies, into an endpoint that can be dialled.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::command::{self, Command};
use super::{Access, Address, Carrier, Credential, Parameter, Placement, Variable};
use crate::model::{UrlPattern, fill_slots};
use crate::packages::Pinned;
use crate::process::Launch;
use crate::{secrets, text};

/// A value fills its slot, and cannot reach past it.
const ESCAPED_IN_SLOTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

const PLACEHOLDER_KEY: &str = "placeholder-for-unreviewed-code";

/// What a user brings to a method. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Supplied {
    /// A key, or an OAuth access token.
    pub token: Option<String>,
    /// The further keys, by the `key` of their fields.
    pub keys: BTreeMap<String, String>,
    /// The user's own URL, for a method that has none.
    pub secret_url: Option<String>,
    pub fields: BTreeMap<String, String>,
    /// The variables that the provider file lets its command see.
    pub variables: Vec<(String, String)>,
    /// The variables that any program needs in order to start, such as `PATH`.
    pub basic_variables: Vec<(String, String)>,
}

impl Supplied {
    /// Whether anything here is for a reviewed endpoint only.
    pub fn is_confidential(&self) -> bool {
        self.token.is_some()
            || self.secret_url.is_some()
            || !self.keys.is_empty()
            || !self.variables.is_empty()
    }
}

/// A server, with everything that it takes to reach it.
#[derive(Clone)]
pub struct Endpoint {
    pub transport: Transport,
    /// The credentials that it is sent. With any, no redirect is followed, and an echo of one is
    /// removed from whatever the server says.
    pub secrets: Vec<String>,
}

#[derive(Clone)]
pub enum Transport {
    Http { url: Url, headers: HeaderMap },
    Stdio(Launch, Option<Pinned>),
}

impl Endpoint {
    /// `None` for a command.
    pub fn url(&self) -> Option<&Url> {
        match &self.transport {
            Transport::Http { url, .. } => Some(url),
            Transport::Stdio(..) => None,
        }
    }
}

/// Why what a user supplied does not make an endpoint.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unbound {
    #[error("it needs {}", field_flags(.0, " and "))]
    MissingFields(Vec<String>),
    #[error("it needs {}", field_flags(.0, " or "))]
    MissingOneOf(Vec<String>),
    /// Each says how to supply one key.
    #[error("it lacks a key; set {}", .0.join(", and "))]
    MissingKeys(Vec<String>),
    #[error("each user has their own URL; supply one as CATALOG_URL")]
    MissingUrl,
    #[error("{0}")]
    Invalid(String),
}

fn field_flags(keys: &[String], joint: &str) -> String {
    keys.iter().map(|key| format!("`--field {key}=VALUE`")).collect::<Vec<_>>().join(joint)
}

/// The parameters that have a value, by key.
type Values<'a> = BTreeMap<&'a str, String>;

/// One of a method's keys, with what a user has for it.
struct Key<'a, 's> {
    at: Placement<'a>,
    /// The `key` of its field, unless it is the method's first.
    further: Option<&'a str>,
    is_required: bool,
    value: Option<&'s str>,
}

impl<'a> Access<'a> {
    /// Fails unless every required parameter has a valid value, since those often limit the access.
    pub fn bind(&self, supplied: &Supplied) -> Result<Endpoint, Unbound> {
        let values = self.values(&supplied.fields)?;
        self.require(&values, Parameter::is_required)?;
        let has_value = |key: &String| values.contains_key(key.as_str());
        if !self.at_least_one_of.is_empty() && !self.at_least_one_of.iter().any(has_value) {
            return Err(Unbound::MissingOneOf(self.at_least_one_of.to_vec()));
        }

        // A command may list its tools without the keys of its environment, and a URL without its
        // first key tells how it signs in.
        self.demand_keys(supplied, |at| match at.carrier {
            Carrier::Variable | Carrier::Argument => self.address.has_slot(at.name),
            Carrier::Header | Carrier::Query => Some(at) != self.credential.placement(),
        })?;

        let keys: Vec<_> = self.keys(supplied).filter_map(|k| Some((k.at, k.value?))).collect();
        let variables = supplied.variables.iter().map(|(_, value)| value.as_str());
        let mut sent = keys.iter().map(|(_, key)| *key).chain(variables);
        if sent.any(secrets::is_packed_grant) {
            let why = "the line from `login --for-ci` is no token or key, and only `refresh` and \
                `check --online` can use it; unset its variable, and run `catalog login`";
            return Err(Unbound::Invalid(why.to_owned()));
        }
        let mut secrets: Vec<_> = keys.iter().map(|(_, key)| (*key).to_owned()).collect();
        let mut transport = match (self.address, &supplied.secret_url) {
            (Address::Command(command), _) => {
                let variables = supplied.variables.iter().chain(&supplied.basic_variables);
                secrets.extend(variables.flat_map(|(n, value)| secrets::credentials_in(n, value)));
                // A server may repeat only the password of a connection string.
                secrets.extend(keys.iter().flat_map(|(_, key)| secrets::credentials_in("", key)));
                launch(command, supplied, &values, &keys)
            }
            (Address::PerUser, Some(url)) => {
                Transport::Http { url: self.own_url(url, &mut secrets)?, headers: HeaderMap::new() }
            }
            _ => Transport::Http { url: self.filled_url(&values)?, headers: HeaderMap::new() },
        };
        for parameter in &self.parameters {
            let value = values.get(parameter.key()).and_then(|value| parameter.spelled(value));
            if let Some((placement, value)) = parameter.placement.zip(value) {
                transport.place(placement, &value)?;
            }
        }
        for (placement, key) in keys {
            transport.place(placement, key)?;
        }
        Ok(Endpoint { transport, secrets })
    }

    /// The server's URL without credentials or limits: enough to ask how it signs in.
    pub fn public_url(&self, fields: &BTreeMap<String, String>) -> Result<Url, Unbound> {
        let values = self.values(fields)?;
        self.require(&values, |parameter| parameter.fills_slot)?;
        self.filled_url(&values)
    }

    /// Whether a user has to fill in a field.
    pub fn needs_fields(&self) -> bool {
        let unfilled = self.bind(&Supplied::default());
        matches!(unfilled, Err(Unbound::MissingFields(_) | Unbound::MissingOneOf(_)))
    }

    /// Fails if a command would start without a key that it requires.
    pub fn require_keys(&self, supplied: &Supplied) -> Result<(), Unbound> {
        self.demand_keys(supplied, |at| matches!(at.carrier, Carrier::Variable | Carrier::Argument))
    }

    /// What code that nobody has reviewed may have of `supplied`: the fields, and a placeholder
    /// for each key that it needs in order to start.
    pub fn with_placeholders(&self, supplied: Supplied) -> Supplied {
        let Supplied { fields, basic_variables, .. } = supplied;
        let mut safe = Supplied { fields, basic_variables, ..Supplied::default() };
        let none = Supplied::default();
        for key in self.keys(&none).filter(|k| k.is_required || self.address.has_slot(k.at.name)) {
            match key.further {
                Some(field) => drop(safe.keys.insert(field.to_owned(), PLACEHOLDER_KEY.to_owned())),
                None => safe.token = Some(PLACEHOLDER_KEY.to_owned()),
            }
        }
        safe
    }

    fn keys<'s>(&self, supplied: &'s Supplied) -> impl Iterator<Item = Key<'a, 's>> {
        let first = self.credential.placement().map(|at| Key {
            at,
            further: None,
            is_required: matches!(self.credential, Credential::Key(_)) && !self.is_key_optional,
            value: supplied.token.as_deref(),
        });
        first.into_iter().chain(self.further_keys.iter().map(|key| Key {
            at: key.placement,
            further: Some(&key.field.key),
            is_required: key.field.required != Some(false),
            value: supplied.keys.get(&key.field.key).map(String::as_str),
        }))
    }

    /// A key that fills a slot is never optional.
    fn demand_keys(
        &self,
        supplied: &Supplied,
        is_needed: impl Fn(Placement) -> bool,
    ) -> Result<(), Unbound> {
        let missing = self.keys(supplied).filter(|key| {
            let fills_slot = self.address.is_command() && self.address.has_slot(key.at.name);
            key.value.is_none() && (key.is_required || fills_slot) && is_needed(key.at)
        });
        let advice = missing.map(|key| match (key.at.own_variable(), key.further) {
            (Some(own), None) => format!("{own} or {}", Variable::Token),
            (Some(own), Some(_)) => own.to_owned(),
            (None, None) => Variable::Token.to_string(),
            (None, Some(field)) => format!("`{field}=…` in {}", Variable::Keys),
        });
        let advice: Vec<_> = advice.collect();
        if advice.is_empty() { Ok(()) } else { Err(Unbound::MissingKeys(advice)) }
    }

    /// Each value that is given or has a default.
    fn values(&self, given: &BTreeMap<String, String>) -> Result<Values<'a>, Unbound> {
        let open = || self.parameters.iter().filter(|parameter| !parameter.is_fixed());
        for (key, value) in given {
            let problem = match open().find(|parameter| parameter.key() == key) {
                Some(parameter) => parameter.problem(value),
                None => Some(match text::quoted(open().map(Parameter::key)).as_str() {
                    "" => "is unknown: the method has no fields".to_owned(),
                    known => format!("is unknown: the method's fields are {known}"),
                }),
            };
            if let Some(problem) = problem {
                return Err(Unbound::Invalid(format!("`--field {key}` {problem}")));
            }
        }
        let value = |p: &Parameter<'a>| given.get(p.key()).cloned().or_else(|| p.default());
        Ok(self.parameters.iter().filter_map(|p| Some((p.key(), value(p)?))).collect())
    }

    fn require(
        &self,
        values: &Values,
        is_needed: impl Fn(&Parameter<'a>) -> bool,
    ) -> Result<(), Unbound> {
        let missing =
            self.parameters.iter().filter(|p| is_needed(p) && !values.contains_key(p.key()));
        let missing: Vec<_> = missing.map(|parameter| parameter.key().to_owned()).collect();
        if missing.is_empty() { Ok(()) } else { Err(Unbound::MissingFields(missing)) }
    }

    fn filled_url(&self, values: &Values) -> Result<Url, Unbound> {
        let url = match self.address {
            Address::Url(url) => url.to_owned(),
            Address::Template(template) => {
                let undeclared = crate::model::slots(template).find(|s| !values.contains_key(s));
                if let Some(slot) = undeclared {
                    return Err(Unbound::Invalid(format!("no field fills the slot `{slot}`")));
                }
                fill_slots(template, |slot| {
                    utf8_percent_encode(&values[slot], ESCAPED_IN_SLOTS).to_string()
                })
            }
            Address::PerUser | Address::Command(_) => return Err(Unbound::MissingUrl),
        };
        Url::parse(&url).map_err(|_| Unbound::Invalid(format!("`{url}` is not a URL")))
    }

    /// A user's secret URL, which must be one of the provider's own.
    fn own_url(&self, secret: &str, secrets: &mut Vec<String>) -> Result<Url, Unbound> {
        let invalid = |why| Unbound::Invalid(format!("the URL in the environment {why}"));
        let url = Url::parse(secret).map_err(|_| invalid("is not a URL"))?;
        let mut patterns = self.url_patterns.iter().filter_map(|p| p.parse::<UrlPattern>().ok());
        if !patterns.any(|pattern| pattern.matches(&url)) {
            return Err(invalid("matches none of the provider's `url_patterns`"));
        }
        secrets.push(secret.to_owned());
        let segments = url.path().split('/').filter(|segment| secrets::looks_secret(segment));
        secrets.extend(segments.map(str::to_owned));
        let named = url
            .query_pairs()
            .filter(|(name, value)| secrets::is_secret_name(name) || secrets::looks_secret(value));
        secrets.extend(named.map(|(_, value)| value.into_owned()));
        Ok(url)
    }
}

fn launch(
    command: Command,
    supplied: &Supplied,
    values: &Values,
    keys: &[(Placement, &str)],
) -> Transport {
    let mut slots = values.clone();
    slots.extend(keys.iter().map(|(at, key)| (at.name, format!("{}{key}", at.prefix))));
    let fill = |text: &String| command::fill(text, |slot| slots.get(slot).map(String::as_str));
    let mut launch = Launch {
        command: command.words.iter().map(fill).collect(),
        env: [&supplied.basic_variables[..], &supplied.variables].concat(),
        folder: None,
    };
    let pinned = Pinned::of(&launch.command, command.pins);
    for (name, date) in pinned.iter().flat_map(Pinned::date_variables) {
        launch.set(name, date.to_owned());
    }
    command.fixed.iter().for_each(|(name, value)| launch.set(name, fill(value)));
    Transport::Stdio(launch, pinned)
}

impl Transport {
    /// A value replaces any other of its name, so that a user's own URL cannot undo a limit.
    fn place(&mut self, at: Placement, value: &str) -> Result<(), Unbound> {
        let (name, value) = (at.name, format!("{}{value}", at.prefix));
        let invalid = |why: &str| Unbound::Invalid(format!("the value for `{name}` {why}"));
        match (self, at.carrier) {
            (Self::Http { url, .. }, Carrier::Query) => {
                if url.query_pairs().any(|(known, _)| known == name) {
                    let pairs = url.query_pairs().into_owned();
                    let others: Vec<_> = pairs.filter(|(known, _)| known != name).collect();
                    url.query_pairs_mut().clear().extend_pairs(others);
                }
                url.query_pairs_mut().append_pair(name, &value);
            }
            (Self::Http { headers, .. }, Carrier::Header) => {
                let name =
                    HeaderName::try_from(name).map_err(|_| invalid("has no valid header"))?;
                let mut value = HeaderValue::try_from(value)
                    .map_err(|_| invalid("has a character that no header can hold"))?;
                value.set_sensitive(true);
                headers.insert(name, value);
            }
            (Self::Stdio(launch, _), Carrier::Variable) => launch.set(name, value),
            // Its slot is filled already.
            (Self::Stdio(..), Carrier::Argument) => {}
            (Self::Stdio(..), _) => return Err(invalid("cannot be sent to a command")),
            (Self::Http { .. }, Carrier::Variable | Carrier::Argument) => {
                return Err(invalid("cannot be sent to a URL"));
            }
        }
        Ok(())
    }
}
