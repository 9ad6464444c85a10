//! Whether a method may be served at all, asked of the same code as `check` asks.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::menu::Menu;
use super::{Gate, MethodName};
use crate::access::{Access, Credential, Endpoint, Supplied};
use crate::finding::Finding;
use crate::json::Node;
use crate::model::{Auth, Mode};
use crate::review::{Covered, MethodStatus, Use};
use crate::signin::{Binding, Failure, Grant, LOCAL_USER};
use crate::store::{Entry, MethodEntry};
use crate::{json, secrets, tools};

/// Why a method is not served.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Closed {
    /// A file that the method depends on is missing, or does not load.
    #[error("{0}")]
    Unreadable(String),
    /// A review or an edit would open it.
    #[error("{0}")]
    ByCatalog(String),
    /// The operator has to supply or allow something.
    #[error("{0}")]
    BySetup(String),
}

impl From<anyhow::Error> for Closed {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| match error.downcast_ref() {
            Some(Failure::Unreviewed(why)) => Self::ByCatalog(why.clone()),
            _ => Self::BySetup(format!("{error:#}")),
        })
    }
}

impl From<Box<Finding>> for Closed {
    fn from(error: Box<Finding>) -> Self {
        let file = error.file.as_deref().unwrap_or_default();
        Self::Unreadable(format!("{file} does not load: {}", error.message))
    }
}

/// A method whose review held when its files were read.
pub struct Policy {
    entry: Entry,
    index: usize,
    pub supplied: Supplied,
    pub fixed_arguments: Value,
    /// The digest of everything that a connection is made from.
    pub destination: String,
    /// Where the vault keeps the local user's credential, if the method needs one from there.
    binding: Option<Binding>,
    recorded_menu: OnceLock<Arc<Menu>>,
}

impl Policy {
    /// Fails on whatever can be known to be wrong without contacting the server.
    pub fn load(gate: &Gate, name: &MethodName) -> Result<Self> {
        let (store, operator) = (&gate.settings.store, &gate.settings.operator);
        let keys = std::slice::from_ref(&name.method);
        let entry = store.load_methods(&name.provider, keys).map_err(Closed::from)?;
        let method = (entry.tool_methods().find(|method| method.key == name.method))
            .ok_or_else(|| Closed::ByCatalog(format!("the method `{}` is gone", name.method)))?;
        let status = MethodStatus::of(method);
        let admitted = status.admit(Use::Serve { features: &operator.features });
        admitted.map_err(|refused| Closed::ByCatalog(refused.to_string()))?;
        let access = Access::of(method).with_context(|| format!("cannot serve {method}"))?;
        let (supplied, endpoint) =
            operator.supply(method, &access, |warning| gate.warn(warning))?;
        endpoint.url().map(|url| gate.client.guard().check(url)).transpose()?;
        let needs_vault = access.credential != Credential::None && supplied.token.is_none();
        let server = endpoint.url().filter(|_| needs_vault);

        let Supplied { fields, token, keys, secret_url, variables, .. } = &supplied;
        let account = json!([fields, token, keys, secret_url, variables]);
        Ok(Self {
            binding: server.map(|url| Binding::of(&status, url, LOCAL_USER)).transpose()?,
            index: method.index,
            fixed_arguments: method.fixed_arguments(),
            destination: json::digest(&json!([entry.slug, Covered::of(method).access, account])),
            supplied,
            entry,
            recorded_menu: OnceLock::new(),
        })
    }

    /// Where the vault keeps `user`'s credential; `None` if the method needs none from there.
    pub fn binding(&self, user: &str) -> Option<Binding> {
        let mut binding = self.binding.clone()?;
        binding.user = user.to_owned();
        Some(binding)
    }

    pub fn endpoint(&self, grant: Option<&Grant>) -> Result<Endpoint> {
        let token = grant.map(|grant| grant.token.clone()).or(self.supplied.token.clone());
        Ok(self.access().bind(&Supplied { token, ..self.supplied.clone() })?)
    }

    /// The endpoint and its fields as a person should see them, without any credential.
    pub fn shown_endpoint(&self) -> String {
        let endpoint = self.access().address.to_string();
        let fields = self.supplied.fields.iter().map(|(key, value)| format!(", {key}={value}"));
        secrets::redact(&(endpoint + &fields.collect::<String>())).into_owned()
    }

    pub fn uses_oauth(&self) -> bool {
        self.method().auth == Auth::Oauth
    }

    pub fn method(&self) -> MethodEntry<'_> {
        self.entry.methods().nth(self.index).expect("it was found when the entry was loaded")
    }

    pub fn access(&self) -> Access<'_> {
        Access::of(self.method()).expect("it was resolved when the entry was loaded")
    }

    pub fn status(&self) -> MethodStatus<'_> {
        MethodStatus::of(self.method())
    }

    /// What would be offered if the server listed the tools that the ledger has.
    pub fn recorded_menu(&self) -> Arc<Menu> {
        self.recorded_menu.get_or_init(|| Arc::new(Menu::recorded(&self.status()))).clone()
    }

    /// The recorded definition of a tool that the review does not deny.
    pub fn recorded_tool(&self, name: &str) -> Option<&Node> {
        let records = self.method().records;
        records.review.as_ref()?.tools.get(name).filter(|review| review.mode != Mode::Deny)?;
        records.inventory.as_ref()?.tools.iter().find(|tool| tools::name(tool) == name)
    }
}
