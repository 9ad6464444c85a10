//! A strict authorization server: it checks PKCE, and a reused refresh token ends the grant.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::support::provider::RESOURCE;
use crate::support::{Provider, Reply, Request};

/// The secret of the client `machine`, which has to post it.
pub const CLIENT_SECRET: &str = "the machine's secret";

pub type Form = BTreeMap<String, String>;

pub fn form(text: &str) -> Form {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

#[derive(Default)]
pub struct State {
    pub access_tokens: HashSet<String>,
    pub refresh_tokens: HashSet<String>,
    /// Laid over each answer of the token endpoint, and of the registration endpoint.
    pub token_answer: Value,
    pub registration_answer: Value,
    /// Added to the address that the browser returns to.
    pub iss: Option<String>,
    /// The token endpoint answers 503.
    pub is_down: bool,
    authorization: Form,
    issued: usize,
}

pub struct Issuer {
    pub provider: Provider,
    state: Arc<Mutex<State>>,
}

impl Issuer {
    pub fn start() -> Self {
        let (provider, state) = (Provider::oauth(), Arc::new(Mutex::new(State::default())));
        let shared = state.clone();
        provider.change(|state| state.locked = false);
        provider.quirk(move |request| shared.lock().unwrap().answer(request));
        Self { provider, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn origin(&self) -> &str {
        &self.provider.server.origin
    }

    pub fn publish(&self, key: &str, value: Value) {
        self.provider.change(|state| state.issuer[key] = value);
    }

    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.provider.server.requests().into_iter().filter(|r| r.path == path).collect()
    }

    pub fn refreshes(&self) -> Vec<Form> {
        let forms = self.requests("/token").into_iter().map(|request| form(&request.body));
        forms.filter(|form| form["grant_type"] == "refresh_token").collect()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Option<Reply> {
        let token = request.header("authorization").trim_start_matches("Bearer ");
        Some(match request.path.as_str() {
            "/register" => Reply::json(
                201,
                overlaid(json!({"client_id": "dynamic"}), &self.registration_answer),
            ),
            "/authorize" => self.authorize(form(&request.query)),
            "/revoke" => {
                let token = &form(&request.body)["token"];
                self.access_tokens.remove(token);
                self.refresh_tokens.remove(token);
                Reply::status(200)
            }
            "/token" if self.is_down => Reply::status(503),
            "/token" => self.token(&form(&request.body)),
            "/mcp" if !self.access_tokens.contains(token) => {
                let challenge =
                    format!("Bearer resource_metadata=\"{}{RESOURCE}\"", request.origin);
                Reply::status(401).header("www-authenticate", &challenge)
            }
            _ => return None,
        })
    }

    fn authorize(&mut self, asked: Form) -> Reply {
        let mut back = Url::parse(&asked["redirect_uri"]).unwrap();
        (back.query_pairs_mut())
            .extend_pairs([("code", "the-code"), ("state", &asked["state"])])
            .extend_pairs(self.iss.iter().map(|iss| ("iss", iss)));
        self.authorization = asked;
        Reply::status(302).header("location", back.as_str())
    }

    fn token(&mut self, sent: &Form) -> Reply {
        let valid = match sent.get("refresh_token") {
            Some(token) => self.refresh_tokens.remove(token),
            None if sent["grant_type"] == "client_credentials" => {
                let secret = sent.get("client_secret").map_or("", String::as_str);
                if secret != CLIENT_SECRET || sent["client_id"] != "machine" {
                    let echo = json!({"error": "invalid_client", "error_description": secret});
                    return Reply::json(401, echo);
                }
                true
            }
            None => {
                let challenge =
                    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&sent["code_verifier"]));
                sent["code"] == "the-code"
                    && challenge == self.authorization["code_challenge"]
                    && sent["redirect_uri"] == self.authorization["redirect_uri"]
            }
        };
        if !valid {
            self.access_tokens.clear();
            self.refresh_tokens.clear();
            return Reply::json(400, json!({"error": "invalid_grant"}));
        }
        self.issued += 1;
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-{}", self.issued));
        self.access_tokens.insert(access.clone());
        self.refresh_tokens.insert(refresh.clone());
        let answer = json!({
            "access_token": access,
            "refresh_token": refresh,
            "token_type": "Bearer",
            "expires_in": 3600,
        });
        Reply::json(200, overlaid(answer, &self.token_answer))
    }
}

fn overlaid(mut answer: Value, overlay: &Value) -> Value {
    answer.as_object_mut().unwrap().extend(overlay.as_object().cloned().unwrap_or_default());
    answer
}
