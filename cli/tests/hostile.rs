//! Tests that misbehave cost only their own class.

mod support;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::Duration;

use support::{Corpus, Run, eventually, fixture, is_running};

/// Runs the corpus, and gives the most memory that furrow itself held, in megabytes.
fn run_and_watch(corpus: &Corpus) -> (Run, u64) {
    let mut command = corpus.command(&["--timeout", "10s", "--jvm-arg=-Xmx256m", "--workers", "2"]);
    command.stdout(File::create(corpus.path("stdout")).unwrap());
    let mut furrow = command
        .stderr(File::create(corpus.path("stderr")).unwrap())
        .spawn()
        .unwrap();
    let mut peak_kb = 0;
    while furrow.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", furrow.id())).unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        peak_kb = peak.map_or(peak_kb, |it| it.parse().unwrap());
        std::thread::sleep(Duration::from_millis(50));
    }
    let [stdout, stderr] = ["stdout", "stderr"].map(|it| fs::read(corpus.path(it)).unwrap());
    let status = furrow.wait().unwrap();
    (
        std::process::Output {
            status,
            stdout,
            stderr,
        }
        .into(),
        peak_kb >> 10,
    )
}

#[test]
fn each_class_gets_its_expected_outcome() {
    let corpus = Corpus::compile(&["hostile/src"], 17, "junit5");
    let (run, peak_mb) = run_and_watch(&corpus);
    let run = run.expect_status(1);
    let expected = fs::read_to_string(fixture("hostile/expected.tsv")).unwrap();
    let rows = expected
        .lines()
        .skip(1)
        .map(|row| Vec::from_iter(row.split('\t')));
    let expected = BTreeMap::from_iter(rows.map(|row| (row[0], row[1])));
    assert_eq!(run.outcomes(), expected);
    assert!((1..100).contains(&peak_mb), "{peak_mb} MB");
    assert!(!run.text.contains(['\0', '\u{1b}']));
    for class in expected.keys() {
        let report = corpus.report(class);
        roxmltree::Document::parse(&report).unwrap_or_else(|error| panic!("{class}: {error}"));
        assert!(report.len() < 1 << 20, "{class}");
    }

    let failed_tests = run.by_class("failures", "test");
    assert_eq!(failed_tests["hostile.ExitZeroTest"], "exits");
    assert_eq!(failed_tests["hostile.HaltTest"], "halts");
    assert_eq!(failed_tests["hostile.EndlessLoopTest"], "spins");
    assert!(corpus.report("hostile.HaltTest").contains("passesBefore"));
    assert!(
        corpus
            .report("hostile.DeadlockTest")
            .contains("Found one Java-level deadlock")
    );
    assert!(
        corpus
            .report("hostile.CalmOutputTest")
            .contains("calm on stderr")
    );
    assert_eq!(
        corpus
            .report("hostile.AwkwardNamesTest")
            .matches("<testcase")
            .count(),
        8
    );

    let report = corpus.report("hostile.ChildProcessTest");
    let child = report
        .split_once("child pid ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    eventually("the child ends", || !is_running(child.parse().unwrap()));
}
