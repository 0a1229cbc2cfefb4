//! Removes old jobs, and then whatever no job needs. Any number of replicas may do so at once.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;

use crate::{Files, GRACE, Result};

const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_PERIOD: Duration = Duration::from_secs(60 * 60);
const OBJECTS_A_QUERY: usize = 500;

/// How much a sweep removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Swept {
    pub jobs: u64,
    pub listings: u64,
    pub files: u64,
    pub objects: u64,
}

impl Files {
    /// Sweeps now and then, and never returns.
    pub async fn retain(self, retention: Duration) {
        loop {
            match self.sweep(retention).await {
                Ok(swept) if swept == Swept::default() => {}
                Ok(swept) => tracing::info!(?swept, "removed what is past its retention"),
                Err(error) => tracing::warn!(?error, "cannot remove what is past its retention"),
            }
            tokio::time::sleep((retention / 10).clamp(SHORTEST_PERIOD, LONGEST_PERIOD)).await;
        }
    }

    /// Removes the jobs that are older than `retention`, and what has not been needed for [`GRACE`].
    pub async fn sweep(&self, retention: Duration) -> Result<Swept> {
        // A rerun may be copying the listings of a job that is about to go.
        self.rows.use_listings_of_jobs().await?;
        let jobs = self.coordinator.remove_jobs_older_than(retention).await?;
        let cutoff = self.rows.ms_ago(GRACE).await?;
        let listings = self.rows.remove_unused_listings(cutoff).await?;
        let files = self.rows.remove_unused_files(cutoff).await?;
        if let Err(error) = self.objects.remove_partial_before(cutoff).await {
            tracing::warn!(%error, "cannot remove abandoned uploads");
        }
        let mut objects = 0;
        let mut old = pin!(self.objects.begun_before(cutoff).chunks(OBJECTS_A_QUERY));
        while let Some(names) = old.next().await {
            let names = names.into_iter().collect::<Result<_>>()?;
            for name in self.rows.without_files(names).await? {
                self.objects.remove(&name).await?;
                objects += 1;
            }
        }
        Ok(Swept {
            jobs,
            listings,
            files,
            objects,
        })
    }
}
