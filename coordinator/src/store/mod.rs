//! The scheduler's SQL. It keeps to what SQLite and Postgres have in common: each schema has a view
//! `clock`, and `json_each` passes many rows to one statement.

mod agents;
mod events;
mod history;
mod jobs;
mod partitions;
mod queue;
mod records;
mod retention;

use std::borrow::Cow;
use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::postgres::PgListener;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{
    Any, AnyConnection, AnyPool, ConnectOptions, Connection, Encode, Executor, Type, query,
    query_scalar,
};

pub use self::queue::Provenance;
use crate::{POLL, Result};

/// Writers of other processes are waited for.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL;";
/// A replica that freezes must not keep a job locked. No query here repays being compiled.
const POSTGRES_SETTINGS: [&str; 2] = [
    "SET idle_in_transaction_session_timeout = '5s'",
    "SET jit = off",
];
const POSTGRES_CONNECTIONS: u32 = 16;
const CONNECTION_PATIENCE: Duration = Duration::from_secs(5);
const CHANNEL: &str = "furrow";

type Opened = Result<Store, Box<dyn std::error::Error + Send + Sync>>;

/// When SQLite waits for the disk. Either way, a crash of furrow loses nothing.
pub enum Flush {
    EachCommit,
    /// A crash of the machine may lose the last commits, but not the database.
    Lazily,
}

#[derive(Clone)]
pub struct Store {
    pub pool: AnyPool,
    postgres_url: Option<String>,
}

impl Store {
    pub async fn connect(url: &str) -> Opened {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Self::postgres(url).await,
            Some(("sqlite", _)) => {
                let options = SqliteConnectOptions::from_str(url)?;
                Self::sqlite(options.get_filename(), Flush::EachCommit).await
            }
            _ => Err("its URL must start with postgres:// or sqlite:".into()),
        }
    }

    pub async fn sqlite(path: &Path, flush: Flush) -> Opened {
        let path = &std::path::absolute(path)?;
        std::fs::create_dir_all(path.with_file_name(""))?;
        // sqlx does not keep two processes from migrating SQLite at once.
        let lock = File::create(path.with_extension("lock"))?;
        lock.lock()?;
        // It holds what tests print. Closing an existing one would drop this process's locks on it.
        if !path.exists() {
            (OpenOptions::new().append(true).create(true).mode(0o600)).open(path)?;
        }

        sqlx::any::install_default_drivers();
        let url = SqliteConnectOptions::new().filename(path).to_url_lossy();
        let flush = match flush {
            Flush::EachCommit => "PRAGMA synchronous = FULL;",
            Flush::Lazily => "PRAGMA synchronous = NORMAL;",
        };
        let pool = pool_with([SQLITE_SETTINGS, flush])
            .max_connections(1)
            .acquire_timeout(Duration::from_secs(120))
            .connect_with(AnyConnectOptions::from_url(&url)?)
            .await?;
        sqlx::migrate!("../migrations/sqlite").run(&pool).await?;
        let postgres_url = None;
        Ok(Self { pool, postgres_url })
    }

    async fn postgres(url: &str) -> Opened {
        sqlx::any::install_default_drivers();
        // Unlike a pool, one connection says why it fails. An advisory lock keeps replicas in turn.
        let mut first = AnyConnection::connect(url).await?;
        let migrator = sqlx::migrate!("../migrations/postgres");
        migrator.run_direct(None, &mut first, false).await?;
        first.close().await?;
        let pool = pool_with(POSTGRES_SETTINGS)
            .max_connections(POSTGRES_CONNECTIONS)
            .acquire_timeout(CONNECTION_PATIENCE)
            .connect(url)
            .await?;
        let postgres_url = Some(url.to_owned());
        Ok(Self { pool, postgres_url })
    }

    pub async fn now_ms(&self) -> Result<i64> {
        let now = query_scalar("SELECT now_ms FROM clock");
        Ok(now.fetch_one(&self.pool).await?)
    }

    /// Hears which jobs other replicas change. It is only a hint, and SQLite gives none.
    pub async fn listen(&self, changed: impl Fn(i64)) {
        while let Some(url) = &self.postgres_url {
            if let Ok(mut listener) = PgListener::connect(url).await
                && listener.listen(CHANNEL).await.is_ok()
            {
                while let Ok(notification) = listener.recv().await {
                    notification
                        .payload()
                        .parse()
                        .into_iter()
                        .for_each(&changed);
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn announce(&self, job: i64, connection: &mut AnyConnection) -> Result<()> {
        if self.postgres_url.is_some() {
            let notify = query("SELECT 1 FROM pg_notify($1, $2)").bind(CHANNEL);
            notify.bind(job.to_string()).execute(connection).await?;
        }
        Ok(())
    }
}

fn pool_with(settings: [&'static str; 2]) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            Box::pin(async move {
                for setting in settings {
                    connection.execute(setting).await?;
                }
                Ok(())
            })
        })
}

/// Runs a statement that takes a key as `$1` and rows as `$2`, unless there are none.
async fn with_rows<'q>(
    sql: &'static str,
    key: impl Encode<'q, Any> + Type<Any> + 'q,
    rows: &[impl Serialize],
    connection: &mut AnyConnection,
) -> Result<()> {
    if !rows.is_empty() {
        let rows = json(rows)?;
        query(sql).bind(key).bind(rows).execute(connection).await?;
    }
    Ok(())
}

fn json(value: &(impl Serialize + ?Sized)) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_str(text)?)
}

/// The name that a variant has in JSON.
pub fn word(variant: impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => word,
        _ => unreachable!("it is a variant without fields"),
    }
}

fn parse_word<T: DeserializeOwned>(word: String) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}

/// Postgres takes no NUL in text.
fn storable(text: &str, max_bytes: usize) -> Cow<'_, str> {
    let text = &text[..text.floor_char_boundary(max_bytes)];
    match text.contains('\0') {
        true => text.replace('\0', "\u{fffd}").into(),
        false => text.into(),
    }
}

fn bigint(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
