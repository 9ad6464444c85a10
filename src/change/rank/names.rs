//! New tools whose names pass for those of tools that agents already know.

use std::collections::HashMap;

use super::novelty::stem;
use crate::tools::risk::vocabulary;

/// Longer names are compared by their start, which bounds the work.
const COMPARED: usize = 80;

/// Among shorter names, one letter is often a real difference.
const SHORTEST: usize = 8;

pub struct Namesakes<'a>(HashMap<String, &'a str>);

impl<'a> Namesakes<'a> {
    pub fn of(known: impl Iterator<Item = &'a str>) -> Self {
        Self(known.flat_map(|name| spellings(name).into_iter().map(move |s| (s, name))).collect())
    }

    /// The known name that `name` could be mistaken for. `set_x` is no disguise for `get_x`.
    pub fn twin(&self, name: &str) -> Option<&'a str> {
        let verbs = |name: &str| -> Vec<_> {
            vocabulary::words(name).iter().filter_map(|word| vocabulary::verb(word)).collect()
        };
        let own = verbs(name);
        let is_disguise = |known: &&str| {
            let theirs = verbs(known);
            *known != name && (own.len() != theirs.len() || own.iter().all(|v| theirs.contains(v)))
        };
        spellings(name)
            .iter()
            .filter_map(|spelling| self.0.get(spelling).copied())
            .find(is_disguise)
    }
}

/// Two names that are a slip apart share one of these: a letter, a plural, or the order of words.
fn spellings(name: &str) -> Vec<String> {
    let mut stems: Vec<_> = vocabulary::words(name).iter().map(|word| stem(word)).collect();
    stems.sort();
    let letters: Vec<_> = crate::text::folded(name).chars().take(COMPARED).collect();
    let without = |at| letters.iter().enumerate().filter(move |l| l.0 != at).map(|l| l.1).collect();
    let first = if letters.len() < SHORTEST { letters.len() } else { 0 };
    (first..=letters.len()).map(without).chain([stems.join(" ")]).collect()
}

/// Whether a name mixes Latin letters with others that may look like them.
pub fn mixes_scripts(name: &str) -> bool {
    let is_greek_or_cyrillic = |c| matches!(c, '\u{370}'..='\u{52f}');
    name.contains(|c: char| c.is_ascii_alphabetic()) && name.contains(is_greek_or_cyrillic)
}
