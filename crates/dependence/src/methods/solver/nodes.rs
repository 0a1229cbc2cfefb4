//! Sets of objects, and what happens when one grows.

use super::objects::{Kind, ObjectId, STATICS};
use super::{Access, Solver};
use crate::methods::Configuration;
use crate::methods::program::{CONTENT, FieldId, HELPERS};
use crate::methods::types::{OBJECT, Origin, TypeId};

pub type NodeId = u32;
/// It stays so.
pub const EMPTY: NodeId = 0;

pub struct Node {
    of: TypeId,
    members: Vec<ObjectId>,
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
            listeners: Vec::new(),
            heard: 0,
            is_saturated: false,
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
        let Some(mut object) = narrowed.filter(|it| !self.members(node).contains(it)) else {
            return;
        };
        let known = self.objects[object as usize];
        if size >= self.limits.members && !known.is_unknown() {
            // Up to twice the limit, the stand-ins still say what classes there are.
            let is_full = is_saturated || size >= 2 * self.limits.members;
            self.pool(object);
            object = self.stand_in(if is_full { of } else { known.of });
            self.nodes[node as usize].is_saturated = is_full;
            if self.members(node).contains(&object) {
                return;
            }
        }
        self.push(node, object);
    }

    /// Takes an object that the node can hold, and does not yet.
    pub(super) fn push(&mut self, node: NodeId, object: ObjectId) {
        let Node { members, heard, .. } = &mut self.nodes[node as usize];
        if members.len() == *heard as usize {
            self.changed.push_back(node);
        }
        members.push(object);
        self.entries += 1;
    }

    pub(super) fn listen(&mut self, node: NodeId, listener: Listener) {
        if node != EMPTY {
            self.entries += 2;
            self.nodes[node as usize].listeners.push(listener);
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
        for index in 0..node.listeners.len() {
            let listener = self.nodes[id as usize].listeners[index];
            for &object in &news {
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

    fn holds(&self, holder: TypeId, field: FieldId) -> Option<TypeId> {
        match self.program.types[holder].origin {
            Origin::Array(element) => element.filter(|_| field == CONTENT),
            _ => self.program.field(field).holds,
        }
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
        let Some(holds) = self.holds(known.of, field).filter(|_| has_it) else {
            return EMPTY;
        };
        let cell = self.node(holds);
        self.cells.insert((object, field), cell);
        self.seed(cell, object, field);
        cell
    }
}
