//! What a class file says about a method besides its code: lines and annotations.

use crate::class_file::find;
use crate::cursor::Cursor;
use crate::{ClassError, ClassFile, Code, Member, Result};

const DEEPEST_ANNOTATION: usize = 32;

impl Code<'_> {
    /// The offsets at which source lines start, with their numbers, sorted (JVMS 4.7.12).
    pub fn lines(&self) -> Result<Vec<(usize, u16)>> {
        let mut lines = Vec::new();
        for table in (self.attributes.iter()).filter(|it| it.name == "LineNumberTable") {
            lines.extend(Cursor::new(table.data).list(|row| Ok((row.u16()?.into(), row.u16()?)))?);
        }
        lines.sort_unstable();
        Ok(lines)
    }
}

impl<'a> ClassFile<'a> {
    /// The descriptors of a member's annotations that reflection can see (JVMS 4.7.16).
    pub fn annotations(&self, member: &Member<'a>) -> Result<Vec<&'a str>> {
        find(&member.attributes, "RuntimeVisibleAnnotations").map_or(Ok(Vec::new()), |data| {
            Cursor::new(data).list(|cursor| self.pool.text(annotation(cursor, 0)?))
        })
    }
}

/// Gives the constant of its type.
fn annotation(cursor: &mut Cursor, depth: usize) -> Result<u16> {
    let kind = cursor.u16()?;
    cursor.list(|pair| pair.u16().and_then(|_| skip_value(pair, depth)))?;
    Ok(kind)
}

fn skip_value(cursor: &mut Cursor, depth: usize) -> Result<()> {
    match cursor.u8()? {
        _ if depth == DEEPEST_ANNOTATION => Err(ClassError::Malformed("annotations nest too deep")),
        b'@' => annotation(cursor, depth + 1).map(drop),
        b'[' => cursor.list(|it| skip_value(it, depth + 1)).map(drop),
        b'e' => cursor.u32().map(drop),
        _ => cursor.u16().map(drop),
    }
}
