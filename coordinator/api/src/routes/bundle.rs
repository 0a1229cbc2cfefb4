//! A job from one multipart request with jars.

mod fields;
pub mod jars;
pub mod scanner;

use std::collections::BTreeSet;

use axum::extract::State;
use axum::response::Response;
use furrow_coordinator::{Coordinator, Paging};
use furrow_protocol::{
    AgentState, DOCKER_LABEL, Digest, Framework, Job, JobStatus, Launch, Submission, Suite,
};
use tokio::sync::Semaphore;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::fields::Fields;
use self::jars::{Jars, ROOT};
use self::scanner::{Found, Question};
use super::files::form::Form;
use super::jobs::accepted;
use crate::app::App;
use crate::extract::{IdempotencyKey, JobOrigin};
use crate::limits::MAX_PAGE_ITEMS;
use crate::problem::Problem;
use crate::sealed::{self, Task};

static SCANS: Semaphore = Semaphore::const_new(2);
pub const MAX_BYTES: u64 = 2 << 30;
pub const MAX_PARTS: usize = 2000;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(submit_bundle))
}

/// Submit a job as jars
///
/// The jars are the whole class path, with JUnit's launcher and engines. Tests are selected as by
/// `furrow run --classpath`, and run in a folder that holds the jars. It takes at most 2,000 parts
/// and 2 GiB.
#[utoipa::path(
    post, path = "/jobs/bundle", tag = "jobs", security(("token" = ["submit"])),
    params(IdempotencyKey),
    request_body(content = Fields, content_type = "multipart/form-data"),
    responses(
        (status = 201, description = "The job is queued.", body = JobStatus),
        (status = 200, description = "The job that this key made before.", body = JobStatus),
        (status = 422, description = "A field or a jar is wrong, a jar is lacking, or no class is selected."),
        (status = 507, description = "The store or the coordinator's disk is full."),
    ),
)]
async fn submit_bundle(
    State(app): State<App>,
    JobOrigin(origin): JobOrigin,
    mut form: Form<MAX_BYTES, MAX_PARTS>,
) -> Result<Response, Problem> {
    let mut jars = Jars::new(app.home.clone()).await?;
    let mut fields = Fields::default();
    while let Some(part) = form.next().await? {
        match part.name() {
            "tests" => fields.tests.push(jars.receive(part).await?),
            "lib" => fields.lib.push(jars.receive(part).await?),
            _ => fields.set(part).await?,
        }
    }
    if fields.tests.is_empty() {
        let detail = "the bundle has no tests: send a jar as in `curl -F tests=@shop-tests.jar`";
        return Err(Problem::invalid(detail));
    }
    let names = fields.tests.iter().chain(&fields.lib);
    let launch = Launch {
        class_path: names.map(|jar| format!("{ROOT}/{jar}").into()).collect(),
        ..Launch::default()
    };
    if fields.docker.unwrap_or_else(|| launch.needs_docker()) {
        fields.require.insert(DOCKER_LABEL.to_owned());
    }
    let question = Question {
        tests: fields.tests.clone(),
        libraries: fields.lib.clone(),
        patterns: fields.test.clone(),
        jdk: fields.jdk,
        offered: offered_jdks(&app.coordinator, &fields.require).await?,
    };
    let turn = sealed::turn(&SCANS).await?;
    let found = sealed::ask(jars.folder(), &Task::FindTests(question)).await?;
    drop(turn);
    let found = serde_json::from_slice(&found).map_err(Problem::internal)?;
    let asked_jdk = fields.jdk;
    let mut submission = submission(fields, launch, found);
    submission.listings = vec![jars.upload(&app.files, origin.submitter).await?];
    // The JDK that is chosen for the caller depends on the fleet, which may change before a repeat.
    let mut asked = submission.clone();
    asked.job.suites[0].launch.java_version = asked_jdk.unwrap_or_default();
    let request = Digest::of(&serde_json::to_vec(&asked).map_err(Problem::internal)?);
    let submitted = app.coordinator.submit_derived(submission, origin, request);
    Ok(accepted(submitted.await?))
}

/// Those of the agents that could take the job.
async fn offered_jdks(
    coordinator: &Coordinator,
    labels: &BTreeSet<String>,
) -> Result<BTreeSet<u32>, Problem> {
    let (mut jdks, mut cursor) = (BTreeSet::new(), None);
    loop {
        let limit = MAX_PAGE_ITEMS;
        let page = coordinator.agents(Paging { limit, cursor }).await?;
        let able = page.items.into_iter().filter(|agent| {
            matches!(agent.state, AgentState::Idle | AgentState::Busy)
                && labels.is_subset(&agent.labels)
        });
        jdks.extend(able.flat_map(|agent| agent.jdks));
        cursor = page.next;
        if cursor.is_none() {
            return Ok(jdks);
        }
    }
}

fn submission(fields: Fields, launch: Launch, found: Found) -> Submission {
    let first_name = fields.tests[0].trim_end_matches(".jar").to_owned();
    let suite = Suite {
        launch: Launch {
            java_version: found.jdk,
            jvm_args: fields.jvm_arg,
            working_dir: ROOT.into(),
            // Otherwise the JVM cannot open a jar whose name is not ASCII.
            environment: [("LC_ALL".to_owned(), Some("C.UTF-8".to_owned()))].into(),
            assertions: true,
            ..launch
        },
        framework: Framework {
            provider: found.provider,
            ..Framework::default()
        },
        classes: found.classes,
        build_forks: 1,
        retries: fields.retries.unwrap_or_default(),
        timeout: Some(fields.timeout.unwrap_or(furrow_build::DEFAULT_TIMEOUT))
            .filter(|it| !it.is_zero()),
        ..Suite::default()
    };
    let globs = fields.output.iter().map(String::as_str);
    Submission {
        needs_protocol: None,
        job: Job {
            project: fields.project.unwrap_or(first_name),
            suites: vec![suite],
            isolation: fields.isolation.unwrap_or_default(),
            workers: fields.workers.unwrap_or_default(),
            ..Job::default()
        },
        listings: Vec::new(),
        outputs: Vec::from_iter(
            (globs.chain(["hs_err_pid*.log"])).map(|it| format!("{ROOT}/{it}")),
        ),
        requires: fields.require,
        priority: fields.priority.unwrap_or_default(),
        label: fields.label.unwrap_or_default(),
    }
}
