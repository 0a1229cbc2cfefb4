//! A time limit that does not run while the host sleeps or furrow is stopped.

use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep_until};

const TICK: Duration = Duration::from_millis(250);
/// A busy host may be late for a tick, but not by this much.
const STALL: Duration = Duration::from_secs(5);

pub struct Deadline {
    left: Option<Duration>,
    /// The monotonic clock stops while the host sleeps, and the wall clock does not.
    last_tick: (Instant, SystemTime),
    stalled: bool,
}

impl Deadline {
    pub fn after(limit: Option<Duration>) -> Self {
        Self {
            left: limit,
            last_tick: (Instant::now(), SystemTime::now()),
            stalled: false,
        }
    }

    /// Resolves once the limit is used up. Cancelling it loses nothing.
    pub async fn passed(&mut self) {
        while self.left != Some(Duration::ZERO) {
            sleep_until(self.last_tick.0 + self.left.map_or(TICK, |left| left.min(TICK))).await;
            self.tick();
        }
    }

    /// Whether time has jumped since the start, which can upset any test that waits or measures.
    pub fn stalled(&mut self) -> bool {
        self.tick();
        self.stalled
    }

    fn tick(&mut self) {
        let (monotonic, wall) = self.last_tick;
        let elapsed = monotonic.elapsed();
        if elapsed.max(wall.elapsed().unwrap_or_default()) > STALL {
            self.stalled = true;
        } else {
            self.left = self.left.map(|left| left.saturating_sub(elapsed));
        }
        self.last_tick = (Instant::now(), SystemTime::now());
    }
}
