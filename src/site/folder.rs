//! The site's files in a folder that may also hold other people's.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::brand::Format;
use crate::store::output::{Comparison, File, NOTICE, Sharing, Territory};
use crate::store::{Batch, Store};
use crate::{json, text};

pub const PAGES: &str = "pages";
const LOGOS: &str = "logos";

const TERRITORY: Territory =
    Territory { list: ".catalog-files", folders: &[PAGES, LOGOS], sharing: Sharing::Shared };

/// The content of each file, by its path in the site.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The comment for the first line of the text file at `path`.
pub fn signature(path: &str) -> String {
    format!("{path}. {NOTICE}")
}

/// Named after its content, so that a browser never shows an old one.
pub fn logo_path(bytes: &[u8], format: Format) -> String {
    format!("{LOGOS}/logo-{}.{}", &json::sha256(bytes)[..20], format.extension())
}

/// What makes `target` hold `files`, and nothing else of an earlier site.
pub fn update(target: &Store, files: Files) -> Result<Batch> {
    let files = files.into_iter().map(|(path, content)| File::noticed(path, content)).collect();
    let comparison = Comparison::of(target, files, Some(TERRITORY));
    ensure!(
        comparison.foreign.is_empty(),
        "nothing was written, since {} has files that are not the site's: {}; move them, or name \
         another folder",
        target.root().display(),
        text::listed(&comparison.foreign, 5)
    );
    Ok(comparison.into_batch())
}
