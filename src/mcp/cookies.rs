//! The cookies of one session. A load balancer sets one to keep the session on its node.

use cookie_store::CookieStore;
use reqwest::header::{COOKIE, HeaderValue, SET_COOKIE};

use crate::net::{Reply, Request};

/// The least that RFC 6265 asks a client to keep.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4_096;

#[derive(Default)]
pub struct Cookies(CookieStore);

impl Cookies {
    pub fn keep(&mut self, reply: &Reply) {
        let cookies = reply.headers().get_all(SET_COOKIE).iter().filter_map(|c| c.to_str().ok());
        for cookie in cookies.filter(|cookie| cookie.len() <= MAX_COOKIE_BYTES) {
            if self.0.iter_any().count() >= MAX_COOKIES {
                self.0.clear();
            }
            let _ = self.0.parse(cookie, reply.url());
        }
    }

    /// A key that the method itself sends as a cookie comes first.
    pub fn add_to(&self, request: &mut Request) {
        let kept = self.0.get_request_values(&request.url);
        let kept: Vec<_> = kept.map(|(name, value)| format!("{name}={value}")).collect();
        let own = request.headers.get(COOKIE).and_then(|own| own.to_str().ok()).map(str::to_owned);
        let all: Vec<_> = own.into_iter().chain(kept).collect();
        if let Some(mut value) =
            HeaderValue::try_from(all.join("; ")).ok().filter(|v| !v.is_empty())
        {
            value.set_sensitive(true);
            request.headers.insert(COOKIE, value);
        }
    }
}
