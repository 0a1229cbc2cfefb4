//! How far a job has come. It stays small however many classes the job has, because each round
//! reads and writes it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use furrow_protocol::{Counts, JobState, LeaseId, Usage};
use serde::{Deserialize, Serialize};

use crate::fleet::{Abilities, Demand};
use crate::micros;
use crate::roster::Roster;
use crate::troubles::Troubles;

/// About what it costs a worker to leave its JVM for one of another suite.
const SUITE_CHANGE: Duration = Duration::from_millis(500);

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    pub backlog: Backlog,
    /// How many units are leased.
    pub leased: usize,
    pub crew: Crew,
    pub troubles: Troubles,
    pub hints: Hints,
    pub classes: Counts,
    pub tests: Counts,
    /// Classes that failed only in that no host could run them.
    pub lost: u32,
    pub usage: Usage,
    pub lacks_outputs: bool,
    pub last_sequence: i64,
    pub submitted_at_ms: i64,
    pub started_at_ms: Option<i64>,
}

/// The units that wait.
#[derive(Default, Serialize, Deserialize)]
pub struct Backlog {
    /// The next leases of units that have had one. They go first.
    pub again: VecDeque<LeaseId>,
    /// How many of the urgent units, and of each suite's others, have been taken.
    urgent: usize,
    lanes: Vec<usize>,
    /// The units that have had no lease, and their estimated time.
    pub untouched: usize,
    pub untouched_us: i64,
}

/// The job's shifts, in sum.
#[derive(Default, Serialize, Deserialize)]
pub struct Crew {
    pub last_shift: u32,
    /// The highest fork number so far, and those below it that no shift has.
    highest_fork: usize,
    free_forks: BTreeSet<usize>,
    /// Workers in shifts that are not leaving.
    pub staying: usize,
    /// When it last had an agent, or was submitted.
    pub served_at_ms: i64,
}

/// What this job has shown so far. It bears on speed, and on no verdict.
#[derive(Default, Serialize, Deserialize)]
pub struct Hints {
    /// By suite, its newly failed classes since one last passed.
    pub streaks: HashMap<usize, u32>,
    /// By suite, how long its latest passes took at most, where earlier ones count less and less.
    pub paces_us: HashMap<usize, i64>,
    /// Whether a class that failed last time has passed, so that the others may too.
    pub has_mended: bool,
    pub collisions: HashMap<String, Vec<String>>,
}

impl Progress {
    pub fn new(roster: &Roster, now_ms: i64) -> Self {
        Self {
            backlog: Backlog {
                lanes: vec![0; roster.lanes.len()],
                untouched: roster.plan.order.len(),
                untouched_us: (roster.units().map(|it| micros(it.estimate()))).sum(),
                ..Backlog::default()
            },
            crew: Crew {
                served_at_ms: now_ms,
                ..Crew::default()
            },
            submitted_at_ms: now_ms,
            ..Self::default()
        }
    }

    /// How many more workers it could use.
    pub fn room(&self, roster: &Roster) -> usize {
        let waiting = self.backlog.len();
        let unmanned = (waiting + self.leased).saturating_sub(self.crew.staying);
        let allowed = roster.job().workers.saturating_sub(self.crew.workers());
        waiting.min(unmanned).min(allowed)
    }

    pub fn demand(&self, roster: &Roster) -> Demand {
        let (job, crew) = (roster.job(), &self.crew);
        Demand {
            job: roster.id,
            project: job.project.clone(),
            priority: roster.submission.priority,
            needs: Abilities {
                jdks: job.suites.iter().map(|it| it.launch.java_version).collect(),
                labels: roster.submission.requires.clone(),
            },
            shunned: self.troubles.shunned(),
            last_trouble: self.troubles.last.clone(),
            waiting: self.backlog.len(),
            waiting_us: self.backlog.untouched_us,
            workers: crew.staying,
            room: self.room(roster),
            served_at_ms: crew.served_at_ms,
        }
    }

    /// The state in which it ends by itself, once no unit and no shift is left.
    pub fn conclusion(&self) -> Option<(JobState, Option<String>)> {
        if self.backlog.len() + self.leased + self.crew.workers() > 0 {
            return None;
        }
        let Counts {
            passed,
            failed,
            skipped,
        } = self.classes;
        Some(match self.lost {
            0 if failed > 0 => (JobState::Failed, None),
            0 if passed + skipped == 0 => (JobState::NoTests, None),
            0 => (JobState::Passed, None),
            lost => {
                let error = format!("hosts kept failing under {lost} of the classes");
                (JobState::Error, Some(error))
            }
        })
    }
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.again.len() + self.untouched
    }

    /// A unit that needs another attempt, or else an urgent one, or else one too long to wait, or
    /// else the next of the warm suite, or else the next of any.
    pub fn take(
        &mut self,
        roster: &Roster,
        warm_suite: Option<usize>,
        workers: usize,
    ) -> Option<LeaseId> {
        if let Some(lease) = self.again.pop_front() {
            return Some(lease);
        }
        if self.untouched > 0 && self.urgent < roster.plan.urgent {
            self.urgent += 1;
            return Some(self.touch(roster, self.urgent as u32 - 1));
        }
        let heads = || (0..self.lanes.len()).filter_map(|suite| self.next_of(roster, suite));
        let warm = warm_suite.and_then(|suite| self.next_of(roster, suite));
        let usual = warm.or_else(|| heads().min())?;
        let known_us = |&unit: &u32| roster.unit(unit).past.duration.map_or(0, micros);
        // A class that is most of a worker's share would otherwise end the job alone.
        let cannot_wait = |unit: &u32| {
            workers > 1
                && 2 * known_us(unit) > self.untouched_us / workers as i64
                && known_us(unit) > known_us(&usual) + micros(SUITE_CHANGE)
        };
        let unit = heads().filter(cannot_wait).max_by_key(known_us);
        self.take_of(roster, roster.unit(unit.unwrap_or(usual)).suite_index)
    }

    /// The suite's next unit that is not urgent.
    pub fn next_of(&self, roster: &Roster, suite: usize) -> Option<u32> {
        let unit = roster.lanes.get(suite)?.get(self.lanes[suite]);
        unit.copied().filter(|_| self.untouched > 0)
    }

    pub fn take_of(&mut self, roster: &Roster, suite: usize) -> Option<LeaseId> {
        let unit = self.next_of(roster, suite)?;
        self.lanes[suite] += 1;
        Some(self.touch(roster, unit))
    }

    pub fn drop_untouched(&mut self) {
        (self.untouched, self.untouched_us) = (0, 0);
    }

    fn touch(&mut self, roster: &Roster, unit: u32) -> LeaseId {
        self.untouched -= 1;
        self.untouched_us -= micros(roster.unit(unit).estimate());
        LeaseId { unit, attempt: 1 }
    }
}

impl Crew {
    pub fn workers(&self) -> usize {
        self.highest_fork - self.free_forks.len()
    }

    /// The lowest that is free.
    pub fn take_fork_number(&mut self) -> usize {
        self.free_forks.pop_first().unwrap_or_else(|| {
            self.highest_fork += 1;
            self.highest_fork
        })
    }

    pub fn free_fork_numbers(&mut self, numbers: &[usize]) {
        self.free_forks.extend(numbers);
    }
}
