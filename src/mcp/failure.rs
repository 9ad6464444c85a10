//! The ways in which a request gets no result, and what each one says about the server.

use std::fmt::{self, Display};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::message::{Message, UNSUPPORTED_VERSION, Unreadable};
use super::{HANDSHAKE_VERSIONS, STATELESS_VERSION, lists};
use crate::json::{self, Object, Raw};
use crate::secrets::Redactor;
use crate::{net, text};

/// The most memory that is spent on a refusal.
pub(super) const MAX_REFUSAL_BYTES: usize = 512 << 10;

/// How servers say "sign in" when they do not say 401.
const CREDENTIAL_WORDS: &str = "unauthori,authenticat,authorization,auth required,credential,bearer,\
    api key,api_key,api-key,apikey,access key,api token,access token,auth token,invalid token,\
    invalid_token,missing token,no token,expired token,token required,token is,login,log in,\
    logged in,sign in,forbidden,denied";

/// What a refusal mentions when it is of where the request came from, and not of who sent it.
const FILTER_WORDS: [&str; 5] = ["origin", "host header", "ip address", "firewall", "blocked"];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Net(#[from] net::Error),
    /// The server, or something in front of it, said no.
    #[error("{0}")]
    Rejected(Box<Rejection>),
    /// What came back is not MCP, or nothing came back.
    #[error("{0}")]
    Broken(String),
    /// A command did not start, or ended before it was of use. The first line says which, and any
    /// others are the end of its standard error.
    #[error("{0}")]
    Crashed(String),
}

#[derive(Clone, Debug, Default)]
pub struct Rejection {
    /// Absent on a transport without statuses.
    pub status: Option<u16>,
    /// Each `WWW-Authenticate` header, under the name that it came with.
    pub challenges: Vec<(String, String)>,
    /// The JSON-RPC error, if there was one.
    pub error: Option<Value>,
    /// The JSON-RPC error as it was spelled, else the body, unless that is a web page.
    pub body: String,
    pub web_page: bool,
    pub outage: bool,
}

impl Rejection {
    /// Of an error that is too large to keep, only the code and the start of the message stay.
    pub(super) fn with_error(self, error: &RawValue) -> Self {
        let whole = (json::weight(error.get()) <= MAX_REFUSAL_BYTES).then(|| error.get());
        if let Some((Ok(parsed), spelled)) = whole.map(|text| (serde_json::from_str(text), text)) {
            return Self { error: Some(parsed), body: spelled.to_owned(), ..self };
        }
        let parts = Object::of(error).unwrap_or_default();
        let message: String = parts.read("message").unwrap_or_default();
        let brief =
            json!({"code": parts.read::<i64>("code"), "message": text::shorten(&message, 50_000)});
        Self { body: brief.to_string(), error: Some(brief), ..self }
    }

    fn is_challenge(&self) -> bool {
        !self.outage && (self.status == Some(401) || !self.challenges.is_empty())
    }

    fn message(&self) -> &str {
        (self.error.as_ref().and_then(|error| error["message"].as_str())).unwrap_or(&self.body)
    }

    /// The words in which it refuses, without whatever else a JSON body holds.
    fn complaint(&self) -> String {
        let body = || json::parse(self.body.as_bytes()).ok();
        let Some(document) = self.error.clone().or_else(body).filter(Value::is_object) else {
            return self.body.trim().to_lowercase();
        };
        let parts = ["message", "error", "error_description", "errors", "detail", "data"];
        let parts = parts.iter().filter_map(|key| document.get(key)).map(Value::to_string);
        parts.collect::<String>().to_lowercase()
    }

    pub fn wants_credentials(&self) -> bool {
        if self.is_challenge() {
            return true;
        }
        let complaint = self.complaint();
        let code = self.error.as_ref().and_then(|error| error["code"].as_i64());
        let says_so = matches!(code, Some(401 | 403))
            || CREDENTIAL_WORDS.split(',').any(|words| complaint.contains(words));
        let is_filter = FILTER_WORDS.iter().any(|words| complaint.contains(words));
        match self.status {
            _ if self.outage || self.web_page => false,
            Some(403) => {
                !is_filter && (says_so || complaint.is_empty() || self.body.starts_with('{'))
            }
            None | Some(200 | 400 | 402 | 422) => says_so,
            Some(_) => false,
        }
    }

    /// Whether it comes from a rate limit or a filter, which say nothing of the server behind them.
    pub fn is_wall(&self) -> bool {
        matches!(self.status, Some(403 | 429)) && !self.wants_credentials()
    }
}

impl Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = crate::secrets::redact(self.message().trim());
        let message = text::shorten(&message, 120);
        match (self.status, &self.error) {
            (Some(429), _) => write!(f, "it keeps answering 429, too many requests"),
            (Some(status @ 300..400), _) => {
                write!(
                    f,
                    "it redirects ({status}), and requests with credentials follow no redirect"
                )
            }
            (Some(403), _) if self.web_page || self.outage => {
                write!(f, "it answers 403 with a web page, as a bot wall does")
            }
            (Some(status), _) if self.web_page => write!(f, "it answers {status} with a web page"),
            (_, Some(error)) => write!(f, "it answers with error {}: {message}", error["code"]),
            (Some(status), None) if message.is_empty() => write!(f, "it answers {status}"),
            (status, None) => write!(f, "it answers {}: {message}", status.unwrap_or_default()),
        }
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(Box::new(rejection))
    }
}

impl From<Unreadable> for Failure {
    fn from(unreadable: Unreadable) -> Self {
        Self::Broken(format!("its answer is not usable JSON: {}", unreadable.why))
    }
}

impl Failure {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Net(net::Error::Timeout))
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    pub fn wants_credentials(&self) -> bool {
        self.rejection().is_some_and(Rejection::wants_credentials)
    }

    pub fn status(&self) -> Option<u16> {
        self.rejection()?.status
    }

    pub fn rpc_code(&self) -> Option<i64> {
        self.rejection()?.error.as_ref()?["code"].as_i64()
    }

    /// Whether an older era would fare no better. Old servers do crash on a new request, or
    /// never answer it.
    pub(super) fn ends_negotiation(&self) -> bool {
        match self {
            Self::Net(net::Error::Broken(_) | net::Error::Timeout)
            | Self::Broken(_)
            | Self::Crashed(_) => false,
            Self::Net(_) => true,
            Self::Rejected(rejection) => rejection.is_challenge() || rejection.status == Some(429),
        }
    }

    pub(super) fn suggests_legacy_transport(&self) -> bool {
        self.rpc_code() != Some(UNSUPPORTED_VERSION)
            && self.rejection().is_some_and(|rejection| {
                matches!(rejection.status, Some(400 | 404 | 405)) && !rejection.wants_credentials()
            })
    }

    /// Whether it refuses a version, and then lists the stateless one among those that it takes.
    pub(super) fn offers_stateless(&self) -> bool {
        let error = self.rejection().and_then(|rejection| rejection.error.as_ref());
        error.is_some_and(|error| lists(&error["data"]["supported"], STATELESS_VERSION))
    }

    /// The newest handshake version among those that a refusal lists.
    pub(super) fn offered_version(&self) -> Option<&'static str> {
        let supported = &self.rejection()?.error.as_ref()?["data"]["supported"];
        HANDSHAKE_VERSIONS.into_iter().find(|version| lists(supported, version))
    }

    pub(super) fn redact(&mut self, redactor: &Redactor) {
        let rewrite = |text: &mut String| *text = redactor.redact(text).into_owned();
        match self {
            Self::Net(_) => {}
            Self::Broken(text) | Self::Crashed(text) => rewrite(text),
            Self::Rejected(rejection) => {
                rejection.body = match rejection.error {
                    Some(_) => redactor.redact_json(&rejection.body).into_owned(),
                    None => redactor.redact(&rejection.body).into_owned(),
                };
                rejection.challenges.iter_mut().for_each(|(_, value)| rewrite(value));
                rejection.error.iter_mut().for_each(|error| redactor.redact_value(error));
            }
        }
    }
}

/// The result in a JSON-RPC response, or its error with what else is `known` of the reply.
pub(super) fn result_of(response: Message, known: Rejection) -> Result<Raw, Failure> {
    match response {
        Message { error: Some(error), .. } if error.get().starts_with('{') => {
            Err(known.with_error(&error).into())
        }
        Message { result: Some(result), .. } => Ok(result),
        Message { error: Some(error), .. } if error.get().len() <= MAX_REFUSAL_BYTES => {
            Err(Rejection { body: error.get().to_owned(), ..known }.into())
        }
        _ => Err(Failure::Broken("its answer has neither a result nor an error".to_owned())),
    }
}
