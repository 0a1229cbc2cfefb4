//! Times and logs each request, and turns a panic into a reply.

use std::num::NonZeroU32;
use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use prometheus::{HistogramOpts, HistogramVec, Registry};

use crate::problem::{Detail, Problem};

/// The label of any path or method that is not ours. Callers choose those, so they have no bound.
const OTHER: &str = "other";
const METHODS: [&str; 5] = ["POST", "GET", "PUT", "DELETE", "HEAD"];
const BUCKETS: [f64; 11] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0,
];

/// While the database is away, every request of every agent fails. The metrics count them all.
static FAILURE_LINES: LazyLock<DefaultDirectRateLimiter> =
    LazyLock::new(|| RateLimiter::direct(Quota::per_second(NonZeroU32::new(10).unwrap())));

/// Gives the histogram that [`observe`] needs.
pub fn register_metrics(registry: &Registry) -> prometheus::Result<HistogramVec> {
    #[cfg(target_os = "linux")]
    registry.register(Box::new(
        prometheus::process_collector::ProcessCollector::new(std::process::id() as _, "furrow"),
    ))?;
    let options = HistogramOpts::new(
        "furrow_http_request_duration_seconds",
        "The time from a request's headers to those of its reply.",
    );
    let options = options.buckets(BUCKETS.into());
    let durations = HistogramVec::new(options, &["route", "method", "status"])?;
    registry.register(Box::new(durations.clone()))?;
    Ok(durations)
}

pub async fn observe(
    State(durations): State<HistogramVec>,
    request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let path = request.extensions().get::<MatchedPath>().cloned();
    let route = path.as_ref().map_or(OTHER, MatchedPath::as_str);
    let method = METHODS.into_iter().find(|it| *it == request.method());
    let method = method.unwrap_or(OTHER);
    let outcome = AssertUnwindSafe(next.run(request)).catch_unwind().await;
    let response = outcome.unwrap_or_else(|_| {
        Problem::internal("the handler panicked; the coordinator's log says where").into_response()
    });

    let (status, seconds) = (response.status(), began.elapsed().as_secs_f64());
    (durations.with_label_values(&[route, method, status.as_str()])).observe(seconds);
    // Nothing that the caller wrote is logged, since it may hold a secret.
    let code = status.as_u16();
    match response.extensions().get() {
        Some(Detail(detail)) if status.is_server_error() && FAILURE_LINES.check().is_ok() => {
            tracing::warn!(
                route,
                method,
                status = code,
                seconds,
                detail,
                "request failed"
            );
        }
        _ if status == StatusCode::FORBIDDEN => {
            tracing::info!(route, method, status = code, "request refused");
        }
        _ => tracing::debug!(route, method, status = code, seconds, "request served"),
    }
    response
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use axum::{Router, middleware};

    use super::*;

    #[tokio::test]
    async fn a_panic_costs_one_request() {
        async fn broken() {
            panic!("as the test asks");
        }
        let durations = register_metrics(&Registry::new()).unwrap();
        let router = (Router::new().route("/", get(broken)))
            .layer(middleware::from_fn_with_state(durations, observe));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());

        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        for _ in 0..2 {
            let reply = client.get(&url).send().await.unwrap();
            assert_eq!(reply.status(), 500);
            assert_eq!(reply.headers()["content-type"], "application/problem+json");
        }
    }
}
