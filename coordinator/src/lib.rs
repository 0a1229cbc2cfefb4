//! Plans jobs, hands out units, decides verdicts and keeps history.
//!
//! All that lasts is in the database, so any number of coordinators can share one.

mod agents;
mod backlog;
mod constraints;
mod desk;
mod dispatch;
mod events;
mod fleet;
mod inquiry;
mod intake;
mod jobs;
mod layout;
mod local;
mod metrics;
mod plan;
mod progress;
mod roster;
mod round;
mod search;
mod secrets;
mod store;
mod supervisor;
mod troubles;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use furrow_protocol::PROTOCOL_VERSION;
use prometheus::Registry;
use sqlx::AnyPool;
use tokio::sync::broadcast;

pub use crate::agents::Badge;
use crate::desk::Desks;
use crate::dispatch::Lobby;
pub use crate::intake::{Origin, Submitted};
pub use crate::jobs::{JobFilter, Paging, TestQuery};
pub use crate::local::LocalRun;
use crate::metrics::Metrics;
pub use crate::plan::{History, Past};
pub use crate::round::preview;
use crate::store::{Flush, Store};

/// How long a hint may stay lost: whoever waits for one also looks this often.
const POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// An agent that is silent for this long loses its leases.
    pub lease: Duration,
    /// A job that has gone this long without an agent, and that none matches, ends as an error.
    pub unmatched_limit: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(10),
            unmatched_limit: Duration::from_secs(30 * 60),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {what}: {cause}")]
    Open {
        what: String,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    /// Trying again may help.
    #[error("{0}")]
    Busy(String),
    #[error("a stored job cannot be read: {0}")]
    Stored(#[from] serde_json::Error),
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Conflict(String),
    #[error(
        "the agent speaks protocol version {agent}, and this coordinator version {PROTOCOL_VERSION}: run the same release of furrow on both"
    )]
    Protocol { agent: u32 },
}

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Coordinator {
    store: Store,
    settings: Settings,
    metrics: Arc<Metrics>,
    desks: Arc<Desks>,
    lobby: Arc<Lobby>,
    /// The ids of jobs that have new events.
    news: broadcast::Sender<i64>,
}

impl Coordinator {
    /// Works on the SQLite database under `home`, which other processes may be using too.
    pub async fn local(home: &Path, settings: Settings) -> Result<Self> {
        Self::in_home(home, Flush::EachCommit, settings).await
    }

    /// As [`Self::local`], for runs in this process. Those would not outlast a power cut, so their
    /// last results need not.
    pub async fn unflushed(home: &Path, settings: Settings) -> Result<Self> {
        Self::in_home(home, Flush::Lazily, settings).await
    }

    async fn in_home(home: &Path, flush: Flush, settings: Settings) -> Result<Self> {
        let path = home.join("furrow.db");
        let store = Store::sqlite(&path, flush)
            .await
            .map_err(|cause| Error::Open {
                what: format!("the history in {}", path.display()),
                cause,
            })?;
        Ok(Self::new(store, settings))
    }

    /// Takes a `postgres://` or `sqlite:` URL, and brings the schema up to date.
    pub async fn connect(url: &str, settings: Settings) -> Result<Self> {
        let store = Store::connect(url).await.map_err(|cause| Error::Open {
            what: "the database".to_owned(),
            cause,
        })?;
        Ok(Self::new(store, settings))
    }

    fn new(store: Store, settings: Settings) -> Self {
        Self {
            store,
            settings,
            metrics: Arc::new(Metrics::new()),
            desks: Arc::default(),
            lobby: Arc::default(),
            news: broadcast::Sender::new(1024),
        }
    }

    /// For the tables of tokens and files. On SQLite it has one connection.
    pub fn pool(&self) -> &AnyPool {
        &self.store.pool
    }

    /// The database's clock, in milliseconds since 1970.
    pub async fn now_ms(&self) -> Result<i64> {
        self.store.now_ms().await
    }

    pub fn registry(&self) -> &Registry {
        &self.metrics.registry
    }
}

pub fn rfc3339(ms: i64) -> String {
    humantime::format_rfc3339_millis(time_of(ms)).to_string()
}

fn time_of(ms: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(ms.max(0) as u64)
}

/// Leaves room for sums.
fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(1 << 50) as i64
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(1 << 45) as i64
}
