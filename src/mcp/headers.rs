//! The headers in which 2026-07-28 repeats parts of a request, for proxies to route by.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::STATELESS_VERSION;
use crate::json::{self, Node};

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");

const WRAPPER: (&str, &str) = ("=?base64?", "?=");

/// What every request carries.
pub fn stateless(method: &'static str) -> HeaderMap {
    let value = HeaderValue::from_static;
    HeaderMap::from_iter([(VERSION, value(STATELESS_VERSION)), (METHOD, value(method))])
}

/// Each header that the tool's `x-mcp-header` annotations name, with its argument if it is given.
pub fn mirrored(
    definition: &Node,
    arguments: &Value,
) -> Result<Vec<(HeaderName, Option<String>)>, String> {
    let (mut found, mut schemas) = (Vec::new(), vec![(Vec::new(), &definition["inputSchema"])]);
    while let Some((path, schema)) = schemas.pop() {
        for (key, property) in schema["properties"].members() {
            schemas.push(([path.as_slice(), &[key]].concat(), property));
        }
        let Some(annotation) = schema.get("x-mcp-header") else { continue };
        let is_plain = matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean"));
        let name = (annotation.as_str().filter(|name| is_plain && !name.is_empty()))
            .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
            .filter(|name| found.iter().all(|(taken, _)| taken != name))
            .ok_or_else(|| format!("the `x-mcp-header` of `{}` is invalid", path.join(".")))?;
        let argument = match path.iter().fold(arguments, |value, key| &value[key]) {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => String::from_utf8(json::canonical(other)).ok(),
        };
        found.push((name, argument));
    }
    Ok(found)
}

/// `text` as it is where a header can carry it, else in the specification's Base64 wrapper.
pub fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && unwrapped(text).is_none();
    let text = match is_plain {
        true => text.to_owned(),
        false => [WRAPPER.0, &BASE64_STANDARD.encode(text), WRAPPER.1].concat(),
    };
    HeaderValue::try_from(text).expect("it is printable ASCII")
}

pub fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match unwrapped(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn unwrapped(text: &str) -> Option<&str> {
    text.strip_prefix(WRAPPER.0)?.strip_suffix(WRAPPER.1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(properties: Value) -> Node {
        json!({"inputSchema": {"type": "object", "properties": properties}}).into()
    }

    #[test]
    fn annotated_arguments_are_mirrored() {
        let marked = |kind, name| json!({"type": kind, "x-mcp-header": name});
        let definition = tool(json!({
            "place": {"properties": {"region": marked("string", "Region")}},
            "count": marked("integer", "Count"),
            "absent": marked("boolean", "Absent"),
        }));
        let headers =
            mirrored(&definition, &json!({"place": {"region": "eu"}, "count": 2.0})).unwrap();
        let headers: Vec<_> =
            headers.iter().map(|(name, text)| (name.as_str(), text.as_deref())).collect();
        let expected = [
            ("mcp-param-absent", None),
            ("mcp-param-count", Some("2")),
            ("mcp-param-region", Some("eu")),
        ];
        assert_eq!(headers, expected);
    }

    #[test]
    fn what_a_header_cannot_carry_is_wrapped() {
        for (text, value) in
            [("eu", "eu"), ("café", "=?base64?Y2Fmw6k=?="), ("a\r\nb", "=?base64?YQ0KYg==?=")]
        {
            assert_eq!(encode(text), value);
            assert_eq!(decode(&encode(text)).unwrap(), text);
        }
    }

    #[test]
    fn invalid_annotations_are_refused() {
        let marked = |name| json!({"type": "string", "x-mcp-header": name});
        for properties in [
            json!({"a": marked("")}),
            json!({"a": marked("two words")}),
            json!({"a": marked("Same"), "b": marked("same")}),
            json!({"a": {"type": "object", "x-mcp-header": "A"}}),
        ] {
            assert!(mirrored(&tool(properties.clone()), &Value::Null).is_err(), "{properties}");
        }
    }
}
