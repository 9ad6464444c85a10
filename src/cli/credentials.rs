//! Finds a method's credentials in the environment or the vault, and decides where they may go.

use anyhow::Result;
use url::Url;

use super::context::variable;
use super::{Context, inputs};
use crate::mcp::{Address, Endpoint};
use crate::model::Auth;
use crate::net::Client;
use crate::observe::connection::{self, Supplied};
use crate::review::MethodStatus;
use crate::signin::{Binding, LOCAL_USER, Vault};
use crate::store::MethodEntry;

/// The flags of every command that connects to a method.
#[derive(clap::Args, Default)]
pub struct Connecting {
    /// Fill one of the method's tenant fields
    #[arg(long = "field", value_name = "KEY=VALUE", value_parser = inputs::pair)]
    pub fields: Vec<(String, String)>,
    /// Run a stdio method's command, which the provider file chooses
    #[arg(long)]
    pub allow_command: bool,
}

/// The variable that holds `what` (`TOKEN` or `URL`) for this method alone.
pub fn own_variable(what: &str, method: MethodEntry) -> String {
    let name = format!("CATALOG_{what}_{}__{}", method.slug(), method.key);
    name.to_uppercase().replace(['-', '.'], "_")
}

/// What the user has for `access`. The plain variables and the fields count only if the command
/// line `named` it, and it alone.
pub fn supplied(method: MethodEntry, connecting: &Connecting, named: bool) -> Supplied {
    let find = |what: &str| {
        let plain = variable(&format!("CATALOG_{what}")).filter(|_| named);
        plain.or_else(|| variable(&own_variable(what, method)))
    };
    let mut supplied = Supplied {
        token: find("TOKEN").filter(|_| method.auth != Auth::None),
        secret_url: find("URL").filter(|_| method.generated_url),
        fields: connecting.fields.iter().filter(|_| named).cloned().collect(),
        env: Vec::new(),
    };
    if method.command.is_some() {
        supplied.inherit(&method, variable);
    }
    supplied
}

/// The URL that a stored credential is bound to; `None` for a command, or while a part is missing.
pub fn address(method: MethodEntry, supplied: &Supplied) -> Result<Option<Url>> {
    Ok(match connection::endpoint(method.declared, &method.provider.url_patterns, supplied)? {
        Some(Endpoint { address: Address::Http { url, .. }, .. }) => Some(url),
        _ => None,
    })
}

/// A pull request can edit an endpoint, so a credential goes only to one that a review covers, or
/// that the person at the terminal confirms. `--yes` cannot: CI passes that.
pub fn may_send(context: &Context, status: &MethodStatus, supplied: &Supplied) -> Result<bool> {
    if !supplied.is_confidential() || status.endpoint_is_reviewed() {
        return Ok(true);
    }
    let endpoint = status.method.endpoint().unwrap_or("your URL".to_owned());
    let question =
        format!("No review of {} covers {endpoint}. Send it your credential?", status.method);
    context.out.consents(&question)
}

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
        context: &Context,
        client: &Client,
        method: MethodEntry<'_>,
        supplied: &Supplied,
    ) -> Self {
        let Ok(vault) = context.vault() else {
            return Self::None;
        };
        let has_any = || vault.has(method.slug(), &method.key, LOCAL_USER).unwrap_or(false);
        if supplied.token.is_some() || method.auth == Auth::None || !has_any() {
            return Self::None;
        }
        let Ok(Some(url)) = address(method, supplied) else { return Self::None };
        match Binding::of(&MethodStatus::of(method), &url, LOCAL_USER) {
            Ok(binding) => Self::open(client, vault, binding, method).await,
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
