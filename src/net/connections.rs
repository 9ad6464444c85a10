//! Spreads requests over enough connections that none waits for another's stream.
//!
//! One `reqwest` client keeps one HTTP/2 connection to a host. A server allows only so many streams
//! on it, and further requests wait with no error. So a busy host gets several clients.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use url::{Origin, Url};

use super::{Error, Lane};

/// RFC 9113 recommends that a server allows at least 100.
const STREAMS_PER_CONNECTION: usize = 64;

/// Counts as one stream until it is dropped.
#[derive(Clone, Default)]
pub struct Seat(Arc<()>);

struct Pool {
    http: reqwest::Client,
    /// Whether it is for streams that stay open. On a server that allows fewer than it should,
    /// those then keep only each other waiting.
    is_for_announcements: bool,
    hosts: HashMap<Origin, Seat>,
}

#[derive(Default)]
pub struct Connections(Mutex<Vec<Pool>>);

impl Connections {
    /// A client with room for a request to `url`. `build` makes another where there is none.
    pub fn take(
        &self,
        url: &Url,
        lane: Lane,
        build: impl Fn() -> Result<reqwest::Client, Error>,
    ) -> Result<(reqwest::Client, Seat), Error> {
        let is_for_announcements = lane == Lane::Announcements;
        let mut pools = self.0.lock().expect("nothing panics under this lock");
        loop {
            for pool in pools.iter_mut().filter(|p| p.is_for_announcements == is_for_announcements)
            {
                let seat = pool.hosts.entry(url.origin()).or_default();
                if Arc::strong_count(&seat.0) <= STREAMS_PER_CONNECTION {
                    return Ok((pool.http.clone(), seat.clone()));
                }
            }
            pools.push(Pool { http: build()?, is_for_announcements, hosts: HashMap::new() });
        }
    }
}
