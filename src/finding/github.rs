//! Findings as GitHub Actions annotations.

use super::{Finding, Level};
use crate::text;

/// One workflow command a finding, and one for the sentences on how much was `seen`. `prefix`
/// leads from the repository's root to the catalog.
pub fn render(findings: &[Finding], seen: &[String], prefix: &str) -> String {
    let annotation = |finding: &Finding| {
        let command = match finding.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "notice",
        };
        let file = finding.file.as_deref().unwrap_or("catalog.toml");
        format!(
            "::{command} file={},line={},title={}::{}\n",
            property(&text::terminal(&format!("{prefix}{file}"))),
            finding.line.unwrap_or(1),
            finding.code,
            data(&finding.full_text()),
        )
    };
    let seen: Vec<_> = seen.iter().map(|sentence| text::terminal(sentence)).collect();
    let seen = (!seen.is_empty())
        .then(|| format!("::notice title=How much was seen::{}\n", data(&seen.join("\n"))));
    // GitHub shows only the first ten annotations of each level.
    let shown = findings.iter().filter(|finding| !finding.exempt);
    let (notes, others): (Vec<_>, _) = shown.partition(|finding| finding.level == Level::Note);
    let [others, notes] = [others, notes].map(|findings| findings.into_iter().map(annotation));
    others.chain(seen).chain(notes).collect()
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
