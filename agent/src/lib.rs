//! Pulls units and runs them in JVMs.

mod capture;
mod class_service;
mod deadline;
mod floor;
mod host;
mod jvm;
mod launcher;
mod pipe;
mod recorder;
mod seat;
mod wire;
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;

use furrow_protocol::{Job, Usage, WorkSource};
use tokio::task::JoinSet;

use crate::floor::Floor;
use crate::launcher::Launcher;
use crate::worker::Worker;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The JDK or the flags are at fault, so no class could run.
    #[error("the test JVM did not start: {0}")]
    Start(String),
    #[error("cannot {action}: {cause}")]
    Host {
        action: &'static str,
        cause: io::Error,
    },
    #[error(transparent)]
    Coordinator(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    fn host(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Host { action, cause }
    }

    fn coordinator(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Coordinator(Box::new(cause))
    }
}

/// Runs one job's units on this host. Its caches are under a home that other agents may share.
pub struct Agent {
    launcher: Arc<Launcher>,
}

impl Agent {
    pub fn new(home: &Path, job: Arc<Job>) -> Result<Self, Error> {
        let launcher = Launcher::new(home, job).map_err(Error::host("write to furrow's home"))?;
        let launcher = Arc::new(launcher);
        Ok(Self { launcher })
    }

    /// Works until the job has nothing left. Dropping the future kills every JVM.
    pub async fn serve(&self, source: Arc<impl WorkSource>) -> Result<(), Error> {
        let floor = Arc::new(Floor::default());
        let mut workers = JoinSet::new();
        for number in 1..=self.launcher.workers {
            let worker = Worker::new(number, self.launcher.clone(), floor.clone());
            workers.spawn(worker.serve(source.clone()));
        }
        while let Some(ended) = workers.join_next().await {
            ended.expect("a worker does not panic")?;
        }
        Ok(())
    }

    /// What the job's JVMs have cost so far.
    pub fn usage(&self) -> Usage {
        self.launcher.meter.usage()
    }
}
