//! Agent clients, as targets. Each is a [`Client`] in `known`, and one writer serves them all.
//!
//! An export takes three steps. `server` turns each method that may be served into a [`Server`],
//! in no client's words. `entry` spells that as the client's own entry. `write` follows the
//! client's rules, to make the parts of its files that are ours.

mod description;
mod direct;
mod entry;
mod known;
mod restrictions;
mod server;
mod write;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

pub use description::Client;
pub use known::{CLAUDE, CODEX, CURSOR, GEMINI, OPENCODE};
use server::{Gates, Server};

use super::{Audience, Export, Request, Target};
use crate::access::Access;
use crate::model::TargetSettings;
use crate::review::{MethodStatus, ProviderStatus, Use};
use crate::text;

/// How a client reaches its servers.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Gated,
    Direct,
}

impl Target for Client {
    fn name(&self) -> &'static str {
        self.name
    }

    fn summary(&self) -> &'static str {
        self.summary
    }

    fn is_client(&self) -> bool {
        true
    }

    fn validate(&self, settings: &TargetSettings) -> Result<(), String> {
        if settings.managed.is_some() && self.managed.is_none() {
            return Err(format!(
                "{} has no allow-list that an administrator can deploy",
                self.title
            ));
        }
        super::refuse_all_but(&["catalog_path", "direct", "managed"], self.name, settings)
    }

    fn export(&self, request: &Request) -> Result<Export> {
        let route = if request.settings.direct { Route::Direct } else { Route::Gated };
        let (layout, list) = match request.audience {
            Audience::Project => (&self.project, self.name.to_owned()),
            Audience::Administrator => (
                self.managed.as_ref().context("the client has no allow-list")?,
                format!("{}-managed", self.name),
            ),
        };
        let mut export = Export::default();
        let gates = Gates {
            shared: request.catalog.config.gate_url.as_ref(),
            catalog: self.path_to_catalog(request, route, &mut export.notes)?,
        };

        let (mut servers, mut left_out) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let servers_of = |entry: &crate::store::Entry| {
            let statuses = ProviderStatus::of(entry).into_iter().flat_map(|own| own.methods);
            let server = |status: MethodStatus| {
                self.server(&status, route, &gates).map_err(|why| (why, status.method.to_string()))
            };
            statuses.map(server).collect::<Vec<_>>()
        };
        for methods in request.visit(servers_of)? {
            let before = servers.len();
            for method in methods {
                match method {
                    Ok(server) => servers.push(server),
                    Err((why, name)) => left_out.entry(why).or_default().push(name),
                }
            }
            export.providers += usize::from(servers.len() > before);
        }
        self.require_distinct_names(&servers, route)?;
        restrictions::require_own_kept(layout, &servers, request.folder)?;
        let list = format!(".catalog/{list}.entries");
        export.parts = Some(write::parts(layout, route, &servers, request.folder, list));

        let left_out = left_out.iter().map(|(why, names)| (text::listed(names, 50), why));
        export.notes.extend(left_out.map(|(names, why)| format!("Left out {names}: {why}.")));
        export.notes.extend(servers.iter().flat_map(|(server, _)| server.notes.iter().cloned()));
        export.notes.extend(layout.notes(route).map(str::to_owned));
        Ok(export)
    }
}

impl Client {
    /// The method as a server, with its entry; or why this client gets none.
    fn server(
        &self,
        status: &MethodStatus,
        route: Route,
        gates: &Gates,
    ) -> Result<(Server, entry::Entry), String> {
        let admitted = status.admit(Use::Serve { features: &[] });
        admitted.map_err(|refused| format!("it is {}", refused.ground))?;
        let access = Access::of(status.method).map_err(|unusable| unusable.to_string())?;
        let server = match route {
            Route::Gated => Server::gated(status, &access, self, gates),
            Route::Direct => Server::direct(status, &access, self)?,
        };
        if self.reserved_names.contains(&server.name.as_str()) {
            return Err(format!("{} keeps that name for itself", self.title));
        }
        let entry = entry::spell(self, &server.connection)?;
        Ok((server, entry))
    }

    /// What each gate is given as `-C`. It is empty where the catalog is the working directory.
    fn path_to_catalog(
        &self,
        request: &Request,
        route: Route,
        notes: &mut Vec<String>,
    ) -> Result<String> {
        // A server that is defined for a whole machine starts in every folder, so a relative path
        // would lead to whichever catalog lay there.
        let is_machine_wide = request.audience == Audience::Administrator
            && self.managed.as_ref().is_some_and(|layout| layout.servers.is_some());
        match (&request.settings.catalog_path, &request.way_to_catalog) {
            _ if route == Route::Direct => Ok(String::new()),
            (Some(path), _) => Ok(path.clone()),
            (None, Some(way)) if !is_machine_wide => Ok(way.trim_end_matches('/').to_owned()),
            (None, _) => {
                let path = crate::git::resolved(request.catalog.store.root());
                let path = path.to_str().context("the catalog's path is not UTF-8")?;
                notes.push(format!(
                    "The gates look for the catalog in {path}. If other machines keep it \
                     elsewhere, pass `--catalog-path`."
                ));
                Ok(path.to_owned())
            }
        }
    }

    /// A rule for one of two names would also hold for the other.
    fn require_distinct_names(
        &self,
        servers: &[(Server, entry::Entry)],
        route: Route,
    ) -> Result<()> {
        let mut names = BTreeMap::new();
        for (server, _) in servers {
            if let Some(other) = names.insert(&server.name, &server.method) {
                let (one, name) = (&server.method, &server.name);
                anyhow::bail!("{other} and {one} would both be named `{name}`; rename one of them");
            }
            let mut rules = BTreeMap::new();
            for tool in server.tools.iter().filter(|_| route == Route::Direct) {
                let other = rules.insert(&tool.rule, &tool.name);
                ensure!(
                    other.is_none(),
                    "the tools {} of {} are both `{}` to {}, so no rule can tell them apart; \
                     export without `--direct`, or mark the provider as unavailable",
                    text::quoted(other.into_iter().chain([&tool.name])),
                    server.method,
                    tool.rule,
                    self.title
                );
            }
        }
        Ok(())
    }
}
