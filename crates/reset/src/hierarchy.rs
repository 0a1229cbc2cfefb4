//! What rewriting one class needs to know about others.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use furrow_bytecode::access::{ABSTRACT, FINAL, INTERFACE, PUBLIC, STATIC};
use furrow_bytecode::{ClassError, ClassFile, ClassPath};
use rustc_hash::FxHashMap;

use crate::kept::{JACOCO_FIELD, JACOCO_METHOD, is_kept_name};
use crate::{StaticField, inert};

/// Deeper than any real hierarchy. It ends the walk of a circular one, which the JVM rejects.
const MAX_DEPTH: usize = 200;

/// The outline of a class.
pub struct Summary {
    pub name: String,
    pub is_interface: bool,
    pub is_public: bool,
    /// The class itself has something to reset.
    pub has_state: bool,
    pub statics: Vec<StaticField>,
    pub superclass: Option<String>,
    interfaces: Vec<String>,
    has_default_methods: bool,
}

impl Summary {
    pub fn of(class: &ClassFile) -> Result<Self, ClassError> {
        let is_interface = class.is(INTERFACE);
        let has_state = inert::has_state(class)?;
        let statics = class.fields.iter();
        let statics = statics.filter(|field| field.is(STATIC) && field.name != JACOCO_FIELD);
        let mut methods = class.methods.iter().filter(|m| m.name != JACOCO_METHOD);
        Ok(Self {
            name: class.name.to_owned(),
            is_interface,
            is_public: class.is(PUBLIC),
            has_state,
            statics: statics
                .map(|field| StaticField {
                    name: field.name.to_owned(),
                    descriptor: field.descriptor.to_owned(),
                    // The JVM insists that an interface's fields are final.
                    loses_final: field.is(FINAL) && !field.has_constant_value() && !is_interface,
                })
                .collect(),
            superclass: class.superclass.map(str::to_owned),
            interfaces: class
                .interfaces
                .iter()
                .map(|&name| name.to_owned())
                .collect(),
            has_default_methods: is_interface && methods.any(|m| !m.is(ABSTRACT | STATIC)),
        })
    }
}

/// The classes of a class path, each read when it is first asked for.
pub struct Summaries {
    pub class_path: ClassPath,
    known: Mutex<FxHashMap<String, Option<Arc<Summary>>>>,
}

impl Summaries {
    pub fn new(class_path: ClassPath) -> Self {
        let known = Mutex::default();
        Self { class_path, known }
    }

    /// Only a jar holds a kept library. A project may use the same packages for its own code.
    pub fn is_kept(&self, class: &str) -> bool {
        let root = || self.class_path.find(class);
        is_kept_name(class) && root().is_some_and(|root| root.digest().is_some())
    }

    /// `None` for a class of the JDK, a kept one, and one that is missing or that cannot load.
    fn get(&self, class: &str) -> Option<Arc<Summary>> {
        let known = || self.known.lock().expect("no panic while locked");
        if let Some(summary) = known().get(class) {
            return summary.clone();
        }
        let root = self.class_path.find(class).filter(|_| !self.is_kept(class));
        let summary = root.and_then(|root| {
            let bytes = root.read(class).ok()?;
            let summary = Summary::of(&ClassFile::parse(&bytes).ok()?).ok()?;
            Some(Arc::new(summary))
        });
        known().insert(class.to_owned(), summary.clone());
        summary
    }
}

/// Answers questions for one rewrite, and notes which classes the answers rest on.
pub struct Hierarchy<'s> {
    summaries: &'s Summaries,
    pub consulted: BTreeSet<String>,
    guarded: FxHashMap<String, bool>,
}

impl<'s> Hierarchy<'s> {
    pub fn new(summaries: &'s Summaries) -> Self {
        Self {
            summaries,
            consulted: BTreeSet::new(),
            guarded: FxHashMap::default(),
        }
    }

    pub fn summary(&mut self, class: &str) -> Option<Arc<Summary>> {
        if class.starts_with("java/") {
            return None;
        }
        if !self.consulted.contains(class) {
            self.consulted.insert(class.to_owned());
        }
        self.summaries.get(class)
    }

    /// Whether initializing the class has an effect that a reset undoes.
    pub fn needs_guard(&mut self, class: &str) -> bool {
        if let Some(&known) = self.guarded.get(class) {
            return known;
        }
        // Stands until the answer is known, which ends the walk of a circular hierarchy.
        self.guarded.insert(class.to_owned(), false);
        let summary = self.summary(class);
        let needed = summary.is_some_and(|it| it.has_state || !self.parents(&it).is_empty());
        self.guarded.insert(class.to_owned(), needed);
        needed
    }

    /// The supertypes that need a guard, among those that JVMS 5.5 initializes before `class`.
    pub fn parents(&mut self, class: &Summary) -> Vec<String> {
        let mut parents = Vec::new();
        if !class.is_interface {
            parents.extend(class.superclass.clone().filter(|it| self.needs_guard(it)));
            self.add_default_interfaces(class, &mut parents, &mut BTreeSet::new());
        }
        parents
    }

    fn add_default_interfaces(
        &mut self,
        class: &Summary,
        parents: &mut Vec<String>,
        seen: &mut BTreeSet<String>,
    ) {
        for name in &class.interfaces {
            if seen.insert(name.clone())
                && let Some(interface) = self.summary(name)
            {
                self.add_default_interfaces(&interface, parents, seen);
                if interface.has_default_methods && interface.has_state {
                    parents.push(name.clone());
                }
            }
        }
    }

    /// The class that declares a static field named through `owner` (JVMS 5.4.3.2), and the
    /// field's place among that class's statics.
    pub fn declarer(
        &mut self,
        owner: Arc<Summary>,
        name: &str,
        descriptor: &str,
    ) -> Option<(Arc<Summary>, usize)> {
        let mut pending = vec![(owner, 0)];
        while let Some((class, depth)) = pending.pop().filter(|(_, depth)| *depth < MAX_DEPTH) {
            let mut statics = class.statics.iter();
            if let Some(index) =
                statics.position(|it| it.name == name && it.descriptor == descriptor)
            {
                return Some((class, index));
            }
            let supertypes = class.interfaces.iter().chain(&class.superclass).rev();
            pending.extend(supertypes.filter_map(|it| Some((self.summary(it)?, depth + 1))));
        }
        None
    }
}
