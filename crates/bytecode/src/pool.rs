//! The constant pool (JVMS 4.4).

use crate::cursor::Cursor;
use crate::{ClassError, Result};

pub(crate) const UTF8: u8 = 1;
pub(crate) const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const LONG: u8 = 5;
pub(crate) const DOUBLE: u8 = 6;
pub(crate) const CLASS: u8 = 7;
const STRING: u8 = 8;
const FIELD: u8 = 9;
pub(crate) const METHOD: u8 = 10;
const INTERFACE_METHOD: u8 = 11;
pub(crate) const NAME_AND_TYPE: u8 = 12;
pub(crate) const METHOD_HANDLE: u8 = 15;
const METHOD_TYPE: u8 = 16;
pub(crate) const DYNAMIC: u8 = 17;
pub(crate) const INVOKE_DYNAMIC: u8 = 18;
const MODULE: u8 = 19;
const PACKAGE: u8 = 20;

pub struct Pool<'a> {
    /// Each entry's tag and contents. Index 0 and the second halves of wide entries have tag 0.
    entries: Vec<(u8, &'a [u8])>,
    pub(crate) bytes: &'a [u8],
}

/// A reference to a field or a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub owner: &'a str,
    pub name: &'a str,
    pub descriptor: &'a str,
}

/// What `ldc` loads, a bootstrap method is given, or `invokedynamic` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant<'a> {
    Number,
    Text(&'a str),
    /// An internal name, or an array's descriptor.
    Class(&'a str),
    MethodType(&'a str),
    Handle(Handle<'a>),
    Dynamic {
        /// An index into the class's bootstraps.
        bootstrap: usize,
        name: &'a str,
        descriptor: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle<'a> {
    pub kind: HandleKind,
    pub member: MemberRef<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Field,
    /// Of a class or an interface.
    Virtual,
    Static,
    Special,
    Constructor,
}

impl<'a> Pool<'a> {
    pub(crate) fn parse(cursor: &mut Cursor<'a>) -> Result<Self> {
        let count = usize::from(cursor.u16()?);
        let start = cursor.clone();
        let mut entries = Vec::with_capacity(count);
        entries.push((0, &[][..]));
        while entries.len() < count {
            let tag = cursor.u8()?;
            let length = match tag {
                UTF8 => usize::from(cursor.u16()?),
                CLASS | STRING | METHOD_TYPE | MODULE | PACKAGE => 2,
                METHOD_HANDLE => 3,
                INTEGER | FLOAT | FIELD..=NAME_AND_TYPE | DYNAMIC | INVOKE_DYNAMIC => 4,
                LONG | DOUBLE => 8,
                _ => return Err(ClassError::Malformed("unknown kind of constant")),
            };
            entries.push((tag, cursor.take(length)?));
            if matches!(tag, LONG | DOUBLE) {
                entries.push((0, &[]));
            }
        }
        let bytes = cursor.since(&start);
        Ok(Self { entries, bytes })
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    /// A constant's tag and contents.
    pub(crate) fn raw(&self, index: u16) -> Result<(u8, &'a [u8])> {
        let entry = self.entries.get(usize::from(index)).copied();
        entry.ok_or(ClassError::Malformed("a missing constant"))
    }

    fn entry(&self, index: u16, tags: &[u8]) -> Result<Cursor<'a>> {
        match self.entries.get(usize::from(index)) {
            Some((tag, contents)) if tags.contains(tag) => Ok(Cursor::new(contents)),
            _ => Err(ClassError::Malformed("a constant is of the wrong kind")),
        }
    }

    /// Text that holds a NUL or a character beyond U+FFFF, which the JVM encodes in its own way,
    /// reads as one replacement character and so equals no real name.
    pub fn text(&self, index: u16) -> Result<&'a str> {
        Ok(str::from_utf8(self.entry(index, &[UTF8])?.rest()).unwrap_or("\u{fffd}"))
    }

    /// An internal name, such as `java/lang/String`, or an array's descriptor.
    pub fn class_name(&self, index: u16) -> Result<&'a str> {
        self.text(self.entry(index, &[CLASS])?.u16()?)
    }

    pub fn member(&self, index: u16) -> Result<MemberRef<'a>> {
        let mut member = self.entry(index, &[FIELD, METHOD, INTERFACE_METHOD])?;
        let owner = self.class_name(member.u16()?)?;
        let mut name_and_type = self.entry(member.u16()?, &[NAME_AND_TYPE])?;
        Ok(MemberRef {
            owner,
            name: self.text(name_and_type.u16()?)?,
            descriptor: self.text(name_and_type.u16()?)?,
        })
    }

    /// The member that a method handle constant refers to.
    pub fn handle_target(&self, index: u16) -> Result<MemberRef<'a>> {
        Ok(self.handle(index)?.member)
    }

    fn handle(&self, index: u16) -> Result<Handle<'a>> {
        let mut handle = self.entry(index, &[METHOD_HANDLE])?;
        let kind = match handle.u8()? {
            5 | 9 => HandleKind::Virtual,
            6 => HandleKind::Static,
            7 => HandleKind::Special,
            8 => HandleKind::Constructor,
            _ => HandleKind::Field,
        };
        let member = self.member(handle.u16()?)?;
        Ok(Handle { kind, member })
    }

    pub fn constant(&self, index: u16) -> Result<Constant<'a>> {
        let tag = self.entries.get(usize::from(index)).map_or(0, |it| it.0);
        let mut entry = self.entry(index, &[tag])?;
        Ok(match tag {
            INTEGER..=DOUBLE => Constant::Number,
            STRING => Constant::Text(self.text(entry.u16()?)?),
            CLASS => Constant::Class(self.text(entry.u16()?)?),
            METHOD_TYPE => Constant::MethodType(self.text(entry.u16()?)?),
            DYNAMIC | INVOKE_DYNAMIC => {
                let bootstrap = entry.u16()?.into();
                let mut name_and_type = self.entry(entry.u16()?, &[NAME_AND_TYPE])?;
                Constant::Dynamic {
                    bootstrap,
                    name: self.text(name_and_type.u16()?)?,
                    descriptor: self.text(name_and_type.u16()?)?,
                }
            }
            _ => Constant::Handle(self.handle(index)?),
        })
    }

    /// The internal names in its class constants, and in any text that reads as a descriptor or a
    /// signature. Some may repeat, and some may name no class.
    pub fn type_names(&self) -> impl Iterator<Item = &'a str> {
        let classes = (0..self.count() as u16).filter_map(|it| self.class_name(it).ok());
        let texts = self.entries.iter().filter(|(tag, _)| *tag == UTF8);
        classes.chain(texts.flat_map(|(_, text)| described_names(text)))
    }

    /// Whether loading this constant runs no code: it is a number, a string or a class.
    pub fn is_literal(&self, index: u16) -> bool {
        self.entry(index, &[INTEGER, FLOAT, LONG, DOUBLE, CLASS, STRING])
            .is_ok()
    }
}

/// The internal names in a text, if it reads as a descriptor or a signature.
pub(crate) fn described_names(text: &[u8]) -> impl Iterator<Item = &str> {
    let text = text.contains(&b';').then(|| str::from_utf8(text).ok());
    let pieces = text.flatten().into_iter();
    pieces
        .flat_map(|it| it.split([';', '<']))
        .filter_map(|piece| {
            let after_bound = piece.rsplit(':').next()?;
            Some(after_bound.split_once('L')?.1)
        })
}
