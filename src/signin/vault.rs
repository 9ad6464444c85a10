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
use super::revoke::Forgotten;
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
pub(super) enum Found {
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
    pub(super) async fn find(&self, client: &Client, binding: &Binding) -> Result<Found> {
        let slot = self.slot(binding);
        if slot.awaits_encryption()? {
            self.encrypt_all().await?;
        }
        match slot.read(binding)? {
            Some(grant) if grant.is_live() => Ok(Found::Live(grant.into())),
            // A task of its own outlives a caller that gives up, so no rotated token is lost.
            Some(_) => tokio::spawn(renew(slot, client.clone(), binding.clone())).await?,
            None => Ok(Found::Nothing),
        }
    }

    /// The grant as it is stored, which may have to be refreshed.
    pub fn stored(&self, binding: &Binding) -> Result<Option<Grant>> {
        self.slot(binding).read(binding)
    }

    /// A live grant; `None` if the user has not signed in, or has to do so again.
    pub async fn live(&self, client: &Client, binding: &Binding) -> Result<Option<Grant>> {
        match self.find(client, binding).await? {
            Found::Live(grant) => Ok(Some(*grant)),
            Found::Nothing | Found::Ended(_) => Ok(None),
            Found::Outage(why) => bail!(why),
        }
    }

    /// Changes the stored grant, unless another has replaced the one with this `token`.
    pub async fn amend(
        &self,
        binding: &Binding,
        token: &str,
        change: fn(&mut Grant),
    ) -> Result<()> {
        let slot = self.slot(binding).lock().await?;
        let Some(mut grant) = slot.read(binding)?.filter(|grant| grant.token == token) else {
            return Ok(());
        };
        change(&mut grant);
        slot.write(binding, grant)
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

    /// Fails if the folder is encrypted under another key. It has only one, so one file tells.
    pub fn check_key(&self) -> Result<()> {
        for provider in children(&self.folder)? {
            for owner in children(&provider)? {
                for slot in self.slots_under(&owner)? {
                    if slot.is_under_key()? {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    /// With a key, leaves nothing in the clear. With a wrong one, changes nothing.
    pub async fn encrypt_all(&self) -> Result<()> {
        if !self.encrypts() {
            return Ok(());
        }
        self.check_key()?;
        for slot in self.slots_under(&self.folder)? {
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
        revoke_with: Option<&Client>,
    ) -> Result<Vec<Forgotten>> {
        let folder = user.map_or(self.folder.join(&**slug), |user| self.owner_folder(slug, user));
        let mut slots = self.slots_under(&folder)?;
        slots.retain(|slot| method.is_none_or(|method| method_of(&slot.path) == Some(method)));
        if revoke_with.is_some() {
            // Once its file is gone, nobody can revoke the token.
            slots.iter().try_for_each(|slot| slot.is_under_key().map(drop))?;
        }
        let forget =
            async |slot: Slot| Ok(Forgotten::of(slot.lock().await?.take(slug)?, revoke_with).await);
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

    /// The slots that hold something, be it only what a killed process staged.
    fn slots_under(&self, folder: &Path) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for path in children(folder)? {
            match method_of(&path) {
                Some(_) => {
                    slots.push(Slot { path: path.with_extension("json"), key: self.key.clone() })
                }
                None if path.is_dir() => slots.extend(self.slots_under(&path)?),
                None => {}
            }
        }
        slots.dedup_by(|a, b| a.path == b.path);
        Ok(slots)
    }
}

/// The method of a credential's file, or of what a killed process staged for one.
fn method_of(file: &Path) -> Option<&str> {
    match file.file_name()?.to_str()?.rsplitn(3, '.').collect::<Vec<_>>()[..] {
        ["json" | "new", _, method] => Some(method),
        _ => None,
    }
}

async fn renew(slot: Slot, http: Client, binding: Binding) -> Result<Found> {
    let slot = slot.lock().await?;
    let Some(grant) = slot.read(&binding)? else { return Ok(Found::Nothing) };
    // Whoever held the lock may have spent the refresh token, and left a live token behind.
    if grant.is_live() {
        return Ok(Found::Live(grant.into()));
    }
    let Some(renewal) = &grant.renewal else { return Ok(Found::Ended(None)) };
    slot.check_room().context("the refresh token was not spent, since the next could be lost")?;
    let exchange = Exchange { http, binding: binding.clone(), resource: renewal.resource.clone() };
    match exchange.renew(&grant, renewal).await {
        Ok(next) => slot.write(&binding, next.clone()).map(|()| Found::Live(next.into())),
        Err(Failure::Denied(why) | Failure::ClientDenied(why)) => {
            slot.write(&binding, Grant::ended()).map(|()| Found::Ended(Some(why)))
        }
        Err(failure) => {
            Ok(Found::Outage(format!("the stored token could not be refreshed: {failure}")))
        }
    }
}

fn children(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    match fs::read_dir(folder) {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok([].into())
        }
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    }
    .with_context(|| format!("cannot read {}", folder.display()))
}
