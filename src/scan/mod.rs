//! Holds the configs of agent clients against the catalog. It only reads files.

mod files;
mod gated;
mod likeness;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use crate::access::Access;
use crate::finding::{self, Code, Finding, Level};
use crate::model::{MethodKey, Slug, words};
use crate::review::{MethodStatus, Use};
use crate::sources::pasted::{self, Configured, Endpoint};
use crate::store::{self, Catalog, MethodEntry};
pub use gated::Gate;
use likeness::Likeness;

/// Claude Code keeps a history in the same file as a user's servers.
const MAX_BYTES: usize = 64 << 20;

words!(Status { Gated = "gated", Direct = "direct", Differs = "differs", Unknown = "unknown" });

#[derive(Default, Serialize)]
pub struct Scan {
    /// The configs that were read.
    pub files: Vec<String>,
    pub servers: Vec<Server>,
    pub findings: Vec<Finding>,
}

/// One entry of a config. It has none of the entry's values, since any may be a secret.
#[derive(Serialize)]
pub struct Server {
    pub file: String,
    pub line: Option<usize>,
    pub name: String,
    pub provider: Option<Slug>,
    pub method: Option<MethodKey>,
    pub status: Status,
    /// How it differs from the catalog, or why it is unknown.
    pub reasons: Vec<String>,
    pub fix: Option<String>,
}

/// What the catalog says of one entry.
struct Verdict<'a> {
    status: Status,
    method: Option<MethodEntry<'a>>,
    reasons: Vec<String>,
    /// The command that mends it, where that is not an export or an ingest.
    fix: Option<String>,
}

impl<'a> Verdict<'a> {
    fn unknown(why: String) -> Self {
        Self { status: Status::Unknown, method: None, reasons: vec![why], fix: None }
    }

    /// `status`, unless there are `differences`, or the catalog does not let the method be served.
    fn of(
        method: MethodEntry<'a>,
        status: Status,
        differences: Vec<String>,
        features: &[String],
    ) -> Self {
        let mut verdict = Self { status, method: Some(method), reasons: differences, fix: None };
        if let Err(refused) = MethodStatus::of(method).admit(Use::Serve { features }) {
            verdict.reasons.push(format!("{method} is {}", refused.ground));
            let review = method.command("review");
            verdict.fix = Some(format!("remove the entry, or settle {method} with `{review}`"));
        }
        if !verdict.reasons.is_empty() {
            verdict.status = Status::Differs;
        }
        verdict
    }
}

/// Reads each config that is at or below `paths`. A file that is named is read whatever its name.
pub fn scan(catalog: &Catalog, paths: &[PathBuf]) -> Scan {
    let methods = catalog.entries.iter().flat_map(|entry| entry.tool_methods());
    let known = Known {
        catalog,
        methods: methods.filter_map(|m| Some((m, Access::of(m).ok()?))).collect(),
    };
    let (found, mut scan) = (files::find(paths), Scan::default());
    for (folder, error) in found.unreadable {
        let finding = unreadable(&folder, &format!("the folder cannot be searched: {error}"));
        scan.findings.push(Finding { level: Level::Warning, ..finding });
    }
    let read: Vec<_> = found.files.par_iter().map(|file| known.servers_in(file)).collect();
    for (file, servers) in found.files.iter().zip(read) {
        match servers {
            Ok(servers) => {
                scan.files.push(shown(file));
                scan.servers.extend(servers);
            }
            Err(why) => scan.findings.push(unreadable(file, &format!("it cannot be read: {why}"))),
        }
    }
    scan.findings.extend(scan.servers.iter().filter_map(Server::finding));
    finding::sort(&mut scan.findings);
    scan
}

fn unreadable(path: &Path, why: &str) -> Finding {
    Finding::new(Code::ConfigUnreadable, why).file(shown(path))
}

fn shown(path: &Path) -> String {
    let path = path.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(path);
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

struct Known<'a> {
    catalog: &'a Catalog,
    methods: Vec<(MethodEntry<'a>, Access<'a>)>,
}

impl<'a> Known<'a> {
    fn servers_in(&self, file: &Path) -> anyhow::Result<Vec<Server>> {
        anyhow::ensure!(file.metadata()?.is_file(), "it is not an ordinary file");
        let text = store::decode(store::read_file(file, MAX_BYTES)?)?;
        let extension = file.extension().and_then(|ending| ending.to_str());
        let document = pasted::parse_config(&text, extension)?;
        let server = |entry: Configured| {
            let Verdict { status, method, reasons, fix } = self.judge(&entry, file);
            let name = entry.name.clone().unwrap_or_default();
            let fix = fix.or_else(|| usual_fix(status, file, &name));
            Server {
                file: shown(file),
                line: line_of(&text, &name),
                provider: method.map(|method| method.slug().clone()),
                method: method.map(|method| method.key.clone()),
                reasons: reasons
                    .iter()
                    .map(|why| crate::secrets::redact(why).into_owned())
                    .collect(),
                name,
                status,
                fix,
            }
        };
        Ok(pasted::configured(&document).into_iter().map(server).collect())
    }

    fn judge(&self, entry: &Configured, file: &Path) -> Verdict<'a> {
        if let Some(gate) = Gate::started_by(&entry.command) {
            return gate.judge(self.catalog, files::project_of(file));
        }
        let Some(server) = &entry.server else {
            return Verdict::unknown("its URL or command cannot be understood".to_owned());
        };
        if let (Endpoint::Url(url), Some(gate)) = (&server.endpoint, &self.catalog.config.gate_url)
        {
            let is_served =
                |method: &MethodEntry| gate.of(method.slug(), &method.key) == url.as_str();
            if let Some(method) = self.methods.iter().map(|(method, _)| *method).find(is_served) {
                // Which features are on is for that gate's operator to say.
                return Verdict::of(
                    method,
                    Status::Gated,
                    Vec::new(),
                    &self.catalog.config.features,
                );
            }
        }
        let compared = self.methods.iter().filter_map(|(method, access)| {
            let Likeness { distance, differences } = Likeness::of(entry, server, *method, access)?;
            Some((distance, Verdict::of(*method, Status::Direct, differences, &[])))
        });
        let nearest = compared.min_by_key(|(distance, verdict)| (*distance, verdict.reasons.len()));
        nearest.map(|(_, verdict)| verdict).unwrap_or_else(|| {
            let what = match &server.endpoint {
                Endpoint::Url(url) => format!("is at {}", url.origin().ascii_serialization()),
                Endpoint::Template(_) => "has such a URL".to_owned(),
                Endpoint::Stdio(program) => format!("runs {}", likeness::code_of(&program.command)),
            };
            Verdict::unknown(format!("no provider {what}"))
        })
    }
}

fn usual_fix(status: Status, file: &Path, name: &str) -> Option<String> {
    let command = |words: &[&str]| format!("`catalog {}`", shell_words::join(words));
    let project = shown(files::project_of(file));
    match (status, files::client_of(file)) {
        (Status::Gated, _) => None,
        (Status::Unknown, _) => Some(format!(
            "remove the entry, or draft it for a review with {}",
            command(&["ingest", &shown(file), "--server", name])
        )),
        (_, Some(client)) => {
            Some(format!("remove the entry, and run {}", command(&["export", client, &project])))
        }
        (_, None) => Some("make the entry's command `catalog -C CATALOG gate SLUG`".to_owned()),
    }
}

/// The first line on which `name` is a key or ends a table's header.
fn line_of(text: &str, name: &str) -> Option<usize> {
    let spellings =
        [format!("\"{name}\":"), format!("\"{name}\"]"), format!(".{name}]"), format!(" {name}:")];
    let at = spellings.iter().find_map(|spelling| text.find(spelling))?;
    Some(text[..at].matches('\n').count() + 1)
}

impl Server {
    fn finding(&self) -> Option<Finding> {
        let (name, reasons) = (&self.name, self.reasons.join("; "));
        let (code, message) = match self.status {
            Status::Gated => return None,
            Status::Direct => (Code::ServerUngated, format!("`{name}` is not behind the gate")),
            Status::Differs => (Code::ServerDiffers, format!("`{name}` differs: {reasons}")),
            Status::Unknown => (Code::ServerUnknown, format!("`{name}` is unknown: {reasons}")),
        };
        let mut finding = Finding::new(code, message).file(&self.file).help(self.fix.as_ref()?);
        finding.line = self.line;
        Some(match self.provider.as_ref().zip(self.method.as_ref()) {
            Some((slug, key)) => finding.provider(slug).method(key),
            None => finding,
        })
    }
}
