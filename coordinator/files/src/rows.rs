//! All the SQL about files, for both databases.
//!
//! Sets of digests are spelled out in the statement, in order: they are only hexadecimal digits,
//! thousands of parameters would be slow, and writers that lock rows in one order cannot deadlock.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use furrow_coordinator::Coordinator;
use furrow_protocol::Digest;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyPool, AssertSqlSafe, Row, Transaction};

use crate::listing::{Extent, Listing};
use crate::{GRACE, Result};

/// These keep each removal brief, since SQLite does nothing else meanwhile.
const LISTINGS_A_STEP: u64 = 100;
const FILES_A_STEP: u64 = 5000;

#[derive(Clone)]
pub struct Rows {
    coordinator: Coordinator,
}

/// Whom an upload is granted to.
pub struct Holder {
    name: String,
    /// The grant goes when this job does.
    job: Option<i64>,
}

/// Where a file or a listing is.
#[derive(Clone)]
pub struct Piece {
    pub digest: Digest,
    pub size: u64,
    /// A listing has none, since it is in the database.
    pub object: Option<String>,
    start: u64,
}

impl Holder {
    pub fn token(token: i64) -> Self {
        let name = format!("token {token}");
        Self { name, job: None }
    }

    pub fn agent(agent: i64, job: i64) -> Self {
        Self {
            name: format!("agent {agent} on job {job}"),
            job: Some(job),
        }
    }
}

impl Piece {
    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    /// From a digest, a size, an object and a start. A file that was forgotten has only the first.
    fn read(row: &AnyRow) -> sqlx::Result<Option<Self>> {
        let Some(size) = row.try_get::<Option<i64>, _>(1)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            digest: digest_in(row)?,
            size: size as u64,
            object: row.try_get(2)?,
            start: number_in(row, 3)?,
        }))
    }
}

impl Rows {
    pub fn new(coordinator: Coordinator) -> Self {
        Self { coordinator }
    }

    fn pool(&self) -> &AnyPool {
        self.coordinator.pool()
    }

    pub async fn ms_ago(&self, age: Duration) -> Result<i64> {
        Ok(self.coordinator.now_ms().await? - age.as_millis() as i64)
    }

    pub async fn farm_name(&self) -> Result<Option<String>> {
        let name = sqlx::query_scalar("SELECT name FROM file_store");
        Ok(name.fetch_optional(self.pool()).await?)
    }

    /// Gives the name that stands, which is another if a replica came first.
    pub async fn name_farm(&self, name: &str) -> Result<String> {
        sqlx::query("INSERT INTO file_store (id, name) VALUES (1, $1) ON CONFLICT DO NOTHING")
            .bind(name)
            .execute(self.pool())
            .await?;
        Ok(self.farm_name().await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Renews the marks that are getting old. Most calls therefore write nothing.
    async fn mark_used(&self, table: &str, which: &str) -> Result<()> {
        let now = self.coordinator.now_ms().await?;
        statement(format!(
            "UPDATE {table} SET used_at = $1 WHERE used_at < $2 AND digest IN ({which})"
        ))
        .bind(now)
        .bind(now - (GRACE / 2).as_millis() as i64)
        .execute(self.pool())
        .await?;
        Ok(())
    }

    /// The sizes of those that the holder has uploaded.
    pub async fn use_files(
        &self,
        holder: &Holder,
        digests: &BTreeSet<Digest>,
    ) -> Result<HashMap<Digest, u64>> {
        let Some(set) = spell(digests) else {
            return Ok(HashMap::new());
        };
        self.mark_used("files", &set).await?;
        let query = statement(format!(
            "SELECT f.digest, f.size FROM file_grants g JOIN files f ON f.digest = g.digest
             WHERE g.holder = $1 AND g.digest IN ({set})"
        ));
        self.by_digest(query.bind(&holder.name), |row| number_in(row, 1))
            .await
    }

    /// The extents of those that the token has uploaded.
    pub async fn use_listings(
        &self,
        token: i64,
        digests: &BTreeSet<Digest>,
    ) -> Result<HashMap<Digest, Extent>> {
        let Some(set) = spell(digests) else {
            return Ok(HashMap::new());
        };
        self.mark_used("listings", &set).await?;
        let query = statement(format!(
            "SELECT l.digest, l.entries, l.file_bytes
             FROM listing_grants g JOIN listings l ON l.digest = g.listing
             WHERE g.token_id = $1 AND g.listing IN ({set})"
        ));
        self.by_digest(query.bind(token), |row| {
            Ok(Extent {
                entries: number_in(row, 1)? as usize,
                file_bytes: number_in(row, 2)?,
            })
        })
        .await
    }

    pub async fn use_listings_of_jobs(&self) -> Result<()> {
        self.mark_used("listings", "SELECT listing FROM job_listings")
            .await
    }

    /// A file that is there already stays where it is. Says whether any is now in the new object.
    pub async fn add_files(
        &self,
        holder: &Holder,
        object: &str,
        places: &BTreeMap<Digest, Range<u64>>,
    ) -> Result<(Transaction<'static, Any>, bool)> {
        let now = self.coordinator.now_ms().await?;
        let files = commas(places, |(digest, Range { start, end })| {
            format!("('{digest}', $1, {start}, {}, {now})", end - start)
        });
        let job = holder.job.map_or("NULL".to_owned(), |it| it.to_string());
        let grants = commas(places.keys(), |digest| format!("('{digest}', $1, {job})"));
        let mut transaction = self.pool().begin().await?;
        statement(format!(
            "INSERT INTO files (digest, object, start, size, used_at) VALUES {files}
             ON CONFLICT (digest) DO UPDATE SET used_at = excluded.used_at"
        ))
        .bind(object)
        .execute(&mut *transaction)
        .await?;
        statement(format!(
            "INSERT INTO file_grants (digest, holder, job_id) VALUES {grants} ON CONFLICT DO NOTHING"
        ))
        .bind(&holder.name)
        .execute(&mut *transaction)
        .await?;
        let user = sqlx::query("SELECT digest FROM files WHERE object = $1 LIMIT 1")
            .bind(object)
            .fetch_optional(&mut *transaction)
            .await?;
        Ok((transaction, user.is_some()))
    }

    pub async fn add_listing(&self, token: i64, listing: &Listing) -> Result<()> {
        let (now, digest) = (self.coordinator.now_ms().await?, listing.digest.to_string());
        let mut transaction = self.pool().begin().await?;
        sqlx::query(
            "INSERT INTO listings (digest, size, entries, file_bytes, used_at, body)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (digest) DO UPDATE SET used_at = excluded.used_at",
        )
        .bind(&digest)
        .bind(listing.body.len() as i64)
        .bind(listing.extent.entries as i64)
        .bind(listing.extent.file_bytes as i64)
        .bind(now)
        .bind(&listing.body)
        .execute(&mut *transaction)
        .await?;
        if !listing.files.is_empty() {
            let files = commas(listing.files.keys(), |file| format!("($1, '{file}')"));
            statement(format!(
                "INSERT INTO listing_files (listing, digest) VALUES {files} ON CONFLICT DO NOTHING"
            ))
            .bind(&digest)
            .execute(&mut *transaction)
            .await?;
        }
        sqlx::query(
            "INSERT INTO listing_grants (listing, token_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        )
        .bind(&digest)
        .bind(token)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    /// Those that are listings or files of the job. A file that was forgotten has no piece.
    pub async fn inputs(
        &self,
        job: i64,
        digests: &BTreeSet<Digest>,
    ) -> Result<HashMap<Digest, Option<Piece>>> {
        let Some(set) = spell(digests) else {
            return Ok(HashMap::new());
        };
        let query = statement(format!(
            "SELECT n.digest, f.size, f.object, f.start
             FROM listing_files n
             JOIN job_listings j ON j.listing = n.listing
             LEFT JOIN files f ON f.digest = n.digest
             WHERE j.job_id = $1 AND n.digest IN ({set})
             UNION
             SELECT l.digest, l.size, NULL, 0
             FROM listings l JOIN job_listings j ON j.listing = l.digest
             WHERE j.job_id = $1 AND l.digest IN ({set})"
        ));
        self.by_digest(query.bind(job), Piece::read).await
    }

    /// The job's files that have not been forgotten, in the order that they are stored.
    pub async fn all_inputs(&self, job: i64) -> Result<Vec<Piece>> {
        let rows = sqlx::query(
            "SELECT DISTINCT f.digest, f.size, f.object, f.start
             FROM job_listings j
             JOIN listing_files n ON n.listing = j.listing
             JOIN files f ON f.digest = n.digest
             WHERE j.job_id = $1 ORDER BY f.object, f.start",
        );
        let rows = rows.bind(job).fetch_all(self.pool()).await?;
        let pieces = rows.iter().filter_map(|it| Piece::read(it).transpose());
        Ok(pieces.collect::<sqlx::Result<_>>()?)
    }

    /// Nothing if it is no output of the job, and no piece if it was forgotten.
    pub async fn output(&self, job: i64, digest: Digest) -> Result<Option<Option<Piece>>> {
        let query = sqlx::query(
            "SELECT o.digest, f.size, f.object, f.start
             FROM job_outputs o LEFT JOIN files f ON f.digest = o.digest
             WHERE o.job_id = $1 AND o.digest = $2 LIMIT 1",
        );
        let query = query.bind(job).bind(digest.to_string());
        Ok(self.by_digest(query, Piece::read).await?.remove(&digest))
    }

    pub async fn listing_bodies(
        &self,
        digests: &BTreeSet<Digest>,
    ) -> Result<HashMap<Digest, Bytes>> {
        let Some(set) = spell(digests) else {
            return Ok(HashMap::new());
        };
        let sql = format!("SELECT digest, body FROM listings WHERE digest IN ({set})");
        let body = |row: &AnyRow| row.try_get::<String, _>(1).map(Bytes::from);
        self.by_digest(statement(sql), body).await
    }

    /// The object's files, and the listings that name them, then count as missing for everybody.
    pub async fn forget(&self, object: &str) -> Result<()> {
        let mut transaction = self.pool().begin().await?;
        for sql in [
            "DELETE FROM listing_grants WHERE listing IN (
                 SELECT n.listing FROM files f JOIN listing_files n ON n.digest = f.digest
                 WHERE f.object = $1)",
            "DELETE FROM files WHERE object = $1",
        ] {
            let query = sqlx::query(sql).bind(object);
            query.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// A listing may have been granted just as one of its files was forgotten.
    pub async fn revoke_incomplete_listings(&self, job: i64) -> Result<()> {
        let query = sqlx::query(
            "DELETE FROM listing_grants WHERE listing IN (
                 SELECT j.listing FROM job_listings j JOIN listing_files n ON n.listing = j.listing
                 WHERE j.job_id = $1
                 AND NOT EXISTS (SELECT 1 FROM files f WHERE f.digest = n.digest))",
        );
        query.bind(job).execute(self.pool()).await?;
        Ok(())
    }

    pub async fn remove_unused_listings(&self, cutoff: i64) -> Result<u64> {
        let unused = "NOT EXISTS (SELECT 1 FROM job_listings j WHERE j.listing = it.digest)";
        self.remove("listings", unused, cutoff, LISTINGS_A_STEP)
            .await
    }

    pub async fn remove_unused_files(&self, cutoff: i64) -> Result<u64> {
        let unused = "NOT EXISTS (SELECT 1 FROM listing_files n WHERE n.digest = it.digest)
            AND NOT EXISTS (SELECT 1 FROM job_outputs o WHERE o.digest = it.digest)";
        self.remove("files", unused, cutoff, FILES_A_STEP).await
    }

    /// Goes through the table once, `step` rows at a time.
    async fn remove(&self, table: &str, unused: &str, cutoff: i64, step: u64) -> Result<u64> {
        let (mut after, mut removed) = (String::new(), 0);
        loop {
            let last = statement(format!(
                "SELECT digest FROM (
                     SELECT digest FROM {table} WHERE digest > $1 ORDER BY digest LIMIT {step}
                 ) step ORDER BY digest DESC LIMIT 1"
            ));
            let Some(last) = last.bind(&after).fetch_optional(self.pool()).await? else {
                return Ok(removed);
            };
            let last: String = last.try_get(0)?;
            // Postgres checks `used_at` again if the row is marked while this waits for it.
            let removal = statement(format!(
                "DELETE FROM {table} AS it
                 WHERE digest > $1 AND digest <= $2 AND used_at < $3 AND {unused}"
            ));
            let removal = removal.bind(after).bind(&last).bind(cutoff);
            removed += removal.execute(self.pool()).await?.rows_affected();
            after = last;
        }
    }

    /// Those of these objects, of which there is at least one, that no file is in.
    pub async fn without_files(&self, mut objects: BTreeSet<String>) -> Result<BTreeSet<String>> {
        // The names come from the store, so they are not spelled out.
        let set = commas(1..=objects.len(), |number| format!("${number}"));
        let sql = format!("SELECT DISTINCT object FROM files WHERE object IN ({set})");
        let query = objects.iter().fold(statement(sql), Query::bind);
        for row in query.fetch_all(self.pool()).await? {
            objects.remove(&row.try_get::<String, _>(0)?);
        }
        Ok(objects)
    }

    /// For a query whose first column is a digest.
    async fn by_digest<T>(
        &self,
        query: Query<'_, Any, AnyArguments>,
        read: impl Fn(&AnyRow) -> sqlx::Result<T>,
    ) -> Result<HashMap<Digest, T>> {
        let rows = query.fetch_all(self.pool()).await?;
        let pairs = rows.iter().map(|row| Ok((digest_in(row)?, read(row)?)));
        pairs.collect()
    }
}

/// It is used once, so it is kept out of the connection's cache.
fn statement(sql: String) -> Query<'static, Any, AnyArguments> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false)
}

/// Postgres has no way to spell an empty set.
fn spell(digests: &BTreeSet<Digest>) -> Option<String> {
    (!digests.is_empty()).then(|| commas(digests, |digest| format!("'{digest}'")))
}

fn commas<T>(items: impl IntoIterator<Item = T>, spell: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(spell)).join(",")
}

fn digest_in(row: &AnyRow) -> sqlx::Result<Digest> {
    let digest = row.try_get::<String, _>(0)?.parse::<Digest>();
    digest.map_err(|it| sqlx::Error::Decode(it.into()))
}

fn number_in(row: &AnyRow, column: usize) -> sqlx::Result<u64> {
    Ok(row.try_get::<i64, _>(column)? as u64)
}
