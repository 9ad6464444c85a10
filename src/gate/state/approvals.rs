//! The life of an approval. Each step is one transaction, together with its log entry.
//!
//! ```text
//! pending ─► approved ─► spent
//!    └──────────┴──────► denied or expired
//! ```
//!
//! A client that declines leaves the approval pending.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::types::FromSqlError;
use rusqlite::{Row, Transaction, TransactionBehavior, params};
use serde_json::json;

use super::{Decision, EntryId, NewEntry, State, Subject, document, now, time, word};
use crate::gate::arguments::{self, Arguments};
use crate::json::{self, Raw};
use crate::model::words;

/// More than a person would read; it bounds what a looping agent can store.
const MAX_PENDING_PER_USER: u32 = 100;

words!(Status {
    Pending = "pending",
    Approved = "approved",
    Spent = "spent",
    /// The same call is refused until this expires
    Denied = "denied",
    /// Only in old records: turned down at the client's prompt
    Declined = "declined",
    Expired = "expired",
});

words!(Ruling { Approve = "approve", Deny = "deny" });

/// Who gives a ruling.
pub enum Approver {
    /// The account that ran `catalog approvals`, as the environment names it.
    AtShell(String),
    /// A user who has signed in to the Approvals page.
    OnPage(String),
}

/// The approval that governs a call.
pub enum Hold {
    /// One that is open, or denied.
    Known(Approval),
    New(Approval),
}

/// Which approvals to list.
pub enum Selection {
    All,
    Open,
    /// The payloads together may be very large.
    OpenWithoutPayloads,
}

/// A call that needs a person.
pub struct ApprovalRequest {
    pub subject: Subject,
    /// Where the call would go, for the person to read.
    pub endpoint: String,
    /// The digest of the endpoint with the account that is used there.
    pub destination: String,
    pub payload: Arguments,
    pub lifetime: Duration,
}

impl ApprovalRequest {
    fn binding(&self) -> String {
        let Subject { user, tool, fingerprint, .. } = &self.subject;
        json::digest(&json!([user, self.destination, tool, fingerprint, self.payload.exact()]))
    }
}

pub struct Approval {
    pub id: String,
    pub status: Status,
    pub subject: Subject,
    pub endpoint: String,
    /// The exact arguments, while they can still run.
    pub payload: Option<Arguments>,
    pub created: Timestamp,
    pub expires: Timestamp,
    binding: String,
}

impl Approval {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let payload = document(row, "payload")?.map(|spelled| Arguments::read(Some(spelled)));
        Ok(Self {
            id: row.get("id")?,
            status: word(row, "status")?,
            subject: Subject::from_row(row)?,
            endpoint: row.get("endpoint")?,
            payload: payload.transpose().map_err(|why| FromSqlError::Other(why.into()))?,
            created: time(row, "created")?,
            expires: time(row, "expires")?,
            binding: row.get("binding")?,
        })
    }

    /// The exact arguments, or what the log has of them once those are erased.
    pub fn arguments(&self) -> Raw {
        let exact = self.payload.as_ref().map(|payload| json::raw(payload.exact()));
        exact.unwrap_or_else(|| json::raw(&self.subject.arguments))
    }

    /// The same for a person to read.
    pub fn pretty_arguments(&self) -> String {
        let excerpt = self.subject.arguments.as_deref();
        let spelled = self.payload.as_ref().map(Arguments::spelled).or(excerpt);
        spelled.map(arguments::pretty).unwrap_or_default()
    }

    /// The start of what the log has of the arguments, on one line.
    pub fn outline(&self, limit: usize) -> String {
        crate::text::shorten(json::raw(&self.subject.arguments).get(), limit).into_owned()
    }

    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Pending | Status::Approved)
    }
}

impl State {
    pub fn hold(&self, request: &ApprovalRequest) -> Result<Hold> {
        self.transact(|| {
            let (subject, binding, now) = (&request.subject, request.binding(), now());
            let governing =
                "binding = ? AND expires > ? AND status IN ('pending', 'approved', 'denied')";
            if let Some(known) = self.select(governing, params![binding, now])?.pop() {
                if known.status == Status::Pending {
                    self.log(&known, Decision::Held, "repeated while it awaits a person", None)?;
                }
                return Ok(Hold::Known(known));
            }
            let pending = "SELECT count(*) FROM approvals
                 WHERE payload IS NOT NULL AND status = 'pending' AND user = ?";
            let pending: u32 =
                self.connection.query_one(pending, [&subject.user], |row| row.get(0))?;
            ensure!(pending < MAX_PENDING_PER_USER, "{pending} calls already await a person");

            let insert = "INSERT INTO approvals (id, binding, status, user, provider, method,
                 endpoint, tool, fingerprint, payload, excerpt, created, expires)
                 VALUES (lower(hex(randomblob(6))), ?, 'pending', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                 RETURNING *";
            let values = params![
                binding,
                subject.user,
                subject.provider,
                subject.method,
                request.endpoint,
                subject.tool,
                subject.fingerprint,
                request.payload.spelled().get(),
                json::raw(&subject.arguments).get().to_owned(),
                now,
                now + i64::try_from(request.lifetime.as_millis())?,
            ];
            let held = self.connection.query_one(insert, values, Approval::from_row)?;
            self.log(&held, Decision::Held, "the review asks for a person", None)?;
            Ok(Hold::New(held))
        })
    }

    /// Records a person's word. A denial also takes an approval back.
    pub fn decide(&self, id: &str, ruling: Ruling, approver: &Approver) -> Result<Approval> {
        self.transact(|| {
            let approval = self.find(id)?;
            let (status, can_change) = match ruling {
                Ruling::Approve => (Status::Approved, approval.status == Status::Pending),
                Ruling::Deny => (Status::Denied, approval.is_open()),
            };
            ensure!(can_change, "`{id}` is already {}", approval.status);
            let (how, name) = match approver {
                Approver::AtShell(name) => ("with `catalog approvals`", name),
                Approver::OnPage(name) => ("on the Approvals page", name),
            };
            self.advance(&approval, status, &format!("{status} {how} by {name}"), Some(name))?;
            self.find(id)
        })
    }

    /// Records `client`'s yes, if `id` is the open approval of this very call.
    pub fn confirm(
        &self,
        id: &str,
        request: &ApprovalRequest,
        client: &str,
    ) -> Result<Option<Approval>> {
        self.transact(|| {
            let binding = request.binding();
            let found = self.lookup(id)?.filter(|a| a.is_open() && a.binding == binding);
            let Some(approval) = found else { return Ok(None) };
            if approval.status == Status::Pending {
                let reason = format!("confirmed by the client {client}");
                self.advance(&approval, Status::Approved, &reason, None)?;
            }
            self.lookup(id)
        })
    }

    /// Records `client`'s no, if `user` has such an open approval. It also takes an approval back.
    pub fn decline(&self, id: &str, user: &str, client: &str) -> Result<Option<Approval>> {
        self.transact(|| {
            let found = self.lookup(id)?.filter(|a| a.is_open() && a.subject.user == user);
            let Some(approval) = found else { return Ok(None) };
            self.advance(
                &approval,
                Status::Pending,
                &format!("declined by the client {client}"),
                None,
            )?;
            self.lookup(id)
        })
    }

    /// Uses an approval up. Of all who try, in any process, one gets its payload.
    pub fn spend(
        &self,
        id: &str,
        request: &ApprovalRequest,
    ) -> Result<Option<(Arguments, EntryId)>> {
        self.transact(|| {
            let binding = request.binding();
            let found =
                self.lookup(id)?.filter(|a| a.status == Status::Approved && a.binding == binding);
            let Some(approval) = found else { return Ok(None) };
            let payload = approval.payload.clone().context("its payload is gone")?;
            let is_intact =
                json::canonical(payload.exact()) == json::canonical(request.payload.exact());
            ensure!(is_intact, "its stored payload was altered");
            let entry = self.advance(&approval, Status::Spent, "its approval was used", None)?;
            Ok(Some((payload, entry)))
        })
    }

    /// Oldest first.
    pub fn approvals(&self, selection: Selection) -> Result<Vec<Approval>> {
        const WITHOUT_PAYLOADS: &str = "SELECT id, binding, status, user, provider, method,
            endpoint, tool, fingerprint, NULL AS payload, excerpt, created, expires
            FROM approvals WHERE approvals.payload IS NOT NULL ORDER BY expires";
        self.transact(|| match selection {
            Selection::All => self.select("true", []),
            Selection::Open => self.select("payload IS NOT NULL", []),
            Selection::OpenWithoutPayloads => self.rows(WITHOUT_PAYLOADS, [], Approval::from_row),
        })
    }

    pub fn approval(&self, id: &str) -> Result<Approval> {
        self.transact(|| self.find(id))
    }

    pub fn approval_if_any(&self, id: &str) -> Result<Option<Approval>> {
        self.transact(|| self.lookup(id))
    }

    /// Closes the approvals whose time is up, and says whether any are still open.
    pub fn expire(&self) -> Result<bool> {
        const ANY_OPEN: &str = "SELECT EXISTS (SELECT 1 FROM approvals WHERE payload IS NOT NULL)";
        self.transact(|| Ok(self.connection.query_one(ANY_OPEN, [], |row| row.get(0))?))
    }

    /// Runs `work` alone among all processes, on a table in which no open approval is overdue.
    fn transact<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let (changes, logged) = (self.connection.total_changes(), self.logged.borrow().len());
        let outcome = self.expire_overdue().and_then(|()| work());
        let outcome = outcome.and_then(|outcome| Ok(transaction.commit().map(|()| outcome)?));
        if outcome.is_err() {
            self.logged.borrow_mut().truncate(logged);
        } else if self.connection.total_changes() != changes {
            self.compact();
        }
        outcome
    }

    fn expire_overdue(&self) -> Result<()> {
        for approval in self.select("payload IS NOT NULL AND expires <= ?", [now()])? {
            let reason = format!("it was still {}", approval.status);
            self.advance(&approval, Status::Expired, &reason, None)?;
        }
        Ok(())
    }

    fn select(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Approval>> {
        let query = format!("SELECT * FROM approvals WHERE {condition} ORDER BY created");
        self.rows(&query, values, Approval::from_row)
    }

    fn lookup(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.select("id = ?", [id])?.pop())
    }

    fn find(&self, id: &str) -> Result<Approval> {
        self.lookup(id)?
            .with_context(|| format!("there is no approval `{id}`; see `catalog approvals list`"))
    }

    fn advance(
        &self,
        approval: &Approval,
        status: Status,
        reason: &str,
        approver: Option<&str>,
    ) -> Result<EntryId> {
        let decision = match status {
            Status::Approved => Decision::Approved,
            Status::Spent => Decision::Spent,
            Status::Denied => Decision::Denied,
            Status::Pending | Status::Declined => Decision::Declined,
            Status::Expired => Decision::Expired,
        };
        let decided = matches!(decision, Decision::Approved | Decision::Denied).then(now);
        self.connection.execute(
            "UPDATE approvals SET status = ?1, decided = coalesce(decided, ?2),
             payload = iif(?1 IN ('pending', 'approved'), payload, NULL) WHERE id = ?3",
            params![status.to_string(), decided, approval.id],
        )?;
        self.log(approval, decision, reason, approver)
    }

    fn log(
        &self,
        approval: &Approval,
        decision: Decision,
        reason: &str,
        approver: Option<&str>,
    ) -> Result<EntryId> {
        let mut entry = NewEntry::of(&approval.subject, decision, reason);
        (entry.approval, entry.approver) = (Some(approval.id.clone()), approver.map(str::to_owned));
        let id = entry.insert(&self.connection).map(|()| entry.id)?;
        self.logged.borrow_mut().push(entry);
        Ok(id)
    }
}
