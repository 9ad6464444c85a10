use anyhow::Result;
use clap::ValueEnum;
use console::{Alignment, measure_text_width, pad_str};

use super::console::{BOLD, PLAIN};
use super::{Console, Context, Exit};
use crate::model::{ProofStep, Slug};
use crate::query::{Answer, Filters, MethodName, MethodRow, Query, Rows, ToolRow};
use crate::review::ReviewState;
use crate::text;

/// A longer cell pushes its own row aside, and not the whole column.
const MAX_COLUMN: usize = 48;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog list --risk destructive --mode allow,ask
  catalog list --tools --mark money,outbound
  catalog list --tier S4 --unproven
  catalog list --overdue --format json")]
pub struct Args {
    /// Only these providers
    slugs: Vec<Slug>,
    /// Give a row to each tool, not to each method
    #[arg(long)]
    tools: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, out) = (context.store()?, &context.out);
        let config = context.settings(&store)?.config.value;
        let rows = if self.tools { Rows::Tools } else { Rows::Methods };
        let query = Query { filters: &self.filters, rows, config: &config, today: context.today() };
        let visited = context.open(&store, &self.slugs)?.visit(|entry| query.ask(&entry));
        let errors: Vec<_> = visited.load_errors().cloned().collect();
        let mut answer = Answer::new(rows);
        visited.entries.into_iter().for_each(|own| answer.append(own));
        answer.unreadable.extend(visited.broken);

        if let Some(methods) = &answer.methods {
            let heading = ["Method", "Tier", "Review", "Proof", "Tools", "Scopes"];
            table(out, "method", heading, methods.iter().map(method_cells));
        }
        if let Some(tools) = &answer.tools {
            let heading = ["Method", "Tool", "Class", "Mode", "Marks"];
            table(out, "tool", heading, tools.iter().map(tool_cells));
        }
        if query.is_about_tools() {
            unknown(out, &answer.unlisted, "whose tools were never listed");
        }
        unknown(out, &answer.unscoped, "whose provider chooses the scopes");
        if !errors.is_empty() {
            out.line("");
            out.styled(BOLD, "The answer leaves out the providers that could not be read:");
            out.findings(&errors);
        }
        out.json(|| &answer);
        Ok(Exit::failing_if(!errors.is_empty()))
    }
}

fn method_cells(row: &MethodRow) -> [String; 6] {
    let date = row.reviewed_on.as_ref().map_or("none".to_owned(), ToString::to_string);
    let state = match row.review {
        ReviewState::Stale => ", stale",
        ReviewState::Pending => ", pending",
        ReviewState::Missing | ReviewState::Current => "",
    };
    let proof = match (row.proof_failed.as_slice(), row.proof_passed.len()) {
        ([], 0) => "none".to_owned(),
        ([], passed) => format!("{passed} of {}", ProofStep::value_variants().len()),
        (failed, _) => format!("FAILED {}", text::listed(failed, 2)),
    };
    let tools = row.tools.as_ref().map_or("never listed".to_owned(), |n| {
        let counts =
            [(n.allow, "allow"), (n.ask, "ask"), (n.deny, "deny"), (n.unreviewed, "unreviewed")];
        let counts = counts.iter().filter(|(n, _)| *n > 0).map(|(n, mode)| format!("{n} {mode}"));
        Some(text::listed(counts, usize::MAX))
            .filter(|all| !all.is_empty())
            .unwrap_or("none".into())
    });
    let review = format!("{date}{state}{}", if row.overdue { ", overdue" } else { "" });
    [row.name.to_string(), row.tier.to_string(), review, proof, tools, text::listed(&row.scopes, 3)]
}

fn tool_cells(row: &ToolRow) -> [String; 5] {
    let marks = row.marks.iter().map(|mark| match row.suggested_marks.contains(mark) {
        true => format!("{mark} (suggested)"),
        false => mark.to_string(),
    });
    let mode = match row.mode {
        None => "unreviewed".to_owned(),
        Some(mode) if !row.review_holds => format!("{mode} (stale review)"),
        Some(mode) if !row.listed => format!("{mode} (not in the last list)"),
        Some(mode) => mode.to_string(),
    };
    let marks = text::listed(marks, usize::MAX);
    [row.owner.to_string(), text::visible(&row.name).into(), row.risk.to_string(), mode, marks]
}

fn table<const N: usize>(
    out: &Console,
    noun: &str,
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    let rows: Vec<_> = std::iter::once(heading.map(str::to_owned)).chain(rows).collect();
    if rows.len() == 1 {
        return out.line(format!("No {noun} is known to match."));
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| measure_text_width(&row[column]));
        widths.filter(|width| *width <= MAX_COLUMN).max().unwrap_or_default()
    });
    for (index, row) in rows.iter().enumerate() {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        let line = cells.collect::<Vec<_>>().join("  ");
        out.styled(if index == 0 { BOLD } else { PLAIN }, line.trim_end());
    }
    out.line(format!("{}.", text::count(rows.len() - 1, noun)));
}

fn unknown(out: &Console, methods: &[MethodName], why: &str) {
    if !methods.is_empty() {
        out.line("");
        out.styled(BOLD, format!("Unknown for {} {why}:", text::count(methods.len(), "method")));
        out.wrapped(2, &[(PLAIN, &format!("  {}", text::listed(methods, usize::MAX)))]);
    }
}
