//! Splits a suite into parts whose classes share dependences.

use std::cmp::Reverse;
use std::time::Duration;

use furrow_protocol::{Footprint, Launch, Survey};

/// Classes that stay together.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// Indices in the suite.
    pub classes: Vec<usize>,
    /// Of them all. Without one, the survey's guess counts.
    pub duration: Option<Duration>,
}

/// What a worker has already.
#[derive(Clone, Debug, Default)]
pub struct Head {
    /// How long it should be until it takes from its lane.
    pub busy: Duration,
    /// The suite's classes that its JVM has run or is about to.
    pub ran: Vec<usize>,
}

/// Takes binary names. A class that cannot be read loads nothing.
pub fn survey(suite: usize, _launch: &Launch, classes: &[String]) -> Survey {
    let footprint = |rank| Footprint::new(10, rank as u32, []);
    Survey {
        suite,
        clusters: Vec::new(),
        classes: (0..classes.len()).map(footprint).collect(),
    }
}

/// How long each piece of work should take.
pub fn costs(survey: &Survey, work: &[Work]) -> Vec<Duration> {
    let guess = |&class: &usize| Duration::from_millis(survey.classes[class].cost_ms.into());
    let cost = |it: &Work| (it.duration).unwrap_or_else(|| it.classes.iter().map(guess).sum());
    work.iter().map(cost).collect()
}

/// For each lane, indices into `work` in the order to run them. The survey must be valid.
pub fn partition(survey: &Survey, work: &[Work], lanes: usize) -> Vec<Vec<usize>> {
    partition_after(survey, work, &vec![Head::default(); lanes])
}

/// As [`partition`], with a lane for each worker that is under way.
pub fn partition_after(survey: &Survey, work: &[Work], heads: &[Head]) -> Vec<Vec<usize>> {
    let costs = costs(survey, work);
    let mut order = Vec::from_iter(0..work.len());
    order.sort_by_key(|&it| Reverse(costs[it]));
    let mut lanes = Vec::from_iter(heads.iter().map(|it| (it.busy, Vec::new())));
    for piece in order {
        if let Some((busy, lane)) = lanes.iter_mut().min_by_key(|it| it.0) {
            *busy += costs[piece];
            lane.push(piece);
        }
    }
    lanes.into_iter().map(|it| it.1).collect()
}
