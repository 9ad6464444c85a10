//! Reads the audit log a row at a time, so that its size does not matter, and prunes it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::types::Value as Sql;
use rusqlite::{Row, params_from_iter};
use serde::Serialize;

use super::{Decision, Outcome, State, Subject, now, time, word};

/// How many rows of a table one step of pruning removes.
const PRUNING_STEP: u32 = 10_000;

#[derive(Serialize)]
pub struct Entry {
    pub time: Timestamp,
    #[serde(flatten)]
    pub subject: Subject,
    pub approval: Option<String>,
    /// Who approved or denied the call, where that was a known person.
    pub approver: Option<String>,
    pub decision: Decision,
    pub reason: String,
    pub outcome: Outcome,
}

impl Entry {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            time: time(row, "time")?,
            subject: Subject::from_row(row)?,
            approval: row.get("approval")?,
            approver: row.get("approver")?,
            decision: word(row, "decision")?,
            reason: row.get("reason")?,
            outcome: word(row, "outcome")?,
        })
    }
}

/// An entry has to match every part that is given.
#[derive(Default)]
pub struct Filter {
    /// The caller, or the approver.
    pub user: Option<String>,
    pub provider: Option<String>,
    pub tool: Option<String>,
    pub decision: Option<Decision>,
    pub outcome: Option<Outcome>,
    pub since: Option<Timestamp>,
    /// The first moment that is left out.
    pub until: Option<Timestamp>,
}

/// The condition that takes a filter's values.
const MATCHES: &str = "(?1 IS NULL OR ?1 IN (user, approver)) AND (?2 IS NULL OR provider = ?2)
    AND (?3 IS NULL OR tool = ?3) AND (?4 IS NULL OR decision = ?4) AND (?5 IS NULL OR outcome = ?5)
    AND (?6 IS NULL OR time >= ?6) AND (?7 IS NULL OR time < ?7)";

impl Filter {
    fn values(&self) -> impl rusqlite::Params {
        params_from_iter([
            Sql::from(self.user.clone()),
            self.provider.clone().into(),
            self.tool.clone().into(),
            self.decision.map(|word| word.to_string()).into(),
            self.outcome.map(|word| word.to_string()).into(),
            self.since.map(Timestamp::as_millisecond).into(),
            self.until.map(Timestamp::as_millisecond).into(),
        ])
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub decisions: BTreeMap<Decision, u32>,
    pub outcomes: BTreeMap<Outcome, u32>,
    /// The different new or changed definitions that were withheld.
    #[serde(rename = "blockedChanges")]
    pub withheld_changes: u32,
    /// How many held calls were approved or denied.
    pub decided: usize,
    pub median_seconds_to_decide: Option<f64>,
    pub longest_seconds_to_decide: Option<f64>,
}

impl State {
    /// Hands `take` the entries that match, or only the `last` of them, oldest first.
    pub fn each_entry(
        &self,
        filter: &Filter,
        last: Option<u32>,
        mut take: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let first = last.map_or("0".to_owned(), |last| {
            format!("SELECT min(id) FROM (SELECT id FROM log WHERE {MATCHES} ORDER BY id DESC LIMIT {last})")
        });
        let query = format!("SELECT * FROM log WHERE id >= ({first}) AND {MATCHES} ORDER BY id");
        let mut query = self.connection.prepare(&query)?;
        query.query_map(filter.values(), Entry::from_row)?.try_for_each(|entry| take(entry?))
    }

    /// The entries in which somebody approved or denied this approval.
    pub fn rulings_on(&self, approval: &str) -> Result<Vec<Entry>> {
        let query = "SELECT * FROM log WHERE approval = ? AND decision IN ('approved', 'denied') ORDER BY id";
        self.rows(query, [approval], Entry::from_row)
    }

    pub fn summary(&self, filter: &Filter) -> Result<Summary> {
        let changes = format!(
            "SELECT count(*) FROM (SELECT DISTINCT provider, method, tool, fingerprint
             FROM log WHERE {MATCHES} AND decision = 'withheld')"
        );
        let waits = format!(
            "SELECT (decided - created) / 1000.0 FROM approvals WHERE decided IS NOT NULL
             AND id IN (SELECT approval FROM log WHERE {MATCHES} AND approval IS NOT NULL) ORDER BY 1"
        );
        let waits: Vec<f64> = self.rows(&waits, filter.values(), |row| row.get(0))?;
        let withheld_changes =
            self.connection.query_one(&changes, filter.values(), |row| row.get(0))?;
        Ok(Summary {
            decisions: self.tally("decision", "true", filter)?,
            outcomes: self.tally("outcome", "decision IN ('allowed', 'spent')", filter)?,
            withheld_changes,
            decided: waits.len(),
            median_seconds_to_decide: waits.get(waits.len() / 2).copied(),
            longest_seconds_to_decide: waits.last().copied(),
        })
    }

    /// How often each word is in `column`, among the entries that also meet `condition`.
    fn tally<T>(&self, column: &str, condition: &str, filter: &Filter) -> Result<BTreeMap<T, u32>>
    where
        T: Ord + serde::de::DeserializeOwned,
    {
        let query = format!(
            "SELECT {column}, count(*) FROM log WHERE {MATCHES} AND {condition} GROUP BY 1"
        );
        let counts =
            self.rows(&query, filter.values(), |row| Ok((word(row, column)?, row.get(1)?)));
        counts.map(BTreeMap::from_iter)
    }

    /// Removes some of the entries and closed approvals that are older than `age`, and counts them.
    pub fn prune(&self, age: Duration) -> Result<usize> {
        let (limit, mut removed) = (now().saturating_sub(age.as_millis().try_into()?), 0);
        let tables = [("log", "time < ?"), ("approvals", "expires < ? AND payload IS NULL")];
        for (table, is_old) in tables {
            let some = format!("SELECT rowid FROM {table} WHERE {is_old} LIMIT {PRUNING_STEP}");
            let delete = format!("DELETE FROM {table} WHERE rowid IN ({some})");
            removed += self.connection.execute(&delete, [limit])?;
        }
        self.compact();
        Ok(removed)
    }
}
