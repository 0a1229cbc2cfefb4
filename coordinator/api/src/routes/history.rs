//! Results across jobs.

use axum::Json;
use axum::extract::State;
use furrow_coordinator::TestQuery;
use furrow_protocol::{ClassKey, Page, Status, TestRecord};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::paging::PageQuery;
use crate::app::App;
use crate::extract::Query;
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tests))
        .routes(routes!(list_failed_classes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TestsQuery {
    /// The binary name, such as `com.acme.CartTest`.
    class: String,
    project: Option<String>,
    /// The test's name, as in the reports.
    name: Option<String>,
    #[param(inline)]
    status: Option<Status>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ProjectQuery {
    project: String,
}

/// List the results of a class's tests, newest first
#[utoipa::path(
    get, path = "/tests", tag = "history", security(("token" = ["read"])),
    params(TestsQuery, PageQuery),
    responses(
        (status = 200, description = "The results that match every filter.", body = Page<TestRecord>),
        (status = 422, description = "The cursor is not one that this list gave."),
    ),
)]
async fn list_tests(
    State(app): State<App>,
    Query(query): Query<TestsQuery>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<TestRecord>>, Problem> {
    let filter = TestQuery {
        class: query.class,
        project: query.project,
        name: query.name,
        status: query.status,
    };
    Ok(Json(app.coordinator.tests(&filter, page.checked()?).await?))
}

/// List the classes of a project that failed when they last ran
#[utoipa::path(
    get, path = "/failed-classes", tag = "history", security(("token" = ["read"])),
    params(ProjectQuery),
    responses((status = 200, description = "Empty for an unknown project.", body = Vec<ClassKey>)),
)]
async fn list_failed_classes(
    State(app): State<App>,
    Query(query): Query<ProjectQuery>,
) -> Result<Json<Vec<ClassKey>>, Problem> {
    Ok(Json(app.coordinator.failed_classes(&query.project).await?))
}
