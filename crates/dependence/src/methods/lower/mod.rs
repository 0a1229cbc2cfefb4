//! Turns a method's instructions into a [`Body`].

mod builder;
mod calls;
mod inspection;
mod library;
mod reflection;

use std::rc::Rc;

use furrow_bytecode::access::{ABSTRACT, STATIC};
use furrow_bytecode::opcode::*;
use furrow_bytecode::{Bootstrap, ClassFile, Code, Constant, HandleKind, MemberRef, descriptor};
use rustc_hash::{FxHashMap, FxHashSet};

use self::builder::Builder;
use self::calls::Invocation;
use super::body::{Body, Made, NOTHING, Var};
use super::flow::{Flow, Source, Value};
use super::program::{CONTENT, HELPERS, MethodId, Program, THROWN};
use super::types::{MIRROR, OBJECT, Origin, TypeId};

pub use self::reflection::add_proxy_method;

const DIVISIONS: [u8; 4] = [0x6c, 0x6d, 0x70, 0x71];
/// By the operand of `newarray`, less 4.
const PRIMITIVE_ARRAYS: [&str; 8] = ["[Z", "[C", "[F", "[D", "[B", "[S", "[I", "[J"];

pub fn body(program: &mut Program, method: MethodId) -> Rc<Body> {
    if let Some(known) = &program.method(method).body {
        return known.clone();
    }
    let mut builder = Builder::new(program, method);
    if write(&mut builder).is_none() {
        builder.program.opaque.insert(method);
        let (inputs, result) = ([builder.body.this], builder.body.result);
        let inputs = [&inputs[..], &builder.body.parameters].concat();
        builder.opaque(&inputs, result);
    }
    let body = Rc::new(builder.body);
    program.methods[method as usize].body = Some(body.clone());
    body
}

/// Gives nothing for a method that is native or cannot be read.
fn write(to: &mut Builder) -> Option<()> {
    let method = to.program.method(to.method);
    let (member, owner) = (method.member?, method.owner);
    let file = &to.program.files[to.program.types.class(owner)?];
    let (mut inputs, result) = descriptor::split(member.descriptor).ok()?;
    to.body.parameters = inputs.iter().map(|it| to.var_for(it)).collect();
    to.body.result = to.var_for(result);
    let mut parameters = to.body.parameters.clone();
    if !member.is(STATIC) {
        to.body.this = to.var(owner);
        parameters.insert(0, to.body.this);
        inputs.insert(0, "L;");
    }
    if member.is(STATIC) || member.name == "<init>" {
        to.initialize(owner, member.name != "<clinit>");
    }
    if member.is(ABSTRACT) {
        return Some(());
    }
    let code = file.code(member).ok()??;
    let flow = Flow::of(&code, &file.pool, &inputs)?;
    let mut lowering = Lowering::new(to, file, &code, &flow);
    lowering.parameters = parameters;
    let is_call = |&it: &usize| code.instructions[it].opcode() == INVOKEVIRTUAL;
    let mut calls = (0..code.instructions.len()).filter(is_call);
    let constructs = calls.any(|it| {
        lowering
            .member(it)
            .is_some_and(|it| it.name == "newInstance")
    });
    lowering.to.constructs_by_reflection = constructs;
    lowering.is_initializer = member.name.starts_with('<');
    (0..code.instructions.len()).try_for_each(|it| lowering.instruction(it))
}

struct Lowering<'l, 'a, 'p> {
    to: &'l mut Builder<'a, 'p>,
    file: &'p ClassFile<'p>,
    code: &'l Code<'p>,
    flow: &'l Flow,
    parameters: Vec<Var>,
    is_initializer: bool,
    bootstraps: Option<Vec<Bootstrap<'p>>>,
    vars: FxHashMap<Source, Var>,
    joined: FxHashMap<Value, Var>,
    /// The local variables that are read anywhere.
    loaded: FxHashSet<u16>,
    cast: FxHashSet<Source>,
}

impl<'l, 'a, 'p> Lowering<'l, 'a, 'p> {
    fn new(
        to: &'l mut Builder<'a, 'p>,
        file: &'p ClassFile<'p>,
        code: &'l Code<'p>,
        flow: &'l Flow,
    ) -> Self {
        let locals = code.instructions.iter().filter_map(|it| it.local());
        let all = code.instructions.iter().enumerate();
        let casts = all.filter(|(_, it)| it.opcode() == CHECKCAST);
        let cast = casts.filter_map(|(index, _)| Some(flow.sources(flow.operands(index)?[0])));
        Self {
            to,
            file,
            code,
            flow,
            parameters: Vec::new(),
            is_initializer: false,
            bootstraps: None,
            vars: FxHashMap::default(),
            joined: FxHashMap::default(),
            loaded: locals.filter(|it| !it.is_store).map(|it| it.slot).collect(),
            cast: cast.flatten().copied().collect(),
        }
    }

    fn member(&self, index: usize) -> Option<MemberRef<'p>> {
        let constant = self.code.instructions[index].constant();
        self.file.pool.member(constant).ok()
    }

    fn constant(&self, index: usize) -> Option<Constant<'p>> {
        let constant = self.code.instructions[index].constant();
        self.file.pool.constant(constant).ok()
    }

    /// A variable of the type that an instruction leaves.
    fn new_var(&mut self, index: usize) -> Option<Var> {
        let instruction = self.code.instructions[index];
        let result = |text| Some(descriptor::split(text).ok()?.1);
        let text = match instruction.opcode() {
            AALOAD => return self.element_type(index).map(|it| self.to.var(it)),
            NEWARRAY => PRIMITIVE_ARRAYS.get(usize::from(instruction.bytes[1].checked_sub(4)?))?,
            GETSTATIC | GETFIELD => self.member(index)?.descriptor,
            INVOKEVIRTUAL..=INVOKEINTERFACE => result(self.member(index)?.descriptor)?,
            opcode => match (opcode, self.constant(index)?) {
                (INVOKEDYNAMIC, Constant::Dynamic { descriptor, .. }) => result(descriptor)?,
                (_, Constant::Dynamic { descriptor, .. }) => descriptor,
                (LDC | LDC_W, Constant::Class(_) | Constant::Handle(_)) => "Ljava/lang/Class;",
                (_, Constant::Class(name)) => {
                    let array = if opcode == ANEWARRAY { "[" } else { "" };
                    let (open, close) = if name.starts_with('[') {
                        ("", "")
                    } else {
                        ("L", ";")
                    };
                    return Some(self.to.var_for(&[array, open, name, close].concat()));
                }
                _ => return None,
            },
        };
        Some(self.to.var_for(text))
    }

    /// Of an `aaload`, unless its elements are not followed.
    fn element_type(&mut self, index: usize) -> Option<TypeId> {
        let array = match *self.flow.sources(self.flow.operands(index)?[0]) {
            [Source::Instruction(from)] if self.code.instructions[from].opcode() == AALOAD => {
                return Some(OBJECT);
            }
            [only] => self.var_of_source(only),
            _ => return Some(OBJECT),
        };
        self.to.program.holds(self.to.type_of(array)?, CONTENT)
    }

    fn var_of_source(&mut self, source: Source) -> Var {
        if let Some(&known) = self.vars.get(&source) {
            return known;
        }
        let var = match source {
            Source::Parameter(index) => return self.parameters[index],
            Source::Instruction(index) => self.new_var(index).unwrap_or(NOTHING),
            Source::Caught(number) => {
                let caught = self.code.handlers().nth(number).and_then(|it| it.caught);
                let name = caught.and_then(|it| self.file.pool.class_name(it).ok());
                let of = self
                    .to
                    .program
                    .types
                    .named(name.unwrap_or("java/lang/Throwable"));
                let var = self.to.var(of);
                self.to.load_into(var, None, THROWN, false);
                var
            }
            _ => return NOTHING,
        };
        self.vars.insert(source, var);
        var
    }

    fn var(&mut self, value: Value) -> Var {
        match self.flow.sources(value) {
            &[only] => self.var_of_source(only),
            _ if self.joined.contains_key(&value) => self.joined[&value],
            sources => {
                let vars = Vec::from_iter(sources.iter().map(|&it| self.var_of_source(it)));
                *self.joined.entry(value).or_insert(self.to.union(&vars))
            }
        }
    }

    /// Notes an operand that makes its instruction throw if it is wrong, unless the project's
    /// code has no say in it: it is a constant, an argument, a new object or a settled field.
    fn trust(&mut self, value: Value) {
        let is_sure = |this: &mut Self, source: Source| match source {
            Source::Computed => false,
            Source::Instruction(index) => match this.code.instructions[index].opcode() {
                AALOAD => false,
                GETSTATIC | GETFIELD => {
                    let field =
                        (this.member(index)).and_then(|it| this.to.program.resolve_field(it));
                    field.is_none_or(|it| {
                        this.to.program.field(it).is_settled && !this.is_initializer
                    })
                }
                INVOKEVIRTUAL..=INVOKEINTERFACE => this.member(index).is_some_and(|it| {
                    let owner = this.to.program.types.named(it.owner);
                    !this.to.program.types[owner].is_own()
                }),
                _ => true,
            },
            _ => true,
        };
        if !self.to.body.may_throw {
            let mut sources = self.flow.sources(value).iter();
            self.to.body.may_throw = !sources.all(|&it| is_sure(self, it));
        }
    }

    /// Takes the one operand of an instruction.
    fn is_zero(&self, index: usize, value: Value) -> bool {
        let before = index
            .checked_sub(1)
            .map(|it| self.code.instructions[it].opcode());
        let offset = self.code.instructions[index].offset;
        before == Some(ICONST_0)
            && self.flow.sources(value) == [Source::Given]
            && !self
                .code
                .instructions
                .iter()
                .any(|it| it.targets().any(|it| it == offset))
    }

    fn is_used(&self, index: usize) -> bool {
        let next = self.code.instructions.get(index + 1);
        next.is_some_and(|next| match next.local() {
            Some(local) if local.is_store => self.loaded.contains(&local.slot),
            _ => !matches!(next.opcode(), POP | POP2),
        })
    }

    fn instruction(&mut self, index: usize) -> Option<()> {
        let Some(operands) = self.flow.operands(index) else {
            return Some(());
        };
        let made = |this: &mut Self| this.var_of_source(Source::Instruction(index));
        match self.code.instructions[index].opcode() {
            LDC | LDC_W => {
                let to = made(self);
                self.load_constant(to, self.constant(index)?);
            }
            // Empty arrays are often shared, and would seem to hold whatever is stored through them.
            NEWARRAY | ANEWARRAY if self.is_zero(index, operands[0]) => {}
            opcode @ (NEW | NEWARRAY | ANEWARRAY | MULTIANEWARRAY) => {
                operands.iter().for_each(|&it| self.trust(it));
                let to = made(self);
                self.allocate(
                    to,
                    if opcode == MULTIANEWARRAY {
                        operands.len()
                    } else {
                        1
                    },
                );
            }
            opcode @ (IALOAD..=SALOAD | IASTORE..=SASTORE) => {
                operands[..2].iter().for_each(|&it| self.trust(it));
                let array = Some(self.var(operands[0]));
                if opcode < IASTORE {
                    let to = if opcode == AALOAD {
                        made(self)
                    } else {
                        NOTHING
                    };
                    self.to.load_into(to, array, CONTENT, true);
                } else {
                    let from = self.var(operands[2]);
                    self.to.store(array, CONTENT, from);
                }
            }
            CHECKCAST => {
                self.trust(operands[0]);
                let (to, from) = (made(self), self.var(operands[0]));
                self.to.copy(to, from);
            }
            ARETURN => self.hand_back(operands[0]),
            ATHROW => self.to.body.may_throw = true,
            ARRAYLENGTH => self.trust(operands[0]),
            opcode if DIVISIONS.contains(&opcode) => self.trust(*operands.last()?),
            opcode @ GETSTATIC..=PUTFIELD => self.access_field(index, opcode, operands)?,
            opcode @ INVOKEVIRTUAL..=INVOKEDYNAMIC => self.invoke(index, opcode, operands)?,
            _ => {}
        }
        Some(())
    }

    fn load_constant(&mut self, to: Var, constant: Constant<'p>) {
        match constant {
            Constant::Class(name) => self.to.mirror_named(to, name),
            Constant::Handle(handle) => self.to.mirror_named(to, handle.member.owner),
            Constant::Dynamic { .. } => self.to.opaque(&[], to),
            _ => {}
        }
    }

    fn allocate(&mut self, mut to: Var, dimensions: usize) {
        for left in (0..dimensions).rev() {
            let Some(of) = self.to.type_of(to) else {
                return;
            };
            self.to.make(
                to,
                if of == MIRROR {
                    Made::AnyMirror
                } else {
                    Made::New(of)
                },
            );
            if let (Origin::Array(Some(element)), 1..) = (self.to.program.types[of].origin, left) {
                let inner = self.to.var(element);
                self.to.store(Some(to), CONTENT, inner);
                to = inner;
            }
        }
    }

    fn hand_back(&mut self, value: Value) {
        for &source in self.flow.sources(value) {
            let (from, body) = (self.var_of_source(source), &mut self.to.body);
            let result = body.result;
            match source {
                Source::Parameter(_) if from == NOTHING || body.passed.contains(&from) => {}
                Source::Parameter(_) => body.passed.push(from),
                _ => self.to.copy(result, from),
            }
        }
    }

    fn access_field(&mut self, index: usize, opcode: u8, operands: &[Value]) -> Option<()> {
        let member = self.member(index)?;
        let base = matches!(opcode, GETFIELD | PUTFIELD).then(|| {
            self.trust(operands[0]);
            self.var(operands[0])
        });
        let owner = self.to.program.types.named(member.owner);
        let own = self.to.program.resolve_field(member);
        let field = match (own, base) {
            (Some(field), _) => field,
            (None, Some(_)) => HELPERS,
            (None, None) => self.to.program.registry(owner),
        };
        if base.is_none() {
            self.to.initialize(self.to.program.field(field).owner, true);
        }
        if matches!(opcode, PUTSTATIC | PUTFIELD) {
            let from = self.var(*operands.last()?);
            self.to.store(base, field, from);
            if field == HELPERS {
                self.to.store(base, CONTENT, from);
            }
            return Some(());
        }
        let to = match descriptor::class_name(member.descriptor) {
            Some(_) => self.var_of_source(Source::Instruction(index)),
            None => NOTHING,
        };
        self.to.load_into(to, base, field, true);
        if let Some(of) = self
            .to
            .type_of(to)
            .filter(|&it| own.is_none() && it != MIRROR)
        {
            match base {
                Some(_) => self.to.load_into(to, base, CONTENT, true),
                None => self.to.make(to, Made::Shared(of)),
            }
        }
        Some(())
    }

    fn invoke(&mut self, index: usize, opcode: u8, mut operands: &[Value]) -> Option<()> {
        let (method, bootstrap) = match self.constant(index).filter(|_| opcode == INVOKEDYNAMIC) {
            Some(Constant::Dynamic {
                bootstrap,
                name,
                descriptor,
            }) => {
                let owner = self.file.name;
                (
                    MemberRef {
                        owner,
                        name,
                        descriptor,
                    },
                    Some(bootstrap),
                )
            }
            _ => (self.member(index)?, None),
        };
        let kind = match opcode {
            INVOKESTATIC | INVOKEDYNAMIC => HandleKind::Static,
            INVOKESPECIAL => HandleKind::Special,
            _ => HandleKind::Virtual,
        };
        let mut call = Invocation::new(self.to.program, method, kind)?;
        let is_own = bootstrap.is_none() && self.to.program.types[call.owner].is_own();
        if kind != HandleKind::Static {
            let receiver = *operands.split_off_first()?;
            self.trust(receiver);
            call.receiver = self.var(receiver);
        }
        for parameter in call.parameters.clone() {
            let value = *operands
                .split_off(..descriptor::width(parameter))?
                .first()?;
            if is_own && descriptor::class_name(parameter).is_some() {
                self.trust(value);
            }
            if call.arguments.is_empty() {
                let is_made = |it: &Source| match *it {
                    Source::Instruction(from) => {
                        self.code.instructions[from].opcode() >= INVOKEVIRTUAL
                    }
                    _ => false,
                };
                call.starts_with_object = self.flow.sources(value).iter().all(is_made);
                if let &[Source::Instruction(from)] = self.flow.sources(value)
                    && self.code.instructions[from].opcode() == INVOKESTATIC
                {
                    call.fed_by = self.member(from).map(|it| it.name);
                }
            }
            call.arguments.push(self.var(value));
            if let &[Source::Instruction(from)] = self.flow.sources(value)
                && matches!(self.code.instructions[from].opcode(), LDC | LDC_W)
                && let Some(Constant::Text(text)) = self.constant(from)
            {
                call.text = Some(text);
            }
        }
        call.is_used = call.returns != "V" && self.is_used(index);
        call.is_cast = self.cast.contains(&Source::Instruction(index));
        if call.is_used && descriptor::class_name(call.returns).is_some() {
            call.result = self.var_of_source(Source::Instruction(index));
        }
        let Some(bootstrap) = bootstrap else {
            self.to.invoke(&call);
            return Some(());
        };
        if self.bootstraps.is_none() {
            self.bootstraps = self.file.bootstraps().ok();
        }
        let Bootstrap { method, arguments } = self.bootstraps.as_ref()?.get(bootstrap)?;
        let constants = arguments.iter().map(|&it| self.file.pool.constant(it).ok());
        self.to
            .link(&call, *method, &constants.collect::<Option<Vec<_>>>()?)
    }
}
