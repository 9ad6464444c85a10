//! The brands of a Paperclip checkout: its manifest's rows, and the files that they name.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::model::{
    ARTWORK_URL, ArtworkName, Brand, Logo, ManifestRow, PassThrough, Provider, Slug,
};
use crate::sources::Import;
use crate::store::{Batch, Store, paths};
use crate::targets::paperclip::rows::BrandRow;
use crate::targets::paperclip::{ARTWORK, MANIFEST};
use crate::text;

fn asset_name(url: &str) -> Option<ArtworkName> {
    url.strip_prefix(ARTWORK_URL)?.parse().ok()
}

/// Declares the asset, and copies it if it is there.
fn logo(source: &Store, slug: &Slug, file: ArtworkName, batch: &mut Batch) -> Result<Logo> {
    let bytes = super::bytes(source, &format!("{ARTWORK}/{file}"))?;
    let logo = Logo::new(file, bytes.as_deref());
    batch.writes.extend(bytes.map(|bytes| (paths::artwork(slug, &logo.file), bytes)));
    Ok(logo)
}

pub fn listed_brand(
    source: &Store,
    slug: &Slug,
    (row, pass_through): (BrandRow, PassThrough),
    batch: &mut Batch,
) -> Result<Brand> {
    let mut asset = |url: &str| {
        let wrong = || format!("in {MANIFEST}, `{url}` is not a plain file under {ARTWORK_URL}");
        logo(source, slug, asset_name(url).with_context(wrong)?, batch)
    };
    let provenance = row.source_url.is_some() || row.retrieved_at.is_some();
    Ok(Brand {
        name: Some(row.provider),
        aliases: row.aliases,
        manifest: ManifestRow { provenance, pass_through, ..ManifestRow::default() },
        light: Logo {
            source: row.source_url,
            retrieved: row.retrieved_at,
            ..asset(&row.local_asset)?
        },
        dark: row.dark_asset.as_deref().map(asset).transpose()?,
    })
}

/// The brand of a provider that has no manifest row, if its definition names local artwork.
pub fn unlisted_brand(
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
pub fn account_for_artwork(source: &Store, import: &mut Import) -> Result<()> {
    let copied = import.batch.writes.iter().filter_map(|(path, _)| path.rsplit('/').next());
    let copied: BTreeSet<_> = copied.map(str::to_owned).collect();
    let names = source.list(ARTWORK).with_context(|| format!("cannot read {ARTWORK}"))?;
    let (used, others): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| copied.contains(name));
    let (notices, mut unused): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|name| paths::is_notice(name));
    for name in notices {
        let notice = super::bytes(source, &format!("{ARTWORK}/{name}"))?.unwrap_or_default();
        import.batch.writes.insert(0, (format!("{}/{name}", paths::BRANDS), notice));
    }
    import.taken.extend((!used.is_empty()).then(|| text::count(used.len(), "logo")));
    unused.retain(|name| !MANIFEST.ends_with(&format!("/{name}")));
    if !unused.is_empty() {
        let unused = text::listed(unused, 20);
        import.skipped.push(format!("artwork that nothing refers to: {unused}"));
    }
    Ok(())
}
