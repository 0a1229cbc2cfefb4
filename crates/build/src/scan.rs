//! Finds the test classes in folders and jars, and checks that the JVM can load them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use furrow_bytecode::{ClassError, ClassFile, Root, access};
use furrow_protocol::{Provider, TestClass, TestFilter};

use crate::jdk::{Jdk, OLDEST_SUPPORTED};
use crate::selection::{Pattern, any_of, binary_name};
use crate::{Error, Options, Result, Selection};

/// A class file's major version, less this, is the Java release that it needs.
const MAJOR_VERSION_OFFSET: u32 = 44;

/// The classes in the places that are scanned for tests.
pub(crate) struct Scan<'a> {
    roots: Vec<Root>,
    jdk: &'a Jdk,
}

/// What selection needs to know of a class.
struct Shape {
    /// The class whose instance this one needs.
    outer: Option<String>,
    is_runnable: bool,
    /// It may run the tests of other classes.
    may_be_suite: bool,
}

impl<'a> Scan<'a> {
    pub fn open(paths: &[PathBuf], jdk: &'a Jdk) -> Result<Self> {
        let roots = paths.iter().map(|path| Ok(Root::open(path, jdk.version)?));
        Ok(Self {
            roots: roots.collect::<Result<_>>()?,
            jdk,
        })
    }

    pub fn has_match(&self, selection: &Selection) -> bool {
        self.roots
            .iter()
            .flat_map(loadable_names)
            .any(|class| selection.admits(class))
    }

    /// Whether any class refers to a name that holds one of these.
    pub fn mentions(&self, names: &[&str]) -> Result<bool> {
        for root in &self.roots {
            for class in loadable_names(root) {
                let bytes = root.read(class)?;
                if names.iter().any(|name| holds(&bytes, name)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn refuse_testng(&self, options: &Options) -> Result<()> {
        if self.mentions(&["org/testng/annotations/"])? {
            options.refuse(
                "testng",
                "there are TestNG tests, which furrow would leave out",
            )?;
        }
        Ok(())
    }

    /// The classes to run, by name, such that no test runs twice.
    pub fn select(&self, selection: &Selection, provider: Provider) -> Result<Vec<TestClass>> {
        let names = self.roots.iter().flat_map(loadable_names);
        // Each class that runs, and the selected ones that run as a part of it.
        let mut families: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        let mut suites = HashSet::new();
        for class in names.filter(|class| selection.admits(class)) {
            let mut host = class.to_owned();
            let mut shape = self.shape(class)?;
            let mut is_runnable = shape.is_runnable;
            // A nested class's name is longer than its outer class's, which rules out a cycle.
            while let Some(outer) = shape.outer.take().filter(|outer| outer.len() < host.len())
                && self.root_of(&outer).is_some()
                && (provider == Provider::Platform || selection.admits(&outer))
            {
                shape = self.shape(&outer)?;
                is_runnable &= shape.is_runnable;
                host = outer;
            }
            if is_runnable {
                if shape.may_be_suite {
                    suites.insert(host.clone());
                }
                families.entry(host).or_default().push(class);
            }
        }
        let classes = families.into_iter().map(|(host, mut members)| {
            members.sort_unstable();
            members.dedup();
            TestClass {
                name: binary_name(&host),
                include: inclusions(selection, &host, &members),
                exclude: exclusions(selection, &members, suites.contains(&host)),
                ..TestClass::default()
            }
        });
        Ok(classes.collect())
    }

    fn root_of(&self, class: &str) -> Option<&Root> {
        self.roots.iter().find(|root| root.contains(class))
    }

    fn shape(&self, class: &str) -> Result<Shape> {
        let root = self.root_of(class).expect("the name came from a root");
        let bytes = root.read(class)?;
        if let Some(problem) = too_new(class, root, &bytes, self.jdk) {
            return Err(Error::ClassTooNew(problem));
        }
        let invalid = |cause: ClassError| Error::BadClass {
            class: class.to_owned(),
            root: root.path().to_owned(),
            cause,
        };
        let file = ClassFile::parse(&bytes).map_err(invalid)?;
        if file.name != class {
            return Err(Error::MisplacedClass {
                file: class.to_owned(),
                class: binary_name(file.name),
                root: root.path().to_owned(),
            });
        }
        let is_local = file
            .attributes
            .iter()
            .any(|attribute| attribute.name == "EnclosingMethod");
        let declarer = file.declared_in().map_err(invalid)?;
        Ok(Shape {
            outer: declarer
                .filter(|(_, flags)| flags & access::STATIC == 0)
                .map(|(outer, _)| outer.to_owned()),
            is_runnable: !is_local
                && !file.is(access::ABSTRACT | access::INTERFACE | access::SYNTHETIC),
            may_be_suite: holds(&bytes, "Suite"),
        })
    }
}

/// Empty if the whole of `host` is selected.
fn inclusions(selection: &Selection, host: &str, members: &[&str]) -> Vec<TestFilter> {
    let takes_all_of = |class: &&str| {
        selection.includes.is_empty()
            || selection
                .includes
                .iter()
                .any(|pattern| pattern.method.is_none() && pattern.matches(class))
    };
    if members.contains(&host) && takes_all_of(&host) {
        return Vec::new();
    }
    let whole = any_of(members.iter().copied().filter(takes_all_of));
    let with_nested = (!whole.is_empty()).then(|| TestFilter {
        class: format!(r"(?:{whole})(?:\$.*)?"),
        method: ".*".to_owned(),
    });
    let by_method = selection.includes.iter().filter(|pattern| {
        pattern.method.is_some() && members.iter().any(|class| pattern.matches(class))
    });
    by_method
        .map(|pattern| filter(pattern, members))
        .chain(with_nested)
        .collect()
}

fn exclusions(selection: &Selection, members: &[&str], may_be_suite: bool) -> Vec<TestFilter> {
    // Once `-Dtest` names a method, Surefire holds every test against every pattern.
    let all_apply = selection.is_specific && selection.names_methods();
    let applies = |pattern: &&Pattern| match pattern.method {
        Some(_) => may_be_suite || all_apply || members.iter().any(|class| pattern.matches(class)),
        None => all_apply,
    };
    selection
        .excludes
        .iter()
        .filter(applies)
        .map(|pattern| filter(pattern, members))
        .collect()
}

fn filter(pattern: &Pattern, members: &[&str]) -> TestFilter {
    TestFilter {
        class: pattern.class_regex(members),
        method: pattern.method.as_deref().unwrap_or(".*").to_owned(),
    }
}

/// Opens each jar once, since the JVM would pass over a corrupt one in silence.
#[derive(Default)]
pub(crate) struct JarChecker {
    sound: HashSet<PathBuf>,
}

impl JarChecker {
    pub fn check(&mut self, class_path: &[PathBuf]) -> Result<()> {
        for path in class_path {
            let is_jar = path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("jar"));
            if is_jar && !self.sound.contains(path) {
                Root::open(path, OLDEST_SUPPORTED)?;
                self.sound.insert(path.clone());
            }
        }
        Ok(())
    }
}

/// Fails on a jar that is there and cannot be read.
pub fn check_jars(class_path: &[PathBuf]) -> Result<()> {
    JarChecker::default().check(class_path)
}

/// Checks the project's own classes. A library may hold newer ones that it never loads.
pub(crate) fn check_class_versions(folder: &Path, jdk: &Jdk, options: &Options) -> Result<()> {
    let root = Root::open(folder, jdk.version)?;
    for class in loadable_names(&root) {
        if let Some(problem) = too_new(class, &root, &root.read(class)?, jdk) {
            return options.refuse("classVersion", problem);
        }
    }
    Ok(())
}

/// The newest Java release that a class in these jars was compiled for.
pub(crate) fn newest_release(jars: &[PathBuf]) -> Result<u32> {
    let mut newest = OLDEST_SUPPORTED;
    for jar in jars {
        let root = Root::open(jar, OLDEST_SUPPORTED)?;
        for class in loadable_names(&root) {
            newest = newest.max(release_of(&root.read(class)?).unwrap_or(newest));
        }
    }
    Ok(newest)
}

/// Reads only the header, since the rest of a class from the future may not parse.
fn release_of(bytes: &[u8]) -> Option<u32> {
    let [0xca, 0xfe, 0xba, 0xbe, _, _, high, low, ..] = *bytes else {
        return None;
    };
    Some(u32::from(u16::from_be_bytes([high, low])).saturating_sub(MAJOR_VERSION_OFFSET))
}

fn too_new(class: &str, root: &Root, bytes: &[u8], jdk: &Jdk) -> Option<String> {
    let release = release_of(bytes)?;
    (release > jdk.version).then(|| {
        format!(
            "{} in {} was compiled for Java {release}, which is newer than the JDK for tests ({} is Java {}); \
             name a newer one with --java-home",
            binary_name(class),
            root.path().display(),
            jdk.java.display(),
            jdk.version,
        )
    })
}

/// Leaves out descriptors of modules and packages, and classes for other Java releases.
fn loadable_names(root: &Root) -> impl Iterator<Item = &str> {
    root.class_names()
        .filter(|name| !name.ends_with("-info") && !name.starts_with("META-INF/"))
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}
