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
use crate::access::Credential;
use crate::gate::policy::Policy;
use crate::gate::state::Decision;
use crate::gate::{MethodName, Route, locked};
use crate::signin::{self, Answer, Attempt, Binding, Confirmed, Failure, Grant};

/// The name under which the log counts a change of account among the tools.
const ACCOUNT: &str = "(account)";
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
        let (method, takes_key) =
            (policy.method(), policy.access().credential != Credential::Oauth);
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

type Named = Result<Path<MethodName>, axum::extract::rejection::PathRejection>;

pub async fn list(State(pages): State<Arc<Pages>>, Extension(visit): Extension<Visit>) -> Response {
    let routes = pages.server.routes.all();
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
    Ok(pages.page_of(&visit, &*pages.route(name)?, Ok(None)))
}

pub async fn connect(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
) -> Result<Response, Notice> {
    let route = pages.route(name)?;
    Ok(match pages.begin(&visit, &route).await {
        Ok(next) => Redirect::to(&next).into_response(),
        Err(why) => pages.page_of(&visit, &route, Err(why)),
    })
}

pub async fn conclude(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
    RawQuery(query): RawQuery,
) -> Result<Response, Notice> {
    let route = pages.route(name)?;
    Ok(match pages.finish(&visit, &route, &query.unwrap_or_default()).await {
        Ok(()) => Redirect::to(&format!("/connections/{}", route.name)).into_response(),
        Err(why) => pages.page_of(&visit, &route, Err(why)),
    })
}

pub async fn disconnect(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    name: Named,
) -> Result<Response, Notice> {
    let (route, user) = (pages.route(name)?, visit.person.user.clone());
    // A task of its own outlives a browser that hangs up, so a removed token is still revoked.
    let forgetting = route.gate.tasks.spawn(forget(route.clone(), user));
    let done = forgetting.await.map_err(anyhow::Error::from)?;
    Ok(pages.page_of(&visit, &route, done))
}

async fn forget(route: Arc<Route>, user: Arc<str>) -> Result<Option<String>> {
    let (gate, MethodName { provider, method }) = (&route.gate, &route.name);
    let revocations =
        gate.settings.vault.forget(&gate.client, provider, Some(method), Some(&user)).await?;
    route.change_account(&user);
    let outcomes = Vec::from_iter(revocations.iter().map(ToString::to_string)).join(" ");
    Ok((!outcomes.is_empty()).then(|| {
        gate.note(&route.subject(&user, ACCOUNT), Decision::Disconnected, &outcomes);
        format!("The gate has deleted your credential. {outcomes}")
    }))
}

impl Pages {
    fn route(&self, name: Named) -> Result<Arc<Route>, Notice> {
        let route = name.ok().and_then(|Path(name)| self.server.routes.find(&name));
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

    /// Stores a key, or begins a sign-in. It gives the address at which the browser goes on.
    async fn begin(&self, visit: &Visit, route: &Route) -> Result<String> {
        let (policy, binding) = self.admitted(visit, route)?;
        let binding = binding.context("this provider needs no account of yours")?;
        let (gate, page) = (&route.gate, format!("/connections/{}", route.name));
        if policy.access().credential != Credential::Oauth {
            let key = visit.form.get("key").map(|key| key.trim()).filter(|key| !key.is_empty());
            let grant = Grant::key(key.context("no key was given")?.to_owned());
            return keep(visit, route, &policy, &binding, grant).await.map(|()| page);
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
        Ok(url)
    }

    async fn finish(&self, visit: &Visit, route: &Route, query: &str) -> Result<()> {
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
) -> Result<()> {
    let (gate, user) = (&route.gate, &visit.person.user);
    match signin::try_out(&gate.client, policy.endpoint(Some(&grant))?).await {
        Ok(_) | Err(Failure::Outage(_)) => {}
        Err(refusal) => return Err(refusal).context("nothing was stored"),
    }
    let reason = grant.excess().unwrap_or_else(|| "on the Connections page".to_owned());
    gate.settings.vault.store(binding, grant).await?;
    gate.note(&route.subject(user, ACCOUNT), Decision::Connected, &reason);
    route.change_account(user);
    Ok(())
}
