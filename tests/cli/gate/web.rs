//! A gate that listens, an issuer of tokens for it, and a client that calls it.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use super::agent::hello;
use crate::support::Sandbox;

pub const VERIFYING: &str = "--jwks ../keys.json --issuer https://id.example.com --audience gate";

/// One signing key.
pub struct Signer {
    id: &'static str,
    key: EncodingKey,
}

impl Signer {
    pub fn new(id: &'static str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self { id, key: EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()) }
    }

    pub fn key_set(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.key, Algorithm::ES256).unwrap();
        jwk.common.key_id = Some(self.id.to_owned());
        json!({"keys": [jwk]})
    }

    /// Puts the key where [`VERIFYING`] looks for it.
    pub fn published(self, sandbox: &Sandbox) -> Self {
        sandbox.write("../keys.json", self.key_set().to_string());
        self
    }

    pub fn claims(user: &str) -> Value {
        let expiry = jsonwebtoken::get_current_timestamp() + 3_600;
        json!({"sub": user, "iss": "https://id.example.com", "aud": ["gate"], "exp": expiry})
    }

    /// A token of `user` with `further` claims.
    pub fn token(&self, user: &str, further: Value) -> String {
        let mut claims = Self::claims(user);
        claims.as_object_mut().unwrap().extend(further.as_object().cloned().unwrap());
        self.sign(&claims)
    }

    pub fn sign(&self, claims: &Value) -> String {
        let header = Header { kid: Some(self.id.to_owned()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, claims, &self.key).unwrap()
    }
}

pub struct Listener {
    pub process: Child,
    pub origin: String,
    pub url: String,
    /// What it said before it listened.
    pub warnings: String,
    stderr: BufReader<ChildStderr>,
}

impl Listener {
    /// A gate for `notes` alone.
    pub fn start(sandbox: &Sandbox, flags: &str) -> Self {
        Self::of_catalog(sandbox, &format!("notes {flags}"))
    }

    pub fn of_catalog(sandbox: &Sandbox, flags: &str) -> Self {
        let line = format!("gate --listen 127.0.0.1:0 {flags}");
        let mut process = sandbox.command(&line).spawn().unwrap();
        let stderr = BufReader::new(process.stderr.take().unwrap());
        let (origin, url, warnings) = Default::default();
        let mut gate = Self { process, origin, url, warnings, stderr };
        gate.warnings = gate.printed_until("istening");
        gate.origin = last_origin(&gate.warnings);
        gate.url = format!("{}/mcp", gate.origin);
        gate
    }

    /// Its further lines, up to the next that has `words`.
    #[track_caller]
    pub fn printed_until(&mut self, words: &str) -> String {
        let mut printed = String::new();
        while !printed.contains(words) {
            assert!(self.stderr.read_line(&mut printed).unwrap() > 0, "no {words} in:\n{printed}");
        }
        printed
    }

    pub fn anonymous(&self) -> Visitor {
        Visitor::of(&self.url)
    }

    pub fn bearing(&self, token: &str) -> Visitor {
        self.anonymous().with("authorization", &format!("Bearer {token}"))
    }

    /// A client with an open session.
    pub async fn user(&self, signer: &Signer, user: &str) -> Visitor {
        self.bearing(&signer.sign(&Signer::claims(user))).greeted(json!({})).await
    }
}

pub fn last_origin(printed: &str) -> String {
    format!("http://{}", printed.rsplit("http://").next().unwrap().split('/').next().unwrap())
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Clone)]
pub struct Visitor {
    pub client: reqwest::Client,
    pub url: String,
    pub headers: HeaderMap,
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

/// The next message of a response, which may be an event stream.
pub async fn next_message(response: &mut reqwest::Response) -> Value {
    let mut text = String::new();
    loop {
        let chunk = response.chunk().await.unwrap().unwrap_or_else(|| panic!("no JSON: {text}"));
        text += str::from_utf8(&chunk).unwrap();
        let mut lines = text.lines().map(|line| line.trim_start_matches("data:"));
        if let Some(message) = lines.find_map(|line| serde_json::from_str(line).ok()) {
            return message;
        }
    }
}

impl Visitor {
    pub fn of(url: &str) -> Self {
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = client.no_proxy().tls_certs_only([]).build().unwrap();
        Self { client, url: url.to_owned(), headers: HeaderMap::new() }
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream")
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    /// The same visitor, at another `path` of the same server.
    pub fn at(mut self, path: &str) -> Self {
        self.url = url::Url::parse(&self.url).unwrap().join(path).unwrap().into();
        self
    }

    pub async fn send(&self, verb: reqwest::Method) -> reqwest::Response {
        self.client.request(verb, &self.url).headers(self.headers.clone()).send().await.unwrap()
    }

    pub async fn post(&self, body: impl ToString) -> reqwest::Response {
        let request = self.client.post(&self.url).headers(self.headers.clone());
        request.body(body.to_string()).send().await.unwrap()
    }

    /// The status and text of the answer to `initialize`.
    pub async fn knock(&self) -> (u16, String) {
        let response = self.post(request("initialize", hello(json!({})))).await;
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub async fn greeted(self, capabilities: Value) -> Self {
        let response = self.post(request("initialize", hello(capabilities))).await;
        let visitor =
            self.with("mcp-session-id", response.headers()["mcp-session-id"].to_str().unwrap());
        response.bytes().await.unwrap();
        visitor.post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        visitor
    }

    pub async fn begin_call(&self, tool: &str, arguments: Value) -> reqwest::Response {
        self.post(request("tools/call", json!({"name": tool, "arguments": arguments}))).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let mut response = self.begin_call(tool, arguments).await;
        let answer = next_message(&mut response).await;
        // Only a connection whose response was read to its end is used again.
        response.bytes().await.unwrap();
        answer
    }
}
