//! A job's reports, made from its events by the code that makes the command line's.

mod archive;

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::pin::pin;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use furrow_protocol::{Event, JobStatus, Usage};
use furrow_report::{End, Reporter, Settings, duration_of};
use futures_util::TryStreamExt;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::files::{Binary, attachment, scratch};
use super::jobs::JobPath;
use crate::app::App;
use crate::extract::Path;
use crate::problem::Problem;

/// Each takes a core, and memory for all of its job's classes.
static REPLAYS: Semaphore = Semaphore::const_new(2);
const CHUNK_BYTES: usize = 64 << 10;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(download_reports))
        .routes(routes!(get_summary))
}

/// Download a job's XML reports
///
/// They are those that `furrow run --reports DIR` writes.
#[utoipa::path(
    get, path = "/jobs/{job}/reports", tag = "jobs", security(("token" = ["read"])),
    params(JobPath),
    responses(
        (status = 200, description = "A zip of Surefire reports.", body = Binary, content_type = "application/zip"),
        (status = 409, description = "The job has not ended."),
        (status = 507, description = "The coordinator's disk is full."),
    ),
)]
async fn download_reports(
    State(app): State<App>,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Response, Problem> {
    let name = format!("job-{job}-reports.zip");
    make(
        app,
        job,
        &name,
        "application/zip",
        |replay, scratch, out| {
            let folder = scratch.join("reports");
            std::fs::create_dir(&folder).map_err(scratch::trouble)?;
            replay.run(Some(folder.clone()), None)?;
            archive::zip(&folder, out).map_err(scratch::trouble)
        },
    )
    .await
}

/// Get a job's summary
///
/// It is the document that `furrow run --json` prints.
#[utoipa::path(
    get, path = "/jobs/{job}/summary", tag = "jobs", security(("token" = ["read"])),
    params(JobPath),
    responses(
        (status = 200, description = "The verdict, the counts, each class and each failure.", body = Object),
        (status = 409, description = "The job has not ended."),
        (status = 507, description = "The coordinator's disk is full."),
    ),
)]
async fn get_summary(
    State(app): State<App>,
    Path(JobPath { job }): Path<JobPath>,
) -> Result<Response, Problem> {
    let name = format!("job-{job}-summary.json");
    make(app, job, &name, "application/json", |replay, _, out| {
        replay.run(None, Some(out))
    })
    .await
}

/// The reply is a file first, so that a failure is an error and a slow reader holds up nobody.
async fn make(
    app: App,
    job: i64,
    name: &str,
    kind: &str,
    write: fn(Replay, &std::path::Path, File) -> Result<(), Problem>,
) -> Result<Response, Problem> {
    let status = app.coordinator.status(job).await?;
    if !status.state.has_ended() {
        let detail = format!("job {job} has not ended: wait for it with /jobs/{job}?wait=60");
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    let turn = REPLAYS.acquire().await.map_err(Problem::internal)?;
    let abandoned = CancellationToken::new();
    let _if_the_client_goes = abandoned.clone().drop_guard();
    let made = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let folder = scratch::folder(&app.home).map_err(scratch::trouble)?;
        let mut file = tempfile::tempfile_in(&folder).map_err(scratch::trouble)?;
        let out = file.try_clone().map_err(scratch::trouble)?;
        let replay = Replay {
            app,
            status,
            abandoned,
        };
        write(replay, folder.path(), out)?;
        let length = file.stream_position().map_err(scratch::trouble)?;
        file.rewind().map_err(scratch::trouble)?;
        Ok::<_, Problem>((file, length))
    });
    let (file, length) = made.await.map_err(Problem::internal)??;
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from(file), CHUNK_BYTES);
    Ok(attachment(name, kind, length, chunks))
}

/// Of a job that has ended.
struct Replay {
    app: App,
    status: JobStatus,
    abandoned: CancellationToken,
}

impl Replay {
    /// Blocks, and holds one page of events at a time.
    fn run(self, reports_dir: Option<PathBuf>, json: Option<File>) -> Result<(), Problem> {
        let (runtime, coordinator) = (Handle::current(), &self.app.coordinator);
        let mut job = (runtime.block_on(coordinator.submission(self.status.id))?).job;
        // The folders that the submission names are the submitter's, and must not be touched here.
        for suite in &mut job.suites {
            suite.reports_dir.clone_from(&reports_dir);
        }
        let settings = Settings {
            json: json.is_some(),
            rerun_prefix: vec!["furrow".to_owned(), "run".to_owned()],
            ..Settings::default()
        };
        let mut reporter = match json {
            Some(out) => Reporter::with_writers(settings, io::sink(), out),
            None => Reporter::with_writers(settings, io::sink(), io::sink()),
        };
        reporter.begin_job(&job).map_err(unwritten)?;
        let mut events = pin!(coordinator.events(self.status.id, 0));
        let mut used = Usage::default();
        while let Some((_, event)) = runtime.block_on(events.try_next())? {
            if self.abandoned.is_cancelled() {
                return Err(Problem::unavailable("the client has gone"));
            }
            match serde_json::from_str(&event).map_err(Problem::internal)? {
                Event::Ended { usage, .. } => used = usage,
                event => reporter.event(&event).map_err(unwritten)?,
            }
        }
        reporter.end_replayed_job(used, duration_of(&self.status).unwrap_or_default());
        let end = End::of_job(self.status.state, self.status.error, job.fail_fast);
        reporter.finish(end).map(drop).map_err(unwritten)
    }
}

fn unwritten(error: furrow_report::Error) -> Problem {
    use furrow_report::Error::*;
    match error {
        Report { cause, .. } | Output(cause) => scratch::trouble(cause),
        UnknownSuite(_) => Problem::internal(error),
    }
}
