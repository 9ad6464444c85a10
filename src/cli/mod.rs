//! The command line, one file a command. Only this layer knows the clock and the environment.

mod approvals;
mod brand;
mod changes;
mod check;
mod classify;
mod console;
mod context;
mod diff;
mod documents;
mod exempt;
mod explain;
mod export;
mod gate;
mod generate;
mod import;
mod ingest;
mod init;
mod inputs;
mod list;
mod login;
mod logout;
mod lookup;
mod probe;
mod refresh;
mod review;
mod scan;
mod site;
mod upgrade;
mod watching;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use console::{Console, Format};
use context::{Context, Globals};
use documents::Document;

/// Keep a reviewed catalog of MCP providers, and fail CI when it drifts.
#[derive(Parser)]
#[command(name = "catalog", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 fine, 1 errors found, 2 could not run, 3 a server could not be reached."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Probe(probe::Args),
    Ingest(ingest::Args),
    Refresh(refresh::Args),
    Upgrade(upgrade::Args),
    Review(review::Args),
    Generate(generate::Args),
    Check(check::Args),
    Exempt(exempt::Args),
    Diff(diff::Args),
    Import(import::Args),
    Export(export::Args),
    Scan(scan::Args),
    List(list::Args),
    Lookup(lookup::Args),
    Classify(classify::Args),
    Brand(brand::Args),
    Site(site::Args),
    Login(login::Args),
    Logout(logout::Args),
    Gate(gate::Args),
    Approvals(approvals::Args),
    Explain(explain::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  catalog completions zsh > ~/.zfunc/_catalog")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, context: &Context) -> Result<Exit> {
        let format = context.out.format;
        let supported = match format {
            Format::Human | Format::Json => true,
            Format::Sarif | Format::Github => matches!(self, Self::Check(_) | Self::Scan(_)),
            Format::Markdown => matches!(self, Self::Diff(_) | Self::Explain(_)),
        };
        ensure!(supported, "this command has no `--format {format}`; use `human` or `json`");
        match self {
            Self::Init(args) => args.run(context),
            Self::Probe(args) => args.run(context),
            Self::Ingest(args) => args.run(context),
            Self::Refresh(args) => args.run(context),
            Self::Upgrade(args) => args.run(context),
            Self::Review(args) => args.run(context),
            Self::Generate(args) => args.run(context),
            Self::Check(args) => args.run(context),
            Self::Exempt(args) => args.run(context),
            Self::Diff(args) => args.run(context),
            Self::Import(args) => args.run(context),
            Self::Export(args) => args.run(context),
            Self::Scan(args) => args.run(context),
            Self::List(args) => args.run(context),
            Self::Lookup(args) => args.run(context),
            Self::Classify(args) => args.run(context),
            Self::Brand(args) => args.run(context),
            Self::Site(args) => args.run(context),
            Self::Login(args) => args.run(context),
            Self::Logout(args) => args.run(context),
            Self::Gate(args) => args.run(context),
            Self::Approvals(args) => args.run(context),
            Self::Explain(args) => args.run(context),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar(), "catalog", &mut script);
                let script = String::from_utf8(script)?;
                context.out.json(|| Document::Completions { script: &script });
                context.out.verbatim(&script);
                Ok(Exit::Fine)
            }
        }
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Fine = 0,
    Findings = 1,
    CouldNotRun = 2,
    Inconclusive = 3,
}

impl Exit {
    fn failing_if(failed: bool) -> Self {
        if failed { Self::Findings } else { Self::Fine }
    }

    /// An error that ends the command with this status. Any other error ends it with 2.
    fn because(self, message: impl Into<String>) -> anyhow::Error {
        Stop(self, message.into()).into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Stop(Exit, String);

/// The commands, with their flags and examples.
pub fn grammar() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return ExitCode::from(console::usage(&error)),
    };
    let context = Context::new(cli.globals);
    let outcome = cli.command.run(&context).and_then(|exit| context.out.flush().map(|()| exit));
    let exit = outcome.unwrap_or_else(|error| {
        context.out.error(&error);
        error.downcast_ref::<Stop>().map_or(Exit::CouldNotRun, |stop| stop.0)
    });
    ExitCode::from(exit as u8)
}
