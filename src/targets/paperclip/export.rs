//! Writes a catalog at Paperclip's paths, in Paperclip's formats.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::definition::to_their_keys;
use super::rows::{BrandRow, Manifest, ReviewLedger, ReviewRow, unknown_headers};
use super::seals::{self, Seal, Seals};
use super::shape::Shape;
use super::{
    ARTWORK, DEFINITIONS, MANIFEST, PAGES, REGISTRY, RESEARCH, REVIEWS, definition_file, pages,
    registry_module,
};
use crate::model::{MethodKey, PassThrough, Review, Status, logo_urls};
use crate::review::ProviderStatus;
use crate::store::output::{File, Sharing, Territory};
use crate::store::{Catalog, Entry, Store, paths};
use crate::targets::{Export, Request};
use crate::{json, text};

/// Artwork is never removed: other parts of Paperclip use it too.
const TERRITORY: Territory = Territory {
    list: "doc/connections/.catalog-files",
    folders: &[DEFINITIONS, PAGES],
    sharing: Sharing::Shared,
};

/// The wave of a row that gives none: Paperclip's latest.
const WAVE: u32 = 4;

const EVIDENCE_LEVEL: &str =
    "Each row gives its own evidence, the limits of it, and any live proof.";

pub fn export(request: &Request) -> Result<Export> {
    let Request { store, catalog, .. } = request;
    let providers = catalog.entries.par_iter().filter_map(ProviderStatus::of);
    let published: Vec<_> = providers.filter(ProviderStatus::is_published).collect();
    let slugs: Vec<_> = published.iter().map(|status| &status.entry.slug).collect();
    let mut files: Vec<_> = published.par_iter().map(|p| definition_file(DEFINITIONS, p)).collect();

    let reviews = review_ledger(catalog);
    let verified_at = catalog.config.paperclip.verified_at.as_ref().unwrap_or(&reviews.reviewed_at);
    let headers = &catalog.config.paperclip;
    let manifest = Manifest {
        schema_version: 1,
        providers: catalog.entries.iter().filter_map(brand_row).collect(),
        unknown: unknown_headers(&headers.manifest_pass_through, &["schemaVersion", "providers"]),
    };
    files.extend([
        File::data(REGISTRY, registry_module::in_checkout(&slugs)),
        File::data(RESEARCH, research_ledger(catalog, verified_at)),
        File::data(REVIEWS, json::escaping(&json::pretty(&reviews), |c| !c.is_ascii())),
        File::data(seals::FILE, json::pretty(&seals_of(&published))),
        File::data(MANIFEST, json::pretty(&manifest)),
    ]);
    files.extend(pages::files(request, &slugs)?);
    for (name, path) in artwork(store, catalog)? {
        let bytes =
            store.read(&path, json::MAX_BYTES).with_context(|| format!("cannot read {path}"))?;
        files.push(File::data(format!("{ARTWORK}/{name}"), bytes));
    }
    let notes = still_by_hand(&published);
    Ok(Export { files, territory: Some(TERRITORY), parts: None, providers: published.len(), notes })
}

fn seals_of(published: &[ProviderStatus]) -> Seals {
    let methods = published.par_iter().flat_map_iter(|provider| &provider.methods);
    let seals = methods.filter_map(|status| {
        let reviewed_at = status.review?.date.clone();
        Some((
            status.method.to_string(),
            Seal { reviewed_at, covers: seals::digest(status.method) },
        ))
    });
    seals.collect()
}

/// A row with what its file passes through.
fn completed(mut row: Value, shape: &str, kept: &PassThrough) -> Value {
    Shape::named(shape).restore(&mut row, kept);
    row
}

/// One row a line, as Paperclip's maintainers keep it.
fn research_ledger(catalog: &Catalog, verified_at: &str) -> String {
    let row = |entry: &Entry| {
        let row = entry.research.as_deref().filter(|row| row.server_url.is_some())?;
        let wave = if row.status == Status::Blocked { json!("blocked") } else { json!(WAVE) };
        let mut keys = json!({"slug": entry.slug, "name": entry.name(), "wave": wave});
        let own = to_their_keys(json::compact(row), Shape::named("researchRow"));
        keys.as_object_mut()?.extend(own.as_object()?.clone());
        let keys = completed(keys, "researchRow", &row.pass_through);
        let pairs = keys.as_object()?.iter().map(|(key, value)| format!("{}: {value}", json!(key)));
        Some(format!("\n    {{ {} }}", text::listed(pairs, usize::MAX)))
    };
    let rows: Vec<_> = catalog.entries.iter().filter_map(row).collect();
    let kept = &catalog.config.paperclip.research_pass_through;
    let unknown = unknown_headers(kept, &["schemaVersion", "verifiedAt", "entries"]).into_iter();
    let more: String =
        unknown.map(|(key, value)| format!(",\n  {}: {value}", json!(key))).collect();
    let (date, rows) = (json!(verified_at), rows.join(","));
    format!(
        "{{\n  \"schemaVersion\": 1,\n  \"verifiedAt\": {date},\n  \"entries\": [{rows}\n  ]{more}\n}}\n"
    )
}

fn review_ledger(catalog: &Catalog) -> ReviewLedger {
    let reviews = || {
        catalog.entries.iter().flat_map(|entry| {
            let records = entry.records.iter();
            records.filter_map(move |(key, records)| Some((entry, key, records.review.as_deref()?)))
        })
    };
    let headers = &catalog.config.paperclip;
    // The date is that of the audit as a whole, which one more review does not repeat.
    let latest = || reviews().map(|(.., review)| review.date.to_string()).max();
    ReviewLedger {
        reviewed_at: headers.reviewed_at.clone().or_else(latest).unwrap_or_default(),
        evidence_level: headers.evidence_level.clone().unwrap_or(EVIDENCE_LEVEL.to_owned()),
        methods: reviews()
            .filter_map(|(entry, key, review)| review_row(entry, key, review))
            .collect(),
        unknown: unknown_headers(
            &headers.reviews_pass_through,
            &["reviewedAt", "evidenceLevel", "methods"],
        ),
    }
}

fn review_row(entry: &Entry, key: &MethodKey, review: &Review) -> Option<Value> {
    let (live_proof, review) = (super::proof::write(review), review.clone());
    // Paperclip's tests want the scopes in the definition's order. An imported row keeps its own.
    let method = entry.methods().find(|method| method.key == *key).map(|method| method.declared);
    let row = ReviewRow {
        app: entry.slug.clone(),
        method: key.clone(),
        auth: serde_json::from_value(review.covers["method"]["auth"].clone()).ok()?,
        policy: review.policy,
        requested_scopes: method
            .filter(|_| review.imported_from.is_none())
            .map_or(review.scopes, |method| method.scopes().to_vec()),
        capability: review.capability,
        supported_actions: review.actions,
        evidence: review.evidence,
        reviewed_at: review.date,
        live_proof,
        provider_default_reason: review.reason,
        key_permissions: review.key_permissions,
        evidence_limit: review.evidence_limit,
    };
    Some(completed(json::compact(&row), "reviewRow", &review.pass_through))
}

fn brand_row(entry: &Entry) -> Option<Value> {
    let brand = entry.brand.as_deref().filter(|brand| !brand.manifest.unlisted)?;
    let (local_asset, dark_asset) = logo_urls(&entry.slug, Some(brand));
    let provenance = |value: &Option<String>| value.clone().filter(|_| brand.manifest.provenance);
    let row = BrandRow {
        slug: entry.slug.clone(),
        provider: brand.name.as_deref().unwrap_or(entry.name()).to_owned(),
        catalog_visible: entry.provider.as_ref().map_or(brand.manifest.visible, |p| !p.hidden),
        local_asset,
        dark_asset,
        aliases: brand.aliases.clone(),
        source_url: provenance(&brand.light.source),
        retrieved_at: provenance(&brand.light.retrieved),
    };
    Some(completed(json::compact(&row), "brandRow", &brand.manifest.pass_through))
}

/// Each file for Paperclip's one artwork folder, with its path in the catalog.
fn artwork(store: &Store, catalog: &Catalog) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for entry in &catalog.entries {
        let logos = entry.brand.iter().flat_map(|brand| brand.logos());
        let present =
            logos.filter(|(_, logo)| entry.artwork_files.iter().any(|name| **name == *logo.file));
        files.extend(
            present
                .map(|(_, logo)| (logo.file.to_string(), paths::artwork(&entry.slug, &logo.file))),
        );
    }
    let notices = store.list(paths::BRANDS)?.into_iter().filter(|name| paths::is_notice(name));
    files.extend(notices.map(|name| (name.clone(), format!("{}/{name}", paths::BRANDS))));
    Ok(files)
}

fn still_by_hand(providers: &[ProviderStatus]) -> Vec<String> {
    let slugs = |test: &dyn Fn(&ProviderStatus) -> bool| {
        let matching: BTreeSet<_> =
            providers.iter().filter(|d| test(d)).map(|d| &d.entry.slug).collect();
        if matching.is_empty() { "none".to_owned() } else { text::listed(matching, usize::MAX) }
    };
    let offered = |status: &ProviderStatus| {
        !status.provider.is_withheld()
            && status.entry.brand.as_ref().is_none_or(|b| !b.manifest.unlisted)
    };
    vec![
        "Two lists in packages/shared/src/app-definitions.ts are kept by hand. In that file:".to_owned(),
        format!("- list as connectable, since they have no research row: {}", slugs(&|d| offered(d) && d.entry.research.is_none())),
        format!("- list as hidden from the store: {}", slugs(&|d| offered(d) && d.provider.hidden)),
        "Definitions carry no tool modes, and Paperclip starts every action allowed. Modes are enforced by \
         `catalog gate`, or by a consumer of generated/tool-policies/."
            .to_owned(),
    ]
}
