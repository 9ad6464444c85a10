//! Keeps each user's view of the server fresh: the session, the tool list, and the review of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::link::{Link, Stored, explain};
use super::menu::{Cause, Menu};
use super::policy::{Closed, Policy};
use super::state::{Decision, Subject};
use super::{Gate, locked};
use crate::mcp::Failure;

/// No call is judged by a list that is older than this.
const LIST_LIFETIME: Duration = Duration::from_secs(30);
/// While calls come in, the list is renewed this early, so that none of them waits for it.
const RENEWAL_AGE: Duration = Duration::from_secs(20);
const IN_USE: Duration = Duration::from_secs(120);
/// When a gate with many users lets a session go.
const ABANDONED: Duration = Duration::from_secs(30 * 60);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// Why there is nothing to offer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unavailable {
    #[error(transparent)]
    Closed(#[from] Closed),
    #[error("{0}")]
    Upstream(String),
}

impl From<anyhow::Error> for Unavailable {
    fn from(error: anyhow::Error) -> Self {
        Self::Upstream(error.downcast_ref().map_or_else(|| format!("{error:#}"), explain))
    }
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
    /// Has the next use list again, and reconnect if that fails.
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

/// What the gate keeps for one user.
pub struct Upstream {
    user: Arc<str>,
    known: Mutex<Known>,
    /// Held while listing. Those who waited for an attempt that failed share its failure.
    listing: tokio::sync::Mutex<Option<(Instant, Unavailable)>>,
}

struct Known {
    view: Option<Arc<View>>,
    /// What clients were last able to see. It outlasts an outage.
    menu: Option<Arc<Menu>>,
    used: Instant,
}

impl Upstream {
    fn view(&self) -> Option<Arc<View>> {
        locked(&self.known).view.clone()
    }

    /// Calls that are under way keep the old session alive, and then it is simply dropped.
    fn replace_view(&self, view: Option<Arc<View>>) -> Option<Link> {
        let old = std::mem::replace(&mut locked(&self.known).view, view)?;
        Arc::into_inner(Arc::into_inner(old)?.link)
    }

    fn retire_view(&self, view: Option<Arc<View>>) {
        if let Some(link) = self.replace_view(view) {
            tokio::spawn(async move { link.session.close().await });
        }
    }

    pub async fn hang_up(&self) {
        if let Some(link) = self.replace_view(None) {
            link.session.close().await;
        }
    }
}

impl Gate {
    /// What `user` may call. Any doubt about it is an error: an old list is never served.
    pub(super) async fn view(
        self: &Arc<Self>,
        user: &Arc<str>,
        freshness: Freshness,
    ) -> Result<Arc<View>, Unavailable> {
        let upstream = (locked(&self.upstreams).entry(user.clone()))
            .or_insert_with(|| {
                let known = Mutex::new(Known { view: None, menu: None, used: Instant::now() });
                let upstream =
                    Arc::new(Upstream { user: user.clone(), known, listing: Default::default() });
                tokio::spawn(self.clone().watch(upstream.clone()));
                upstream
            })
            .clone();
        locked(&upstream.known).used = Instant::now();
        self.refresh(&upstream, freshness).await
    }

    async fn refresh(
        &self,
        upstream: &Upstream,
        freshness: Freshness,
    ) -> Result<Arc<View>, Unavailable> {
        let wanted = Instant::now();
        if freshness == Freshness::Recent
            && let Some(view) = upstream.view().filter(|view| view.is_recent())
            && self.still_holds(&view, &upstream.user).await
        {
            return Ok(view);
        }

        let mut last_failure = upstream.listing.lock().await;
        if let Some((_, failure)) = last_failure.as_ref().filter(|(time, _)| *time > wanted) {
            return Err(failure.clone());
        }
        // A review can be withdrawn while the server takes its time over the list.
        loop {
            let policy =
                self.policy.current().inspect_err(|closed| self.close(upstream, closed))?;
            let since_wanted = upstream.view().filter(|view| view.asked >= wanted);
            if let Some(view) = since_wanted.filter(|view| Arc::ptr_eq(&view.policy, &policy)) {
                return Ok(view);
            }
            match self.list_with_second_chance(upstream, policy).await {
                Ok(view) => {
                    self.publish(upstream, view.menu.clone());
                    upstream.retire_view(Some(Arc::new(view)));
                }
                Err(error) => {
                    upstream.retire_view(None);
                    return Err(last_failure.insert((Instant::now(), error.into())).1.clone());
                }
            }
        }
    }

    /// Whether the review and the credential are still the ones that `view` was made with.
    async fn still_holds(&self, view: &View, user: &str) -> bool {
        let binding = view.link.stored.as_ref().map(|stored| stored.binding.clone());
        let credential = self.credential(&view.policy, binding, user).await;
        credential.is_ok_and(|stored| stored == view.link.stored)
            && self.policy.current().is_ok_and(|policy| Arc::ptr_eq(&policy, &view.policy))
    }

    /// Listing has no effect, so it is tried again where a new session or token could help.
    async fn list_with_second_chance(
        &self,
        upstream: &Upstream,
        policy: Arc<Policy>,
    ) -> Result<View> {
        let credential = || async {
            self.credential(&policy, policy.binding(&upstream.user)?, &upstream.user).await
        };
        let stored = credential().await?;
        let link = upstream.view().map(|view| view.link.clone());
        let link = link.filter(|l| l.destination == policy.destination && l.stored == stored);
        let was_connected = link.is_some();
        let error = match self.list(upstream, &policy, link, stored.clone()).await {
            Ok(view) => return Ok(view),
            Err(error) => error,
        };
        let Some(failure) = error.downcast_ref::<Failure>() else { return Err(error) };
        match self.expire_if_refused(stored.as_ref(), failure).await || was_connected {
            true => self.list(upstream, &policy, None, credential().await?).await,
            false => Err(error),
        }
    }

    async fn list(
        &self,
        upstream: &Upstream,
        policy: &Arc<Policy>,
        link: Option<Arc<Link>>,
        stored: Option<Stored>,
    ) -> Result<View> {
        let (link, previous) = match link {
            Some(link) => (link, locked(&upstream.known).menu.clone()),
            None => (Arc::new(self.connect(policy, stored).await?), None),
        };
        let (asked, announcements) = (Instant::now(), link.session.tool_announcements());
        let live = link.session.list_tools().await.map_err(|incomplete| incomplete.failure)?;
        let menu = Menu::of(&policy.status(), &link.session, &live, &previous.unwrap_or_default());
        let (policy, menu, invalidated) = (policy.clone(), Arc::new(menu), false.into());
        Ok(View { policy, link, menu, asked, announcements, invalidated })
    }

    fn close(&self, upstream: &Upstream, closed: &Closed) {
        if upstream.view().is_some() {
            (self.settings.warn)(closed.to_string());
        }
        upstream.retire_view(None);
        self.publish(upstream, Arc::default());
    }

    /// Logs what is newly withheld, and tells the user's clients if their tools have changed.
    fn publish(&self, upstream: &Upstream, menu: Arc<Menu>) {
        let before = locked(&upstream.known).menu.replace(menu.clone());
        for (name, withheld) in &menu.withheld {
            let is_known = before.as_ref().is_some_and(|b| b.withheld.get(name) == Some(withheld));
            if is_known || withheld.cause == Cause::Denied {
                continue;
            }
            (self.settings.warn)(format!("`{name}` is withheld: {}", withheld.cause));
            if withheld.cause.is_unreviewed() {
                let fingerprint = Some(withheld.fingerprint.clone());
                let subject = Subject { fingerprint, ..self.subject(&upstream.user, name) };
                self.note(&subject, Decision::Withheld, &withheld.cause.to_string());
            }
        }
        if before.is_some_and(|before| !before.lists_same_as(&menu)) {
            let _ = self.changes.send(upstream.user.clone());
        }
    }

    /// Notices changes between calls, so that clients hear of them.
    async fn watch(self: Arc<Self>, upstream: Arc<Upstream>) {
        let mut seen = self.policy.current().ok();
        while !self.running.is_closed() {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let idle = locked(&upstream.known).used.elapsed();
            if self.settings.listening && idle > ABANDONED {
                locked(&self.upstreams).remove(&upstream.user);
                return upstream.hang_up().await;
            }
            let policy = self.policy.current().ok();
            let is_rereviewed = policy.as_ref().map(Arc::as_ptr) != seen.as_ref().map(Arc::as_ptr);
            seen = policy;
            let is_due = upstream.view().is_some_and(|view| {
                view.is_announced_stale() || (idle < IN_USE && view.asked.elapsed() > RENEWAL_AGE)
            });
            if is_due || is_rereviewed {
                let freshness = if is_due { Freshness::Now } else { Freshness::Recent };
                let _ = self.refresh(&upstream, freshness).await;
            }
        }
    }
}
