//! Asks for surveys, takes them in, and says what to partition.

use std::time::Duration;

use furrow_dependence::partition::Head;
use furrow_protocol::{Lease, Mode, Survey, SurveyOrder};
use serde::{Deserialize, Serialize};

use super::{Round, Terms};
use crate::backlog::{Lanes, MAX_LANES};
use crate::layout::{Layout, Piece};
use crate::{micros, millis};

/// Each survey reads its module's siblings too. So in a job of more suites than `FEW_SUITES`, one
/// with fewer classes waiting than `WORTH_A_SURVEY` would cost more than it gains.
const FEW_SUITES: usize = 4;
const WORTH_A_SURVEY: usize = 16;
const TRAIL_CLASSES: usize = 16;

/// How far a suite's survey has come.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Surveying {
    /// Of the shift with this number.
    Asked(u32),
    /// It was last partitioned for so many workers.
    Stored(usize),
    /// It was unsound.
    Refused,
}

/// What a worker was given lately.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trail {
    suite: usize,
    /// Indices in the suite.
    classes: Vec<usize>,
    /// When it should be done with them.
    due_ms: i64,
}

/// What a layout is made from, besides the survey.
pub struct Draft {
    pub pieces: Vec<Piece>,
    pub heads: Vec<Head>,
    /// Each head's worker, unless that is yet to come.
    pub owners: Vec<Option<usize>>,
}

impl Round<'_> {
    /// The first shift to run some of a suite surveys it.
    pub(super) fn order_survey(&mut self, shift: u32, leases: &[Lease]) -> Option<SurveyOrder> {
        let is_wanted = |suite: &usize| {
            self.roster.may_partition(*suite)
                && !self.progress.surveys.contains_key(suite)
                && self.is_worth_a_partition(*suite)
        };
        let suite = leases.iter().map(|it| it.suite).find(is_wanted)?;
        self.progress.surveys.insert(suite, Surveying::Asked(shift));
        let classes = self.roster.job().suites[suite].classes.iter();
        let classes = classes.map(|it| it.name.clone()).collect();
        Some(SurveyOrder { suite, classes })
    }

    /// Lets any shift be asked for what this one has not brought.
    pub(super) fn forget_survey_orders(&mut self, shift: u32) {
        (self.progress.surveys).retain(|_, it| *it != Surveying::Asked(shift));
    }

    pub(super) fn take_survey(&mut self, survey: Survey) {
        let (suite, surveys) = (survey.suite, &mut self.progress.surveys);
        if !self.roster.may_partition(suite)
            || !matches!(surveys.get(&suite), None | Some(Surveying::Asked(_)))
        {
            return;
        }
        match survey.validate(self.roster.job().suites[suite].classes.len()) {
            Ok(()) => {
                surveys.insert(suite, Surveying::Stored(0));
                self.changes.surveys.push(survey);
            }
            Err(fault) => {
                tracing::warn!(job = self.roster.id, suite, fault, "survey refused");
                surveys.insert(suite, Surveying::Refused);
            }
        }
    }

    pub(super) fn extend_trail(&self, terms: &mut Terms, worker: usize, batch: &[Lease]) {
        let Some(suite) = batch.first().map(|it| it.suite) else {
            return;
        };
        if !self.roster.may_partition(suite) {
            terms.trails.remove(&worker);
            return;
        }
        let trail = terms.trails.entry(worker).or_default();
        if trail.suite != suite {
            trail.classes.clear();
        }
        let units = (batch.iter()).flat_map(|it| self.roster.constraints.members(it.id.unit));
        let time: Duration = (units.filter_map(|it| self.roster.unit(it).past.duration)).sum();
        (trail.suite, trail.due_ms) = (suite, self.now_ms + millis(time));
        let shared = batch.iter().filter(|it| it.mode == Mode::Usual);
        (trail.classes).extend(shared.map(|it| self.roster.plan.order[it.id.unit as usize].class));
        (trail.classes).drain(..trail.classes.len().saturating_sub(TRAIL_CLASSES));
    }

    /// A suite whose survey is new, or whose job has grown by half since it was partitioned. It is
    /// then taken to be done. One for each round keeps rounds short.
    pub fn next_to_partition(&mut self) -> Option<usize> {
        let workers = self.progress.crew.staying;
        let is_outgrown = |then: usize| then < workers.min(MAX_LANES) && 3 * then <= 2 * workers;
        let (&suite, _) = self.progress.surveys.iter().find(|&(&suite, state)| {
            matches!(*state, Surveying::Stored(then) if is_outgrown(then))
                && self.is_worth_a_partition(suite)
        })?;
        (self.progress.surveys).insert(suite, Surveying::Stored(workers));
        Some(suite)
    }

    /// Plans a lane for each worker that is on the suite, and more if its share of the job is larger.
    pub fn draft(&self, suite: usize, shifts: &[Terms]) -> Draft {
        let (roster, backlog) = (self.roster, &self.progress.backlog);
        let waiting = backlog.waiting_in(roster, suite);
        let staying = shifts.iter().filter(|it| it.leaving_since_ms.is_none());
        let trails = staying.flat_map(|it| &it.trails);
        let head = |(&worker, trail): (&usize, &Trail)| {
            let busy = Duration::from_millis((trail.due_ms - self.now_ms).max(0) as u64);
            let ran = trail.classes.clone();
            (Some(worker), Head { busy, ran })
        };
        let mut lanes = Vec::from_iter(trails.filter(|(_, it)| it.suite == suite).map(head));
        lanes.sort_by_key(|(worker, _)| *worker);

        let time_us: i64 = (waiting.iter().map(|&it| micros(roster.unit(it).estimate()))).sum();
        let share = (time_us + 1) as f64 / (backlog.untouched_us + 1) as f64;
        let deserved = (share * self.progress.crew.staying as f64).round() as usize;
        let count = deserved.max(lanes.len()).clamp(1, MAX_LANES);
        lanes.resize_with(count, Default::default);
        let piece = |unit: u32| Piece {
            unit,
            class: roster.plan.order[unit as usize].class,
            past: roster.unit(unit).past,
        };
        let (owners, heads) = lanes.into_iter().unzip();
        Draft {
            pieces: waiting.into_iter().map(piece).collect(),
            heads,
            owners,
        }
    }

    /// Takes a layout that was made from a draft, with the draft's owners.
    pub fn adopt(&mut self, suite: usize, layout: Layout, owners: Vec<Option<usize>>) {
        let lanes = Lanes::new(layout, owners, self.progress.crew.staying);
        self.progress.backlog.partitions.insert(suite, lanes);
        self.changes.has_partitioned = true;
    }

    fn is_worth_a_partition(&self, suite: usize) -> bool {
        let waiting = self.progress.backlog.count_in(self.roster, suite);
        waiting >= WORTH_A_SURVEY || waiting > 1 && self.roster.job().suites.len() <= FEW_SUITES
    }
}
