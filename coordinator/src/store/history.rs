//! What runs leave behind for later ones.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_protocol::ClassKey;
use sqlx::{AnyConnection, query_as};

use super::{Store, storable, with_rows};
use crate::intake::MAX_CLASS_BYTES;
use crate::plan::{History, Past};
use crate::round::Changes;
use crate::{Result, micros};

const MAX_REASON_BYTES: usize = 1000;

type ClassRow = (
    String,
    String,
    String,
    Option<i64>,
    i64,
    i64,
    Option<String>,
);

impl Store {
    pub async fn history(&self, project: &str) -> Result<History> {
        let classes: Vec<ClassRow> = query_as(
            "SELECT module, execution, class, duration_us, failed, retires, fresh_reason
            FROM class_history WHERE project = $1",
        )
        .bind(project)
        .fetch_all(&self.pool)
        .await?;
        let collisions: Vec<(String, String)> =
            query_as("SELECT class, neighbour FROM collisions WHERE project = $1")
                .bind(project)
                .fetch_all(&self.pool)
                .await?;

        let mut history = History::default();
        for (module, execution, class, duration_us, failed, retires, fresh_reason) in classes {
            let past = Past {
                duration: duration_us.map(|it| Duration::from_micros(it as u64)),
                failed: failed != 0,
                retires: retires != 0,
                needs_fresh_jvm: fresh_reason.is_some(),
            };
            history.classes.insert((module, execution, class), past);
        }
        for (class, neighbour) in collisions {
            history.collisions.entry(class).or_default().push(neighbour);
        }
        Ok(history)
    }

    pub async fn failed_classes(&self, project: &str) -> Result<Vec<ClassKey>> {
        let rows: Vec<(String, String, String)> = query_as(
            "SELECT module, execution, class FROM class_history WHERE project = $1 AND failed = 1
            ORDER BY module, execution, class",
        )
        .bind(project)
        .fetch_all(&self.pool)
        .await?;
        let key = |(module, execution, class)| ClassKey {
            module,
            execution,
            class,
        };
        Ok(rows.into_iter().map(key).collect())
    }
}

pub async fn learn(project: &str, changes: &Changes, connection: &mut AnyConnection) -> Result<()> {
    let lessons = Vec::from_iter(changes.lessons.iter().map(|(key, it)| {
        let (module, execution, class) = key;
        (
            module,
            execution,
            class,
            it.duration.map(micros),
            (it.fresh_reason.as_ref()).map(|reason| storable(reason, MAX_REASON_BYTES)),
        )
    }));
    let remember = "INSERT INTO class_history
            (project, module, execution, class, duration_us, fresh_reason)
        SELECT $1, value ->> 0, value ->> 1, value ->> 2, CAST(value ->> 3 AS BIGINT), value ->> 4
        FROM json_each($2) WHERE true
        ON CONFLICT (project, module, execution, class) DO UPDATE SET
            duration_us = COALESCE(excluded.duration_us, class_history.duration_us),
            fresh_reason = COALESCE(excluded.fresh_reason, class_history.fresh_reason)";
    with_rows(remember, project, &lessons, connection).await?;
    // These two columns take no NULL, which above stands for no change.
    let marks = changes.lessons.iter();
    let marks = marks.filter(|(_, it)| it.failed.or(it.retires).is_some());
    let marks = Vec::from_iter(marks.map(|((module, execution, class), it)| {
        let [failed, retires] = [it.failed, it.retires].map(|mark| mark.map(i64::from));
        (module, execution, class, failed, retires)
    }));
    let mark = "UPDATE class_history SET failed = COALESCE(CAST(value ->> 3 AS BIGINT), failed),
            retires = COALESCE(CAST(value ->> 4 AS BIGINT), retires)
        FROM json_each($2)
        WHERE project = $1 AND module = value ->> 0 AND execution = value ->> 1 AND class = value ->> 2";
    with_rows(mark, project, &marks, connection).await?;
    let collisions = changes.collisions.iter();
    let collisions = collisions.map(|(class, other)| (class, storable(other, MAX_CLASS_BYTES)));
    let collisions = Vec::from_iter(BTreeSet::from_iter(collisions));
    let keep_apart = "INSERT INTO collisions (project, class, neighbour)
        SELECT $1, value ->> 0, value ->> 1 FROM json_each($2) WHERE true ON CONFLICT DO NOTHING";
    with_rows(keep_apart, project, &collisions, connection).await
}
