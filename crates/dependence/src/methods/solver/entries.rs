//! Calls the project from outside: first its entry points, and then whatever they leave out.

use furrow_bytecode::access::{ABSTRACT, INTERFACE, PRIVATE, PROTECTED, PUBLIC, STATIC, SYNTHETIC};

use super::Solver;
use super::frames::FrameId;
use super::nodes::{EMPTY, Listener, NodeId};
use super::objects::{Kind, ObjectId};
use crate::methods::body::{Action, Call, NOTHING};
use crate::methods::meter::Meter;
use crate::methods::program::{CONTENT, MethodId};
use crate::methods::types::{self, OBJECT, Origin, TypeId};
use crate::methods::{Entries, Error, lower};

/// The caller of entry points, which no class reaches.
const OUTSIDE: FrameId = 0;

impl Solver<'_> {
    pub(super) fn enter(&mut self, entries: &Entries, meter: &Meter) -> Result<(), Error> {
        self.hub_frame();
        let classes = (0..self.program.files.len()).map(types::of_class);
        let (tests, others): (Vec<_>, Vec<_>) =
            classes.partition(|&it| self.program.types.is_test(it));
        match entries {
            Entries::Tests => self.enter_tests(&tests, meter)?,
            Entries::Public => self.enter_public(&others),
            Entries::Mains(mains) => mains.iter().try_for_each(|&it| self.enter_main(it))?,
        }
        self.settle(meter)?;
        if *entries == Entries::Tests {
            self.enter_the_rest(&tests, meter)?;
        }
        self.enter_the_rest(&others, meter)
    }

    fn enter_main(&mut self, index: usize) -> Result<(), Error> {
        let class = types::of_class(index);
        let mut mains = self.callable(class);
        mains.retain(|&it| self.program.method(it).is_named("main"));
        if mains.is_empty() {
            return Err(Error::NoMain(
                self.program.types[class].name.replace('/', "."),
            ));
        }
        mains
            .into_iter()
            .for_each(|it| self.call_from_outside(class, it, EMPTY));
        Ok(())
    }

    /// A parameterized test may get whatever a test class's method without parameters returns.
    fn enter_tests(&mut self, tests: &[TypeId], meter: &Meter) -> Result<(), Error> {
        for &class in tests {
            let of = &self.program.types[class];
            let (is_nested, is_abstract) = (of.name.contains('$'), of.is(ABSTRACT));
            let mut methods = self.callable(class);
            methods.extend(
                self.program
                    .methods_declared_in(class)
                    .iter()
                    .filter(|&&it| {
                        self.program.method(it).is(PRIVATE) && self.program.method(it).is(STATIC)
                    }),
            );
            let is_annotated = |&it: &MethodId| self.program.method(it).is_annotated();
            if is_abstract || is_nested && !methods.iter().any(is_annotated) {
                continue;
            }
            let data = self.node(OBJECT);
            self.listen(data, Listener::Load(CONTENT, data));
            for id in methods {
                let method = self.program.method(id);
                if method.takes_nothing() && !method.is(SYNTHETIC) || method.is_annotated() {
                    self.call_from_outside(class, id, data);
                }
            }
            self.settle(meter)?;
        }
        Ok(())
    }

    fn enter_public(&mut self, classes: &[TypeId]) {
        for &class in classes {
            let is_public = self.program.types[class].is(PUBLIC);
            for id in self.callable(class) {
                let method = self.program.method(id);
                let is_visible = is_public || !method.is(STATIC) && !method.is_named("<init>");
                if method.is(PUBLIC | PROTECTED) && is_visible {
                    self.call_from_outside(class, id, EMPTY);
                }
            }
        }
    }

    /// Every method can be called on its class, whether or not an entry point does so.
    fn enter_the_rest(&mut self, classes: &[TypeId], meter: &Meter) -> Result<(), Error> {
        for &class in classes {
            let (constructors, methods): (Vec<_>, Vec<_>) = (self.callable(class).into_iter())
                .partition(|&it| self.program.method(it).is_named("<init>"));
            for id in methods.into_iter().chain(constructors) {
                if !self.covered.contains(&(class, id)) {
                    let instances = self.instances_of(class);
                    if self.members(instances).is_empty() && !self.program.method(id).is(STATIC) {
                        self.object(class, Kind::Built);
                    }
                    self.call_from_outside(class, id, EMPTY);
                    self.settle(meter)?;
                }
            }
        }
        Ok(())
    }

    fn callable(&mut self, class: TypeId) -> Vec<MethodId> {
        let mut methods = self.program.virtual_methods(class);
        methods.extend(
            self.program
                .methods_declared_in(class)
                .iter()
                .filter(|&&it| {
                    let method = self.program.method(it);
                    (method.is(STATIC) || method.is_named("<init>"))
                        && !method.is(PRIVATE | SYNTHETIC)
                }),
        );
        methods
    }

    /// Its result goes to `data`, which its parameters may take.
    fn call_from_outside(&mut self, class: TypeId, id: MethodId, data: NodeId) {
        let method = self.program.method(id);
        if method.is_named("<init>") {
            self.object(class, Kind::Built);
            return;
        }
        let action = match method.is(STATIC) {
            true => Action::Static(id),
            false => Action::Virtual(method.selector),
        };
        let (is_main, mut receiver) = (method.is_named("main"), self.instances_of(class));
        if is_main && action != Action::Static(id)
            || data != EMPTY && self.members(receiver).is_empty()
        {
            self.object(class, Kind::Built);
        }
        if action == Action::Static(id) {
            receiver = EMPTY;
        }
        let call = Call {
            arguments: self.arguments(id, data),
            result: data,
            ..Call::new(action, class, receiver)
        };
        self.open_site(OUTSIDE, call);
    }

    /// Unless the outside may pass anything, it passes objects of the very classes that are asked for.
    fn arguments(&mut self, method: MethodId, data: NodeId) -> Vec<NodeId> {
        let body = lower::body(&mut self.program, method);
        let argument = |&parameter: &u32| {
            let Some(of) = (parameter != NOTHING).then(|| body.vars[parameter as usize - 1]) else {
                return EMPTY;
            };
            let node = self.node(of);
            self.connect(data, node);
            if self.is_open {
                let unknown = self.unknown(true);
                self.add(node, unknown);
            } else if self.program.types[of].origin == Origin::Project {
                let instances = self.instances_of(of);
                if self.members(instances).is_empty() {
                    self.object(of, Kind::Built);
                }
                self.connect(instances, node);
            } else if of != OBJECT && of != types::MIRROR {
                let object = self.object(of, Kind::Leaf(self.program.method(method).owner));
                self.add(node, object);
            }
            node
        };
        body.parameters.iter().map(argument).collect()
    }

    /// Runs every constructor on an object that the outside builds.
    pub(super) fn set_up(&mut self, object: ObjectId) {
        let known = self.objects[object as usize];
        if known.kind != Kind::Built || self.program.types[known.of].is(INTERFACE) {
            return;
        }
        for constructor in self.program.methods_named(known.of, "<init>") {
            let call = Call {
                arguments: self.arguments(constructor, EMPTY),
                ..Call::new(Action::Special(constructor), OBJECT, EMPTY)
            };
            let site = self.add_site(OUTSIDE, call);
            self.bind(site, object, Some(object), constructor);
        }
    }
}
