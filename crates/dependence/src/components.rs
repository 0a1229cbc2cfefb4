//! Finds the cycles of a graph.

/// The strongly connected components, each sorted and after those that it reaches, and the one
/// that each node is in. This is Tarjan's algorithm without recursion, on edges that are not listed
/// anywhere: a dense relation has a hundred million.
pub fn components<Successors: Iterator<Item = usize>>(
    size: usize,
    successors: impl Fn(usize) -> Successors,
) -> (Vec<Vec<usize>>, Vec<usize>) {
    const UNSEEN: usize = usize::MAX;
    const PLACED: usize = usize::MAX - 1;
    let (mut groups, mut group_of) = (Vec::new(), vec![0; size]);
    // For a node in `open`, the lowest place there that it is known to reach.
    let mut lowest = vec![UNSEEN; size];
    let (mut open, mut path) = (Vec::new(), Vec::new());
    for start in 0..size {
        let mut entered = Some(start).filter(|&it| lowest[it] == UNSEEN);
        loop {
            if let Some(node) = entered.take() {
                lowest[node] = open.len();
                path.push((node, open.len(), successors(node).peekable()));
                open.push(node);
            }
            let Some((node, place, rest)) = path.last_mut() else {
                break;
            };
            while let Some(next) = rest.next_if(|&it| lowest[it] != UNSEEN) {
                lowest[*node] = lowest[*node].min(lowest[next]);
            }
            entered = rest.peek().copied();
            if entered.is_some() {
                continue;
            }
            if lowest[*node] == *place {
                let mut members = open.split_off(*place);
                members.sort_unstable();
                for &member in &members {
                    (lowest[member], group_of[member]) = (PLACED, groups.len());
                }
                groups.push(members);
            }
            path.pop();
        }
    }
    (groups, group_of)
}
