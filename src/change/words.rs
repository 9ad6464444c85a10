//! Text before and after a change, down to the word.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::secrets;

/// Unchanged words kept on each side of a change in an abridged line.
const CONTEXT: usize = 5;

/// A long run without spaces, such as a line of JSON, counts as one word for this many bytes.
const BYTES_PER_WORD: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "lowercase")]
pub enum Words {
    Same(String),
    Removed(String),
    Added(String),
}

impl Words {
    pub fn text(&self) -> &str {
        let (Self::Same(text) | Self::Removed(text) | Self::Added(text)) = self;
        text
    }
}

/// As `git diff --word-diff` writes them.
impl Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Same(text) => f.write_str(text),
            Self::Removed(text) => write!(f, "[-{text}-]"),
            Self::Added(text) => write!(f, "{{+{text}+}}"),
        }
    }
}

/// One value as it changed. Its pieces are read with a space between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// Where the value is, if the item does not already say.
    pub label: String,
    pub words: Vec<Words>,
}

impl Line {
    /// A side that is absent is empty.
    pub fn between(label: &str, before: &str, after: &str) -> Self {
        let [before, after] = [before, after].map(secrets::redact);
        let [before, after] =
            [&before, &after].map(|text| text.split_ascii_whitespace().collect::<Vec<_>>());
        let mut config = TextDiff::configure();
        let diff = config.timeout(Duration::from_millis(200)).diff_slices(&before, &after);
        let tokens: Vec<_> = diff.iter_all_changes().map(|c| (c.tag(), c.value())).collect();
        let runs: Vec<_> = tokens.chunk_by(|a, b| a.0 == b.0).collect();

        let mut line = Self { label: secrets::redact(label).into(), words: Vec::new() };
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for (index, run) in runs.iter().enumerate() {
            let words = run.iter().map(|token| token.1);
            match run[0].0 {
                ChangeTag::Delete => removed.extend(words),
                ChangeTag::Insert => added.extend(words),
                // A word or two between changes would chop a rewritten phrase into bits.
                ChangeTag::Equal if index > 0 && index + 1 < runs.len() && run.len() <= 2 => {
                    removed.extend(words.clone());
                    added.extend(words);
                }
                ChangeTag::Equal => {
                    line.push(Words::Removed, &mut removed);
                    line.push(Words::Added, &mut added);
                    line.push(Words::Same, &mut words.collect());
                }
            }
        }
        line.push(Words::Removed, &mut removed);
        line.push(Words::Added, &mut added);
        line
    }

    fn push(&mut self, kind: fn(String) -> Words, words: &mut Vec<&str>) {
        if !words.is_empty() {
            self.words.push(kind(std::mem::take(words).join(" ")));
        }
    }

    /// With long unchanged stretches cut to an ellipsis.
    pub fn abridged(&self) -> Self {
        let abridge = |(index, piece): (usize, &Words)| {
            let words: Vec<_> = piece.text().split(' ').collect();
            let head = if index == 0 { 0 } else { CONTEXT };
            let tail = if index + 1 == self.words.len() { 0 } else { CONTEXT };
            match piece {
                Words::Same(_) if words.len() > head + tail + 1 => {
                    let (head, tail) = (&words[..head], &words[words.len() - tail..]);
                    Words::Same(format!("{}…{}", head.join(" "), tail.join(" ")))
                }
                piece => piece.clone(),
            }
        };
        let words = self.words.iter().enumerate().map(abridge).collect();
        Self { label: self.label.clone(), words }
    }

    pub fn before(&self) -> String {
        self.side(|piece| !matches!(piece, Words::Added(_)))
    }

    pub fn after(&self) -> String {
        self.side(|piece| !matches!(piece, Words::Removed(_)))
    }

    fn side(&self, keeps: fn(&&Words) -> bool) -> String {
        self.words.iter().filter(keeps).map(Words::text).collect::<Vec<_>>().join(" ")
    }

    /// How long it takes to read, in words.
    pub(super) fn length(&self) -> usize {
        length(&self.label) + self.words.iter().map(|piece| length(piece.text())).sum::<usize>()
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = (!self.label.is_empty()).then(|| format!("{}:", self.label));
        let pieces = label.into_iter().chain(self.words.iter().map(Words::to_string));
        f.write_str(&pieces.collect::<Vec<_>>().join(" "))
    }
}

pub(super) fn length(text: &str) -> usize {
    text.split_ascii_whitespace().count().max(text.len() / BYTES_PER_WORD)
}

/// A string as it is, and any other value as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The sentences of `text`. Each line starts a new one, since descriptions are full of lists.
pub(super) fn sentences(text: &str) -> Vec<&str> {
    let (mut found, mut start) = (Vec::new(), 0);
    for (at, space) in text.match_indices([' ', '\n']) {
        let so_far = &text[start..at];
        let is_abbreviated = ["e.g.", "i.e.", "vs."].iter().any(|short| so_far.ends_with(short));
        if space == "\n" || (so_far.ends_with(['.', '!', '?']) && !is_abbreviated) {
            found.push(so_far.trim_ascii());
            start = at + 1;
        }
    }
    found.push(text[start..].trim_ascii());
    found.retain(|sentence| !sentence.is_empty());
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_the_changed_words_and_their_neighbours_remain() {
        let same = "one two three four five six seven eight nine ten";
        let line = Line::between("", &format!("{same} reads it."), &format!("{same} shares all."));
        assert_eq!(
            line.abridged().words,
            [
                Words::Same("…six seven eight nine ten".to_owned()),
                Words::Removed("reads it.".to_owned()),
                Words::Added("shares all.".to_owned()),
            ]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_holds_both_texts(before in "[abé. \n]{0,40}", after in "[abé. \n]{0,40}") {
            let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            let line = Line::between("", &before, &after);
            prop_assert_eq!((line.before(), line.after()), (spaced(&before), spaced(&after)));
            prop_assert_eq!(spaced(&sentences(&after).join(" ")), spaced(&after));
        }
    }
}
