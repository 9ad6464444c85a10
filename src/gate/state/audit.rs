//! The log of every decision, and what came of it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{State, document, time, word};
use crate::model::words;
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
    /// The gate turned down a call to a new or changed tool
    Blocked = "blocked",
    /// The gate met a new or changed definition, and did not pass it on
    Withheld = "withheld",
    /// The gate had to open a new session with the server
    Restarted = "restarted",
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
#[derive(Clone, Debug, Default, Serialize)]
pub struct Subject {
    pub user: String,
    pub provider: String,
    pub method: String,
    pub tool: String,
    pub fingerprint: Option<String>,
    /// Redacted and shortened.
    pub arguments: Option<Value>,
}

impl Subject {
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

#[derive(Serialize)]
pub struct Entry {
    pub time: Timestamp,
    #[serde(flatten)]
    pub subject: Subject,
    pub approval: Option<String>,
    pub decision: Decision,
    pub reason: String,
    pub outcome: Outcome,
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
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub decisions: BTreeMap<Decision, u32>,
    pub outcomes: BTreeMap<Outcome, u32>,
    /// The different new or changed definitions that were withheld.
    pub blocked_changes: u32,
    /// How many held calls were approved or denied.
    pub decided: usize,
    pub median_seconds_to_decide: Option<f64>,
    pub longest_seconds_to_decide: Option<f64>,
}

/// An entry that is not in the database yet.
#[derive(Serialize, Deserialize)]
pub(super) struct NewEntry<'a> {
    pub id: EntryId,
    user: Cow<'a, str>,
    provider: Cow<'a, str>,
    method: Cow<'a, str>,
    tool: Cow<'a, str>,
    fingerprint: Option<Cow<'a, str>>,
    /// As text, since arguments may nest as deep as the parser allows.
    excerpt: Option<String>,
    decision: Decision,
    reason: Cow<'a, str>,
}

impl<'a> NewEntry<'a> {
    pub fn of(subject: &'a Subject, decision: Decision, reason: &'a str) -> Self {
        let tidy = |text: &'a str, limit| match decision {
            // Only an allowed call's name and reason are sure to come from the review.
            Decision::Allowed => text.into(),
            _ => text::shorten(&secrets::redact_strictly(text), limit).into_owned().into(),
        };
        Self {
            id: EntryId::next(),
            user: Cow::from(&subject.user),
            provider: Cow::from(&subject.provider),
            method: Cow::from(&subject.method),
            tool: tidy(&subject.tool, 200),
            fingerprint: subject.fingerprint.as_ref().map(Cow::from),
            excerpt: subject.arguments.as_ref().and_then(|value| serde_json::to_string(value).ok()),
            decision,
            reason: tidy(reason, 500),
        }
    }

    /// A call that is about to be sent starts as `unknown`, which a crash then leaves true.
    pub fn insert(&self, connection: &Connection, approval: Option<&str>) -> Result<()> {
        let Self { id: EntryId(id), decision, reason, .. } = self;
        let outcome = match decision {
            Decision::Allowed | Decision::Spent => Outcome::Unknown,
            _ => Outcome::NotRun,
        };
        let mut insert = connection.prepare_cached(
            "INSERT INTO log (id, time, user, provider, method, tool, fingerprint, excerpt, approval,
             decision, reason, outcome) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (id) DO NOTHING",
        )?;
        insert.execute(params![
            id,
            id / 1_000_000,
            self.user,
            self.provider,
            self.method,
            self.tool,
            self.fingerprint,
            self.excerpt,
            approval,
            decision.to_string(),
            reason,
            outcome.to_string(),
        ])?;
        Ok(())
    }
}

pub(super) fn conclude(connection: &Connection, entry: EntryId, outcome: Outcome) -> Result<()> {
    let mut update = connection.prepare_cached("UPDATE log SET outcome = ? WHERE id = ?")?;
    update.execute(params![outcome.to_string(), entry.0])?;
    Ok(())
}

impl State {
    /// The last `limit` entries, oldest first.
    pub fn entries(&self, limit: u32) -> Result<Vec<Entry>> {
        let latest = "SELECT * FROM (SELECT * FROM log ORDER BY id DESC LIMIT ?) ORDER BY id";
        self.rows(latest, [limit], |row| {
            Ok(Entry {
                time: time(row, "time")?,
                subject: Subject::from_row(row)?,
                approval: row.get("approval")?,
                decision: word(row, "decision")?,
                reason: row.get("reason")?,
                outcome: word(row, "outcome")?,
            })
        })
    }

    pub fn summary(&self) -> Result<Summary> {
        let decisions = "SELECT decision, count(*) FROM log GROUP BY 1";
        let outcomes =
            "SELECT outcome, count(*) FROM log WHERE decision IN ('allowed', 'spent') GROUP BY 1";
        let changes = "SELECT count(*) FROM (SELECT DISTINCT provider, method, tool, fingerprint
             FROM log WHERE decision = 'withheld')";
        let waits = "SELECT (decided - created) / 1000.0 FROM approvals
             WHERE decided IS NOT NULL ORDER BY 1";
        let decisions =
            self.rows(decisions, [], |row| Ok((word(row, "decision")?, row.get(1)?)))?;
        let outcomes = self.rows(outcomes, [], |row| Ok((word(row, "outcome")?, row.get(1)?)))?;
        let waits: Vec<f64> = self.rows(waits, [], |row| row.get(0))?;
        Ok(Summary {
            decisions: decisions.into_iter().collect(),
            outcomes: outcomes.into_iter().collect(),
            blocked_changes: self.0.query_one(changes, [], |row| row.get(0))?,
            decided: waits.len(),
            median_seconds_to_decide: waits.get(waits.len() / 2).copied(),
            longest_seconds_to_decide: waits.last().copied(),
        })
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare(query)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }
}
