//! Facts that follow from one or two others, worked out for hundreds of classes at a time.

use std::collections::VecDeque;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::Error;
use super::meter::Meter;
use crate::components;

/// Something that holds for some of the classes under test.
pub type Fact = u32;
pub const ALWAYS: Fact = 0;

const WORDS: usize = 8;
const BATCH: usize = WORDS * u64::BITS as usize;
/// A bit for each class of a batch.
type Bits = [u64; WORDS];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub premise: Fact,
    pub conclusion: Fact,
    pub condition: Fact,
}

pub struct Rules {
    /// Sorted.
    rules: Vec<Rule>,
    /// Where the rules of each premise start.
    starts: Vec<u32>,
    /// The numbers of the rules, by condition, and where those of each start.
    conditioned: (Vec<u32>, Vec<u32>),
    /// The facts, each before those that follow from it unless they are in a cycle.
    order: Vec<Fact>,
}

impl Rules {
    pub fn new(facts: usize, mut rules: Vec<Rule>) -> Self {
        rules.par_sort_unstable();
        rules.dedup();
        rules.shrink_to_fit();
        let mut numbers = Vec::from_iter(0..rules.len() as u32);
        numbers.retain(|&it| rules[it as usize].condition != ALWAYS);
        numbers.par_sort_unstable_by_key(|&it| (rules[it as usize].condition, it));
        let conditions = numbers.iter().map(|&it| rules[it as usize].condition);
        let by_condition = starts(facts, conditions);
        let mut all = Self {
            starts: starts(facts, rules.iter().map(|it| it.premise)),
            conditioned: (numbers, by_condition),
            rules,
            order: Vec::new(),
        };
        all.order = all.reverse_postorder();
        all
    }

    /// Those with this premise or condition.
    fn using(&self, fact: Fact) -> impl Iterator<Item = &Rule> {
        let range =
            |starts: &[u32]| starts[fact as usize] as usize..starts[fact as usize + 1] as usize;
        let (numbers, starts) = &self.conditioned;
        let conditioned = numbers[range(starts)]
            .iter()
            .map(|&it| &self.rules[it as usize]);
        self.rules[range(&self.starts)].iter().chain(conditioned)
    }

    fn reverse_postorder(&self) -> Vec<Fact> {
        let (mut order, mut is_seen) = (Vec::new(), FixedBitSet::with_capacity(self.facts()));
        let mut path = Vec::new();
        for start in 0..self.facts() as Fact {
            path.extend((!is_seen.put(start as usize)).then(|| (start, self.using(start))));
            while let Some((fact, rules)) = path.last_mut() {
                match rules.find(|it| !is_seen.put(it.conclusion as usize)) {
                    Some(next) => path.push((next.conclusion, self.using(next.conclusion))),
                    None => {
                        order.push(*fact);
                        path.pop();
                    }
                }
            }
        }
        order.reverse();
        order
    }

    fn facts(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether each fact has a bearing on any of those asked.
    fn relevance(&self, asked: &[Fact]) -> Vec<bool> {
        let next = |fact: usize| self.using(fact as Fact).map(|it| it.conclusion as usize);
        let (groups, group_of) = components(self.facts(), next);
        let mut is_relevant = vec![false; groups.len()];
        asked
            .iter()
            .for_each(|&it| is_relevant[group_of[it as usize]] = true);
        for (group, members) in groups.iter().enumerate() {
            let mut later = members.iter().flat_map(|&it| next(it));
            is_relevant[group] |= later.any(|it| is_relevant[group_of[it]]);
        }
        group_of.into_iter().map(|it| is_relevant[it]).collect()
    }

    /// With one fact for all that imply each other, and no rule that has no bearing on `asked`.
    /// It numbers the facts anew, in their order.
    fn simplified(self, given: &mut [Fact], asked: &mut [Fact]) -> Self {
        let is_relevant = self.relevance(asked);
        let (_, group_of) = components(self.facts(), |fact| {
            let plain = self.using(fact as Fact).filter(|it| it.condition == ALWAYS);
            plain.map(|it| it.conclusion as usize)
        });
        let idle = ALWAYS + 1;
        let (mut numbers, mut count) = (vec![idle; self.facts()], idle + 1);
        numbers[group_of[ALWAYS as usize]] = ALWAYS;
        for &fact in self.order.iter().filter(|&&it| is_relevant[it as usize]) {
            let number = &mut numbers[group_of[fact as usize]];
            if *number == idle {
                (*number, count) = (count, count + 1);
            }
        }
        let renumber = |fact: &mut Fact| *fact = numbers[group_of[*fact as usize]];
        given.iter_mut().chain(asked).for_each(renumber);
        let mut rules = self.rules;
        rules.retain_mut(
            |Rule {
                 premise,
                 conclusion,
                 condition,
             }| {
                [&mut *premise, conclusion, condition]
                    .into_iter()
                    .for_each(renumber);
                if condition == premise {
                    *condition = ALWAYS;
                }
                ![idle, *premise, *condition].contains(conclusion)
            },
        );
        Self::new(count as usize, rules)
    }

    /// For each of the facts `given`, which of the facts `asked` follow from it.
    pub fn follow_each(
        self,
        given: Range<Fact>,
        asked: Range<Fact>,
        meter: &Meter,
    ) -> Result<Vec<FixedBitSet>, Error> {
        let (mut given, mut asked) = (Vec::from_iter(given), Vec::from_iter(asked));
        let simple = self.simplified(&mut given, &mut asked);
        simple.follow_in_batches(&given, &asked, meter)
    }

    fn follow_in_batches(
        &self,
        given: &[Fact],
        asked: &[Fact],
        meter: &Meter,
    ) -> Result<Vec<FixedBitSet>, Error> {
        let left = meter.check(self.rules.len() * 16 + given.len() * asked.len() / 8)?;
        let at_once = left / (self.facts() * (size_of::<Bits>() + 16));
        if at_once == 0 {
            return Err(Error::OutOfMemory);
        }
        let follow_batch = |batch: &[Fact]| {
            let state = self.follow(batch, meter)?;
            let mut rows = vec![FixedBitSet::with_capacity(asked.len()); batch.len()];
            for (column, &fact) in asked.iter().enumerate() {
                for (bit, row) in rows.iter_mut().enumerate() {
                    row.set(
                        column,
                        state[fact as usize][bit / 64] >> (bit % 64) & 1 != 0,
                    );
                }
            }
            Ok(rows)
        };
        let mut rows = Vec::new();
        for group in given.chunks(at_once.saturating_mul(BATCH)) {
            let batches = group.par_chunks(BATCH).map(follow_batch);
            rows.extend(
                batches
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(rows)
    }

    /// The rules on a short way from one fact to another, with as few detours as can be.
    pub fn derivation(
        &self,
        [given, asked]: [Fact; 2],
        is_detour: impl Fn(&Rule) -> bool,
        meter: &Meter,
    ) -> Result<Option<Vec<Rule>>, Error> {
        let state = self.follow(&[given], meter)?;
        let holds = |it: Fact| state[it as usize][0] & 1 != 0;
        let from = |fact: Fact| {
            self.using(fact)
                .filter(move |it| it.premise == fact && holds(it.condition))
        };
        let mut first: Vec<Option<Rule>> = vec![None; self.facts()];
        let (mut pending, mut detours) = (
            VecDeque::from_iter(from(given)),
            VecDeque::from_iter(from(ALWAYS)),
        );
        while let Some(&rule) = pending.pop_front().or_else(|| detours.pop_front()) {
            if first[rule.conclusion as usize].is_none() {
                first[rule.conclusion as usize] = Some(rule);
                for next in from(rule.conclusion) {
                    [&mut pending, &mut detours][usize::from(is_detour(next))].push_back(next);
                }
            }
        }
        let before = |it: &Rule| first[it.premise as usize].filter(|_| it.premise != given);
        let mut way = Vec::from_iter(std::iter::successors(first[asked as usize], before));
        way.reverse();
        Ok(Some(way).filter(|it| !it.is_empty()))
    }

    fn follow(&self, given: &[Fact], meter: &Meter) -> Result<Vec<Bits>, Error> {
        let mut state = vec![[0; WORDS]; self.facts()];
        let mut has_grown = FixedBitSet::with_capacity(self.facts());
        state[ALWAYS as usize] = [u64::MAX; WORDS];
        has_grown.insert(ALWAYS as usize);
        for (bit, &fact) in given.iter().enumerate() {
            state[fact as usize][bit / 64] |= 1 << (bit % 64);
            has_grown.insert(fact as usize);
        }
        while !has_grown.is_clear() {
            meter.check(0)?;
            for &fact in &self.order {
                if !has_grown[fact as usize] {
                    continue;
                }
                has_grown.remove(fact as usize);
                for rule in self.using(fact) {
                    let (premise, condition) =
                        (state[rule.premise as usize], state[rule.condition as usize]);
                    let known = &mut state[rule.conclusion as usize];
                    let news: Bits =
                        std::array::from_fn(|it| premise[it] & condition[it] & !known[it]);
                    if news.iter().fold(0, |all, it| all | it) != 0 {
                        *known = std::array::from_fn(|it| known[it] | news[it]);
                        has_grown.insert(rule.conclusion as usize);
                    }
                }
            }
        }
        Ok(state)
    }
}

/// Where each fact starts in a sorted list of them, and where the list ends.
fn starts(facts: usize, sorted: impl Iterator<Item = Fact>) -> Vec<u32> {
    let mut starts = vec![0; facts + 1];
    sorted.for_each(|it| starts[it as usize + 1] += 1);
    (1..=facts).for_each(|it| starts[it] += starts[it - 1]);
    starts
}
