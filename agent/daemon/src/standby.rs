//! A cell in which no test has run, with the last job's files and with JVMs that wait.

use std::sync::Arc;
use std::time::Duration;

use furrow_protocol::Briefing;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::cell::Cell;
use crate::channel::{Opening, ToHost};
use crate::service::Means;
use crate::shift::blocking;
use crate::tree::Tree;

/// On a busy farm the next shift comes sooner, and the work would be wasted.
const PAUSE: Duration = Duration::from_millis(100);

/// What the last shift worked on.
pub struct Precedent {
    pub briefing: Briefing,
    pub tree: Arc<Tree>,
    pub opening: Opening,
}

pub struct Standby {
    pub submitter: i64,
    pub project: String,
    /// Dropping it during the pause calls the work off.
    is_wanted: oneshot::Sender<()>,
    cell: JoinHandle<Option<Cell>>,
}

impl Standby {
    /// Sets it up in the background.
    pub fn begin(means: Arc<Means>, precedent: Precedent) -> Self {
        let (is_wanted, called_off) = oneshot::channel();
        Self {
            submitter: precedent.briefing.submitter,
            project: precedent.briefing.submission.job.project.clone(),
            is_wanted,
            cell: tokio::spawn(async move {
                timeout(PAUSE, called_off).await.err()?;
                set_up(&means, precedent).await
            }),
        }
    }

    /// Waits for files that are being copied, but not for JVMs.
    pub async fn into_cell(self) -> Option<Cell> {
        drop(self.is_wanted);
        self.cell.await.ok()?
    }

    pub async fn discard(self) {
        if let Some(cell) = self.into_cell().await {
            cell.close(true).await;
        }
    }
}

/// Outside a shift nothing can be fetched, so all the files must still be in the cache.
async fn set_up(means: &Means, precedent: Precedent) -> Option<Cell> {
    let Precedent {
        briefing,
        tree,
        opening,
    } = precedent;
    let (cache, contents) = (
        means.site.cache.clone(),
        tree.contents_beyond(&Tree::default()),
    );
    if !blocking(move || cache.missing(&contents)).await.is_empty() {
        return None;
    }
    let cell = means.open_cell(briefing.submitter, tree).await.ok()?;
    if let Ok(assignment) = cell.assignment(&briefing, &means.jdks, means.slots) {
        cell.send(&ToHost::StandBy(assignment, opening));
    }
    Some(cell)
}
