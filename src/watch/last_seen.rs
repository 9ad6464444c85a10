//! The day on which each server last answered. It is state, so it never changes the catalog.

use std::collections::BTreeMap;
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
struct LastSeen {
    version: u64,
    servers: BTreeMap<String, Date>,
}

impl Round<'_> {
    /// Notes in `state_folder` what was seen today, and gives a finding for each outage that has
    /// lasted too long. What becomes of lost dates is added to the warnings.
    pub fn lasting_outages(
        &mut self,
        state_folder: &Path,
        today: &Date,
        max_days: u32,
    ) -> Result<Vec<Finding>> {
        store::private_folder(state_folder)
            .with_context(|| format!("cannot create {}", state_folder.display()))?;
        let state = Store::at(state_folder).lock(|| ())?;
        let mut servers = read(&state).unwrap_or_else(|why| {
            let file = state_folder.join(FILE);
            let lost = format!("cannot read {}, so every clock restarts: {why}", file.display());
            self.warnings.push(lost);
            BTreeMap::new()
        });
        // A date from the future would stop its clock.
        servers.retain(|_, date| today.days_since(date) >= 0);

        let (mut findings, mut restarted) = (Vec::new(), Vec::new());
        for (method, look) in &self.looks {
            let Some((Gap::Outage, why)) = look.gap() else {
                if look.saw_metadata || look.saw_tools {
                    servers.insert(key(*method), today.clone());
                }
                continue;
            };
            let since = servers.entry(key(*method)).or_insert_with(|| {
                restarted.push(*method);
                today.clone()
            });
            let is_too_long = max_days == 0 || today.days_since(since) > i64::from(max_days);
            if is_too_long && is_in_use(*method) {
                let message = format!("the server has not been seen since {since}: {why}");
                findings.push(at_address(*method, Code::ServerUnseen, &message));
            }
        }
        if !restarted.is_empty() {
            self.warnings.push(format!(
                "the state folder has no last-seen date for {}, so the clock for \
                 `max_unseen_days` restarts today",
                text::listed(restarted, 10)
            ));
        }
        let mut batch = Batch::default();
        batch.write(FILE, json::pretty(&LastSeen { version: 1, servers }));
        state.commit(batch)?;
        Ok(findings)
    }
}

fn read(state: &Store) -> io::Result<BTreeMap<String, Date>> {
    match state.read(FILE, json::MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
        bytes => Ok(serde_json::from_slice::<LastSeen>(&bytes?)?.servers),
    }
}

/// With the address in it, catalogs can share a state folder.
fn key(method: MethodEntry) -> String {
    let address = Address::of(&method).map(|address| address.to_string()).unwrap_or_default();
    format!("{method} {}", &json::sha256(address.as_bytes())[..12])
}
