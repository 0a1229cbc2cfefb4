//! One class's report, in the form that Surefire's `surefire-test-report.xsd` describes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use furrow_protocol::{ClassResult, Ending, Finding, Output, Problem, Status, TestResult};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use crate::{explain, text};

pub struct Document<'a> {
    class: &'a str,
    suffix: Option<&'a str>,
    duration: Duration,
    cases: Vec<Case<'a>>,
}

struct Case<'a> {
    test: &'a TestResult,
    /// Whether `test` is its last run. If not, it is a failure that the retry did not report at all.
    is_final: bool,
    earlier_failures: Vec<&'a TestResult>,
    /// What the class as a whole adds to this failure.
    remarks: Vec<Cow<'a, str>>,
    class_output: Option<&'a Output>,
}

impl<'a> Document<'a> {
    pub fn new(
        class: &'a str,
        suffix: Option<&'a str>,
        duration: Duration,
        tests: &'a [TestResult],
    ) -> Self {
        let cases = tests.iter().map(Case::new).collect();
        Self {
            class,
            suffix,
            duration,
            cases,
        }
    }

    pub fn of_result(
        result: &'a ClassResult,
        suffix: Option<&'a str>,
        tests: &'a [TestResult],
    ) -> Self {
        let mut document = Self::new(&result.class, suffix, result.run.duration, tests);
        if let Some(Finding::Flaky { failures }) = &result.finding {
            document.add_flakes(failures);
        }
        // The schema has no place for what belongs to the class, so one test case carries it.
        let last_failure = tests.iter().rposition(|test| test.status.is_failure());
        if let Some(case) = document.cases.get_mut(last_failure.unwrap_or(0)) {
            case.class_output = Some(&result.run.output);
            case.remarks.extend(explain::remarks(result).map(Cow::from));
            if let Ending::TimedOut { thread_dump, .. } = &result.run.ending {
                case.remarks.push(thread_dump.into());
            }
        }
        document
    }

    fn add_flakes(&mut self, failures: &'a [TestResult]) {
        let mut by_test: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for test in failures {
            by_test
                .entry((&test.class, &test.name))
                .or_default()
                .push(test);
        }
        for case in &mut self.cases {
            let failures = by_test.remove(&(&case.test.class, &case.test.name));
            case.earlier_failures = failures.unwrap_or_default();
        }
        self.cases
            .extend(by_test.into_values().map(|failures| Case {
                is_final: false,
                earlier_failures: failures.clone(),
                ..Case::new(failures[0])
            }));
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let count = |status| {
            self.cases
                .iter()
                .filter(|c| c.status() == status)
                .count()
                .to_string()
        };
        let flakes = self
            .cases
            .iter()
            .filter(|c| !c.earlier_failures.is_empty())
            .count();
        let mut xml = Writer::new_with_indent(out, ' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        xml.create_element("testsuite")
            .with_attributes([
                ("name", self.suffixed(self.class)),
                ("time", seconds(self.duration)),
                ("tests", self.cases.len().to_string().into()),
                ("errors", count(Status::Errored).into()),
                ("skipped", count(Status::Skipped).into()),
                ("failures", count(Status::Failed).into()),
            ])
            // Older versions of the schema lack this attribute.
            .with_attributes((flakes > 0).then(|| ("flakes", Cow::from(flakes.to_string()))))
            .write_inner_content(|xml| {
                self.cases
                    .iter()
                    .try_for_each(|case| self.write_case(xml, case))
            })?;
        xml.get_mut().write_all(b"\n")
    }

    fn write_case<W: Write>(&self, xml: &mut Writer<W>, case: &Case) -> io::Result<()> {
        let test = case.test;
        let element = xml.create_element("testcase").with_attributes([
            ("name", legal(&test.name)),
            ("classname", self.suffixed(&test.class)),
            ("time", seconds(test.duration)),
        ]);
        let own_output = case.is_final.then_some(&test.output);
        let outputs = || case.class_output.into_iter().chain(own_output);
        let is_silent = outputs().all(|output| *output == Output::default());
        if case.status() == Status::Passed && case.earlier_failures.is_empty() && is_silent {
            return element.write_empty().map(drop);
        }
        // The schema fixes this order.
        element
            .write_inner_content(|xml| {
                case.write_problem(xml, Status::Failed, "failure")?;
                case.write_flakes(xml, Status::Failed, "flakyFailure")?;
                case.write_problem(xml, Status::Skipped, "skipped")?;
                case.write_problem(xml, Status::Errored, "error")?;
                case.write_flakes(xml, Status::Errored, "flakyError")?;
                write_output(xml, &outputs().collect::<Vec<_>>())
            })
            .map(drop)
    }

    fn suffixed<'s>(&self, class: &'s str) -> Cow<'s, str> {
        match self.suffix {
            Some(suffix) => format!("{}({})", legal(class), legal(suffix)).into(),
            None => legal(class),
        }
    }
}

impl<'a> Case<'a> {
    fn new(test: &'a TestResult) -> Self {
        Self {
            test,
            is_final: true,
            earlier_failures: Vec::new(),
            remarks: Vec::new(),
            class_output: None,
        }
    }

    fn status(&self) -> Status {
        if self.is_final {
            self.test.status
        } else {
            Status::Passed
        }
    }

    fn write_problem<W: Write>(
        &self,
        xml: &mut Writer<W>,
        status: Status,
        tag: &str,
    ) -> io::Result<()> {
        if self.status() != status {
            return Ok(());
        }
        let mut parts = vec![story(self.test)];
        parts.extend(self.remarks.iter().map(AsRef::as_ref));
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        write_text(problem_element(xml, tag, self.test), &parts.join("\n"))
    }

    fn write_flakes<W: Write>(
        &self,
        xml: &mut Writer<W>,
        status: Status,
        tag: &str,
    ) -> io::Result<()> {
        for failure in self
            .earlier_failures
            .iter()
            .filter(|test| test.status == status)
        {
            problem_element(xml, tag, failure).write_inner_content(|xml| {
                write_text(xml.create_element("stackTrace"), story(failure))?;
                write_output(xml, &[&failure.output])
            })?;
        }
        Ok(())
    }
}

fn story(test: &TestResult) -> &str {
    test.problem.as_ref().map_or("", explain::story)
}

fn problem_element<'x, W: Write>(
    xml: &'x mut Writer<W>,
    tag: &'x str,
    test: &TestResult,
) -> ElementWriter<'x, W> {
    let mut element = xml.create_element(tag);
    if let Some(Problem { kind, message, .. }) = &test.problem {
        if !message.is_empty() {
            element = element.with_attribute(("message", legal(message)));
        }
        if !kind.is_empty() && test.status.is_failure() {
            element = element.with_attribute(("type", legal(kind)));
        }
    }
    element
}

fn write_output<W: Write>(xml: &mut Writer<W>, outputs: &[&Output]) -> io::Result<()> {
    let stdout: String = outputs
        .iter()
        .map(|output| output.stdout.as_str())
        .collect();
    let stderr: String = outputs
        .iter()
        .map(|output| output.stderr.as_str())
        .collect();
    for (tag, printed) in [("system-out", stdout), ("system-err", stderr)] {
        if !printed.is_empty() {
            write_text(xml.create_element(tag), &printed)?;
        }
    }
    Ok(())
}

fn write_text<W: Write>(element: ElementWriter<W>, text: &str) -> io::Result<()> {
    element
        .write_text_content(BytesText::new(&legal(text)))
        .map(drop)
}

/// Spells out the characters that XML 1.0 cannot hold, even as references.
fn legal(text: &str) -> Cow<'_, str> {
    text::escape(
        text,
        |c| !matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..),
    )
}

fn seconds(duration: Duration) -> Cow<'static, str> {
    format!("{}.{:03}", duration.as_secs(), duration.subsec_millis()).into()
}
