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
    /// Whether a JVM of furrow's own runs, which is no class's neighbour but does take a core.
    has_chore: bool,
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
        self.wait_until(|state| state.try_enter(worker, lease))
            .await;
    }

    /// Does one chore at a time, and never beside a class that must be alone.
    pub async fn do_chore(&self, chore: impl Future) {
        self.wait_until(State::try_begin_chore).await;
        chore.await;
        self.state().has_chore = false;
        self.changed.notify_waiters();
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

    async fn wait_until(&self, succeeds: impl Fn(&mut State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if succeeds(&mut self.state()) {
                return;
            }
            changed.await;
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }
}

impl State {
    fn try_begin_chore(&mut self) -> bool {
        let is_free = !self.has_chore
            && self.waiting_alone == 0
            && !self.present.iter().any(|it| it.lease.alone);
        self.has_chore |= is_free;
        is_free
    }

    fn try_enter(&mut self, worker: usize, lease: &Lease) -> bool {
        let avoids = |a: &Lease, b: &Lease| a.alone || a.avoid.contains(&b.class.name);
        let mut present = self.present.iter().map(|it| &it.lease);
        if present.any(|it| avoids(it, lease) || avoids(lease, it))
            || self.waiting_alone > 0 && !lease.alone
            || self.has_chore && lease.alone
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
