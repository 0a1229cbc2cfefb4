//! Who holds which role.
//!
//! Each replica keeps a copy of the live tokens and rereads it twice a second. So a request with a
//! good token costs the database nothing, and any number of bad ones cost it 20 queries a second.

pub mod seed;
mod store;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use furrow_coordinator::Coordinator;
use furrow_protocol::{Digest, Role, Token};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::extract::Caller;
use crate::problem::Problem;
use store::{Store, Version};

const USUAL_PAUSE: Duration = Duration::from_millis(450);
const LEAST_PAUSE: Duration = Duration::from_millis(50);
/// An older copy lets nobody in, since the token may have been revoked meanwhile.
const MAX_AGE: Duration = Duration::from_millis(1500);
/// How long a request waits for a new copy.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Tokens {
    store: Store,
    copy: watch::Sender<LocalCopy>,
    wanted: Notify,
}

#[derive(Default)]
struct LocalCopy {
    /// By the hash of the secret.
    live: Arc<HashMap<Digest, Caller>>,
    /// When the last reading that succeeded began.
    read_at: Option<Instant>,
    /// When the last reading began, whatever came of it.
    tried_at: Option<Instant>,
}

impl Tokens {
    pub fn new(coordinator: Coordinator) -> Self {
        Self {
            store: Store::new(coordinator),
            copy: watch::Sender::default(),
            wanted: Notify::new(),
        }
    }

    /// Never returns. Without it, no token is accepted.
    pub async fn follow_database(&self) {
        let mut version = None;
        let mut was_failing = false;
        loop {
            let began = Instant::now();
            let reading = self.read_changes(&mut version).await;
            if let (Err(error), false) = (&reading, was_failing) {
                tracing::warn!(%error, "cannot read the tokens, so requests get 503");
            }
            was_failing = reading.is_err();
            self.copy.send_modify(|copy| {
                copy.tried_at = Some(began);
                if let Ok(changed) = reading {
                    copy.read_at = Some(began);
                    if let Some(live) = changed {
                        copy.live = Arc::new(live);
                    }
                }
            });
            sleep(LEAST_PAUSE).await;
            timeout(USUAL_PAUSE, self.wanted.notified()).await.ok();
        }
    }

    async fn read_changes(
        &self,
        known: &mut Option<Version>,
    ) -> Result<Option<HashMap<Digest, Caller>>, store::Error> {
        let version = Some(self.store.version().await?);
        if version == *known {
            return Ok(None);
        }
        let live = self.store.live().await?;
        *known = version;
        Ok(Some(live))
    }

    /// Waits until the copy holds all that was committed before this call.
    pub async fn catch_up(&self) -> Result<(), Problem> {
        let now = Some(Instant::now());
        self.wanted.notify_one();
        let mut copies = self.copy.subscribe();
        match timeout(PATIENCE, copies.wait_for(|it| it.tried_at >= now)).await {
            Ok(Ok(copy)) if copy.read_at >= now => Ok(()),
            _ => Err(Problem::unavailable("the database does not answer")),
        }
    }

    /// Gives `None` only if the database has said so since the call.
    pub async fn authenticate(&self, secret: &[u8]) -> Result<Option<Caller>, Problem> {
        let hash = Digest::of(secret);
        let known = {
            let copy = self.copy.borrow();
            let is_fresh = copy.read_at.is_some_and(|it| it.elapsed() < MAX_AGE);
            copy.live.get(&hash).copied().filter(|_| is_fresh)
        };
        if known.is_some() {
            return Ok(known);
        }
        // Another replica may have made the token a moment ago.
        self.catch_up().await?;
        Ok(self.copy.borrow().live.get(&hash).copied())
    }

    /// Resolves once the token is no longer live.
    pub fn revocation(&self, token: i64) -> impl Future<Output = ()> + Send + use<> {
        let mut copies = self.copy.subscribe();
        async move {
            let mut checked = Arc::default();
            let is_gone = |copy: &LocalCopy| {
                let is_new = !Arc::ptr_eq(&checked, &copy.live);
                checked = copy.live.clone();
                is_new && !copy.live.values().any(|it| it.token == token)
            };
            copies.wait_for(is_gone).await.ok();
        }
    }

    pub async fn create(&self, role: Role, name: &str) -> Result<Token, Problem> {
        let secret = new_secret();
        let mut token = self.store.add(&secret, role, name, "").await?;
        token.secret = Some(secret);
        Ok(token)
    }

    pub async fn list(&self) -> Result<Vec<Token>, Problem> {
        Ok(self.store.list().await?)
    }

    /// Returns once this replica refuses the token.
    pub async fn revoke(&self, token: i64) -> Result<(), Problem> {
        self.store.revoke(token).await?;
        self.catch_up().await
    }
}

/// The prefix lets people and secret scanners tell what it is.
fn new_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    format!("furrow_{}", hex::encode(bytes))
}
