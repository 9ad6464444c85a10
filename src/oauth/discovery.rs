//! From a server's refusal to a usable issuer, noting each deviation on the way.
//!
//! A deviation that could lead a token to the wrong place is refused. Any other is only noted.

use serde_json::Value;
use url::Url;

use super::documents::{Documents, Miss};
use super::issuer::{Abilities, Usable};
use super::{challenge, issuer, resource};
use crate::finding::Code;
use crate::mcp::{Rejection, Trace};
use crate::model::{Auth, Deviation, Issuer, SignIn};
use crate::net::Guard;
use crate::{secrets, text};

/// How many metadata URLs, and how many issuers, one server can send us to.
const MAX_CANDIDATES: usize = 5;

pub struct Discovery<'a> {
    documents: &'a Documents,
    trace: Trace,
    /// The issuer on record, which is kept for as long as the server lists it.
    known_issuer: Option<&'a str>,
    /// Those of the issuer that was found.
    pub abilities: Abilities,
    pub deviations: Vec<Deviation>,
    /// The first document that could not be fetched, and why.
    pub outage: Option<String>,
    /// A document may exist that we were not let, or not allowed, to see.
    pub obstructed: bool,
    /// The first document in whose place a firewall's page came.
    wall: Option<String>,
    /// Origins that let a request time out, and would make each further one wait as long.
    stalled: Vec<url::Origin>,
}

impl<'a> Discovery<'a> {
    pub fn new(documents: &'a Documents, trace: Trace, known_issuer: Option<&'a str>) -> Self {
        Self {
            documents,
            trace,
            known_issuer,
            abilities: Abilities::default(),
            deviations: Vec::new(),
            outage: None,
            obstructed: false,
            wall: None,
            stalled: Vec::new(),
        }
    }

    pub(super) fn guard(&self) -> &Guard {
        self.documents.client.guard()
    }

    pub fn deviate(&mut self, code: Code, message: impl AsRef<str>) {
        let message = text::shorten(&secrets::redact(message.as_ref()), 600).into_owned();
        let deviation = Deviation { code, message };
        if !self.deviations.contains(&deviation) {
            self.deviations.push(deviation);
        }
    }

    /// How to sign in to `server`, which refused us with `rejection`, or else let us in.
    pub async fn sign_in(&mut self, server: &Url, rejection: Option<&Rejection>) -> SignIn {
        let (hints, challenge_scopes) =
            rejection.map(|r| self.read_challenge(server, r)).unwrap_or_default();
        let earlier = self.deviations.len();
        let resource = self.find_resource(server, &hints).await;
        let discarded = self.deviations.iter().any(|d| d.code == Code::ResourceMismatch);

        let issuer = match (&resource, rejection) {
            (Some(resource), _) => {
                self.wall = None;
                self.find_issuer(&resource.issuers).await
            }
            (None, Some(_)) if !discarded => self.find_legacy_issuer(server).await,
            (None, Some(_)) => None,
            (None, None) => {
                // An open server needs no metadata, so a neighbour's is no fault of its own.
                self.deviations.truncate(earlier);
                None
            }
        };
        let issuer = issuer.map(|usable| {
            self.abilities = usable.abilities;
            usable.issuer
        });
        // A firewall's page counts as an outage only at a URL that the server itself named.
        if issuer.is_none() && (resource.is_some() || !hints.is_empty()) {
            self.outage = self.outage.take().or(self.wall.take());
        }
        if issuer.is_none() && self.outage.is_none() {
            self.explain_missing_oauth(resource.as_ref(), discarded);
        }
        SignIn {
            auth: match (&issuer, rejection) {
                (Some(_), _) => Auth::Oauth,
                (None, Some(_)) => Auth::ApiKey,
                (None, None) => Auth::None,
            },
            open: rejection.is_none(),
            issuer,
            resource: resource.as_ref().map(|resource| resource.id.clone()),
            resource_scopes: resource.map(|resource| resource.scopes).unwrap_or_default(),
            challenge_scopes,
        }
    }

    /// The metadata URLs and the scopes that a refusal names.
    fn read_challenge(&mut self, server: &Url, rejection: &Rejection) -> (Vec<Url>, Vec<String>) {
        if let Some(status) = rejection.status.filter(|status| *status != 401) {
            let message = format!("a missing credential is answered with {status}, not 401");
            self.deviate(Code::ChallengeStatus, message);
        }
        let (mut hints, mut scopes) = (Vec::new(), Vec::new());
        for (header, value) in &rejection.challenges {
            let mut malformed = |message: &str| self.deviate(Code::ChallengeMalformed, message);
            if !rejection.challenges.iter().any(|(name, _)| name == "www-authenticate") {
                malformed(&format!("the challenge comes in a header named `{header}`"));
            }
            for parameter in challenge::bearer_parameters(value) {
                if parameter.name == "scope" {
                    add_words(&mut scopes, &parameter.value);
                } else if parameter.name == "resource_metadata" {
                    if !parameter.quoted {
                        malformed("`resource_metadata` is not quoted");
                    }
                    if Url::parse(&parameter.value).is_err() {
                        malformed("`resource_metadata` is not an absolute URL");
                    }
                    hints.extend(server.join(&parameter.value).ok().filter(|u| !hints.contains(u)));
                    if hints.len() > 1 {
                        malformed("`resource_metadata` is given more than once");
                    }
                }
            }
        }
        hints.truncate(MAX_CANDIDATES);
        (hints, scopes)
    }

    async fn find_resource(&mut self, server: &Url, hints: &[Url]) -> Option<resource::Resource> {
        let guesses = resource::well_known(server).filter(|url| !hints.contains(url));
        for url in hints.iter().cloned().chain(guesses).collect::<Vec<_>>() {
            let before = self.deviations.len();
            let found =
                self.read(&url, |this, doc| resource::read(this, doc, server, &url, hints)).await;
            if found.is_some() {
                return found;
            }
            if hints.contains(&url) && self.outage.is_none() && self.deviations.len() == before {
                let message = format!("the challenge points at {url}, which has no metadata");
                self.deviate(Code::ChallengeMalformed, message);
            }
        }
        None
    }

    /// The known issuer wherever it stands in the list, else the first that can be used.
    async fn find_issuer(&mut self, listed: &[String]) -> Option<Usable> {
        let known = self.known_issuer.map(|id| id.trim_end_matches('/'));
        let known = listed.iter().position(|id| Some(id.trim_end_matches('/')) == known);
        let (mut other, mut is_known_hidden) = (None, false);
        for (index, id) in listed.iter().enumerate() {
            if Some(index) != known && (index >= MAX_CANDIDATES || other.is_some()) {
                continue;
            }
            let earlier = self.deviations.len();
            let was_obstructed = std::mem::take(&mut self.obstructed);
            let found = self.read_issuer(id).await;
            is_known_hidden |= Some(index) == known && self.obstructed;
            self.obstructed |= was_obstructed;
            let Some(found) = found else { continue };
            if known.is_none_or(|known| known == index) {
                return Some(found);
            }
            other = Some((found, self.deviations.split_off(earlier)));
        }
        // While the known issuer cannot be read, another is no sign that it was replaced.
        let (found, deviations) = other.filter(|_| self.outage.is_none() && !is_known_hidden)?;
        self.deviations.extend(deviations);
        Some(found)
    }

    async fn read_issuer(&mut self, id: &str) -> Option<Usable> {
        for url in Issuer::metadata_urls(id) {
            let found = self.read(&url, |this, doc| issuer::read(this, doc, id, &url)).await;
            // The other places are on the same host, and one refusal says it all.
            if found.is_some() || self.guard().check(&url).is_err() {
                return found;
            }
        }
        None
    }

    /// Revision 2025-03-26 knew no resource metadata: the server's origin was the issuer.
    async fn find_legacy_issuer(&mut self, server: &Url) -> Option<Usable> {
        let origin = server.origin().ascii_serialization();
        let url = Issuer::metadata_urls(&origin).into_iter().next()?;
        let found = self.read(&url, |this, doc| issuer::read(this, doc, &origin, &url)).await?;
        let message = format!("there is no resource metadata, only issuer metadata at {url}");
        self.deviate(Code::MetadataLegacy, message);
        Some(found)
    }

    fn explain_missing_oauth(&mut self, resource: Option<&resource::Resource>, discarded: bool) {
        let has = |codes: &[Code]| self.deviations.iter().any(|d| codes.contains(&d.code));
        let why = match resource.map(|resource| &resource.issuers) {
            Some(issuers) if issuers.is_empty() => {
                "the resource metadata lists no authorization server".to_owned()
            }
            _ if has(&[Code::IssuerMismatch, Code::PkceMissing, Code::HostRefused]) => {
                "the published metadata cannot be used".to_owned()
            }
            Some(issuers) => {
                format!("the issuer {} publishes no usable metadata", text::listed(issuers, 3))
            }
            None if discarded && has(&[Code::ResourceMismatch]) => {
                "the only resource metadata is another server's".to_owned()
            }
            None => return,
        };
        self.deviate(Code::OauthUndiscoverable, format!("{why}, so there is no browser sign-in"));
    }

    /// Fetches `url` and has `judge` read it. Either way, `judge` says what follows, for the trace.
    async fn read<T>(
        &mut self,
        url: &Url,
        judge: impl FnOnce(&mut Self, &Value) -> Result<(T, String), &'static str>,
    ) -> Option<T> {
        if self.stalled.contains(&url.origin()) {
            return None;
        }
        let fetched = self.documents.get(url).await;
        self.trace.hops("GET", &fetched.hops);
        self.obstructed |=
            matches!(fetched.content, Err(Miss::Masked(_) | Miss::Walled | Miss::Refused(_)));
        let (found, outcome) = match &fetched.content {
            Ok(document) => match judge(self, document) {
                Ok((found, outcome)) => (Some(found), outcome),
                Err(why) => (None, format!("discarded: {why}")),
            },
            Err(Miss::Absent(why) | Miss::Masked(why)) => (None, (*why).to_owned()),
            Err(Miss::Walled) => {
                self.wall.get_or_insert(format!(
                    "{url} answers 403 with a web page, as a bot wall does"
                ));
                (None, "a web page that refuses access".to_owned())
            }
            Err(Miss::Refused(refusal)) => {
                self.deviate(Code::HostRefused, format!("{url} was not fetched: {refusal}"));
                (None, "not sent".to_owned())
            }
            Err(Miss::Unreachable { why, stalled }) => {
                self.stalled.extend(stalled.then(|| url.origin()));
                self.outage.get_or_insert(format!("{url} could not be read: {why}"));
                (None, why.clone())
            }
        };
        self.trace.step(("GET", &fetched.url, ""), fetched.status, &outcome, fetched.content.ok());
        found
    }

    /// A list of strings, also when it is sent as one string.
    pub(super) fn list(&mut self, document: &Value, key: &str) -> Vec<String> {
        let mut words = Vec::new();
        match &document[key] {
            Value::Array(items) => {
                items.iter().filter_map(Value::as_str).for_each(|i| add_words(&mut words, i));
            }
            Value::String(text) => {
                self.deviate(Code::MetadataMalformed, format!("`{key}` is a string, not a list"));
                add_words(&mut words, text);
            }
            _ => {}
        }
        words
    }

    pub(super) fn note_nulls(&mut self, document: &Value) {
        let entries = document.as_object().into_iter().flatten();
        let mut nulls: Vec<_> = entries.filter(|(_, v)| v.is_null()).map(|(key, _)| key).collect();
        nulls.sort();
        if !nulls.is_empty() {
            let message =
                format!("null stands where a key should be left out: {}", text::quoted(nulls));
            self.deviate(Code::MetadataMalformed, message);
        }
    }
}

/// The most scopes that are read from one list.
const MAX_WORDS: usize = 2_000;

fn add_words(words: &mut Vec<String>, text: &str) {
    for word in text.split_whitespace() {
        if words.len() < MAX_WORDS && !words.iter().any(|known| known == word) {
            words.push(word.to_owned());
        }
    }
}
