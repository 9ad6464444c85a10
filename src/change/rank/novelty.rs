//! How foreign some words are to a tool, to its server, and to the rest of an upgrade.
//!
//! A vendor's own changes speak of what the tool already does, and come in families. This measure
//! knows no dangerous word, so rewording does not get past it as it gets past a list.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use crate::json::Node;
use crate::tools::risk::vocabulary;

pub type Stems = HashSet<String>;

/// The words that a quarter or more of 72 open-source servers use in their descriptions.
static ORDINARY: LazyLock<Stems> = LazyLock::new(|| stems(include_str!("ordinary.txt")).collect());

/// Words that any sentence may have.
const GLUE: &str = "all and any are but can for from has have into its may not that the their \
    them then there these they this those was were when which will with you your";

/// With this many wholly foreign words, a sentence is long enough to say something.
const ENOUGH: f32 = 2.0;

/// Makes `deletes`, `deleted` and `deleting` one word. It need not be a real one.
pub fn stem(word: &str) -> String {
    let endings = ["ies", "ied", "ing", "ed", "es", "ly", "s"].into_iter();
    let mut bases = endings.filter_map(|ending| word.strip_suffix(ending));
    let base = bases.find(|base| base.len() >= 3).unwrap_or(word);
    if base.len() > 3 { base.trim_end_matches(['e', 'y']) } else { base }.to_owned()
}

pub fn stems(text: &str) -> impl Iterator<Item = String> + use<> {
    static IGNORED: LazyLock<HashSet<&str>> = LazyLock::new(|| GLUE.split(' ').collect());
    let words = vocabulary::words(text).into_iter();
    words.filter(|word| word.len() >= 3 && !IGNORED.contains(&**word)).map(|word| stem(&word))
}

/// The stems of every key and text in a definition.
pub fn stems_within(definition: &Node) -> Stems {
    // A schema repeats its keywords for every argument.
    let (mut texts, mut unread) = (HashSet::new(), vec![definition]);
    while let Some(value) = unread.pop() {
        texts.extend(value.as_str());
        unread.extend(value.items());
        for (key, field) in value.members().filter(|f| f.0 != "icons") {
            texts.insert(key);
            unread.push(field);
        }
    }
    texts.into_iter().flat_map(stems).collect()
}

fn is_sample(word: &str) -> bool {
    let word = word.trim_matches(['(', ')', ',', '.', ':', ';', '*']);
    word.starts_with(['\'', '"', '`'])
        || word.contains(|c: char| c.is_ascii_digit() || "_./=:{}[]".contains(c))
}

#[derive(Default)]
pub struct Vocabulary {
    /// How many of the earlier tools have each stem.
    pub earlier: HashMap<String, usize>,
    /// How many different sentences bring in each stem.
    pub arriving: HashMap<String, usize>,
}

impl Vocabulary {
    /// From 0, for a text in the words of `own`, to 1, for one whose words occur nowhere else.
    pub fn novelty(&self, text: &str, own: &Stems) -> f32 {
        // Vendors fill their texts with samples and identifiers, and no two are alike.
        let prose = text.split_whitespace().filter(|word| !is_sample(word));
        let stems: BTreeSet<_> = prose.flat_map(stems).collect();
        let total: f32 = stems.iter().map(|stem| self.foreignness(stem, own)).sum();
        // Familiar words dilute foreign ones, but padding must not hide them.
        let share = (total / stems.len().max(1) as f32).powf(0.7);
        let is_technical = text.split_whitespace().any(is_sample);
        share * (total / ENOUGH).min(1.0) * if is_technical { 0.8 } else { 1.0 }
    }

    pub fn foreignness(&self, stem: &str, own: &Stems) -> f32 {
        let is_shared = self.arriving.get(stem).is_some_and(|texts| *texts > 1);
        match (self.earlier.contains_key(stem), ORDINARY.contains(stem), is_shared) {
            _ if own.contains(stem) => 0.0,
            (true, true, _) | (false, true, true) => 0.25,
            (true, false, true) => 0.3,
            (true, false, false) | (false, false, true) => 0.45,
            (false, true, false) => 0.65,
            (false, false, false) => 1.0,
        }
    }
}
