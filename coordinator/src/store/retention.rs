//! Removes what is old. What classes have taught the scheduler stays.

use sqlx::{query, query_scalar};

use super::Store;
use super::queue::dequeue;
use crate::Result;

/// A connected agent is heard from far more often, however short the retention.
const AGENTS_KEPT_MS: i64 = 3600 * 1000;

impl Store {
    pub async fn jobs_ended_before(&self, before_ms: i64) -> Result<Vec<i64>> {
        let jobs = query_scalar("SELECT id FROM jobs WHERE ended_at_ms < $1 ORDER BY id");
        Ok(jobs.bind(before_ms).fetch_all(&self.pool).await?)
    }

    /// Local runs that are too old, killed ones too, or that `kept` later ones of the project follow.
    pub async fn stale_local_jobs(
        &self,
        project: &str,
        kept: i64,
        age_ms: i64,
    ) -> Result<Vec<i64>> {
        let jobs = query_scalar(
            "SELECT id FROM jobs WHERE submitter IS NULL AND (
                submitted_at_ms < (SELECT now_ms FROM clock) - $3
                OR project = $1 AND ended_at_ms IS NOT NULL AND id <= (
                    SELECT id FROM jobs WHERE project = $1 ORDER BY id DESC LIMIT 1 OFFSET $2))
            ORDER BY id LIMIT 4",
        );
        let jobs = jobs.bind(project).bind(kept).bind(age_ms);
        Ok(jobs.fetch_all(&self.pool).await?)
    }

    pub async fn remove_job(&self, job: i64) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        dequeue(job, &mut transaction).await?;
        for sql in [
            "DELETE FROM jobs WHERE id = $1",
            "DELETE FROM job_specs WHERE job_id = $1",
            "DELETE FROM job_listings WHERE job_id = $1",
            "DELETE FROM job_outputs WHERE job_id = $1",
            "DELETE FROM surveys WHERE job_id = $1",
            "DELETE FROM units WHERE job_id = $1",
            "DELETE FROM attempts WHERE job_id = $1",
            "DELETE FROM test_results WHERE job_id = $1",
            "DELETE FROM event_pages WHERE job_id = $1",
        ] {
            query(sql).bind(job).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn remove_agents_unseen_since(&self, before_ms: i64) -> Result<()> {
        query(
            "DELETE FROM agents WHERE seen_at_ms < $1 AND seen_at_ms < (SELECT now_ms FROM clock) - $2
                AND id NOT IN (SELECT agent_id FROM shifts)",
        )
        .bind(before_ms)
        .bind(AGENTS_KEPT_MS)
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
