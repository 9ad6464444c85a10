//! What the site's templates are given besides an entry's own view.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;
use serde::Serialize;

use super::folder;
use crate::brand::{self, Format};
use crate::model::{Auth, Availability, Logo, Mark, Method, MethodKey, Mode, Risk, Tier};
use crate::render::view::{EntryView, MethodView};
use crate::review::{MethodStatus, ProviderStatus, ReviewState, Use};
use crate::store::output::{File, Update};
use crate::store::{Entry, Store, paths};
use crate::text;

/// So that one server's endless text cannot stop the whole site.
pub const MAX_CHARACTERS: usize = 20_000;

/// An entry as lists show it and filter it.
#[derive(Serialize)]
pub struct Card<'a> {
    /// `None` if it gives agents no tools.
    pub review: Option<ReviewState>,
    pub tier: Option<Tier>,
    /// Its availability counts only once it is published, unless it keeps everyone out anyway.
    unpublished: bool,
    /// The filters, `scope` and `tool`, for which the catalog does not know all that it has.
    unknown: Vec<&'static str>,
    auth: Vec<Auth>,
    scopes: BTreeSet<&'a str>,
    tools: BTreeSet<&'a str>,
    /// What a search finds besides the card's own text.
    keywords: BTreeSet<&'a str>,
    /// Whether it has a logo or needs one. Outside a store, most providers have none.
    shows_logo: bool,
    /// The paths of the logos for a light and for a dark background.
    light: Option<String>,
    dark: Option<String>,
}

impl<'a> Card<'a> {
    /// Adds the entry's logos to `site`.
    pub fn of(
        store: &Store,
        entry: &Entry,
        view: &'a EntryView,
        status: Option<&ProviderStatus>,
        site: &Update,
    ) -> Self {
        let methods = || view.methods.iter();
        let mut auth: Vec<_> = methods().map(|m| m.method.auth).collect();
        auth.sort();
        auth.dedup();

        let aliases = view.brand.iter().flat_map(|brand| &brand.aliases).flatten();
        let tags = view.provider.iter().flat_map(|provider| &provider.tags).flatten();
        let endpoints = methods().flat_map(|m| &m.endpoint);
        let keywords = aliases.chain(tags).chain(endpoints).map(String::as_str);

        let adopt = |logo: &Logo| {
            let bytes = store.read(&paths::artwork(&entry.slug, &logo.file), brand::MAX_BYTES);
            let (bytes, format) = (bytes.ok()?, Format::of_name(&logo.file)?);
            brand::inspect(&bytes, format).ok()?;
            let path = folder::logo_path(&bytes, format);
            site.put(File::noticed(&path, bytes));
            Some(path)
        };
        let light = view.brand.and_then(|brand| adopt(&brand.light));
        let dark = view.brand.and_then(|brand| brand.dark.as_ref()).map_or(light.clone(), adopt);

        let is_shut = matches!(
            view.availability,
            Some(Availability::Blocked { .. } | Availability::Unavailable { .. })
        );
        let tool_methods = || methods().filter(|m| m.gives_tools);
        let unknown = [
            ("scope", tool_methods().any(|m| m.method.auth != Auth::None && m.scopes.is_empty())),
            ("tool", tool_methods().any(|m| m.tools_seen.is_none())),
        ];
        let scopes = methods().flat_map(|m| m.scopes.iter().chain(source_scopes(m.method)));
        Self {
            unpublished: !is_shut && status.is_some_and(|provider| !provider.is_published()),
            unknown: unknown
                .into_iter()
                .filter_map(|(name, is_so)| is_so.then_some(name))
                .collect(),
            review: status.and_then(ProviderStatus::state),
            tier: view.tier,
            auth,
            scopes: scopes.map(String::as_str).collect(),
            tools: methods().flat_map(|m| &m.tools).map(|tool| tool.name).collect(),
            keywords: keywords.chain([&**view.slug]).collect(),
            shows_logo: entry.is_for_store || view.brand.is_some(),
            light,
            dark,
        }
    }
}

/// The scopes of the credentials that another service may supply in place of a sign-in.
fn source_scopes(method: &Method) -> impl Iterator<Item = &String> {
    let sources = method.credential_sources.iter().flat_map(|sources| &sources.vercel_connect);
    sources.flat_map(|source| &source.scopes)
}

/// What a reviewer needs of a tool method, in the server's own words.
#[derive(Serialize)]
pub struct Details<'a> {
    review: ReviewState,
    command: String,
    /// Why the gate refuses it even with its feature key on, and why it is not published.
    not_served: Option<String>,
    not_published: Option<String>,
    instructions: Option<Cow<'a, str>>,
    instructions_fate: Fate,
    tools: BTreeMap<&'a str, ToolDetails<'a>>,
    counts: Counts,
}

/// What the gate does with a server's instructions.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Accepted,
    Denied,
    Unreviewed,
}

#[derive(Serialize)]
struct ToolDetails<'a> {
    description: Cow<'a, str>,
    arguments: Vec<&'a str>,
    /// The mode in the last review, which may have been of another definition.
    was: Option<Mode>,
}

/// How many tools have each value.
#[derive(Serialize)]
struct Counts {
    modes: Vec<(String, usize)>,
    classes: Vec<(Risk, usize)>,
    marks: Vec<(Mark, usize)>,
}

impl<'a> Details<'a> {
    pub fn by_method(
        status: Option<&'a ProviderStatus>,
        view: &EntryView,
    ) -> BTreeMap<&'a MethodKey, Self> {
        let statuses = status.into_iter().flat_map(|provider| &provider.methods);
        let details = |one: &'a MethodStatus| Self::of(one, &view.methods[one.method.index]);
        statuses.map(|status| (&status.method.declared.key, details(status))).collect()
    }

    fn of(status: &'a MethodStatus, view: &MethodView) -> Self {
        let tools = status.tools.iter().map(|(name, tool)| {
            let properties = tool.definition["inputSchema"]["properties"].members();
            let details = ToolDetails {
                description: text::shorten(tool.description().trim(), MAX_CHARACTERS),
                arguments: properties.map(|(name, _)| name).collect(),
                was: status.recorded().get(*name).map(|decision| decision.mode),
            };
            (*name, details)
        });
        let refusal = |wanted| status.admit(wanted).err().map(|why| why.to_string());
        let features = status.method.provider.experimental_feature_key.as_slice();
        Self {
            review: status.state(),
            command: status.method.command("review"),
            not_served: refusal(Use::Serve { features }),
            not_published: refusal(Use::Publish),
            instructions: status.instructions().map(|all| text::shorten(all, MAX_CHARACTERS)),
            instructions_fate: match status.review {
                Some(review) if review.instructions_denied => Fate::Denied,
                _ if status.accepts_instructions(status.instructions()) => Fate::Accepted,
                _ => Fate::Unreviewed,
            },
            tools: tools.collect(),
            counts: Counts::of(view),
        }
    }
}

impl Counts {
    fn of(view: &MethodView) -> Self {
        let tools = || view.tools.iter();
        let modes = std::iter::once(None).chain(Mode::value_variants().iter().copied().map(Some));
        let name = |mode: Option<Mode>| mode.map_or("unreviewed".to_owned(), |m| m.to_string());
        let (classes, marks) = (Risk::value_variants().iter(), Mark::value_variants().iter());
        Self {
            modes: modes.map(|m| (name(m), tools().filter(|t| t.mode == m).count())).collect(),
            classes: classes.map(|c| (*c, tools().filter(|t| t.risk == *c).count())).collect(),
            marks: marks.map(|m| (*m, tools().filter(|t| t.marks.contains(m)).count())).collect(),
        }
    }
}
