//! Which classes run on this host at once.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use furrow_protocol::{Lease, Neighbour};
use tokio::sync::Notify;

use crate::locks::Locks;
use crate::relay::Relay;
use crate::seat::members;

/// A long class meets many short ones. Only the latest are kept as suspects.
const MAX_NEIGHBOURS: usize = 256;

#[derive(Default)]
pub struct Floor {
    state: Mutex<State>,
    changed: Notify,
    locks: OnceLock<Arc<Locks>>,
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
    /// `None` while it waits for its locks.
    since: Option<Instant>,
    neighbours: Vec<Neighbour>,
}

impl Floor {
    /// Waits until the lease may run beside what is running. Each worker holds one place at most.
    pub async fn enter(&self, worker: usize, lease: &Lease) {
        self.state().waiting_alone += usize::from(lease.alone);
        self.changed.notify_waiters();
        self.wait_until(|state| state.try_enter(worker, lease))
            .await;
    }

    /// Returns once a class waits to be alone.
    pub async fn wanted_alone(&self) {
        self.wait_until(|state| state.waiting_alone > 0).await;
    }

    /// A worker takes locks only once it has entered, so that none holds one while it waits here.
    pub fn locks(&self, relay: &Arc<Relay>) -> Arc<Locks> {
        let relay = relay.clone();
        let new = || Arc::new(Locks::new(move |text| relay.notice(text)));
        self.locks.get_or_init(new).clone()
    }

    /// The worker has its locks, and its class is from now on a neighbour of those that run.
    pub fn begin(&self, worker: usize) {
        self.state().begin(worker);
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
        let avoids = |a: &Lease, b: &Lease| {
            let classes = members(&b.class, &b.followers);
            a.alone || classes.iter().any(|it| a.avoid.contains(&it.name))
        };
        let mut present = self.present.iter().map(|it| &it.lease);
        if present.any(|it| avoids(it, lease) || avoids(lease, it))
            || self.waiting_alone > 0 && !lease.alone
            || self.has_chore && lease.alone
        {
            return false;
        }
        self.waiting_alone -= usize::from(lease.alone);
        self.present.push(Occupant {
            worker,
            lease: lease.clone(),
            since: None,
            neighbours: Vec::new(),
        });
        true
    }

    fn begin(&mut self, worker: usize) {
        let place = self.present.iter().position(|it| it.worker == worker);
        let mut newcomer = self.present.remove(place.expect("the worker has entered"));
        for other in &mut self.present {
            if let Some(since) = other.since {
                newcomer.meet(other.as_neighbour(since.elapsed()));
                other.meet(newcomer.as_neighbour(Duration::ZERO));
            }
        }
        newcomer.since = Some(Instant::now());
        self.present.push(newcomer);
    }
}

impl Occupant {
    fn as_neighbour(&self, head_start: Duration) -> Neighbour {
        Neighbour {
            suite: self.lease.suite,
            class: self.lease.class.clone(),
            followers: self.lease.followers.clone(),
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
