//! Writes the plan that a reviewer starts from.

use std::collections::HashMap;
use std::fmt::Write;

use clap::ValueEnum;
use serde_json::Value;

use crate::change::{Attention, Item, Report};
use crate::model::{Mark, ToolReview, words};
use crate::review::Proposal;
use crate::{json, text};

const COMMENT_CHARACTERS: usize = 160;
/// The most flagged edits that are quoted above one tool.
const QUOTED: usize = 3;

words!(Part {
    Flagged = "Flagged, worst first. None runs unasked unless you say so here",
    New = "New",
    Changed = "Changed",
    DecidedElsewhere = "As decided for another method",
    Unchanged = "Unchanged since the last review",
});

/// One definition with one decision, in every method that has both.
struct Row<'a> {
    part: Part,
    /// Its place among the flagged tools.
    rank: usize,
    methods: Vec<&'a str>,
    name: &'a str,
    decision: &'a ToolReview,
    proposal: &'a Proposal<'a>,
}

pub fn text(proposals: &[Proposal]) -> String {
    let mut report = Report::default();
    proposals.iter().for_each(|proposal| proposal.report(&mut report));
    let mut flags: HashMap<&str, (usize, Vec<&Item>)> = HashMap::new();
    let flagged = report.items().into_iter().filter(|item| item.attention == Attention::Flagged);
    for (rank, item) in flagged.enumerate() {
        if let Some(tool) = &item.tool {
            flags.entry(&tool.name).or_insert((rank, Vec::new())).1.push(item);
        }
    }

    let mut rows = rows(proposals, |name| flags.get(name).map(|flag| flag.0));
    rows.sort_by(|a, b| {
        let key = |row: &Row| (row.part, row.rank, row.methods.len(), row.decision.mode);
        (key(a), &a.methods, a.name).cmp(&(key(b), &b.methods, b.name))
    });
    let methods = text::listed(proposals.iter().map(|p| p.status.method), usize::MAX);
    let mut plan = format!(
        "# The tools of {methods}.\n# Change a line's mode, class or marks, then save and close. Help is at the end.\n#\n\
         definitions {}\n",
        super::definitions_digest(proposals)
    );
    let marks_width = rows.iter().map(|row| marks(row.decision).len()).max().unwrap_or_default();
    let mut scope = None;
    for part in rows.chunk_by(|a, b| a.part == b.part) {
        let _ = writeln!(plan, "\n# --- {} ({}) ---", part[0].part, part.len());
        for row in part {
            if proposals.len() > 1 && scope.replace(&row.methods) != Some(&row.methods) {
                let _ = writeln!(plan, "methods {}", row.methods.join(" "));
            }
            let items = flags.get(row.name).into_iter().flat_map(|flag| &flag.1);
            let own = items.filter(|item| item.owner.method.as_deref() == Some(row.methods[0]));
            plan.extend(own.take(QUOTED).map(|item| quoted(item)));
            plan += &row.lines(marks_width);
        }
    }
    plan + &help()
}

fn rows<'a>(proposals: &'a [Proposal], rank: impl Fn(&str) -> Option<usize>) -> Vec<Row<'a>> {
    let mut rows: HashMap<&str, Vec<Row>> = HashMap::new();
    for proposal in proposals {
        let (status, key) = (&proposal.status, &*proposal.status.method.key);
        let listed = proposal.review.tools.iter().filter(|t| status.tools.contains_key(&**t.0));
        for (name, decision) in listed {
            let change = proposal.pending.upgrade.tools.get(name);
            let part = match change {
                None => Part::Unchanged,
                Some(_) if proposal.adopted_from(name).is_some() => Part::DecidedElsewhere,
                Some(change) if change.is_flagged() || change.defect.is_some() => Part::Flagged,
                Some(_) if status.recorded().contains_key(name) => Part::Changed,
                Some(_) => Part::New,
            };
            let namesakes = rows.entry(name).or_default();
            let is_same = |row: &&mut Row| row.part == part && row.decision.decides_as(decision);
            if let Some(row) = namesakes.iter_mut().find(is_same) {
                row.methods.push(key);
                continue;
            }
            let rank = rank(name).filter(|_| part == Part::Flagged).unwrap_or(usize::MAX);
            namesakes.push(Row { part, rank, methods: vec![key], name, decision, proposal });
        }
    }
    rows.into_values().flatten().collect()
}

impl Row<'_> {
    fn lines(&self, marks_width: usize) -> String {
        let (decision, name) = (self.decision, spelled(self.name));
        let last = self.proposal.status.recorded().get(self.name);
        let aside = match (self.proposal.adopted_from(self.name), last) {
            (Some(method), _) => format!("as for {method}"),
            (_, Some(last)) if last.risk != decision.risk => {
                format!("was {} {}, but {}", last.mode, last.risk, decision.reason)
            }
            (_, Some(last)) if last.mode != decision.mode => format!("was {}", last.mode),
            (_, Some(_)) => String::new(),
            (_, None) => self.proposal.status.tools[self.name].description().trim().to_owned(),
        };
        let aside = aside.split_inclusive(". ").next().and_then(|first| first.lines().next());
        let aside = aside.map(|text| format!("  {}", comment(&text::shorten(text.trim(), 70))));
        let (mode, risk, marks) = (decision.mode, decision.risk, marks(decision));
        let mut lines = format!("{mode:<5} {risk:<11} {marks:<marks_width$} {name}");
        lines += aside.as_deref().unwrap_or("\n");
        for (command, conditions) in
            [("run-when", &decision.run_when), ("deny-when", &decision.deny_when)]
        {
            lines
                .extend(conditions.iter().map(|c| format!("  {command} {name} {}\n", c.to_toml())));
        }
        let dropped = last.iter().flat_map(|last| &last.run_when);
        for condition in dropped.filter(|condition| !decision.run_when.contains(condition)) {
            let _ = writeln!(lines, "  # run-when {name} {}", condition.to_toml());
        }
        if let Some(condition) = self.proposal.suggested_refusal(self.name) {
            lines += "  # To refuse only what destroys, set `ask` and uncomment:\n";
            let _ = writeln!(lines, "  # deny-when {name} {}", condition.to_toml());
        }
        lines
    }
}

fn marks(decision: &ToolReview) -> String {
    let marks: Vec<_> = decision.marks.iter().map(Mark::to_string).collect();
    if marks.is_empty() { "-".to_owned() } else { marks.join(",") }
}

/// A name that is more than a plain word is a JSON string, in ASCII so that nothing in it hides.
fn spelled(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    match !name.is_empty() && name.chars().all(is_plain) {
        true => name.to_owned(),
        false => json::escaping(&Value::from(name).to_string(), |c| !matches!(c, ' '..='~')),
    }
}

fn quoted(item: &Item) -> String {
    let why = item.reasons.iter().take(3).map(|reason| format!("; {reason}"));
    let heading = format!("{} {}", item.what, item.values.join(", "));
    let heading = comment(&format!("! {}{}", heading.trim_end(), why.collect::<String>()));
    item.excerpt.iter().take(2).fold(heading, |all, line| all + &comment(&format!("    {line}")))
}

fn comment(text: &str) -> String {
    format!("# {}\n", text::visible(&text::shorten(text, COMMENT_CHARACTERS)))
}

fn help() -> String {
    let marks = text::listed(Mark::value_variants(), usize::MAX);
    format!(
        r#"
# MODE CLASS MARKS TOOL
#   MODE   allow (it runs), ask (a person approves each call) or deny (agents never see it)
#   CLASS  read, write or destructive; a destructive tool cannot be `allow`
#   MARKS  `-`, or some of these with commas between: {marks}
# run-when TOOL {{ id = "*", status = ["todo"] }}   such calls of an `ask` tool run at once
# deny-when TOOL {{ method = ["delete"] }}          such calls are refused
# run-when TOOL never, or deny-when TOOL never    removes the tool's conditions
# methods KEY...                                  the lines below are about these methods
#
# A tool whose lines you delete keeps what they said. Nothing is recorded until you confirm.
"#
    )
}
