//! Carries the workers' news to the coordinator, one report at a time, and hands out the leases
//! that come back.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use furrow_protocol::{Completion, Course, Lease, LeaseId, Link, Mode, Outcome, Report};
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

/// While workers have short classes in hand, their passes gather for this long.
const LINGER: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Relay {
    state: Mutex<State>,
    has_news: Notify,
    is_urgent: Notify,
}

#[derive(Default)]
struct State {
    /// Leases that no worker has taken yet.
    stock: VecDeque<Lease>,
    running: Vec<LeaseId>,
    started: Vec<LeaseId>,
    finished: Vec<Completion>,
    idle: Vec<Idle>,
    /// Whether the last report left results behind.
    has_deferred: bool,
    is_leaving: bool,
    /// The workers are gone.
    is_closed: bool,
}

struct Idle {
    warm_suite: Option<usize>,
    has_asked: bool,
    lease: oneshot::Sender<Lease>,
}

impl Relay {
    /// Takes a worker's last result, and waits for its next lease. `None` means that it may go.
    pub async fn next(&self, done: Option<Completion>, warm_suite: Option<usize>) -> Option<Lease> {
        let (sender, lease) = oneshot::channel();
        self.tell(|state| {
            let is_routine = done.as_ref().is_none_or(is_routine);
            if let Some(done) = done {
                state.running.retain(|&it| it != done.lease);
                state.finished.push(done);
            }
            match state.take_from(warm_suite) {
                Some(lease) => drop(sender.send(lease)),
                None if state.is_leaving => {}
                None => state.idle.push(Idle {
                    warm_suite,
                    has_asked: false,
                    lease: sender,
                }),
            }
            !is_routine || state.stock.is_empty() || state.has_newly_idle()
        });
        lease.await.ok()
    }

    pub fn started(&self, lease: LeaseId) {
        self.tell(|state| {
            state.started.push(lease);
            state.stock.is_empty()
        });
    }

    /// No more classes will start.
    pub fn leave(&self) {
        self.tell(|state| {
            state.leave();
            true
        });
    }

    /// Lets [`Self::run`] return once all is reported.
    pub fn close(&self) {
        self.tell(|state| {
            state.is_closed = true;
            true
        });
    }

    pub async fn run<L: Link>(&self, link: &L, heartbeat: Duration) -> Result<(), L::Error> {
        loop {
            if timeout(heartbeat, self.has_news.notified()).await.is_ok() {
                let _or_lingered = timeout(LINGER, self.is_urgent.notified()).await;
            }
            let Some(report) = self.state().report() else {
                return Ok(());
            };
            let orders = link.report(report).await?;
            let mut state = self.state();
            match orders.course {
                Course::Abort => return Ok(()),
                Course::Leave => state.leave(),
                Course::Continue => state.hand_out(orders.leases),
            }
            if state.has_deferred || state.is_closed {
                self.has_news.notify_one();
                self.is_urgent.notify_one();
            }
        }
    }

    /// `change` says whether the coordinator should hear of it at once.
    fn tell(&self, change: impl FnOnce(&mut State) -> bool) {
        if change(&mut self.state()) {
            self.is_urgent.notify_one();
        }
        self.has_news.notify_one();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }
}

impl State {
    /// `None` once there will be nothing more to say.
    fn report(&mut self) -> Option<Report> {
        if self.is_closed && self.finished.is_empty() {
            return None;
        }
        // Passes are stored while the next class runs, which keeps that out of the pause.
        self.has_deferred = !self.has_deferred
            && self.has_newly_idle()
            && !self.finished.is_empty()
            && self.finished.iter().all(is_routine);
        let finished = match self.has_deferred {
            true => Vec::new(),
            false => take(&mut self.finished),
        };
        let holding = (self.running.iter().copied())
            .chain(self.stock.iter().map(|it| it.id))
            .chain(self.finished.iter().map(|it| it.lease));
        let holding = holding.collect();
        self.idle.iter_mut().for_each(|it| it.has_asked = true);
        Some(Report {
            started: take(&mut self.started),
            finished,
            holding,
            idle: self.idle.iter().map(|it| it.warm_suite).collect(),
            is_leaving: self.is_leaving,
        })
    }

    /// A worker changes suite only after the coordinator has had the chance to give it its own.
    fn hand_out(&mut self, leases: Vec<Lease>) {
        if self.is_leaving {
            return;
        }
        self.stock.extend(leases);
        for may_change_suite in [false, true] {
            for worker in take(&mut self.idle) {
                let suite = match may_change_suite && worker.has_asked {
                    true => self.stock.front().map(|it| it.suite),
                    false => worker.warm_suite,
                };
                match self.take_from(suite) {
                    Some(lease) => drop(worker.lease.send(lease)),
                    None => self.idle.push(worker),
                }
            }
        }
    }

    fn take_from(&mut self, suite: Option<usize>) -> Option<Lease> {
        let place = self.stock.iter().position(|it| Some(it.suite) == suite)?;
        let lease = self.stock.remove(place)?;
        self.running.push(lease.id);
        Some(lease)
    }

    fn has_newly_idle(&self) -> bool {
        self.idle.iter().any(|it| !it.has_asked)
    }

    fn leave(&mut self) {
        self.is_leaving = true;
        self.stock.clear();
        self.idle.clear();
    }
}

/// Any other result may bear on what should run next, and how.
fn is_routine(done: &Completion) -> bool {
    done.mode == Mode::Usual && done.attempt.run.outcome() != Outcome::Failed
}
