//! JSON-RPC messages, read and written with their payloads left as they were spelled.

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::json::{self, Raw};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// What a request comes to: a result, or an error object.
pub type Answer = Result<Raw, Raw>;

/// A request, a notification or a response. A part that is null counts as absent.
#[derive(Debug, Default, Deserialize)]
pub struct Message {
    pub id: Option<Raw>,
    pub method: Option<String>,
    pub params: Option<Raw>,
    pub result: Option<Raw>,
    pub error: Option<Raw>,
}

/// What can still be told of a text that is no message.
#[derive(Debug)]
pub struct Unreadable {
    pub why: String,
    pub code: i64,
    pub id: Option<Raw>,
    /// Whether it seems meant as a response, unlike a line that a server logs.
    pub is_response: bool,
}

impl Message {
    pub fn read(bytes: Vec<u8>) -> Result<Self, Unreadable> {
        let text = json::mended(bytes);
        let (why, code) = match serde_json::from_str(&text) {
            Ok(message) if text.trim_start().starts_with('{') => return Ok(message),
            Err(error) if !error.is_data() => (error.to_string(), PARSE_ERROR),
            _ => ("it is not a JSON-RPC message".to_owned(), INVALID_REQUEST),
        };
        Err(Unreadable::of(text.as_bytes(), why, code))
    }

    /// The request of ours that this responds to.
    pub fn answered(&self) -> Option<u64> {
        number(self.id.as_ref().filter(|_| self.method.is_none())?)
    }
}

impl Unreadable {
    /// Searches the outermost object of `text`, which may be broken or cut off anywhere.
    pub fn of(text: &[u8], why: String, code: i64) -> Self {
        let text = &text[memchr::memchr(b'{', text).unwrap_or(text.len())..];
        let (mut id, mut keys, mut depth) = (None, Vec::new(), 0);
        let mut before: [&[u8]; 2] = [b""; 2];
        for token in json::tokens(text).map(|token| &text[token]) {
            match before {
                [br#""id""#, b":"] if depth == 1 => {
                    id = serde_json::from_slice(token).ok().flatten()
                }
                // A logged line may well have a text under this key.
                [br#""error""#, b":"] if token != b"{" => {}
                [key, b":"] if depth == 1 && keys.len() < 16 => keys.push(key),
                _ => {}
            }
            depth +=
                i64::from(matches!(token, b"{" | b"[")) - i64::from(matches!(token, b"}" | b"]"));
            before = [before[1], token];
        }
        let has = |key: &str| keys.contains(&format!("\"{key}\"").as_bytes());
        let is_response = !has("method") && (has("result") || has("error") || has("jsonrpc"));
        Self { why, code, id, is_response }
    }

    /// What to send back, so that the sender of a broken request is not left waiting.
    pub fn response(self) -> String {
        response(self.id.as_deref(), Err(error(self.code, &self.why)))
    }
}

/// One of our ids or tokens. Some servers hand a number back as a string.
pub fn number(id: &RawValue) -> Option<u64> {
    id.get().trim_matches('"').parse().ok()
}

pub fn request(id: u64, method: &str, params: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Request<'a, P> {
        jsonrpc: &'a str,
        id: u64,
        method: &'a str,
        params: P,
    }
    serde_json::to_string(&Request { jsonrpc: "2.0", id, method, params })
        .expect("its keys are strings")
}

pub fn notification(method: &str, params: Option<Raw>) -> String {
    let params = params.map(|params| format!(r#","params":{params}"#)).unwrap_or_default();
    format!(r#"{{"jsonrpc":"2.0","method":"{method}"{params}}}"#)
}

pub fn response(id: Option<&RawValue>, answer: Answer) -> String {
    let (key, value) = match &answer {
        Ok(result) => (r#","result":"#, result),
        Err(error) => (r#","error":"#, error),
    };
    let parts =
        [r#"{"jsonrpc":"2.0","id":"#, id.map_or("null", RawValue::get), key, value.get(), "}"];
    // The spare byte takes a line's end, which would else double a large answer's allocation.
    let mut text = String::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + 1);
    text.extend(parts);
    text
}

/// An error object.
pub fn error(code: i64, message: impl AsRef<str>) -> Raw {
    json::raw(&json!({"code": code, "message": message.as_ref()}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_answer_is_told_from_a_logged_line() {
        let cases = [
            (r#"{"result":{"id":1,"n":NaN},"id":7}"#, Some(7), true),
            (r#"50% {"id":"7","error":{"code":1}}"#, Some(7), true),
            (r#"{"result":{"id":1,"text":"cut"#, None, true),
            (r#"got {"id":7,"method":"tools/call","params":{"result":1}}"#, Some(7), false),
            ("Listening on {'result': 1}", None, false),
            (r#"{"jsonrpc":"2.0","id":7,"res"#, Some(7), true),
            (r#"{"level":"warn","error":"none","took":NaN}"#, None, false),
            ("[1, 2]", None, false),
        ];
        for (text, id, is_response) in cases {
            let seen = Message::read(text.into()).unwrap_err();
            assert_eq!((seen.id.as_deref().and_then(number), seen.is_response), (id, is_response));
        }
    }
}
