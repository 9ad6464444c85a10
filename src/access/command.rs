//! The command of a local server, and the slots in it that each machine fills.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::{Method, Pin};

static SLOT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([A-Za-z_][\w-]*)\}").expect("the pattern is valid"));

static NONE_FIXED: BTreeMap<String, String> = BTreeMap::new();

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Command<'a> {
    pub words: &'a [String],
    /// The caller's variables that it may see, besides those that any program needs.
    pub variables: &'a [String],
    /// The variables that the provider file sets.
    pub fixed: &'a BTreeMap<String, String>,
    pub pins: &'a [Pin],
}

impl<'a> Command<'a> {
    pub fn of(method: &'a Method) -> Option<Self> {
        Some(Self {
            words: method.command.as_deref()?,
            variables: method.env.as_deref().unwrap_or_default(),
            fixed: method.fixed_env.as_ref().unwrap_or(&NONE_FIXED),
            pins: method.pins.as_deref().unwrap_or_default(),
        })
    }

    /// Each text that may hold slots.
    fn texts(self) -> impl Iterator<Item = &'a str> {
        self.words.iter().chain(self.fixed.values()).map(String::as_str)
    }

    pub fn has_slot(self, name: &str) -> bool {
        self.texts().any(|text| SLOT.captures_iter(text).any(|slot| slot[1] == *name))
    }

    /// The first placeholder that would reach the server as it is written. Other braces, as in
    /// JSON or a script, are the server's own business.
    pub fn unfilled(self, is_declared: impl Fn(&str) -> bool) -> Option<&'a str> {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"\$\{[A-Za-z_][\w:.-]*\}|\{secret\}|(?:^|=)\{[A-Za-z_][\w-]*\}$";
            Regex::new(pattern).expect("the pattern is valid")
        });
        // A script, or a proxy such as mcp-remote, expands the variables that it is given.
        let is_script = self.words.get(1).is_some_and(|flag| is_script_flag(flag));
        let is_expanded = |name: &str| {
            is_script || self.variables.iter().chain(self.fixed.keys()).any(|known| known == name)
        };
        let found = self.texts().flat_map(|text| PLACEHOLDER.find_iter(text));
        found.map(|found| found.as_str().trim_start_matches('=')).find(|placeholder| {
            let name = placeholder.trim_matches(['$', '{', '}']);
            if placeholder.starts_with('$') { !is_expanded(name) } else { !is_declared(name) }
        })
    }
}

/// `text` with each slot that `value` knows filled in. A value is never read for further slots.
pub(super) fn fill<'v>(text: &str, value: impl Fn(&str) -> Option<&'v str>) -> String {
    let filled = |slot: &Captures| value(&slot[1]).unwrap_or(&slot[0]).to_owned();
    SLOT.replace_all(text, filled).into_owned()
}

/// Whether a script follows this flag of a shell or an interpreter.
pub fn is_script_flag(flag: &str) -> bool {
    matches!(flag, "-c" | "-lc" | "-e")
}

/// Whether a slot is spelled like a variable, and so is also filled from the one of its name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}
