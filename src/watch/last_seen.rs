//! The day on which each server last answered. It is state, so it never changes the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::verdict::{at_address, is_in_use};
use super::{Gap, Round};
use crate::access::Address;
use crate::finding::{Code, Finding};
use crate::model::Date;
use crate::store::{self, Batch, MethodEntry, Store};
use crate::{json, text};

const FILE: &str = "last-seen.json";

/// The day on which each server was last seen, or else first missed.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    version: u64,
    servers: BTreeMap<String, Date>,
}

pub struct LastSeen {
    state: Store,
    today: Date,
    known: BTreeMap<String, Date>,
    /// The servers whose date becomes today's.
    seen: BTreeSet<String>,
    /// The methods that were missed, and had no date.
    restarted: BTreeSet<String>,
    warnings: Vec<String>,
}

impl LastSeen {
    pub fn read(state_folder: &Path, today: Date) -> Result<Self> {
        store::private_folder(state_folder)
            .with_context(|| format!("cannot create {}", state_folder.display()))?;
        let (state, mut warnings) = (Store::at(state_folder), Vec::new());
        let mut known = read(&state).unwrap_or_else(|why| {
            let file = state_folder.join(FILE);
            warnings
                .push(format!("cannot read {}, so every clock restarts: {why}", file.display()));
            BTreeMap::new()
        });
        // With a date in the future, an outage would never have lasted too long.
        known.retain(|_, date| today.days_since(date) >= 0);
        let (seen, restarted) = Default::default();
        Ok(Self { state, today, known, seen, restarted, warnings })
    }

    /// Notes what `round` saw, and gives a finding for each outage that has lasted too long.
    pub fn lasting_outages(&mut self, round: &Round, max_days: u32) -> Vec<Finding> {
        let mut findings = Vec::new();
        for &(method, ref look) in &round.looks {
            let Some((Gap::Outage, why)) = look.gap() else {
                self.seen.extend((look.saw_metadata || look.saw_tools).then(|| key(method)));
                continue;
            };
            let since = self.known.get(&key(method)).unwrap_or_else(|| {
                self.seen.insert(key(method));
                self.restarted.insert(method.to_string());
                &self.today
            });
            let is_too_long = max_days == 0 || self.today.days_since(since) > i64::from(max_days);
            if is_too_long && is_in_use(method) {
                let message = format!("the server has not been seen since {since}: {why}");
                findings.push(at_address(method, Code::ServerUnseen, &message));
            }
        }
        findings
    }

    /// Stores the dates, and says what became of any that were lost.
    pub fn save(mut self) -> Result<Vec<String>> {
        let state = self.state.lock(|| ())?;
        // Another run may have stored its own dates meanwhile.
        let mut servers = read(&state).unwrap_or_default();
        servers.extend(self.seen.into_iter().map(|key| (key, self.today.clone())));
        let mut batch = Batch::default();
        batch.write(FILE, json::pretty(&Saved { version: 1, servers }));
        state.commit(batch)?;
        self.warnings.extend((!self.restarted.is_empty()).then(|| {
            format!(
                "the state folder has no last-seen date for {}, so the clock for \
                 `max_unseen_days` restarts today",
                text::listed(self.restarted, 10)
            )
        }));
        Ok(self.warnings)
    }
}

fn read(state: &Store) -> io::Result<BTreeMap<String, Date>> {
    match state.read(FILE, json::MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
        bytes => Ok(serde_json::from_slice::<Saved>(&bytes?)?.servers),
    }
}

/// With the address in it, catalogs can share a state folder.
fn key(method: MethodEntry) -> String {
    let address = Address::of(&method).map(|address| address.to_string()).unwrap_or_default();
    format!("{method} {}", &json::sha256(address.as_bytes())[..12])
}
