//! Whatever text a test produces stays text.

use std::fs;
use std::time::Duration;

use furrow_protocol::*;
use furrow_report::End;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::harness::*;

const AWKWARD: &[&str] = &[
    "\0",
    "\x1b[31m",
    "\x1b]0;",
    "\x07",
    "\x7f",
    "\u{9b}",
    "\u{202e}",
    "\u{fffe}",
    "\u{ffff}",
    "\r",
    "\n",
    "\t",
    "]]>",
    "<",
    "&",
    "\"",
    "'",
    "$",
    "/",
    "..",
    " ",
    "🌾",
    "\n\tat ",
    "\n\t- ",
    "\n\t... ",
    "\n\"",
    "org.junit.A.b(",
    "java.lang.reflect.Method.invoke(",
];

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        12 => select(AWKWARD).prop_map(str::to_owned),
        6 => any::<char>().prop_map(String::from),
        1 => any::<char>().prop_map(|c| c.to_string().repeat(300)),
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

fn any_test() -> impl Strategy<Value = TestResult> {
    let statuses = [
        Status::Passed,
        Status::Skipped,
        Status::Failed,
        Status::Errored,
    ];
    (select(statuses.to_vec()), prop::array::uniform8(text())).prop_map(
        |(status, [class, name, method, kind, message, trace, stdout, stderr])| TestResult {
            display_name: Some(name.clone()),
            method: Some(method),
            problem: Some(Problem {
                kind,
                message,
                trace,
            }),
            output: Output { stdout, stderr },
            ..test(&class, &name, status)
        },
    )
}

fn any_result() -> impl Strategy<Value = ClassResult> {
    let tests = || prop::collection::vec(any_test(), 0..4);
    let ending = prop_oneof![
        Just(Ending::Completed),
        text().prop_map(|how| Ending::Died { how }),
        text().prop_map(|reason| Ending::Lost { reason }),
        text().prop_map(|thread_dump| Ending::TimedOut {
            limit: Duration::ZERO,
            thread_dump
        }),
    ];
    let finding = prop::option::of(prop_oneof![
        text().prop_map(|name| Finding::IsolationMiss {
            polluters: vec![name]
        }),
        text().prop_map(|neighbour| Finding::Collision {
            neighbours: vec![neighbour]
        }),
        text().prop_map(|name| Finding::Unstable {
            neighbours: vec![name]
        }),
        text().prop_map(|name| Finding::AuditDifference { tests: vec![name] }),
        tests().prop_map(|failures| Finding::Flaky { failures }),
    ]);
    (text(), tests(), ending, finding).prop_map(|(class, tests, ending, finding)| ClassResult {
        finding,
        ..result(&class, tests, ending)
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn reports_are_well_formed_and_the_terminal_gets_no_control_character(
        result in any_result(),
        word in text(),
        verbose: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let odd_suite = Suite {
            module: word.clone(),
            report_suffix: Some(word.clone()),
            ..reported_suite(folder.path(), &[&result.class])
        };
        let mut settings = settings();
        settings.verbose = verbose;
        settings.rerun_suffix.push(word.clone());
        let mut run = Run::new(settings);
        run.reporter.status(&word);
        run.reporter.warn(&word);
        let failed = result.outcome == Outcome::Failed;
        let ended = run
            .job(vec![odd_suite, suite(&[&word])])
            .events([
                Event::Retired { suite: 0, class: word.clone(), reason: word.clone() },
                Event::Confirming(result.clone()),
                Event::Finished(result),
            ])
            .end(End::Aborted(word.clone()));

        let is_raw = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
        prop_assert!(!ended.screen.contains(is_raw));
        prop_assert!(!ended.json_text.contains(is_raw));
        prop_assert_eq!(ended.json["error"].as_str(), Some(word.as_str()));

        let files: Vec<_> = fs::read_dir(folder.path()).unwrap().map(Result::unwrap).collect();
        prop_assert_eq!(files.len(), 1);
        let xml = fs::read_to_string(files[0].path()).unwrap();
        let document = roxmltree::Document::parse(&xml).unwrap();
        let elements = |tag| document.descendants().filter(|node| node.has_tag_name(tag)).count();
        for (total, tag) in [("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")] {
            let claimed = document.root_element().attribute(total).unwrap();
            prop_assert_eq!(claimed, elements(tag).to_string());
        }
        prop_assert_eq!(elements("failure") + elements("error") > 0, failed);
    }

    #[test]
    fn a_shell_reads_the_rerun_command_as_it_was_meant(method in "[a-z $'\"`\\\\;*!()é]{1,12}") {
        let tests = vec![test("a.T$In", &method, Status::Failed)];
        let run = Run::of(vec![suite(&["a.T"])]).results([result("a.T", tests, Ending::Completed)]);
        let json = run.end(End::Complete).json;
        let words = shlex::split(json["failures"][0]["rerun"].as_str().unwrap()).unwrap();
        let pattern = format!("a.T$In#{method}");
        prop_assert_eq!(words, ["furrow", "run", "my shop", "--test", &pattern, "--", "-Pci"]);
    }
}
