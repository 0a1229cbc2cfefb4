//! A job's events, as a stream that can be resumed.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::{StreamExt, future};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::jobs::JobPath;
use crate::app::App;
use crate::extract::{Caller, Path, Query};
use crate::problem::Problem;

const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(follow_events))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct EventsQuery {
    /// The id of the last event that the caller has.
    after: Option<u32>,
}

/// Follow a job's events
///
/// Server-sent events: `id` counts from 1, and `data` is an `Event`. The stream closes after the
/// event of type `ended`. If it closes sooner, ask again with the last id. A comment comes after
/// 5 seconds of silence.
#[utoipa::path(
    get, path = "/jobs/{job}/events", tag = "jobs", security(("token" = ["read"])),
    params(
        JobPath,
        EventsQuery,
        ("Last-Event-ID" = Option<u32>, Header, nullable = false, description = "Overrides `after`."),
    ),
    responses((status = 200, description = "The stream.", content_type = "text/event-stream")),
)]
async fn follow_events(
    State(app): State<App>,
    caller: Caller,
    Path(JobPath { job }): Path<JobPath>,
    Query(query): Query<EventsQuery>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let after = last_event_id(&headers)?.or(query.after).unwrap_or(0);
    let permit = app.allowances.open_stream(caller.token)?;
    // Once the stream has begun, it is too late for a 404.
    app.coordinator.status(job).await?;

    let revocation = app.tokens.revocation(caller.token);
    let stopping = app.stopping.clone();
    let cut_off = async move {
        let _permit = permit;
        stopping.run_until_cancelled(revocation).await;
    };
    let events = (app.coordinator.events(job, after.into()))
        .take_until(cut_off)
        .scan((), move |(), event| {
            let event = event
                .inspect_err(|error| tracing::warn!(job, %error, "an event stream broke off"))
                .map(|(id, json)| sse::Event::default().id(id.to_string()).data(json));
            future::ready(event.ok().map(Ok::<_, Infallible>))
        });
    let stream = Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE));
    // Without this header, nginx holds events back.
    Ok(([("x-accel-buffering", "no")], stream))
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<u32>, Problem> {
    let parse = |value: &axum::http::HeaderValue| {
        (value.to_str().ok().and_then(|it| it.parse().ok()))
            .ok_or_else(|| Problem::bad_request("Last-Event-ID is not the id of an event"))
    };
    headers.get("last-event-id").map(parse).transpose()
}
