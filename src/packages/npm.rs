//! What `npm view` says of a release.

use std::path::Path;

use serde::Deserialize;

use super::ask::{self, Unanswered};
use super::{Package, Release, rank};

#[derive(Deserialize)]
struct Manifest {
    version: String,
    dist: Files,
    #[serde(rename = "dist-tags.latest")]
    latest: Option<String>,
}

#[derive(Deserialize)]
struct Files {
    integrity: Option<String>,
    /// All that older registries have.
    shasum: Option<String>,
}

/// A range gives a list.
#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    One(Manifest),
    Several(Vec<Manifest>),
}

pub async fn release(package: &Package, version: &str) -> Result<Release, Unanswered> {
    let spec = package.at(if version.is_empty() { "latest" } else { version });
    // With a cache, npm would answer from it when the registry is down.
    let flags = [
        "--json",
        "--cache=cache",
        "--fetch-retries=1",
        "--fetch-retry-mintimeout=500",
        "--no-update-notifier",
    ];
    let arguments = [&["view", &spec, "version", "dist", "dist-tags.latest"][..], &flags].concat();
    let printed = ask::run(&["npm", "pnpm"], &arguments, "").await?;
    let manifests = match serde_json::from_str(&printed.stdout) {
        Ok(Answer::One(manifest)) => vec![manifest],
        Ok(Answer::Several(manifests)) => manifests,
        Err(_) if printed.succeeded && printed.stdout.trim().is_empty() => Vec::new(),
        Err(_) if printed.says("E404") || printed.stdout.contains("\"E404\"") => Vec::new(),
        Err(_) => return Err(printed.outage()),
    };
    // npm itself takes the latest if the range allows it.
    let preference = |m: &Manifest| (m.latest.as_ref() == Some(&m.version), rank(&m.version));
    let Manifest { version, dist, .. } =
        manifests.into_iter().max_by_key(preference).ok_or_else(ask::absent)?;
    let integrity = dist.integrity.or(dist.shasum.map(|sum| format!("sha1:{sum}")));
    Ok(Release { version, integrity: integrity.into_iter().collect(), can_freeze: true })
}

/// Where npm has the settings of the whole machine, which may name a mirror.
pub async fn global_settings() -> Option<String> {
    let printed = ask::run(&["npm"], &["config", "get", "globalconfig"], "").await.ok()?;
    let path = printed.stdout.trim();
    Path::new(path).is_absolute().then(|| path.to_owned())
}
