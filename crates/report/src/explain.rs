//! The words for a result, shared by the terminal, the XML and the JSON.

use std::borrow::Cow;
use std::time::Duration;

use furrow_protocol::{ClassResult, Ending, Finding, Outcome, Output, Problem, Status, TestResult};

use crate::{Settings, text};

/// A class's tests. A class that failed although none of them did gets one more, which says why,
/// so that whatever counts failed tests sees the failure.
pub fn tests(result: &ClassResult) -> Cow<'_, [TestResult]> {
    let run = &result.run;
    if result.outcome != Outcome::Failed || run.failures().next().is_some() {
        return Cow::Borrowed(&run.tests);
    }
    let why = remarks(result)
        .next()
        .unwrap_or_else(|| "the class failed".to_owned());
    let mut tests = run.tests.clone();
    tests.push(class_error(&result.class, why));
    Cow::Owned(tests)
}

/// An error of the class itself, not of one of its tests.
pub fn class_error(class: &str, message: String) -> TestResult {
    TestResult {
        class: class.to_owned(),
        name: String::new(),
        display_name: None,
        method: None,
        status: Status::Errored,
        duration: Duration::ZERO,
        problem: Some(Problem {
            message,
            ..Problem::default()
        }),
        output: Output::default(),
    }
}

/// What cut the class short, and what running it again found.
pub fn remarks(result: &ClassResult) -> impl Iterator<Item = String> {
    let finding = result.finding.as_ref().map(finding);
    ending(&result.run.ending).into_iter().chain(finding)
}

fn ending(ending: &Ending) -> Option<String> {
    match ending {
        Ending::Completed => None,
        Ending::Died { how } => Some(format!("the JVM {}", text::line(how))),
        Ending::TimedOut { limit, .. } => Some(format!("timed out after {limit:?}")),
        Ending::Lost { reason } => Some(format!("the host failed: {}", text::line(reason))),
    }
}

pub fn finding(finding: &Finding) -> String {
    match finding {
        Finding::IsolationMiss { polluters } if polluters.is_empty() => {
            "isolation miss: passes in a plain JVM, but fails once rewritten for reset".to_owned()
        }
        Finding::IsolationMiss { polluters } => format!(
            "isolation miss: passes in a fresh JVM, but fails after {}",
            text::some_of(polluters)
        ),
        Finding::Collision { neighbours } => format!(
            "collision: passes alone, but fails beside {}",
            text::some_of(neighbours)
        ),
        Finding::Unstable { neighbours } if neighbours.is_empty() => {
            "unstable: failed once, then passed in a fresh JVM".to_owned()
        }
        Finding::Unstable { neighbours } => format!(
            "unstable: failed once beside {}, then passed in a fresh JVM",
            text::some_of(neighbours)
        ),
        Finding::Flaky { failures } => format!(
            "flaky: passed on a retry, after {}",
            text::count(failures.len(), "failure")
        ),
        Finding::AuditDifference { tests } => format!(
            "audit: a fresh JVM gave another outcome for {}",
            text::some_of(tests)
        ),
    }
}

/// `Class#test`, or the class alone for a failure outside any test.
pub fn test_name(class: &str, name: &str) -> String {
    match name {
        "" => text::line(class),
        _ => format!("{}#{}", text::line(class), text::line(name)),
    }
}

/// The trace, which starts with the message, or the message alone if nothing was thrown.
pub fn story(problem: &Problem) -> &str {
    if problem.trace.is_empty() {
        &problem.message
    } else {
        &problem.trace
    }
}

/// The exception's simple name and the start of its message.
pub fn headline(kind: &str, message: &str) -> String {
    let kind = kind.rsplit('.').next().unwrap_or(kind);
    let words: Vec<_> = message.split_whitespace().take(40).collect();
    let separator = if kind.is_empty() || words.is_empty() {
        ""
    } else {
        ": "
    };
    text::line(&text::clip(
        &format!("{kind}{separator}{}", words.join(" ")),
        160,
    ))
}

/// The `--test` pattern for a test of `class`: the whole class if no pattern names the test.
pub fn pattern(class: &str, test: &TestResult) -> String {
    let breaks_pattern = |c| text::is_unprintable(c) || ",+#".contains(c);
    match &test.method {
        Some(method) if !method.contains(breaks_pattern) => format!("{}#{method}", test.class),
        _ => class.to_owned(),
    }
}

pub fn rerun_command(settings: &Settings, pattern: &str) -> String {
    let words: Vec<_> = (settings.rerun_prefix.iter().map(String::as_str))
        .chain(["--test", pattern])
        .chain(settings.rerun_suffix.iter().map(String::as_str))
        .map(text::printable)
        .collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).expect("printable text holds no NUL")
}
