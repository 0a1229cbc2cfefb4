//! Carries the workers' news to the coordinator, one report at a time, and hands out the leases
//! that come back.

use std::collections::VecDeque;
use std::io;
use std::mem::take;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use furrow_protocol::{
    Completion, Course, Lease, LeaseId, Link, LockScope, Mode, Orders, Outcome, Report, Survey,
    SurveyOrder,
};
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use crate::Error;

/// While workers have short classes in hand, their passes gather for this long.
const LINGER: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Relay {
    state: Mutex<State>,
    has_news: Notify,
    is_urgent: Notify,
    has_left: Notify,
}

/// How a shift keeps in touch.
#[derive(Clone, Copy)]
pub struct Pace {
    pub heartbeat: Duration,
    /// After this long without an answer, the job's locks may be about to go to another agent.
    pub silence_limit: Option<Duration>,
}

#[derive(Default)]
struct State {
    /// Leases that no worker has taken yet.
    stock: VecDeque<Lease>,
    running: Vec<Running>,
    started: Vec<LeaseId>,
    finished: Vec<Completion>,
    idle: Vec<Idle>,
    surveys: VecDeque<Survey>,
    notices: Vec<String>,
    /// Whether the last report left results behind.
    has_deferred: bool,
    /// Whether a result that is not yet reported lets another class have a lock.
    has_freed_lock: bool,
    is_leaving: bool,
    /// The workers are gone.
    is_closed: bool,
}

struct Running {
    id: LeaseId,
    /// The widest scope among its locks.
    locks: Option<LockScope>,
}

struct Idle {
    fork_number: usize,
    warm_suite: Option<usize>,
    has_asked: bool,
    lease: oneshot::Sender<Lease>,
}

impl Relay {
    /// Takes a worker's last result, and waits for its next lease. `None` means that it may go.
    pub async fn next(
        &self,
        fork_number: usize,
        done: Option<Completion>,
        warm_suite: Option<usize>,
    ) -> Option<Lease> {
        let (sender, lease) = oneshot::channel();
        self.tell(|state| {
            let is_routine = done.is_none_or(|done| state.finish(done));
            match state.take_for(fork_number, warm_suite) {
                Some(lease) => drop(sender.send(lease)),
                None if state.is_leaving => {}
                None => state.idle.push(Idle {
                    fork_number,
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

    /// Tells the user something. It also shows the coordinator that the shift is not stuck.
    pub fn notice(&self, text: String) {
        self.tell(|state| {
            state.notices.push(text);
            true
        });
    }

    pub fn surveyed(&self, survey: Survey) {
        self.tell(|state| {
            state.surveys.push_back(survey);
            true
        });
    }

    /// For a lease that will not begin, since the shift is leaving.
    pub fn give_back(&self, lease: LeaseId) {
        self.tell(|state| {
            state.running.retain(|it| it.id != lease);
            true
        });
    }

    /// No more classes will start.
    pub fn leave(&self) {
        self.tell(|state| {
            state.leave();
            true
        });
        self.has_left.notify_waiters();
    }

    /// Returns once no more classes may start.
    pub async fn leaving(&self) {
        let has_left = self.has_left.notified();
        if !self.state().is_leaving {
            has_left.await;
        }
    }

    /// Lets [`Self::run`] return once all is reported.
    pub fn close(&self) {
        self.tell(|state| {
            state.is_closed = true;
            true
        });
    }

    pub async fn run(
        &self,
        link: &impl Link,
        pace: Pace,
        mut order_survey: impl FnMut(SurveyOrder),
    ) -> Result<(), Error> {
        loop {
            if timeout(pace.heartbeat, self.has_news.notified())
                .await
                .is_ok()
            {
                let _or_lingered = timeout(LINGER, self.is_urgent.notified()).await;
            }
            let Some(report) = self.state().report() else {
                return Ok(());
            };
            let orders = self.exchange(link, report, pace).await?;
            let mut state = self.state();
            match orders.course {
                Course::Abort => return Ok(()),
                Course::Leave => {
                    state.leave();
                    self.has_left.notify_waiters();
                }
                Course::Continue => state.hand_out(orders.leases),
            }
            if state.has_deferred || state.is_closed || !state.surveys.is_empty() {
                self.has_news.notify_one();
                self.is_urgent.notify_one();
            }
            drop(state);
            orders.survey.into_iter().for_each(&mut order_survey);
        }
    }

    /// Gives up, which ends the JVMs, before another agent can get a lock that a class here has.
    async fn exchange(
        &self,
        link: &impl Link,
        report: Report,
        pace: Pace,
    ) -> Result<Orders, Error> {
        let mut answer = pin!(link.report(report));
        if let Some(limit) = pace.silence_limit {
            if let Ok(answer) = timeout(limit, &mut answer).await {
                return answer.map_err(Error::coordinator);
            }
            if self.state().has_job_lock() {
                let silence = io::Error::other("the coordinator does not answer");
                return Err(Error::host("keep a lock of the whole job")(silence));
            }
        }
        answer.await.map_err(Error::coordinator)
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
        self.has_deferred = !take(&mut self.has_freed_lock)
            && !self.has_deferred
            && self.has_newly_idle()
            && !self.finished.is_empty()
            && self.finished.iter().all(is_routine);
        let finished = match self.has_deferred {
            true => Vec::new(),
            false => take(&mut self.finished),
        };
        let holding = (self.running.iter().map(|it| it.id))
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
            idle_workers: self.idle.iter().map(|it| it.fork_number).collect(),
            survey: self.surveys.pop_front(),
            notices: take(&mut self.notices),
        })
    }

    /// Says whether the coordinator can wait to hear of it.
    fn finish(&mut self, done: Completion) -> bool {
        let ended = self.running.extract_if(.., |it| it.id == done.lease).next();
        self.has_freed_lock |= ended.is_some_and(|it| it.locks.is_some());
        let can_wait = is_routine(&done) && !self.has_freed_lock;
        self.finished.push(done);
        can_wait
    }

    /// A worker changes suite, or takes another's lease, only after the coordinator has had the
    /// chance to give it its own.
    fn hand_out(&mut self, leases: Vec<Lease>) {
        if self.is_leaving {
            return;
        }
        self.stock.extend(leases);
        for may_take_any in [false, true] {
            for worker in take(&mut self.idle) {
                let lease = match may_take_any && worker.has_asked {
                    true => self.take_at(0),
                    false => self.take_for(worker.fork_number, worker.warm_suite),
                };
                match lease {
                    Some(lease) => drop(worker.lease.send(lease)),
                    None => self.idle.push(worker),
                }
            }
        }
    }

    fn take_for(&mut self, fork_number: usize, warm_suite: Option<usize>) -> Option<Lease> {
        let is_own = |it: &Lease| it.worker == Some(fork_number);
        let suits = |it: &Lease| it.worker.is_none() && Some(it.suite) == warm_suite;
        let own = self.stock.iter().position(is_own);
        self.take_at(own.or_else(|| self.stock.iter().position(suits))?)
    }

    fn take_at(&mut self, place: usize) -> Option<Lease> {
        let lease = self.stock.remove(place)?;
        let (id, locks) = (lease.id, widest_lock(&lease));
        self.running.push(Running { id, locks });
        Some(lease)
    }

    fn has_job_lock(&self) -> bool {
        let running = self.running.iter().map(|it| it.locks);
        let mut scopes = running.chain(self.stock.iter().map(widest_lock));
        scopes.any(|it| it == Some(LockScope::Job))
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

fn widest_lock(lease: &Lease) -> Option<LockScope> {
    lease.locks().into_iter().map(|it| it.scope).max()
}

/// Any other result may bear on what should run next, and how.
fn is_routine(done: &Completion) -> bool {
    done.mode == Mode::Usual && done.attempt.run.outcome() != Outcome::Failed
}

#[cfg(test)]
mod tests;
