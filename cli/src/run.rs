//! `furrow run`: joins the build, a coordinator, an agent and the reporter in one process.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use furrow_coordinator::Coordinator;
use furrow_protocol::{Event, Job, Outcome, Suite};
use furrow_report::{End, Reporter, Verdict};
use tokio::runtime::Runtime;

use crate::error::{Error, Status};
use crate::interrupt::Interrupt;
use crate::local;
use crate::settings::{self, RunArguments};
use crate::source::Source;

pub fn run(mut arguments: RunArguments) -> Result<Status, Error> {
    let loaded = std::mem::take(&mut arguments.settings).or_file_in(&arguments.dir);
    let verbose = loaded.as_ref().is_ok_and(|it| it.verbose == Some(true));
    let mut reporter = Reporter::new(report_settings(&arguments, verbose));
    // It outlasts the summary, since it waits for caches to be saved as it shuts down.
    let runtime = Runtime::new().map_err(Error::Runtime)?;
    let _inside = runtime.enter();
    let interrupt = Interrupt::listen().map_err(Error::Runtime)?;

    let mut listed = Vec::new();
    let ended = loaded.and_then(|settings| {
        arguments.settings = settings;
        let run = Run {
            arguments: &arguments,
            home: settings::home()?,
            runtime: &runtime,
            interrupt: &interrupt,
            reporter: &mut reporter,
        };
        run.all_batches(&mut listed)
    });
    let end = match &ended {
        _ if interrupt.has_come() => End::Interrupted,
        Ok(end) => end.clone(),
        Err(error) => End::Aborted(error.to_string()),
    };
    if end == End::Complete && !listed.is_empty() {
        drop(reporter);
        furrow_report::list(&listed, arguments.json)?;
        return Ok(Status::Passed);
    }
    let verdict = reporter.finish(end)?;
    if interrupt.has_come() {
        return Ok(Status::Interrupted);
    }
    ended?;
    match verdict {
        Verdict::Passed => Ok(Status::Passed),
        Verdict::Failed => Ok(Status::Failed),
        Verdict::Unfinished => Ok(Status::HostFailed),
        Verdict::NoTests => Err(Error::NoTests(why_no_tests(&arguments))),
    }
}

struct Run<'a> {
    arguments: &'a RunArguments,
    home: PathBuf,
    runtime: &'a Runtime,
    interrupt: &'a Interrupt,
    reporter: &'a mut Reporter,
}

impl Run<'_> {
    /// For a listing, the suites go to `listed` instead of running.
    fn all_batches(mut self, listed: &mut Vec<Suite>) -> Result<End, Error> {
        let (arguments, settings) = (self.arguments, &self.arguments.settings);
        let home = self.home.clone();
        // The database opens while the build runs.
        let coordinator = self
            .runtime
            .spawn(async move { Coordinator::local(&home, Default::default()).await });
        let mut source = Source::open(arguments, &self.home, self.interrupt)?;
        let coordinator = self
            .runtime
            .block_on(coordinator)
            .expect("opening does not panic")?;

        while let Some(mut suites) = source.next(settings, |status| self.reporter.status(status))? {
            if arguments.failed {
                let failed = coordinator.failed_classes(&source.project);
                local::retain_failed(&mut suites, self.runtime.block_on(failed)?);
            }
            suites.retain(|suite| !suite.classes.is_empty());
            if arguments.list {
                listed.append(&mut suites);
            }
            if suites.is_empty() {
                continue;
            }
            let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
            let job = Arc::new(Job {
                project: source.project.clone(),
                suites,
                isolation: settings.isolation.unwrap_or_default(),
                workers: settings.workers.unwrap_or_else(cores).get(),
                audit: settings.audit == Some(true),
                fail_fast: settings.fail_fast == Some(true),
            });
            let passed = self
                .runtime
                .block_on(self.one_job(&coordinator, job.clone()))?;
            if self.interrupt.has_come() {
                return Ok(End::Interrupted);
            }
            if job.fail_fast && !passed {
                return Ok(End::FailedFast);
            }
            source.batch_done(passed && !arguments.failed);
        }
        Ok(End::Complete)
    }

    /// Says whether no class failed.
    async fn one_job(&mut self, coordinator: &Coordinator, job: Arc<Job>) -> Result<bool, Error> {
        self.reporter.begin_job(&job)?;
        let mut passed = true;
        let report = |event: Event| {
            passed &=
                !matches!(&event, Event::Finished(result) if result.outcome == Outcome::Failed);
            Ok(self.reporter.event(&event)?)
        };
        let (usage, served) =
            local::run_job(coordinator, &self.home, job, self.interrupt, report).await?;
        self.reporter.end_job(usage);
        served?;
        Ok(passed)
    }
}

fn why_no_tests(arguments: &RunArguments) -> String {
    let patterns = &arguments.settings.test;
    if arguments.failed {
        "no selected class failed when it last ran".to_owned()
    } else if patterns.is_empty() {
        "no class that the build's name patterns select holds a test, or the build skips its tests"
            .to_owned()
    } else {
        format!("nothing matches --test {}", patterns.join(","))
    }
}

/// A rerun command is this one, without what selects tests or shapes the output.
fn report_settings(arguments: &RunArguments, verbose: bool) -> furrow_report::Settings {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let (mut rerun_prefix, mut rerun_suffix) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--" => rerun_suffix = [word].into_iter().chain(&mut words).collect(),
            "--test" => drop(words.next()),
            "--failed" | "--json" => {}
            _ if word.starts_with("--test=") => {}
            _ => rerun_prefix.push(word),
        }
    }
    let json = arguments.json;
    furrow_report::Settings {
        json,
        verbose,
        rerun_prefix,
        rerun_suffix,
    }
}
