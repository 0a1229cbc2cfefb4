//! What becomes of a class that fails, on real JVMs.

mod support;

use std::collections::BTreeMap;
use std::fs;

use support::Corpus;

fn corpus(name: &str) -> Corpus {
    Corpus::compile(&[&format!("confirm/{name}")], 17, "junit5")
}

/// The classes that have run since this was last asked.
fn take_runs(corpus: &Corpus) -> String {
    let runs = fs::read_to_string(corpus.path("runs")).unwrap();
    fs::remove_file(corpus.path("runs")).unwrap();
    runs.replace("Test\n", " ")
        .replace("Broken", "B")
        .replace("Sound", "S")
}

#[test]
fn a_polluter_is_named_and_then_kept_apart() {
    let corpus = corpus("polluter");
    let arguments = ["--workers", "1", "--test", "!Ee*"];
    let run = corpus.run(&arguments).expect_status(0);
    assert_eq!(run.json["isolation_misses"], 1);
    assert_eq!(run.list("findings")[0]["name"], "confirm.DdVictimTest");
    assert_eq!(
        run.list("findings")[0]["related"][0],
        "confirm.BbPolluterTest"
    );
    assert_eq!(corpus.run(&arguments).expect_clean().jvms_used(), 3);
}

#[test]
fn an_audit_finds_a_false_pass() {
    let run = corpus("polluter")
        .run(&["--workers", "1", "--audit", "--test", "Bb*,Ee*"])
        .expect_status(1);
    let expected = BTreeMap::from([("confirm.EeFreeloaderTest", "audit_difference")]);
    assert_eq!(run.by_class("findings", "kind"), expected);
}

#[test]
fn classes_that_collide_pass_and_never_overlap_again() {
    let corpus = corpus("collision");
    let run = corpus.run(&["--workers", "2"]).expect_status(0);
    assert_eq!(
        Vec::from_iter(run.by_class("findings", "kind").into_values()),
        ["collision"]
    );
    corpus.run(&["--workers", "2"]).expect_clean();
}

#[test]
fn a_failure_that_does_not_repeat_is_red_unless_retries_are_allowed() {
    for (retries, status, kind) in [("0", 1, "unstable"), ("1", 0, "flaky")] {
        let run = corpus("flaky")
            .run(&["--retries", retries])
            .expect_status(status);
        assert_eq!(run.by_class("findings", "kind")["confirm.OnceTest"], kind);
    }
}

#[test]
fn a_jvm_that_the_host_kills_costs_a_retry() {
    assert_eq!(corpus("killed").run(&[]).expect_clean().jvms_used(), 2);
}

#[test]
fn a_broken_suite_stops_paying_for_confirmation() {
    let corpus = corpus("broken");
    corpus.run(&["--workers", "1"]).expect_status(1);
    assert_eq!(take_runs(&corpus), "B1 B1 B2 B2 B3 B3 B4 B5 S1 S2 ");

    // They now go first, and once each. The sound ones share a JVM.
    let run = corpus.run(&["--workers", "1"]).expect_status(1);
    assert_eq!(run.jvms_used(), 6);
    let runs = take_runs(&corpus);
    assert_eq!(runs.replace(char::is_numeric, ""), "B B B B B S S ");

    fs::write(corpus.path("mended"), "").unwrap();
    let run = corpus.run(&["--workers", "1", "--failed"]).expect_clean();
    assert_eq!((run.outcomes().len(), run.jvms_used()), (5, 2));
    let run = corpus.run(&["--failed"]).expect_status(2);
    assert!(
        run.text.contains("no selected class failed"),
        "{}",
        run.text
    );
}

#[test]
fn fail_fast_stops_at_the_first_verdict_of_failure() {
    let corpus = corpus("broken");
    let run = corpus
        .run(&["--workers", "1", "--fail-fast"])
        .expect_status(1);
    assert_eq!(take_runs(&corpus), "B1 B1 ");
    assert_eq!(run.list("unfinished").len(), 6);
}

#[test]
fn forks_give_each_class_a_jvm_of_its_own() {
    let run = corpus("polluter").run(&[
        "--workers",
        "1",
        "--isolation",
        "fork",
        "--test",
        "*Test,!Ee*",
    ]);
    assert_eq!(run.expect_clean().jvms_used(), 4);
}
