//! Compares a catalog with an earlier state of itself, and reports what agents can newly do.

mod access;
mod news;
mod revision;
mod tools;

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;

use crate::change::{Effect, Notes, Report};
use crate::finding::Code;
use crate::json;
use crate::model::{Config, Exemption, Slug};
use crate::review::ProviderStatus;
use crate::store::{Catalog, Entry, Store, paths};
pub use news::news;
use revision::Revision;

/// Their earlier files are held whole, and each may have a tool list.
const ENTRIES_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Comparison {
    pub report: Report,
    /// The providers whose copy or artwork changed.
    pub copy: BTreeSet<Slug>,
    /// The changed methods that still await a review.
    pub unreviewed: Vec<String>,
}

/// How the catalog in `store` differs from what it was at the git revision `revision`.
pub fn since(store: &Store, revision: &str) -> Result<Comparison> {
    let revision = Revision::find(store, revision)?;
    let (changed, slugs) = (&revision.changed, revision.changed_entries());
    // Reading files from git takes as long as comparing them, so both are spread over the cores.
    let compare_some = |slugs: &[Slug]| {
        let folder = revision.check_out(slugs)?;
        let [before, after] = [&Store::at(folder.path()), store]
            .map(|store| store.open_only(slugs.iter().cloned().collect()));
        Ok(after.visit(|entry| compare(&before, &entry, changed)))
    };
    let compared: Vec<_> =
        slugs.par_chunks(ENTRIES_AT_ONCE).map(compare_some).collect::<Result<_>>()?;
    let folder = revision.check_out(&[])?;
    let [before, after] = [&Store::at(folder.path()), store].map(|s| s.open_only(BTreeSet::new()));

    let mut found = Comparison::default();
    let notes = &mut found.report.about(None);
    let errors = after.load_errors().chain(compared.iter().flat_map(Catalog::load_errors));
    let unloadable: BTreeSet<_> = errors.filter_map(|error| error.file.as_ref()).collect();
    notes.list(Effect::Widens, "files that do not load, so their effect is unknown", unloadable);
    settings(notes, &before.config, &after.config);
    let templates = changed
        .iter()
        .filter(|path| path.starts_with(paths::TEMPLATES) && path.ends_with(".jinja"));
    notes.list(Effect::Widens, "templates changed, which decide what the pages show", templates);

    for own in compared.into_iter().flat_map(|some| some.entries) {
        found.report.append(own.report);
        found.copy.extend(own.copy);
        found.unreviewed.extend(own.unreviewed);
    }
    Ok(found)
}

/// How the entry `new` differs from what it was `before`. `changed` has the files that differ.
fn compare(before: &Catalog<Slug>, new: &Entry, changed: &BTreeSet<String>) -> Comparison {
    let (slug, mut found) = (&new.slug, Comparison::default());
    let notes = &mut found.report.about(Some(slug));
    let old = &before.load_entry(slug).0.unwrap_or_else(|slug| {
        notes.say(Effect::Neutral, "did not load before, so all of it counts as new");
        Entry::new(slug)
    });
    let [was, is] = [old, new].map(ProviderStatus::of);
    access::provider(notes, was.as_ref(), is.as_ref());
    for status in is.iter().flat_map(|provider| &provider.methods) {
        let notes = &mut notes.of_method(status.method);
        let mut methods = was.iter().flat_map(|provider| &provider.methods);
        let was = methods.find(|was| was.method.key == status.method.key);
        // Without the reviewed definitions, a changed tool is shown whole and flagged.
        let reviewed = was.and_then(|was| was.reviewed_list(&before.store).ok());
        tools::compare(notes, (was, &reviewed.unwrap_or_default()), status);
        access::review(notes, was.and_then(|was| was.review), status.review);
        if !status.awaiting().is_empty() {
            found.unreviewed.push(status.method.to_string());
        }
    }
    exemptions(notes, old, new);
    if old.research.as_deref() != new.research.as_deref() && (was.is_some() || is.is_none()) {
        notes.say(Effect::Neutral, "research row changed");
    }
    let folder = format!("{}/{slug}/", paths::BRANDS);
    let artwork_changed =
        changed.range(folder.clone()..).next().is_some_and(|path| path.starts_with(&folder));
    if access::copy_changed(old, new) || (artwork_changed && was.is_some() && is.is_some()) {
        found.copy.insert(slug.clone());
    }
    found
}

/// Every key is compared, so a new setting counts as widening until it is listed here.
fn settings(notes: &mut Notes, before: &Config, after: &Config) {
    // A rule that is off comes after every level.
    let leniency = |config: &Config, code| (config.level(code).is_none(), config.level(code));
    let word = |config: &Config, code| {
        config.level(code).map_or("off".to_owned(), |level| level.to_string())
    };
    for &code in Code::ALL.iter().filter(|&&code| before.level(code) != after.level(code)) {
        let relaxed = leniency(after, code) > leniency(before, code);
        let (effect, how) =
            if relaxed { (Effect::Widens, "relaxed") } else { (Effect::Neutral, "tightened") };
        let (from, to) = (word(before, code), word(after, code));
        notes.add(effect, format!("rule {how} from {from} to {to}"), [code]);
    }
    let [old, new] = [before, after].map(json::compact);
    for change in json::changes(&old, &new) {
        let [was, is] = [&change.before, &change.after].map(|side| side.as_ref()?.as_u64());
        let effect = match change.path[0].as_str() {
            "rules" => continue,
            "product" => Effect::Neutral,
            "max_review_age_days" | "max_unseen_days" if is < was => Effect::Neutral,
            _ => Effect::Widens,
        };
        notes.value(effect, "setting changed", &change);
    }
}

fn exemptions(notes: &mut Notes, before: &Entry, after: &Entry) {
    let [old, new] = [before, after]
        .map(|entry| entry.exemptions.as_ref().map_or(&[][..], |file| &file.exemptions));
    let same = |a: &Exemption, b: &Exemption| {
        (a.code, &a.method, &a.subject) == (b.code, &b.method, &b.subject)
    };
    for added in new.iter().filter(|added| !old.iter().any(|known| same(known, added))) {
        let what = format!("new exemption from {}", added.code);
        notes.add(Effect::Widens, what, [&added.subject, &added.reason]);
    }
    let removed = old.iter().filter(|removed| !new.iter().any(|known| same(known, removed)));
    notes.list(Effect::Neutral, "exemptions removed", removed.map(|exemption| exemption.code));
}
