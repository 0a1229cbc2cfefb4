//! Jobs while they run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use furrow_protocol::{Digest, Event};
use sqlx::{AnyConnection, query, query_as, query_scalar};

use super::{Store, agents, events, history, json, parse, partitions, records, with_rows};
use crate::fleet::Demand;
use crate::progress::Progress;
use crate::roster::Roster;
use crate::round::{Answer, Changes, Post, Request, Round};
use crate::{Error, Result};

/// Where a submission comes from.
pub struct Provenance {
    pub idempotency_key: Option<String>,
    pub request: Digest,
    pub rerun_of: Option<i64>,
}

impl Store {
    /// Gives the roster its id. Says whether the job is new, or the key has made one before.
    pub async fn add_job(
        &self,
        roster: &mut Roster,
        spec: String,
        from: Provenance,
    ) -> Result<bool> {
        let plan = json(&roster.plan)?;
        let mut transaction = self.pool.begin().await?;
        let added: Vec<(i64, i64)> = query_as(
            "INSERT INTO jobs (submitter, idempotency_key, request_digest, rerun_of, project, label,
                priority, planned, submitted_at_ms)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, (SELECT now_ms FROM clock))
            ON CONFLICT DO NOTHING RETURNING id, submitted_at_ms",
        )
        .bind(roster.submitter)
        .bind(&from.idempotency_key)
        .bind(from.request.to_string())
        .bind(from.rerun_of)
        .bind(&roster.job().project)
        .bind(&roster.submission.label)
        .bind(i64::from(roster.submission.priority))
        .bind(roster.plan.order.len() as i64)
        .fetch_all(&mut *transaction)
        .await?;
        let &[(job, now_ms)] = &added[..] else {
            roster.id = earlier_job(roster.submitter, from, &mut transaction).await?;
            return Ok(false);
        };
        roster.id = job;
        query("INSERT INTO job_specs (job_id, submission, plan) VALUES ($1, $2, $3)")
            .bind(job)
            .bind(spec)
            .bind(plan)
            .execute(&mut *transaction)
            .await?;
        records::add_contents(roster, &mut transaction).await?;
        let mut progress = Progress::new(roster, now_ms);
        let estimates = roster.plan.estimates();
        let (planned, last) = (Event::Planned { estimates }, &mut progress.last_sequence);
        events::append(job, &[planned], last, &mut transaction).await?;
        query("INSERT INTO queue (job_id, is_local, demand, progress) VALUES ($1, $2, $3, $4)")
            .bind(job)
            .bind(i64::from(roster.submitter.is_none()))
            .bind(json(&progress.demand(roster))?)
            .bind(json(&progress)?)
            .execute(&mut *transaction)
            .await?;
        self.announce(job, &mut transaction).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Locks the job, applies the requests in order, and commits all that they change.
    pub async fn round(
        &self,
        roster: &Roster,
        requests: Vec<Request>,
        lease_time: Duration,
    ) -> Result<(Vec<Answer>, Changes)> {
        let mut transaction = self.pool.begin().await?;
        let locked: Vec<(String, i64)> = query_as(
            "UPDATE queue SET is_local = is_local WHERE job_id = $1
            RETURNING progress, (SELECT now_ms FROM clock)",
        )
        .bind(roster.id)
        .fetch_all(&mut *transaction)
        .await?;
        let [(progress, now_ms)] = &locked[..] else {
            let answers = requests.iter().map(|_| Answer::Nothing).collect();
            return Ok((answers, Changes::default()));
        };
        let mut round = Round {
            roster,
            now_ms: *now_ms,
            lease_time,
            progress: parse(progress)?,
            posts: load_posts(roster.id, &requests, &mut transaction).await?,
            eligible: load_eligible(&requests, &mut transaction).await?,
            inquiries: HashMap::new(),
            changes: Changes::default(),
        };
        load_inquiries(&mut round, &requests, &mut transaction).await?;
        partitions::load_layouts(&mut round, &mut transaction).await?;
        let answers = requests.into_iter().map(|it| round.apply(it)).collect();

        let (job, changes) = (roster.id, &round.changes);
        let last = &mut round.progress.last_sequence;
        let events = roster.storable(&changes.events);
        events::append(job, &events, last, &mut transaction).await?;
        agents::note_present(&changes.returned, &mut transaction).await?;
        records::add_results(&round, &events, &mut transaction).await?;
        history::learn(&roster.job().project, changes, &mut transaction).await?;
        match changes.ending {
            Some(_) => dequeue(job, &mut transaction).await?,
            None => {
                save_shifts(&round, &mut transaction).await?;
                partitions::advance(&mut round, &mut transaction).await?;
                save_progress(&round, &mut transaction).await?;
            }
        }
        if !round.changes.events.is_empty() {
            self.announce(job, &mut transaction).await?;
        }
        transaction.commit().await?;
        Ok((answers, round.changes))
    }

    pub async fn is_queued(&self, job: i64) -> Result<bool> {
        let row = query("SELECT job_id FROM queue WHERE job_id = $1").bind(job);
        Ok(row.fetch_optional(&self.pool).await?.is_some())
    }

    /// Of the farm's jobs, with the time.
    pub async fn demands(&self) -> Result<(Vec<Demand>, i64)> {
        let rows: Vec<(Option<String>, i64)> = query_as(
            "SELECT demand, now_ms FROM clock LEFT JOIN queue ON is_local = 0 ORDER BY job_id",
        )
        .fetch_all(&self.pool)
        .await?;
        let demands = rows.iter().flat_map(|(demand, _)| demand.as_deref());
        Ok((demands.map(parse).collect::<Result<_>>()?, rows[0].1))
    }

    pub async fn demand(&self, job: i64) -> Result<Option<Demand>> {
        let demand = query_scalar("SELECT demand FROM queue WHERE job_id = $1 AND is_local = 0");
        let demand: Option<String> = demand.bind(job).fetch_optional(&self.pool).await?;
        demand.as_deref().map(parse).transpose()
    }
}

async fn earlier_job(
    submitter: Option<i64>,
    from: Provenance,
    connection: &mut AnyConnection,
) -> Result<i64> {
    let (job, request): (i64, String) = query_as(
        "SELECT id, request_digest FROM jobs WHERE submitter = $1 AND idempotency_key = $2",
    )
    .bind(submitter)
    .bind(from.idempotency_key)
    .fetch_one(connection)
    .await?;
    if request != from.request.to_string() {
        let reused = format!("the idempotency key was used for another request, job {job}");
        return Err(Error::Invalid(reused));
    }
    Ok(job)
}

async fn load_posts(
    job: i64,
    requests: &[Request],
    connection: &mut AnyConnection,
) -> Result<HashMap<i64, Post>> {
    let agents = BTreeSet::from_iter(requests.iter().filter_map(|it| Some([it.agent()?])));
    let rows: Vec<(i64, i64, String, String)> = query_as(
        "SELECT agent_id, seen_at_ms, terms, leases
        FROM json_each($2) JOIN shifts ON agent_id = CAST(value ->> 0 AS BIGINT) WHERE job_id = $1",
    )
    .bind(job)
    .bind(json(&agents)?)
    .fetch_all(connection)
    .await?;
    let post = |(agent, seen_at_ms, terms, held): (i64, i64, String, String)| {
        let post = Post {
            terms: parse(&terms)?,
            seen_at_ms,
            held: parse(&held)?,
            is_new: false,
        };
        Ok((agent, post))
    };
    rows.into_iter().map(post).collect()
}

async fn load_eligible(
    requests: &[Request],
    connection: &mut AnyConnection,
) -> Result<HashSet<i64>> {
    let joins = requests.iter().filter(|it| matches!(it, Request::Join(_)));
    let (mut local, remote): (Vec<_>, Vec<_>) =
        joins.filter_map(Request::agent).partition(|&it| it < 0);
    if !remote.is_empty() {
        let free: Vec<i64> = query_scalar(
            "SELECT agents.id FROM json_each($1) JOIN agents ON agents.id = CAST(value ->> 0 AS BIGINT)
            WHERE is_drained = 0 AND has_left = 0
                AND NOT EXISTS (SELECT 1 FROM shifts WHERE agent_id = agents.id)",
        )
        .bind(json(&Vec::from_iter(remote.iter().map(|it| [it])))?)
        .fetch_all(connection)
        .await?;
        local.extend(free);
    }
    Ok(local.into_iter().collect())
}

async fn load_inquiries(
    round: &mut Round<'_>,
    requests: &[Request],
    connection: &mut AnyConnection,
) -> Result<()> {
    let units = BTreeSet::from_iter(round.inquiries_needed(requests).into_iter().map(|it| [it]));
    if units.is_empty() {
        return Ok(());
    }
    let rows: Vec<(i64, String)> = query_as(
        "SELECT unit, inquiry
        FROM json_each($2) JOIN inquiries ON job_id = $1 AND unit = CAST(value ->> 0 AS BIGINT)",
    )
    .bind(round.roster.id)
    .bind(json(&units)?)
    .fetch_all(connection)
    .await?;
    for (unit, inquiry) in rows {
        round.inquiries.insert(unit as u32, parse(&inquiry)?);
    }
    Ok(())
}

/// Saves the inquiries too.
async fn save_shifts(round: &Round<'_>, connection: &mut AnyConnection) -> Result<()> {
    let (job, changes) = (round.roster.id, &round.changes);
    let closed = Vec::from_iter(changes.closed.iter().map(|it| [it]));
    let close = "DELETE FROM shifts
        WHERE job_id = $1 AND agent_id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM json_each($2))";
    with_rows(close, job, &closed, connection).await?;
    let (mut opened, mut changed) = (Vec::new(), Vec::new());
    for (agent, post) in &round.posts {
        let rows = if post.is_new {
            &mut opened
        } else {
            &mut changed
        };
        rows.push((
            agent,
            post.seen_at_ms,
            json(&post.terms)?,
            json(&post.held)?,
        ));
    }
    let open = "INSERT INTO shifts (job_id, agent_id, seen_at_ms, terms, leases)
        SELECT $1, CAST(value ->> 0 AS BIGINT), CAST(value ->> 1 AS BIGINT), value ->> 2, value ->> 3
        FROM json_each($2)";
    with_rows(open, job, &opened, connection).await?;
    let change = "UPDATE shifts
        SET seen_at_ms = CAST(value ->> 1 AS BIGINT), terms = value ->> 2, leases = value ->> 3
        FROM json_each($2) WHERE job_id = $1 AND agent_id = CAST(value ->> 0 AS BIGINT)";
    with_rows(change, job, &changed, connection).await?;

    let (mut ended, mut advanced) = (Vec::new(), Vec::new());
    for unit in &changes.inquiries {
        match round.inquiries.get(unit) {
            Some(inquiry) => advanced.push((unit, json(inquiry)?)),
            None => ended.push([unit]),
        }
    }
    let end = "DELETE FROM inquiries
        WHERE job_id = $1 AND unit IN (SELECT CAST(value ->> 0 AS BIGINT) FROM json_each($2))";
    with_rows(end, job, &ended, connection).await?;
    let advance = "INSERT INTO inquiries (job_id, unit, inquiry)
        SELECT $1, CAST(value ->> 0 AS BIGINT), value ->> 1 FROM json_each($2) WHERE true
        ON CONFLICT (job_id, unit) DO UPDATE SET inquiry = excluded.inquiry";
    with_rows(advance, job, &advanced, connection).await
}

async fn save_progress(round: &Round<'_>, connection: &mut AnyConnection) -> Result<()> {
    query("UPDATE queue SET demand = $2, progress = $3 WHERE job_id = $1")
        .bind(round.roster.id)
        .bind(json(&round.progress.demand(round.roster))?)
        .bind(json(&round.progress)?)
        .execute(connection)
        .await?;
    Ok(())
}

pub(super) async fn dequeue(job: i64, connection: &mut AnyConnection) -> Result<()> {
    for sql in [
        "DELETE FROM queue WHERE job_id = $1",
        "DELETE FROM shifts WHERE job_id = $1",
        "DELETE FROM inquiries WHERE job_id = $1",
        "DELETE FROM layouts WHERE job_id = $1",
    ] {
        query(sql).bind(job).execute(&mut *connection).await?;
    }
    Ok(())
}
