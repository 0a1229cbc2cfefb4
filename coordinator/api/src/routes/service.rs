//! The routes that need no token. They hold no user's data.

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus::{TEXT_FORMAT, TextEncoder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::problem::Problem;

#[derive(Clone)]
pub struct Document(pub Bytes);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(check_health))
        .routes(routes!(check_readiness))
        .routes(routes!(get_metrics))
        .routes(routes!(get_openapi))
}

/// Check that the process serves
#[utoipa::path(
    get, path = "/healthz", tag = "service",
    responses((status = 200, description = "It does.", body = String)),
)]
async fn check_health() -> &'static str {
    "ok\n"
}

/// Check that the database answers
#[utoipa::path(
    get, path = "/readyz", tag = "service",
    responses(
        (status = 200, description = "It does.", body = String),
        (status = 503, description = "It does not."),
    ),
)]
async fn check_readiness(State(app): State<App>) -> Result<&'static str, Problem> {
    // Callers share one query, so that this open route is no way to load the database.
    app.tokens.catch_up().await?;
    Ok("ok\n")
}

/// Get the metrics
#[utoipa::path(
    get, path = "/metrics", tag = "service",
    responses((status = 200, description = "In Prometheus's text format.", body = String)),
)]
async fn get_metrics(State(app): State<App>) -> Result<impl IntoResponse, Problem> {
    let text = TextEncoder.encode_to_string(&app.coordinator.registry().gather());
    Ok((
        [(CONTENT_TYPE, TEXT_FORMAT)],
        text.map_err(Problem::internal)?,
    ))
}

/// Get this document
#[utoipa::path(
    get, path = "/openapi.json", tag = "service",
    responses((status = 200, description = "OpenAPI 3.1.", body = Object)),
)]
async fn get_openapi(Extension(document): Extension<Document>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], document.0)
}
