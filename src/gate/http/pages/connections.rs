//! The page on which a person connects, sees and disconnects their own accounts at providers.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use axum::Extension;
use axum::extract::{FromRequestParts, Path, RawQuery};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Serialize;

use super::html::{self, Notice};
use super::visitor::Visit;
use crate::gate::policy::Policy;
use crate::gate::portal::connection_path;
use crate::gate::state::{Decision, Subject};
use crate::gate::{MethodName, Route, locked};
use crate::signin::{self, Answer, Attempt, Binding, Confirmed, Failure, Forgotten, Grant};

const ATTEMPT_LIFETIME: Duration = Duration::from_secs(15 * 60);
const REFUSED: &str =
    "the provider refused your credential when it was last used, so it may have been revoked";
const ENDED: &str = "your earlier connection has ended, or the reviewed access has changed";

/// The sign-in that each person has last begun at each method. Nobody else's browser can end it.
pub type Attempts = HashMap<(Arc<str>, MethodName), (Attempt, Instant)>;

#[derive(Default, Serialize)]
struct Page {
    connections: Vec<Connection>,
    /// Whether it shows only the one that a link named.
    is_partial: bool,
    done: Option<String>,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Connection {
    method: String,
    provider: String,
    /// What the person gives to their agent's client.
    url: String,
    status: Status,
    /// Whether something is stored, even if it no longer works.
    is_stored: bool,
    offer: Option<Offer>,
    warning: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Connected,
    Missing,
    /// The method takes no credential, or the one that everyone shares.
    NotNeeded,
    /// The catalog does not let the method be served, or this person may not use it.
    Unavailable,
}

/// What connecting an account would take, and what it would allow.
#[derive(Serialize)]
struct Offer {
    server: String,
    scopes: Vec<String>,
    /// The label of the key's field; absent for OAuth.
    key: Option<String>,
    help: Option<String>,
}

impl Offer {
    fn of(policy: &Policy) -> Self {
        let (method, takes_key) = (policy.method(), !policy.uses_oauth());
        let field =
            method.credential_fields.iter().flatten().find(|field| field.placement.is_none());
        Self {
            server: policy.shown_endpoint(),
            scopes: method.scopes().to_vec(),
            key: takes_key.then(|| field.map_or("Key", |field| &field.label).to_owned()),
            help: field.filter(|_| takes_key).and_then(|field| field.help.clone()),
        }
    }
}

pub async fn list(Extension(visit): Extension<Visit>) -> Response {
    let routes = &visit.pages.server.routes;
    let routes = routes.all().into_iter().chain(routes.left_behind_by(&visit.person.user));
    let accounts = routes.map(|route| Account { visit: visit.clone(), route });
    let mut connections: Vec<_> =
        tokio::task::block_in_place(|| accounts.map(|account| account.connection()).collect());
    // Whoever has lost a provider can still take their account back.
    connections.retain(|one| one.is_stored || !matches!(one.status, Status::Unavailable));
    connections.sort_by_key(|one| !one.is_stored);
    html::page("connections", Some(&visit), Page { connections, ..Page::default() })
}

/// The visitor's account at one method, whether or not they have connected it.
pub struct Account {
    visit: Visit,
    route: Arc<Route>,
}

impl<S: Send + Sync> FromRequestParts<S> for Account {
    type Rejection = Notice;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Notice> {
        let name = Path::<MethodName>::from_request_parts(request, state).await;
        let visit: Visit = request.extensions.remove().context("nobody has signed in")?;
        let routes = &visit.pages.server.routes;
        let route = name.ok().and_then(|Path(name)| {
            let left_behind = || routes.left_behind_by(&visit.person.user).into_iter();
            routes.find(&name).or_else(|| left_behind().find(|route| route.name == name))
        });
        let route = route.ok_or_else(|| Notice::not_found("This gate serves no such provider."))?;
        Ok(Self { visit, route })
    }
}

impl Account {
    pub async fn show(self) -> Response {
        self.page(Page::default())
    }

    pub async fn connect(self) -> Response {
        self.begin().await.unwrap_or_else(|why| self.problem(why))
    }

    pub async fn conclude(self, RawQuery(query): RawQuery) -> Response {
        self.finish(&query.unwrap_or_default()).await.unwrap_or_else(|why| self.problem(why))
    }

    pub async fn disconnect(self) -> Result<Response, Notice> {
        // A task of its own outlives a browser that hangs up, so a removed token is still revoked.
        let tasks = self.route.gate.tasks.clone();
        let forgetting = async move { self.forget().await.unwrap_or_else(|why| self.problem(why)) };
        Ok(tasks.spawn(forgetting).await.map_err(anyhow::Error::from)?)
    }

    fn page(&self, page: Page) -> Response {
        let page = Page { connections: vec![self.connection()], is_partial: true, ..page };
        html::page("connections", Some(&self.visit), page)
    }

    fn problem(&self, why: anyhow::Error) -> Response {
        let problem = Some(html::sentence(&format!("{why:#}")));
        (StatusCode::BAD_REQUEST, self.page(Page { problem, ..Page::default() })).into_response()
    }

    /// The method's policy, and where this person's credential belongs, if it takes one of theirs.
    fn admitted(&self) -> Result<(Arc<Policy>, Option<Binding>)> {
        let Visit { pages, person, .. } = &self.visit;
        let may_connect = pages.server.permissions.may_connect(person, &self.route.name.provider);
        ensure!(may_connect, "you are not among those who may use this provider");
        let policy = self.route.policy()?;
        let binding = policy.binding(&person.user);
        Ok((policy, binding))
    }

    fn connection(&self) -> Connection {
        let (visit, Route { gate, name, .. }) = (&self.visit, &*self.route);
        let vault = &gate.settings.vault;
        let mut connection = Connection {
            method: name.to_string(),
            provider: name.provider.to_string(),
            url: format!("{}{}", visit.origin, visit.pages.server.routes.path(name)),
            status: Status::Unavailable,
            is_stored: vault.has(&name.provider, &name.method, &visit.person.user).unwrap_or(false),
            offer: None,
            warning: None,
        };
        let (policy, binding) = match self.admitted() {
            Ok(admitted) => admitted,
            Err(why) => return Connection { warning: Some(format!("{why:#}")), ..connection },
        };
        connection.provider = policy.method().entry.name().to_owned();
        let Some(binding) = binding else {
            return Connection { status: Status::NotNeeded, ..connection };
        };
        let (status, warning) = match vault.stored(&binding) {
            Ok(Some(grant)) if grant.was_refused => (Status::Missing, Some(REFUSED.to_owned())),
            Ok(Some(grant)) if grant.is_usable() => (Status::Connected, grant.excess()),
            _ => (Status::Missing, connection.is_stored.then(|| ENDED.to_owned())),
        };
        Connection { status, warning, offer: Some(Offer::of(&policy)), ..connection }
    }

    fn attempt_key(&self) -> (Arc<str>, MethodName) {
        (self.visit.person.user.clone(), self.route.name.clone())
    }

    async fn begin(&self) -> Result<Response> {
        let ((policy, binding), gate) = (self.admitted()?, &self.route.gate);
        let binding = binding.context("this provider needs no account of yours")?;
        if !policy.uses_oauth() {
            let key =
                self.visit.form.get("key").map(|key| key.trim()).filter(|key| !key.is_empty());
            let grant = Grant::key(key.context("no key was given")?.to_owned());
            return self.keep(&policy, &binding, grant).await;
        }

        let (status, server) =
            (policy.status(), policy.access().public_url(&policy.supplied.fields)?);
        let client = gate.settings.operator.oauth_client(&status)?;
        // With an address for each method, one provider's answer cannot pass for another's.
        let uri = format!("{}{}/callback", self.visit.origin, connection_path(&self.route.name));
        let confirmed = Confirmed::probe(&gate.client, &status, &binding, &server).await?;
        let attempt = confirmed.ask_user(client, signin::Redirect { uri, advice: None }).await?;
        let redirect = Redirect::to(attempt.url.as_str());
        let mut attempts = locked(&self.visit.pages.attempts);
        attempts.retain(|_, (_, since)| since.elapsed() < ATTEMPT_LIFETIME);
        attempts.insert(self.attempt_key(), (attempt, Instant::now()));
        Ok(redirect.into_response())
    }

    async fn finish(&self, query: &str) -> Result<Response> {
        let stray = "this answer is not for a sign-in that you have just begun here; connect again";
        let answer = Answer::read(query).context(stray)?;
        let (attempt, since) = match locked(&self.visit.pages.attempts).entry(self.attempt_key()) {
            Entry::Occupied(begun) if begun.get().0.challenge.state == answer.state() => {
                begun.remove()
            }
            _ => bail!(stray),
        };
        ensure!(since.elapsed() < ATTEMPT_LIFETIME, stray);
        let (policy, binding) = self.admitted()?;
        let is_same = binding.as_ref() == Some(attempt.binding());
        ensure!(is_same, "the reviewed access has changed meanwhile; connect again");
        let granted = attempt.conclude(&answer).await?;
        self.keep(&policy, attempt.binding(), granted.grant).await
    }

    /// Stores a credential, unless its server refuses it.
    async fn keep(&self, policy: &Policy, binding: &Binding, grant: Grant) -> Result<Response> {
        let gate = &self.route.gate;
        let outage = match signin::try_out(&gate.client, policy.endpoint(Some(&grant))?).await {
            Ok(_) => None,
            Err(Failure::Outage(why)) => Some(why),
            Err(refusal) => return Err(refusal).context("nothing was stored"),
        };
        let reason = grant.excess().unwrap_or_else(|| "on the Connections page".to_owned());
        gate.settings.vault.store(binding, grant).await?;
        gate.note(&Subject::account(binding), Decision::Connected, &reason);
        self.route.change_account(&self.visit.person.user);
        let Some(why) = outage else {
            return Ok(Redirect::to(&connection_path(&self.route.name)).into_response());
        };
        let note = format!("your credential is stored, but it could not be tried: {why}");
        Ok(self.page(Page { done: Some(html::sentence(&note)), ..Page::default() }))
    }

    async fn forget(&self) -> Result<Response> {
        let (user, Route { gate, name, .. }) = (&self.visit.person.user, &*self.route);
        let (vault, client) = (&gate.settings.vault, Some(&gate.client));
        let forgotten =
            vault.forget(&name.provider, Some(&name.method), Some(user), client).await?;
        self.route.change_account(user);
        let mut done = "The gate no longer has your credential.".to_owned();
        for Forgotten { binding, revocation } in forgotten {
            done += &format!(" {revocation}");
            if let Some(binding) = binding {
                let reason = format!("on the Connections page. {revocation}");
                gate.note(&Subject::account(&binding), Decision::Disconnected, &reason);
            }
        }
        Ok(self.page(Page { done: Some(done), ..Page::default() }))
    }
}
