//! `brands/<slug>/brand.toml`: which artwork a provider has, and where it came from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ArtworkName, PassThrough, Slug, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Brand {
    /// Defaults to the provider's name.
    pub name: Option<String>,
    /// Other names by which people search for it.
    pub aliases: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifest: ManifestRow,
    /// The logo for light backgrounds, and for dark ones unless `dark` is given.
    pub light: Logo,
    pub dark: Option<Logo>,
}

impl Brand {
    pub fn new(light: Logo) -> Self {
        Self { name: None, aliases: None, manifest: ManifestRow::default(), light, dark: None }
    }

    /// Each logo with its key in the file.
    pub fn logos(&self) -> impl Iterator<Item = (&'static str, &Logo)> {
        std::iter::once(("light", &self.light)).chain(self.dark.iter().map(|logo| ("dark", logo)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logo {
    pub file: ArtworkName,
    /// A monogram that stands in for the vendor's own artwork.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placeholder: bool,
    /// Where the vendor publishes the file.
    pub source: Option<String>,
    pub retrieved: Option<String>,
    pub sha256: Option<String>,
    /// The SHA-256 of the JPEG or WebP that the file was converted from.
    pub original_sha256: Option<String>,
}

impl Logo {
    /// A logo of unknown origin; `bytes` are absent when the file is.
    pub fn new(file: ArtworkName, bytes: Option<&[u8]>) -> Self {
        Self {
            file,
            placeholder: false,
            source: None,
            retrieved: None,
            sha256: bytes.map(crate::json::sha256),
            original_sha256: None,
        }
    }
}

/// How the brand appears in the exported brand manifest, where that is not the usual way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ManifestRow {
    /// It has no row.
    #[serde(skip_serializing_if = "is_default")]
    pub unlisted: bool,
    /// Its row is visible, although it has no provider.
    #[serde(skip_serializing_if = "is_default")]
    pub visible: bool,
    /// Its row carries the light logo's source and date.
    #[serde(skip_serializing_if = "is_default")]
    pub provenance: bool,
    /// What its row has that this program does not know.
    #[serde(skip_serializing_if = "is_default")]
    pub pass_through: PassThrough,
}

/// Where the product serves artwork.
pub const ARTWORK_URL: &str = "/brands/apps/";

/// The light and dark logo URLs that a brand folder gives.
pub fn logo_urls(slug: &Slug, brand: Option<&Brand>) -> (String, Option<String>) {
    let url = |logo: &Logo| format!("{ARTWORK_URL}{}", logo.file);
    match brand {
        Some(brand) => (url(&brand.light), brand.dark.as_ref().map(url)),
        None => (format!("{ARTWORK_URL}{slug}.svg"), None),
    }
}
