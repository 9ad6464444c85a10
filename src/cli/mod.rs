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

// Only the flags of the command that is run are set up.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Start an empty catalog in the working directory
    Init(init::Args),
    /// Say what a server needs: how to sign in, which scopes, which tools
    Probe(probe::Args),
    /// Probe a server, and draft a provider for it
    ///
    /// It records what it saw as evidence, and never reviews. With CATALOG_TOKEN it also lists the
    /// tools that need a credential.
    Ingest(ingest::Args),
    /// Observe the servers again, and record what changed
    ///
    /// A change does not fail this command, but may fail `check`. An outage records nothing, and
    /// exits 3. An endpoint that is gone, or a credential that is refused, exits 1.
    Refresh(refresh::Args),
    /// Pin a newer release of a local server, and list its tools for one review
    ///
    /// The new code is unreviewed, so it gets a placeholder for each key, and none of the variables
    /// that the provider file passes on. Until the review, the gate does not serve the method.
    Upgrade(upgrade::Args),
    /// Show what changed since the last review, then record a review of exactly that
    ///
    /// With no slug, list what awaits review. A first review needs --actions and --evidence; later
    /// ones keep what is not given again. In tool names, `*` matches anything, and `\*` is a star.
    Review(review::Args),
    /// Render the definitions, registries, tool policies and pages under generated/
    Generate(generate::Args),
    /// Check that every provider is valid and reviewed, and that the generated files are current
    ///
    /// Plain `check` reads only the catalog: no network and no clock, so it cannot fail overnight.
    Check(check::Args),
    /// Accept a finding for now, and record why
    ///
    /// An exemption matches one finding's values, so a new or different violation still fails.
    /// Unreviewed access cannot be exempted.
    Exempt(exempt::Args),
    /// Say what agents can newly do, compared with a git revision, with the most dangerous change
    /// first
    Diff(diff::Args),
    /// Copy the providers of another catalog into this one
    ///
    /// Nothing is overwritten, and whatever disagrees is kept as it is, for `check` to report. From
    /// a registry, remote servers become unreviewed drafts; no server is contacted.
    Import(import::Args),
    /// Write the files that Paperclip, an agent client or an MCP registry reads
    ///
    /// It refuses while `check` finds any error other than failed live proof. With no DIR, it uses
    /// the `export` settings in catalog.toml.
    Export(export::Args),
    /// Find the configs of agent clients, and compare each server in them with the catalog
    ///
    /// A server is gated, direct (reviewed, and not behind the gate), differs or unknown. The last
    /// two exit 1, as does a config that cannot be read. Nothing is run or contacted.
    Scan(scan::Args),
    /// List the methods, or the tools, that match every filter
    ///
    /// A filter that is given several values matches any of them. Methods whose tools were never
    /// listed are named apart, since they may match too.
    List(list::Args),
    /// Say which provider a URL belongs to
    ///
    /// It exits 1 if the URL belongs to no provider.
    Lookup(lookup::Args),
    /// Suggest a risk class for each tool of a saved `tools/list`
    Classify(classify::Args),
    /// Check a logo, or add one to the catalog
    Brand(brand::Args),
    /// Write static pages for reviewers: a gallery, a review queue and a page for each provider
    ///
    /// The pages work from disk with no network, and show what `check` finds. In a folder that is
    /// used again, only the site's own files are replaced or deleted.
    Site(site::Args),
    /// Sign in to a reviewed method, so that its tools can be listed and called
    ///
    /// It requests exactly the reviewed scopes, from the reviewed issuer. For a key method it
    /// stores the key from CATALOG_TOKEN, or asks for it.
    Login(login::Args),
    /// Remove stored tokens and keys, and have their issuers revoke the tokens
    ///
    /// It needs no catalog. A key, or a token whose issuer revokes none, keeps working until you
    /// revoke it on the vendor's site.
    Logout(logout::Args),
    /// Serve reviewed tools over stdio or HTTP, and enforce the review on every call
    ///
    /// With `--format json`, it writes each decision and each refused sign-in to standard error, as
    /// one line of JSON.
    Gate(gate::Args),
    /// Decide the calls that a gate holds, and read its audit log
    Approvals(approvals::Args),
    /// Explain a finding's code, or list them all
    Explain(explain::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  catalog completions zsh > ~/.zfunc/_catalog")]
    Completions { shell: clap_complete::Shell },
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
    let mut grammar = Cli::command();
    grammar.build();
    grammar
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
