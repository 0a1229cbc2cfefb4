//! The one place where an error becomes a reply.

use std::error::Error;
use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use furrow_protocol::{Digest, ProblemDetails};

use crate::pace::Stalled;

pub const PROBLEM_JSON: &str = "application/problem+json";
/// A parser's message may quote any amount of its input.
const MAX_DETAIL_BYTES: usize = 2000;

/// A refusal or a failure, sent as [`ProblemDetails`].
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    detail: String,
    missing: Vec<Digest>,
    retry_after: Option<Duration>,
}

/// Goes with a reply to the code that logs it.
#[derive(Clone)]
pub struct Detail(pub String);

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
        let is_passing = status == StatusCode::SERVICE_UNAVAILABLE;
        Self {
            status,
            detail,
            missing: Vec::new(),
            retry_after: is_passing.then_some(Duration::from_secs(1)),
        }
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// The request could be read, but what it says is wrong.
    pub fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn too_large(limit: u64) -> Self {
        let detail = format!("the body is over this route's limit of {limit} bytes");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    }

    pub fn missing(detail: impl ToString, missing: Vec<Digest>) -> Self {
        Self {
            missing,
            ..Self::new(StatusCode::CONFLICT, detail)
        }
    }

    pub fn too_many(detail: impl ToString, retry_after: Duration) -> Self {
        Self {
            retry_after: Some(retry_after),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, detail)
        }
    }

    pub fn internal(detail: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// For an error that came from reading a request's body, however it has been wrapped since.
    pub fn unreadable(error: &(dyn Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |&it| it.source());
        if causes.any(|it| it.is::<Stalled>()) {
            return Self::new(StatusCode::REQUEST_TIMEOUT, Stalled);
        }
        Self::bad_request(format!("the body cannot be read: {error}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let detail = axum::Extension(Detail(self.detail.clone()));
        let body = Json(ProblemDetails {
            status: self.status.as_u16(),
            title: self.status.canonical_reason().unwrap_or("").to_owned(),
            detail: self.detail,
            missing: self.missing,
        });
        let kind = [(header::CONTENT_TYPE, PROBLEM_JSON)];
        let mut response = (self.status, kind, detail, body).into_response();
        let headers = response.headers_mut();
        if let Some(pause) = self.retry_after {
            let seconds = pause.as_secs_f64().ceil() as u64;
            headers.insert(header::RETRY_AFTER, seconds.max(1).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<furrow_coordinator::Error> for Problem {
    fn from(error: furrow_coordinator::Error) -> Self {
        use furrow_coordinator::Error::*;
        let status = match &error {
            Open { .. } | Database(_) | Busy(_) => StatusCode::SERVICE_UNAVAILABLE,
            Stored(_) => StatusCode::INTERNAL_SERVER_ERROR,
            NotFound(_) => StatusCode::NOT_FOUND,
            Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Conflict(_) => StatusCode::CONFLICT,
            Protocol { .. } => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error)
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        furrow_coordinator::Error::Database(error).into()
    }
}
