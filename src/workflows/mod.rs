//! The files that put a catalog under GitHub Actions.

use anyhow::{Result, ensure};

use crate::store::{Batch, Store};

const FILES: [(&str, &str); 3] = [
    (".github/workflows/@NAME@.yml", include_str!("check.yml")),
    (".github/workflows/@NAME@-drift.yml", include_str!("drift.yml")),
    (".github/CODEOWNERS.@NAME@.example", include_str!("owners.txt")),
];

/// The steps that both workflows start with.
const INSTALL: &str = include_str!("install.yml");

/// How both jobs that look at servers go on, after the keys that each is given.
const OBSERVE: &str = include_str!("observe.yml");

/// The step that turns what was seen into pull requests.
const PROPOSE: &str = include_str!("propose.sh");

/// The file in which GitHub looks for owners. It reads only the first that exists.
pub fn owners_file(repository: &Store) -> &'static str {
    let places = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];
    places.into_iter().find(|place| repository.has(place)).unwrap_or(places[0])
}

/// Paths are from the repository's root, and `prefix` leads from there to the catalog.
pub fn files(repository: &Store, prefix: &str) -> Result<Batch> {
    // The folder is written into YAML, and into patterns in which other signs have a meaning.
    ensure!(
        prefix.chars().all(|c| c.is_alphanumeric() || " /._-+".contains(c)),
        "a workflow cannot name the folder `{prefix}`; use only letters, digits, spaces and `._-+`"
    );
    let folder = prefix.trim_end_matches('/');
    // Several catalogs can share a repository.
    let name = match folder {
        "" | "catalog" => "catalog".to_owned(),
        _ => format!("catalog-{}", folder.replace(['/', ' '], "-")),
    };
    let indented = |line: &str| format!("{:10}{line}", "").trim_end().to_owned();
    let propose = PROPOSE.lines().skip(1).map(indented).collect::<Vec<_>>().join("\n");
    let fill = |text: &str| {
        let text = text.replace("@INSTALL@", INSTALL.trim_end());
        crate::text::normalized(text.replace("@OBSERVE@", OBSERVE.trim_end()))
            .replace("@PROPOSE@", &propose)
            .replace("@OWNERS@", owners_file(repository))
            .replace("@RUST@", env!("CARGO_PKG_RUST_VERSION"))
            .replace("@NAME@", &name)
            .replace("@FOLDER@", &format!("./{folder}"))
            .replace("@PATTERN@", &prefix.replace(' ', "\\ "))
    };
    let mut batch = Batch::default();
    FILES.into_iter().for_each(|(path, text)| batch.write(fill(path), fill(text)));
    Ok(batch)
}
