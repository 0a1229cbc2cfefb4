//! Takes leases one after another.

use std::sync::Arc;

use furrow_protocol::{Attempt, Lease, Mode, Outcome, WorkSource};

use crate::Error;
use crate::floor::Floor;
use crate::launcher::{Kind, Launcher};
use crate::replay::{run_after, run_beside};
use crate::seat::Seat;

pub struct Worker {
    floor: Arc<Floor>,
    seat: Seat,
}

impl Worker {
    pub fn new(number: usize, launcher: Arc<Launcher>, floor: Arc<Floor>) -> Self {
        let seat = Seat::new(launcher, number);
        Self { floor, seat }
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
        self.floor.enter(self.seat.fork_number, &lease).await;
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
            Mode::After(predecessors) => {
                run_after(
                    self.seat.another(self.seat.fork_number),
                    predecessors,
                    &lease,
                )
                .await?
            }
            Mode::Beside(neighbours) => run_beside(&mut self.seat, neighbours, &lease).await?,
        };
        let neighbours = self.floor.leave(self.seat.fork_number);
        if attempt.run.outcome() == Outcome::Failed {
            attempt.neighbours = neighbours;
        }
        Ok(Some((lease, attempt)))
    }
}
