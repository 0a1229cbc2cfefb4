//! Chains and locks in local runs, on real JVMs.

mod director;
#[path = "farm/harness_http.rs"]
mod harness_http;
#[path = "farm/harness_server.rs"]
mod harness_server;
mod maven_project;
mod support;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use director::{CHAIN, Director, at_first, verdicts};
use harness_server::Server;
use maven_project::Project;
use rustix::process::Signal;
use support::eventually;

const LAST: [&str; 2] = ["--test", "CloseTest"];
const ALL_PASSED: &str = "Close:passed Fill:passed Open:passed";

#[test]
fn a_chain_has_a_jvm_to_itself_under_each_isolation() {
    let director = Director::new();
    let corpus = director.corpus(&format!("workers = 1\ntest = ['!Port*,*Test']\n{CHAIN}"));
    for flag in [
        "--isolation=reset",
        "--isolation=fork",
        "--isolation=none",
        "--audit",
    ] {
        let (run, order) = director.direct(corpus.command(&[flag]), |_| "pass");
        let run = run.expect_clean();
        assert_eq!(verdicts(&run), format!("Bystander:passed {ALL_PASSED}"));
        assert_eq!(order.replace("Bystander", "").trim(), "Open Fill Close");
        assert_eq!(run.jvms_used(), if flag == "--audit" { 3 } else { 2 });
    }
}

#[test]
fn a_class_brings_along_all_that_it_follows() {
    let director = Director::new();
    let corpus = director.corpus(CHAIN);
    let order = |arguments: &[&str]| director.direct(corpus.command(arguments), |_| "pass").1;
    assert_eq!(order(&["--test", "OpenTest"]), "Open");
    assert_eq!(order(&["--test", "FillTest,OpenTest#looks"]), "Open Fill");
    assert_eq!(order(&LAST), "Open Fill Close");

    let (run, ran) = director.direct(corpus.command(&LAST), at_first(9, "Fill", "fail"));
    let run = run.expect_status(1);
    assert_eq!(verdicts(&run), "Close:passed Fill:failed Open:passed");
    assert_eq!(ran, "Open Fill Close");
    assert_eq!(order(&["--failed"]), "Open Fill");
    for _ in 0..2 {
        let changed = ["--changed", "--test", "CloseTest"];
        assert_eq!(order(&changed), "Open Fill Close");
    }
}

#[test]
fn what_follows_the_end_of_the_jvm_fails_and_says_why() {
    let director = Director::new();
    let corpus = director.corpus(&format!("timeout = '15s'\n{CHAIN}"));
    for (answer, why) in [
        ("exit", "exited with status 0"),
        ("600000", "ran past the time limit"),
    ] {
        let (run, order) = director.direct(corpus.command(&LAST), at_first(9, "Fill", answer));
        let run = run.expect_status(1);
        assert_eq!(verdicts(&run), "Close:failed Fill:failed Open:passed");
        assert_eq!(order, "Open Fill");
        let report = corpus.report("bound.CloseTest");
        assert!(
            report.contains(&format!("{why} in bound.FillTest")),
            "{report}"
        );
    }
}

#[test]
fn each_class_of_a_chain_has_its_own_time_limit() {
    let director = Director::new();
    let corpus = director.corpus(&format!("timeout = '10s'\n{CHAIN}"));
    let nap = |class: &str| if class == "Open" { "pass" } else { "5500" };
    let (run, _) = director.direct(corpus.command(&LAST), |it| nap(&it.class));
    assert_eq!(verdicts(&run.expect_clean()), ALL_PASSED);
}

#[test]
fn a_retry_runs_the_chain_from_its_start() {
    let director = Director::new();
    let corpus = director.corpus(&format!("retries = 1\n{CHAIN}"));
    for (answer, expected) in [
        ("fail", "Open Fill Close Open Fill Close"),
        ("exit", "Open Fill Open Fill Close"),
    ] {
        let (run, order) = director.direct(corpus.command(&LAST), at_first(1, "Fill", answer));
        let run = run.expect_status(0);
        assert_eq!((&*verdicts(&run), &*order), (ALL_PASSED, expected));
        assert_eq!(run.by_class("findings", "kind")["bound.FillTest"], "flaky");
    }
}

#[test]
fn a_chain_passes_only_if_one_run_of_it_does() {
    let director = Director::new();
    for (retries, status) in [(1, 1), (2, 0)] {
        let corpus = director.corpus(&format!("retries = {retries}\n{CHAIN}"));
        let mut round = 0;
        let (run, _) = director.direct(corpus.command(&LAST), |visit| {
            round += usize::from(visit.class == "Open");
            match (round, visit.class.as_str()) {
                (1, "Open") | (2, "Fill") => "fail",
                _ => "pass",
            }
        });
        run.expect_status(status);
        assert_eq!(round, retries + 1);
    }
}

#[test]
fn a_collision_with_a_chain_is_proved_by_replaying_the_chain() {
    let director = Director::new();
    let corpus = director.corpus(CHAIN);
    let command = corpus.command(&["--workers", "2", "--test", "Fill*,By*"]);
    let mut seen = HashSet::new();
    // The bystander fails at first, and then whenever the chain is under way.
    let (run, order) = director.direct(command, |visit| {
        match (visit.class.as_str(), seen.insert(visit.class.clone())) {
            ("Bystander", true) => return "fail",
            ("Open", false) => {
                if let Some(bystander) = director.visit_within(Duration::from_secs(60)) {
                    let process = PathBuf::from(format!("/proc/{}", bystander.jvm));
                    bystander.answer("fail");
                    eventually("its JVM ends", || !process.exists());
                }
            }
            _ => {}
        }
        "pass"
    });
    let run = run.expect_status(0);
    let kinds = run.by_class("findings", "kind");
    assert_eq!(kinds["bound.BystanderTest"], "collision", "{}", run.text);
    assert!(order.matches("Open Fill").count() > 2, "{order}");
}

#[test]
fn classes_that_inherit_a_lock_take_turns_while_others_run_beside_them() {
    let director = Director::new();
    let corpus = director.corpus(&director.lock("port", "Listening"));
    let mut run = Server::spawn(corpus.command(&["--workers", "3", "--test", "Port*,By*"]));
    let first = [director.expect(""), director.expect("")];
    assert!(first.iter().any(|it| it.class == "Bystander"));
    assert!(director.visit_within(Duration::from_secs(2)).is_none());
    first.into_iter().for_each(|it| it.answer("pass"));
    (0..3).for_each(|_| director.expect("Port").answer("300"));
    assert_eq!(run.finish().expect_clean().outcomes().len(), 5);
}

#[test]
fn confirmations_and_replays_hold_the_locks_too() {
    let director = Director::new();
    let locks = ["Port1", "Port2"].map(|it| director.lock(it, &format!("{it}Test")));
    let corpus = director.corpus(&locks.concat());
    let arguments = [
        "--workers",
        "1",
        "--order",
        "name",
        "--test",
        "Port1*,Port2*",
    ];
    let mut polluted = Vec::new();
    let (run, order) = director.direct(corpus.command(&arguments), |visit| {
        assert!(director.is_held(&visit.class), "{}", visit.class);
        polluted.extend((visit.class == "Port1").then_some(visit.jvm));
        match visit.class == "Port2" && polluted.contains(&visit.jvm) {
            true => "fail",
            false => "pass",
        }
    });
    assert_eq!(run.json["isolation_misses"], 1, "{}", run.text);
    run.expect_status(0);
    assert!(order.matches("Port1").count() > 2, "{order}");
    assert!(!director.is_held("Port1") && !director.is_held("Port2"));
}

#[test]
fn a_lock_holds_against_another_project_until_its_holder_is_killed() {
    let director = Director::new();
    let [one, other] = [(); 2].map(|()| director.corpus(&director.lock("port", "Port*")));
    let holder = Server::spawn(one.command(&["--test", "Port1Test"]));
    let _holding = director.expect("Port1");
    let start_waiting = || {
        let run = Server::spawn(other.command(&["--test", "Port2Test", "--timeout", "10s"]));
        let notice = "bound.Port2Test has waited 5 s for the lock port-";
        eventually("the wait is shown", || run.log().contains(notice));
        run
    };

    let mut interrupted = start_waiting();
    interrupted.signal(Signal::INT);
    interrupted.finish().expect_status(130);

    let mut patient = start_waiting();
    assert!(director.visit_within(Duration::from_secs(6)).is_none());
    holder.signal(Signal::KILL);
    director.expect("Port2").answer("pass");
    assert_eq!(patient.finish().expect_clean().jvms_used(), 1);
}

#[test]
fn fail_fast_does_not_wait_for_a_lock() {
    let director = Director::new();
    let [one, other] = [(); 2].map(|()| director.corpus(&director.lock("port", "Port*")));
    let _holder = Server::spawn(one.command(&["--test", "Port1Test"]));
    let _holding = director.expect("Port1");
    let arguments = ["--test", "Port2Test,By*", "--workers", "2", "--fail-fast"];
    let (run, order) = director.direct(other.command(&arguments), |_| "fail");
    assert_eq!(verdicts(&run.expect_status(1)), "Bystander:failed");
    assert!(!order.contains("Port"));
}

#[test]
fn a_bad_constraint_is_named() {
    let director = Director::new();
    let corpus = director.corpus("");
    let chain = |classes: &str| format!("[[constraints.chain]]\nclasses = [{classes}]\n");
    let lock = |classes: &str| director.lock("port", classes);
    for (settings, named) in [
        (chain("'OpenTest'"), "needs two classes"),
        (chain("'Open*', 'FillTest'"), "\"Open*\" is none"),
        (chain("'OpnTest', 'FillTest'"), "matches OpnTest;"),
        (
            chain("'OpenTest', 'other.FillTest'"),
            "matches other.FillTest;",
        ),
        (lock("Port1Test, Prot*"), "matches Prot*;"),
        (lock("Port*,!Port9Test"), "matches Port9Test;"),
        (lock("Assertions"), "matches Assertions;"),
        (chain("'Listening', 'FillTest'"), "after Listening, which"),
        (chain("'OpenTest', 'FillTest$Inner'"), "is a nested class"),
        (lock("Port1Test#hasThePort"), "names methods"),
        (lock("%regex[(]"), "%regex[(]"),
        (director.lock(&"x".repeat(80), "Port*"), "1 to 80 bytes"),
        (lock("Port*") + "scope = 'world'", "unknown variant `world`"),
        (lock("Port*").repeat(2) + "scope = 'job'", "two scopes"),
        ("[[constraints.locks]]".to_owned(), "unknown field `locks`"),
    ] {
        director.configure(&corpus, &settings);
        let run = corpus.run(&["--list", "--test", "Fill*"]).expect_status(2);
        assert_eq!(run.text.matches(named).count(), 1, "{}", run.text);
        assert!(run.text.contains("furrow.toml"), "{}", run.text);
    }
    let optional = chain("'OpenTest', 'GoneTest', 'FillTest'") + "optional = true";
    director.configure(&corpus, &optional);
    let run = corpus.run(&["--list", "--test", "Fill*"]).expect_status(0);
    let listed = Vec::from_iter(run.by_class("classes", "name").into_keys());
    assert_eq!(listed, ["bound.FillTest", "bound.OpenTest"]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let corpus = Director::new().corpus("");
    let settings = format!("\u{feff}{}", CHAIN.replace('\n', "\r\n"));
    std::fs::write(corpus.path("furrow.toml"), settings).unwrap();
    let run = corpus.run(&["--list", "--test", "Close*"]).expect_status(0);
    assert_eq!(run.list("classes").len(), 3);
}

#[test]
fn a_cycle_is_shown_before_anything_is_built() {
    let project = Project::copy("shaded");
    let back = "[[constraints.chain]]\nclasses = ['CloseTest', 'OpenTest']";
    project.write("furrow.toml", &format!("{CHAIN}{back}"));
    let run = project.run(&[]).expect_status(2);
    let cycle = "FillTest -> bound.CloseTest -> OpenTest -> FillTest";
    assert!(run.text.contains(cycle), "{}", run.text);
    assert!(!project.has("lib/target"));
}

#[test]
fn names_may_be_of_modules_that_are_not_built() {
    let project = Project::copy("shaded");
    let lock = |classes: &str| {
        let lock = Director::new().lock("till", classes);
        project.write("furrow.toml", &lock);
    };
    lock("app.Till*,CoinTest,RelocationTest");
    let run = project.run(&["--", "-pl", "lib"]).expect_clean();
    assert_eq!(Vec::from_iter(run.outcomes().into_keys()), ["lib.CoinTest"]);
    lock("app.Coin*,Coin");
    let run = project.run(&["--", "-pl", "lib"]).expect_status(2);
    assert!(
        run.text.contains("matches app.Coin*, Coin;"),
        "{}",
        run.text
    );

    let across = "[[constraints.chain]]\nclasses = ['CoinTest', 'TillTest']";
    project.write("furrow.toml", across);
    let run = project.run(&["--list"]).expect_status(2);
    let fault = "app.TillTest must run after CoinTest, which is no test class of its module";
    assert!(run.text.contains(fault), "{}", run.text);
}
