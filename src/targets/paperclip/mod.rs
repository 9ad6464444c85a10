//! Paperclip's layout: its definitions, its two ledgers, its brand manifest and its artwork.

mod export;
pub mod rows;

pub use export::export;

pub const DEFINITIONS: &str = "packages/shared/src/app-definitions";
pub const REGISTRY: &str = "packages/shared/src/app-definitions.generated.ts";
pub const RESEARCH: &str = "packages/shared/src/self-serve-mcp-research.json";
pub const REVIEWS: &str = "doc/connections/tool-method-permission-reviews.json";
pub const ARTWORK: &str = "ui/public/brands/apps";
pub const MANIFEST: &str = "ui/public/brands/apps/manifest.json";
