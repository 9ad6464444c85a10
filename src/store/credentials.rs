//! Finds the credentials that were written into a catalog's files, as the files are loaded.
//!
//! In a file that people write, each is also replaced before anything else sees it. So no command
//! can print one or copy one, whatever it does with the file.

use std::ops::Range;

use super::{Source, Stored};
use crate::finding::{Code, Finding};
use crate::model::{FieldValue, Provider};
use crate::secrets;

/// A credential, and where it stands in its file.
pub(super) struct Committed {
    pub finding: Finding,
    span: Range<usize>,
}

impl Committed {
    fn at(path: &str, text: &str, span: Range<usize>) -> Self {
        let finding = Finding::new(Code::SecretCommitted, "this looks like a credential");
        let finding = finding.file(path).span(text, span.clone()).concealed(&text[span.clone()]);
        Self { finding, span }
    }
}

/// The credentials that their shape gives away.
pub(super) fn by_shape(path: &str, text: &str) -> Vec<Committed> {
    // Each finding counts the lines before it, and one is enough to fail the check.
    const MOST: usize = 1_000;
    secrets::find_all(text)
        .into_iter()
        .take(MOST)
        .map(|span| Committed::at(path, text, span))
        .collect()
}

/// The credentials that their place gives away: a secret field's default, or a fixed argument.
pub(super) fn by_place(file: &Source<Provider>) -> Vec<Committed> {
    let mut found = Vec::new();
    for (index, method) in file.methods.iter().enumerate() {
        for secret in method.secret_arguments().into_iter().filter(|s| secrets::find(s).is_none()) {
            let span = file.text.find(secret).map(|start| start..start + secret.len());
            let mut argument = Committed::at(&file.path, &file.text, span.unwrap_or_default());
            argument.finding = argument.finding.method(&method.key);
            found.push(argument);
        }
        for (place, field) in method.fields().filter(|(_, field)| field.is_secret()) {
            let Some(default) = &field.default_value else { continue };
            let pointer = format!("/methods/{index}/{place}/default_value");
            let message = format!("the field `{}` is secret, and has a default", field.key);
            let finding = file.flag(Code::CredentialInvalid, &pointer, message);
            let span = match (default, file.span_of(&pointer)) {
                (FieldValue::Text(_), Some(quoted)) => inside_quotes(&file.text, quoted),
                _ => 0..0,
            };
            let finding = finding.concealed(&default.to_string()).method(&method.key);
            found.push(Committed { finding, span });
        }
    }
    found
}

fn inside_quotes(text: &str, span: Range<usize>) -> Range<usize> {
    let is_long = ["'''", "\"\"\""].iter().any(|quotes| text[span.clone()].starts_with(quotes));
    let quotes = if is_long { 3 } else { 1 };
    span.start + quotes..span.end - quotes
}

/// `text` without `credentials`, wherever they stand, and with every line in its place.
pub(super) fn masked(text: &str, credentials: &[&Committed]) -> String {
    /// A shorter one could also be an ordinary word elsewhere in the file.
    const SHORTEST_REPEATED: usize = 12;
    let mut spans: Vec<_> = credentials.iter().map(|found| found.span.clone()).collect();
    for secret in credentials.iter().map(|found| &text[found.span.clone()]) {
        let repeats = text.match_indices(secret).filter(|_| secret.len() >= SHORTEST_REPEATED);
        spans.extend(repeats.map(|(start, _)| start..start + secret.len()));
    }
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    let (mut shown, mut done) = (String::new(), 0);
    for span in spans.into_iter() {
        if span.end > done {
            shown += &text[done..span.start.max(done)];
            shown += secrets::REDACTED;
            shown.extend(text[span.start.max(done)..span.end].matches('\n'));
            done = span.end;
        }
    }
    shown + &text[done..]
}

/// A kind of file that people write, and whose text is copied into generated files.
pub(super) trait Authored: Stored {
    /// The file as the rest of the program reads it, with the credentials that it shows by place.
    fn prepare(_file: &mut Source<Self>) -> Vec<Committed> {
        Vec::new()
    }
}

impl Authored for crate::model::Research {}
impl Authored for crate::model::Brand {}

impl Authored for Provider {
    fn prepare(file: &mut Source<Self>) -> Vec<Committed> {
        file.value = std::mem::take(&mut file.value).with_defaults();
        file.value.methods.shrink_to_fit();
        by_place(file)
    }
}
