//! Builds jobs and results, and collects a reporter's output.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use furrow_protocol::*;
use furrow_report::{End, Reporter, Settings, Verdict};
use regex::Regex;

#[derive(Clone, Default)]
pub struct Buffer(Arc<Mutex<Vec<u8>>>);

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Buffer {
    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

pub struct Run {
    pub reporter: Reporter,
    pub screen: Buffer,
    json: Buffer,
}

pub struct Ended {
    pub verdict: Verdict,
    /// With the run's own durations masked.
    pub screen: String,
    pub json_text: String,
    pub json: serde_json::Value,
}

pub fn settings() -> Settings {
    Settings {
        json: true,
        verbose: false,
        rerun_prefix: ["furrow", "run", "my shop"].map(String::from).into(),
        rerun_suffix: ["--", "-Pci"].map(String::from).into(),
    }
}

impl Run {
    pub fn new(settings: Settings) -> Self {
        let (screen, json) = (Buffer::default(), Buffer::default());
        let reporter = Reporter::with_writers(settings, screen.clone(), json.clone());
        Self {
            reporter,
            screen,
            json,
        }
    }

    pub fn of(suites: Vec<Suite>) -> Self {
        Self::new(settings()).job(suites)
    }

    pub fn job(mut self, suites: Vec<Suite>) -> Self {
        self.reporter.begin_job(&job(suites)).unwrap();
        self
    }

    pub fn events(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        for event in events {
            self.reporter.event(&event).unwrap();
        }
        self
    }

    pub fn results(self, results: impl IntoIterator<Item = ClassResult>) -> Self {
        self.events(results.into_iter().map(Event::Finished))
    }

    pub fn end(self, end: End) -> Ended {
        let verdict = self.reporter.finish(end).unwrap();
        let durations = Regex::new(r"(in|build|tests) \d+\.\d\ds").unwrap();
        let json_text = self.json.text();
        Ended {
            verdict,
            screen: durations
                .replace_all(&self.screen.text(), "$1 [TIME]")
                .into(),
            json: serde_json::from_str(&json_text).unwrap(),
            json_text,
        }
    }
}

pub fn job(suites: Vec<Suite>) -> Job {
    Job {
        project: "shop".into(),
        suites,
        isolation: Isolation::Reset,
        workers: 2,
        ..Job::default()
    }
}

pub fn suite(classes: &[&str]) -> Suite {
    let class = |name: &&str| TestClass {
        name: name.to_string(),
        ..TestClass::default()
    };
    Suite {
        module: "core".into(),
        execution: "default-test".into(),
        classes: classes.iter().map(class).collect(),
        ..Suite::default()
    }
}

pub fn reported_suite(folder: &Path, classes: &[&str]) -> Suite {
    Suite {
        reports_dir: Some(folder.into()),
        ..suite(classes)
    }
}

pub fn started(class: &str) -> Event {
    Event::Started {
        suite: 0,
        class: class.into(),
    }
}

pub fn test(class: &str, name: &str, status: Status) -> TestResult {
    let problem = Problem {
        kind: "java.lang.AssertionError".into(),
        message: "expected 2".into(),
        trace: format!(
            "java.lang.AssertionError: expected 2\n\tat {class}.{name}(Source.java:7)\n"
        ),
    };
    TestResult {
        class: class.into(),
        name: name.into(),
        display_name: None,
        method: Some(name.into()),
        status,
        duration: Duration::from_millis(12),
        problem: status.is_failure().then_some(problem),
        output: Output::default(),
    }
}

pub fn result(class: &str, tests: Vec<TestResult>, ending: Ending) -> ClassResult {
    let run = ClassRun {
        tests,
        ending,
        started: SystemTime::UNIX_EPOCH,
        duration: Duration::from_millis(25),
        output: Output::default(),
        leads: Vec::new(),
        inputs: None,
    };
    ClassResult {
        suite: 0,
        class: class.into(),
        outcome: run.outcome(),
        run,
        finding: None,
    }
}

/// A class with one test.
pub fn class(name: &str, status: Status) -> ClassResult {
    result(name, vec![test(name, "works", status)], Ending::Completed)
}

pub fn found(name: &str, outcome: Outcome, finding: Finding) -> ClassResult {
    ClassResult {
        outcome,
        finding: Some(finding),
        ..class(name, Status::Passed)
    }
}

pub fn printed(stdout: &str, stderr: &str) -> Output {
    Output {
        stdout: stdout.into(),
        stderr: stderr.into(),
    }
}
