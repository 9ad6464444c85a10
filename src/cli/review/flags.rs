//! What a reviewer can say on the command line.

use std::fmt::Display;
use std::path::PathBuf;

use clap::ValueEnum;

use crate::cli::inputs;
use crate::model::{Capability, Condition, MethodKey, ProofStep, Slug};
use crate::review::{Choice, Input, Selector, Statement, ToolChoices, Trial};
use crate::text::quoted;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog review
  catalog review --all
  catalog review notes --reviewer Platform --actions 'Read and edit notes.' \\
    --evidence https://docs.example.com/mcp
  catalog review notes --risk 'list_*=read' --tool delete_note=ask --mark export_notes=billable
  catalog review notes --run-when 'update_note={ id = \"*\", status = [\"todo\", \"done\"] }'
  catalog review notes --deny-when 'manage_note={ method = [\"delete\"] }'
  catalog review notes --print-plan > notes.plan; catalog review notes --plan notes.plan")]
pub struct Args {
    /// The provider to review
    #[arg(group = "subject")]
    pub slug: Option<Slug>,
    /// Review every method that awaits it. --actions and --evidence fill only what a review lacks
    #[arg(long, group = "subject", conflicts_with_all = [
        "baseline", "edit", "plan", "print_plan", "proofs", "proof_failed", "renew",
    ])]
    pub all: bool,
    /// The method to review, if the provider has several
    #[arg(long, value_name = "KEY", requires = "slug")]
    pub method: Option<MethodKey>,
    /// Review each of the provider's methods
    #[arg(long, requires = "slug", conflicts_with = "method")]
    pub all_methods: bool,
    /// Accept what older reviews never recorded, and change nothing else: first observations that
    /// contradict nothing, and safety text
    #[arg(long)]
    pub baseline: bool,
    /// Who is reviewing [default: git's user.name]
    #[arg(long, value_name = "NAME", env = "CATALOG_REVIEWER", value_parser = inputs::words)]
    pub reviewer: Option<String>,
    #[command(flatten)]
    pub recording: Recording,
}

// The flags that apply only where a review is recorded.
#[derive(clap::Args)]
#[group(requires = "subject", conflicts_with = "baseline")]
pub struct Recording {
    /// Record only if what would be recorded still has this digest
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<String>,
    /// Record that you read the documentation again today, although nothing has changed
    #[arg(long)]
    renew: bool,
    /// Unfold every change, as when the output is not a terminal
    #[arg(long)]
    pub full: bool,

    /// What agents can do with this access
    #[arg(long, help_heading = STATEMENT, value_name = "TEXT", value_parser = inputs::words)]
    actions: Option<String>,
    /// A page of the provider's that you read; repeat for more
    #[arg(long, help_heading = STATEMENT, value_name = "URL", value_parser = inputs::link)]
    evidence: Vec<String>,
    /// What that evidence does not show
    #[arg(long, help_heading = STATEMENT, value_name = "TEXT", value_parser = inputs::prose)]
    evidence_limit: Option<String>,
    /// Why OAuth without scopes is acceptable
    #[arg(long, help_heading = STATEMENT, value_name = "TEXT", value_parser = inputs::words)]
    reason: Option<String>,
    /// [default: write with explicit scopes, else provider-controlled]
    #[arg(long, help_heading = STATEMENT)]
    capability: Option<Capability>,
    /// What a key permits [default: assume everything]
    #[arg(long, help_heading = STATEMENT, value_name = "TEXT", value_parser = inputs::words)]
    key_permissions: Option<String>,
    /// A step of live proof that you ran: connect, list-tools, allowed-read, governed-write,
    /// denied-call, revoke or audit
    #[arg(long = "proof", help_heading = STATEMENT, value_name = "STEP=NOTE", value_parser = proof)]
    proofs: Vec<(ProofStep, String)>,
    /// A step of live proof that failed. `check` fails until the step is recorded with --proof
    #[arg(long, help_heading = STATEMENT, value_name = "STEP=NOTE", value_parser = proof)]
    proof_failed: Vec<(ProofStep, String)>,

    /// Open the plan of decisions in $EDITOR at once, even if nothing awaits review
    #[arg(long, help_heading = TOOLS, conflicts_with_all = ["plan", "print_plan", "expect"])]
    pub edit: bool,
    /// Take decisions from a plan, as the editor saves it
    #[arg(long, help_heading = TOOLS, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// Print the plan, and record nothing
    #[arg(long, help_heading = TOOLS, conflicts_with_all = ["expect", "yes", "full"])]
    pub print_plan: bool,
    /// Set a mode: allow, ask or deny. To reject a tool, deny it
    #[arg(long = "tool", help_heading = TOOLS, value_name = "NAME=MODE", value_parser = word(Choice::Mode))]
    modes: Vec<(Selector, Choice)>,
    /// Set a class: read, write or destructive
    #[arg(long = "risk", help_heading = TOOLS, value_name = "NAME=CLASS", value_parser = word(Choice::Risk))]
    risks: Vec<(Selector, Choice)>,
    /// Add a mark: billable, decision, privileged, money, outbound or executes
    #[arg(long = "mark", help_heading = TOOLS, value_name = "NAME=MARK", value_parser = word(Choice::Mark))]
    marks: Vec<(Selector, Choice)>,
    /// Remove a mark, recorded or suggested
    #[arg(long = "unmark", help_heading = TOOLS, value_name = "NAME=MARK", value_parser = word(Choice::Unmark))]
    unmarks: Vec<(Selector, Choice)>,
    /// Let matching calls of an `ask` tool run at once; `NAME=never` removes the conditions
    #[arg(long, help_heading = TOOLS, value_name = "NAME=TABLE", value_parser = condition(Choice::RunWhen))]
    run_when: Vec<(Selector, Choice)>,
    /// Refuse the matching calls of a tool; `NAME=never` removes the conditions
    #[arg(long, help_heading = TOOLS, value_name = "NAME=TABLE", value_parser = condition(Choice::DenyWhen))]
    deny_when: Vec<(Selector, Choice)>,
    /// Whether the gate passes the server's reviewed instructions on to agents
    #[arg(long, help_heading = TOOLS, value_name = "MODE", value_parser = ["allow", "deny"])]
    instructions: Option<String>,
    /// Forget the reviewed tools that the server no longer lists
    #[arg(long, help_heading = TOOLS)]
    prune: bool,
}

const STATEMENT: &str = "The statement";
const TOOLS: &str = "Tools";

impl Recording {
    pub(super) fn input(&self, reviewer: Option<String>) -> Input {
        let statement = Statement {
            actions: self.actions.clone(),
            evidence: self.evidence.clone(),
            evidence_limit: self.evidence_limit.clone(),
            reason: self.reason.clone(),
            capability: self.capability,
            key_permissions: self.key_permissions.clone(),
        };
        let Self { modes, risks, marks, unmarks, run_when, deny_when, prune, renew, .. } = self;
        let choices =
            [modes, risks, marks, unmarks, run_when, deny_when].map(Vec::as_slice).concat();
        // Failures come last, so that a step which is given both ways has failed.
        let runs = [(&self.proofs, false), (&self.proof_failed, true)];
        let proofs = runs.into_iter().flat_map(|(steps, failed)| {
            steps.iter().cloned().map(move |(step, note)| Trial { step, note, failed })
        });
        Input {
            reviewer,
            statement,
            choices: ToolChoices(choices),
            deny_instructions: self.instructions.as_ref().map(|mode| mode == "deny"),
            prune: *prune,
            proofs: proofs.collect(),
            renew: *renew,
        }
    }
}

type Parsed = Result<(Selector, Choice), String>;

/// `NAME=VALUE`, where the value is one of a few words. A tool's name may itself hold `=`.
fn word<T: ValueEnum + Display>(choice: fn(T) -> Choice) -> impl Fn(&str) -> Parsed + Clone {
    move |text| {
        let (name, word) = text.rsplit_once('=').unwrap_or_default();
        let wrong = |_| format!("expected a name, `=`, and one of {}", quoted(T::value_variants()));
        Ok((Selector::typed(name), choice(T::from_str(word, true).map_err(wrong)?)))
    }
}

fn condition(choice: fn(Option<Condition>) -> Choice) -> impl Fn(&str) -> Parsed + Clone {
    move |text| {
        let text = inputs::words(text)?;
        if let Some(name) = text.strip_suffix("=never") {
            return Ok((Selector::typed(name), choice(None)));
        }
        let (name, table) = match text.split_once("={") {
            Some((name, rest)) => (name.to_owned(), format!("{{{rest}")),
            None => inputs::pair(&text)?,
        };
        Ok((Selector::typed(&name), choice(Some(table.parse()?))))
    }
}

fn proof(text: &str) -> Result<(ProofStep, String), String> {
    let (step, note) = inputs::pair(text)?;
    let unknown = |_| format!("the step is one of {}", quoted(ProofStep::value_variants()));
    Ok((ProofStep::from_str(&step, true).map_err(unknown)?, inputs::words(&note)?))
}
