//! What the terminal shows about one class: its line, its failures and its output.

use std::borrow::Cow;
use std::collections::HashSet;
use std::time::Duration;

use furrow_protocol::{ClassResult, Ending, Finding, Outcome, Output, TestResult};

use crate::ledger::Tally;
use crate::theme::{Theme, Tone};
use crate::{Settings, explain, text, trace};

/// How many of a class's failures are shown in full.
const FULL_FAILURES: usize = 10;
const TRACE_LINE_BYTES: usize = 2000;
const OUTPUT_LINE_BYTES: usize = 400;
/// A class that takes this long keeps its line on a terminal although it passed.
const NOTABLY_SLOW: Duration = Duration::from_secs(5);

/// What has been shown of a class's earlier attempts.
#[derive(Default)]
pub struct Shown {
    /// The class, name and exception of each failure.
    failures: HashSet<[String; 3]>,
    thread_dump: bool,
}

pub struct ClassView<'a> {
    pub theme: Theme,
    pub settings: &'a Settings,
    /// The class's name, and its module where that matters.
    pub title: String,
    pub result: &'a ClassResult,
    pub tests: &'a [TestResult],
}

impl ClassView<'_> {
    pub fn is_notable(&self) -> bool {
        self.settings.verbose
            || self.result.outcome == Outcome::Failed
            || self.result.finding.is_some()
            || self.result.run.duration >= NOTABLY_SLOW
    }

    /// Empty if this attempt failed only in ways that were already shown.
    pub fn confirming(&self, shown: &mut Shown) -> String {
        match self.failures(shown) {
            details if details.is_empty() => details,
            details => self.heading(Tone::Warning, "CONFIRMING", true) + &details,
        }
    }

    pub fn finished(&self, shown: &mut Shown) -> String {
        let (tone, label) = label(self.result.outcome, &self.result.run.ending);
        let details = self.failures(shown);
        let mut page = self.heading(tone, label, !details.is_empty()) + &details;
        if self.settings.verbose {
            for test in self.tests.iter().filter(|test| !test.status.is_failure()) {
                page += &self.output(&explain::test_name(&test.class, &test.name), &test.output);
            }
            if details.is_empty() && self.result.outcome != Outcome::Failed {
                page += &self.class_output();
            }
        }
        page
    }

    fn heading(&self, tone: Tone, label: &str, details_follow: bool) -> String {
        let tally = Tally::of(self.tests);
        let mut counts = match tally.total() {
            total if total == tally.passed => text::count(total, "test"),
            _ => Theme { colour: false }.tally(tally),
        };
        if tally.failed > 0 && !details_follow {
            counts += "; details above";
        }
        let counts = self.theme.paint(Tone::Faint, format_args!("({counts})"));
        let text = format_args!("{} {counts}", self.title);
        let mut heading = self
            .theme
            .timed_row(tone, label, self.result.run.duration, text);
        for remark in explain::remarks(self.result) {
            let mut problems = self.tests.iter().filter_map(|test| test.problem.as_ref());
            if !(details_follow && problems.any(|problem| problem.message == remark)) {
                heading += &self.theme.row(tone, "", remark);
            }
        }
        heading
    }

    fn failures(&self, shown: &mut Shown) -> String {
        let mut page = self.new_failures(self.tests, shown);
        if let Some(Finding::Flaky { failures }) = &self.result.finding {
            page += &self.new_failures(failures, shown);
        }
        if let Ending::TimedOut { thread_dump, .. } = &self.result.run.ending
            && !thread_dump.is_empty()
            && !std::mem::replace(&mut shown.thread_dump, true)
        {
            let threads = trace::trim_thread_dump(thread_dump, &self.result.class);
            page += &self.section("threads", &threads, TRACE_LINE_BYTES);
        }
        if !page.is_empty() {
            page += &self.class_output();
            page.push('\n');
        }
        page
    }

    fn new_failures(&self, tests: &[TestResult], shown: &mut Shown) -> String {
        let mut failures = tests.iter().filter(|test| test.status.is_failure());
        let first: Vec<_> = failures.by_ref().take(FULL_FAILURES).collect();
        let identity = |test: &TestResult| {
            let kind = test.problem.as_ref().map_or("", |problem| &problem.kind);
            [&test.class, &test.name, kind].map(str::to_owned)
        };
        // Tests of one attempt may share a name, so none is marked until all are shown.
        let mut page: String = (first.iter())
            .filter(|test| !shown.failures.contains(&identity(test)))
            .map(|test| self.failure(test))
            .collect();
        shown.failures.extend(first.into_iter().map(identity));
        let rest = failures.count();
        if rest > 0 && !page.is_empty() {
            let more = format!("… and {} in this class", text::count(rest, "more failure"));
            page += &format!("\n  {}\n", self.theme.paint(Tone::Bad, more));
        }
        page
    }

    fn failure(&self, test: &TestResult) -> String {
        let name = explain::test_name(&test.class, &test.name);
        let mut page = format!("\n  {}", self.theme.paint(Tone::Bad, name));
        if let Some(display_name) = &test.display_name {
            page += &format!(" \"{}\"", text::line(display_name));
        }
        page.push('\n');
        if let Some(problem) = &test.problem {
            let lines = trace::trim_trace(explain::story(problem), &test.class);
            page += &indented(&lines, TRACE_LINE_BYTES);
        }
        page += &self.output("this test", &test.output);
        let pattern = explain::pattern(&self.result.class, test);
        let command = explain::rerun_command(self.settings, &pattern);
        page + &format!(
            "  {} {command}\n",
            self.theme.paint(Tone::Neutral, "rerun:")
        )
    }

    fn class_output(&self) -> String {
        self.output("the class", &self.result.run.output)
    }

    fn output(&self, source: &str, output: &Output) -> String {
        let mut page = String::new();
        for (stream, printed) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            if printed.is_empty() {
                continue;
            }
            // Loggers colour their lines, which would be unreadable with the codes spelled out.
            let printed = console::strip_ansi_codes(printed);
            let lines: Vec<_> = printed.lines().map(Cow::Borrowed).collect();
            let title = format!("{stream} of {source}");
            page += &match self.settings.verbose {
                true => self.section(&title, &lines, usize::MAX),
                false => self.section(
                    &title,
                    &text::head_and_tail(lines, 10, 30),
                    OUTPUT_LINE_BYTES,
                ),
            };
        }
        page
    }

    fn section(&self, title: &str, lines: &[impl AsRef<str>], line_bytes: usize) -> String {
        let title = self.theme.paint(Tone::Neutral, format_args!("{title}:"));
        format!("  {title}\n{}", indented(lines, line_bytes))
    }
}

fn label(outcome: Outcome, ending: &Ending) -> (Tone, &'static str) {
    match (outcome, ending) {
        (Outcome::Passed, _) => (Tone::Good, "PASS"),
        (Outcome::Skipped, _) => (Tone::Warning, "SKIP"),
        (Outcome::Failed, Ending::Completed) => (Tone::Bad, "FAIL"),
        (Outcome::Failed, Ending::Died { .. }) => (Tone::Bad, "CRASH"),
        (Outcome::Failed, Ending::TimedOut { .. }) => (Tone::Bad, "TIMEOUT"),
        (Outcome::Failed, Ending::Lost { .. }) => (Tone::Bad, "LOST"),
    }
}

fn indented(lines: &[impl AsRef<str>], line_bytes: usize) -> String {
    let mut page = String::new();
    for line in lines {
        let line = text::clip(line.as_ref(), line_bytes).replace('\t', "  ");
        if !line.is_empty() {
            page += "    ";
            page += &text::printable(&line);
        }
        page.push('\n');
    }
    page
}
