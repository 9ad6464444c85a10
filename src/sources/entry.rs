//! The files that a draft adds or edits. The provider file goes last, so a killed run can be repeated.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::draft;
use super::pasted::Server;
use crate::json;
use crate::model::{
    AuthMode, Brand, Config, Logo, MAX_METHODS, Method, MethodKey, Provider, Research, Slug,
    UrlPattern, is_reserved_name,
};
use crate::render::stored;
use crate::store::{Batch, Entry, Source, Store, paths, toml_style};

pub fn require_new(store: &Store, slug: &Slug) -> Result<()> {
    ensure!(
        !is_reserved_name(slug),
        "Windows cannot have a file named `{slug}`; choose a `--slug`"
    );
    ensure!(
        !store.has(&paths::provider(slug)),
        "{} exists already; use `--add-method KEY` to add to it, or `catalog refresh {slug}` to observe it again",
        paths::provider(slug)
    );
    Ok(())
}

/// A research row or brand that the slug already has is kept. A catalog without a store gets
/// neither, unless it is given a logo.
pub fn new_entry(
    batch: &mut Batch,
    (store, config): (&Store, &Config),
    slug: &Slug,
    provider: &Provider,
    research: Option<Research>,
    logo: Option<Logo>,
) -> Result<()> {
    require_new(store, slug)?;
    if let Some(row) = research.filter(|_| config.has_store() && !store.has(&paths::research(slug)))
    {
        stored::research(batch, slug, &row)?;
    }
    match (logo, store.has(&paths::brand(slug))) {
        (Some(logo), false) => stored::brand(batch, slug, &Brand::new(logo))?,
        (Some(logo), true) => ensure!(
            store.neighbour(slug.clone()).brand.is_some_and(|old| old.light.sha256 == logo.sha256),
            "`{slug}` has a brand already; leave out `--logo`, and use `catalog brand add`"
        ),
        (None, false) if config.has_store() => {
            draft::placeholder_brand(batch, slug, &provider.name)?
        }
        (None, _) => {}
    }
    write_provider(batch, config, slug, provider)
}

/// Adds a drafted provider's file, with no more than the catalog has a use for.
pub fn write_provider(
    batch: &mut Batch,
    config: &Config,
    slug: &Slug,
    provider: &Provider,
) -> Result<()> {
    match config.has_store() {
        true => stored::provider(batch, slug, provider),
        false => stored::provider(batch, slug, &without_store(provider)),
    }
}

/// A drafted provider's keys, less those that only a store reads. The gate holds a user's own URL
/// to the patterns, so such a provider keeps them.
fn without_store(provider: &Provider) -> Value {
    let mut keys = json::compact(provider);
    keys["methods"] = provider.methods.iter().map(without_store_copy).collect();
    keys["categories"] = json!((!provider.categories.is_empty()).then_some(&provider.categories));
    if !provider.methods.iter().any(|method| method.generated_url) {
        keys["url_patterns"].take();
    }
    keys
}

fn without_store_copy(method: &Method) -> Value {
    let mut method = method.clone();
    for key in method.credential_fields.iter_mut().flatten() {
        (key.placeholder, key.help) = (None, None);
    }
    let mut keys = json::compact(&method);
    for copy in ["label", "when_to_use", "guidance"] {
        keys[copy].take();
    }
    json::compact(&keys)
}

/// Adds `key` to the catalog's `features`, unless it is there.
pub fn declare_feature(
    batch: &mut Batch,
    store: &Store,
    config: &Source<Config>,
    key: &str,
) -> Result<()> {
    if !config.features.iter().any(|known| known == key) {
        let features: Vec<_> = config.features.iter().map(String::as_str).chain([key]).collect();
        let text = toml_style::set(&config.text, None, "features", &json!(features));
        batch.edit(store, config, text)?;
    }
    Ok(())
}

/// Refuses a key that could not name this provider's files and variables.
pub fn require_new_method(provider: &Provider, key: &MethodKey) -> Result<()> {
    let namesake = provider.methods.iter().find(|m| m.key.as_variable() == key.as_variable());
    if let Some(namesake) = namesake {
        bail!(
            "there is a method `{}` already, and keys differ in more than case and punctuation",
            namesake.key
        );
    }
    ensure!(!is_reserved_name(key), "Windows cannot have a file named `{key}`; choose another key");
    ensure!(provider.methods.len() < MAX_METHODS, "a provider has at most {MAX_METHODS} methods");
    Ok(())
}

/// Appends `method`, and brings the patterns and the research row along.
pub fn add_method(
    batch: &mut Batch,
    store: &Store,
    entry: &Entry,
    server: &Server,
    method: &Method,
) -> Result<()> {
    let file = entry.provider.as_ref().context("the provider is gone")?;
    require_new_method(file, &method.key)?;
    let mut provider = file.value.clone();
    provider.methods.push(method.clone());
    let provider = provider.with_defaults();

    if let Some(row) = &entry.research {
        let tier = json!(row.risk_tier.max(method.risk_tier));
        let mut text = toml_style::set(&row.text, None, "risk_tier", &tier);
        if AuthMode::of(&provider.methods) == AuthMode::DcrOrApiKey
            && row.auth_mode != AuthMode::ProviderApproval
        {
            text = toml_style::set(&text, None, "auth_mode", &json!(AuthMode::DcrOrApiKey));
        }
        if text != row.text {
            batch.edit(store, row, text)?;
        }
    }

    let keys = if entry.is_for_store { json::compact(method) } else { without_store_copy(method) };
    let keys = keys.as_object().cloned().unwrap_or_default();
    let mut text = toml_style::append(&file.text, "methods", &keys);
    let url = method.server_url.as_ref().and_then(|url| url.parse().ok());
    let is_covered = |new: &String| {
        let mut patterns =
            file.url_patterns.iter().filter_map(|pattern| pattern.parse::<UrlPattern>().ok());
        file.url_patterns.contains(new)
            || url.as_ref().is_some_and(|url| patterns.any(|p| p.matches(url)))
    };
    let pattern = draft::url_pattern(server).filter(|_| entry.is_for_store || method.generated_url);
    if let Some(pattern) = pattern.filter(|pattern| !is_covered(pattern)) {
        text = toml_style::push(&text, "url_patterns", &pattern);
    }
    batch.edit(store, file, text)
}
