//! Takes leases one after another.

use std::sync::Arc;

use furrow_protocol::{Attempt, Completion, Lease, Mode, Outcome};

use crate::Error;
use crate::floor::Floor;
use crate::launcher::Kind;
use crate::leads::Leads;
use crate::locks::{Held, Locks};
use crate::relay::Relay;
use crate::replay::{run_after, run_beside};
use crate::seat::{Seat, members};

pub struct Worker {
    floor: Arc<Floor>,
    seat: Seat,
    /// Of the whole shift.
    fork_numbers: Arc<[usize]>,
    leads: Arc<Leads>,
}

impl Worker {
    pub fn new(
        seat: Seat,
        floor: Arc<Floor>,
        fork_numbers: Arc<[usize]>,
        leads: Arc<Leads>,
    ) -> Self {
        Self {
            floor,
            seat,
            fork_numbers,
            leads,
        }
    }

    pub async fn serve(mut self, relay: Arc<Relay>) -> Result<(), Error> {
        let (number, mut done) = (self.seat.fork_number, None);
        let locks = self.floor.locks(&relay);
        while let Some(lease) = (relay.next(number, done.take(), self.seat.warm_suite())).await {
            let Some(held) = self.admit(&lease, &locks, &relay).await? else {
                relay.give_back(lease.id);
                continue;
            };
            self.floor.begin(number);
            relay.started(lease.id);
            let mut attempts = self.attempts(&lease, &locks).await?;
            let neighbours = self.floor.leave(number);
            drop(held);
            let classes = members(&lease.class, &lease.followers);
            for (attempt, class) in attempts.iter_mut().zip(classes) {
                (self.leads.add_to(&mut attempt.run, &class.name, &lease)).await;
                if attempt.run.outcome() == Outcome::Failed {
                    attempt.neighbours.clone_from(&neighbours);
                }
            }
            done = Some(Completion {
                attempt: attempts.remove(0),
                followers: attempts,
                lease: lease.id,
                mode: lease.mode,
            });
        }
        self.seat.close().await;
        Ok(())
    }

    /// Enters the floor and takes the lease's locks, unless the shift ends while it waits for them.
    async fn admit(
        &mut self,
        lease: &Lease,
        locks: &Locks,
        relay: &Relay,
    ) -> Result<Option<Held>, Error> {
        // A replay takes locks class by class, since its company may need the same ones.
        let own = match lease.mode {
            Mode::Usual | Mode::Fresh => members(&lease.class, &lease.followers),
            Mode::After(_) | Mode::Beside(_) => Vec::new(),
        };
        loop {
            self.floor.enter(self.seat.fork_number, lease).await;
            let is_leaving = tokio::select! {
                biased;
                held = locks.take(&own) => return held.map(Some),
                () = relay.leaving() => true,
                // Another job's lock must not hold up a confirmation, and all that waits behind it.
                () = self.floor.wanted_alone(), if !lease.alone => false,
            };
            self.floor.leave(self.seat.fork_number);
            if is_leaving {
                return Ok(None);
            }
        }
    }

    /// One for the lease's class, and one for each follower.
    async fn attempts(&mut self, lease: &Lease, locks: &Arc<Locks>) -> Result<Vec<Attempt>, Error> {
        let seat = &mut self.seat;
        match (&lease.mode, lease.followers.is_empty()) {
            (Mode::Usual, true) => {
                let kind = Kind::usual(lease.suite, lease.is_brief);
                Ok(vec![seat.run(kind, &lease.class, lease.timeout).await?])
            }
            (Mode::After(predecessors), _) => {
                let seat = seat.another(seat.fork_number);
                run_after(seat, locks, predecessors, lease).await
            }
            (Mode::Beside(neighbours), _) => {
                run_beside(seat, locks, &self.fork_numbers, neighbours, lease).await
            }
            (Mode::Usual | Mode::Fresh, _) => {
                let classes = members(&lease.class, &lease.followers);
                seat.run_fresh(lease.suite, &classes, lease.timeout).await
            }
        }
    }
}
