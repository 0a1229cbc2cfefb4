//! The agent's life: it registers, and works one shift after another.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use furrow_client::Client;
use furrow_protocol::{Digest, Hello, PROTOCOL_VERSION, Report};
use furrow_protocol::{Shift, ShiftRequest, Trouble};
use tokio::sync::watch;
use tracing::Instrument;

use crate::cell::Cell;

use crate::confinement::{self, Site};
use crate::farm::Farm;
use crate::jdks::Jdks;
use crate::metrics::Metrics;
use crate::shift::{Stop, Work, blocking};
use crate::standby::Standby;
use crate::tree::Tree;
use crate::{Arguments, Error, disk};

/// A sick host would otherwise take one job after another, and use up their retries.
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);

pub struct Service {
    means: Arc<Means>,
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
    pub slots: usize,
    cache_size: u64,
    is_draining: watch::Receiver<bool>,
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
            slots: hello.slots as usize,
            cache_size: arguments.cache_size,
            is_draining,
        };
        Ok(Self {
            means: means.into(),
            hello,
            standby: None,
            next_rest: FIRST_REST,
        })
    }

    pub async fn run(mut self) -> Result<(), Error> {
        self.means.trim().await;
        let ended = self.stay_registered().await;
        if let Some(standby) = self.standby {
            standby.discard().await;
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
            } = &*self.means;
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
                        standby.discard().await;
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
        self.means.trim().await;
        match worked {
            Ok(precedent) => {
                tracing::info!(ending, "the shift has ended");
                self.standby = precedent.map(|it| Standby::begin(self.means.clone(), it));
            }
            Err(stop) => tracing::warn!(ending, reason = %stop, "the shift has ended early"),
        }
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

    /// On a full disk, the whole cache gives way.
    async fn trim(&self) {
        let is_full = disk::check(self.site.premises.disks(), &Report::default()).is_err();
        let limit = if is_full { 0 } else { self.cache_size };
        let cache = self.site.cache.clone();
        let bytes = blocking(move || cache.trim(limit)).await;
        self.metrics.cache_bytes.set(bytes as i64);
    }
}

/// For scripts that wait for the agent. One that has stopped listening must not end it.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
