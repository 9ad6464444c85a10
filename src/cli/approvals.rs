use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::console::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use super::context::variable;
use super::{Console, Context, Exit};
use crate::gate::state::{Approval, Decision, Entry, Outcome, Ruling, State, Status, Summary};
use crate::{json, text};

/// Decide the calls that a gate holds, and read its audit log
#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog approvals list
  catalog approvals approve 3f9c2a71b0de
  catalog approvals log --summary")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the calls that are pending, or approved and not yet run
    List {
        /// Also list those that are spent, denied or expired
        #[arg(long)]
        all: bool,
    },
    /// Show one call with its exact arguments
    Show { id: String },
    /// Let one call run once, when the agent repeats it
    Approve { id: String },
    /// Refuse a call, or take back an approval that is not yet spent
    Deny { id: String },
    /// Print the latest decisions
    Log {
        /// Count decisions, blocked changes and the time to decide instead
        #[arg(long)]
        summary: bool,
        /// How many entries to print
        #[arg(long, value_name = "N", default_value_t = 1_000, conflicts_with = "summary")]
        limit: u32,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (state, out) = (State::open(&context.state_folder()?)?, &context.out);
        match self.action {
            Action::List { all } => list(out, &state.approvals(all)?),
            Action::Show { id } => {
                let approval = state.approval(&id)?;
                show(out, &approval);
                out.json(|| json!({"approval": to_json(&approval)}));
            }
            Action::Approve { id } => {
                let approval = state.approval(&id)?;
                ensure!(
                    approval.status == Status::Pending,
                    "`{id}` is already {}",
                    approval.status
                );
                show(out, &approval);
                out.confirm("Let this call run once?")?;
                decide(out, &state, &id, Ruling::Approve)?;
                out.line("Approved. It runs when the agent repeats the call.");
            }
            Action::Deny { id } => {
                decide(out, &state, &id, Ruling::Deny)?;
                out.line(format!("Denied {id}."));
            }
            Action::Log { summary, limit } => {
                state.expire()?;
                match summary {
                    true => summarize(out, &state.summary()?),
                    false => log(out, &state.entries(limit)?, limit),
                }
            }
        }
        Ok(Exit::Fine)
    }
}

fn decide(out: &Console, state: &State, id: &str, ruling: Ruling) -> Result<()> {
    let account = variable("USER").or_else(|| variable("USERNAME"));
    state.decide(id, ruling, account.as_deref().unwrap_or("an unknown account"))?;
    let approval = state.approval(id)?;
    out.json(|| json!({"approval": to_json(&approval)}));
    Ok(())
}

fn to_json(approval: &Approval) -> Value {
    let subject = &approval.subject;
    json!({
        "id": approval.id,
        "tool": subject.tool,
        "arguments": approval.arguments(),
        "status": approval.status,
        "user": subject.user,
        "provider": subject.provider,
        "method": subject.method,
        "endpoint": approval.endpoint,
        "fingerprint": subject.fingerprint,
        "created": approval.created,
        "expires": approval.expires,
    })
}

fn list(out: &Console, approvals: &[Approval]) {
    out.json(|| json!({"approvals": approvals.iter().map(to_json).collect::<Vec<_>>()}));
    for Approval { id, status, subject, .. } in approvals {
        let style = match status {
            Status::Pending => YELLOW,
            Status::Approved => GREEN,
            _ => DIM,
        };
        out.spans(&[
            (BOLD, id),
            (style, &format!("  {status:8}")),
            (PLAIN, &format!("  {}  {}  {}  ", subject.user, subject.provider, subject.tool)),
            (DIM, &text::shorten(&json!(subject.arguments).to_string(), 60)),
        ]);
    }
    out.line(match approvals.iter().any(|approval| approval.status == Status::Pending) {
        true => "Next: `catalog approvals approve ID`, which shows the whole call, or `deny ID`.",
        false => "No call awaits a decision.",
    });
}

fn show(out: &Console, approval: &Approval) {
    let Approval { id, status, subject, endpoint, created, expires, .. } = approval;
    out.styled(BOLD, format!("{id}: {status}"));
    let facts = [
        ("tool", subject.tool.clone()),
        ("method", format!("{}/{}", subject.provider, subject.method)),
        ("endpoint", endpoint.clone()),
        ("user", subject.user.clone()),
        ("held", format!("{created:.0}")),
        ("expires", format!("{expires:.0}")),
    ];
    for (name, value) in facts {
        out.spans(&[(DIM, &format!("  {name:9}")), (PLAIN, &value)]);
    }
    let (title, arguments) = match &approval.payload {
        Some(payload) => ("exact arguments", payload.pretty()),
        None => {
            ("arguments, as the log has them", json::inert(&json::pretty(approval.arguments())))
        }
    };
    out.styled(DIM, format!("  {title}"));
    for line in arguments.lines() {
        out.line(format!("    {line}"));
    }
}

fn log(out: &Console, entries: &[Entry], limit: u32) {
    out.json(|| json!({"entries": entries}));
    for Entry { time, subject, approval, decision, reason, outcome } in entries {
        let style = match (decision, outcome) {
            (_, Outcome::Unknown) | (Decision::Blocked | Decision::Withheld, _) => RED,
            (_, Outcome::Ok) => GREEN,
            _ => YELLOW,
        };
        let approval = approval.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        let arguments = subject.arguments.as_ref().map(|a| format!("  {a}")).unwrap_or_default();
        out.spans(&[
            (DIM, &format!("{time:.0}")),
            (style, &format!("  {decision:9}  {outcome:7}")),
            (PLAIN, &format!("  {}  {}  ", subject.user, subject.provider)),
            (BOLD, &subject.tool),
            (PLAIN, &format!(": {reason}{approval}")),
            (DIM, &arguments),
        ]);
    }
    if entries.is_empty() {
        out.line("The log is empty.");
    } else if entries.len() == limit as usize {
        out.note(format!("These are the last {limit} entries; `--limit` prints more."));
    }
}

fn summarize(out: &Console, summary: &Summary) {
    fn tally<T: std::fmt::Display>(counts: &std::collections::BTreeMap<T, u32>) -> String {
        let counts = counts.iter().map(|(word, count)| format!("{count} {word}"));
        Some(text::listed(counts, usize::MAX)).filter(|t| !t.is_empty()).unwrap_or("none".into())
    }

    out.json(|| json!({"summary": summary}));
    let blocked_calls = summary.decisions.get(&Decision::Blocked).copied().unwrap_or_default();
    let changes = format!(
        "{} withheld, {} to them blocked",
        text::count(summary.blocked_changes as usize, "new or changed definition"),
        text::count(blocked_calls as usize, "call"),
    );
    let waits = match (summary.median_seconds_to_decide, summary.longest_seconds_to_decide) {
        (Some(median), Some(longest)) => format!(
            "median {median:.1} s, longest {longest:.1} s, over {}",
            text::count(summary.decided, "decision")
        ),
        _ => "nothing was decided yet".to_owned(),
    };
    let facts = [
        ("Decisions", tally(&summary.decisions)),
        ("Outcomes", tally(&summary.outcomes)),
        ("Blocked changes", changes),
        ("Time to decide", waits),
    ];
    for (name, value) in facts {
        out.spans(&[(BOLD, &format!("{name:17}")), (PLAIN, &value)]);
    }
}
