//! What a coordinator tells people of jobs and tests. Times are in RFC 3339.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, Status};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    pub id: i64,
    pub project: String,
    pub label: String,
    pub priority: i32,
    pub state: JobState,
    /// Why the state is `invalid` or `error`.
    pub error: Option<String>,
    /// Why no agent works on it. A list leaves this out.
    pub waiting_for: Option<String>,
    /// The id of the token that submitted it. A local run has none.
    pub submitter: Option<i64>,
    /// The job whose failures this one repeats.
    pub rerun_of: Option<i64>,
    #[schema(format = DateTime)]
    pub submitted_at: String,
    #[schema(format = DateTime)]
    pub started_at: Option<String>,
    #[schema(format = DateTime)]
    pub ended_at: Option<String>,
    /// How many classes were submitted.
    pub planned: u32,
    /// The verdicts so far. A class that turns out to hold no test is in no count.
    pub classes: Counts,
    pub tests: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Passed,
    Failed,
    /// No class held a selected test.
    NoTests,
    Cancelled,
    /// Its own settings kept it from running.
    Invalid,
    /// The farm could not give every class a verdict.
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

/// One result of one test.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TestRecord {
    pub job: i64,
    pub project: String,
    pub module: String,
    pub class: String,
    pub name: String,
    pub status: Status,
    pub duration_us: i64,
    /// The start of the failure's message, or of the reason for a skip.
    pub message: Option<String>,
    #[schema(format = DateTime)]
    pub submitted_at: String,
}

/// A class of a project.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct ClassKey {
    pub module: String,
    pub execution: String,
    pub class: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `cursor` for the next page. The last page has none.
    pub next: Option<String>,
}

/// An error, as RFC 9457 describes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct ProblemDetails {
    pub status: u16,
    pub title: String,
    pub detail: String,
    /// The digests to upload before the request can succeed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent,
    Submit,
    Read,
    Admin,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub role: Role,
    /// Who or what it is for.
    #[serde(default)]
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: i64,
    pub role: Role,
    pub name: String,
    #[schema(format = DateTime)]
    pub created_at: String,
    #[schema(format = DateTime)]
    pub revoked_at: Option<String>,
    /// Given once, as the token is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl JobState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}
