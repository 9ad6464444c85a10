//! How a TOML file says null, for which it has no word.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What stands for null among free values.
pub fn null_marker() -> Value {
    json!({"$null": true})
}

pub fn with_nulls(value: Value) -> Value {
    swap(value, &null_marker(), &Value::Null)
}

pub fn without_nulls(value: Value) -> Value {
    swap(value, &Value::Null, &null_marker())
}

fn swap(value: Value, from: &Value, to: &Value) -> Value {
    match value {
        _ if value == *from => to.clone(),
        Value::Array(items) => items.into_iter().map(|v| swap(v, from, to)).collect(),
        Value::Object(map) => map.into_iter().map(|(k, v)| (k, swap(v, from, to))).collect(),
        other => other,
    }
}

/// Text, or `false` where the definition has `null`, which TOML lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "text, or `false` for none")]
pub enum Nullable {
    Text(String),
    Null(False),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "bool", into = "bool")]
pub struct False;

impl TryFrom<bool> for False {
    type Error = &'static str;

    fn try_from(value: bool) -> Result<Self, Self::Error> {
        if value { Err("expected `false`") } else { Ok(False) }
    }
}

impl From<False> for bool {
    fn from(_: False) -> bool {
        false
    }
}

impl Nullable {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Null(_) => None,
        }
    }
}

impl From<Option<String>> for Nullable {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::Null(False), Self::Text)
    }
}
