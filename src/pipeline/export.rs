//! A target's export: where it goes, and how it differs from what it should be.

use std::path::{Component, Path};

use anyhow::Result;

use super::staleness;
use crate::finding::{Code, Finding};
use crate::git::{self, resolved};
use crate::model::{Slug, TargetSettings};
use crate::store::output::{Comparison, Difference};
use crate::store::{Catalog, Store};
use crate::targets::{self, Audience, Export, Request, Target};
use crate::text;

/// A folder that one target is exported to.
pub struct Destination {
    pub target: &'static dyn Target,
    pub settings: TargetSettings,
    pub audience: Audience,
    pub folder: Store,
    /// The folder as its owner named it.
    pub shown: String,
}

/// How an export differs from the catalog.
pub struct Compared {
    pub comparison: Comparison,
    pub providers: usize,
    pub notes: Vec<String>,
}

impl Destination {
    /// The exports that the settings name. A pull request can edit those, so each must be inside
    /// the catalog's own repository.
    pub fn configured(catalog: &Catalog<Slug>) -> Vec<Result<Self, Box<Finding>>> {
        let Catalog { store, config, .. } = catalog;
        let of_target = |name: &str, settings: &TargetSettings| {
            let known = text::quoted(targets::ALL.iter().map(|target| target.name()));
            let target = targets::named(name)
                .ok_or_else(|| format!("there is no target `{name}`; there are {known}"))?;
            target.validate(settings)?;
            let folders = [
                ("export", Audience::Project, &settings.export),
                ("managed", Audience::Administrator, &settings.managed),
            ];
            let mut destinations = Vec::new();
            for (key, audience, shown) in folders {
                let Some(shown) = shown.clone() else { continue };
                let folder = inside_repository(store, &shown).ok_or_else(|| {
                    format!("`{key}` must be a relative path inside the catalog's git repository")
                })?;
                destinations.push(Self {
                    target,
                    settings: settings.clone(),
                    audience,
                    folder,
                    shown,
                });
            }
            Ok::<_, String>(destinations)
        };
        let listed = config.targets.iter().flatten();
        let destinations = listed.flat_map(|(name, settings)| match of_target(name, settings) {
            Ok(destinations) => destinations.into_iter().map(Ok).collect(),
            Err(why) => {
                vec![Err(Box::new(config.flag(
                    Code::FileInvalid,
                    &format!("/targets/{name}"),
                    why,
                )))]
            }
        });
        destinations.collect()
    }

    pub fn compare(&self, catalog: &Catalog<Slug>) -> Result<Compared> {
        let store = &catalog.store;
        let Self { settings, audience, folder, .. } = self;
        // An allow-list must name the very command that the project's entries have.
        let project = match (audience, &settings.export) {
            (Audience::Administrator, Some(project)) => store.root().join(project),
            _ => self.folder.root().to_owned(),
        };
        let way_to_catalog = way_between(&resolved(&project), &resolved(store.root()));
        let request = Request { catalog, settings, audience: *audience, folder, way_to_catalog };
        let Export { files, territory, parts, providers, mut notes } =
            self.target.export(&request)?;
        let mut comparison = Comparison::of(&self.folder, files, territory);
        if let Some(parts) = parts {
            comparison.outdated.extend(parts.outdated(&self.folder)?);
        }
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

    /// An `export-stale` finding for each exported file that differs.
    pub fn findings(&self, catalog: &Catalog<Slug>, help: &str) -> Vec<Finding> {
        let comparison = match self.compare(catalog) {
            Ok(compared) => compared.comparison,
            Err(why) => {
                let message = format!("cannot compare the export in {}: {why:#}", self.shown);
                let help = "correct or move that file, and export again";
                return vec![Finding::new(Code::ExportStale, message).help(help)];
            }
        };
        let stale = |path: &str, difference, expected: &[u8]| {
            let path = format!("{}/{path}", self.shown.trim_end_matches('/'));
            staleness::finding(
                Code::ExportStale,
                path.trim_start_matches("./"),
                difference,
                expected,
            )
        };
        let outdated = comparison.outdated.iter().map(|(file, found)| match found {
            Difference::Unreadable(_) => stale(&file.path, found, &[]),
            _ => stale(&file.path, found, &file.content).help(help),
        });
        let unwanted =
            comparison.unwanted.iter().map(|(path, found)| stale(path, found, &[]).help(help));
        let foreign = comparison.foreign.iter().map(|path| stale(path, &Difference::Foreign, &[]));
        outdated.chain(unwanted).chain(foreign).collect()
    }
}

/// The folder at `path` from the catalog, unless that leads out of its repository's working tree.
pub fn inside_repository(store: &Store, path: &str) -> Option<Store> {
    let folder = resolved(&store.root().join(path));
    let inside = folder.strip_prefix(git::Place::of(store.root()).root).ok()?;
    let is_gits_own = |part: Component| part.as_os_str().eq_ignore_ascii_case(".git");
    let is_allowed = !inside.components().any(is_gits_own) && Path::new(path).is_relative();
    is_allowed.then(|| Store::at(folder))
}

/// The relative path from `folder` to `catalog`, ending in a slash, if the folder or one
/// repository holds both.
fn way_between(folder: &Path, catalog: &Path) -> Option<String> {
    if let Ok(down) = catalog.strip_prefix(folder) {
        return down.iter().map(|part| Some(format!("{}/", part.to_str()?))).collect();
    }
    let catalog = git::Place::of(catalog);
    let inside = folder.strip_prefix(&catalog.root).ok()?;
    let common = inside.iter().zip(catalog.prefix.split('/')).take_while(|(a, b)| a == b).count();
    let down: String = catalog.prefix.split_inclusive('/').skip(common).collect();
    Some("../".repeat(inside.iter().count() - common) + &down)
}
