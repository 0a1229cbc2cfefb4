//! The part of a job that never changes.

use std::time::Duration;

use furrow_protocol::{Isolation, Job, Submission, Suite, TestClass};

use crate::inquiry::Rules;
use crate::plan::{Past, Plan};
use crate::secrets::Secrets;

/// What a class without history is taken to cost, when jobs are compared.
const UNKNOWN_DURATION: Duration = Duration::from_secs(1);

pub struct Roster {
    pub id: i64,
    /// A local run has none.
    pub submitter: Option<i64>,
    pub submission: Submission,
    pub plan: Plan,
    /// For each suite, its units that are not urgent, in order.
    pub lanes: Vec<Vec<u32>>,
    pub secrets: Secrets,
}

/// One class of the job.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub suite_index: usize,
    pub suite: &'a Suite,
    pub class: &'a TestClass,
    pub past: Past,
}

impl Roster {
    pub fn new(id: i64, submitter: Option<i64>, submission: Submission, plan: Plan) -> Self {
        let mut lanes = vec![Vec::new(); submission.job.suites.len()];
        for (unit, place) in (0..).zip(&plan.order).skip(plan.urgent) {
            lanes[place.suite].push(unit);
        }
        Self {
            id,
            submitter,
            secrets: Secrets::of(&submission.job),
            submission,
            plan,
            lanes,
        }
    }

    pub fn job(&self) -> &Job {
        &self.submission.job
    }

    pub fn unit(&self, unit: u32) -> Unit<'_> {
        let place = self.plan.order[unit as usize];
        let suite = &self.job().suites[place.suite];
        Unit {
            suite_index: place.suite,
            suite,
            class: &suite.classes[place.class],
            past: self.plan.past[place.suite][place.class],
        }
    }

    pub fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        (0..self.plan.order.len() as u32).map(|unit| self.unit(unit))
    }

    pub fn rules(&self, suite: &Suite) -> Rules {
        let job = self.job();
        Rules {
            trusts_shared: job.isolation == Isolation::None,
            is_crowded: job.workers > suite.build_forks,
            build_is_serial: suite.build_forks <= 1,
            audits: job.audit,
            retries: suite.retries,
        }
    }
}

impl Unit<'_> {
    pub fn estimate(&self) -> Duration {
        self.past.duration.unwrap_or(UNKNOWN_DURATION)
    }
}
