//! Takes leases one after another.

use std::sync::Arc;

use furrow_protocol::{Attempt, Completion, Lease, Mode, Outcome};

use crate::Error;
use crate::floor::Floor;
use crate::launcher::Kind;
use crate::relay::Relay;
use crate::replay::{run_after, run_beside};
use crate::seat::Seat;

pub struct Worker {
    floor: Arc<Floor>,
    seat: Seat,
    /// Of the whole shift.
    fork_numbers: Arc<[usize]>,
}

impl Worker {
    pub fn new(seat: Seat, floor: Arc<Floor>, fork_numbers: Arc<[usize]>) -> Self {
        Self {
            floor,
            seat,
            fork_numbers,
        }
    }

    pub async fn serve(mut self, relay: Arc<Relay>) -> Result<(), Error> {
        let mut done = None;
        while let Some(lease) = relay.next(done.take(), self.seat.warm_suite()).await {
            self.floor.enter(self.seat.fork_number, &lease).await;
            relay.started(lease.id);
            done = Some(Completion {
                attempt: self.attempt(&lease).await?,
                lease: lease.id,
                mode: lease.mode,
            });
        }
        self.seat.close().await;
        Ok(())
    }

    async fn attempt(&mut self, lease: &Lease) -> Result<Attempt, Error> {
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
            Mode::Fresh => self.seat.run_fresh(lease).await?,
            Mode::After(predecessors) => {
                run_after(
                    self.seat.another(self.seat.fork_number),
                    predecessors,
                    lease,
                )
                .await?
            }
            Mode::Beside(neighbours) => {
                run_beside(&mut self.seat, &self.fork_numbers, neighbours, lease).await?
            }
        };
        let neighbours = self.floor.leave(self.seat.fork_number);
        if attempt.run.outcome() == Outcome::Failed {
            attempt.neighbours = neighbours;
        }
        Ok(attempt)
    }
}
