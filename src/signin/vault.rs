//! Credentials on disk, as `tokens/<slug>/<owner>/<method>.<endpoint>.json`.
//!
//! An owner is a user, or one packed grant. With a state key, every file is encrypted under it.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::exchange::Exchange;
use super::revoke::{Forgotten, Revoking};
use super::slot::Slot;
use super::{Binding, Failure, Grant, StateKey, random_word};
use crate::json;
use crate::model::{MethodKey, Slug};
use crate::net::Client;

/// How many digits of a digest go into a file name. The file itself holds the whole binding.
const NAME_DIGITS: usize = 32;

#[derive(Clone)]
pub struct Vault {
    folder: PathBuf,
    key: Option<Arc<StateKey>>,
    /// The packed grant that owns the slots, in place of a user.
    seed: Option<String>,
}

/// What the vault has for one binding.
pub(super) enum Held {
    /// Nothing is stored under this very binding.
    Nothing,
    Live(Box<Grant>),
    /// Only a new sign-in helps. The run that meets the issuer's refusal has its words.
    Ended(Option<String>),
    /// The issuer gave no definite answer, and the grant is kept for the next try.
    Outage(String),
}

impl Vault {
    pub fn at(state_folder: &Path, key: Option<StateKey>) -> Self {
        Self { folder: state_folder.join("tokens"), key: key.map(Arc::new), seed: None }
    }

    pub fn encrypts(&self) -> bool {
        self.key.is_some()
    }

    /// The grant, refreshed if need be. An error is about the state folder or its key.
    pub(super) async fn held(&self, client: &Client, binding: &Binding) -> Result<Held> {
        let slot = self.slot(binding);
        if slot.awaits_encryption()? {
            self.encrypt_all().await?;
        }
        match slot.read(binding)? {
            Some(grant) if grant.is_live() => Ok(Held::Live(grant.into())),
            // A task of its own outlives a caller that gives up, so no rotated token is lost.
            Some(_) => tokio::spawn(renew(slot, client.clone(), binding.clone())).await?,
            None => Ok(Held::Nothing),
        }
    }

    /// The grant as it is stored, which may have to be refreshed.
    pub fn stored(&self, binding: &Binding) -> Result<Option<Grant>> {
        self.slot(binding).read(binding)
    }

    /// A live grant; `None` if the user has not signed in, or has to do so again.
    pub async fn live(&self, client: &Client, binding: &Binding) -> Result<Option<Grant>> {
        match self.held(client, binding).await? {
            Held::Live(grant) => Ok(Some(*grant)),
            Held::Nothing | Held::Ended(_) => Ok(None),
            Held::Outage(why) => bail!(why),
        }
    }

    /// Notes that the server refused `token`, so that the next use refreshes it first.
    ///
    /// What cannot be refreshed, such as a key, stays as it is: the refusal may be a passing fault.
    pub async fn expire(&self, binding: &Binding, token: &str) -> Result<()> {
        let slot = self.slot(binding).lock().await?;
        match slot.read(binding)? {
            Some(grant) if grant.token == token && grant.renewal.is_some() => {
                slot.write(binding, Grant { usable_until: Some(0), ..grant })
            }
            _ => Ok(()),
        }
    }

    pub async fn store(&self, binding: &Binding, grant: Grant) -> Result<()> {
        self.check_key()?;
        let grant = Grant { sign_in_id: Some(random_word()), ..grant };
        self.slot(binding).lock().await?.write(binding, grant)
    }

    /// The vault of the packed grant in `line`, which starts from `grant` unless it has begun.
    ///
    /// Each line has a slot of its own. So what was rotated from a line wins over that line, a new
    /// line starts afresh, and neither touches anyone's own sign-in.
    pub(super) async fn seeded(&self, line: &str, binding: &Binding, grant: Grant) -> Result<Self> {
        let vault = Self { seed: Some(line.to_owned()), ..self.clone() };
        let slot = vault.slot(binding).lock().await?;
        if slot.read(binding)?.is_none() {
            self.check_key()?;
            slot.write(binding, grant)?;
        }
        Ok(vault)
    }

    /// Fails if anything is encrypted under another key, since a folder has only one.
    pub fn check_key(&self) -> Result<()> {
        self.all_slots()?.iter().try_for_each(Slot::check_key)
    }

    /// With a key, leaves nothing in the clear. With a wrong one, changes nothing.
    pub async fn encrypt_all(&self) -> Result<()> {
        if !self.encrypts() {
            return Ok(());
        }
        self.check_key()?;
        for slot in self.all_slots()? {
            if slot.awaits_encryption()? {
                slot.lock().await?.encrypt()?;
            }
        }
        Ok(())
    }

    /// Whether anything is stored for `user` at this method, whatever it is bound to.
    pub fn has(&self, slug: &Slug, method: &MethodKey, user: &str) -> Result<bool> {
        Ok(self.methods(slug, user)?.contains(method))
    }

    /// The providers at which anything has ever been stored.
    pub fn providers(&self) -> Result<Vec<Slug>> {
        let slug = |folder: &PathBuf| folder.file_name()?.to_str()?.parse().ok();
        Ok(children(&self.folder)?.iter().filter_map(slug).collect())
    }

    /// The methods of a provider at which anything is stored for `user`.
    pub fn methods(&self, slug: &Slug, user: &str) -> Result<Vec<MethodKey>> {
        let files = children(&self.owner_folder(slug, user))?;
        Ok(files.iter().filter_map(|file| method_of(file)?.parse().ok()).collect())
    }

    /// Removes a provider's credentials, and then has each revoked where its issuer offers that.
    pub async fn forget(
        &self,
        slug: &Slug,
        method: Option<&MethodKey>,
        user: Option<&str>,
        revoking: Revoking<'_>,
    ) -> Result<Vec<Forgotten>> {
        let folders = match user {
            Some(user) => vec![self.owner_folder(slug, user)],
            None => children(&self.folder.join(&**slug))?,
        };
        let slots = self.slots_in(&folders, method)?;
        if matches!(revoking, Revoking::Through(_)) {
            // Once its file is gone, nobody can revoke the token.
            slots.iter().try_for_each(Slot::check_key)?;
        }
        let forget = async |slot: Slot| {
            let record = slot.lock().await?.take(slug)?;
            Ok(revoking.end(record).await)
        };
        futures::future::join_all(slots.into_iter().map(forget)).await.into_iter().collect()
    }

    fn owner_folder(&self, slug: &Slug, owner: &str) -> PathBuf {
        self.folder.join(&**slug).join(&json::sha256(owner.as_bytes())[..NAME_DIGITS])
    }

    fn slot(&self, binding: &Binding) -> Slot {
        let name = format!("{}.{:.NAME_DIGITS$}.json", binding.method, binding.endpoint_sha256);
        let owner = self.seed.as_ref().unwrap_or(&binding.user);
        Slot { path: self.owner_folder(&binding.provider, owner).join(name), key: self.key.clone() }
    }

    fn all_slots(&self) -> Result<Vec<Slot>> {
        let providers = children(&self.folder)?;
        let owners = providers.iter().map(|folder| children(folder));
        self.slots_in(&owners.collect::<Result<Vec<_>>>()?.concat(), None)
    }

    /// The slots that hold something, be it only what a killed process staged.
    fn slots_in(&self, folders: &[PathBuf], method: Option<&MethodKey>) -> Result<Vec<Slot>> {
        let mut paths = BTreeSet::new();
        for folder in folders {
            for path in children(folder)? {
                if method_of(&path).is_some_and(|key| method.is_none_or(|method| **method == *key))
                {
                    paths.insert(path.with_extension("json"));
                }
            }
        }
        Ok(paths.into_iter().map(|path| Slot { path, key: self.key.clone() }).collect())
    }
}

/// The method of a credential's file, or of what a killed process staged for one.
fn method_of(file: &Path) -> Option<&str> {
    match file.file_name()?.to_str()?.rsplitn(3, '.').collect::<Vec<_>>()[..] {
        ["json" | "new", _, method] => Some(method),
        _ => None,
    }
}

async fn renew(slot: Slot, http: Client, binding: Binding) -> Result<Held> {
    let slot = slot.lock().await?;
    let Some(grant) = slot.read(&binding)? else { return Ok(Held::Nothing) };
    // Whoever held the lock may have spent the refresh token, and left a live token behind.
    if grant.is_live() {
        return Ok(Held::Live(grant.into()));
    }
    let Some(renewal) = &grant.renewal else { return Ok(Held::Ended(None)) };
    slot.check_room().context("the refresh token was not spent, since the next could be lost")?;
    let exchange =
        Exchange { http: &http, binding: &binding, resource: renewal.resource.as_deref() };
    match exchange.renew(&grant, renewal).await {
        Ok(next) => slot.write(&binding, next.clone()).map(|()| Held::Live(next.into())),
        Err(Failure::Denied(why) | Failure::ClientDenied(why)) => {
            slot.write(&binding, Grant::ended()).map(|()| Held::Ended(Some(why)))
        }
        Err(failure) => {
            Ok(Held::Outage(format!("the stored token could not be refreshed: {failure}")))
        }
    }
}

fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(vec![]),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    }
    .with_context(|| format!("cannot read {}", folder.display()))
}
