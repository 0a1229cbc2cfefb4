//! Writes the rows that stay after a job.

use std::collections::BTreeSet;
use std::time::SystemTime;

use furrow_protocol::{Event, JobState, MAX_PATH_BYTES};
use sqlx::{AnyConnection, query};

use super::{bigint, storable, with_rows, word};
use crate::roster::Roster;
use crate::round::{AttemptRecord, Round};
use crate::{Result, micros, millis};

/// The events have all of a longer text.
const MAX_TEXT_BYTES: usize = 1000;
const MAX_ERROR_BYTES: usize = 8192;

pub async fn add_contents(roster: &Roster, connection: &mut AnyConnection) -> Result<()> {
    let units = (0..).zip(roster.units());
    let units = Vec::from_iter(
        units.map(|(unit, it)| (unit, &it.suite.module, &it.suite.execution, &it.class.name)),
    );
    let add = "INSERT INTO units (job_id, unit, module, execution, class)
        SELECT $1, CAST(value ->> 0 AS BIGINT), value ->> 1, value ->> 2, value ->> 3
        FROM json_each($2)";
    with_rows(add, roster.id, &units, connection).await?;
    let listings = BTreeSet::from_iter(roster.submission.listings.iter().map(|it| [it]));
    let add =
        "INSERT INTO job_listings (job_id, listing) SELECT $1, value ->> 0 FROM json_each($2)";
    with_rows(add, roster.id, &Vec::from_iter(listings), connection).await
}

/// `events` are the round's, as they may be stored.
pub async fn add_results(
    round: &Round<'_>,
    events: &[Event],
    connection: &mut AnyConnection,
) -> Result<()> {
    let (job, changes) = (round.roster.id, &round.changes);
    add_attempts(job, &changes.attempts, connection).await?;
    add_tests(job, &changes.verdicts, events, connection).await?;
    let outputs = changes.outputs.iter();
    let outputs = outputs.map(|it| {
        (
            it.digest,
            storable(&it.path, MAX_PATH_BYTES),
            bigint(it.size),
        )
    });
    let add = "INSERT INTO job_outputs (job_id, digest, path, size)
        SELECT $1, value ->> 0, value ->> 1, CAST(value ->> 2 AS BIGINT) FROM json_each($2)";
    with_rows(add, job, &Vec::from_iter(outputs), connection).await?;
    if changes.waited_ms.is_some() || !changes.verdicts.is_empty() || changes.ending.is_some() {
        update_job(round, connection).await?;
    }
    Ok(())
}

async fn add_attempts(
    job: i64,
    attempts: &[AttemptRecord],
    connection: &mut AnyConnection,
) -> Result<()> {
    let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let rows = Vec::from_iter(attempts.iter().map(|it| {
        (
            it.lease.unit,
            it.lease.attempt,
            Some(it.agent).filter(|&agent| agent > 0),
            it.mode,
            it.ending,
            it.verdict,
            it.time.and_then(|(start, _)| since_1970(start)).map(millis),
            it.time.map(|(_, duration)| micros(duration)),
            it.metrics.cpu.map(micros),
            it.metrics.peak_rss_bytes.map(bigint),
            it.metrics.collections,
            it.metrics.code_bytes.map(bigint),
            (it.retirement.as_ref()).map(|reason| storable(reason, MAX_TEXT_BYTES)),
        )
    }));
    let add = "INSERT INTO attempts (job_id, unit, attempt, agent_id, mode, ending, verdict,
            started_at_ms, duration_us, cpu_us, peak_rss_bytes, collections, code_bytes, retirement)
        SELECT $1, CAST(value ->> 0 AS BIGINT), CAST(value ->> 1 AS BIGINT),
            CAST(value ->> 2 AS BIGINT), value ->> 3, value ->> 4, value ->> 5,
            CAST(value ->> 6 AS BIGINT), CAST(value ->> 7 AS BIGINT), CAST(value ->> 8 AS BIGINT),
            CAST(value ->> 9 AS BIGINT), CAST(value ->> 10 AS BIGINT), CAST(value ->> 11 AS BIGINT),
            value ->> 12
        FROM json_each($2)";
    with_rows(add, job, &rows, connection).await
}

async fn add_tests(
    job: i64,
    verdicts: &[(u32, usize)],
    events: &[Event],
    connection: &mut AnyConnection,
) -> Result<()> {
    let mut rows = Vec::new();
    for &(unit, event) in verdicts {
        let Event::Finished(result) = &events[event] else {
            unreachable!("a verdict's event is its result");
        };
        rows.extend((0..).zip(&result.run.tests).map(|(place, test)| {
            (
                unit,
                place,
                storable(&test.class, MAX_TEXT_BYTES),
                storable(&test.name, MAX_TEXT_BYTES),
                test.status,
                micros(test.duration),
                (test.problem.as_ref()).map(|it| storable(&it.message, MAX_TEXT_BYTES)),
            )
        }));
    }
    let add = "INSERT INTO test_results (job_id, unit, place, class, name, status, duration_us, message)
        SELECT $1, CAST(value ->> 0 AS BIGINT), CAST(value ->> 1 AS BIGINT), value ->> 2, value ->> 3,
            value ->> 4, CAST(value ->> 5 AS BIGINT), value ->> 6
        FROM json_each($2)";
    with_rows(add, job, &rows, connection).await
}

async fn update_job(round: &Round<'_>, connection: &mut AnyConnection) -> Result<()> {
    let (progress, ending) = (&round.progress, round.changes.ending.as_ref());
    let error = ending.and_then(|(_, error)| error.as_ref());
    let mut update = query(
        "UPDATE jobs SET state = $2, error = $3, started_at_ms = $4, ended_at_ms = $5,
            classes_passed = $6, classes_failed = $7, classes_skipped = $8,
            tests_passed = $9, tests_failed = $10, tests_skipped = $11
        WHERE id = $1",
    )
    .bind(round.roster.id)
    .bind(word(ending.map_or(JobState::Running, |(state, _)| *state)))
    .bind(error.map(|it| storable(it, MAX_ERROR_BYTES).into_owned()))
    .bind(progress.started_at_ms)
    .bind(ending.map(|_| round.now_ms));
    for counts in [progress.classes, progress.tests] {
        for count in [counts.passed, counts.failed, counts.skipped] {
            update = update.bind(i64::from(count));
        }
    }
    update.execute(connection).await?;
    Ok(())
}
