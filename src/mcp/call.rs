//! Sends a call that may have an effect: once, in its turn, with progress and cancellation.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use reqwest::header::HeaderMap;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

use super::{Era, Failure, Outgoing, Session, Wire, headers, message};
use crate::json::{self, Node, Object, Raw};
use crate::tools;

/// Takes the parameters of one progress notification.
pub type OnProgress = dyn Fn(Raw) -> BoxFuture<'static, ()> + Send + Sync;

/// A place at the head of the queue of calls. Its holder sends one call without waiting again.
pub type Turn = OwnedSemaphorePermit;

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// `arguments` are sent as they are spelled. Headers are made from the `parsed` ones.
    Tool {
        definition: &'a Node,
        arguments: &'a RawValue,
        parsed: &'a Value,
    },
    Read {
        uri: &'a str,
    },
}

pub struct Call<'a> {
    pub action: Action<'a>,
    /// What the server asked to get back in this round of the call, if it is not the first.
    pub continuation: Continuation,
    pub turn: Turn,
    pub timeout: Duration,
    pub on_progress: Option<&'a OnProgress>,
}

#[derive(Default)]
pub struct Continuation {
    state: Option<Raw>,
    responses: Option<Raw>,
}

impl Session {
    pub(super) fn mirrors_headers(&self) -> bool {
        self.era == Some(Era::Stateless) && matches!(self.wire, Wire::Streamable(_))
    }

    /// Why this session could not call the tool, if it could not.
    pub fn obstacle(&self, definition: &Node) -> Option<String> {
        self.mirrors_headers().then(|| headers::mirrored(definition, &Value::Null).err())?
    }

    /// Whether a call awaits its answer, so that the server may have no time for anything else.
    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.running_calls) > 1
    }

    /// Whether the server has asked something that is not settled yet.
    pub fn awaits_answer(&self) -> bool {
        *self.inbox.open_questions.borrow() > 0
    }

    /// A turn, if there is one to be had at once.
    pub fn free_turn(&self) -> Option<Turn> {
        self.turns.clone().try_acquire_owned().ok().filter(|_| !self.awaits_answer())
    }

    /// Waits behind other calls. It also lets the server hear its answers first, since the
    /// client's roots may narrow what a call can reach.
    pub async fn turn(&self) -> Turn {
        let mut questions = self.inbox.open_questions.subscribe();
        let _ = tokio::time::timeout(self.timeout, questions.wait_for(|open| *open == 0)).await;
        self.turns.clone().acquire_owned().await.expect("it is never closed")
    }

    /// Sends the call, and awaits its result until `cancelled`.
    pub async fn call(
        &self,
        call: Call<'_>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Raw, Failure> {
        let (id, on_progress) = (self.next_id(), call.on_progress);
        let outgoing = self.outgoing_call(id, call)?;
        let _running = self.running_calls.clone();

        let mut answer = pin!(async {
            tokio::select! {
                biased;
                answer = self.round_trip(outgoing) => answer,
                () = cancelled => {
                    self.cancel(id);
                    Err(Failure::Broken("the call was cancelled".to_owned()))
                }
            }
        });
        let Some(report) = on_progress else { return answer.await };
        let mut reports = self.inbox.progress(id);
        let answer = loop {
            tokio::select! {
                answer = &mut answer => break answer,
                Some(params) = reports.recv() => report(self.redacted(params)).await,
            }
        };
        reports.close();
        while let Ok(params) = reports.try_recv() {
            report(self.redacted(params)).await;
        }
        answer
    }

    fn outgoing_call(&self, id: u64, call: Call) -> Result<Outgoing, Failure> {
        let (mut params, mut mirrored) = (Object::default(), HeaderMap::new());
        let (method, name) = match call.action {
            Action::Read { uri } => {
                params.set("uri", json::raw(&uri));
                ("resources/read", uri)
            }
            Action::Tool { definition, arguments, parsed } => {
                params.set("name", json::raw(&tools::name(definition)));
                params.set("arguments", arguments.to_owned());
                if self.mirrors_headers() {
                    let named = headers::mirrored(definition, parsed).map_err(Failure::Broken)?;
                    let given = named.into_iter().filter_map(|(name, text)| Some((name, text?)));
                    mirrored.extend(given.map(|(name, text)| (name, headers::encode(&text))));
                }
                ("tools/call", tools::name(definition))
            }
        };
        let Continuation { state, responses } = call.continuation;
        state.into_iter().for_each(|state| params.set("requestState", state));
        responses.into_iter().for_each(|responses| params.set("inputResponses", responses));

        let mut meta = Object::default();
        if call.on_progress.is_some() {
            meta.set("progressToken", json::raw(&id));
        }
        let mut outgoing = self.outgoing(id, method, params, meta);
        if self.mirrors_headers() {
            outgoing.headers.extend(mirrored);
            outgoing.headers.insert(headers::NAME, headers::encode(name));
        }
        Ok(Outgoing { timeout: call.timeout, turn: Some(call.turn), ..outgoing })
    }

    /// What to send with the next round of a call whose `result` is `input_required`, or why the
    /// call cannot go on.
    pub async fn continuation(&self, result: &Object<'_>) -> Result<Continuation, String> {
        let questions: serde_json::Map<_, _> = result.read("inputRequests").unwrap_or_default();
        let mut responses = Object::default();
        for (key, question) in &questions {
            let method = question["method"].as_str().unwrap_or_default();
            let unanswered =
                |_| format!("it needs an answer to `{}`", crate::text::shorten(method, 60));
            responses.set(key, self.inbox.answer(method).await.map_err(unanswered)?);
        }
        let state = result.get("requestState").map(ToOwned::to_owned);
        let responses = (!responses.is_empty()).then(|| json::raw(&responses));
        match (&state, &responses) {
            // Sending the same again would be a second call.
            (None, None) => Err("it asks for input, and does not say which".to_owned()),
            _ => Ok(Continuation { state, responses }),
        }
    }

    /// Tells the server, in the background, that nobody awaits request `id` any more.
    pub(super) fn cancel(&self, id: u64) {
        // Without sessions, hanging up has already cancelled it.
        if !self.mirrors_headers() {
            const METHOD: &str = "notifications/cancelled";
            let params = json::raw(&serde_json::json!({"requestId": id}));
            let (wire, notice) = (self.wire.clone(), message::notification(METHOD, Some(params)));
            tokio::spawn(async move { wire.deliver(notice, METHOD, None).await });
        }
    }
}
