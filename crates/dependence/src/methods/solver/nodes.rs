//! Sets of objects, and what happens when one grows.

use fixedbitset::FixedBitSet;

use super::objects::{Kind, ObjectId, STATICS};
use super::{Access, Solver};
use crate::methods::Configuration;
use crate::methods::program::{CONTENT, FieldId, HELPERS};
use crate::methods::types::{OBJECT, TypeId};

pub type NodeId = u32;
/// It stays so.
pub const EMPTY: NodeId = 0;

/// A node with more gets an index, unless that would be nearly all zeros.
const SEARCHABLE: usize = 48;

pub struct Node {
    of: TypeId,
    members: Vec<ObjectId>,
    /// The same, once they are too many to search.
    index: Option<Box<FixedBitSet>>,
    listeners: Vec<Listener>,
    /// How many members the listeners have heard of.
    heard: u32,
    /// Whether it holds the stand-in for all pooled objects that it can hold.
    is_saturated: bool,
}

#[derive(Clone, Copy)]
pub enum Listener {
    Copy(NodeId),
    Load(FieldId, NodeId),
    Store(FieldId, NodeId),
    Call(u32),
}

impl Node {
    pub fn empty() -> Self {
        Self {
            of: OBJECT,
            members: Vec::new(),
            index: None,
            listeners: Vec::new(),
            heard: 0,
            is_saturated: false,
        }
    }

    fn has(&self, object: ObjectId) -> bool {
        match &self.index {
            Some(index) => index.contains(object as usize),
            None => self.members.contains(&object),
        }
    }
}

fn bits(objects: &[ObjectId]) -> FixedBitSet {
    let size = objects.iter().max().map_or(0, |&it| it as usize + 1);
    let mut bits = FixedBitSet::with_capacity(size);
    bits.extend(objects.iter().map(|&it| it as usize));
    bits
}

fn difference(all: &FixedBitSet, known: &FixedBitSet, into: &mut Vec<ObjectId>) {
    let known = known.as_slice().iter().chain(std::iter::repeat(&0));
    for (place, (all, known)) in all.as_slice().iter().zip(known).enumerate() {
        let mut rest = all & !known;
        while rest != 0 {
            into.push(place as u32 * usize::BITS + rest.trailing_zeros());
            rest &= rest - 1;
        }
    }
}

impl Solver<'_> {
    pub fn members(&self, node: NodeId) -> &[ObjectId] {
        &self.nodes[node as usize].members
    }

    pub(super) fn node_count(&self) -> NodeId {
        self.nodes.len() as NodeId
    }

    pub(super) fn node(&mut self, of: TypeId) -> NodeId {
        self.nodes.push(Node {
            of,
            ..Node::empty()
        });
        self.node_count() - 1
    }

    pub(super) fn add(&mut self, node: NodeId, object: ObjectId) {
        if node == EMPTY {
            return;
        }
        let Node {
            of,
            is_saturated,
            ref members,
            ..
        } = self.nodes[node as usize];
        let (size, known) = (members.len(), self.objects[object as usize]);
        if is_saturated && (known.is_pooled || known.kind == Kind::Any) {
            return;
        }
        let narrowed = self.narrow(object, of, node);
        let Some(mut object) = narrowed.filter(|&it| !self.nodes[node as usize].has(it)) else {
            return;
        };
        let known = self.objects[object as usize];
        if size >= self.limits.members && !known.is_unknown() && known.kind != Kind::Mirror(None) {
            // Up to twice the limit, the stand-ins still say what classes there are.
            let is_full = is_saturated || size >= 2 * self.limits.members;
            self.pool(object);
            object = self.stand_in(if is_full { of } else { known.of });
            self.nodes[node as usize].is_saturated = is_full;
            if self.nodes[node as usize].has(object) {
                return;
            }
        }
        self.push(node, object);
    }

    /// Takes an object that the node can hold, and does not yet.
    pub(super) fn push(&mut self, node: NodeId, object: ObjectId) {
        let Node {
            members,
            index,
            heard,
            ..
        } = &mut self.nodes[node as usize];
        if members.len() == *heard as usize {
            self.changed.push_back(node);
        }
        members.push(object);
        self.index_bytes -= index.as_ref().map_or(0, |it| it.len() / 8);
        match index {
            Some(index) => index.grow_and_insert(object as usize),
            None if members.len() > SEARCHABLE.max(self.objects.len() / 256) => {
                *index = Some(Box::new(bits(members)))
            }
            None => {}
        }
        self.index_bytes += index.as_ref().map_or(0, |it| it.len() / 8);
        self.entries += 1;
    }

    pub(super) fn listen(&mut self, node: NodeId, listener: Listener) {
        if node != EMPTY && !self.is_spent() {
            self.entries += 2;
            self.nodes[node as usize].listeners.push(listener);
            let Node {
                index,
                heard,
                members,
                ..
            } = &self.nodes[node as usize];
            if let (Listener::Copy(to), Some(all)) = (listener, index)
                && let Some(known) = &self.nodes[to as usize].index
                && members.len() * 128 > known.len()
            {
                let mut unknown = Vec::new();
                difference(all, known, &mut unknown);
                self.work += 16 + unknown.len();
                return unknown.into_iter().for_each(|it| self.add(to, it));
            }
            self.work += *heard as usize;
            for index in 0..self.nodes[node as usize].heard as usize {
                self.tell(listener, self.members(node)[index]);
            }
        }
    }

    pub(super) fn connect(&mut self, from: NodeId, to: NodeId) {
        if to != EMPTY && from != to {
            self.listen(from, Listener::Copy(to));
        }
    }

    pub(super) fn propagate(&mut self, id: NodeId) {
        let node = &mut self.nodes[id as usize];
        let news = node.members[node.heard as usize..].to_vec();
        node.heard = node.members.len() as u32;
        let mut as_bits = None;
        let mut unknown = Vec::new();
        for index in 0..node.listeners.len() {
            if self.is_spent() {
                return;
            }
            let listener = self.nodes[id as usize].listeners[index];
            let mut news = &news;
            // Most of what a large node is told, it has already.
            if let Listener::Copy(to) = listener
                && let Some(known) = &self.nodes[to as usize].index
            {
                unknown.clear();
                if news.len() * 128 > known.len() {
                    difference(
                        as_bits.get_or_insert_with(|| bits(news)),
                        known,
                        &mut unknown,
                    );
                } else {
                    unknown.extend(news.iter().filter(|&&it| !known.contains(it as usize)));
                }
                news = &unknown;
            }
            self.work += 4 + news.len();
            for &object in news {
                self.tell(listener, object);
            }
        }
    }

    pub(super) fn tell(&mut self, listener: Listener, object: ObjectId) {
        match listener {
            Listener::Copy(to) => self.add(to, object),
            Listener::Load(field, to) => {
                let from = self.access(object, Access::Load(field));
                self.connect(from, to);
            }
            Listener::Store(field, from) => {
                let to = self.access(object, Access::Store(field));
                self.connect(from, to);
            }
            Listener::Call(site) => self.receive(site, object),
        }
    }

    fn access(&mut self, object: ObjectId, access: Access) -> NodeId {
        let (Access::Load(field) | Access::Store(field)) = access;
        let known = self.objects[object as usize];
        if known.is_unknown() && field == CONTENT && access == Access::Load(field) {
            // What an unknown array or collection holds is unknown too.
            let cell = self.cell(object, field);
            self.add(cell, object);
            return cell;
        }
        if known.kind != Kind::Any || self.is_by_field(field) {
            return if known.is_unknown() {
                EMPTY
            } else {
                self.cell(object, field)
            };
        }
        if let Some(&shared) = self.accesses.get(&(object, access)) {
            return shared;
        }
        let shared = self
            .program
            .holds(known.of, field)
            .map_or(EMPTY, |it| self.node(it));
        self.accesses.insert((object, access), shared);
        if shared != EMPTY {
            let listener = match access {
                Access::Load(_) => Listener::Load(field, shared),
                Access::Store(_) => Listener::Store(field, shared),
            };
            self.listen(self.pools[&known.of], listener);
        }
        shared
    }

    /// Whether all objects share one cell for it.
    pub fn is_by_field(&self, field: FieldId) -> bool {
        self.configuration == Configuration::Vta && field > HELPERS
    }

    pub(super) fn cell(&mut self, object: ObjectId, field: FieldId) -> NodeId {
        let object = if self.is_by_field(field) {
            STATICS
        } else {
            object
        };
        let known = self.objects[object as usize];
        if field <= HELPERS && !known.has_library_state {
            return EMPTY;
        }
        if let Some(&cell) = self.cells.get(&(object, field)) {
            return cell;
        }
        let owner = self.program.field(field).owner;
        let has_it = object == STATICS || self.program.types.is_subtype(known.of, owner);
        let Some(holds) = self.program.holds(known.of, field).filter(|_| has_it) else {
            return EMPTY;
        };
        let cell = self.node(holds);
        self.cells.insert((object, field), cell);
        self.seed(cell, object, field);
        cell
    }
}
