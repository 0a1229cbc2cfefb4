//! The outline of a class file (JVMS 4.1).

use crate::cursor::Cursor;
use crate::{ClassError, Code, MemberRef, Pool, Result};

/// Access flags of classes and members.
pub mod access {
    pub const PUBLIC: u16 = 0x0001;
    pub const PRIVATE: u16 = 0x0002;
    pub const PROTECTED: u16 = 0x0004;
    pub const STATIC: u16 = 0x0008;
    pub const FINAL: u16 = 0x0010;
    pub const NATIVE: u16 = 0x0100;
    pub const INTERFACE: u16 = 0x0200;
    pub const ABSTRACT: u16 = 0x0400;
    pub const SYNTHETIC: u16 = 0x1000;
    pub const ENUM: u16 = 0x4000;
}

pub struct ClassFile<'a> {
    /// The Java release that the class needs, plus 44.
    pub major_version: u16,
    pub pool: Pool<'a>,
    pub access: u16,
    /// The internal name, such as `com/acme/Cart`.
    pub name: &'a str,
    pub superclass: Option<&'a str>,
    pub interfaces: Vec<&'a str>,
    pub fields: Vec<Member<'a>>,
    pub methods: Vec<Member<'a>>,
    pub attributes: Vec<Attribute<'a>>,
    pub(crate) bytes: &'a [u8],
}

/// A field or a method.
pub struct Member<'a> {
    pub access: u16,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub attributes: Vec<Attribute<'a>>,
    /// Where its access flags are in the class file.
    pub(crate) offset: usize,
}

#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub name: &'a str,
    pub data: &'a [u8],
    pub(crate) name_index: u16,
}

/// How an `invokedynamic` site or a dynamic constant is linked.
pub struct Bootstrap<'a> {
    pub method: MemberRef<'a>,
    /// Indices of constants.
    pub arguments: Vec<u16>,
}

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let cursor = &mut Cursor::new(bytes);
        if cursor.u32()? != 0xCAFE_BABE {
            return Err(ClassError::Malformed("it does not start with 0xCAFEBABE"));
        }
        cursor.u16()?;
        let major_version = cursor.u16()?;
        let pool = Pool::parse(cursor)?;
        let member = |cursor: &mut Cursor<'a>| {
            Ok(Member {
                offset: bytes.len() - cursor.rest().len(),
                access: cursor.u16()?,
                name: pool.text(cursor.u16()?)?,
                descriptor: pool.text(cursor.u16()?)?,
                attributes: Attribute::parse_list(cursor, &pool)?,
            })
        };
        Ok(Self {
            major_version,
            access: cursor.u16()?,
            name: pool.class_name(cursor.u16()?)?,
            superclass: match cursor.u16()? {
                0 => None,
                index => Some(pool.class_name(index)?),
            },
            interfaces: cursor.list(|cursor| pool.class_name(cursor.u16()?))?,
            fields: cursor.list(member)?,
            methods: cursor.list(member)?,
            attributes: Attribute::parse_list(cursor, &pool)?,
            pool,
            bytes,
        })
    }

    /// Whether the class has any of these access flags.
    pub fn is(&self, flags: u16) -> bool {
        self.access & flags != 0
    }

    /// The body of one of this class's methods, unless it is abstract or native.
    pub fn code(&self, method: &Member<'a>) -> Result<Option<Code<'a>>> {
        find(&method.attributes, "Code")
            .map(|data| Code::parse(data, &self.pool))
            .transpose()
    }

    /// The methods that link its `invokedynamic` sites and dynamic constants.
    pub fn bootstrap_methods(&self) -> Result<Vec<MemberRef<'a>>> {
        Ok(self.bootstraps()?.iter().map(|it| it.method).collect())
    }

    pub fn bootstraps(&self) -> Result<Vec<Bootstrap<'a>>> {
        self.table("BootstrapMethods", |cursor| {
            Ok(Bootstrap {
                method: self.pool.handle_target(cursor.u16()?)?,
                arguments: cursor.list(Cursor::u16)?,
            })
        })
    }

    /// For a member class, the class that declares it and the access flags that the source gave it.
    pub fn declared_in(&self) -> Result<Option<(&'a str, u16)>> {
        let rows = self.table("InnerClasses", |cursor| {
            Ok([cursor.u16()?, cursor.u16()?, cursor.u16()?, cursor.u16()?])
        })?;
        for [inner, outer, _, flags] in rows {
            if outer != 0 && self.pool.class_name(inner)? == self.name {
                return Ok(Some((self.pool.class_name(outer)?, flags)));
            }
        }
        Ok(None)
    }

    fn table<T>(&self, name: &str, row: impl FnMut(&mut Cursor) -> Result<T>) -> Result<Vec<T>> {
        find(&self.attributes, name).map_or(Ok(Vec::new()), |data| Cursor::new(data).list(row))
    }
}

impl Member<'_> {
    /// Whether the member has any of these access flags.
    pub fn is(&self, flags: u16) -> bool {
        self.access & flags != 0
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        find(&self.attributes, name).is_some()
    }

    /// Whether the JVM sets this static field before any initializer runs.
    pub fn has_constant_value(&self) -> bool {
        self.has_attribute("ConstantValue")
    }
}

impl<'a> Attribute<'a> {
    pub(crate) fn parse_list(cursor: &mut Cursor<'a>, pool: &Pool<'a>) -> Result<Vec<Self>> {
        cursor.list(|cursor| {
            let name_index = cursor.u16()?;
            let length = cursor.u32()? as usize;
            Ok(Self {
                name: pool.text(name_index)?,
                data: cursor.take(length)?,
                name_index,
            })
        })
    }
}

pub(crate) fn find<'a>(attributes: &[Attribute<'a>], name: &str) -> Option<&'a [u8]> {
    let found = attributes.iter().find(|attribute| attribute.name == name);
    found.map(|attribute| attribute.data)
}
