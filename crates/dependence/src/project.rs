//! The class files that an analysis works on.

use std::path::PathBuf;

use furrow_bytecode::{ClassFile, ClassPath, RootCache};
use rayon::prelude::*;

/// Each list holds folders and jars, in the order of the class path.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub classes: Vec<PathBuf>,
    pub tests: Vec<PathBuf>,
    /// Only the outlines of their classes are read.
    pub libraries: Vec<PathBuf>,
    /// Without one, the JDK's classes count as missing.
    pub java_home: Option<PathBuf>,
    /// Picks the classes of multi-release jars.
    pub java_version: u32,
}

pub struct Project {
    pub sources: Sources,
    /// Sorted by name. A class's index here is its number in every graph and relation.
    pub classes: Vec<ProjectClass>,
    /// Why each class that was left out could not be read.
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
    pub fn read(sources: Sources) -> Self {
        let cache = RootCache::default();
        let open = |paths: &[PathBuf]| ClassPath::open(paths, sources.java_version, &cache);
        let (tests, classes) = (open(&sources.tests), open(&sources.classes));
        let mut found = Vec::new();
        for (path, is_test) in [(&tests, true), (&classes, false)] {
            for root in path.roots() {
                found.extend(root.class_names().map(|name| (name, is_test, root)));
            }
        }
        found.retain(|(name, ..)| !name.ends_with("-info") && !name.starts_with("META-INF/"));
        found.sort_by_key(|(name, ..)| *name);
        found.dedup_by_key(|(name, ..)| *name);
        let (classes, unreadable) = found.par_iter().partition_map(|&(name, is_test, root)| {
            let class = root.read(name).map_err(|it| it.to_string());
            let class = class.and_then(|bytes| ProjectClass::new(name, is_test, bytes));
            class.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left)
        });
        Self {
            sources,
            classes,
            unreadable,
        }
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
