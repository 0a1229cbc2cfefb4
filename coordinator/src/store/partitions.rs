//! Surveys, and the layouts that are made from them.

use std::sync::Arc;
use std::time::Duration;

use furrow_protocol::Survey;
use sqlx::{AnyConnection, query, query_scalar};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Store, json, parse};
use crate::Result;
use crate::desk::lock;
use crate::layout::Layout;
use crate::round::{Draft, Round, Terms};

/// The job is locked meanwhile, and Postgres ends a transaction that is idle for 5 s.
const LAYOUT_LIMIT: Duration = Duration::from_secs(2);

impl Store {
    pub async fn surveys(&self, job: i64) -> Result<Vec<Survey>> {
        let rows = query_scalar("SELECT survey FROM surveys WHERE job_id = $1 ORDER BY suite");
        let rows: Vec<String> = rows.bind(job).fetch_all(&self.pool).await?;
        rows.iter().map(|it| parse(it)).collect()
    }
}

/// Only what was read is kept in memory, since a round that makes a layout may be rolled back.
pub async fn load_layouts(round: &mut Round<'_>, connection: &mut AnyConnection) -> Result<()> {
    let roster = round.roster;
    for (&suite, lanes) in &mut round.progress.backlog.partitions {
        let known = lock(&roster.layouts).get(&suite).cloned();
        lanes.layout = match known {
            Some((workers, layout)) if workers == lanes.workers => layout,
            _ => {
                let sql = "SELECT layout FROM layouts WHERE job_id = $1 AND suite = $2";
                let layout = query_scalar(sql).bind(roster.id).bind(suite as i64);
                let layout: String = layout.fetch_one(&mut *connection).await?;
                let layout = Arc::<Layout>::new(parse(&layout)?);
                lock(&roster.layouts).insert(suite, (lanes.workers, layout.clone()));
                layout
            }
        };
    }
    Ok(())
}

/// Stores the round's surveys, and partitions a suite if one is due. The shifts must be saved.
pub async fn advance(round: &mut Round<'_>, connection: &mut AnyConnection) -> Result<()> {
    let job = round.roster.id;
    for survey in &round.changes.surveys {
        let add = query("INSERT INTO surveys (job_id, suite, survey) VALUES ($1, $2, $3)");
        let add = add.bind(job).bind(survey.suite as i64).bind(json(survey)?);
        add.execute(&mut *connection).await?;
    }
    let Some(suite) = round.next_to_partition() else {
        return Ok(());
    };
    let survey = query_scalar("SELECT survey FROM surveys WHERE job_id = $1 AND suite = $2");
    let survey: String = (survey
        .bind(job)
        .bind(suite as i64)
        .fetch_one(&mut *connection))
    .await?;
    let survey: Survey = parse(&survey)?;
    let shifts = query_scalar("SELECT terms FROM shifts WHERE job_id = $1").bind(job);
    let shifts: Vec<String> = shifts.fetch_all(&mut *connection).await?;
    let shifts = Result::<Vec<Terms>>::from_iter(shifts.iter().map(|it| parse(it)))?;
    let Draft {
        pieces,
        heads,
        owners,
    } = round.draft(suite, &shifts);
    let laying = spawn_blocking(move || Layout::new(&survey, &pieces, &heads));
    let Ok(Ok(layout)) = timeout(LAYOUT_LIMIT, laying).await else {
        tracing::warn!(job, suite, "partitioning failed, so the order stays");
        return Ok(());
    };
    query(
        "INSERT INTO layouts (job_id, suite, layout) VALUES ($1, $2, $3)
        ON CONFLICT (job_id, suite) DO UPDATE SET layout = excluded.layout",
    )
    .bind(job)
    .bind(suite as i64)
    .bind(json(&layout)?)
    .execute(connection)
    .await?;
    round.adopt(suite, layout, owners);
    Ok(())
}
