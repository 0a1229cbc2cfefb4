//! Pulls units and runs them in JVMs.

mod archive;
mod capture;
mod class_service;
mod command;
mod deadline;
mod floor;
mod gauge;
mod home;
mod host;
mod jvm;
mod launcher;
mod leads;
mod locks;
mod pipe;
mod recorder;
mod relay;
mod replay;
mod seat;
mod standby;
mod surveyor;
mod trainer;
mod wire;
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;

use furrow_protocol::{HEARTBEATS_PER_LEASE, Job, Link, Shift, Trouble, Usage};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::floor::Floor;
pub use crate::home::{ARCHIVES, Home, Keeper, REWRITTEN};
pub use crate::host::parse_size;
use crate::launcher::{Kind, Launcher};
use crate::leads::Leads;
pub use crate::locks::MAX_LOCK_NAME_BYTES;
use crate::relay::{Pace, Relay};
use crate::seat::Seat;
pub use crate::standby::Standby;
use crate::surveyor::Surveyor;
use crate::trainer::train;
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
    standby: Option<Standby>,
    /// Only on a farm can a shift expire, and other agents take its place.
    is_on_farm: bool,
}

impl Agent {
    /// `job.workers` is how many this host may use. The job's classes come with the leases.
    pub fn new(home: &Path, job: Arc<Job>, suite_sizes: Vec<usize>) -> Result<Self, Error> {
        Self::with_home(Home::writable(home), job, suite_sizes, None)
    }

    /// An agent whose tests could tamper with an archive, and which so makes none beside them. It
    /// uses the standby's JVMs if it can.
    pub fn confined(
        home: Home,
        job: Arc<Job>,
        suite_sizes: Vec<usize>,
        standby: Option<Standby>,
    ) -> Result<Self, Error> {
        let mut agent = Self::with_home(home, job, suite_sizes, standby)?;
        agent.untrained.close();
        agent.is_on_farm = true;
        Ok(agent)
    }

    fn with_home(
        home: Home,
        job: Arc<Job>,
        suite_sizes: Vec<usize>,
        standby: Option<Standby>,
    ) -> Result<Self, Error> {
        let (sender, untrained) = mpsc::unbounded_channel();
        let standby = standby.filter(Standby::is_current);
        let predecessor = standby.as_ref().map(|it| &*it.launcher);
        let launcher = Launcher::new(home, job, suite_sizes, sender, predecessor)
            .map_err(Error::host("write to furrow's home"))?;
        let launcher = Arc::new(launcher);
        Ok(Self {
            standby: standby.and_then(|it| it.pass_to(&launcher)),
            launcher,
            untrained,
            is_on_farm: false,
        })
    }

    /// Makes the suite's class data archive now, unless that has been tried.
    pub async fn train(&self, suite: usize) {
        train(&self.launcher, suite).await;
    }

    /// Starts JVMs for a job like this one, if the suite's flags allow it.
    pub fn stand_by(self, suite: usize, is_brief: bool) -> Option<Standby> {
        Standby::start(self.launcher, Kind::usual(suite, is_brief))
    }

    pub fn has_standby(&self) -> bool {
        self.standby.is_some()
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
        let mut surveyor = Surveyor::new(self.launcher.job.clone(), &relay);
        let pace = Pace {
            heartbeat: shift.heartbeat,
            silence_limit: (self.is_on_farm).then(|| shift.heartbeat * HEARTBEATS_PER_LEASE),
        };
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
            reported = relay.run(&*link, pace, |order| surveyor.take(order)) => reported,
            failed = working => failed,
            never = leaving => never,
        }
    }

    async fn work(&mut self, relay: &Arc<Relay>, fork_numbers: &[usize]) -> Result<(), Error> {
        let floor = Arc::new(Floor::default());
        let (mut workers, mut trainer) = (JoinSet::new(), JoinSet::new());
        let leads = Arc::new(Leads::new(self.launcher.clone()));
        let numbers = Arc::<[usize]>::from(fork_numbers);
        for &number in fork_numbers.iter().take(self.launcher.workers) {
            let mut seat = Seat::new(self.launcher.clone(), number);
            seat.spare = self.standby.as_mut().and_then(|it| it.take(number));
            let worker = Worker::new(seat, floor.clone(), numbers.clone(), leads.clone());
            workers.spawn(worker.serve(relay.clone()));
        }
        self.standby = None;
        // Archives are made one at a time beside the tests.
        loop {
            tokio::select! {
                ended = workers.join_next() => match ended {
                    Some(ended) => ended.expect("a worker does not panic")?,
                    None => break,
                },
                Some(suite) = self.untrained.recv(), if trainer.is_empty() => {
                    let (launcher, floor) = (self.launcher.clone(), floor.clone());
                    trainer.spawn(async move { floor.do_chore(train(&launcher, suite)).await });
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
