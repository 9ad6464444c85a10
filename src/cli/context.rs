//! What every command is given: the global flags, and the catalog, clock and network they name.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use etcetera::BaseStrategy;
use url::{Host, Url};

use super::{Console, Exit, Format};
use crate::access::Environment;
use crate::model::{Date, MethodKey, Slug};
use crate::net::{Client, Guard, Settings};
use crate::render::GENERATED;
use crate::signin::{StateKey, Vault};
use crate::store::{self, Catalog, Entry, Lock, MethodEntry, Store, paths};
use crate::{git, text};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Use the catalog in DIR, not the nearest one at or above the working directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// `sarif` and `github` are for `check` and `scan`; `markdown` is for `diff` and `explain`
    #[arg(long, global = true, default_value = "human")]
    format: Format,
    /// Answer confirmations with yes
    #[arg(long, short, global = true)]
    yes: bool,
    /// Let exactly this host be private, loopback or plain HTTP [env: CATALOG_ALLOW_HOST]
    #[arg(long, global = true, value_name = "HOST", value_parser = host, value_delimiter = ',')]
    allow_host: Vec<Host>,
    /// Send requests through this proxy
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "CATALOG_PROXY",
        hide_env_values = true,
        hide_short_help = true
    )]
    proxy: Option<String>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "CATALOG_CA_FILE",
        hide_short_help = true
    )]
    ca_file: Option<PathBuf>,
    /// How long one request may take
    #[arg(
        long,
        global = true,
        value_name = "SECONDS",
        env = "CATALOG_TIMEOUT",
        default_value_t = 15,
        hide_short_help = true
    )]
    timeout: u16,
    /// How many requests may be under way to one host; in a gate, for each user
    #[arg(long, global = true, value_name = "N", default_value = "32", hide_short_help = true)]
    per_host: std::num::NonZeroU16,
}

fn host(text: &str) -> Result<Host, String> {
    (Host::parse(text).or_else(|_| Host::parse(&format!("[{text}]"))))
        .map_err(|_| "give only a host, such as 127.0.0.1, with no scheme or port".to_owned())
}

/// A variable of the environment, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Every variable whose name and value are text.
pub fn environment() -> Environment {
    let text = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(text).collect()
}

/// A project often keeps its catalog in a subfolder, while people work at its root.
fn catalog_below(folder: &std::path::Path) -> Option<PathBuf> {
    let subfolders = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    subfolders.filter(|subfolder| Store::at(subfolder).has(paths::CONFIG)).min()
}

pub struct Context {
    pub out: Console,
    globals: Globals,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        Self { out: Console::new(globals.format, globals.yes), globals }
    }

    /// The folder that `-C` names, else the working directory.
    pub fn folder(&self) -> Result<PathBuf> {
        let folder = self.globals.folder.clone().unwrap_or_else(|| ".".into());
        std::path::absolute(folder).context("cannot find the working directory")
    }

    pub fn store(&self) -> Result<Store> {
        let folder = self.folder()?;
        let found = match self.globals.folder {
            Some(_) => Some(Store::at(&folder)).filter(|store| store.has(paths::CONFIG)),
            None => Store::find(&folder),
        };
        found.with_context(|| {
            let advice = match catalog_below(&folder) {
                Some(below) => format!("did you mean `-C {}`?", below.display()),
                None => "run `catalog init`, or name a catalog with `-C DIR`".to_owned(),
            };
            format!("no catalog.toml in {}; {advice}", folder.display())
        })
    }

    /// As [`Self::store`], but a relative `-C` may also lead from a folder further up the
    /// repository. Clients start a project's servers in whichever of its folders they are in.
    pub fn project_store(&self) -> Result<Store> {
        self.store().or_else(|missing| {
            let (Some(way), Ok(here)) = (&self.globals.folder, std::env::current_dir()) else {
                return Err(missing);
            };
            let depth = git::Place::of(&here).prefix.matches('/').count();
            let mut stores = here.ancestors().take(depth + 1).map(|up| Store::at(up.join(way)));
            stores.find(|store| store.has(paths::CONFIG)).ok_or(missing)
        })
    }

    /// The catalog, locked for writing.
    pub fn lock(&self) -> Result<Lock> {
        self.lock_folder(&self.store()?)
    }

    /// Any folder, made if need be and locked for writing.
    pub fn lock_folder(&self, store: &Store) -> Result<Lock> {
        let root = store.root();
        std::fs::create_dir_all(root)
            .with_context(|| format!("cannot create {}", root.display()))?;
        store.lock(|| self.out.note("Waiting for another `catalog` command to finish…"))
    }

    /// A folder for the site or an export, locked for writing.
    pub fn lock_output(&self, catalog: &Store, folder: &Store) -> Result<Lock> {
        let (root, output) = (git::resolved(catalog.root()), git::resolved(folder.root()));
        for own in [paths::PROVIDERS, paths::LEDGER, paths::BRANDS, paths::TEMPLATES, GENERATED] {
            ensure!(
                !output.starts_with(root.join(own)),
                "`{own}/` holds the catalog's own files; name another folder"
            );
        }
        self.lock_folder(folder)
    }

    /// The entries that `slugs` names, or else all of them, to be loaded one at a time.
    pub fn open(&self, store: &Store, slugs: &[Slug]) -> Result<Catalog<Slug>> {
        if slugs.is_empty() {
            return Ok(store.open());
        }
        for slug in slugs {
            let folders = [paths::LEDGER, paths::BRANDS].map(|folder| format!("{folder}/{slug}"));
            if !store.has(&paths::provider(slug)) && !folders.iter().any(|folder| store.has(folder))
            {
                let known = store.slugs().0;
                match text::closest(slug, known.iter().map(|slug| &**slug)) {
                    Some(likely) => {
                        bail!("there is no provider `{slug}`; did you mean `{likely}`?")
                    }
                    None => bail!("there is no provider `{slug}`"),
                }
            }
        }
        Ok(store.open_only(slugs.iter().cloned().collect()))
    }

    /// Shows whatever failed to load, or holds a credential, and stops.
    pub fn intact(&self, catalog: Catalog) -> Result<Catalog> {
        let is_masked = |slug: &String| catalog.entry(slug).is_some_and(|entry| entry.is_masked);
        let credentials = catalog.findings.iter().filter(|finding| {
            finding.holds_credential() && finding.provider.as_ref().is_some_and(is_masked)
        });
        let errors: Vec<_> = catalog.load_errors().chain(credentials).cloned().collect();
        let Some(first) = errors.first() else { return Ok(catalog) };
        self.out.obstacles(&errors);
        let file = first.file.as_deref().unwrap_or_default();
        Err(Exit::Findings.because(format!("{file} cannot be used: {}", first.message)))
    }

    /// A catalog that has only the settings.
    pub fn settings(&self, store: &Store) -> Result<Catalog> {
        self.intact(store.load_only(BTreeSet::new()))
    }

    /// A catalog that has only the entry `slug`, which loads.
    pub fn load_one(&self, store: &Store, slug: &Slug) -> Result<Catalog> {
        self.intact(self.open(store, std::slice::from_ref(slug))?.load())
    }

    /// The tool method that `key` names. Without a key, the only one, or the one that is picked.
    pub fn method<'a>(&self, entry: &'a Entry, key: Option<&MethodKey>) -> Result<MethodEntry<'a>> {
        let (slug, all): (_, Vec<_>) = (&entry.slug, entry.tool_methods().collect());
        let keys: Vec<_> = all.iter().map(|method| method.key.to_string()).collect();
        match (key, all.as_slice()) {
            (_, []) => bail!("`{slug}` has no method that gives agents tools"),
            (None, [only]) => Ok(*only),
            (None, _) if self.out.can_ask() => Ok(all[self.out.choose("Which method?", &keys)?]),
            (None, _) => bail!(
                "`{slug}` has several methods; pass `--method` with one of {}",
                text::quoted(keys)
            ),
            (Some(key), _) => {
                (all.iter().copied().find(|method| method.key == *key)).with_context(|| {
                    format!("`{slug}` has no tool method `{key}`; it has {}", text::quoted(keys))
                })
            }
        }
    }

    /// Where tokens, approvals and the audit log live: never in the catalog, which is shared.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let folder = match variable("CATALOG_STATE_DIR") {
            Some(folder) => std::path::absolute(folder)?,
            None => {
                let home = etcetera::choose_base_strategy()
                    .context("cannot find a home folder; set CATALOG_STATE_DIR")?;
                home.state_dir().unwrap_or_else(|| home.data_dir()).join("catalog")
            }
        };
        let existing = folder.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        let catalog = self.project_store().ok().and_then(|store| store.root().canonicalize().ok());
        ensure!(
            !existing.zip(catalog).is_some_and(|(existing, catalog)| existing.starts_with(catalog)),
            "tokens and approvals must stay out of the catalog; set CATALOG_STATE_DIR to a folder outside it"
        );
        Ok(folder)
    }

    pub fn vault(&self) -> Result<Vault> {
        let key = variable(StateKey::VARIABLE).map(|text| StateKey::new(&text)).transpose()?;
        Ok(Vault::at(&self.state_folder()?, key))
    }

    /// A run that only reads can do without a state folder, unless it was given a key to one.
    pub fn vault_if_any(&self) -> Result<Option<Vault>> {
        match variable(StateKey::VARIABLE) {
            Some(_) => self.vault().map(Some),
            None => Ok(self.vault().ok()),
        }
    }

    /// The day in UTC.
    pub fn today(&self) -> Date {
        jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date().into()
    }

    pub fn guard(&self) -> Result<Guard> {
        let mut allowed = self.globals.allow_host.clone();
        for name in variable("CATALOG_ALLOW_HOST").iter().flat_map(|list| list.split(',')) {
            if !name.trim().is_empty() {
                allowed
                    .push(host(name.trim()).map_err(|why| anyhow!("CATALOG_ALLOW_HOST: {why}"))?);
            }
        }
        Ok(Guard::allowing(allowed))
    }

    pub fn client(&self) -> Result<Client> {
        let Globals { proxy, ca_file, timeout, per_host, .. } = &self.globals;
        let read = |file: &PathBuf| {
            store::read_file(file, crate::json::MAX_BYTES)
                .with_context(|| format!("cannot read {}", file.display()))
        };
        let proxy = proxy.as_deref().filter(|proxy| !proxy.is_empty()).map(|proxy| {
            let url = Url::parse(proxy).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.context("`--proxy` must be an http:// or https:// URL")
        });
        // Each host that is being observed takes a connection, and the usual limit is low.
        let _ = rlimit::increase_nofile_limit(16_384);
        Client::new(Settings {
            guard: self.guard()?,
            proxy: proxy.transpose()?,
            extra_roots: ca_file.as_ref().map(read).transpose()?,
            timeout: Duration::from_secs((*timeout).into()),
            per_host: per_host.get().into(),
        })
    }

    /// Runs network work to its end, on this thread.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(work);
        // A name lookup that hangs must not keep the process alive.
        runtime.shutdown_background();
        Ok(outcome)
    }
}
