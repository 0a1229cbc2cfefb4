//! `furrow plan`.

mod outline;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use furrow_coordinator::{Coordinator, History, preview};
use furrow_dependence::partition::Findings;
use furrow_dependence::{Project, Sources};
use furrow_protocol::{Job, Order, Suite};

use self::outline::{Estimates, Outline};
use crate::error::{Error, Status};
use crate::farm::{Access, show};
use crate::opening::put_small_classes_first;
use crate::run::{self, Selection};
use crate::settings::{RunArguments, Settings, home};
use crate::shard::{MAX_SHARDS, Shard, Split};

/// More workers than this would be a slip of the hand.
const MAX_WORKERS: usize = 4096;

#[derive(clap::Args)]
pub struct PlanArguments {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Show the N parts that `run --shard` makes, instead of workers
    #[arg(long, value_name = "N", conflicts_with_all = ["shard", "failed"], value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_SHARDS as u64))]
    shards: Option<usize>,
    /// Plan only the I-th of N parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Plan only the classes that failed when they last ran
    #[arg(long)]
    failed: bool,
    /// Print one JSON document on standard output, and all else on standard error
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "As for `run`")]
    settings: Settings,
    /// Arguments for Maven
    #[arg(last = true)]
    maven_args: Vec<String>,
}

pub fn plan(arguments: PlanArguments, access: Access) -> Result<Status, Error> {
    let (shards, json) = (arguments.shards, arguments.json);
    let mut arguments = RunArguments {
        dir: arguments.dir,
        settings: arguments.settings,
        failed: arguments.failed,
        shard: arguments.shard,
        list: true,
        json,
        maven_args: arguments.maven_args,
        connection: Default::default(),
        detach: false,
        dry_run: false,
        farm: Default::default(),
    };
    arguments.read_file()?;
    if arguments.settings.workers > NonZeroUsize::new(MAX_WORKERS) {
        return Err(Error::Invalid(format!(
            "a plan is for at most {MAX_WORKERS} workers"
        )));
    }
    // Shards are made before `--changed` chooses among their classes.
    arguments.settings.changed.take_if(|_| shards.is_some());
    let mut selection = run::select(&arguments, access)?;
    if shards.is_none() {
        put_small_classes_first(&mut selection.job);
    }
    let findings = Vec::from_iter(selection.job.suites.iter().zip(0..).map(findings));
    let outline = match shards {
        Some(count) => of_shards(&selection, &findings, count)?,
        None => of_workers(&selection.job, &findings)?,
    };
    show(json, &outline, || outline.to_string())?;
    Ok(Status::Passed)
}

fn findings((suite, index): (&Suite, usize)) -> Findings {
    let names = Vec::from_iter(suite.classes.iter().map(|it| it.name.clone()));
    let sources = Sources::of_launch(&suite.launch).with_tests(names.iter().map(String::as_str));
    let mut findings = Findings::new(&Project::read(sources), &names);
    findings.survey.suite = index;
    findings
}

fn of_shards(selection: &Selection, findings: &[Findings], count: usize) -> Result<Outline, Error> {
    let suites = &selection.job.suites;
    let split = Split::new(suites, count, selection.modules_in_batches.as_deref())?;
    let mut parts = vec![Vec::new(); count];
    for (suite, shards) in split.shards.iter().enumerate() {
        for (class, &shard) in shards.iter().enumerate() {
            parts[shard].push((suite, class));
        }
    }
    let estimates = Estimates::new(suites, findings, &History::default());
    Ok(Outline::of_shards(&estimates, &parts))
}

fn of_workers(job: &Job, findings: &[Findings]) -> Result<Outline, Error> {
    let home = home()?;
    let runtime = tokio::runtime::Runtime::new().map_err(Error::Runtime)?;
    let history = runtime.block_on(async {
        let coordinator = Coordinator::unflushed(&home, Default::default()).await?;
        coordinator.history(&job.project).await
    })?;
    let surveys = Vec::from_iter(findings.iter().map(|it| it.survey.clone()));
    let plain = Job {
        order: Order::Longest,
        ..job.clone()
    };
    Ok(Outline::of_workers(
        &Estimates::new(&job.suites, findings, &history),
        &preview(job, &history, &surveys)?,
        &preview(&plain, &history, &surveys)?,
    ))
}
