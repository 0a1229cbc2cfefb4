//! What came of running it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_with::{DurationMicroSeconds, TimestampMicroSeconds, serde_as};
use utoipa::ToSchema;

use crate::{JobState, Lead, OutputFile};

/// Something that happened in a job. `suite` is an index into the job's suites.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Comes first. Holds each class's last recorded duration, by suite and in the suite's order.
    Planned {
        #[serde_as(as = "Vec<Vec<Option<DurationMicroSeconds>>>")]
        #[serde(rename = "estimates_us")]
        #[schema(value_type = Vec<Vec<Option<u64>>>)]
        estimates: Vec<Vec<Option<Duration>>>,
    },
    /// A JVM began the class. Repeats for each further attempt.
    Started { suite: usize, class: String },
    /// The class failed, and runs again before that counts. The result is not final.
    Confirming(ClassResult),
    /// The verdict. Each class ends with one of these or one `NoTests`, unless the job stops early.
    Finished(ClassResult),
    /// The class turned out to hold no selected test.
    NoTests {
        suite: usize,
        class: String,
        /// As in a [`ClassRun`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        inputs: Option<String>,
    },
    /// A JVM was given up after the class, since its state could not be reset.
    Retired {
        suite: usize,
        class: String,
        reason: String,
    },
    /// Something about the farm that the user should know, such as the loss of an agent.
    Notice { text: String },
    /// An agent sent back a file that tests wrote. Several agents may each send one for a path.
    Output(OutputFile),
    /// Comes last.
    Ended {
        state: JobState,
        /// Why the state is `invalid` or `error`.
        error: Option<String>,
        usage: Usage,
        /// False if files that tests wrote were lost with an agent, or were too many to come back.
        outputs_are_whole: bool,
    },
}

/// What the JVMs of a job cost.
#[serde_as]
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// JVMs that ran a class.
    pub jvms_used: u64,
    /// The largest resident size that any test JVM reached.
    pub peak_rss_bytes: Option<u64>,
    /// The median time from the end of one class to the start of the next in the same JVM.
    #[serde_as(as = "Option<DurationMicroSeconds>")]
    #[serde(rename = "median_pause_us")]
    #[schema(value_type = Option<u64>)]
    pub median_pause: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ClassResult {
    pub suite: usize,
    pub class: String,
    pub outcome: Outcome,
    /// The run that the verdict rests on.
    pub run: ClassRun,
    /// What confirmation, an audit or a retry found.
    pub finding: Option<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// Every test was skipped.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Passed: it fails only in a reset JVM, after these classes. With none, rewriting alone does it.
    IsolationMiss { polluters: Vec<String> },
    /// Passed: it fails only while these classes run in other JVMs.
    Collision { neighbours: Vec<String> },
    /// Failed: it passed in a fresh JVM, but the first failure could not be explained.
    Unstable { neighbours: Vec<String> },
    /// Passed on a retry that the user asked for. Holds the failed tests of earlier runs.
    Flaky { failures: Vec<TestResult> },
    /// Failed: these tests had another outcome in a fresh JVM than in a used one.
    AuditDifference { tests: Vec<String> },
}

/// One run of one class.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ClassRun {
    /// In the order that they ended. If the class was cut short, the tests that were running are
    /// here as errors, or else one error with an empty name is.
    pub tests: Vec<TestResult>,
    pub ending: Ending,
    #[serde_as(as = "TimestampMicroSeconds")]
    #[serde(rename = "started_at_us")]
    #[schema(value_type = i64)]
    pub started: SystemTime,
    #[serde_as(as = "DurationMicroSeconds")]
    #[serde(rename = "duration_us")]
    #[schema(value_type = u64)]
    pub duration: Duration,
    /// What was printed outside any test, or straight to the descriptors.
    pub output: Output,
    /// What its failures point at. Given only for a failure that can be a verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leads: Vec<Lead>,
    /// What the class used, if its JVM was observed. Only `furrow run --changed` reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
}

#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The runner reached the end of the class.
    Completed,
    /// The JVM ended first. `how` reads like "exited with status 0".
    Died { how: String },
    TimedOut {
        #[serde_as(as = "DurationMicroSeconds")]
        #[serde(rename = "limit_us")]
        #[schema(value_type = u64)]
        limit: Duration,
        thread_dump: String,
    },
    /// The host is at fault, not the test. In a verdict, the retries for that were used up.
    Lost { reason: String },
}

#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestResult {
    /// The binary name of the class that it ran in: a nested class or a suite's member, perhaps.
    pub class: String,
    /// As in Surefire's reports, such as `adds` or `adds(int)[2]`. Empty for the class itself.
    pub name: String,
    /// The name that the test gave itself, where that says more than `name`.
    pub display_name: Option<String>,
    /// What selects this test after `#` in `--test`, if anything does.
    pub method: Option<String>,
    pub status: Status,
    #[serde_as(as = "DurationMicroSeconds")]
    #[serde(rename = "duration_us")]
    #[schema(value_type = u64)]
    pub duration: Duration,
    /// Why it failed or was skipped.
    pub problem: Option<Problem>,
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Skipped,
    /// An assertion failed.
    Failed,
    /// Anything else was thrown, or the test never ended.
    Errored,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The exception's class. Empty if there was no exception.
    pub kind: String,
    pub message: String,
    /// As `printStackTrace` gives it. Empty if there was no exception.
    pub trace: String,
}

/// Captured text. Long output keeps its head and tail, with a line between that says what was cut.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Output {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Errored)
    }
}

impl ClassRun {
    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.status.is_failure())
    }

    pub fn outcome(&self) -> Outcome {
        if self.ending != Ending::Completed || self.failures().next().is_some() {
            Outcome::Failed
        } else if self.tests.iter().all(|test| test.status == Status::Skipped) {
            Outcome::Skipped
        } else {
            Outcome::Passed
        }
    }
}
