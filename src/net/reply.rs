//! A reply whose body can be read only within limits, whole or as an event stream.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::{Claim, Error, Events, Hop};

/// How Cloudflare, AWS and Vercel mark a request that their firewall answered.
const BOT_CHECK_HEADERS: [&str; 3] = ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated"];

pub struct Reply {
    response: reqwest::Response,
    deadline: Instant,
    claim: Claim,
    /// The replies that came before this one.
    pub hops: Vec<Hop>,
}

impl Reply {
    pub(super) fn new(response: reqwest::Response, deadline: Instant, claim: Claim) -> Self {
        Self { response, deadline, claim, hops: Vec::new() }
    }

    pub fn url(&self) -> &Url {
        self.response.url()
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// Whether the content type is `media_type`, whatever follows it.
    pub fn is(&self, media_type: &str) -> bool {
        (self.header(header::CONTENT_TYPE))
            .is_some_and(|given| given.to_ascii_lowercase().starts_with(media_type))
    }

    /// Whether the server is down, overloaded or behind a bot check, so that this says nothing.
    pub fn is_outage(&self) -> bool {
        let status = self.status().as_u16();
        matches!(status, 408 | 429 | 500 | 502..)
            || BOT_CHECK_HEADERS.iter().any(|name| self.headers().contains_key(*name))
    }

    /// Where a redirect leads. One that also challenges is a refusal, meant for browsers.
    pub fn location(&self) -> Option<Url> {
        let redirects = matches!(self.status().as_u16(), 301..=303 | 307 | 308)
            && !self.headers().contains_key(header::WWW_AUTHENTICATE);
        let target = self.header(header::LOCATION).filter(|_| redirects)?;
        self.url().join(target).ok()
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        let value = match (self.status().as_u16(), self.header(header::RETRY_AFTER)) {
            (429 | 503, Some(value)) => value.trim(),
            (429, None) => "1",
            _ => return None,
        };
        value.parse().map(Duration::from_secs).ok().or_else(|| {
            let until = httpdate::parse_http_date(value).ok()?;
            Some(until.duration_since(std::time::SystemTime::now()).unwrap_or_default())
        })
    }

    pub async fn bytes(mut self, limit: usize) -> Result<Vec<u8>, Error> {
        if (self.response.content_length()).is_some_and(|length| length > limit as u64) {
            return Err(Error::TooLarge(limit));
        }
        let mut body = Vec::new();
        while let Some(chunk) = (timeout_at(self.deadline, self.response.chunk()).await)
            .map_err(|_| Error::Timeout)??
        {
            if body.len() + chunk.len() > limit {
                return Err(Error::TooLarge(limit));
            }
            body.extend_from_slice(&chunk);
            self.claim.resize(body.capacity())?;
        }
        Ok(body)
    }

    /// The body as server-sent events, each of at most `limit` bytes.
    pub fn events(self, limit: usize) -> Events {
        Events::new(self.response, self.deadline, limit, self.claim)
    }
}
