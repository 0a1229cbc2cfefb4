//! What runs leave behind for later ones.

use std::time::Duration;

use furrow_protocol::Suite;
use sqlx::{AnyConnection, Result, query, query_as};

use super::Store;
use crate::plan::{History, Past};

/// Something learnt about a class of one suite.
pub enum Lesson {
    /// Without a duration, the last one stays.
    Ran {
        class: String,
        failed: bool,
        duration: Option<Duration>,
    },
    Retires {
        class: String,
        retires: bool,
    },
    NeedsFreshJvm {
        class: String,
        reason: String,
    },
    Collides {
        class: String,
        neighbour: String,
    },
}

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
}

impl Lesson {
    pub(super) async fn store(
        &self,
        project: &str,
        suite: &Suite,
        connection: &mut AnyConnection,
    ) -> Result<()> {
        let about = |sql: &'static str, class: &str| {
            query(sql)
                .bind(project)
                .bind(&suite.module)
                .bind(&suite.execution)
                .bind(class)
        };
        let statement = match self {
            Self::Ran { class, failed, duration } => about(
                "INSERT INTO class_history (project, module, execution, class, failed, duration_us)
                VALUES ($1, $2, $3, $4, $5, $6)
                ON CONFLICT (project, module, execution, class)
                DO UPDATE SET failed = $5, duration_us = COALESCE($6, class_history.duration_us)",
                class,
            )
            .bind(i64::from(*failed))
            .bind(duration.map(|it| it.as_micros() as i64)),
            Self::Retires { class, retires } => about(
                "INSERT INTO class_history (project, module, execution, class, retires)
                VALUES ($1, $2, $3, $4, $5)
                ON CONFLICT (project, module, execution, class) DO UPDATE SET retires = $5",
                class,
            )
            .bind(i64::from(*retires)),
            Self::NeedsFreshJvm { class, reason } => about(
                "INSERT INTO class_history (project, module, execution, class, fresh_reason)
                VALUES ($1, $2, $3, $4, $5)
                ON CONFLICT (project, module, execution, class) DO UPDATE SET fresh_reason = $5",
                class,
            )
            .bind(reason),
            Self::Collides { class, neighbour } => {
                query("INSERT INTO collisions (project, class, neighbour) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                    .bind(project)
                    .bind(class)
                    .bind(neighbour)
            }
        };
        statement.execute(connection).await.map(drop)
    }
}
