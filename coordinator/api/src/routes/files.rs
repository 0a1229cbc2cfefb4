//! Uploading what a job needs, and downloading it and what it wrote.

pub mod form;
pub mod scratch;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use furrow_files::{Download, MAX_LISTING_BYTES, Upload};
use furrow_protocol::{Digest, Entry, MAX_FILE_BYTES, OutputFile};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::form::Form;
use super::jobs::JobPath;
use crate::app::App;
use crate::extract::{AgentBadge, Caller, JsonBody, Path, read_body};
use crate::problem::Problem;

const MAX_LOOKUPS: usize = 10_000;
pub const MAX_FETCHES: usize = 1000;
const MAX_BATCH_FILES: usize = 10_000;
/// It leaves room for 32 MiB of files and their parts' headers.
const MAX_BATCH_BYTES: u64 = 36 << 20;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(find_missing_files))
        .routes(routes!(upload_file))
        .routes(routes!(upload_files))
        .routes(routes!(upload_listing))
        .routes(routes!(list_outputs))
        .routes(routes!(download_output))
        .routes(routes!(fetch_files))
        .routes(routes!(upload_output))
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Digests {
    digests: Vec<Digest>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct DigestPath {
    /// The SHA-256 of the bytes.
    digest: Digest,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct OutputPath {
    /// The job's id.
    job: i64,
    /// The SHA-256 of the bytes.
    digest: Digest,
}

/// The bytes of a file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes bodies")]
pub struct Binary(Vec<u8>);

impl Digests {
    fn at_most(self, limit: usize) -> Result<Vec<Digest>, Problem> {
        if self.digests.len() > limit {
            let detail = format!("one request may name at most {limit} digests");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        Ok(self.digests)
    }
}

impl From<furrow_files::Error> for Problem {
    fn from(error: furrow_files::Error) -> Self {
        use furrow_files::Error::*;
        let detail = error.to_string();
        let status = match error {
            Coordinator(error) => return error.into(),
            Missing { digests, .. } => return Self::missing(detail, digests),
            Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            TooSlow => StatusCode::REQUEST_TIMEOUT,
            Lost => StatusCode::GONE,
            Full => StatusCode::INSUFFICIENT_STORAGE,
            Open { .. } => StatusCode::SERVICE_UNAVAILABLE,
            Store(cause) => {
                tracing::error!(%cause, "the store for files failed");
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, detail)
    }
}

/// Find which files to upload
///
/// A file counts as missing unless this token has uploaded it. It takes at most 10,000 digests.
#[utoipa::path(
    post, path = "/files/missing", tag = "files", security(("token" = ["submit"])),
    request_body = Digests,
    responses((status = 200, description = "Those that are missing.", body = Digests)),
)]
async fn find_missing_files(
    State(app): State<App>,
    caller: Caller,
    JsonBody(request): JsonBody<Digests>,
) -> Result<Json<Digests>, Problem> {
    let digests = request.at_most(MAX_LOOKUPS)?;
    let digests = app.files.missing(caller.token, &digests).await?;
    Ok(Json(Digests { digests }))
}

/// Upload a file
#[utoipa::path(
    put, path = "/files/{digest}", tag = "files", security(("token" = ["submit"])),
    params(DigestPath),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses(
        (status = 204, description = "It is stored."),
        (status = 422, description = "The bytes have another digest."),
        (status = 507, description = "The store is full."),
    ),
)]
async fn upload_file(
    State(app): State<App>,
    caller: Caller,
    Path(DigestPath { digest }): Path<DigestPath>,
    body: Body,
) -> Result<StatusCode, Problem> {
    store(app.files.upload(caller.token).await?, digest, body).await
}

/// Upload many small files
///
/// Each part is a file, and its name is the file's digest. It takes at most 10,000 files and
/// 32 MiB, and stores all of them or none.
#[utoipa::path(
    post, path = "/files", tag = "files", security(("token" = ["submit"])),
    request_body(content = std::collections::HashMap<String, Binary>, content_type = "multipart/form-data"),
    responses(
        (status = 204, description = "They are stored."),
        (status = 422, description = "A part's name is not the digest of its bytes."),
        (status = 507, description = "The store is full."),
    ),
)]
async fn upload_files(
    State(app): State<App>,
    caller: Caller,
    mut form: Form<MAX_BATCH_BYTES, MAX_BATCH_FILES>,
) -> Result<StatusCode, Problem> {
    let mut upload = app.files.upload(caller.token).await?;
    while let Some(part) = form.next().await? {
        let digest = (part.name().parse())
            .map_err(|why| Problem::invalid(format!("a part is not named by a digest: {why}")))?;
        upload.add(digest, part.chunks()).await?;
    }
    upload.finish().await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Upload a listing
///
/// The digest is that of the body's exact bytes. It takes at most 10,000 entries and 4 MiB.
#[utoipa::path(
    put, path = "/listings/{digest}", tag = "files", security(("token" = ["submit"])),
    params(DigestPath),
    request_body = Vec<Entry>,
    responses(
        (status = 204, description = "A submission may now name it."),
        (status = 409, description = "`missing` names the files to upload first."),
        (status = 422, description = "It has another digest, or a wrong path or size."),
    ),
)]
async fn upload_listing(
    State(app): State<App>,
    caller: Caller,
    Path(DigestPath { digest }): Path<DigestPath>,
    body: Body,
) -> Result<StatusCode, Problem> {
    let body = read_body(body, MAX_LISTING_BYTES).await?;
    app.files.put_listing(caller.token, digest, body).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the files that a job's tests wrote
#[utoipa::path(
    get, path = "/jobs/{job}/outputs", tag = "jobs", security(("token" = ["read"])),
    params(JobPath),
    responses((status = 200, description = "Several agents may each have sent one for a path.", body = Vec<OutputFile>)),
)]
async fn list_outputs(
    State(app): State<App>,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Json<Vec<OutputFile>>, Problem> {
    Ok(Json(app.coordinator.outputs(job).await?))
}

/// Download a file that a job's tests wrote
#[utoipa::path(
    get, path = "/jobs/{job}/outputs/{digest}", tag = "jobs", security(("token" = ["read"])),
    params(OutputPath),
    responses(
        (status = 200, description = "Its bytes.", body = Binary, content_type = "application/octet-stream"),
        (status = 410, description = "The store has lost it."),
    ),
)]
async fn download_output(
    State(app): State<App>,
    Path(OutputPath { job, digest }): Path<OutputPath>,
) -> Result<Response, Problem> {
    let download = app.files.output(job, digest).await?;
    Ok(send(&digest.to_string(), download))
}

/// Download listings and files of the job that the agent is on
///
/// It takes at most 1,000 digests.
#[utoipa::path(
    post, path = "/agents/{agent}/jobs/{job}/files", tag = "agent protocol", security(("token" = ["agent"])),
    params(JobPath),
    request_body = Digests,
    responses(
        (
            status = 200, body = Binary, content_type = "application/octet-stream",
            description = "Their bytes in order, each after its length as 8 big-endian bytes.",
        ),
        (status = 404, description = "The agent is not on the job, or a digest is not the job's."),
        (status = 410, description = "The store has lost one. The job must be submitted again."),
    ),
)]
async fn fetch_files(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
    Path(JobPath { job }): Path<JobPath>,
    JsonBody(request): JsonBody<Digests>,
) -> Result<Response, Problem> {
    let digests = request.at_most(MAX_FETCHES)?;
    Ok(send("files", app.files.fetch(&badge, job, &digests).await?))
}

/// Upload a file that tests wrote
#[utoipa::path(
    put, path = "/agents/{agent}/jobs/{job}/outputs/{digest}", tag = "agent protocol", security(("token" = ["agent"])),
    params(OutputPath),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses(
        (status = 204, description = "The end of the shift may now name it."),
        (status = 422, description = "The bytes have another digest."),
        (status = 507, description = "The store is full."),
    ),
)]
async fn upload_output(
    State(app): State<App>,
    AgentBadge(badge): AgentBadge,
    Path(OutputPath { job, digest }): Path<OutputPath>,
    body: Body,
) -> Result<StatusCode, Problem> {
    store(app.files.upload_outputs(&badge, job).await?, digest, body).await
}

async fn store(mut upload: Upload, digest: Digest, body: Body) -> Result<StatusCode, Problem> {
    if body.size_hint().lower() > MAX_FILE_BYTES {
        return Err(Problem::too_large(MAX_FILE_BYTES));
    }
    let chunks = (body.into_data_stream()).map_err(|it| Problem::unreadable(&it));
    upload.add(digest, chunks).await?;
    upload.finish().await?;
    Ok(StatusCode::NO_CONTENT)
}

fn send(name: &str, Download { length, chunks }: Download) -> Response {
    let chunks = chunks.inspect_err(|error| tracing::warn!(?error, "a download broke off"));
    attachment(name, "application/octet-stream", length, chunks)
}

/// Tests wrote these bytes, so a browser must not take them for a page of this site.
pub fn attachment<E: std::error::Error + Send + Sync + 'static>(
    name: &str,
    kind: &str,
    length: u64,
    chunks: impl futures_util::Stream<Item = Result<Bytes, E>> + Send + 'static,
) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_LENGTH, &length.to_string()),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}
