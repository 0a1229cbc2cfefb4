//! Writes a body, and leaves out what would work on nothing.

use crate::methods::body::{Action, Body, Call, Made, NOTHING, Statement, Var};
use crate::methods::catalog;
use crate::methods::program::{FieldId, MethodId, Program};
use crate::methods::types::{OBJECT, TypeId};

pub struct Builder<'a, 'p> {
    pub program: &'a mut Program<'p>,
    pub body: Body,
    /// The one that is being written.
    pub method: MethodId,
    /// Whether it calls a `newInstance` method.
    pub constructs_by_reflection: bool,
    initialized: Vec<MethodId>,
}

impl<'a, 'p> Builder<'a, 'p> {
    pub fn new(program: &'a mut Program<'p>, method: MethodId) -> Self {
        Self {
            program,
            body: Body::default(),
            method,
            constructs_by_reflection: false,
            initialized: Vec::new(),
        }
    }

    pub fn var(&mut self, of: TypeId) -> Var {
        self.body.vars.push(of);
        self.body.vars.len() as Var
    }

    pub fn var_for(&mut self, descriptor: &str) -> Var {
        let of = self.program.types.of_descriptor(descriptor);
        of.map_or(NOTHING, |it| self.var(it))
    }

    pub fn type_of(&self, var: Var) -> Option<TypeId> {
        Some(self.body.vars[var.checked_sub(1)? as usize])
    }

    pub fn copy(&mut self, to: Var, from: Var) {
        if to != NOTHING && from != NOTHING && to != from {
            self.body.statements.push(Statement::Copy { to, from });
        }
    }

    /// It may be one of them, so nothing may be added to it.
    pub fn union(&mut self, vars: &[Var]) -> Var {
        let mut some = vars.iter().filter(|&&it| it != NOTHING);
        match (some.next(), some.next()) {
            (first, None) => first.copied().unwrap_or(NOTHING),
            _ => self.gather(vars),
        }
    }

    /// A new variable, to which more may be added.
    pub fn gather(&mut self, vars: &[Var]) -> Var {
        let all = self.var(OBJECT);
        vars.iter().for_each(|&it| self.copy(all, it));
        all
    }

    pub fn make(&mut self, to: Var, what: Made) {
        // A value has a variable only for the sake of the project's subclasses.
        let is_value = matches!(what, Made::New(of) | Made::Loose(of) | Made::Shared(of)
            if catalog::is_value(&self.program.types[of].name));
        if to != NOTHING && !is_value {
            self.body.statements.push(Statement::Make { to, what });
        }
    }

    /// An object that a library makes.
    pub fn fresh(&mut self, of: TypeId) -> Var {
        let fresh = self.var(of);
        self.make(fresh, Made::Loose(of));
        fresh
    }

    pub fn load_into(&mut self, to: Var, base: Option<Var>, field: FieldId, is_read: bool) {
        if base != Some(NOTHING) && (to != NOTHING || is_read) {
            self.body.statements.push(Statement::Load {
                to,
                base,
                field,
                is_read,
            });
        }
    }

    pub fn load(&mut self, base: Var, field: FieldId) -> Var {
        let holds = self
            .type_of(base)
            .and_then(|it| self.program.holds(it, field));
        let to = holds.map_or(NOTHING, |it| self.var(it));
        self.load_into(to, Some(base), field, true);
        to
    }

    pub fn store(&mut self, base: Option<Var>, field: FieldId, from: Var) {
        if base != Some(NOTHING) {
            (self.body.statements).push(Statement::Store { base, field, from });
        }
    }

    pub fn expose(&mut self, objects: Var) {
        if objects != NOTHING {
            self.body.statements.push(Statement::Expose(objects));
        }
    }

    pub fn call(&mut self, call: Call) {
        let needs_receiver = !matches!(call.action, Action::Static(_) | Action::Serialize);
        if call.receiver != NOTHING || !needs_receiver {
            self.body.statements.push(Statement::Call(Box::new(call)));
        }
    }

    /// Has a library act on objects of any type.
    pub fn act(&mut self, action: Action, receiver: Var, argument: Var, result: Var) {
        self.call(Call {
            arguments: vec![argument],
            result,
            is_call_back: true,
            ..Call::new(action, OBJECT, receiver)
        });
    }

    pub fn initialize(&mut self, class: TypeId, with_own: bool) {
        for initializer in self.program.initializers(class, with_own) {
            if initializer != self.method && !self.initialized.contains(&initializer) {
                self.initialized.push(initializer);
                self.call(Call {
                    is_used: false,
                    ..Call::new(Action::Static(initializer), OBJECT, NOTHING)
                });
            }
        }
    }

    /// Adds a method that no class file holds.
    pub fn add_method(
        &mut self,
        owner: TypeId,
        (name, descriptor): (&'p str, &'p str),
        write: impl FnOnce(&mut Builder<'_, 'p>),
    ) {
        let selector = self.program.selector(name, descriptor);
        let method = self.program.add_method(owner, selector, None);
        // What it reports is then reported of the method that a user can find.
        let mut builder = Builder::new(self.program, self.method);
        builder.body.this = builder.var(owner);
        write(&mut builder);
        self.program.methods[method as usize].body = Some(builder.body.into());
    }
}
