//! The way through the gate to one method. Routes share no session, credential or tool list.

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::policy::{Closed, Policy};
use super::state::Subject;
use super::upstream::{self, Unavailable, Upstream};
use super::watched::Watched;
use super::{Gate, locked};
use crate::model::{MethodKey, Slug};
use crate::signin::LOCAL_USER;
use crate::store::paths;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MethodName {
    pub provider: Slug,
    pub method: MethodKey,
}

impl Display for MethodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.method)
    }
}

pub struct Route {
    pub(super) gate: Arc<Gate>,
    pub(super) name: MethodName,
    policy: Watched<Arc<Policy>>,
    pub(super) upstreams: Mutex<HashMap<upstream::Key, Arc<Upstream>>>,
    /// The users whose tools have changed.
    pub(super) changes: broadcast::Sender<Arc<str>>,
}

impl Route {
    pub(super) fn new(gate: &Arc<Gate>, name: MethodName) -> Arc<Self> {
        let files = paths::of_methods(&name.provider, std::slice::from_ref(&name.method));
        Arc::new(Self {
            gate: gate.clone(),
            policy: Watched::new(&gate.settings.store, files),
            name,
            upstreams: Mutex::default(),
            changes: broadcast::Sender::new(64),
        })
    }

    /// The route of a gate that serves nothing else, and so has no reason to start without it.
    pub fn open(gate: &Arc<Gate>, name: MethodName) -> Result<Arc<Self>, Closed> {
        let route = Self::new(gate, name);
        route.policy().map(|_| route)
    }

    /// The policy as the files have it now. The operator is told when the method opens or closes.
    pub(super) fn policy(&self) -> Result<Arc<Policy>, Closed> {
        self.policy.current(&self.gate.settings.store, |last| {
            let now = Policy::load(&self.gate, &self.name).map(Arc::new).map_err(Closed::from);
            if last.is_some_and(|last| last.as_ref().err() != now.as_ref().err()) {
                self.gate.report_standing(&self.name, now.as_ref().err());
            }
            now
        })
    }

    /// Fails if the local user has no credential. An outage at the issuer is left to the calls.
    pub(super) async fn require_local_credential(&self) -> Result<()> {
        match self.credential(&*self.policy()?, LOCAL_USER).await {
            Err(signed_out) if signed_out.is::<Unavailable>() => Err(signed_out),
            _ => Ok(()),
        }
    }

    pub(super) async fn close_sessions(&self) {
        let links: Vec<_> =
            locked(&self.upstreams).drain().filter_map(|(_, upstream)| upstream.link()).collect();
        futures::future::join_all(links.iter().map(|link| link.session.close())).await;
    }

    /// Ends what `user` had open under their last account, and has their clients list again.
    pub(super) fn change_account(&self, user: &Arc<str>) {
        for upstream in locked(&self.upstreams).values().filter(|known| known.user == *user) {
            *locked(&upstream.resources) = Default::default();
            upstream.hang_up();
        }
        let _ = self.changes.send(user.clone());
    }

    pub(super) fn subject(&self, user: &str, tool: &str) -> Subject {
        Subject::new(user, &self.name.provider, &self.name.method, tool)
    }
}
