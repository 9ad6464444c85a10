//! Which method a path leads to. The catalog's files are asked each time, so an update needs no
//! restart.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use tokio::task::block_in_place;

use crate::gate::{Gate, MethodName, Route, locked};
use crate::model::Slug;
use crate::store::paths;

pub enum Routes {
    /// One method, at `/mcp`.
    Only(Arc<Route>),
    /// Each method that gives tools, at `/mcp/PROVIDER/METHOD`. A route is made when it is first
    /// needed, and is closed whenever the catalog does not let it be served.
    All(Arc<Gate>, Mutex<BTreeMap<MethodName, Arc<Route>>>),
}

impl Routes {
    pub fn of_catalog(gate: &Arc<Gate>) -> Self {
        Self::All(gate.clone(), Mutex::default())
    }

    pub(super) fn only(&self) -> Option<&Arc<Route>> {
        let Self::Only(route) = self else { return None };
        Some(route)
    }

    pub(super) fn has_catalog(&self) -> bool {
        matches!(self, Self::All(gate, _) if gate.settings.store.has(paths::CONFIG))
    }

    /// Where the method `name` is served.
    pub(super) fn path(&self, name: impl Display) -> String {
        if self.only().is_some() { "/mcp".to_owned() } else { format!("/mcp/{name}") }
    }

    /// What every path looks like, for a person to read.
    pub(super) fn pattern(&self) -> String {
        self.path("PROVIDER/METHOD")
    }

    /// The method that `path` would lead to, whether or not the catalog has it.
    pub(super) fn name_at(&self, path: &str) -> Option<MethodName> {
        if let Some(route) = self.only() {
            return (path == "/mcp").then(|| route.name.clone());
        }
        let (provider, method) = path.strip_prefix("/mcp/")?.split_once('/')?;
        Some(MethodName { provider: provider.parse().ok()?, method: method.parse().ok()? })
    }

    pub(super) fn find(&self, name: &MethodName) -> Option<Arc<Route>> {
        match self {
            Self::Only(route) => (route.name == *name).then(|| route.clone()),
            Self::All(gate, known) => {
                let route = locked(known).get(name).cloned();
                route.or_else(|| {
                    block_in_place(|| discover(gate, known, &name.provider));
                    locked(known).get(name).cloned()
                })
            }
        }
    }

    /// Every route, after a look for new ones.
    pub(super) fn all(&self) -> Vec<Arc<Route>> {
        if let Self::All(gate, known) = self {
            let slugs = || gate.settings.store.slugs().0.into_iter();
            block_in_place(|| slugs().for_each(|slug| discover(gate, known, &slug)));
        }
        self.known()
    }

    /// A closed route for each method that has left the catalog while `user` had an account there.
    pub(super) fn left_behind_by(&self, user: &str) -> Vec<Arc<Route>> {
        let Self::All(gate, _) = self else { return Vec::new() };
        let vault = &gate.settings.vault;
        let stored = vault.providers().unwrap_or_default().into_iter().flat_map(|provider| {
            let methods = vault.methods(&provider, user).unwrap_or_default().into_iter();
            methods.map(move |method| MethodName { provider: provider.clone(), method })
        });
        stored.filter(|name| self.find(name).is_none()).map(|name| Route::new(gate, name)).collect()
    }

    pub(super) fn known(&self) -> Vec<Arc<Route>> {
        match self {
            Self::Only(route) => vec![route.clone()],
            Self::All(_, known) => locked(known).values().cloned().collect(),
        }
    }
}

/// Adds a route for each method that the provider file now declares.
fn discover(gate: &Arc<Gate>, known: &Mutex<BTreeMap<MethodName, Arc<Route>>>, slug: &Slug) {
    let provider = gate.settings.store.provider(slug);
    let methods = provider.iter().flat_map(|provider| &provider.methods);
    for method in methods.filter(|method| method.gives_tools() && method.speaks_mcp()) {
        let name = MethodName { provider: slug.clone(), method: method.key.clone() };
        if locked(known).contains_key(&name) {
            continue;
        }
        // Reading a large tool list must not keep the other routes waiting.
        let route = Route::new(gate, name.clone());
        if Arc::ptr_eq(locked(known).entry(name).or_insert(route.clone()), &route) {
            gate.report_standing(&route.name, route.policy.current().err().as_ref());
        }
    }
}
