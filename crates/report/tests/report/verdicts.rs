//! What a run adds up to.

use std::time::Duration;

use furrow_protocol::Status::{Failed, Passed, Skipped};
use furrow_protocol::*;
use furrow_report::{End, Verdict};
use serde_json::json;

use crate::harness::*;

#[track_caller]
fn check(events: &[&Event], end: End, expected: Verdict) {
    let run = Run::of(vec![suite(&["A", "B"])]).events(events.iter().copied().cloned());
    assert_eq!(run.end(end).verdict, expected);
}

#[test]
fn only_a_run_that_accounts_for_every_class_passes() {
    let ended = |name, status| Event::Finished(class(name, status));
    let empty = |name: &str| Event::NoTests {
        suite: 0,
        class: name.into(),
        inputs: None,
    };
    let lost = Event::Finished(result(
        "B",
        vec![],
        Ending::Lost {
            reason: "killed".into(),
        },
    ));
    let (passed, failed) = (ended("A", Passed), ended("A", Failed));

    check(
        &[&passed, &ended("B", Skipped)],
        End::Complete,
        Verdict::Passed,
    );
    check(&[&passed, &empty("B")], End::Complete, Verdict::Passed);
    check(
        &[&failed, &ended("B", Passed)],
        End::Complete,
        Verdict::Failed,
    );
    check(&[&failed, &started("B")], End::FailedFast, Verdict::Failed);
    check(&[&empty("A"), &empty("B")], End::Complete, Verdict::NoTests);
    check(&[], End::Complete, Verdict::Unfinished);
    check(&[&passed], End::Complete, Verdict::Unfinished);
    check(&[&passed, &passed], End::Complete, Verdict::Unfinished);
    check(
        &[&passed, &started("B")],
        End::Complete,
        Verdict::Unfinished,
    );
    check(&[&passed, &lost], End::Complete, Verdict::Unfinished);
    check(&[&lost], End::FailedFast, Verdict::Unfinished);
    // A later job may never have begun.
    check(
        &[&passed, &empty("B")],
        End::Interrupted,
        Verdict::Unfinished,
    );
    check(
        &[&passed, &empty("B")],
        End::Aborted("x".into()),
        Verdict::Unfinished,
    );
}

#[test]
fn a_later_job_does_not_hide_an_earlier_jobs_missing_class() {
    let run = Run::of(vec![suite(&["A"])]).job(vec![suite(&["A"])]);
    assert_eq!(
        run.results([class("A", Passed)]).end(End::Complete).verdict,
        Verdict::Unfinished
    );
}

#[test]
fn an_event_for_another_jobs_suite_is_an_error() {
    let mut run = Run::of(vec![suite(&["A"]), suite(&["B"])]).job(vec![suite(&["C"])]);
    assert!(
        run.reporter
            .event(&Event::Started {
                suite: 1,
                class: "B".into()
            })
            .is_err()
    );
}

#[test]
fn nested_classes_fold_into_their_outer_class_within_a_suite() {
    let web = Suite {
        module: "web".into(),
        ..suite(&["a.Outer"])
    };
    let ended = Run::of(vec![suite(&["a.Outer$In", "a.Outer", "a.$Odd"])])
        .results([
            class("a.Outer$In", Failed),
            class("a.Outer", Passed),
            class("a.$Odd", Skipped),
        ])
        .job(vec![web])
        .results([class("a.Outer", Passed)])
        .end(End::Complete);
    let classes: Vec<_> = (ended.json["classes"].as_array().unwrap().iter())
        .map(|c| {
            json!([
                c["name"],
                c["module"],
                c["outcome"],
                c["tests"],
                c["failed"]
            ])
        })
        .collect();
    assert_eq!(
        classes,
        [
            json!(["a.$Odd", "core", "skipped", 1, 0]),
            json!(["a.Outer", "core", "failed", 2, 1]),
            json!(["a.Outer", "web", "passed", 1, 0]),
        ]
    );
}

#[test]
fn jobs_add_up_and_the_time_between_them_is_the_builds() {
    let step = Duration::from_millis(20);
    let mut run = Run::new(settings());
    for (classes, size) in [(&["A", "B"][..], 1), (&["C"], 7)] {
        std::thread::sleep(step);
        run = run.job(vec![suite(classes)]);
        std::thread::sleep(step);
        run.reporter.end_job(Usage {
            jvms_used: size,
            peak_rss_bytes: Some(size),
            median_pause: Some(Duration::from_secs(size)),
        });
    }
    let json = run.end(End::Complete).json;
    assert_eq!(json["jvms_used"], 8);
    assert_eq!(json["peak_rss_bytes"], 7);
    assert_eq!(json["median_pause_seconds"], 1.0);
    let [all, build, tests] =
        ["seconds", "build_seconds", "test_phase_seconds"].map(|f| json[f].as_f64().unwrap());
    assert!(build >= 0.04 && tests >= 0.04 && (all - build - tests).abs() < 1e-6);
}
