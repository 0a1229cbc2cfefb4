//! Calls, lambdas and the rest of `invokedynamic`.

use furrow_bytecode::access::{FINAL, PRIVATE};
use furrow_bytecode::{Constant, Handle, HandleKind, MemberRef, descriptor};

use super::builder::Builder;
use super::inspection::Inspection;
use crate::methods::body::{Action, Call, Made, NOTHING, Var};
use crate::methods::program::Program;
use crate::methods::types::{OBJECT, Origin, TypeId};

#[derive(Clone)]
pub struct Invocation<'p> {
    pub kind: HandleKind,
    pub owner: TypeId,
    pub name: &'p str,
    pub descriptor: &'p str,
    pub parameters: Vec<&'p str>,
    pub returns: &'p str,
    pub receiver: Var,
    pub arguments: Vec<Var>,
    pub result: Var,
    pub is_used: bool,
    pub is_cast: bool,
    /// Whether its first argument is new, cast or a result, and so is not meant to be null.
    pub starts_with_object: bool,
    /// The name of the method whose result is its first argument.
    pub fed_by: Option<&'p str>,
    /// An argument that is a string constant.
    pub text: Option<&'p str>,
}

impl<'p> Invocation<'p> {
    pub fn new(program: &mut Program, method: MemberRef<'p>, kind: HandleKind) -> Option<Self> {
        let (parameters, returns) = descriptor::split(method.descriptor).ok()?;
        Some(Self {
            kind,
            owner: program.types.named(method.owner),
            name: method.name,
            descriptor: method.descriptor,
            parameters,
            returns,
            receiver: NOTHING,
            arguments: Vec::new(),
            result: NOTHING,
            is_used: returns != "V",
            is_cast: false,
            starts_with_object: false,
            fed_by: None,
            text: None,
        })
    }

    pub fn argument(&self, index: usize) -> Var {
        self.arguments.get(index).copied().unwrap_or(NOTHING)
    }

    pub fn is_static(&self) -> bool {
        self.kind == HandleKind::Static
    }
}

impl<'p> Builder<'_, 'p> {
    pub fn invoke(&mut self, call: &Invocation<'p>) {
        let selector = self.program.selector(call.name, call.descriptor);
        let is_virtual = call.kind == HandleKind::Virtual;
        let mut target = self.program.resolve(call.owner, selector);
        if call.name == "<init>" {
            target = target.filter(|&it| self.program.method(it).owner == call.owner);
        } else if call.kind == HandleKind::Special {
            target = self.program.dispatch(call.owner, selector).or(target);
        }
        let action = match target {
            Some(method) if call.is_static() => Action::Static(method),
            Some(method) if !is_virtual || self.program.method(method).is(PRIVATE) => {
                Action::Special(method)
            }
            _ => Action::Virtual(selector),
        };
        let owner = self.program.types.declared(call.owner).unwrap_or(OBJECT);
        let mut own = Call {
            arguments: call.arguments.clone(),
            result: call.result,
            is_used: call.is_used,
            ..Call::new(action, owner, call.receiver)
        };
        let is_own = self.program.types[call.owner].is_own();
        let library = match is_own {
            true if target.is_some() => return self.call(own),
            true => self.program.library_declaring(call.owner, selector),
            false => Some(call.owner),
        };
        let mut left = call.clone();
        left.owner = library.unwrap_or(OBJECT);
        let declaring = &self.program.types[call.owner];
        let is_closed =
            !is_own && declaring.is(FINAL) || matches!(declaring.origin, Origin::Array(_));
        if is_virtual && !is_closed && call.receiver != NOTHING {
            left.receiver = self.var(owner);
            own.rest = left.receiver;
            self.call(own);
        }
        self.library(&left);
    }

    /// Takes an `invokedynamic` site, its bootstrap method and that method's constants.
    pub fn link(
        &mut self,
        site: &Invocation<'p>,
        bootstrap: MemberRef,
        constants: &[Constant<'p>],
    ) -> Option<()> {
        match bootstrap.owner {
            "java/lang/invoke/LambdaMetafactory" => return self.lambda(site, constants),
            "java/lang/invoke/StringConcatFactory" => {
                let parts = self.union(&site.arguments);
                self.inspect(Inspection::Text, parts, NOTHING);
            }
            "java/lang/runtime/ObjectMethods" => self.record_method(site, constants)?,
            "java/lang/runtime/SwitchBootstraps" => {}
            _ => {
                self.program.reflective.insert(self.method);
                let unknown = self.gather(&[]);
                self.make(unknown, Made::AnyMirror);
                self.act(Action::StaticMethods, unknown, NOTHING, NOTHING);
                self.opaque(&site.arguments, site.result);
            }
        }
        Some(())
    }

    fn record_method(&mut self, site: &Invocation, constants: &[Constant<'p>]) -> Option<()> {
        let components = [0, 1].map(|side| {
            let mut components = Vec::new();
            for constant in constants {
                if let Constant::Handle(Handle { member, .. }) = *constant
                    && let Some(field) = self.program.resolve_field(member)
                {
                    components.push(self.load(site.argument(side), field));
                }
            }
            self.union(&components)
        });
        self.inspect(Inspection::named(site.name)?, components[0], components[1]);
        Some(())
    }

    /// Makes a class with a field for each captured value, as the JVM does.
    fn lambda(&mut self, site: &Invocation<'p>, constants: &[Constant<'p>]) -> Option<()> {
        let &[
            Constant::MethodType(erased),
            Constant::Handle(handle),
            Constant::MethodType(typed),
            ref more @ ..,
        ] = constants
        else {
            return None;
        };
        let mut interfaces = vec![descriptor::class_name(site.returns)?];
        let mut descriptors = vec![erased];
        for constant in more {
            match *constant {
                Constant::Class(marker) => interfaces.push(marker),
                Constant::MethodType(bridge) => descriptors.push(bridge),
                _ => {}
            }
        }
        interfaces.push("java/io/Serializable");
        interfaces.truncate(interfaces.len() - usize::from(more.is_empty()));
        let types = &mut self.program.types;
        let interfaces = Vec::from_iter(interfaces.into_iter().map(|it| types.named(it)));
        let class = types.add_lambda(&interfaces);
        let object = self.var(class);
        self.make(object, Made::New(class));
        self.copy(site.result, object);
        let mut fields = Vec::new();
        for &captured in &site.arguments {
            let field = (self.program).hidden_field(class, "(captured)", self.type_of(captured));
            self.store(Some(object), field, captured);
            fields.push(field);
        }

        let target = Invocation::new(self.program, handle.member, handle.kind)?;
        for text in descriptors {
            let (parameters, returns) = (
                descriptor::split(typed).ok()?.0,
                descriptor::split(text).ok()?.1,
            );
            self.add_method(class, (site.name, text), |to| {
                to.body.parameters = parameters.iter().map(|it| to.var_for(it)).collect();
                to.body.result = to.var_for(returns);
                let mut inputs = Vec::from_iter(fields.iter().map(|&it| to.load(to.body.this, it)));
                inputs.extend(&to.body.parameters);
                to.forward(target.clone(), &inputs, returns != "V");
            });
        }
        Some(())
    }

    fn forward(&mut self, mut call: Invocation<'p>, mut inputs: &[Var], is_used: bool) {
        match call.kind {
            HandleKind::Constructor => {
                if let Some(of) = self.program.types.declared(call.owner) {
                    call.receiver = self.var(of);
                    self.make(call.receiver, Made::New(of));
                    self.copy(self.body.result, call.receiver);
                }
                call.kind = HandleKind::Special;
            }
            HandleKind::Static => {}
            _ => call.receiver = inputs.split_off_first().copied().unwrap_or(NOTHING),
        }
        for (index, parameter) in call.parameters.iter().enumerate() {
            let cast = self.var_for(parameter);
            self.copy(cast, inputs.get(index).copied().unwrap_or(NOTHING));
            call.arguments.push(cast);
        }
        call.is_used &= is_used;
        call.result = self.var_for(call.returns);
        self.copy(self.body.result, call.result);
        self.invoke(&call);
    }
}
