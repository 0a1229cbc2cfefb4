//! The command line's side of a farm.

mod admin;
mod dry_run;
mod error;
mod events;
mod follow;
mod jobs;
mod parcel;
mod receipt;
mod run;
mod settings;
mod table;
mod upload;

use std::path::PathBuf;
use std::time::Duration;

use furrow_client::{Client, Connection, Method, TOKEN_FILE_VARIABLE, TOKEN_VARIABLE};
use furrow_protocol::{JobStatus, Page};
use serde::de::DeserializeOwned;

pub use self::admin::{AgentsArguments, DrainArguments, TokenCommand, agents, drain, token};
pub use self::dry_run::print_parcel;
pub use self::error::Error;
pub use self::jobs::{
    CancelArguments, RerunArguments, StatusArguments, WaitArguments, cancel, print_id, rerun,
    status, wait,
};
pub use self::parcel::Parcel;
pub use self::run::FarmRun;
pub use self::settings::FarmSettings;
pub use self::table::show;

type Result<T> = std::result::Result<T, Error>;

/// The header that makes a request for a new job safe to repeat.
const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
/// A farm that has not answered yet may well be a mistyped address.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const DEFAULT_PATIENCE: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Farm {
    client: Client,
    /// How long a farm that has answered before may be away.
    patience: Duration,
}

/// What a run has taken out of its environment.
pub struct Access {
    farm: Option<Result<Farm>>,
    token_file: Option<PathBuf>,
}

impl Access {
    /// Keeps the tokens from Maven and from test JVMs.
    ///
    /// # Safety
    ///
    /// The process must have no other thread.
    #[allow(
        unsafe_code,
        reason = "children inherit the environment in many places"
    )]
    pub unsafe fn take(connection: &Connection) -> Self {
        let access = Self {
            farm: connection.address().map(|_| Farm::open(connection)),
            token_file: std::env::var_os(TOKEN_FILE_VARIABLE).map(PathBuf::from),
        };
        let of_servers = ["FURROW_ADMIN_TOKEN", "FURROW_AGENT_TOKEN"];
        for name in [TOKEN_VARIABLE, TOKEN_FILE_VARIABLE]
            .iter()
            .chain(&of_servers)
        {
            // SAFETY: No other thread reads the environment.
            unsafe { std::env::remove_var(name) };
        }
        access
    }
}

impl Farm {
    fn open(connection: &Connection) -> Result<Self> {
        Ok(Self {
            client: Client::new(connection)?,
            patience: FIRST_PATIENCE,
        })
    }

    /// For the calls that follow the first answer.
    fn patient(self, patience: Option<Duration>) -> Self {
        let patience = patience.unwrap_or(DEFAULT_PATIENCE);
        Self { patience, ..self }
    }

    /// For a call that somebody is waiting for, and that is allowed to fail.
    fn hasty(&self, patience: Duration) -> Self {
        let client = self.client.clone();
        let patience = patience.min(self.patience);
        Self { client, patience }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let request = || self.client.request(Method::GET, path).query(query);
        Ok(self.client.json(self.patience, request).await?)
    }

    /// The first `limit` items of a list.
    async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        limit: usize,
    ) -> Result<Vec<T>> {
        let mut page: Page<T> = self.get(path, query).await?;
        let mut items = std::mem::take(&mut page.items);
        while let Some(cursor) = page.next.filter(|_| items.len() < limit) {
            page = self
                .get(path, &[query, &[("cursor", &cursor)]].concat())
                .await?;
            items.append(&mut page.items);
        }
        items.truncate(limit);
        Ok(items)
    }

    async fn status(&self, job: i64) -> Result<JobStatus> {
        self.get(&format!("/jobs/{job}"), &[]).await
    }

    async fn cancel(&self, job: i64) -> Result<JobStatus> {
        let path = format!("/jobs/{job}/cancel");
        let request = || self.client.request(Method::POST, &path);
        Ok(self.client.json(self.patience, request).await?)
    }
}

fn random_word() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    hex::encode(bytes)
}
