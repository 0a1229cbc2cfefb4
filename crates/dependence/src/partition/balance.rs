//! Shares pieces of work among lanes by their costs alone, as a start for the search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

/// How many pieces a lane may pass over, in search of one that fits.
const LOOK_AHEAD: usize = 32;

#[derive(Clone)]
pub struct Balance {
    pub lane_of: Vec<usize>,
    pub ends: Vec<u64>,
    /// When a lane may end: about as early and as late as under longest-first.
    pub bounds: RangeInclusive<u64>,
}

impl Balance {
    /// `starts` has the time at which each lane begins, and is not empty.
    pub fn new(costs: &[u64], starts: &[u64]) -> Self {
        let empty = Self {
            lane_of: vec![0; costs.len()],
            ends: starts.to_vec(),
            bounds: 0..=0,
        };
        let mut plain = empty.clone();
        plain.add_longest_first(costs, (0..costs.len()).collect());
        // A lane that one long piece fills does not count. To pack others up to it would leave
        // some empty, and their workers would steal whatever came.
        let ends = costs.iter().zip(&plain.lane_of);
        let shared = ends.filter_map(|(&cost, &it)| Some(plain.ends[it]).filter(|&it| it > cost));
        let earliest = plain.ends.iter().copied().min().unwrap_or_default();
        let latest = shared.fold(earliest, u64::max);
        plain.bounds = earliest - earliest / 16..=latest + latest / 100;
        let bounds = plain.bounds.clone();
        (Self { bounds, ..empty }.in_order(costs, earliest)).unwrap_or(plain)
    }

    /// Whether a lane's end may move by these costs. It may always come nearer to the bounds.
    pub fn allows(&self, lane: usize, more: u64, less: u64) -> bool {
        let end = self.ends[lane] + more - less;
        match more > less {
            true => end <= *self.bounds.end(),
            false => end >= *self.bounds.start(),
        }
    }

    pub fn put(&mut self, piece: usize, cost: u64, lane: usize) {
        self.lane_of[piece] = lane;
        self.ends[lane] += cost;
    }

    /// Gives each piece to the lane that ends first.
    fn add_longest_first(&mut self, costs: &[u64], mut pieces: Vec<usize>) {
        pieces.sort_by_key(|&it| (Reverse(costs[it]), it));
        let mut lanes = BinaryHeap::from_iter(self.ends.iter().copied().zip(0..).map(Reverse));
        for piece in pieces {
            let Reverse((end, lane)) = &mut *lanes.peek_mut().expect("there is a lane");
            self.put(piece, costs[piece], *lane);
            *end = self.ends[*lane];
        }
    }

    /// Fills lane after lane to `level` with neighbours, which mostly share a package. In a suite
    /// too large for the search to go far, this is most of the result.
    fn in_order(mut self, costs: &[u64], level: u64) -> Option<Self> {
        let (long, mut waiting): (Vec<_>, Vec<_>) = (0..costs.len())
            .rev()
            .partition(|&it| costs[it] > level / 4);
        self.add_longest_first(costs, long);
        let before = self.ends.clone();
        let (earliest, latest) = self.bounds.clone().into_inner();
        let open = Vec::from_iter((0..before.len()).filter(|&it| before[it] <= level));
        // The time that the lanes to come must take beyond `level`. They share it evenly.
        let mut surplus = waiting.iter().map(|&it| costs[it] as i64).sum::<i64>()
            - (open.iter().map(|&it| (level - before[it]) as i64)).sum::<i64>();
        for (done, &lane) in open.iter().enumerate() {
            let goal = level.saturating_add_signed(surplus / (open.len() - done) as i64);
            let mut passed = Vec::new();
            while self.ends[lane] < goal
                && passed.len() < LOOK_AHEAD
                && let Some(piece) = waiting.pop()
            {
                match self.ends[lane] + costs[piece] <= latest {
                    true => self.put(piece, costs[piece], lane),
                    false => passed.push(piece),
                }
            }
            waiting.extend(passed.into_iter().rev());
            surplus -= self.ends[lane] as i64 - level as i64;
        }
        self.add_longest_first(costs, waiting);
        let mut ends = self.ends.iter().zip(before);
        (ends.all(|(end, before)| (earliest..=latest.max(before)).contains(end))).then_some(self)
    }
}
