//! Follows one JVM, and works out what each test class in it has used.
//!
//! A class loads only once, so loading says nothing of later tests. Probes say which methods ran.
//! The classes that those name count too, if the JVM has loaded them, and so on through supertypes.
//! What the JDK or a library may have cached *lasts*: it counts for every later class in the JVM.

use std::collections::BTreeMap;

use furrow_bytecode::{ClassError, ClassFile};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::inputs::{Fact, UsedClass};
use crate::notes::Notes;
use crate::print::{Calls, Print};
use crate::probes::{CAPACITY, add_probes};
use crate::{Inputs, Sight, World};

/// A library that stays initialized keeps the project's objects of these types.
const KEPT_TYPES: [&str; 3] = [
    "org/junit/validator/",
    "org/mockito/configuration/",
    "org/mockito/plugins/",
];

pub struct Observer {
    world: World,
    overlaps: Option<u64>,
    /// The project's classes, by internal name.
    loaded: FxHashMap<String, Loaded>,
    /// The same, each with its first probe, in that order.
    by_probe: Vec<(usize, String)>,
    probes: usize,
    /// Classes of the project that a library names. It has no probes to say when it uses them.
    named_by_libraries: FxHashSet<String>,
    /// Those that a class names which the running test has made, such as a mock's.
    named_by_generated: Vec<String>,
    /// The running test has loaded a class of one of the `KEPT_TYPES`.
    makes_kept_object: bool,
    /// The probes of the tests that did, since any of that code may have gone into the object.
    lasting_hits: Vec<u8>,
    current: Notes,
    lasting: Notes,
}

struct Loaded {
    first_probe: usize,
    print: Print,
    /// It has been reflected on, and what that showed may have been cached.
    is_inspected: bool,
}

/// What the JVM gathered while a test class ran.
#[derive(Default)]
pub struct Trace {
    /// For each probe, whether it was hit.
    pub hits: Vec<u8>,
    /// Classes that were asked for by name, as `Class.getName` spells them.
    pub sought: Vec<String>,
    pub inspected: Vec<String>,
    pub read_line_numbers: bool,
}

impl Observer {
    pub fn new(world: World) -> Self {
        Self {
            world,
            overlaps: None,
            loaded: FxHashMap::default(),
            by_probe: Vec::new(),
            probes: 0,
            named_by_libraries: FxHashSet::default(),
            named_by_generated: Vec::new(),
            makes_kept_object: false,
            lasting_hits: Vec::new(),
            current: Notes::default(),
            lasting: Notes::default(),
        }
    }

    /// For a JVM that was started before its classes came.
    pub fn move_to(&mut self, world: World) {
        (self.world, self.overlaps) = (world, None);
    }

    /// How many probes have been handed out.
    pub fn probes(&self) -> usize {
        self.probes
    }

    /// The application loader was given `offered`, which the reset may have made into `rewritten`.
    /// Gives the class with its probes, if it gets any.
    pub fn load(&mut self, offered: &[u8], rewritten: Option<&[u8]>) -> Option<Vec<u8>> {
        // The JVM refuses such a class, which a test may well expect.
        let Ok(class) = ClassFile::parse(offered) else {
            self.lasting.doubt("loads a damaged class".to_owned());
            return None;
        };
        let source = self.world.has_class(class.name);
        let Some(root) = source.then(|| self.world.source(class.name)).flatten() else {
            let names = class.pool.type_names();
            let names = names.filter(|it| !it.starts_with("java/") && self.world.has_class(it));
            let names = Vec::from_iter(names.map(str::to_owned));
            match !names.is_empty() && self.world.is_in_library(class.name) {
                true => self.named_by_libraries.extend(names),
                false => self.named_by_generated.extend(names),
            }
            return None;
        };
        let built = root.read(class.name).unwrap_or_default();
        let mut supertypes = class.interfaces.iter().chain(&class.superclass);
        self.makes_kept_object |=
            supertypes.any(|name| KEPT_TYPES.iter().any(|it| name.starts_with(it)));
        let mut members = class.fields.iter().chain(&class.methods);
        let probed = match built == offered || members.any(|it| it.name.starts_with("$jacoco")) {
            true => self.probe(&built, rewritten.unwrap_or(offered)),
            false => Err(ClassError::Malformed("it differs from its file")),
        };
        probed.unwrap_or_else(|_| {
            let name = class.name.replace('/', ".");
            let reason = format!("shared a JVM with {name}, which cannot be observed");
            self.lasting.doubt(reason);
            None
        })
    }

    fn probe(&mut self, built: &[u8], bytes: &[u8]) -> Result<Option<Vec<u8>>, ClassError> {
        let class = ClassFile::parse(built)?;
        let print = Print::of(built, &self.world)?;
        // A class that is retransformed keeps its numbers.
        let first_probe = match self.loaded.get(class.name) {
            Some(known) if known.print.file == print.file => known.first_probe,
            Some(_) => return Err(ClassError::Malformed("its file has changed")),
            None if self.probes + class.methods.len() > CAPACITY => {
                return Err(ClassError::TooLarge("the table of probes"));
            }
            None => {
                let first_probe = self.probes;
                self.probes += class.methods.len();
                let loaded = Loaded {
                    first_probe,
                    print,
                    is_inspected: false,
                };
                self.loaded.insert(class.name.to_owned(), loaded);
                self.by_probe.push((first_probe, class.name.to_owned()));
                first_probe
            }
        };
        add_probes(bytes, &class, first_probe)
    }

    /// `lasts` if whoever does it may keep what it finds beyond a reset. Says whether the same sight
    /// would add nothing for any later class.
    pub fn see(&mut self, sight: Sight, lasts: bool) -> bool {
        let is_settled = match &sight {
            Sight::Checks(path) | Sight::Measures(path) | Sight::Reads(path) => {
                self.world.is_library(path)
            }
            Sight::Resource(_) => lasts,
            _ => false,
        };
        if matches!(sight, Sight::MadeTemporary(_)) {
            self.lasting.take(sight.clone(), &mut self.world);
            self.current.take(sight, &mut self.world);
        } else if lasts {
            self.lasting.take(sight, &mut self.world);
        } else {
            self.current.take(sight, &mut self.world);
        }
        is_settled
    }

    /// Ends a test class, and begins the next.
    pub fn finish(&mut self, mut trace: Trace) -> Inputs {
        for (hit, lasting) in trace.hits.iter_mut().zip(&self.lasting_hits) {
            *hit |= lasting;
        }
        if std::mem::take(&mut self.makes_kept_object) {
            self.lasting_hits.clone_from(&trace.hits);
            self.current.absorb(&self.lasting);
            self.lasting.absorb(&self.current);
        }
        let mut roots = std::mem::take(&mut self.named_by_generated);
        roots.extend(self.named_by_libraries.iter().cloned());
        let outsiders = roots.len();
        // A method handle is looked for in supertypes too, where no hook sees it.
        let inspected = Vec::from_iter(trace.inspected.iter().map(|it| internal_name(it)));
        let inspected = self.with_supertypes(inspected.iter());
        for name in Vec::from_iter(inspected.into_iter().cloned()) {
            if let Some(class) = self.loaded.get_mut(&name) {
                class.is_inspected = true;
                roots.push(name);
            }
        }
        for name in trace.sought.iter().map(|it| internal_name(it)) {
            if self.loaded.contains_key(&name) {
                roots.push(name);
            } else if self.world.lacks(&name) {
                self.current.ask(Fact::Class(name), &mut self.world);
            }
        }
        // The JVM reads this for itself, before any hook is in place.
        let module = Fact::Resource("module-info.class".to_owned());
        self.lasting.ask(module, &mut self.world);
        // The JVM does not say when these are read again.
        self.lasting.recheck_resources(&mut self.world);

        let mut notes = std::mem::take(&mut self.current);
        notes.absorb(&self.lasting);
        if let Some(jar) = self.world.replaced_jar() {
            notes.doubt(format!("ran while {} changed", jar.display()));
        }
        if let Some(reason) = notes.doubt {
            return Inputs::doubtful(&reason);
        }
        Inputs {
            doubt: None,
            working_dir: self.world.working_dir.clone(),
            jars: self.world.jars().map(|(_, digest)| digest).collect(),
            overlaps: *self.overlaps.get_or_insert_with(|| self.world.overlaps()),
            classes: self.used_classes(&trace, &roots, &roots[..outsiders]),
            facts: notes.facts.into_iter().collect(),
            variables: notes.variables.into_iter().collect(),
            lists_variables: notes.lists_variables,
        }
    }

    /// `named_outside` are those of `roots` that a class without probes may extend.
    fn used_classes(
        &self,
        trace: &Trace,
        roots: &[String],
        named_outside: &[String],
    ) -> Vec<UsedClass> {
        let hits = |class: &Loaded| {
            let from_first = trace.hits.iter().skip(class.first_probe).map(|&it| it != 0);
            let all = from_first.chain(std::iter::repeat(false));
            all.take(class.print.methods.len())
        };
        let executed = (0..trace.hits.len()).filter(|&it| trace.hits[it] != 0);
        let executed = executed.filter_map(|probe| {
            let after = self.by_probe.partition_point(|it| it.0 <= probe);
            Some(&self.by_probe[after.checked_sub(1)?].1)
        });
        let mut pending = Vec::from_iter(executed.chain(roots));
        let mut used = BTreeMap::new();
        while let Some(name) = pending.pop() {
            let Some(class) = self.loaded.get(name).filter(|_| !used.contains_key(name)) else {
                continue;
            };
            let print = &class.print;
            let methods = print.methods.iter().zip(hits(class));
            let methods = methods.filter(|(method, hit)| *hit || method.runs_once);
            let methods = Vec::from_iter(methods.map(|(method, _)| &method.part));
            let outline = class.is_inspected.then_some(&print.outline);
            let parts = methods.iter().copied().chain(outline);
            pending.extend(parts.flat_map(|it| &it.names).chain(&print.supertypes));
            let shows_lines = trace.read_line_numbers && !methods.is_empty();
            let class = UsedClass {
                name: name.clone(),
                shape: 0,
                meets_outsiders: false,
                outline: outline.map(|it| it.digest),
                file: shows_lines.then_some(print.file),
                methods: methods.iter().map(|it| it.digest).collect(),
            };
            used.insert(name, class);
        }
        let heirs = used
            .keys()
            .copied()
            .filter(|it| self.has_outside_supertype(it));
        let mixed = self.with_supertypes(heirs.chain(named_outside));
        let mut used = Vec::from_iter(used.into_values());
        let calls = Calls::of(&used);
        for class in &mut used {
            class.meets_outsiders = mixed.contains(&class.name);
            let print = &self.loaded[&class.name].print;
            class.shape = print.shape(&calls, class.meets_outsiders);
        }
        used
    }

    fn has_outside_supertype(&self, class: &String) -> bool {
        let family = self.with_supertypes([class].into_iter());
        family.iter().any(|it| !self.loaded.contains_key(*it))
    }

    /// Goes no further up than the first class that is not the project's.
    fn with_supertypes<'a>(
        &'a self,
        classes: impl Iterator<Item = &'a String>,
    ) -> FxHashSet<&'a String> {
        let (mut pending, mut found) = (Vec::from_iter(classes), FxHashSet::default());
        while let Some(name) = pending.pop() {
            if let (true, Some(class)) = (found.insert(name), self.loaded.get(name)) {
                pending.extend(&class.print.supertypes);
            }
        }
        found
    }
}

/// For an array, that of its elements.
fn internal_name(name: &str) -> String {
    let element = name.trim_start_matches('[').strip_prefix('L');
    let element = element.and_then(|it| it.strip_suffix(';'));
    element.unwrap_or(name).replace('.', "/")
}
