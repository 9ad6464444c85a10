//! A limit on the memory that all replies take together. A limit on each would not do, since
//! many servers are asked at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Error;

/// What all large replies share.
pub const SHARED_BYTES: usize = 160 << 20;
/// What a reply may take without asking, so that no other server can make an ordinary one fail.
const OWN_BYTES: usize = 512 << 10;

/// The bytes in use. The default has no limit.
#[derive(Clone, Default)]
pub struct Budget(Option<Arc<AtomicUsize>>);

impl Budget {
    pub(super) fn limited() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn claim(&self) -> Claim {
        Claim { budget: self.clone(), bytes: 0 }
    }
}

/// A part of the budget, which goes back when this is dropped.
pub struct Claim {
    budget: Budget,
    bytes: usize,
}

impl Claim {
    /// Says how much the holder takes now.
    pub fn resize(&mut self, bytes: usize) -> Result<(), Error> {
        let (Some(used), bytes) = (&self.budget.0, bytes.saturating_sub(OWN_BYTES)) else {
            return Ok(());
        };
        let resized = |used| Some(used - self.bytes + bytes).filter(|used| *used <= SHARED_BYTES);
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, resized)
            .map_err(|_| Error::OverBudget)?;
        self.bytes = bytes;
        Ok(())
    }

    /// For what stays in memory until the command ends.
    pub fn keep(mut self) {
        self.bytes = 0;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}
