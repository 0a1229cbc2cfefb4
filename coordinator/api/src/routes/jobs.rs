//! Submitting jobs, and looking after them.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use furrow_coordinator::{JobFilter, Submitted};
use furrow_protocol::{JobState, JobStatus, Page, Role, Submission};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::PREFIX;
use super::paging::PageQuery;
use crate::app::App;
use crate::extract::{Caller, IdempotencyKey, JobOrigin, JsonBody, Path, Query};
use crate::limits::{MAX_SUBMISSION_BYTES, MAX_WAIT};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(submit_job, list_jobs))
        .routes(routes!(get_job))
        .routes(routes!(get_submission))
        .routes(routes!(cancel_job))
        .routes(routes!(rerun_job))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct JobPath {
    /// The job's id.
    pub job: i64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct JobsQuery {
    project: Option<String>,
    #[param(inline)]
    state: Option<JobState>,
    /// The whole label.
    label: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WaitQuery {
    /// Hold the reply for up to this many seconds, until the job has ended. More than 60 counts
    /// as 60.
    wait: Option<u32>,
}

/// The reply to any request that makes a job.
pub fn accepted(Submitted { status, is_new }: Submitted) -> Response {
    let location = [(header::LOCATION, format!("{PREFIX}/jobs/{}", status.id))];
    if !is_new {
        return (location, Json(status)).into_response();
    }
    (StatusCode::CREATED, location, Json(status)).into_response()
}

/// Submit a job
///
/// Its listings, and the files that they name, must have been uploaded with the same token.
#[utoipa::path(
    post, path = "/jobs", tag = "jobs", security(("token" = ["submit"])),
    params(IdempotencyKey),
    request_body(content = Submission, example = json!({
        "listings": [],
        "job": { "project": "shop", "suites": [{
            "launch": { "java_version": 17, "working_dir": "/shop", "class_path": ["/shop/all.jar"] },
            "classes": [{ "name": "shop.CartTest" }],
        }] },
    })),
    responses(
        (status = 201, description = "The job is queued.", body = JobStatus),
        (status = 200, description = "The job that this key made before.", body = JobStatus),
        (status = 409, description = "`missing` names the listings to upload first."),
        (status = 422, description = "The job is not valid, or the key was used for another."),
    ),
)]
async fn submit_job(
    State(app): State<App>,
    JobOrigin(origin): JobOrigin,
    JsonBody(submission): JsonBody<Submission, MAX_SUBMISSION_BYTES>,
) -> Result<Response, Problem> {
    (app.files
        .check_listings(origin.submitter, &submission.listings))
    .await?;
    Ok(accepted(app.coordinator.submit(submission, origin).await?))
}

/// List jobs, newest first
#[utoipa::path(
    get, path = "/jobs", tag = "jobs", security(("token" = ["read"])),
    params(JobsQuery, PageQuery),
    responses(
        (status = 200, description = "The jobs that match every filter.", body = Page<JobStatus>),
        (status = 422, description = "The cursor is not one that this list gave."),
    ),
)]
async fn list_jobs(
    State(app): State<App>,
    Query(query): Query<JobsQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<JobStatus>>, Problem> {
    let filter = JobFilter {
        project: query.project,
        state: query.state,
        label: query.label,
    };
    Ok(Json(app.coordinator.jobs(&filter, page.checked()?).await?))
}

/// Get a job's status, or wait for its end
#[utoipa::path(
    get, path = "/jobs/{job}", tag = "jobs", security(("token" = ["read"])),
    params(JobPath, WaitQuery),
    responses((status = 200, description = "Even after a wait, it may be running.", body = JobStatus)),
)]
async fn get_job(
    State(app): State<App>,
    caller: Caller,
    Path(JobPath { job }): Path<JobPath>,
    Query(query): Query<WaitQuery>,
) -> Result<Json<JobStatus>, Problem> {
    if let Some(seconds @ 1..) = query.wait {
        let _permit = app.allowances.open_stream(caller.token)?;
        let limit = Duration::from_secs(seconds.into()).min(MAX_WAIT);
        tokio::select! {
            status = app.coordinator.wait(job, limit) => return Ok(Json(status?)),
            () = app.tokens.revocation(caller.token) => {
                return Err(Problem::new(StatusCode::UNAUTHORIZED, "the token was revoked"));
            }
            () = app.stopping.cancelled() => {}
        }
    }
    Ok(Json(app.coordinator.status(job).await?))
}

/// Get what was submitted
///
/// The values of properties, parameters, environment variables and `-D` flags are masked.
#[utoipa::path(
    get, path = "/jobs/{job}/submission", tag = "jobs", security(("token" = ["read"])),
    params(JobPath),
    responses((status = 200, description = "The masked submission.", body = Submission)),
)]
async fn get_submission(
    State(app): State<App>,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Json<Submission>, Problem> {
    Ok(Json(app.coordinator.submission(job).await?))
}

/// Cancel a job
///
/// Only its submitter or an admin may. A job that has ended stays as it is.
#[utoipa::path(
    post, path = "/jobs/{job}/cancel", tag = "jobs", security(("token" = ["submit"])),
    params(JobPath),
    responses((status = 200, description = "It ends once its agents have stopped.", body = JobStatus)),
)]
async fn cancel_job(
    State(app): State<App>,
    caller: Caller,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Json<JobStatus>, Problem> {
    check_owner(&app, caller, job).await?;
    let status = app.coordinator.cancel(job).await?;
    tracing::info!(job, token = caller.token, "job cancelled");
    Ok(Json(status))
}

/// Run a job's failed classes again
///
/// Only its submitter or an admin may. The new job has the same files and settings, and also the
/// classes that got no verdict.
#[utoipa::path(
    post, path = "/jobs/{job}/rerun", tag = "jobs", security(("token" = ["submit"])),
    params(JobPath, IdempotencyKey),
    responses(
        (status = 201, description = "The new job.", body = JobStatus),
        (status = 200, description = "The job that this key made before.", body = JobStatus),
        (status = 409, description = "The job has not ended, or has no failure."),
        (status = 422, description = "The key was used for another request."),
    ),
)]
async fn rerun_job(
    State(app): State<App>,
    caller: Caller,
    JobOrigin(origin): JobOrigin,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Response, Problem> {
    check_owner(&app, caller, job).await?;
    Ok(accepted(app.coordinator.rerun(job, origin).await?))
}

async fn check_owner(app: &App, caller: Caller, job: i64) -> Result<(), Problem> {
    let submitter = app.coordinator.status(job).await?.submitter;
    if caller.role == Role::Admin || submitter == Some(caller.token) {
        return Ok(());
    }
    let detail = format!("job {job} belongs to another token");
    Err(Problem::new(StatusCode::FORBIDDEN, detail))
}
