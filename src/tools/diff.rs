//! How a tool's definition changed, down to the word.

use std::time::Duration;

use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use crate::json::{self, Change};

/// Unchanged words kept on each side of a change, spaces counted.
const CONTEXT_TOKENS: usize = 10;

/// The differences that a fingerprint sees, or else the default hints that are newly spelled out.
pub fn between(before: &Value, after: &Value) -> Vec<Change> {
    let comparable = |definition| {
        let mut definition = super::normalized(definition);
        // With the defaults spelled out on both sides, a hint changes from one value to another.
        for (table, key, default) in super::fingerprint::defaults() {
            let hints = definition
                .as_object_mut()
                .map(|tool| tool.entry(table).or_insert(Map::new().into()));
            if let Some(Value::Object(hints)) = hints {
                hints.entry(key).or_insert(default);
            }
        }
        definition
    };
    let changes = json::changes(&comparable(before), &comparable(after));
    if !changes.is_empty() {
        return changes;
    }
    let hints = |definition: &Value| {
        let hints = definition["annotations"].as_object().cloned().unwrap_or_default();
        Value::from_iter([("annotations", hints)])
    };
    json::changes(&hints(before), &hints(after))
}

/// Whether a change is to prose, and to nothing that a call is validated against.
pub fn is_wording(change: &Change) -> bool {
    let mut sides = change.before.iter().chain(&change.after);
    matches!(change.path.last().map(String::as_str), Some("description" | "title"))
        && sides.all(Value::is_string)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Words {
    Same(String),
    Removed(String),
    Added(String),
}

/// A word-level diff, with long unchanged stretches cut to an ellipsis.
pub fn words(before: &str, after: &str) -> Vec<Words> {
    let mut config = TextDiff::configure();
    let diff = config.timeout(Duration::from_millis(200)).diff_words(before, after);
    let tokens: Vec<_> = diff.iter_all_changes().map(|c| (c.tag(), c.value())).collect();
    let runs: Vec<_> = tokens.chunk_by(|a, b| a.0 == b.0).collect();

    let mut pieces = Vec::new();
    let (mut removed, mut added) = (String::new(), String::new());
    let text = |run: &[(ChangeTag, &str)]| run.iter().map(|token| token.1).collect::<String>();
    for (index, run) in runs.iter().enumerate() {
        let (first, last) = (index == 0, index + 1 == runs.len());
        match run[0].0 {
            ChangeTag::Delete => removed += &text(run),
            ChangeTag::Insert => added += &text(run),
            // A word or less between two changes would chop a rewritten phrase into bits.
            ChangeTag::Equal if !first && !last && run.len() <= 3 => {
                removed += &text(run);
                added += &text(run);
            }
            ChangeTag::Equal => {
                flush(&mut pieces, &mut removed, &mut added);
                let head = if first { 0 } else { CONTEXT_TOKENS };
                let tail = if last { 0 } else { CONTEXT_TOKENS };
                pieces.push(Words::Same(match run.len() > head + tail + 2 {
                    true => text(&run[..head]) + "…" + &text(&run[run.len() - tail..]),
                    false => text(run),
                }));
            }
        }
    }
    flush(&mut pieces, &mut removed, &mut added);
    pieces
}

fn flush(pieces: &mut Vec<Words>, removed: &mut String, added: &mut String) {
    if !removed.is_empty() {
        pieces.push(Words::Removed(std::mem::take(removed)));
    }
    if !added.is_empty() {
        pieces.push(Words::Added(std::mem::take(added)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changed_words_and_their_neighbours_remain() {
        let same = "one two three four five six seven eight nine ten";
        assert_eq!(
            words(&format!("{same} reads it."), &format!("{same} shares them all.")),
            [
                Words::Same("…six seven eight nine ten ".to_owned()),
                Words::Removed("reads it.".to_owned()),
                Words::Added("shares them all.".to_owned()),
            ]
        );
    }
}
