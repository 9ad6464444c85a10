//! Each user's share of the gate: how many requests they may make, and how many bytes of those may
//! be in memory at once.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::rejected::Rejected;
use crate::gate::{MAX_REQUEST_BYTES, locked};

const MINUTE: Duration = Duration::from_secs(60);
const BYTES_PER_USER: usize = 4 * MAX_REQUEST_BYTES;
/// A smaller request never waits, since it may be the answer or the cancellation that ends others.
pub const LARGE_REQUEST_BYTES: usize = 64 << 10;

pub struct Rate {
    /// The time that one request uses up. A minute's worth may come at once.
    cost: Duration,
    users: Mutex<HashMap<Arc<str>, Share>>,
}

struct Share {
    /// When the requests so far are paid off.
    paid_off: Instant,
    room: Room,
}

/// The memory for one user's large requests.
#[derive(Clone, Debug)]
pub struct Room(Arc<Semaphore>);

impl Room {
    /// Waits until a request of `bytes` fits beside the user's others.
    pub async fn take(self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let bytes =
            Some(bytes.min(MAX_REQUEST_BYTES)).filter(|bytes| *bytes > LARGE_REQUEST_BYTES)?;
        self.0.acquire_many_owned(bytes as u32).await.ok()
    }
}

impl Rate {
    pub fn new(per_minute: NonZeroU32) -> Self {
        Self { cost: MINUTE / per_minute.get(), users: Mutex::default() }
    }

    /// Counts one request, or says how long it has to wait.
    pub fn admit(&self, user: &Arc<str>, now: Instant) -> Result<Room, Rejected> {
        let mut users = locked(&self.users);
        if users.len() == users.capacity() {
            users.retain(|_, share| share.paid_off > now || Arc::strong_count(&share.room.0) > 1);
        }
        let share = users.entry(user.clone()).or_insert_with(|| Share {
            paid_off: now,
            room: Room(Semaphore::new(BYTES_PER_USER).into()),
        });
        let debt = share.paid_off.saturating_duration_since(now) + self.cost;
        if debt > MINUTE {
            return Err(Rejected::TooFast(user.clone(), (debt - MINUTE).as_secs() + 1));
        }
        share.paid_off = now + debt;
        Ok(share.room.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_let_in_and_then_a_steady_pace() {
        let (rate, start) = (Rate::new(NonZeroU32::new(3).unwrap()), Instant::now());
        let admit = |user: &str, at| rate.admit(&user.into(), start + Duration::from_secs(at));
        assert!((0..3).all(|_| admit("a", 0).is_ok()));
        assert!(matches!(admit("a", 5), Err(Rejected::TooFast(_, 16))));
        assert!(admit("b", 5).is_ok());
        assert!(admit("a", 20).is_ok());
        assert!(admit("a", 20).is_err());
    }

    #[test]
    fn only_a_users_own_large_requests_wait_for_room() {
        let rate = Rate::new(NonZeroU32::MAX);
        let take = |user: &str, bytes| {
            futures::FutureExt::now_or_never(
                rate.admit(&user.into(), Instant::now()).unwrap().take(bytes),
            )
        };
        let mut taken = Vec::from_iter((0..4).map(|_| take("a", usize::MAX).unwrap()));
        assert!(
            take("a", 1 << 20).is_none()
                && take("a", 100).is_some()
                && take("b", 1 << 20).is_some()
        );
        taken.pop();
        assert!(take("a", 1 << 20).is_some());
    }
}
