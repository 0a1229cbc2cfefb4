//! Method bodies and their instructions (JVMS 4.7.3).

use std::ops::Range;

use crate::cursor::Cursor;
use crate::opcode::*;
use crate::{Attribute, ClassError, Pool, Result};

pub struct Code<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub(crate) max_stack: u16,
    pub(crate) max_locals: u16,
    pub(crate) length: usize,
    /// Start, end, handler and caught type.
    pub(crate) handlers: Vec<[u16; 4]>,
    pub(crate) attributes: Vec<Attribute<'a>>,
    pub(crate) bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub offset: usize,
    /// The opcode and its operands.
    pub bytes: &'a [u8],
}

/// A row of the exception table, by offsets.
#[derive(Clone)]
pub struct Handler {
    pub covers: Range<usize>,
    pub target: usize,
    /// The constant of the class that it catches. A `finally` block has none.
    pub caught: Option<u16>,
}

/// A load from a local variable, or a store to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalAccess {
    pub slot: u16,
    pub is_store: bool,
    pub is_reference: bool,
    /// In slots.
    pub width: usize,
}

impl<'a> Code<'a> {
    pub(crate) fn parse(bytes: &'a [u8], pool: &Pool<'a>) -> Result<Self> {
        let cursor = &mut Cursor::new(bytes);
        let (max_stack, max_locals) = (cursor.u16()?, cursor.u16()?);
        let length = cursor.u32()? as usize;
        let mut code = Cursor::new(cursor.take(length)?);
        let mut instructions = Vec::with_capacity(length / 2);
        while !code.rest().is_empty() {
            let offset = length - code.rest().len();
            let bytes = code.take(instruction_length(code.clone(), offset)?)?;
            instructions.push(Instruction { offset, bytes });
        }
        Ok(Self {
            instructions,
            max_stack,
            max_locals,
            length,
            handlers: cursor.list(|row| Ok([row.u16()?, row.u16()?, row.u16()?, row.u16()?]))?,
            attributes: Attribute::parse_list(cursor, pool)?,
            bytes,
        })
    }

    pub fn handlers(&self) -> impl Iterator<Item = Handler> {
        self.handlers
            .iter()
            .map(|&[start, end, target, caught]| Handler {
                covers: start.into()..end.into(),
                target: target.into(),
                caught: Some(caught).filter(|&it| it != 0),
            })
    }

    /// The offsets that a jump or an exception leads to, sorted.
    pub fn jump_targets(&self) -> Vec<usize> {
        let jumps = self.instructions.iter().flat_map(Instruction::jumps);
        let handlers = self.handlers.iter().map(|row| usize::from(row[2]));
        let mut targets: Vec<usize> = jumps.map(|jump| jump.target).chain(handlers).collect();
        targets.sort_unstable();
        targets
    }
}

/// One destination of a branch or a switch.
pub(crate) struct Jump {
    /// How far from the end of the instruction its operand starts. A switch's padding, which
    /// depends on where the switch stands, does not change this.
    pub from_end: usize,
    pub is_wide: bool,
    pub target: usize,
}

impl Instruction<'_> {
    pub fn opcode(&self) -> u8 {
        self.bytes[0]
    }

    /// The constant pool index of an instruction that has one.
    pub fn constant(&self) -> u16 {
        match *self.bytes {
            [LDC, index] => index.into(),
            [_, high, low, ..] => u16::from_be_bytes([high, low]),
            _ => 0,
        }
    }

    pub fn local(&self) -> Option<LocalAccess> {
        let (opcode, slot) = match *self.bytes {
            [WIDE, opcode, high, low] => (opcode, u16::from_be_bytes([high, low])),
            [opcode, slot] => (opcode, slot.into()),
            [opcode @ ILOAD_0..=ALOAD_3] => (
                ILOAD + (opcode - ILOAD_0) / 4,
                u16::from(opcode - ILOAD_0) % 4,
            ),
            [opcode @ ISTORE_0..=ASTORE_3] => (
                ISTORE + (opcode - ISTORE_0) / 4,
                u16::from(opcode - ISTORE_0) % 4,
            ),
            _ => return None,
        };
        let (as_load, is_store) = match opcode {
            ILOAD..=ALOAD => (opcode, false),
            ISTORE..=ASTORE => (opcode - ISTORE + ILOAD, true),
            _ => return None,
        };
        Some(LocalAccess {
            slot,
            is_store,
            is_reference: as_load == ALOAD,
            width: 1 + usize::from(matches!(as_load, LLOAD | DLOAD)),
        })
    }

    /// Whether it returns from a subroutine of an old class file.
    pub fn is_ret(&self) -> bool {
        matches!(self.bytes, [RET, ..] | [WIDE, RET, ..])
    }

    /// Whether the next instruction can follow it, if only after a subroutine.
    pub fn falls_through(&self) -> bool {
        !self.is_ret() && !matches!(self.opcode(), GOTO | GOTO_W | TABLESWITCH..=RETURN | ATHROW)
    }

    /// The offsets that it can jump to.
    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.jumps().map(|jump| jump.target)
    }

    pub(crate) fn jumps(&self) -> impl Iterator<Item = Jump> {
        let table = 1 + switch_padding(self.offset);
        let (first, stride) = match self.opcode() {
            IFEQ..=JSR | IFNULL..=JSR_W => (Some(1), None),
            TABLESWITCH => (Some(table), Some(4)),
            LOOKUPSWITCH => (Some(table), Some(8)),
            _ => (None, None),
        };
        // Both kinds of switch have their first case 12 bytes after their default.
        let cases = stride.map(|stride| (table + 12..self.bytes.len()).step_by(stride));
        let operands = first.into_iter().chain(cases.into_iter().flatten());
        operands.map(|at| {
            let (distance, is_wide) = match self.bytes[at..] {
                [a, b, c, d, ..] => (i32::from_be_bytes([a, b, c, d]), true),
                _ => (i32::from(self.constant() as i16), false),
            };
            Jump {
                from_end: self.bytes.len() - at,
                is_wide,
                target: self.offset.wrapping_add_signed(distance as isize),
            }
        })
    }
}

pub(crate) fn switch_padding(offset: usize) -> usize {
    3 - offset % 4
}

fn instruction_length(mut code: Cursor, offset: usize) -> Result<usize> {
    Ok(match code.u8()? {
        BIPUSH | LDC | ILOAD..=ALOAD | ISTORE..=ASTORE | RET | NEWARRAY => 2,
        SIPUSH | LDC_W | LDC2_W | IINC | IFEQ..=JSR | GETSTATIC..=INVOKESTATIC => 3,
        NEW | ANEWARRAY | CHECKCAST | INSTANCEOF | IFNULL | IFNONNULL => 3,
        MULTIANEWARRAY => 4,
        INVOKEINTERFACE | INVOKEDYNAMIC | GOTO_W | JSR_W => 5,
        WIDE if code.u8()? == IINC => 6,
        WIDE => 4,
        opcode @ (TABLESWITCH | LOOKUPSWITCH) => {
            let padding = switch_padding(offset);
            code.take(padding + 4)?;
            let first = i64::from(code.u32()? as i32);
            let (head, cases, case_length) = match opcode {
                TABLESWITCH => (12, i64::from(code.u32()? as i32) - first + 1, 4),
                _ => (8, first, 8),
            };
            let cases = u16::try_from(cases).or(Err(ClassError::Malformed("a bad switch")))?;
            1 + padding + head + usize::from(cases) * case_length
        }
        opcode if opcode > JSR_W => return Err(ClassError::Malformed("an unknown opcode")),
        _ => 1,
    })
}
