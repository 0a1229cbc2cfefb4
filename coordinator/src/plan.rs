//! Orders a job's classes by what earlier runs showed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use furrow_protocol::{Job, Suite};

/// What earlier runs showed of one class.
#[derive(Clone, Debug, Default)]
pub struct Past {
    pub duration: Option<Duration>,
    pub failed: bool,
    pub needs_fresh_jvm: bool,
}

/// One project's past.
#[derive(Default)]
pub struct History {
    /// By module, execution and class.
    pub classes: HashMap<(String, String, String), Past>,
    /// The classes that each class must not run beside.
    pub collisions: HashMap<String, Vec<String>>,
}

impl History {
    pub fn of(&self, suite: &Suite, class: &str) -> Past {
        let key = (
            suite.module.clone(),
            suite.execution.clone(),
            class.to_owned(),
        );
        self.classes.get(&key).cloned().unwrap_or_default()
    }
}

/// A class, by its indices in the job, and its place in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub suite: usize,
    pub class: usize,
    pub turn: i64,
}

pub struct Plan {
    pub order: Vec<Place>,
    /// By suite, then class.
    pub past: Vec<Vec<Past>>,
    pub collisions: HashMap<String, Vec<String>>,
}

impl Plan {
    /// Classes that failed last time come first. The rest go longest first within their suite, and
    /// a class without history counts as long. Suites take turns, the largest first, so a worker
    /// without a JVM goes to the suite that has come least far.
    pub fn new(job: &Job, history: &History) -> Self {
        let past_of = |suite: &Suite| {
            Vec::from_iter(suite.classes.iter().map(|it| history.of(suite, &it.name)))
        };
        let past = Vec::from_iter(job.suites.iter().map(past_of));
        let mut keys = Vec::new();
        for (suite, classes) in past.iter().enumerate() {
            let total: Duration = classes.iter().filter_map(|it| it.duration).sum();
            let mut longest_first = Vec::from_iter(0..classes.len());
            longest_first
                .sort_by_key(|&class| Reverse(classes[class].duration.unwrap_or(Duration::MAX)));
            for (round, class) in longest_first.into_iter().enumerate() {
                keys.push((
                    !classes[class].failed,
                    round,
                    Reverse((total, classes.len())),
                    suite,
                    class,
                ));
            }
        }
        keys.sort_unstable();
        let urgent = keys.partition_point(|(passed, ..)| !passed) as i64;
        let order = keys.into_iter().zip(-urgent..);
        Self {
            order: order
                .map(|((.., suite, class), turn)| Place { suite, class, turn })
                .collect(),
            past,
            collisions: history.collisions.clone(),
        }
    }

    pub fn estimates(&self) -> Vec<Vec<Option<Duration>>> {
        let durations = |suite: &Vec<Past>| suite.iter().map(|it| it.duration).collect();
        self.past.iter().map(durations).collect()
    }
}
