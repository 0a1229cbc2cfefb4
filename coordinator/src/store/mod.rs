//! All of the coordinator's SQL. It keeps to what SQLite and Postgres have in common.

mod history;
mod queue;

use std::error::Error;
use std::fs::File;
use std::path::Path;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, ConnectOptions, Executor};

pub use history::Lesson;
pub use queue::Unit;

/// A crash of the machine may lose the last results, but not the database. A crash of furrow loses
/// nothing. Writers of other runs are waited for.
const SQLITE_SETTINGS: &str =
    "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;";

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
}

impl Store {
    pub async fn sqlite(path: &Path) -> Result<Self, Box<dyn Error + Send + Sync>> {
        std::fs::create_dir_all(path.with_file_name(""))?;
        // sqlx does not keep two processes from migrating SQLite at once.
        let lock = File::create(path.with_extension("lock"))?;
        lock.lock()?;

        sqlx::any::install_default_drivers();
        let url = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .to_url_lossy();
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async { connection.execute(SQLITE_SETTINGS).await.map(drop) })
            })
            .connect_with(AnyConnectOptions::from_url(&url)?)
            .await?;
        sqlx::migrate!("../migrations/sqlite").run(&pool).await?;
        Ok(Self { pool })
    }
}
