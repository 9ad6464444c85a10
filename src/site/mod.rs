//! Static pages for reviewers, which work from a folder on disk with no network.

mod changes;
mod folder;
mod html;
mod view;

use std::cmp::Reverse;
use std::collections::HashMap;

use minijinja::value::Serde;
use minijinja::{Value, context};
use rayon::prelude::*;

pub use folder::{Files, update};
pub use html::{message, prose};

use crate::finding::{Finding, human};
use crate::model::Tier;
use crate::render::Templates;
use crate::render::view::EntryView;
use crate::review::{ProviderStatus, ReviewState};
use crate::store::{Catalog, Entry, Store};
use changes::Changes;
use view::{Card, Details};

pub const HOME: &str = "index.html";
const QUEUE: &str = "queue.html";

const ASSETS: [(&str, &str); 3] = [
    ("tools.js", include_str!("assets/tools.js")),
    ("site.css", include_str!("assets/site.css")),
    ("site.js", include_str!("assets/site.js")),
];

/// Set here and not in a template, since a pull request can override those.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";

/// Copying a list that is already rendered also counts against a template's limit.
const LIST_BYTES_PER_ITEM: usize = 16 << 10;

pub struct Site {
    pub files: Files,
    pub providers: usize,
    /// How many of them await a reviewer.
    pub awaiting: usize,
}

/// One entry's files, and its items in the two lists.
struct Rendered {
    files: Files,
    name: String,
    urgency: (Reverse<Option<Tier>>, Option<ReviewState>),
    failure: Option<Failure>,
    card: String,
    task: Option<String>,
}

/// A provider on which `check` fails.
#[derive(serde::Serialize)]
struct Failure {
    name: String,
    path: String,
    errors: usize,
}

struct Builder<'a> {
    store: &'a Store,
    product: &'a str,
    templates: Templates,
}

/// Renders every entry that loaded, with what `check` found. Fails only on a broken template.
pub fn render(
    store: &Store,
    catalog: &Catalog,
    findings: &[Finding],
) -> Result<Site, Box<Finding>> {
    let filters = [
        ("link", html::link as fn(&str) -> String),
        ("message", html::message),
        ("parameter", html::parameter),
        ("prose", html::prose),
    ];
    let templates = Templates::of_site(store.templates()?, html::escape, &filters)?;
    let builder = Builder { store, product: catalog.config.product(), templates };

    let mut by_slug: HashMap<_, Vec<_>> = HashMap::new();
    for finding in findings {
        by_slug.entry(finding.provider.as_deref()).or_default().push(finding);
    }
    let shown: Vec<_> = (catalog.entries.iter())
        .filter(|entry| entry.provider.is_some() || entry.research.is_some())
        .map(|entry| (entry, by_slug.remove(&Some(&*entry.slug)).unwrap_or_default()))
        .collect();
    // Failures that no provider's page shows, such as those of a provider that does not load.
    let elsewhere = |f: &&Finding| f.fails() && by_slug.contains_key(&f.provider.as_deref());
    let elsewhere: Vec<_> = findings.iter().filter(elsewhere).collect();

    let rendered = shown.par_iter().map(|(entry, findings)| builder.entry(entry, findings));
    let mut rendered = rendered.collect::<Result<Vec<_>, _>>()?;
    rendered.sort_by(|a, b| a.name.cmp(&b.name));
    let cards: String = rendered.iter().map(|entry| entry.card.as_str()).collect();
    rendered.sort_by_key(|entry| entry.urgency);
    let tasks: Vec<_> = rendered.iter().filter_map(|entry| entry.task.as_deref()).collect();

    let failures: Vec<_> = rendered.iter().filter_map(|entry| entry.failure.as_ref()).collect();

    let (providers, awaiting) = (rendered.len(), tasks.len());
    let overview = context! {
        product => builder.product,
        root => "",
        providers,
        awaiting,
        reviewed => rendered.iter().filter(|e| e.urgency.1 == Some(ReviewState::Current)).count(),
        unloadable => catalog.broken.len(),
        failing => findings.iter().any(Finding::fails),
        tally => human::tally(findings),
        findings => Serde(&elsewhere),
        failures => Serde(&failures),
    };
    let mut files = Files::new();
    for (path, template, items) in
        [(HOME, "gallery.html.jinja", cards), (QUEUE, "queue.html.jinja", tasks.concat())]
    {
        let size = elsewhere.len() + failures.len() + items.len() / LIST_BYTES_PER_ITEM;
        let context = context! { items => Value::from_safe_string(items), ..overview.clone() };
        files.insert(path.to_owned(), builder.page(path, template, context, size)?);
    }
    for (path, text) in ASSETS {
        files.insert(path.to_owned(), format!("/* {} */\n{text}", folder::signature(path)).into());
    }
    files.extend(rendered.into_iter().flat_map(|entry| entry.files));
    Ok(Site { files, providers, awaiting })
}

impl Builder<'_> {
    fn entry(&self, entry: &Entry, findings: &[&Finding]) -> Result<Rendered, Box<Finding>> {
        let (status, mut files) = (ProviderStatus::of(entry), Files::new());
        let view = EntryView::of(entry, status.as_ref());
        let card = Card::of(self.store, entry, &view, status.as_ref(), &mut files);
        let changes = status.as_ref().and_then(|provider| Changes::of(self.store, provider));
        let path = format!("{}/{}.html", folder::PAGES, entry.slug);
        let items = view.items() + findings.len() + changes.as_ref().map_or(0, Changes::items);
        let errors = findings.iter().filter(|finding| finding.fails()).count();
        let facts = context! {
            product => self.product,
            path => &path,
            entry => Serde(&view),
            card => Serde(&card),
            details => Serde(Details::by_method(status.as_ref(), &view)),
            changes => Serde(&changes),
            findings => Serde(findings),
            errors,
        };

        let context = context! { root => "../", ..facts.clone() };
        let page = self.page(&path, "provider.html.jinja", context, items)?;
        files.insert(path.clone(), page);
        let item = |section: &str| {
            let context = context! { root => "", section, ..facts.clone() };
            self.templates.render("item.html.jinja", context, items)
        };
        Ok(Rendered {
            files,
            name: view.name.to_lowercase(),
            urgency: (Reverse(card.tier), card.review),
            failure: (errors > 0).then(|| Failure { name: view.name.to_owned(), path, errors }),
            card: item("card")?,
            task: (card.review.is_some_and(|state| state < ReviewState::Current))
                .then(|| item("task"))
                .transpose()?,
        })
    }

    fn page(
        &self,
        path: &str,
        template: &str,
        context: Value,
        items: usize,
    ) -> Result<Vec<u8>, Box<Finding>> {
        let (signature, body) =
            (folder::signature(path), self.templates.render(template, context, items)?);
        let page = format!(
            "<!doctype html><!-- {signature} -->\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n{body}"
        );
        Ok(page.into())
    }
}
