//! One agent's work on one job.
//!
//! An agent asks for a [`Shift`], sends a [`Report`] whenever it has news and at each heartbeat, and
//! closes with a [`ShiftEnd`]. Each of these calls is safe to repeat.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::{DurationMicroSeconds, serde_as};
use utoipa::ToSchema;

use crate::{Attempt, Lease, LeaseId, Mode, OutputFile, Submission, Survey, Usage};

/// A shift expires once it has been silent for so many heartbeats.
pub const HEARTBEATS_PER_LEASE: u32 = 5;

/// A shift's coordinator, as the workers see it. Reports go one at a time.
pub trait Link: Send + Sync + 'static {
    type Error: std::error::Error + Send + Sync + 'static;

    fn report(&self, report: Report) -> impl Future<Output = Result<Orders, Self::Error>> + Send;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ShiftRequest {
    /// The project that the agent could start soonest.
    pub warm_project: Option<String>,
}

#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Shift {
    pub job: i64,
    /// Counts the job's shifts from 1.
    pub number: u32,
    /// One for each worker that the agent may use. No other agent of the job has any of them.
    pub fork_numbers: Vec<usize>,
    /// The longest time between two reports.
    #[serde_as(as = "DurationMicroSeconds")]
    #[serde(rename = "heartbeat_us")]
    #[schema(value_type = u64)]
    pub heartbeat: Duration,
}

/// What an agent needs to know of a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Briefing {
    /// Its suites have no classes, since those come with the leases.
    pub submission: Submission,
    /// How many classes each suite has.
    pub suite_sizes: Vec<usize>,
    /// The id of the submitter's token. Nothing that one submitter's jobs leave behind may reach
    /// another's.
    pub submitter: i64,
}

/// An empty one is a heartbeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Report {
    /// Leases whose class has begun.
    pub started: Vec<LeaseId>,
    pub finished: Vec<Completion>,
    /// The other leases that the agent has. Any that it lacks are sent again.
    pub holding: Vec<LeaseId>,
    /// For each worker without a lease, the suite that it already has a JVM for.
    pub idle: Vec<Option<usize>>,
    /// Those workers' fork numbers, in the same order. Without them, they are the shift's first.
    pub idle_workers: Vec<usize>,
    /// The answer to a [`SurveyOrder`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survey: Option<Survey>,
    /// What the user should know, such as that a class waits for a lock.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// It will start no more classes, and gives back the leases that it does not name.
    pub is_leaving: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Completion {
    pub lease: LeaseId,
    /// As in the lease.
    pub mode: Mode,
    pub attempt: Attempt,
    /// One for each of the lease's followers, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followers: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Orders {
    /// A worker may get several, if earlier runs showed them to be short.
    pub leases: Vec<Lease>,
    pub course: Course,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survey: Option<SurveyOrder>,
}

/// Asks for a [`Survey`], to be made beside the tests. Nothing waits for it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SurveyOrder {
    pub suite: usize,
    /// The names of all the suite's classes, in its order.
    pub classes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Course {
    Continue,
    /// Start no more classes, report those that run, and end the shift.
    Leave,
    /// The shift is over, by a cancellation or because it expired. Nothing more of it counts.
    Abort,
}

/// Leases that are still open go back into the queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ShiftEnd {
    pub usage: Usage,
    /// They must have been uploaded.
    pub outputs: Vec<OutputFile>,
    /// How many more there were, beyond the limits.
    pub omitted_outputs: u64,
    pub trouble: Option<Trouble>,
}

/// Why a shift could not go on.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// This agent will never do better, as with a JVM flag that it does not know.
    Job(String),
    /// Another agent may do better, as with a full disk.
    Host(String),
}
