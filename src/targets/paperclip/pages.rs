//! The provider pages and the permission audit, as they read in Paperclip's `doc/connections/`.

use anyhow::{Context, Result};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use rayon::prelude::*;
use url::Url;

use super::{DEFINITIONS, PAGES};
use crate::model::Slug;
use crate::render;
use crate::store::output::{self, File};
use crate::targets::Request;

/// A copy of each page that `generate` wrote, with its links led to the same things from there.
pub fn files(request: &Request, slugs: &[&Slug]) -> Result<Vec<File>> {
    let sources =
        slugs.par_iter().map(|slug| render::page_path(slug)).chain([render::AUDIT.to_owned()]);
    let copy = |source: String| {
        let page = output::read_text(&request.catalog.store, &source);
        let page = page.with_context(|| format!("cannot read {source}; run `catalog generate`"))?;
        let path = source.replace(render::PAGES, PAGES);
        Ok(File::noticed(path, relinked(&page, request.way_to_catalog.as_deref())))
    };
    sources.map(copy).collect()
}

/// A link to something that the checkout cannot reach keeps only its text.
fn relinked(page: &str, way_to_catalog: Option<&str>) -> String {
    let (mut copy, mut done) = (String::new(), 0);
    for (event, span) in Parser::new_ext(page, Options::ENABLE_TABLES).into_offset_iter() {
        if let Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, .. }) = event
            && let Some(path) = path_in_catalog(&dest_url)
            && let Some((text, _)) = page[span.clone()].rsplit_once("](")
        {
            copy += &page[done..span.start];
            copy += &match from_checkout(&path, way_to_catalog) {
                Some(target) => format!("{text}]({target})"),
                None => text[1..].to_owned(),
            };
            done = span.end;
        }
    }
    copy + &page[done..]
}

/// Where a relative link on a generated page leads, from the catalog's folder.
fn path_in_catalog(target: &str) -> Option<String> {
    // Deep enough for a link to climb out of the catalog, and still say how far.
    const CATALOG: &str = "https://own.invalid/0/1/2/3/4/5/6/7/";
    let catalog = Url::parse(CATALOG).ok().filter(|_| !target.starts_with(['#', '/']))?;
    catalog.make_relative(&catalog.join(&format!("{}/", render::PAGES)).ok()?.join(target).ok()?)
}

fn from_checkout(path: &str, way_to_catalog: Option<&str>) -> Option<String> {
    let below = |folder: &str| path.strip_prefix(folder)?.strip_prefix('/');
    match (below(render::PAGES), below(render::DEFINITIONS)) {
        (Some(page), _) if !path.starts_with(render::INDEX) => Some(page.to_owned()),
        (_, Some(definition)) => Some(format!("../../{DEFINITIONS}/{definition}")),
        _ => Some(format!("../../{}{path}", way_to_catalog?.replace(' ', "%20"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_lead_to_the_same_things_from_the_checkout() {
        let page = "[a](B.md#x) [b](../app-definitions/b.json) [`c`](../../providers/b.toml) \
            [d](../../../NOTES.md) [e](https://a.test/x) [f](#top)";
        let unchanged = "[e](https://a.test/x) [f](#top)";
        let definition = format!("[a](B.md#x) [b](../../{DEFINITIONS}/b.json)");
        assert_eq!(relinked(page, None), format!("{definition} `c` d {unchanged}"));
        assert_eq!(
            relinked(page, Some("my tools/")),
            format!(
                "{definition} [`c`](../../my%20tools/providers/b.toml) \
                 [d](../../my%20tools/../NOTES.md) {unchanged}"
            )
        );
    }
}
