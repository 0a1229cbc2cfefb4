//! Splits a suite into parts whose classes share dependences.
//!
//! [`survey`] reads class files, where that is safe. [`partition`] needs only its result, and gives
//! the same lanes for the same arguments on any machine.

mod balance;
mod calls;
mod cost;
mod findings;
mod flow;
mod lanes;
mod profile;
mod rank;
mod reach;
#[cfg(test)]
mod tests;

use std::time::Duration;

use furrow_protocol::{Launch, Load, Survey};

pub use self::findings::Findings;
use self::lanes::Piece;
use crate::{Project, Sources};

/// Handing out a class takes time too, and this keeps those recorded as instant from piling up.
const OVERHEAD: Duration = Duration::from_millis(1);
/// Keeps sums of microseconds far from overflow.
const LONGEST: Duration = Duration::from_secs(1 << 22);
/// A class that is known to take longer than this, and than a 32nd of its lane, is *ballast*.
const BALLAST: Duration = Duration::from_millis(100);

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

/// Takes binary names. It keeps to one core, at the caller's priority, since tests are running.
pub fn survey(suite: usize, launch: &Launch, classes: &[String]) -> Survey {
    let sources = Sources::of_launch(launch).with_tests(classes.iter().map(String::as_str));
    let project = match rayon::ThreadPoolBuilder::new().num_threads(1).build() {
        Ok(pool) => pool.install(|| Project::read(sources)),
        Err(_) => Project::read(Sources::default()),
    };
    let survey = Findings::new(&project, classes).survey;
    Survey { suite, ..survey }
}

/// How long each piece of work should take. Guesses are scaled to agree with the known durations.
pub fn costs(survey: &Survey, work: &[Work]) -> Vec<Duration> {
    let guess_ms = |work: &Work| -> u128 {
        let guesses = work.classes.iter().map(|&it| survey.classes[it].cost_ms);
        guesses.map(u128::from).sum()
    };
    let known = |it: &Work| Some(it.duration?.min(LONGEST).as_micros() / guess_ms(it).max(1));
    let mut scales = Vec::from_iter(work.iter().filter_map(known));
    scales.sort_unstable();
    let micros_for_each_ms = scales.get(scales.len() / 2).copied().unwrap_or(1000);
    let cost = |work: &Work| {
        let micros = (guess_ms(work) * micros_for_each_ms).min(LONGEST.as_micros());
        let guess = Duration::from_micros(micros as u64);
        work.duration.unwrap_or(guess).min(LONGEST)
    };
    work.iter().map(cost).collect()
}

/// For each lane, indices into `work` in the order to run them. The survey must be valid.
pub fn partition(survey: &Survey, work: &[Work], lanes: usize) -> Vec<Vec<usize>> {
    partition_after(survey, work, &vec![Head::default(); lanes])
}

/// As [`partition`], with a lane for each worker that is under way.
pub fn partition_after(survey: &Survey, work: &[Work], heads: &[Head]) -> Vec<Vec<usize>> {
    let mut lanes = vec![Vec::new(); heads.len()];
    if heads.is_empty() {
        return lanes;
    }
    let costs = costs(survey, work);
    let piece = |cost: Duration, classes: &[usize]| Piece {
        cost: cost.as_micros() as u64,
        loads: loads(survey, classes).collect(),
    };
    let pieces = (work.iter().zip(&costs)).map(|(it, &cost)| piece(cost + OVERHEAD, &it.classes));
    let starts = heads.iter().map(|it| piece(it.busy.min(LONGEST), &it.ran));
    let (pieces, starts) = (Vec::from_iter(pieces), Vec::from_iter(starts));
    let assigned = lanes::assign(&survey.clusters, &pieces, &starts);
    for (index, lane) in assigned.into_iter().enumerate() {
        lanes[lane].push(index);
    }
    for lane in &mut lanes {
        let length: Duration = lane.iter().map(|&it| costs[it]).sum();
        // At the back, ballast delays no quick failure, and a thief gets much time for few loads.
        lane.sort_by_cached_key(|&it| {
            let Work { classes, duration } = &work[it];
            let is_ballast = duration.is_some_and(|it| it > BALLAST.max(length / 32));
            let rank = classes.iter().map(|&it| survey.classes[it].rank).min();
            (is_ballast && heads.len() > 1, rank)
        });
    }
    lanes
}

/// How many of the project's classes a JVM should load to run these classes of the suite.
pub fn expected_loads(survey: &Survey, classes: &[usize]) -> u64 {
    lanes::expected_classes(&survey.clusters, loads(survey, classes))
}

fn loads(survey: &Survey, classes: &[usize]) -> impl Iterator<Item = Load> {
    classes.iter().flat_map(|&it| survey.classes[it].loads())
}
