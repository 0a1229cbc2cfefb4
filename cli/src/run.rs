//! `furrow run`: takes suites from the build to a farm, or to a coordinator and an agent in this
//! process, and their results to the reporter.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use furrow_coordinator::Coordinator;
use furrow_protocol::{ClassKey, Event, Job, JobStatus, Outcome, Suite};
use furrow_report::{End, Reporter, Verdict};
use tokio::runtime::Runtime;

use crate::error::{Error, Status};
use crate::farm::{self, Access, FarmRun, Parcel};
use crate::interrupt::Interrupt;
use crate::local;
use crate::settings::{self, RunArguments};
use crate::source::Source;

pub fn run(mut arguments: RunArguments, access: Access) -> Result<Status, Error> {
    let loaded = arguments.read_file();
    let mut settings = report_settings(&arguments, arguments.settings.verbose == Some(true));
    // This keeps standard output free for the id or the list.
    let prints_no_results = arguments.detach || arguments.dry_run;
    settings.json |= prints_no_results;
    let mut reporter = Reporter::new(settings);
    // It outlasts the summary, since it waits for caches to be saved as it shuts down.
    let runtime = Runtime::new().map_err(Error::Runtime)?;
    let _inside = runtime.enter();
    let interrupt = Interrupt::listen().map_err(Error::Runtime)?;

    let product = loaded.and_then(|()| {
        let run = Run {
            arguments: &arguments,
            home: settings::home()?,
            runtime: &runtime,
            interrupt: &interrupt,
            reporter: &mut reporter,
        };
        run.all_batches(access)
    });
    let ended = match product {
        Ok(Product::Results(end)) => Ok(end),
        Err(error) => Err(error),
        Ok(product) => {
            drop(reporter);
            match product {
                Product::Listing(suites) => furrow_report::list(&suites, arguments.json)?,
                Product::DryRun(parcel) => farm::print_parcel(*parcel, arguments.json)?,
                Product::Detached(job) => farm::print_id(&job, arguments.json)?,
                Product::Results(_) => {}
            }
            return Ok(Status::Passed);
        }
    };
    if prints_no_results && !arguments.json {
        return match ended {
            _ if interrupt.has_come() => Ok(Status::Interrupted),
            Ok(_) => Err(Error::NoTests(why_no_tests(&arguments))),
            Err(error) => Err(error),
        };
    }
    conclude(reporter, ended, &interrupt, || why_no_tests(&arguments))
}

/// Prints the summary, and gives the exit status.
pub fn conclude(
    reporter: Reporter,
    ended: Result<End, Error>,
    interrupt: &Interrupt,
    why_no_tests: impl FnOnce() -> String,
) -> Result<Status, Error> {
    let end = match &ended {
        _ if interrupt.has_come() => End::Interrupted,
        Ok(end) => end.clone(),
        Err(error) if error.status() == Status::Interrupted => End::Interrupted,
        Err(error) => End::Aborted(error.to_string()),
    };
    let verdict = reporter.finish(end)?;
    if interrupt.has_come() {
        return Ok(Status::Interrupted);
    }
    ended?;
    match verdict {
        Verdict::Passed => Ok(Status::Passed),
        Verdict::Failed => Ok(Status::Failed),
        Verdict::Unfinished => Ok(Status::HostFailed),
        Verdict::NoTests => Err(Error::NoTests(why_no_tests())),
    }
}

struct Run<'a> {
    arguments: &'a RunArguments,
    home: PathBuf,
    runtime: &'a Runtime,
    interrupt: &'a Interrupt,
    reporter: &'a mut Reporter,
}

/// Where the tests run.
enum Place<'a> {
    Here(Coordinator),
    Farm(Box<FarmRun<'a>>),
}

/// What a run has to show.
enum Product {
    /// The reporter has them.
    Results(End),
    Listing(Vec<Suite>),
    DryRun(Box<Parcel>),
    Detached(Box<JobStatus>),
}

impl<'a> Run<'a> {
    fn all_batches(mut self, access: Access) -> Result<Product, Error> {
        let (arguments, settings) = (self.arguments, &self.arguments.settings);
        let (mut source, mut place) = self.open(access)?;
        let failed = match arguments.failed {
            true => Some(self.runtime.block_on(failed_classes(&place, &source))?),
            false => None,
        };
        let mut held_back = Vec::new();
        while let Some(mut suites) = self.next_batch(&mut source, &place)? {
            settings.constraints.apply(&mut suites)?;
            if let Some(shard) = arguments.shard {
                shard.retain(&mut suites)?;
            }
            if let Some(failed) = &failed {
                local::retain_failed(&mut suites, failed.clone());
                settings.constraints.apply(&mut suites)?;
            }
            suites.retain(|suite| !suite.classes.is_empty());
            if (arguments.detach || arguments.dry_run) && source.needs_verdicts() {
                return Err(Error::Usage(
                    "Maven's goals go past the tests, so they need verdicts that --detach and --dry-run do not wait for",
                ));
            }
            if arguments.list || arguments.detach || arguments.dry_run {
                held_back.append(&mut suites);
            }
            if suites.is_empty() {
                continue;
            }
            let job = self.job(suites, &place, &source)?;
            let passed = match &mut place {
                Place::Here(coordinator) => {
                    (self.runtime).block_on(self.one_job(coordinator, Arc::new(job)))?
                }
                Place::Farm(farm) => self.runtime.block_on(farm.run(job, self.reporter))?,
            };
            if self.interrupt.has_come() {
                return Ok(Product::Results(End::Interrupted));
            }
            if settings.fail_fast == Some(true) && !passed {
                return Ok(Product::Results(End::FailedFast));
            }
            source.batch_done(passed && !arguments.failed);
        }
        if held_back.is_empty() || self.interrupt.has_come() {
            return Ok(Product::Results(End::Complete));
        }
        let job = self.job(held_back, &place, &source)?;
        Ok(match &mut place {
            Place::Farm(farm) if arguments.dry_run => {
                Product::DryRun(Box::new(farm.pack(job, self.reporter)?))
            }
            Place::Farm(farm) if arguments.detach => {
                match self.runtime.block_on(farm.detach(job, self.reporter))? {
                    Some(job) => Product::Detached(Box::new(job)),
                    None => Product::Results(End::Interrupted),
                }
            }
            _ => Product::Listing(job.suites),
        })
    }

    fn next_batch(
        &mut self,
        source: &mut Source,
        place: &Place,
    ) -> Result<Option<Vec<Suite>>, Error> {
        let lacks_outputs = matches!(place, Place::Farm(farm) if farm.lacks_outputs());
        match source.next(&self.arguments.settings, |it| self.reporter.status(it)) {
            Err(Error::Build(error)) if lacks_outputs && error.is_after_tests() => {
                Err(Error::BuildLacksOutputs(error))
            }
            batch => batch,
        }
    }

    fn open(&self, access: Access) -> Result<(Source, Place<'a>), Error> {
        let home = self.home.clone();
        let start_build = || Source::open(self.arguments, &self.home, self.interrupt);
        if self.arguments.is_for_farm() {
            let farm = FarmRun::open(self.arguments, access, home, self.interrupt);
            let farm = self.runtime.block_on(farm)?;
            return Ok((start_build()?, Place::Farm(Box::new(farm))));
        }
        // The database opens while the build starts.
        let coordinator = self
            .runtime
            .spawn(async move { Coordinator::unflushed(&home, Default::default()).await });
        let source = start_build()?;
        let coordinator = self
            .runtime
            .block_on(coordinator)
            .expect("opening does not panic")?;
        Ok((source, Place::Here(coordinator)))
    }

    fn job(&self, mut suites: Vec<Suite>, place: &Place, source: &Source) -> Result<Job, Error> {
        let settings = &self.arguments.settings;
        let (project, workers) = match place {
            Place::Farm(farm) => (&farm.project, settings.workers),
            Place::Here(_) => {
                let variables = self.arguments.farm.variables()?;
                for suite in &mut suites {
                    suite.launch.environment.extend(variables.clone());
                }
                let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
                (
                    &source.project,
                    Some(settings.workers.unwrap_or_else(cores)),
                )
            }
        };
        Ok(Job {
            project: project.clone(),
            suites,
            isolation: settings.isolation.unwrap_or_default(),
            workers: workers.map_or(0, NonZeroUsize::get),
            audit: settings.audit == Some(true),
            fail_fast: settings.fail_fast == Some(true),
        })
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

async fn failed_classes(place: &Place<'_>, source: &Source) -> Result<Vec<ClassKey>, Error> {
    Ok(match place {
        Place::Here(coordinator) => coordinator.failed_classes(&source.project).await?,
        Place::Farm(farm) => farm.failed_classes().await?,
    })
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
pub fn report_settings(arguments: &RunArguments, verbose: bool) -> furrow_report::Settings {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let (mut rerun_prefix, mut rerun_suffix) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--" => rerun_suffix = [word].into_iter().chain(&mut words).collect(),
            "--test" => drop(words.next()),
            "--detach" | "--failed" | "--json" => {}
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
