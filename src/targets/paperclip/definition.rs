//! Paperclip's AppDefinition, and the mapping between it and a provider in both directions.
//!
//! A definition is the provider with its keys in camel case, and some of a method's keys grouped
//! under `defaults`. It has only the keys that `schema.json` lists, and what is passed through.

use std::borrow::Cow;
use std::iter::zip;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::shape::Shape;
use crate::json;
use crate::model::{Brand, Method, Omitted, Provider, Slug, logo_urls, with_nulls, without_nulls};
use crate::review::ProviderStatus;

/// Keys whose name in a definition is not their camel case.
const RENAMED: [(&str, &str); 3] =
    [("guidance", "guidanceMd"), ("help", "helperMd"), ("scopes", "scopesHint")];

/// The definition of a provider whose defaults are filled in.
pub fn from_provider(slug: &Slug, provider: &Provider, brand: Option<&Brand>) -> Value {
    let mut definition = Cow::Owned(known_part(slug, provider, &json::compact(provider), brand));
    pass_through(&mut definition, provider);
    definition.into_owned()
}

/// The same in a catalog, with the table and the place of each value that cannot be passed through.
pub(super) fn whole<'a>(status: &'a ProviderStatus) -> (Cow<'a, Value>, Vec<(String, &'a str)>) {
    let mut definition = Cow::Borrowed(known(status));
    let refused = pass_through(&mut definition, status.provider);
    (definition, refused)
}

/// The definition without what is passed through.
pub(super) fn known<'a>(status: &'a ProviderStatus) -> &'a Value {
    let (slug, brand) = (&status.entry.slug, status.entry.brand.as_deref());
    status.definition.get_or_init(|| known_part(slug, status.provider, &status.keys, brand))
}

/// `keys` is `provider` as JSON.
fn known_part(slug: &Slug, provider: &Provider, keys: &Value, brand: Option<&Brand>) -> Value {
    let mut branding = provider.branding.clone().unwrap_or_default();
    if branding.logo_url.is_none() {
        let (light, dark) = logo_urls(slug, brand);
        branding.logo_url = Some(light);
        branding.dark_logo_url = branding.dark_logo_url.or(dark);
    }
    let (branding, shape) = (json::compact(&branding), Shape::definition());
    let mut definition = json!({"schemaVersion": 1, "slug": slug});
    let mut add = |key: &str, value: &Value| {
        let Some((theirs, shape)) = shape.their_key(key) else { return };
        definition[theirs] = match value.as_array().filter(|_| key == "methods") {
            Some(keys) => zip(&provider.methods, keys).map(method_table).collect(),
            None => to_their_keys(value, shape),
        };
    };
    for (key, value) in keys.as_object().into_iter().flatten() {
        if key == "url_patterns" {
            add("branding", &branding);
        }
        add(key, value);
    }
    super::limits::mark_unavailable(&mut definition, provider);
    definition
}

fn method_table((method, keys): (&Method, &Value)) -> Value {
    let shape = Shape::named("method");
    let defaults = shape.key("defaults").expect("the schema has it");
    let mut table = json!({});
    for (key, value) in keys.as_object().into_iter().flatten() {
        if key == "auth" {
            table["transport"] = json!(method.transport);
        } else if key == "when_to_use"
            && !method.omit.contains(&Omitted::Defaults)
            && table.get("defaults").is_none()
        {
            table["defaults"] = json!({});
        }
        if let Some((theirs, shape)) = defaults.their_key(key) {
            table["defaults"][theirs] = to_their_keys(value, shape);
        } else if let Some((theirs, shape)) = shape.their_key(key) {
            table[theirs] = to_their_keys(value, shape);
        }
    }
    table
}

/// Adds what `provider` passes through, and gives the table and the place of each that is refused.
fn pass_through<'a>(definition: &mut Cow<Value>, provider: &'a Provider) -> Vec<(String, &'a str)> {
    let of_methods = provider.methods.iter().map(|method| &method.pass_through);
    if of_methods.chain([&provider.pass_through]).all(|kept| kept.is_empty()) {
        return Vec::new();
    }
    let definition = definition.to_mut();
    let own = Shape::definition().restore(definition, &provider.pass_through);
    let mut refused = Vec::from_iter(own.into_iter().map(|at| ("/pass_through".to_owned(), at)));
    for (index, method) in provider.methods.iter().enumerate() {
        let table = &mut definition["methods"][index];
        let places = Shape::named("method").restore(table, &method.pass_through).into_iter();
        refused.extend(places.map(|at| (format!("/methods/{index}/pass_through"), at)));
    }
    refused
}

/// What a definition becomes.
pub struct Converted {
    pub slug: Slug,
    /// With its defaults filled in. Absent if the definition has a wrong value.
    pub provider: Option<Provider>,
    /// The keys of a provider file that has a mistake, which `check` will point at.
    pub mistaken: Option<Value>,
}

pub fn to_provider(definition: &Value) -> Result<Converted, String> {
    if definition.get("schemaVersion").is_none_or(|version| version != 1) {
        return Err("`schemaVersion` is not 1; a newer `catalog` may read it".to_owned());
    }
    let slug = Slug::deserialize(definition.get("slug").ok_or("there is no `slug`")?)
        .map_err(|error| error.to_string())?;
    if !fits_toml(definition) {
        return Err("it has an integer past 2^63, which TOML cannot hold".to_owned());
    }

    let keys = provider_keys(definition.clone(), Misspelt::Keep);
    let Ok(provider) = Provider::deserialize(&keys) else {
        // The rest of it can still be held against its reviews.
        let rest = Provider::deserialize(provider_keys(definition.clone(), Misspelt::Drop));
        let provider = rest.ok().map(|rest| rest.without_defaults().with_defaults());
        return Ok(Converted { slug, provider, mistaken: Some(keys) });
    };
    let provider = provider.without_defaults().with_defaults();
    match json::changes(definition, &from_provider(&slug, &provider, None)).first() {
        Some(made_up) if made_up.before.is_none() => {
            Err(format!("`{}` is missing", made_up.place()))
        }
        Some(lost) => Err(format!("`{}` is misspelt, or not a valid value there", lost.place())),
        None => Ok(Converted { slug, provider: Some(provider), mistaken: None }),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Misspelt {
    Keep,
    Drop,
}

fn provider_keys(mut definition: Value, misspelt: Misspelt) -> Value {
    let methods = definition.get_mut("methods").and_then(Value::as_array_mut).into_iter().flatten();
    let of_methods: Vec<_> = methods.map(|m| Shape::named("method").take_unknown(m)).collect();
    let own = Shape::definition().take_unknown(&mut definition);

    let mut keys = into_table(to_our_keys(definition, Shape::definition(), misspelt));
    keys.retain(|key, _| key != "schema_version" && key != "slug");
    keys.extend((!own.is_empty()).then(|| ("pass_through".to_owned(), own.into())));
    let methods = keys.get_mut("methods").and_then(Value::as_array_mut).into_iter().flatten();
    for (method, kept) in methods.zip(of_methods) {
        let Some(method) = method.as_object_mut() else { continue };
        match method.shift_remove("defaults") {
            Some(defaults) => method.extend(into_table(defaults)),
            None => drop(method.insert("omit".into(), json!([Omitted::Defaults]))),
        }
        method.extend((!kept.is_empty()).then(|| ("pass_through".to_owned(), kept.into())));
    }
    keys.into()
}

fn into_table(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(table) => table,
        _ => Map::new(),
    }
}

fn fits_toml(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(fits_toml),
        Value::Object(map) => map.values().all(fits_toml),
        other => other.is_i64() || !other.is_u64(),
    }
}

/// `value` with Paperclip's keys and nulls, and without the keys that `shape` lacks.
pub(super) fn to_their_keys(value: &Value, shape: Shape) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| to_their_keys(item, shape.item())).collect(),
        Value::Object(table) if shape.is_table() => {
            let renamed = table.iter().filter_map(|(key, value)| {
                let (key, shape) = shape.their_key(key)?;
                Some((key, to_their_keys(value, shape)))
            });
            renamed.collect()
        }
        Value::Object(_) => with_nulls(value.clone()),
        Value::Bool(false) if shape.allows_null() => Value::Null,
        other => other.clone(),
    }
}

pub(super) fn to_our_keys(value: Value, shape: Shape, misspelt: Misspelt) -> Value {
    match value {
        Value::Array(items) => {
            items.into_iter().map(|item| to_our_keys(item, shape.item(), misspelt)).collect()
        }
        Value::Object(table) if shape.is_table() => {
            let renamed = table.into_iter().filter_map(|(key, value)| match shape.key(&key) {
                Some(shape) => Some((our_key(&key), to_our_keys(value, shape, misspelt))),
                None => (misspelt == Misspelt::Keep).then(|| (our_key(&key), value)),
            });
            renamed.collect()
        }
        Value::Object(_) => without_nulls(value),
        Value::Null if shape.allows_null() => false.into(),
        other => other,
    }
}

/// The snake-case name that catalog files give one of Paperclip's keys.
pub(super) fn our_key(key: &str) -> String {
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
