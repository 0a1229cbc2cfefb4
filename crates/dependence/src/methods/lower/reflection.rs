//! Reflection, proxies, services and serialization.
//!
//! A `Class`, and any method, field or handle that comes from it, is one *mirror* of that class.
//! Using a mirror may use any member of the class.

use super::builder::Builder;
use super::calls::Invocation;
use crate::methods::body::{Action, Made, NOTHING, Relation, Var};
use crate::methods::catalog::{self, is_any};
use crate::methods::program::{CONTENT, HELPERS, MethodId, Program};
use crate::methods::types::{CONTAINER, MIRROR, OBJECT, Origin, PROXY};

const DECLARING: &str = "java/lang/invoke/MethodHandles$Lookup";

/// The method that any call on a proxy runs. Its one parameter takes every argument.
pub fn add_proxy_method(program: &mut Program) -> MethodId {
    let method = program.methods.len() as MethodId;
    Builder::new(program, method).add_method(PROXY, ("(proxied)", "()V"), |to| {
        let (given, result) = (to.var(OBJECT), to.var(OBJECT));
        (to.body.parameters, to.body.result, to.body.may_throw) = (vec![given], result, true);
        let array = to.object_array();
        to.store(Some(array), CONTENT, given);
        let handler = to.load(to.body.this, HELPERS);
        let arguments = to.union(&[to.body.this, array]);
        to.act(Action::Overrides, handler, arguments, result);
    });
    method
}

fn relation(method: &str, is_class: bool) -> Option<Relation> {
    let named = "getExceptionTypes getClasses getDeclaredClasses getPermittedSubclasses";
    match method {
        "getType" => Some(Relation::FieldTypes),
        "getReturnType" => Some(Relation::ReturnTypes),
        "getParameterTypes" => Some(Relation::ParameterTypes),
        "getEnclosingClass" | "getNestHost" | "getDeclaringClass" if is_class => {
            Some(Relation::Outer)
        }
        _ => is_any(method, named).then_some(Relation::Named),
    }
}

impl Builder<'_, '_> {
    fn object_array(&mut self) -> Var {
        let of = self.program.types.named("[Ljava/lang/Object;");
        self.fresh(of)
    }

    /// Takes an internal name. Libraries' classes have no mirror.
    pub fn mirror_named(&mut self, to: Var, name: &str) {
        if let Some(class) = self.program.types.own_class(name) {
            self.make(to, Made::Mirror(class));
        }
    }

    /// Returns whether that is all that the call does.
    pub fn reflect(&mut self, call: &Invocation, class: &str) -> bool {
        let is_reflective = match (class, call.name) {
            (_, "getClass") if call.parameters.is_empty() => {
                self.act(Action::GetClass, call.receiver, NOTHING, call.result);
                false
            }
            (_, "forName" | "loadClass" | "findClass" | "defineClass")
                if call.returns == "Ljava/lang/Class;" =>
            {
                self.class_by_name(call);
                true
            }
            ("java/lang/reflect/Array", _) => {
                self.reflect_on_array(call);
                false
            }
            ("java/lang/reflect/Proxy", "newProxyInstance") => {
                let proxy = self.var(PROXY);
                self.make(proxy, Made::New(PROXY));
                self.store(Some(proxy), HELPERS, call.argument(2));
                self.copy(call.result, proxy);
                true
            }
            ("java/lang/invoke/MethodHandleProxies", _) => self.use_member(call, call.argument(1)),
            ("java/util/ServiceLoader", _) if call.is_static() => {
                let (loader, provider) = (self.fresh(CONTAINER), self.gather(&[]));
                self.make(provider, Made::Forged);
                self.store(Some(loader), CONTENT, provider);
                self.copy(call.result, loader);
                true
            }
            (_, "readObject" | "readUnshared" | "writeObject" | "writeUnshared")
                if class.starts_with("java/") =>
            {
                self.make(call.result, Made::Forged);
                self.expose(call.argument(0));
                self.act(Action::Serialize, NOTHING, NOTHING, NOTHING);
                self.program.reflective.insert(self.method);
                return false;
            }
            (_, "getEnumConstants") | ("java/lang/Enum", "valueOf") => {
                self.enum_constants(call);
                false
            }
            ("java/util/EnumSet", "allOf" | "complementOf" | "range") => {
                self.enum_constants(call);
                false
            }
            _ if catalog::is_mirror(class) || class == DECLARING => self.on_mirror(call, class),
            ("java/lang/invoke/MethodHandles", _) => self.on_mirror(call, class),
            _ => return false,
        };
        if is_reflective {
            self.program.reflective.insert(self.method);
        }
        true
    }

    fn class_by_name(&mut self, call: &Invocation) {
        let mirror = self.var(MIRROR);
        match call.text {
            Some(name) => self.mirror_named(mirror, &name.replace('.', "/")),
            None => self.make(mirror, Made::AnyMirror),
        }
        self.copy(call.result, mirror);
        self.act(Action::Overrides, call.receiver, NOTHING, NOTHING);
        // An unknown class that is put to use is initialized by that use.
        if call.name == "forName" && (call.text.is_some() || !self.constructs_by_reflection) {
            self.act(Action::Initialize, mirror, NOTHING, NOTHING);
        }
    }

    fn reflect_on_array(&mut self, call: &Invocation) {
        match call.name {
            "newInstance" => {
                let array = self.object_array();
                self.copy(call.result, array);
            }
            name if name.starts_with("set") => {
                self.store(Some(call.argument(0)), CONTENT, call.argument(2));
            }
            _ => self.load_into(call.result, Some(call.argument(0)), CONTENT, true),
        }
    }

    fn enum_constants(&mut self, call: &Invocation) {
        let inputs = self.gather(&[call.receiver, call.argument(0)]);
        if call.name != "valueOf" {
            self.load_into(inputs, Some(inputs), CONTENT, false);
        }
        let (mirrors, of) = (self.var(MIRROR), self.program.types.named("java/lang/Enum"));
        let constants = self.var(of);
        self.copy(mirrors, inputs);
        self.act(Action::GetClass, inputs, NOTHING, mirrors);
        self.act(Action::GetFields, mirrors, NOTHING, constants);
        self.hand_back_all(call.result, constants);
    }

    /// Whether the result is one of the objects, or an array or a collection of them.
    fn hand_back_all(&mut self, result: Var, objects: Var) {
        self.copy(result, objects);
        if let Some(of) = self.type_of(result)
            && (of == CONTAINER || matches!(self.program.types[of].origin, Origin::Array(_)))
        {
            let all = self.fresh(of);
            self.store(Some(all), CONTENT, objects);
            self.copy(result, all);
        }
    }

    /// Returns whether it uses the class, and does not only look at it.
    fn on_mirror(&mut self, call: &Invocation, class: &str) -> bool {
        let is_access = class.ends_with("VarHandle")
            || class.ends_with("Updater") && !call.is_static()
            || class.ends_with("Field") && call.parameters.first() == Some(&"Ljava/lang/Object;");
        match call.name {
            "cast" => self.copy(call.result, call.argument(0)),
            name if is_any(name, "equals hashCode toString") => {}
            "newInstance" => {
                let (given, is_cast) = (self.load(call.argument(0), CONTENT), call.is_cast);
                self.act(
                    Action::Construct { is_cast },
                    call.receiver,
                    given,
                    call.result,
                );
                // The class may be a library's.
                self.make(call.result, Made::Loose(CONTAINER));
                return true;
            }
            name if name.starts_with("invoke") => return self.use_member(call, call.receiver),
            name if is_access => {
                let holders = self.union(&[call.receiver, call.argument(0)]);
                let value = self.union(call.arguments.get(1..).unwrap_or_default());
                self.act(Action::GetFields, holders, NOTHING, call.result);
                if !name.starts_with("get") || name.starts_with("getAnd") {
                    self.act(Action::SetFields, holders, value, NOTHING);
                }
                return true;
            }
            name if call.result != NOTHING => {
                let mirrors = self.var(MIRROR);
                match relation(name, class == "java/lang/Class") {
                    Some(it) => self.act(Action::Related(it), call.receiver, NOTHING, mirrors),
                    None => self.copy(mirrors, call.receiver),
                }
                if class.starts_with("java/lang/invoke/") || call.is_static() {
                    let given = self.union(&call.arguments);
                    self.copy(mirrors, given);
                }
                self.hand_back_all(call.result, mirrors);
            }
            _ => {}
        }
        false
    }

    fn use_member(&mut self, call: &Invocation, mirrors: Var) -> bool {
        let is_method = call.descriptor.starts_with("(Ljava/lang/Object;[");
        let (mut objects, mut given) = (call.argument(0), self.load(call.argument(1), CONTENT));
        if !is_method {
            // A handle may be of a constructor or a field, and may have its receiver bound.
            let arguments = self.union(&call.arguments);
            given = self.nested(arguments);
            objects = self.gather(&[given, mirrors]);
            self.act(Action::Construct { is_cast: true }, mirrors, given, objects);
            self.act(Action::GetFields, objects, NOTHING, call.result);
            self.copy(call.result, objects);
        }
        self.act(Action::EveryMethod, objects, given, call.result);
        if !is_method || !call.starts_with_object {
            self.act(Action::StaticMethods, mirrors, given, call.result);
        }
        true
    }
}
