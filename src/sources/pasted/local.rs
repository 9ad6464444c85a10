//! A local server's command and variables, sorted into what the catalog keeps, what each machine
//! fills in, and what is secret.

use std::collections::HashSet;

use super::variables::{Part, Reference};
use super::{Blank, Key, Program, arguments, suspect};
use crate::access::is_script_flag;
use crate::model::KeyLocation;
use crate::secrets::{is_secret_name, looks_secret};

/// About the longest command line that Windows starts.
const MAX_BYTES: usize = 32 << 10;
/// The longest value that is copied into another, so that a short text cannot grow huge.
const MAX_COPIED: usize = 200;

/// A command as a config gives it. It may hold secrets, so it is not `Debug`.
#[derive(Default)]
pub struct Config<'a> {
    pub name: Option<&'a str>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The variables and inputs that the config marks as secret.
    pub declared_secret: HashSet<&'a str>,
    /// The variables that the server can do without.
    pub optional: HashSet<&'a str>,
}

impl Config<'_> {
    /// `None` if it is larger than any real command.
    pub fn read(mut self) -> Option<Program> {
        let texts =
            self.command.iter().chain(self.env.iter().flat_map(|(name, value)| [name, value]));
        if texts.map(|text| text.len() + 16).sum::<usize>() > MAX_BYTES {
            return None;
        }
        let command = arguments::unwrapped(std::mem::take(&mut self.command), &mut self.env);
        let mut reader = Reader { config: &self, program: Program::default() };
        self.env.iter().for_each(|(name, value)| reader.variable(name, value));
        let has_script = command.get(1).is_some_and(|flag| is_script_flag(flag))
            && arguments::is_interpreter(&command[0]);
        let packages = arguments::package_words(&command);
        for (at, word) in command.iter().enumerate() {
            let word = match at {
                _ if packages.contains(&at) => word.clone(),
                2 if has_script => reader.script(word),
                _ => reader.argument(at.checked_sub(1).map_or("", |at| &command[at]), word),
            };
            reader.program.command.push(word);
        }
        let mut program = reader.program;
        // A key that is called one comes before a connection string, and is `CATALOG_TOKEN`.
        program.keys.sort_by_key(|key| (key.is_optional, !is_secret_name(&key.name)));
        Some(program)
    }
}

struct Reader<'a> {
    config: &'a Config<'a>,
    program: Program,
}

impl Reader<'_> {
    fn variable(&mut self, name: &str, value: &str) {
        let Some(name) = suspect::safe_name(name).filter(|name| !name.contains('=')) else {
            return self.program.left_out.push("a variable whose name looks like a secret".into());
        };
        let parts = Part::split(value);
        let is_secret = self.config.declared_secret.contains(&*name)
            || (is_secret_name(&name) && !suspect::is_setting(&name, value));
        match parts.as_slice() {
            [Part::Variable(only)] if is_secret || self.is_secret(only) => {
                self.key(name, KeyLocation::Env)
            }
            [] | [Part::Text(_)] if is_secret => self.key(name, KeyLocation::Env),
            [] => self.pass(name),
            [Part::Variable(only)] if only.is_prompt => self.ask_for_variable(name, None),
            [Part::Variable(only)] if only.name == name && only.default.is_none() => {
                self.pass(name)
            }
            _ if self.hides_secret(&name, &parts)
                || (is_secret && self.secrets_in(&parts) == 0) =>
            {
                self.key(name, KeyLocation::Env)
            }
            [Part::Text(example)] if suspect::is_example(example) => {
                self.ask_for_variable(name, Some(example))
            }
            _ => {
                let value = self.with_slots(&parts, KeyLocation::Env);
                self.program.fixed.insert(name, value);
            }
        }
    }

    fn ask_for_variable(&mut self, name: String, example: Option<&str>) {
        let slot = self.blank(&name, None, example);
        self.program.fixed.insert(name, slot);
    }

    fn argument(&mut self, previous: &str, word: &str) -> String {
        let takes_secret = arguments::takes_secret(previous, word);
        let (lead, label, value) = match arguments::assignment(word) {
            Some((name, value)) if !takes_secret => (format!("{name}="), name, value),
            _ => (String::new(), Some(previous).filter(|p| p.starts_with('-')).unwrap_or(""), word),
        };
        if let Some(name) = self.key_with_value(value) {
            return format!("{lead}{{{name}}}");
        }
        let parts = Part::split(value);
        let is_secret = match (self.secrets_in(&parts), parts.as_slice()) {
            (1.., _) => self.hides_secret("", &parts),
            (0, [Part::Text(_)]) if lead.is_empty() => arguments::is_secret(previous, word),
            (0, [Part::Text(_)]) => arguments::is_secret_assignment(label, value),
            (0, _) => takes_secret || is_secret_name(label) || self.hides_secret(label, &parts),
        };
        let text = match parts.as_slice() {
            _ if is_secret => {
                let (header, name) = arguments::header_start(value).unwrap_or(("", label));
                let name = if value.contains("://") && name.is_empty() { "url" } else { name };
                let name = self.unused(self.own_name(name));
                self.key(name.clone(), KeyLocation::Argument);
                format!("{header}{{{name}}}")
            }
            [Part::Text(text)] if suspect::is_example(text) => self.with_blanks(label, text),
            _ => self.with_slots(&parts, KeyLocation::Argument),
        };
        lead + &text
    }

    /// The text with a blank for each example in it. The rest of a mount, such as `ro`, stays.
    fn with_blanks(&mut self, label: &str, text: &str) -> String {
        let separators: &[char] = match label {
            "-v" | "--volume" => &[':'],
            "type" => &[',', '='],
            _ => &[],
        };
        let pieces = text.split_inclusive(separators).map(|piece| {
            let example = piece.trim_end_matches(separators);
            if !suspect::is_example(example) {
                return piece.to_owned();
            }
            let name = match label {
                _ if label.len() > 2 && separators.is_empty() => label,
                _ if example.contains(['/', '\\']) => "path",
                _ => example,
            };
            let name = self.unused(field_key(name));
            self.blank(&name, None, Some(example)) + &piece[example.len()..]
        });
        pieces.collect()
    }

    /// A script expands its own variables, and a value in a slot would become part of its code.
    fn script(&mut self, script: &str) -> String {
        let parts = Part::split(script);
        if self.hides_secret("", &parts) {
            self.program.left_out.push("the script, since it holds a secret".to_owned());
            return super::SECRET_SLOT.to_owned();
        }
        for reference in parts.iter().filter_map(Part::variable).filter(|r| r.is_variable()) {
            if !self.config.env.iter().any(|(name, _)| name == reference.name) {
                self.variable(reference.name, "");
            }
        }
        script.to_owned()
    }

    /// The text with a slot for each variable in it.
    fn with_slots(&mut self, parts: &[Part], location: KeyLocation) -> String {
        let spelled = parts.iter().map(|part| match part {
            Part::Text(text) => (*text).to_owned(),
            Part::Variable(secret) if self.is_secret(secret) => {
                let is_own = secret.is_variable() && !suspect::holds_secret(secret.name);
                let name = if is_own { secret.name.to_owned() } else { self.own_name(secret.name) };
                self.key(name.clone(), location);
                format!("{{{name}}}")
            }
            Part::Variable(reference) => match reference.name {
                "pathSeparator" => "/".to_owned(),
                "userHome" => self.blank("HOME", None, None),
                "PWD" | "cwd" | "workspaceRoot" => self.blank("workspace_folder", None, None),
                name if self.program.keys.iter().any(|key| key.name == name) => {
                    format!("{{{name}}}")
                }
                name if let Some(value) = self.program.fixed.get(name)
                    && value.len() <= MAX_COPIED =>
                {
                    value.clone()
                }
                name if reference.is_variable() => self.blank(name, reference.default, None),
                name => self.blank(&field_key(name), reference.default, None),
            },
        });
        spelled.collect()
    }

    fn is_secret(&self, reference: &Reference) -> bool {
        reference.name != "PWD" && reference.is_secret(&self.config.declared_secret)
    }

    fn secrets_in(&self, parts: &[Part]) -> usize {
        parts.iter().filter_map(Part::variable).filter(|found| self.is_secret(found)).count()
    }

    /// Whether a secret is written out beside the variables, or as the default of one.
    fn hides_secret(&self, label: &str, parts: &[Part]) -> bool {
        let written = parts.iter().map(|part| match part {
            Part::Text(text) => *text,
            Part::Variable(found) if self.is_secret(found) => "x",
            Part::Variable(found) => found.default.unwrap_or("x"),
        });
        let written: String = written.collect();
        match self.secrets_in(parts) {
            0 if suspect::is_setting(label, &written) => false,
            0 => suspect::is_secret_pair(label, &written) || arguments::is_secret_line(&written),
            named => suspect::holds_more_secrets(&written, named),
        }
    }

    /// The key whose value the config repeats as an argument.
    fn key_with_value(&self, value: &str) -> Option<String> {
        let mut variables = self.config.env.iter().filter(|(_, known)| known == value);
        let is_key = |name: &str| self.program.keys.iter().any(|key| key.name == name);
        let (name, _) = variables.find(|(name, _)| !value.is_empty() && is_key(name))?;
        Some(name.clone())
    }

    /// A variable's name for a key that has none. It starts with the server's, so that a general
    /// `API_KEY` of the caller's is not taken for it.
    fn own_name(&self, label: &str) -> String {
        let shouted = |name: &str| field_key(name).to_ascii_uppercase();
        let server = self.config.name.and_then(|name| name.rsplit('/').next());
        let server = server.and_then(suspect::safe_name).filter(|name| {
            name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.starts_with("catalog")
        });
        let is_telling = label.len() > 2 && !looks_secret(label) && !suspect::holds_secret(label);
        let label = shouted(if is_telling { label } else { "key" });
        let server = shouted(&server.as_deref().unwrap_or("mcp").to_lowercase());
        let label = label.trim_start_matches("YOUR_").trim_end_matches("_HERE");
        let names_server = server.split('_').any(|word| label.starts_with(&format!("{word}_")));
        if names_server && !is_secret_name(&server) && !label.starts_with("API_") {
            label.to_owned()
        } else {
            format!("{server}_{label}")
        }
    }

    fn unused(&self, name: String) -> String {
        let Program { keys, blanks, .. } = &self.program;
        let taken = keys.iter().map(|key| &key.name).chain(blanks.iter().map(|blank| &blank.key));
        let taken: HashSet<_> = taken.collect();
        let mut names = std::iter::once(name.clone()).chain((2..).map(|n| format!("{name}_{n}")));
        names.find(|name| !taken.contains(name)).expect("the numbers never end")
    }

    fn key(&mut self, name: String, location: KeyLocation) {
        if self.program.keys.iter().all(|key| key.name != name) {
            let is_optional = self.config.optional.contains(&*name);
            self.program.keys.push(Key { name, location, prefix: None, is_optional });
        }
    }

    fn pass(&mut self, name: String) {
        if !self.program.passed.contains(&name) {
            self.program.passed.push(name);
        }
    }

    /// Declares a blank, and gives its slot.
    fn blank(&mut self, key: &str, default: Option<&str>, example: Option<&str>) -> String {
        if self.program.blanks.iter().all(|blank| blank.key != key) {
            let [default, example] = [default, example].map(|text| text.map(str::to_owned));
            self.program.blanks.push(Blank { key: key.to_owned(), default, example });
        }
        format!("{{{key}}}")
    }
}

/// `--data-dir`, `dataDir` and `data dir` all give `data_dir`.
pub fn field_key(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.chars().take(64) {
        if c.is_ascii_uppercase() && spaced.ends_with(|last: char| last.is_ascii_lowercase()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c } else { ' ' });
    }
    let key = spaced.split_whitespace().collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if key.starts_with(|c: char| c.is_ascii_alphabetic()) { key } else { format!("value{key}") }
}
