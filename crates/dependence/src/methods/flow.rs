//! Where the operands of each instruction can come from.

use std::collections::BTreeSet;
use std::ops::Range;

use furrow_bytecode::opcode::*;
use furrow_bytecode::{Code, Constant, Handler, Instruction, Pool, descriptor};
use rustc_hash::FxHashMap;

/// Bounds the work on one method. Real ones need a thousandth of it.
const MAX_STEPS: usize = 50_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// A primitive that is a constant or a parameter.
    Given,
    /// Any other primitive.
    Computed,
    Null,
    /// A reference. `this` counts as the first.
    Parameter(usize),
    /// A reference, by the index of the instruction that made it.
    Instruction(usize),
    /// By the index of the handler.
    Caught(usize),
}

/// A set of sources.
pub type Value = u32;
const UNSET: Value = 0;
const GIVEN: Value = 1;
const COMPUTED: Value = 2;

#[derive(Default)]
pub struct Flow {
    sets: Vec<Vec<Source>>,
    ids: FxHashMap<Vec<Source>, Value>,
    /// For each instruction that can run, its range of `slots`.
    taken: Vec<Option<Range<usize>>>,
    slots: Vec<Value>,
    steps: usize,
}

#[derive(Clone, Default)]
struct State {
    locals: Vec<Value>,
    stack: Vec<Value>,
}

/// The states at the instructions that are jumped to, and those that must be run again.
#[derive(Default)]
struct Joins {
    states: FxHashMap<usize, State>,
    pending: BTreeSet<usize>,
}

impl Flow {
    /// Takes the descriptors of `this` and the parameters. Code that would not verify may give nothing.
    pub fn of(code: &Code, pool: &Pool, parameters: &[&str]) -> Option<Self> {
        let mut flow = Self {
            sets: vec![Vec::new()],
            taken: vec![None; code.instructions.len()],
            ..Self::default()
        };
        let mut start = State::default();
        for source in [Source::Given, Source::Computed] {
            flow.value(vec![source]);
        }
        for (index, parameter) in parameters.iter().enumerate() {
            match descriptor::class_name(parameter) {
                Some(_) => start
                    .locals
                    .push(flow.value(vec![Source::Parameter(index)])),
                None => start
                    .locals
                    .extend(vec![GIVEN; descriptor::width(parameter)]),
            }
        }
        let (targets, handlers) = (code.jump_targets(), Vec::from_iter(code.handlers()));
        let mut joins = Joins::default();
        flow.merge(&mut joins, 0, &start)?;
        while let Some(offset) = joins.pending.pop_first() {
            flow.run_from(offset, &mut joins, (code, pool), (&targets, &handlers))?;
        }
        Some(flow)
    }

    /// The stack slots that an instruction takes, the deepest first, unless it cannot run.
    pub fn operands(&self, index: usize) -> Option<&[Value]> {
        Some(&self.slots[self.taken[index].clone()?])
    }

    pub fn sources(&self, value: Value) -> &[Source] {
        &self.sets[value as usize]
    }

    fn value(&mut self, sources: Vec<Source>) -> Value {
        self.steps += sources.len();
        *self.ids.entry(sources).or_insert_with_key(|sources| {
            self.sets.push(sources.clone());
            self.sets.len() as Value - 1
        })
    }

    fn merge(&mut self, joins: &mut Joins, offset: usize, state: &State) -> Option<()> {
        self.steps += 1 + state.locals.len() + state.stack.len();
        let Some(known) = joins.states.get_mut(&offset) else {
            joins.states.insert(offset, state.clone());
            joins.pending.insert(offset);
            return Some(());
        };
        if known.locals.len() < state.locals.len() {
            known.locals.resize(state.locals.len(), UNSET);
        }
        let locals = known.locals.iter_mut().zip(&state.locals);
        for (old, &new) in locals.chain(known.stack.iter_mut().zip(&state.stack)) {
            if *old != new {
                let mut sources = [self.sources(*old), self.sources(new)].concat();
                sources.sort_unstable();
                sources.dedup();
                if sources.len() > self.sources(*old).len() {
                    *old = self.value(sources);
                    joins.pending.insert(offset);
                }
            }
        }
        (self.steps < MAX_STEPS).then_some(())
    }

    fn run_from(
        &mut self,
        offset: usize,
        joins: &mut Joins,
        (code, pool): (&Code, &Pool),
        (targets, handlers): (&[usize], &[Handler]),
    ) -> Option<()> {
        let mut state = joins.states[&offset].clone();
        let all = &code.instructions;
        let first = all.binary_search_by_key(&offset, |it| it.offset).ok()?;
        let mut locals_changed = true;
        for (index, instruction) in all.iter().enumerate().skip(first) {
            let offset = instruction.offset;
            if index > first && targets.binary_search(&offset).is_ok() {
                return self.merge(joins, offset, &state);
            }
            self.steps += 1 + handlers.len() / 16;
            for (number, Handler { covers, target, .. }) in handlers.iter().enumerate() {
                if covers.start == offset || locals_changed && covers.contains(&offset) {
                    let stack = vec![self.value(vec![Source::Caught(number)])];
                    let locals = state.locals.clone();
                    self.merge(joins, *target, &State { locals, stack })?;
                }
            }
            locals_changed = self.step(index, instruction, pool, &mut state)?;

            let is_jsr = |it: &Instruction| matches!(it.opcode(), JSR | JSR_W);
            state.stack.extend(is_jsr(instruction).then_some(GIVEN));
            for target in instruction.targets() {
                self.merge(joins, target, &state)?;
            }
            if instruction.is_ret() {
                for jsr in all.iter().filter(|it| is_jsr(it)) {
                    self.merge(joins, jsr.offset + jsr.bytes.len(), &state)?;
                }
            }
            if !instruction.falls_through() || is_jsr(instruction) {
                return Some(());
            }
        }
        None
    }

    /// Returns whether it changed a local variable.
    fn step(
        &mut self,
        index: usize,
        instruction: &Instruction,
        pool: &Pool,
        State { locals, stack }: &mut State,
    ) -> Option<bool> {
        let below = |stack: &[Value], count: usize| stack.len().checked_sub(count);
        if let Some(local) = instruction.local() {
            let slots = usize::from(local.slot)..usize::from(local.slot) + local.width;
            locals.resize(locals.len().max(slots.end), UNSET);
            match local.is_store {
                true => drop(locals.splice(slots, stack.drain(below(stack, local.width)?..))),
                false => stack.extend(&locals[slots]),
            }
            return Some(local.is_store);
        }
        match *instruction.bytes {
            [IINC, slot, _] => *locals.get_mut(usize::from(slot))? = COMPUTED,
            [WIDE, IINC, high, low, ..] => {
                *locals.get_mut(usize::from(u16::from_be_bytes([high, low])))? = COMPUTED;
            }
            [opcode @ DUP..=DUP2_X2] => {
                let (count, depth) = (usize::from(opcode - DUP) / 3 + 1, (opcode - DUP) % 3);
                let at = below(stack, count + usize::from(depth))?;
                let copied = stack[stack.len() - count..].to_vec();
                stack.splice(at..at, copied);
            }
            [SWAP] => {
                let at = below(stack, 2)?;
                stack.swap(at, at + 1);
            }
            _ => {
                let (taken, left) = effect(instruction, pool)?;
                let operands = stack.drain(below(stack, taken)?..);
                let range = self.taken[index].get_or_insert_with(|| {
                    self.slots.extend_from_slice(operands.as_slice());
                    self.slots.len() - taken..self.slots.len()
                });
                self.slots[range.clone()].copy_from_slice(operands.as_slice());
                drop(operands);
                match left {
                    Left::Reference => stack.push(self.value(vec![Source::Instruction(index)])),
                    Left::Null => stack.push(self.value(vec![Source::Null])),
                    Left::Primitive(value, width) => stack.extend(&[value; 2][..width]),
                }
            }
        }
        Some(false)
    }
}

enum Left {
    Reference,
    Null,
    Primitive(Value, usize),
}

impl Left {
    fn of(text: &str) -> Self {
        match descriptor::class_name(text) {
            Some(_) => Self::Reference,
            None => Self::Primitive(COMPUTED, descriptor::width(text)),
        }
    }
}

/// How many slots it takes, and what it leaves.
fn effect(instruction: &Instruction, pool: &Pool) -> Option<(usize, Left)> {
    let opcode = instruction.opcode();
    let nothing = Left::Primitive(UNSET, 0);
    let member = || Some(pool.member(instruction.constant()).ok()?.descriptor);
    let call = |text, receivers: usize| {
        let (parameters, result) = descriptor::split(text).ok()?;
        let widths = parameters.into_iter().map(descriptor::width);
        Some((receivers + widths.sum::<usize>(), Left::of(result)))
    };
    Some(match opcode {
        ACONST_NULL => (0, Left::Null),
        LDC | LDC_W | NEW => (0, Left::Reference),
        LDC2_W => (0, Left::Primitive(GIVEN, 2)),
        AALOAD => (2, Left::Reference),
        LALOAD | DALOAD => (2, Left::Primitive(COMPUTED, 2)),
        IALOAD..=SALOAD => (2, Left::Primitive(COMPUTED, 1)),
        LASTORE | DASTORE => (4, nothing),
        IASTORE..=SASTORE => (3, nothing),
        ARETURN | ATHROW => (1, nothing),
        IRETURN..=RETURN => (0, nothing),
        GETSTATIC => (0, Left::of(member()?)),
        GETFIELD => (1, Left::of(member()?)),
        PUTSTATIC => (descriptor::width(member()?), nothing),
        PUTFIELD => (1 + descriptor::width(member()?), nothing),
        INVOKESTATIC => call(member()?, 0)?,
        INVOKEVIRTUAL..=INVOKEINTERFACE => call(member()?, 1)?,
        INVOKEDYNAMIC => match pool.constant(instruction.constant()).ok()? {
            Constant::Dynamic { descriptor, .. } => call(descriptor, 0)?,
            _ => return None,
        },
        NEWARRAY | ANEWARRAY | CHECKCAST => (1, Left::Reference),
        MULTIANEWARRAY => (usize::from(*instruction.bytes.get(3)?), Left::Reference),
        _ => match plain_stack_effect(opcode)? {
            (0, width) => (0, Left::Primitive(GIVEN, width)),
            (taken, width) => (taken, Left::Primitive(COMPUTED, width)),
        },
    })
}
