//! The HTTP transports: Streamable HTTP, and the HTTP+SSE that came before it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::cookies::Cookies;
use super::failure::{self, MAX_REFUSAL_BYTES};
use super::headers::{SESSION, VERSION};
use super::message::Message;
use super::{Failure, Inbox, MAX_MESSAGE_BYTES, Outgoing, Rejection, Trace, Turn, Wire};
use crate::json::{Object, Raw};
use crate::net::{self, Client, Events, Lane, Reply, Request};
use crate::text;

const EVENT_STREAM: &str = "text/event-stream";
/// How much is kept of a body that is not MCP.
const MAX_BODY_TEXT: usize = 16 << 10;

/// The wait before a stream is taken up again, unless the server names one.
const RESUMING_WAIT: Duration = Duration::from_millis(250);
const SHORTEST_RESUMING_WAIT: Duration = Duration::from_millis(10);
const RESUMING_ATTEMPTS: usize = 3;

pub struct Http {
    client: Client,
    trace: Trace,
    route: Mutex<Route>,
}

/// What the server has told us to send from now on.
struct Route {
    url: Url,
    /// Where an HTTP+SSE server takes messages.
    mailbox: Option<Url>,
    headers: HeaderMap,
    cookies: Cookies,
}

impl Http {
    pub fn new(client: &Client, url: Url, headers: HeaderMap, trace: Trace) -> Self {
        let route = Mutex::new(Route { url, mailbox: None, headers, cookies: Cookies::default() });
        Self { client: client.clone(), trace, route }
    }

    fn route(&self) -> MutexGuard<'_, Route> {
        self.route.lock().expect("nothing panics under this lock")
    }

    pub fn url(&self) -> Url {
        self.route().url.clone()
    }

    pub fn replace_headers(&self, headers: HeaderMap) {
        self.route().headers.extend(headers);
    }

    pub fn agree_on(&self, version: &str) {
        if let Ok(version) = HeaderValue::from_str(version) {
            self.route().headers.insert(VERSION, version);
        }
    }

    fn request(&self, method: Method, body: Option<String>) -> Request {
        let route = self.route();
        let mut request = Request {
            headers: route.headers.clone(),
            body: body.map(String::into_bytes),
            follow_redirects: self.trace.is_recording(),
            repeatable: true,
            ..Request::once(method, route.mailbox.as_ref().unwrap_or(&route.url).clone())
        };
        route.cookies.add_to(&mut request);
        match request.body {
            Some(_) => (request.header(CONTENT_TYPE, "application/json"))
                .header(ACCEPT, "application/json, text/event-stream"),
            None => request.header(ACCEPT, EVENT_STREAM),
        }
    }

    fn post(&self, text: String, turn: Option<&Turn>) -> Request {
        let request = self.request(Method::POST, Some(text));
        match turn {
            // A call may have an effect, so it goes once, to exactly the reviewed address.
            Some(_) => {
                Request { follow_redirects: false, repeatable: false, lane: Lane::Calls, ..request }
            }
            None => request,
        }
    }

    async fn send(&self, request: Request) -> Result<Reply, net::Error> {
        let reply = self.client.send(request).await?;
        self.route().cookies.keep(&reply);
        Ok(reply)
    }

    /// Sends `request` and reads its reply with `read`, keeping the trace and the route.
    async fn traced<T>(
        &self,
        request: Request,
        purpose: &str,
        read: impl AsyncFnOnce(Reply) -> Result<T, Failure>,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<T, Failure> {
        let (verb, mut url, mut status) = (request.method.clone(), self.url(), None);
        let outcome = match self.send(request).await {
            Err(error) => Err(error.into()),
            Ok(reply) => {
                self.trace.hops(verb.as_str(), &reply.hops);
                status = Some(reply.status().as_u16());
                if reply.hops.iter().any(|hop| hop.status.is_redirection()) {
                    url = reply.url().clone();
                }
                let session = reply.headers().get(SESSION).filter(|_| purpose == "initialize");
                if let Some(session) = session {
                    self.route().headers.insert(SESSION, session.clone());
                }
                let is_detour = reply.is("text/html") && url.origin() != self.url().origin();
                match reply.status().is_success() {
                    _ if is_detour && bare_rejection(&reply).challenges.is_empty() => {
                        Err(Failure::Broken("it redirects to a web page".to_owned()))
                    }
                    true => read(reply).await,
                    false => Err(rejection(reply).await.into()),
                }
            }
        };
        if self.trace.is_recording() {
            let said = match &outcome {
                Ok(answer) => describe(answer),
                Err(failure) if failure.wants_credentials() => {
                    "credentials are required".to_owned()
                }
                Err(failure) => failure.to_string(),
            };
            self.trace.step((verb.as_str(), &url, purpose), status, &said, None);
            // A redirect to a sign-in page or an error is not the server's address.
            if outcome.as_ref().err().is_none_or(Failure::wants_credentials) {
                self.route().url = url;
            }
        }
        outcome
    }

    pub async fn round_trip(
        self: &Arc<Self>,
        outgoing: Outgoing,
        inbox: &Arc<Inbox>,
    ) -> Result<Raw, Failure> {
        let Outgoing { id, method, text, headers, timeout, turn } = outgoing;
        let mut request = self.post(text, turn.as_ref());
        request.headers.extend(headers);
        request.timeout = Some(timeout);
        let read = async move |reply: Reply| {
            drop(turn);
            let known = bare_rejection(&reply);
            let response = match reply.is(EVENT_STREAM) {
                true => self.await_response(reply.events(MAX_MESSAGE_BYTES), id, inbox).await?,
                false => whole_response(reply).await?,
            };
            failure::result_of(response, known)
        };
        self.traced(request, method, read, |result| describe_result(result)).await
    }

    /// A server may close the stream at any time after an event with an id, and keep the answer.
    async fn await_response(
        self: &Arc<Self>,
        mut events: Events,
        id: u64,
        inbox: &Arc<Inbox>,
    ) -> Result<Message, Failure> {
        loop {
            let next = events.next().await.map(|event| Some(Message::read(event?.data)));
            let interruption = match next {
                Ok(Some(Ok(message))) => {
                    let is_unaddressed_error = message.id.is_none() && message.error.is_some();
                    if message.answered() == Some(id) || is_unaddressed_error {
                        return Ok(message);
                    }
                    inbox.accept(message, &Wire::Streamable(self.clone()));
                    continue;
                }
                Ok(Some(Err(cut_off))) if events.has_ended() => cut_off.into(),
                Ok(Some(Err(broken))) if broken.is_response => return Err(broken.into()),
                Ok(Some(Err(_))) => continue,
                Ok(None) => Failure::Broken("its event stream ended without an answer".to_owned()),
                Err(error @ net::Error::Broken(_)) => error.into(),
                Err(error) => return Err(error.into()),
            };
            events = self.resume(&events).await?.ok_or(interruption)?;
        }
    }

    /// The rest of an interrupted stream, if the server has it. This repeats no request.
    async fn resume(&self, earlier: &Events) -> Result<Option<Events>, net::Error> {
        let bookmark = earlier.bookmark();
        let last_id = bookmark.last_id.as_ref().and_then(|id| HeaderValue::try_from(id).ok());
        let Some((last_id, deadline)) = last_id.zip(earlier.deadline) else { return Ok(None) };
        let wait = bookmark.retry.unwrap_or(RESUMING_WAIT).max(SHORTEST_RESUMING_WAIT);
        for _ in 0..RESUMING_ATTEMPTS {
            sleep_until(deadline.min(Instant::now() + wait)).await;
            let mut request = self.request(Method::GET, None);
            request.headers.insert("last-event-id", last_id.clone());
            // The request that it continues has had its turn.
            request.lane = Lane::Calls;
            request.timeout =
                Some(deadline.checked_duration_since(Instant::now()).ok_or(net::Error::Timeout)?);
            match self.send(request).await {
                Ok(reply) if reply.status().is_success() && reply.is(EVENT_STREAM) => {
                    return Ok(Some(reply.events(MAX_MESSAGE_BYTES).following(earlier)));
                }
                Ok(reply) if !reply.is_outage() => break,
                Err(net::Error::Timeout) => return Err(net::Error::Timeout),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(None)
    }

    pub async fn deliver(
        &self,
        text: String,
        method: &str,
        turn: Option<Turn>,
    ) -> Result<(), Failure> {
        let request = self.post(text, turn.as_ref());
        self.traced(request, method, async |_| Ok(()), |()| "accepted".to_owned()).await
    }

    /// Opens an HTTP+SSE server's stream, whose `endpoint` event says where to send messages.
    pub async fn open_legacy_stream(&self) -> Result<Events, Failure> {
        let read = async |reply: Reply| {
            if !reply.is(EVENT_STREAM) {
                return Err(Failure::Broken("it is not an event stream".to_owned()));
            }
            let (url, mut events) = (reply.url().clone(), reply.events(MAX_MESSAGE_BYTES));
            let mut first = events.next().await?;
            while first.as_ref().is_some_and(|event| event.name != "endpoint") {
                first = events.next().await?;
            }
            let mailbox = first.and_then(|e| url.join(&String::from_utf8_lossy(&e.data)).ok());
            // On another origin, it would be sent this server's credentials.
            let mailbox = mailbox.filter(|mailbox| mailbox.origin() == url.origin());
            let missing = "its event stream names no message endpoint on the same origin";
            self.route().mailbox = Some(mailbox.ok_or(Failure::Broken(missing.to_owned()))?);
            Ok(events)
        };
        let request = Request { lane: Lane::Announcements, ..self.request(Method::GET, None) };
        self.traced(request, "", read, |_| "an HTTP+SSE stream".to_owned()).await
    }

    /// The stream on which the server announces changes, if it offers one.
    pub async fn open_announcements(&self, listen: Option<&Outgoing>) -> Option<Events> {
        let verb = listen.map_or(Method::GET, |_| Method::POST);
        let mut request = self.request(verb, listen.map(|listen| listen.text.clone()));
        request.lane = Lane::Announcements;
        request.headers.extend(listen.map(|listen| listen.headers.clone()).unwrap_or_default());
        let reply = self.send(request).await.ok()?;
        (reply.status().is_success() && reply.is(EVENT_STREAM))
            .then(|| reply.events(MAX_MESSAGE_BYTES))
    }

    pub fn has_session(&self) -> bool {
        self.route().headers.contains_key(SESSION)
    }

    pub async fn close(&self) {
        if self.has_session() {
            let mut request = self.request(Method::DELETE, None);
            (request.timeout, request.repeatable) = (Some(Duration::from_secs(2)), false);
            let _ = self.client.send(request).await;
        }
    }
}

async fn whole_response(reply: Reply) -> Result<Message, Failure> {
    let mut unusable = bare_rejection(&reply);
    let body = reply.bytes(MAX_MESSAGE_BYTES).await?;
    unusable.body = body_text(&unusable, &body);
    match Message::read(body) {
        Ok(message) if message.result.is_some() || message.error.is_some() => Ok(message),
        Err(unreadable) if unusable.body.trim_start().starts_with('{') => Err(unreadable.into()),
        _ => Err(unusable.into()),
    }
}

fn bare_rejection(reply: &Reply) -> Rejection {
    // Some gateways rename the header, as `x-amzn-remapped-www-authenticate` does.
    let challenges = (reply.headers().iter())
        .filter(|(name, _)| name.as_str().ends_with("www-authenticate"))
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    Rejection {
        status: Some(reply.status().as_u16()),
        challenges: challenges.collect(),
        web_page: reply.is("text/html"),
        outage: reply.is_outage(),
        ..Rejection::default()
    }
}

async fn rejection(reply: Reply) -> Rejection {
    let mut rejection = bare_rejection(&reply);
    let body = reply.bytes(MAX_REFUSAL_BYTES).await.unwrap_or_default();
    rejection.web_page |= body.trim_ascii_start().starts_with(b"<");
    rejection.body = body_text(&rejection, &body);
    let has_code = |error: &Raw| Object::of(error).is_some_and(|e| e.read::<i64>("code").is_some());
    match Message::read(body).ok().and_then(|response| response.error).filter(has_code) {
        Some(error) => rejection.with_error(&error),
        None => rejection,
    }
}

fn body_text(rejection: &Rejection, body: &[u8]) -> String {
    match rejection.web_page {
        true => String::new(),
        false => String::from_utf8_lossy(&body[..body.len().min(MAX_BODY_TEXT)]).into_owned(),
    }
}

fn describe_result(result: &RawValue) -> String {
    let result = Object::of(result).unwrap_or_default();
    if let Some(tools) = result.read::<Vec<IgnoredAny>>("tools") {
        let more = result.read::<String>("nextCursor").map_or("", |_| ", and a cursor for more");
        return text::count(tools.len(), "tool") + more;
    }
    let versions = result.get("supportedVersions").filter(|all| all.get().len() <= MAX_BODY_TEXT);
    let versions = versions.and_then(|all| serde_json::from_str::<Vec<&str>>(all.get()).ok());
    match (result.read::<&str>("protocolVersion"), versions) {
        (Some(version), _) => format!("protocol {}", text::shorten(version, 40)),
        (_, Some(all)) => format!("protocol {}", text::listed(all, 5)),
        _ => "a result".to_owned(),
    }
}
