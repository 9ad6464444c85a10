//! What two entries may not share: a URL, a name, or an artwork file's name.

use std::collections::HashMap;

use rayon::prelude::*;

use super::Found;
use crate::finding::{Code, Finding};
use crate::model::{Logo, UrlPattern};
use crate::store::Neighbour;
use crate::text::folded;

/// Each collision is reported on both of its entries.
pub fn collisions(entries: &[Neighbour]) -> Vec<Finding> {
    let (mut found, of_brands) = rayon::join(|| patterns(entries), || brands(entries));
    found.extend(of_brands);
    found
}

struct Claim<'a> {
    stem: String,
    pattern: UrlPattern,
    entry: &'a Neighbour,
    index: usize,
    text: &'a str,
}

fn claims(entry: &Neighbour) -> impl Iterator<Item = Claim<'_>> {
    let texts = entry.provider.iter().flat_map(|provider| &provider.url_patterns);
    texts.enumerate().filter_map(move |(index, text)| {
        let pattern: UrlPattern = text.parse().ok()?;
        Some(Claim { stem: pattern.stem(), pattern, entry, index, text })
    })
}

fn patterns(entries: &[Neighbour]) -> Found {
    let mut claims: Vec<_> = entries.par_iter().flat_map_iter(claims).collect();
    claims.sort_by(|a, b| (&a.stem, &a.entry.slug).cmp(&(&b.stem, &b.entry.slug)));

    // In this order, whatever can overlap a pattern comes right after it.
    let mut rivals: Vec<Option<&Claim>> = vec![None; claims.len()];
    for (i, claim) in claims.iter().enumerate() {
        let later = claims.iter().enumerate().skip(i + 1);
        for (j, other) in later.take_while(|(_, other)| other.stem.starts_with(&claim.stem)) {
            if (rivals[i].is_none() || rivals[j].is_none())
                && claim.entry.slug != other.entry.slug
                && claim.pattern.overlaps(&other.pattern)
            {
                rivals[i].get_or_insert(other);
                rivals[j].get_or_insert(claim);
            }
        }
    }
    let flag = |(claim, rival): (&Claim, Option<&Claim>)| {
        let (rival, provider) = (rival?, claim.entry.provider.as_ref()?);
        let message = format!("`{}` overlaps `{}` of {}", claim.text, rival.text, rival.entry.slug);
        let pointer = format!("/url_patterns/{}", claim.index);
        let finding = provider.flag(Code::PatternCollision, &pointer, message);
        Some(finding.about(&rival.entry.slug).provider(&claim.entry.slug))
    };
    claims.iter().zip(rivals).filter_map(flag).collect()
}

fn brands(entries: &[Neighbour]) -> Found {
    let mut found = Found::new();
    let mut report = |pair: [(&Neighbour, &str); 2], what: String| {
        for ((entry, pointer), (other, _)) in [(pair[0], pair[1]), (pair[1], pair[0])] {
            let message = format!("{} also has {what}", other.slug);
            let finding =
                entry.brand.as_ref().map(|b| b.flag(Code::BrandCollision, pointer, message));
            found.extend(finding.map(|f| f.about(&other.slug).about(&what).provider(&entry.slug)));
        }
    };
    let mut names: HashMap<String, &Neighbour> = HashMap::new();
    let mut files: HashMap<String, (&Neighbour, &str, &Logo)> = HashMap::new();
    for entry in entries {
        let Some(brand) = &entry.brand else { continue };
        let name = brand.name.as_ref().or(entry.provider.as_ref().map(|provider| &provider.name));
        let own = [&*entry.slug, name.map_or(&*entry.slug, String::as_str)];
        let aliases = brand.aliases.iter().flatten().map(String::as_str);
        let mut own: Vec<_> = own.into_iter().chain(aliases).map(folded).collect();
        own.sort();
        own.dedup();
        for name in own.into_iter().filter(|name| !name.is_empty()) {
            match names.get(&name) {
                Some(other) => {
                    report([(entry, "/aliases"), (other, "/aliases")], format!("the name `{name}`"))
                }
                None => drop(names.insert(name, entry)),
            }
        }
        for (key, logo) in brand.logos() {
            let (other, other_key, first) =
                *files.entry(logo.file.to_lowercase()).or_insert((entry, key, logo));
            if other.slug != entry.slug && first.sha256 != logo.sha256 {
                report(
                    [(entry, key), (other, other_key)],
                    format!("different artwork named {}", logo.file),
                );
            }
        }
    }
    found
}
