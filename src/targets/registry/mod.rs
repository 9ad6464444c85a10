//! The format of the official MCP registry: a list of `server.json` entries.

mod export;
mod remote;
mod version;

use anyhow::Result;

pub use export::{FILE, PUBLISHER};
use version::Versions;

use super::{Export, Request, Target};
use crate::model::TargetSettings;

pub struct Registry;

impl Target for Registry {
    fn name(&self) -> &'static str {
        "registry"
    }

    fn summary(&self) -> &'static str {
        "servers.json, a list in the official MCP registry's format, with the reviews under `_meta`"
    }

    fn validate(&self, settings: &TargetSettings) -> Result<(), String> {
        super::refuse_all_but(&["namespace"], self.name(), settings)?;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
        let fits = |text: &String| (1..100).contains(&text.len()) && text.chars().all(is_allowed);
        match settings.namespace.as_ref().is_none_or(fits) {
            true => Ok(()),
            false => Err("the namespace must be a reversed domain, such as com.example".to_owned()),
        }
    }

    fn export(&self, request: &Request) -> Result<Export> {
        let namespace = request.settings.namespace.as_deref().unwrap_or("local.catalog");
        export::export(request, namespace, &Versions::saved_in(request.folder))
    }
}
