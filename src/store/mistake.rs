//! Turns a TOML parser's complaint into a finding that says what to type instead.

use std::ops::Range;

use super::Stored;
use super::source::parse_toml;
use crate::finding::{Code, Finding};
use crate::{secrets, text};

/// Each further mistake costs another parse of the file.
const MAX_LATER_MISTAKES: usize = 10;

#[derive(Clone)]
pub struct Mistake {
    pub message: String,
    pub span: Range<usize>,
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self { message: error.message().to_owned(), span: error.span().unwrap_or_default() }
    }
}

/// The parts of serde's "unknown field `word`, expected one of …".
struct Unknown<'a> {
    noun: &'static str,
    word: &'a str,
    expected: &'a str,
}

impl<'a> Unknown<'a> {
    fn likely(&self) -> Option<&'a str> {
        text::closest(self.word, self.expected.split('`').skip(1).step_by(2))
    }

    /// A line that is added at the end of a file belongs to whichever table comes last.
    fn is_key_of<T: Stored>(&self) -> bool {
        let alone = parse_toml::<T>(&format!("{} = []", toml_edit::Key::new(self.word)), |_| ());
        alone.err().is_none_or(|mistake| mistake.unknown().is_none())
    }
}

impl Mistake {
    fn unknown(&self) -> Option<Unknown<'_>> {
        let kinds = [("unknown field `", "key"), ("unknown variant `", "value")];
        kinds.into_iter().find_map(|(start, noun)| {
            let (word, expected) = self.message.strip_prefix(start)?.rsplit_once("`, expected ")?;
            Some(Unknown { noun, word, expected })
        })
    }

    /// A file that does not parse cannot say which of its values are secret. So a line that could
    /// hold one is neither quoted, nor described in the parser's words, which repeat values.
    pub fn finding<T: Stored>(&self, source: &str) -> Finding {
        let mut finding = self.explained::<T>(source).span(source, self.span.clone());
        let line = source.lines().nth(finding.line.unwrap_or(1) - 1).unwrap_or_default();
        if may_hold_secret(line) {
            finding.excerpt = None;
            if self.unknown().is_none_or(|unknown| secrets::looks_secret(unknown.word)) {
                let start = finding.message.split(['`', '"']).next().unwrap_or_default();
                finding.message =
                    format!("{start}… (the line is not quoted, since it may hold a secret)");
            }
        }
        finding
    }

    fn explained<T: Stored>(&self, source: &str) -> Finding {
        let finding = |message: &str| Finding::new(Code::FileInvalid, text::shorten(message, 300));
        let at_fault = source.get(self.span.start..).and_then(|rest| rest.chars().next());
        let is_lookalike = |c: &char| !c.is_ascii() && !c.is_alphanumeric();
        if let Some(key) = self.message.strip_prefix("missing field ") {
            finding(&format!("the key {key} is missing")).help(format!("add {key}"))
        } else if let Some(unknown) = self.unknown() {
            let help = match unknown.likely() {
                _ if unknown.is_key_of::<T>() => {
                    "if this is a setting of the whole file, move it above the first `[table]`"
                        .into()
                }
                Some(likely) => format!("did you mean `{likely}`?"),
                None => format!("expected {}", unknown.expected),
            };
            finding(&format!("unknown {} `{}`", unknown.noun, unknown.word)).help(help)
        } else if let Some(c) = at_fault.filter(is_lookalike) {
            let code = u32::from(c);
            finding(&self.message)
                .help(format!("retype U+{code:04X} as a plain space, quote or dash"))
        } else {
            finding(&self.message)
        }
    }

    /// A parser stops at the first mistake. Where its fix is plain, this applies it and reads on.
    pub fn later_ones<T: Stored>(&self, source: &str) -> Vec<String> {
        let (mut mistake, mut source, mut lines) = (self.clone(), source.to_owned(), Vec::new());
        while lines.len() < MAX_LATER_MISTAKES
            && let Some(unknown) = mistake.unknown()
            && let Some(likely) = unknown.likely()
            && let Some(misspelt) = source.get(mistake.span.clone())
        {
            source.replace_range(mistake.span.clone(), &misspelt.replace(unknown.word, likely));
            match parse_toml::<T>(&source, |_| ()) {
                Err(next) if next.unknown().is_some() && next.span.start != mistake.span.start => {
                    mistake = next
                }
                _ => break,
            }
            let found = mistake.finding::<T>(&source);
            let line = found.line.unwrap_or_default();
            lines.push(format!("also, on line {line}: {}; {}", found.message, found.help));
        }
        lines
    }
}

/// The first conflict that git has left in a file of the kind `T`.
pub fn conflict<T: Stored>(source: &str) -> Option<Finding> {
    let index = source.lines().position(|line| line.starts_with("<<<<<<< "))?;
    let finding = Finding::new(Code::FileInvalid, "a merge conflict is not resolved");
    Some(Finding { line: Some(index + 1), ..finding.help(T::MERGING) })
}

fn may_hold_secret(line: &str) -> bool {
    // These keys of ours sound secret, and never are.
    let ours = [" key =", "{key =", " auth =", " secret ="];
    let others = ours.iter().fold(format!(" {line}"), |line, key| line.replace(key, " "));
    let mut words = line.split([' ', '\t', '=', '"', '\'', ',', '[', ']', '{', '}', '/']);
    line.contains("default_value")
        || secrets::redact_strictly(&others) != others
        || words.any(secrets::looks_secret)
}
