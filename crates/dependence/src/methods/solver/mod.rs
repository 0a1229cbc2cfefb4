//! The points-to analysis, which finds the objects that each variable can hold and so the calls.

mod calls;
mod entries;
mod frames;
mod limits;
mod nodes;
mod objects;
mod reflection;

use std::collections::VecDeque;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::calls::{Edge, Site};
use self::frames::{Context, Contexts};
pub use self::frames::{Frame, FrameId};
use self::limits::Limits;
use self::nodes::Node;
pub use self::nodes::NodeId;
pub use self::objects::{Kind, Object, ObjectId, STATICS};
use super::body::Action;
use super::meter::Meter;
use super::program::{FieldId, MethodId, Program};
use super::types::TypeId;
use super::{Configuration, Entries, Error, lower};

enum Task {
    Instantiate(FrameId),
    SetUp(ObjectId),
}

/// A node that stands for one access to all pooled objects of a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Access {
    Load(FieldId),
    Store(FieldId),
}

pub struct Solver<'p> {
    pub program: Program<'p>,
    pub configuration: Configuration,
    limits: Limits,
    /// The budget of memory.
    room: usize,
    proxy_method: MethodId,
    /// Whether the outside can pass any of the project's objects, as the entry points' arguments.
    is_open: bool,
    tasks: VecDeque<Task>,

    nodes: Vec<Node>,
    changed: VecDeque<NodeId>,
    /// The members and listeners of all nodes.
    entries: usize,
    index_bytes: usize,
    /// Counts what listeners have been told, since a clock would make results differ.
    work: usize,
    pub cells: FxHashMap<(ObjectId, FieldId), NodeId>,
    accesses: FxHashMap<(ObjectId, Access), NodeId>,

    pub objects: Vec<Object>,
    object_ids: FxHashMap<(TypeId, Kind, bool), ObjectId>,
    /// How many objects of each type each group of classes has made.
    made: FxHashMap<(TypeId, TypeId), usize>,
    /// The objects of exactly each class.
    pub instances: FxHashMap<TypeId, NodeId>,
    pooled: Vec<ObjectId>,
    /// The pooled objects of each type that has a stand-in.
    pub pools: FxHashMap<TypeId, NodeId>,
    library_pools: Vec<TypeId>,
    /// What an unknown object can be, once it is known to have a type.
    expansions: FxHashMap<(ObjectId, TypeId), (FrameId, NodeId)>,
    /// The nodes in which an unknown object got a type, and the frames that made it so.
    pub expanded: FxHashMap<(NodeId, ObjectId), FrameId>,

    pub frames: Vec<Frame>,
    frame_ids: FxHashMap<(MethodId, Context), FrameId>,
    contexts: Vec<Contexts>,
    pub sites: Vec<Site>,
    hubs: FxHashMap<(Option<ObjectId>, TypeId, Action), u32>,
    linked: FxHashSet<(u32, FrameId)>,
    /// Sorted, in the end.
    pub edges: Vec<Edge>,
    /// Which frames bring which objects about.
    pub makers: Vec<(FrameId, ObjectId)>,
    /// The frames that may run any code, if they get this object.
    pub unbounded: Vec<(FrameId, ObjectId)>,
    /// The classes into which each method's reflective calls are followed.
    followed: FxHashMap<MethodId, Vec<TypeId>>,
    /// The sites that may call anything on a class, if they get this object.
    pub summarized: Vec<(u32, ObjectId, TypeId)>,
    /// The frames that can be called on each class.
    pub roots: FxHashSet<(TypeId, FrameId)>,
    covered: FxHashSet<(TypeId, MethodId)>,
}

impl<'p> Solver<'p> {
    pub fn solve(
        mut program: Program<'p>,
        configuration: Configuration,
        entries: &Entries,
        meter: &Meter,
    ) -> Result<Self, Error> {
        let proxy_method = lower::add_proxy_method(&mut program);
        for limits in Limits::ladder(program.methods.len()) {
            let mut solver = Self::new(program, configuration, limits, proxy_method);
            solver.room = meter.check(0)?;
            solver.is_open = *entries == Entries::Public;
            match solver.enter(entries, meter) {
                Ok(()) => {
                    solver.edges.par_sort_unstable();
                    solver.edges.dedup();
                    return Ok(solver);
                }
                Err(Error::OutOfMemory) => program = solver.program,
                Err(other) => return Err(other),
            }
        }
        Err(Error::OutOfMemory)
    }

    fn new(
        program: Program<'p>,
        configuration: Configuration,
        limits: Limits,
        proxy_method: MethodId,
    ) -> Self {
        Self {
            limits,
            room: 0,
            proxy_method,
            program,
            configuration,
            is_open: false,
            tasks: VecDeque::new(),
            nodes: vec![Node::empty()],
            changed: VecDeque::new(),
            entries: 0,
            index_bytes: 0,
            work: 0,
            cells: FxHashMap::default(),
            accesses: FxHashMap::default(),
            objects: vec![Object::statics()],
            object_ids: FxHashMap::default(),
            made: FxHashMap::default(),
            instances: FxHashMap::default(),
            pooled: Vec::new(),
            pools: FxHashMap::default(),
            library_pools: Vec::new(),
            expansions: FxHashMap::default(),
            expanded: FxHashMap::default(),
            frames: Vec::new(),
            frame_ids: FxHashMap::default(),
            contexts: Vec::new(),
            sites: Vec::new(),
            hubs: FxHashMap::default(),
            linked: FxHashSet::default(),
            edges: Vec::new(),
            makers: Vec::new(),
            unbounded: Vec::new(),
            followed: FxHashMap::default(),
            summarized: Vec::new(),
            roots: FxHashSet::default(),
            covered: FxHashSet::default(),
        }
    }

    /// Whether some variables had too many objects to keep them apart.
    pub fn is_blurred(&self) -> bool {
        !self.pooled.is_empty()
    }

    /// Runs until nothing changes.
    fn settle(&mut self, meter: &Meter) -> Result<(), Error> {
        for step in 0_u32.. {
            if step % 256 == 0 {
                meter.check(0)?;
            }
            if self.is_spent() {
                return Err(Error::OutOfMemory);
            } else if let Some(task) = self.tasks.pop_front() {
                match task {
                    Task::Instantiate(frame) => self.instantiate(frame),
                    Task::SetUp(object) => self.set_up(object),
                }
            } else if let Some(node) = self.changed.pop_front() {
                self.propagate(node);
            } else {
                break;
            }
        }
        Ok(())
    }

    /// One step can reach most of a large program, so steps ask too, and then stop short.
    fn is_spent(&self) -> bool {
        let bytes = self.bytes();
        bytes > self.room || self.work + bytes / 4 > self.limits.effort
    }

    /// An estimate, with the room that growing lists and tables keep spare.
    pub fn bytes(&self) -> usize {
        let in_tables =
            self.cells.len() + self.linked.len() + self.roots.len() + self.covered.len();
        self.nodes.len() * (size_of::<Node>() + 40)
            + self.entries * 6
            + self.index_bytes
            + in_tables * 24
            + self.sites.len() * (size_of::<Site>() + 24)
            + self.edges.len() * size_of::<Edge>()
            + self.frames.len() * 160
            + self.program.bytes()
    }
}
