//! Drafts every server of a config at once, and asks nobody anything.
//!
//! Each server is looked at by itself, so that one that fails does not stop the others.

mod suggest;

use anyhow::Result;
use futures::{StreamExt, stream};
use rayon::prelude::*;

use crate::access::{Address, Environment, Given};
use crate::model::{
    Auth, Category, Config, Date, Inventory, Method, Observation, Provider, Slug, Tier, ToolList,
    ToolSource, fill_slots, is_reserved_name,
};
use crate::net::{Client, Refusal};
use crate::oauth::Documents;
use crate::observe::{self, Probe, merge};
use crate::packages::{Asker, Package, Pinning, Wanted};
use crate::render::stored;
use crate::scan::Gate;
use crate::sources::draft::{self, Draft};
use crate::sources::pasted::{Configured, Endpoint, Server};
use crate::store::{Batch, Entry, Source, Store};
use crate::watch;

/// Some of them start a package manager.
const AT_ONCE: usize = 4;

pub struct Intake<'a> {
    pub config: &'a Config,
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
    /// Its config switches it off.
    Disabled,
    /// There was no definite answer, so another run may do better.
    Unreachable(String),
    Failed(String),
}

pub struct Drafted {
    pub slug: Slug,
    pub server: Server,
    pub provider: Provider,
    pub pinnings: Vec<Pinning>,
    pub observation: Option<Observation>,
    /// Its tools, or why they were not listed.
    pub inventory: Result<Inventory, String>,
}

/// The methods that give tools, with their providers. No ledger is read for them.
type Known = [(Slug, Method)];

impl Intake<'_> {
    /// What becomes of each entry, with its name. Nothing is written.
    pub async fn run(&self, store: &Store, entries: Vec<Configured>) -> Vec<(String, Outcome)> {
        let methods_of = |slug: Slug| {
            let methods = store.provider(&slug).into_iter().flat_map(|file| file.value.methods);
            methods.filter(Method::gives_tools).map(move |method| (slug.clone(), method))
        };
        let known: Vec<_> = store.slugs().0.into_par_iter().flat_map_iter(methods_of).collect();
        let looking = stream::iter(entries).map(async |entry| {
            let name = suggest::name(&entry);
            let drafted = self.draft(&known, &name, entry).await;
            (name, drafted.map_or_else(|other| other, |new| Outcome::Drafted(Box::new(new))))
        });
        let mut outcomes: Vec<_> = looking.buffered(AT_ONCE).collect().await;

        let mut known: Vec<_> = known.into_iter().map(|(slug, m)| (identity(&m), slug)).collect();
        for (_, outcome) in &mut outcomes {
            let Outcome::Drafted(new) = outcome else { continue };
            let (own, slug) = (identity(new.method()), new.slug.clone());
            if let Some((_, first)) = known.iter().find(|(other, _)| own.is_some() && *other == own)
            {
                *outcome = Outcome::Known(first.clone());
            } else if known.iter().any(|(_, taken)| *taken == slug) {
                let why =
                    format!("`{slug}` is another server; ingest this one alone, with a `--slug`");
                *outcome = Outcome::Failed(why);
            } else {
                known.push((own, slug));
            }
        }
        outcomes
    }

    async fn draft(
        &self,
        known: &Known,
        name: &str,
        entry: Configured,
    ) -> Result<Drafted, Outcome> {
        let failed = |why: &str| Outcome::Failed(why.to_owned());
        if entry.is_disabled {
            return Err(Outcome::Disabled);
        }
        if let Some(gate) = Gate::started_by(&entry.command) {
            let slug = gate.slug.filter(|slug| known.iter().any(|(other, _)| other == slug));
            return Err(slug.map_or_else(|| failed("it is another catalog's gate"), Outcome::Known));
        }
        let mut server =
            entry.server.ok_or_else(|| failed("its URL or command cannot be understood"))?;
        let slug = Slug::from_name(name).ok().filter(|slug| !is_reserved_name(slug));
        let slug =
            slug.ok_or_else(|| failed("its name makes no slug; ingest it alone, with `--slug`"))?;
        let mut draft = Draft {
            product: self.config.product(),
            name: name.to_owned(),
            description: String::new(),
            categories: match self.categories {
                [] if self.config.has_store() => vec![Category::Other],
                given => given.to_vec(),
            },
            tier: Tier::S4,
            docs: None,
        };
        let unprobed = draft.method(&server, Auth::None, None);
        if known.iter().any(|(own, old)| *own == slug && is_same_but_for_version(old, &unprobed)) {
            return Err(Outcome::Known(slug));
        }

        let probed = self.probe(&mut server).await;
        let probed = probed.map_err(|why| failed(&format!("refused to contact it: {why}")))?;
        let sign_in = probed.as_ref().map(|probed| probed.sign_in.as_ref()).transpose();
        let sign_in = sign_in.map_err(|why| Outcome::Unreachable(why.clone()))?;
        let auth = draft::implied_auth(&server).or(sign_in.map(|seen| seen.auth)).or(self.auth);
        let auth =
            auth.ok_or_else(|| failed("it was not probed, so its sign-in needs `--auth`"))?;
        let mut method = draft.method(&server, auth, sign_in);
        let pinnings = self.pin(&mut method).await;
        let observation = probed.as_ref().and_then(|it| it.first_observation(&method, &self.today));
        let inventory = self.inventory(
            &method,
            match (&server.endpoint, probed) {
                (Endpoint::Stdio(_), _) => self.start(&slug, &method).await,
                (_, probed) => open_list(probed.as_ref()),
            },
        );

        let seen = inventory.as_ref().ok();
        method.risk_tier = self.tier.unwrap_or_else(|| suggest::tier(&method, seen));
        draft.description = suggest::description(name, entry.description.as_deref(), seen);
        let provider = draft.provider(&server, vec![method]);
        Ok(Drafted { slug, server, provider, pinnings, observation, inventory })
    }

    /// Probes a server that has a URL, and gives it the address that it redirects to.
    pub async fn probe(&self, server: &mut Server) -> Result<Option<Probe>, Refusal> {
        let Endpoint::Url(url) = &mut server.endpoint else { return Ok(None) };
        self.client.guard().check(url)?;
        if self.reach == Reach::Offline {
            return Ok(None);
        }
        let probed = observe::probe(&Documents::new(self.client.clone()), url, None).await?;
        *url = probed.url.clone();
        Ok(Some(probed))
    }

    pub async fn pin(&self, method: &mut Method) -> Vec<Pinning> {
        match self.reach {
            Reach::Offline => Vec::new(),
            _ => self.asker.pin(method, Wanted::AsWritten).await,
        }
    }

    pub fn inventory(&self, method: &Method, listed: ToolListing) -> Result<Inventory, String> {
        let (list, source) = listed?;
        Ok(merge::inventory(method, list, source, &self.today))
    }

    /// The tools of a local server.
    async fn start(&self, slug: &Slug, method: &Method) -> ToolListing {
        if self.reach != Reach::Commands {
            return Err("its command runs only with `--allow-command`".to_owned());
        }
        let provider = Provider { methods: vec![method.clone()], ..Provider::default() };
        let provider = Some(Source::unparsed(String::new(), provider.with_defaults()));
        let entry = Entry { provider, ..Entry::new(slug.clone()) };
        let method = entry.methods().next().expect("it was given one");
        let Self { client, environment, .. } = self;
        let list = watch::with_placeholders(client, method, environment, &Given::AmongOthers).await;
        Ok((list.map_err(|why| why.to_string())?, ToolSource::Command))
    }
}

/// A server's tools and where they came from, or why they were not listed.
pub type ToolListing = Result<(ToolList, ToolSource), String>;

/// The tools that a server shows to anyone.
pub fn open_list(probed: Option<&Probe>) -> ToolListing {
    Ok((probed.ok_or("it was not probed")?.tools.clone().listed()?, ToolSource::Open))
}

impl Drafted {
    pub fn method(&self) -> &Method {
        &self.provider.methods[0]
    }

    /// The files of its ledger.
    pub fn records(&self) -> Result<Batch> {
        let (slug, key, mut batch) = (&self.slug, &self.method().key, Batch::default());
        if let Some(seen) = &self.observation {
            stored::observation(&mut batch, slug, key, seen)?;
        }
        if let Ok(seen) = &self.inventory {
            stored::inventory(&mut batch, slug, key, seen)?;
        }
        Ok(batch)
    }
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
