//! The log of every decision, and what came of it.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use serde_json::Value;

use super::{State, document, now, time, word};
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

/// The time tells an entry from one with the same row in a log that was started anew.
#[derive(Clone, Copy)]
pub struct EntryId {
    pub row: i64,
    time: i64,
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

/// A call that is about to be sent starts as `unknown`, which a crash then leaves true.
pub(super) fn append(
    connection: &Connection,
    subject: &Subject,
    approval: Option<&str>,
    decision: Decision,
    reason: &str,
) -> Result<EntryId> {
    let outcome = match decision {
        Decision::Allowed | Decision::Spent => Outcome::Unknown,
        _ => Outcome::NotRun,
    };
    let tidy = |text, limit| text::shorten(&secrets::redact_strictly(text), limit).into_owned();
    let mut insert = connection.prepare_cached(
        "INSERT INTO log (time, user, provider, method, tool, fingerprint, excerpt, approval,
         decision, reason, outcome) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let time = now();
    let row = insert.insert(params![
        time,
        subject.user,
        subject.provider,
        subject.method,
        tidy(&subject.tool, 200),
        subject.fingerprint,
        subject.arguments.as_ref().map(Value::to_string),
        approval,
        decision.to_string(),
        tidy(reason, 500),
        outcome.to_string(),
    ])?;
    Ok(EntryId { row, time })
}

impl State {
    pub fn record(&self, subject: &Subject, decision: Decision, reason: &str) -> Result<EntryId> {
        append(&self.0, subject, None, decision, reason)
    }

    pub fn conclude(&self, entry: EntryId, outcome: Outcome) -> Result<()> {
        let mut update =
            self.0.prepare_cached("UPDATE log SET outcome = ? WHERE id = ? AND time = ?")?;
        update.execute(params![outcome.to_string(), entry.row, entry.time])?;
        Ok(())
    }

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
