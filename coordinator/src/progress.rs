//! How far a job has come. It stays small however many classes the job has, because each round
//! reads and writes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use furrow_protocol::{Counts, JobState, Usage};
use serde::{Deserialize, Serialize};

use crate::backlog::Backlog;
use crate::fleet::{Abilities, Demand};
use crate::roster::Roster;
use crate::round::Surveying;
use crate::troubles::Troubles;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    pub backlog: Backlog,
    /// How many units are leased.
    pub leased: usize,
    pub crew: Crew,
    pub troubles: Troubles,
    pub hints: Hints,
    /// By suite.
    #[serde(default)]
    pub surveys: BTreeMap<usize, Surveying>,
    /// How many of the agents' notices were passed on.
    #[serde(default)]
    pub notices: usize,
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
            backlog: Backlog::new(roster),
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
        let waiting = self.backlog.ready(roster);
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
