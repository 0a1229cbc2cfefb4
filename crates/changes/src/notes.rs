//! Keeps what a test class found outside the JVM, apart from what it put there itself.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::inputs::{Aspect, Fact};
use crate::{ABSENT, World};

/// What is there changes by itself, and is no part of a project.
const SYSTEM_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];
/// This one holds plain files, and some people build in it.
const MEMORY_FOLDER: &str = "/dev/shm";
/// No class path can hold a class of these.
const CLOSED_PACKAGES: [&str; 3] = ["java/", "jdk/", "sun/"];
/// Stands for contents that differ from run to run, and so matches no digest.
const UNREPEATABLE: u64 = u64::MAX;

/// Something that a JVM is about to do, or that it has done if it says so.
#[derive(Clone, Debug)]
pub enum Sight {
    /// Asks whether a path is there, or deletes it.
    Checks(PathBuf),
    Measures(PathBuf),
    /// Reads a file, or lists a folder.
    Reads(PathBuf),
    /// Writes a file from its start.
    Replaces(PathBuf),
    /// Writes to a file, and keeps what was in it.
    Extends(PathBuf),
    /// Renames a file or a folder.
    Moves(PathBuf),
    /// Has made a file or a folder with a random name.
    MadeTemporary(PathBuf),
    /// Makes a file or a folder, unless one is there.
    Creates(PathBuf),
    Resource(String),
    Variable(String),
    AllVariables,
    /// Has looked in vain for the class of this binary name.
    MissingClass(String),
    /// Reads like "starts a process".
    Unobservable(String),
}

impl Sight {
    /// The kinds are numbered as `Observation` in `jvm/reset` numbers them.
    pub fn new(kind: u8, subject: String) -> Self {
        match kind {
            0 => Self::Checks(subject.into()),
            1 => Self::Measures(subject.into()),
            2 => Self::Reads(subject.into()),
            3 => Self::Replaces(subject.into()),
            4 => Self::Extends(subject.into()),
            5 => Self::Moves(subject.into()),
            6 => Self::MadeTemporary(subject.into()),
            7 => Self::Creates(subject.into()),
            8 => Self::Resource(subject),
            9 => Self::Variable(subject),
            10 => Self::AllVariables,
            11 => Self::MissingClass(subject),
            _ => Self::Unobservable(subject),
        }
    }
}

#[derive(Default)]
pub struct Notes {
    /// Each with the digest that it had when it was first asked for.
    pub facts: BTreeMap<Fact, u64>,
    pub variables: BTreeSet<String>,
    pub lists_variables: bool,
    pub doubt: Option<String>,
    /// Whatever is at or under these is the class's own doing.
    own: FxHashSet<PathBuf>,
    extended: FxHashSet<PathBuf>,
}

impl Notes {
    pub fn take(&mut self, sight: Sight, world: &mut World) {
        if let Sight::Replaces(path) | Sight::Extends(path) | Sight::Creates(path) = &sight {
            self.look(path.with_file_name(""), Aspect::Kind, world);
        }
        match sight {
            Sight::Checks(path) | Sight::Creates(path) => self.look(path, Aspect::Kind, world),
            Sight::Measures(path) => self.look(path, Aspect::Size, world),
            Sight::Reads(path) => self.look(path, Aspect::Contents, world),
            Sight::Replaces(path) => match path.metadata() {
                Ok(it) if it.is_dir() || it.permissions().readonly() => {
                    self.look(path, Aspect::Kind, world)
                }
                _ => self.claim(path),
            },
            Sight::Extends(path) => drop(self.extended.insert(path)),
            Sight::Moves(path) => {
                self.look(path.clone(), Aspect::Contents, world);
                // Its files would be read under names that they do not have in the next run.
                if path.is_dir() && !self.owns(&path) {
                    self.doubt("moves a folder".to_owned());
                }
            }
            Sight::MadeTemporary(path) => {
                self.forget(&path);
                self.claim(path);
            }
            Sight::Resource(name) => self.ask(Fact::Resource(name), world),
            Sight::Variable(name) => drop(self.variables.insert(name)),
            Sight::AllVariables => self.lists_variables = true,
            Sight::MissingClass(name) => {
                let name = name.replace('.', "/");
                if !CLOSED_PACKAGES.iter().any(|it| name.starts_with(it)) {
                    self.ask(Fact::Class(name), world);
                }
            }
            Sight::Unobservable(reason) => self.doubt(reason),
        }
    }

    pub fn doubt(&mut self, reason: String) {
        self.doubt.get_or_insert(reason);
    }

    pub fn ask(&mut self, fact: Fact, world: &mut World) {
        if let Entry::Vacant(new) = self.facts.entry(fact) {
            match world.digest(new.key()) {
                Some(digest) => drop(new.insert(digest)),
                None => self.doubt("reads from a pipe or a device".to_owned()),
            }
        }
    }

    /// Makes each resource that has changed since it was noted match nothing.
    pub fn recheck_resources(&mut self, world: &mut World) {
        for (fact, was) in &mut self.facts {
            if matches!(fact, Fact::Resource(_)) && world.digest(fact) != Some(*was) {
                *was = UNREPEATABLE;
            }
        }
    }

    /// Adds what was noted before. What has been seen in two states matches nothing.
    pub fn absorb(&mut self, earlier: &Self) {
        for (fact, &was) in &earlier.facts {
            let seen = self.facts.entry(fact.clone()).or_insert(was);
            if *seen != was {
                *seen = UNREPEATABLE;
            }
        }
        self.variables.extend(earlier.variables.clone());
        self.lists_variables |= earlier.lists_variables;
        self.doubt = self.doubt.take().or(earlier.doubt.clone());
    }

    fn look(&mut self, path: PathBuf, aspect: Aspect, world: &mut World) {
        let mut path = PathBuf::from_iter(path.components());
        if self.owns(&path) {
            // A link of its own may lead to a file that is not.
            match path.canonicalize() {
                Ok(real) if !self.owns(&real) => path = real,
                _ => return,
            }
        }
        let is_system = SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
        if is_system && !path.starts_with(MEMORY_FOLDER) || world.is_library(&path) {
            return;
        }
        let kind = self.facts.get(&Fact::File(path.clone(), Aspect::Kind));
        let is_there = || path.symlink_metadata().is_ok();
        // It has made the file, or deleted it, since it first looked.
        if kind.is_some_and(|&it| (it != ABSENT) != is_there()) {
            self.claim(path.clone());
            return self.look(path, aspect, world);
        }
        if !self.extended.contains(&path) {
            self.ask(Fact::File(path, aspect), world);
        } else if aspect != Aspect::Kind {
            let fact = self.facts.entry(Fact::File(path, aspect));
            fact.or_insert(UNREPEATABLE);
        }
    }

    fn owns(&self, path: &Path) -> bool {
        let climbs = || path.components().any(|it| it == Component::ParentDir);
        self.own.contains(path) || path.ancestors().any(|it| self.own.contains(it)) && !climbs()
    }

    fn claim(&mut self, path: PathBuf) {
        let folder = path.with_file_name("").canonicalize();
        let real = folder.ok().zip(path.file_name());
        self.own.extend(real.map(|(it, name)| it.join(name)));
        self.own.insert(path);
    }

    fn forget(&mut self, path: &Path) {
        for aspect in [Aspect::Kind, Aspect::Size] {
            self.facts.remove(&Fact::File(path.to_owned(), aspect));
        }
    }
}
