//! Product names that start tools' names, and may look like verbs: `ls_refund_order`.

use std::collections::{BTreeMap, BTreeSet};

use super::vocabulary::{Verb, Word, is_conjunction, is_undecided, verb, words};
use crate::model::Risk;

/// The words that a server uses only to start its tools' names.
#[derive(Clone, Debug, Default)]
pub struct Prefixes(BTreeSet<Word>);

impl Prefixes {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut families: BTreeMap<Word, Vec<Option<Verb>>> = BTreeMap::new();
        for name in names.map(words) {
            if let Some((first, rest)) = name.split_first() {
                families.entry(first.clone()).or_default().push(own_verb(rest));
            }
        }
        families.retain(|first, followers| is_prefix(first, followers));
        Self(families.into_keys().collect())
    }

    pub fn strip<'a>(&self, name: &'a [Word]) -> &'a [Word] {
        match name {
            [first, rest @ ..] if self.0.contains(first) && !rest.is_empty() => rest,
            _ => name,
        }
    }
}

/// The verb that the rest of a name would have without its first word.
fn own_verb(rest: &[Word]) -> Option<Verb> {
    let mut verbs =
        rest.iter().take_while(|word| !is_conjunction(word)).filter_map(|word| verb(word));
    verbs.find(|verb| !verb.also_noun || verb.word == "list")
}

/// `followers` has the verb of each name that starts with `first`. A prefix is followed by various
/// verbs. If it is a verb itself, most names need their own, and one of those must contradict it.
fn is_prefix(first: &str, followers: &[Option<Verb>]) -> bool {
    let distinct: BTreeSet<_> = followers.iter().flatten().collect();
    let is_overruled = |first: Verb| {
        // No list of neighbours may turn a deletion into something else.
        first.risk != Risk::Destructive
            && followers.iter().flatten().count() * 2 > followers.len()
            && distinct.iter().any(|verb| !verb.also_noun && verb.mutates() != first.mutates())
    };
    followers.len() > 2
        && distinct.len() > 1
        && !is_undecided(first)
        && verb(first).is_none_or(is_overruled)
}
