//! Spells out parts of a class so that they compare equal whenever a JVM would treat them alike:
//! with constants in place of their indices, and without debug information.

use crate::class_file::find;
use crate::code::switch_padding;
use crate::cursor::Cursor;
use crate::opcode::*;
use crate::pool::*;
use crate::{Attribute, ClassError, ClassFile, Instruction, Member, Result};

/// These end the walk of constants or annotations that nest without end.
const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 16 << 20;

pub struct Meaning<'c, 'a> {
    class: &'c ClassFile<'a>,
    /// The constants of each bootstrap method: its handle, and then its arguments.
    bootstraps: Vec<Vec<u16>>,
    /// What has been spelled out so far.
    pub bytes: Vec<u8>,
    /// The internal names in that. Some may repeat, and some may name no class.
    pub names: Vec<&'a str>,
}

impl<'c, 'a> Meaning<'c, 'a> {
    pub fn new(class: &'c ClassFile<'a>) -> Result<Self> {
        let table = find(&class.attributes, "BootstrapMethods").unwrap_or(&[0, 0]);
        let row = |row: &mut Cursor| Ok([vec![row.u16()?], row.list(Cursor::u16)?].concat());
        Ok(Self {
            class,
            bootstraps: Cursor::new(table).list(row)?,
            bytes: Vec::new(),
            names: Vec::new(),
        })
    }

    /// The class's version, flags, supertypes, and place in any class around it.
    pub fn header(&mut self) -> Result<()> {
        let class = self.class;
        self.number(class.major_version.into());
        self.number(class.access.into());
        for name in class.superclass.iter().chain(&class.interfaces) {
            self.text(name.as_bytes());
            self.names.push(name);
        }
        self.attributes(&class.attributes, |it| it == "NestHost", 0)?;
        self.inner_classes(0)
    }

    /// A member's flags, name, type and constant value.
    pub fn declaration(&mut self, member: &Member<'a>) -> Result<()> {
        self.number(member.access.into());
        self.text(member.name.as_bytes());
        self.text(member.descriptor.as_bytes());
        self.attributes(&member.attributes, |it| it == "ConstantValue", 0)
    }

    /// All that reflection shows of the class and its members.
    pub fn outline(&mut self) -> Result<()> {
        let class = self.class;
        self.header()?;
        self.inner_classes(1)?;
        self.attributes(&class.attributes, |_| true, 0)?;
        for member in class.fields.iter().chain(&class.methods) {
            self.declaration(member)?;
            self.attributes(&member.attributes, |_| true, 0)?;
        }
        Ok(())
    }

    /// A method's instructions and handlers. Offsets become counts of instructions, since the place
    /// of a constant decides the length of an `ldc`.
    pub fn body(&mut self, method: &Member<'a>) -> Result<()> {
        let Some(code) = self.class.code(method)? else {
            return Ok(());
        };
        let place = |offset| code.instructions.partition_point(|it| it.offset < offset);
        for instruction in &code.instructions {
            self.instruction(instruction)?;
            for target in instruction.targets() {
                self.number(place(target));
            }
        }
        for &[start, end, handler, caught] in &code.handlers {
            for offset in [start, end, handler] {
                self.number(place(offset.into()));
            }
            self.constant(caught, 0)?;
        }
        Ok(())
    }

    /// All of it but where it jumps to.
    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let (opcode, bytes) = (instruction.opcode(), instruction.bytes);
        self.bytes.push(if opcode == LDC_W { LDC } else { opcode });
        let after_default = || &bytes[1 + switch_padding(instruction.offset) + 4..];
        match opcode {
            LDC..=LDC2_W
            | GETSTATIC..=NEW
            | ANEWARRAY
            | CHECKCAST
            | INSTANCEOF
            | MULTIANEWARRAY => {
                self.bytes.extend(bytes.iter().skip(3));
                self.constant(instruction.constant(), 0)?;
            }
            IFEQ..=JSR | IFNULL..=JSR_W => {}
            TABLESWITCH => self.bytes.extend(&after_default()[..8]),
            LOOKUPSWITCH => {
                let keys = after_default()[4..].chunks(8).flat_map(|case| &case[..4]);
                self.bytes.extend(keys);
            }
            _ => self.bytes.extend(&bytes[1..]),
        }
        Ok(())
    }

    /// Index 0 stands for none.
    fn constant(&mut self, index: u16, depth: usize) -> Result<()> {
        self.check(depth)?;
        let (tag, contents) = self.class.pool.raw(index)?;
        let mut parts = Cursor::new(contents);
        self.bytes.push(tag);
        match tag {
            UTF8 => {
                self.text(contents);
                return Ok(());
            }
            CLASS => self.names.push(self.class.pool.class_name(index)?),
            METHOD_HANDLE => self.bytes.push(parts.u8()?),
            DYNAMIC | INVOKE_DYNAMIC => {
                let row = self.bootstraps.get(usize::from(parts.u16()?)).cloned();
                for part in row.ok_or(ClassError::Malformed("a missing bootstrap method"))? {
                    self.constant(part, depth + 1)?;
                }
            }
            INTEGER..=DOUBLE => self.bytes.extend(parts.take(contents.len())?),
            _ => {}
        }
        while !parts.rest().is_empty() {
            self.constant(parts.u16()?, depth + 1)?;
        }
        Ok(())
    }

    /// Passes over those that no JVM reads, and those that hold code or debug information.
    fn attributes(
        &mut self,
        attributes: &[Attribute<'a>],
        is_wanted: fn(&str) -> bool,
        depth: usize,
    ) -> Result<()> {
        self.check(depth)?;
        for attribute in attributes.iter().filter(|it| is_wanted(it.name)) {
            let data = &mut Cursor::new(attribute.data);
            match attribute.name {
                "ConstantValue" | "NestHost" | "Signature" => self.next_constant(data)?,
                "EnclosingMethod" => self.repeat(2, data, Self::next_constant)?,
                "Exceptions" | "NestMembers" | "PermittedSubclasses" => {
                    self.repeat(data.u16()?, data, Self::next_constant)?;
                }
                "MethodParameters" => self.repeat(data.u8()?.into(), data, |this, data| {
                    this.next_constant(data)?;
                    this.copy(data, 2)
                })?,
                "Record" => self.repeat(data.u16()?, data, |this, data| {
                    this.repeat(2, data, Self::next_constant)?;
                    let own = Attribute::parse_list(data, &this.class.pool)?;
                    this.attributes(&own, is_wanted, depth + 1)
                })?,
                "AnnotationDefault" => self.element(data, 0)?,
                "RuntimeVisibleAnnotations" => self.annotations(data)?,
                "RuntimeVisibleParameterAnnotations" => {
                    self.repeat(data.u8()?.into(), data, Self::annotations)?;
                }
                "RuntimeVisibleTypeAnnotations" => {
                    self.repeat(data.u16()?, data, Self::type_annotation)?;
                }
                _ => continue,
            }
            self.text(attribute.name.as_bytes());
        }
        Ok(())
    }

    /// The rows that have this class in a column: 0 for the inner class, 1 for the outer. The other
    /// rows only follow from what the code names.
    fn inner_classes(&mut self, column: usize) -> Result<()> {
        let class = self.class;
        let table = find(&class.attributes, "InnerClasses").unwrap_or(&[0, 0]);
        let row = |row: &mut Cursor| Ok([row.u16()?, row.u16()?, row.u16()?, row.u16()?]);
        for row in Cursor::new(table).list(row)? {
            if class.pool.class_name(row[column]) == Ok(class.name) {
                row[..3].iter().try_for_each(|&it| self.constant(it, 0))?;
                self.number(row[3].into());
            }
        }
        Ok(())
    }

    fn annotations(&mut self, data: &mut Cursor<'a>) -> Result<()> {
        self.repeat(data.u16()?, data, |this, data| this.annotation(data, 0))
    }

    /// JVMS 4.7.20, for the targets that are outside code.
    fn type_annotation(&mut self, data: &mut Cursor<'a>) -> Result<()> {
        let target = data.u8()?;
        self.bytes.push(target);
        let length = match target {
            0x13..=0x15 => 0,
            0x00 | 0x01 | 0x16 => 1,
            _ => 2,
        };
        self.copy(data, length)?;
        self.repeat(data.u8()?.into(), data, |this, data| this.copy(data, 2))?;
        self.annotation(data, 0)
    }

    /// JVMS 4.7.16.
    fn annotation(&mut self, data: &mut Cursor<'a>, depth: usize) -> Result<()> {
        self.next_constant(data)?;
        self.repeat(data.u16()?, data, |this, data| {
            this.next_constant(data)?;
            this.element(data, depth + 1)
        })
    }

    fn element(&mut self, data: &mut Cursor<'a>, depth: usize) -> Result<()> {
        self.check(depth)?;
        let tag = data.u8()?;
        self.bytes.push(tag);
        match tag {
            b'e' => self.repeat(2, data, Self::next_constant),
            b'@' => self.annotation(data, depth),
            b'[' => self.repeat(data.u16()?, data, |this, data| {
                this.element(data, depth + 1)
            }),
            _ => self.next_constant(data),
        }
    }

    fn repeat(
        &mut self,
        count: u16,
        data: &mut Cursor<'a>,
        item: impl Fn(&mut Self, &mut Cursor<'a>) -> Result<()>,
    ) -> Result<()> {
        self.number(count.into());
        (0..count).try_for_each(|_| item(self, data))
    }

    fn next_constant(&mut self, data: &mut Cursor<'a>) -> Result<()> {
        self.constant(data.u16()?, 0)
    }

    fn copy(&mut self, data: &mut Cursor, length: usize) -> Result<()> {
        self.bytes.extend(data.take(length)?);
        Ok(())
    }

    fn text(&mut self, text: &'a [u8]) {
        self.number(text.len());
        self.bytes.extend_from_slice(text);
        self.names.extend(described_names(text));
    }

    fn number(&mut self, number: usize) {
        self.bytes.extend_from_slice(&(number as u32).to_be_bytes());
    }

    fn check(&self, depth: usize) -> Result<()> {
        match depth <= MAX_DEPTH && self.bytes.len() <= MAX_BYTES {
            true => Ok(()),
            false => Err(ClassError::Malformed("its constants nest too deeply")),
        }
    }
}
