//! Everything under `generated/`: the catalog's own files, and those of its targets.

use std::sync::OnceLock;

use crate::finding::Finding;
use crate::model::Slug;
use crate::render::{self, Listing, Renderer, Templates};
use crate::review::ProviderStatus;
use crate::store::output::{File, Sharing, Territory};
use crate::store::{Catalog, Entry};
use crate::targets::{self, Target};

pub const TERRITORY: Territory = Territory {
    list: "generated/.catalog-files",
    folders: &[render::GENERATED, render::DEFINITIONS, render::POLICIES, render::PAGES],
    sharing: Sharing::Ours,
};

/// One entry's own files, and its part of the indexes.
pub type OfEntry = Result<(Vec<File>, Listing), Box<Finding>>;

pub struct Generator<'a> {
    pub renderer: Renderer<'a>,
    targets: Vec<&'static dyn Target>,
    schemas: OnceLock<[File; 5]>,
}

impl<'a> Generator<'a> {
    pub fn new(catalog: &'a Catalog<Slug>) -> Result<Self, Box<Finding>> {
        let (config, targets) = (&catalog.config, targets::enabled(&catalog.config));
        let renderer = Renderer {
            product: config.product(),
            targets: targets.iter().map(|target| target.name()).collect(),
            templates: Templates::new(catalog.store.templates()?)?,
        };
        Ok(Self { renderer, targets, schemas: OnceLock::new() })
    }

    /// They depend on no entry, so they can be made while the entries load.
    pub fn schemas(&self) -> &[File] {
        self.schemas.get_or_init(|| render::schemas::files(&self.renderer.targets))
    }

    pub fn entry(&self, entry: &Entry, status: Option<&ProviderStatus>) -> OfEntry {
        let (own, listing) = self.renderer.entry(entry, status)?;
        let of_targets =
            status.iter().flat_map(|s| self.targets.iter().flat_map(|t| t.generated(s)));
        Ok((of_targets.chain(own).collect(), listing))
    }

    /// The files that span the catalog. `listings` are in the order of their slugs.
    pub fn indexes(&self, listings: &[Listing]) -> Result<Vec<File>, Box<Finding>> {
        let published: Vec<_> = listings.iter().filter(|l| l.published).map(|l| &l.slug).collect();
        let mut files = self.renderer.indexes(listings)?;
        files.extend_from_slice(self.schemas());
        files.extend(self.targets.iter().flat_map(|target| target.generated_index(&published)));
        Ok(files)
    }

    /// The lines that each target's index has for `slug` if it is published, by the index's path.
    pub fn own_index_lines(&self, slug: &Slug) -> Vec<(String, Vec<String>)> {
        let own_lines = |file: File| {
            let text = String::from_utf8_lossy(&file.content);
            let lines = text.lines().filter(|line| line.contains(&format!("/{slug}.")));
            let lines = lines.map(str::to_owned).collect();
            (file.path, lines)
        };
        self.targets
            .iter()
            .flat_map(|target| target.generated_index(&[slug]))
            .map(own_lines)
            .collect()
    }
}
