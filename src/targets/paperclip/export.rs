//! Writes a catalog at Paperclip's paths, in Paperclip's formats.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::rows::{BrandRow, Manifest, NOT_RUN, ReviewLedger, ReviewRow};
use super::{ARTWORK, DEFINITIONS, MANIFEST, REGISTRY, RESEARCH, REVIEWS};
use crate::model::definition::{definition_key, logo_urls};
use crate::model::{Date, MethodKey, Review, Slug, Status};
use crate::render::{NOTICE, registry};
use crate::review::ProviderStatus;
use crate::store::{Catalog, Entry, Store, paths};
use crate::targets::Export;
use crate::{json, text};

/// The wave of a row that gives none: Paperclip's latest.
const WAVE: u32 = 4;

const EVIDENCE_LEVEL: &str =
    "Each row gives its own evidence, the limits of it, and any live proof.";

/// `target` is read only to learn what an earlier export left there.
pub fn export(store: &Store, catalog: &Catalog, target: &Store, today: &Date) -> Result<Export> {
    let mut export = Export::default();
    let dossiers: Vec<_> = catalog
        .entries
        .iter()
        .filter_map(ProviderStatus::of)
        .filter(ProviderStatus::is_published)
        .collect();
    let slugs: Vec<_> = dossiers.iter().map(|dossier| &dossier.entry.slug).collect();
    let batch = &mut export.batch;
    batch.derived = true;
    batch.removals = left_by_earlier_export(target, &slugs);
    batch.write(REGISTRY, registry::typescript(&slugs, Some("./types/app-definition.js")));
    for dossier in &dossiers {
        batch.write(
            format!("{DEFINITIONS}/{}.json", dossier.entry.slug),
            json::pretty(&crate::model::definition::from_provider(
                &dossier.entry.slug,
                dossier.provider,
                dossier.entry.brand.as_deref(),
            )),
        );
    }

    let reviews = review_ledger(catalog, today);
    let verified_at = catalog.config.paperclip.verified_at.as_ref().unwrap_or(&reviews.reviewed_at);
    batch.write(RESEARCH, research_ledger(&catalog.entries, verified_at));
    batch
        .write(REVIEWS, json::escaping(&json::pretty(&json::compact(&reviews)), |c| !c.is_ascii()));
    let providers = catalog.entries.iter().filter_map(brand_row).collect();
    batch.write(MANIFEST, json::pretty(&json::compact(&Manifest { schema_version: 1, providers })));
    for (name, path) in artwork(store, catalog)? {
        let bytes =
            store.read(&path, json::MAX_BYTES).with_context(|| format!("cannot read {path}"))?;
        batch.write(format!("{ARTWORK}/{name}"), bytes);
    }

    export.providers = dossiers.len();
    export.notes = still_by_hand(&dossiers);
    Ok(export)
}

/// The definitions that a registry of ours imports, and that are gone now.
fn left_by_earlier_export(target: &Store, slugs: &[&Slug]) -> Vec<String> {
    let earlier = target.read_text(REGISTRY, json::MAX_BYTES).unwrap_or_default();
    let imported = (earlier.lines().filter(|_| earlier.starts_with(&format!("// {NOTICE}"))))
        .filter_map(|line| {
            line.split_once("\"./app-definitions/")?.1.split_once(".json\"")?.0.parse().ok()
        });
    let gone = imported.filter(|slug: &Slug| slugs.binary_search(&slug).is_err());
    gone.map(|slug| format!("{DEFINITIONS}/{slug}.json")).collect()
}

/// One row a line, as Paperclip's maintainers keep it.
fn research_ledger(entries: &[Entry], verified_at: &str) -> String {
    let row = |entry: &Entry| {
        let row = entry.research.as_deref().filter(|row| row.server_url.is_some())?;
        let wave = if row.status == Status::Blocked { json!("blocked") } else { json!(WAVE) };
        let mut keys = json!({"slug": entry.slug, "name": entry.name(), "wave": wave});
        for (key, value) in json::compact(row).as_object()? {
            keys[definition_key(key.clone())] =
                if *value == false { Value::Null } else { value.clone() };
        }
        let pairs = keys.as_object()?.iter().map(|(key, value)| format!("\"{key}\": {value}"));
        Some(format!("\n    {{ {} }}", text::listed(pairs, usize::MAX)))
    };
    let rows: Vec<_> = entries.iter().filter_map(row).collect();
    let (date, rows) = (json!(verified_at), rows.join(","));
    format!(
        "{{\n  \"schemaVersion\": 1,\n  \"verifiedAt\": {date},\n  \"entries\": [{rows}\n  ]\n}}\n"
    )
}

fn review_ledger(catalog: &Catalog, today: &Date) -> ReviewLedger {
    let reviews = || {
        catalog.entries.iter().flat_map(|entry| {
            let records = entry.records.iter();
            records.filter_map(move |(key, records)| Some((entry, key, records.review.as_deref()?)))
        })
    };
    let headers = &catalog.config.paperclip;
    let own = reviews().filter(|(.., review)| review.imported_from.is_none());
    let dates = own.map(|(.., review)| review.date.to_string()).chain(headers.reviewed_at.clone());
    ReviewLedger {
        reviewed_at: dates.max().unwrap_or_else(|| today.to_string()),
        evidence_level: headers.evidence_level.clone().unwrap_or(EVIDENCE_LEVEL.to_owned()),
        methods: reviews()
            .filter_map(|(entry, key, review)| review_row(entry, key, review))
            .collect(),
    }
}

fn review_row(entry: &Entry, key: &MethodKey, review: &Review) -> Option<ReviewRow> {
    let review = review.clone();
    let steps = review.live_proof.iter().map(|(step, proof)| format!("{step} on {}", proof.date));
    let proved = (!review.live_proof.is_empty()).then(|| text::listed(steps, usize::MAX));
    // Paperclip's tests want the scopes in the definition's order. An imported row keeps its own.
    let method = entry.methods().find(|method| method.key == *key).map(|method| method.declared);
    Some(ReviewRow {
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
        live_proof: proved.or(review.imported_proof).unwrap_or(NOT_RUN.to_owned()),
        provider_default_reason: review.reason,
        key_permissions: review.key_permissions,
        evidence_limit: review.evidence_limit,
    })
}

fn brand_row(entry: &Entry) -> Option<BrandRow> {
    let brand = entry.brand.as_deref().filter(|brand| !brand.manifest.unlisted)?;
    let (local_asset, dark_asset) = logo_urls(&entry.slug, Some(brand));
    let provenance = |value: &Option<String>| value.clone().filter(|_| brand.manifest.provenance);
    Some(BrandRow {
        slug: entry.slug.clone(),
        provider: brand.name.as_deref().unwrap_or(entry.name()).to_owned(),
        catalog_visible: entry.provider.as_ref().map_or(brand.manifest.visible, |p| !p.hidden),
        local_asset,
        dark_asset,
        aliases: brand.aliases.clone(),
        source_url: provenance(&brand.light.source),
        retrieved_at: provenance(&brand.light.retrieved),
    })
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

fn still_by_hand(dossiers: &[ProviderStatus]) -> Vec<String> {
    let slugs = |test: &dyn Fn(&ProviderStatus) -> bool| {
        let matching: BTreeSet<_> =
            dossiers.iter().filter(|d| test(d)).map(|d| &d.entry.slug).collect();
        if matching.is_empty() { "none".to_owned() } else { text::listed(matching, usize::MAX) }
    };
    let offered = |dossier: &ProviderStatus| {
        !dossier.provider.is_withheld()
            && dossier.entry.brand.as_ref().is_none_or(|b| !b.manifest.unlisted)
    };
    vec![
        "Paperclip keeps visibility by hand, in packages/shared/src/app-definitions.ts. There:".to_owned(),
        format!("- list as connectable, since they have no research row: {}", slugs(&|d| offered(d) && d.entry.research.is_none())),
        format!("- list as hidden from the store: {}", slugs(&|d| offered(d) && d.provider.hidden)),
        "Definitions carry no tool modes, and Paperclip starts every action allowed. Modes are enforced by \
         `catalog gate`, or by a consumer of generated/tool-policies/."
            .to_owned(),
    ]
}
