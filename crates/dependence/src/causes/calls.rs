//! A rough call graph of the project, in which each call has a cost.
//!
//! A cost says how unlikely something is, in tenths of a natural logarithm, so that the costs along
//! a path add up where chances would multiply.

use std::ops::Range;

use furrow_bytecode::opcode::*;
use furrow_bytecode::{ClassError, ClassFile, Constant, HandleKind, Member, MemberRef, access};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Project;
use crate::hierarchy::{ancestry, extends_library};

pub type Cost = u16;
pub type Identify = fn(&str, &str, &str) -> u32;

const CALL: Cost = 1;
/// For each branch that could jump over a call, up to `MOST_BRANCHES`.
const BRANCH: Cost = 3;
const MOST_BRANCHES: Cost = 3;
/// Times the logarithm of the number of methods that a virtual call could reach.
const CHOICE: f32 = 2.0;
/// From a constructor to a method of its class that libraries may call, such as `toString`.
const CALLBACK: Cost = 40;
const INITIALIZER: Cost = 5;
/// From a class literal to the methods of that class.
const REFLECTION: Cost = 25;

const CALLED_BY_LIBRARIES: [&str; 9] = [
    "equals",
    "hashCode",
    "toString",
    "compareTo",
    "clone",
    "readObject",
    "writeObject",
    "readResolve",
    "writeReplace",
];

#[derive(Default)]
pub struct Calls {
    /// Numbered as in the project.
    pub classes: Vec<Class>,
    pub methods: Vec<Method>,
    /// The methods that each kind of virtual call can reach.
    pub choices: Vec<Vec<usize>>,
}

pub struct Class {
    /// The binary name.
    pub name: String,
    pub is_test: bool,
    pub is_abstract: bool,
    pub is_interface: bool,
    /// The top-level class that it is in, or itself.
    pub outer: usize,
    /// Itself, its superclasses and then its interfaces, as far as they are in the project.
    pub ancestry: Vec<usize>,
    pub methods: Range<usize>,
}

pub struct Method {
    pub id: u32,
    pub class: usize,
    pub name: String,
    pub role: Role,
    /// In instructions.
    pub size: usize,
    pub lines: Range<u32>,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Test,
    /// It runs before or after each test of its class, if there are any.
    Fixture,
    Constructor,
    Plain,
}

pub struct Call {
    pub target: Target,
    /// Zero if it is not known.
    pub line: u32,
    pub cost: Cost,
    /// The part of the cost that is for branches.
    pub doubt: Cost,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Method(usize),
    Choice(usize),
}

impl Calls {
    /// A method whose code cannot be read calls nothing.
    pub fn new(project: &Project, identify: Identify) -> Self {
        let files = Vec::from_iter(project.classes.iter().map(|it| it.parse()));
        let mut linker = Linker {
            project,
            files: &files,
            heirs: vec![Vec::new(); files.len()],
            declared: FxHashMap::default(),
            linked: FxHashMap::default(),
            calls: Self::default(),
        };
        (0..files.len()).for_each(|class| linker.declare(class, identify));
        if project.classes.iter().all(|it| it.is_test) {
            linker.calls.tell_tests_apart();
        }
        (0..files.len()).for_each(|class| linker.link_class(class));
        linker.calls
    }

    /// For tests that share a folder with the code under test.
    fn tell_tests_apart(&mut self) {
        let has_tests = |&it: &usize| {
            self.methods_of(it)
                .any(|it| self.methods[it].role == Role::Test)
        };
        let tests = (0..self.classes.len()).filter(has_tests);
        let tests = tests.flat_map(|it| &self.classes[it].ancestry);
        let tests = FxHashSet::from_iter(tests.map(|&it| self.classes[it].outer));
        for class in &mut self.classes {
            class.is_test = tests.contains(&class.outer);
        }
    }

    /// Takes a binary name.
    pub fn class(&self, name: &str) -> Option<usize> {
        // The classes are sorted by their internal names.
        let internal = |it: u8| if it == b'.' { b'/' } else { it };
        let order = |it: &Class| (it.name.bytes().map(internal)).cmp(name.bytes().map(internal));
        self.classes.binary_search_by(order).ok()
    }

    /// Those that it declares and those of its ancestors, the nearest first.
    pub fn methods_of(&self, class: usize) -> impl Iterator<Item = usize> {
        let ancestry = self.classes[class].ancestry.iter();
        ancestry.flat_map(|&it| self.classes[it].methods.clone())
    }

    pub fn class_of(&self, method: usize) -> &Class {
        &self.classes[self.methods[method].class]
    }
}

/// A class, a name and a descriptor.
type Callee<'a> = (usize, &'a str, &'a str);

struct Linker<'a> {
    project: &'a Project,
    files: &'a [ClassFile<'a>],
    /// For each class, those that have it in their ancestry.
    heirs: Vec<Vec<usize>>,
    declared: FxHashMap<Callee<'a>, usize>,
    /// Virtual calls.
    linked: FxHashMap<Callee<'a>, Option<(Target, Cost)>>,
    calls: Calls,
}

impl<'a> Linker<'a> {
    fn declare(&mut self, class: usize, identify: Identify) {
        let (file, methods) = (&self.files[class], &mut self.calls.methods);
        let first = methods.len();
        for method in file.methods.iter().filter(|it| !it.is(access::ABSTRACT)) {
            (self.declared).insert((class, method.name, method.descriptor), methods.len());
            methods.push(Method {
                id: identify(file.name, method.name, method.descriptor),
                class,
                name: method.name.to_owned(),
                role: role(file, method, self.project.classes[class].is_test),
                size: 0,
                lines: 0..0,
                calls: Vec::new(),
            });
        }
        let methods = first..methods.len();
        let ancestry = ancestry(class, self.project, self.files);
        ancestry.iter().for_each(|&it| self.heirs[it].push(class));
        let mut enclosing = file.name.match_indices('$').map(|it| &file.name[..it.0]);
        let outer = enclosing.find_map(|it| self.project.index_of(it));
        self.calls.classes.push(Class {
            name: self.project.classes[class].binary_name(),
            is_test: self.project.classes[class].is_test,
            is_abstract: file.is(access::ABSTRACT),
            is_interface: file.is(access::INTERFACE),
            outer: outer.unwrap_or(class),
            ancestry,
            methods,
        });
    }

    fn link_class(&mut self, class: usize) {
        let file = &self.files[class];
        let bootstraps = file.bootstraps().unwrap_or_default();
        let handles = Vec::from_iter(bootstraps.iter().map(|bootstrap| {
            let arguments = bootstrap.arguments.iter();
            Vec::from_iter(arguments.filter_map(|&it| match file.pool.constant(it) {
                Ok(Constant::Handle(handle)) => Some(handle),
                _ => None,
            }))
        }));
        let members = file.methods.iter().filter(|it| !it.is(access::ABSTRACT));
        let members = Vec::from_iter(self.calls.classes[class].methods.clone().zip(members));
        let Class {
            is_test, ancestry, ..
        } = &self.calls.classes[class];
        let extends_library = !is_test && extends_library(ancestry, self.project, self.files);
        let callbacks = Vec::from_iter(members.iter().filter(|(_, it)| {
            let is_open = !it.is(access::PRIVATE | access::STATIC) && it.name != "<init>";
            extends_library && is_open || CALLED_BY_LIBRARIES.contains(&it.name)
        }));
        for &(number, member) in &members {
            let _ = self.link_method(number, member, &handles);
            if member.name == "<init>" {
                let callbacks = callbacks.iter().map(|it| Call {
                    target: Target::Method(it.0),
                    line: 0,
                    cost: CALLBACK,
                    doubt: 0,
                });
                self.calls.methods[number].calls.extend(callbacks);
            }
        }
    }

    fn link_method(
        &mut self,
        number: usize,
        member: &Member<'a>,
        handles: &[Vec<furrow_bytecode::Handle<'a>>],
    ) -> Result<(), ClassError> {
        let class = self.calls.methods[number].class;
        let file = &self.files[class];
        let Some(code) = file.code(member)? else {
            return Ok(());
        };
        let lines = code.lines()?;
        let (mut calls, mut targets) = (Vec::new(), Vec::new());
        // Where the forward jumps that have been passed land.
        let mut landings = std::collections::BTreeSet::new();
        for instruction in &code.instructions {
            while landings.first().is_some_and(|&it| it <= instruction.offset) {
                landings.pop_first();
            }
            let constant = instruction.constant();
            match instruction.opcode() {
                INVOKEVIRTUAL | INVOKEINTERFACE => {
                    targets.extend(self.choice(file.pool.member(constant)?));
                }
                INVOKESTATIC | INVOKESPECIAL => {
                    let member = file.pool.member(constant)?;
                    targets.extend(self.exact(member));
                    targets.extend(self.initializer(class, member.owner));
                }
                GETSTATIC => {
                    targets.extend(self.initializer(class, file.pool.member(constant)?.owner));
                }
                INVOKEDYNAMIC | LDC | LDC_W => match file.pool.constant(constant)? {
                    Constant::Dynamic { bootstrap, .. } => {
                        for handle in handles.get(bootstrap).into_iter().flatten() {
                            targets.extend(match handle.kind {
                                HandleKind::Virtual => self.choice(handle.member),
                                _ => self.exact(handle.member),
                            });
                        }
                    }
                    Constant::Class(name) if self.calls.classes[class].is_test => {
                        let named = self.project.index_of(name).filter(|&it| it != class);
                        let methods = named.map(|it| self.calls.classes[it].methods.clone());
                        let methods = methods.into_iter().flatten();
                        targets.extend(methods.map(|it| (Target::Method(it), REFLECTION)));
                    }
                    _ => {}
                },
                _ => landings.extend(instruction.targets()),
            }
            let row = lines.partition_point(|it| it.0 <= instruction.offset);
            let doubt = BRANCH * landings.len().min(MOST_BRANCHES.into()) as Cost;
            calls.extend(targets.drain(..).map(|(target, cost)| Call {
                target,
                line: lines[..row].last().map_or(0, |it| it.1.into()),
                cost: cost + doubt,
                doubt,
            }));
        }
        let numbers = lines.iter().map(|it| u32::from(it.1));
        let method = &mut self.calls.methods[number];
        method.lines = numbers.clone().min().unwrap_or(0)..numbers.max().map_or(0, |it| it + 1);
        method.size = code.instructions.len();
        method.calls = calls;
        Ok(())
    }

    fn resolve(&self, class: usize, member: MemberRef<'a>) -> Option<usize> {
        let mut ancestry = self.calls.classes[class].ancestry.iter();
        ancestry.find_map(|&it| {
            self.declared
                .get(&(it, member.name, member.descriptor))
                .copied()
        })
    }

    fn exact(&self, member: MemberRef<'a>) -> Option<(Target, Cost)> {
        let method = self.resolve(self.project.index_of(member.owner)?, member)?;
        Some((Target::Method(method), CALL))
    }

    fn initializer(&self, caller: usize, owner: &str) -> Option<(Target, Cost)> {
        let class = self.project.index_of(owner).filter(|&it| it != caller)?;
        let method = self.declared.get(&(class, "<clinit>", "()V"))?;
        Some((Target::Method(*method), INITIALIZER))
    }

    fn choice(&mut self, member: MemberRef<'a>) -> Option<(Target, Cost)> {
        let owner = self.project.index_of(member.owner)?;
        let key = (owner, member.name, member.descriptor);
        if let Some(&known) = self.linked.get(&key) {
            return known;
        }
        let heirs = self.heirs[owner].iter();
        let mut methods = Vec::from_iter(heirs.filter_map(|&it| self.resolve(it, member)));
        methods.sort_unstable();
        methods.dedup();
        let link = match methods[..] {
            [] => None,
            [only] => Some((Target::Method(only), CALL)),
            _ => {
                let cost = CALL + (CHOICE * (methods.len() as f32).ln()) as Cost;
                self.calls.choices.push(methods);
                Some((Target::Choice(self.calls.choices.len() - 1), cost))
            }
        };
        self.linked.insert(key, link);
        link
    }
}

fn role<'a>(file: &ClassFile<'a>, method: &Member<'a>, is_test: bool) -> Role {
    if method.name == "<init>" {
        return Role::Constructor;
    }
    if !is_test {
        return Role::Plain;
    }
    let annotations = file.annotations(method).unwrap_or_default();
    let marked = |word: &str| {
        let mut names = annotations.iter().filter_map(|it| it.rsplit('/').next());
        names.any(|it| it.contains(word))
    };
    let is_junit3 =
        method.name.starts_with("test") && method.descriptor == "()V" && method.is(access::PUBLIC);
    if marked("Before")
        || marked("After")
        || ["setUp", "tearDown", "<clinit>"].contains(&method.name)
    {
        Role::Fixture
    } else if marked("Test") || marked("Theory") || is_junit3 {
        Role::Test
    } else {
        Role::Plain
    }
}
