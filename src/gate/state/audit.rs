//! The log of every decision, and what came of it.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use super::document;
use crate::json::Raw;
use crate::model::words;
use crate::signin::Binding;
use crate::{secrets, text};

words!(Decision {
    /// The review let the call run
    Allowed = "allowed",
    /// The call awaits a person
    Held = "held",
    Approved = "approved",
    Denied = "denied",
    /// The client did not confirm the call, which stays held
    Declined = "declined",
    Expired = "expired",
    /// An approval let the call run
    Spent = "spent",
    /// The gate turned the call down
    Refused = "refused",
    /// The gate turned down a call to a withheld tool; stored and exported as `blocked`
    #[value(alias = "stopped")]
    Stopped = "blocked",
    /// The gate met a new or changed definition, and did not pass it on
    Withheld = "withheld",
    /// The gate had to open a new session with the server
    Restarted = "restarted",
    /// A user connected an account at a provider
    Connected = "connected",
    /// A user disconnected one
    Disconnected = "disconnected",
});

words!(Outcome {
    Ok = "ok",
    /// The server answered with an error
    Error = "error",
    /// The call was sent, and no answer has come
    Unknown = "unknown",
    NotRun = "not-run",
});

/// Who wanted what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Subject {
    pub user: String,
    pub provider: String,
    pub method: String,
    pub tool: String,
    pub fingerprint: Option<String>,
    /// Redacted and shortened.
    pub arguments: Option<Raw>,
}

impl Subject {
    pub fn new(user: &str, provider: &str, method: &str, tool: &str) -> Self {
        let [user, provider, method, tool] = [user, provider, method, tool].map(str::to_owned);
        Self { user, provider, method, tool, fingerprint: None, arguments: None }
    }

    /// A user's account at a provider, which the log counts among the tools.
    pub fn account(binding: &Binding) -> Self {
        Self::new(&binding.user, &binding.provider, &binding.method, "(account)")
    }

    pub(super) fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            user: row.get("user")?,
            provider: row.get("provider")?,
            method: row.get("method")?,
            tool: row.get("tool")?,
            fingerprint: row.get("fingerprint")?,
            arguments: document(row, "excerpt")?,
        })
    }
}

/// An entry's row, which is its time in nanoseconds, so that no database has to be asked for one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EntryId(i64);

impl EntryId {
    fn next() -> Self {
        static LAST: AtomicI64 = AtomicI64::new(0);
        // The last digits keep apart two processes that read the clock in the same microsecond.
        static PROCESS: LazyLock<i64> = LazyLock::new(|| i64::from(std::process::id() % 1_000));
        let now = Timestamp::now().as_microsecond();
        let later = |last: i64| now.max(last + 1);
        let last = LAST.update(Ordering::Relaxed, Ordering::Relaxed, later);
        Self(later(last) * 1_000 + *PROCESS)
    }

    pub(super) fn conclude(self, connection: &Connection, outcome: Outcome) -> Result<()> {
        let mut update = connection.prepare_cached("UPDATE log SET outcome = ? WHERE id = ?")?;
        update.execute(params![outcome.to_string(), self.0])?;
        Ok(())
    }
}

/// An entry that is not in the database yet.
#[derive(Serialize, Deserialize)]
pub struct NewEntry {
    pub id: EntryId,
    pub subject: Subject,
    pub decision: Decision,
    pub reason: String,
    /// A step of an approval goes straight into the database, so the journal has neither of these.
    #[serde(skip)]
    pub approval: Option<String>,
    #[serde(skip)]
    pub approver: Option<String>,
}

impl NewEntry {
    pub fn of(subject: &Subject, decision: Decision, reason: &str) -> Self {
        let (mut subject, mut reason) = (subject.clone(), reason.to_owned());
        // Only an allowed call's name and reason are sure to come from the review.
        if decision != Decision::Allowed {
            let tidy = |text, limit| text::shorten(&secrets::redact_strictly(text), limit).into();
            (subject.tool, reason) = (tidy(&subject.tool, 200), tidy(&reason, 500));
        }
        Self { id: EntryId::next(), subject, decision, reason, approval: None, approver: None }
    }

    /// A call that is about to be sent starts as `unknown`, which a crash then leaves true.
    pub(super) fn insert(&self, connection: &Connection) -> Result<()> {
        let Self { id: EntryId(id), subject, decision, reason, approval, approver } = self;
        let outcome = match decision {
            Decision::Allowed | Decision::Spent => Outcome::Unknown,
            _ => Outcome::NotRun,
        };
        let mut insert = connection.prepare_cached(
            "INSERT INTO log (id, time, user, provider, method, tool, fingerprint, excerpt, approval,
             approver, decision, reason, outcome) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (id) DO NOTHING",
        )?;
        insert.execute(params![
            id,
            id / 1_000_000,
            subject.user,
            subject.provider,
            subject.method,
            subject.tool,
            subject.fingerprint,
            subject.arguments.as_ref().map(|excerpt| excerpt.get()),
            approval,
            approver,
            decision.to_string(),
            reason,
            outcome.to_string(),
        ])?;
        Ok(())
    }
}
