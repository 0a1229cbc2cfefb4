//! Reads jobs and their results.

use furrow_protocol::{Counts, JobStatus, OutputFile, TestRecord};
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_as, query_scalar};

use super::{Store, parse, parse_word, word};
use crate::roster::Roster;
use crate::{Error, JobFilter, Result, TestQuery, rfc3339};

impl Store {
    pub async fn status(&self, job: i64) -> Result<JobStatus> {
        let row = query("SELECT * FROM jobs WHERE id = $1").bind(job);
        let row = row.fetch_optional(&self.pool).await?;
        status_of(row.ok_or(Error::NotFound("job"))?)
    }

    pub async fn jobs(
        &self,
        filter: &JobFilter,
        before: i64,
        limit: i64,
    ) -> Result<Vec<JobStatus>> {
        let rows = query(
            "SELECT * FROM jobs WHERE id < $1 AND ($2 IS NULL OR project = $2)
                AND ($3 IS NULL OR state = $3) AND ($4 IS NULL OR label = $4)
            ORDER BY id DESC LIMIT $5",
        )
        .bind(before)
        .bind(&filter.project)
        .bind(filter.state.map(word))
        .bind(&filter.label)
        .bind(limit)
        .fetch_all(&self.pool)
        .await?;
        rows.into_iter().map(status_of).collect()
    }

    pub async fn roster(&self, job: i64) -> Result<Roster> {
        let row: Option<(Option<i64>, String, String)> = query_as(
            "SELECT submitter, submission, plan FROM jobs JOIN job_specs ON job_id = id WHERE id = $1",
        )
        .bind(job)
        .fetch_optional(&self.pool)
        .await?;
        let (submitter, submission, plan) = row.ok_or(Error::NotFound("job"))?;
        Roster::new(job, submitter, parse(&submission)?, parse(&plan)?)
    }

    /// The units whose verdict is no failure.
    pub async fn cleared_units(&self, job: i64) -> Result<Vec<usize>> {
        let units: Vec<i64> = query_scalar(
            "SELECT unit FROM attempts WHERE job_id = $1 AND verdict IN ('passed', 'skipped', 'empty')",
        )
        .bind(job)
        .fetch_all(&self.pool)
        .await?;
        Ok(units.into_iter().map(|it| it as usize).collect())
    }

    /// Each comes with its job, unit and place, and all are before `before` in that order.
    pub async fn tests(
        &self,
        wanted: &TestQuery,
        before: [i64; 3],
        limit: i64,
    ) -> Result<Vec<([i64; 3], TestRecord)>> {
        let rows = query(
            "SELECT u.job_id, u.unit, t.place, j.project, u.module, t.class, t.name, t.status,
                t.duration_us, t.message, j.submitted_at_ms
            FROM units u JOIN jobs j ON j.id = u.job_id
                JOIN test_results t ON t.job_id = u.job_id AND t.unit = u.unit
            WHERE u.class = $1 AND u.job_id <= $2 AND (u.job_id, u.unit, t.place) < ($2, $3, $4)
                AND ($5 IS NULL OR j.project = $5) AND ($6 IS NULL OR t.name = $6)
                AND ($7 IS NULL OR t.status = $7)
            ORDER BY u.job_id DESC, u.unit DESC, t.place DESC LIMIT $8",
        )
        .bind(&wanted.class)
        .bind(before[0])
        .bind(before[1])
        .bind(before[2])
        .bind(&wanted.project)
        .bind(&wanted.name)
        .bind(wanted.status.map(word))
        .bind(limit)
        .fetch_all(&self.pool)
        .await?;
        let record = |row: AnyRow| {
            let record = TestRecord {
                job: row.try_get("job_id")?,
                project: row.try_get("project")?,
                module: row.try_get("module")?,
                class: row.try_get("class")?,
                name: row.try_get("name")?,
                status: parse_word(row.try_get("status")?)?,
                duration_us: row.try_get("duration_us")?,
                message: row.try_get("message")?,
                submitted_at: rfc3339(row.try_get("submitted_at_ms")?),
            };
            Ok((
                [record.job, row.try_get("unit")?, row.try_get("place")?],
                record,
            ))
        };
        rows.into_iter().map(record).collect()
    }

    pub async fn outputs(&self, job: i64) -> Result<Vec<OutputFile>> {
        let rows: Vec<(String, String, i64)> = query_as(
            "SELECT path, digest, size FROM job_outputs WHERE job_id = $1 ORDER BY path, digest",
        )
        .bind(job)
        .fetch_all(&self.pool)
        .await?;
        let output = |(path, digest, size): (String, String, i64)| {
            let (digest, size) = (parse_word(digest)?, size as u64);
            Ok(OutputFile { path, digest, size })
        };
        rows.into_iter().map(output).collect()
    }
}

fn status_of(row: AnyRow) -> Result<JobStatus> {
    let count = |column: &str| row.try_get::<i64, _>(column).map(|it| it as u32);
    let counts = |of: &str| -> Result<Counts> {
        Ok(Counts {
            passed: count(&format!("{of}_passed"))?,
            failed: count(&format!("{of}_failed"))?,
            skipped: count(&format!("{of}_skipped"))?,
        })
    };
    let time = |column| (row.try_get::<Option<i64>, _>(column)).map(|ms| ms.map(rfc3339));
    Ok(JobStatus {
        id: row.try_get("id")?,
        project: row.try_get("project")?,
        label: row.try_get("label")?,
        priority: row.try_get::<i64, _>("priority")? as i32,
        state: parse_word(row.try_get("state")?)?,
        error: row.try_get("error")?,
        waiting_for: None,
        submitter: row.try_get("submitter")?,
        rerun_of: row.try_get("rerun_of")?,
        submitted_at: rfc3339(row.try_get("submitted_at_ms")?),
        started_at: time("started_at_ms")?,
        ended_at: time("ended_at_ms")?,
        planned: count("planned")?,
        classes: counts("classes")?,
        tests: counts("tests")?,
    })
}
