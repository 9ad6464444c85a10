//! Static pages for reviewers, which work from a folder on disk with no network.

mod changes;
mod folder;
mod html;
mod view;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use minijinja::value::Serde;
use minijinja::{Value, context};

pub use folder::TERRITORY;
pub use html::{message, prose};

use crate::finding::{Finding, human};
use crate::model::{Slug, Tier};
use crate::render::Templates;
use crate::render::view::EntryView;
use crate::review::{ProviderStatus, ReviewState};
use crate::store::output::{File, Update};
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
    pub providers: usize,
    /// How many of them await a reviewer.
    pub awaiting: usize,
}

/// One entry's items in the two lists.
struct Rendered {
    slug: Slug,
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
    site: &'a Update<'a>,
    product: &'a str,
    templates: Templates,
}

/// Puts a page for every entry that loads into `site`, with what `check` found. Fails only on a
/// broken template.
pub fn render(
    catalog: &Catalog<Slug>,
    findings: &[Finding],
    site: &Update,
) -> Result<Site, Box<Finding>> {
    let store = &catalog.store;
    let filters = [
        ("link", html::link as fn(&str) -> String),
        ("message", html::message),
        ("parameter", html::parameter),
        ("prose", html::prose),
    ];
    let templates = Templates::of_site(store.templates()?, html::escape, &filters)?;
    let builder = Builder { store, site, product: catalog.config.product(), templates };

    let mut by_slug: HashMap<_, Vec<_>> = HashMap::new();
    for finding in findings {
        by_slug.entry(finding.provider.as_deref()).or_default().push(finding);
    }
    let Catalog { entries, broken, .. } = catalog.visit(|entry| {
        let findings = by_slug.get(&Some(&*entry.slug)).map_or(&[][..], Vec::as_slice);
        (entry.provider.is_some() || entry.research.is_some())
            .then(|| builder.entry(&entry, findings))
    });
    let mut rendered = entries.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;

    // Failures that no provider's page shows, such as those of a provider that does not load.
    let shown: HashSet<_> = rendered.iter().map(|entry| Some(&*entry.slug)).collect();
    let elsewhere = |f: &&Finding| f.fails() && !shown.contains(&f.provider.as_deref());
    let elsewhere: Vec<_> = findings.iter().filter(elsewhere).collect();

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
        unloadable => broken.len(),
        failing => findings.iter().any(Finding::fails),
        tally => human::tally(findings),
        findings => Serde(&elsewhere),
        failures => Serde(&failures),
    };
    for (path, template, items) in
        [(HOME, "gallery.html.jinja", cards), (QUEUE, "queue.html.jinja", tasks.concat())]
    {
        let size = elsewhere.len() + failures.len() + items.len() / LIST_BYTES_PER_ITEM;
        let context = context! { items => Value::from_safe_string(items), ..overview.clone() };
        builder.page(path, template, context, size)?;
    }
    for (path, text) in ASSETS {
        site.put(File::noticed(path, format!("/* {} */\n{text}", folder::signature(path))));
    }
    Ok(Site { providers, awaiting })
}

impl Builder<'_> {
    fn entry(&self, entry: &Entry, findings: &[&Finding]) -> Result<Rendered, Box<Finding>> {
        let status = ProviderStatus::of(entry);
        let view = EntryView::of(entry, status.as_ref());
        let card = Card::of(self.store, entry, &view, status.as_ref(), self.site);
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
        self.page(&path, "provider.html.jinja", context, items)?;
        let item = |section: &str| {
            let context = context! { root => "", section, ..facts.clone() };
            self.templates.render("item.html.jinja", context, items)
        };
        Ok(Rendered {
            slug: entry.slug.clone(),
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
    ) -> Result<(), Box<Finding>> {
        let (signature, body) =
            (folder::signature(path), self.templates.render(template, context, items)?);
        let page = format!(
            "<!doctype html><!-- {signature} -->\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n{body}"
        );
        self.site.put(File::noticed(path, page));
        Ok(())
    }
}
