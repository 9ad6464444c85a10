//! Prints the audit log. Entries go out as they are read, so a log of any size fits in memory.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::Serialize;

use crate::cli::console::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::cli::{Console, Format};
use crate::gate::state::{Decision, Entry, Filter, Outcome, State, Summary};
use crate::model::Slug;
use crate::{json, text};

/// How many lines are gathered for one write.
const LINES_AT_ONCE: usize = 1_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only what this user called, approved or denied
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only this provider's entries
    #[arg(long, value_name = "SLUG")]
    provider: Option<Slug>,
    /// Only this tool's entries
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only the entries with this decision
    #[arg(long)]
    decision: Option<Decision>,
    /// Only the entries with this outcome
    #[arg(long)]
    outcome: Option<Outcome>,
    /// Only from this day in UTC, or from a moment such as 2027-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only before this day or moment
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = |_| Offset::UTC.to_timestamp(text.parse()?);
    text.parse()
        .or_else(in_utc)
        .map_err(|_| "give a day such as 2027-01-31, or a moment such as 2027-01-31T09:00:00Z")
}

impl From<Filters> for Filter {
    fn from(Filters { user, provider, tool, decision, outcome, since, until }: Filters) -> Self {
        let provider = provider.map(|slug| slug.to_string());
        Self { user, provider, tool, decision, outcome, since, until }
    }
}

pub fn latest(out: &Console, state: &State, filter: &Filter, limit: u32) -> Result<()> {
    let mut count = 0;
    if out.format == Format::Json {
        streamed(|stream| {
            write!(stream, "{{\n  \"version\": 1,\n  \"entries\": [")?;
            state.each_entry(filter, Some(limit), |entry| {
                count += 1;
                let comma = if count > 1 { "," } else { "" };
                Ok(write!(stream, "{comma}\n    {}", one_line(&entry)?)?)
            })?;
            Ok(writeln!(stream, "\n  ]\n}}")?)
        })?;
    } else {
        state.each_entry(filter, Some(limit), |entry| {
            print(out, &entry);
            count += 1;
            if count % LINES_AT_ONCE == 0 { out.flush() } else { Ok(()) }
        })?;
    }
    if count == 0 {
        out.line("The log has no such entry.");
    } else if count == limit as usize {
        out.note(format!("These are the last {limit} entries; `--limit` prints more."));
    }
    Ok(())
}

pub fn export(state: &State, filter: &Filter) -> Result<()> {
    streamed(|stream| {
        state.each_entry(filter, None, |entry| Ok(writeln!(stream, "{}", one_line(&entry)?)?))
    })
}

fn one_line(entry: &Entry) -> Result<String> {
    Ok(json::inert(&serde_json::to_string(entry)?))
}

/// A reader that has stopped listening, as `head` does, ends the output and is no failure.
fn streamed(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut stream = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let is_hang_up = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match write(&mut stream).and_then(|()| Ok(stream.flush()?)) {
        Err(error) if error.downcast_ref().is_some_and(is_hang_up) => Ok(()),
        written => written,
    }
}

/// In the manual and on screen, only a vendor is "blocked".
fn in_words(decision: &Decision) -> String {
    if *decision == Decision::Stopped { "stopped".to_owned() } else { decision.to_string() }
}

fn print(out: &Console, entry: &Entry) {
    let Entry { time, subject, approval, decision, reason, outcome, .. } = entry;
    let style = match (decision, outcome) {
        (_, Outcome::Unknown) | (Decision::Stopped | Decision::Withheld, _) => RED,
        (_, Outcome::Ok) => GREEN,
        _ => YELLOW,
    };
    let approval = approval.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
    let arguments = subject.arguments.as_ref().map(|a| format!("  {a}")).unwrap_or_default();
    out.spans(&[
        (DIM, &format!("{time:.0}")),
        (style, &format!("  {:9}  {outcome:7}", in_words(decision))),
        (PLAIN, &format!("  {}  {}  ", subject.user, subject.provider)),
        (BOLD, &subject.tool),
        (PLAIN, &format!(": {reason}{approval}")),
        (DIM, &arguments),
    ]);
}

#[derive(Serialize)]
struct Summarized<'a> {
    summary: &'a Summary,
}

pub fn summarize(out: &Console, summary: &Summary) {
    fn tally<T>(counts: &std::collections::BTreeMap<T, u32>, word: fn(&T) -> String) -> String {
        let counts = counts.iter().map(|(what, count)| format!("{count} {}", word(what)));
        Some(text::listed(counts, usize::MAX)).filter(|t| !t.is_empty()).unwrap_or("none".into())
    }

    out.json(|| Summarized { summary });
    let stopped_calls = summary.decisions.get(&Decision::Stopped).copied().unwrap_or_default();
    let changes = format!(
        "{} withheld, {} to them stopped",
        text::count(summary.withheld_changes as usize, "new or changed definition"),
        text::count(stopped_calls as usize, "call"),
    );
    let waits = match (summary.median_seconds_to_decide, summary.longest_seconds_to_decide) {
        (Some(median), Some(longest)) => format!(
            "median {median:.1} s, longest {longest:.1} s, over {}",
            text::count(summary.decided, "decision")
        ),
        _ => "nothing was decided yet".to_owned(),
    };
    let facts = [
        ("Decisions", tally(&summary.decisions, in_words)),
        ("Outcomes", tally(&summary.outcomes, Outcome::to_string)),
        ("Withheld changes", changes),
        ("Time to decide", waits),
    ];
    for (name, value) in facts {
        out.spans(&[(BOLD, &format!("{name:17}")), (PLAIN, &value)]);
    }
}
