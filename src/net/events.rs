//! A reply as a stream of server-sent events.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Claim, Error};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: Vec<u8>,
}

pub struct Events {
    /// `None` once the stream has ended.
    response: Option<reqwest::Response>,
    /// `None` for a stream that stays open.
    pub deadline: Option<Instant>,
    limit: usize,
    claim: Claim,
    parser: EventParser,
}

/// Where a stream can be taken up again, and how long to wait before that.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bookmark {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

impl Events {
    pub(super) fn new(
        response: reqwest::Response,
        deadline: Instant,
        limit: usize,
        claim: Claim,
    ) -> Self {
        let (response, deadline) = (Some(response), Some(deadline));
        Self { response, deadline, limit, claim, parser: EventParser::default() }
    }

    /// The next event that has data; `None` at the end of the stream.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        loop {
            if let Some(event) = self.parser.ready.pop_front() {
                return Ok(Some(event));
            }
            let Some(response) = &mut self.response else { return Ok(None) };
            self.claim.resize(self.parser.line.capacity() + self.parser.event.data.capacity())?;
            let chunk = match self.deadline {
                // A stream that never pauses would never let the timer fire.
                Some(deadline) if deadline < Instant::now() => return Err(Error::Timeout),
                Some(deadline) => {
                    timeout_at(deadline, response.chunk()).await.map_err(|_| Error::Timeout)??
                }
                None => response.chunk().await?,
            };
            match chunk {
                Some(chunk) => self.parser.feed(&chunk),
                None => {
                    self.response = None;
                    self.parser.finish();
                }
            }
            if self.parser.line.len() + self.parser.event.data.len() > self.limit {
                return Err(Error::TooLarge(self.limit));
            }
        }
    }

    /// Whether the stream is over, so that its last event may have been cut off.
    pub fn has_ended(&self) -> bool {
        self.response.is_none()
    }

    pub fn bookmark(&self) -> &Bookmark {
        &self.parser.bookmark
    }

    /// Makes this stream the sequel of `earlier`.
    pub fn following(mut self, earlier: &Self) -> Self {
        (self.deadline, self.parser.bookmark) = (earlier.deadline, earlier.bookmark().clone());
        self
    }
}

/// The event-stream format of the HTML standard, which ignores the lines that it does not know.
#[derive(Default)]
struct EventParser {
    line: Vec<u8>,
    after_return: bool,
    event: Event,
    /// The id of `event`, which counts only once the event is whole.
    id: Option<String>,
    bookmark: Bookmark,
    ready: VecDeque<Event>,
}

impl EventParser {
    /// More than a header could carry back.
    const LONGEST_FIELD: usize = 8 << 10;

    fn feed(&mut self, mut chunk: &[u8]) {
        while let Some(end) = memchr::memchr2(b'\r', b'\n', chunk) {
            let ends_crlf = self.after_return && end == 0 && chunk[end] == b'\n';
            self.after_return = chunk[end] == b'\r';
            if !ends_crlf {
                self.line.extend_from_slice(&chunk[..end]);
                self.end_line();
            }
            chunk = &chunk[end + 1..];
        }
        self.after_return &= chunk.is_empty();
        self.line.extend_from_slice(chunk);
    }

    /// Servers do close the stream without the blank line that ends its last event.
    fn finish(&mut self) {
        if !self.line.is_empty() {
            self.id = None;
            self.end_line();
            self.id = None;
        }
        self.end_line();
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let field = |name: &str| {
            let value =
                text.strip_prefix(name.as_bytes()).filter(|v| v.len() <= Self::LONGEST_FIELD)?;
            Some(String::from_utf8_lossy(value.trim_ascii()).into_owned())
        };
        if let Some(data) = text.strip_prefix(b"data:") {
            if self.event.data.is_empty() {
                // Nearly every event has one line, which may be large, so it is moved.
                line.drain(..line.len() - data.trim_ascii_start().len());
                self.event.data = line;
            } else {
                self.event.data.push(b'\n');
                self.event.data.extend_from_slice(data);
            }
        } else if let Some(name) = field("event:") {
            self.event.name = name;
        } else if let Some(id) = field("id:") {
            self.id = Some(id);
        } else if let Some(wait) = field("retry:").and_then(|wait| wait.parse::<u32>().ok()) {
            self.bookmark.retry = Some(Duration::from_millis(wait.into()));
        } else if text.is_empty() {
            if let Some(id) = self.id.take() {
                self.bookmark.last_id = Some(id).filter(|id| !id.is_empty());
            }
            let mut event = std::mem::take(&mut self.event);
            event.data.truncate(event.data.trim_ascii_end().len());
            self.ready.extend((!event.data.is_empty()).then_some(event));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn events_do_not_depend_on_line_ends_or_chunks(end in "\n|\r|\r\n", size in 1..20_usize) {
            let stream = ": hi\n\nid: 0\ndata: \n\nodd\nevent: endpoint\ndata: [1,\ndata:2]\n\nretry: 5\nid: 1\n";
            let mut parser = EventParser::default();
            stream.replace('\n', &end).as_bytes().chunks(size).for_each(|c| parser.feed(c));
            let only = Event { name: "endpoint".into(), data: b"[1,\n2]".to_vec() };
            prop_assert_eq!(parser.ready, [only]);
            let (last_id, retry) = (Some("0".into()), Some(Duration::from_millis(5)));
            prop_assert_eq!(parser.bookmark, Bookmark { last_id, retry });
        }
    }
}
