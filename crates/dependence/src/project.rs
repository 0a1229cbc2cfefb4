//! The class files that an analysis works on.

use std::hash::Hash;

use furrow_bytecode::{ClassFile, Root};
use rayon::iter::Either;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use crate::sources::{Sources, is_type};

pub struct Project {
    pub sources: Sources,
    /// Sorted by name. A class's index here is its number in every graph and relation.
    pub classes: Vec<ProjectClass>,
    /// Why each class or jar that was left out could not be read.
    pub unreadable: Vec<String>,
}

pub struct ProjectClass {
    /// The internal name, such as `com/acme/Cart`.
    pub name: String,
    pub is_test: bool,
    /// Its outline is known to parse.
    pub bytes: Vec<u8>,
}

impl Project {
    /// A test class hides another of its name, as on Maven's class path.
    pub fn read(mut sources: Sources) -> Self {
        let tests = sources.tests.iter().map(|path| (path, true));
        let paths = Vec::from_iter(tests.chain(sources.classes.iter().map(|path| (path, false))));
        let (roots, mut unreadable): (Vec<_>, Vec<_>) =
            (paths.par_iter()).partition_map(|&(path, is_test)| {
                let root = Root::open(path, sources.java_version);
                either(root.map(|it| (it, is_test)).map_err(|it| it.to_string()))
            });
        let mut found = Vec::new();
        for (root, is_test) in &roots {
            let names = root.class_names().filter(|it| is_type(it));
            found.extend(names.map(|name| (name, *is_test, root)));
            // What a manifest links to is on the class path, but is not the project.
            sources.libraries.extend(root.links());
        }
        found.sort_by_key(|(name, ..)| *name);
        found.dedup_by_key(|(name, ..)| *name);
        let (classes, left_out): (_, Vec<_>) =
            found.par_iter().partition_map(|&(name, is_test, root)| {
                let bytes = root.read(name).map_err(|it| it.to_string());
                either(bytes.and_then(|bytes| ProjectClass::new(name, is_test, bytes)))
            });
        unreadable.extend(left_out);
        Self {
            sources,
            classes,
            unreadable,
        }
    }

    /// Of its class files, and of which are tests. Paths, libraries and the JDK play no part.
    pub fn digest(&self) -> u128 {
        let mut digest = Xxh3::new();
        for class in &self.classes {
            (class.is_test, &class.bytes).hash(&mut digest);
        }
        digest.digest128()
    }

    /// Takes an internal name.
    pub fn index_of(&self, class: &str) -> Option<usize> {
        let found = (self.classes).binary_search_by(|it| it.name.as_str().cmp(class));
        found.ok()
    }
}

impl ProjectClass {
    fn new(name: &str, is_test: bool, bytes: Vec<u8>) -> Result<Self, String> {
        match ClassFile::parse(&bytes).map(|it| it.name) {
            Err(cause) => Err(format!("{name}: {cause}")),
            Ok(own) if own != name => Err(format!("{name}: its file holds {own}")),
            Ok(_) => Ok(Self {
                name: name.to_owned(),
                is_test,
                bytes,
            }),
        }
    }

    pub fn parse(&self) -> ClassFile<'_> {
        ClassFile::parse(&self.bytes).expect("it parsed when it was read")
    }

    /// Such as `com.acme.Cart`.
    pub fn binary_name(&self) -> String {
        self.name.replace('/', ".")
    }
}

fn either<T, E>(result: Result<T, E>) -> Either<T, E> {
    result.map_or_else(Either::Right, Either::Left)
}
