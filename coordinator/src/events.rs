//! Follows a job's events.

use std::time::Duration;

use futures_util::{Stream, TryStreamExt, stream};
use tokio::sync::broadcast;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{Coordinator, POLL, Result};

/// However busy a job is, one follower asks the database no more often.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// Hints that one job has new events.
pub struct News {
    job: i64,
    hints: broadcast::Receiver<i64>,
    last: Instant,
}

impl News {
    /// Also returns without a hint after a while, since hints get lost.
    pub async fn next(&mut self) {
        let hinted = async { while self.hints.recv().await.is_ok_and(|it| it != self.job) {} };
        let _or_time_to_look = timeout(POLL, hinted).await;
        sleep_until(self.last + SHORTEST_INTERVAL).await;
        // The caller is about to see all that any waiting hint is about.
        (self.hints, self.last) = (self.hints.resubscribe(), Instant::now());
    }
}

impl Coordinator {
    /// Each event after the sequence number `after`, with its own, as JSON. The stream waits while
    /// the job runs, and ends after its last event.
    pub fn events(
        &self,
        job: i64,
        after: u64,
    ) -> impl Stream<Item = Result<(u64, String)>> + Send + 'static + use<> {
        let start = (self.store.clone(), self.follow(job), after);
        let pages = stream::try_unfold(start, move |(store, mut news, after)| async move {
            loop {
                // In this order, no event can come between the two.
                let is_queued = store.is_queued(job).await?;
                let events = store.events(job, after).await?;
                if let Some(&(last, _)) = events.last() {
                    return Ok(Some((events, (store, news, last))));
                }
                if !is_queued {
                    return store.status(job).await.map(|_| None);
                }
                news.next().await;
            }
        });
        let events = pages.map_ok(|events| stream::iter(events.into_iter().map(Ok)));
        events.try_flatten()
    }

    pub(crate) fn follow(&self, job: i64) -> News {
        News {
            job,
            hints: self.news.subscribe(),
            last: Instant::now() - SHORTEST_INTERVAL,
        }
    }
}
