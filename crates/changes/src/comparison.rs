//! Finds what has changed for a class since it passed.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_protocol::TestClass;
use rustc_hash::FxHashMap;

use crate::inputs::{Aspect, Fact, UsedClass};
use crate::print::{Calls, Print};
use crate::{ABSENT, Inputs, Pass, Settings, World};

/// Serves all the classes of a suite, and takes each digest once.
pub struct Comparison<'s> {
    world: World,
    settings: &'s Settings,
    overlaps: u64,
    prints: FxHashMap<String, Option<Print>>,
    facts: FxHashMap<Fact, Option<u64>>,
    /// The binary names of the project's classes that were found to have changed.
    pub changed_classes: BTreeSet<String>,
}

impl<'s> Comparison<'s> {
    pub fn new(world: World, settings: &'s Settings) -> Self {
        Self {
            overlaps: world.overlaps(),
            world,
            settings,
            prints: FxHashMap::default(),
            facts: FxHashMap::default(),
            changed_classes: BTreeSet::new(),
        }
    }

    /// Why the class must run again, if it must.
    pub fn change(&mut self, class: &TestClass, pass: &Pass) -> Option<String> {
        let inputs = &pass.inputs;
        let calls = Calls::of(&inputs.classes);
        let in_classes = (inputs.classes.iter()).filter_map(|it| self.in_class(it, &calls));
        let mut changes = Vec::from_iter(in_classes);
        if let Some(general) = (self.in_settings(class, pass)).or_else(|| self.in_jars(inputs)) {
            return Some(general);
        }
        let first = match changes.is_empty() {
            true => (inputs.facts.iter()).find_map(|(fact, was)| self.in_fact(fact, *was))?,
            false => changes.swap_remove(0),
        };
        Some(match changes.len() {
            0 => first,
            1 => format!("{first}, and 1 more class that it uses changed"),
            more => format!("{first}, and {more} more classes that it uses changed"),
        })
    }

    fn in_settings(&self, class: &TestClass, pass: &Pass) -> Option<String> {
        let (inputs, then) = (&pass.inputs, &pass.settings);
        let now = (self.settings).digests(class, &inputs.variables, inputs.lists_variables);
        let mut names = now.keys().chain(then.keys());
        let changed = names.find(|name| now.get(*name) != then.get(*name))?;
        Some(format!("{changed} changed"))
    }

    fn in_jars(&self, inputs: &Inputs) -> Option<String> {
        if self.world.jars().count() != inputs.jars.len() {
            return Some("the class path changed".to_owned());
        }
        let mut jars = self.world.jars().zip(&inputs.jars);
        if let Some(((jar, _), _)) = jars.find(|((_, now), was)| now != *was) {
            return Some(format!("the jar {} changed", self.shown(jar)));
        }
        (self.overlaps != inputs.overlaps)
            .then(|| "the project's classes that hide a library's changed".to_owned())
    }

    fn in_class(&mut self, used: &UsedClass, calls: &Calls) -> Option<String> {
        let world = &self.world;
        let print = self.prints.entry(used.name.clone()).or_insert_with(|| {
            let bytes = world.source(&used.name)?.read(&used.name).ok()?;
            Print::of(&bytes, world).ok()
        });
        let name = used.name.replace('/', ".");
        let change = match print {
            Some(print) => difference(used, print, calls, &name)?,
            None if world.has_class(&used.name) => format!("{name} changed"),
            None => format!("{name} is gone"),
        };
        self.changed_classes.insert(name);
        Some(change)
    }

    fn in_fact(&mut self, fact: &Fact, was: u64) -> Option<String> {
        let known = self.facts.entry(fact.clone());
        let now = *known.or_insert_with(|| self.world.digest(fact));
        let verb = match (was, now) {
            _ if now == Some(was) => return None,
            (ABSENT, _) => "is new",
            (_, Some(ABSENT)) => "is gone",
            _ => "changed",
        };
        Some(match fact {
            Fact::Class(name) => format!("{} {verb}", name.replace('/', ".")),
            Fact::Resource(name) => format!("the resource {name} {verb}"),
            Fact::File(path, Aspect::Contents) if path.is_dir() && was != ABSENT => {
                format!("the list of files in {} {verb}", self.shown(path))
            }
            Fact::File(path, _) => format!("the file {} {verb}", self.shown(path)),
        })
    }

    fn shown<'p>(&self, path: &'p Path) -> std::path::Display<'p> {
        let inside = path.strip_prefix(&self.settings.working_dir).ok();
        let inside = inside.filter(|it| !it.as_os_str().is_empty());
        inside.unwrap_or(path).display()
    }
}

fn difference(used: &UsedClass, print: &Print, calls: &Calls, class: &str) -> Option<String> {
    let mut digests = Vec::from_iter(print.methods.iter().map(|it| it.part.digest));
    digests.sort_unstable();
    let mut methods = used.methods.iter();
    if let Some(&changed) = methods.find(|it| digests.binary_search(it).is_err()) {
        return Some(match print.successor(changed).map(|it| it.name.as_str()) {
            Some("<clinit>") => format!("the static initializer of {class} changed"),
            Some("<init>") => format!("a constructor of {class} changed"),
            Some(method) => format!("{class}.{method} changed"),
            None => format!("a method of {class} is gone"),
        });
    }
    if used.shape != print.shape(calls, used.meets_outsiders)
        || used.outline.is_some_and(|it| it != print.outline.digest)
    {
        return Some(format!("the declarations of {class} changed"));
    }
    let has_moved = used.file.is_some_and(|it| it != print.file);
    has_moved.then(|| format!("{class} changed, and the test reads stack traces"))
}
