//! Tells from traces alone whose results a mutant changed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::observer::{Call, Test, Trace};

/// A class whose result changed, and so depends on the mutant's class.
#[derive(Serialize, Deserialize)]
pub struct Effect {
    pub class: String,
    pub change: Change,
    pub before: String,
    pub after: String,
    pub test: Test,
    /// From the call whose result changed to the mutated method.
    pub chain: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Value,
    Thrown,
    Fields,
    Contents,
    Verdict,
}

/// Whether two runs did the same up to the site, so that the calls then under way are the same
/// calls, with the same inputs.
pub fn comparable(plain: &Trace, mutated: &Trace) -> bool {
    let methods = |trace: &Trace| Vec::from_iter(trace.calls.iter().map(|it| it.method.clone()));
    plain.passed
        && plain.calls_before.is_some()
        && plain.calls_before == mutated.calls_before
        && methods(plain) == methods(mutated)
}

/// The effects that every one of the `rounds` shows alike. A round is a plain run and a mutated one.
pub fn effects(test: &Test, rounds: &[(Trace, Trace)]) -> Vec<Effect> {
    let Some((plain, mutated)) = rounds.first() else {
        return Vec::new();
    };
    if !(rounds.iter()).all(|(again, other)| comparable(again, mutated) && comparable(plain, other))
    {
        return Vec::new();
    }
    let effect = |class: &str, change, from: usize, [before, after]: [&str; 2]| Effect {
        class: class.into(),
        change,
        before: before.into(),
        after: after.into(),
        test: test.clone(),
        chain: Vec::from_iter(plain.calls[from..].iter().map(|it| it.method.clone())),
    };
    let mut effects = Vec::new();
    for (depth, (before, after)) in plain.calls.iter().zip(&mutated.calls).enumerate() {
        let differs = |part: fn(&Call) -> &str| {
            let repeats = |(plain, mutated): &(Trace, Trace)| {
                part(&plain.calls[depth]) == part(before)
                    && part(&mutated.calls[depth]) == part(after)
            };
            part(before) != part(after) && rounds.iter().all(repeats)
        };
        let threw = [before, after]
            .iter()
            .any(|it| it.value.starts_with("throws "));
        let change = match differs(|call| &call.value) {
            true if threw => Change::Thrown,
            true => Change::Value,
            false if threw => continue,
            false if differs(|call| &call.fields) => Change::Fields,
            false if differs(|call| &call.contents) => Change::Contents,
            false => continue,
        };
        if !before.subject.is_empty() {
            effects.push(effect(
                &before.subject,
                change,
                depth,
                [&before.value, &after.value],
            ));
        }
    }
    if rounds.iter().all(|(_, mutated)| !mutated.passed) {
        effects.push(effect(
            &test.class,
            Change::Verdict,
            0,
            ["passed", "failed"],
        ));
    }
    effects
}

impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.change {
            Change::Fields => write!(out, "its private fields differ afterwards"),
            Change::Contents => write!(out, "it returns {} with other contents", self.before),
            _ => write!(out, "{} became {}", self.before, self.after),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A calls B. Each is given by what it returned.
    fn trace(passed: bool, calls_before: u64, values: [&str; 2]) -> Trace {
        let calls = ["A", "B"]
            .into_iter()
            .zip(values)
            .map(|(class, value)| Call {
                method: format!("{class}.run()I"),
                subject: class.into(),
                value: value.into(),
                ..Call::default()
            });
        Trace {
            passed,
            calls_before: Some(calls_before),
            calls: calls.collect(),
        }
    }

    fn check(mutated: [Trace; 2], expected: &[(&str, Change)]) {
        let test = Test {
            class: "ATest".into(),
            id: "runs".into(),
        };
        let rounds = mutated.map(|mutated| (trace(true, 5, ["1", "2"]), mutated));
        let effects = effects(&test, &rounds);
        let found = Vec::from_iter(effects.iter().map(|it| (it.class.as_str(), it.change)));
        assert_eq!(found, expected);
    }

    #[test]
    fn a_caller_that_ignores_the_result_is_not_affected() {
        let mutated = trace(true, 5, ["1", "3"]);
        check([mutated.clone(), mutated], &[("B", Change::Value)]);
    }

    #[test]
    fn a_changed_result_reaches_callers_and_the_verdict() {
        let mutated = trace(false, 5, ["throws Oops", "3"]);
        let expected = [
            ("A", Change::Thrown),
            ("B", Change::Value),
            ("ATest", Change::Verdict),
        ];
        check([mutated.clone(), mutated], &expected);
    }

    #[test]
    fn what_does_not_repeat_does_not_count() {
        let rounds = [trace(false, 5, ["7", "3"]), trace(true, 5, ["8", "3"])];
        check(rounds, &[("B", Change::Value)]);
    }

    #[test]
    fn runs_that_parted_before_the_site_are_not_compared() {
        let mutated = trace(false, 6, ["7", "3"]);
        check([mutated.clone(), mutated], &[]);
    }
}
