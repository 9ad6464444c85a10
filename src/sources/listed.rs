//! Drafts unreviewed providers from the remote servers that a public catalog lists.
//!
//! Anyone can publish in such a catalog, so an entry is held against our own rules before it is
//! drafted, and one that would fail them is skipped. Nothing is contacted.

use anyhow::{Result, ensure};
use url::{Position, Url};

use super::claims::Claims;
use super::draft::{self, Draft};
use super::naming::{Identity, Rivals};
use super::pasted::{Endpoint, Server};
use super::{Import, entry};
use crate::finding::{Code, Level};
use crate::model::{
    Auth, Category, Config, Method, PageProse, Provider, Slug, Tier, is_reserved_name, sample_url,
};
use crate::net::Guard;
use crate::review::ProviderStatus;
use crate::rules::{self, Subject};
use crate::store::{Catalog, Entry, Source, paths, toml_file};
use crate::{secrets, targets, text};

const MAX_REMOTES: usize = 20;
const MAX_TAGS: usize = 20;

/// One entry of another catalog.
pub struct Listed {
    /// Its name there, such as `com.example/notes`.
    pub id: String,
    pub title: Option<String>,
    pub description: Option<String>,
    /// A warning from whoever published it.
    pub notice: Option<String>,
    /// Links to its documentation, best first.
    pub links: Vec<String>,
    pub category: Category,
    pub tags: Vec<String>,
    /// `None` for a remote whose URL cannot be read.
    pub remotes: Vec<Option<Server>>,
    pub sign_in: SignInHint,
}

/// What an entry says of its sign-in, apart from its remotes' headers.
#[derive(Clone, Copy, PartialEq)]
pub enum SignInHint {
    Nothing,
    Oauth,
    /// There is a key, and the entry may not say where it goes.
    Key,
}

/// An entry that has a remote which a draft can hold.
struct Usable {
    listed: Listed,
    servers: Vec<Server>,
    identity: Identity,
}

/// What reading another catalog gave.
pub struct Listing {
    /// What the drafts call the other catalog.
    source: &'static str,
    pub entries: Vec<Listed>,
    pub skipped: Vec<String>,
}

impl Listing {
    pub fn of(source: &'static str) -> Self {
        Self { source, entries: Vec::new(), skipped: Vec::new() }
    }

    pub fn skip(&mut self, what: &str, why: impl std::fmt::Display) {
        let line = format!("{}: {why}", text::shorten(&secrets::redact(what), 200));
        self.skipped.push(secrets::redact(&line).into_owned());
    }

    /// Drafts each entry that fits into `catalog`.
    pub fn draft(mut self, catalog: &Catalog<Slug>, guard: &Guard) -> Result<Import> {
        let (mut import, mut claims) = (Import::default(), Claims::of(catalog));
        let mut entries = Vec::new();
        for listed in std::mem::take(&mut self.entries) {
            let id = listed.id.clone();
            entries.extend(self.usable(listed, guard).map_err(|why| self.skip(&id, why)));
        }
        entries.sort_by_key(|entry| entry.identity.precedence());
        let rivals = Rivals::of(entries.iter().map(|entry| &entry.identity));

        let mut known = Vec::new();
        for entry in &entries {
            let patterns: Vec<_> = entry.servers.iter().filter_map(pattern).collect();
            if let Some(clash) = claims.same_server(&patterns, entry.identity.vendors_slug()) {
                known
                    .extend(clash.is_with_catalog.then(|| format!("{}: {clash}", entry.listed.id)));
                self.skip(&entry.listed.id, clash);
                continue;
            }
            let drafted = entry.name(&rivals, &claims).and_then(|(slug, name)| {
                let provider = entry.provider(self.source, &slug, name, &catalog.config, guard)?;
                require_valid(&slug, &provider, catalog, guard)?;
                Ok((slug, provider))
            });
            match drafted {
                Ok((slug, provider)) => {
                    claims.add(&slug, &provider);
                    let (batch, config) = (&mut import.batch, &catalog.config);
                    if config.has_store() {
                        draft::placeholder_brand(batch, &slug, &provider.name)?;
                    }
                    entry::write_provider(batch, config, &slug, &provider)?;
                    import.providers.push(slug);
                }
                Err(why) => self.skip(&entry.listed.id, why),
            }
        }
        import.providers.sort();
        ensure!(
            !import.providers.is_empty() || known.is_empty(),
            "nothing was imported, since nothing is new to this catalog ({})",
            text::listed(known, 3)
        );
        Ok(Import { skipped: self.skipped, ..import })
    }

    fn usable(&mut self, mut listed: Listed, guard: &Guard) -> Result<Usable, String> {
        if listed.remotes.len() > MAX_REMOTES {
            return Err(format!("it has more than {MAX_REMOTES} remotes"));
        }
        let (mut servers, mut first_url, mut unusable) = (Vec::new(), None, Vec::new());
        for remote in std::mem::take(&mut listed.remotes) {
            let remote = remote.ok_or("its URL cannot be read".to_owned());
            match remote.and_then(|server| Ok((allowed_url(&server, guard)?, server))) {
                Ok((_, server)) if servers.contains(&server) => {}
                Ok((url, server)) => {
                    first_url.get_or_insert(url);
                    servers.push(server);
                }
                Err(why) => unusable.push(why),
            }
        }
        let Some(url) = first_url else {
            return Err(unusable.pop().unwrap_or("it has no remote server".to_owned()));
        };
        let identity = Identity::new(&listed.id, &url)?;
        for why in unusable {
            self.skip(&format!("a remote of {}", listed.id), why);
        }
        Ok(Usable { listed, servers, identity })
    }
}

/// Gives the first error that `check` would find, other than the lack of a review.
fn require_valid(
    slug: &Slug,
    provider: &Provider,
    catalog: &Catalog<Slug>,
    guard: &Guard,
) -> Result<(), String> {
    let path = paths::provider(slug);
    let text = toml_file::<Provider>("", provider).map_err(|error| error.to_string())?;
    if secrets::find(&text).is_some() {
        return Err("it looks like it holds a credential".to_owned());
    }
    let provider = Some(Source::unparsed(path, provider.clone().with_defaults()));
    let entry = Entry { provider, ..Entry::new(slug.clone()) };
    let status = ProviderStatus::of(&entry);
    let subject = Subject {
        entry: &entry,
        status: status.as_ref(),
        artwork: &Default::default(),
        config: catalog.settings(),
        guard,
    };
    let of_targets = targets::enabled(&catalog.config).into_iter().filter_map(|t| t.rules());
    let findings = rules::check(of_targets, &[subject]).concat();
    // The monogram is added afterwards.
    let is_expected = |code| matches!(code, Code::ReviewMissing | Code::LogoMissing);
    let mut errors = findings.into_iter().filter(|f| f.level == Level::Error);
    match errors.find(|error| !is_expected(error.code)) {
        Some(error) => Err(format!("it would fail `{}`: {}", error.code, error.message)),
        None => Ok(()),
    }
}

impl Usable {
    /// The best slug and name that are still free.
    fn name(&self, rivals: &Rivals, claims: &Claims) -> Result<(Slug, String), String> {
        let title = one_line(self.listed.title.as_deref(), 80)?;
        let is_free = |slug: &Slug| claims.is_free(slug) && !is_reserved_name(slug);
        let slug = rivals.slugs(&self.identity).into_iter().find(is_free);
        let slug = slug.ok_or("every slug that it could have is taken")?;
        let mut names = rivals.names(&self.identity, title.as_deref(), &slug).into_iter();
        let name = names.find(|name| claims.is_free(name)).unwrap_or(slug.to_string());
        Ok((slug, name))
    }

    fn provider(
        &self,
        source: &str,
        slug: &Slug,
        name: String,
        config: &Config,
        guard: &Guard,
    ) -> Result<Provider, String> {
        let (listed, usable) = (&self.listed, &self.servers);
        let description = one_line(listed.description.as_deref(), 300)?
            .unwrap_or(format!("Connect to {name}'s MCP server."));
        let is_public = |url: &&String| guard.parse(url).is_ok() && secrets::find(url).is_none();
        let docs = listed.links.iter().find(is_public).cloned();
        let (product, categories) = (config.product(), vec![listed.category]);
        let draft = Draft { product, name, description, categories, tier: Tier::S4, docs };
        let tags = listed.tags.iter().take(MAX_TAGS).map(|tag| one_line(Some(tag), 40));
        let tags: Vec<_> = tags.filter_map(Result::transpose).collect::<Result<_, _>>()?;

        let mut methods = Vec::<Method>::new();
        let mut notes = Vec::new();
        for server in usable {
            let (auth, basis) = self.sign_in(server);
            let mut method = draft.method(server, auth, None);
            let alike = methods.iter().filter(|known| known.key.starts_with(&*method.key)).count();
            if alike > 0 {
                method.key = format!("{}-{}", method.key, alike + 1).parse()?;
            }
            notes.push(format!("- `{}`: {basis}", method.key));
            methods.push(method);
        }

        let mut url_patterns: Vec<_> = usable.iter().filter_map(pattern).collect();
        url_patterns.sort();
        url_patterns.dedup();
        let status = format!(
            "Drafted offline from `{}` in {source}, which does not show that the vendor runs this \
             server. The tier S4 is a cautious default.",
            listed.id
        );
        let auth = format!(
            "The sign-in is unconfirmed; `catalog refresh {slug}` observes it.\n\n{}",
            notes.join("\n")
        );
        let page = PageProse { status: Some(status), auth: Some(auth), ..PageProse::default() };
        let base = draft.provider(&usable[0], methods);
        let tags = (!tags.is_empty()).then_some(tags);
        let notice = listed.notice.clone();
        Ok(Provider { url_patterns, tags, notice, page: Some(page), ..base })
    }

    /// The likeliest sign-in, and what that rests on. Guessing "none" would understate the access.
    fn sign_in(&self, server: &Server) -> (Auth, &'static str) {
        match (draft::implied_auth(server), self.listed.sign_in) {
            (Some(Auth::None), _) => (Auth::None, "the entry's URL holds a secret."),
            (_, SignInHint::Oauth) => (Auth::Oauth, "the entry says OAuth, and names no scopes."),
            (Some(auth), _) => (auth, "the entry names a key. The server may offer OAuth too."),
            (None, SignInHint::Key) => (
                Auth::ApiKey,
                "the entry names a key, and not where it goes. A bearer token is a guess.",
            ),
            (None, SignInHint::Nothing) => (
                Auth::Oauth,
                "OAuth is a guess. The entry names no credential, which fits an open server too.",
            ),
        }
    }
}

/// The server's URL, with any slots filled.
fn allowed_url(server: &Server, guard: &Guard) -> Result<Url, String> {
    let checked = match &server.endpoint {
        Endpoint::Url(url) => guard.check(url).map(|()| url.clone()),
        Endpoint::Template(url) => guard.parse(&sample_url(url)),
        Endpoint::Stdio(_) => return Err("it is a command".to_owned()),
    };
    checked.map_err(|refusal| format!("its URL is refused: {refusal}"))
}

/// A fixed URL claims only itself, since one host may serve many publishers.
fn pattern(server: &Server) -> Option<String> {
    match &server.endpoint {
        Endpoint::Url(url) => Some(url[..Position::AfterQuery].to_owned()),
        _ => draft::url_pattern(server),
    }
}

/// A publisher's text as one visible line; `None` if it is blank.
fn one_line(text: Option<&str>, limit: usize) -> Result<Option<String>, String> {
    let line = text.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    // Before it is shortened, which could leave a secret's start unrecognised.
    if secrets::find(&line).is_some() {
        return Err("its text looks like it holds a credential".to_owned());
    }
    Ok((!line.is_empty()).then(|| text::shorten(&text::visible(&line), limit).into_owned()))
}
