//! Posts to an issuer, once and along no redirect, and reads its answer.
//!
//! Issuers word a refusal in many ways. What matters is whether it is definite, since a definite
//! refusal ends a grant, and anything else must leave it alone.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;
use url::form_urlencoded;

use super::{Failure, error_in_words};
use crate::json;
use crate::net::{self, Client, Request};
use crate::secrets::Redactor;

const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Error codes that blame the issuer or the network. Slack sends its own with status 200.
const PASSING_ERRORS: [&str; 12] = [
    "accesslimited",
    "fatal_error",
    "internal_error",
    "internal_server_error",
    "rate_limit_exceeded",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "server_error",
    "service_unavailable",
    "slow_down",
    "temporarily_unavailable",
];

/// Error codes for a client that did not prove itself, perhaps because its secret was overlooked.
const CLIENT_ERRORS: [&str; 6] = [
    "bad_client_secret",
    "incorrect_client_credentials",
    "invalid_client",
    "invalid_client_id",
    "invalid_request",
    "unauthorized_client",
];

/// The object that `endpoint` answers with, or null for a bare success. No failure repeats any of the `secrets`.
pub(super) async fn post(
    http: &Client,
    endpoint: &str,
    headers: HeaderMap,
    body: Vec<u8>,
    secrets: &Redactor,
) -> Result<Value, Failure> {
    let failed = |error: net::Error| match error.is_outage() {
        true => Failure::Outage(format!("{endpoint}: {error}")),
        false => Failure::Refused(format!("{endpoint}: {error}")),
    };
    let url = http.guard().parse(endpoint).map_err(|refusal| failed(refusal.into()))?;
    let request =
        Request { headers, body: Some(body), ..Request::once(reqwest::Method::POST, url) };
    let reply = http.send(request).await.map_err(failed)?;
    let status = reply.status();
    let (is_outage, is_web_page) = (reply.is_outage(), reply.is("text/html"));
    let mut answer = parse(&reply.bytes(MAX_ANSWER_BYTES).await.map_err(failed)?);
    let is_error = answer["error"].as_str().is_some_and(|code| !code.is_empty());
    if status.is_success() && (answer.is_object() || !(is_outage || is_web_page)) && !is_error {
        return Ok(answer);
    }
    let failure: fn(String) -> Failure = match (status.as_u16(), answer["error"].as_str()) {
        _ if is_outage => Failure::Outage,
        // A proxy or a firewall may stand before the issuer.
        (_, None) if is_web_page => Failure::Refused,
        (status, code) => classify(status, code),
    };
    secrets.redact_value(&mut answer);
    let says = match answer["error"].as_str() {
        Some(code) => error_in_words(code, answer["error_description"].as_str()),
        None if status.is_redirection() => "with a redirect, which is not followed".to_owned(),
        None if status.is_success() => "with something other than OAuth".to_owned(),
        None => status.as_u16().to_string(),
    };
    Err(failure(format!("{endpoint} answers {says}")))
}

fn classify(status: u16, code: Option<&str>) -> fn(String) -> Failure {
    match (status, code) {
        (_, Some(code)) if PASSING_ERRORS.contains(&code) => Failure::Outage,
        (200 | 400 | 401 | 403, Some(code)) if CLIENT_ERRORS.contains(&code) => {
            Failure::ClientDenied
        }
        // This only repeats the status, as a firewall's JSON does.
        (403, Some(code)) if code.eq_ignore_ascii_case("forbidden") => Failure::Refused,
        (401, None) => Failure::ClientDenied,
        (200 | 401 | 403, Some(_)) | (400 | 422, _) | (404, Some("invalid_grant")) => {
            Failure::Denied
        }
        _ => Failure::Refused,
    }
}

/// JSON, or the form that older issuers send; null for anything else.
fn parse(body: &[u8]) -> Value {
    json::parse(body).unwrap_or_else(|_| {
        let form: Value = form_urlencoded::parse(body.trim_ascii()).into_owned().collect();
        let is_oauth = form.get("access_token").or(form.get("error")).is_some();
        if is_oauth { form } else { Value::Null }
    })
}

/// What a token endpoint gave. It has no `Debug`, since it holds secrets.
pub(super) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub lifetime: Option<Duration>,
    pub scope: Option<String>,
}

impl Tokens {
    /// Reads an answer of RFC 6749, and forgives the slips that cannot mislead.
    pub fn read(answer: &Value) -> Result<Self, Failure> {
        let text =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        // Slack puts a user's token, or only that token's scopes, under `authed_user`.
        let user = &answer["authed_user"];
        let tokens = if text(&answer["access_token"]).is_some() { answer } else { user };
        let scope = match &tokens["scope"] {
            Value::Array(list) => Some(Vec::from_iter(list.iter().filter_map(text)).join(" ")),
            scope if text(scope).is_none() && user["access_token"].is_null() => {
                text(&user["scope"]).or(scope.as_str().map(str::to_owned))
            }
            scope => scope.as_str().map(str::to_owned),
        };
        let seconds = &tokens["expires_in"];
        let seconds = seconds.as_f64().or_else(|| seconds.as_str()?.parse().ok());
        let unusable = || {
            let what =
                if answer.is_object() { "no usable token" } else { "something other than OAuth" };
            Failure::Refused(format!("the issuer's answer holds {what}"))
        };
        Ok(Self {
            access: text(&tokens["access_token"]).ok_or_else(unusable)?,
            refresh: text(&tokens["refresh_token"]),
            lifetime: seconds.map(|seconds| Duration::from_secs((seconds as u32).into())),
            scope,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_users_token_is_never_mixed_with_a_bots() {
        let user = json!({"access_token": "user", "refresh_token": "next", "scope": "a,b"});
        let read = |answer: Value| {
            let tokens = Tokens::read(&answer).unwrap();
            json!([tokens.access, tokens.refresh, tokens.scope])
        };
        assert_eq!(read(json!({"authed_user": user})), json!(["user", "next", "a,b"]));
        assert_eq!(
            read(json!({"access_token": "bot", "scope": "", "authed_user": user})),
            json!(["bot", null, ""])
        );
        assert_eq!(
            read(json!({"access_token": "user", "scope": "", "authed_user": {"scope": "a"}})),
            json!(["user", null, "a"])
        );
    }
}
