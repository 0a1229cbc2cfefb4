//! The JDK's own classes: `lib/modules`, or `rt.jar` before Java 9.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::{ReadError, Root};

const MAGIC: u32 = 0xCAFE_DADA;
const HEADER_BYTES: usize = 28;
/// Far above the index of a whole JDK, and above any of its classes.
const MAX_READ_BYTES: usize = 64 << 20;

/// The kinds of a location's attributes.
const PARENT: usize = 2;
const BASE: usize = 3;
const EXTENSION: usize = 4;
const OFFSET: usize = 5;
const COMPRESSED: usize = 6;
const SIZE: usize = 7;

pub struct RuntimeImage(Store);

enum Store {
    Jar(Root),
    /// With each class's offset and size.
    Modules(File, FxHashMap<String, (usize, usize)>),
}

impl RuntimeImage {
    /// Classes that `jlink` has compressed are left out.
    pub fn open(java_home: &Path) -> Result<Self, ReadError> {
        let jars = ["jre/lib/rt.jar", "lib/rt.jar"].map(|it| java_home.join(it));
        if let Some(jar) = jars.iter().find(|it| it.exists()) {
            return Ok(Self(Store::Jar(Root::open(jar, 8)?)));
        }
        let path = java_home.join("lib/modules");
        let opened = File::open(&path).and_then(|file| {
            let classes = list(&file)?;
            Ok(Self(Store::Modules(file, classes)))
        });
        opened.map_err(|cause| ReadError { path, cause })
    }

    /// The class file for an internal name.
    pub fn read(&self, class: &str) -> Option<Vec<u8>> {
        match &self.0 {
            Store::Jar(jar) => jar.read(class).ok(),
            Store::Modules(file, classes) => {
                let &(offset, size) = classes.get(class)?;
                let mut bytes = vec![0; size.min(MAX_READ_BYTES)];
                file.read_exact_at(&mut bytes, offset as u64).ok()?;
                Some(bytes)
            }
        }
    }
}

fn list(file: &File) -> io::Result<FxHashMap<String, (usize, usize)>> {
    let mut index = Vec::new();
    file.take(HEADER_BYTES as u64).read_to_end(&mut index)?;
    let invalid = || io::Error::other("not a runtime image");
    let size = Layout::of(&index).ok_or_else(invalid)?.end;
    (file.take((size.min(MAX_READ_BYTES) - HEADER_BYTES) as u64)).read_to_end(&mut index)?;
    classes_in(&index).ok_or_else(invalid)
}

/// Where the parts of the index start.
struct Layout {
    offsets: usize,
    locations: usize,
    strings: usize,
    end: usize,
}

impl Layout {
    fn of(header: &[u8]) -> Option<Self> {
        let word = |index: usize| word_at(header, 4 * index);
        let table_bytes = 4 * word(4)?;
        let locations = HEADER_BYTES + 2 * table_bytes;
        (word(0)? == MAGIC as usize).then_some(Self {
            offsets: HEADER_BYTES + table_bytes,
            locations,
            strings: locations + word(5)?,
            end: locations + word(5)? + word(6)?,
        })
    }
}

/// An image has the byte order of the machine that it is for.
fn word_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

fn classes_in(index: &[u8]) -> Option<FxHashMap<String, (usize, usize)>> {
    let layout = Layout::of(index)?;
    let text = |offset: usize| {
        let rest = index.get(layout.strings..)?.get(offset..)?;
        str::from_utf8(rest.split(|&it| it == 0).next()?).ok()
    };
    let mut classes = FxHashMap::default();
    for entry in (layout.offsets..layout.locations).step_by(4) {
        let location = attributes(index.get(layout.locations + word_at(index, entry)?..)?)?;
        if location[COMPRESSED] == 0 && text(location[EXTENSION]) == Some("class") {
            let name = [text(location[PARENT])?, text(location[BASE])?].join("/");
            classes.insert(
                name,
                (layout.end.checked_add(location[OFFSET])?, location[SIZE]),
            );
        }
    }
    Some(classes)
}

/// Each is a byte with its kind and length, and then a big-endian number.
fn attributes(mut location: &[u8]) -> Option<[usize; 32]> {
    let mut values = [0; 32];
    loop {
        let head = usize::from(*location.split_off_first()?);
        if head >> 3 == 0 {
            return Some(values);
        }
        let digits = location.split_off(..(head & 7) + 1)?;
        values[head >> 3] = (digits.iter()).fold(0, |value, &it| value << 8 | usize::from(it));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_index_gives_no_more_classes_than_it_has_entries(
            entries in 0..8_u32,
            locations in 0..64_u32,
            rest in prop::collection::vec(prop_oneof![Just(0_u8), any::<u8>()], 0..200),
        ) {
            let header = [MAGIC, 0, 0, 0, entries, locations, 64].map(u32::to_ne_bytes);
            let classes = classes_in(&[header.as_flattened(), &rest].concat());
            prop_assert!(classes.unwrap_or_default().len() <= entries as usize);
        }

        #[test]
        fn a_descriptor_that_splits_joins_again(text in "[(]?[\\[LIé;/a]{0,9}[)]?V?") {
            if let Ok((parameters, result)) = crate::descriptor::split(&text) {
                prop_assert_eq!(format!("({}){result}", parameters.concat()), text);
            }
        }
    }
}
