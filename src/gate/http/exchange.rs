//! Streamable HTTP: turns one admitted request into its answer, or into a stream that ends with it.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::task::block_in_place;

use super::rejected::Rejected;
use super::sessions::Session;
use super::{Server, headers};
use crate::gate::peer::{self, Dialect, Request};
use crate::json::{Object, Raw};
use crate::mcp::headers::SESSION;
use crate::mcp::message::{self, METHOD_NOT_FOUND, Message};

/// A longer wait is spent on a stream, whose comments keep proxies from hanging up.
const QUIET_TIME: Duration = Duration::from_secs(10);

impl Server {
    /// `session` is a new one if the request names none. Only a large request has taken `room`.
    pub(super) async fn post(
        &self,
        headers: &HeaderMap,
        session: Session,
        body: Vec<u8>,
        room: Option<OwnedSemaphorePermit>,
    ) -> Result<Response, Rejected> {
        let message = match Message::read(body) {
            Ok(message) => message,
            Err(unreadable) => return Ok(document(StatusCode::BAD_REQUEST, unreadable.response())),
        };
        let Some((id, message)) = session.route.receive(&session.peer, message) else {
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        let (outbox, interim) = peer::outbox();
        let request = Request::read(&session.peer, message, outbox)
            .map_err(|error| headers::blame(headers, error))
            .and_then(|request| headers::check(headers, request, &session.route));
        let request = match request.map_err(|error| message::response(Some(&id), Err(error))) {
            Ok(request) => request,
            Err(response) => return Ok(document(StatusCode::BAD_REQUEST, response)),
        };

        // Among many methods, one that has no review yet would pass for one that has no tools.
        if matches!(&*request.method, "initialize" | "server/discover")
            && self.routes.only.is_none()
        {
            session.route.policy().map_err(Rejected::Closed)?;
        }
        let opens_session = request.method == "initialize"
            && request.profile.dialect == Dialect::Handshake
            && !headers.contains_key(SESSION);
        let opened = opens_session.then(|| self.sessions.keep(session.clone()));
        let mut response = self.respond(request, session, interim, room).await;
        if let Some(id) = opened.and_then(|id| HeaderValue::try_from(id).ok()) {
            response.headers_mut().insert(SESSION, id);
        }
        Ok(response)
    }

    async fn respond(
        &self,
        mut request: Request,
        session: Session,
        interim: mpsc::Receiver<String>,
        room: Option<OwnedSemaphorePermit>,
    ) -> Response {
        let is_stateless = request.profile.dialect == Dialect::Stateless;
        // Only without a session does hanging up cancel a request.
        let on_hang_up = is_stateless.then(|| request.cancelled.clone().drop_guard());
        let route = session.route.clone();
        let answering = async move {
            let answer = route.answer(&mut request).await?;
            let code = |error: &Raw| Object::of(error)?.read("code");
            let status = match answer.as_ref().err().and_then(code) {
                Some(METHOD_NOT_FOUND) if is_stateless && request.method != "tools/call" => {
                    StatusCode::NOT_FOUND
                }
                _ => StatusCode::OK,
            };
            Some((status, message::response(Some(&request.id), answer)))
        };
        let answering = match room {
            None => self.gate.tasks.spawn(answering),
            // Checking large arguments takes long, and must not occupy a thread that serves everyone.
            Some(room) => self.gate.tasks.spawn(async move {
                let (_room, mut answering) = (room, pin!(answering));
                poll_fn(|context| block_in_place(|| answering.as_mut().poll(context))).await
            }),
        };
        let answer = async move {
            let _on_hang_up = on_hang_up;
            answering.await.ok().flatten()
        };

        let mut interim = Box::pin(messages(interim, session).fuse());
        let first = tokio::time::timeout(QUIET_TIME, interim.next()).await;
        if first == Ok(None) {
            return match answer.await {
                Some((status, text)) => document(status, text),
                None => events(stream::empty()),
            };
        }
        let last = stream::once(answer).filter_map(async |answer| Some(answer?.1));
        events(stream::iter(first.ok().flatten()).chain(interim).chain(last))
    }
}

impl Session {
    /// The stream for what belongs to no request.
    pub(super) fn announcements(self) -> Response {
        let (outbox, announcements) = peer::outbox();
        tokio::spawn(self.route.announce_changes(&self.peer, &outbox, json!({})));
        events(messages(announcements, self))
    }
}

/// A stream's `own` messages until their sender is done, and meanwhile the session's.
fn messages(own: mpsc::Receiver<String>, session: Session) -> impl Stream<Item = String> {
    stream::unfold((own, session), async |(mut own, session)| {
        let message = tokio::select! {
            biased;
            message = own.recv() => message,
            Some(message) = session.next_aside() => Some(message),
        };
        Some((message?, (own, session)))
    })
}

fn document(status: StatusCode, text: String) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], text).into_response()
}

fn events(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = messages.map(|text| Ok::<_, Infallible>(Event::default().data(text)));
    // The header keeps nginx from holding events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
        .into_response()
}
