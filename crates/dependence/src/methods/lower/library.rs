//! What a call into a library may do, judged by its name and types. No library's code is read.

use furrow_bytecode::access::FINAL;

use super::builder::Builder;
use super::calls::Invocation;
use super::inspection::Inspection;
use crate::methods::body::{Action, Call, Made, NOTHING, Var};
use crate::methods::catalog::{self, Compared, is_any};
use crate::methods::program::{CONTENT, HELPERS, THROWN};
use crate::methods::types::{CONTAINER, MIRROR, OBJECT, Origin};

/// A call's arguments, by what a library can do with them.
struct Roles {
    /// Those whose type says nothing, and what the bulks hold.
    elements: Var,
    /// Arrays and collections.
    bulks: Var,
    /// Those that it can call through their type.
    helpers: Var,
}

/// The variables that stand for one call.
#[derive(Clone, Copy)]
struct Scope {
    /// The receiver, the bulks, the helpers, and what those wrap.
    parts: Var,
    /// The elements, what the parts hold, and the answers.
    seen: Var,
    /// What the call-backs return.
    answers: Var,
}

impl<'p> Builder<'_, 'p> {
    /// The receiver holds only objects that do not override the method.
    pub fn library(&mut self, call: &Invocation<'p>) {
        let owner = &self.program.types[call.owner];
        let (class, origin) = (owner.name.clone(), owner.origin);
        let is_container = self.program.types.declared(call.owner) == Some(CONTAINER);
        let is_safe = catalog::is_safe(&class, call.name, call.descriptor, is_container);
        self.body.may_throw |= !is_safe;
        if self.reflect(call, &class) || self.known_method(call, &class) {
            return;
        }
        let inputs = [&[call.receiver], &call.arguments[..]].concat();
        if inputs.iter().all(|&it| it == NOTHING) && call.result == NOTHING {
            return;
        }
        match origin {
            Origin::Jdk | Origin::Array(_) => {}
            Origin::Library if catalog::is_plain_library(&class) => {
                let all = self.union(&inputs);
                self.inspect_fully(all);
            }
            _ => self.opaque(&inputs, call.result),
        }
        if catalog::is_text_sink(&class) {
            return self.write_text(call, &class);
        }

        let roles = self.roles(call);
        let scope = self.call_overrides(call, &roles, is_container, call.is_used || !is_safe);
        self.compare_keys(
            call,
            catalog::compared(&class, call.name, is_container),
            &roles,
            scope,
        );
        if class.starts_with("java/text/") || class == "java/util/Formatter" {
            self.format(roles.elements);
        }
        if catalog::changes_receiver(&class, call.name, is_container) {
            self.keep(call, &roles, scope, is_container);
        } else if is_safe && is_any(call.name, "remove clear") {
            self.store(Some(scope.parts), CONTENT, NOTHING);
        }
        if catalog::fills_argument(call.name, call.is_static()) {
            self.store(Some(call.argument(0)), CONTENT, scope.seen);
        }
        if call.is_static() && call.returns == "V" && catalog::registers(&class, call.name) {
            let registry = self.program.registry(call.owner);
            self.store(None, registry, roles.helpers);
        }
        let is_view = is_container && roles.helpers == NOTHING && roles.elements == NOTHING;
        self.hand_out(call, scope, is_view);
    }

    /// Returns whether the call is one of those that need no guess.
    fn known_method(&mut self, call: &Invocation, class: &str) -> bool {
        let inspection = Inspection::named(call.name).filter(|_| call.parameters.len() < 3);
        match (class, call.name, inspection) {
            ("java/lang/Object" | "java/lang/Enum" | "java/lang/Record", "<init>", _) => {}
            ("java/lang/Enum", "name" | "ordinal" | "compareTo", _) => {}
            (_, "clone", _) if call.parameters.is_empty() => self.copy(call.result, call.receiver),
            ("java/lang/System", "arraycopy", _) => {
                let elements = self.load(call.argument(0), CONTENT);
                self.store(Some(call.argument(2)), CONTENT, elements);
            }
            ("java/util/Arrays", "copyOf" | "copyOfRange", _) => {
                let elements = self.load(call.argument(0), CONTENT);
                let copy = self
                    .type_of(call.result)
                    .map_or(NOTHING, |it| self.fresh(it));
                self.store(Some(copy), CONTENT, elements);
                self.copy(call.result, copy);
            }
            ("java/util/Objects" | "java/util/Arrays", _, Some(inspection)) => {
                self.inspect(inspection, call.argument(0), call.argument(1));
            }
            (_, _, Some(inspection)) if !call.is_static() && call.parameters.len() < 2 => {
                self.inspect_inherited(inspection, call.receiver, call.argument(0));
            }
            _ if catalog::returns_argument(class, call.name) => {
                self.copy(call.result, call.argument(0));
                self.act(Action::Overrides, call.argument(1), NOTHING, NOTHING);
            }
            _ => return false,
        }
        true
    }

    fn roles(&mut self, call: &Invocation) -> Roles {
        let (mut elements, mut bulks, mut helpers) = (Vec::new(), Vec::new(), Vec::new());
        for (&argument, parameter) in call.arguments.iter().zip(&call.parameters) {
            let types = &mut self.program.types;
            let Some(of) = types
                .of_descriptor(parameter)
                .filter(|_| argument != NOTHING)
            else {
                continue;
            };
            match types[of].origin {
                Origin::Array(None) => bulks.push(argument),
                Origin::Array(_) => {
                    let inside = self.load(argument, CONTENT);
                    elements.push(if call.name == "ofEntries" {
                        self.load(inside, CONTENT)
                    } else {
                        inside
                    });
                }
                _ if of == CONTAINER => {
                    bulks.push(argument);
                    elements.push(self.load(argument, CONTENT));
                }
                _ if catalog::is_broad(&types[of].name) => elements.push(argument),
                _ if types.is_subtype(of, types.throwable) => elements.push(argument),
                _ if of == MIRROR => {}
                _ => helpers.push(argument),
            }
        }
        Roles {
            elements: self.union(&elements),
            bulks: self.union(&bulks),
            helpers: self.union(&helpers),
        }
    }

    fn call_overrides(
        &mut self,
        call: &Invocation,
        roles: &Roles,
        is_container: bool,
        is_read: bool,
    ) -> Scope {
        // A constructor's object is not yet ready for its overrides.
        let is_new = call.name == "<init>" && is_container && roles.bulks == NOTHING;
        let receiver = if is_new { NOTHING } else { call.receiver };
        let parts = self.gather(&[receiver, roles.helpers, roles.bulks]);
        if call.is_static() && call.result != NOTHING && call.parameters.len() < 4 {
            let registry = self.program.registry(call.owner);
            self.load_into(parts, None, registry, false);
        }
        self.load_into(parts, Some(parts), HELPERS, false);
        let answers = self.var(OBJECT);
        let seen = self.gather(&[roles.elements, answers]);
        self.load_into(seen, Some(parts), CONTENT, is_read);
        if call.name.starts_with("flatMap") || call.name.contains("Compose") || call.name == "or" {
            self.copy(parts, answers);
        }
        if call.name == "collect" && call.fed_by == Some("toCollection") {
            self.store(Some(answers), CONTENT, seen);
        }
        if is_any(call.name, "invokeAll invokeAny") {
            self.copy(parts, roles.elements);
        }
        let mut given = if is_container {
            seen
        } else {
            self.union(&[seen, roles.helpers])
        };
        if call.name == "gather" || call.fed_by == Some("collectingAndThen") {
            let group = self.fresh(CONTAINER);
            self.store(Some(group), CONTENT, seen);
            given = self.union(&[seen, group]);
        }
        self.call(Call {
            arguments: vec![given],
            result: answers,
            rest: parts,
            is_call_back: true,
            ..Call::new(Action::Overrides, OBJECT, parts)
        });
        Scope {
            parts,
            seen,
            answers,
        }
    }

    fn compare_keys(&mut self, call: &Invocation, compared: Compared, roles: &Roles, scope: Scope) {
        let is_listing = |it| is_any(it, "toList toUnmodifiableList joining counting");
        let has_value = call.parameters.len() > 1 && !is_any(call.name, "remove replace");
        let keys = match compared {
            Compared::Nothing => return,
            Compared::Everything if call.fed_by.is_some_and(is_listing) => return,
            Compared::Order => return self.inspect(Inspection::Order, scope.seen, scope.seen),
            Compared::Key if has_value => call.argument(0),
            Compared::Key => roles.elements,
            Compared::Keys => {
                self.union(&Vec::from_iter(call.arguments.iter().copied().step_by(2)))
            }
            Compared::Everything => return self.compare(scope.seen, scope.seen),
        };
        self.compare(keys, scope.seen);
        if !call.name.starts_with("compute") && call.name != "merge" {
            // A comparator may order by what its function extracts.
            self.inspect(Inspection::Order, scope.answers, scope.answers);
        }
    }

    fn keep(&mut self, call: &Invocation, roles: &Roles, scope: Scope, is_container: bool) {
        let receiver = Some(call.receiver);
        // An entry is made apart from its map.
        let holder = if call.name == "setValue" {
            Some(scope.parts)
        } else {
            receiver
        };
        self.store(holder, CONTENT, roles.elements);
        if roles.bulks != NOTHING {
            self.store(receiver, CONTENT, scope.seen);
        } else if roles.helpers != NOTHING {
            self.store(receiver, CONTENT, scope.answers);
        }
        if !is_container {
            self.store(Some(scope.parts), CONTENT, NOTHING);
            self.store(receiver, HELPERS, roles.helpers);
        } else if call.name == "<init>" {
            self.store(receiver, HELPERS, roles.helpers);
        }
    }

    fn hand_out(&mut self, call: &Invocation, scope: Scope, is_view: bool) {
        let Some(of) = self.type_of(call.result) else {
            return;
        };
        let types = &self.program.types;
        let is_entries = call.name == "entrySet" || call.name == "collect";
        if types.is_subtype(of, types.throwable) {
            self.load_into(call.result, None, THROWN, false);
            return self.copy(call.result, scope.seen);
        }
        if of == CONTAINER && is_view && !is_entries && call.receiver != NOTHING {
            self.copy(call.result, call.receiver);
            return self.store(Some(call.receiver), CONTENT, scope.answers);
        }
        let is_element = catalog::is_broad(&types[of].name);
        let is_array = matches!(types[of].origin, Origin::Array(_));
        if !is_array && of != CONTAINER {
            self.copy(call.result, scope.seen);
        }
        if is_element && !is_entries {
            return;
        }
        let fresh = self.fresh(if is_element { CONTAINER } else { of });
        self.copy(call.result, fresh);
        self.store(Some(fresh), CONTENT, scope.seen);
        if is_entries {
            self.store(Some(fresh), CONTENT, fresh);
        }
        if is_any(call.name, "getBuffer array") {
            // It is a view of the receiver, so whoever writes to it changes both.
            self.expose(fresh);
        }
        if call.name == "invokeAll" {
            let of = self.program.types.named("java/util/concurrent/Future");
            let future = self.fresh(of);
            self.store(Some(future), CONTENT, scope.answers);
            self.store(Some(fresh), CONTENT, future);
        }
        if call.name == "asList" {
            let added = self.load(fresh, CONTENT);
            return self.store(Some(call.argument(0)), CONTENT, added);
        }
        if !is_array {
            self.store(Some(fresh), HELPERS, scope.parts);
        }
        if of != CONTAINER && !is_element {
            self.copy(call.result, scope.parts);
        }
    }

    fn write_text(&mut self, call: &Invocation, class: &str) {
        let roles = self.roles(call);
        let shown = self.union(&[roles.elements, roles.helpers]);
        match call.name.contains("format") || call.name == "printf" {
            true => self.format(shown),
            false => self.inspect(Inspection::Text, shown, NOTHING),
        }
        let is_closed = self.program.types[call.owner].is(FINAL);
        let mut parts = self.union(&[roles.helpers, roles.bulks]);
        if !is_closed {
            parts = self.gather(&[parts, call.receiver]);
            self.load_into(parts, Some(parts), HELPERS, false);
        }
        let answers = if parts == NOTHING {
            NOTHING
        } else {
            self.var(OBJECT)
        };
        self.act(Action::Overrides, parts, answers, answers);
        self.load_into(NOTHING, Some(parts), CONTENT, is_closed);
        self.load_into(NOTHING, Some(roles.bulks), CONTENT, true);
        if (call.name == "<init>" || catalog::registers(class, call.name)) && !is_closed {
            self.store(Some(call.receiver), HELPERS, roles.helpers);
        }
        let returns_itself = call.returns.contains(class);
        self.load_into(
            NOTHING,
            Some(call.receiver),
            CONTENT,
            call.is_used && !returns_itself,
        );
        if catalog::changes_receiver(class, call.name, false) {
            self.store(
                Some(if is_closed { call.receiver } else { parts }),
                CONTENT,
                NOTHING,
            );
        }
        match self.type_of(call.result) {
            Some(_) if returns_itself => self.copy(call.result, call.receiver),
            Some(OBJECT) => self.copy(call.result, answers),
            Some(of) => self.make(call.result, Made::Loose(of)),
            None => {}
        }
    }

    fn format(&mut self, objects: Var) {
        self.inspect(Inspection::Text, objects, NOTHING);
        for name in ["java/util/Formattable", "java/lang/Number"] {
            let of = self.program.types.named(name);
            self.visit(of, objects, NOTHING);
        }
    }

    fn compare(&mut self, objects: Var, others: Var) {
        for inspection in Inspection::COMPARISONS {
            self.inspect(inspection, objects, others);
        }
    }

    fn inspect_fully(&mut self, objects: Var) {
        self.inspect(Inspection::Text, objects, NOTHING);
        self.compare(objects, objects);
    }

    /// Code of which nothing is known. It may be a framework that reads beans and makes objects.
    pub fn opaque(&mut self, inputs: &[Var], result: Var) {
        self.body.may_throw = true;
        self.make(result, Made::Forged);
        if inputs.iter().any(|&it| it != NOTHING) {
            let all = self.gather(inputs);
            self.load_into(all, Some(all), CONTENT, true);
            self.copy(result, all);
            self.expose(all);
            self.inspect_fully(all);
            self.act(Action::Getters, all, NOTHING, all);
            self.act(Action::Overrides, all, all, all);
            self.act(Action::Construct { is_cast: true }, all, NOTHING, result);
        }
    }
}
