//! Each test describes how a class behaves, and checks the verdict that it is led to.

use std::time::SystemTime;

use furrow_protocol::{Output, TestClass};

use super::*;

const SERIAL_BUILD: Rules = Rules {
    trusts_shared: false,
    is_crowded: true,
    build_is_serial: true,
    audits: false,
    retries: 0,
};

fn class(name: &str) -> TestClass {
    let name = name.to_owned();
    TestClass {
        name,
        ..TestClass::default()
    }
}

fn run(status: Status) -> ClassRun {
    let test = TestResult {
        class: "Victim".to_owned(),
        name: "works".to_owned(),
        display_name: None,
        method: None,
        status,
        duration: Duration::ZERO,
        problem: None,
        output: Output::default(),
    };
    ClassRun {
        tests: vec![test],
        ending: Ending::Completed,
        started: SystemTime::UNIX_EPOCH,
        duration: Duration::ZERO,
        output: Output::default(),
        leads: Vec::new(),
        inputs: None,
    }
}

fn failing_if(fails: bool) -> ClassRun {
    run(if fails {
        Status::Failed
    } else {
        Status::Passed
    })
}

/// The first attempt follows `P0` to `P9`, beside `N0` to `N2`. `behave` is given the names of the
/// classes in each attempt's company, and "reset" if its JVM is shared.
fn judge(rules: Rules, mut behave: impl FnMut(&[&str]) -> ClassRun) -> (Verdict, usize) {
    let neighbour = |number| Neighbour {
        suite: 0,
        class: class(&format!("N{number}")),
        followers: Vec::new(),
        worker: 2,
        head_start: Duration::ZERO,
    };
    let mut inquiry = Inquiry::default();
    for attempts in 1..50 {
        let mode = inquiry.demand(rules).map_or(Mode::Usual, |(mode, _)| mode);
        let (predecessors, neighbours) = match mode.clone() {
            Mode::Usual => (
                (0..10).map(|it| class(&format!("P{it}"))).collect(),
                (0..3).map(neighbour).collect(),
            ),
            Mode::Fresh => (Vec::new(), Vec::new()),
            Mode::After(classes) => (classes, Vec::new()),
            Mode::Beside(classes) => (Vec::new(), classes),
        };
        let company = predecessors
            .iter()
            .chain(neighbours.iter().map(|it| &it.class));
        let mut company = Vec::from_iter(company.map(|it| it.name.as_str()));
        company.extend(matches!(mode, Mode::Usual | Mode::After(_)).then_some("reset"));
        let run = behave(&company);
        let attempt = Attempt {
            run,
            retirement: None,
            distrust: None,
            metrics: Default::default(),
            predecessors,
            neighbours,
        };
        match inquiry.advance(&mode, attempt, rules) {
            Step::Again(next) | Step::Confirm(next, _) => inquiry = next,
            Step::Verdict(verdict) => return (verdict, attempts),
        }
    }
    panic!("no verdict");
}

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&it| it.to_owned()).collect()
}

#[test]
fn a_real_failure_takes_one_confirmation() {
    let (verdict, attempts) = judge(SERIAL_BUILD, |_| failing_if(true));
    assert_eq!(
        (verdict.outcome, verdict.finding, attempts),
        (Outcome::Failed, None, 2)
    );
}

#[test]
fn any_one_polluter_is_named() {
    for polluter in ["P0", "P4", "P5", "P9"] {
        let (verdict, _) = judge(SERIAL_BUILD, |company| {
            failing_if(company.contains(&polluter))
        });
        assert_eq!(verdict.outcome, Outcome::Passed);
        assert_eq!(
            verdict.finding,
            Some(Finding::IsolationMiss {
                polluters: strings(&[polluter])
            })
        );
    }
}

#[test]
fn two_polluters_that_need_each_other_are_both_named() {
    let (verdict, _) = judge(SERIAL_BUILD, |company| {
        failing_if(company.contains(&"P0") && company.contains(&"P1"))
    });
    assert_eq!(
        verdict.finding,
        Some(Finding::IsolationMiss {
            polluters: strings(&["P0", "P1"])
        })
    );
}

#[test]
fn a_class_that_sees_the_rewriting_blames_no_other() {
    let (verdict, _) = judge(SERIAL_BUILD, |company| {
        failing_if(company.contains(&"reset"))
    });
    assert_eq!(
        verdict.finding,
        Some(Finding::IsolationMiss {
            polluters: Vec::new()
        })
    );
}

#[test]
fn a_collision_passes_only_where_the_build_is_serial() {
    let collides = |company: &[&str]| failing_if(company.contains(&"N1"));
    let (verdict, _) = judge(SERIAL_BUILD, collides);
    assert_eq!(verdict.outcome, Outcome::Passed);
    assert_eq!(
        verdict.finding,
        Some(Finding::Collision {
            neighbours: strings(&["N1"])
        })
    );

    let (verdict, _) = judge(
        Rules {
            build_is_serial: false,
            ..SERIAL_BUILD
        },
        collides,
    );
    assert_eq!(verdict.outcome, Outcome::Failed);
    assert_eq!(
        verdict.finding,
        Some(Finding::Unstable {
            neighbours: strings(&["N0", "N1", "N2"])
        })
    );
}

#[test]
fn chance_rarely_turns_a_flaky_test_green() {
    // Every sequence of coin tosses that starts with a failure.
    let green = (0..1_u32 << 14).filter(|tosses| {
        let mut tosses = tosses << 1 | 1;
        let (verdict, _) = judge(SERIAL_BUILD, |_| {
            let fails = tosses & 1 == 1;
            tosses >>= 1;
            failing_if(fails)
        });
        verdict.outcome == Outcome::Passed
    });
    assert!(green.count() < (1 << 14) / 150);
}

#[test]
fn a_test_that_fails_every_other_time_stays_red() {
    let mut fails = false;
    let (verdict, _) = judge(SERIAL_BUILD, |_| {
        fails = !fails;
        failing_if(fails)
    });
    assert_eq!(verdict.outcome, Outcome::Failed);
}

#[test]
fn only_retries_turn_a_flaky_test_green() {
    for (failures, retries, expected) in [
        (1, 0, Outcome::Failed),
        (1, 1, Outcome::Passed),
        (3, 1, Outcome::Failed),
        (3, 2, Outcome::Passed),
    ] {
        let mut attempts = 0;
        let (verdict, _) = judge(
            Rules {
                retries,
                ..SERIAL_BUILD
            },
            |_| {
                attempts += 1;
                failing_if(attempts <= failures)
            },
        );
        assert_eq!(
            verdict.outcome, expected,
            "{failures} failures, {retries} retries"
        );
        assert_eq!(
            matches!(verdict.finding, Some(Finding::Flaky { .. })),
            expected == Outcome::Passed
        );
    }
}

#[test]
fn an_audit_finds_a_false_pass_and_a_false_skip() {
    for shared in [Status::Passed, Status::Skipped] {
        let behave = |company: &[&str]| {
            run(if company.is_empty() {
                Status::Failed
            } else {
                shared
            })
        };
        let (verdict, _) = judge(
            Rules {
                audits: true,
                ..SERIAL_BUILD
            },
            behave,
        );
        assert_eq!(verdict.outcome, Outcome::Failed);
        assert_eq!(
            verdict.finding,
            Some(Finding::AuditDifference {
                tests: strings(&["Victim#works"])
            })
        );
    }
}

#[test]
fn a_host_that_kills_the_jvm_costs_retries_until_they_run_out() {
    for (losses, expected) in [(2, Outcome::Passed), (3, Outcome::Failed)] {
        let mut attempts = 0;
        let (verdict, _) = judge(SERIAL_BUILD, |_| {
            attempts += 1;
            let lost = Ending::Lost {
                reason: "killed".to_owned(),
            };
            let ending = if attempts <= losses {
                lost
            } else {
                Ending::Completed
            };
            ClassRun {
                ending,
                ..run(Status::Passed)
            }
        });
        assert_eq!((verdict.outcome, verdict.finding), (expected, None));
    }
}
