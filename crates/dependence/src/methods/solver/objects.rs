//! The abstract objects, their stand-ins, and what unknown ones can be.

use furrow_bytecode::access::{ABSTRACT, FINAL, INTERFACE, PUBLIC};

use super::frames::{Context, FrameId};
use super::nodes::{EMPTY, NodeId};
use super::{Solver, Task};
use crate::methods::body::Made;
use crate::methods::program::{CONTENT, FieldId, THROWN};
use crate::methods::types::{CONTAINER, MIRROR, OBJECT, Origin, PROXY, TypeId};
use crate::methods::{Configuration, catalog};

pub type ObjectId = u32;
/// Has all static fields.
pub const STATICS: ObjectId = 0;
/// How many leaves of each type one class can make that are kept apart.
const LEAVES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// By its method, its statement, and the receiver that made it.
    Site(u32, u32, Context),
    /// All those of its type that one class makes, if they can hold none of the project's objects.
    Leaf(TypeId),
    /// All those past the limit, or that reflection makes.
    Merged { by_tests: bool },
    /// Made from outside, through its constructors.
    Built,
    /// Made by a framework or by deserialization, so that its fields can hold anything.
    Forged,
    /// Of this class, or of any.
    Mirror(Option<TypeId>),
    /// Stands in for all pooled objects of its type.
    Any,
    /// An object of any class, until it gets a type. Then it is built, or else forged.
    Unknown { is_built: bool },
}

#[derive(Clone, Copy)]
pub struct Object {
    pub of: TypeId,
    pub kind: Kind,
    pub is_pooled: bool,
    /// Whether a library made it, so that it may have any of the library's subtypes.
    is_loose: bool,
    /// Whether it is an array, or a library declares fields of it.
    pub has_library_state: bool,
}

impl Object {
    pub fn statics() -> Self {
        Self {
            of: OBJECT,
            kind: Kind::Built,
            is_pooled: false,
            is_loose: false,
            has_library_state: false,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown { .. })
    }
}

impl Solver<'_> {
    pub(super) fn object(&mut self, of: TypeId, kind: Kind) -> ObjectId {
        let is_exact = self.program.types[of].is_own() || matches!(kind, Kind::Mirror(_));
        self.object_of(of, kind, !is_exact)
    }

    fn object_of(&mut self, of: TypeId, kind: Kind, is_loose: bool) -> ObjectId {
        if let Some(&known) = self.object_ids.get(&(of, kind, is_loose)) {
            return known;
        }
        let id = self.objects.len() as ObjectId;
        let types = &self.program.types;
        let is_stateful = |&it: &TypeId| {
            let is_bare = it == OBJECT || catalog::is_stateless(&types[it].name);
            !types[it].is_own() && !types[it].is(INTERFACE) && !is_bare && !types[it].is_leaf
        };
        let is_library = !types[of].is_own() && of != MIRROR && !types[of].is_leaf;
        self.objects.push(Object {
            of,
            kind,
            is_pooled: false,
            is_loose,
            has_library_state: is_library || types[of].ancestors.iter().any(is_stateful),
        });
        self.object_ids.insert((of, kind, is_loose), id);
        if kind != Kind::Any && types[of].origin == Origin::Project {
            let is_thrown = types.is_subtype(of, types.throwable);
            let instances = self.instances_of(of);
            self.push(instances, id);
            if is_thrown {
                let thrown = self.cell(STATICS, THROWN);
                self.add(thrown, id);
            }
        }
        if matches!(kind, Kind::Built | Kind::Forged) {
            self.tasks.push_back(Task::SetUp(id));
        }
        id
    }

    pub(super) fn instances_of(&mut self, class: TypeId) -> NodeId {
        if !self.instances.contains_key(&class) {
            let node = self.node(class);
            self.instances.insert(class, node);
        }
        self.instances[&class]
    }

    pub(super) fn unknown(&mut self, is_built: bool) -> ObjectId {
        self.object(OBJECT, Kind::Unknown { is_built })
    }

    /// The object of a statement of a frame.
    pub(super) fn made(&mut self, what: Made, frame: FrameId, statement: u32) -> ObjectId {
        let of = match what {
            Made::New(of) | Made::Loose(of) => of,
            Made::Shared(of) => return self.object(of, Kind::Leaf(OBJECT)),
            Made::Mirror(class) => return self.object(MIRROR, Kind::Mirror(Some(class))),
            Made::AnyMirror => return self.object(MIRROR, Kind::Mirror(None)),
            Made::Forged => return self.unknown(false),
        };
        let frame = &self.frames[frame as usize];
        let (method, context) = (frame.method.unwrap_or_default(), frame.context);
        let (types, maker) = (&self.program.types, self.program.method(method).owner);
        let by_tests = types.is_test(maker);
        let merged = Kind::Merged { by_tests };
        let leaf = if by_tests { merged } else { Kind::Leaf(maker) };
        let is_holder = of == CONTAINER || matches!(what, Made::New(_)) && of != PROXY;
        let kind = match types[of].origin {
            _ if self.configuration == Configuration::Vta => Kind::Merged { by_tests: false },
            _ if types[of].is_leaf && (by_tests || !is_holder) => leaf,
            _ if types[of].is_leaf => {
                let site = Kind::Site(method, statement, Context::Shared);
                self.ration(of, site, maker, LEAVES).unwrap_or(leaf)
            }
            Origin::Project if !matches!(context, Context::Initializer(_)) => {
                let site = Kind::Site(method, statement, Context::Shared);
                let (group, limit) = match by_tests {
                    true => (OBJECT, self.limits.width / 4),
                    false => (of, self.limits.width / 2),
                };
                self.ration(of, site, group, limit).unwrap_or(merged)
            }
            Origin::Array(_) => Kind::Site(method, statement, context),
            _ => Kind::Site(
                method,
                statement,
                if is_holder { context } else { Context::Shared },
            ),
        };
        self.object_of(of, kind, matches!(what, Made::Loose(_)))
    }

    /// Gives the site back, unless this group of makers has had too many for this type.
    fn ration(&mut self, of: TypeId, site: Kind, group: TypeId, limit: usize) -> Option<Kind> {
        let is_known = self.object_ids.contains_key(&(of, site, false));
        let count = self.made.entry((of, group)).or_default();
        *count += usize::from(!is_known);
        (is_known || *count <= limit).then_some(site)
    }

    /// Whether an object that is not a stand-in can have a type.
    pub(super) fn fits(&self, object: ObjectId, of: TypeId) -> bool {
        let (types, own) = (&self.program.types, self.objects[object as usize].of);
        if types.is_subtype(own, of) {
            return true;
        }
        match (types[own].origin, types[of].origin) {
            _ if own == CONTAINER => catalog::is_marker(&types[of].name),
            _ if !self.objects[object as usize].is_loose => false,
            (Origin::Array(_), Origin::Array(_)) => types.is_subtype(of, own),
            (Origin::Jdk | Origin::Library, Origin::Jdk | Origin::Library | Origin::Missing) => {
                own != OBJECT && types.is_subtype(of, own)
            }
            _ => false,
        }
    }

    /// What a node of this type holds for an object.
    pub(super) fn narrow(
        &mut self,
        object: ObjectId,
        of: TypeId,
        node: NodeId,
    ) -> Option<ObjectId> {
        let known = self.objects[object as usize];
        match known.kind {
            _ if of == OBJECT || of == known.of => Some(object),
            Kind::Any => {
                let both = self.program.types.meet(known.of, of)?;
                Some(self.stand_in(both))
            }
            Kind::Unknown { .. } if catalog::is_broad(&self.program.types[of].name) => Some(object),
            Kind::Unknown { is_built } => {
                if !self.expanded.contains_key(&(node, object)) {
                    let (frame, objects) = self.expansion(object, of, is_built);
                    self.expanded.insert((node, object), frame);
                    self.connect(objects, node);
                }
                None
            }
            _ if !self.fits(object, of) => None,
            // It has turned out to hold nothing, whatever else it stands for.
            _ if known.is_loose && known.has_library_state && self.program.types[of].is_leaf => {
                Some(self.object(of, Kind::Leaf(OBJECT)))
            }
            _ => Some(object),
        }
    }

    pub(super) fn stand_in(&mut self, of: TypeId) -> ObjectId {
        if !self.pools.contains_key(&of) {
            let pool = self.node(of);
            self.pools.insert(of, pool);
            if !self.program.types[of].is_own() {
                self.library_pools.push(of);
            }
            for index in 0..self.pooled.len() {
                if self.fits(self.pooled[index], of) {
                    self.push(pool, self.pooled[index]);
                }
            }
        }
        self.object(of, Kind::Any)
    }

    pub(super) fn pool(&mut self, object: ObjectId) {
        let known = &mut self.objects[object as usize];
        if known.kind == Kind::Any || std::mem::replace(&mut known.is_pooled, true) {
            return;
        }
        self.pooled.push(object);
        let types = &self.program.types;
        let own = types[known.of]
            .ancestors
            .iter()
            .filter(|&&it| types[it].is_own());
        let mut pools = Vec::from_iter(own.chain(&self.library_pools).copied());
        pools.retain(|&it| self.pools.contains_key(&it) && self.fits(object, it));
        for of in pools {
            self.push(self.pools[&of], object);
        }
    }

    fn expansion(&mut self, unknown: ObjectId, of: TypeId, is_built: bool) -> (FrameId, NodeId) {
        if let Some(&known) = self.expansions.get(&(unknown, of)) {
            return known;
        }
        let (frame, node) = (self.hub_frame(), self.node(of));
        self.frames[frame as usize].brings = node;
        self.expansions.insert((unknown, of), (frame, node));
        let types = &self.program.types;
        let mut classes = if of == CONTAINER {
            Vec::new()
        } else {
            types.subtypes(of).to_vec()
        };
        classes.retain(|&it| !types[it].is(ABSTRACT | INTERFACE));
        classes.retain(|&it| !is_built || !types.is_test(it));
        if of == MIRROR {
            if !is_built {
                let mirror = self.object(MIRROR, Kind::Mirror(None));
                self.add(node, mirror);
            }
        } else if !types[of].is_own() {
            let object = self.object(of, if is_built { Kind::Built } else { Kind::Forged });
            self.add(node, object);
        }
        for class in classes {
            if is_built {
                let instances = self.instances_of(class);
                self.connect(instances, node);
            } else {
                let object = self.object(class, Kind::Forged);
                self.add(node, object);
                self.construct_forged(frame, object);
            }
        }
        (frame, node)
    }

    /// Gives a new cell what the outside may have put there.
    pub(super) fn seed(&mut self, cell: NodeId, object: ObjectId, field: FieldId) {
        let (known, declared) = (self.objects[object as usize], self.program.field(field));
        let is_open = self.is_open && declared.access & (PUBLIC | FINAL) == PUBLIC;
        let is_built = match known.kind {
            Kind::Forged => false,
            Kind::Built if field == CONTENT && !self.program.types[known.of].is_own() => true,
            _ if declared.is_annotated && declared.access & FINAL == 0 => false,
            _ if is_open => true,
            _ => return,
        };
        if cell != EMPTY {
            let unknown = self.unknown(is_built);
            self.add(cell, unknown);
        }
    }
}
