//! Writes a catalog at Paperclip's paths, in Paperclip's formats.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::definition::to_their_keys;
use super::rows::{BrandRow, Manifest, ReviewLedger, ReviewRow, unknown_headers};
use super::seals::{self, Seal, Seals};
use super::shape::Shape;
use super::{
    ARTWORK, DEFINITIONS, MANIFEST, PAGES, REGISTRY, RESEARCH, REVIEWS, definition_file, pages,
    registry_module,
};
use crate::model::{Config, Date, MethodKey, PassThrough, Review, Slug, Status, logo_urls};
use crate::review::ProviderStatus;
use crate::store::output::{File, Sharing, Territory};
use crate::store::{Catalog, Entry, paths};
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

/// What Paperclip gets of one entry.
struct Part {
    published: Option<Published>,
    research_row: Option<String>,
    review_rows: Vec<Value>,
    last_reviewed: Option<Date>,
    brand_row: Option<Value>,
    /// Each file for Paperclip's one artwork folder, with its path in the catalog.
    artwork: Vec<(String, String)>,
}

struct Published {
    slug: Slug,
    definition: File,
    seals: Seals,
    /// Paperclip has to be told by hand that it can be connected.
    lacks_research: bool,
    /// Paperclip has to be told by hand to keep it out of the store.
    is_hidden: bool,
}

impl Part {
    fn of(entry: &Entry) -> Self {
        let records = || entry.records.iter();
        let reviews = || records().filter_map(|(key, own)| Some((key, own.review.as_deref()?)));
        let logos = entry.brand.iter().flat_map(|brand| brand.logos()).map(|(_, logo)| &logo.file);
        let present = logos.filter(|file| entry.artwork_files.iter().any(|name| **name == ***file));
        Self {
            published: ProviderStatus::of(entry).as_ref().and_then(Published::of),
            research_row: research_row(entry),
            review_rows: reviews().filter_map(|(key, own)| review_row(entry, key, own)).collect(),
            last_reviewed: reviews().map(|(_, review)| review.date.clone()).max(),
            brand_row: brand_row(entry),
            artwork: present.map(|f| (f.to_string(), paths::artwork(&entry.slug, f))).collect(),
        }
    }
}

impl Published {
    fn of(status: &ProviderStatus) -> Option<Self> {
        let ProviderStatus { entry, provider, methods, .. } = status;
        let seals = methods.iter().filter_map(|status| {
            let (reviewed_at, covers) = (status.review?.date.clone(), seals::digest(status.method));
            Some((status.method.to_string(), Seal { reviewed_at, covers }))
        });
        let is_offered =
            !provider.is_unavailable() && entry.brand.as_ref().is_none_or(|b| !b.manifest.unlisted);
        status.is_published().then(|| Self {
            slug: entry.slug.clone(),
            definition: definition_file(DEFINITIONS, status),
            seals: seals.collect(),
            lacks_research: is_offered && research_row(entry).is_none(),
            is_hidden: is_offered && provider.hidden,
        })
    }
}

pub fn export(request: &Request) -> Result<Export> {
    let Catalog { store, config, .. } = request.catalog;
    let mut parts = request.visit(Part::of)?;
    let mut published: Vec<_> = parts.iter_mut().filter_map(|part| part.published.take()).collect();
    let seals: Seals = published.iter_mut().flat_map(|p| std::mem::take(&mut p.seals)).collect();
    let slugs: Vec<_> = published.iter().map(|provider| &provider.slug).collect();

    let (reviews, headers) = (review_ledger(config, &mut parts), &config.paperclip);
    let verified_at = headers.verified_at.as_ref().unwrap_or(&reviews.reviewed_at);
    let manifest = Manifest {
        schema_version: 1,
        providers: parts.iter_mut().filter_map(|part| part.brand_row.take()).collect(),
        unknown: unknown_headers(&headers.manifest_pass_through, &["schemaVersion", "providers"]),
    };
    let mut files = vec![
        File::data(REGISTRY, registry_module::in_checkout(&slugs)),
        File::data(RESEARCH, research_ledger(config, &parts, verified_at)),
        File::data(REVIEWS, json::escaping(&json::pretty(&reviews), |c| !c.is_ascii())),
        File::data(seals::FILE, json::pretty(&seals)),
        File::data(MANIFEST, json::pretty(&manifest)),
    ];
    files.extend(pages::files(request, &slugs)?);
    let mut artwork: BTreeMap<_, _> = parts.into_iter().flat_map(|part| part.artwork).collect();
    let notices = store.list(paths::BRANDS)?.into_iter().filter(|name| paths::is_notice(name));
    artwork.extend(notices.map(|name| (name.clone(), format!("{}/{name}", paths::BRANDS))));
    for (name, path) in artwork {
        let bytes =
            store.read(&path, json::MAX_BYTES).with_context(|| format!("cannot read {path}"))?;
        files.push(File::data(format!("{ARTWORK}/{name}"), bytes));
    }
    let (notes, providers) = (still_by_hand(&published), published.len());
    // The registry imports the definitions, so they are written first.
    files.splice(0..0, published.into_iter().map(|provider| provider.definition));
    Ok(Export { files, territory: Some(TERRITORY), parts: None, providers, notes })
}

/// A row with what its file passes through.
fn completed(mut row: Value, shape: &str, kept: &PassThrough) -> Value {
    Shape::named(shape).restore(&mut row, kept);
    row
}

/// On one line, as Paperclip's maintainers keep it.
fn research_row(entry: &Entry) -> Option<String> {
    let row = entry.research.as_deref().filter(|row| row.server_url.is_some())?;
    let wave = if row.status == Status::Blocked { json!("blocked") } else { json!(WAVE) };
    let mut keys = json!({"slug": entry.slug, "name": entry.name(), "wave": wave});
    let own = to_their_keys(&json::compact(row), Shape::named("researchRow"));
    keys.as_object_mut()?.extend(own.as_object()?.clone());
    let keys = completed(keys, "researchRow", &row.pass_through);
    let pairs = keys.as_object()?.iter().map(|(key, value)| format!("{}: {value}", json!(key)));
    Some(format!("\n    {{ {} }}", text::listed(pairs, usize::MAX)))
}

fn research_ledger(config: &Config, parts: &[Part], verified_at: &str) -> String {
    let rows: Vec<_> = parts.iter().filter_map(|part| part.research_row.as_deref()).collect();
    let kept = &config.paperclip.research_pass_through;
    let unknown = unknown_headers(kept, &["schemaVersion", "verifiedAt", "entries"]).into_iter();
    let more: String =
        unknown.map(|(key, value)| format!(",\n  {}: {value}", json!(key))).collect();
    let (date, rows) = (json!(verified_at), rows.join(","));
    format!(
        "{{\n  \"schemaVersion\": 1,\n  \"verifiedAt\": {date},\n  \"entries\": [{rows}\n  ]{more}\n}}\n"
    )
}

fn review_ledger(config: &Config, parts: &mut [Part]) -> ReviewLedger {
    let headers = &config.paperclip;
    // The date is that of the audit as a whole, which one more review does not repeat.
    let latest = || parts.iter().flat_map(|part| &part.last_reviewed).max().map(Date::to_string);
    ReviewLedger {
        reviewed_at: headers.reviewed_at.clone().or_else(latest).unwrap_or_default(),
        evidence_level: headers.evidence_level.clone().unwrap_or(EVIDENCE_LEVEL.to_owned()),
        methods: parts.iter_mut().flat_map(|part| std::mem::take(&mut part.review_rows)).collect(),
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

fn still_by_hand(providers: &[Published]) -> Vec<String> {
    let slugs = |test: fn(&Published) -> bool| {
        let matching: Vec<_> = providers.iter().filter(|p| test(p)).map(|p| &p.slug).collect();
        if matching.is_empty() { "none".to_owned() } else { text::listed(matching, usize::MAX) }
    };
    vec![
        "Two lists in packages/shared/src/app-definitions.ts are kept by hand. In that file:".to_owned(),
        format!("- list as connectable, since they have no research row: {}", slugs(|p| p.lacks_research)),
        format!("- list as hidden from the store: {}", slugs(|p| p.is_hidden)),
        "Definitions carry no tool modes, and Paperclip starts every action allowed. Modes are enforced by \
         `catalog gate`, or by a consumer of generated/tool-policies/."
            .to_owned(),
    ]
}
