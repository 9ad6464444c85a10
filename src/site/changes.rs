//! What awaits a reviewer in one provider, as its page shows it.

use serde::Serialize;

use super::html;
use super::view::MAX_CHARACTERS;
use crate::change::{self, Attention, Outline, Report, Words};
use crate::review::{Pending, ProviderStatus, ReviewState};
use crate::store::Store;
use crate::text;

#[derive(Serialize)]
pub struct Changes {
    summary: String,
    flagged: usize,
    open: Vec<Section>,
    folded: Vec<Section>,
}

#[derive(Serialize)]
struct Section {
    title: String,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    flagged: bool,
    /// Given only if the provider has several methods.
    owner: Option<String>,
    /// These two are HTML.
    tools: String,
    event: String,
    why: Option<String>,
    lines: Vec<Line>,
}

/// Each side has the words that it shares with the other, and its own.
#[derive(Serialize)]
struct Line {
    label: String,
    before: Vec<Words>,
    after: Vec<Words>,
}

impl Changes {
    /// `None` if nothing differs from the last reviews.
    pub fn of(store: &Store, provider: &ProviderStatus) -> Option<Self> {
        let mut report = Report::default();
        for status in provider.methods.iter().filter(|s| s.state() != ReviewState::Current) {
            // `check` reports a damaged list. Without it, each changed tool is flagged.
            let pending = Pending::of(status, status.reviewed_list(store).unwrap_or_default());
            pending.report(&mut report.about_method(status.method), status);
        }
        let outline = Outline::of(&report);
        let section = |section: &change::Section| Section {
            title: section.title.clone(),
            entries: section.entries.iter().map(|entry| Entry::of(entry, provider)).collect(),
        };
        let open: Vec<_> = outline.open.iter().map(section).collect();
        let folded: Vec<_> = outline.folded.iter().map(section).collect();
        let flagged = open.iter().flat_map(|open| &open.entries).filter(|e| e.flagged).count();
        let has_any = !open.is_empty() || !folded.is_empty();
        has_any.then_some(Self { summary: outline.summary, flagged, open, folded })
    }

    /// How many things a template may have to loop over.
    pub fn items(&self) -> usize {
        let entries = self.open.iter().chain(&self.folded).flat_map(|section| &section.entries);
        let pieces = |line: &Line| 1 + (line.before.len() + line.after.len()) / 20;
        entries.map(|entry| 1 + entry.lines.iter().map(pieces).sum::<usize>()).sum()
    }
}

impl Entry {
    fn of(entry: &change::Entry, provider: &ProviderStatus) -> Self {
        let code = |text: &str| {
            format!("<code>{}</code>", html::escape(&text::shorten(text, MAX_CHARACTERS)))
        };
        Self {
            flagged: entry.item.attention == Attention::Flagged,
            owner: entry.owner().filter(|_| provider.methods.len() > 1),
            tools: entry.subjects(code),
            event: entry.event(code),
            why: entry.why(),
            lines: entry.lines.iter().map(Line::of).collect(),
        }
    }
}

impl Line {
    fn of(line: &change::Line) -> Self {
        let short = |text: &String| text::shorten(text, MAX_CHARACTERS).into_owned();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for words in &line.words {
            match words {
                Words::Removed(text) => before.push(Words::Removed(short(text))),
                Words::Added(text) => after.push(Words::Added(short(text))),
                Words::Same(text) => {
                    before.push(Words::Same(short(text)));
                    after.push(Words::Same(short(text)));
                }
            }
        }
        Self { label: line.label.clone(), before, after }
    }
}
