//! The fleet.

use furrow_protocol::{Digest, Hello};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query, query_as, query_scalar};

use super::{Store, json, parse};
use crate::fleet::{Abilities, Member};
use crate::round::Terms;
use crate::{Error, Result};

impl Store {
    pub async fn add_agent(&self, hello: &Hello, badge: Digest) -> Result<i64> {
        let (jdks, labels) = (hello.jdks.clone(), hello.labels.clone());
        let ids: Vec<i64> = query_scalar(
            "INSERT INTO agents (name, badge_digest, slots, abilities, seen_at_ms)
            VALUES ($1, $2, $3, $4, (SELECT now_ms FROM clock)) RETURNING id",
        )
        .bind(&hello.name)
        .bind(badge.to_string())
        .bind(i64::from(hello.slots))
        .bind(json(&Abilities { jdks, labels })?)
        .fetch_all(&self.pool)
        .await?;
        Ok(ids[0])
    }

    /// Notes that the agent is there, if the badge is its own.
    pub async fn greet(&self, agent: i64, badge: Digest) -> Result<Member> {
        let rows = query(
            "UPDATE agents SET seen_at_ms = (SELECT now_ms FROM clock)
            WHERE id = $1 AND badge_digest = $2 AND has_left = 0
            RETURNING id, name, slots, abilities, is_drained, seen_at_ms,
                (SELECT job_id FROM shifts WHERE agent_id = $1) AS job_id,
                (SELECT terms FROM shifts WHERE agent_id = $1) AS terms",
        )
        .bind(agent)
        .bind(badge.to_string())
        .fetch_all(&self.pool)
        .await?;
        member_of(rows.first().ok_or(Error::NotFound("agent"))?)
    }

    /// By id. An agent without a shift is lost after one time of silence, and left out after another.
    pub async fn fleet(&self, lost_after_ms: i64, hidden_after_ms: i64) -> Result<Vec<Member>> {
        let rows = query(
            "SELECT id, name, slots, abilities, is_drained, job_id, terms, now_ms,
                COALESCE(shifts.seen_at_ms, agents.seen_at_ms) AS seen_at_ms
            FROM (SELECT now_ms FROM clock) AS now, agents LEFT JOIN shifts ON agent_id = id
            WHERE job_id IS NOT NULL OR has_left = 0 AND agents.seen_at_ms > now_ms - $1
            ORDER BY id",
        )
        .bind(hidden_after_ms)
        .fetch_all(&self.pool)
        .await?;
        let member = |row| {
            let mut member = member_of(row)?;
            let silence_ms = row.try_get::<i64, _>("now_ms")? - member.seen_at_ms;
            member.is_lost = member.shift.is_none() && silence_ms > lost_after_ms;
            Ok(member)
        };
        rows.iter().map(member).collect()
    }

    /// How many jobs are in the queue, and about how many slots the farm has.
    pub async fn load(&self) -> Result<(i64, i64)> {
        let load = query_as(
            "SELECT (SELECT COUNT(*) FROM queue WHERE is_local = 0),
                CAST(COALESCE(SUM(slots), 0) AS BIGINT) FROM agents
            WHERE has_left = 0 AND is_drained = 0 AND (
                seen_at_ms > (SELECT now_ms FROM clock) - 15000 OR id IN (SELECT agent_id FROM shifts))",
        );
        Ok(load.fetch_one(&self.pool).await?)
    }

    pub async fn terms(&self, agent: i64, job: i64) -> Result<Option<Terms>> {
        let terms = query_scalar("SELECT terms FROM shifts WHERE agent_id = $1 AND job_id = $2");
        let terms: Option<String> =
            (terms.bind(agent).bind(job).fetch_optional(&self.pool)).await?;
        terms.as_deref().map(parse).transpose()
    }

    /// Gives the job that the agent is on.
    pub async fn set_drained(&self, agent: i64, is_drained: bool) -> Result<Option<i64>> {
        let mut jobs: Vec<Option<i64>> = query_scalar(
            "UPDATE agents SET is_drained = $2 WHERE id = $1 AND has_left = 0
            RETURNING (SELECT job_id FROM shifts WHERE agent_id = $1)",
        )
        .bind(agent)
        .bind(i64::from(is_drained))
        .fetch_all(&self.pool)
        .await?;
        jobs.pop().ok_or(Error::NotFound("agent"))
    }

    pub async fn mark_left(&self, agent: i64) -> Result<()> {
        let mark = query("UPDATE agents SET has_left = 1 WHERE id = $1").bind(agent);
        mark.execute(&self.pool).await?;
        Ok(())
    }
}

/// Until these agents next ask for work, they would otherwise look as if lost since their shifts began.
pub async fn note_present(agents: &[i64], connection: &mut AnyConnection) -> Result<()> {
    if !agents.is_empty() {
        query(
            "UPDATE agents SET seen_at_ms = (SELECT now_ms FROM clock)
            WHERE id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM json_each($1))",
        )
        .bind(json(&Vec::from_iter(agents.iter().map(|it| [it])))?)
        .execute(connection)
        .await?;
    }
    Ok(())
}

fn member_of(row: &AnyRow) -> Result<Member> {
    let job: Option<i64> = row.try_get("job_id")?;
    let terms: Option<String> = row.try_get("terms")?;
    Ok(Member {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        slots: row.try_get::<i64, _>("slots")? as usize,
        abilities: parse(&row.try_get::<String, _>("abilities")?)?,
        is_drained: row.try_get::<i64, _>("is_drained")? != 0,
        is_lost: false,
        seen_at_ms: row.try_get("seen_at_ms")?,
        shift: job.zip(terms.as_deref().map(parse).transpose()?),
    })
}
