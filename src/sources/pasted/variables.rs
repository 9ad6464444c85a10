//! Variables, in the spelling of every client: `${NAME}`, `${NAME:-default}`, `${env:NAME}`,
//! `${input:id}`, `${{ secrets.NAME }}`, `{env:NAME}`, `{name}`, `<name>`, `$NAME` and `%NAME%`.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use super::{SECRET_SLOT, suspect};
use crate::access::is_variable_name;
use crate::secrets::is_secret_name;

/// How many values are filled in for one server, so that a short text cannot grow huge.
const MAX_FILLS: usize = 16;

const BRACKETS: [(&str, &str); 5] =
    [("${{", "}}"), ("${", "}"), ("{{", "}}"), ("{", "}"), ("<", ">")];

/// What a config says about its variables. The process's own environment is never read.
pub struct Variables<'a> {
    values: HashMap<&'a str, &'a str>,
    /// Names that the config marks as secret.
    declared_secret: &'a HashSet<&'a str>,
    fills: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Secrets {
    Masked,
    Revealed,
}

/// A piece of an argument, or of a variable's value.
pub enum Part<'a> {
    Text(&'a str),
    Variable(Reference<'a>),
}

pub struct Reference<'a> {
    pub name: &'a str,
    pub default: Option<&'a str>,
    /// Whether it asks the reader for a value, as `<name>` does.
    pub is_prompt: bool,
    /// Whether it reads a file or a secret store.
    is_stored: bool,
    /// How much text it takes up.
    length: usize,
}

impl<'a> Variables<'a> {
    pub fn new(values: &[(&'a str, &'a str)], declared_secret: &'a HashSet<&'a str>) -> Self {
        Self { values: values.iter().copied().collect(), declared_secret, fills: Cell::new(0) }
    }

    /// The text with each variable as `{secret}`, as its value, or else as a `{name}` slot.
    /// Other braces are percent-encoded, so each one left belongs to a slot.
    pub fn masked(&self, text: &str) -> String {
        self.expand(text, Secrets::Masked, true)
    }

    /// The same with the values of secrets too, to find the prefix in one.
    pub fn revealed(&self, text: &str) -> String {
        self.expand(text, Secrets::Revealed, true)
    }

    fn expand(&self, text: &str, secrets: Secrets, use_values: bool) -> String {
        let mut expanded = String::new();
        for part in Part::split_at(text, |_, _| true) {
            let reference = match part {
                Part::Variable(reference) => reference,
                Part::Text(text) => {
                    expanded.push_str(&text.replace('{', "%7B").replace('}', "%7D"));
                    continue;
                }
            };
            let is_secret = reference.is_secret(self.declared_secret);
            let value = self.values.get(reference.name).copied().or(reference.default);
            let may_fill = use_values
                && self.fills.get() < MAX_FILLS
                && (!is_secret || secrets == Secrets::Revealed);
            match value.filter(|value| may_fill && !value.is_empty()) {
                Some(value) => {
                    self.fills.update(|fills| fills + 1);
                    expanded.push_str(&self.expand(value, secrets, false));
                }
                None if is_secret => expanded.push_str(SECRET_SLOT),
                None => expanded.push_str(&reference.slot()),
            }
        }
        expanded
    }
}

impl<'a> Part<'a> {
    /// Plain braces inside a longer text are the server's own, as in `{title}.md`, unless they
    /// hold a variable's name or a secret's.
    pub fn split(text: &'a str) -> Vec<Self> {
        Self::split_at(text, |spelled, found| {
            let is_plain = spelled.starts_with('{') && !spelled.starts_with("{env:");
            !is_plain || spelled == text || found.is_variable() || is_secret_name(found.name)
        })
    }

    /// Splits at each variable that `counts`, given how it is spelled.
    fn split_at(text: &'a str, counts: impl Fn(&str, &Reference) -> bool) -> Vec<Self> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for (at, _) in text.char_indices() {
            let found = (at >= done).then(|| Reference::leading(&text[at..])).flatten();
            if let Some(found) = found.filter(|found| counts(&text[at..][..found.length], found)) {
                parts.extend((at > done).then(|| Self::Text(&text[done..at])));
                done = at + found.length;
                parts.push(Self::Variable(found));
            }
        }
        parts.extend((done < text.len()).then(|| Self::Text(&text[done..])));
        parts
    }

    pub fn variable(&self) -> Option<&Reference<'a>> {
        match self {
            Self::Variable(reference) => Some(reference),
            Self::Text(_) => None,
        }
    }
}

impl<'a> Reference<'a> {
    /// Whether it names a variable of the environment.
    pub fn is_variable(&self) -> bool {
        !self.is_prompt && is_variable_name(self.name)
    }

    pub fn is_secret(&self, declared: &HashSet<&str>) -> bool {
        self.is_stored
            || is_secret_name(self.name)
            || declared.contains(self.name)
            || suspect::holds_secret(self.name)
    }

    /// The variable that a text starts with.
    fn leading(text: &'a str) -> Option<Self> {
        let bracketed = BRACKETS.iter().find_map(|(open, close)| {
            let rest = text.strip_prefix(open)?;
            let inside = &rest[..rest.find(['{', '}', '<', '>'])?];
            let length = open.len() + inside.len() + close.len();
            let found = rest[inside.len()..]
                .starts_with(close)
                .then(|| Self::parse(inside.trim(), length))??;
            Some(Self { is_prompt: *open == "<", ..found })
        });
        bracketed.or_else(|| Self::bare(text))
    }

    /// `$NAME` or `%NAME%`. Capitals tell them from `$filter` and from percent-encoding.
    fn bare(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(['$', '%'])?;
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, after) = rest.split_at(end.unwrap_or(rest.len()));
        let closed = text.starts_with('%');
        let is_variable = name.len() > 2
            && name.bytes().take(2).all(|b| b.is_ascii_uppercase() || b == b'_')
            && (!closed || after.starts_with('%'));
        is_variable.then(|| Self::parse(name, 1 + name.len() + usize::from(closed)))?
    }

    fn parse(inside: &'a str, length: usize) -> Option<Self> {
        let (path, default) = match inside.split_once(":-") {
            Some((path, default)) => (path, Some(default)),
            None => (inside, None),
        };
        let is_stored = path.starts_with("file:") || path.starts_with("secrets.");
        let unqualified = path.strip_prefix("env:").or(path.strip_prefix("input:")).unwrap_or(path);
        let name = unqualified.rsplit('.').next()?;
        let is_name = unqualified.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && unqualified.chars().all(|c| c.is_ascii_alphanumeric() || "_-. ".contains(c));
        (is_stored || is_name).then_some(Self {
            name,
            default,
            is_prompt: false,
            is_stored,
            length,
        })
    }

    fn slot(&self) -> String {
        let mut name = self.name.replace(['-', ' '], "_");
        if !name.contains(char::is_lowercase) {
            name.make_ascii_lowercase();
        }
        format!("{{{name}}}")
    }
}
