//! Holds the configs of agent clients against the catalog. It only reads files.

mod files;
mod gated;
mod likeness;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::finding::{self, Code, Finding, Level};
use crate::model::{MethodKey, Slug, words};
use crate::review::{MethodStatus, Use};
use crate::secrets;
use crate::sources::pasted::{self, Configured, Endpoint};
use crate::store::{self, Catalog, Entry};
pub use gated::Gate;
use likeness::{Distance, Found, Likeness, Reviewed};

/// Claude Code keeps a history in the same file as a user's servers.
const MAX_BYTES: usize = 64 << 20;

words!(Status { Gated = "gated", Direct = "direct", Differs = "differs", Unknown = "unknown" });

#[derive(Serialize)]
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

/// The configs that were found. They are read first, so that the catalog's providers can be
/// compared with them one at a time.
#[derive(Default)]
pub struct Configs {
    files: Vec<String>,
    entries: Vec<Candidate>,
    /// The positions of the entries, by the provider whose gate they start, if they start one.
    by_gate: HashMap<Option<Slug>, Vec<usize>>,
    findings: Vec<Finding>,
}

/// An entry of a config, with the nearest method so far.
struct Candidate {
    file: PathBuf,
    line: Option<usize>,
    entry: Configured,
    /// Its URL, or its command line.
    address: Option<String>,
    found: Option<Found>,
    gate: Option<Gate>,
    nearest: Mutex<Option<Match>>,
}

/// A method that an entry resembles. The least is the nearest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    closeness: (Distance, usize),
    provider: Slug,
    position: usize,
    method: MethodKey,
    reasons: Vec<String>,
    /// What mends it, where that is not an export.
    fix: Option<String>,
}

impl Configs {
    /// Reads each config at or below `paths`. A file that is named is read whatever its name.
    pub fn read(paths: &[PathBuf]) -> Self {
        let (found, mut configs) = (files::find(paths), Self::default());
        for (folder, error) in found.unreadable {
            let finding = unreadable(&folder, &format!("the folder cannot be searched: {error}"));
            configs.findings.push(Finding { level: Level::Warning, ..finding });
        }
        let read: Vec<_> = found.files.par_iter().map(|file| entries_in(file)).collect();
        for (file, entries) in found.files.iter().zip(read) {
            match entries {
                Ok(entries) => {
                    configs.files.push(shown(file));
                    configs.entries.extend(entries);
                }
                Err(why) => {
                    configs.findings.push(unreadable(file, &format!("it cannot be read: {why}")));
                }
            }
        }
        for (position, candidate) in configs.entries.iter().enumerate() {
            let slug = candidate.gate.as_ref().and_then(|gate| gate.slug.clone());
            configs.by_gate.entry(slug).or_default().push(position);
        }
        configs
    }

    /// Compares every entry with the methods of one provider.
    pub fn compare(&self, catalog: &Catalog<Slug>, provider: &Entry) {
        let lists = [None, Some(provider.slug.clone())].map(|gate| self.by_gate.get(&gate));
        for method in provider.tool_methods() {
            let (reviewed, status) =
                (Reviewed::of(method), LazyCell::new(|| MethodStatus::of(method)));
            let gate_url = catalog.config.gate_url.as_ref();
            let gate_url = gate_url.map(|gate| gate.of(method.slug(), &method.key));
            for candidate in lists.into_iter().flatten().flatten().map(|at| &self.entries[*at]) {
                let compared = match (&candidate.gate, &reviewed) {
                    (Some(gate), _) => (gate.likeness(method, &catalog.store, &candidate.file))
                        .map(|likeness| (likeness, &gate.features[..])),
                    (_, None) => None,
                    // Which features are on is for that gate's operator to say.
                    _ if gate_url.is_some() && gate_url == candidate.address => {
                        Some((Likeness::GATED, &catalog.config.features[..]))
                    }
                    (_, Some(reviewed)) => reviewed
                        .likeness(&candidate.entry, candidate.found.as_ref())
                        .zip(Some(&[][..])),
                };
                let Some((likeness, features)) = compared else { continue };
                let new = Match::of(&status, likeness, features);
                let mut nearest = candidate.nearest.lock().expect("nothing panics under this lock");
                *nearest = nearest.take().into_iter().chain([new]).min();
            }
        }
    }

    /// The result, once every provider has been compared.
    pub fn finish(self) -> Scan {
        let Self { files, entries, mut findings, .. } = self;
        let servers: Vec<_> = entries.into_iter().map(Candidate::verdict).collect();
        findings.extend(servers.iter().filter_map(Server::finding));
        finding::sort(&mut findings);
        Scan { files, servers, findings }
    }
}

impl Match {
    fn of(status: &MethodStatus, likeness: Likeness, features: &[String]) -> Self {
        let (method, Likeness { distance, differences: mut reasons }) = (status.method, likeness);
        let mut fix = None;
        if distance == Distance::Gate && !reasons.is_empty() {
            fix = Some("bring that catalog up to date, or point `-C` at this one".to_owned());
        }
        if let Err(refused) = status.admit(Use::Serve { features }) {
            reasons.push(format!("{method} is {}", refused.ground));
            let review = method.command("review");
            fix.get_or_insert(format!("remove the entry, or settle {method} with `{review}`"));
        }
        let (provider, position, method) =
            (method.slug().clone(), method.index, method.key.clone());
        Self { closeness: (distance, reasons.len()), provider, position, method, reasons, fix }
    }
}

fn unreadable(path: &Path, why: &str) -> Finding {
    Finding::new(Code::ConfigUnreadable, why).file(shown(path))
}

fn shown(path: &Path) -> String {
    let path = path.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(path);
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn entries_in(file: &Path) -> anyhow::Result<Vec<Candidate>> {
    anyhow::ensure!(file.metadata()?.is_file(), "it is not an ordinary file");
    let text = store::decode(store::read_file(file, MAX_BYTES)?)?;
    let document = pasted::parse_config(&text, file.extension().and_then(|end| end.to_str()))?;
    let entries = pasted::configured(&document);
    let lines = lines_of(&text, entries.iter().map(|it| it.name.as_deref().unwrap_or_default()))?;
    let candidate = |(entry, line): (Configured, _)| Candidate {
        file: file.to_owned(),
        line,
        address: entry.server.as_ref().map(pasted::Server::address),
        found: entry.server.as_ref().and_then(|server| Found::of(&server.endpoint)),
        gate: Gate::started_by(&entry.command),
        entry,
        nearest: Mutex::default(),
    };
    Ok(entries.into_iter().zip(lines).map(candidate).collect())
}

impl Candidate {
    fn verdict(self) -> Server {
        let name = self.entry.name.clone().unwrap_or_default();
        let nearest = self.nearest.lock().expect("nothing panics under this lock").take();
        let status = match nearest.as_ref().map(|nearest| nearest.closeness) {
            None => Status::Unknown,
            Some((Distance::Gate, 0)) => Status::Gated,
            Some((_, 0)) => Status::Direct,
            Some(_) => Status::Differs,
        };
        let (provider, method, reasons, fix) = match nearest {
            Some(it) => (Some(it.provider), Some(it.method), it.reasons, it.fix),
            None => {
                let fix = "remove the entry, or name a provider and a method that exist";
                (None, None, vec![self.why_unknown()], self.gate.is_some().then(|| fix.to_owned()))
            }
        };
        let reasons = reasons.iter().map(|why| secrets::redact(why).into_owned()).collect();
        let fix = fix.or_else(|| usual_fix(status, &self.file, &name));
        let (file, line) = (shown(&self.file), self.line);
        Server { file, line, name, provider, method, status, reasons, fix }
    }

    fn why_unknown(&self) -> String {
        match self.entry.server.as_ref().map(|server| &server.endpoint) {
            _ if self.gate.is_some() => {
                "it starts a gate for something that is not in the catalog".to_owned()
            }
            None => "its URL or command cannot be understood".to_owned(),
            Some(Endpoint::Url(url)) => {
                format!("no provider is at {}", url.origin().ascii_serialization())
            }
            Some(Endpoint::Template(_)) => "no provider has such a URL".to_owned(),
            Some(Endpoint::Stdio(program)) => {
                format!("no provider runs {}", likeness::code_of(&program.command))
            }
        }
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

/// For each of `names`, the first line on which it is a key or ends a table's header.
fn lines_of<'a>(
    text: &str,
    names: impl Iterator<Item = &'a str>,
) -> anyhow::Result<Vec<Option<usize>>> {
    let spell = |name| {
        [format!("\"{name}\":"), format!("\"{name}\"]"), format!(".{name}]"), format!(" {name}:")]
    };
    let spellings: Vec<_> = names.map(spell).collect();
    let searcher = AhoCorasick::new(spellings.as_flattened())?;
    let mut first_lines = vec![[None; 4]; spellings.len()];
    for (index, line) in text.lines().enumerate() {
        for found in searcher.find_overlapping_iter(line) {
            first_lines.as_flattened_mut()[found.pattern()].get_or_insert(index + 1);
        }
    }
    Ok(first_lines.into_iter().map(|lines| lines.into_iter().flatten().next()).collect())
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
