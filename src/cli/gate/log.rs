//! Writes a gate's events to standard error, on a thread of its own, so that a reader who has
//! stopped reading stops no call.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::{Console, Format};
use crate::gate::{Event, RejectionCause};
use crate::{json, secrets, text};

const MAX_WAITING_LINES: usize = 10_000;
const LONGEST_FINISH: Duration = Duration::from_secs(1);

/// Prints one line, when its turn comes.
type Line = Box<dyn FnOnce() + Send>;

#[derive(Serialize)]
struct Timed<'a> {
    time: Timestamp,
    #[serde(flatten)]
    event: &'a Event<'a>,
}

#[derive(Clone)]
pub struct Log {
    format: Format,
    lines: SyncSender<Line>,
    dropped: Arc<AtomicUsize>,
}

impl Log {
    pub fn start(format: Format) -> Self {
        let (lines, waiting) = mpsc::sync_channel::<Line>(MAX_WAITING_LINES);
        let dropped = Arc::<AtomicUsize>::default();
        let log = Self { format, lines, dropped: dropped.clone() };
        std::thread::spawn(move || {
            for print in waiting {
                print();
                if let count @ 1.. = dropped.swap(0, Ordering::Relaxed) {
                    let lines = text::count(count, "line");
                    let message = &format!("{lines} of this output could not be written in time");
                    line(&Event::Warning { message }, format).into_iter().for_each(|print| print());
                }
            }
        });
        log
    }

    pub fn write(&self, event: &Event) {
        if line(event, self.format).is_some_and(|line| self.lines.try_send(line).is_err()) {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Waits until the lines so far are written.
    pub fn finish(&self) {
        let (mark, reached) = mpsc::sync_channel(1);
        if self.lines.try_send(Box::new(move || _ = mark.send(()))).is_ok() {
            let _ = reached.recv_timeout(LONGEST_FINISH);
        }
    }
}

fn line(event: &Event, format: Format) -> Option<Line> {
    if format == Format::Json {
        let mut line = json::compact(&Timed { time: Timestamp::now(), event });
        // These may repeat what a server or a stranger has sent.
        for text in ["/message", "/reason", "/path"] {
            if let Some(serde_json::Value::String(text)) = line.pointer_mut(text) {
                *text = secrets::redact(text).into_owned();
            }
        }
        let line = json::inert(&line.to_string()) + "\n";
        return Some(Box::new(move || _ = std::io::stderr().write_all(line.as_bytes())));
    }
    let (print, text): (fn(&Console, String), _) = match event {
        Event::Listening { url } => (Console::note, format!("Listening on {url}")),
        Event::ServingMetrics { url } => (Console::note, format!("Metrics are at {url}")),
        Event::Opened(name) => (Console::note, format!("Serving {name}")),
        Event::Warning { message } => (Console::warn, (*message).to_owned()),
        Event::Closed { name, reason } => {
            (Console::warn, format!("{name} is not served: {reason}"))
        }
        Event::SignInRefused { cause, reason, path, address, .. }
            if !matches!(cause, RejectionCause::NoToken | RejectionCause::TooFast) =>
        {
            (Console::warn, format!("refused a request for {path} from {address}: {reason}"))
        }
        _ => return None,
    };
    Some(Box::new(move || print(&Console::new(Format::Human, false), text)))
}
