//! The page on which a person approves or denies held calls.

use axum::Extension;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use serde::Serialize;

use super::html::{self, Notice};
use super::visitor::Visit;
use crate::gate::MethodName;
use crate::gate::portal::approval_path;
use crate::gate::state::{Approval, Approver, Ruling, Selection, Status, Subject};
use crate::signin::LOCAL_USER;

/// The oldest calls are listed, since they expire first.
const MAX_LISTED: usize = 200;

#[derive(Serialize)]
struct List<'a> {
    calls: Vec<Call<'a>>,
    unlisted: usize,
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    status: Status,
    #[serde(flatten)]
    subject: &'a Subject,
    endpoint: &'a str,
    held: String,
    expires: String,
    minutes_left: i64,
    /// The start of what the log has of the arguments.
    outline: String,
}

#[derive(Serialize)]
struct Detail<'a> {
    call: Call<'a>,
    /// The exact arguments while they can still run, and after that what the log has of them.
    arguments: String,
    is_open: bool,
    /// Why this person cannot approve it.
    objection: Option<String>,
    /// When each ruling was given, and what the log says of it.
    history: Vec<(String, String)>,
}

fn shown(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

impl<'a> Call<'a> {
    fn of(approval: &'a Approval) -> Self {
        let Approval { id, status, subject, endpoint, created, expires, .. } = approval;
        Self {
            id,
            status: *status,
            subject,
            endpoint,
            held: shown(*created),
            expires: shown(*expires),
            minutes_left: expires.duration_since(Timestamp::now()).as_mins(),
            outline: approval.outline(160),
        }
    }
}

impl Visit {
    /// Other gates may keep their approvals in the same folder, and those are not ours to show.
    fn may_see(&self, call: &Subject) -> bool {
        let server = &self.pages.server;
        let (Ok(provider), Ok(method)) = (call.provider.parse(), call.method.parse()) else {
            return false;
        };
        call.user != LOCAL_USER
            && server.permissions.may_see(&self.person, call)
            && server.routes.find(&MethodName { provider, method }).is_some()
    }

    /// Someone who may not see a call cannot tell it from one that does not exist.
    async fn approval(&self, id: String) -> Result<Approval, Notice> {
        let found = self.pages.server.gate.with_state(move |state| state.approval_if_any(&id));
        (found.await?.filter(|approval| self.may_see(&approval.subject)))
            .ok_or_else(|| Notice::not_found("There is no such call, or it is not yours to see."))
    }
}

pub async fn list(Extension(visit): Extension<Visit>) -> Result<Response, Notice> {
    let gate = &visit.pages.server.gate;
    let mut open = gate.with_state(|state| state.approvals(Selection::OpenWithoutPayloads)).await?;
    open.retain(|approval| visit.may_see(&approval.subject));
    open.sort_by_key(|approval| approval.status);
    let calls: Vec<_> = open.iter().take(MAX_LISTED).map(Call::of).collect();
    Ok(html::page("approvals", Some(&visit), List { unlisted: open.len() - calls.len(), calls }))
}

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path(id): Path<String>,
) -> Result<Response, Notice> {
    let (server, approval) = (&visit.pages.server, visit.approval(id.clone()).await?);
    let rulings = server.gate.with_state(move |state| state.rulings_on(&id)).await?.into_iter();
    let detail = Detail {
        call: Call::of(&approval),
        arguments: approval.pretty_arguments(),
        is_open: approval.is_open(),
        objection: server.permissions.objection(&visit.person, &approval.subject, Ruling::Approve),
        history: rulings.map(|entry| (shown(entry.time), entry.reason)).collect(),
    };
    Ok(html::page("approval", Some(&visit), detail))
}

pub async fn decide(
    Extension(visit): Extension<Visit>,
    Path((id, ruling)): Path<(String, Ruling)>,
) -> Result<Response, Notice> {
    let (server, approval) = (&visit.pages.server, visit.approval(id.clone()).await?);
    let unchanged = |status, text| Notice::new(status, "Nothing was changed", text);
    if let Some(why) = server.permissions.objection(&visit.person, &approval.subject, ruling) {
        return Err(unchanged(StatusCode::FORBIDDEN, why));
    }
    let approver = Approver::OnPage(visit.person.user.to_string());
    let decided = server.gate.with_state(move |state| state.decide(&id, ruling, &approver)).await;
    decided.map_err(|why| unchanged(StatusCode::CONFLICT, html::sentence(&format!("{why:#}"))))?;
    Ok(Redirect::to(&approval_path(&approval)).into_response())
}
