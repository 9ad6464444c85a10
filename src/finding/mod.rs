//! The one finding type, its codes, and the formats that print it.

mod codes;
pub mod github;
pub mod human;
pub mod sarif;

use std::fmt::{self, Display};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use codes::{Code, Rule};

use crate::{secrets, text};

/// How much a finding matters, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that a rule or a probe found.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Code,
    pub level: Level,
    pub exempt: bool,
    pub provider: Option<String>,
    pub method: Option<String>,
    /// Relative to the catalog, with forward slashes.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    pub help: String,
    /// Further lines, such as a diff.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub detail: Vec<String>,
    /// The values at fault. An exemption matches these, so a reworded message keeps it.
    #[serde(skip)]
    pub subject: String,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

/// The line that a finding points at, in three parts.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub before: String,
    pub marked: String,
    pub after: String,
}

/// Minified files have lines too long to print.
const EXCERPT_CHARACTERS: usize = 400;

impl Finding {
    /// A finding at its code's default level, with its code's general fix as the help.
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        Self {
            code,
            level: code.rule().level,
            exempt: false,
            provider: None,
            method: None,
            file: None,
            line: None,
            message: secrets::redact(message.as_ref()).into_owned(),
            help: code.rule().fix.to_owned(),
            detail: Vec::new(),
            subject: String::new(),
            excerpt: None,
        }
    }

    pub fn help(mut self, help: impl AsRef<str>) -> Self {
        self.help = secrets::redact(help.as_ref()).into_owned();
        self
    }

    pub fn detail(mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let redacted = |line: &str| secrets::redact(line).into_owned();
        self.detail.extend(lines.into_iter().map(|line| redacted(line.as_ref())));
        self
    }

    /// Adds a value that the finding depends on to its subject.
    pub fn about(mut self, value: impl Display) -> Self {
        if !self.subject.is_empty() {
            self.subject.push_str("; ");
        }
        self.subject.push_str(&secrets::redact(&value.to_string()));
        self
    }

    /// Names the provider, also where the help says `SLUG`.
    pub fn provider(mut self, slug: impl Display) -> Self {
        let slug = slug.to_string();
        self.help = self.help.replace("SLUG", &slug);
        self.provider = Some(slug);
        self
    }

    pub fn method(mut self, key: impl Display) -> Self {
        self.method = Some(key.to_string());
        self
    }

    pub fn file(mut self, path: impl Into<String>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// Points at the first line of `span` in `source`, the text of the finding's file.
    pub fn span(mut self, source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = source[start..].find('\n').map_or(source.len(), |n| start + n);
        let end = source.floor_char_boundary(span.end).clamp(start, line_end);
        let line = &source[line_start..line_end];
        let part = |part: &str| text::shorten(part, EXCERPT_CHARACTERS).into_owned();

        self.line = Some(source[..start].matches('\n').count() + 1);
        self.excerpt = Some(match secrets::find(line) {
            Some(_) => Excerpt {
                before: String::new(),
                marked: part(&secrets::redact(line)),
                after: String::new(),
            },
            None => Excerpt {
                before: part(&source[line_start..start]),
                marked: part(&source[start..end]),
                after: part(&source[end..line_end]),
            },
        });
        self
    }

    /// Drops the quoted line and keeps only a hash of the subject, for values that may be secret.
    pub fn concealed(mut self, value: &str) -> Self {
        self.excerpt = None;
        self.subject = format!("sha256:{}", crate::json::sha256(value.as_bytes()));
        self
    }

    /// Whether it is about a credential that was written into a file.
    pub fn holds_credential(&self) -> bool {
        matches!(self.code, Code::SecretCommitted | Code::CredentialInvalid)
            && self.subject.starts_with("sha256:")
    }

    /// Whether this finding makes the command exit 1.
    pub fn fails(&self) -> bool {
        self.level == Level::Error && !self.exempt
    }

    /// `slug` or `slug/method`.
    pub fn owner(&self) -> Option<String> {
        let slug = self.provider.as_ref()?;
        Some(match &self.method {
            Some(method) => format!("{slug}/{method}"),
            None => slug.clone(),
        })
    }

    /// The message with its help and detail, for formats that have one text field.
    fn full_text(&self) -> String {
        let owner = self.owner().map(|o| o + ": ").unwrap_or_default();
        let lines = [owner + &self.message, format!("help: {}", self.help)];
        let shown: Vec<_> =
            (lines.iter().chain(&self.detail)).map(|line| text::terminal(line)).collect();
        shown.join("\n")
    }
}

/// Puts findings in the order that every format prints them.
pub fn sort(findings: &mut [Finding]) {
    fn key(f: &Finding) -> impl Ord + '_ {
        (f.level, f.code.is_consequence(), f.code, &f.provider, &f.file, f.line, &f.message)
    }
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
}
