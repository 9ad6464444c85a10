//! The version of each kind of stored file, and how an older one is brought up to date.
//!
//! A migration changes only what is in memory. The file stays as it is until a command has a
//! reason of its own to write it.

use serde::de::DeserializeOwned;

use crate::model::{
    Brand, Config, Exemptions, Inventory, Observation, Provider, Research, Review, Signature,
    ToolList,
};

const OBSERVE_AGAIN: &str = "take either side's file whole, and run `catalog refresh`";
const REVIEW_AGAIN: &str = "take one side's review and reviewed tools whole, and repeat the other's decisions with `catalog review`";

pub trait Stored: DeserializeOwned {
    /// The version that is written. A file without one is of version 1.
    const VERSION: u64 = 1;
    /// The largest file that is read, and so the largest that is written.
    const MAX_BYTES: usize = 4 << 20;
    /// How a merge conflict in it is resolved.
    const MERGING: &str = "keep the lines that you want, and remove git's markers";

    fn migrate(&mut self, _from: u64) {}
}

impl Stored for Config {}
impl Stored for Provider {}
impl Stored for Research {}
impl Stored for Brand {}
impl Stored for Exemptions {}

impl Stored for Observation {
    const MAX_BYTES: usize = crate::json::MAX_BYTES;
    const MERGING: &str = OBSERVE_AGAIN;
}

impl Stored for Inventory {
    /// Version 1 has no `listed_at`.
    const VERSION: u64 = 2;
    const MAX_BYTES: usize = crate::json::MAX_BYTES;
    const MERGING: &str = OBSERVE_AGAIN;
}

impl Stored for ToolList {
    const MAX_BYTES: usize = crate::json::MAX_BYTES;
    const MERGING: &str = REVIEW_AGAIN;
}

impl Stored for Review {
    const VERSION: u64 = 2;
    const MAX_BYTES: usize = 16 << 20;
    const MERGING: &str = REVIEW_AGAIN;

    /// Version 1 covered the listing flags, and had one signature for all that it said.
    fn migrate(&mut self, _from: u64) {
        if let Some(provider) = self.covers.get_mut("provider").and_then(|p| p.as_object_mut()) {
            provider.retain(|key, _| !matches!(&**key, "featured" | "suggestable" | "hidden"));
        }
        let signature = self.reviewer.clone().map(|by| Signature { by, date: self.date.clone() });
        self.tools.values_mut().for_each(|tool| tool.decided = signature.clone());
        self.instructions_decided = signature.filter(|_| self.instructions.is_some());
    }
}

/// The version of a file that says `stated`, if this program can read it.
pub(super) fn readable<T: Stored>(stated: Option<u64>) -> Result<u64, String> {
    match stated {
        Some(version) if version > T::VERSION => Err(format!(
            "this file has format version {version}, which is newer than the {} that this \
             program reads; upgrade `catalog`",
            T::VERSION
        )),
        Some(version @ 1..) => Ok(version),
        _ => Err(format!("the format `version` should be {}", T::VERSION)),
    }
}

pub(super) fn current<T: Stored>(mut value: T, version: u64) -> T {
    if version < T::VERSION {
        value.migrate(version);
    }
    value
}
