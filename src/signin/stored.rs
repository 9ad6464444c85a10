//! Finds what `catalog login` stored for a method, so that its tools can be listed.

use super::{Binding, LOCAL_USER, Vault};
use crate::access::{Access, Credential, Supplied};
use crate::net::Client;
use crate::review::MethodStatus;
use crate::store::MethodEntry;

/// What `catalog login` left for the local user at one method.
pub enum Login {
    None,
    Live(Vault, Box<Binding>, String),
    /// It no longer applies, which is no worse than having none.
    Unused(String),
    /// It might apply, and gave no token.
    Failed(String),
}

impl Login {
    /// The vault is not opened when the environment has `supplied` a token.
    pub async fn find(
        vault: &Vault,
        client: &Client,
        method: MethodEntry<'_>,
        access: &Access<'_>,
        supplied: &Supplied,
    ) -> Self {
        let has_any = || vault.has(method.slug(), &method.key, LOCAL_USER).unwrap_or(false);
        if supplied.token.is_some() || access.credential == Credential::None || !has_any() {
            return Self::None;
        }
        let Some(url) = access.bind(supplied).ok().and_then(|e| e.url().cloned()) else {
            return Self::None;
        };
        match Binding::of(&MethodStatus::of(method), &url, LOCAL_USER) {
            Ok(binding) => Self::open(client, vault.clone(), binding, method).await,
            Err(why) => Self::Unused(format!("your stored sign-in was not used: {why}")),
        }
    }

    async fn open(
        client: &Client,
        vault: Vault,
        binding: Binding,
        method: MethodEntry<'_>,
    ) -> Self {
        match vault.access_token(client, &binding).await {
            Ok(Some(token)) => Self::Live(vault, binding.into(), token),
            Ok(None) => Self::Unused(format!(
                "your stored sign-in has ended, or was for another endpoint, issuer or scopes; \
                 run `{}`",
                method.command("login")
            )),
            Err(error) => Self::Failed(format!("{error:#}")),
        }
    }

    pub fn token(&self) -> Option<String> {
        match self {
            Self::Live(_, _, token) => Some(token.clone()),
            _ => None,
        }
    }

    /// Gives up the token for a fresh one, and says whether that changed anything.
    pub async fn renew(&mut self, client: &Client, method: MethodEntry<'_>) -> bool {
        let before = self.token();
        if let Self::Live(vault, binding, token) = self {
            *self = match vault.expire(binding, token).await {
                Ok(()) => Self::open(client, vault.clone(), *binding.clone(), method).await,
                Err(error) => Self::Failed(format!("{error:#}")),
            };
        }
        self.token() != before
    }
}
