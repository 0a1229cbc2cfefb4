//! Finds the classes that a constraint names, selected or not.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use furrow_build::Selection;
use furrow_bytecode::{ClassFile, Root, access};
use furrow_protocol::Suite;
use walkdir::{DirEntry, WalkDir};

const SOURCE_EXTENSIONS: [&str; 4] = ["java", "kt", "groovy", "scala"];
/// Class files that do not fit together can extend each other in a circle.
const MAX_LINEAGE: usize = 100;

/// A name or a pattern, as the user wrote it.
#[derive(Clone)]
pub struct Name {
    pub text: String,
    selection: Selection,
}

impl Name {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Self {
            text: text.to_owned(),
            selection: text.parse().map_err(|it| format!("{it}"))?,
        })
    }

    /// Takes a binary or an internal name.
    pub fn matches(&self, class: &str) -> bool {
        self.selection.admits(&class.replace('.', "/"))
    }
}

/// What a suite could run. Nothing is opened until it is needed.
pub struct Classes {
    folders: Roots,
    jars: Roots,
}

struct Roots {
    paths: Vec<PathBuf>,
    java_version: u32,
    opened: OnceCell<Vec<Root>>,
}

impl Classes {
    pub fn of(suite: &Suite) -> Self {
        let launch = &suite.launch;
        let entries = launch.module_path.iter().chain(&launch.class_path);
        let (folders, jars) =
            (entries.map(|it| launch.working_dir.join(it))).partition(|it| it.is_dir());
        let roots = |paths| Roots {
            paths,
            java_version: launch.java_version,
            opened: OnceCell::new(),
        };
        Self {
            folders: roots(folders),
            jars: roots(jars),
        }
    }

    /// The binary names of the test classes that match. Jars are mostly libraries, so they count
    /// only if no folder has a match.
    pub fn find(&self, name: &Name) -> BTreeSet<String> {
        let in_folders = self.folders.find(name);
        match in_folders.is_empty() {
            true => self.jars.find(name),
            false => in_folders,
        }
    }

    /// The internal names of a class and its superclasses.
    pub fn lineage(&self, class: &str) -> impl Iterator<Item = String> {
        let parent = |class: &String| {
            if class.starts_with("java/") {
                return None;
            }
            let mut roots = [&self.folders, &self.jars]
                .into_iter()
                .flat_map(Roots::opened);
            let bytes = roots.find(|it| it.contains(class))?.read(class).ok()?;
            Some(ClassFile::parse(&bytes).ok()?.superclass?.to_owned())
        };
        std::iter::successors(Some(class.replace('.', "/")), parent).take(MAX_LINEAGE)
    }

    fn is_base_of_a_test(&self, name: &Name) -> bool {
        let tests = self
            .folders
            .find(&Name::parse("*").expect("it is a pattern"));
        (tests.iter()).any(|test| self.lineage(test).any(|it| name.matches(&it)))
    }
}

impl Roots {
    fn opened(&self) -> &[Root] {
        // The build has reported any entry that cannot be read and matters.
        let open = |path: &PathBuf| Root::open(path, self.java_version).ok();
        (self.opened).get_or_init(|| self.paths.iter().filter_map(open).collect())
    }

    fn find(&self, name: &Name) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for root in self.opened() {
            let is_main = root.path().ends_with("target/classes") || root.path().is_file();
            let classes = root.class_names().filter(|it| may_be_test(it, is_main));
            for class in classes.filter(|it| name.matches(it)) {
                let bytes = root.read(class).unwrap_or_default();
                if ClassFile::parse(&bytes).is_ok_and(|it| may_hold_tests(&it)) {
                    found.insert(class.replace('/', "."));
                }
            }
        }
        found
    }
}

fn may_hold_tests(file: &ClassFile) -> bool {
    let may_inherit =
        (file.superclass.iter().chain(&file.interfaces)).any(|it| !it.starts_with("java/"));
    let uses_junit = file.pool.type_names().any(|it| it.contains("junit/"));
    !file.is(access::ABSTRACT) && (may_be_test(file.name, true) || uses_junit || may_inherit)
}

/// Refuses a name that matches nothing. A module that is not built shows its classes only as
/// source files under `dir`.
pub fn check_names(mut names: Vec<Name>, suites: &[Suite], dir: &Path) -> Result<(), String> {
    let selected = || suites.iter().flat_map(|it| &it.classes);
    names.retain(|name| !selected().any(|it| name.matches(&it.name)));
    for classes in suites.iter().map(Classes::of) {
        names.retain(|name| classes.find(name).is_empty() && !classes.is_base_of_a_test(name));
    }

    let mut sources = source_files(dir);
    while !names.is_empty()
        && let Some(path) = sources.next()
    {
        // Where its package begins is unknown.
        let tails = || (path.match_indices('/')).map(|(at, _)| &path[at + 1..]);
        names.retain(|name| !tails().any(|it| name.matches(it)));
    }
    match Vec::from_iter(names.into_iter().map(|it| it.text)).join(", ") {
        unmatched if unmatched.is_empty() => Ok(()),
        unmatched => Err(format!(
            "no test class of the project matches {unmatched}; if that is as it should be, give the constraint `optional = true`"
        )),
    }
}

/// A module may ship tests for others to run, but `Server` is a slip for `ServerTest`.
fn may_be_test(path: &str, is_main: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    !is_main || name.contains("Test") || name.ends_with("IT")
}

/// Their paths, without the extension.
fn source_files(dir: &Path) -> impl Iterator<Item = String> {
    let may_hold_tests = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
    };
    let entries = WalkDir::new(dir).into_iter().filter_entry(may_hold_tests);
    entries.flatten().filter_map(|entry| {
        let (path, extension) = entry.path().to_str()?.rsplit_once('.')?;
        let is_wanted = SOURCE_EXTENSIONS.contains(&extension)
            && may_be_test(path, path.contains("/src/main/"));
        is_wanted.then(|| path.to_owned())
    })
}
