//! The way of one call: judged, perhaps approved, logged, and only then sent.

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Gate;
use super::arguments::{self, Ambiguity};
use super::link::explain;
use super::menu::Offered;
use super::state::{Approval, Decision, EntryId, Outcome, Request, Status, Subject};
use super::upstream::{Freshness, View};
use crate::mcp::{self, Failure, OnProgress};
use crate::model::Risk;
use crate::{net, text};

pub struct Call {
    pub user: Arc<str>,
    pub tool: String,
    pub arguments: Value,
    pub ambiguity: Option<Ambiguity>,
    pub cancelled: CancellationToken,
    pub on_progress: Option<Box<OnProgress>>,
}

/// What a person said at the client's prompt.
pub struct Answer {
    pub approval: String,
    pub yes: bool,
}

pub enum Reply {
    /// The server's result.
    Result(Value),
    Held(Box<Approval>),
    /// Why there is no result, for the agent to read.
    Failed(String),
}

struct TurnedDown(Decision, String);

fn refused(reason: impl ToString) -> TurnedDown {
    TurnedDown(Decision::Refused, reason.to_string())
}

fn unrecorded(error: anyhow::Error) -> TurnedDown {
    refused(format!("it could not be recorded: {error:#}"))
}

/// A call to a tool that is on offer, with valid arguments.
struct Judged {
    view: Arc<View>,
    tool: Arc<Offered>,
    arguments: Value,
}

impl Gate {
    pub(super) async fn call(self: &Arc<Self>, call: &Call, answer: Option<Answer>) -> Reply {
        let mut subject = self.subject(&call.user, &call.tool);
        match self.attempt(call, answer, &mut subject).await {
            Ok(reply) => reply,
            Err(TurnedDown(decision, reason)) => {
                self.note(&subject, decision, &reason);
                did_not_run(call, &reason)
            }
        }
    }

    async fn attempt(
        self: &Arc<Self>,
        call: &Call,
        answer: Option<Answer>,
        subject: &mut Subject,
    ) -> Result<Reply, TurnedDown> {
        let _running = self.running.acquire().await.map_err(|_| refused("the gate is stopping"))?;
        if let Some(Answer { approval, yes: false }) = answer {
            let (user, reason) = (call.user.clone(), "the person declined it");
            let declined = self.durably(move |state| state.decline(&approval, &user)).await;
            return match declined.map_err(unrecorded)? {
                true => Ok(did_not_run(call, reason)),
                false => Err(refused(reason)),
            };
        }

        let mut is_repeat = false;
        loop {
            let judged = self.judge(call, Freshness::Recent, subject).await?;
            let unasked = judged.tool.runs_unasked(&call.arguments, &judged.arguments);
            let Some(reason) = unasked.filter(|_| answer.is_none()) else {
                return self.run_if_approved(call, judged, answer, subject).await;
            };
            let entry = self.record(subject, Decision::Allowed, &reason).map_err(unrecorded)?;
            let (reply, was_turned_away) = self.dispatch(call, &judged, entry).await;
            let review = &judged.tool.review;
            if !was_turned_away
                || is_repeat
                || review.risk != Risk::Read
                || !review.marks.is_empty()
            {
                return Ok(reply);
            }
            is_repeat = true;
        }
    }

    /// Also completes `subject` with what becomes known.
    async fn judge(
        self: &Arc<Self>,
        call: &Call,
        freshness: Freshness,
        subject: &mut Subject,
    ) -> Result<Judged, TurnedDown> {
        let view = self.view(&call.user, freshness).await.map_err(refused)?;
        let mut arguments = call.arguments.clone();
        arguments::overlay(&mut arguments, &view.policy.fixed_arguments);
        subject.arguments = Some(match view.link.reveals_credential(&arguments) {
            true => "[redacted]".into(),
            false => arguments::excerpt(&arguments),
        });

        if let Some(withheld) = view.menu.withheld.get(&call.tool) {
            subject.fingerprint = Some(withheld.fingerprint.clone());
            let is_change = withheld.cause.is_unreviewed();
            let decision = if is_change { Decision::Blocked } else { Decision::Refused };
            return Err(TurnedDown(decision, withheld.cause.to_string()));
        }
        let tool = view.menu.offered.get(&call.tool).cloned();
        let tool = tool.ok_or_else(|| refused("there is no such tool"))?;
        subject.fingerprint = Some(tool.review.fingerprint.clone());
        if let Some(Ambiguity(why)) = &call.ambiguity {
            return Err(refused(format!("the request is ambiguous: {why}")));
        }
        tool.validate(&arguments).map_err(refused)?;
        if call.cancelled.is_cancelled() {
            return Err(refused("the client cancelled it"));
        }
        Ok(Judged { view, tool, arguments })
    }

    async fn run_if_approved(
        self: &Arc<Self>,
        call: &Call,
        judged: Judged,
        answer: Option<Answer>,
        subject: &mut Subject,
    ) -> Result<Reply, TurnedDown> {
        let request = self.request(&judged, subject)?;
        let approval = self.durably(move |state| match answer {
            Some(answer) => state.confirm(&answer.approval, &request),
            None => state.hold(&request).map(Some),
        });
        let lapsed = || {
            refused(
                "its approval is used up, has lapsed, or is for another call; repeat the call to ask again",
            )
        };
        let approval = approval.await.map_err(unrecorded)?.ok_or_else(lapsed)?;
        match approval.status {
            Status::Pending => return Ok(Reply::Held(Box::new(approval))),
            Status::Approved => {}
            _ => return Err(refused(format!("a person denied this call ({})", approval.id))),
        }

        let judged = self.judge(call, Freshness::Now, subject).await?;
        let request = self.request(&judged, subject)?;
        let spent = self.durably(move |state| state.spend(&approval.id, &request)).await;
        let (arguments, entry) = spent.map_err(unrecorded)?.ok_or_else(lapsed)?;
        Ok(self.dispatch(call, &Judged { arguments, ..judged }, entry).await.0)
    }

    fn request(&self, judged: &Judged, subject: &Subject) -> Result<Request, TurnedDown> {
        let Judged { view, arguments, .. } = judged;
        if arguments::has_unsafe_number(arguments) {
            return Err(refused(
                "a number past 2^53 cannot be approved, since its readers may round it; send it as a string",
            ));
        }
        if view.link.reveals_credential(arguments) {
            return Err(refused(
                "its arguments hold the gate's own credential, which is never stored",
            ));
        }
        Ok(Request {
            subject: subject.clone(),
            endpoint: view.policy.shown_endpoint(),
            destination: view.policy.destination.clone(),
            payload: arguments.clone(),
            lifetime: self.settings.approval_lifetime,
        })
    }

    /// Sends the call, once. Also says whether the server turned it away at the door, for a
    /// session or a token that can be replaced.
    async fn dispatch(&self, call: &Call, judged: &Judged, entry: EntryId) -> (Reply, bool) {
        let link = &judged.view.link;
        let outgoing = mcp::Call {
            action: mcp::Action::Tool {
                definition: &judged.tool.definition,
                arguments: &crate::json::raw(&judged.arguments),
                parsed: &judged.arguments,
            },
            continuation: Default::default(),
            turn: link.session.turn().await,
            timeout: self.settings.call_timeout,
            on_progress: call.on_progress.as_deref(),
        };
        let failure = match link.session.call(outgoing, call.cancelled.cancelled()).await {
            Ok(result) => {
                let result = crate::json::parse(result.get().as_bytes()).unwrap_or_default();
                self.conclude(entry, outcome_of_result(&result));
                return (Reply::Result(result), false);
            }
            Err(failure) => failure,
        };
        judged.view.invalidate();
        let outcome = outcome_of_failure(&failure);
        self.conclude(entry, outcome);

        let (tool, why) = (&call.tool, explain(&failure));
        let is_forgotten = link.session.is_forgotten(&failure);
        let reply = match outcome {
            Outcome::NotRun => did_not_run(call, &why),
            Outcome::Unknown => Reply::Failed(format!(
                "The outcome of `{tool}` is unknown: {why}. It may have taken effect, and was not sent again; check before you repeat it."
            )),
            _ if is_forgotten => Reply::Failed(format!(
                "`{tool}` failed: {why}. The server may have ended its session; the next call opens a new one."
            )),
            _ => Reply::Failed(format!("`{tool}` failed: {why}.")),
        };
        (reply, self.expire_if_refused(link.stored.as_ref(), &failure).await || is_forgotten)
    }
}

fn did_not_run(call: &Call, reason: &str) -> Reply {
    Reply::Failed(format!("`{}` did not run: {reason}.", text::shorten(&call.tool, 200)))
}

fn outcome_of_result(result: &Value) -> Outcome {
    match result["resultType"].as_str() {
        Some("input_required") => Outcome::Error,
        None | Some("complete") if result["isError"] == true => Outcome::Error,
        None | Some("complete") if result.is_object() => Outcome::Ok,
        _ => Outcome::Unknown,
    }
}

fn outcome_of_failure(failure: &Failure) -> Outcome {
    match (failure, failure.status()) {
        (
            Failure::Net(net::Error::Connect(_) | net::Error::NoSuchName | net::Error::Refused(_)),
            _,
        ) => Outcome::NotRun,
        // A proxy says these when the server behind it went quiet.
        (_, Some(408 | 500..)) => Outcome::Unknown,
        (_, Some(300..)) => Outcome::Error,
        _ if failure.rpc_code().is_some() => Outcome::Error,
        _ => Outcome::Unknown,
    }
}
