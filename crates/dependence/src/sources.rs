//! Which entries of a class path are the project, its tests and its libraries.

use std::mem::take;
use std::path::{Path, PathBuf};

use furrow_bytecode::Root;
use furrow_protocol::Launch;
use rustc_hash::FxHashSet;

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

impl Sources {
    /// Folders are the project, and so are the jars of sibling modules, which Maven leaves in a
    /// `target` folder. Other jars are libraries. A launch does not say where its tests are, so
    /// only Maven's `test-classes` count as tests until [`Self::with_tests`] says more.
    pub fn of_launch(launch: &Launch) -> Self {
        let mut sources = Self {
            java_home: home_of(&launch.java),
            java_version: launch.java_version,
            ..Self::default()
        };
        for entry in launch.module_path.iter().chain(&launch.class_path) {
            let list = match entry.is_dir() {
                true if is_mavens_test_folder(entry) => &mut sources.tests,
                true => &mut sources.classes,
                false if entry.with_file_name("").ends_with("target") => &mut sources.classes,
                false => &mut sources.libraries,
            };
            list.push(entry.clone());
        }
        sources.libraries.extend_from_slice(&launch.provider_path);
        sources
    }

    /// Counts as tests each folder or jar that holds one of these classes, by binary name. If
    /// nothing else is then the project, the jars that share a package with those classes are.
    pub fn with_tests<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(names.into_iter().map(|it| it.replace('.', "/")));
        let version = self.java_version;
        let open = |path: &PathBuf| Root::open(path, version).ok();
        let mut unfound = names.clone();
        let mut holds_tests = |path: &PathBuf| {
            let before = unfound.len();
            if let Some(root) = (before > 0).then(|| open(path)).flatten() {
                unfound.retain(|name| !root.contains(name));
            }
            unfound.len() < before
        };
        let mut tests = take(&mut self.tests);
        for path in &tests {
            holds_tests(path);
        }
        tests.extend(self.classes.extract_if(.., |it| holds_tests(it)));
        tests.extend(self.libraries.extract_if(.., |it| holds_tests(it)));
        self.tests = tests;

        if self.classes.is_empty() {
            self.adopt_tested_jars(names.iter().map(String::as_str));
        }
        self
    }

    /// Moves the project out of `libraries`, which holds a class path less the known tests. It is
    /// the folders; or else the jars that share a package with the tests; or, with no tests, all.
    pub fn find_project(mut self) -> Self {
        let has_tests = !self.tests.is_empty();
        for folder in self.libraries.extract_if(.., |it| it.is_dir()) {
            match !has_tests && is_mavens_test_folder(&folder) {
                true => self.tests.push(folder),
                false => self.classes.push(folder),
            }
        }
        if self.classes.is_empty() && self.tests.is_empty() {
            self.classes = take(&mut self.libraries);
        } else if self.classes.is_empty() {
            let roots = self.tests.iter();
            let roots = Vec::from_iter(roots.flat_map(|it| Root::open(it, self.java_version)));
            self.adopt_tested_jars(roots.iter().flat_map(Root::class_names));
        }
        self
    }

    /// Takes internal names.
    fn adopt_tested_jars<'a>(&mut self, tests: impl Iterator<Item = &'a str>) {
        let packages = FxHashSet::from_iter(tests.filter(|it| is_type(it)).map(package_of));
        let is_tested = |root: Root| {
            let mut classes = root.class_names().filter(|it| is_type(it));
            classes.any(|it| packages.contains(package_of(it)))
        };
        let is_own = |jar: &mut PathBuf| Root::open(jar, self.java_version).is_ok_and(is_tested);
        self.classes.extend(self.libraries.extract_if(.., is_own));
    }

    /// Takes the JDK of this `java` executable.
    pub fn with_java(mut self, java: &Path, version: u32) -> Self {
        (self.java_home, self.java_version) = (home_of(java), version);
        self
    }
}

/// Whether a class file holds a class that can be loaded by this name.
pub(crate) fn is_type(name: &str) -> bool {
    !name.ends_with("-info") && !name.starts_with("META-INF/")
}

fn is_mavens_test_folder(folder: &Path) -> bool {
    folder.ends_with("test-classes")
}

fn package_of(class: &str) -> &str {
    class.rsplit_once('/').map_or("", |(package, _)| package)
}

fn home_of(java: &Path) -> Option<PathBuf> {
    Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned())
}
