//! Turns attempts into events, verdicts and history.

use std::time::{Duration, SystemTime};

use furrow_protocol::{
    Attempt, ClassResult, ClassRun, Completion, Ending, Event, Finding, Isolation, LeaseId, Mode,
    Outcome, Status, VmMetrics,
};

use super::Round;
use crate::inquiry::{Step, Verdict};
use crate::roster::Unit;
use crate::{micros, time_of};

/// A recorded duration stands until a run differs from it by a tenth and this much more.
const DURATION_SLACK: Duration = Duration::from_millis(2);

/// A row of `attempts`.
pub struct AttemptRecord {
    pub lease: LeaseId,
    pub agent: i64,
    pub mode: Option<&'static str>,
    pub ending: &'static str,
    pub verdict: Option<&'static str>,
    pub time: Option<(SystemTime, Duration)>,
    pub metrics: VmMetrics,
    pub retirement: Option<String>,
}

/// What is now known of a class. Where an option is absent, the record stays.
#[derive(Default)]
pub struct Lesson {
    pub failed: Option<bool>,
    pub retires: Option<bool>,
    pub duration: Option<Duration>,
    /// Why it needs a JVM of its own.
    pub fresh_reason: Option<String>,
}

impl AttemptRecord {
    pub(super) fn of(lease: LeaseId, agent: i64, mode: &Mode, attempt: &Attempt) -> Self {
        Self {
            mode: Some(match mode {
                Mode::Usual => "usual",
                Mode::Fresh => "fresh",
                Mode::After(_) => "after",
                Mode::Beside(_) => "beside",
            }),
            ending: ending_word(&attempt.run),
            time: Some((attempt.run.started, attempt.run.duration)),
            metrics: attempt.metrics,
            ..Self::abandoned(lease, agent)
        }
    }

    pub(super) fn abandoned(lease: LeaseId, agent: i64) -> Self {
        Self {
            lease,
            agent,
            mode: None,
            ending: "abandoned",
            verdict: None,
            time: None,
            metrics: VmMetrics::default(),
            retirement: None,
        }
    }
}

impl Round<'_> {
    pub(super) fn settle(&mut self, agent: i64, completion: Completion) {
        if self.is_chain(completion.lease) {
            return self.settle_chain(agent, completion);
        }
        let Completion {
            lease,
            mode,
            mut attempt,
            ..
        } = completion;
        let unit = self.roster.unit(lease.unit);
        let retirement = attempt.retirement.take().filter(|_| mode == Mode::Usual);
        if mode == Mode::Usual {
            self.learn_from_shared_jvm(unit, &attempt, retirement.clone());
        }
        let record = AttemptRecord {
            retirement: retirement.map(|reason| self.roster.secrets.hidden(reason)),
            ..AttemptRecord::of(lease, agent, &mode, &attempt)
        };
        let rules = self.roster.rules(unit.suite);
        let step = self.take_inquiry(lease).advance(&mode, attempt, rules);
        self.follow(step, record);
    }

    pub(super) fn abandon(&mut self, agent: i64, lease: LeaseId, reason: &str) {
        if self.is_chain(lease) {
            return self.abandon_chain(agent, lease, reason);
        }
        let step = (self.take_inquiry(lease)).abandon(reason, time_of(self.now_ms));
        self.follow(step, AttemptRecord::abandoned(lease, agent));
    }

    fn is_chain(&self, lease: LeaseId) -> bool {
        !self.roster.constraints.followers(lease.unit).is_empty()
    }

    fn follow(&mut self, step: Step, mut record: AttemptRecord) {
        let lease = record.lease;
        match step {
            Step::Again(inquiry) => self.requeue(lease, inquiry),
            Step::Confirm(inquiry, run) => {
                self.show_unconfirmed(lease.unit, run);
                self.requeue(lease, inquiry);
            }
            Step::Verdict(verdict) => {
                self.close_lease(lease);
                record.verdict = Some(self.conclude(lease.unit, verdict));
            }
        }
        self.changes.attempts.push(record);
    }

    pub(super) fn show_unconfirmed(&mut self, unit: u32, run: ClassRun) {
        let unit = self.roster.unit(unit);
        self.tell(Event::Confirming(ClassResult {
            suite: unit.suite_index,
            class: unit.class.name.clone(),
            outcome: Outcome::Failed,
            run,
            finding: None,
        }));
    }

    /// Gives the word for the verdict.
    pub(super) fn conclude(&mut self, number: u32, verdict: Verdict) -> &'static str {
        let Verdict {
            outcome,
            run,
            finding,
        } = verdict;
        let (unit, failed) = (self.roster.unit(number), outcome == Outcome::Failed);
        let (suite, class) = (unit.suite_index, unit.class.name.clone());
        self.learn_from_verdict(unit, failed, &run);
        if run.tests.is_empty() && !failed {
            self.tell(Event::NoTests {
                suite,
                class,
                inputs: run.inputs,
            });
            return "empty";
        }
        if let Some(finding) = &finding {
            self.learn_from_finding(unit, finding);
        }
        let progress = &mut self.progress;
        // Old failures run together at the start, which says nothing of the classes after them.
        if failed {
            *progress.hints.streaks.entry(suite).or_default() += u32::from(!unit.past.failed);
            progress.hints.paces_us.remove(&suite);
        } else {
            progress.hints.streaks.remove(&suite);
            let pace_us = progress.hints.paces_us.entry(suite).or_default();
            *pace_us = micros(run.duration).max(*pace_us * 9 / 10);
            progress.hints.has_mended |= unit.past.failed;
        }
        if failed && self.roster.job().fail_fast {
            progress.backlog.drop_untouched();
        }
        for test in &run.tests {
            *match test.status {
                Status::Passed => &mut progress.tests.passed,
                Status::Skipped => &mut progress.tests.skipped,
                Status::Failed | Status::Errored => &mut progress.tests.failed,
            } += 1;
        }
        let is_lost = matches!(run.ending, Ending::Lost { .. });
        progress.lost += u32::from(is_lost);
        let (count, word) = match outcome {
            Outcome::Passed => (&mut progress.classes.passed, "passed"),
            Outcome::Skipped => (&mut progress.classes.skipped, "skipped"),
            Outcome::Failed if is_lost => (&mut progress.classes.failed, "lost"),
            Outcome::Failed => (&mut progress.classes.failed, "failed"),
        };
        *count += 1;
        let place = self.changes.events.len();
        self.changes.verdicts.push((number, place));
        self.tell(Event::Finished(ClassResult {
            suite,
            class,
            outcome,
            run,
            finding,
        }));
        word
    }

    fn learn_from_shared_jvm(&mut self, unit: Unit, attempt: &Attempt, retirement: Option<String>) {
        let (name, retires) = (&unit.class.name, retirement.is_some());
        if self.roster.job().isolation == Isolation::Reset && retires != unit.past.retires {
            self.lesson(unit).retires = Some(retires);
        }
        if let Some(reason) = retirement {
            self.tell(Event::Retired {
                suite: unit.suite_index,
                class: name.clone(),
                reason,
            });
        }
        if attempt.distrust.is_some() {
            self.lesson(unit).fresh_reason = attempt.distrust.clone();
        }
    }

    fn learn_from_verdict(&mut self, unit: Unit, failed: bool, run: &ClassRun) {
        let class = unit.class;
        // Some of its tests passing does not show that all do.
        let is_whole = class.include.is_empty() && run.ending == Ending::Completed;
        if failed || is_whole && unit.past.failed {
            self.lesson(unit).failed = Some(failed);
        }
        let stands = |old: Duration| old.abs_diff(run.duration) <= old / 10 + DURATION_SLACK;
        if is_whole && !unit.past.duration.is_some_and(stands) {
            self.lesson(unit).duration = Some(run.duration);
        }
    }

    fn learn_from_finding(&mut self, unit: Unit, finding: &Finding) {
        let class = &unit.class.name;
        let roster = self.roster;
        let mut needs_fresh = |unit: Unit, reason: &str| {
            self.lesson(unit).fresh_reason = Some(reason.to_owned());
        };
        match finding {
            Finding::AuditDifference { .. } => needs_fresh(unit, "an audit found a difference"),
            Finding::IsolationMiss { polluters } => {
                needs_fresh(unit, "it fails in a reset JVM");
                let is_polluter = |it: &Unit| {
                    it.suite_index == unit.suite_index
                        && polluters == std::slice::from_ref(&it.class.name)
                };
                if let Some(polluter) = roster.units().find(is_polluter) {
                    needs_fresh(polluter, &format!("it pollutes {class}"));
                }
            }
            Finding::Collision { neighbours } => {
                let known = self.progress.hints.collisions.entry(class.clone());
                known.or_default().extend(neighbours.clone());
                let pairs = neighbours.iter().map(|it| (class.clone(), it.clone()));
                self.changes.collisions.extend(pairs);
            }
            Finding::Unstable { .. } | Finding::Flaky { .. } => {}
        }
    }

    fn lesson(&mut self, unit: Unit) -> &mut Lesson {
        let (module, execution) = (unit.suite.module.clone(), unit.suite.execution.clone());
        let key = (module, execution, unit.class.name.clone());
        self.changes.lessons.entry(key).or_default()
    }
}

fn ending_word(run: &ClassRun) -> &'static str {
    match (&run.ending, run.outcome()) {
        (Ending::Completed, Outcome::Failed) => "failed",
        (Ending::Completed, _) => "passed",
        (Ending::Died { .. }, _) => "died",
        (Ending::TimedOut { .. }, _) => "timed_out",
        (Ending::Lost { .. }, _) => "lost",
    }
}
