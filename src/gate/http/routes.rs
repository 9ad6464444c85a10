//! Which method a path leads to. The catalog's files are asked each time, so an update needs no
//! restart.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use tokio::task::block_in_place;

use crate::gate::watched::Watched;
use crate::gate::{Closed, Gate, MethodName, Route, locked};
use crate::model::{MethodKey, Slug};
use crate::store::paths;

/// Each method that gives tools is at `/mcp/PROVIDER/METHOD`. Its route is made when it is first
/// needed, and is closed whenever the catalog does not let it be served.
pub struct Routes {
    gate: Arc<Gate>,
    /// The one method of a gate that serves no other. It is at `/mcp`.
    pub(super) only: Option<MethodName>,
    known: Mutex<BTreeMap<MethodName, Arc<Route>>>,
    /// The methods that each provider file declares.
    declared: Mutex<BTreeMap<Slug, Arc<Watched<Vec<MethodKey>>>>>,
}

impl Routes {
    pub fn new(gate: &Arc<Gate>, only: Option<MethodName>) -> Result<Self, Closed> {
        let mut known = BTreeMap::new();
        if let Some(name) = &only {
            known.insert(name.clone(), Route::open(gate, name.clone())?);
        }
        Ok(Self { gate: gate.clone(), only, known: known.into(), declared: Mutex::default() })
    }

    /// Where the method `name` is served.
    pub(super) fn path(&self, name: impl Display) -> String {
        if self.only.is_some() { "/mcp".to_owned() } else { format!("/mcp/{name}") }
    }

    /// What every path looks like, for a person to read.
    pub(super) fn pattern(&self) -> String {
        self.path("PROVIDER/METHOD")
    }

    /// The method that `path` would lead to, whether or not the catalog has it.
    pub(super) fn name_at(&self, path: &str) -> Option<MethodName> {
        if self.only.is_some() {
            return self.only.clone().filter(|_| path == "/mcp");
        }
        let (provider, method) = path.strip_prefix("/mcp/")?.split_once('/')?;
        Some(MethodName { provider: provider.parse().ok()?, method: method.parse().ok()? })
    }

    pub(super) fn find(&self, name: &MethodName) -> Option<Arc<Route>> {
        let known = || locked(&self.known).get(name).cloned();
        known().or_else(|| {
            block_in_place(|| self.discover(&name.provider));
            known()
        })
    }

    /// Every route, after a look for new ones.
    pub(super) fn all(&self) -> Vec<Arc<Route>> {
        if self.only.is_none() {
            let store = &self.gate.settings.store;
            block_in_place(|| store.slugs().0.iter().for_each(|slug| self.discover(slug)));
        }
        self.known()
    }

    pub(super) fn known(&self) -> Vec<Arc<Route>> {
        locked(&self.known).values().cloned().collect()
    }

    /// A closed route for each method that has left the catalog while `user` had an account there.
    pub(super) fn left_behind_by(&self, user: &str) -> Vec<Arc<Route>> {
        let vault = &self.gate.settings.vault;
        let stored = vault.providers().unwrap_or_default().into_iter().flat_map(|provider| {
            let methods = vault.methods(&provider, user).unwrap_or_default().into_iter();
            methods.map(move |method| MethodName { provider: provider.clone(), method })
        });
        let gone = stored.filter(|name| self.only.is_none() && self.find(name).is_none());
        gone.map(|name| Route::new(&self.gate, name)).collect()
    }

    /// Adds a route for each method that the provider file now declares.
    fn discover(&self, slug: &Slug) {
        let (store, file) = (&self.gate.settings.store, paths::provider(slug));
        if self.only.is_some() || !store.has(&file) {
            return;
        }
        let watch = || Arc::new(Watched::new(store, [file.clone()]));
        let declared = locked(&self.declared).entry(slug.clone()).or_insert_with(watch).clone();
        let keys = declared.current(store, |_| {
            let provider = store.provider(slug).ok_or(Closed::Unreadable(file))?;
            let methods = provider.methods.iter().filter(|m| m.gives_tools() && m.speaks_mcp());
            Ok(methods.map(|method| method.key.clone()).collect())
        });
        for method in keys.unwrap_or_default() {
            let name = MethodName { provider: slug.clone(), method };
            let route = match locked(&self.known).entry(name.clone()) {
                Entry::Vacant(place) => place.insert(Route::new(&self.gate, name)).clone(),
                Entry::Occupied(_) => continue,
            };
            self.gate.report_standing(&route.name, route.policy().err().as_ref());
        }
    }
}
