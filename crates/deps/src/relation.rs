//! A relation among numbered classes, with a row of bits for each.

use fixedbitset::FixedBitSet;
use furrow_dependence::components;
use serde::{Deserialize, Serialize};

/// Square, and no row holds its own number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    pub rows: Vec<FixedBitSet>,
}

impl Relation {
    pub fn empty(size: usize) -> Self {
        Self {
            rows: vec![FixedBitSet::with_capacity(size); size],
        }
    }

    /// Which of the first `size` nodes each of them reaches, by way of any nodes.
    pub fn closure(edges: &[Vec<u32>], size: usize) -> Self {
        let successors = |node: usize| edges[node].iter().map(|&it| it as usize);
        let (groups, group_of) = components(edges.len(), successors);
        let mut reached: Vec<FixedBitSet> = Vec::with_capacity(groups.len());
        for (group, members) in groups.iter().enumerate() {
            let mut row = FixedBitSet::with_capacity(size);
            row.extend(members.iter().copied().filter(|&it| it < size));
            for next in members.iter().flat_map(|&it| successors(it)) {
                if group_of[next] != group && !row.contains(next) {
                    row.union_with(&reached[group_of[next]]);
                }
            }
            reached.push(row);
        }
        let row_of = |node: usize| {
            let mut row = reached[group_of[node]].clone();
            row.remove(node);
            row
        };
        Self {
            rows: (0..size).map(row_of).collect(),
        }
    }

    /// Without the pairs that have either class outside `kept`.
    pub fn among(&self, kept: &FixedBitSet) -> Self {
        let mut among = Self::empty(self.rows.len());
        for class in kept.ones() {
            among.rows[class].union_with(&self.rows[class]);
            among.rows[class].intersect_with(kept);
        }
        among
    }

    pub fn pairs(&self) -> usize {
        self.rows.iter().map(|row| row.count_ones(..)).sum()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn random_edges(random: &mut fastrand::Rng) -> Vec<Vec<u32>> {
        let size = random.u32(1..80);
        let most = random.usize(1..5);
        let row = |_| {
            (0..random.usize(..most))
                .map(|_| random.u32(..size))
                .collect()
        };
        (0..size).map(row).collect()
    }

    #[test]
    fn the_closure_is_what_a_plain_search_reaches() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let edges = random_edges(random);
            let size = random.usize(..=edges.len());
            for (from, row) in Relation::closure(&edges, size).rows.iter().enumerate() {
                let mut seen = FixedBitSet::with_capacity(edges.len());
                let mut pending = edges[from].clone();
                while let Some(node) = pending.pop() {
                    if !seen.put(node as usize) {
                        pending.extend(&edges[node as usize]);
                    }
                }
                assert!(
                    row.ones()
                        .eq(seen.ones().filter(|&it| it < size && it != from))
                );
            }
        }
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let chain = Vec::from_iter((1..=100_000).map(|next| vec![next % 100_000]));
        assert_eq!(Relation::closure(&chain, 10).pairs(), 90);
    }
}
