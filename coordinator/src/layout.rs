//! Lays out a suite's waiting units in lanes. It does no I/O.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::time::Duration;

use furrow_dependence::partition::{Head, Work, costs, partition_after};
use furrow_protocol::Survey;
use serde::{Deserialize, Serialize};

use crate::micros;
use crate::plan::Past;

/// A class that is less than this part of its lane may come anywhere in it.
const GRAIN: u32 = 200;

/// Units in *places*, lane after lane. It never changes, so replicas keep it in memory.
#[derive(Default, Serialize, Deserialize)]
pub struct Layout {
    units: Vec<u32>,
    /// The first place of each lane, and then the number of places.
    bounds: Vec<usize>,
    /// For each place and for the end, the estimated time of all places before.
    before_us: Vec<i64>,
    /// All places, from that with the longest recorded duration.
    pub by_length: Vec<usize>,
    /// By how long a class that already runs should outlast all lanes. No shorter one is ever late.
    pub slack_us: i64,
}

/// A unit to lay out.
pub struct Piece {
    pub unit: u32,
    /// Its index in the suite.
    pub class: usize,
    pub past: Past,
}

impl Layout {
    /// Has a lane for each head.
    pub fn new(survey: &Survey, pieces: &[Piece], heads: &[Head]) -> Self {
        let work = Vec::from_iter(pieces.iter().map(|it| Work {
            classes: vec![it.class],
            duration: it.past.duration,
        }));
        let costs = costs(survey, &work);
        let (mut order, mut bounds) = (Vec::new(), vec![0]);
        let lanes = partition_after(survey, &work, heads);
        let end = |(lane, head): (&Vec<usize>, &Head)| {
            (lane.iter().map(|&it| costs[it])).fold(head.busy, Duration::saturating_add)
        };
        let ends = Vec::from_iter(lanes.iter().zip(heads).map(end));
        let last_end = ends.iter().copied().max().unwrap_or_default();
        let with_work = lanes.iter().zip(&ends).filter(|(lane, _)| !lane.is_empty());
        let slack = last_end - with_work.map(|(_, &end)| end).max().unwrap_or_default();
        for (lane, end) in lanes.into_iter().zip(ends) {
            let room = last_end - end;
            order.extend(arrange(lane, |it| pieces[it].past, room));
            bounds.push(order.len());
        }
        let mut sorted = order.clone();
        sorted.sort_unstable();
        assert!(sorted.into_iter().eq(0..pieces.len()), "each class once");
        let mut before_us = vec![0];
        for (place, &piece) in order.iter().enumerate() {
            before_us.push(before_us[place] + micros(costs[piece]).max(1));
        }
        let mut by_length = Vec::from_iter(0..order.len());
        by_length.sort_by_key(|&it| Reverse(pieces[order[it]].past.duration));
        Self {
            units: order.iter().map(|&it| pieces[it].unit).collect(),
            bounds,
            before_us,
            by_length,
            slack_us: micros(slack),
        }
    }

    pub fn unit(&self, place: usize) -> u32 {
        self.units[place]
    }

    pub fn lanes(&self) -> impl Iterator<Item = Range<usize>> {
        self.bounds.windows(2).map(|it| it[0]..it[1])
    }

    pub fn time_us(&self, places: Range<usize>) -> i64 {
        self.before_us[places.end] - self.before_us[places.start]
    }

    /// Cuts two or more places into halves by time, of which neither is empty.
    pub fn middle(&self, places: Range<usize>) -> usize {
        let half_us = self.before_us[places.start].midpoint(self.before_us[places.end]);
        let middle = self.before_us.partition_point(|&it| it < half_us);
        middle.clamp(places.start + 1, places.end - 1)
    }
}

/// Changes the partition's order where history says that it would cost time. New classes may be
/// long, and go first. So do those that retire their JVM, but for a short one, which goes last.
/// `room` is how long before the last lane this one should end.
fn arrange(lane: Vec<usize>, past: impl Fn(usize) -> Past, room: Duration) -> Vec<usize> {
    let duration = |piece: usize| past(piece).duration.unwrap_or_default();
    let total: Duration = lane.iter().map(|&it| duration(it)).sum();
    let (mut first, rest): (Vec<_>, Vec<_>) =
        (lane.into_iter()).partition(|&it| past(it).duration.is_none() || past(it).wastes_jvm());
    let wasteful = (0..first.len()).filter(|&it| past(first[it]).wastes_jvm());
    let shortest = wasteful.min_by_key(|&it| duration(first[it]));
    let last = shortest.filter(|&it| duration(first[it]) < total / 4);
    let last = last.map(|it| first.remove(it));
    first.sort_by_key(|&it| !past(it).wastes_jvm());
    first.extend(taper(rest, duration, room.saturating_add(total / GRAIN)));
    first.extend(last);
    first
}

/// Moves each long class forward until as much time comes after it as it takes. Short classes at the
/// end are what lets workers finish together.
fn taper(lane: Vec<usize>, duration: impl Fn(usize) -> Duration, grain: Duration) -> Vec<usize> {
    let (mut backwards, mut after, mut moved) = (Vec::new(), grain, BinaryHeap::new());
    for piece in lane.into_iter().rev() {
        moved.push(Reverse((duration(piece), piece)));
        while let Some(&Reverse((time, piece))) = moved.peek()
            && time <= after
        {
            moved.pop();
            backwards.push(piece);
            after += time;
        }
    }
    let longest_first = moved.into_sorted_vec().into_iter().map(|it| it.0.1);
    longest_first.chain(backwards.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each class is its seconds: 0 for unknown, and below 0 if it retires its JVM.
    fn arranged(seconds: &[i64]) -> Vec<i64> {
        let past = |piece: usize| Past {
            duration: Some(Duration::from_secs(seconds[piece].unsigned_abs()))
                .filter(|it| !it.is_zero()),
            retires: seconds[piece] < 0,
            ..Past::default()
        };
        let order = arrange((0..seconds.len()).collect(), past, Duration::ZERO);
        order.into_iter().map(|it| seconds[it]).collect()
    }

    #[test]
    fn a_long_class_moves_only_as_far_forward_as_it_must() {
        assert_eq!(arranged(&[3, 900, 2, 4, 1, 9]), [900, 3, 2, 9, 4, 1]);
    }

    #[test]
    fn new_classes_and_those_that_retire_a_jvm_go_to_the_ends() {
        assert_eq!(arranged(&[9, -1, 0, -5, 8]), [-5, 0, 9, 8, -1]);
    }
}
