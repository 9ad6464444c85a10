//! One entry's part of the indexes.
//!
//! Each entry renders its own rows, so that this work is shared among threads, and so that one
//! entry can change without the others being loaded.

use std::collections::BTreeMap;

use super::registry;
use crate::model::Slug;

pub struct Listing {
    pub slug: Slug,
    pub published: bool,
    pub registry_line: Option<String>,
    pub(super) sections: [String; SECTIONS.len()],
}

/// A list on the index page or in the audit.
pub(super) struct Section {
    pub template: &'static str,
    pub name: &'static str,
    /// How the heading above it ends.
    heading: &'static str,
}

const fn audit(name: &'static str, heading: &'static str) -> Section {
    Section { template: "audit.md.jinja", name, heading }
}

pub(super) const SECTIONS: [Section; 12] = [
    Section { template: "index.md.jinja", name: "providers", heading: " providers" },
    audit("stakes", "# What can delete, spend or send"),
    audit("unknown", "# What is unknown"),
    audit("notices", "# Notices"),
    audit("methods", "# Methods"),
    audit("scopes", "# Scopes that do not fit the tools"),
    audit("provider_defaults", "# Provider-default exceptions"),
    audit("read_only", "# Read-only methods"),
    audit("exemptions", "# Exemptions"),
    audit("evidence", "# Evidence"),
    audit("limits", "# Limits of the evidence"),
    audit("live_proof", "# Live proof"),
];

impl Listing {
    pub(super) fn new(slug: Slug, registry_line: Option<String>, published: bool) -> Self {
        Self { slug, published, registry_line, sections: Default::default() }
    }

    /// An entry that did not load is listed as such, and is not published.
    pub fn unloadable(slug: Slug) -> Self {
        Self::new(slug.clone(), Some(registry::unloadable_line(&slug)), false)
    }

    /// The listings in a saved registry and saved pages, where each row starts with its slug.
    pub(super) fn read_back(registry: &str, pages: &[String]) -> Vec<Self> {
        let mut listings = BTreeMap::new();
        for (slug, line) in registry::lines_of(registry) {
            let listing = slug
                .parse()
                .map(|s| Self::new(s, Some(line.to_owned()), registry::is_published(line)));
            listings.extend(listing.map(|listing| (slug, listing)));
        }
        let mut section = None;
        for line in pages.iter().flat_map(|page| page.split_inclusive('\n')) {
            if line.starts_with('#') {
                section = SECTIONS.iter().position(|s| line.trim_end().ends_with(s.heading));
            } else if let Some(section) = section
                && let Some(row) = line.strip_prefix("| ").or(line.strip_prefix("- "))
                && let Some(name) = row.trim_start_matches('[').split(['/', ']', ' ']).next()
                && let Ok(slug) = name.parse()
            {
                let listing = listings.entry(name).or_insert_with(|| Self::new(slug, None, false));
                listing.sections[section] += line;
            }
        }
        listings.into_values().collect()
    }
}
