//! The differences between two sets of reports.

use std::collections::BTreeMap;

use crate::reports::{Reports, Test};

/// Compares the tests as multisets, since names may repeat.
///
/// Surefire writes no report for a class whose JVM hung or died. Those classes are `unfinished`,
/// and all that can be asked is that furrow fails them too.
pub fn differences(surefire: &Reports, furrow: &Reports, unfinished: &[&str]) -> Vec<String> {
    let mut counts: BTreeMap<&Test, [usize; 2]> = BTreeMap::new();
    for (side, reports) in [surefire, furrow].into_iter().enumerate() {
        let finished = reports
            .0
            .iter()
            .filter(|(class, _)| !unfinished.contains(&class.as_str()));
        for test in finished.flat_map(|(_, report)| &report.tests) {
            counts.entry(test).or_default()[side] += 1;
        }
    }
    let mut differences = Vec::new();
    for (
        Test {
            class,
            name,
            verdict,
        },
        [expected, actual],
    ) in counts
    {
        if expected != actual {
            differences.push(format!(
                "{class}#{name} {verdict:?}: Surefire {expected}, furrow {actual}"
            ));
        }
    }
    for class in unfinished {
        if !furrow
            .0
            .get(*class)
            .is_some_and(|report| report.tests.iter().any(Test::failed))
        {
            differences.push(format!(
                "{class} hung or died under Surefire, and furrow did not fail it"
            ));
        }
    }
    differences
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reports of a class `A` with these `testcase` elements.
    fn reports(cases: &str) -> Reports {
        let xml = format!("<testsuite time='1.5'>{cases}</testsuite>");
        let mut reports = Reports::default();
        let report = reports.0.entry("A".to_owned()).or_default();
        report
            .add(&xml.replace("<testcase", "<testcase classname='A'"))
            .unwrap();
        reports
    }

    #[test]
    fn names_of_surefire_2_and_3_match() {
        let old = reports("<testcase name='a{int}[1]'/><testcase name='b'/>");
        let new = reports("<testcase name='b()'/><testcase name='a(int)[1]'/>");
        assert_eq!(differences(&old, &new, &[]), [""; 0]);
    }

    #[test]
    fn verdicts_and_repeats_count() {
        let surefire = reports("<testcase name='a'/><testcase name='a'/>");
        let furrow = reports("<testcase name='a'/><testcase name='a'><error/></testcase>");
        assert_eq!(
            differences(&surefire, &furrow, &[]),
            [
                "A#a Passed: Surefire 2, furrow 1",
                "A#a Error: Surefire 0, furrow 1"
            ],
        );
    }

    #[test]
    fn an_unfinished_class_must_fail() {
        let count = |furrow| differences(&Reports::default(), &furrow, &["A"]).len();
        assert_eq!(count(reports("<testcase name='a'><error/></testcase>")), 0);
        assert_eq!(count(reports("<testcase name='a'/>")), 1);
        assert_eq!(count(Reports::default()), 1);
    }
}
