//! What reflection does with each object that it is given.

use furrow_bytecode::access::{ABSTRACT, INTERFACE, PRIVATE, STATIC};

use super::frames::FrameId;
use super::nodes::{EMPTY, Listener};
use super::objects::{Kind, ObjectId, STATICS};
use super::{Site, Solver};
use crate::methods::body::{Action, Call};
use crate::methods::catalog::is_any;
use crate::methods::program::MethodId;
use crate::methods::types::{self, MIRROR, OBJECT, Origin, TypeId};

/// On how many classes one method's reflective calls are followed.
const FOLLOWED: usize = 4;
const SERIALIZATION_HOOKS: &str =
    "writeObject readObject writeReplace readResolve writeExternal readExternal";

impl Solver<'_> {
    pub(super) fn reflect(&mut self, site: u32, object: ObjectId) {
        let known = self.objects[object as usize];
        let Call { action, result, .. } = self.sites[site as usize].call;
        let called = match (known.kind, action) {
            (Kind::Mirror(class), Action::StaticMethods | Action::Construct { .. }) => class,
            (_, Action::Getters | Action::EveryMethod) => Some(known.of),
            _ => None,
        };
        if let Some(class) = called.filter(|&it| self.program.types.class(it).is_some())
            && !self.may_follow(site, class)
        {
            return self.summarize(site, object, class);
        }
        match (known.kind, action) {
            (Kind::Mirror(Some(class)), _) => self.use_class(site, object, class),
            (Kind::Mirror(None), _) => self.use_any_class(site, object),
            (Kind::Unknown { .. }, Action::GetFields | Action::Getters | Action::EveryMethod) => {
                self.add(result, object);
            }
            _ if self.program.types[known.of].origin != Origin::Project => {}
            (_, Action::GetClass) => {
                let mirror = self.object(MIRROR, Kind::Mirror(Some(known.of)));
                self.add(result, mirror);
            }
            (_, Action::GetFields | Action::SetFields) => self.use_fields(site, object, known.of),
            (_, Action::Getters) => {
                for id in self.program.virtual_methods(known.of) {
                    let method = self.program.method(id);
                    let name = self.program.selectors[method.selector as usize].0;
                    if method.takes_nothing() && (name.starts_with("get") || name.starts_with("is"))
                    {
                        self.bind(site, object, Some(object), id);
                    }
                }
            }
            (_, Action::EveryMethod) => {
                for method in self.methods_above(known.of, false) {
                    self.bind(site, object, Some(object), method);
                }
            }
            _ => {}
        }
    }

    /// Every argument would reach every parameter, so a method that reflects on many classes would
    /// mix up the whole program.
    fn may_follow(&mut self, site: u32, class: TypeId) -> bool {
        let Some(method) = self.frames[self.sites[site as usize].frame as usize].method else {
            return false;
        };
        let followed = self.followed.entry(method).or_default();
        if followed.len() < FOLLOWED && !followed.contains(&class) {
            followed.push(class);
        }
        followed.contains(&class)
    }

    fn summarize(&mut self, site: u32, object: ObjectId, class: TypeId) {
        self.summarized.push((site, object, class));
        let Site {
            frame,
            call: Call { action, result, .. },
        } = self.sites[site as usize];
        let object = match action {
            Action::Construct { .. } if self.program.types[class].is(ABSTRACT | INTERFACE) => {
                return;
            }
            Action::Construct { .. } => self.object(class, Kind::Built),
            _ => self.unknown(true),
        };
        self.makers.push((frame, object));
        self.add(result, object);
    }

    /// The methods with code that it and its ancestors declare, less initializers.
    fn methods_above(&self, class: TypeId, is_static: bool) -> Vec<MethodId> {
        let ancestors = self.program.types[class].ancestors.iter();
        let methods = ancestors.flat_map(|&it| self.program.methods_declared_in(it));
        Vec::from_iter(methods.copied().filter(|&it| {
            let method = self.program.method(it);
            let is_initializer = method.is_named("<init>") || method.is_named("<clinit>");
            method.is(STATIC) == is_static && !method.is(ABSTRACT) && !is_initializer
        }))
    }

    fn use_fields(&mut self, site: u32, holder: ObjectId, class: TypeId) {
        let call = self.sites[site as usize].call.clone();
        for field in self.program.fields_of(class) {
            if (self.program.field(field).access & STATIC != 0) == (holder == STATICS) {
                let listener = match call.action {
                    Action::SetFields => Listener::Store(field, call.arguments[0]),
                    _ => Listener::Load(field, call.result),
                };
                self.tell(listener, holder);
            }
        }
    }

    fn use_class(&mut self, site: u32, mirror: ObjectId, class: TypeId) {
        let (frame, call) = (
            self.sites[site as usize].frame,
            &self.sites[site as usize].call,
        );
        let (action, result) = (call.action, call.result);
        match action {
            Action::Initialize => {}
            Action::Related(relation) => {
                for named in self.program.related(class, relation) {
                    let mirror = self.object(MIRROR, Kind::Mirror(Some(named)));
                    self.add(result, mirror);
                }
                return;
            }
            Action::GetFields | Action::SetFields => self.use_fields(site, STATICS, class),
            Action::StaticMethods => {
                for method in self.methods_above(class, true) {
                    self.bind(site, mirror, None, method);
                }
            }
            Action::Construct { .. } if !self.program.types[class].is(ABSTRACT | INTERFACE) => {
                let object = self.object(class, Kind::Merged { by_tests: true });
                self.makers.push((frame, object));
                self.add(result, object);
                for constructor in self.program.methods_named(class, "<init>") {
                    self.bind(site, mirror, Some(object), constructor);
                }
            }
            _ => return,
        }
        for initializer in self.program.initializers(class, true) {
            self.bind(site, mirror, None, initializer);
        }
    }

    fn use_any_class(&mut self, site: u32, mirror: ObjectId) {
        let (frame, call) = (
            self.sites[site as usize].frame,
            &self.sites[site as usize].call,
        );
        let (action, result) = (call.action, call.result);
        match action {
            Action::Construct { is_cast: false } | Action::StaticMethods => {
                self.unbounded.push((frame, mirror));
            }
            Action::Initialize => return self.share(site, mirror, Self::initialize_all),
            Action::Related(_) => return self.add(result, mirror),
            Action::Construct { .. } | Action::GetFields => {}
            _ => return,
        }
        let unknown = self.unknown(false);
        self.makers.push((frame, unknown));
        self.add(result, unknown);
    }

    fn initialize_all(&mut self, site: u32) {
        for class in (0..self.program.files.len()).map(types::of_class) {
            for initializer in self.program.methods_named(class, "<clinit>") {
                self.bind(site, STATICS, None, initializer);
            }
        }
    }

    pub(super) fn serialize(&mut self, site: u32) {
        let serializable = self.program.types.named("java/io/Serializable");
        for class in self.program.types.subtypes(serializable).to_vec() {
            let mut hooks = self.program.methods_declared_in(class).to_vec();
            hooks.retain(|&it| {
                let method = self.program.method(it);
                let name = self.program.selectors[method.selector as usize].0;
                is_any(name, SERIALIZATION_HOOKS) && !method.is(STATIC | ABSTRACT)
            });
            for hook in hooks {
                let object = self.object(class, Kind::Forged);
                self.makers.push((self.sites[site as usize].frame, object));
                self.bind(site, STATICS, Some(object), hook);
            }
        }
    }

    /// A framework or a service loader runs a constructor, with arguments of its choice.
    pub(super) fn construct_forged(&mut self, frame: FrameId, object: ObjectId) {
        let call = Call::new(Action::Construct { is_cast: true }, OBJECT, EMPTY);
        let site = self.add_site(
            frame,
            Call {
                is_used: false,
                ..call
            },
        );
        for constructor in self
            .program
            .methods_named(self.objects[object as usize].of, "<init>")
        {
            let method = self.program.method(constructor);
            if method.takes_nothing() || method.is_annotated() && !method.is(PRIVATE) {
                self.bind(site, STATICS, Some(object), constructor);
            }
        }
    }
}
