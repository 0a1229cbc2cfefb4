//! The project's methods and fields, and which method a call reaches.

use std::collections::BTreeSet;
use std::rc::Rc;

use furrow_bytecode::access::{ABSTRACT, FINAL, INTERFACE, PRIVATE, STATIC};
use furrow_bytecode::opcode::{PUTFIELD, PUTSTATIC};
use furrow_bytecode::{ClassFile, Member, MemberRef, descriptor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, Relation};
use super::types::{self, OBJECT, Origin, TypeId, Types};
use crate::Project;

pub type MethodId = u32;
/// A method's name and descriptor.
pub type Selector = u32;

pub type FieldId = u32;
/// The elements of an array, or all that a library's object holds for others.
pub const CONTENT: FieldId = 0;
/// What a library's object wraps or calls back, such as a stream or a comparator.
pub const HELPERS: FieldId = 1;
/// A static field with every exception of the project.
pub const THROWN: FieldId = 2;

const ANNOTATIONS: &str = "RuntimeVisibleAnnotations";

pub struct Method<'p> {
    pub owner: TypeId,
    pub selector: Selector,
    /// The analysis's own methods, such as those of lambdas' classes, have none.
    pub member: Option<&'p Member<'p>>,
    pub body: Option<Rc<Body>>,
}

pub struct Field<'p> {
    pub owner: TypeId,
    pub name: &'p str,
    pub holds: Option<TypeId>,
    pub access: u16,
    /// Whether only its class's initializers write it.
    pub is_settled: bool,
    /// Whether a framework may set it.
    pub is_annotated: bool,
}

pub struct Program<'p> {
    pub files: &'p [ClassFile<'p>],
    pub types: Types<'p>,
    pub methods: Vec<Method<'p>>,
    pub fields: Vec<Field<'p>>,
    pub selectors: Vec<(&'p str, &'p str)>,
    pub reflective: BTreeSet<MethodId>,
    pub opaque: BTreeSet<MethodId>,
    selector_ids: FxHashMap<(&'p str, &'p str), Selector>,
    declared: FxHashMap<(TypeId, Selector), MethodId>,
    own_methods: FxHashMap<TypeId, Vec<MethodId>>,
    field_ids: FxHashMap<(TypeId, &'p str), FieldId>,
    own_fields: FxHashMap<TypeId, Vec<FieldId>>,
    dispatched: FxHashMap<(TypeId, Selector), Option<MethodId>>,
    overrides: FxHashMap<TypeId, Rc<[MethodId]>>,
    library_selectors: FxHashMap<TypeId, FxHashSet<(String, String)>>,
}

impl Method<'_> {
    pub fn is(&self, flags: u16) -> bool {
        self.member.is_some_and(|it| it.is(flags))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.member.is_some_and(|it| it.name == name)
    }

    pub fn is_annotated(&self) -> bool {
        self.member.is_some_and(|it| it.has_attribute(ANNOTATIONS))
    }

    pub fn takes_nothing(&self) -> bool {
        self.member
            .is_some_and(|it| it.descriptor.starts_with("()"))
    }
}

impl<'p> Program<'p> {
    pub fn new(project: &'p Project, files: &'p [ClassFile<'p>]) -> Self {
        let mut program = Self {
            files,
            types: Types::new(project, files),
            methods: Vec::new(),
            fields: Vec::new(),
            selectors: Vec::new(),
            reflective: BTreeSet::new(),
            opaque: BTreeSet::new(),
            selector_ids: FxHashMap::default(),
            declared: FxHashMap::default(),
            own_methods: FxHashMap::default(),
            field_ids: FxHashMap::default(),
            own_fields: FxHashMap::default(),
            dispatched: FxHashMap::default(),
            overrides: FxHashMap::default(),
            library_selectors: FxHashMap::default(),
        };
        for name in ["(content)", "(helpers)", "(thrown)"] {
            program.hidden_field(OBJECT, name, Some(OBJECT));
        }
        program.fields[THROWN as usize].holds = Some(program.types.throwable);
        for (class, file) in files.iter().enumerate() {
            program.declare(types::of_class(class), file);
        }
        program
    }

    fn declare(&mut self, owner: TypeId, file: &'p ClassFile<'p>) {
        for member in &file.methods {
            let selector = self.selector(member.name, member.descriptor);
            self.add_method(owner, selector, Some(member));
        }
        let reassigned = reassigned_fields(file);
        for member in &file.fields {
            let holds = self.types.of_descriptor(member.descriptor);
            let is_settled = member.is(PRIVATE) && !reassigned.contains(member.name);
            let id = self.add_field(Field {
                owner,
                name: member.name,
                holds,
                access: member.access,
                is_settled: is_settled || member.is(FINAL),
                is_annotated: member.has_attribute(ANNOTATIONS),
            });
            self.field_ids.insert((owner, member.name), id);
            self.own_fields.entry(owner).or_default().push(id);
        }
    }

    pub fn add_method(
        &mut self,
        owner: TypeId,
        selector: Selector,
        member: Option<&'p Member<'p>>,
    ) -> MethodId {
        let id = self.methods.len() as MethodId;
        self.methods.push(Method {
            owner,
            selector,
            member,
            body: None,
        });
        self.declared.insert((owner, selector), id);
        self.own_methods.entry(owner).or_default().push(id);
        id
    }

    fn add_field(&mut self, field: Field<'p>) -> FieldId {
        self.fields.push(field);
        self.fields.len() as FieldId - 1
    }

    /// A field that no class file declares.
    pub fn hidden_field(&mut self, owner: TypeId, name: &'p str, holds: Option<TypeId>) -> FieldId {
        self.add_field(Field {
            owner,
            name,
            holds,
            access: PRIVATE,
            is_settled: true,
            is_annotated: false,
        })
    }

    /// All that a library class keeps in its static fields.
    pub fn registry(&mut self, owner: TypeId) -> FieldId {
        let name = "(statics)";
        if let Some(&known) = self.field_ids.get(&(owner, name)) {
            return known;
        }
        let id = self.hidden_field(owner, name, Some(OBJECT));
        self.field_ids.insert((owner, name), id);
        id
    }

    pub fn selector(&mut self, name: &'p str, descriptor: &'p str) -> Selector {
        let entry = self.selector_ids.entry((name, descriptor));
        *entry.or_insert_with(|| {
            self.selectors.push((name, descriptor));
            self.selectors.len() as Selector - 1
        })
    }

    /// An estimate.
    pub fn bytes(&self) -> usize {
        self.methods.len() * 600 + self.dispatched.len() * 32
    }

    pub fn method(&self, id: MethodId) -> &Method<'p> {
        &self.methods[id as usize]
    }

    pub fn field(&self, id: FieldId) -> &Field<'p> {
        &self.fields[id as usize]
    }

    /// The type of what a field of such a holder has, if that is followed.
    pub fn holds(&self, holder: TypeId, field: FieldId) -> Option<TypeId> {
        match self.types[holder].origin {
            Origin::Array(element) => element.filter(|_| field == CONTENT),
            _ => self.field(field).holds,
        }
    }

    /// The project's field that a reference resolves to.
    pub fn resolve_field(&mut self, field: MemberRef<'p>) -> Option<FieldId> {
        let owner = self.types.named(field.owner);
        let mut ancestors = self.types[owner].ancestors.iter();
        ancestors.find_map(|&it| self.field_ids.get(&(it, field.name)).copied())
    }

    /// Those that it declares or inherits from the project.
    pub fn fields_of(&self, class: TypeId) -> Vec<FieldId> {
        let ancestors = self.types[class].ancestors.iter();
        let fields = ancestors.filter_map(|it| self.own_fields.get(it));
        fields.flatten().copied().collect()
    }

    pub fn methods_declared_in(&self, class: TypeId) -> &[MethodId] {
        self.own_methods.get(&class).map_or(&[], Vec::as_slice)
    }

    fn declarations(&self, class: TypeId, selector: Selector) -> impl Iterator<Item = MethodId> {
        let ancestors = self.types[class].ancestors.iter();
        ancestors.filter_map(move |&it| self.declared.get(&(it, selector)).copied())
    }

    /// The project's nearest declaration, which may be abstract.
    pub fn resolve(&self, class: TypeId, selector: Selector) -> Option<MethodId> {
        self.declarations(class, selector).next()
    }

    /// The project's method that a virtual call runs on an object of exactly this class.
    pub fn dispatch(&mut self, class: TypeId, selector: Selector) -> Option<MethodId> {
        if !self.types[class].is_own() {
            return None;
        }
        if let Some(&known) = self.dispatched.get(&(class, selector)) {
            return known;
        }
        let owner = |it: MethodId| self.method(it).owner;
        let is_default = |it: MethodId| self.types[owner(it)].is(INTERFACE);
        let found = (self.declarations(class, selector))
            .filter(|&it| !self.method(it).is(ABSTRACT | STATIC | PRIVATE))
            .reduce(|best, other| {
                let is_nearer = self.types.is_subtype(owner(other), owner(best));
                match is_default(best) && (is_nearer || !is_default(other)) {
                    true => other,
                    false => best,
                }
            });
        self.dispatched.insert((class, selector), found);
        found
    }

    /// The methods that virtual calls can run on an object of exactly this class.
    pub fn virtual_methods(&mut self, class: TypeId) -> Vec<MethodId> {
        let ancestors = self.types[class].ancestors.iter();
        let methods = ancestors.flat_map(|&it| self.methods_declared_in(it));
        let mut methods = Vec::from_iter(methods.copied());
        methods.retain(|&it| {
            let selector = self.method(it).selector;
            !self.method(it).is_named("<init>") && self.dispatch(class, selector) == Some(it)
        });
        methods
    }

    /// Its own methods with code that have this name.
    pub fn methods_named(&self, class: TypeId, name: &str) -> Vec<MethodId> {
        let methods = self.methods_declared_in(class).iter().copied();
        let methods = methods.filter(|&it| !self.method(it).is(ABSTRACT));
        Vec::from_iter(methods.filter(|&it| self.method(it).is_named(name)))
    }

    /// The static initializers that run before this class is used. Each stands for those above it.
    pub fn initializers(&mut self, class: TypeId, with_own: bool) -> Vec<MethodId> {
        let selector = self.selector("<clinit>", "()V");
        let mut found = Vec::<MethodId>::new();
        for it in self.declarations(class, selector) {
            let owner = self.method(it).owner;
            let is_below = |&it: &MethodId| self.types.is_subtype(self.method(it).owner, owner);
            if (with_own || owner != class) && !found.iter().any(is_below) {
                found.push(it);
            }
        }
        found
    }

    /// The nearest library type among its ancestors that declares this method.
    pub fn library_declaring(&mut self, class: TypeId, selector: Selector) -> Option<TypeId> {
        let (name, descriptor) = self.selectors[selector as usize];
        let key = (name.to_owned(), descriptor.to_owned());
        let types = &self.types;
        let ancestors = types[class].ancestors.iter().copied();
        ancestors.filter(|&it| !types[it].is_own()).find(|&it| {
            let declared = self.library_selectors.entry(it).or_insert_with(|| {
                let bytes = types.read(&types[it].name).map(|it| it.1);
                let file = bytes.as_deref().and_then(|it| ClassFile::parse(it).ok());
                let methods = file.iter().flat_map(|it| &it.methods);
                let keys = methods.map(|it| (it.name.to_owned(), it.descriptor.to_owned()));
                keys.collect()
            });
            types[it].origin == Origin::Missing || declared.contains(&key)
        })
    }

    /// The methods by which a library can call into this class, other than those of `Object`.
    pub fn overrides(&mut self, class: TypeId) -> Rc<[MethodId]> {
        if let Some(known) = self.overrides.get(&class) {
            return known.clone();
        }
        let mut methods = self.virtual_methods(class);
        methods.retain(|&it| {
            let selector = self.method(it).selector;
            self.library_declaring(class, selector).is_some()
                && self.library_declaring(OBJECT, selector).is_none()
        });
        self.overrides
            .entry(class)
            .or_insert(methods.into())
            .clone()
    }

    /// The project's classes that reflection finds from this one, or from its ancestors.
    pub fn related(&self, class: TypeId, relation: Relation) -> Vec<TypeId> {
        let mut names = Vec::new();
        for ancestor in self.types[class]
            .ancestors
            .iter()
            .filter_map(|&it| self.types.class(it))
        {
            let file = &self.files[ancestor];
            let methods =
                (file.methods.iter()).filter_map(|it| descriptor::split(it.descriptor).ok());
            let descriptors = match relation {
                Relation::FieldTypes => Vec::from_iter(file.fields.iter().map(|it| it.descriptor)),
                Relation::ReturnTypes => methods.map(|it| it.1).collect(),
                Relation::ParameterTypes => methods.flat_map(|it| it.0).collect(),
                Relation::Outer => {
                    let ends = file.name.match_indices('$').map(|it| it.0);
                    names.extend(ends.chain([file.name.len()]).map(|it| &file.name[..it]));
                    break;
                }
                Relation::Named => {
                    names.extend(file.pool.type_names());
                    continue;
                }
            };
            let elements = descriptors.into_iter().map(|it| it.trim_start_matches('['));
            names.extend(elements.filter_map(descriptor::class_name));
        }
        Vec::from_iter(names.into_iter().filter_map(|it| self.types.own_class(it)))
    }

    /// Such as `com.acme.Cart.add(Item, int)`.
    pub fn describe(&self, id: MethodId) -> String {
        let method = self.method(id);
        let (name, text) = self.selectors[method.selector as usize];
        let parameters = descriptor::split(text).map(|it| it.0).unwrap_or_default();
        let parameters = Vec::from_iter(parameters.into_iter().map(descriptor::simple_name));
        let class = self.types[method.owner].name.replace('/', ".");
        format!("{class}.{name}({})", parameters.join(", "))
    }

    pub fn describe_field(&self, id: FieldId) -> String {
        let Field { owner, name, .. } = *self.field(id);
        match id {
            CONTENT | HELPERS => "the contents of an array or a library's object".to_owned(),
            _ => format!("{}.{name}", self.types[owner].name.replace('/', ".")),
        }
    }
}

/// The names of the fields that it writes outside its initializers.
fn reassigned_fields<'p>(file: &ClassFile<'p>) -> FxHashSet<&'p str> {
    let methods = file.methods.iter().filter(|it| !it.name.starts_with('<'));
    let codes = methods.filter_map(|it| file.code(it).ok()?);
    let writes = codes.flat_map(|it| it.instructions);
    let writes = writes.filter(|it| matches!(it.opcode(), PUTFIELD | PUTSTATIC));
    let names = writes.filter_map(|it| Some(file.pool.member(it.constant()).ok()?.name));
    names.collect()
}
