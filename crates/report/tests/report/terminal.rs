//! The text for people, and the JSON beside it.

use std::io::{self, Write};
use std::time::Duration;

use furrow_protocol::*;
use furrow_report::{End, Reporter, Settings, Verdict};
use insta::assert_snapshot;
use regex::Regex;

use crate::harness::*;

const TRACE: &str = "\
java.lang.IllegalStateException: no price
for this item
\tat org.junit.jupiter.api.Assertions.fail(Assertions.java:138)
\tat java.base/java.util.Optional.orElseThrow(Optional.java:403)
\tat shop.Cart.total(Cart.java:31)
\tat shop.Cart.total(Cart.java:31)
\tat shop.CartTest.lambda$totals$0(CartTest.java:19)
\tat org.junit.jupiter.api.AssertAll.assertAll(AssertAll.java:44)
\tat shop.BaseTest.totals(BaseTest.java:18)
\tat java.base/jdk.internal.reflect.NativeMethodAccessorImpl.invoke0(Native Method)
\tat java.base/java.lang.reflect.Method.invoke(Method.java:569)
\tat org.junit.platform.commons.util.ReflectionUtils.invokeMethod(ReflectionUtils.java:728)
\tat org.extension.Interceptor.intercept(Interceptor.java:5)
\tat org.junit.platform.launcher.core.DefaultLauncher.execute(DefaultLauncher.java:85)
\tat furrow.Runner.main(Runner.java:40)
\tSuppressed: java.io.IOException: not closed
\t\tat shop.Till.close(Till.java:9)
\t\t... 11 more
Caused by: java.lang.NumberFormatException: For input string: \"x\"
\tat java.base/java.lang.Integer.parseInt(Integer.java:668)
\t... 12 more
";

const THREAD_DUMP: &str = "\
\"Finalizer\" WAITING
\tat java.base@17/java.lang.Object.wait(Native Method)

\"till\" BLOCKED
\tat app//shop.Till.open(Till.java:4)
\t- waiting to lock java.lang.Object@1
\tat app//shop.Till$$Lambda$1/0x0000000800c01000.run(Unknown Source)
\tat java.base@17/java.lang.Thread.run(Thread.java:840)

\"main\" BLOCKED
\tat app//shop.HangTest.works(HangTest.java:12)
\t- locked java.lang.Object@1
\tat java.base@17/java.lang.reflect.Method.invoke(Method.java:569)
\tat app//furrow.Runner.main(Runner.java:40)
";

fn cart_failure() -> ClassResult {
    let mut totals = test("shop.CartTest$Full", "totals(int)[2]", Status::Errored);
    totals.method = Some("totals".into());
    totals.display_name = Some("two items".into());
    totals.output = printed("\x1b[32mINFO\x1b[0m adding\r\n", "bell \x07\n");
    totals.problem = Some(Problem {
        kind: "java.lang.IllegalStateException".into(),
        message: "no price\nfor this item".into(),
        trace: TRACE.into(),
    });
    let tests = vec![test("shop.CartTest", "adds", Status::Passed), totals];
    let mut cart = result("shop.CartTest", tests, Ending::Completed);
    cart.run.output = printed("set up\n", "");
    cart
}

fn retired(class: &str, reason: &str) -> Event {
    Event::Retired {
        suite: 0,
        class: class.into(),
        reason: reason.into(),
    }
}

#[test]
fn a_run_with_every_kind_of_result() {
    let timeout = Ending::TimedOut {
        limit: Duration::from_secs(10),
        thread_dump: THREAD_DUMP.into(),
    };
    let mut hang = result("shop.HangTest", vec![], timeout);
    hang.run.duration = Duration::from_secs(10);
    let death = Ending::Died {
        how: "exited with status 0".into(),
    };
    let names = || vec!["shop.PassTest".to_owned()];
    let failures = vec![test("shop.FlakyTest", "works", Status::Failed)];
    let results = [
        class("shop.PassTest", Status::Passed),
        class("shop.SkipTest", Status::Skipped),
        cart_failure(),
        hang,
        result(
            "shop.ExitTest",
            vec![test("shop.ExitTest", "first", Status::Passed)],
            death,
        ),
        found(
            "shop.MissTest",
            Outcome::Passed,
            Finding::IsolationMiss { polluters: names() },
        ),
        found(
            "shop.PortTest",
            Outcome::Passed,
            Finding::Collision {
                neighbours: vec!["shop.PassTest".into()],
            },
        ),
        found(
            "shop.ShakyTest",
            Outcome::Failed,
            Finding::Unstable {
                neighbours: names(),
            },
        ),
        found(
            "shop.FlakyTest",
            Outcome::Passed,
            Finding::Flaky { failures },
        ),
        found(
            "shop.AuditTest",
            Outcome::Failed,
            Finding::AuditDifference {
                tests: vec!["works".into()],
            },
        ),
    ];
    let classes: Vec<_> = results.iter().map(|result| result.class.as_str()).collect();

    let mut run = Run::new(settings());
    run.reporter.status("compiling core");
    run.reporter
        .status("too soon after the last one to be printed");
    run.reporter.warn("a setting was waived");
    let mut run = run.job(vec![suite(&classes)]).results(results).events([
        retired("shop.HangTest", "it timed out"),
        retired("shop.PassTest", "thread pool-1 is alive"),
        retired("shop.PortTest", "thread pool-22 is alive"),
    ]);
    run.reporter.end_job(Usage {
        jvms_used: 4,
        peak_rss_bytes: Some(90 << 20),
        median_pause: Some(Duration::from_micros(1200)),
    });
    let ended = run.end(End::Complete);

    assert_snapshot!("every_kind_text", ended.screen);
    let times = Regex::new(r#"(?m)^(  "(build_|test_phase_)?seconds": )[^,]+"#).unwrap();
    assert_snapshot!(
        "every_kind_json",
        times.replace_all(&ended.json_text, "${1}0")
    );
}

#[test]
fn a_failure_shows_at_once_and_only_once() {
    let confirming = || Event::Confirming(cart_failure());
    let run = Run::of(vec![suite(&["shop.CartTest"])]).events([confirming()]);
    assert!(run.screen.text().contains("Cart.java:31"));

    let screen = run
        .events([confirming()])
        .results([cart_failure()])
        .end(End::Complete)
        .screen;
    assert_eq!(screen.matches("Cart.java:31").count(), 1);
    assert_eq!(screen.matches("CONFIRMING").count(), 1);
    assert!(screen.contains("1 failed; details above"));
}

#[test]
fn a_failure_that_only_the_confirmation_had_is_shown() {
    let run = Run::of(vec![suite(&["shop.CartTest"])])
        .events([Event::Confirming(cart_failure())])
        .results([class("shop.CartTest", Status::Failed)]);
    assert!(
        run.screen
            .text()
            .contains("shop.CartTest.works(Source.java:7)")
    );
}

#[test]
fn an_inherited_tests_trace_ends_at_the_test() {
    let mut inherited = cart_failure();
    inherited.run.tests[1].class = "shop.SubTest".into();
    let screen = Run::of(vec![suite(&["shop.CartTest"])])
        .results([inherited])
        .screen
        .text();
    assert!(
        screen.contains("(BaseTest.java:18)\n      Suppressed"),
        "{screen}"
    );
}

#[test]
fn an_interrupted_run_says_what_was_running() {
    let web = Suite {
        module: "web".into(),
        execution: "slow".into(),
        ..suite(&["WebTest"])
    };
    let ended = Run::of(vec![suite(&["A", "B", "C", "D"]), web])
        .events(["A", "B", "C"].map(started))
        .events([
            Event::Started {
                suite: 1,
                class: "WebTest".into(),
            },
            Event::Confirming(class("C", Status::Failed)),
        ])
        .results([class("A", Status::Passed)])
        .end(End::Interrupted);
    assert_snapshot!(ended.screen);
    assert_eq!(ended.json["unfinished"].as_array().unwrap().len(), 4);
}

#[test]
fn floods_are_cut_short() {
    let flood = "a line\n".repeat(1000) + &"y".repeat(10_000);
    let mut tests: Vec<_> = (0..5000)
        .map(|n| test("A", &format!("t{n}"), Status::Failed))
        .collect();
    tests[0].output = printed(&flood, "");
    tests[1].problem.as_mut().unwrap().trace =
        "\tat A.a(A:1)\n\tat A.b(A:2)\n".repeat(512) + "Caused by: root";
    let ended = Run::of(vec![suite(&["A"])])
        .results([result("A", tests, Ending::Completed)])
        .end(End::Complete);

    assert!(ended.screen.len() < 5000, "{}", ended.screen);
    assert!(ended.screen.contains("Caused by: root"));
    assert!(ended.screen.contains("4990 more failures in this class"));
    assert_eq!(ended.json["classes"][0]["failed"], 5000);
    assert_eq!(ended.json["failures"].as_array().unwrap().len(), 100);
}

#[test]
fn only_verbose_shows_what_a_passing_test_printed() {
    for verbose in [false, true] {
        let mut passing = class("A", Status::Passed);
        passing.run.tests[0].output = printed("from the test\n", "");
        passing.run.output = printed("", "from the class\n");
        let run = Run::new(Settings {
            verbose,
            ..settings()
        })
        .job(vec![suite(&["A"])])
        .results([passing]);
        assert_eq!(run.screen.text().contains("from the test"), verbose);
        assert_eq!(run.screen.text().contains("from the class"), verbose);
    }
}

#[test]
fn an_error_before_any_test_stands_alone() {
    let ended = Run::new(settings()).end(End::Aborted("no JDK".into()));
    assert_eq!(ended.screen, "");
    assert_eq!(ended.json["error"], "no JDK");
    assert_eq!(ended.json["outcome"], "unfinished");
}

struct Broken(io::ErrorKind);

impl Write for Broken {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(self.0.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_closed_pipe_is_no_error_but_lost_json_is() {
    let finish = |kind| {
        let mut reporter = Reporter::with_writers(settings(), Broken(kind), Broken(kind));
        reporter.begin_job(&job(vec![suite(&["A"])])).unwrap();
        reporter
            .event(&Event::Finished(class("A", Status::Failed)))
            .unwrap();
        reporter.finish(End::Complete).ok()
    };
    assert_eq!(finish(io::ErrorKind::BrokenPipe), Some(Verdict::Failed));
    assert_eq!(finish(io::ErrorKind::StorageFull), None);
}
