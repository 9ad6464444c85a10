//! A consumer's copy of the catalog: where it is, and how it differs from what it should be.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::staleness;
use crate::finding::{Code, Finding};
use crate::git;
use crate::model::{Config, TargetSettings};
use crate::store::output::{Comparison, Difference};
use crate::store::{Catalog, Source, Store};
use crate::targets::{self, Export, Request, Target};
use crate::text;

pub struct Copy {
    pub target: &'static dyn Target,
    pub settings: TargetSettings,
    pub folder: Store,
    /// The folder as its owner named it.
    pub shown: String,
}

/// How a copy differs from the catalog.
pub struct Compared {
    pub comparison: Comparison,
    pub providers: usize,
    pub notes: Vec<String>,
}

impl Copy {
    /// The copies that the settings name. A pull request can edit those, so each must be inside
    /// the catalog's own repository.
    pub fn configured(store: &Store, config: &Source<Config>) -> Vec<Result<Self, Box<Finding>>> {
        let one = |name: &str, settings: &TargetSettings| {
            let known = text::quoted(targets::ALL.iter().map(|target| target.name()));
            let target = targets::named(name)
                .ok_or_else(|| format!("there is no target `{name}`; there are {known}"))?;
            target.validate(settings)?;
            let Some(shown) = settings.export.clone() else { return Ok(None) };
            let (folder, repository) =
                (resolved(&store.root().join(&shown)), git::Place::of(store.root()));
            let is_gits_own = |part: Component| part.as_os_str().eq_ignore_ascii_case(".git");
            match folder.strip_prefix(&repository.root) {
                Ok(inside)
                    if !inside.components().any(is_gits_own) && Path::new(&shown).is_relative() =>
                {
                    Ok(Some(Self {
                        target,
                        settings: settings.clone(),
                        folder: Store::at(folder),
                        shown,
                    }))
                }
                _ => Err("`export` must be a relative path inside the catalog's git repository"
                    .to_owned()),
            }
        };
        let listed = config.targets.iter().flatten();
        let copies = listed.filter_map(|(name, settings)| {
            let flag =
                |why: String| config.flag(Code::FileInvalid, &format!("/targets/{name}"), why);
            one(name, settings).map_err(|why| Box::new(flag(why))).transpose()
        });
        copies.collect()
    }

    pub fn compare(&self, store: &Store, catalog: &Catalog) -> Result<Compared> {
        let way_to_catalog = way_between(&resolved(self.folder.root()), store.root());
        let request = Request {
            store,
            catalog,
            settings: &self.settings,
            folder: &self.folder,
            way_to_catalog,
        };
        let Export { files, territory, providers, mut notes } = self.target.export(&request)?;
        let mut comparison = Comparison::of(&self.folder, files, territory);
        // A page of somebody's own stands in for ours. Nothing stands in for data.
        let (pages, data) = comparison.foreign.into_iter().partition(|path| path.ends_with(".md"));
        comparison.foreign = data;
        notes.extend((!Vec::is_empty(&pages)).then(|| {
            format!(
                "Kept as they are, since they were written by hand: {}.",
                text::listed(&pages, 20)
            )
        }));
        Ok(Compared { comparison, providers, notes })
    }

    /// An `export-stale` finding for each file of the copy that differs.
    pub fn findings(&self, comparison: &Comparison, help: &str) -> Vec<Finding> {
        let stale = |path: &str, difference, expected: &[u8]| {
            let path = format!("{}/{path}", self.shown.trim_end_matches('/'));
            staleness::finding(
                Code::ExportStale,
                path.trim_start_matches("./"),
                difference,
                expected,
            )
        };
        let outdated =
            comparison.outdated.iter().map(|(f, found)| stale(&f.path, found, &f.content));
        let unwanted = comparison.unwanted.iter().map(|(path, found)| stale(path, found, &[]));
        let foreign = comparison.foreign.iter().map(|path| stale(path, &Difference::Foreign, &[]));
        outdated.chain(unwanted).map(|finding| finding.help(help)).chain(foreign).collect()
    }
}

/// `path` without symbolic links or `..`, although its end may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.components().fold(PathBuf::new(), |mut so_far, part| {
        match part {
            Component::ParentDir => drop(so_far.pop()),
            other => so_far.push(other),
        }
        so_far.canonicalize().unwrap_or(so_far)
    })
}

/// The relative path from `folder` to `catalog`, ending in a slash, if one repository holds both.
fn way_between(folder: &Path, catalog: &Path) -> Option<String> {
    let catalog = git::Place::of(catalog);
    let inside = folder.strip_prefix(&catalog.root).ok()?;
    let common = inside.iter().zip(catalog.prefix.split('/')).take_while(|(a, b)| a == b).count();
    let down: String = catalog.prefix.split_inclusive('/').skip(common).collect();
    Some("../".repeat(inside.iter().count() - common) + &down)
}
