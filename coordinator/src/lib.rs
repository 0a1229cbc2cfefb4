//! Plans jobs, hands out units, decides verdicts and keeps history.

mod active;
mod inquiry;
mod plan;
mod search;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use furrow_protocol::{Event, Job, Suite};
use tokio::sync::mpsc;

pub use crate::active::ActiveJob;
use crate::plan::Plan;
use crate::store::Store;

/// A slow reader of events holds the job back, instead of letting results pile up in memory.
const EVENT_BACKLOG: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the history in {}: {cause}", path.display())]
    Open {
        path: PathBuf,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("a queued unit cannot be read: {0}")]
    Unit(#[from] serde_json::Error),
}

pub struct Coordinator {
    store: Store,
}

impl Coordinator {
    /// Works on the SQLite database under `home`, which other processes may be using too.
    pub async fn local(home: &Path) -> Result<Self, Error> {
        let path = home.join("furrow.db");
        let store = Store::sqlite(&path).await;
        let store = store.map_err(|cause| Error::Open { path, cause })?;
        Ok(Self { store })
    }

    /// Queues the job's classes. The events end when the last handle on the job is dropped.
    pub async fn submit(&self, job: Arc<Job>) -> Result<(ActiveJob, mpsc::Receiver<Event>), Error> {
        let plan = Plan::new(&job, &self.store.history(&job.project).await?);
        let id = self.store.enqueue(&job.project, &plan.order).await?;
        let (events, receiver) = mpsc::channel(EVENT_BACKLOG);
        let estimates = plan.estimates();
        let sent = events.try_send(Event::Planned { estimates });
        sent.expect("the channel is new");
        Ok((
            ActiveJob::new(id, job, plan, self.store.clone(), events),
            receiver,
        ))
    }

    /// Leaves only the classes that failed when they last ran, and the suites that have any.
    pub async fn retain_failed(&self, project: &str, suites: &mut Vec<Suite>) -> Result<(), Error> {
        let history = self.store.history(project).await?;
        for suite in suites.iter_mut() {
            let mut classes = std::mem::take(&mut suite.classes);
            classes.retain(|class| history.of(suite, &class.name).failed);
            suite.classes = classes;
        }
        suites.retain(|suite| !suite.classes.is_empty());
        Ok(())
    }
}
