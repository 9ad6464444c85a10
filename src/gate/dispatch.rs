//! Sends what has been judged and logged, once, and records what came of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::FutureExt;

use super::link::Stored;
use super::menu::Offered;
use super::peer::Request;
use super::state::{EntryId, Outcome};
use super::upstream::{Freshness, Unavailable, Upstream, View};
use super::{Event, Route, locked, results};
use crate::json::{self, Object};
use crate::mcp::message::{self, HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION};
use crate::mcp::{self, Action, Continuation, Failure, OnProgress, Turn};
use crate::{net, text, tools};

/// A server that keeps deferring a call is asked this much more slowly at each round.
const PAUSE_STEP: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub const CANCELLED: &str = "the client cancelled it";

pub struct Dispatch<'a> {
    pub request: &'a Request,
    pub upstream: &'a Upstream,
    pub view: &'a View,
    /// The tool whose review permits the action.
    pub tool: &'a Offered,
    pub action: Action<'a>,
}

pub enum Sent {
    /// The server's own result or error.
    Answered(message::Answer, Outcome),
    Failed {
        why: String,
        outcome: Outcome,
        /// Whether the server refused a session or a token that can be replaced.
        was_turned_away: bool,
    },
}

fn failed(why: String, outcome: Outcome) -> Sent {
    Sent::Failed { why, outcome, was_turned_away: false }
}

impl Route {
    /// The right to send, with the view as it is at that moment: `view` itself if there was no wait.
    pub(super) async fn await_turn(
        &self,
        upstream: &Upstream,
        mut view: Arc<View>,
        request: &Request,
    ) -> Result<(Arc<View>, Turn), Unavailable> {
        if let Some(turn) = view.link.session.free_turn() {
            return Ok((view, turn));
        }
        loop {
            let link = view.link.clone();
            let turn = request.cancelled.run_until_cancelled(link.session.turn()).await;
            let turn = turn.ok_or_else(|| Unavailable::Upstream(CANCELLED.to_owned()))?;
            view = self.view(upstream, Freshness::Recent).await?;
            if Arc::ptr_eq(&link, &view.link) {
                return Ok((view, turn));
            }
        }
    }

    pub(super) async fn dispatch(
        &self,
        dispatch: &Dispatch<'_>,
        turn: Turn,
        entry: EntryId,
    ) -> Sent {
        // The link's token may be renewed while the call is under way.
        let (stored, started) = (dispatch.view.link.stored(), Instant::now());
        let sent = match self.converse(dispatch, turn).await {
            Ok(sent) => sent,
            Err(failure) => Box::pin(self.interpret(dispatch, stored.as_ref(), failure)).await,
        };
        let (Sent::Answered(_, outcome) | Sent::Failed { outcome, .. }) = &sent;
        self.gate.conclude(entry, *outcome);
        if *outcome == Outcome::Ok {
            self.note_acceptance(stored.as_ref(), &dispatch.view.link).await;
        }
        self.gate.report(&Event::Concluded {
            user: &dispatch.upstream.user,
            name: &self.name,
            tool: tools::name(&dispatch.tool.definition),
            outcome: *outcome,
            seconds: started.elapsed().as_secs_f64(),
        });
        sent
    }

    /// A stateless server may take several rounds over one call, each with the state of the last.
    async fn converse(&self, dispatch: &Dispatch<'_>, mut turn: Turn) -> Result<Sent, Failure> {
        let Dispatch { request, upstream, view, tool, action } = *dispatch;
        let relay = progress_relay(request);
        let (session, on_progress) = (&view.link.session, relay.as_deref());
        let deadline = Instant::now() + self.gate.settings.call_timeout;
        let (mut continuation, mut pause) = (Continuation::default(), Duration::ZERO);
        let unknown = |why: String| Ok(failed(why, Outcome::Unknown));
        loop {
            let timeout =
                deadline.checked_duration_since(Instant::now()).ok_or(net::Error::Timeout)?;
            let call = mcp::Call { action, continuation, turn, timeout, on_progress };
            let result = session.call(call, request.cancelled.cancelled()).await?;
            let Some(parts) = Object::of(&result) else {
                return unknown("the server's answer is not a result".to_owned());
            };
            match parts.read::<String>(results::KIND).as_deref() {
                None | Some("complete") => {
                    if matches!(action, Action::Tool { .. }) {
                        locked(&upstream.resources).remember(tools::name(&tool.definition), &parts);
                    }
                    let is_error = parts.read("isError") == Some(true);
                    let outcome = if is_error { Outcome::Error } else { Outcome::Ok };
                    let translated = results::translated(parts, request.profile.dialect);
                    return Ok(Sent::Answered(Ok(translated.unwrap_or(result)), outcome));
                }
                Some("input_required") => {}
                // Such as a task, which the gate never asks for.
                Some(kind) => {
                    let kind = text::shorten(kind, 40);
                    return unknown(format!("the server answers `{kind}`, which is not passed on"));
                }
            }
            continuation = match session.continuation(&parts).await {
                Ok(continuation) => continuation,
                Err(why) => {
                    let why = format!("the server wants more than the gate passes on: {why}");
                    return Ok(failed(why, Outcome::Error));
                }
            };
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause + PAUSE_STEP);
            turn = match Box::pin(self.next_round(dispatch)).await {
                Ok(turn) => turn,
                Err(why) => return unknown(format!("it was broken off, since {why}")),
            };
        }
    }

    async fn next_round(&self, dispatch: &Dispatch<'_>) -> anyhow::Result<Turn> {
        let Dispatch { request, upstream, tool, .. } = *dispatch;
        let view = self.view(upstream, Freshness::Recent).await?;
        let (view, turn) = self.await_turn(upstream, view, request).await?;
        let now = view.menu.offered.get(tools::name(&tool.definition));
        ensure!(!request.cancelled.is_cancelled(), CANCELLED);
        ensure!(
            now.is_some_and(|now| now.review == tool.review)
                && Arc::ptr_eq(&view.link, &dispatch.view.link),
            "its review or its session changed meanwhile"
        );
        Ok(turn)
    }

    async fn interpret(
        &self,
        dispatch: &Dispatch<'_>,
        stored: Option<&Stored>,
        failure: Failure,
    ) -> Sent {
        let (link, outcome) = (&dispatch.view.link, outcome_of(&failure));
        let is_forgotten = link.session.is_forgotten(&failure);
        if !is_forgotten && let Some(error) = own_error(&failure) {
            return Sent::Answered(Err(error), outcome);
        }
        // A server that is merely slow would be as slow over a new list.
        if !failure.is_timeout() && !dispatch.request.cancelled.is_cancelled() {
            dispatch.view.invalidate();
        }
        let mut why = self.explain(&failure);
        if is_forgotten {
            why += ". The server may have ended its session; the next call opens a new one";
        }
        let was_turned_away =
            self.note_refusal(stored, Some(link.clone()), &failure).await || is_forgotten;
        Sent::Failed { why, outcome, was_turned_away }
    }
}

/// The server's error, if it is about the call and not about the gate's session with the server.
fn own_error(failure: &Failure) -> Option<json::Raw> {
    let code = failure.rpc_code()?;
    let is_of_call = matches!(failure.status(), None | Some(200 | 400 | 404 | 422))
        && ![HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION].contains(&code);
    let rejection = failure
        .rejection()
        .filter(|r| r.error.as_ref().is_some_and(|e| e["message"].is_string()))?;
    serde_json::from_str(&rejection.body).ok().filter(|_| is_of_call)
}

fn outcome_of(failure: &Failure) -> Outcome {
    use net::Error::{Connect, NoSuchName, Refused};
    match (failure, failure.status()) {
        (Failure::Net(Connect(_) | NoSuchName | Refused(_)), _) => Outcome::NotRun,
        // A proxy says these when the server behind it went quiet.
        (_, Some(408 | 500..)) => Outcome::Unknown,
        (_, Some(300..)) => Outcome::Error,
        _ if failure.rpc_code().is_some() => Outcome::Error,
        _ => Outcome::Unknown,
    }
}

/// Passes the server's progress reports on under the client's token, if it gave one.
fn progress_relay(request: &Request) -> Option<Box<OnProgress>> {
    let (token, outbox) = (request.progress_token.clone()?, request.outbox.clone());
    Some(Box::new(move |report| {
        let mut report = Object::of(&report).unwrap_or_default();
        report.set("progressToken", token.clone());
        let notice = message::notification("notifications/progress", Some(json::raw(&report)));
        let outbox = outbox.clone();
        async move { _ = outbox.send(notice).await }.boxed()
    }))
}
