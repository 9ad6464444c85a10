//! The way of one call: judged, perhaps approved, judged again when its turn comes, logged, and
//! only then sent.

use std::borrow::Cow;
use std::sync::Arc;

use super::Route;
use super::arguments::Arguments;
use super::dispatch::{Dispatch, Sent};
use super::menu::Offered;
use super::peer::Request;
use super::prompt::{self, Verdict};
use super::state::{self, Approval, Decision, EntryId, Hold, Outcome, Status, Subject};
use super::upstream::{Freshness, Unavailable, Upstream, View};
use crate::mcp::{Action, Turn, message};
use crate::model::Risk;
use crate::secrets::REDACTED;
use crate::text;

pub struct Call<'a> {
    pub request: &'a Request,
    pub upstream: Arc<Upstream>,
    pub tool: &'a str,
    /// Or why they cannot be passed on.
    pub arguments: Result<Arguments, String>,
}

pub enum Reply {
    /// The server's own result or error.
    Answered(message::Answer),
    Held(Box<Approval>),
    NoSuchTool(String),
    /// The user has no credential, as this tells the agent.
    SignedOut(String),
    /// Why there is no result, for the agent to read.
    Failed(String),
}

enum TurnedDown {
    NoSuchTool,
    SignedOut(String),
    Because(Decision, String),
}

impl From<Unavailable> for TurnedDown {
    fn from(unavailable: Unavailable) -> Self {
        match unavailable {
            Unavailable::SignedOut(why) => Self::SignedOut(why),
            other => refused(other),
        }
    }
}

fn refused(reason: impl ToString) -> TurnedDown {
    TurnedDown::Because(Decision::Refused, reason.to_string())
}

fn unrecorded(error: anyhow::Error) -> TurnedDown {
    refused(format!("it could not be recorded: {error:#}"))
}

fn lapsed() -> TurnedDown {
    refused(
        "its approval is used up, has lapsed, or is for another call; repeat the call to ask again",
    )
}

/// A call to a tool that is on offer, with valid arguments.
struct Judged<'a> {
    view: Arc<View>,
    tool: Arc<Offered>,
    /// The caller's, with the method's fixed ones.
    arguments: Cow<'a, Arguments>,
    /// Why it may run without a person, if it may.
    permission: Option<String>,
}

impl Route {
    pub(super) async fn call(self: &Arc<Self>, call: &Call<'_>, verdict: Option<Verdict>) -> Reply {
        let mut subject = self.subject(&call.request.peer.user, call.tool);
        match self.attempt(call, verdict, &mut subject).await {
            Ok(reply) => reply,
            Err(TurnedDown::NoSuchTool) => {
                let reason = "there is no such tool";
                self.gate.note(&subject, Decision::Refused, reason);
                Reply::NoSuchTool(did_not_run(call, reason))
            }
            Err(TurnedDown::SignedOut(reason)) => {
                self.gate.note(&subject, Decision::Refused, &reason);
                Reply::SignedOut(did_not_run(call, &reason))
            }
            Err(TurnedDown::Because(decision, reason)) => {
                self.gate.note(&subject, decision, &reason);
                Reply::Failed(did_not_run(call, &reason))
            }
        }
    }

    async fn attempt(
        self: &Arc<Self>,
        call: &Call<'_>,
        verdict: Option<Verdict>,
        subject: &mut Subject,
    ) -> Result<Reply, TurnedDown> {
        let confirmed = match verdict {
            Some(Verdict { approval, confirmed: false }) => {
                return self.decline(call, approval).await;
            }
            verdict => verdict.map(|verdict| verdict.approval),
        };
        let mut may_repeat = true;
        loop {
            let view = self.view(&call.upstream, Freshness::Recent).await?;
            let mut judged = self.judge(call, view, subject)?;
            if judged.permission.is_some() && confirmed.is_none() {
                let turn = self.judge_in_turn(call, &mut judged, subject).await?;
                if let Some(reason) = &judged.permission {
                    let entry =
                        self.gate.record(subject, Decision::Allowed, reason).map_err(unrecorded)?;
                    let sent = self.send(call, &judged, turn, entry).await;
                    let review = &judged.tool.review;
                    let is_harmless = review.risk == Risk::Read && review.marks.is_empty();
                    if matches!(sent, Sent::Failed { was_turned_away: true, .. })
                        && is_harmless
                        && may_repeat
                    {
                        may_repeat = false;
                        continue;
                    }
                    return Ok(reply(call, sent));
                }
            }
            return Box::pin(self.run_if_approved(call, &judged, confirmed, subject)).await;
        }
    }

    /// Also completes `subject` with what becomes known.
    fn judge<'a>(
        &self,
        call: &'a Call,
        view: Arc<View>,
        subject: &mut Subject,
    ) -> Result<Judged<'a>, TurnedDown> {
        let (supplied, fixed) =
            (call.arguments.as_ref().map_err(String::clone), &view.policy.fixed_arguments);
        let arguments = match fixed.as_object().is_some_and(|fixed| !fixed.is_empty()) {
            true => supplied.clone().and_then(|supplied| supplied.under(fixed)).map(Cow::Owned),
            false => supplied.clone().map(Cow::Borrowed),
        };
        let redactor = view.link.session.redactor();
        subject.tool = redactor.redact(call.tool).into_owned();
        subject.arguments = arguments.as_ref().ok().map(|arguments| {
            match redactor.is_revealed_by(arguments.spelled().get()) {
                true => REDACTED.into(),
                false => arguments.excerpt(),
            }
        });

        if let Some(withheld) = view.menu.withheld.get(call.tool) {
            subject.fingerprint = Some(withheld.fingerprint.clone());
            let decision =
                if withheld.cause.is_unreviewed() { Decision::Blocked } else { Decision::Refused };
            return Err(TurnedDown::Because(decision, withheld.cause.to_string()));
        }
        let tool = view.menu.offered.get(call.tool).cloned().ok_or(TurnedDown::NoSuchTool)?;
        subject.fingerprint = Some(tool.review.fingerprint.clone());
        let (supplied, arguments) = (supplied.map_err(refused)?, arguments.map_err(refused)?);
        tool.validate(arguments.parsed()).map_err(|why| refused(redactor.redact(&why)))?;
        if let Some(condition) = tool.review.refusal(arguments.parsed(), &tool.definition) {
            return Err(refused(format!("the review denies calls with {condition}")));
        }
        if call.request.cancelled.is_cancelled() {
            return Err(refused("the client cancelled it"));
        }
        if self.gate.stopping.is_cancelled() {
            return Err(refused("the gate is stopping"));
        }
        let permission = tool.runs_unasked(supplied.exact(), arguments.exact());
        Ok(Judged { view, tool, arguments, permission })
    }

    /// Waits behind other calls. The review may change meanwhile, so the call is judged again.
    async fn judge_in_turn<'a>(
        self: &Arc<Self>,
        call: &'a Call<'_>,
        judged: &mut Judged<'a>,
        subject: &mut Subject,
    ) -> Result<Turn, TurnedDown> {
        let waiting = self.await_turn(&call.upstream, judged.view.clone(), call.request);
        let (view, turn) = waiting.await?;
        if !Arc::ptr_eq(&view, &judged.view) {
            *judged = self.judge(call, view, subject)?;
        }
        Ok(turn)
    }

    /// The call stays held, since a client that has nobody to ask declines too.
    async fn decline(&self, call: &Call<'_>, approval: String) -> Result<Reply, TurnedDown> {
        let (user, client) = (call.request.peer.user.clone(), call.request.profile.name.clone());
        let declined =
            self.gate.durably(move |state| state.decline(&approval, &user, &client)).await;
        let approval =
            declined.map_err(unrecorded)?.ok_or_else(|| refused("the client declined it"))?;
        Ok(Reply::Failed(prompt::declined(&approval)))
    }

    /// `confirmed` is the approval to which the client has just said yes.
    async fn run_if_approved(
        self: &Arc<Self>,
        call: &Call<'_>,
        judged: &Judged<'_>,
        confirmed: Option<String>,
        subject: &mut Subject,
    ) -> Result<Reply, TurnedDown> {
        let (request, client) =
            (self.approval_request(judged, subject)?, call.request.profile.name.clone());
        let approval = match confirmed {
            Some(id) => {
                let confirming =
                    self.gate.durably(move |state| state.confirm(&id, &request, &client));
                confirming.await.map_err(unrecorded)?.ok_or_else(lapsed)?
            }
            None => match self
                .gate
                .durably(move |state| state.hold(&request))
                .await
                .map_err(unrecorded)?
            {
                Hold::Known(approval) => approval,
                Hold::New(approval) => {
                    self.gate.announce_held(&approval);
                    approval
                }
            },
        };
        match approval.status {
            Status::Pending => return Ok(Reply::Held(Box::new(approval))),
            Status::Approved => {}
            _ => {
                return Err(refused(format!(
                    "it was denied by a person (approval {})",
                    approval.id
                )));
            }
        }

        let view = self.view(&call.upstream, Freshness::Now).await?;
        let mut judged = self.judge(call, view, subject)?;
        let turn = self.judge_in_turn(call, &mut judged, subject).await?;
        let request = self.approval_request(&judged, subject)?;
        let spent = self.gate.durably(move |state| state.spend(&approval.id, &request)).await;
        let (payload, entry) = spent.map_err(unrecorded)?.ok_or_else(lapsed)?;
        judged.arguments = Cow::Owned(payload);
        Ok(reply(call, self.send(call, &judged, turn, entry).await))
    }

    fn approval_request(
        &self,
        judged: &Judged,
        subject: &Subject,
    ) -> Result<state::Request, TurnedDown> {
        let Judged { view, arguments, .. } = judged;
        if view.link.session.redactor().is_revealed_by(arguments.spelled().get()) {
            return Err(refused(
                "its arguments hold the gate's own credential, which is never stored",
            ));
        }
        Ok(state::Request {
            subject: subject.clone(),
            endpoint: view.policy.shown_endpoint(),
            destination: view.link.destination(),
            payload: arguments.clone().into_owned(),
            lifetime: self.gate.settings.approval_lifetime,
        })
    }

    async fn send(
        self: &Arc<Self>,
        call: &Call<'_>,
        judged: &Judged<'_>,
        turn: Turn,
        entry: EntryId,
    ) -> Sent {
        let Judged { view, tool, arguments, .. } = judged;
        let action = Action::Tool {
            definition: &tool.definition,
            arguments: arguments.spelled(),
            parsed: arguments.parsed(),
        };
        let dispatch =
            Dispatch { request: call.request, upstream: &call.upstream, view, tool, action };
        self.dispatch(&dispatch, turn, entry).await
    }
}

fn did_not_run(call: &Call, reason: &str) -> String {
    format!("`{}` did not run: {reason}.", text::shorten(call.tool, 200))
}

fn reply(call: &Call, sent: Sent) -> Reply {
    let tool = call.tool;
    Reply::Failed(match sent {
        Sent::Answered(answer, _) => return Reply::Answered(answer),
        Sent::Failed { why, outcome: Outcome::NotRun, .. } => did_not_run(call, &why),
        Sent::Failed { why, outcome: Outcome::Unknown, .. } => format!(
            "The outcome of `{tool}` is unknown: {why}. It may have taken effect, and was not sent again; check before you repeat it."
        ),
        Sent::Failed { why, .. } => format!("`{tool}` failed: {why}."),
    })
}
