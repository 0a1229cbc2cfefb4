//! Which classes run on this host at once.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use furrow_protocol::{Lease, Neighbour};
use tokio::sync::Notify;

/// A long class meets many short ones. Only the latest are kept as suspects.
const MAX_NEIGHBOURS: usize = 256;

#[derive(Default)]
pub struct Floor {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    present: Vec<Occupant>,
    /// Classes that wait to be alone. They go before any that came later.
    waiting_alone: usize,
}

struct Occupant {
    worker: usize,
    lease: Lease,
    since: Instant,
    neighbours: Vec<Neighbour>,
}

impl Floor {
    /// Waits until the lease may run beside what is running. Each worker holds one place at most.
    pub async fn enter(&self, worker: usize, lease: &Lease) {
        self.state().waiting_alone += usize::from(lease.alone);
        loop {
            let changed = self.changed.notified();
            if self.state().try_enter(worker, lease) {
                return;
            }
            changed.await;
        }
    }

    /// Gives the classes that ran meanwhile.
    pub fn leave(&self, worker: usize) -> Vec<Neighbour> {
        let mut state = self.state();
        let left = state
            .present
            .extract_if(.., |it| it.worker == worker)
            .next();
        self.changed.notify_waiters();
        left.map_or(Vec::new(), |it| it.neighbours)
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }
}

impl State {
    fn try_enter(&mut self, worker: usize, lease: &Lease) -> bool {
        let avoids = |a: &Lease, b: &Lease| a.alone || a.avoid.contains(&b.class.name);
        let mut present = self.present.iter().map(|it| &it.lease);
        if present.any(|it| avoids(it, lease) || avoids(lease, it))
            || self.waiting_alone > 0 && !lease.alone
        {
            return false;
        }
        self.waiting_alone -= usize::from(lease.alone);
        let mut newcomer = Occupant {
            worker,
            lease: lease.clone(),
            since: Instant::now(),
            neighbours: Vec::new(),
        };
        for other in &mut self.present {
            newcomer.meet(other.as_neighbour(other.since.elapsed()));
            other.meet(newcomer.as_neighbour(Duration::ZERO));
        }
        self.present.push(newcomer);
        true
    }
}

impl Occupant {
    fn as_neighbour(&self, head_start: Duration) -> Neighbour {
        Neighbour {
            suite: self.lease.suite,
            class: self.lease.class.clone(),
            worker: self.worker,
            head_start,
        }
    }

    fn meet(&mut self, neighbour: Neighbour) {
        if self.neighbours.len() == MAX_NEIGHBOURS {
            self.neighbours.remove(0);
        }
        self.neighbours.push(neighbour);
    }
}
