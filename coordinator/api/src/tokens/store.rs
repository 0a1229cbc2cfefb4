//! The `tokens` table.

use std::collections::HashMap;

pub use furrow_coordinator::Error;
use furrow_coordinator::{Coordinator, rfc3339};
use furrow_protocol::{Digest, Role, Token};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::extract::Caller;

pub struct Store {
    coordinator: Coordinator,
}

/// How many tokens there are, and how many of them are revoked. Every change raises one of these.
pub type Version = (i64, i64);

type Row = (i64, String, String, i64, Option<i64>);

impl Store {
    pub fn new(coordinator: Coordinator) -> Self {
        Self { coordinator }
    }

    pub async fn version(&self) -> Result<Version, Error> {
        let counts = sqlx::query_as("SELECT COUNT(*), COUNT(revoked_at_ms) FROM tokens");
        Ok(counts.fetch_one(self.coordinator.pool()).await?)
    }

    pub async fn live(&self) -> Result<HashMap<Digest, Caller>, Error> {
        let rows: Vec<(String, i64, String)> =
            sqlx::query_as("SELECT hash, id, role FROM tokens WHERE revoked_at_ms IS NULL")
                .fetch_all(self.coordinator.pool())
                .await?;
        let entry = |(hash, token, role)| {
            let role = parse(role)?;
            Ok((parse(hash)?, Caller { token, role }))
        };
        rows.into_iter().map(entry).collect()
    }

    pub async fn list(&self) -> Result<Vec<Token>, Error> {
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT id, role, name, created_at_ms, revoked_at_ms FROM tokens ORDER BY id",
        )
        .fetch_all(self.coordinator.pool())
        .await?;
        rows.into_iter().map(token).collect()
    }

    /// A secret that is already known keeps its token, with its role and any revocation.
    pub async fn add(
        &self,
        secret: &str,
        role: Role,
        name: &str,
        variable: &str,
    ) -> Result<Token, Error> {
        let hash = Digest::of(secret.as_bytes()).to_string();
        sqlx::query(
            "INSERT INTO tokens (hash, role, name, variable, created_at_ms)
             VALUES ($1, $2, $3, $4, $5) ON CONFLICT (hash) DO NOTHING",
        )
        .bind(hash.clone())
        .bind(crate::guard::role_name(role))
        .bind(name.to_owned())
        .bind(variable.to_owned())
        .bind(self.coordinator.now_ms().await?)
        .execute(self.coordinator.pool())
        .await?;
        let row = sqlx::query_as(
            "SELECT id, role, name, created_at_ms, revoked_at_ms FROM tokens WHERE hash = $1",
        )
        .bind(hash)
        .fetch_one(self.coordinator.pool())
        .await?;
        token(row)
    }

    pub async fn revoke(&self, token: i64) -> Result<(), Error> {
        let outcome = sqlx::query(
            "UPDATE tokens SET revoked_at_ms = COALESCE(revoked_at_ms, $1) WHERE id = $2",
        )
        .bind(self.coordinator.now_ms().await?)
        .bind(token)
        .execute(self.coordinator.pool())
        .await?;
        match outcome.rows_affected() {
            0 => Err(Error::NotFound("token")),
            _ => Ok(()),
        }
    }

    /// Revokes all but the variable's newest token. A replica that restarts with an old value in the
    /// middle of an upgrade therefore changes nothing.
    pub async fn retire_old_values(&self, variable: &str) -> Result<(), Error> {
        sqlx::query(
            "UPDATE tokens SET revoked_at_ms = $1
             WHERE variable = $2 AND revoked_at_ms IS NULL
               AND id < (SELECT MAX(id) FROM tokens WHERE variable = $2)",
        )
        .bind(self.coordinator.now_ms().await?)
        .bind(variable.to_owned())
        .execute(self.coordinator.pool())
        .await?;
        Ok(())
    }
}

fn token((id, role, name, created_at_ms, revoked_at_ms): Row) -> Result<Token, Error> {
    Ok(Token {
        id,
        role: parse(role)?,
        name,
        created_at: rfc3339(created_at_ms),
        revoked_at: revoked_at_ms.map(rfc3339),
        secret: None,
    })
}

fn parse<T: DeserializeOwned>(text: String) -> Result<T, Error> {
    serde_json::from_value(Value::String(text)).map_err(Error::Stored)
}
