//! From a loaded catalog to the text of its own generated files. Nothing here touches the disk.

mod factored;
mod facts;
mod listing;
pub mod markdown;
pub mod registry;
pub mod schemas;
mod stakes;
pub mod stored;
mod templates;
pub mod view;

use std::sync::Arc;

use minijinja::value::{Object, Serde};
use minijinja::{Value, context};

pub use listing::Listing;
pub use templates::Templates;

use crate::finding::Finding;
use crate::model::{STORE_TARGET, Slug};
use crate::review::ProviderStatus;
use crate::store::Entry;
use crate::store::output::{File, NOTICE};
use factored::Factored;
use listing::SECTIONS;
use view::EntryView;

pub const GENERATED: &str = "generated";
pub const DEFINITIONS: &str = "generated/app-definitions";
pub const POLICIES: &str = "generated/tool-policies";
pub const PAGES: &str = "generated/docs";
pub const INDEX: &str = "generated/docs/README.md";
pub const AUDIT: &str = "generated/docs/PERMISSION-AUDIT.md";
pub const REGISTRY: &str = "generated/registry.json";

/// Coding agents take a page of one of these names for orders, and a page quotes servers.
const OBEYED_PAGES: [&str; 7] = ["agent", "agents", "claude", "gemini", "qwen", "skill", "warp"];
/// No slug has an underscore, so this makes no other provider's name.
const HARMLESS_ENDING: &str = "_provider";

pub fn page_name(slug: &Slug) -> String {
    let ending = if OBEYED_PAGES.contains(&&**slug) { HARMLESS_ENDING } else { "" };
    format!("{slug}{ending}").to_uppercase() + ".md"
}

pub fn page_path(slug: &Slug) -> String {
    format!("{PAGES}/{}", page_name(slug))
}

/// The entry that a generated file is named after.
pub fn owner(path: &str) -> Option<Slug> {
    let (_, name) = path.rsplit_once('/').filter(|(folder, _)| *folder != GENERATED)?;
    let stem = name.rsplit_once('.')?.0.to_lowercase();
    stem.trim_end_matches(HARMLESS_ENDING).parse().ok()
}

pub struct Renderer<'a> {
    pub product: &'a str,
    /// The names of the catalog's targets.
    pub targets: Vec<&'static str>,
    pub templates: Templates,
}

/// The variables of a template that is given one entry. Each entry has a dozen renderings, which
/// would spend much of their time in looking these up in a map.
#[derive(Clone, Debug, Default)]
struct EntryContext {
    entry: Value,
    page: Value,
    product: Value,
    targets: Value,
    section: Value,
    facts: Value,
}

impl Object for EntryContext {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        Some(Value::clone(match name {
            "entry" => &self.entry,
            "page" => &self.page,
            "product" => &self.product,
            "targets" => &self.targets,
            "section" => &self.section,
            "facts" => &self.facts,
            _ => return None,
        }))
    }
}

impl Renderer<'_> {
    /// One entry's own files, and its part of the indexes.
    pub fn entry(
        &self,
        entry: &Entry,
        status: Option<&ProviderStatus>,
    ) -> Result<(Vec<File>, Listing), Box<Finding>> {
        let (slug, view) = (&entry.slug, EntryView::of(entry, status));
        let context = EntryContext {
            entry: Serde(&view).into(),
            page: page_name(slug).into(),
            product: self.product.into(),
            targets: Serde(&self.targets).into(),
            ..EntryContext::default()
        };
        let mut files = Vec::new();
        if let Some(status) = status {
            let store = self.targets.contains(&STORE_TARGET).then_some(self.product);
            let facts = Serde(Factored::of(&view, store)).into();
            let context = Value::from_object(EntryContext { facts, ..context.clone() });
            let page = self.page("provider.md.jinja", context, view.items())?;
            files.push(File::data(page_path(slug), page));
            if !status.methods.is_empty() {
                let policy = registry::tool_policy(status);
                files.push(File::data(format!("{POLICIES}/{slug}.json"), policy));
            }
        }
        let mut listing = Listing::new(slug.clone(), registry::line(&view, status), view.published);
        for (section, text) in SECTIONS.iter().zip(&mut listing.sections) {
            let context = EntryContext { section: section.name.into(), ..context.clone() };
            let context = Value::from_object(context);
            *text = self.templates.render(section.template, context, view.items())?;
            // It has room for the whole template, and is kept until every entry is done.
            text.shrink_to_fit();
        }
        Ok((files, listing))
    }

    /// The files that have rows for each entry.
    pub fn indexes(&self, listings: &[Listing]) -> Result<Vec<File>, Box<Finding>> {
        let rows = SECTIONS.iter().enumerate().map(|(index, section)| {
            let text = listings.iter().map(|listing| listing.sections[index].as_str()).collect();
            (section.name, Value::from_safe_string(text))
        });
        let (rows, targets) = (Value::from_pairs(rows), Serde(&self.targets));
        let context = context! { section => "page", rows, targets, product => self.product };
        let lines = listings.iter().filter_map(|listing| listing.registry_line.as_deref());
        // A summary goes through every row.
        let items = listings.iter().flat_map(|l| &l.sections).flat_map(|s| s.lines()).count();
        Ok(vec![
            File::data(REGISTRY, registry::json_file(lines)),
            File::data(INDEX, self.page("index.md.jinja", context.clone(), items)?),
            File::data(AUDIT, self.page("audit.md.jinja", context, items)?),
        ])
    }

    /// The listings that the saved indexes were made from. `None` unless they make the very same
    /// indexes again, which they do not after an edit, or where a template's rows name no slug.
    pub fn read_back(&self, read: impl Fn(&str) -> Option<String>) -> Option<Vec<Listing>> {
        let saved = [read(REGISTRY)?, read(INDEX)?, read(AUDIT)?];
        let listings = Listing::read_back(&saved[0], &saved[1..]);
        let again = self.indexes(&listings).ok()?;
        let is_same =
            again.iter().zip(&saved).all(|(file, saved)| file.content == saved.as_bytes());
        is_same.then_some(listings)
    }

    fn page(&self, template: &str, context: Value, items: usize) -> Result<String, Box<Finding>> {
        let body = self.templates.render(template, context, items)?;
        Ok(format!("<!-- {NOTICE} -->\n\n{}\n", body.trim()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_audit_of_a_large_catalog_is_within_a_templates_limit() {
        let copy = include_str!("../../templates/audit.md.jinja").to_owned();
        let templates = Templates::new([("audit.md.jinja".to_owned(), copy)].into()).unwrap();
        let renderer = Renderer { product: "Test", targets: Vec::new(), templates };
        let mut listing = Listing::new("notes".parse().unwrap(), None, true);
        let evidence = SECTIONS.iter().position(|section| section.name == "evidence").unwrap();
        listing.sections[evidence] = "| notes/a | S3 | no | never | never | no |\n".repeat(20_000);
        let audit = renderer.indexes(&[listing]).unwrap().pop().unwrap().content;
        assert!(String::from_utf8(audit).unwrap().contains("| All | 20000 |"));
    }
}
