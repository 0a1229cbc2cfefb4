//! The units that were declared to follow others, or to need locks.

use std::collections::{BTreeSet, HashMap};

use furrow_protocol::{Job, Lock, LockScope, Suite, TestClass, chains};

use crate::intake::{MAX_NAME_BYTES, check_count, check_text};
use crate::plan::Plan;
use crate::{Error, Result, micros};

const MAX_LOCKS_OF_CLASS: usize = 64;
const MAX_GROUPS: usize = 10_000;

/// An index into [`Constraints::locks`].
pub type LockId = usize;

/// A chain is leased under the number of its first unit.
#[derive(Default)]
pub struct Constraints {
    /// In ascending order.
    locks: Vec<Lock>,
    pub groups: Vec<Group>,
    /// By the first unit of each chain, its others.
    followers: HashMap<u32, Vec<u32>>,
    /// For each unit with a constraint.
    group_of: HashMap<u32, usize>,
}

/// The chains and single classes of a suite that need the same locks.
pub struct Group {
    pub suite: usize,
    pub locks: Vec<LockId>,
    /// In the planned order.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub unit: u32,
    /// Whether one of its classes failed last time.
    pub is_urgent: bool,
    /// The estimated time that the job takes at least, from when this begins.
    pub critical_us: i64,
}

impl Constraints {
    pub fn new(job: &Job, plan: &Plan) -> Result<Self> {
        if !job.has_constraints() {
            return Ok(Self::default());
        }
        let classes = job.suites.iter().flat_map(|it| &it.classes);
        let locks = BTreeSet::from_iter(classes.flat_map(|it| &it.locks));
        let mut all = Self {
            locks: locks.into_iter().cloned().collect(),
            ..Self::default()
        };
        let mut units = Vec::from_iter(job.suites.iter().map(|it| vec![0; it.classes.len()]));
        for (unit, place) in (0..).zip(&plan.order) {
            units[place.suite][place.class] = unit;
        }
        for (index, (suite, units)) in job.suites.iter().zip(&units).enumerate() {
            all.add_suite(index, suite, units, plan)?;
        }
        check_count("different sets of locks", all.groups.len(), 0..=MAX_GROUPS)?;
        for group in all.groups.iter_mut().filter(|it| !it.locks.is_empty()) {
            let mut later_us = 0;
            for entry in group.entries.iter_mut().rev() {
                later_us += entry.critical_us;
                entry.critical_us = later_us;
            }
        }
        Ok(all)
    }

    /// `units` are those of the suite's classes.
    fn add_suite(&mut self, index: usize, suite: &Suite, units: &[u32], plan: &Plan) -> Result<()> {
        let mut runs = chains(&suite.classes).map_err(|it| Error::Invalid(it.to_string()))?;
        let chained = BTreeSet::from_iter(runs.iter().flatten().copied());
        let stands_alone =
            |it: &usize| !suite.classes[*it].locks.is_empty() && !chained.contains(it);
        runs.extend((0..units.len()).filter(stands_alone).map(|it| vec![it]));
        runs.sort_by_cached_key(|run| run.iter().map(|&it| units[it]).min());
        let mut by_locks = HashMap::new();
        for run in runs {
            let locks = self.ids(run.iter().flat_map(|&it| &suite.classes[it].locks));
            let group = *by_locks.entry(locks.clone()).or_insert_with(|| {
                self.groups.push(Group {
                    suite: index,
                    locks,
                    entries: Vec::new(),
                });
                self.groups.len() - 1
            });
            let durations = run.iter().map(|&it| plan.past[index][it].estimate());
            let members = Vec::from_iter(run.iter().map(|&it| units[it]));
            self.groups[group].entries.push(Entry {
                unit: members[0],
                is_urgent: members.iter().any(|&it| (it as usize) < plan.urgent),
                critical_us: durations.map(micros).sum(),
            });
            self.group_of.extend(members.iter().map(|&it| (it, group)));
            if members.len() > 1 {
                self.followers.insert(members[0], members[1..].to_vec());
            }
        }
        Ok(())
    }

    pub fn has_locks(&self) -> bool {
        !self.locks.is_empty()
    }

    pub fn binds(&self, unit: u32) -> bool {
        self.group_of.contains_key(&unit)
    }

    pub fn followers(&self, unit: u32) -> &[u32] {
        self.followers.get(&unit).map_or(&[], Vec::as_slice)
    }

    /// The units that a lease on this one runs.
    pub fn members(&self, unit: u32) -> impl Iterator<Item = u32> {
        std::iter::once(unit).chain(self.followers(unit).iter().copied())
    }

    /// With those of its chain.
    pub fn locks_of(&self, unit: u32) -> &[LockId] {
        (self.group_of.get(&unit)).map_or(&[], |&group| &self.groups[group].locks)
    }

    pub fn spans_agents(&self, lock: LockId) -> bool {
        self.locks[lock].scope == LockScope::Job
    }

    /// An agent names the company of a replay, and may name locks that the job does not have.
    pub fn ids<'a>(&self, locks: impl IntoIterator<Item = &'a Lock>) -> Vec<LockId> {
        let ids = (locks.into_iter()).filter_map(|it| self.locks.binary_search(it).ok());
        BTreeSet::from_iter(ids).into_iter().collect()
    }
}

pub fn check_locks(class: &TestClass) -> Result<()> {
    let count = class.locks.len();
    check_count("locks of a class", count, 0..=MAX_LOCKS_OF_CLASS)?;
    for lock in &class.locks {
        check_text("a lock's name", &lock.name, MAX_NAME_BYTES)?;
        if lock.name.is_empty() {
            let class = &class.name;
            return Err(Error::Invalid(format!("a lock of {class} has no name")));
        }
    }
    Ok(())
}

/// Keeps the wanted classes, by their indices, and all that they must follow.
pub fn retain_with_forerunners(classes: &mut Vec<TestClass>, is_wanted: impl Fn(usize) -> bool) {
    let places = HashMap::<&String, usize>::from_iter(classes.iter().map(|it| &it.name).zip(0..));
    let mut open = Vec::from_iter((0..classes.len()).filter(|&it| is_wanted(it)));
    let mut is_kept = vec![false; classes.len()];
    while let Some(class) = open.pop() {
        if !std::mem::replace(&mut is_kept[class], true) {
            open.extend(classes[class].after.iter().filter_map(|it| places.get(it)));
        }
    }
    let mut is_kept = is_kept.into_iter();
    classes.retain(|_| is_kept.next() == Some(true));
}
