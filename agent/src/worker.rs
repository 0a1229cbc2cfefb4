//! Takes leases one after another, and stages what each asks for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use furrow_protocol::{Attempt, Lease, Mode, Neighbour, Outcome, TestClass, WorkSource};
use tokio::task::JoinSet;

use crate::Error;
use crate::floor::Floor;
use crate::launcher::{Kind, Launcher};
use crate::seat::Seat;

/// About what a new JVM takes to reach its first test. Neighbours get it on top of their head start.
const WARM_UP: Duration = Duration::from_millis(500);

pub struct Worker {
    number: usize,
    launcher: Arc<Launcher>,
    floor: Arc<Floor>,
    seat: Seat,
}

impl Worker {
    pub fn new(number: usize, launcher: Arc<Launcher>, floor: Arc<Floor>) -> Self {
        let seat = Seat::new(launcher.clone(), number);
        Self {
            number,
            launcher,
            floor,
            seat,
        }
    }

    pub async fn serve(mut self, source: Arc<impl WorkSource>) -> Result<(), Error> {
        let mut unreported: Option<(Lease, Attempt)> = None;
        loop {
            // A pass is stored while the next class runs, which keeps the database out of the pause.
            let report = async {
                match unreported.take() {
                    Some((lease, attempt)) => source
                        .complete(lease, attempt)
                        .await
                        .map_err(Error::coordinator),
                    None => Ok(()),
                }
            };
            let (next, ()) = tokio::try_join!(biased; self.take_one(&*source), report)?;
            let Some((lease, attempt)) = next else {
                self.seat.close().await;
                return Ok(());
            };
            // Anything else may bear on what should run next, and how.
            if lease.mode != Mode::Usual || attempt.run.outcome() == Outcome::Failed {
                source
                    .complete(lease, attempt)
                    .await
                    .map_err(Error::coordinator)?;
            } else {
                unreported = Some((lease, attempt));
            }
        }
    }

    async fn take_one(
        &mut self,
        source: &impl WorkSource,
    ) -> Result<Option<(Lease, Attempt)>, Error> {
        let claimed = source.claim(self.seat.warm_suite()).await;
        let Some(lease) = claimed.map_err(Error::coordinator)? else {
            return Ok(None);
        };
        self.floor.enter(self.number, &lease).await;
        source.started(&lease).await;
        let mut attempt = match &lease.mode {
            Mode::Usual => {
                self.seat
                    .run(
                        Kind::usual(lease.suite, lease.is_brief),
                        &lease.class,
                        lease.timeout,
                    )
                    .await?
            }
            Mode::Fresh => self.seat.run_fresh(&lease).await?,
            Mode::After(predecessors) => self.run_after(predecessors, &lease).await?,
            Mode::Beside(neighbours) => self.run_beside(neighbours, &lease).await?,
        };
        let neighbours = self.floor.leave(self.number);
        if attempt.run.outcome() == Outcome::Failed {
            attempt.neighbours = neighbours;
        }
        Ok(Some((lease, attempt)))
    }

    async fn run_after(&self, predecessors: &[TestClass], lease: &Lease) -> Result<Attempt, Error> {
        let mut seat = Seat::new(self.launcher.clone(), self.number);
        let limit = self.launcher.job.suites[lease.suite].timeout;
        let kind = Kind::usual(lease.suite, lease.is_brief);
        for class in predecessors {
            seat.run(kind, class, limit).await?;
        }
        let attempt = seat.run(kind, &lease.class, lease.timeout).await;
        seat.close().await;
        attempt
    }

    async fn run_beside(
        &mut self,
        neighbours: &[Neighbour],
        lease: &Lease,
    ) -> Result<Attempt, Error> {
        let mut by_worker = BTreeMap::<usize, Vec<Neighbour>>::new();
        for neighbour in neighbours {
            by_worker
                .entry(neighbour.worker)
                .or_default()
                .push(neighbour.clone());
        }
        let done = Arc::new(AtomicBool::new(false));
        let mut others = JoinSet::new();
        let numbers = (1..).filter(|&number| number != self.number);
        for (number, classes) in numbers.zip(by_worker.into_values()) {
            others.spawn(keep_running(
                self.launcher.clone(),
                number,
                classes,
                done.clone(),
            ));
        }
        let head_start = neighbours.iter().map(|it| it.head_start).max();
        tokio::time::sleep(head_start.unwrap_or_default() + WARM_UP).await;
        let attempt = self.seat.run_fresh(lease).await;
        done.store(true, Ordering::Relaxed);
        others
            .join_all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        attempt
    }
}

/// Going round and round makes up for timing that cannot be repeated exactly. The last class runs
/// to its end, so that it cleans up.
async fn keep_running(
    launcher: Arc<Launcher>,
    fork_number: usize,
    classes: Vec<Neighbour>,
    done: Arc<AtomicBool>,
) -> Result<(), Error> {
    let mut seat = Seat::new(launcher.clone(), fork_number);
    for neighbour in classes
        .iter()
        .cycle()
        .take_while(|_| !done.load(Ordering::Relaxed))
    {
        let limit = launcher.job.suites[neighbour.suite].timeout;
        seat.run(Kind::usual(neighbour.suite, false), &neighbour.class, limit)
            .await?;
    }
    seat.close().await;
    Ok(())
}
