//! The class path and the files, as a suite's tests would find them now.
//!
//! The *project* is the folders of the class path, and the jars that are likely to be built again
//! under the same name. Its classes count one method at a time. Any other jar is a *library*, which
//! counts as a whole and for every test, and so needs no probes.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use furrow_bytecode::{ClassPath, Root, RootCache};
use furrow_protocol::Launch;
use furrow_reset::is_kept_name;
use rawzip::ZipArchive;
use rustc_hash::FxHashMap;

use crate::files::Files;
use crate::inputs::{Aspect, Fact};
use crate::{ABSENT, digest};

const JDK_PACKAGES: [&str; 4] = ["java/", "javax/", "jdk/", "sun/"];

pub struct World {
    /// In the order of the class path.
    entries: Vec<Entry>,
    /// The places in `entries` of the project's.
    project: Vec<usize>,
    files: Files,
    pub(crate) working_dir: PathBuf,
}

struct Entry {
    root: Arc<Root>,
    is_library: bool,
    /// For a jar of the project, the checksum of each name in it.
    resources: FxHashMap<String, u64>,
}

impl World {
    pub fn of_launch(launch: &Launch, roots: &RootCache) -> Self {
        let paths = launch.module_path.iter().chain(&launch.class_path);
        let paths = paths.chain(&launch.provider_path);
        let paths = Vec::from_iter(paths.map(|it| launch.working_dir.join(it)));
        let class_path = ClassPath::open(&paths, launch.java_version, roots);
        Self::new(&class_path, &launch.working_dir)
    }

    /// furrow's own runner may be on the class path.
    pub fn new(class_path: &ClassPath, working_dir: &Path) -> Self {
        let roots = class_path.roots().iter();
        let roots = roots.filter(|it| !it.contains("furrow/runner/Main"));
        let entries = Vec::from_iter(roots.cloned().map(Entry::new));
        Self {
            project: Vec::from_iter((0..entries.len()).filter(|&it| !entries[it].is_library)),
            entries,
            files: Files::default(),
            working_dir: working_dir.to_owned(),
        }
    }

    fn project(&self) -> impl Iterator<Item = &Entry> {
        self.project.iter().map(|&it| &self.entries[it])
    }

    fn libraries(&self) -> impl Iterator<Item = &Root> {
        let libraries = self.entries.iter().filter(|it| it.is_library);
        libraries.map(|it| &*it.root)
    }

    /// Whether the project has the class. A library's may still come first.
    pub(crate) fn has_class(&self, class: &str) -> bool {
        self.project().any(|it| it.root.contains(class))
    }

    /// Whether the name looks like a class's that neither the JDK nor the class path has.
    pub(crate) fn lacks(&self, class: &str) -> bool {
        !class.starts_with('[')
            && !JDK_PACKAGES.iter().any(|it| class.starts_with(it))
            && !self.entries.iter().any(|it| it.root.contains(class))
    }

    pub(crate) fn is_in_library(&self, class: &str) -> bool {
        self.libraries().any(|it| it.contains(class))
    }

    /// The root that a class is loaded from, if that is the project's.
    pub(crate) fn source(&self, class: &str) -> Option<&Root> {
        let first = self.entries.iter().find(|it| it.root.contains(class))?;
        (!first.is_library).then_some(&first.root)
    }

    pub(crate) fn is_library(&self, path: &Path) -> bool {
        let is_jar = path.extension().is_some_and(|it| it == "jar");
        let real = is_jar.then(|| path.canonicalize().ok()).flatten();
        real.is_some_and(|real| self.libraries().any(|it| it.path() == real))
    }

    /// Each jar with the digest of what counts for every test: all of a library, and otherwise the
    /// manifest, which the class loader reads.
    pub(crate) fn jars(&self) -> impl Iterator<Item = (&Path, u64)> {
        self.entries.iter().filter_map(|entry| {
            let whole = entry.root.digest()?;
            let manifest = || entry.resources.get("META-INF/MANIFEST.MF");
            let digest = match entry.is_library {
                true => whole,
                false => digest(manifest()),
            };
            Some((entry.root.path(), digest))
        })
    }

    /// A jar that is no longer the one that was opened.
    pub(crate) fn replaced_jar(&self) -> Option<&Path> {
        let replaced = self.entries.iter().find(|it| it.root.is_replaced())?;
        Some(replaced.root.path())
    }

    /// The digest of which of the libraries' classes the project's take the place of.
    pub(crate) fn overlaps(&self) -> u64 {
        let classes = self.libraries().flat_map(Root::class_names);
        let hidden = classes.filter(|it| self.has_class(it) && self.source(it).is_some());
        hidden.map(digest).fold(0, u64::wrapping_add)
    }

    /// `None` if it cannot be taken.
    pub(crate) fn digest(&mut self, fact: &Fact) -> Option<u64> {
        match fact {
            Fact::Class(class) => Some(self.has_class(class).into()),
            Fact::Resource(name) => self.resource(name),
            Fact::File(path, aspect) => self.files.digest(path, *aspect),
        }
    }

    /// Of every copy in the project, since a service file counts wherever it is. What a folder holds
    /// matters only to a test that goes on to list it.
    fn resource(&mut self, name: &str) -> Option<u64> {
        let mut copies = Vec::new();
        for &place in &self.project {
            let entry = &self.entries[place];
            let path = entry.root.path().join(name.trim_start_matches('/'));
            let copy = match entry.root.digest() {
                Some(_) => entry.resources.get(name.trim_end_matches('/')).copied(),
                None if path.is_dir() => Some(1),
                None => Some(self.files.digest(&path, Aspect::Contents)?),
            };
            let libraries = self.entries[..place].iter().filter(|it| it.is_library);
            copies.extend(
                copy.filter(|&it| it != ABSENT)
                    .map(|it| (libraries.count(), it)),
            );
        }
        Some(if copies.is_empty() {
            ABSENT
        } else {
            digest(copies)
        })
    }
}

impl Entry {
    fn new(root: Arc<Root>) -> Self {
        let is_jar = root.digest().is_some();
        // A class that stays initialized would hide from later tests what its initializer used.
        let is_built_again =
            is_jar && !is_release(root.path()) && !root.class_names().any(is_kept_name);
        let resources = is_built_again
            .then(|| checksums(root.path()).ok())
            .flatten();
        Self {
            is_library: is_jar && resources.is_none(),
            resources: resources.unwrap_or_default(),
            root,
        }
    }
}

/// Whether a jar is named after a version, as `guava-33.4.0-jre.jar` is, and is no build's output.
fn is_release(jar: &Path) -> bool {
    let name = jar.file_name().unwrap_or_default().to_string_lossy();
    let mut words = name.split('-').skip(1);
    words.any(|it| it.starts_with(|it: char| it.is_ascii_digit()))
        && !name.contains("SNAPSHOT")
        && !jar.with_file_name("").ends_with("target")
}

/// The entries for other releases of Java count under the name that they stand in for.
fn checksums(jar: &Path) -> io::Result<FxHashMap<String, u64>> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let jar = ZipArchive::from_file(File::open(jar)?, &mut buffer).map_err(io::Error::other)?;
    let (mut records, mut checksums) = (jar.entries(&mut buffer), FxHashMap::default());
    while let Some(record) = records.next_entry().map_err(io::Error::other)? {
        let path = record.file_path();
        let path = String::from_utf8_lossy(path.as_ref());
        let versioned = path.strip_prefix("META-INF/versions/");
        let stands_for = versioned.and_then(|it| Some(it.split_once('/')?.1));
        for name in stands_for.into_iter().chain([&*path]) {
            let name = name.trim_end_matches('/').to_owned();
            let sum: &mut u64 = checksums.entry(name).or_default();
            *sum = sum.wrapping_add(digest((&path, record.crc32())));
        }
    }
    Ok(checksums)
}
