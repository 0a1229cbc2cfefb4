//! Failures by cause, and what `--changed` adds to a report.

use std::fs;

use furrow_protocol::Status::{Failed, Passed};
use furrow_protocol::{ClassResult, Lead, Suspect};
use furrow_report::{End, Verdict};
use insta::assert_snapshot;
use serde_json::json;
use tempfile::tempdir;

use crate::harness::*;

/// Each lead is a class with one method, and that method's nearness.
fn failed(name: &str, leads: &[(&str, i16)]) -> ClassResult {
    let lead = |&(class, nearness): &(&str, i16)| Lead {
        class: class.to_owned(),
        is_subject: name == format!("{class}Test"),
        is_in_trace: false,
        suspects: vec![Suspect {
            id: 0,
            prior: -30,
            exposure: 7,
            nearness,
        }],
    };
    let mut result = class(name, Failed);
    result.run.leads = leads.iter().map(lead).collect();
    result
}

fn red_run() -> Run {
    let results = [
        failed("a.CartTest", &[("a.Money", -5), ("a.Sum\x1b", -8)]),
        failed("a.LabelTest", &[("a.Label", 0)]),
        failed("a.MoneyTest", &[("a.Money", 0), ("a.Sum\x1b", -3)]),
        failed("a.WeatherTest", &[]),
    ];
    let names = results.each_ref().map(|it| it.class.as_str());
    Run::of(vec![suite(&names)]).results(results.clone())
}

#[test]
fn a_shared_cause_comes_before_other_failures() {
    let ended = red_run().end(End::Complete);
    assert_snapshot!(ended.screen.split_once("──────────\n").unwrap().1);
    let causes = &ended.json["causes"];
    assert_eq!(causes[0]["first"], ended.json["failures"][2]);
    assert_eq!(causes[0]["alternatives"], json!(["a.Sum\x1b"]));
    assert_eq!(causes[0]["failed"], 2);
    assert_eq!(causes[1]["cause"], "a.Label");
    assert!(causes[2].is_null());
}

#[test]
fn a_change_outweighs_a_slightly_better_fit() {
    let mut run = red_run();
    run.reporter.changed_classes(["a.Sum\x1b$1".to_owned()]);
    let cause = &run.end(End::Complete).json["causes"][0];
    assert_eq!(cause["cause"], "a.Sum\x1b");
    assert_eq!(cause["reasons"][0], "it has changed since the last pass");
}

#[test]
fn unchanged_classes_are_skipped_and_the_others_say_why_they_run() {
    let folder = tempdir().unwrap();
    let report = folder.path().join("TEST-a.Old.xml");
    fs::write(&report, "stale").unwrap();
    let suite = reported_suite(folder.path(), &["a.A", "a.B", "a.New"]);
    let mut run = Run::new(settings());
    let unchanged = [("a.Old".to_owned(), 3), ("a.Older".to_owned(), 4)];
    run.reporter.unchanged(&suite, &unchanged).unwrap();
    run.reporter.affected(&suite, "a.New", "it is\nnew");
    run.reporter.affected(&suite, "a.A", "a.Cart.total changed");
    run.reporter.affected(&suite, "a.B", "a.Cart.total changed");
    let results = ["a.A", "a.B", "a.New"].map(|it| class(it, Passed));
    let ended = run.job(vec![suite]).results(results).end(End::Complete);

    assert_snapshot!(ended.screen);
    let classes = &ended.json["classes"];
    assert_eq!(classes[0]["outcome"], "skipped");
    assert_eq!(classes[0]["skip_reason"], "unchanged");
    assert_eq!(classes[2]["why"], "a.Cart.total changed");
    let xml = fs::read_to_string(report).unwrap();
    assert!(xml.contains(r#"<skipped message="unchanged since it last passed""#));
}

#[test]
fn a_run_of_only_unchanged_classes_passes() {
    let mut run = Run::new(settings());
    let unchanged = [("a.Old".to_owned(), 3)];
    run.reporter.unchanged(&suite(&[]), &unchanged).unwrap();
    assert_eq!(run.end(End::Complete).verdict, Verdict::Passed);
}
