//! Orders a job's classes by what earlier runs showed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use furrow_protocol::{Isolation, Job, Order, Suite};
use serde::{Deserialize, Serialize};

/// What a class without history is taken to cost, when jobs or locks are compared.
const UNKNOWN_DURATION: Duration = Duration::from_secs(1);
/// The optimizing compiler costs more than it gains in a JVM with less work than this, unless one
/// class is long enough to be mostly hot loops.
const BRIEF_JVM: Duration = Duration::from_secs(20);
const BRIEF_CLASS: Duration = Duration::from_secs(5);

/// What earlier runs showed of one class.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub duration: Option<Duration>,
    pub failed: bool,
    pub retires: bool,
    pub needs_fresh_jvm: bool,
}

impl Past {
    pub(crate) fn estimate(self) -> Duration {
        self.duration.unwrap_or(UNKNOWN_DURATION)
    }

    /// Whether it ends a JVM that other classes have warmed.
    pub(crate) fn wastes_jvm(self) -> bool {
        self.retires && !self.needs_fresh_jvm
    }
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
        self.classes.get(&key).copied().unwrap_or_default()
    }
}

/// A class, by its indices in the job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Place {
    pub suite: usize,
    pub class: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// A unit's number is its index here.
    pub order: Vec<Place>,
    /// So many of the first go before any other, whatever suite a worker has a JVM for.
    pub urgent: usize,
    /// By suite, then class.
    pub past: Vec<Vec<Past>>,
    pub brief_suites: Vec<bool>,
    pub collisions: HashMap<String, Vec<String>>,
}

impl Plan {
    /// Classes that failed last time come first. Suites take turns, the largest first, so a worker
    /// without a JVM goes to the suite that has come least far. `workers` is how many the
    /// job can expect.
    pub fn new(job: &Job, workers: usize, history: &History) -> Self {
        let past_of = |suite: &Suite| {
            Vec::from_iter(suite.classes.iter().map(|it| history.of(suite, &it.name)))
        };
        let past = Vec::from_iter(job.suites.iter().map(past_of));
        let mut keys = Vec::new();
        for (suite, classes) in past.iter().enumerate() {
            let total = total(classes);
            for (round, class) in order_within(classes, workers).into_iter().enumerate() {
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
        let place = |&(_, _, _, suite, class)| Place { suite, class };
        let mut order = Vec::from_iter(keys.iter().map(place));
        let mut urgent = keys.partition_point(|(passed, ..)| !passed);
        if job.order == Order::Name {
            order.sort_by_key(|it| (it.suite, &job.suites[it.suite].classes[it.class].name));
            urgent = 0;
        }
        let is_brief = |classes: &Vec<Past>| is_brief(classes, job.isolation, workers);
        Self {
            order,
            urgent,
            brief_suites: past.iter().map(is_brief).collect(),
            past,
            collisions: history.collisions.clone(),
        }
    }

    pub fn estimates(&self) -> Vec<Vec<Option<Duration>>> {
        let durations = |suite: &Vec<Past>| suite.iter().map(|it| it.duration).collect();
        self.past.iter().map(durations).collect()
    }
}

fn total(classes: &[Past]) -> Duration {
    classes.iter().filter_map(|it| it.duration).sum()
}

/// Longest first, where a class without history counts as long. A class that retires its JVM wastes
/// all that the JVM has compiled, so it goes before any other, or is its worker's last if it is short.
fn order_within(classes: &[Past], workers: usize) -> Vec<usize> {
    let duration = |class: usize| classes[class].duration.unwrap_or(Duration::MAX);
    let retires = |class: usize| classes[class].wastes_jvm();
    let mut order = Vec::from_iter(0..classes.len());
    order.sort_by_key(|&class| Reverse(duration(class)));
    let share = total(classes) / workers as u32;
    let short = order
        .iter()
        .rev()
        .filter(|&&it| retires(it) && duration(it) < share / 4);
    let last = Vec::from_iter(short.take(workers).copied());
    // A class that is most of a worker's share cannot wait, or the run would end with it alone.
    let goes_early = |class| retires(class) || duration(class) > share / 2;
    order.sort_by_key(|&class| (last.contains(&class), !goes_early(class)));
    order
}

/// A few new classes in a known suite are taken to be like the rest.
fn is_brief(classes: &[Past], isolation: Isolation, workers: usize) -> bool {
    let known = Vec::from_iter(classes.iter().filter_map(|it| it.duration));
    let jvms = if isolation == Isolation::Fork {
        classes.len()
    } else {
        workers
    };
    10 * known.len() >= 9 * classes.len()
        && known.iter().all(|&it| it < BRIEF_CLASS)
        && total(classes) < BRIEF_JVM * jvms as u32
}

#[cfg(test)]
mod tests {
    use furrow_protocol::TestClass;

    use super::*;

    /// A class is a name and its seconds, or 0 for unknown. Its name says if it failed or retires.
    fn plan(workers: usize, suites: &[&[(&str, u64)]]) -> (String, Vec<bool>) {
        let mut history = History::default();
        let mut suite = |(module, classes): (usize, &&[(&str, u64)])| {
            let mut class = |&(name, seconds): &(&str, u64)| {
                let past = Past {
                    duration: Some(Duration::from_secs(seconds)).filter(|it| !it.is_zero()),
                    failed: name.starts_with("failed"),
                    retires: name.starts_with("retires"),
                    needs_fresh_jvm: false,
                };
                history
                    .classes
                    .insert((module.to_string(), String::new(), name.to_owned()), past);
                TestClass {
                    name: name.to_owned(),
                    ..TestClass::default()
                }
            };
            let classes = classes.iter().map(&mut class).collect();
            Suite {
                module: module.to_string(),
                classes,
                ..Suite::default()
            }
        };
        let job = Job {
            project: String::new(),
            suites: suites.iter().enumerate().map(&mut suite).collect(),
            isolation: Isolation::Reset,
            workers,
            ..Job::default()
        };
        let plan = Plan::new(&job, workers, &history);
        let names = plan.order.iter().map(|it| suites[it.suite][it.class].0);
        (Vec::from_iter(names).join(" "), plan.brief_suites)
    }

    #[test]
    fn failed_then_new_then_longest() {
        let (order, _) = plan(
            1,
            &[&[("short", 1), ("failed", 1), ("long", 9), ("new", 0)]],
        );
        assert_eq!(order, "failed new long short");
    }

    #[test]
    fn suites_take_turns_from_the_largest() {
        let (order, _) = plan(
            1,
            &[&[("a1", 2), ("a2", 1)], &[("b1", 5), ("b2", 4), ("b3", 3)]],
        );
        assert_eq!(order, "b1 a1 b2 a2 b3");
    }

    #[test]
    fn classes_that_retire_a_jvm_go_to_the_ends() {
        let classes = [
            ("a", 9),
            ("retires1", 1),
            ("b", 8),
            ("retires2", 2),
            ("c", 1),
            ("huge", 90),
        ];
        assert_eq!(plan(1, &[&classes]).0, "huge retires2 a b c retires1");
    }

    #[test]
    fn only_a_short_known_suite_of_short_classes_is_brief() {
        let many = ["a", "b", "c", "d", "e", "f"].map(|name| (name, 4));
        let suites: [&[_]; 4] = [&[("a", 4)], &[("a", 6)], &[("a", 1), ("new", 0)], &many];
        assert_eq!(plan(1, &suites).1, [true, false, false, false]);
        assert_eq!(plan(2, &suites).1, [true, false, false, true]);
    }
}
