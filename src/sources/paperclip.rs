//! Adopts a Paperclip checkout. Every value is kept, and so is every disagreement between them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::access::Address;
use crate::model::definition::{self, ARTWORK_URL, Converted, UnknownKey};
use crate::model::{
    ArtworkName, Auth, AuthMode, Brand, Branding, Config, Logo, ManifestRow, Provider, Research,
    Review, Slug, Transport,
};
use crate::render::stored;
use crate::review::Covered;
use crate::sources::Import;
use crate::store::{Batch, Entry, Source, Store, paths};
use crate::targets::paperclip::rows::{
    BrandRow, Manifest, NOT_RUN, ResearchLedger, ReviewLedger, ReviewRow,
};
use crate::targets::paperclip::{ARTWORK, DEFINITIONS, MANIFEST, RESEARCH, REVIEWS};
use crate::{json, text};

const INVENTORY: &str = "doc/connections/memory-tool-inventory.json";

/// All that the checkout says under one slug.
#[derive(Default)]
struct Parts {
    definition: Option<Converted>,
    research: Option<Research>,
    reviews: Vec<ReviewRow>,
    brand: Option<BrandRow>,
}

pub fn import(source: &Store, config: &Config) -> Result<Import> {
    let mut import = Import::default();
    let mut all: BTreeMap<Slug, Parts> = BTreeMap::new();
    for (slug, converted) in definitions(source)? {
        let known = all.entry(slug.clone()).or_default().definition.replace(converted);
        ensure!(known.is_none(), "two definitions have the slug `{slug}`");
        import.providers.push(slug);
    }
    read_research(source, &mut all, &mut import)?;
    read_reviews(source, &mut all, &mut import)?;
    let manifest: Option<Manifest> = read(source, MANIFEST)?;
    let has_manifest = manifest.is_some();
    for row in manifest.into_iter().flat_map(|manifest| manifest.providers) {
        let slug = row.slug.clone();
        let known = all.entry(slug.clone()).or_default().brand.replace(row);
        ensure!(known.is_none(), "{MANIFEST} has two rows for `{slug}`");
    }

    let keys = all.values().filter_map(|parts| match &parts.definition {
        Some(Converted::Provider(provider, _)) => provider.experimental_feature_key.as_ref(),
        _ => None,
    });
    let features: BTreeSet<_> = keys.chain(&config.features).collect();
    if features.len() > config.features.len() {
        import.settings.push((None, "features", json!(features)));
    }

    let convert = |(slug, parts): (Slug, Parts)| {
        entry(source, &slug, parts, has_manifest).with_context(|| format!("cannot import `{slug}`"))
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

fn read<T: DeserializeOwned>(source: &Store, path: &str) -> Result<Option<T>> {
    let parsed = match source.read(path, json::MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| {
            let document = json::parse(&bytes)?;
            ensure!(
                document.get("schemaVersion").is_none_or(|version| version == 1),
                "`schemaVersion` is not 1; a newer `catalog` may read it"
            );
            Ok(serde_path_to_error::deserialize(document)?)
        }),
    };
    parsed.map(Some).with_context(|| format!("cannot read {path}"))
}

fn definitions(source: &Store) -> Result<Vec<(Slug, Converted)>> {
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
    import.taken.push(text::count(ledger.entries.len(), "research row"));
    for (index, mut row) in ledger.entries.into_iter().enumerate() {
        let place = || format!("cannot read row {} of {RESEARCH}", index + 1);
        let slug: Slug =
            serde_json::from_value(row.remove("slug").unwrap_or_default()).with_context(place)?;
        let keys = row.into_iter().map(|(key, value)| match value {
            Value::Null if key == "blocker" => (key, false.into()),
            _ => (definition::provider_key(&key), value),
        });
        let row = serde_path_to_error::deserialize(keys.collect::<Value>()).with_context(place)?;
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
    import.taken.push(text::count(ledger.methods.len(), "review"));
    for row in ledger.methods {
        let reviews = &mut all.entry(row.app.clone()).or_default().reviews;
        let repeated = reviews.iter().any(|known| known.method == row.method);
        ensure!(!repeated, "{REVIEWS} has two rows for `{}/{}`", row.app, row.method);
        reviews.push(row);
    }
    Ok(())
}

fn entry(source: &Store, slug: &Slug, parts: Parts, has_manifest: bool) -> Result<Batch> {
    let mut batch = Batch::default();
    let (mut provider, unknown_keys, invalid) = match parts.definition {
        Some(Converted::Provider(provider, unknown)) => (Some(*provider), unknown, None),
        Some(Converted::Invalid(keys)) => (None, Vec::new(), Some(keys)),
        None => (None, Vec::new(), None),
    };
    let own_name = provider.as_ref().map(|provider| provider.name.clone());

    let visible = parts.brand.as_ref().is_some_and(|row| row.catalog_visible);
    let mut brand = match parts.brand {
        Some(row) => Some(listed_brand(source, slug, row, &mut batch)?),
        None => unlisted_brand(source, slug, provider.as_ref(), &mut batch)?,
    };
    if let Some(brand) = &mut brand {
        brand.name.take_if(|name| Some(&*name) == own_name.as_ref());
        brand.manifest.unlisted &= has_manifest;
        brand.manifest.visible = visible && provider.is_none() && invalid.is_none();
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
    for row in parts.reviews {
        let key = row.method.clone();
        stored::review(&mut batch, slug, &key, &imported_review(&entry, row))?;
    }
    let keys = entry.provider.map(|file| json::compact(&file.value.without_defaults()));
    if let Some(mut keys) = keys.or(invalid) {
        if has_manifest && !visible {
            keys["hidden"] = true.into();
        }
        for UnknownKey { table, key, value } in unknown_keys {
            let table =
                keys.pointer_mut(&table).with_context(|| format!("`{key}` is not a known key"))?;
            table[key] = value;
        }
        stored::provider(&mut batch, slug, &keys)?;
    }
    Ok(batch)
}

/// A row covers the method as the checkout has it, except in what the row itself says.
fn imported_review(entry: &Entry, row: ReviewRow) -> Review {
    let method = entry.methods().find(|method| method.key == row.method);
    let (mut covers, safety) = match method.map(Covered::of) {
        Some(covered) => (covered.access, Some(covered.safety)),
        None => (json!({"provider": {}}), None),
    };
    covers["method"]["auth"] = json!(row.auth);
    Review {
        digest: String::new(),
        is_sealed: false,
        reviewer: None,
        imported_from: Some("Paperclip's permission ledger".to_owned()),
        date: row.reviewed_at,
        policy: row.policy,
        scopes: row.requested_scopes,
        capability: row.capability,
        actions: row.supported_actions,
        reason: row.provider_default_reason,
        key_permissions: row.key_permissions,
        evidence: row.evidence,
        evidence_limit: row.evidence_limit,
        imported_proof: Some(row.live_proof).filter(|proof| proof != NOT_RUN),
        instructions: None,
        instructions_denied: false,
        instructions_decided: None,
        covers,
        safety,
        safety_accepted: None,
        baseline: None,
        live_proof: BTreeMap::new(),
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
    let (light, dark) = definition::logo_urls(slug, brand);
    if own.logo_url == Some(light) && (dark.is_none() || dark == own.dark_logo_url) {
        own.logo_url = None;
        own.dark_logo_url.take_if(|_| dark.is_some());
    }
    provider.branding.take_if(|own| *own == Branding::default());
}

fn asset_name(url: &str) -> Option<ArtworkName> {
    url.strip_prefix(ARTWORK_URL)?.parse().ok()
}

/// Declares the asset, and copies it if it is there.
fn logo(source: &Store, slug: &Slug, file: ArtworkName, batch: &mut Batch) -> Result<Logo> {
    let path = format!("{ARTWORK}/{file}");
    let bytes = match source.read(&path, json::MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        bytes => Some(bytes.with_context(|| format!("cannot read {path}"))?),
    };
    let logo = Logo::new(file, bytes.as_deref());
    batch.writes.extend(bytes.map(|bytes| (paths::artwork(slug, &logo.file), bytes)));
    Ok(logo)
}

fn listed_brand(source: &Store, slug: &Slug, row: BrandRow, batch: &mut Batch) -> Result<Brand> {
    let mut asset = |url: &str| {
        let wrong = || format!("in {MANIFEST}, `{url}` is not a plain file under {ARTWORK_URL}");
        logo(source, slug, asset_name(url).with_context(wrong)?, batch)
    };
    let provenance = row.source_url.is_some() || row.retrieved_at.is_some();
    Ok(Brand {
        name: Some(row.provider),
        aliases: row.aliases,
        manifest: ManifestRow { provenance, ..ManifestRow::default() },
        light: Logo {
            source: row.source_url,
            retrieved: row.retrieved_at,
            ..asset(&row.local_asset)?
        },
        dark: row.dark_asset.as_deref().map(asset).transpose()?,
    })
}

/// The brand of a provider that has no manifest row, if its definition names local artwork.
fn unlisted_brand(
    source: &Store,
    slug: &Slug,
    provider: Option<&Provider>,
    batch: &mut Batch,
) -> Result<Option<Brand>> {
    let own = provider.and_then(|provider| provider.branding.clone()).unwrap_or_default();
    let [light, dark] = [own.logo_url, own.dark_logo_url].map(|url| asset_name(&url?));
    let Some(light) = light else { return Ok(None) };
    let mut brand = Brand::new(logo(source, slug, light, batch)?);
    brand.dark = dark.map(|dark| logo(source, slug, dark, batch)).transpose()?;
    brand.manifest.unlisted = true;
    Ok(Some(brand))
}

/// Takes the artwork's licences along, and names the files that no brand uses.
fn account_for_artwork(source: &Store, import: &mut Import) -> Result<()> {
    let copied = import.batch.writes.iter().filter_map(|(path, _)| path.rsplit('/').next());
    let copied: BTreeSet<_> = copied.map(str::to_owned).collect();
    let names = source.list(ARTWORK).with_context(|| format!("cannot read {ARTWORK}"))?;
    let (used, others): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| copied.contains(name));
    let (notices, mut unused): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|name| paths::is_notice(name));
    for name in notices {
        let path = format!("{ARTWORK}/{name}");
        let notice =
            source.read(&path, json::MAX_BYTES).with_context(|| format!("cannot read {path}"))?;
        import.batch.writes.insert(0, (format!("{}/{name}", paths::BRANDS), notice));
    }
    import.taken.extend((!used.is_empty()).then(|| text::count(used.len(), "logo")));
    unused.retain(|name| !MANIFEST.ends_with(&format!("/{name}")));
    if !unused.is_empty() {
        import
            .skipped
            .push(format!("artwork that nothing refers to: {}", text::listed(unused, 20)));
    }
    Ok(())
}
