//! A derived file that is not what it should be, as a finding.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::TextDiff;

use crate::finding::{Code, Finding};
use crate::store::output::Difference;
use crate::{secrets, text};

const DIFF_LINES: usize = 24;

/// `path` is as the finding shows it, and `expected` is empty for a file that should not be there.
pub fn finding(code: Code, path: &str, difference: &Difference, expected: &[u8]) -> Finding {
    let stale = |problem: &str| Finding::new(code, format!("{path} {problem}")).file(path);
    let saved = match difference {
        Difference::Missing => return stale("is missing"),
        Difference::Unreadable(error) => {
            let finding = stale(&format!("cannot be read: {error}"));
            return finding.help("move it or make it readable, and write it again");
        }
        Difference::LeftOver => return stale("is left over"),
        Difference::Foreign => return stale("was not written by `catalog`").help("move it"),
        Difference::Stray => {
            let finding = stale("comes from no provider, and consumers may read it");
            return finding.help("move or delete it; `generate` removes only what it wrote");
        }
        // The file's other lines are its owner's, and may hold secrets.
        Difference::Parts(places) => {
            let places: BTreeSet<_> = places.iter().collect();
            return stale(&format!("is out of date at {}", text::quoted(places)));
        }
        Difference::Edited(saved) => saved,
    };
    let (Ok(saved), Ok(expected)) = (str::from_utf8(saved), str::from_utf8(expected)) else {
        return stale("is out of date");
    };
    let saved = text::normalized(saved.to_owned());
    let mut config = TextDiff::configure();
    let diff = config.timeout(Duration::from_millis(200)).diff_lines(saved.as_str(), expected);
    let unified = diff.unified_diff().context_radius(1).header("on disk", "generated").to_string();
    let mut lines: Vec<_> = unified.lines().map(secrets::redact).collect();
    if lines.len() > DIFF_LINES {
        let more = text::count(lines.len() - DIFF_LINES, "more line");
        lines.splice(DIFF_LINES.., [format!("… {more}").into()]);
    }
    let mut finding =
        stale("is out of date").detail(lines.iter().map(|line| text::shorten(line, 240)));
    finding.line =
        Some(saved.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count() + 1);
    finding
}
