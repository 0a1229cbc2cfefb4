//! How the classes of some jars, or of a job, depend on each other.

pub mod analyst;
mod job_files;
mod options;

use std::convert::Infallible;
use std::path::{self, PathBuf};

use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use furrow_build::Jdk;
use furrow_dependence::Sources;
use furrow_deps::{Document, Explanation, Format, Question};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::analyst::{Request, Subject};
use self::options::Options;
use super::bundle::jars::Jars;
use super::bundle::{MAX_BYTES, MAX_PARTS};
use super::files::form::Form;
use super::files::{Binary, attachment, scratch};
use super::jobs::JobPath;
use crate::app::App;
use crate::extract::{Path, Query};
use crate::problem::Problem;
use crate::sealed::{self, Task};

/// Each may take a core and a gigabyte for a minute. No submission waits for these places.
static ANALYSES: Semaphore = Semaphore::const_new(1);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(analyse_jars))
        .routes(routes!(analyse_job))
}

/// A field is given once for each jar.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct JarsToAnalyse {
    /// The project.
    #[schema(value_type = Vec<Binary>, required = false)]
    classes: Vec<PathBuf>,
    /// Its tests.
    #[schema(value_type = Vec<Binary>, required = false)]
    tests: Vec<PathBuf>,
    /// The rest of the class path, in order.
    #[schema(value_type = Vec<Binary>, required = false)]
    lib: Vec<PathBuf>,
}

/// An explanation if `why` is given.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes bodies")]
enum DependenceAnswer<'a> {
    Whole(Box<Document<'a>>),
    Why(Explanation),
}

/// Analyse jars
///
/// It gives what `furrow deps` prints. It takes at most 2,000 parts and 2 GiB, and keeps nothing.
#[utoipa::path(
    post, path = "/deps", tag = "dependence", security(("token" = ["submit"])),
    params(Options),
    request_body(content = JarsToAnalyse, content_type = "multipart/form-data"),
    responses(
        (status = 200, description = "The answer, in the format that was asked for.", content(
            (DependenceAnswer = "application/json"), (String = "text/plain"),
            (String = "text/vnd.graphviz"), (String = "image/svg+xml"),
        )),
        (status = 422, description = "An option or a jar is wrong, or the work is over a limit."),
        (status = 507, description = "The coordinator's disk is full."),
    ),
)]
async fn analyse_jars(
    State(app): State<App>,
    Query(options): Query<Options>,
    mut form: Form<MAX_BYTES, MAX_PARTS>,
) -> Result<Response, Problem> {
    let question = options.question()?;
    let mut jars = Jars::new(app.home.clone()).await?;
    let mut given = JarsToAnalyse::default();
    while let Some(part) = form.next().await? {
        let list = match part.name() {
            "classes" => &mut given.classes,
            "tests" => &mut given.tests,
            "lib" => &mut given.lib,
            name => {
                let detail = format!("the field {name:?} is unknown: options go in the query");
                return Err(Problem::invalid(detail));
            }
        };
        list.push(jars.receive(part).await?.into());
    }
    if given.classes.is_empty() && given.tests.is_empty() {
        let detail = "there is nothing to analyse: send a jar as in `curl -F classes=@shop.jar`";
        return Err(Problem::invalid(detail));
    }
    let subject = async { Ok(Subject::Jars(given)) };
    analyse(&app, jars.folder(), subject, question).await
}

/// Analyse a job's classes
///
/// It gives what `furrow deps` prints, for the class paths of all the job's suites together.
#[utoipa::path(
    post, path = "/jobs/{job}/deps", tag = "dependence", security(("token" = ["submit"])),
    params(JobPath, Options),
    responses(
        (status = 200, description = "The answer, in the format that was asked for.", content(
            (DependenceAnswer = "application/json"), (String = "text/plain"),
            (String = "text/vnd.graphviz"), (String = "image/svg+xml"),
        )),
        (status = 410, description = "The store has lost one of the job's files."),
        (status = 422, description = "An option or a jar is wrong, or the work is over a limit."),
        (status = 507, description = "The coordinator's disk is full."),
    ),
)]
async fn analyse_job(
    State(app): State<App>,
    Path(JobPath { job }): Path<JobPath>,
    Query(options): Query<Options>,
) -> Result<Response, Problem> {
    let question = options.question()?;
    let submission = app.coordinator.submission(job).await?;
    let folder = scratch::new_folder(app.home.clone()).await?;
    let subject = job_files::lay_out(&app.files, job, submission, folder.path());
    analyse(&app, folder.path(), subject, question).await
}

/// `subject` is awaited once it is this request's turn.
async fn analyse(
    app: &App,
    folder: &path::Path,
    subject: impl Future<Output = Result<Subject, Problem>>,
    question: Question,
) -> Result<Response, Problem> {
    let (name, kind) = match question.format {
        Format::Json => ("deps.json", "application/json"),
        Format::Text => ("deps.txt", "text/plain; charset=utf-8"),
        Format::Dot => ("deps.dot", "text/vnd.graphviz; charset=utf-8"),
        Format::Svg => ("deps.svg", "image/svg+xml"),
    };
    let work = async {
        let _turn = sealed::turn(&ANALYSES).await?;
        let jdk = tokio::task::spawn_blocking(own_jdk).await;
        let jdk = jdk.map_err(Problem::internal)?;
        let request = Request {
            subject: subject.await?,
            java_home: jdk.java_home,
            java_version: jdk.java_version,
            question,
        };
        sealed::ask(folder, &Task::Analyse(request)).await
    };
    let answer = app.stopping.run_until_cancelled(work).await;
    let answer = answer.ok_or_else(|| Problem::unavailable("the coordinator is stopping"))??;
    let length = answer.len() as u64;
    let chunks = stream::iter([Ok::<_, Infallible>(Bytes::from(answer))]);
    Ok(attachment(name, kind, length, chunks))
}

fn own_jdk() -> Sources {
    let without = Sources::default();
    match Jdk::from_environment() {
        Ok(jdk) => without.with_java(&jdk.java, jdk.version),
        Err(_) => without,
    }
}
