//! The agent's life: it registers, and works one shift after another.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use furrow_client::Client;
use furrow_protocol::{Briefing, Digest, Hello, PROTOCOL_VERSION, Report};
use furrow_protocol::{Shift, ShiftRequest, Trouble};
use tokio::sync::watch;
use tracing::Instrument;

use crate::cell::Cell;
use crate::channel::{Opening, ToHost};
use crate::confinement::{self, Site};
use crate::farm::Farm;
use crate::jdks::Jdks;
use crate::metrics::Metrics;
use crate::shift::{Stop, Work, blocking};
use crate::tree::Tree;
use crate::{Arguments, Error, disk};

/// A sick host would otherwise take one job after another, and use up their retries.
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);

pub struct Service {
    means: Means,
    hello: Hello,
    standby: Option<Standby>,
    next_rest: Duration,
}

/// What a shift has to work with.
pub struct Means {
    pub site: Arc<Site>,
    pub jdks: Jdks,
    pub metrics: Arc<Metrics>,
    client: Client,
    slots: u32,
    cache_size: u64,
    is_draining: watch::Receiver<bool>,
}

/// A cell in which no test has run, with the last job's files and with JVMs that wait.
pub struct Standby {
    pub cell: Cell,
    pub submitter: i64,
    pub project: String,
}

impl Service {
    pub async fn open(
        arguments: Arguments,
        home: &Path,
        is_draining: watch::Receiver<bool>,
    ) -> Result<Self, Error> {
        let client = Client::new(&arguments.connection)?;
        let (site, jdks) = confinement::choose(&arguments, home).await?;
        let cores = std::thread::available_parallelism().map_or(1, |it| it.get() as u32);
        let host_name = || {
            rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned()
        };
        let hello = Hello {
            protocol: PROTOCOL_VERSION,
            name: arguments.name.unwrap_or_else(host_name),
            slots: arguments.workers.unwrap_or(cores),
            jdks: jdks.keys().copied().collect(),
            labels: arguments
                .label
                .into_iter()
                .filter(|it| !it.is_empty())
                .collect(),
        };
        let metrics = Arc::new(Metrics::new());
        metrics.slots.set(hello.slots.into());
        if let Some(address) = arguments.metrics_listen {
            say(&format!(
                "metrics on http://{}",
                metrics.serve(address).await?
            ));
        }
        let means = Means {
            site,
            jdks,
            metrics,
            client,
            slots: hello.slots,
            cache_size: arguments.cache_size,
            is_draining,
        };
        Ok(Self {
            means,
            hello,
            standby: None,
            next_rest: FIRST_REST,
        })
    }

    pub async fn run(mut self) -> Result<(), Error> {
        self.means.trim(None).await;
        let ended = self.stay_registered().await;
        if let Some(standby) = self.standby {
            standby.cell.close(true).await;
        }
        Ok(ended?)
    }

    async fn stay_registered(&mut self) -> Result<(), furrow_client::Error> {
        loop {
            let Means {
                client,
                metrics,
                site,
                ..
            } = &self.means;
            let farm = tokio::select! {
                farm = Farm::join(client, metrics, &self.hello) => farm?,
                () = self.means.drained() => return Ok(()),
            };
            let Hello {
                name,
                slots,
                jdks,
                labels,
                ..
            } = &self.hello;
            let confinement = site.confinement.name();
            tracing::info!(
                agent = farm.id(),
                name,
                slots,
                ?jdks,
                ?labels,
                confinement,
                "registered"
            );
            say(&format!("registered as {}", farm.id()));
            match self.take_shifts(&farm).await {
                Ok(()) => {
                    farm.leave().await;
                    return Ok(());
                }
                Err(error) if error.status() == Some(404) => {
                    tracing::warn!(
                        agent = farm.id(),
                        "the coordinator has forgotten this agent"
                    );
                    // It may be another database now, in which the submitters' ids are others'.
                    if let Some(standby) = self.standby.take() {
                        standby.cell.close(false).await;
                    }
                    let _ = self.means.site.premises.clear_shelves();
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns when the agent is drained.
    async fn take_shifts(&mut self, farm: &Farm) -> Result<(), furrow_client::Error> {
        let mut rest = None;
        loop {
            let warm_project = self.standby.as_ref().map(|it| it.project.clone());
            let asking = async {
                if let Some(rest) = rest {
                    tokio::time::sleep(rest).await;
                }
                farm.next_shift(&ShiftRequest { warm_project }).await
            };
            let shift = tokio::select! {
                biased;
                () = self.means.drained() => return Ok(()),
                shift = asking => shift?,
            };
            rest = match shift {
                Some(shift) => {
                    let (agent, job) = (farm.id(), shift.job);
                    let span = tracing::info_span!("shift", agent, job, number = shift.number);
                    self.work(farm, &shift).instrument(span).await
                }
                None => None,
            };
        }
    }

    /// Says how long to rest before the next shift, if at all.
    async fn work(&mut self, farm: &Farm, shift: &Shift) -> Option<Duration> {
        let metrics = &self.means.metrics;
        tracing::info!(workers = shift.fork_numbers.len(), "the shift begins");
        metrics.busy.set(1);
        let worked = Work::new(&self.means, farm, shift)
            .run(self.standby.take())
            .await;
        let ending = match &worked {
            Ok(_) | Err(Stop::Leave) => "completed",
            Err(Stop::Abort) => "aborted",
            Err(Stop::Trouble(Trouble::Job(_))) => "job_trouble",
            Err(Stop::Trouble(Trouble::Host(_))) => "host_trouble",
        };
        let is_sick = matches!(worked, Err(Stop::Trouble(Trouble::Host(_))));
        match worked {
            Ok(standby) => {
                tracing::info!(ending, "the shift has ended");
                self.standby = standby;
            }
            Err(stop) => tracing::warn!(ending, reason = %stop, "the shift has ended early"),
        }
        self.means.trim(self.standby.as_ref()).await;
        metrics.shifts.with_label_values(&[ending]).inc();
        metrics.busy.set(0);
        let rest = is_sick.then_some(self.next_rest);
        self.next_rest = rest.map_or(FIRST_REST, |it| (2 * it).min(LONGEST_REST));
        rest
    }
}

impl Means {
    /// Resolves once a signal has asked the agent to stop.
    pub async fn drained(&self) {
        let _ = self.is_draining.clone().wait_for(|&it| it).await;
    }

    pub fn count_lookups(&self, hits: usize, misses: usize) {
        for (result, count) in [("hit", hits), ("miss", misses)] {
            let lookups = self.metrics.cache_lookups.with_label_values(&[result]);
            lookups.inc_by(count as u64);
        }
    }

    pub async fn open_cell(&self, submitter: i64, tree: Arc<Tree>) -> Result<Cell, Stop> {
        let farm = Digest::of(self.client.address().as_bytes()).to_string();
        Cell::open(&self.site, &format!("{farm:.8}-{submitter}"), tree).await
    }

    /// Outside a shift nothing can be fetched, so all the files must still be in the cache.
    pub async fn stand_by(
        &self,
        briefing: Briefing,
        tree: Arc<Tree>,
        opening: Opening,
    ) -> Option<Standby> {
        if *self.is_draining.borrow() {
            return None;
        }
        let (cache, contents) = (
            self.site.cache.clone(),
            tree.contents_beyond(&Tree::default()),
        );
        if !blocking(move || cache.missing(&contents)).await.is_empty() {
            return None;
        }
        let cell = self.open_cell(briefing.submitter, tree).await.ok()?;
        let assignment = cell.assignment(&briefing, &self.jdks, self.slots as usize);
        cell.send(&ToHost::StandBy(assignment.ok()?, opening));
        Some(Standby {
            cell,
            submitter: briefing.submitter,
            project: briefing.submission.job.project,
        })
    }

    /// On a full disk, the whole cache gives way.
    async fn trim(&self, standby: Option<&Standby>) {
        let is_full = disk::check(self.site.premises.disks(), &Report::default()).is_err();
        let limit = if is_full { 0 } else { self.cache_size };
        let (cache, in_use) = (
            self.site.cache.clone(),
            standby.map(|it| it.cell.shelf.dir.clone()),
        );
        let bytes = blocking(move || cache.trim(limit, in_use.as_deref())).await;
        self.metrics.cache_bytes.set(bytes as i64);
    }
}

/// For scripts that wait for the agent. One that has stopped listening must not end it.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
