//! Paperclip's AppDefinition, and the mapping between it and a provider in both directions.
//!
//! A definition is the provider with its keys in camel case, but for the exceptions listed here.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Brand, Omitted, Provider, Slug};
use crate::json;

/// Where Paperclip serves artwork.
pub const ARTWORK_URL: &str = "/brands/apps/";

const MAX_UNKNOWN_KEYS: usize = 100;

/// Keys whose name in a definition is not their camel case.
const RENAMED: [(&str, &str); 2] = [("guidance", "guidanceMd"), ("help", "helperMd")];

/// The keys of a method that a definition groups under `defaults`, with their names there.
const DEFAULTS: [(&str, &str); 12] = [
    ("serverUrl", "serverUrl"),
    ("serverUrlTemplate", "serverUrlTemplate"),
    ("discoveryUrl", "discoveryUrl"),
    ("serviceHost", "serviceHost"),
    ("templateKey", "templateKey"),
    ("authorizationEndpoint", "authorizationEndpoint"),
    ("tokenEndpoint", "tokenEndpoint"),
    ("metadataUrl", "metadataUrl"),
    ("scopes", "scopesHint"),
    ("oauthAuthorizationParams", "oauthAuthorizationParams"),
    ("toolArgumentDefaults", "toolArgumentDefaults"),
    ("mcpSessionRequired", "mcpSessionRequired"),
];

/// Keys that only the catalog has a use for.
const PROVIDER_ONLY: [&str; 2] = ["hidden", "page"];
const METHOD_ONLY: [&str; 7] = [
    "generatedUrl",
    "command",
    "env",
    "unprobeable",
    "unwatched",
    "oauthOmitResource",
    "toolRules",
];

/// Tables whose own keys are the same on both sides.
const VERBATIM: [&str; 3] =
    ["ownership_availability", "oauth_authorization_params", "tool_argument_defaults"];

/// Keys for which a provider file says `false` and a definition `null`.
const NULLABLE: [&str; 2] = ["prefix", "discovery_url"];

/// The definition of a provider whose defaults are filled in.
pub fn from_provider(slug: &Slug, provider: &Provider, brand: Option<&Brand>) -> Value {
    let mut branding = provider.branding.clone().unwrap_or_default();
    if branding.logo_url.is_none() {
        let (light, dark) = logo_urls(slug, brand);
        branding.logo_url = Some(light);
        branding.dark_logo_url = branding.dark_logo_url.or(dark);
    }
    let branded = Provider { branding: Some(branding), ..provider.clone() };

    let mut definition = Map::new();
    definition.insert("schemaVersion".into(), 1.into());
    definition.insert("slug".into(), json!(slug));
    if let Value::Object(keys) = to_definition_keys(json::compact(&branded)) {
        definition.extend(keys);
    }
    definition.retain(|key, _| !PROVIDER_ONLY.contains(&key.as_str()));
    let methods = definition["methods"].as_array_mut().into_iter().flatten();
    for (value, method) in methods.zip(&provider.methods) {
        let mut grouped = Map::new();
        for (key, value) in value.as_object_mut().map(std::mem::take).unwrap_or_default() {
            if key == "auth" {
                grouped.insert("transport".into(), json!(method.transport));
            } else if key == "whenToUse" && !method.omit.contains(&Omitted::Defaults) {
                grouped.entry("defaults").or_insert_with(|| json!({}));
            }
            if let Some((_, name)) = DEFAULTS.iter().find(|(flat, _)| *flat == key) {
                grouped.entry("defaults").or_insert_with(|| json!({}))[name] = value;
            } else if !METHOD_ONLY.contains(&key.as_str()) {
                grouped.insert(key, value);
            }
        }
        *value = grouped.into();
    }
    definition.into()
}

/// The light and dark logo URLs that a brand folder gives.
pub fn logo_urls(slug: &Slug, brand: Option<&Brand>) -> (String, Option<String>) {
    let url = |logo: &super::Logo| format!("{ARTWORK_URL}{}", logo.file);
    match brand {
        Some(brand) => (url(&brand.light), brand.dark.as_ref().map(url)),
        None => (format!("{ARTWORK_URL}{slug}.svg"), None),
    }
}

/// What a definition becomes.
pub enum Converted {
    /// With its defaults filled in, it gives back the definition, but for the unknown keys.
    Provider(Box<Provider>, Vec<UnknownKey>),
    /// The keys of a provider file that has a wrong value, for `check` to show.
    Invalid(Value),
}

/// A key that no provider has. It goes into the file as it is, for `check` to show.
pub struct UnknownKey {
    /// The JSON pointer of its table in the provider file.
    pub table: String,
    pub key: String,
    pub value: Value,
}

pub fn to_provider(definition: &Value) -> Result<(Slug, Converted), String> {
    let mut flat = (definition.as_object().cloned()).ok_or("expected a JSON object")?;
    if flat.remove("schemaVersion") != Some(1.into()) {
        return Err("`schemaVersion` is not 1; a newer `catalog` may read it".to_owned());
    }
    let slug = Slug::deserialize(flat.remove("slug").ok_or("there is no `slug`")?)
        .map_err(|error| error.to_string())?;

    let methods = flat.get_mut("methods").and_then(Value::as_array_mut);
    for method in methods.into_iter().flatten().filter_map(Value::as_object_mut) {
        let Some(Value::Object(defaults)) = method.remove("defaults") else {
            method.insert("omit".into(), json!([Omitted::Defaults]));
            continue;
        };
        for (name, value) in defaults {
            let known = DEFAULTS.iter().find(|(_, known)| *known == name);
            method.insert(known.map_or(name, |(flat, _)| (*flat).to_owned()), value);
        }
    }
    if !fits_toml(definition) {
        return Err("it has an integer past 2^63, which TOML cannot hold".to_owned());
    }
    let keys = to_provider_keys(flat.into());
    let Some((provider, unknown)) = without_unknown_keys(keys.clone()) else {
        return Ok((slug, Converted::Invalid(keys)));
    };
    let provider = provider.without_defaults().with_defaults();

    let is_unknown = |key: &String| unknown.iter().any(|unknown| unknown.key == provider_key(key));
    let changes = json::changes(definition, &from_provider(&slug, &provider, None));
    match changes.iter().find(|change| !change.path.last().is_some_and(is_unknown)) {
        Some(made_up) if made_up.before.is_none() => {
            Err(format!("`{}` is missing", made_up.place()))
        }
        Some(lost) => Err(format!("`{}` is not a valid value there", lost.place())),
        None => Ok((slug, Converted::Provider(Box::new(provider), unknown))),
    }
}

/// `None` if anything else is wrong with the keys.
fn without_unknown_keys(mut keys: Value) -> Option<(Provider, Vec<UnknownKey>)> {
    let mut unknown = Vec::new();
    while unknown.len() < MAX_UNKNOWN_KEYS {
        let error = match serde_path_to_error::deserialize(&keys) {
            Ok(provider) => return Some((provider, unknown)),
            Err(error) => error,
        };
        error.inner().to_string().strip_prefix("unknown field")?;
        let pointer = format!("/{}", error.path()).replace(['.', '['], "/").replace(']', "");
        let (table, key) = pointer.rsplit_once('/')?;
        let value = keys.pointer_mut(table)?.as_object_mut()?.shift_remove(key)?;
        unknown.push(UnknownKey { table: table.to_owned(), key: key.to_owned(), value });
    }
    None
}

fn fits_toml(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(fits_toml),
        Value::Object(map) => map.values().all(fits_toml),
        other => other.is_i64() || !other.is_u64(),
    }
}

/// The JSON pointer into a provider file that corresponds to one into its definition.
pub fn provider_pointer(pointer: &str) -> String {
    let keys = pointer.split('/').filter(|key| *key != "defaults");
    let keys = keys.map(|key| match key {
        "scopesHint" => "scopes".to_owned(),
        other => provider_key(other),
    });
    keys.collect::<Vec<_>>().join("/")
}

fn to_definition_keys(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(to_definition_keys).collect(),
        Value::Object(map) => (map.into_iter().filter(|(key, _)| key != "omit"))
            .map(|(key, value)| {
                let value = match value {
                    _ if VERBATIM.contains(&key.as_str()) => super::with_nulls(value),
                    Value::Bool(false) if NULLABLE.contains(&key.as_str()) => Value::Null,
                    _ => to_definition_keys(value),
                };
                (definition_key(key), value)
            })
            .collect(),
        other => other,
    }
}

fn to_provider_keys(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(to_provider_keys).collect(),
        Value::Object(map) => (map.into_iter())
            .map(|(key, value)| {
                let key = provider_key(&key);
                let value = match value {
                    _ if VERBATIM.contains(&key.as_str()) => super::without_nulls(value),
                    Value::Null if NULLABLE.contains(&key.as_str()) => Value::Bool(false),
                    _ => to_provider_keys(value),
                };
                (key, value)
            })
            .collect(),
        other => other,
    }
}

/// The camel-case name that Paperclip gives a key.
pub fn definition_key(key: String) -> String {
    if let Some((_, renamed)) = RENAMED.iter().find(|(ours, _)| *ours == key) {
        return (*renamed).to_owned();
    }
    if !key.contains('_') {
        return key;
    }
    let mut words = key.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|c| c.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}

/// The snake-case name that catalog files give one of Paperclip's keys.
pub fn provider_key(key: &str) -> String {
    if let Some((ours, _)) = RENAMED.iter().find(|(_, theirs)| *theirs == key) {
        return (*ours).to_owned();
    }
    let mut snake = String::new();
    for c in key.chars() {
        if c.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
    }
    snake
}
