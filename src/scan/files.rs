//! Finds the clients' configs in a repository or a home folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

/// The configs that an export can write, by how their paths end, with its target.
const EXPORTED: [(&str, &str); 8] = [
    (".mcp.json", "claude"),
    (".vscode/mcp.json", "claude"),
    (".github/mcp.json", "claude"),
    (".codex/config.toml", "codex"),
    (".cursor/mcp.json", "cursor"),
    (".gemini/settings.json", "gemini"),
    ("opencode.json", "opencode"),
    ("opencode.jsonc", "opencode"),
];

/// The other configs, of these and of other clients.
const OTHERS: [&str; 23] = [
    ".claude.json",
    ".continue/config.json",
    ".continue/config.yaml",
    ".copilot/mcp-config.json",
    ".devcontainer.json",
    ".devcontainer/devcontainer.json",
    ".qwen/settings.json",
    ".vscode/settings.json",
    ".zed/settings.json",
    "Code - Insiders/User/settings.json",
    "Code/User/settings.json",
    "claude_desktop_config.json",
    "cline_mcp_settings.json",
    "codex/config.toml",
    "gemini-cli/settings.json",
    "gemini-extension.json",
    "goose/config.yaml",
    "managed-mcp.json",
    "mcp-config.json",
    "mcp.json",
    "mcp_config.json",
    "mcp_settings.json",
    "zed/settings.json",
];

/// Folders of other people's code, from which no client reads a config.
const SKIPPED: [&str; 8] =
    [".cache", ".cargo", ".git", ".npm", ".rustup", "__pycache__", "node_modules", "site-packages"];

#[derive(Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

impl Found {
    fn and(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self.unreadable.extend(other.unreadable);
        self
    }
}

pub fn find(paths: &[PathBuf]) -> Found {
    let one = |path: &PathBuf| match path.is_dir() {
        true => Found { files: configs_at(path).collect(), ..Found::default() }.and(search(path)),
        false => Found { files: vec![path.clone()], ..Found::default() },
    };
    let mut found = paths.iter().map(one).fold(Found::default(), Found::and);
    found.files.sort();
    found.files.dedup();
    found
}

/// A link to a folder is not searched, since it could lead anywhere. But a config is found
/// through one, as when `~/.cursor` is a link into a repository of dotfiles.
fn search(folder: &Path) -> Found {
    let (mut found, mut folders) = (Found::default(), Vec::new());
    let listed = std::fs::read_dir(folder).and_then(|entries| {
        for entry in entries {
            let entry = entry?;
            let path = entry.path();
            found.files.extend(configs_at(&path));
            if entry.file_type()?.is_dir() && !SKIPPED.iter().any(|name| entry.file_name() == *name)
            {
                folders.push(path);
            }
        }
        Ok(())
    });
    found.unreadable.extend(listed.err().map(|error| (folder.to_owned(), error)));
    found.and(folders.par_iter().map(|inner| search(inner)).reduce(Found::default, Found::and))
}

/// The configs whose known ending starts with the name of `path`. A client on macOS or Windows
/// finds that name in any case.
fn configs_at(path: &Path) -> impl Iterator<Item = PathBuf> {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let endings = EXPORTED.iter().map(|(ending, _)| ending).chain(&OTHERS);
    let candidates = endings.filter_map(move |ending| match ending.split_once('/') {
        Some((folder, rest)) => folder.eq_ignore_ascii_case(name).then(|| path.join(rest)),
        None => ending.eq_ignore_ascii_case(name).then(|| path.to_owned()),
    });
    candidates.filter(|file| match file.symlink_metadata() {
        Ok(facts) => !facts.is_dir(),
        Err(error) => !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    })
}

fn exported_as(file: &Path) -> Option<&'static (&'static str, &'static str)> {
    EXPORTED.iter().find(|(ending, _)| file.ends_with(ending))
}

/// The target whose export would stand in for the entries of `file`.
pub fn client_of(file: &Path) -> Option<&'static str> {
    exported_as(file).map(|(_, client)| *client)
}

/// The folder in which the client starts the commands of `file`.
pub fn project_of(file: &Path) -> &Path {
    let depth = exported_as(file).map_or(1, |(ending, _)| ending.split('/').count());
    file.ancestors().nth(depth).filter(|folder| *folder != "").unwrap_or(Path::new("."))
}
