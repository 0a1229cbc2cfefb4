//! Orders test classes so that a fault shows soon, and in the tests of the class that has it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::calls::CallGraph;
use super::profile::Profile;

/// How many methods may be looked at again, before merits that are out of date will do.
const STEPS: usize = 30_000_000;
/// A longer method is mostly tables and strings.
const MOST_INSTRUCTIONS: usize = 200;
/// The least chance of loading a class at which a test builds on it.
const BUILDS_ON: u8 = 12;
/// A test that builds on more untested classes waits only for those that promise much.
const FEW_FOUNDATIONS: usize = 4;

/// Each profile's place. The next is the one that tries the most untried code for its cost, after
/// the tests of what it builds on.
pub fn ranks(profiles: &[Profile], graph: &CallGraph) -> Vec<u32> {
    let mut ranking = Ranking::new(profiles, graph);
    let entries = (0..profiles.len()).map(|it| (ranking.merit(it).to_bits(), Reverse(it)));
    // The bits of floats that are not negative are in the order of their values.
    let mut queue = BinaryHeap::from_iter(entries);
    for (_, Reverse(test)) in queue.clone().into_sorted_vec() {
        if let Some(subject) = profiles[test].subject {
            ranking.first_tests[subject] = Some(test);
        }
    }
    let mut steps = 0;
    while let Some((_, Reverse(test))) = queue.pop() {
        if ranking.ranks[test].is_some() {
            continue;
        }
        // A merit only falls, so one that is still the highest when worked out anew is the best.
        let entry = (ranking.merit(test).to_bits(), Reverse(test));
        steps += profiles[test].methods.len() + 1;
        if steps < STEPS && queue.peek().is_some_and(|it| *it > entry) {
            queue.push(entry);
            continue;
        }
        for foundation in ranking.foundations(test) {
            ranking.place(foundation);
        }
        ranking.place(test);
    }
    ranking.ranks.into_iter().flatten().collect()
}

struct Ranking<'a> {
    profiles: &'a [Profile],
    /// For each method, its size times the chance that a fault in it is yet to be found.
    untried: Vec<f32>,
    /// For each class that no placed test has as its subject, the best of those that do.
    first_tests: Vec<Option<usize>>,
    ranks: Vec<Option<u32>>,
    placed: u32,
}

impl<'a> Ranking<'a> {
    fn new(profiles: &'a [Profile], graph: &CallGraph) -> Self {
        let sizes = graph.methods.iter().map(|it| it.instructions);
        Self {
            profiles,
            untried: sizes.map(|it| it.min(MOST_INSTRUCTIONS) as f32).collect(),
            first_tests: vec![None; graph.classes],
            ranks: vec![None; profiles.len()],
            placed: 0,
        }
    }

    fn merit(&self, test: usize) -> f32 {
        let profile = &self.profiles[test];
        let add =
            |sum, &(method, chance): &(u32, f32)| sum + self.untried[method as usize] * chance;
        profile.methods.iter().fold(0.0, add) / profile.cost_ms as f32
    }

    /// Tests of the classes below this one's subject, the lowest first. A slow test holds up nothing.
    fn foundations(&self, test: usize) -> Vec<usize> {
        let profile = &self.profiles[test];
        let Some(subject) = profile.subject else {
            return Vec::new();
        };
        let needed = profile.classes.iter().filter(|it| it.1 >= BUILDS_ON);
        let mut tests = Vec::from_iter(needed.filter_map(|it| self.first_tests[it.0 as usize]));
        tests.retain(|&it| {
            let other = &self.profiles[it];
            other.subject != profile.subject
                && other.cost_ms / 2 <= profile.cost_ms
                && !other.may_load(subject)
        });
        if tests.len() > FEW_FOUNDATIONS {
            let least = self.merit(test) / 2.0;
            tests.retain(|&it| self.merit(it) >= least);
        }
        tests.sort_by_key(|&it| self.profiles[it].classes.len());
        tests
    }

    fn place(&mut self, test: usize) {
        let profile = &self.profiles[test];
        self.ranks[test] = Some(self.placed);
        self.placed += 1;
        if let Some(subject) = profile.subject {
            self.first_tests[subject] = None;
        }
        for &(method, chance) in &profile.methods {
            let untried = &mut self.untried[method as usize];
            // The floor keeps the products clear of subnormal numbers, which are slow.
            *untried = (*untried * (1.0 - chance)).max(1e-9);
        }
    }
}
