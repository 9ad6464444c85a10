//! Product names that start tools' names, and may look like verbs: `ls_refund_order`.

use std::collections::BTreeSet;

use super::vocabulary::{Verb, Word, is_conjunction, is_undecided, verb, words};
use crate::model::Risk;

/// The words that a server uses only to start its tools' names.
#[derive(Clone, Debug, Default)]
pub struct Prefixes(BTreeSet<Word>);

impl Prefixes {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut names: Vec<_> = names.map(words).filter(|name| !name.is_empty()).collect();
        names.sort_unstable_by(|a, b| a[0].cmp(&b[0]));
        let families = names.chunk_by(|a, b| a[0] == b[0]).filter(|family| share_a_prefix(family));
        Self(families.map(|family| family[0][0].clone()).collect())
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

/// Whether the word that all the `names` start with is a prefix. A prefix is followed by various
/// verbs. If it is a verb itself, most names need their own, and one of those must contradict it.
fn share_a_prefix(names: &[Vec<Word>]) -> bool {
    let [name, _, _, ..] = names else { return false };
    let first = &name[0];
    let followers: Vec<_> = names.iter().filter_map(|name| own_verb(&name[1..])).collect();
    let is_overruled = |first: Verb| {
        // No list of neighbours may turn a deletion into something else.
        first.risk != Risk::Destructive
            && followers.len() * 2 > names.len()
            && followers.iter().any(|verb| !verb.also_noun && verb.mutates() != first.mutates())
    };
    followers.iter().any(|verb| *verb != followers[0])
        && !is_undecided(first)
        && verb(first).is_none_or(is_overruled)
}
