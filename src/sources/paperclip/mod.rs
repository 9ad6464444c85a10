//! Adopts a Paperclip checkout. Every value is kept, and so is every disagreement between them.

mod artwork;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Import;
use crate::access::Address;
use crate::model::{
    Auth, AuthMode, Brand, Branding, Config, PassThrough, Provider, Research, Review, Slug,
    Transport, logo_urls,
};
use crate::render::stored;
use crate::review::Covered;
use crate::store::{Batch, Entry, Source, Store, paths};
use crate::targets::paperclip::definition::{self, Converted};
use crate::targets::paperclip::rows::{
    self, BrandRow, Manifest, ResearchLedger, ReviewLedger, ReviewRow,
};
use crate::targets::paperclip::seals::{self, Seals};
use crate::targets::paperclip::{DEFINITIONS, MANIFEST, RESEARCH, REVIEWS};
use crate::{json, text};
use artwork::{account_for_artwork, listed_brand, unlisted_brand};

const INVENTORY: &str = "doc/connections/memory-tool-inventory.json";

/// All that the checkout says under one slug.
#[derive(Default)]
struct Parts {
    definition: Option<Converted>,
    research: Option<Research>,
    reviews: Vec<(ReviewRow, PassThrough)>,
    brand: Option<(BrandRow, PassThrough)>,
}

pub fn import(source: &Store, config: &Config) -> Result<Import> {
    let mut import = Import::default();
    let mut all: BTreeMap<Slug, Parts> = BTreeMap::new();
    for converted in definitions(source)? {
        let slug = converted.slug.clone();
        let known = all.entry(slug.clone()).or_default().definition.replace(converted);
        ensure!(known.is_none(), "two definitions have the slug `{slug}`");
        import.providers.push(slug);
    }
    read_research(source, &mut all, &mut import)?;
    read_reviews(source, &mut all, &mut import)?;
    let manifest: Option<Manifest> = read(source, MANIFEST)?;
    let has_manifest = manifest.is_some();
    manifest.iter().for_each(|m| keep_headers(&mut import, "manifest_pass_through", &m.unknown));
    for (row, number) in manifest.into_iter().flat_map(|manifest| manifest.providers).zip(1..) {
        let row =
            rows::read::<BrandRow>(row, "brandRow").with_context(|| in_row(number, MANIFEST))?;
        let slug = row.0.slug.clone();
        let known = all.entry(slug.clone()).or_default().brand.replace(row);
        ensure!(known.is_none(), "{MANIFEST} has two rows for `{slug}`");
    }

    let providers = all.values().filter_map(|parts| parts.definition.as_ref()?.provider.as_ref());
    let keys = providers.filter_map(|provider| provider.experimental_feature_key.as_ref());
    let features: BTreeSet<_> = keys.chain(&config.features).collect();
    if features.len() > config.features.len() {
        import.settings.push((None, "features", json!(features)));
    }

    let seals: Seals = read(source, seals::FILE)?.unwrap_or_default();
    let convert = |(slug, parts): (Slug, Parts)| {
        entry(source, &slug, parts, has_manifest, &seals)
            .with_context(|| format!("cannot import `{slug}`"))
    };
    for batch in all.into_par_iter().map(convert).collect::<Result<Vec<_>>>()? {
        import.batch.writes.extend(batch.writes);
    }
    account_for_artwork(source, &mut import)?;
    if source.has(INVENTORY) {
        let why = "it has hashes and no definitions, so use `catalog refresh` to list the tools";
        import.skipped.push(format!("{INVENTORY}: {why}"));
    }
    Ok(import)
}

/// `None` for a file that the checkout lacks.
fn bytes(source: &Store, path: &str) -> Result<Option<Vec<u8>>> {
    match source.read(path, json::MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).with_context(|| format!("cannot read {path}")),
    }
}

fn read<T: DeserializeOwned>(source: &Store, path: &str) -> Result<Option<T>> {
    let parse = |bytes: Vec<u8>| {
        let document = json::parse(&bytes)?;
        ensure!(
            document.get("schemaVersion").is_none_or(|version| version == 1),
            "`schemaVersion` is not 1; a newer `catalog` may read it"
        );
        Ok(serde_path_to_error::deserialize(document)?)
    };
    bytes(source, path)?.map(parse).transpose().with_context(|| format!("cannot read {path}"))
}

/// Keeps what the top of a ledger has that we do not know, under `setting` in `catalog.toml`.
fn keep_headers(import: &mut Import, setting: &'static str, unknown: &PassThrough) {
    if !unknown.is_empty() {
        let kept = crate::model::without_nulls(Value::Object(unknown.clone()));
        import.settings.push((Some("paperclip"), setting, kept));
        import.taken.push(format!("the unknown {} as `{setting}`", text::quoted(unknown.keys())));
    }
}

fn in_row(number: usize, path: &str) -> String {
    format!("cannot read row {number} of {path}")
}

fn definitions(source: &Store) -> Result<Vec<Converted>> {
    let mut names =
        source.list(DEFINITIONS).with_context(|| format!("cannot read {DEFINITIONS}"))?;
    names.retain(|name| name.ends_with(".json"));
    if names.is_empty() {
        let root = source.root().display();
        bail!("{root} has no {DEFINITIONS}/*.json; name the root of a Paperclip checkout");
    }
    let convert = |name: &String| {
        let path = format!("{DEFINITIONS}/{name}");
        let definition: Value = read(source, &path)?.unwrap_or_default();
        definition::to_provider(&definition).map_err(|why| anyhow!("cannot import {path}: {why}"))
    };
    names.par_iter().map(convert).collect()
}

fn read_research(
    source: &Store,
    all: &mut BTreeMap<Slug, Parts>,
    import: &mut Import,
) -> Result<()> {
    let Some(ledger) = read::<ResearchLedger>(source, RESEARCH)? else { return Ok(()) };
    import.settings.push((Some("paperclip"), "verified_at", ledger.verified_at.into()));
    keep_headers(import, "research_pass_through", &ledger.unknown);
    import.taken.push(text::count(ledger.entries.len(), "research row"));
    for (row, number) in ledger.entries.into_iter().zip(1..) {
        let (slug, row) = rows::read_research(row).with_context(|| in_row(number, RESEARCH))?;
        let known = all.entry(slug.clone()).or_default().research.replace(row);
        ensure!(known.is_none(), "{RESEARCH} has two rows for `{slug}`");
    }
    Ok(())
}

fn read_reviews(
    source: &Store,
    all: &mut BTreeMap<Slug, Parts>,
    import: &mut Import,
) -> Result<()> {
    let Some(ledger) = read::<ReviewLedger>(source, REVIEWS)? else { return Ok(()) };
    import.settings.push((Some("paperclip"), "reviewed_at", ledger.reviewed_at.into()));
    import.settings.push((Some("paperclip"), "evidence_level", ledger.evidence_level.into()));
    keep_headers(import, "reviews_pass_through", &ledger.unknown);
    import.taken.push(text::count(ledger.methods.len(), "review"));
    for (row, number) in ledger.methods.into_iter().zip(1..) {
        let (row, unknown) =
            rows::read::<ReviewRow>(row, "reviewRow").with_context(|| in_row(number, REVIEWS))?;
        let reviews = &mut all.entry(row.app.clone()).or_default().reviews;
        let repeated = reviews.iter().any(|(known, _)| known.method == row.method);
        ensure!(!repeated, "{REVIEWS} has two rows for `{}/{}`", row.app, row.method);
        reviews.push((row, unknown));
    }
    Ok(())
}

fn entry(
    source: &Store,
    slug: &Slug,
    parts: Parts,
    has_manifest: bool,
    seals: &Seals,
) -> Result<Batch> {
    let mut batch = Batch::default();
    let has_definition = parts.definition.is_some();
    let (mut provider, mistaken) =
        parts.definition.map(|d| (d.provider, d.mistaken)).unwrap_or_default();
    let own_name = provider.as_ref().map(|provider| provider.name.clone());

    let visible = parts.brand.as_ref().is_some_and(|(row, _)| row.catalog_visible);
    let mut brand = match parts.brand {
        Some(row) => Some(listed_brand(source, slug, row, &mut batch)?),
        None => unlisted_brand(source, slug, provider.as_ref(), &mut batch)?,
    };
    if let Some(brand) = &mut brand {
        brand.name.take_if(|name| Some(&*name) == own_name.as_ref());
        brand.manifest.unlisted &= has_manifest;
        brand.manifest.visible = visible && !has_definition;
        stored::brand(&mut batch, slug, brand)?;
    }

    let mut research = parts.research;
    if let Some(row) = &mut research {
        row.name.take_if(|name| Some(&*name) == own_name.as_ref());
        stored::research(&mut batch, slug, row)?;
    }

    if let Some(provider) = &mut provider {
        provider.hidden = has_manifest && !visible;
        leave_logos_to_the_brand(slug, provider, brand.as_ref());
        mark_generated_urls(provider, research.as_ref());
    }
    let entry = Entry {
        provider: provider.map(|provider| Source::unparsed(paths::provider(slug), provider)),
        research: research.map(|row| Source::unparsed(paths::research(slug), row)),
        ..Entry::new(slug.clone())
    };
    for (row, unknown) in parts.reviews {
        let key = row.method.clone();
        stored::review(&mut batch, slug, &key, &imported_review(&entry, row, unknown, seals))?;
    }
    let keys = entry.provider.map(|file| json::compact(&file.value.without_defaults()));
    if let Some(mut keys) = mistaken.or(keys) {
        if has_manifest && !visible {
            keys["hidden"] = true.into();
        }
        stored::provider(&mut batch, slug, &keys)?;
    }
    Ok(batch)
}

/// A row covers the method as the checkout has it, except in what the row itself says. If an
/// export says that the row was made of other values, it covers only what it says.
fn imported_review(
    entry: &Entry,
    row: ReviewRow,
    pass_through: PassThrough,
    seals: &Seals,
) -> Review {
    let method = entry.methods().find(|method| method.key == row.method).filter(|method| {
        let seal = seals.get(&method.to_string());
        !seal.is_some_and(|seal| seal.is_broken_by(&row.reviewed_at, *method))
    });
    let (mut covers, safety) = match method.map(Covered::of) {
        Some(covered) => (covered.access, Some(covered.safety)),
        None => (json!({"provider": {}}), None),
    };
    covers["method"]["auth"] = json!(row.auth);
    let source = "Paperclip's permission ledger";
    let (live_proof, imported_proof) =
        crate::targets::paperclip::proof::read(&row.live_proof, source);
    Review {
        digest: String::new(),
        is_sealed: false,
        reviewer: None,
        imported_from: Some(source.to_owned()),
        date: row.reviewed_at,
        policy: row.policy,
        scopes: row.requested_scopes,
        capability: row.capability,
        actions: row.supported_actions,
        reason: row.provider_default_reason,
        key_permissions: row.key_permissions,
        evidence: row.evidence,
        evidence_limit: row.evidence_limit,
        imported_proof,
        pass_through,
        instructions: None,
        instructions_denied: false,
        instructions_decided: None,
        covers,
        safety,
        safety_accepted: None,
        baseline: None,
        live_proof,
        tools: BTreeMap::new(),
    }
}

/// Paperclip says "each user pastes a URL" by giving a method without sign-in none.
fn mark_generated_urls(provider: &mut Provider, research: Option<&Research>) {
    let plausible = research.is_none_or(|row| row.auth_mode == AuthMode::GeneratedUrl);
    for method in provider.methods.iter_mut().filter(|method| Address::of(method).is_none()) {
        let asks_for_url = method.guidance.contains("URL") || method.when_to_use.contains("URL");
        method.generated_url = plausible
            && asks_for_url
            && (method.transport, method.auth) == (Transport::McpRemote, Auth::None);
    }
}

fn leave_logos_to_the_brand(slug: &Slug, provider: &mut Provider, brand: Option<&Brand>) {
    let Some(own) = provider.branding.as_mut().filter(|_| brand.is_some()) else { return };
    let (light, dark) = logo_urls(slug, brand);
    if own.logo_url == Some(light) && (dark.is_none() || dark == own.dark_logo_url) {
        own.logo_url = None;
        own.dark_logo_url.take_if(|_| dark.is_some());
    }
    provider.branding.take_if(|own| *own == Branding::default());
}
