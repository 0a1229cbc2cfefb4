//! Writes a class file again with added constants, spliced methods and changed flags.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::cursor::put_u16;
use crate::pool::{CLASS, INTEGER, METHOD, NAME_AND_TYPE, UTF8};
use crate::splice::STACK_MAP;
use crate::{ClassError, ClassFile, Code, Member, Result, Splice};

const POOL_COUNT_OFFSET: usize = 8;
const POOL_OFFSET: usize = 10;
const FIRST_VERSION_WITH_FRAMES: u16 = 50;
const POOL_FULL: ClassError = ClassError::TooLarge("the constant pool");

pub struct Editor<'c, 'a> {
    class: &'c ClassFile<'a>,
    /// New constants go after the old ones, so no index changes.
    constants: Vec<u8>,
    next_index: usize,
    known: FxHashMap<Vec<u8>, u16>,
    edits: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'c, 'a> Editor<'c, 'a> {
    pub fn new(class: &'c ClassFile<'a>) -> Self {
        Self {
            class,
            constants: Vec::new(),
            next_index: class.pool.count(),
            known: FxHashMap::default(),
            edits: Vec::new(),
        }
    }

    /// Adds an integer constant to be filled in later. Gives its index, and where its four bytes
    /// will be in the finished class.
    pub fn blank_integer(&mut self) -> Result<(u16, usize)> {
        let offset = self.pool_end() + self.constants.len() + 1;
        Ok((self.append(&[INTEGER, 0, 0, 0, 0])?, offset))
    }

    pub fn class_constant(&mut self, name: &str) -> Result<u16> {
        let name = self.text(name)?;
        self.composite(CLASS, &[name])
    }

    pub fn method_constant(&mut self, owner: &str, name: &str, descriptor: &str) -> Result<u16> {
        let parts = [self.text(name)?, self.text(descriptor)?];
        let parts = [
            self.class_constant(owner)?,
            self.composite(NAME_AND_TYPE, &parts)?,
        ];
        self.composite(METHOD, &parts)
    }

    pub fn set_access(&mut self, member: &Member, access: u16) {
        let flags = member.offset..member.offset + 2;
        self.edits.push((flags, access.to_be_bytes().into()));
    }

    /// `code` is a body in this editor's class. Each body can be spliced once.
    pub fn splice(&mut self, code: &Code, splice: &Splice) -> Result<()> {
        if splice.is_empty() {
            return Ok(());
        }
        let adds_frame =
            splice.prologue_may_return && self.class.major_version >= FIRST_VERSION_WITH_FRAMES;
        let stack_map_name = adds_frame.then(|| self.text(STACK_MAP)).transpose()?;
        let body = splice.apply(code, stack_map_name)?;
        let start = code.bytes.as_ptr().addr() - self.class.bytes.as_ptr().addr();
        let with_length = [&(body.len() as u32).to_be_bytes(), &body[..]].concat();
        self.edits
            .push((start - 4..start + code.bytes.len(), with_length));
        Ok(())
    }

    /// The new class file, or `None` if nothing changed.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        if self.edits.is_empty() {
            return None;
        }
        let pool_end = self.pool_end();
        let count = (self.next_index as u16).to_be_bytes();
        self.edits
            .push((POOL_COUNT_OFFSET..POOL_OFFSET, count.into()));
        self.edits.push((pool_end..pool_end, self.constants));
        self.edits.sort_unstable_by_key(|(range, _)| range.start);
        let original = self.class.bytes;
        let mut out = Vec::with_capacity(original.len() + original.len() / 4);
        let mut copied = 0;
        for (range, bytes) in self.edits {
            out.extend(&original[copied..range.start]);
            out.extend(bytes);
            copied = range.end;
        }
        out.extend(&original[copied..]);
        Some(out)
    }

    fn pool_end(&self) -> usize {
        POOL_OFFSET + self.class.pool.bytes.len()
    }

    fn text(&mut self, text: &str) -> Result<u16> {
        let mut entry = vec![UTF8];
        put_u16(&mut entry, u16::try_from(text.len()).or(Err(POOL_FULL))?);
        entry.extend(text.as_bytes());
        self.intern(entry)
    }

    fn composite(&mut self, tag: u8, parts: &[u16]) -> Result<u16> {
        let mut entry = vec![tag];
        entry.extend(parts.iter().flat_map(|part| part.to_be_bytes()));
        self.intern(entry)
    }

    fn intern(&mut self, entry: Vec<u8>) -> Result<u16> {
        if let Some(&index) = self.known.get(&entry) {
            return Ok(index);
        }
        let index = self.append(&entry)?;
        self.known.insert(entry, index);
        Ok(index)
    }

    fn append(&mut self, entry: &[u8]) -> Result<u16> {
        let count = u16::try_from(self.next_index + 1).or(Err(POOL_FULL))?;
        self.next_index += 1;
        self.constants.extend(entry);
        Ok(count - 1)
    }
}
