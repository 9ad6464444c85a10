//! The way of one call: judged, perhaps approved, judged again when its turn comes, logged, and
//! only then sent.

use std::borrow::Cow;
use std::fs::File;
use std::sync::Arc;

use serde_json::json;

use super::arguments::Arguments;
use super::dispatch::{CANCELLED, Dispatch, Sent};
use super::menu::Offered;
use super::peer::{Dialect, Request};
use super::prompt::{self, Verdict};
use super::state::{Approval, ApprovalRequest, Decision, EntryId, Hold, Outcome, Status, Subject};
use super::upstream::{Freshness, Unavailable, Upstream, View};
use super::{Route, results, roots};
use crate::mcp::message::{self, Answer, INVALID_PARAMS};
use crate::mcp::{Action, Turn};
use crate::model::Risk;
use crate::secrets::REDACTED;
use crate::{json, text};

const LAPSED: &str =
    "its approval is used up, has lapsed, or is for another call; repeat the call to ask again";

struct Call<'a> {
    route: &'a Route,
    request: &'a Request,
    upstream: &'a Upstream,
    tool: &'a str,
    /// Or why they cannot be passed on.
    arguments: &'a Result<Arguments, String>,
    /// What the log is to say of the call, as far as that is known yet.
    subject: Subject,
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

/// Why a call was not sent.
enum Unsent {
    Held(Box<Approval>),
    NoSuchTool,
    SignedOut(String),
    Refused(String),
    /// The tool is new or changed.
    Stopped(String),
}

fn refused(reason: impl ToString) -> Unsent {
    Unsent::Refused(reason.to_string())
}

fn unrecorded(error: impl Into<anyhow::Error>) -> Unsent {
    refused(format!("it could not be recorded: {:#}", error.into()))
}

impl From<Unavailable> for Unsent {
    fn from(unavailable: Unavailable) -> Self {
        match unavailable {
            Unavailable::SignedOut(why) => Self::SignedOut(why),
            other => refused(other),
        }
    }
}

impl Route {
    pub(super) async fn call_tool(self: &Arc<Self>, request: &mut Request) -> Answer {
        let arguments = &Arguments::read(request.params.arguments.take());
        let (request, upstream) = (&*request, &self.upstream(request));
        let tool = request.params.name.as_deref();
        let tool = tool.ok_or_else(|| message::error(INVALID_PARAMS, "the call names no tool"))?;
        let can_prompt = self.gate.settings.prompts && request.profile.shows_forms;
        let verdict = prompt::returned_verdict(request).filter(|_| can_prompt);
        if request.params.input_responses.is_some() {
            Box::pin(self.await_connection(request)).await;
        }
        if verdict.is_none() && self.must_ask_for_roots(upstream, request).await {
            return Ok(results::input_required(
                roots::QUESTION,
                json!({"method": "roots/list"}),
                None,
            ));
        }

        let subject = self.subject(&request.peer.user, tool);
        let mut call = Call { route: self, request, upstream, tool, arguments, subject };
        let mut answer = call.attempt(verdict).await;
        if can_prompt && let Err(Unsent::Held(approval)) = &answer {
            if request.profile.dialect == Dialect::Stateless {
                return Ok(prompt::as_result(approval));
            }
            if let Some(verdict) = prompt::ask(request, approval, &self.gate.stopping).await {
                answer = Box::pin(call.attempt(Some(verdict))).await;
            }
        }
        answer.unwrap_or_else(|unsent| call.turn_down(unsent))
    }
}

impl<'a> Call<'a> {
    async fn attempt(&mut self, verdict: Option<Verdict>) -> Result<Answer, Unsent> {
        let confirmed = match verdict {
            Some(Verdict { approval, confirmed: false }) => {
                return Box::pin(self.decline(approval)).await;
            }
            verdict => verdict.map(|verdict| verdict.approval),
        };
        let mut is_repeated = false;
        loop {
            let mut judged =
                self.judge(self.route.view(self.upstream, Freshness::Recent).await?)?;
            if judged.permission.is_some() && confirmed.is_none() {
                let turn = self.await_turn(&mut judged).await?;
                if let Some(reason) = &judged.permission {
                    let review = &judged.tool.review;
                    let is_harmless = review.risk == Risk::Read && review.marks.is_empty();
                    let recorded = self.route.gate.record(&self.subject, Decision::Allowed, reason);
                    let (entry, journal) = recorded.map_err(unrecorded)?;
                    if !is_harmless && let Err(why) = self.make_lasting(journal, &judged).await {
                        self.route.gate.conclude(entry, Outcome::NotRun);
                        return Ok(self.failure(&self.did_not_run(&why)));
                    }
                    match self.send(&judged, turn, entry).await {
                        Sent::Failed { was_turned_away: true, .. }
                            if is_harmless && !is_repeated =>
                        {
                            is_repeated = true;
                            continue;
                        }
                        sent => return Ok(self.answer(sent)),
                    }
                }
            }
            return Box::pin(self.run_if_approved(&judged, confirmed)).await;
        }
    }

    /// Not even a power cut may leave an effect without its entry. The wait for the disk is long
    /// enough for a review to be withdrawn.
    async fn make_lasting(&self, journal: Arc<File>, judged: &Judged<'_>) -> Result<(), String> {
        let gate = self.route.gate.clone();
        let synced = tokio::task::spawn_blocking(move || gate.journal.sync(&journal)).await;
        (synced.unwrap_or_else(|crash| Err(crash.into())))
            .map_err(|error| format!("it could not be recorded: {error}"))?;
        match self.route.policy() {
            _ if self.request.cancelled.is_cancelled() => Err(CANCELLED.to_owned()),
            Ok(now) if Arc::ptr_eq(&now, &judged.view.policy) => Ok(()),
            _ => Err("its review changed while it was being logged; repeat the call".to_owned()),
        }
    }

    /// Also completes the subject with what becomes known.
    fn judge(&mut self, view: Arc<View>) -> Result<Judged<'a>, Unsent> {
        let (supplied, fixed) = (self.arguments.as_ref(), &view.policy.fixed_arguments);
        let arguments = supplied.map_err(String::clone).and_then(|supplied| supplied.under(fixed));
        let redactor = view.link.session.redactor();
        if redactor.is_revealed_by(self.tool) {
            self.subject.tool = redactor.redact(self.tool).into_owned();
        }
        self.subject.arguments = arguments.as_ref().ok().map(|arguments| {
            match redactor.is_revealed_by(arguments.spelled().get()) {
                true => json::raw(&REDACTED),
                false => arguments.excerpt(),
            }
        });

        if let Some(withheld) = view.menu.withheld.get(self.tool) {
            self.subject.fingerprint = Some(withheld.fingerprint.clone());
            let why = withheld.cause.to_string();
            return Err(if withheld.cause.is_unreviewed() {
                Unsent::Stopped(why)
            } else {
                refused(why)
            });
        }
        let tool = view.menu.offered.get(self.tool).cloned().ok_or(Unsent::NoSuchTool)?;
        self.subject.fingerprint = Some(tool.review.fingerprint.clone());
        let (supplied, arguments) = (supplied.map_err(refused)?, arguments.map_err(refused)?);
        tool.validate(arguments.parsed()).map_err(|why| refused(redactor.redact(&why)))?;
        if let Some(condition) = tool.review.refusal(arguments.parsed(), &tool.definition) {
            let hint = match text::quoted(condition.left_out(arguments.parsed())).as_str() {
                "" => String::new(),
                left_out => format!(", so it must give {left_out}"),
            };
            return Err(refused(format!("the review denies calls with {condition}{hint}")));
        }
        if self.request.cancelled.is_cancelled() {
            return Err(refused(CANCELLED));
        }
        if self.route.gate.stopping.is_cancelled() {
            return Err(refused("the gate is stopping"));
        }
        let permission = tool.runs_unasked(supplied.exact(), arguments.exact());
        Ok(Judged { view, tool, arguments, permission })
    }

    /// Waits behind other calls. The review may change meanwhile, so the call is judged again.
    async fn await_turn(&mut self, judged: &mut Judged<'a>) -> Result<Turn, Unsent> {
        let waiting = self.route.await_turn(self.upstream, judged.view.clone(), self.request);
        let (view, turn) = waiting.await?;
        if !Arc::ptr_eq(&view, &judged.view) {
            *judged = self.judge(view)?;
        }
        Ok(turn)
    }

    /// The call stays held, since a client that has nobody to ask declines too.
    async fn decline(&self, id: String) -> Result<Answer, Unsent> {
        let (user, client) = (self.request.peer.user.clone(), self.request.profile.name.clone());
        let declined = self.route.gate.with_state(move |state| state.decline(&id, &user, &client));
        let approval = declined.await.map_err(unrecorded)?;
        Ok(self.failure(&prompt::declined(
            &approval.ok_or_else(|| refused("the client declined it"))?,
        )))
    }

    /// `confirmed` is the approval to which the client has just said yes.
    async fn run_if_approved(
        &mut self,
        judged: &Judged<'_>,
        confirmed: Option<String>,
    ) -> Result<Answer, Unsent> {
        let (gate, request) = (&self.route.gate, self.approval_request(judged)?);
        let client = self.request.profile.name.clone();
        let holding = gate.with_state(move |state| match confirmed {
            Some(id) => Ok(state.confirm(&id, &request, &client)?.map(Hold::Known)),
            None => state.hold(&request).map(Some),
        });
        let hold = holding.await.map_err(unrecorded)?.ok_or_else(|| refused(LAPSED))?;
        if let Hold::New(approval) = &hold {
            gate.announce_held(approval);
            gate.request_upkeep();
        }
        let (Hold::New(approval) | Hold::Known(approval)) = hold;
        let id = match approval.status {
            Status::Pending => return Err(Unsent::Held(approval.into())),
            Status::Approved => approval.id,
            _ => {
                return Err(refused(format!(
                    "it was denied by a person (approval {})",
                    approval.id
                )));
            }
        };

        let mut judged = self.judge(self.route.view(self.upstream, Freshness::Now).await?)?;
        let turn = self.await_turn(&mut judged).await?;
        let request = self.approval_request(&judged)?;
        let spent = gate.with_state(move |state| state.spend(&id, &request)).await;
        let (payload, entry) = spent.map_err(unrecorded)?.ok_or_else(|| refused(LAPSED))?;
        judged.arguments = Cow::Owned(payload);
        Ok(self.answer(self.send(&judged, turn, entry).await))
    }

    fn approval_request(&self, judged: &Judged) -> Result<ApprovalRequest, Unsent> {
        let Judged { view, arguments, .. } = judged;
        if view.link.session.redactor().is_revealed_by(arguments.spelled().get()) {
            return Err(refused(
                "its arguments hold the gate's own credential, which is never stored",
            ));
        }
        Ok(ApprovalRequest {
            subject: self.subject.clone(),
            endpoint: view.policy.shown_endpoint(),
            destination: view.link.destination(),
            payload: arguments.clone().into_owned(),
            lifetime: self.route.gate.settings.approval_lifetime,
        })
    }

    async fn send(&self, judged: &Judged<'_>, turn: Turn, entry: EntryId) -> Sent {
        let (Self { request, upstream, .. }, Judged { view, tool, .. }) = (self, judged);
        let (arguments, parsed) = (judged.arguments.spelled(), judged.arguments.parsed());
        let action = Action::Tool { definition: &tool.definition, arguments, parsed };
        self.route.dispatch(&Dispatch { request, upstream, view, tool, action }, turn, entry).await
    }

    fn answer(&self, sent: Sent) -> Answer {
        let tool = self.tool;
        self.failure(&match sent {
            Sent::Answered(answer, _) => return answer,
            Sent::Failed { why, outcome: Outcome::NotRun, .. } => self.did_not_run(&why),
            Sent::Failed { why, outcome: Outcome::Unknown, .. } => format!(
                "The outcome of `{tool}` is unknown: {why}. It may have taken effect, and was not sent again; check before you repeat it."
            ),
            Sent::Failed { why, .. } => format!("`{tool}` failed: {why}."),
        })
    }

    /// Logs why the call was not sent, and tells the agent.
    fn turn_down(&self, unsent: Unsent) -> Answer {
        let gate = &self.route.gate;
        let note = |decision, reason: &str| {
            gate.note(&self.subject, decision, reason);
            self.did_not_run(reason)
        };
        match unsent {
            Unsent::Held(approval) => {
                self.failure(&prompt::held(&approval, gate.settings.portal.as_ref()))
            }
            Unsent::NoSuchTool => Err(message::error(
                INVALID_PARAMS,
                note(Decision::Refused, "there is no such tool"),
            )),
            Unsent::SignedOut(reason) => {
                let why = note(Decision::Refused, &reason);
                self.route
                    .offer_connection(self.request, &why)
                    .unwrap_or_else(|| self.failure(&why))
            }
            Unsent::Refused(reason) => self.failure(&note(Decision::Refused, &reason)),
            Unsent::Stopped(reason) => self.failure(&note(Decision::Stopped, &reason)),
        }
    }

    fn did_not_run(&self, reason: &str) -> String {
        format!("`{}` did not run: {reason}.", text::shorten(self.tool, 200))
    }

    fn failure(&self, why: &str) -> Answer {
        Ok(results::failure(why, self.request.profile.dialect))
    }
}
