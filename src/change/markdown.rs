//! An outline as the body of a pull request, or as a job's summary.

use super::{Entry, Line, Outline, Section, Words};
use crate::text;

/// GitHub refuses a body of more than 65,536 characters. This leaves room for a workflow's own.
const MAX_BYTES: usize = 60_000;

/// The most characters in one value, tried in turn until the whole page fits.
const VALUE_LIMITS: [usize; 4] = [4_000, 600, 250, 120];

/// `preamble` is Markdown that follows the summary.
pub fn render(title: &str, preamble: &str, outline: &Outline) -> String {
    let start = format!("## {title}\n\n{}\n{preamble}", outline.summary);
    let mut page = Page::default();
    for limit in VALUE_LIMITS {
        page = Page { text: start.clone(), ..Page::default() };
        for section in &outline.open {
            let heading = format!("\n### {}\n\n", section.title);
            page.add(section, (&heading, ""), limit.max(VALUE_LIMITS[1]));
        }
        for section in &outline.folded {
            let heading = format!("\n<details><summary>{}</summary>\n\n", section.title);
            page.add(section, (&heading, "\n</details>\n"), limit);
        }
        if page.left_out == 0 {
            break;
        }
    }
    if page.left_out > 0 {
        let left_out = text::count(page.left_out, "more change");
        page.text +=
            &format!("\n**{left_out} did not fit.** `catalog diff --full` shows them all.\n");
    } else if page.is_cut {
        page.text += "\nLong values are cut. `catalog diff --full` shows them whole.\n";
    }
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    left_out: usize,
    is_cut: bool,
}

impl Page {
    fn add(&mut self, section: &Section, (heading, ending): (&str, &str), limit: usize) {
        let mut body = String::new();
        for entry in &section.entries {
            let item = list_item(entry, limit);
            if self.text.len() + heading.len() + body.len() + item.len() > MAX_BYTES {
                self.left_out += 1;
                continue;
            }
            let pieces = entry.lines.iter().flat_map(|line| &line.words).map(Words::text);
            let mut texts = pieces.chain(entry.item.values.iter().map(String::as_str));
            self.is_cut |= texts.any(|text| text.chars().nth(limit).is_some());
            body += &item;
        }
        if !body.is_empty() {
            self.text.extend([heading, &body, ending]);
        }
    }
}

fn list_item(entry: &Entry, limit: usize) -> String {
    let quote = |value: &str| code(&without_middle(value, limit));
    let subjects = entry.subjects(|name| format!("**{}**", quote(name)));
    let owner = [entry.owner().as_deref().map(code).unwrap_or_default(), subjects].join(" ");
    let why = entry.why().map(|why| format!(" — _{why}_")).unwrap_or_default();
    let heading = format!("- {}: {}{why}\n", owner.trim(), entry.event(quote));
    entry.lines.iter().fold(heading, |item, line| item + "  - " + &words(line, quote) + "\n")
}

/// The end is kept, since that is where a sentence is tacked on.
fn without_middle(text: &str, limit: usize) -> String {
    let characters: Vec<_> = text.chars().collect();
    match characters.len().checked_sub(limit) {
        None | Some(0) => text.to_owned(),
        Some(excess) => characters[..limit / 2]
            .iter()
            .chain(&['…'])
            .chain(&characters[limit / 2 + excess..])
            .collect(),
    }
}

/// Added words are bold, and removed ones struck out.
fn words(line: &Line, quote: impl Fn(&str) -> String) -> String {
    let label = (!line.label.is_empty()).then(|| quote(&line.label) + ":");
    let pieces = line.words.iter().map(|piece| match piece {
        Words::Same(text) => quote(text),
        Words::Removed(text) => format!("~~{}~~", quote(text)),
        Words::Added(text) => format!("**{}**", quote(text)),
    });
    label.into_iter().chain(pieces).collect::<Vec<_>>().join(" ")
}

/// A code span, in which text can neither link, nor mention someone, nor end the list. Its fence
/// is longer than any in the text, since GitHub links the addresses inside a `<code>` element.
pub fn code(text: &str) -> String {
    let shown = text::visible(text);
    let longest = shown.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 || shown.is_empty() { " " } else { "" };
    format!("{fence}{space}{shown}{space}{fence}")
}
