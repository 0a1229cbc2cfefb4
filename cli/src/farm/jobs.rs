//! The commands on jobs: `status`, `wait`, `cancel` and `rerun`.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use clap::Args;
use furrow_client::{Connection, Method};
use furrow_protocol::{Counts, JobStatus, Submission};
use furrow_report::{End, Reporter};
use furrow_shipment::real_path;

use super::follow::{Destination, Followed, follow};
use super::receipt::Receipt;
use super::table::{joined, show, table, word};
use super::{Farm, IDEMPOTENCY_KEY, random_word};
use crate::error::{Error, Status};
use crate::interrupt::Interrupt;
use crate::run::conclude;
use crate::settings::{TimeLimit, absolute, home};

#[derive(Args)]
pub struct StatusArguments {
    /// The job [default: list the latest]
    id: Option<i64>,
    /// List only this project's jobs
    #[arg(long, value_name = "KEY", conflicts_with = "id")]
    project: Option<String>,
    /// List only the jobs with this label
    #[arg(long, value_name = "TEXT", conflicts_with = "id")]
    label: Option<String>,
    /// List only the jobs in this state, such as running or failed
    #[arg(long, conflicts_with = "id")]
    state: Option<String>,
    /// How many jobs to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct CancelArguments {
    /// The job
    id: i64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct WaitArguments {
    /// The job
    id: i64,
    /// Where the XML reports go [default: where the run would have put them, if it was started here]
    #[arg(long, value_name = "DIR", env = "FURROW_REPORTS")]
    reports: Option<PathBuf>,
    /// Put the files that the tests wrote under this folder, by their whole paths
    #[arg(long, value_name = "DIR")]
    outputs: Option<PathBuf>,
    /// How long the farm may be out of reach before furrow gives up; 0 for ever [default: 5m]
    #[arg(long, value_name = "TIME", env = "FURROW_PATIENCE")]
    patience: Option<TimeLimit>,
    /// Show the output of passing tests
    #[arg(long, short)]
    verbose: bool,
    /// Print one JSON document on standard output, and all else on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct RerunArguments {
    #[command(flatten)]
    wait: WaitArguments,
    /// Print the new job's id, and do not wait for it
    #[arg(long)]
    detach: bool,
}

pub async fn status(arguments: StatusArguments) -> Result<Status, Error> {
    let farm = Farm::open(&arguments.connection)?;
    if let Some(id) = arguments.id {
        let job = farm.status(id).await?;
        show(arguments.json, &job, || describe(&job))?;
        return Ok(Status::Passed);
    }
    let filters = [
        ("project", &arguments.project),
        ("label", &arguments.label),
        ("state", &arguments.state),
    ];
    let query = filters
        .iter()
        .filter_map(|(name, value)| Some((*name, value.as_deref()?)));
    let query = Vec::from_iter(query);
    let jobs: Vec<JobStatus> = farm.list("/jobs", &query, arguments.limit).await?;
    let head = ["ID", "STATE", "SUBMITTED", "PROJECT", "LABEL", "TESTS"].map(String::from);
    let rows = jobs.iter().map(|job| {
        [
            job.id.to_string(),
            word(job.state),
            job.submitted_at.clone(),
            job.project.clone(),
            job.label.clone(),
            tally(job.tests),
        ]
    });
    show(arguments.json, &jobs, || {
        table([head].into_iter().chain(rows))
    })?;
    Ok(Status::Passed)
}

pub async fn cancel(arguments: CancelArguments) -> Result<Status, Error> {
    let job = Farm::open(&arguments.connection)?
        .cancel(arguments.id)
        .await?;
    show(arguments.json, &job, || describe(&job))?;
    Ok(Status::Passed)
}

pub async fn wait(arguments: WaitArguments) -> Result<Status, Error> {
    let farm = Farm::open(&arguments.connection)?;
    let job = farm.status(arguments.id).await?;
    report(farm, &job, &arguments).await
}

pub async fn rerun(RerunArguments { wait, detach }: RerunArguments) -> Result<Status, Error> {
    let (farm, home) = (Farm::open(&wait.connection)?, home()?);
    let earlier = farm.status(wait.id).await?;
    let (path, key) = (format!("/jobs/{}/rerun", wait.id), random_word());
    let request = || {
        farm.client
            .request(Method::POST, &path)
            .header(IDEMPOTENCY_KEY, &key)
    };
    let job = farm.client.json(farm.patience, request).await;
    let job: JobStatus = job.map_err(super::Error::from)?;
    if let Some(receipt) = Receipt::load(&home, &farm, &earlier) {
        receipt.save(&home, &farm, &job);
    }
    if detach {
        print_id(&job, wait.json)?;
        return Ok(Status::Passed);
    }
    report(farm, &job, &wait).await
}

/// Gives a job's output, reports and exit status, from its first event on.
async fn report(
    farm: Farm,
    status: &JobStatus,
    arguments: &WaitArguments,
) -> Result<Status, Error> {
    let id = status.id;
    let farm = farm.patient(arguments.patience.map(TimeLimit::or_for_ever));
    let Submission { mut job, .. } = farm.get(&format!("/jobs/{id}/submission"), &[]).await?;
    let receipt = Receipt::load(&home()?, &farm, status).unwrap_or_else(|| {
        let words = ["furrow", "run", "--farm", farm.client.address()];
        Receipt {
            rerun: (words.map(String::from).into(), Vec::new()),
            ..Receipt::default()
        }
    });
    let interrupt = Interrupt::listen().map_err(Error::Runtime)?;
    let mut reporter = Reporter::new(furrow_report::Settings {
        json: arguments.json,
        verbose: arguments.verbose,
        rerun_prefix: receipt.rerun.0,
        rerun_suffix: receipt.rerun.1,
    });
    let is_own = id != arguments.id;
    if is_own {
        let text = format!("job {id}, with the failed classes of job {}", arguments.id);
        reporter.note("Submitted", &text);
    }

    let chosen = arguments.reports.as_deref().map(absolute).transpose()?;
    let here = real_path(".".as_ref());
    let is_allowed = |folder: &Path| {
        let real = real_path(folder);
        let is_in_project = real.starts_with(&here) && here.join("pom.xml").is_file();
        receipt.report_folders.iter().any(|it| it == folder)
            || (is_in_project && !real.iter().any(|part| part == ".git"))
    };
    let mut has_refused = false;
    for suite in &mut job.suites {
        has_refused |= suite.reports_dir.take_if(|it| !is_allowed(it)).is_some();
        suite.reports_dir = chosen.clone().or(suite.reports_dir.take());
    }
    if has_refused && chosen.is_none() {
        reporter.warn(
            "the job comes from elsewhere, so its reports are written only with --reports DIR",
        );
    }
    let mut destination = Destination {
        folder: arguments.outputs.clone(),
        ..Destination::default()
    };
    let submitted_at = || humantime::parse_rfc3339(&status.submitted_at).unwrap_or(UNIX_EPOCH);
    let packed_at = receipt.packed_at.unwrap_or_else(submitted_at);
    destination.outputs.allow(&receipt.outputs, packed_at);

    let fail_fast = job.fail_fast;
    let job = Followed {
        id,
        job,
        is_replay: !is_own,
    };
    let followed = follow(
        &farm,
        job,
        &mut reporter,
        &mut destination,
        &interrupt,
        |_| {},
    )
    .await;
    if is_own && interrupt.has_come() {
        farm.abandon(id, &mut reporter).await;
    }
    let ended =
        followed.map(|state| state.map_or(End::Interrupted, |it| End::of_job(it, None, fail_fast)));
    conclude(reporter, ended, &interrupt, || {
        format!("no class of job {id} holds a selected test")
    })
}

pub fn print_id(job: &JobStatus, json: bool) -> super::Result<()> {
    show(json, job, || format!("{}\n", job.id))
}

fn describe(job: &JobStatus) -> String {
    let number = |it: Option<i64>| it.map(|it| it.to_string());
    let rows = [
        ("Job", number(Some(job.id))),
        ("State", Some(word(job.state))),
        ("Error", job.error.clone()),
        ("Waiting", job.waiting_for.clone()),
        ("Project", Some(job.project.clone())),
        ("Label", Some(job.label.clone())),
        ("Priority", Some(job.priority.to_string())),
        ("Rerun of", number(job.rerun_of)),
        ("Submitted", Some(job.submitted_at.clone())),
        ("Started", job.started_at.clone()),
        ("Ended", job.ended_at.clone()),
        (
            "Planned",
            Some(furrow_report::count(job.planned as usize, "class")),
        ),
        ("Classes", Some(tally(job.classes))),
        ("Tests", Some(tally(job.tests))),
    ];
    let row = |(label, text): (&str, Option<String>)| {
        Some([label.to_owned(), text.filter(|it| !it.is_empty())?])
    };
    table(rows.into_iter().filter_map(row))
}

fn tally(counts: Counts) -> String {
    let parts = [
        (counts.passed, "passed"),
        (counts.failed, "failed"),
        (counts.skipped, "skipped"),
    ];
    let parts = parts.iter().filter(|(number, _)| *number > 0);
    joined(parts.map(|(number, word)| format!("{number} {word}")))
}
