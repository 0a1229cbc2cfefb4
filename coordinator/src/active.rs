//! A job that is running: turns its units into leases, and attempts into events and history.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use furrow_protocol::{
    Attempt, ClassResult, Ending, Event, Finding, Isolation, Job, Lease, Mode, Outcome, WorkSource,
};
use tokio::sync::{Notify, mpsc};

use crate::Error;
use crate::inquiry::{Inquiry, Rules, Step, Verdict};
use crate::plan::{Past, Plan};
use crate::store::{Lesson, Store, Unit};

/// After this many failed classes in a row, a suite's classes skip the shared JVM until one passes.
const BROKEN_STREAK: u32 = 3;

pub struct ActiveJob {
    id: i64,
    job: Arc<Job>,
    past: Vec<Vec<Past>>,
    brief_suites: Vec<bool>,
    store: Store,
    events: mpsc::Sender<Event>,
    changed: Notify,
    hints: Mutex<Hints>,
}

/// What this job has shown so far. Losing it would cost time, but change no verdict.
struct Hints {
    /// For each suite, its newly failed classes since one last passed.
    streaks: Vec<u32>,
    /// Whether a class that failed last time has passed, so that the others may too.
    has_mended: bool,
    collisions: HashMap<String, Vec<String>>,
}

impl ActiveJob {
    pub(crate) fn new(
        id: i64,
        job: Arc<Job>,
        plan: Plan,
        store: Store,
        events: mpsc::Sender<Event>,
    ) -> Self {
        let hints = Hints {
            streaks: vec![0; job.suites.len()],
            has_mended: false,
            collisions: plan.collisions,
        };
        Self {
            id,
            job,
            past: plan.past,
            brief_suites: plan.brief_suites,
            store,
            events,
            changed: Notify::new(),
            hints: Mutex::new(hints),
        }
    }

    /// Takes the job out of the queue, with any units that it still has.
    pub async fn close(&self) -> Result<(), Error> {
        Ok(self.store.remove_job(self.id).await?)
    }

    fn rules(&self, suite: usize) -> Rules {
        let (job, suite) = (&self.job, &self.job.suites[suite]);
        Rules {
            trusts_shared: job.isolation == Isolation::None,
            is_crowded: job.workers > suite.build_forks,
            build_is_serial: suite.build_forks <= 1,
            audits: job.audit,
            retries: suite.retries,
        }
    }

    fn lease(&self, unit: Unit) -> Result<Lease, Error> {
        let suite = &self.job.suites[unit.suite];
        let class = suite.classes[unit.class].clone();
        let (rules, inquiry) = (self.rules(unit.suite), read_inquiry(&unit)?);
        let (mode, alone) = inquiry
            .demand(rules)
            .unwrap_or_else(|| self.first_mode(&unit, rules));
        Ok(Lease {
            unit: unit.id,
            attempt: unit.attempt,
            suite: unit.suite,
            mode,
            alone,
            avoid: self
                .hints()
                .collisions
                .get(&class.name)
                .cloned()
                .unwrap_or_default(),
            is_brief: self.brief_suites[unit.suite],
            timeout: inquiry.timeout(suite.timeout),
            class,
        })
    }

    /// A class that is likely to fail runs at once as its confirmation would, and so only once.
    fn first_mode(&self, unit: &Unit, rules: Rules) -> (Mode, bool) {
        let (past, hints) = (&self.past[unit.suite][unit.class], self.hints());
        let is_likely_to_fail =
            hints.streaks[unit.suite] >= BROKEN_STREAK || past.failed && !hints.has_mended;
        match self.job.isolation {
            Isolation::None => (Mode::Usual, false),
            _ if is_likely_to_fail => (Mode::Fresh, rules.is_crowded),
            _ if past.needs_fresh_jvm => (Mode::Fresh, false),
            _ => (Mode::Usual, false),
        }
    }

    /// Gives the verdict's event, and adds what later runs should know of it to `lessons`.
    fn conclude(&self, unit: &Unit, verdict: Verdict, lessons: &mut Vec<Lesson>) -> Event {
        let Verdict {
            outcome,
            run,
            finding,
        } = verdict;
        let (suite, selected) = (unit.suite, &self.job.suites[unit.suite].classes[unit.class]);
        let (class, failed) = (selected.name.clone(), outcome == Outcome::Failed);
        let is_whole = selected.include.is_empty() && run.ending == Ending::Completed;
        // Some of its tests passing does not show that all do.
        if failed || is_whole {
            let duration = is_whole.then_some(run.duration);
            lessons.push(Lesson::Ran {
                class: class.clone(),
                failed,
                duration,
            });
        }
        if run.tests.is_empty() && !failed {
            return Event::NoTests { suite, class };
        }

        let mut hints = self.hints();
        // Old failures run together at the start, which says nothing of the classes after them.
        let failed_before = self.past[suite][unit.class].failed;
        hints.streaks[suite] = if failed {
            hints.streaks[suite] + u32::from(!failed_before)
        } else {
            0
        };
        hints.has_mended |= !failed && failed_before;
        let mut needs_fresh = |class: &String, reason: &str| {
            lessons.push(Lesson::NeedsFreshJvm {
                class: class.clone(),
                reason: reason.to_owned(),
            });
        };
        match &finding {
            Some(Finding::AuditDifference { .. }) => {
                needs_fresh(&class, "an audit found a difference")
            }
            Some(Finding::IsolationMiss { polluters }) => {
                needs_fresh(&class, "it fails in a reset JVM");
                if let [polluter] = &polluters[..] {
                    needs_fresh(polluter, &format!("it pollutes {class}"));
                }
            }
            Some(Finding::Collision { neighbours }) => {
                hints
                    .collisions
                    .entry(class.clone())
                    .or_default()
                    .extend(neighbours.clone());
                let collision = |neighbour| Lesson::Collides {
                    class: class.clone(),
                    neighbour,
                };
                lessons.extend(neighbours.iter().cloned().map(collision));
            }
            _ => {}
        }
        Event::Finished(ClassResult {
            suite,
            class,
            outcome,
            run,
            finding,
        })
    }

    async fn tell(&self, event: Event) {
        // The job is about to be dropped if nobody listens.
        let _ = self.events.send(event).await;
    }

    fn hints(&self) -> MutexGuard<'_, Hints> {
        self.hints.lock().expect("no panic while locked")
    }
}

impl WorkSource for ActiveJob {
    type Error = Error;

    async fn claim(&self, warm_suite: Option<usize>) -> Result<Option<Lease>, Error> {
        loop {
            let changed = self.changed.notified();
            if let Some(unit) = self.store.claim(self.id, warm_suite).await? {
                return self.lease(unit).map(Some);
            }
            // A unit that is out may come back for another attempt.
            if !self.store.has_units(self.id).await? {
                return Ok(None);
            }
            changed.await;
        }
    }

    async fn started(&self, lease: &Lease) {
        let (suite, class) = (lease.suite, lease.class.name.clone());
        self.tell(Event::Started { suite, class }).await;
    }

    async fn complete(&self, lease: Lease, mut attempt: Attempt) -> Result<(), Error> {
        let Some(unit) = self.store.leased(lease.unit, lease.attempt).await? else {
            return Ok(());
        };
        let (suite, class) = (lease.suite, lease.class.name);
        let (mut events, mut lessons) = (Vec::new(), Vec::new());
        if lease.mode == Mode::Usual {
            let retires = attempt.retirement.is_some();
            if self.job.isolation == Isolation::Reset
                && retires != self.past[suite][unit.class].retires
            {
                lessons.push(Lesson::Retires {
                    class: class.clone(),
                    retires,
                });
            }
            if let Some(reason) = attempt.retirement.take() {
                events.push(Event::Retired {
                    suite,
                    class: class.clone(),
                    reason,
                });
            }
            if let Some(reason) = attempt.distrust.clone() {
                lessons.push(Lesson::NeedsFreshJvm {
                    class: class.clone(),
                    reason,
                });
            }
        }
        let mut stops_job = false;
        let next = match read_inquiry(&unit)?.advance(&lease.mode, attempt, self.rules(suite)) {
            Step::Again(next) => Some(next),
            Step::Confirm(next, run) => {
                let (outcome, finding) = (Outcome::Failed, None);
                events.push(Event::Confirming(ClassResult {
                    suite,
                    class,
                    outcome,
                    run,
                    finding,
                }));
                Some(next)
            }
            Step::Verdict(verdict) => {
                stops_job = self.job.fail_fast && verdict.outcome == Outcome::Failed;
                events.push(self.conclude(&unit, verdict, &mut lessons));
                None
            }
        };
        let next = next.as_ref().map(serde_json::to_string).transpose()?;
        if self.store.settle(&self.job, &unit, next, &lessons).await? {
            if stops_job {
                self.store.remove_unstarted(self.id).await?;
            }
            self.changed.notify_waiters();
            for event in events {
                self.tell(event).await;
            }
        }
        Ok(())
    }
}

fn read_inquiry(unit: &Unit) -> serde_json::Result<Inquiry> {
    match unit.inquiry.as_str() {
        "" => Ok(Inquiry::default()),
        stored => serde_json::from_str(stored),
    }
}
