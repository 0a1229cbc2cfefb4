//! Moves pieces of work between balanced lanes until each loads little: simulated annealing.
//!
//! Only integers and counted steps go into it, so every machine finds the same lanes.

use furrow_protocol::Load;
use xxhash_rust::xxh3::xxh3_64;

use super::balance::Balance;

/// How many loads the search may look at.
const STEPS: usize = 16_000_000;
const STEPS_FOR_A_TRY: usize = 32;
const STAGES: usize = 20;
const TRIES_FOR_EACH_PIECE: usize = 2000;
/// The most pieces that move together.
const FAMILY: usize = 20;
/// How many pieces may be looked at for a trade, beyond one for each that goes.
const OFFERS: usize = 16;
/// One class, in the unit of [`LOADED`].
const CLASS: i64 = 256;
/// For each chance, -16 ln(1 - chance), so that the pulls of independent chances add up.
const PULLS: [i32; 16] = [0, 1, 2, 3, 5, 6, 8, 10, 12, 14, 17, 20, 25, 30, 39, 99];
/// What a class counts for in a lane, by the sum of its pulls.
type Weights = [i16; 4096];
/// The chance that it loads.
static LOADED: Weights = weights(0);
/// What the search minimizes at first. Without the extra, nothing would draw a large family to one
/// lane until the last of it had left the others.
static SCATTERED: Weights = weights(48 * 48);

/// 1 - exp(-sum / 16), plus the root of `extra` times the sum.
const fn weights(extra: i64) -> Weights {
    let (mut table, mut missed, mut sum) = ([0; _], CLASS << 16, 0);
    while sum < table.len() {
        table[sum] = (CLASS - (missed >> 16) + (extra * sum as i64).isqrt()) as i16;
        missed = missed * 9394 / 10_000;
        sum += 1;
    }
    table
}

#[derive(Default)]
pub struct Piece {
    pub cost: u64,
    pub loads: Vec<Load>,
}

/// The lane of each piece. `heads` holds what each lane has already, and is not empty.
pub fn assign(clusters: &[u16], pieces: &[Piece], heads: &[Piece]) -> Vec<usize> {
    let costs = |pieces: &[Piece]| Vec::from_iter(pieces.iter().map(|it| it.cost));
    let balance = Balance::new(&costs(pieces), &costs(heads));
    let loads: usize = pieces.iter().map(|it| it.loads.len()).sum();
    if loads == 0 || heads.len() == 1 {
        return balance.lane_of;
    }
    let mut search = Search::new(clusters, pieces, heads, balance);
    let mut heat = first_heat(clusters, pieces, loads);
    for stage in 0..STAGES {
        search.weights = if stage < STAGES / 2 {
            &SCATTERED
        } else {
            &LOADED
        };
        search.steps = 0;
        for _ in 0..TRIES_FOR_EACH_PIECE * pieces.len() / STAGES {
            search.try_change(heat);
            if search.steps > STEPS / STAGES {
                break;
            }
        }
        heat = heat * 85 / 100;
    }
    search.balance.lane_of
}

/// At first a piece may now and then go where it shares nothing, so that families can trade places.
/// A search that will not get far must not so undo its start.
fn first_heat(clusters: &[u16], pieces: &[Piece], loads: usize) -> i64 {
    let tries_for_each = STEPS / (STEPS_FOR_A_TRY * pieces.len() + 8 * loads);
    if tries_for_each < TRIES_FOR_EACH_PIECE / 20 {
        return CLASS / 2;
    }
    let pull = |it: &Load| PULLS[usize::from(it.chance)];
    let loads = pieces.iter().flat_map(|it| &it.loads);
    let weights = loads.map(|it| weigh(&LOADED, pull(it), clusters[it.cluster]));
    weights.sum::<i64>() / pieces.len() as i64 / 5
}

/// The classes that a lane is expected to load, out of `clusters`, when it has these loads.
pub fn expected_classes(clusters: &[u16], loads: impl Iterator<Item = Load>) -> u64 {
    let mut pulls = vec![0; clusters.len()];
    loads.for_each(|it| pulls[it.cluster] += PULLS[usize::from(it.chance)]);
    let classes = (pulls.iter().zip(clusters)).map(|(&it, &size)| weigh(&LOADED, it, size));
    ((classes.sum::<i64>() + CLASS / 2) / CLASS) as u64
}

fn weigh(weights: &Weights, pull: i32, classes: u16) -> i64 {
    i64::from(weights[(pull as usize).min(weights.len() - 1)]) * i64::from(classes)
}

struct Search<'a> {
    clusters: &'a [u16],
    pieces: &'a [Piece],
    balance: Balance,
    weights: &'static Weights,
    /// For each lane and cluster, the sum of the pieces' pulls.
    pulls: Vec<Vec<i32>>,
    /// For each cluster, the pieces that may load it.
    users: Vec<Vec<usize>>,
    /// The pieces of each lane, and each piece's index among them.
    members: Vec<Vec<usize>>,
    seats: Vec<usize>,
    draws: u64,
    steps: usize,
}

impl<'a> Search<'a> {
    fn new(clusters: &'a [u16], pieces: &'a [Piece], heads: &[Piece], balance: Balance) -> Self {
        let mut search = Self {
            clusters,
            pieces,
            balance,
            weights: &LOADED,
            pulls: vec![vec![0; clusters.len()]; heads.len()],
            users: vec![Vec::new(); clusters.len()],
            members: vec![Vec::new(); heads.len()],
            seats: Vec::new(),
            draws: 0,
            steps: 0,
        };
        for (lane, head) in heads.iter().enumerate() {
            search.shift(head, lane, 1);
        }
        for (index, piece) in pieces.iter().enumerate() {
            let lane = search.balance.lane_of[index];
            search.shift(piece, lane, 1);
            search.seats.push(search.members[lane].len());
            search.members[lane].push(index);
            (piece.loads.iter()).for_each(|it| search.users[it.cluster].push(index));
        }
        // A chain may load a cluster through several of its classes.
        search.users.iter_mut().for_each(Vec::dedup);
        search
    }

    /// Trades pieces between two lanes, unless that unbalances them or adds too much to what
    /// they load.
    fn try_change(&mut self, heat: i64) {
        let piece = self.draw(self.pieces.len());
        let (from, to) = (self.balance.lane_of[piece], self.lane_for(piece));
        if from == to {
            self.steps += STEPS_FOR_A_TRY / 4;
            return;
        }
        self.steps += STEPS_FOR_A_TRY;
        let shared = self.cluster_of(piece).filter(|_| self.draw(5) < 3);
        let going = shared.and_then(|it| self.family(it, from));
        let going = going.unwrap_or_else(|| vec![piece]);
        let Some(coming) = self.in_return_for(&going, shared, [from, to]) else {
            return;
        };
        // Each further `heat` of harm halves the chance that the change stands.
        let threshold = heat * i64::from((self.draw(1 << 16) | 1 << 16).trailing_zeros());
        let moves = going.iter().map(|&it| (it, from, to));
        let moves = moves.chain(coming.iter().map(|&it| (it, to, from)));
        let changes = moves.clone().map(|(it, from, to)| self.carry(it, from, to));
        let stands = changes.sum::<i64>() <= threshold;
        for (piece, from, to) in moves {
            self.steps += 4 * self.pieces[piece].loads.len();
            match stands {
                true => self.settle(piece, from, to),
                false => _ = self.carry(piece, to, from),
            }
        }
    }

    /// All in the lane that use the cluster, if they are few. The lane gains nothing until the last
    /// of them has left.
    fn family(&mut self, cluster: usize, lane: usize) -> Option<Vec<usize>> {
        let (users, lane_of) = (&self.users[cluster], &self.balance.lane_of);
        if users.len() > FAMILY * self.members.len() {
            return None;
        }
        self.steps += users.len() / 2;
        let family = users.iter().filter(|&&it| lane_of[it] == lane);
        Some(Vec::from_iter(family.copied().take(FAMILY + 1))).filter(|it| it.len() <= FAMILY)
    }

    /// Pieces of the lane `to`, perhaps none, with which both lanes would keep their balance.
    /// None of them brings back the cluster that a family takes away.
    fn in_return_for(
        &mut self,
        going: &[usize],
        shared: Option<usize>,
        [from, to]: [usize; 2],
    ) -> Option<Vec<usize>> {
        let cost = going.iter().map(|&it| self.pieces[it].cost).sum();
        let is_even = |balance: &Balance, back: u64| {
            balance.allows(to, cost, back) && balance.allows(from, back, cost)
        };
        let (mut coming, mut back) = (Vec::new(), 0);
        if !self.members[to].is_empty() && (!is_even(&self.balance, 0) || self.draw(2) == 0) {
            for _ in 0..OFFERS + going.len() {
                self.steps += STEPS_FOR_A_TRY / 8;
                let seat = self.draw(self.members[to].len());
                let offer = self.members[to][seat];
                let more = back + self.pieces[offer].cost;
                let completes = is_even(&self.balance, more);
                let helps = more < cost && coming.len() + 1 < going.len();
                let uses = |it: usize| self.users[it].binary_search(&offer).is_ok();
                let is_kin = going.len() > 1 && shared.is_some_and(uses);
                if (completes || helps) && !is_kin && !coming.contains(&offer) {
                    coming.push(offer);
                    back = more;
                    if completes {
                        break;
                    }
                }
            }
        }
        is_even(&self.balance, back).then_some(coming)
    }

    fn cluster_of(&mut self, piece: usize) -> Option<usize> {
        let loads = &self.pieces[piece].loads;
        (!loads.is_empty()).then(|| loads[self.draw(loads.len())].cluster)
    }

    /// Mostly the lane of another piece that shares a cluster with this one.
    fn lane_for(&mut self, piece: usize) -> usize {
        let Some(cluster) = self.cluster_of(piece).filter(|_| self.draw(3) > 0) else {
            return self.draw(self.members.len());
        };
        let user = self.draw(self.users[cluster].len());
        self.balance.lane_of[self.users[cluster][user]]
    }

    /// Gives the change in what the two lanes load.
    fn carry(&mut self, piece: usize, from: usize, to: usize) -> i64 {
        let piece = &self.pieces[piece];
        self.shift(piece, from, -1) + self.shift(piece, to, 1)
    }

    /// Adds a piece's loads to a lane or takes them away, and gives the change.
    fn shift(&mut self, piece: &Piece, lane: usize, sign: i32) -> i64 {
        let (pulls, mut change) = (&mut self.pulls[lane][..], 0);
        for load in &piece.loads {
            let (pull, size) = (&mut pulls[load.cluster], self.clusters[load.cluster]);
            change -= weigh(self.weights, *pull, size);
            *pull += sign * PULLS[usize::from(load.chance)];
            change += weigh(self.weights, *pull, size);
        }
        change
    }

    fn settle(&mut self, piece: usize, from: usize, to: usize) {
        let (cost, seat) = (self.pieces[piece].cost, self.seats[piece]);
        self.balance.ends[from] -= cost;
        self.balance.put(piece, cost, to);
        self.members[from].swap_remove(seat);
        if let Some(&moved) = self.members[from].get(seat) {
            self.seats[moved] = seat;
        }
        self.seats[piece] = self.members[to].len();
        self.members[to].push(piece);
    }

    /// A hash is specified, unlike a library's generator, so an upgrade leaves shards as they are.
    fn draw(&mut self, below: usize) -> usize {
        self.draws += 1;
        (xxh3_64(&self.draws.to_le_bytes()) % below as u64) as usize
    }
}
