//! Puts instructions into a method body, and moves everything that refers to an offset.
//!
//! What goes in has no branches and leaves the stack and the locals as the original instruction
//! would, so stack map frames only shift.

use crate::class_file::find;
use crate::code::switch_padding;
use crate::cursor::{Cursor, put_u16};
use crate::opcode::{IFNE, LOOKUPSWITCH, NOP, RETURN, TABLESWITCH, with_operand};
use crate::{Attribute, ClassError, Code, Instruction, Result};

pub(crate) const STACK_MAP: &str = "StackMapTable";
const TOO_LARGE: ClassError = ClassError::TooLarge("a method");

/// The changes to one method.
#[derive(Default)]
pub struct Splice {
    /// Runs once on entry, outside every `try` and every loop.
    pub prologue: Vec<u8>,
    /// The prologue leaves a boolean, and the method, which must be void, returns if it is false.
    pub prologue_may_return: bool,
    /// What stands in for the instruction at each offset, in ascending order. A branch cannot be
    /// replaced, and a `new` must come first in its replacement, since frames point at it.
    pub replacements: Vec<(usize, Vec<u8>)>,
    /// How much more operand stack the new instructions need.
    pub extra_stack: u16,
}

impl Splice {
    pub fn is_empty(&self) -> bool {
        self.prologue.is_empty() && self.replacements.is_empty()
    }

    /// The new contents of the `Code` attribute. `stack_map_name` is the constant that names a
    /// stack map, should one have to be added.
    pub(crate) fn apply(&self, code: &Code, stack_map_name: Option<u16>) -> Result<Vec<u8>> {
        let mut body = self.prologue.clone();
        let mut new_frame = None;
        if self.prologue_may_return {
            body.extend(with_operand(IFNE, 4));
            body.push(RETURN);
            new_frame = Some(body.len() as u16);
            // Keeps the new frame apart from one at the old offset 0.
            body.push(NOP);
        }
        let moves = self.lay_out(code, &mut body)?;

        let mut out =
            Vec::with_capacity(code.bytes.len() + body.len() - code.length.min(body.len()));
        let max_stack = code.max_stack.checked_add(self.extra_stack);
        put_u16(&mut out, max_stack.ok_or(TOO_LARGE)?);
        put_u16(&mut out, code.max_locals);
        out.extend((body.len() as u32).to_be_bytes());
        out.extend(body);
        put_u16(&mut out, code.handlers.len() as u16);
        for &[start, end, handler, caught] in &code.handlers {
            for offset in [start, end, handler] {
                put_u16(&mut out, moves.of(offset.into())?);
            }
            put_u16(&mut out, caught);
        }

        let mut attributes = code.attributes.clone();
        if let Some(name_index) = stack_map_name
            && find(&attributes, STACK_MAP).is_none()
        {
            attributes.push(Attribute {
                name: STACK_MAP,
                data: &[0, 0],
                name_index,
            });
        }
        let mut moved = Vec::new();
        for Attribute {
            name,
            data,
            name_index,
        } in attributes
        {
            let data = Cursor::new(data);
            let data = match name {
                STACK_MAP => moves.stack_map(data, new_frame)?,
                "LineNumberTable" => moves.debug_table(data, false)?,
                "LocalVariableTable" | "LocalVariableTypeTable" => moves.debug_table(data, true)?,
                // Others may hold offsets too, and the JVM reads none of them.
                _ => continue,
            };
            moved.push((name_index, data));
        }
        put_u16(&mut out, moved.len() as u16);
        for (name_index, data) in moved {
            put_u16(&mut out, name_index);
            out.extend((data.len() as u32).to_be_bytes());
            out.extend(data);
        }
        Ok(out)
    }

    /// Appends the instructions to `body`, and aims each jump at where its target now is.
    fn lay_out(&self, code: &Code, body: &mut Vec<u8>) -> Result<Moves> {
        let mut moves = Moves(vec![None; code.length + 1]);
        let mut ends = Vec::with_capacity(code.instructions.len());
        let mut replacements = self.replacements.iter().peekable();
        for instruction in &code.instructions {
            moves.0[instruction.offset] = Some(body.len() as u16);
            match replacements.next_if(|(offset, _)| *offset == instruction.offset) {
                Some((_, replacement)) => body.extend(replacement),
                None => copy(instruction, body),
            }
            ends.push(body.len());
        }
        moves.0[code.length] = Some(u16::try_from(body.len()).or(Err(TOO_LARGE))?);

        for (instruction, end) in code.instructions.iter().zip(ends) {
            for jump in instruction.jumps() {
                let origin = moves.of(instruction.offset)?;
                let distance = i32::from(moves.of(jump.target)?) - i32::from(origin);
                let operand = &mut body[end - jump.from_end..];
                if jump.is_wide {
                    operand[..4].copy_from_slice(&distance.to_be_bytes());
                } else {
                    let distance = i16::try_from(distance).or(Err(TOO_LARGE))?;
                    operand[..2].copy_from_slice(&distance.to_be_bytes());
                }
            }
        }
        Ok(moves)
    }
}

fn copy(instruction: &Instruction, body: &mut Vec<u8>) {
    if let opcode @ (TABLESWITCH | LOOKUPSWITCH) = instruction.opcode() {
        let padding = switch_padding(body.len());
        body.push(opcode);
        body.extend(&[0; 3][..padding]);
        body.extend(&instruction.bytes[1 + switch_padding(instruction.offset)..]);
    } else {
        body.extend(instruction.bytes);
    }
}

/// The new offset for each old one at which an instruction starts or the code ends.
struct Moves(Vec<Option<u16>>);

impl Moves {
    fn of(&self, offset: usize) -> Result<u16> {
        let moved = self.0.get(offset).copied().flatten();
        moved.ok_or(ClassError::Malformed("an offset is not at an instruction"))
    }

    /// Line numbers or local variables. The first line and the parameters cover the prologue too.
    fn debug_table(&self, mut table: Cursor, has_lengths: bool) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(table.rest().len());
        let count = table.u16()?;
        put_u16(&mut out, count);
        for _ in 0..count {
            let old_start = usize::from(table.u16()?);
            let start = if old_start == 0 {
                0
            } else {
                self.of(old_start)?
            };
            put_u16(&mut out, start);
            if has_lengths {
                let end = self.of(old_start + usize::from(table.u16()?))?;
                put_u16(&mut out, end - start);
            }
            out.extend(table.take(if has_lengths { 6 } else { 2 })?);
        }
        Ok(out)
    }

    /// JVMS 4.7.4. `new_frame` is the offset of an added frame that equals the initial one.
    fn stack_map(&self, mut table: Cursor, new_frame: Option<u16>) -> Result<Vec<u8>> {
        const ONE_ITEM: u8 = 247;
        const SAME: u8 = 251;
        const FULL: u8 = 255;
        let mut out = Vec::with_capacity(table.rest().len() + 8);
        let count = table.u16()?;
        let new_count = count.checked_add(new_frame.is_some().into());
        put_u16(&mut out, new_count.ok_or(TOO_LARGE)?);
        // The offsets that a delta of 0 would mean, in the old code and in the new.
        let (mut old_base, mut new_base) = (0, 0);
        if let Some(offset) = new_frame {
            out.extend(with_operand(SAME, offset));
            new_base = offset + 1;
        }
        for _ in 0..count {
            // The short forms are written long, so that any delta fits.
            let (kind, delta) = match table.u8()? {
                kind @ 0..64 => (SAME, kind.into()),
                kind @ 64..128 => (ONE_ITEM, (kind - 64).into()),
                kind @ ONE_ITEM.. => (kind, table.u16()?),
                _ => return Err(ClassError::Malformed("an unknown kind of frame")),
            };
            let old_offset = old_base + usize::from(delta);
            let offset = self.of(old_offset)?;
            out.extend(with_operand(kind, offset - new_base));
            (old_base, new_base) = (old_offset + 1, offset.saturating_add(1));
            match kind {
                ONE_ITEM => self.types(&mut table, 1, &mut out)?,
                FULL => {
                    for _locals_then_stack in 0..2 {
                        let count = table.u16()?;
                        put_u16(&mut out, count);
                        self.types(&mut table, count, &mut out)?;
                    }
                }
                _ => self.types(&mut table, kind.saturating_sub(SAME).into(), &mut out)?,
            }
        }
        Ok(out)
    }

    fn types(&self, table: &mut Cursor, count: u16, out: &mut Vec<u8>) -> Result<()> {
        const OBJECT: u8 = 7;
        const UNINITIALIZED: u8 = 8;
        for _ in 0..count {
            let tag = table.u8()?;
            out.push(tag);
            match tag {
                OBJECT => put_u16(out, table.u16()?),
                UNINITIALIZED => put_u16(out, self.of(table.u16()?.into())?),
                _ => {}
            }
        }
        Ok(())
    }
}
