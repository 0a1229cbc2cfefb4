//! What agents call. The coordinator checks each badge.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use furrow_protocol::{
    Briefing, Hello, Orders, PROTOCOL_VERSION, Report, Shift, ShiftEnd, ShiftRequest, Welcome,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::JobPath;
use crate::app::App;
use crate::extract::{AgentBadge, Caller, JsonBody, Path, parse_json, read_body};
use crate::limits::{MAX_JSON_BYTES, MAX_REPORT_BYTES, MAX_SUBMISSION_BYTES};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(register_agent))
        .routes(routes!(deregister_agent))
        .routes(routes!(start_shift))
        .routes(routes!(get_briefing))
        .routes(routes!(send_report))
        .routes(routes!(end_shift))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ShiftPath {
    /// The job's id.
    job: i64,
    /// The shift's number in that job.
    number: u32,
}

/// The one part of a [`Hello`] that every version of the protocol has.
#[derive(Deserialize)]
struct Greeting {
    #[serde(default)]
    protocol: u32,
}

/// Register an agent
#[utoipa::path(
    post, path = "/agents", tag = "agent protocol", security(("token" = ["agent"])),
    request_body(content = Hello, example = json!({
        "protocol": PROTOCOL_VERSION, "name": "builder", "slots": 4, "jdks": [17], "labels": [],
    })),
    responses(
        (status = 201, description = "The id and key for all further calls.", body = Welcome),
        (status = 400, description = "It speaks another protocol, or the body is malformed."),
    ),
)]
async fn register_agent(
    State(app): State<App>,
    caller: Caller,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let body = read_body(body, MAX_JSON_BYTES).await?;
    let Greeting { protocol } = parse_json(&body)?;
    if protocol != PROTOCOL_VERSION {
        tracing::warn!(protocol, "refused an agent of another protocol version");
        return Err(furrow_coordinator::Error::Protocol { agent: protocol }.into());
    }
    let hello: Hello = parse_json(&body)?;
    let welcome = app.coordinator.register(caller.token, hello).await?;
    Ok((StatusCode::CREATED, Json(welcome)))
}

/// Leave the farm
#[utoipa::path(
    delete, path = "/agents/{agent}", tag = "agent protocol", security(("token" = ["agent"])),
    responses((status = 204, description = "Its id and key no longer work.")),
)]
async fn deregister_agent(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
) -> Result<StatusCode, Problem> {
    app.coordinator.deregister(&badge).await?;
    tracing::info!(agent = badge.agent, "agent left");
    Ok(StatusCode::NO_CONTENT)
}

/// Ask for work
///
/// This is also an idle agent's heartbeat. An agent that has an open shift gets that one again.
#[utoipa::path(
    post, path = "/agents/{agent}/shifts", tag = "agent protocol", security(("token" = ["agent"])),
    request_body = ShiftRequest,
    responses(
        (status = 200, description = "A shift on a job.", body = Shift),
        (status = 204, description = "No work came for about 5 seconds. Ask again."),
    ),
)]
async fn start_shift(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
    JsonBody(request): JsonBody<ShiftRequest>,
) -> Result<Response, Problem> {
    let next = app.coordinator.next_shift(&badge, request);
    let outcome = app.stopping.run_until_cancelled(next).await;
    Ok(match outcome.transpose()?.flatten() {
        Some(shift) => Json(shift).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

/// Get the job of the open shift
#[utoipa::path(
    get, path = "/agents/{agent}/jobs/{job}", tag = "agent protocol",
    security(("token" = ["agent"])),
    params(JobPath),
    responses(
        (status = 200, description = "Nothing in it is masked.", body = Briefing),
        (status = 404, description = "The agent is unknown, or has no open shift on this job."),
    ),
)]
async fn get_briefing(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Json<Briefing>, Problem> {
    Ok(Json(app.coordinator.briefing(&badge, job).await?))
}

/// Report results and take leases
///
/// It is safe to repeat, and it never waits for work.
#[utoipa::path(
    post, path = "/agents/{agent}/jobs/{job}/shifts/{number}/reports", tag = "agent protocol",
    security(("token" = ["agent"])),
    params(ShiftPath),
    request_body = Report,
    responses((status = 200, description = "The results are stored.", body = Orders)),
)]
async fn send_report(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
    Path(ShiftPath { job, number }): Path<ShiftPath>,
    JsonBody(report): JsonBody<Report, MAX_REPORT_BYTES>,
) -> Result<Json<Orders>, Problem> {
    Ok(Json(
        app.coordinator.report(&badge, job, number, report).await?,
    ))
}

/// End a shift
///
/// Its open leases go back into the queue.
#[utoipa::path(
    post, path = "/agents/{agent}/jobs/{job}/shifts/{number}/end", tag = "agent protocol",
    security(("token" = ["agent"])),
    params(ShiftPath),
    request_body = ShiftEnd,
    responses(
        (status = 204, description = "It has ended."),
        (status = 409, description = "`missing` names the outputs to upload first."),
    ),
)]
async fn end_shift(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
    Path(ShiftPath { job, number }): Path<ShiftPath>,
    JsonBody(end): JsonBody<ShiftEnd, MAX_SUBMISSION_BYTES>,
) -> Result<StatusCode, Problem> {
    app.files.check_outputs(&badge, job, &end.outputs).await?;
    app.coordinator.end_shift(&badge, job, number, end).await?;
    Ok(StatusCode::NO_CONTENT)
}
