//! Paperclip's Apps catalog: its definitions, its two ledgers, its artwork and its store's rules.

mod copy;
pub mod definition;
mod export;
mod invariants;
mod limits;
mod pages;
pub mod proof;
mod registry_module;
pub mod rows;
mod rules;
pub mod seals;
pub mod shape;

use anyhow::Result;

use super::{Export, Request, Target};
use crate::finding::Finding;
use crate::json;
use crate::model::{Config, Slug};
use crate::review::ProviderStatus;
use crate::rules::Rules;
use crate::store::Source;
use crate::store::output::File;

pub const DEFINITIONS: &str = "packages/shared/src/app-definitions";
const REGISTRY: &str = "packages/shared/src/app-definitions.generated.ts";
pub const RESEARCH: &str = "packages/shared/src/self-serve-mcp-research.json";
pub const REVIEWS: &str = "doc/connections/tool-method-permission-reviews.json";
const PAGES: &str = "doc/connections";
pub const ARTWORK: &str = "ui/public/brands/apps";
pub const MANIFEST: &str = "ui/public/brands/apps/manifest.json";

pub struct Paperclip;

impl Target for Paperclip {
    fn name(&self) -> &'static str {
        crate::model::STORE_TARGET
    }

    fn summary(&self) -> &'static str {
        "Definitions, registry, ledgers, pages, manifest and artwork, at Paperclip's paths"
    }

    fn prepare(&self) {
        std::sync::LazyLock::force(&rules::VALIDATOR);
    }

    fn check_settings(&self, config: &Source<Config>) -> Vec<Finding> {
        rules::ledger_headers(config)
    }

    fn rules(&self) -> Option<&'static Rules> {
        Some(&rules::RULES)
    }

    fn generated(&self, provider: &ProviderStatus) -> Vec<File> {
        vec![definition_file(crate::render::DEFINITIONS, provider)]
    }

    fn generated_index(&self, published: &[&Slug]) -> Vec<File> {
        vec![File::data("generated/registry.ts", registry_module::standalone(published))]
    }

    fn export(&self, request: &Request) -> Result<Export> {
        export::export(request)
    }
}

fn definition_file(folder: &str, status: &ProviderStatus) -> File {
    let (slug, (definition, _)) = (&status.entry.slug, definition::whole(status));
    File::data(format!("{folder}/{slug}.json"), json::pretty(&definition))
}
