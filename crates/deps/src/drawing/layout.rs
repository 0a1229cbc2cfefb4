//! Places the steps of an order in columns, one for each wave.
//!
//! An arrow that spans several columns passes each on a *track*, which all arrows to the same step
//! share. Sweeps then move each item towards the middle of its neighbours, to undo crossings.

use crate::order::Order;

const SWEEPS: usize = 12;
const GAP: f64 = 8.0;

pub struct Layout {
    /// The steps by their numbers, and then the tracks.
    pub items: Vec<Item>,
    pub height: f64,
}

#[derive(Clone, Default)]
pub struct Item {
    pub column: usize,
    pub middle: f64,
    pub height: f64,
    /// Its neighbours in the column before, which its arrows go to.
    pub before: Vec<usize>,
    after: Vec<usize>,
}

impl Layout {
    pub fn new(order: &Order, heights: &[f64]) -> Self {
        let mut items = vec![Item::default(); heights.len()];
        let mut columns = order.waves.clone();
        for (column, steps) in columns.iter().enumerate() {
            for &step in steps {
                (items[step].column, items[step].height) = (column, heights[step]);
            }
        }
        // For each step, the item in its own column and in each later one that leads to it.
        let mut ways = Vec::from_iter((0..heights.len()).map(|step| vec![step]));
        for (step, needs) in order.needs.iter().enumerate() {
            for &need in needs {
                let (way, first) = (&mut ways[need], items[need].column);
                let span = items[step].column - first;
                while way.len() < span {
                    let (track, column) = (items.len(), first + way.len());
                    items.push(Item {
                        column,
                        ..Item::default()
                    });
                    columns[column].push(track);
                    join(&mut items, track, way[way.len() - 1]);
                    way.push(track);
                }
                join(&mut items, step, way[span - 1]);
            }
        }

        for column in &columns {
            spread(&mut items, column);
        }
        for _ in 0..SWEEPS {
            for column in &mut columns {
                settle(&mut items, column, |it| &it.before);
            }
            for column in columns.iter_mut().rev() {
                settle(&mut items, column, |it| &it.after);
            }
        }
        Self {
            height: close_gaps(&mut items),
            items,
        }
    }
}

/// Parts that no arrow joins drift apart. This takes out each band that is empty in all columns,
/// and gives the height that is left.
fn close_gaps(items: &mut [Item]) -> f64 {
    let top_of = |item: &Item| item.middle - item.height / 2.0;
    let mut from_top = Vec::from_iter(items);
    from_top.sort_by(|a, b| top_of(a).total_cmp(&top_of(b)));
    let (mut lift, mut bottom) = (f64::NEG_INFINITY, -GAP);
    for item in from_top {
        lift = lift.max(top_of(item) - bottom - GAP);
        item.middle -= lift;
        bottom = bottom.max(top_of(item) + item.height);
    }
    bottom.max(0.0)
}

fn join(items: &mut [Item], from: usize, to: usize) {
    items[from].before.push(to);
    items[to].after.push(from);
}

fn settle(items: &mut [Item], column: &mut [usize], neighbours: fn(&Item) -> &Vec<usize>) {
    for &item in column.iter() {
        let others = neighbours(&items[item]);
        if !others.is_empty() {
            let sum: f64 = others.iter().map(|&it| items[it].middle).sum();
            items[item].middle = sum / others.len() as f64;
        }
    }
    column.sort_by(|&a, &b| items[a].middle.total_cmp(&items[b].middle));
    spread(items, column);
}

/// Moves the items as little as will keep them in this order and apart: those that would overlap
/// become a block, which goes where its members want to be on average.
fn spread(items: &mut [Item], column: &[usize]) {
    let mut offsets = Vec::new();
    let mut stacked = 0.0;
    // The size of each block, and how far it is from where it would be in a tight stack.
    let mut blocks: Vec<(usize, f64)> = Vec::new();
    for item in column.iter().map(|&it| &items[it]) {
        let offset = stacked + item.height / 2.0;
        stacked += item.height + GAP;
        offsets.push(offset);
        let (mut size, mut shift) = (1, item.middle - offset);
        while let Some((more, above)) = blocks.pop_if(|(_, above)| *above > shift) {
            shift = (shift * size as f64 + above * more as f64) / (size + more) as f64;
            size += more;
        }
        blocks.push((size, shift));
    }
    let shifts = (blocks.into_iter()).flat_map(|(size, shift)| std::iter::repeat_n(shift, size));
    for ((&item, offset), shift) in column.iter().zip(offsets).zip(shifts) {
        items[item].middle = offset + shift;
    }
}

#[cfg(test)]
mod tests {
    use fixedbitset::FixedBitSet;

    use super::*;
    use crate::relation::Relation;
    use crate::relation::tests::random_edges;

    #[test]
    fn nothing_overlaps_and_each_arrow_reaches_its_step() {
        let random = &mut fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let edges = random_edges(random);
            let all = FixedBitSet::from_iter(0..edges.len());
            let order = Order::new(&Relation::closure(&edges, edges.len()), &all);
            let heights = Vec::from_iter(order.steps.iter().map(|it| 20.0 * it.len() as f64));
            let Layout { items, height } = Layout::new(&order, &heights);
            for (index, a) in items.iter().enumerate() {
                assert!(
                    a.middle - a.height / 2.0 > -0.01 && a.middle + a.height / 2.0 < height + 0.01
                );
                for b in items[..index].iter().filter(|b| b.column == a.column) {
                    assert!((a.middle - b.middle).abs() > (a.height + b.height) / 2.0);
                }
            }
            let end_of = |&(mut item): &usize| {
                while item >= heights.len() {
                    item = items[item].before[0];
                }
                item
            };
            for (item, needs) in items.iter().zip(&order.needs) {
                assert_eq!(&Vec::from_iter(item.before.iter().map(end_of)), needs);
            }
        }
    }
}
