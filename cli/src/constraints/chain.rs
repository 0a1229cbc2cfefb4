//! `[[constraints.chain]]`: classes that run in order, in one JVM and without a reset.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use furrow_protocol::{Suite, TestClass, TestFilter, chains};
use serde::Deserialize;

use super::classes::{Classes, Name};

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Chains {
    rules: Vec<Rule>,
    /// The tests that were left out of each class, by module, execution and name, for when the
    /// class is dropped and has to come back.
    #[serde(skip)]
    exclusions: Mutex<HashMap<[String; 3], Vec<TestFilter>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    classes: Vec<String>,
    #[serde(default)]
    optional: bool,
    #[serde(skip)]
    names: Vec<Name>,
}

impl Chains {
    pub fn check(&mut self) -> Result<(), String> {
        for rule in &mut self.rules {
            if rule.classes.len() < 2 {
                return Err(format!(
                    "the chain {:?} needs two classes or more",
                    rule.classes
                ));
            }
            for class in &rule.classes {
                if !is_class_name(class) {
                    return Err(format!(
                        "a chain takes the names of classes, and {class:?} is none"
                    ));
                }
                if class.contains('$') {
                    return Err(format!(
                        "{class} is a nested class, and a chain takes top-level ones"
                    ));
                }
                rule.names.push(Name::parse(class)?);
            }
        }
        self.refuse_cycle()
    }

    /// Those that must match a class.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        let required = self.rules.iter().filter(|it| !it.optional);
        required.flat_map(|it| it.names.iter().cloned())
    }

    pub fn apply(&self, suite: &mut Suite) -> Result<(), String> {
        if self.rules.is_empty() {
            return Ok(());
        }
        let mut exclusions = self.exclusions.lock().expect("no panic while locked");
        let place = [suite.module.clone(), suite.execution.clone()];
        let key = |class: &str| [place[0].clone(), place[1].clone(), class.to_owned()];
        for class in suite.classes.iter().filter(|it| !it.exclude.is_empty()) {
            exclusions.insert(key(&class.name), class.exclude.clone());
        }
        let known = Classes::of(suite);
        // The list grows as it is walked.
        let mut next = 0;
        while let Some(class) = suite.classes.get(next) {
            let after = self.predecessors(&class.name, &known)?;
            for name in &after {
                match suite.classes.iter_mut().find(|it| it.name == *name) {
                    // What follows it may need any of its tests.
                    Some(earlier) => earlier.include.clear(),
                    None => suite.classes.push(TestClass {
                        name: name.clone(),
                        exclude: exclusions.get(&key(name)).cloned().unwrap_or_default(),
                        ..TestClass::default()
                    }),
                }
            }
            suite.classes[next].after = after.into_iter().collect();
            next += 1;
        }
        // Where chains leave a choice, the order must not depend on what was selected.
        suite.classes.sort_by(|a, b| a.name.cmp(&b.name));
        chains(&suite.classes)
            .map(drop)
            .map_err(|it| it.to_string())
    }

    fn predecessors(&self, class: &str, known: &Classes) -> Result<BTreeSet<String>, String> {
        let mut found = BTreeSet::new();
        for rule in &self.rules {
            for (place, name) in rule.names.iter().enumerate() {
                if stands_for(&name.text, class)
                    && resolve(name, known)?.is_none_or(|it| it == class)
                {
                    found.extend(rule.last_before(place, class, known)?);
                }
            }
        }
        Ok(found)
    }

    /// A class may be written with its package in one chain, and without it in another.
    fn refuse_cycle(&self) -> Result<(), String> {
        let written = BTreeSet::from_iter(self.rules.iter().flat_map(|it| &it.classes));
        let in_full = |name: &String| {
            let mut longer = (written.iter()).filter(|it| **it != name && stands_for(name, it));
            match (longer.next(), longer.next()) {
                (Some(only), None) => (*only).clone(),
                _ => name.clone(),
            }
        };
        let mut after = BTreeMap::<String, Vec<String>>::new();
        for [earlier, later] in self.rules.iter().flat_map(|it| it.classes.array_windows()) {
            after.entry(in_full(earlier)).or_default();
            after
                .entry(in_full(later))
                .or_default()
                .push(in_full(earlier));
        }
        let classes = after.into_iter().map(|(name, after)| TestClass {
            name,
            after,
            ..TestClass::default()
        });
        chains(&Vec::from_iter(classes))
            .map(drop)
            .map_err(|it| it.to_string())
    }
}

impl Rule {
    fn last_before(
        &self,
        place: usize,
        class: &str,
        known: &Classes,
    ) -> Result<Option<String>, String> {
        for name in self.names[..place].iter().rev() {
            match resolve(name, known)? {
                None if self.optional => {}
                None => {
                    let name = &name.text;
                    return Err(format!(
                        "{class} must run after {name}, which is no test class of its module"
                    ));
                }
                found => return Ok(found),
            }
        }
        Ok(None)
    }
}

fn resolve(name: &Name, known: &Classes) -> Result<Option<String>, String> {
    let mut classes = known.find(name);
    if classes.len() > 1 && !classes.contains(&name.text) {
        let (name, classes) = (&name.text, Vec::from_iter(classes).join(" or "));
        return Err(format!(
            "{name} in a chain could be {classes}; give its package"
        ));
    }
    Ok(classes.take(&name.text).or(classes.pop_first()))
}

/// Whether `class` is `name`, with or without more of a package.
fn stands_for(name: &str, class: &str) -> bool {
    let package = class.strip_suffix(name);
    package.is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

/// A pattern would take `Cart.java` for `Cart`, which [`stands_for`] does not.
fn is_class_name(text: &str) -> bool {
    let is_letter = |it: char| it.is_alphanumeric() || it == '_' || it == '$';
    let is_identifier = |part: &str| !part.is_empty() && part.chars().all(is_letter);
    text.split('.').all(is_identifier) && !text.ends_with(".java") && !text.ends_with(".class")
}
