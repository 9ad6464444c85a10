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
use crate::gate::Event;
use crate::{json, secrets, text};

const MAX_WAITING_LINES: usize = 10_000;
const LONGEST_FINISH: Duration = Duration::from_secs(1);

enum Line {
    Note(String),
    Warning(String),
    Json(String),
    /// Answered once every earlier line is written.
    Mark(SyncSender<()>),
}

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
        let (lines, waiting) = mpsc::sync_channel(MAX_WAITING_LINES);
        let dropped = Arc::<AtomicUsize>::default();
        let log = Self { format, lines, dropped: dropped.clone() };
        std::thread::spawn(move || {
            for line in waiting {
                line.print();
                if let count @ 1.. = dropped.swap(0, Ordering::Relaxed) {
                    let lines = text::count(count, "line");
                    let message = &format!("{lines} of this output could not be written in time");
                    Line::of(&Event::Warning { message }, format).into_iter().for_each(Line::print);
                }
            }
        });
        log
    }

    pub fn write(&self, event: &Event) {
        if Line::of(event, self.format).is_some_and(|line| self.lines.try_send(line).is_err()) {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn finish(&self) {
        let (mark, reached) = mpsc::sync_channel(1);
        if self.lines.try_send(Line::Mark(mark)).is_ok() {
            let _ = reached.recv_timeout(LONGEST_FINISH);
        }
    }
}

impl Line {
    fn of(event: &Event, format: Format) -> Option<Self> {
        match (format, event) {
            (Format::Json, _) => {
                let mut line = json::compact(&Timed { time: Timestamp::now(), event });
                // These may repeat what a server or a stranger has sent.
                for text in ["/message", "/reason", "/path"] {
                    if let Some(serde_json::Value::String(text)) = line.pointer_mut(text) {
                        *text = secrets::redact(text).into_owned();
                    }
                }
                Some(Self::Json(json::inert(&line.to_string()) + "\n"))
            }
            (_, Event::Listening { url }) => Some(Self::Note(format!("Listening on {url}"))),
            (_, Event::ServingMetrics { url }) => Some(Self::Note(format!("Metrics are at {url}"))),
            (_, Event::Opened(name)) => Some(Self::Note(format!("Serving {name}"))),
            _ => event.warning().map(Self::Warning),
        }
    }

    fn print(self) {
        let console = Console::new(Format::Human, false);
        match self {
            Self::Note(text) => console.note(text),
            Self::Warning(text) => console.warn(text),
            Self::Json(line) => _ = std::io::stderr().write_all(line.as_bytes()),
            Self::Mark(reached) => _ = reached.send(()),
        }
    }
}
