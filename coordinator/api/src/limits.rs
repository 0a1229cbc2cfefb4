//! How much a caller may ask for. docs/coordinator.md states these.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::Problem;

pub const MAX_JSON_BYTES: usize = 1 << 20;
pub const MAX_SUBMISSION_BYTES: usize = 64 << 20;
pub const MAX_REPORT_BYTES: usize = 256 << 20;
pub const MAX_HEAD_BYTES: usize = 64 << 10;
pub const MAX_IDEMPOTENCY_KEY_BYTES: usize = 200;
pub const MAX_TOKEN_NAME_CHARS: usize = 200;
pub const MAX_PAGE_ITEMS: u32 = 1000;
pub const MAX_WAIT: Duration = Duration::from_secs(60);
/// How long a request's line and headers may take, and so how long a connection may be idle.
pub const HEAD_TIME: Duration = Duration::from_secs(30);
pub const BODY_PAUSE: Duration = Duration::from_secs(30);
/// A caller that has been quiet may send this many seconds' worth of requests at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(5).unwrap();

/// What each caller has used of its share of this replica.
pub struct Allowances {
    rate: NonZeroU32,
    /// By token, and by the hash of an agent's key.
    requests: DefaultKeyedRateLimiter<(i64, u64)>,
    hasher: RandomState,
    max_streams: NonZeroU32,
    streams: Mutex<HashMap<i64, Arc<Semaphore>>>,
}

impl Allowances {
    pub fn new(rate: NonZeroU32, max_streams: NonZeroU32) -> Self {
        let quota = Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
        Self {
            rate,
            requests: RateLimiter::keyed(quota),
            hasher: RandomState::new(),
            max_streams,
            streams: Mutex::default(),
        }
    }

    /// Agents go by key rather than id, so that none can use up the share of another.
    pub fn count_request(&self, token: i64, agent_key: Option<&[u8]>) -> Result<(), Problem> {
        let caller = (token, self.hasher.hash_one(agent_key));
        self.requests.check_key(&caller).map_err(|refusal| {
            let detail = format!("over the limit of {} requests a second", self.rate);
            Problem::too_many(detail, refusal.wait_time_from(self.requests.clock().now()))
        })
    }

    /// The stream counts as open until the permit is dropped.
    pub fn open_stream(&self, token: i64) -> Result<OwnedSemaphorePermit, Problem> {
        let limit = self.max_streams.get() as usize;
        let mut streams = self.streams.lock().unwrap_or_else(PoisonError::into_inner);
        let places = (streams.entry(token)).or_insert_with(|| Arc::new(Semaphore::new(limit)));
        places.clone().try_acquire_owned().map_err(|_| {
            let detail = format!("this token already has {limit} open event streams and waits");
            Problem::too_many(detail, Duration::from_secs(1))
        })
    }

    /// Never returns. Keeps the memory of callers that have gone from piling up.
    pub async fn forget_idle_callers(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(10)).await;
            self.requests.retain_recent();
        }
    }
}
