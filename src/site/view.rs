//! What the site's templates are given besides an entry's own view.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::folder::{self, Files};
use crate::brand::{self, Format};
use crate::model::{Auth, Logo, MethodKey, Tier};
use crate::render::view::EntryView;
use crate::review::{MethodStatus, ProviderStatus, ReviewState};
use crate::store::{Entry, Store, paths};
use crate::text;

/// So that one server's endless text cannot stop the whole site.
const MAX_CHARACTERS: usize = 20_000;

/// An entry as lists show it and filter it.
#[derive(Serialize)]
pub struct Card<'a> {
    /// `None` if it gives agents no tools.
    pub review: Option<ReviewState>,
    pub tier: Option<Tier>,
    auth: Vec<Auth>,
    scopes: BTreeSet<&'a str>,
    tools: BTreeSet<&'a str>,
    /// What a search finds besides the card's own text.
    keywords: BTreeSet<&'a str>,
    /// The paths of the logos for a light and for a dark background.
    light: Option<String>,
    dark: Option<String>,
}

impl<'a> Card<'a> {
    /// Adds the entry's logos to `files`.
    pub fn of(
        store: &Store,
        entry: &Entry,
        view: &'a EntryView,
        dossier: Option<&ProviderStatus>,
        files: &mut Files,
    ) -> Self {
        let methods = || view.methods.iter();
        let mut auth: Vec<_> = methods().map(|m| m.method.auth).collect();
        auth.sort();
        auth.dedup();

        let aliases = view.brand.iter().flat_map(|brand| &brand.aliases).flatten();
        let tags = view.provider.iter().flat_map(|provider| &provider.tags).flatten();
        let endpoints = methods().flat_map(|m| &m.endpoint);
        let keywords = aliases.chain(tags).chain(endpoints).map(String::as_str);

        let mut adopt = |logo: &Logo| {
            let bytes = store.read(&paths::artwork(&entry.slug, &logo.file), brand::MAX_BYTES);
            let (bytes, format) = (bytes.ok()?, Format::of_name(&logo.file)?);
            brand::inspect(&bytes, format).ok()?;
            let path = folder::logo_path(&bytes, format);
            files.insert(path.clone(), bytes);
            Some(path)
        };
        let light = view.brand.and_then(|brand| adopt(&brand.light));
        let dark = view.brand.and_then(|brand| brand.dark.as_ref()).map_or(light.clone(), adopt);

        Self {
            review: dossier.and_then(ProviderStatus::state),
            tier: view.tier,
            auth,
            scopes: methods().flat_map(|m| m.scopes).map(String::as_str).collect(),
            tools: methods().flat_map(|m| &m.tools).map(|tool| tool.name).collect(),
            keywords: keywords.chain([&**view.slug]).collect(),
            light,
            dark,
        }
    }
}

/// What a reviewer needs of a tool method, in the server's own words.
#[derive(Serialize)]
pub struct Details<'a> {
    review: ReviewState,
    command: String,
    instructions: Option<Cow<'a, str>>,
    tools: BTreeMap<&'a str, ToolDetails<'a>>,
}

#[derive(Serialize)]
struct ToolDetails<'a> {
    description: Cow<'a, str>,
    arguments: Vec<&'a String>,
}

impl<'a> Details<'a> {
    pub fn by_method(dossier: Option<&'a ProviderStatus>) -> BTreeMap<&'a MethodKey, Self> {
        let statuses = dossier.into_iter().flat_map(|dossier| &dossier.methods);
        statuses.map(|status| (&status.method.declared.key, Self::of(status))).collect()
    }

    fn of(status: &'a MethodStatus) -> Self {
        let tools = status.tools.iter().map(|(name, tool)| {
            let properties = tool.definition["inputSchema"]["properties"].as_object();
            let arguments = properties.into_iter().flat_map(|map| map.keys()).collect();
            (
                *name,
                ToolDetails {
                    description: text::shorten(tool.description().trim(), MAX_CHARACTERS),
                    arguments,
                },
            )
        });
        Self {
            review: status.state(),
            command: status.method.command("review"),
            instructions: status.instructions().map(|all| text::shorten(all, MAX_CHARACTERS)),
            tools: tools.collect(),
        }
    }
}
