//! The slugs, names and URLs that are spoken for, as an import adds one provider after another.
//! `check` blames both sides of a collision; here the first to claim a thing keeps it.

use std::collections::HashMap;

use crate::links;
use crate::model::{Provider, Slug, UrlPattern};
use crate::store::{Catalog, Entry};
use crate::text::folded;

#[derive(Default)]
pub struct Claims {
    names: HashMap<String, Owner>,
    /// By domain, since patterns of different domains never overlap.
    patterns: HashMap<String, Vec<(UrlPattern, Owner)>>,
}

#[derive(Clone)]
struct Owner {
    slug: Slug,
    is_in_catalog: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{what} is taken by the provider `{slug}`")]
pub struct Clash {
    what: String,
    slug: Slug,
    /// The other provider was there before the import.
    pub is_with_catalog: bool,
}

impl Claims {
    pub fn of(catalog: &Catalog) -> Self {
        let mut claims = Self::default();
        let owner = |slug: &Slug| Owner { slug: slug.clone(), is_in_catalog: true };
        for slug in &catalog.broken {
            claims.insert([&**slug], [], &owner(slug));
        }
        for entry in catalog.entries.iter().filter(|entry| !is_left_by_killed_import(entry)) {
            let of_brand = entry.brand.iter().flat_map(|brand| {
                let files = brand.logos().filter_map(|(_, logo)| logo.file.strip_suffix(".svg"));
                let names = brand.name.iter().chain(brand.aliases.iter().flatten());
                names.map(String::as_str).chain(files)
            });
            let patterns = entry.provider.iter().flat_map(|provider| patterns(provider));
            let names = of_brand.chain([&*entry.slug, entry.name()]);
            claims.insert(names, patterns, &owner(&entry.slug));
        }
        claims
    }

    pub fn add(&mut self, slug: &Slug, provider: &Provider) -> Result<(), Clash> {
        let names = [("slug", &**slug), ("name", &provider.name)];
        let by_name = names.iter().find_map(|(kind, name)| {
            Some((format!("the {kind} `{name}`"), self.names.get(&folded(name))?))
        });
        let by_url = || {
            patterns(provider).find_map(|pattern| {
                let mut near = self.patterns.get(&domain(&pattern))?.iter();
                Some(("its URL".to_owned(), &near.find(|(other, _)| other.overlaps(&pattern))?.1))
            })
        };
        if let Some((what, owner)) = by_name.or_else(by_url) {
            return Err(Clash {
                what,
                slug: owner.slug.clone(),
                is_with_catalog: owner.is_in_catalog,
            });
        }
        let owner = Owner { slug: slug.clone(), is_in_catalog: false };
        self.insert(names.map(|(_, name)| name), patterns(provider), &owner);
        Ok(())
    }

    fn insert<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a str>,
        patterns: impl IntoIterator<Item = UrlPattern>,
        owner: &Owner,
    ) {
        let names = names.into_iter().map(folded).filter(|name| !name.is_empty());
        self.names.extend(names.map(|name| (name, owner.clone())));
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

fn patterns(provider: &Provider) -> impl Iterator<Item = UrlPattern> {
    provider.url_patterns.iter().filter_map(|pattern| pattern.parse().ok())
}

fn domain(pattern: &UrlPattern) -> String {
    links::registrable_domain(pattern.host()).to_owned()
}
