//! The part of a job that never changes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use furrow_protocol::{Event, Isolation, Job, Order, Submission, Suite, TestClass};

use crate::Result;
use crate::constraints::Constraints;
use crate::inquiry::Rules;
use crate::layout::Layout;
use crate::plan::{Past, Plan};
use crate::secrets::Secrets;

/// A larger suite would keep its job locked for too long while it is partitioned.
const MAX_SURVEYED_CLASSES: usize = 20_000;

pub struct Roster {
    pub id: i64,
    /// A local run has none.
    pub submitter: Option<i64>,
    pub submission: Submission,
    pub plan: Plan,
    pub constraints: Constraints,
    /// The units without a constraint, in order: those that are urgent, and each suite's others.
    pub urgent: Vec<u32>,
    pub lines: Vec<Vec<u32>>,
    /// By suite, the last layout that was read, and for how many workers it was made.
    pub layouts: Mutex<HashMap<usize, (usize, Arc<Layout>)>>,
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
    /// Fails if the constraints cannot be met.
    pub fn new(
        id: i64,
        submitter: Option<i64>,
        submission: Submission,
        plan: Plan,
    ) -> Result<Self> {
        let constraints = Constraints::new(&submission.job, &plan)?;
        let (mut urgent, mut lines) = (Vec::new(), vec![Vec::new(); submission.job.suites.len()]);
        for (unit, place) in (0..).zip(&plan.order) {
            match (unit as usize) < plan.urgent {
                _ if constraints.binds(unit) => {}
                true => urgent.push(unit),
                false => lines[place.suite].push(unit),
            }
        }
        Ok(Self {
            id,
            submitter,
            secrets: Secrets::of(&submission.job),
            submission,
            plan,
            constraints,
            urgent,
            lines,
            layouts: Mutex::default(),
        })
    }

    /// Without isolation the order bears on verdicts, and must not hang on when a survey comes.
    pub fn may_partition(&self, suite: usize) -> bool {
        let job = self.job();
        job.order == Order::Dependence
            && job.isolation != Isolation::None
            && (job.suites.get(suite)).is_some_and(|it| it.classes.len() <= MAX_SURVEYED_CLASSES)
    }

    /// The events as they may be stored. What a local run's classes used is kept elsewhere.
    pub fn storable<'a>(&self, events: &'a [Event]) -> Cow<'a, [Event]> {
        let mut events = self.secrets.hidden_in(events);
        if self.submitter.is_none() {
            for event in events.to_mut() {
                match event {
                    Event::Confirming(result) | Event::Finished(result) => result.run.inputs = None,
                    Event::NoTests { inputs, .. } => *inputs = None,
                    _ => {}
                }
            }
        }
        events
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
        self.past.estimate()
    }
}
