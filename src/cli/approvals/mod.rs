mod log;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::console::{BOLD, DIM, GREEN, PLAIN, YELLOW};
use super::context::variable;
use super::{Console, Context, Exit};
use crate::gate::state::{Approval, Approver, Ruling, Selection, State, Status};
use crate::json::Raw;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog approvals list
  catalog approvals approve 3f9c2a71b0de
  catalog approvals log --summary
  catalog approvals export --provider linear --since 2027-01-01")]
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
        /// Count decisions, withheld changes and the time to decide instead
        #[arg(long)]
        summary: bool,
        /// How many entries to print
        #[arg(long, value_name = "N", default_value_t = 1_000, conflicts_with = "summary")]
        limit: u32,
        #[command(flatten)]
        filters: log::Filters,
    },
    /// Write the whole audit log to standard output, as one line of JSON for each entry
    Export {
        #[command(flatten)]
        filters: log::Filters,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (state, out) = (State::open(&context.state_folder()?)?, &context.out);
        match self.action {
            Action::List { all: true } => list(out, &state.approvals(Selection::All)?),
            Action::List { all: false } => list(out, &state.approvals(Selection::Open)?),
            Action::Show { id } => {
                let approval = state.approval(&id)?;
                show(out, &approval);
                out.json(|| Report::Approval(Call::of(&approval)));
            }
            Action::Approve { id } => {
                let approval = state.approval(&id)?;
                let status = approval.status;
                ensure!(status == Status::Pending, "`{id}` is already {status}");
                show(out, &approval);
                out.confirm("Let this call run once?")?;
                decide(out, &state, &id, Ruling::Approve)?;
                out.line("Approved. It runs when the agent repeats the call.");
            }
            Action::Deny { id } => {
                decide(out, &state, &id, Ruling::Deny)?;
                out.line(format!("Denied {id}."));
            }
            Action::Log { summary, limit, filters } => {
                state.expire()?;
                match summary {
                    true => log::summarize(out, &state.summary(&filters.into())?),
                    false => log::latest(out, &state, &filters.into(), limit)?,
                }
            }
            Action::Export { filters } => {
                state.expire()?;
                log::export(&state, &filters.into())?;
            }
        }
        Ok(Exit::Fine)
    }
}

fn decide(out: &Console, state: &State, id: &str, ruling: Ruling) -> Result<()> {
    let account = variable("USER").or_else(|| variable("USERNAME"));
    let approver = Approver::AtShell(account.unwrap_or_else(|| "an unknown account".to_owned()));
    let approval = state.decide(id, ruling, &approver)?;
    out.json(|| Report::Approval(Call::of(&approval)));
    Ok(())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Report<'a> {
    Approval(Call<'a>),
    Approvals(Vec<Call<'a>>),
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    tool: &'a str,
    arguments: Raw,
    status: Status,
    user: &'a str,
    provider: &'a str,
    method: &'a str,
    endpoint: &'a str,
    fingerprint: Option<&'a str>,
    created: Timestamp,
    expires: Timestamp,
}

impl<'a> Call<'a> {
    fn of(approval: &'a Approval) -> Self {
        let subject = &approval.subject;
        Self {
            id: &approval.id,
            tool: &subject.tool,
            arguments: approval.arguments(),
            status: approval.status,
            user: &subject.user,
            provider: &subject.provider,
            method: &subject.method,
            endpoint: &approval.endpoint,
            fingerprint: subject.fingerprint.as_deref(),
            created: approval.created,
            expires: approval.expires,
        }
    }
}

fn list(out: &Console, approvals: &[Approval]) {
    out.json(|| Report::Approvals(approvals.iter().map(Call::of).collect()));
    for approval @ Approval { id, status, subject, .. } in approvals {
        let style = match status {
            Status::Pending => YELLOW,
            Status::Approved => GREEN,
            _ => DIM,
        };
        out.spans(&[
            (BOLD, id),
            (style, &format!("  {status:8}")),
            (PLAIN, &format!("  {}  {}  {}  ", subject.user, subject.provider, subject.tool)),
            (DIM, &approval.outline(60)),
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
    let title =
        if approval.is_open() { "exact arguments" } else { "arguments, as the log has them" };
    out.styled(DIM, format!("  {title}"));
    for line in approval.pretty_arguments().lines() {
        out.line(format!("    {line}"));
    }
}
