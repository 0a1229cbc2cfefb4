//! `[[constraints.lock]]`: classes that must not overlap.

use std::collections::HashMap;

use furrow_agent::MAX_LOCK_NAME_BYTES;
use furrow_protocol::{Lock, LockScope, Suite};
use serde::Deserialize;

use super::classes::{Classes, Name};

#[derive(Default, Deserialize)]
pub struct Locks(Vec<Rule>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: String,
    classes: Vec<String>,
    #[serde(default)]
    scope: LockScope,
    #[serde(default)]
    optional: bool,
    #[serde(skip)]
    includes: Vec<Name>,
    #[serde(skip)]
    excludes: Vec<Name>,
}

impl Locks {
    pub fn check(&mut self) -> Result<(), String> {
        let mut scopes = HashMap::new();
        for rule in &mut self.0 {
            let name = rule.name.clone();
            let fault = |fault: String| format!("the lock {name:?}: {fault}");
            if *scopes.entry(name.clone()).or_insert(rule.scope) != rule.scope {
                return Err(fault("it is given two scopes".to_owned()));
            }
            rule.parse().map_err(fault)?;
        }
        Ok(())
    }

    /// Those that must match a class.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        let required = self.0.iter().filter(|it| !it.optional);
        required.flat_map(|it| it.includes.iter().chain(&it.excludes).cloned())
    }

    pub fn apply(&self, suite: &mut Suite) {
        if self.0.is_empty() {
            return;
        }
        let known = Classes::of(suite);
        for class in &mut suite.classes {
            let lineage = Vec::from_iter(known.lineage(&class.name));
            for rule in self.0.iter().filter(|it| it.covers(&lineage)) {
                let lock = Lock {
                    name: rule.name.clone(),
                    scope: rule.scope,
                };
                if !class.locks.contains(&lock) {
                    class.locks.push(lock);
                }
            }
        }
    }
}

impl Rule {
    fn parse(&mut self) -> Result<(), String> {
        if !(1..=MAX_LOCK_NAME_BYTES).contains(&self.name.len())
            || self.name.contains(char::is_control)
        {
            return Err(format!(
                "a name has 1 to {MAX_LOCK_NAME_BYTES} bytes, and no control character"
            ));
        }
        if self.classes.is_empty() {
            return Err("it has no classes".to_owned());
        }
        for pattern in self.classes.iter().flat_map(|it| it.split(',')) {
            let pattern = pattern.trim();
            if pattern.contains('#') {
                return Err(format!(
                    "{pattern} names methods, but a whole class holds a lock"
                ));
            }
            match pattern.strip_prefix('!') {
                Some(excluded) => self.excludes.push(Name::parse(excluded)?),
                None => self.includes.push(Name::parse(pattern)?),
            }
            // A nested class runs as a part of its outer one.
            if let Some((outer, _)) = pattern.split_once('$')
                && !outer.starts_with(['!', '%'])
            {
                self.includes.push(Name::parse(outer)?);
            }
        }
        Ok(())
    }

    /// Takes a class and then its superclasses, since it runs their tests too.
    fn covers(&self, lineage: &[String]) -> bool {
        let any_of = |names: &[Name], class: &str| names.iter().any(|it| it.matches(class));
        let is_included = lineage.iter().any(|it| any_of(&self.includes, it));
        (self.includes.is_empty() || is_included) && !any_of(&self.excludes, &lineage[0])
    }
}
