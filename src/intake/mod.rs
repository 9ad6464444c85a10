//! Drafts every server of a config at once, and asks nobody anything.
//!
//! Each server is looked at by itself, so that one that fails does not stop the others.

mod suggest;

use anyhow::Result;
use futures::{StreamExt, stream};

use crate::access::{Address, Environment, Given};
use crate::model::{
    Auth, Category, Config, Date, Inventory, Method, Observation, Provider, Slug, Tier, ToolSource,
    fill_slots, is_reserved_name,
};
use crate::net::Client;
use crate::oauth::Documents;
use crate::observe::{self, Probe, Tools, merge};
use crate::packages::{Asker, Package};
use crate::render::stored;
use crate::scan::Gate;
use crate::sources::draft::{self, Draft};
use crate::sources::entry;
use crate::sources::pasted::{Configured, Endpoint, Server};
use crate::store::{Batch, Catalog, Entry, Source, Store};
use crate::watch::{self, Pinning, Wanted};

/// Some of them start a package manager.
const AT_ONCE: usize = 4;

pub struct Intake<'a> {
    pub catalog: &'a Catalog,
    pub client: Client,
    pub asker: Asker,
    pub environment: Environment,
    pub today: Date,
    pub reach: Reach,
    /// The sign-in of a server that shows none, and cannot be probed.
    pub auth: Option<Auth>,
    pub tier: Option<Tier>,
    pub categories: &'a [Category],
}

/// How far a run goes in order to learn about a server.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Offline,
    Network,
    /// It also starts local servers, with a placeholder for each key.
    Commands,
}

pub enum Outcome {
    Drafted(Box<Drafted>),
    /// It is the server of this provider, which is in the catalog or earlier in the config.
    Known(Slug),
    /// There was no definite answer, so another run may do better.
    Unreachable(String),
    Failed(String),
}

pub struct Drafted {
    pub slug: Slug,
    pub server: Server,
    pub pinnings: Vec<Pinning>,
    /// Its tools, or why they were not listed.
    pub inventory: Result<Inventory, String>,
    provider: Provider,
    observation: Option<Observation>,
}

impl Intake<'_> {
    /// What becomes of each entry, with its name. Nothing is written.
    pub async fn run(&self, entries: Vec<Configured>) -> Vec<(String, Outcome)> {
        let looking = stream::iter(entries).map(async |entry| {
            let name = suggest::name(&entry);
            let drafted = self.draft(&name, entry).await;
            (name, drafted.map_or_else(|other| other, |new| Outcome::Drafted(Box::new(new))))
        });
        let mut outcomes: Vec<_> = looking.buffered(AT_ONCE).collect().await;

        let methods = self.catalog.entries.iter().flat_map(|entry| entry.tool_methods());
        let mut known: Vec<_> = methods.map(|m| (identity(&m), m.slug().clone())).collect();
        for (_, outcome) in &mut outcomes {
            let Outcome::Drafted(new) = outcome else { continue };
            let own = identity(new.method());
            if let Some((_, first)) = known.iter().find(|(other, _)| own.is_some() && *other == own)
            {
                *outcome = Outcome::Known(first.clone());
            } else if known.iter().any(|(_, slug)| *slug == new.slug) {
                *outcome = taken(&new.slug);
            } else {
                known.push((own, new.slug.clone()));
            }
        }
        outcomes
    }

    async fn draft(&self, name: &str, entry: Configured) -> Result<Drafted, Outcome> {
        let failed = |why: &str| Outcome::Failed(why.to_owned());
        if let Some(gate) = Gate::started_by(&entry.command) {
            let known = gate.slug.filter(|slug| self.catalog.entry(slug).is_some());
            return Err(
                known.map_or_else(|| failed("it is another catalog's gate"), Outcome::Known)
            );
        }
        let mut server =
            entry.server.ok_or_else(|| failed("its URL or command cannot be understood"))?;
        let slug = Slug::from_name(name).ok().filter(|slug| !is_reserved_name(slug));
        let slug =
            slug.ok_or_else(|| failed("its name makes no slug; ingest it alone, with `--slug`"))?;
        let product = self.catalog.config.product();
        let mut draft = Draft { product, name, tier: Tier::S4, docs: None };
        if let Some(existing) = self.catalog.entry(&slug).filter(|entry| entry.provider.is_some()) {
            let new = draft.method(&server, Auth::None, None);
            if existing.methods().any(|old| is_same_but_for_version(&old, &new)) {
                return Err(Outcome::Known(slug));
            }
        }

        let probed = self.probe(&mut server).await?;
        let sign_in = probed.as_ref().and_then(|probed| probed.sign_in.as_ref().ok());
        let auth = draft::implied_auth(&server).or(sign_in.map(|seen| seen.auth)).or(self.auth);
        let auth =
            auth.ok_or_else(|| failed("it was not probed, so its sign-in needs `--auth`"))?;
        let mut method = draft.method(&server, auth, sign_in);
        let pinnings = match self.reach {
            Reach::Offline => Vec::new(),
            _ => watch::pin(&self.asker, &mut method, Wanted::AsWritten).await,
        };
        let observation = probed.as_ref().and_then(|it| it.first_observation(&method, &self.today));
        let inventory = match (&server.endpoint, probed) {
            (Endpoint::Stdio(_), _) if self.reach == Reach::Commands => {
                self.start(&slug, &method).await
            }
            (Endpoint::Stdio(_), _) => {
                Err("its command runs only with `--allow-command`".to_owned())
            }
            (_, None) => Err("it was not probed".to_owned()),
            (_, Some(probed)) => self.listed(&method, probed.tools),
        };

        let seen = inventory.as_ref().ok();
        draft.tier = self.tier.unwrap_or_else(|| suggest::tier(&method, seen));
        method.risk_tier = draft.tier;
        let description = suggest::description(name, entry.description.as_deref(), seen);
        let categories = match self.categories {
            [] if self.catalog.config.has_store() => vec![Category::Other],
            given => given.to_vec(),
        };
        let provider = draft.provider(&description, categories, &server, method);
        Ok(Drafted { slug, server, pinnings, inventory, provider, observation })
    }

    /// Probes a server that has a URL, and pins the address that it redirects to.
    async fn probe(&self, server: &mut Server) -> Result<Option<Probe>, Outcome> {
        let Endpoint::Url(url) = &mut server.endpoint else { return Ok(None) };
        let refused = |why| Outcome::Failed(format!("refused to contact it: {why}"));
        self.client.guard().check(url).map_err(refused)?;
        if self.reach == Reach::Offline {
            return Ok(None);
        }
        let probed =
            observe::probe(&Documents::new(self.client.clone()), url).await.map_err(refused)?;
        probed.sign_in.clone().map_err(Outcome::Unreachable)?;
        *url = probed.url.clone();
        Ok(Some(probed))
    }

    fn listed(&self, method: &Method, tools: Tools) -> Result<Inventory, String> {
        match tools {
            Tools::Listed(list) => {
                merge::inventory(None, method, list, ToolSource::Open, &self.today)
                    .ok_or_else(|| "it lists none".to_owned())
            }
            Tools::Locked(_) => Err("it shows them only to an account".to_owned()),
            Tools::Gone(why) | Tools::Crashed(why) | Tools::Incomplete(_, why) => Err(why),
        }
    }

    /// The tools of a local server.
    async fn start(&self, slug: &Slug, method: &Method) -> Result<Inventory, String> {
        let provider = Provider { methods: vec![method.clone()], ..Provider::default() };
        let provider = Some(Source::unparsed(String::new(), provider.with_defaults()));
        let entry = Entry { provider, ..Entry::new(slug.clone()) };
        let method = entry.methods().next().expect("it was given one");
        let Self { client, environment, today, .. } = self;
        let round =
            watch::with_placeholders(client, method, environment, &Given::AmongOthers, today).await;
        let why = round.gaps().next().map_or("it lists none", |(.., why)| why).to_owned();
        round.looks.into_iter().find_map(|(_, look)| look.inventory).ok_or(why)
    }
}

impl Drafted {
    pub fn method(&self) -> &Method {
        &self.provider.methods[0]
    }

    pub fn files(&self, store: &Store, config: &Config) -> Result<Batch> {
        let (Self { slug, provider, .. }, key, mut batch) =
            (self, &self.method().key, Batch::default());
        self.observation
            .iter()
            .try_for_each(|seen| stored::observation(&mut batch, slug, key, seen))?;
        self.inventory
            .iter()
            .try_for_each(|seen| stored::inventory(&mut batch, slug, key, seen))?;
        entry::new_entry(&mut batch, (store, config), slug, provider, None, None)?;
        Ok(batch)
    }
}

fn taken(slug: &Slug) -> Outcome {
    Outcome::Failed(format!("`{slug}` is another server; ingest this one alone, with a `--slug`"))
}

/// Where a server is, and what limits it. `None` where each user has a URL of their own.
fn identity(method: &Method) -> Option<Vec<String>> {
    let address = fill_slots(&Address::of(method)?.shared_text()?, |_| String::new());
    let fixed = method.config_fields().filter(|field| field.hidden == Some(true));
    let fixed =
        fixed.filter_map(|field| Some(format!("{}={}", field.key, field.default_value.as_ref()?)));
    Some([address.trim_end_matches('/').to_owned()].into_iter().chain(fixed).collect())
}

/// A config may leave open the version that an earlier run pinned.
fn is_same_but_for_version(old: &Method, new: &Method) -> bool {
    let unversioned = |method: &Method| {
        let mut command = method.command.clone();
        for Package { word, name, .. } in Package::all_of(method) {
            command.as_mut()?[word] = name;
        }
        identity(&Method { command, ..method.clone() })
    };
    unversioned(old) == unversioned(new)
}
