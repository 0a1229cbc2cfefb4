//! Jobs and their units.

use std::time::{Duration, SystemTime};

use furrow_protocol::Job;
use sqlx::{AssertSqlSafe, Result, query, query_as, query_scalar};

use super::{Lesson, Store};
use crate::plan::Place;

/// A job this old belongs to a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// Before every class that has not begun.
const FOLLOW_UP_TURN: i64 = i64::MIN;
const ROWS_PER_INSERT: usize = 500;

pub struct Unit {
    pub id: i64,
    pub suite: usize,
    pub class: usize,
    pub attempt: i64,
    pub inquiry: String,
}

type UnitRow = (i64, i64, i64, i64, String);

fn unit((id, suite, class, attempt, inquiry): UnitRow) -> Unit {
    let (suite, class) = (suite as usize, class as usize);
    Unit {
        id,
        suite,
        class,
        attempt,
        inquiry,
    }
}

impl Store {
    pub async fn enqueue(&self, project: &str, places: &[Place]) -> Result<i64> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut transaction = self.pool.begin().await?;
        query("DELETE FROM jobs WHERE submitted_at_s < $1")
            .bind(now.saturating_sub(ABANDONED_AFTER).as_secs() as i64)
            .execute(&mut *transaction)
            .await?;
        let job: i64 =
            query_scalar("INSERT INTO jobs (project, submitted_at_s) VALUES ($1, $2) RETURNING id")
                .bind(project)
                .bind(now.as_secs() as i64)
                .fetch_one(&mut *transaction)
                .await?;
        for chunk in places.chunks(ROWS_PER_INSERT) {
            let row =
                |Place { suite, class, turn }: &Place| format!("({job}, {suite}, {class}, {turn})");
            let rows = Vec::from_iter(chunk.iter().map(row)).join(", ");
            // Only numbers go into the text.
            let insert = AssertSqlSafe(format!(
                "INSERT INTO units (job_id, suite, class, turn) VALUES {rows}"
            ));
            query(insert)
                .persistent(false)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(job)
    }

    /// Leases an urgent unit, or else the next of the warm suite, or else the next of any.
    pub async fn claim(&self, job: i64, warm_suite: Option<usize>) -> Result<Option<Unit>> {
        let row = query_as(
            "UPDATE units SET leased = 1, attempt = attempt + 1 WHERE id = COALESCE(
                (SELECT id FROM units WHERE job_id = $1 AND leased = 0 AND turn < 0 ORDER BY turn LIMIT 1),
                (SELECT id FROM units WHERE job_id = $1 AND leased = 0 AND suite = $2 ORDER BY turn LIMIT 1),
                (SELECT id FROM units WHERE job_id = $1 AND leased = 0 ORDER BY turn LIMIT 1))
            RETURNING id, suite, class, attempt, inquiry",
        )
        .bind(job)
        .bind(warm_suite.map_or(-1, |suite| suite as i64));
        // Reading to the end makes the statement commit before the row is used.
        Ok(row.fetch_all(&self.pool).await?.pop().map(unit))
    }

    /// The unit, if this is its latest attempt and that is still open.
    pub async fn leased(&self, id: i64, attempt: i64) -> Result<Option<Unit>> {
        let row = query_as(
            "SELECT id, suite, class, attempt, inquiry FROM units WHERE id = $1 AND attempt = $2 AND leased = 1",
        );
        Ok(row
            .bind(id)
            .bind(attempt)
            .fetch_optional(&self.pool)
            .await?
            .map(unit))
    }

    /// Closes a lease: queues the unit again with `next_inquiry`, or else removes it. Does nothing,
    /// and says so, if the lease is no longer open.
    pub async fn settle(
        &self,
        job: &Job,
        unit: &Unit,
        next_inquiry: Option<String>,
        lessons: &[Lesson],
    ) -> Result<bool> {
        let change = match next_inquiry {
            Some(inquiry) => query(
                "UPDATE units SET leased = 0, inquiry = $3, turn = $4 WHERE id = $1 AND attempt = $2 AND leased = 1",
            )
            .bind(unit.id)
            .bind(unit.attempt)
            .bind(inquiry)
            .bind(FOLLOW_UP_TURN),
            None => query("DELETE FROM units WHERE id = $1 AND attempt = $2 AND leased = 1")
                .bind(unit.id)
                .bind(unit.attempt),
        };
        let mut transaction = self.pool.begin().await?;
        if change.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for lesson in lessons {
            lesson
                .store(&job.project, &job.suites[unit.suite], &mut transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    pub async fn has_units(&self, job: i64) -> Result<bool> {
        let any = query("SELECT id FROM units WHERE job_id = $1 LIMIT 1").bind(job);
        Ok(any.fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn remove_unstarted(&self, job: i64) -> Result<()> {
        let remove = query("DELETE FROM units WHERE job_id = $1 AND attempt = 0").bind(job);
        remove.execute(&self.pool).await.map(drop)
    }

    pub async fn remove_job(&self, job: i64) -> Result<()> {
        let remove = query("DELETE FROM jobs WHERE id = $1").bind(job);
        remove.execute(&self.pool).await.map(drop)
    }
}
