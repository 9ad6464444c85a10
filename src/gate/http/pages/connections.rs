//! The page on which a person connects, sees and disconnects their own accounts at providers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Extension;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Serialize;

use super::Pages;
use super::html::{self, Notice};
use super::visitor::Visit;
use crate::gate::policy::Policy;
use crate::gate::portal::connection_path;
use crate::gate::state::{Decision, Subject};
use crate::gate::{MethodName, Route, locked};
use crate::signin::{self, Answer, Attempt, Binding, Confirmed, Failure, Grant, Revoking};

const ATTEMPT_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The sign-in that each person has last begun at each method. Nobody else's browser can end it.
#[derive(Default)]
pub struct Attempts(Mutex<HashMap<Owner, (Attempt, Instant)>>);

type Owner = (Arc<str>, MethodName);

#[derive(Serialize)]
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
    account: Account,
    /// Whether something is stored, even if it no longer works.
    is_stored: bool,
    offer: Option<Offer>,
    warning: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Account {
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
        let (method, takes_key) = (policy.method(), !policy.signs_in());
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

/// What follows a step towards connecting.
enum Next {
    Redirect(String),
    /// The credential is stored, and its server could not be asked, for this reason.
    Untried(String),
}

type Named = Result<Path<MethodName>, axum::extract::rejection::PathRejection>;

pub async fn list(State(pages): State<Arc<Pages>>, Extension(visit): Extension<Visit>) -> Response {
    let mut routes = pages.server.routes.all();
    routes.extend(pages.server.routes.left_behind_by(&visit.person.user));
    let mut connections: Vec<_> = tokio::task::block_in_place(|| {
        routes.iter().map(|route| pages.connection(&visit, route)).collect()
    });
    // Whoever has lost a provider can still take their account back.
    connections.retain(|one| one.is_stored || !matches!(one.account, Account::Unavailable));
    connections.sort_by_key(|one| !one.is_stored);
    html::page(
        "connections",
        Some(&visit),
        Page { connections, is_partial: false, done: None, problem: None },
    )
}

pub async fn show(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
) -> Result<Response, Notice> {
    Ok(pages.page_of(&visit, &*pages.route(&visit, name)?, Ok(None)))
}

pub async fn connect(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
) -> Result<Response, Notice> {
    let route = pages.route(&visit, name)?;
    Ok(pages.page_after(&visit, &route, pages.begin(&visit, &route).await))
}

pub async fn conclude(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
    RawQuery(query): RawQuery,
) -> Result<Response, Notice> {
    let route = pages.route(&visit, name)?;
    let finished = pages.finish(&visit, &route, &query.unwrap_or_default()).await;
    Ok(pages.page_after(&visit, &route, finished))
}

pub async fn disconnect(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
) -> Result<Response, Notice> {
    let (route, user) = (pages.route(&visit, name)?, visit.person.user.clone());
    // A task of its own outlives a browser that hangs up, so a removed token is still revoked.
    let forgetting = route.gate.tasks.spawn(forget(route.clone(), user));
    let done = forgetting.await.map_err(anyhow::Error::from)?;
    Ok(pages.page_of(&visit, &route, done))
}

async fn forget(route: Arc<Route>, user: Arc<str>) -> Result<Option<String>> {
    let (gate, MethodName { provider, method }) = (&route.gate, &route.name);
    let revoking = Revoking::Through(&gate.client);
    let forgotten =
        gate.settings.vault.forget(provider, Some(method), Some(&user), revoking).await?;
    route.change_account(&user);
    let mut outcomes = String::new();
    for one in forgotten {
        outcomes += &format!(" {}", one.revocation);
        let reason = format!("on the Connections page. {}", one.revocation);
        one.binding.inspect(|binding| {
            gate.note(&Subject::account(binding), Decision::Disconnected, &reason)
        });
    }
    Ok(Some(format!("The gate no longer has your credential.{outcomes}")))
}

impl Pages {
    fn route(&self, visit: &Visit, name: Named) -> Result<Arc<Route>, Notice> {
        let (routes, user) = (&self.server.routes, &visit.person.user);
        let route = name.ok().and_then(|Path(name)| {
            (routes.find(&name)).or_else(|| {
                routes.left_behind_by(user).into_iter().find(|route| route.name == name)
            })
        });
        route.ok_or_else(|| Notice::not_found("This gate serves no such provider."))
    }

    fn page_of(&self, visit: &Visit, route: &Route, outcome: Result<Option<String>>) -> Response {
        let (status, done, problem) = match outcome {
            Ok(done) => (StatusCode::OK, done, None),
            Err(why) => (StatusCode::BAD_REQUEST, None, Some(html::sentence(&format!("{why:#}")))),
        };
        let page = Page {
            connections: vec![self.connection(visit, route)],
            is_partial: true,
            done,
            problem,
        };
        (status, html::page("connections", Some(visit), page)).into_response()
    }

    fn page_after(&self, visit: &Visit, route: &Route, next: Result<Next>) -> Response {
        match next {
            Err(why) => self.page_of(visit, route, Err(why)),
            Ok(Next::Redirect(target)) => Redirect::to(&target).into_response(),
            Ok(Next::Untried(why)) => {
                let note = format!("your credential is stored, but it could not be tried: {why}");
                self.page_of(visit, route, Ok(Some(html::sentence(&note))))
            }
        }
    }

    /// The method's policy, and where this person's credential belongs, if it takes one of theirs.
    fn admitted(&self, visit: &Visit, route: &Route) -> Result<(Arc<Policy>, Option<Binding>)> {
        let may_connect = self.server.permissions.may_connect(&visit.person, &route.name.provider);
        ensure!(may_connect, "you are not among those who may use this provider");
        let policy = route.policy.current()?;
        let binding = policy.binding(&visit.person.user)?;
        Ok((policy, binding))
    }

    fn connection(&self, visit: &Visit, route: &Route) -> Connection {
        let (vault, name) = (&route.gate.settings.vault, &route.name);
        let mut connection = Connection {
            method: name.to_string(),
            provider: name.provider.to_string(),
            url: format!("{}{}", visit.origin, self.server.routes.path(name)),
            account: Account::Unavailable,
            is_stored: vault.has(&name.provider, &name.method, &visit.person.user).unwrap_or(false),
            offer: None,
            warning: None,
        };
        let (policy, binding) = match self.admitted(visit, route) {
            Ok(admitted) => admitted,
            Err(why) => return Connection { warning: Some(format!("{why:#}")), ..connection },
        };
        connection.provider = policy.method().entry.name().to_owned();
        let Some(binding) = binding else {
            return Connection { account: Account::NotNeeded, ..connection };
        };
        let (account, warning) = match vault.stored(&binding) {
            Ok(Some(grant)) if grant.is_usable() => (Account::Connected, grant.excess()),
            _ if connection.is_stored => {
                let why = "your earlier connection has ended, or the reviewed access has changed";
                (Account::Missing, Some(why.to_owned()))
            }
            _ => (Account::Missing, None),
        };
        Connection { account, warning, offer: Some(Offer::of(&policy)), ..connection }
    }

    async fn begin(&self, visit: &Visit, route: &Route) -> Result<Next> {
        let (policy, binding) = self.admitted(visit, route)?;
        let binding = binding.context("this provider needs no account of yours")?;
        let (gate, page) = (&route.gate, connection_path(&route.name));
        if !policy.signs_in() {
            let key = visit.form.get("key").map(|key| key.trim()).filter(|key| !key.is_empty());
            let grant = Grant::key(key.context("no key was given")?.to_owned());
            return keep(visit, route, &policy, &binding, grant).await;
        }

        let (status, server) =
            (policy.status(), policy.access().public_url(&policy.supplied.fields)?);
        let client = gate.settings.operator.oauth_client(&status)?;
        // With an address for each method, one provider's answer cannot pass for another's.
        let redirect =
            signin::Redirect { uri: format!("{}{page}/callback", visit.origin), advice: None };
        let confirmed = Confirmed::probe(&gate.client, &status, &binding, &server).await?;
        let attempt = confirmed.ask_user(client, redirect).await?;
        let (url, mut attempts) = (attempt.url.to_string(), locked(&self.attempts.0));
        attempts.retain(|_, (_, since)| since.elapsed() < ATTEMPT_LIFETIME);
        attempts.insert((visit.person.user.clone(), route.name.clone()), (attempt, Instant::now()));
        Ok(Next::Redirect(url))
    }

    async fn finish(&self, visit: &Visit, route: &Route, query: &str) -> Result<Next> {
        let stray = "this answer is not for a sign-in that you have just begun here; connect again";
        let answer = Answer::read(query).context(stray)?;
        let attempt = {
            let (mut attempts, key) =
                (locked(&self.attempts.0), (visit.person.user.clone(), route.name.clone()));
            let is_awaited = attempts.get(&key).is_some_and(|(attempt, since)| {
                attempt.state == answer.state() && since.elapsed() < ATTEMPT_LIFETIME
            });
            is_awaited.then(|| attempts.remove(&key)).flatten().context(stray)?.0
        };
        let (policy, binding) = self.admitted(visit, route)?;
        let binding = binding.filter(|now| *now == attempt.binding);
        let binding =
            binding.context("the reviewed access has changed meanwhile; connect again")?;
        let granted = attempt.conclude(&route.gate.client, &answer).await?;
        keep(visit, route, &policy, &binding, granted.grant).await
    }
}

/// Stores a credential, unless its server refuses it.
async fn keep(
    visit: &Visit,
    route: &Route,
    policy: &Policy,
    binding: &Binding,
    grant: Grant,
) -> Result<Next> {
    let (gate, user) = (&route.gate, &visit.person.user);
    let next = match signin::try_out(&gate.client, policy.endpoint(Some(&grant))?).await {
        Ok(_) => Next::Redirect(connection_path(&route.name)),
        Err(Failure::Outage(why)) => Next::Untried(why),
        Err(refusal) => return Err(refusal).context("nothing was stored"),
    };
    let reason = grant.excess().unwrap_or_else(|| "on the Connections page".to_owned());
    gate.settings.vault.store(binding, grant).await?;
    gate.note(&Subject::account(binding), Decision::Connected, &reason);
    route.change_account(user);
    Ok(next)
}
