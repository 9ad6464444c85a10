//! Drafts unreviewed providers from the remote servers that a public catalog lists.
//!
//! Anyone can publish in such a catalog, so an entry is held against our own rules before it is
//! drafted, and one that would fail them is skipped. Nothing is contacted.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Import;
use super::claims::Claims;
use super::draft::{self, Draft};
use super::pasted::{Endpoint, Server, servers_in};
use crate::finding::{Code, Level};
use crate::model::{Auth, Category, Method, PageProse, Provider, Slug, Tier, sample_url};
use crate::net::Guard;
use crate::render::stored;
use crate::review::ProviderStatus;
use crate::rules::{self, Subject};
use crate::store::{Catalog, Entry, Source, paths, toml_file};
use crate::{secrets, targets, text};

const MAX_REMOTES: usize = 20;

/// Words that say nothing of whose server it is.
const FILLER: [&str; 3] = ["mcp", "server", "remote"];

/// One entry of another catalog.
pub struct Listed {
    /// Its name there, such as `com.example/notes`.
    pub id: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub website: Option<String>,
    pub category: Category,
    pub remotes: Vec<Remote>,
    /// The entry itself says that it signs in with OAuth.
    pub says_oauth: bool,
}

pub struct Remote {
    /// `None` if its URL cannot be read.
    server: Option<Server>,
}

impl Remote {
    /// The one remote of `document`, which is a server.json or Docker's server.yaml.
    pub fn of(document: &Value) -> Self {
        Self { server: servers_in(document).into_iter().next() }
    }
}

/// What reading another catalog gave.
#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Listed>,
    pub skipped: Vec<String>,
}

impl Listing {
    pub fn skip(&mut self, what: &str, why: impl std::fmt::Display) {
        let line = format!("{}: {why}", text::shorten(&secrets::redact(what), 200));
        self.skipped.push(secrets::redact(&line).into_owned());
    }

    /// Drafts each entry that fits into `catalog`. `source` names the other catalog in the drafts.
    pub fn draft(mut self, source: &str, catalog: &Catalog, guard: &Guard) -> Result<Import> {
        let (mut import, mut claims) = (Import::default(), Claims::of(catalog));
        let mut known = Vec::new();
        for listed in std::mem::take(&mut self.entries) {
            let drafted = listed.slug().and_then(|slug| {
                let (provider, unusable) = listed.provider(source, &slug, catalog, guard)?;
                require_sound(&slug, &provider, catalog, guard)?;
                claims.add(&slug, &provider).map_err(|clash| {
                    known.extend(clash.is_with_catalog.then(|| format!("{}: {clash}", listed.id)));
                    clash.to_string()
                })?;
                Ok((slug, provider, unusable))
            });
            match drafted {
                Ok((slug, provider, unusable)) => {
                    for why in unusable {
                        self.skip(&format!("a remote of {}", listed.id), why);
                    }
                    draft::placeholder_brand(&mut import.batch, &slug, &provider.name)?;
                    stored::provider(&mut import.batch, &slug, &provider)?;
                    import.providers.push(slug);
                }
                Err(why) => self.skip(&listed.id, why),
            }
        }
        ensure!(
            !import.providers.is_empty() || known.is_empty(),
            "nothing was imported, since nothing is new to this catalog ({})",
            text::listed(known, 3)
        );
        Ok(Import { skipped: self.skipped, ..import })
    }
}

/// Gives the first error that `check` would find, other than the lack of a review.
fn require_sound(
    slug: &Slug,
    provider: &Provider,
    catalog: &Catalog,
    guard: &Guard,
) -> Result<(), String> {
    let path = paths::provider(slug);
    let text = toml_file::<Provider>("", provider).map_err(|error| error.to_string())?;
    if secrets::find(&text).is_some() {
        return Err("it looks like it holds a credential".to_owned());
    }
    let provider = Some(Source { path, text, value: provider.clone().with_defaults() });
    let entry = Entry { provider, ..Entry::new(slug.clone()) };
    let status = ProviderStatus::of(&entry);
    let subject = Subject {
        entry: &entry,
        status: status.as_ref(),
        artwork: &Default::default(),
        config: catalog.settings(),
        guard,
    };
    let mut findings = rules::RULES.check(&subject);
    findings.extend(targets::enabled(&catalog.config).iter().flat_map(|t| t.check(&subject)));
    // The monogram is added afterwards.
    let is_expected = |code| matches!(code, Code::ReviewMissing | Code::LogoMissing);
    let mut errors = findings.into_iter().filter(|f| f.level == Level::Error);
    match errors.find(|error| !is_expected(error.code)) {
        Some(error) => Err(format!("it would fail `{}`: {}", error.code, error.message)),
        None => Ok(()),
    }
}

impl Listed {
    /// `com.example/notes-mcp` gives `notes`, and `com.example/mcp` gives `example`.
    fn slug(&self) -> Result<Slug, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "./_-".contains(c);
        if self.id.len() > 200 || !self.id.chars().all(is_plain) {
            return Err("its name is not one that a registry allows".to_owned());
        }
        let (namespace, name) = self.id.rsplit_once('/').unwrap_or(("", &self.id));
        let own_words = |name: &str| {
            let name = name.to_lowercase();
            let words: Vec<_> = name.split(['-', '_', '.']).collect();
            let is_telling = |word: &&str| !word.is_empty() && !FILLER.contains(word);
            let (first, last) =
                (words.iter().position(is_telling)?, words.iter().rposition(is_telling)?);
            Some(words[first..=last].join("-"))
        };
        let words = own_words(name).or_else(|| namespace.rsplit('.').find_map(own_words));
        Slug::from_name(words.as_deref().unwrap_or(name))
    }

    /// The draft, and why each remote that it lacks is unusable.
    fn provider(
        &self,
        source: &str,
        slug: &Slug,
        catalog: &Catalog,
        guard: &Guard,
    ) -> Result<(Provider, Vec<String>), String> {
        if self.remotes.len() > MAX_REMOTES {
            return Err(format!("it has more than {MAX_REMOTES} remotes"));
        }
        let name = one_line(self.title.as_deref(), 80)?.unwrap_or(slug.to_string());
        let description = one_line(self.description.as_deref(), 300)?
            .unwrap_or(format!("Connect to {name}'s MCP server."));
        let is_public = |url: &&str| guard.parse(url).is_ok() && secrets::find(url).is_none();
        let docs = self.website.as_deref().filter(is_public);
        let draft = Draft { product: &catalog.config.product, name: &name, tier: Tier::S4, docs };

        let (mut usable, mut unusable) = (Vec::<&Server>::new(), Vec::new());
        for remote in &self.remotes {
            match &remote.server {
                None => unusable.push("its URL cannot be read".to_owned()),
                Some(server) if usable.contains(&server) => {}
                Some(server) => match refusal(server, guard) {
                    Some(why) => unusable.push(why),
                    None => usable.push(server),
                },
            }
        }
        let Some(first) = usable.first() else {
            return Err(unusable.pop().unwrap_or("it has no remote server".to_owned()));
        };

        let mut methods = Vec::<Method>::new();
        let mut notes = Vec::new();
        for server in &usable {
            let (auth, basis) = self.sign_in(server);
            let mut method = draft.method(server, auth, None);
            let alike = methods.iter().filter(|known| known.key.starts_with(&*method.key)).count();
            if alike > 0 {
                method.key = draft::numbered(&method.key, alike + 1);
            }
            notes.push(format!("- `{}`: {basis}", method.key));
            methods.push(method);
        }

        let mut url_patterns: Vec<_> = usable.iter().filter_map(|server| pattern(server)).collect();
        url_patterns.sort();
        url_patterns.dedup();
        let status = format!(
            "Drafted offline from `{}` in {source}, which does not show that the vendor runs this \
             server. The tier S4 is a cautious default.",
            self.id
        );
        let auth = format!(
            "The sign-in is unconfirmed; `catalog refresh {slug}` observes it.\n\n{}",
            notes.join("\n")
        );
        let page = PageProse { status: Some(status), auth: Some(auth), ..PageProse::default() };
        let base = draft.provider(&description, vec![self.category], first, methods[0].clone());
        Ok((Provider { url_patterns, methods, page: Some(page), ..base }, unusable))
    }

    /// The likeliest sign-in, and what that rests on. Guessing "none" would understate the access.
    fn sign_in(&self, server: &Server) -> (Auth, &'static str) {
        match draft::implied_auth(server) {
            Some(Auth::None) => (Auth::None, "the entry's URL holds a secret."),
            _ if self.says_oauth => (Auth::Oauth, "the entry says OAuth, and names no scopes."),
            Some(auth) => (auth, "the entry names a key. The server may offer OAuth too."),
            None => (
                Auth::Oauth,
                "OAuth is a guess. The entry names no credential, which fits an open server too.",
            ),
        }
    }
}

fn refusal(server: &Server, guard: &Guard) -> Option<String> {
    let checked = match &server.endpoint {
        Endpoint::Url(url) => guard.check(url),
        Endpoint::Template(url) => guard.parse(&sample_url(url)).map(drop),
        Endpoint::Stdio(_) => return Some("it is a command".to_owned()),
    };
    checked.err().map(|refusal| format!("its URL is refused: {refusal}"))
}

/// A fixed URL claims only itself, since one host may serve many publishers.
fn pattern(server: &Server) -> Option<String> {
    match &server.endpoint {
        Endpoint::Url(url) => Some(url[..url::Position::AfterPath].to_owned()),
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
