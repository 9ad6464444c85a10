//! What a server was seen to need and to offer.

use std::fmt::{self, Display};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{Auth, Date, is_default, words};
use crate::finding::Code;
use crate::json::Node;

/// `ledger/<slug>/<method>.observed.json`: a probe without credentials, and its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observation {
    /// The day on which this content was first seen.
    pub observed_on: Date,
    pub server_url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirects_to: Option<String>,
    pub sign_in: SignIn,
    /// What an earlier probe saw, kept to measure drift until a review accepts a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_sign_in: Option<SignIn>,
    pub deviations: Vec<Deviation>,
    pub trace: Vec<Step>,
}

impl Observation {
    /// The URLs at which the probe found a metadata document.
    pub fn document_urls(&self) -> impl Iterator<Item = &str> {
        let steps = self.trace.iter().filter(|step| step.document.is_some());
        steps.map(|step| step.request.url.as_str())
    }
}

/// How a server wants its clients to sign in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub auth: Auth,
    /// The server lists its tools without credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<Issuer>,
    /// The identifier to request tokens for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_scopes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub challenge_scopes: Vec<String>,
}

impl SignIn {
    /// The scopes to draft. The issuer's general list is never a source.
    pub fn suggested_scopes(&self) -> &[String] {
        if self.challenge_scopes.is_empty() {
            &self.resource_scopes
        } else {
            &self.challenge_scopes
        }
    }

    /// The scopes that the server itself names.
    pub fn server_scopes(&self) -> impl Iterator<Item = &String> {
        self.resource_scopes.iter().chain(&self.challenge_scopes)
    }

    /// The same facts with their lists in order, so that equality ignores the server's order.
    pub fn sorted(mut self) -> Self {
        self.resource_scopes.sort();
        self.challenge_scopes.sort();
        if let Some(issuer) = &mut self.issuer {
            issuer.scopes.sort();
        }
        self
    }
}

/// An authorization server whose metadata passed validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub id: String,
    pub metadata_url: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration_endpoint: Option<String>,
    /// It accepts a URL as the client ID.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cimd: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
}

words!(Registration { Cimd = "cimd", Dcr = "dcr" });

impl Issuer {
    /// Where the issuer `id` may publish, in order. One with a path has no fallback at the root.
    pub fn metadata_urls(id: &str) -> Vec<Url> {
        let Ok(issuer) = Url::parse(id) else { return Vec::new() };
        let path = issuer.path().trim_end_matches('/');
        let mut places = vec![
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        places.dedup();
        let at = |place: &String| {
            let mut url = issuer.clone();
            url.set_path(place);
            url
        };
        places.iter().map(at).collect()
    }

    /// Empty when only pre-registered clients can sign in.
    pub fn registration(&self) -> Vec<Registration> {
        let cimd = self.cimd.then_some(Registration::Cimd);
        let dcr = self.registration_endpoint.as_ref().map(|_| Registration::Dcr);
        cimd.into_iter().chain(dcr).collect()
    }

    pub fn registration_in_words(&self) -> String {
        let modes: Vec<_> =
            self.registration().iter().map(|m| m.to_string().to_uppercase()).collect();
        match modes.is_empty() {
            true => "pre-registered clients only".to_owned(),
            false => modes.join(" or "),
        }
    }
}

/// A way in which a server departs from the specifications.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deviation {
    pub code: Code,
    pub message: String,
}

/// One request, its answer, and what followed from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub request: RequestLine,
    /// Absent when no answer came.
    pub status: Option<u16>,
    pub outcome: String,
    /// The metadata document that came back, whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<Value>,
}

/// The request of a step. Files and reports have it as one line, such as `POST URL initialize`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct RequestLine {
    pub verb: String,
    pub url: String,
    /// The MCP method that it carried; empty for a document.
    pub purpose: String,
}

impl Display for RequestLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {} {}", self.verb, self.url, self.purpose).trim_end())
    }
}

impl From<RequestLine> for String {
    fn from(request: RequestLine) -> Self {
        request.to_string()
    }
}

impl From<String> for RequestLine {
    fn from(line: String) -> Self {
        let mut parts = line.splitn(3, ' ').map(str::to_owned);
        let [verb, url, purpose] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        Self { verb, url, purpose }
    }
}

/// `ledger/<slug>/<method>.tools.json`: the server's tools and instructions, as it sent them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inventory {
    /// The day on which this content was first seen.
    pub observed_on: Date,
    /// The URL or the command that gave the list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_at: Option<String>,
    pub source: ToolSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: Vec<Node>,
}

/// Raw tool definitions, with the instructions that came with them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolList {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: Vec<Node>,
}

/// What a server claims of one of its tools, as far as that bears on the tool's class.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hints {
    pub read_only: Option<bool>,
    pub destructive: bool,
}

/// The hints of each tool in a list, by name.
pub type ReviewedHints = foldhash::HashMap<CompactString, Hints>;

impl Hints {
    pub fn of(definition: &Node) -> Self {
        let hints = &definition["annotations"];
        let read_only = hints["readOnlyHint"].as_bool();
        Self { read_only, destructive: hints["destructiveHint"] == true }
    }

    pub fn of_each(definitions: &[Node]) -> ReviewedHints {
        let named = |tool: &Node| Some((tool["name"].as_str()?.into(), Self::of(tool)));
        definitions.iter().filter_map(named).collect()
    }
}

words!(ToolSource {
    Open = "open-server",
    SignedIn = "signed-in",
    SavedList = "saved-list",
    Command = "command",
});
