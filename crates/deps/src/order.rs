//! Cycles, and an order in which classes can be integrated.

use fixedbitset::FixedBitSet;

use furrow_dependence::components;

use crate::relation::Relation;

/// A *step* is a cycle, or a class that is in none. Each comes after those that it depends on.
pub struct Order {
    /// The classes of each step, sorted.
    pub steps: Vec<Vec<usize>>,
    /// For each step, those that it depends on and does not also reach through another.
    pub needs: Vec<Vec<usize>>,
    /// The steps of each wave, by their first classes. They need only steps of earlier waves.
    pub waves: Vec<Vec<usize>>,
}

impl Order {
    /// The relation must have no pair outside `classes`.
    pub fn new(relation: &Relation, classes: &FixedBitSet) -> Self {
        let size = relation.rows.len();
        let (mut steps, mut step_of) = components(size, |class| relation.rows[class].ones());
        steps.retain(|step| classes.contains(step[0]));
        let mut reached: Vec<FixedBitSet> = Vec::new();
        let (mut needs, mut wave_of, mut waves) = (Vec::new(), Vec::new(), Vec::new());
        for (step, members) in steps.iter().enumerate() {
            let mut used = FixedBitSet::with_capacity(size);
            for &class in members {
                step_of[class] = step;
                used.union_with(&relation.rows[class]);
            }
            let mut direct = FixedBitSet::with_capacity(steps.len());
            direct.extend(used.ones().map(|class| step_of[class]));
            direct.remove(step);

            // Later steps come first, since only they can reach the earlier ones.
            let mut all = FixedBitSet::with_capacity(steps.len());
            let mut nearest = Vec::new();
            for other in direct.ones().rev() {
                if !all.put(other) {
                    all.union_with(&reached[other]);
                    nearest.push(other);
                }
            }
            let wave = nearest.iter().map(|&it| wave_of[it] + 1).max().unwrap_or(0);
            waves.resize(waves.len().max(wave + 1), Vec::new());
            waves[wave].push(step);
            wave_of.push(wave);
            reached.push(all);
            needs.push(nearest);
        }
        for wave in &mut waves {
            wave.sort_by_key(|&step| steps[step][0]);
        }
        Self {
            steps,
            needs,
            waves,
        }
    }

    /// The largest first.
    pub fn cycles(&self) -> Vec<&[usize]> {
        let cycles = self.steps.iter().filter(|step| step.len() > 1);
        let mut cycles = Vec::from_iter(cycles.map(Vec::as_slice));
        cycles.sort_by_key(|cycle| (usize::MAX - cycle.len(), cycle[0]));
        cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relation::tests::random_edges;

    #[test]
    fn steps_are_the_cycles_and_each_is_in_the_earliest_wave_that_it_can_be() {
        let random = &mut fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let mut edges = random_edges(random);
            let size = edges.len();
            let mut kept = FixedBitSet::with_capacity(size);
            kept.extend((0..size).filter(|_| random.u8(..8) > 0));
            let mut relation = Relation::empty(size);
            for (from, row) in edges.iter_mut().enumerate() {
                row.retain(|&to| kept[from] && kept[to as usize] && to as usize != from);
                relation.rows[from].extend(row.iter().map(|&to| to as usize));
            }
            let closure = Relation::closure(&edges, size).rows;
            let order = Order::new(&relation, &kept);

            let steps = order.waves.iter().flatten();
            let mut placed = Vec::from_iter(steps.flat_map(|&it| order.steps[it].clone()));
            placed.sort_unstable();
            assert!(kept.ones().eq(placed));
            let reaches =
                |a: usize, b: usize| a != b && closure[order.steps[a][0]][order.steps[b][0]];
            let wave_of = |step| {
                order
                    .waves
                    .iter()
                    .position(|it| it.contains(&step))
                    .unwrap()
            };
            for (step, members) in order.steps.iter().enumerate() {
                let first = members[0];
                let is_mutual =
                    |&it: &usize| it == first || closure[first][it] && closure[it][first];
                assert!((0..size).filter(is_mutual).eq(members.iter().copied()));

                let below = Vec::from_iter((0..order.steps.len()).filter(|&it| reaches(step, it)));
                let earliest = below.iter().map(|&it| wave_of(it) + 1).max();
                assert_eq!(wave_of(step), earliest.unwrap_or(0));
                let is_nearest = |&&it: &&usize| !below.iter().any(|&via| reaches(via, it));
                assert!(below.iter().rev().filter(is_nearest).eq(&order.needs[step]));
            }
        }
    }
}
