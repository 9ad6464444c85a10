//! Findings in the style of rustc.

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};

use super::{Finding, Level};
use crate::text::{count, listed, terminal};

/// How many of a folded finding's repeats are named.
const REPEATS_NAMED: usize = 10;

/// How many warnings and notes are shown in full before they are only counted.
const FEW: usize = 3;

/// Errors and what the run could not see in full, and the rest of the sorted findings as counts.
pub fn brief(findings: &[Finding]) -> String {
    let (urgent, rest): (Vec<_>, Vec<_>) = (findings.iter().filter(|finding| !finding.exempt))
        .partition(|finding| finding.fails() || finding.code.is_about_the_run());
    if rest.len() <= FEW {
        return render(findings, false);
    }
    let counts = rest.chunk_by(|a, b| a.level == b.level).rev().map(|level| {
        let codes = level.chunk_by(|a, b| a.code == b.code);
        let codes: Vec<_> = codes.map(|same| format!("{} {}", same.len(), same[0].code)).collect();
        format!("{}s: {}\n", level[0].level, codes.join(", "))
    });
    let counts = counts.collect::<String>() + "`catalog check --all` shows each of these.\n";
    match urgent.is_empty() {
        true => counts,
        false => counts + "\n" + &render(urgent, false),
    }
}

/// Renders sorted findings, with colour. Unless `unfolded`, repeats of a code share one entry.
pub fn render<'a>(findings: impl IntoIterator<Item = &'a Finding>, unfolded: bool) -> String {
    let shown: Vec<_> = findings.into_iter().filter(|finding| !finding.exempt).collect();
    // Least important first, so that the errors end up next to the prompt.
    let groups = shown.chunk_by(|a, b| a.level == b.level).rev();
    groups
        .flat_map(|level| level.chunk_by(|a, b| !unfolded && repeats(a, b)))
        .map(|group| entry(group[0], &group[1..]) + "\n\n")
        .collect()
}

/// Each broken file needs its own excerpt, so those never fold.
fn repeats(a: &Finding, b: &Finding) -> bool {
    a.code == b.code && !a.code.stops_loading()
}

fn entry(finding: &Finding, repeats: &[&Finding]) -> String {
    let level = match finding.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Note => annotate_snippets::Level::NOTE,
    };
    let title = level.primary_title(terminal(&headline(finding)));
    let mut group = Group::with_title(title.id(finding.code.name()));

    if let Some(file) = finding.file.as_deref().map(terminal) {
        group = match (&finding.excerpt, finding.line) {
            (Some(excerpt), Some(line)) => {
                let [before, marked, after] = [&excerpt.before, &excerpt.marked, &excerpt.after]
                    .map(|part| terminal(&part.replace('\t', "    ")));
                let span = before.len()..before.len() + marked.len();
                let snippet = Snippet::source(before + &marked + &after).line_start(line);
                group.element(snippet.path(file).annotation(AnnotationKind::Primary.span(span)))
            }
            (_, Some(line)) => group.element(Origin::path(file).line(line)),
            _ => group.element(Origin::path(file)),
        };
    }

    let block = |lines: &[String]| {
        let lines: Vec<_> = lines.iter().map(|line| terminal(line)).collect();
        lines.join("\n")
    };
    if !finding.detail.is_empty() {
        let detail = annotate_snippets::Level::NOTE.no_name();
        group = group.element(detail.message(block(&finding.detail)));
    }
    group = group.element(annotate_snippets::Level::HELP.message(terminal(&finding.help)));
    if !repeats.is_empty() {
        let note = annotate_snippets::Level::NOTE.message(block(&folded(finding, repeats)));
        group = group.element(note);
    }
    Renderer::styled().render(&[group])
}

fn headline(finding: &Finding) -> String {
    match finding.owner() {
        Some(owner) => format!("{owner}: {}", finding.message),
        None => finding.message.clone(),
    }
}

fn folded(first: &Finding, repeats: &[&Finding]) -> Vec<String> {
    let more = format!("{} more like this", repeats.len());
    if first.level == Level::Note || repeats.iter().all(|other| other.message == first.message) {
        let mut owners: Vec<_> = repeats.iter().filter_map(|f| f.provider.as_ref()).collect();
        owners.dedup();
        if !owners.is_empty() {
            return vec![format!("{more}, in {}", listed(owners, REPEATS_NAMED))];
        }
    }
    let mut lines = vec![format!("{more}:")];
    lines.extend(repeats.iter().take(REPEATS_NAMED).map(|f| headline(f)));
    if repeats.len() > REPEATS_NAMED {
        lines.push("… `--all` shows each one".to_owned());
    }
    lines
}

/// "2 errors, 1 warning, 3 exempted", or "no findings".
pub fn tally(findings: &[Finding]) -> String {
    let at = |level| {
        let counted = |f: &&Finding| f.level == level && !f.exempt;
        findings.iter().filter(counted).count()
    };
    let mut parts: Vec<_> = [Level::Error, Level::Warning, Level::Note]
        .into_iter()
        .filter(|&level| at(level) > 0)
        .map(|level| count(at(level), &level.to_string()))
        .collect();
    if parts.is_empty() {
        parts.push("no findings".to_owned());
    }
    match findings.iter().filter(|finding| finding.exempt).count() {
        0 => {}
        exempt => parts.push(count(exempt, "exemption") + " in force"),
    }
    parts.join(", ")
}
