//! Keeps each user's view of the server fresh: the session, the tool list, and the review of it.
//!
//! A list goes stale within seconds, but a session may hold the server's state. So when a listing
//! fails, only the view is dropped. The session is replaced only when it is known to be lost.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::link::Link;
use super::menu::{Cause, Menu};
use super::peer::Request;
use super::policy::{Closed, Policy};
use super::resources::LinkedResources;
use super::roots::{Owner, Roots};
use super::state::{Decision, Subject};
use super::{Route, locked};

/// No call is judged by a list that is older than this.
const LIST_LIFETIME: Duration = Duration::from_secs(30);
/// While calls come in, the list is renewed this early, so that none of them waits for it.
const RENEWAL_AGE: Duration = Duration::from_secs(20);
const IN_USE: Duration = Duration::from_secs(120);
/// When a gate with many users lets a session go.
const ABANDONED: Duration = Duration::from_secs(30 * 60);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// How long a client waits for the list of a server that is occupied.
const PATIENCE: Duration = Duration::from_millis(250);
/// When a list that has not come is taken to be waiting for the roots.
const STALLED: Duration = Duration::from_secs(2);

/// Why there is nothing to offer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unavailable {
    #[error(transparent)]
    Closed(#[from] Closed),
    /// The user has no credential.
    #[error("{0}")]
    SignedOut(String),
    #[error("{0}")]
    Upstream(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Within its lifetime, with no change announced since.
    Recent,
    /// Asked of the server after this moment.
    Now,
}

/// One listing, held against one policy.
pub struct View {
    pub policy: Arc<Policy>,
    pub link: Arc<Link>,
    pub menu: Arc<Menu>,
    asked: Instant,
    announcements: u64,
    invalidated: AtomicBool,
}

impl View {
    /// Has the next use list again, which shows whether the session is lost.
    pub fn invalidate(&self) {
        self.invalidated.store(true, Ordering::Relaxed);
    }

    fn is_announced_stale(&self) -> bool {
        self.link.session.tool_announcements() != self.announcements
    }

    fn is_recent(&self) -> bool {
        self.asked.elapsed() < LIST_LIFETIME
            && !self.is_announced_stale()
            && !self.invalidated.load(Ordering::Relaxed)
            && !self.link.session.has_ended()
    }
}

pub type Key = (Arc<str>, Owner);

/// What the gate keeps for one user, or for one client that has roots.
pub struct Upstream {
    pub user: Arc<str>,
    pub roots: Option<Arc<Roots>>,
    pub resources: Mutex<LinkedResources>,
    known: Mutex<Known>,
    /// Held while listing. Those who waited for an attempt that failed share its failure.
    listing: tokio::sync::Mutex<Option<(Instant, Unavailable)>>,
}

struct Known {
    link: Option<Arc<Link>>,
    view: Option<Arc<View>>,
    /// What clients were last able to see. It outlasts an outage.
    menu: Option<Arc<Menu>>,
    used: Instant,
}

impl Upstream {
    fn view(&self) -> Option<Arc<View>> {
        locked(&self.known).view.clone()
    }

    pub fn link(&self) -> Option<Arc<Link>> {
        locked(&self.known).link.clone()
    }

    /// Drops the view, and gives the link that there was.
    pub fn replace_link(&self, link: Option<Arc<Link>>) -> Option<Arc<Link>> {
        let mut known = locked(&self.known);
        known.view = None;
        std::mem::replace(&mut known.link, link)
    }

    pub fn hang_up(&self) {
        self.replace_link(None).into_iter().for_each(Link::retire);
    }
}

impl Route {
    pub(super) fn upstream(self: &Arc<Self>, request: &Request) -> Arc<Upstream> {
        let (user, owner) = (&request.peer.user, self.owner_of_roots(request));
        let mut upstreams = locked(&self.upstreams);
        let upstream = upstreams.entry((user.clone(), owner)).or_insert_with_key(|key| {
            let known = Known { link: None, view: None, menu: None, used: Instant::now() };
            let upstream = Arc::new(Upstream {
                user: user.clone(),
                roots: Roots::of(owner, &request.peer),
                resources: Mutex::default(),
                known: Mutex::new(known),
                listing: Default::default(),
            });
            tokio::spawn(self.clone().watch(key.clone(), upstream.clone()));
            upstream
        });
        locked(&upstream.known).used = Instant::now();
        upstream.clone()
    }

    /// What may be called. Any doubt about it is an error: no call is judged by an old list.
    pub(super) async fn view(
        &self,
        upstream: &Upstream,
        freshness: Freshness,
    ) -> Result<Arc<View>, Unavailable> {
        if freshness == Freshness::Recent
            && let Some(view) = upstream.view().filter(|view| view.is_recent())
            && self.has_current_credential(&view.link).await
            && self.policy().is_ok_and(|policy| Arc::ptr_eq(&policy, &view.policy))
        {
            return Ok(view);
        }
        Box::pin(self.refresh(upstream)).await
    }

    /// The tools as the server lists them now, or as it last did if calls keep it from answering.
    pub(super) async fn menu_for_listing(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
    ) -> Result<Arc<Menu>, Unavailable> {
        let mut listing =
            pin!(self.menu_unless(upstream, Freshness::Now, |link| link.session.is_busy()));
        if let Ok(menu) = tokio::time::timeout(STALLED, &mut listing).await {
            return menu;
        }
        if upstream.link().is_some_and(|link| link.session.awaits_answer()) {
            upstream.roots.iter().for_each(|roots| roots.stop_waiting());
        }
        listing.await
    }

    /// A server may await the roots before it lists, and a client names them only once greeted.
    pub(super) async fn menu_for_greeting(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
    ) -> Result<Arc<Menu>, Unavailable> {
        let is_occupied = |link: &Link| link.session.is_busy() || link.session.awaits_answer();
        self.menu_unless(upstream, Freshness::Recent, is_occupied).await
    }

    async fn menu_unless(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        freshness: Freshness,
        is_occupied: fn(&Link) -> bool,
    ) -> Result<Arc<Menu>, Unavailable> {
        // The listing goes on without us, and clients are told if it finds a change.
        let mut listing = tokio::spawn({
            let (route, upstream) = (self.clone(), upstream.clone());
            async move { route.menu(&upstream, freshness).await }
        });
        loop {
            if let Ok(listed) = tokio::time::timeout(PATIENCE, &mut listing).await {
                return listed.map_err(|crash| Unavailable::Upstream(crash.to_string()))?;
            }
            if let Some(link) = upstream.link().filter(|link| is_occupied(link)) {
                let (policy, last) = (self.policy()?, locked(&upstream.known).menu.clone());
                let last = last.unwrap_or_default();
                let tools: Vec<_> =
                    last.offered.values().map(|tool| tool.definition.clone()).collect();
                return Ok(Arc::new(Menu::of(&policy.status(), &link.session, &tools, &last)));
            }
        }
    }

    async fn menu(
        &self,
        upstream: &Upstream,
        freshness: Freshness,
    ) -> Result<Arc<Menu>, Unavailable> {
        match self.view(upstream, freshness).await {
            // An agent that sees no tools makes no call, and so never gets the link to connect.
            Err(Unavailable::SignedOut(_)) if self.gate.settings.portal.is_some() => {
                let menu = self.policy()?.recorded_menu();
                self.publish(upstream, menu.clone());
                Ok(menu)
            }
            viewed => viewed.map(|view| view.menu.clone()),
        }
    }

    async fn refresh(&self, upstream: &Upstream) -> Result<Arc<View>, Unavailable> {
        let wanted = Instant::now();
        let mut last_failure = upstream.listing.lock().await;
        if let Some((_, failure)) = last_failure.as_ref().filter(|(time, _)| *time > wanted) {
            return Err(failure.clone());
        }
        // A review can be withdrawn while the server takes its time over the list.
        loop {
            let policy = self.policy().inspect_err(|_| {
                // The session stays, since the files may be in the middle of an update.
                locked(&upstream.known).view = None;
                self.publish(upstream, Arc::default());
            })?;
            let since_wanted = upstream.view().filter(|view| view.asked >= wanted);
            if let Some(view) = since_wanted.filter(|view| Arc::ptr_eq(&view.policy, &policy)) {
                return Ok(view);
            }
            let failed_before = last_failure.take().is_some();
            let list = |link| self.list(upstream, &policy, link);
            match self.with_link(upstream, &policy, failed_before, list).await {
                Ok(view) => {
                    self.publish(upstream, view.menu.clone());
                    locked(&upstream.known).view = Some(Arc::new(view));
                }
                Err(error) => {
                    locked(&upstream.known).view = None;
                    let why = match (error.downcast_ref::<Unavailable>(), error.downcast_ref()) {
                        (Some(signed_out), _) => signed_out.clone(),
                        (_, Some(failure)) => Unavailable::Upstream(self.explain(failure)),
                        _ => Unavailable::Upstream(format!("{error:#}")),
                    };
                    *last_failure = Some((Instant::now(), why.clone()));
                    return Err(why);
                }
            }
        }
    }

    async fn list(
        &self,
        upstream: &Upstream,
        policy: &Arc<Policy>,
        link: Arc<Link>,
    ) -> Result<View> {
        loop {
            let session = &link.session;
            let (asked, announcements) = (Instant::now(), session.tool_announcements());
            let live = match session.list_tools().await {
                // A server with one thread answers once its call is done.
                Err(incomplete) if incomplete.failure.is_timeout() && session.is_busy() => continue,
                listed => listed.map_err(|incomplete| incomplete.failure)?,
            };
            // Users who start from the ledger's menu share one copy of each compiled schema.
            let previous = locked(&upstream.known).view.as_ref().map(|view| view.menu.clone());
            let previous = previous.unwrap_or_else(|| policy.recorded_menu());
            let menu = Arc::new(Menu::of(&policy.status(), session, &live, &previous));
            let (policy, invalidated) = (policy.clone(), false.into());
            return Ok(View { policy, link, menu, asked, announcements, invalidated });
        }
    }

    /// Logs what is newly withheld, and tells the user's clients if their tools have changed.
    fn publish(&self, upstream: &Upstream, menu: Arc<Menu>) {
        let before = locked(&upstream.known).menu.replace(menu.clone());
        for (name, withheld) in &menu.withheld {
            let is_known = before.as_ref().is_some_and(|b| b.withheld.get(name) == Some(withheld));
            if is_known || withheld.cause == Cause::Denied {
                continue;
            }
            self.gate.warn(format!("`{name}` is withheld: {}", withheld.cause));
            if withheld.cause.is_unreviewed() {
                let fingerprint = Some(withheld.fingerprint.clone());
                let subject = Subject { fingerprint, ..self.subject(&upstream.user, name) };
                self.gate.note(&subject, Decision::Withheld, &withheld.cause.to_string());
            }
        }
        if before.is_some_and(|before| !before.lists_same_as(&menu)) {
            let _ = self.changes.send(upstream.user.clone());
        }
    }

    /// Notices changes between calls, so that clients hear of them.
    async fn watch(self: Arc<Self>, key: Key, upstream: Arc<Upstream>) {
        let (mut seen, mut closed_since) = (self.policy().ok(), None);
        while self.gate.serves_after(WATCH_INTERVAL).await {
            let idle = locked(&upstream.known).used.elapsed();
            let is_orphaned = upstream.roots.as_ref().is_some_and(|roots| roots.are_orphaned());
            if self.gate.settings.listening && (idle > ABANDONED || is_orphaned) {
                locked(&self.upstreams).remove(&key);
                return upstream.hang_up();
            }
            let policy = self.policy().ok();
            closed_since = policy.is_none().then(|| closed_since.unwrap_or_else(Instant::now));
            if closed_since.is_some_and(|since| since.elapsed() >= WATCH_INTERVAL) {
                upstream.hang_up();
            }
            let is_rereviewed = policy.as_ref().map(Arc::as_ptr) != seen.as_ref().map(Arc::as_ptr);
            seen = policy;
            let is_due = upstream.view().is_some_and(|view| {
                view.is_announced_stale() || (idle < IN_USE && view.asked.elapsed() > RENEWAL_AGE)
            });
            if is_due || is_rereviewed {
                let freshness = if is_due { Freshness::Now } else { Freshness::Recent };
                let _ = self.menu(&upstream, freshness).await;
            }
        }
    }
}
