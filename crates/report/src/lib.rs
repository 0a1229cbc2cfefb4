//! Shows a run on the terminal, and writes its XML and JSON reports.
//!
//! A [`Reporter`] hears a run's events and gives its [`Verdict`]. It writes each class's report as
//! the class ends and keeps only a few lines about it, so memory does not grow with tests' output.

mod causes;
mod class_view;
mod evidence;
mod explain;
mod json;
mod ledger;
mod listing;
mod progress;
mod report_files;
mod reporter;
mod screen;
mod selection;
mod summary;
mod text;
mod theme;
mod trace;
mod xml;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use furrow_protocol::{JobState, JobStatus};
use serde::Serialize;

pub use listing::list;
pub use reporter::Reporter;
pub use text::{count, line, printable_lines};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Put one JSON document on standard output, and the text for people on standard error.
    pub json: bool,
    /// Show every class and all that it printed.
    pub verbose: bool,
    /// The words before `--test PATTERN` in a command that reruns a test.
    pub rerun_prefix: Vec<String>,
    /// The words after it.
    pub rerun_suffix: Vec<String>,
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Complete,
    FailedFast,
    Interrupted,
    /// This error cut the run short. It goes in the JSON; the caller prints it.
    Aborted(String),
}

/// How long a job that has ended ran, or waited if it never started.
pub fn duration_of(job: &JobStatus) -> Option<Duration> {
    let time = |text: &String| humantime::parse_rfc3339(text).ok();
    let began = time(job.started_at.as_ref().unwrap_or(&job.submitted_at))?;
    time(job.ended_at.as_ref()?)?.duration_since(began).ok()
}

impl End {
    /// Of a run whose last job is in this state, with this error.
    pub fn of_job(state: JobState, error: Option<String>, fail_fast: bool) -> Self {
        match state {
            JobState::Failed if fail_fast => Self::FailedFast,
            JobState::Passed | JobState::Failed | JobState::NoTests => Self::Complete,
            JobState::Cancelled | JobState::Queued | JobState::Running => Self::Interrupted,
            JobState::Invalid | JobState::Error => Self::Aborted(error.unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    NoTests,
    /// The run was interrupted or aborted, a host failed, or a class has no result.
    Unfinished,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write {}: {cause}", text::line(&path.to_string_lossy()))]
    Report { path: PathBuf, cause: io::Error },
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
    #[error("got an event for suite {0}, which is not part of the running job")]
    UnknownSuite(usize),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
