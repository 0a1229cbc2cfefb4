//! The agents, as an operator sees them.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use furrow_protocol::{AgentStatus, Page};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::paging::PageQuery;
use crate::app::App;
use crate::extract::{Caller, Path, Query};
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_agents))
        .routes(routes!(drain_agent, undrain_agent))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct AgentPath {
    /// The agent's id.
    agent: i64,
}

/// List agents
#[utoipa::path(
    get, path = "/agents", tag = "fleet", security(("token" = ["read"])),
    params(PageQuery),
    responses(
        (status = 200, description = "Lost agents are among them.", body = Page<AgentStatus>),
        (status = 422, description = "The cursor is not one that this list gave."),
    ),
)]
async fn list_agents(
    State(app): State<App>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<AgentStatus>>, Problem> {
    Ok(Json(app.coordinator.agents(page.checked()?).await?))
}

/// Drain an agent
///
/// It ends the classes that it runs, and gets no more.
#[utoipa::path(
    put, path = "/agents/{agent}/drain", tag = "fleet", security(("token" = ["admin"])),
    params(AgentPath),
    responses((status = 204, description = "It is draining or drained.")),
)]
async fn drain_agent(
    State(app): State<App>,
    caller: Caller,
    Path(AgentPath { agent }): Path<AgentPath>,
) -> Result<StatusCode, Problem> {
    set_draining(&app, caller, agent, true).await
}

/// Let a drained agent work again
#[utoipa::path(
    delete, path = "/agents/{agent}/drain", tag = "fleet", security(("token" = ["admin"])),
    params(AgentPath),
    responses((status = 204, description = "It takes work.")),
)]
async fn undrain_agent(
    State(app): State<App>,
    caller: Caller,
    Path(AgentPath { agent }): Path<AgentPath>,
) -> Result<StatusCode, Problem> {
    set_draining(&app, caller, agent, false).await
}

async fn set_draining(
    app: &App,
    caller: Caller,
    agent: i64,
    draining: bool,
) -> Result<StatusCode, Problem> {
    app.coordinator.set_draining(agent, draining).await?;
    tracing::info!(agent, draining, token = caller.token, "drain changed");
    Ok(StatusCode::NO_CONTENT)
}
