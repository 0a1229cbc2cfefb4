//! The types that a project names, and which of them can stand for which.

use furrow_bytecode::{ClassFile, ClassPath, RootCache, RuntimeImage, access, descriptor};
use rustc_hash::FxHashMap;

use super::catalog;
use crate::Project;

/// A project's classes have the numbers that they have in the project, after these.
pub type TypeId = u32;
pub const OBJECT: TypeId = 0;
/// Stands for every collection, iterator and stream type of the JDK, so that a collection can be
/// its own iterator and view.
pub const CONTAINER: TypeId = 1;
/// Stands for classes, methods, fields and handles, each of which is taken for its whole class.
pub const MIRROR: TypeId = 2;
/// A `java.lang.reflect.Proxy`, which has every interface.
pub const PROXY: TypeId = 3;
const FIRST_CLASS: TypeId = 4;

/// Far above any real hierarchy. Supertypes beyond it count as missing.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Project,
    Lambda,
    Jdk,
    Library,
    Missing,
    /// With the type of its elements, if those are followed.
    Array(Option<TypeId>),
}

pub struct Type {
    pub name: String,
    pub origin: Origin,
    pub access: u16,
    pub superclass: Option<TypeId>,
    /// Itself first, and superclasses before interfaces.
    pub ancestors: Vec<TypeId>,
    /// Whether a supertype is missing, so that it may have any library type.
    pub is_incomplete: bool,
    /// Whether it is an array or a library's class that cannot hold the project's objects.
    pub is_leaf: bool,
}

pub struct Types<'p> {
    project: &'p Project,
    jdk: Option<RuntimeImage>,
    libraries: ClassPath,
    all: Vec<Type>,
    ids: FxHashMap<String, TypeId>,
    /// What a variable of each type is declared as, or nothing if its values are not followed.
    declared: FxHashMap<TypeId, Option<TypeId>>,
    /// For each type, the project's classes that have it.
    subtypes: FxHashMap<TypeId, Vec<TypeId>>,
    pub throwable: TypeId,
}

impl Type {
    fn new(name: &str, origin: Origin, id: TypeId) -> Self {
        Self {
            name: name.to_owned(),
            origin,
            access: 0,
            superclass: None,
            ancestors: Vec::from_iter([id].into_iter().chain((id != OBJECT).then_some(OBJECT))),
            is_incomplete: origin == Origin::Missing,
            is_leaf: origin == Origin::Array(None)
                || catalog::is_leaf(name)
                || catalog::is_value(name),
        }
    }

    pub fn is(&self, flags: u16) -> bool {
        self.access & flags != 0
    }

    /// Whether the analysis reads its code.
    pub fn is_own(&self) -> bool {
        matches!(self.origin, Origin::Project | Origin::Lambda)
    }
}

impl std::ops::Index<TypeId> for Types<'_> {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.all[id as usize]
    }
}

pub fn of_class(class: usize) -> TypeId {
    FIRST_CLASS + class as TypeId
}

impl<'p> Types<'p> {
    pub fn new(project: &'p Project, files: &[ClassFile]) -> Self {
        let sources = &project.sources;
        let home = sources.java_home.as_deref();
        let cache = RootCache::default();
        let mut types = Self {
            project,
            jdk: home.and_then(|it| RuntimeImage::open(it).ok()),
            libraries: ClassPath::open(&sources.libraries, sources.java_version, &cache),
            all: Vec::new(),
            ids: FxHashMap::default(),
            declared: FxHashMap::default(),
            subtypes: FxHashMap::default(),
            throwable: OBJECT,
        };
        for name in [
            "java/lang/Object",
            "(container)",
            "java/lang/Class",
            "(proxy)",
        ] {
            types.reserve(name, Origin::Jdk);
        }
        for file in files {
            types.reserve(file.name, Origin::Project);
        }
        types.ids.insert("java/lang/Object".to_owned(), OBJECT);
        let as_type = types.named("java/lang/reflect/Type");
        types.all[MIRROR as usize].ancestors.push(as_type);
        types.throwable = types.named("java/lang/Throwable");

        let mut is_linked = vec![false; files.len()];
        for class in 0..files.len() {
            types.link_class(class, files, &mut is_linked, 0);
        }
        for class in (0..files.len()).map(of_class) {
            for &ancestor in &types.all[class as usize].ancestors {
                types.subtypes.entry(ancestor).or_default().push(class);
            }
        }
        types
    }

    fn reserve(&mut self, name: &str, origin: Origin) -> TypeId {
        let id = self.all.len() as TypeId;
        self.all.push(Type::new(name, origin, id));
        self.ids.insert(name.to_owned(), id);
        id
    }

    fn link_class(&mut self, class: usize, files: &[ClassFile], done: &mut [bool], depth: usize) {
        if depth > MAX_DEPTH || std::mem::replace(&mut done[class], true) {
            return;
        }
        let file = &files[class];
        for parent in file.superclass.iter().chain(&file.interfaces) {
            if let Some(parent) = self.project.index_of(parent) {
                self.link_class(parent, files, done, depth + 1);
            }
        }
        self.link(of_class(class), file, 0);
    }

    fn link(&mut self, id: TypeId, file: &ClassFile, depth: usize) {
        let parents = file.superclass.iter().chain(&file.interfaces);
        let parents = Vec::from_iter(parents.map(|it| self.named_at(it, depth + 1)));
        self.all[id as usize].access = file.access;
        self.inherit(id, &parents);
    }

    /// The superclass comes first.
    fn inherit(&mut self, id: TypeId, parents: &[TypeId]) {
        let mut ancestors = vec![id];
        let inherited = parents.iter().flat_map(|&it| &self[it].ancestors);
        let container = catalog::is_container_root(&self[id].name).then_some(&CONTAINER);
        for &ancestor in inherited.chain(container).chain([&OBJECT]) {
            if !ancestors.contains(&ancestor) {
                ancestors.push(ancestor);
            }
        }
        let is_incomplete = parents.iter().any(|&it| self[it].is_incomplete);
        let own = &mut self.all[id as usize];
        own.superclass = parents.first().copied();
        (own.ancestors, own.is_incomplete) = (ancestors, is_incomplete);
    }

    /// Takes an internal name, or an array's descriptor.
    pub fn named(&mut self, name: &str) -> TypeId {
        self.named_at(name, 0)
    }

    fn named_at(&mut self, name: &str, depth: usize) -> TypeId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        if let Some(element) = name
            .strip_prefix('[')
            .filter(|_| !name.starts_with(TOO_DEEP))
        {
            let element = self.of_descriptor(element);
            return self.reserve(name, Origin::Array(element));
        }
        let found = self.read(name).filter(|_| depth <= MAX_DEPTH);
        let parsed = (found.as_ref()).and_then(|it| Some((it.0, ClassFile::parse(&it.1).ok()?)));
        let Some((origin, file)) = parsed else {
            return self.reserve(name, Origin::Missing);
        };
        let id = self.reserve(name, origin);
        self.link(id, &file, depth);
        id
    }

    /// A class file of the JDK or of a library.
    pub fn read(&self, name: &str) -> Option<(Origin, Vec<u8>)> {
        match self.jdk.as_ref().and_then(|it| it.read(name)) {
            Some(bytes) => Some((Origin::Jdk, bytes)),
            None => Some((Origin::Library, self.libraries.find(name)?.read(name).ok()?)),
        }
    }

    pub fn add_lambda(&mut self, interfaces: &[TypeId]) -> TypeId {
        let id = self.reserve("(lambda)", Origin::Lambda);
        self.inherit(id, &[&[OBJECT], interfaces].concat());
        id
    }

    /// The type of a variable for this descriptor. Primitives, texts and other values that can
    /// neither change nor hold the project's objects have none.
    pub fn of_descriptor(&mut self, text: &str) -> Option<TypeId> {
        let id = self.named(descriptor::class_name(text)?);
        self.declared(id)
    }

    pub fn declared(&mut self, id: TypeId) -> Option<TypeId> {
        if self[id].origin != Origin::Jdk {
            return Some(id);
        }
        if let Some(&known) = self.declared.get(&id) {
            return known;
        }
        let Type { name, .. } = &self[id];
        let is_value = catalog::is_value(name) || self[id].is(access::ENUM);
        let declared = match () {
            () if is_value => (!self.subtypes(id).is_empty()).then_some(id),
            () if catalog::is_mirror(name) => Some(MIRROR),
            () if self.is_subtype(id, CONTAINER) => Some(CONTAINER),
            () => Some(id),
        };
        self.declared.insert(id, declared);
        declared
    }

    /// Its number in the project.
    pub fn class(&self, id: TypeId) -> Option<usize> {
        (self[id].origin == Origin::Project).then(|| (id - FIRST_CLASS) as usize)
    }

    /// Takes an internal name.
    pub fn own_class(&self, name: &str) -> Option<TypeId> {
        self.project.index_of(name).map(of_class)
    }

    pub fn is_test(&self, id: TypeId) -> bool {
        (self.class(id)).is_some_and(|it| self.project.classes[it].is_test)
    }

    pub fn subtypes(&self, id: TypeId) -> &[TypeId] {
        self.subtypes.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn is_subtype(&self, id: TypeId, of: TypeId) -> bool {
        if id == of || of == OBJECT || self[id].ancestors.contains(&of) {
            return true;
        }
        match (self[id].origin, self[of].origin) {
            (Origin::Array(Some(own)), Origin::Array(Some(other))) => self.is_subtype(own, other),
            (Origin::Array(None), Origin::Array(Some(other))) => {
                self[id].name.len() > "[I".len() && !self[other].is_own()
            }
            (Origin::Array(_), Origin::Jdk) => catalog::is_marker(&self[of].name),
            (_, Origin::Array(_)) => false,
            _ if id == PROXY => self[of].is(access::INTERFACE) || of == CONTAINER,
            _ => self[id].is_incomplete && !self[of].is_own() && of != MIRROR,
        }
    }

    /// A type for the objects that have both, unless there can be none.
    pub fn meet(&self, a: TypeId, b: TypeId) -> Option<TypeId> {
        let is_open = |it: TypeId| it == CONTAINER || self[it].is(access::INTERFACE);
        let has_both = |own: TypeId, other: TypeId| {
            let mut classes = self.subtypes(own).iter();
            classes.any(|&it| self.is_subtype(it, other))
        };
        match (self[a].is_own(), self[b].is_own()) {
            _ if self.is_subtype(a, b) => Some(a),
            _ if self.is_subtype(b, a) => Some(b),
            _ if !is_open(a) && !is_open(b) => None,
            (true, false) => has_both(a, b).then_some(a),
            _ => (has_both(b, a) || is_open(a) && is_open(b)).then_some(b),
        }
    }

    /// The binary names of those that could not be found.
    pub fn missing(&self) -> impl Iterator<Item = String> {
        let missing = self.all.iter().filter(|it| it.origin == Origin::Missing);
        missing.map(|it| it.name.replace('/', "."))
    }
}

/// Arrays have at most 255 dimensions.
const TOO_DEEP: &str = match str::from_utf8(&[b'['; 256]) {
    Ok(brackets) => brackets,
    Err(_) => unreachable!(),
};
