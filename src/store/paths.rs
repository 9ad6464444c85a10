//! Where each kind of file lives, relative to the catalog.

use crate::model::{ArtworkName, MethodKey, Slug};

pub const CONFIG: &str = "catalog.toml";
pub const PROVIDERS: &str = "providers";
pub const LEDGER: &str = "ledger";
pub const BRANDS: &str = "brands";
pub const TEMPLATES: &str = "templates";

pub const RESEARCH: &str = "research.toml";
pub const EXEMPTIONS: &str = "exemptions.toml";
pub const BRAND: &str = "brand.toml";

/// What follows a method's key in the name of each of its ledger files.
pub const REVIEW: &str = ".review.toml";
pub const OBSERVATION: &str = ".observed.json";
pub const INVENTORY: &str = ".tools.json";
pub const REVIEWED_TOOLS: &str = ".reviewed-tools.json";

pub fn provider(slug: &Slug) -> String {
    format!("{PROVIDERS}/{slug}.toml")
}

pub fn research(slug: &Slug) -> String {
    format!("{LEDGER}/{slug}/{RESEARCH}")
}

pub fn exemptions(slug: &Slug) -> String {
    format!("{LEDGER}/{slug}/{EXEMPTIONS}")
}

/// One of a method's ledger files; `kind` is [`REVIEW`] or one of its neighbours.
pub fn record(slug: &Slug, key: &MethodKey, kind: &str) -> String {
    format!("{LEDGER}/{slug}/{key}{kind}")
}

/// The names in a ledger folder that bear on the methods `keys`.
pub(super) fn ledger_names(keys: &[MethodKey]) -> Vec<String> {
    let kinds = [REVIEW, OBSERVATION, INVENTORY, REVIEWED_TOOLS];
    let records = keys.iter().flat_map(|key| kinds.map(|kind| format!("{key}{kind}")));
    [EXEMPTIONS, RESEARCH].map(str::to_owned).into_iter().chain(records).collect()
}

/// Every file that [`Store::load_methods`](super::Store::load_methods) reads.
pub fn of_methods(slug: &Slug, keys: &[MethodKey]) -> impl Iterator<Item = String> {
    let ledger = ledger_names(keys).into_iter().map(move |name| format!("{LEDGER}/{slug}/{name}"));
    [CONFIG.to_owned(), provider(slug)].into_iter().chain(ledger)
}

pub fn brand(slug: &Slug) -> String {
    format!("{BRANDS}/{slug}/{BRAND}")
}

pub fn artwork(slug: &Slug, file: &ArtworkName) -> String {
    format!("{BRANDS}/{slug}/{file}")
}

/// Whether a name directly under `brands/` is a licence that travels with the artwork.
pub fn is_notice(name: &str) -> bool {
    ["LICENSE", "LICENCE", "NOTICE"].iter().any(|word| name.contains(word))
}
