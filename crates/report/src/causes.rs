//! Failed classes by their likely cause, with the reasons for blaming it.

use furrow_dependence::causes::{self, FailedClass, Group};
use furrow_protocol::Lead;

use crate::ledger::{ClassId, ClassRecord, Ledger};
use crate::text;

pub struct Cause<'a> {
    pub class: &'a str,
    pub reasons: Vec<String>,
    pub alternatives: Vec<&'a str>,
    /// Each has a failure. The one to look at first comes first.
    pub members: Vec<(&'a ClassId, &'a ClassRecord)>,
}

/// The largest group comes first.
pub fn of(ledger: &Ledger) -> Vec<Cause<'_>> {
    let classes = ledger.classes.iter();
    let classes = Vec::from_iter(classes.filter(|(_, class)| !class.leads.is_empty()));
    let failed = classes.iter().map(|(_, class)| FailedClass {
        tests: class.failed_methods,
        leads: &class.leads,
    });
    let groups = causes::group(&Vec::from_iter(failed), &ledger.evidence.background);
    let cause = |group| Cause::new(&group, &classes, ledger);
    groups.into_iter().map(cause).collect()
}

impl<'a> Cause<'a> {
    fn new(group: &Group<'a>, classes: &[(&'a ClassId, &'a ClassRecord)], ledger: &Ledger) -> Self {
        let count = |is: fn(&Lead) -> bool| group.members.iter().filter(|it| is(it.1)).count();
        let mut reasons = Vec::new();
        if ledger.evidence.background.changed.contains(group.cause) {
            reasons.push("it has changed since the last pass".to_owned());
        }
        match count(|it| it.is_subject) {
            0 => {}
            1 => reasons.push("its own test class fails".to_owned()),
            own => reasons.push(format!("{own} of its own test classes fail")),
        }
        match count(|it| it.is_in_trace) {
            0 => {}
            traced => {
                let classes = text::count(traced, "class");
                reasons.push(format!("it is in the stack traces of {classes}"));
            }
        }
        if reasons.is_empty() {
            reasons.push("a fault there best fits which tests failed".to_owned());
        }
        Self {
            class: group.cause,
            reasons,
            alternatives: group.rivals.clone(),
            members: group.members.iter().map(|it| classes[it.0]).collect(),
        }
    }

    pub fn failed_tests(&self) -> usize {
        self.members.iter().map(|it| it.1.tests.failed).sum()
    }
}
