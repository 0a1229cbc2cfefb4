//! The parts of a request, as handlers take them. Each is refused with a [`Problem`].

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use furrow_coordinator::{Badge, Origin};
use furrow_protocol::{AGENT_KEY_HEADER, Role};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::limits::{MAX_IDEMPOTENCY_KEY_BYTES, MAX_JSON_BYTES};
use crate::problem::Problem;

/// Parsing more than this would hold up the other requests on its thread.
const MAX_INLINE_JSON_BYTES: usize = 1 << 20;

/// The token that the guard let through.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub token: i64,
    pub role: Role,
}

/// Who an agent claims to be, from `{agent}` in the path. The coordinator judges the claim.
pub struct AgentBadge(pub Badge);

/// The caller, and its key for a request that makes a job.
pub struct JobOrigin(pub Origin);

/// Describes the header that [`JobOrigin`] reads.
#[derive(IntoParams)]
#[into_params(parameter_in = Header, rename_all = "kebab-case")]
pub struct IdempotencyKey {
    /// Makes the request safe to repeat: the same token and key give the same job.
    #[param(min_length = 1, max_length = 200, nullable = false)]
    idempotency_key: Option<String>,
}

pub struct Path<T>(pub T);

pub struct Query<T>(pub T);

/// A body of at most `LIMIT` bytes, whatever its `Content-Type` says.
pub struct JsonBody<T, const LIMIT: usize = MAX_JSON_BYTES>(pub T);

/// Reads a whole body. The limit applies after gunzip.
pub async fn read_body(body: Body, limit: usize) -> Result<Vec<u8>, Problem> {
    let too_large = || Problem::too_large(limit as u64);
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = (chunks.try_next().await).map_err(|it| Problem::unreadable(&it))? {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match axum::Json::from_bytes(bytes) {
        Ok(axum::Json(value)) => Ok(value),
        Err(rejection) => Err(Problem::new(rejection.status(), rejection.body_text())),
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let caller = parts.extensions.get().copied();
        caller.ok_or_else(|| Problem::internal("this route has no guard"))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for AgentBadge {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let token = Caller::from_request_parts(parts, state).await?.token;
        let parameters = RawPathParams::from_request_parts(parts, state).await;
        let parameters = parameters.map_err(Problem::bad_request)?;
        let agent = (parameters.iter().find(|(name, _)| *name == "agent"))
            .and_then(|(_, id)| id.parse().ok())
            .ok_or_else(|| Problem::bad_request("the agent's id is not a 64-bit integer"))?;
        let key = (parts.headers.get(AGENT_KEY_HEADER))
            .and_then(|it| it.to_str().ok())
            .ok_or_else(|| {
                Problem::bad_request(format!("{AGENT_KEY_HEADER} must hold the agent's key"))
            })?
            .to_owned();
        Ok(Self(Badge { agent, token, key }))
    }
}

impl<S: Sync> FromRequestParts<S> for JobOrigin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let submitter = Caller::from_request_parts(parts, state).await?.token;
        let IdempotencyKey { idempotency_key } = IdempotencyKey::read(parts)?;
        Ok(Self(Origin {
            submitter,
            idempotency_key,
        }))
    }
}

impl IdempotencyKey {
    fn read(parts: &Parts) -> Result<Self, Problem> {
        let idempotency_key = match parts.headers.get("idempotency-key").map(|it| it.to_str()) {
            None => None,
            Some(Ok(key)) if (1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len()) => {
                Some(key.to_owned())
            }
            Some(_) => {
                return Err(Problem::bad_request(format!(
                    "Idempotency-Key must be 1 to {MAX_IDEMPOTENCY_KEY_BYTES} ASCII characters"
                )));
            }
        };
        Ok(Self { idempotency_key })
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(rejection) => Err(Problem::new(rejection.status(), rejection.body_text())),
        }
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(axum::extract::Query(value)) => Ok(Self(value)),
            Err(rejection) => Err(Problem::bad_request(rejection.body_text())),
        }
    }
}

impl<S, T, const LIMIT: usize> FromRequest<S> for JsonBody<T, LIMIT>
where
    S: Sync,
    T: DeserializeOwned + Send + 'static,
{
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = read_body(request.into_body(), LIMIT).await?;
        if bytes.len() <= MAX_INLINE_JSON_BYTES {
            return parse_json(&bytes).map(Self);
        }
        let parsed = tokio::task::spawn_blocking(move || parse_json(&bytes)).await;
        parsed.map_err(Problem::internal)?.map(Self)
    }
}
