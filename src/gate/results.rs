//! Results on their way to a client. A server's own is changed only where it speaks another
//! dialect than the client, and then only in its outermost keys.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::peer::Dialect;
use crate::json::{self, Object, Raw};

pub const KIND: &str = "resultType";

/// A complete `result` as a client of `dialect` can take it; `None` if it can as it is.
pub fn translated(mut result: Object, dialect: Dialect) -> Option<Raw> {
    let is_stateless = result.get(KIND).is_some();
    match dialect {
        Dialect::Stateless if is_stateless => return None,
        Dialect::Handshake if !is_stateless => return None,
        Dialect::Stateless => {
            result.set(KIND, json::raw(&"complete"));
            // A resource's contents must say how long they may be cached.
            if result.get("contents").is_some() {
                result.set("ttlMs", json::raw(&0));
                result.set("cacheScope", json::raw(&"private"));
            }
        }
        Dialect::Handshake => {
            result.remove(KIND);
            fold_structured_content(&mut result);
        }
    }
    Some(json::raw(&result))
}

/// Before 2026-07-28 it had to be an object, so anything else goes as text.
fn fold_structured_content(result: &mut Object) {
    const KEY: &str = "structuredContent";
    let Some(structured) = result.get(KEY).filter(|value| !value.get().starts_with('{')) else {
        return;
    };
    let text = json::raw(&json!({"type": "text", "text": structured.get()}));
    let mut content: Vec<&RawValue> = result.read("content").unwrap_or_default();
    content.push(&text);
    result.set("content", json::raw(&content));
    result.remove(KEY);
}

/// A result that tells the agent why there is none.
pub fn failure(why: &str, dialect: Dialect) -> Raw {
    let mut result = json!({"content": [{"type": "text", "text": why}], "isError": true});
    if dialect == Dialect::Stateless {
        result[KIND] = "complete".into();
    }
    json::raw(&result)
}

pub fn input_required(key: &str, question: Value, state: Option<&str>) -> Raw {
    json::raw(&json::compact(&json!({
        KIND: "input_required",
        "inputRequests": {key: question},
        "requestState": state,
    })))
}
