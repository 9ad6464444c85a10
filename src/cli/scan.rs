use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::ValueEnum;

use super::console::{BOLD, GREEN, PLAIN, RED, YELLOW};
use super::{Console, Context, Exit, Format};
use crate::finding::{Code, Finding, github, sarif};
use crate::scan::{Configs, Scan, Status};
use crate::{git, json, text};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  catalog scan ..\n  catalog scan ~ --format json")]
pub struct Args {
    /// A repository, a home folder or one config
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (catalog, out) = (context.store()?.open(), &context.out);
        for path in &self.paths {
            path.metadata().with_context(|| format!("cannot scan {}", path.display()))?;
        }
        let configs = Configs::read(&self.paths);
        context.intact(catalog.load_where(|entry| {
            configs.compare(&catalog, entry);
            entry.is_masked
        }))?;
        let mut scan = configs.finish();
        // A team that wants the gate everywhere can raise this level.
        for finding in scan.findings.iter_mut().filter(|f| f.code == Code::ServerUngated) {
            finding.level = catalog.config.level(finding.code).unwrap_or(finding.level);
        }
        let from_root = || scan.findings.iter().map(in_repository).collect::<Vec<_>>();
        match out.format {
            Format::Json => out.json(|| &scan),
            Format::Sarif => {
                out.verbatim(&json::inert(&json::pretty(&sarif::render(&from_root(), &[], ""))))
            }
            Format::Github => out.verbatim(&github::render(&from_root(), &[], "")),
            Format::Human | Format::Markdown => show(out, &scan),
        }
        Ok(Exit::failing_if(scan.findings.iter().any(Finding::fails)))
    }
}

/// The finding with its file as code scanning names it.
fn in_repository(finding: &Finding) -> Finding {
    let file = git::resolved(Path::new(finding.file.as_deref().unwrap_or_default()));
    let place = git::Place::of(file.parent().unwrap_or(&file));
    match file.file_name().filter(|_| place.root.join(".git").exists()) {
        Some(name) => finding.clone().file(place.prefix + &name.to_string_lossy()),
        None => finding.clone(),
    }
}

fn show(out: &Console, scan: &Scan) {
    for servers in scan.servers.chunk_by(|a, b| a.file == b.file) {
        out.styled(BOLD, &servers[0].file);
        for server in servers {
            let colour = match server.status {
                Status::Gated => GREEN,
                Status::Direct => YELLOW,
                Status::Differs | Status::Unknown => RED,
            };
            let method = server.provider.as_ref().zip(server.method.as_ref());
            let method = method.map(|(slug, key)| format!(" ({slug}/{key})")).unwrap_or_default();
            let status = format!("  {:<9}", server.status);
            out.spans(&[(colour, &status), (PLAIN, &server.name), (PLAIN, &method)]);
            let fix = server.fix.iter().map(|fix| format!("help: {fix}"));
            for line in server.reasons.iter().cloned().chain(fix) {
                out.line(format!("{:11}{line}", ""));
            }
        }
        out.line("");
    }
    let unread = scan.findings.iter().filter(|finding| finding.code == Code::ConfigUnreadable);
    out.findings(&unread.cloned().collect::<Vec<_>>());
    let count = |status| scan.servers.iter().filter(|server| server.status == status).count();
    let counts = Status::value_variants().iter().map(|&it| format!("{} {it}", count(it)));
    let configs = text::count(scan.files.len(), "config");
    out.line(format!("Read {configs}: {}.", text::listed(counts, 4)));
}
