//! Pulls units and runs them in JVMs.

mod archive;
mod capture;
mod class_service;
mod command;
mod deadline;
mod floor;
mod gauge;
mod host;
mod jvm;
mod launcher;
mod pipe;
mod recorder;
mod relay;
mod replay;
mod seat;
mod wire;
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;

use furrow_protocol::{Job, Link, Shift, Trouble, Usage};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::floor::Floor;
use crate::launcher::Launcher;
use crate::relay::Relay;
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

impl From<&Error> for Trouble {
    fn from(error: &Error) -> Self {
        match error {
            Error::Start(_) => Self::Job(error.to_string()),
            Error::Host { .. } | Error::Coordinator(_) => Self::Host(error.to_string()),
        }
    }
}

/// Runs one job's units on this host. Its caches are under a home that other agents may share.
pub struct Agent {
    launcher: Arc<Launcher>,
    untrained: mpsc::UnboundedReceiver<usize>,
}

impl Agent {
    /// `job.workers` is how many this host may use. The job's classes come with the leases.
    pub fn new(home: &Path, job: Arc<Job>, suite_sizes: Vec<usize>) -> Result<Self, Error> {
        let (sender, untrained) = mpsc::unbounded_channel();
        let launcher = Launcher::new(home, job, suite_sizes, sender)
            .map_err(Error::host("write to furrow's home"))?;
        let launcher = Arc::new(launcher);
        Ok(Self {
            launcher,
            untrained,
        })
    }

    /// Works until the coordinator ends the shift, or until `leave` has come and the classes that
    /// were running are reported. Dropping the future kills every JVM.
    pub async fn serve(
        &mut self,
        link: Arc<impl Link>,
        shift: &Shift,
        leave: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let relay = Arc::new(Relay::default());
        let working = async {
            self.work(&relay, &shift.fork_numbers).await?;
            relay.close();
            std::future::pending().await
        };
        let leaving = async {
            leave.await;
            relay.leave();
            std::future::pending().await
        };
        tokio::select! {
            reported = relay.run(&*link, shift.heartbeat) => reported.map_err(Error::coordinator),
            failed = working => failed,
            never = leaving => never,
        }
    }

    async fn work(&mut self, relay: &Arc<Relay>, fork_numbers: &[usize]) -> Result<(), Error> {
        let floor = Arc::new(Floor::default());
        let (mut workers, mut trainer) = (JoinSet::new(), JoinSet::new());
        for &number in fork_numbers.iter().take(self.launcher.workers) {
            let worker = Worker::new(number, self.launcher.clone(), floor.clone());
            workers.spawn(worker.serve(relay.clone()));
        }
        // Archives are made one at a time beside the tests. Without one, JVMs only start slower.
        loop {
            tokio::select! {
                ended = workers.join_next() => match ended {
                    Some(ended) => ended.expect("a worker does not panic")?,
                    None => break,
                },
                Some(suite) = self.untrained.recv(), if trainer.is_empty() => {
                    let launcher = self.launcher.clone();
                    trainer.spawn(async move { launcher.train(suite).await });
                }
                Some(_) = trainer.join_next() => {}
            }
        }
        trainer.join_all().await;
        Ok(())
    }

    /// What the job's JVMs have cost so far.
    pub fn usage(&self) -> Usage {
        self.launcher.meter.usage()
    }
}
