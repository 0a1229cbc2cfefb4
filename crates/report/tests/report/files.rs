//! The XML reports.

use std::fs;
use std::path::Path;
use std::time::Duration;

use furrow_protocol::Status::{Errored, Failed, Passed, Skipped};
use furrow_protocol::*;
use furrow_report::{End, Verdict};
use insta::assert_snapshot;
use tempfile::tempdir;

use crate::harness::*;

/// Each file's name and how many failures and errors it holds.
fn reports(folder: &Path) -> String {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let xml = fs::read_to_string(entry.path()).unwrap();
        let red = xml.matches("<failure").count() + xml.matches("<error").count();
        lines.push(format!("{}={red}", entry.file_name().display()));
    }
    lines.sort();
    lines.join(" ")
}

fn xml_of(result: ClassResult) -> String {
    let folder = tempdir().unwrap();
    let mut suite = reported_suite(folder.path(), &["a.T"]);
    suite.report_suffix = Some("jdk17".into());
    suite
        .launch
        .properties
        .insert("password".into(), "secret".into());
    let _still_running = Run::of(vec![suite]).results([result]);
    fs::read_to_string(folder.path().join("TEST-a.T-jdk17.xml")).unwrap()
}

#[test]
fn a_report_with_every_status() {
    let mut tests = vec![
        test("a.T", "passes", Passed),
        test("a.T$In", "fails", Failed),
        test("a.T", "disabled", Skipped),
        test("a.T", "hangs", Errored),
    ];
    tests[1].output = printed("]]> <b> \0 \u{ffff} 🌾", "warning");
    tests[2].problem = Some(Problem {
        message: "not\n\"yet\"".into(),
        ..Problem::default()
    });
    let timeout = Ending::TimedOut {
        limit: Duration::from_secs(1),
        thread_dump: "\"main\" RUNNABLE".into(),
    };
    let mut result = result("a.T", tests, timeout);
    result.run.output = printed("set up", "");
    assert_snapshot!(xml_of(result));
}

#[test]
fn a_flaky_report() {
    let failures = vec![
        test("a.T", "works", Errored),
        test("a.T", "works", Failed),
        test("a.T", "", Errored),
    ];
    assert_snapshot!(xml_of(found(
        "a.T",
        Outcome::Passed,
        Finding::Flaky { failures }
    )));
}

#[test]
fn a_failed_class_is_red_although_its_tests_passed() {
    let xml = xml_of(found(
        "a.T",
        Outcome::Failed,
        Finding::Unstable { neighbours: vec![] },
    ));
    assert!(
        xml.contains(r#"errors="1""#) && xml.contains(r#"<error message="unstable"#),
        "{xml}"
    );
}

#[test]
fn suites_that_share_a_folder_keep_their_reports_apart() {
    let folder = tempdir().unwrap();
    let suite = |path: &str| reported_suite(&folder.path().join(path), &["A"]);
    Run::of(vec![suite("out"), suite("out/../out")])
        .results([
            class("A", Failed),
            ClassResult {
                suite: 1,
                ..class("A", Passed)
            },
        ])
        .job(vec![suite("out")])
        .results([class("A", Passed)])
        .end(End::Complete);
    assert_eq!(
        reports(&folder.path().join("out")),
        "TEST-A-2.xml=0 TEST-A-3.xml=0 TEST-A.xml=1"
    );
}

#[test]
fn no_old_report_speaks_for_a_class_that_did_not_finish() {
    for (end, expected) in [
        (
            End::Interrupted,
            "TEST-Other.xml=0 TEST-Running.xml=1 TEST-Waiting-other.xml=0",
        ),
        (End::FailedFast, "TEST-Other.xml=0 TEST-Waiting-other.xml=0"),
    ] {
        let folder = tempdir().unwrap();
        for old in ["Running", "Waiting", "Waiting$In", "Waiting-other", "Other"] {
            fs::write(
                folder.path().join(format!("TEST-{old}.xml")),
                "<testsuite/>",
            )
            .unwrap();
        }
        let suite = reported_suite(folder.path(), &["Running", "Waiting"]);
        Run::of(vec![suite]).events([started("Running")]).end(end);
        assert_eq!(reports(folder.path()), expected);
    }
}

#[test]
fn a_later_job_leaves_this_runs_nested_report_alone() {
    let folder = tempdir().unwrap();
    Run::of(vec![reported_suite(folder.path(), &["A$In"])])
        .results([class("A$In", Failed)])
        .job(vec![reported_suite(folder.path(), &["A"])]);
    assert_eq!(reports(folder.path()), "TEST-A$In.xml=1");
}

#[test]
fn a_folder_that_a_test_deleted_comes_back() {
    let folder = tempdir().unwrap();
    let run = Run::of(vec![reported_suite(folder.path(), &["A"])]);
    fs::remove_dir(folder.path()).unwrap();
    run.results([class("A", Passed)]);
    assert_eq!(reports(folder.path()), "TEST-A.xml=0");
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut run = Run::new(settings());
    let error = run
        .reporter
        .begin_job(&job(vec![reported_suite(file.path(), &["A"])]))
        .unwrap_err();
    assert!(error.to_string().contains(file.path().to_str().unwrap()));
    assert_eq!(run.end(End::Complete).verdict, Verdict::Unfinished);
}
