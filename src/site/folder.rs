//! The site's files in a folder that may also hold other people's.

use crate::brand::Format;
use crate::json;
use crate::store::output::{NOTICE, Sharing, Territory};

pub const PAGES: &str = "pages";
const LOGOS: &str = "logos";

pub const TERRITORY: Territory =
    Territory { list: ".catalog-files", folders: &[PAGES, LOGOS], sharing: Sharing::Shared };

/// The comment for the first line of the text file at `path`.
pub fn signature(path: &str) -> String {
    format!("{path}. {NOTICE}")
}

/// Named after its content, so that a browser never shows an old one.
pub fn logo_path(bytes: &[u8], format: Format) -> String {
    format!("{LOGOS}/logo-{}.{}", &json::sha256(bytes)[..20], format.extension())
}
