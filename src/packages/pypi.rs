//! What uv or pip says of a release. Neither may build it, since that runs its code.

use serde::Deserialize;

use super::ask::{self, Printed, Unanswered};
use super::{Release, Version};

/// uvx fetches a newer Python for a package that needs one.
const RECENT_PYTHON: &str = "--python-version=3.14";

fn requirement(name: &str, version: &Version) -> String {
    match version {
        Version::Exact(version) => format!("{name}=={version}"),
        Version::Floating(range) => format!("{name}{range}"),
        Version::Unpinnable(_) => name.to_owned(),
    }
}

fn yanked() -> Unanswered {
    Unanswered::Absent("its publisher has yanked it".to_owned())
}

pub async fn through_uv(
    name: &str,
    version: &Version,
    now: jiff::Timestamp,
) -> Result<Release, Unanswered> {
    let requirement = requirement(name, version);
    let compile = async |more: &[&str]| {
        let flags = "pip compile - --no-deps --no-build --generate-hashes --no-header \
            --no-annotate --no-cache --no-python-downloads";
        let arguments: Vec<_> = flags.split_whitespace().chain(more.iter().copied()).collect();
        ask::run(&["uv"], &arguments, &requirement).await
    };
    // A mirror that gives no dates offers nothing once it is asked for what is older than one.
    let frozen = format!("--exclude-newer={now:.0}");
    let attempts: [&[&str]; 4] = [&[&frozen], &[&frozen, RECENT_PYTHON], &[], &[RECENT_PYTHON]];
    let mut attempts = attempts.into_iter().peekable();
    while let Some(flags) = attempts.next() {
        let printed = compile(flags).await?;
        if printed.says("yanked") {
            return Err(yanked());
        } else if printed.succeeded {
            let can_freeze = flags.contains(&frozen.as_str());
            return compiled(&printed, can_freeze).ok_or_else(|| printed.outage());
        } else if !printed.says("No solution found") || attempts.peek().is_none() {
            let is_absent = printed.says("there is no version of")
                || printed.says("not found in the package registry");
            // uv reports an index that refuses it as one that lacks the package.
            let is_refused =
                printed.says("could not be queried") || printed.says("network was disabled");
            return Err(if is_absent && !is_refused { ask::absent() } else { printed.outage() });
        }
    }
    unreachable!("the last attempt returns")
}

fn compiled(printed: &Printed, can_freeze: bool) -> Option<Release> {
    let words = || printed.stdout.split_whitespace();
    let (_, version) = words().find_map(|word| word.split_once("=="))?;
    let integrity = words().filter_map(|word| word.strip_prefix("--hash=")).map(str::to_owned);
    Some(Release { version: version.to_owned(), integrity: integrity.collect(), can_freeze })
}

#[derive(Deserialize)]
struct Report {
    install: [Candidate; 1],
}

#[derive(Deserialize)]
struct Candidate {
    metadata: Metadata,
    download_info: Download,
}

#[derive(Deserialize)]
struct Metadata {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    url: String,
    archive_info: Archive,
}

#[derive(Deserialize)]
struct Archive {
    /// As `sha256=…`.
    hash: Option<String>,
}

pub async fn through_pip(
    name: &str,
    version: &Version,
    now: jiff::Timestamp,
) -> Result<Release, Unanswered> {
    let flags = "install --dry-run --no-deps --only-binary=:all: --ignore-installed --quiet \
        --no-cache-dir --no-input --disable-pip-version-check --retries=1 --report=-";
    let (requirement, frozen) =
        (requirement(name, version), format!("--uploaded-prior-to={now:.0}"));
    let arguments: Vec<_> = flags.split_whitespace().chain([&*requirement, &frozen]).collect();
    let mut printed = ask::run(&["pip3", "pip"], &arguments, "").await?;
    // An older pip, and an index that gives no dates, refuse the last flag.
    let can_freeze = printed.succeeded;
    if !can_freeze {
        printed = ask::run(&["pip3", "pip"], &arguments[..arguments.len() - 1], "").await?;
    }
    if printed.says("is a yanked version") {
        return Err(yanked());
    }
    let Ok(Report { install: [candidate] }) = serde_json::from_str(&printed.stdout) else {
        // pip also lists no versions for an index that it cannot reach.
        let lists_others = printed.says("(from versions: ") && !printed.says("versions: none");
        let is_absent = lists_others && !printed.says("a different python");
        return Err(if is_absent { ask::absent() } else { printed.outage() });
    };
    // pip names only this machine's file, which another platform could not confirm.
    let Download { url, archive_info } = candidate.download_info;
    let hash = archive_info.hash.filter(|_| url.ends_with("-none-any.whl"));
    let integrity = hash.into_iter().map(|hash| hash.replacen('=', ":", 1)).collect();
    Ok(Release { version: candidate.metadata.version, integrity, can_freeze })
}
