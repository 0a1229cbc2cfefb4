//! Finds what one test class may reach, the likeliest first.

use super::calls::{CallGraph, Edge, Node};

/// What lies beyond this doubt is taken not to be reached.
pub const MAX_DOUBT: u8 = 13;

#[derive(Clone, Copy)]
pub struct Reached {
    pub node: Node,
    /// The least of any path.
    pub doubt: u8,
    /// How many classes under test a path must enter to come here.
    pub depth: u8,
    /// How many of the reached nodes lead to it.
    pub callers: u32,
}

#[derive(Clone, Default)]
struct Visit {
    is_reached: bool,
    depth: u8,
    callers: u32,
    /// Edges that wait for this node to be reached.
    guarded: Vec<Edge>,
}

/// Its buffers serve one search after another, so a search costs only what it visits.
pub struct Search<'a> {
    graph: &'a CallGraph,
    visits: Vec<Visit>,
    touched: Vec<Node>,
    /// By doubt.
    pending: [Vec<Node>; MAX_DOUBT as usize + 1],
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a CallGraph) -> Self {
        Self {
            graph,
            visits: vec![Visit::default(); graph.edges.len()],
            touched: Vec::new(),
            pending: Default::default(),
        }
    }

    /// By ascending doubt. It stops once it has followed `steps` edges.
    pub fn from(&mut self, root: Node, mut steps: usize) -> Vec<Reached> {
        self.pending[0].push(root);
        self.touched.push(root);
        let mut found = Vec::new();
        for doubt in 0..=MAX_DOUBT {
            let mut next = 0;
            while let Some(&node) = self.pending[usize::from(doubt)].get(next) {
                next += 1;
                if !self.visits[node as usize].is_reached {
                    found.push((node, doubt));
                    steps -= self.expand(node, doubt, steps);
                }
            }
            self.pending[usize::from(doubt)].clear();
        }
        let reached = |(node, doubt): (Node, u8)| Reached {
            node,
            doubt,
            depth: self.visits[node as usize].depth,
            callers: self.visits[node as usize].callers,
        };
        let reached = found.into_iter().map(reached).collect();
        for node in self.touched.drain(..) {
            self.visits[node as usize] = Visit::default();
        }
        reached
    }

    /// Says how many steps it took.
    fn expand(&mut self, node: Node, doubt: u8, steps: usize) -> usize {
        let graph = self.graph;
        let visit = &mut self.visits[node as usize];
        visit.is_reached = true;
        let depth = visit.depth;
        for edge in std::mem::take(&mut visit.guarded) {
            self.offer(edge, doubt);
        }
        let method = |node: Node| graph.method_of(node).map(|it| &graph.methods[it]);
        let class = method(node).map(|it| it.class);
        let edges = &graph.edges[node as usize];
        for &edge in edges.iter().take(steps) {
            let enters = method(edge.to).is_some_and(|it| !it.is_test && Some(it.class) != class);
            let depth = depth.saturating_add(u8::from(enters));
            let target = &mut self.visits[edge.to as usize];
            if target.callers == 0 {
                self.touched.push(edge.to);
                target.depth = depth;
            }
            target.depth = target.depth.min(depth);
            target.callers += 1;
            match edge.guard {
                _ if target.is_reached => {}
                Some(guard) if !self.visits[guard as usize].is_reached => {
                    self.visits[guard as usize].guarded.push(edge);
                    self.touched.push(guard);
                }
                _ => self.offer(edge, doubt),
            }
        }
        edges.len().min(steps)
    }

    fn offer(&mut self, edge: Edge, doubt: u8) {
        if let Some(level) = self.pending.get_mut(usize::from(doubt + edge.doubt)) {
            level.push(edge.to);
        }
    }
}
