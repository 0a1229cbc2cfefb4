//! Puts the handlers and their layers together.

mod agents;
pub mod bundle;
pub mod deps;
mod events;
mod files;
mod fleet;
mod history;
mod jobs;
mod paging;
mod reports;
mod service;
mod tokens;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{Method, Uri};
use axum::{Extension, Router, middleware};
use prometheus::HistogramVec;
use tower_http::decompression::RequestDecompressionLayer;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;
use crate::guard::{self, Guard};
use crate::problem::Problem;
use crate::{observe, openapi};

const PREFIX: &str = "/api/v1";

pub fn router(app: App, durations: HistogramVec) -> Router {
    let guarded = OpenApiRouter::new()
        .merge(jobs::routes())
        .merge(events::routes())
        .merge(files::routes())
        .merge(bundle::routes())
        .merge(deps::routes())
        .merge(reports::routes())
        .merge(history::routes())
        .merge(fleet::routes())
        .merge(tokens::routes())
        .merge(agents::routes());
    let (guarded, mut document) = OpenApiRouter::with_openapi(openapi::Frame::openapi())
        .nest(PREFIX, guarded)
        .split_for_parts();
    let (open, open_document) = service::routes().split_for_parts();
    document.merge(open_document);
    let mut document = serde_json::to_value(document).expect("the document is JSON");
    openapi::complete(&mut document);

    let guard = Arc::new(Guard {
        app: app.clone(),
        rules: openapi::rules(&document, PREFIX),
    });
    let guarded = guarded.route_layer((
        middleware::from_fn_with_state(guard, guard::admit),
        RequestDecompressionLayer::new(),
    ));
    let document = service::Document(Bytes::from(document.to_string()));
    open.layer(Extension(document))
        .method_not_allowed_fallback(async |method: Method| guard::wrong_method(&method))
        .merge(guarded)
        .fallback(no_route)
        .layer(middleware::from_fn_with_state(durations, observe::observe))
        .with_state(app)
}

async fn no_route(uri: Uri) -> Problem {
    let path = uri.path();
    Problem::not_found(format!("no route has the path {path}; see /openapi.json"))
}
