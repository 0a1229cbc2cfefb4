//! A suite's waiting units, once they are partitioned. Each lane is a stretch of a [`Layout`], so
//! that only its two ends change from round to round.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::layout::Layout;

/// Any more workers share the lanes that there are.
pub const MAX_LANES: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Lanes {
    /// How many workers the job had when it was laid out. No two of a suite's layouts agree in this.
    pub workers: usize,
    /// The store fills it in.
    #[serde(skip)]
    pub layout: Arc<Layout>,
    /// None is empty, and none begins or ends with a place that was pulled.
    lanes: Vec<Lane>,
    /// Places inside lanes whose units were too long to wait.
    pulled: BTreeSet<usize>,
    /// All of the layout's longest units before this one are taken.
    longest: usize,
}

/// Its first place, the one after its last, and the fork number of its worker.
#[derive(Serialize, Deserialize)]
struct Lane(usize, usize, Option<usize>);

impl Lane {
    fn places(&self) -> Range<usize> {
        self.0..self.1
    }

    fn owner(&self) -> Option<usize> {
        self.2
    }
}

impl Lanes {
    /// `owners` go with the layout's lanes.
    pub fn new(layout: Layout, owners: Vec<Option<usize>>, workers: usize) -> Self {
        let lanes = (layout.lanes().zip(owners)).map(|(it, owner)| Lane(it.start, it.end, owner));
        Self {
            workers,
            lanes: lanes.filter(|it| !it.places().is_empty()).collect(),
            layout: layout.into(),
            pulled: BTreeSet::new(),
            longest: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn waiting(&self) -> impl Iterator<Item = u32> {
        let places = self.lanes.iter().flat_map(Lane::places);
        (places.filter(|it| !self.pulled.contains(it))).map(|it| self.layout.unit(it))
    }

    /// The first of the worker's own lane.
    pub fn next_for(&self, worker: usize) -> Option<u32> {
        let lane = self.lane_of(worker)?;
        Some(self.layout.unit(self.lanes[lane].0))
    }

    /// From its own lane, which it gets first if it has none.
    pub fn take_for(&mut self, worker: usize) -> u32 {
        let lane = self.lane_of(worker).unwrap_or_else(|| self.claim(worker));
        self.take_at(lane, self.lanes[lane].0)
    }

    /// The longest that waits, and the worker whose lane it is in.
    pub fn longest(&self) -> (u32, Option<usize>) {
        let (lane, place) = self.find_longest();
        (self.layout.unit(place), self.lanes[lane].owner())
    }

    pub fn take_longest(&mut self) -> u32 {
        let (lane, place) = self.find_longest();
        self.take_at(lane, place)
    }

    pub fn disown(&mut self, workers: &[usize]) {
        for Lane(_, _, owner) in &mut self.lanes {
            owner.take_if(|it| workers.contains(it));
        }
    }

    /// The fullest lane that nobody has, or else the later half of the fullest of all. Stealing a
    /// stretch keeps the worker with one family of classes, and foundations first.
    fn claim(&mut self, worker: usize) -> usize {
        let rank = |lane: &Lane| (lane.owner().is_none(), self.time_us(lane.places()));
        let fullest = (0..self.lanes.len()).max_by_key(|&it| rank(&self.lanes[it]));
        let fullest = fullest.expect("some lane has a unit");
        let Lane(start, end, owner) = self.lanes[fullest];
        if owner.is_none() || end - start == 1 {
            self.lanes[fullest].2 = Some(worker);
            return fullest;
        }
        if self.lanes.len() >= MAX_LANES {
            return fullest;
        }
        let middle = self.layout.middle(start..end);
        self.lanes[fullest].1 = middle;
        self.lanes.push(Lane(middle, end, Some(worker)));
        // Each half has a unit at its outer end, so both stay.
        self.trim(fullest);
        self.trim(self.lanes.len() - 1);
        self.lanes.len() - 1
    }

    /// Its lane and place.
    fn find_longest(&self) -> (usize, usize) {
        let place = self.layout.by_length[self.longest];
        (self.lane_at(place).expect("it waits"), place)
    }

    fn take_at(&mut self, lane: usize, place: usize) -> u32 {
        self.pulled.insert(place);
        self.trim(lane);
        while let Some(&next) = self.layout.by_length.get(self.longest)
            && (self.pulled.contains(&next) || self.lane_at(next).is_none())
        {
            self.longest += 1;
        }
        self.layout.unit(place)
    }

    fn trim(&mut self, lane: usize) {
        let Lane(start, end, _) = &mut self.lanes[lane];
        while start < end && self.pulled.remove(start) {
            *start += 1;
        }
        while start < end && self.pulled.remove(&(*end - 1)) {
            *end -= 1;
        }
        if start == end {
            self.lanes.remove(lane);
        }
    }

    fn time_us(&self, places: Range<usize>) -> i64 {
        let pulled = self.pulled.range(places.clone());
        let pulled_us: i64 = pulled.map(|&it| self.layout.time_us(it..it + 1)).sum();
        self.layout.time_us(places) - pulled_us
    }

    fn lane_of(&self, worker: usize) -> Option<usize> {
        self.lanes.iter().position(|it| it.owner() == Some(worker))
    }

    fn lane_at(&self, place: usize) -> Option<usize> {
        self.lanes
            .iter()
            .position(|it| it.places().contains(&place))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use furrow_dependence::partition::Head;
    use furrow_protocol::{Footprint, Survey};

    use super::*;
    use crate::layout::Piece;
    use crate::plan::Past;

    #[test]
    fn each_unit_is_taken_once_whoever_takes_and_however() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, heads) = (random.usize(1..100), random.usize(1..9));
            let mut piece = |class: usize| {
                let time = Duration::from_millis(random.u64(..30).pow(3));
                let past = Past {
                    duration: (random.u8(..9) > 0).then_some(time),
                    retires: random.u8(..20) == 0,
                    ..Past::default()
                };
                let unit = class as u32;
                Piece { unit, class, past }
            };
            let pieces = Vec::from_iter((0..count).map(&mut piece));
            let survey = Survey {
                classes: vec![Footprint::default(); count],
                ..Survey::default()
            };
            let layout = Layout::new(&survey, &pieces, &vec![Head::default(); heads]);
            let mut lanes = Lanes::new(layout, (0..heads).map(Some).collect(), heads);
            let (mut left, workers) = (BTreeSet::from_iter(0..count as u32), random.usize(1..40));
            while !lanes.is_empty() {
                let duration = |&unit: &u32| pieces[unit as usize].past.duration;
                assert_eq!(BTreeSet::from_iter(lanes.waiting()), left);
                assert_eq!(
                    Some(duration(&lanes.longest().0)),
                    left.iter().map(duration).max()
                );
                match random.u8(..8) {
                    0 => lanes.disown(&[random.usize(..workers)]),
                    1 | 2 => assert!(left.remove(&lanes.take_longest())),
                    _ => assert!(left.remove(&lanes.take_for(random.usize(..workers)))),
                }
            }
            assert!(left.is_empty() && lanes.pulled.is_empty());
        }
    }
}
