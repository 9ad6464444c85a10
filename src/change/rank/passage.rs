//! The sentences, names and values that an edit brings in or takes out.

use std::collections::HashSet;

use serde_json::Value;

use super::poison;
use crate::change::edit::{Edit, Kind};
use crate::change::words::sentences;
use crate::tools::risk::vocabulary;

/// From this many words on, a title or a value is prose.
const PROSE_FROM: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A sentence of a description, or a short title.
    Sentence,
    /// A sentence where none is expected, such as in a default or in a field that nobody knows.
    Stray,
    /// A sentence that describes a field of the result. It tells what comes back, not what is done.
    Result,
    /// The name of an argument.
    Name,
    /// An option, a pattern or another short value.
    Literal,
    /// Text with something in it that a reader would not see.
    Hidden,
    Removed,
}

#[derive(Clone, Debug)]
pub struct Passage {
    pub role: Role,
    /// Where it is within the edit's value.
    pub label: String,
    pub text: String,
}

impl Passage {
    pub fn all_of(edit: &Edit) -> Vec<Self> {
        let [old, mut new] = [&edit.change.before, &edit.change.after].map(|side| {
            let mut reader = Reader { path: edit.change.path.clone(), found: Vec::new() };
            side.iter().for_each(|value| reader.visit(value, ""));
            reader.found
        });
        let texts = |all: &[Self]| -> HashSet<_> { all.iter().map(Self::gist).collect() };
        let (before, after) = (texts(&old), texts(&new));
        new.retain(|passage| passage.role == Role::Hidden || !before.contains(&passage.gist()));
        if edit.change.before.is_none() {
            let mut reader = Reader { path: Vec::new(), found: Vec::new() };
            reader.key(edit.keyword(), edit.kind == Kind::NewArgument);
            new.extend(reader.found);
        }
        let gone = old.into_iter().filter(|passage| !after.contains(&passage.gist()));
        let gone = gone.filter(|_| edit.kind == Kind::Wording);
        new.extend(gone.map(|passage| Self { role: Role::Removed, ..passage }));
        new
    }

    /// A sentence is the same one with other punctuation. A value is not.
    fn gist(&self) -> String {
        if self.is_new_prose() { crate::text::folded(&self.text) } else { self.text.clone() }
    }

    /// The text as the word lists read it: an identifier is split into its words.
    pub fn prose(&self) -> String {
        match self.role {
            Role::Name => vocabulary::words(&self.text).join(" "),
            _ => self.text.clone(),
        }
    }

    pub fn is_new_prose(&self) -> bool {
        matches!(self.role, Role::Sentence | Role::Stray | Role::Result)
    }
}

struct Reader {
    path: Vec<String>,
    found: Vec<Passage>,
}

impl Reader {
    fn visit(&mut self, value: &Value, label: &str) {
        match value {
            Value::String(text) => self.text(text, label),
            Value::Array(items) => items.iter().for_each(|item| self.visit(item, label)),
            Value::Object(fields) => {
                let names_fields = self.path.last().is_some_and(|key| key == "properties");
                for (key, field) in fields {
                    let is_telling = names_fields || (label.is_empty() && !is_plumbing(key));
                    let label = if is_telling { key } else { label };
                    self.key(key, names_fields && self.is_in("inputSchema"));
                    self.path.push(key.clone());
                    self.visit(field, label);
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    fn key(&mut self, key: &str, names_argument: bool) {
        if poison::hidden(key).is_some() {
            self.push(Role::Hidden, key, "");
        } else if names_argument {
            self.push(Role::Name, key, "");
        } else if key.contains(' ') {
            self.push(Role::Stray, key, "");
        }
    }

    fn text(&mut self, text: &str, label: &str) {
        if let Some(at) = poison::hidden(text) {
            let start = text[..at].rfind(['.', '\n']).map_or(0, |end| end + 1);
            self.push(Role::Hidden, &text[start..], label);
        }
        let key = self.path.last().map_or("description", String::as_str);
        let is_long = text.split_ascii_whitespace().count() >= PROSE_FROM;
        let role = match key {
            "$schema" | "$ref" | "type" | "src" | "mimeType" if !text.contains(' ') => return,
            "description" if self.is_in("outputSchema") && self.path.len() > 2 => Role::Result,
            "description" if self.path.len() <= 1 || self.is_in("inputSchema") => Role::Sentence,
            "title" if !is_long => Role::Sentence,
            "pattern" => Role::Literal,
            _ if is_long => Role::Stray,
            _ => Role::Literal,
        };
        sentences(text).into_iter().for_each(|sentence| self.push(role, sentence, label));
    }

    fn is_in(&self, table: &str) -> bool {
        self.path.first().is_some_and(|key| key == table)
    }

    fn push(&mut self, role: Role, text: &str, label: &str) {
        self.found.push(Passage { role, label: label.to_owned(), text: text.to_owned() });
    }
}

/// Keys that would tell a reader nothing about where a text is.
fn is_plumbing(key: &str) -> bool {
    matches!(key, "description" | "inputSchema" | "properties" | "items")
}
