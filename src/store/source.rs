//! A parsed file that remembers its text, so that findings can point into it.

use std::ops::{Deref, Range};
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use serde::Serialize;
use toml::de::{DeTable, DeValue};

use super::mistake::{Mistake, conflict};
use super::outline::{Located, Outline};
use super::{Stored, format, seal, toml_style, versioned_json};
use crate::finding::{Code, Finding};
use crate::json;
use crate::model::{MethodKey, Review, Slug};

#[derive(Clone, Debug)]
pub struct Source<T> {
    pub path: String,
    /// Empty for JSON, which nobody edits.
    pub text: String,
    outline: OnceLock<Outline>,
    pub value: T,
}

impl<T> Deref for Source<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Stored> Source<T> {
    pub fn from_toml(path: String, text: String) -> Result<Self, Box<Finding>> {
        let mut outline = OnceLock::new();
        let file = Self::from_toml_with(path, text, |stored| outline = Outline::of(stored).into())?;
        Ok(Self { outline, ..file })
    }

    /// `inspect` is shown the document as it is stored.
    fn from_toml_with(
        path: String,
        text: String,
        inspect: impl FnOnce(&DeTable),
    ) -> Result<Self, Box<Finding>> {
        match parse_toml(&text, inspect) {
            Ok(value) => Ok(Self { text, ..Self::unparsed(path, value) }),
            Err(_) if let Some(conflict) = conflict::<T>(&text) => Err(conflict.file(path).into()),
            Err(mistake) => {
                let finding = mistake.finding::<T>(&text).file(path);
                Err(Box::new(finding.detail(mistake.later_ones::<T>(&text))))
            }
        }
    }

    pub fn from_json(path: String, text: &str) -> Result<Self, Box<Finding>> {
        match versioned_json::parse(text) {
            Ok(value) => Ok(Self::unparsed(path, value)),
            Err(_) if let Some(conflict) = conflict::<T>(text) => Err(conflict.file(path).into()),
            Err(error) => {
                let mut finding = Finding::new(Code::FileInvalid, error.to_string())
                    .file(path)
                    .help("restore the file from version control, or delete it");
                finding.line = Some(error.line()).filter(|line| *line > 0);
                Err(Box::new(finding))
            }
        }
    }
}

impl Source<Review> {
    /// The review that is filed under `slug` and `key`, which may not be what was sealed there.
    pub fn review(
        path: String,
        text: String,
        slug: &Slug,
        key: &MethodKey,
    ) -> Result<Self, Box<Finding>> {
        let mut expected = String::new();
        let mut file = Self::from_toml_with(path, text, |stored| {
            expected = seal::digest(stored, slug, key);
        })?;
        file.value.is_sealed = file.digest == expected;
        Ok(file)
    }
}

impl<T> Source<T> {
    /// A value that has no text to point into.
    pub fn unparsed(path: String, value: T) -> Self {
        Self { path, text: String::new(), outline: OnceLock::new(), value }
    }

    /// A review is long and seldom has a finding, so it is outlined only when it has one.
    fn locate(&self, pointer: &str) -> Option<Located> {
        let outline = || match DeTable::parse(&self.text) {
            Ok(document) if !self.text.is_empty() => Outline::of(document.get_ref()),
            _ => Outline::default(),
        };
        self.outline.get_or_init(outline).locate(&self.text, pointer)
    }

    /// A finding at the JSON pointer `pointer`, or at the nearest table above it that exists.
    /// The key and its value become the finding's subject.
    pub fn flag(&self, code: Code, pointer: &str, message: impl AsRef<str>) -> Finding {
        let finding = Finding::new(code, message).file(&self.path);
        let Some(Located { span, value }) = self.locate(pointer) else {
            return finding;
        };
        let is_name = |key: &&str| !matches!(*key, "" | "methods") && key.parse::<usize>().is_err();
        let place = pointer.split('/').filter(is_name).collect::<Vec<_>>().join(".");
        let subject = match value {
            Some(value) => format!("{place} = {value}"),
            None => place,
        };
        finding.span(&self.text, span).about(subject)
    }

    /// Where the plain value at `pointer` stands in the text.
    pub fn span_of(&self, pointer: &str) -> Option<Range<usize>> {
        let found = self.locate(pointer)?;
        found.value.and(Some(found.span))
    }
}

/// Lets a bare date stand wherever a quoted one does.
fn quote_dates(value: &mut DeValue) {
    match value {
        DeValue::Datetime(date) => *value = DeValue::String(date.to_string().into()),
        DeValue::Array(items) => items.iter_mut().for_each(|v| quote_dates(v.get_mut())),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, v)| quote_dates(v.get_mut())),
        _ => {}
    }
}

pub(super) fn parse_toml<T: Stored>(
    text: &str,
    inspect: impl FnOnce(&DeTable),
) -> Result<T, Mistake> {
    let mut table = DeTable::parse(text)?;
    let version = table.get_mut().remove("version").map_or(Ok(1), |stated| {
        let number = (stated.get_ref().as_integer()).and_then(|n| n.as_str().parse().ok());
        format::readable::<T>(number).map_err(|message| Mistake { message, span: stated.span() })
    })?;
    (table.get_mut().iter_mut()).for_each(|(_, value)| quote_dates(value.get_mut()));
    inspect(table.get_ref());
    Ok(format::current(T::deserialize(toml::de::Deserializer::from(table))?, version))
}

#[derive(Serialize)]
struct Versioned<'a, K> {
    version: u64,
    #[serde(flatten)]
    keys: &'a K,
}

/// The text of a TOML file of the kind `T`: `header` comments, the format version, then `keys`.
pub fn toml_file<T: Stored>(header: &str, keys: &impl Serialize) -> Result<String> {
    let keys = json::compact(&Versioned { version: T::VERSION, keys });
    let document = toml_style::table(keys.as_object().expect("it has a version"));
    let text = format!("{header}\n{}", toml_edit::DocumentMut::from(document));
    ensure!(text.len() <= T::MAX_BYTES, super::too_large(T::MAX_BYTES));
    Ok(text)
}

/// The text of a review, sealed for the method `key` of `slug`.
pub fn review_file(review: &Review, slug: &Slug, key: &MethodKey) -> Result<String> {
    const HEADER: &str = "# Written by `catalog review`. An edit by hand voids it.";
    let unsealed =
        toml_file::<Review>(HEADER, &Review { digest: String::new(), ..review.clone() })?;
    let digest = seal::digest(DeTable::parse(&unsealed)?.get_ref(), slug, key);
    Ok(unsealed.replacen("\ndigest = \"\"", &format!("\ndigest = \"{digest}\""), 1))
}

/// The text of a JSON file: the format version, then `value`. It holds what servers sent, so
/// this refuses what could not be loaded again.
pub fn json_file<T: Stored + Serialize>(value: &T) -> Result<String> {
    let text = json::inert(&json::pretty(&Versioned { version: T::VERSION, keys: value }));
    ensure!(text.len() <= T::MAX_BYTES, super::too_large(T::MAX_BYTES));
    versioned_json::parse::<T>(&text)?;
    Ok(text)
}
