//! The slugs, names and URLs that are spoken for, as an import adds one provider after another.
//! `check` blames both sides of a collision; here the first to claim a thing keeps it.

use std::collections::{HashMap, HashSet};

use crate::links;
use crate::model::{Provider, Slug, Status, UrlPattern};
use crate::store::{Catalog, Entry};
use crate::text::folded;

#[derive(Default)]
pub struct Claims {
    names: HashSet<String>,
    /// The vendors that research has blocked, by folded slug.
    blocked: HashMap<String, Owner>,
    /// By domain, since patterns of different domains never overlap.
    patterns: HashMap<String, Vec<(UrlPattern, Owner)>>,
}

#[derive(Clone)]
struct Owner {
    slug: Slug,
    is_in_catalog: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{what} `{slug}`")]
pub struct Clash {
    what: &'static str,
    slug: Slug,
    /// The other provider was there before the import.
    pub is_with_catalog: bool,
}

impl Claims {
    pub fn of(catalog: &Catalog<Slug>) -> Self {
        // No ledger is kept, since tool lists are most of a catalog.
        let catalog = catalog.visit(|entry| {
            (!is_left_by_killed_import(&entry)).then(|| Entry { records: [].into(), ..entry })
        });
        let mut claims = Self::default();
        let owner = |slug: &Slug| Owner { slug: slug.clone(), is_in_catalog: true };
        for slug in &catalog.broken {
            claims.insert([&**slug], [], &owner(slug));
        }
        for entry in catalog.entries.iter().flatten() {
            let of_brand = entry.brand.iter().flat_map(|brand| {
                let files = brand.logos().filter_map(|(_, logo)| logo.file.strip_suffix(".svg"));
                let names = brand.name.iter().chain(brand.aliases.iter().flatten());
                names.map(String::as_str).chain(files)
            });
            let patterns = entry.provider.iter().flat_map(|provider| patterns(provider));
            let names = of_brand.chain([&*entry.slug, entry.name()]);
            claims.insert(names, patterns, &owner(&entry.slug));
            if entry.research.as_ref().is_some_and(|row| row.status == Status::Blocked) {
                claims.blocked.insert(folded(&entry.slug), owner(&entry.slug));
            }
        }
        claims
    }

    pub fn is_free(&self, name: &str) -> bool {
        !self.names.contains(&folded(name))
    }

    /// Who already stands for the server that has `patterns`, and belongs to `vendor`.
    pub fn same_server(&self, patterns: &[String], vendor: Option<&str>) -> Option<Clash> {
        let mut patterns = patterns.iter().filter_map(|pattern| pattern.parse().ok());
        let by_url = patterns.find_map(|pattern: UrlPattern| {
            let mut near = self.patterns.get(&domain(&pattern))?.iter();
            let (_, owner) = near.find(|(other, _)| other.overlaps(&pattern))?;
            Some(("its URL is taken by the provider", owner))
        });
        let blocked = || Some(("research has blocked", self.blocked.get(&folded(vendor?))?));
        let (what, owner) = by_url.or_else(blocked)?;
        Some(Clash { what, slug: owner.slug.clone(), is_with_catalog: owner.is_in_catalog })
    }

    pub fn add(&mut self, slug: &Slug, provider: &Provider) {
        let owner = Owner { slug: slug.clone(), is_in_catalog: false };
        self.insert([&**slug, &provider.name], patterns(provider), &owner);
    }

    fn insert<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a str>,
        patterns: impl IntoIterator<Item = UrlPattern>,
        owner: &Owner,
    ) {
        let names = names.into_iter().map(folded).filter(|name| !name.is_empty());
        self.names.extend(names);
        for pattern in patterns {
            self.patterns.entry(domain(&pattern)).or_default().push((pattern, owner.clone()));
        }
    }
}

/// A monogram and nothing else. A vendor's real logo is never handed to an imported entry.
fn is_left_by_killed_import(entry: &Entry) -> bool {
    let has_ledger = entry.research.is_some() || !entry.records.is_empty();
    entry.provider.is_none()
        && !has_ledger
        && entry.brand.as_ref().is_none_or(|brand| brand.light.placeholder)
}

/// A catalog without a store writes no patterns, so there each URL stands for its own.
fn patterns(provider: &Provider) -> impl Iterator<Item = UrlPattern> {
    let methods = provider.methods.iter().filter(|_| provider.url_patterns.is_empty());
    let urls = methods.filter_map(|method| method.server_url.as_ref()?.parse().ok());
    let texts = urls.map(|url| UrlPattern::around(&url)).chain(provider.url_patterns.clone());
    texts.filter_map(|pattern| pattern.parse().ok())
}

fn domain(pattern: &UrlPattern) -> String {
    links::registrable_domain(pattern.host()).to_owned()
}
