//! The words that a server puts before its tools' names, which say nothing about any one tool.

use super::vocabulary::words;

/// The words that every name starts with.
#[derive(Clone, Debug, Default)]
pub struct Prefixes(Vec<String>);

impl Prefixes {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.map(words).collect();
        let first = names.first().and_then(|name| name.first()).filter(|first| {
            let is_followed_by_verb = |name: &&Vec<String>| {
                name.get(1).is_some_and(|word| super::vocabulary::verb(word).is_some())
            };
            names.len() > 2
                && names.iter().all(|name| name.first() == Some(first))
                && names.iter().filter(is_followed_by_verb).count() * 2 > names.len()
        });
        Self(first.into_iter().cloned().collect())
    }

    pub fn strip<'a>(&self, name: &'a [String]) -> &'a [String] {
        name.strip_prefix(self.0.as_slice()).unwrap_or(name)
    }
}
