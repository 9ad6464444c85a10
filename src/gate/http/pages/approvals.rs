//! The page on which a person approves or denies held calls.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use serde::Serialize;

use super::Pages;
use super::html::{self, Notice};
use super::visitor::Visit;
use crate::gate::MethodName;
use crate::gate::portal::approval_path;
use crate::gate::state::{self, Approval, Approver, Ruling, Status, Subject};
use crate::signin::LOCAL_USER;
use crate::{json, text};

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
    history: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    time: String,
    text: String,
}

fn shown(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

impl<'a> Call<'a> {
    fn of(approval: &'a Approval) -> Self {
        let Approval { id, status, subject, endpoint, created, expires, .. } = approval;
        let outline = subject.arguments.as_ref().map(ToString::to_string).unwrap_or_default();
        Self {
            id,
            status: *status,
            subject,
            endpoint,
            held: shown(*created),
            expires: shown(*expires),
            minutes_left: expires.duration_since(Timestamp::now()).as_mins(),
            outline: text::shorten(&outline, 160).into_owned(),
        }
    }
}

impl Pages {
    /// Other gates may keep their approvals in the same folder, and those are not ours to show.
    fn may_see(&self, visit: &Visit, call: &Subject) -> bool {
        let name = || {
            Some(MethodName {
                provider: call.provider.parse().ok()?,
                method: call.method.parse().ok()?,
            })
        };
        call.user != LOCAL_USER
            && self.server.permissions.may_see(&visit.person, call)
            && name().and_then(|name| self.server.routes.find(&name)).is_some()
    }

    /// Someone who may not see a call cannot tell it from one that does not exist.
    async fn approval(&self, visit: &Visit, id: &str) -> Result<Approval, Notice> {
        let id = id.to_owned();
        let found = self.server.gate.durably(move |state| state.approval_if_any(&id)).await?;
        (found.filter(|approval| self.may_see(visit, &approval.subject)))
            .ok_or_else(|| Notice::not_found("There is no such call, or it is not yours to see."))
    }
}

pub async fn list(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
) -> Result<Response, Notice> {
    let mut open = pages.server.gate.durably(state::State::open_without_payloads).await?;
    open.retain(|approval| pages.may_see(&visit, &approval.subject));
    open.sort_by_key(|approval| approval.status);
    let calls: Vec<_> = open.iter().take(MAX_LISTED).map(Call::of).collect();
    Ok(html::page("approvals", Some(&visit), List { unlisted: open.len() - calls.len(), calls }))
}

pub async fn show(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    Path(id): Path<String>,
) -> Result<Response, Notice> {
    let approval = pages.approval(&visit, &id).await?;
    let history = pages.server.gate.durably(move |state| state.rulings_on(&id)).await?;
    let detail = Detail {
        call: Call::of(&approval),
        arguments: match &approval.payload {
            Some(payload) => payload.pretty(),
            None => json::inert(json::pretty(approval.arguments()).trim_end()),
        },
        is_open: approval.is_open(),
        objection: pages.server.permissions.objection(
            &visit.person,
            &approval.subject,
            Ruling::Approve,
        ),
        history: history
            .into_iter()
            .map(|entry| Step { time: shown(entry.time), text: entry.reason })
            .collect(),
    };
    Ok(html::page("approval", Some(&visit), detail))
}

pub async fn decide(
    State(pages): State<Arc<Pages>>,
    Extension(visit): Extension<Visit>,
    Path((id, ruling)): Path<(String, Ruling)>,
) -> Result<Response, Notice> {
    let approval = pages.approval(&visit, &id).await?;
    let unchanged = |status, text| Notice::new(status, "Nothing was changed", text);
    if let Some(why) = pages.server.permissions.objection(&visit.person, &approval.subject, ruling)
    {
        return Err(unchanged(StatusCode::FORBIDDEN, why));
    }
    let approver = Approver::OnPage(visit.person.user.to_string());
    let decided =
        pages.server.gate.durably(move |state| state.decide(&id, ruling, &approver)).await;
    decided.map_err(|why| unchanged(StatusCode::CONFLICT, html::sentence(&format!("{why:#}"))))?;
    Ok(Redirect::to(&approval_path(&approval)).into_response())
}
