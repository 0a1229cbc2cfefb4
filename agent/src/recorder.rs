//! Builds the account of one class's run from the runner's records, in bounded memory.

use std::time::{Duration, Instant, SystemTime};

use furrow_protocol::{ClassRun, Ending, Output, Problem, Status, TestResult};

use crate::capture::{Capture, shorten};
use crate::wire::TestName;

/// For each stream of each test, and of the class itself.
const STREAM_BYTES: usize = 128 << 10;
/// Once a class's tests have this much text, later ones keep much less.
const CLASS_BYTES: usize = 4 << 20;
const LATE_TEXT_BYTES: usize = 1 << 10;

pub struct Recorder {
    class: String,
    started: (SystemTime, Instant),
    /// In the order that they began.
    running: Vec<Running>,
    tests: Vec<TestResult>,
    text_bytes: usize,
    /// What belongs to no one test.
    pub streams: Streams,
}

struct Running {
    key: u32,
    name: TestName,
    since: Instant,
    streams: Streams,
}

pub struct Streams {
    pub stdout: Capture,
    pub stderr: Capture,
}

impl Recorder {
    pub fn new(class: &str) -> Self {
        Self {
            class: class.to_owned(),
            started: (SystemTime::now(), Instant::now()),
            running: Vec::new(),
            tests: Vec::new(),
            text_bytes: 0,
            streams: Streams::new(),
        }
    }

    pub fn test_started(&mut self, key: u32, name: TestName) {
        let (since, streams) = (Instant::now(), Streams::new());
        self.running.push(Running {
            key,
            name,
            since,
            streams,
        });
    }

    pub fn test_ended(&mut self, key: u32, status: Status, duration: Duration, problem: Problem) {
        if let Some(index) = self.running.iter().rposition(|it| it.key == key) {
            let test = self.running.remove(index);
            self.keep(test, status, duration, problem);
        }
    }

    pub fn forget_running(&mut self) {
        self.running.clear();
    }

    /// Where what is printed now belongs.
    pub fn current_streams(&mut self) -> &mut Streams {
        self.running
            .last_mut()
            .map_or(&mut self.streams, |test| &mut test.streams)
    }

    pub fn finish(mut self, ending: Ending) -> ClassRun {
        if ending != Ending::Completed && self.running.is_empty() {
            let class = self.class.clone();
            self.test_started(
                0,
                TestName {
                    class,
                    ..TestName::default()
                },
            );
        }
        let message = match &ending {
            Ending::Completed => "the test framework never said that this test ended".to_owned(),
            Ending::Died { how } => format!("the JVM {how}"),
            Ending::TimedOut { limit, .. } => format!("the class ran past its limit of {limit:?}"),
            Ending::Lost { reason } => reason.clone(),
        };
        for test in std::mem::take(&mut self.running) {
            let (message, duration) = (message.clone(), test.since.elapsed());
            self.keep(
                test,
                Status::Errored,
                duration,
                Problem {
                    message,
                    ..Problem::default()
                },
            );
        }
        ClassRun {
            tests: self.tests,
            ending,
            started: self.started.0,
            duration: self.started.1.elapsed(),
            output: self.streams.into_output(),
            leads: Vec::new(),
            inputs: None,
        }
    }

    fn keep(&mut self, test: Running, status: Status, duration: Duration, mut problem: Problem) {
        let mut output = test.streams.into_output();
        // Failures have room of their own, so that chatty passing tests cannot crowd them out.
        let (room, late_limit) = match status.is_failure() {
            true => (2 * CLASS_BYTES, LATE_TEXT_BYTES),
            false => (CLASS_BYTES, 0),
        };
        let is_late = self.text_bytes > room;
        for text in [
            &mut output.stdout,
            &mut output.stderr,
            &mut problem.trace,
            &mut problem.message,
        ] {
            if is_late {
                shorten(text, late_limit);
            }
            self.text_bytes += text.len();
        }
        let TestName {
            class,
            name,
            display_name,
            method,
        } = test.name;
        let problem = Some(problem).filter(|it| *it != Problem::default());
        self.tests.push(TestResult {
            class,
            name,
            display_name,
            method,
            status,
            duration,
            problem,
            output,
        });
    }
}

impl Streams {
    fn new() -> Self {
        Self {
            stdout: Capture::new(STREAM_BYTES),
            stderr: Capture::new(STREAM_BYTES),
        }
    }

    fn into_output(self) -> Output {
        Output {
            stdout: self.stdout.into_text(),
            stderr: self.stderr.into_text(),
        }
    }
}
