//! Fetches metadata documents, each URL once however many providers name it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use reqwest::header::ACCEPT;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::net::{self, Client, Hop, Refusal, Request};
use crate::{json, secrets};

const MAX_DOCUMENT_BYTES: usize = 1 << 20;

pub struct Documents {
    pub client: Client,
    fetched: Mutex<HashMap<Url, Arc<OnceCell<Fetched>>>>,
}

#[derive(Clone)]
pub(super) struct Fetched {
    pub hops: Vec<Hop>,
    /// After any redirect.
    pub url: Url,
    pub status: Option<u16>,
    pub content: Result<Value, Miss>,
}

/// Why there is no document. Only `Absent` says that none is published.
#[derive(Clone)]
pub(super) enum Miss {
    Absent(&'static str),
    /// Something else came in its place: a catch-all, or a maintenance page.
    Masked(&'static str),
    /// A 403 page, as a bot wall gives.
    Walled,
    Refused(Refusal),
    Unreachable {
        why: String,
        stalled: bool,
    },
}

impl Documents {
    pub fn new(client: Client) -> Self {
        Self { client, fetched: Mutex::default() }
    }

    pub(super) async fn get(&self, url: &Url) -> Fetched {
        let cells = || self.fetched.lock().expect("nothing panics under this lock");
        let cell = cells().entry(url.clone()).or_default().clone();
        cell.get_or_init(|| self.fetch(url)).await.clone()
    }

    async fn fetch(&self, url: &Url) -> Fetched {
        let missed = |error| match error {
            net::Error::Refused(refusal) => Miss::Refused(refusal),
            other => {
                Miss::Unreachable { stalled: other == net::Error::Timeout, why: other.to_string() }
            }
        };
        let request = Request::get(url.clone()).header(ACCEPT, "application/json");
        let mut reply = match self.client.send(request).await {
            Ok(reply) => reply,
            Err(error) => {
                let (url, content) = (url.clone(), Err(missed(error)));
                return Fetched { hops: Vec::new(), url, status: None, content };
            }
        };
        let (hops, url) = (std::mem::take(&mut reply.hops), reply.url().clone());
        let (status, web_page, outage) = (reply.status(), reply.is("text/html"), reply.is_outage());
        // Some servers answer any GET with their event stream, which has no end to wait for.
        if status.is_success() && reply.is("text/event-stream") {
            let content = Err(Miss::Absent("an event stream"));
            return Fetched { hops, url, status: Some(status.as_u16()), content };
        }
        // Reading even a refusal to its end frees the connection for the next request.
        let content = match (status.as_u16(), reply.bytes(MAX_DOCUMENT_BYTES).await) {
            _ if outage => Err(Miss::Unreachable {
                why: format!("it answers {}", status.as_u16()),
                stalled: false,
            }),
            (403, _) if web_page => Err(Miss::Walled),
            (401 | 403, _) => Err(Miss::Masked("locked, although metadata must be public")),
            (300.., _) => Err(Miss::Absent("not published here")),
            (_, Err(error)) if !web_page => Err(missed(error)),
            (_, body) => (body.ok().and_then(|body| document(&body)))
                .ok_or(Miss::Masked(if web_page { "a web page" } else { "not a JSON object" })),
        };
        Fetched { hops, url, status: Some(status.as_u16()), content }
    }
}

fn document(body: &[u8]) -> Option<Value> {
    let mut document = json::parse(body).ok().filter(Value::is_object)?;
    json::rewrite_strings(&mut document, &|text| *text = secrets::redact(text).into_owned());
    Some(document)
}
