//! The units that wait, and which of them goes next.

mod lanes;
mod locks;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use furrow_protocol::{LeaseId, Order};
use serde::{Deserialize, Serialize};

pub use self::lanes::{Lanes, MAX_LANES};
use self::locks::Locks;
use crate::constraints::{Entry, LockId};
use crate::micros;
use crate::roster::Roster;

/// About what it costs a worker to leave its JVM for one of another suite.
const SUITE_CHANGE: Duration = Duration::from_millis(500);

/// A chain counts as one unit here.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    /// The next leases of units that have had one. They go first.
    pub again: VecDeque<LeaseId>,
    /// Those that must wait for locks.
    pub again_with_locks: Vec<(LeaseId, Vec<LockId>)>,
    /// How many have been taken of the roster's urgent units, of each line, and of each group.
    urgent: usize,
    #[serde(rename = "lanes")]
    lines: Vec<usize>,
    groups: Vec<usize>,
    /// By suite. They hold the rest of its line, and go with their last unit.
    pub partitions: BTreeMap<usize, Lanes>,
    pub locks: Locks,
    /// The units that have had no lease, and their estimated time.
    pub untouched: usize,
    pub untouched_us: i64,
}

/// A worker that wants a lease.
pub struct Taker {
    pub fork_number: usize,
    pub warm_suite: Option<usize>,
    /// What the leases of its shift need.
    pub locks_in_shift: Vec<LockId>,
    /// How many workers the job has.
    pub workers: usize,
    pub now_ms: i64,
}

/// Where an untouched unit is to come from.
#[derive(Clone, Copy)]
enum Source {
    Next { suite: usize },
    Longest { suite: usize },
    Group(usize),
}

impl Backlog {
    pub fn new(roster: &Roster) -> Self {
        let groups = &roster.constraints.groups;
        let entries = groups.iter().map(|it| it.entries.len());
        let lengths = roster.lines.iter().map(Vec::len).chain(entries);
        Self {
            lines: vec![0; roster.lines.len()],
            groups: vec![0; groups.len()],
            untouched: roster.urgent.len() + lengths.sum::<usize>(),
            untouched_us: (roster.units().map(|it| micros(it.estimate()))).sum(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.again.len() + self.again_with_locks.len() + self.untouched
    }

    /// About how many could run now, were there agents enough. Of the classes behind a lock of the
    /// whole job, one could at most.
    pub fn ready(&self, roster: &Roster) -> usize {
        let constraints = &roster.constraints;
        let again = self.again_with_locks.iter();
        let mut held_up = again.filter(|it| self.locks.any_is_held(&it.1)).count();
        for (group, taken) in constraints.groups.iter().zip(&self.groups) {
            if self.untouched > 0 && group.locks.iter().any(|&it| constraints.spans_agents(it)) {
                let may_run = usize::from(!self.locks.any_is_held(&group.locks));
                held_up += (group.entries.len() - taken).saturating_sub(may_run);
            }
        }
        self.len() - held_up
    }

    /// A unit that needs another attempt, or else an urgent one, or else one that is too long to
    /// wait or has a constraint, or else the next of the warm suite, or else the next of any.
    pub fn take(&mut self, roster: &Roster, taker: &Taker) -> Option<LeaseId> {
        let mut again = self.again_with_locks.iter();
        if let Some(place) = again.position(|(_, locks)| self.may_have(taker, locks)) {
            let (lease, locks) = self.again_with_locks.remove(place);
            self.locks.take(&roster.constraints, &locks, lease.unit);
            return Some(lease);
        }
        if let Some(lease) = self.again.pop_front() {
            return Some(lease);
        }
        if self.untouched == 0 {
            return None;
        }
        if let Some(&unit) = roster.urgent.get(self.urgent) {
            self.urgent += 1;
            return Some(self.touch(roster, unit));
        }
        let source = self.choose(roster, taker)?;
        Some(self.take_from(roster, source, taker.fork_number))
    }

    /// What the worker would get of the suite without stealing.
    pub fn next_for(&self, roster: &Roster, suite: usize, worker: usize) -> Option<u32> {
        let unit = match self.partitions.get(&suite) {
            Some(lanes) => lanes.next_for(worker),
            None => self.head_of_line(roster, suite),
        };
        unit.filter(|_| self.untouched > 0)
    }

    /// The suite must have a unit that waits in its line or lanes.
    pub fn take_next(&mut self, roster: &Roster, suite: usize, worker: usize) -> LeaseId {
        self.take_from(roster, Source::Next { suite }, worker)
    }

    /// How many wait in the suite's line or lanes.
    pub fn count_in(&self, roster: &Roster, suite: usize) -> usize {
        (roster.lines[suite].len() - self.lines[suite]).min(self.untouched)
    }

    pub fn waiting_in(&self, roster: &Roster, suite: usize) -> Vec<u32> {
        match self.partitions.get(&suite) {
            Some(lanes) => lanes.waiting().collect(),
            None => roster.lines[suite][self.lines[suite]..].to_vec(),
        }
    }

    /// Leaves these workers' lanes to others.
    pub fn disown(&mut self, workers: &[usize]) {
        (self.partitions.values_mut()).for_each(|it| it.disown(workers));
    }

    pub fn drop_untouched(&mut self) {
        (self.untouched, self.untouched_us) = (0, 0);
        self.partitions.clear();
    }

    fn choose(&self, roster: &Roster, taker: &Taker) -> Option<Source> {
        let free = self.choose_free(roster, taker);
        let suite = free.map(|(_, suite, _)| suite);
        let entries = (roster
            .constraints
            .groups
            .iter()
            .zip(&self.groups)
            .enumerate())
        .filter(|(_, (group, _))| self.may_have(taker, &group.locks))
        .filter_map(|(index, (group, &taken))| Some((index, group, group.entries.get(taken)?)));
        // Classes that cannot overlap are best begun early, but not at the price of a new JVM each.
        let is_due = |it: &Entry| it.is_urgent || self.is_most_of_a_share(it.critical_us, taker);
        let entries =
            entries.filter(|(_, group, it)| suite.is_none_or(|it| it == group.suite) || is_due(it));
        let rank = |it: &Entry| (it.is_urgent, it.critical_us, Reverse(it.unit));
        let Some((group, _, entry)) = entries.max_by_key(|(.., it)| rank(it)) else {
            return free.map(|(source, ..)| source);
        };
        let goes_before = |&(.., time_us): &(Source, usize, i64)| {
            !entry.is_urgent
                && time_us > entry.critical_us
                && self.is_most_of_a_share(time_us, taker)
        };
        let free = free.filter(goes_before);
        Some(free.map_or(Source::Group(group), |(source, ..)| source))
    }

    /// Among the units without a constraint. Also gives the suite and the recorded time.
    fn choose_free(&self, roster: &Roster, taker: &Taker) -> Option<(Source, usize, i64)> {
        let worker = taker.fork_number;
        let has_work = |&suite: &usize| self.head_of_line(roster, suite).is_some();
        let suites = || (0..self.lines.len()).filter(has_work);
        let owned = || (self.partitions.iter()).find(|(_, it)| it.next_for(worker).is_some());
        let suite = (taker.warm_suite.filter(has_work))
            .or_else(|| owned().map(|(&suite, _)| suite))
            .or_else(|| suites().min_by_key(|&it| self.head_of_line(roster, it)))?;
        let known_us = |unit: u32| roster.unit(unit).past.duration.map_or(0, micros);
        let next = self.next_for(roster, suite, worker);
        let usual = (Source::Next { suite }, suite, next.map_or(0, known_us));
        if roster.job().order == Order::Name {
            return Some(usual);
        }
        let overdue = |other: usize| {
            let (unit, owner) = match self.partitions.get(&other) {
                Some(lanes) => Some(lanes.longest())
                    .filter(|&(unit, _)| known_us(unit) > lanes.layout.slack_us)?,
                None => (self.head_of_line(roster, other)?, None),
            };
            let time_us = known_us(unit);
            // Another worker gets more time to come to a class of its own.
            let is_cared_for = owner.is_some_and(|it| it != worker) && next.is_some();
            let price_us = micros(SUITE_CHANGE) * i64::from(other != suite || is_cared_for);
            let weighed_us = if is_cared_for { time_us / 2 } else { time_us };
            (self.is_most_of_a_share(weighed_us, taker) && time_us > usual.2 + price_us)
                .then_some((Source::Longest { suite: other }, other, time_us))
        };
        let overdue = suites().filter_map(overdue).max_by_key(|it| it.2);
        Some(overdue.unwrap_or(usual))
    }

    /// If such a class waited, the job would end with it alone.
    fn is_most_of_a_share(&self, time_us: i64, taker: &Taker) -> bool {
        taker.workers > 1 && 2 * time_us > self.untouched_us / taker.workers as i64
    }

    /// A worker that would only wait for a lock on its host may as well wait here.
    fn may_have(&self, taker: &Taker, locks: &[LockId]) -> bool {
        self.locks.are_free(locks, taker.now_ms)
            && !locks.iter().any(|it| taker.locks_in_shift.contains(it))
    }

    /// Once the suite is partitioned, this only shows how far it has come.
    fn head_of_line(&self, roster: &Roster, suite: usize) -> Option<u32> {
        roster.lines.get(suite)?.get(self.lines[suite]).copied()
    }

    fn take_from(&mut self, roster: &Roster, source: Source, worker: usize) -> LeaseId {
        let unit = match source {
            Source::Group(index) => {
                let group = &roster.constraints.groups[index];
                let unit = group.entries[self.groups[index]].unit;
                self.groups[index] += 1;
                self.locks.take(&roster.constraints, &group.locks, unit);
                unit
            }
            Source::Next { suite } | Source::Longest { suite } => {
                let others = self.partitions.iter_mut().filter(|(it, _)| **it != suite);
                others.for_each(|(_, lanes)| lanes.disown(&[worker]));
                let unit = match (self.partitions.get_mut(&suite), source) {
                    (Some(lanes), Source::Next { .. }) => lanes.take_for(worker),
                    (Some(lanes), _) => lanes.take_longest(),
                    (None, _) => roster.lines[suite][self.lines[suite]],
                };
                self.lines[suite] += 1;
                self.partitions.retain(|_, it| !it.is_empty());
                unit
            }
        };
        self.touch(roster, unit)
    }

    fn touch(&mut self, roster: &Roster, unit: u32) -> LeaseId {
        self.untouched -= 1;
        for member in roster.constraints.members(unit) {
            self.untouched_us -= micros(roster.unit(member).estimate());
        }
        LeaseId { unit, attempt: 1 }
    }
}
