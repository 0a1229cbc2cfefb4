//! `furrow run`: takes suites from the build to a farm, or to a coordinator and an agent in this
//! process, and their results to the reporter.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use furrow_coordinator::Coordinator;
use furrow_protocol::{ClassKey, Event, Job, JobStatus, Outcome, Suite};
use furrow_report::{End, Reporter, Verdict};
use tokio::runtime::Runtime;

use crate::changed::{Choice, Ledger, Recording};
use crate::error::{Error, Status};
use crate::farm::{self, Access, FarmRun, Parcel};
use crate::interrupt::Interrupt;
use crate::local;
use crate::opening::put_small_classes_first;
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

    let product = loaded
        .and_then(|()| Run::new(&arguments, &runtime, &interrupt, &mut reporter))
        .and_then(|run| run.all_batches(access));
    let is_excused = matches!(product, Ok(Product::NothingLeft));
    let ended = match product {
        Ok(Product::Results(end)) => Ok(end),
        Ok(Product::NothingLeft) => Ok(End::Complete),
        Err(error) => Err(error),
        Ok(product) => {
            drop(reporter);
            match product {
                Product::Listing(it) => furrow_report::list(&it.job.suites, arguments.json)?,
                Product::DryRun(parcel) => farm::print_parcel(*parcel, arguments.json)?,
                Product::Detached(job) => farm::print_id(&job, arguments.json)?,
                Product::Results(_) | Product::NothingLeft => {}
            }
            return Ok(Status::Passed);
        }
    };
    let status = if prints_no_results && !arguments.json {
        match ended {
            _ if interrupt.has_come() => Ok(Status::Interrupted),
            Ok(_) => Err(Error::NoTests(why_no_tests(&arguments))),
            Err(error) => Err(error),
        }
    } else {
        conclude(reporter, ended, &interrupt, || why_no_tests(&arguments))
    };
    match status {
        Err(Error::NoTests(_)) if is_excused => Ok(Status::Passed),
        status => status,
    }
}

/// What `--list` lists.
pub struct Selection {
    /// All batches as one.
    pub job: Job,
    pub modules_in_batches: Option<Vec<String>>,
}

/// Builds, and selects classes as a run would. The arguments must have `list` set.
pub fn select(arguments: &RunArguments, access: Access) -> Result<Selection, Error> {
    let mut reporter = Reporter::new(report_settings(arguments, false));
    let runtime = Runtime::new().map_err(Error::Runtime)?;
    let _inside = runtime.enter();
    let interrupt = Interrupt::listen().map_err(Error::Runtime)?;
    match Run::new(arguments, &runtime, &interrupt, &mut reporter)?.all_batches(access) {
        _ if interrupt.has_come() => Err(Error::Interrupted),
        Ok(Product::Listing(selection)) => Ok(selection),
        Ok(_) => Err(Error::NoTests(why_no_tests(arguments))),
        Err(error) => Err(error),
    }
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
    /// There are tests, but they are unchanged or in other shards.
    NothingLeft,
    Listing(Selection),
    DryRun(Box<Parcel>),
    Detached(Box<JobStatus>),
}

impl<'a> Run<'a> {
    fn new(
        arguments: &'a RunArguments,
        runtime: &'a Runtime,
        interrupt: &'a Interrupt,
        reporter: &'a mut Reporter,
    ) -> Result<Self, Error> {
        Ok(Self {
            arguments,
            home: settings::home()?,
            runtime,
            interrupt,
            reporter,
        })
    }

    fn all_batches(mut self, access: Access) -> Result<Product, Error> {
        let (arguments, settings) = (self.arguments, &self.arguments.settings);
        let (mut source, mut place) = self.open(access)?;
        let failed = match arguments.failed {
            true => Some(self.runtime.block_on(failed_classes(&place, &source))?),
            false => None,
        };
        let ledger = self.ledger(&source);
        let only_selects = arguments.list || arguments.detach || arguments.dry_run;
        let (mut held_back, mut left_some_out) = (Vec::new(), false);
        while let Some(mut suites) = self.next_batch(&mut source, &place)? {
            settings.constraints.apply(&mut suites)?;
            if let Some(shard) = arguments.shard {
                let (others_have_some, note) = shard.retain(&mut suites, &source)?;
                left_some_out |= others_have_some;
                if !arguments.list {
                    self.reporter.note("Shard", &note);
                }
            }
            if let Some(failed) = &failed {
                local::retain_failed(&mut suites, failed.clone());
                settings.constraints.apply(&mut suites)?;
            }
            let variables = arguments.farm.variables()?;
            for suite in &mut suites {
                suite.launch.environment.extend(variables.clone());
            }
            let mut has_passed_before = false;
            if arguments.settings.changed == Some(true) {
                let choices = ledger.choose(&mut suites);
                has_passed_before = choices.iter().any(Choice::skips_any);
                for choice in choices.into_iter().filter(|_| !only_selects) {
                    choice.report(self.reporter)?;
                }
            }
            left_some_out |= has_passed_before;
            suites.retain(|suite| !suite.classes.is_empty());
            if (arguments.detach || arguments.dry_run) && source.needs_verdicts() {
                return Err(Error::Usage(
                    "Maven's goals go past the tests, so they need verdicts that --detach and --dry-run do not wait for",
                ));
            }
            if only_selects {
                held_back.append(&mut suites);
            }
            let passed = match suites.is_empty() {
                true if only_selects || !has_passed_before => continue,
                true => true,
                false => {
                    let job = self.job(suites, &place, &source);
                    self.run_job(job, &mut place, &ledger)?
                }
            };
            if self.interrupt.has_come() {
                return Ok(Product::Results(End::Interrupted));
            }
            if settings.fail_fast == Some(true) && !passed {
                return Ok(Product::Results(End::FailedFast));
            }
            source.batch_done(passed && !arguments.failed);
        }
        let lists_none = arguments.list && left_some_out;
        if (held_back.is_empty() && !lists_none) || self.interrupt.has_come() {
            return Ok(match left_some_out && !self.interrupt.has_come() {
                true => Product::NothingLeft,
                false => Product::Results(End::Complete),
            });
        }
        let job = self.job(held_back, &place, &source);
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
            _ => Product::Listing(Selection {
                job,
                modules_in_batches: source.modules_in_batches(),
            }),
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

    fn ledger(&self, source: &Source) -> Ledger {
        let arguments = self.arguments;
        let address = arguments.connection.address();
        let farm = || format!("{address:?} {}", arguments.farm.describe());
        let farm = arguments.is_for_farm().then(farm);
        let isolation = arguments.settings.isolation.unwrap_or_default();
        Ledger::new(&self.home, &source.project, isolation, farm)
    }

    fn job(&self, suites: Vec<Suite>, place: &Place, source: &Source) -> Job {
        let settings = &self.arguments.settings;
        let (project, workers) = match place {
            Place::Farm(farm) => (&farm.project, settings.workers),
            Place::Here(_) => {
                let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
                (
                    &source.project,
                    Some(settings.workers.unwrap_or_else(cores)),
                )
            }
        };
        let mut job = Job {
            project: project.clone(),
            suites,
            isolation: settings.isolation.unwrap_or_default(),
            workers: workers.map_or(0, NonZeroUsize::get),
            order: settings.order.unwrap_or_default(),
            audit: settings.audit == Some(true),
            fail_fast: settings.fail_fast == Some(true),
        };
        if !self.arguments.list {
            put_small_classes_first(&mut job);
        }
        job
    }

    /// Says whether no class failed.
    fn run_job(&mut self, job: Job, place: &mut Place, ledger: &Ledger) -> Result<bool, Error> {
        let (runtime, recording) = (self.runtime, ledger.record(&job));
        let passed = match place {
            Place::Here(coordinator) => {
                runtime.block_on(self.run_here(coordinator, Arc::new(job), &recording))
            }
            Place::Farm(farm) => {
                runtime.block_on(farm.run(job, self.reporter, |it| recording.note(it)))
            }
        };
        recording.finish(self.reporter);
        passed
    }

    async fn run_here(
        &mut self,
        coordinator: &Coordinator,
        job: Arc<Job>,
        recording: &Recording,
    ) -> Result<bool, Error> {
        self.reporter.begin_job(&job)?;
        let mut passed = true;
        let report = |event: Event| {
            recording.note(&event);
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
            "--test" | "--shard" => drop(words.next()),
            "--changed" | "--detach" | "--failed" | "--json" => {}
            _ if ["--changed=", "--shard=", "--test="]
                .iter()
                .any(|it| word.starts_with(it)) => {}
            _ => rerun_prefix.push(word),
        }
    }
    if std::env::var_os("FURROW_SHARD").is_some() {
        rerun_prefix.push("--shard=1/1".to_owned());
    }
    let json = arguments.json;
    furrow_report::Settings {
        json,
        verbose,
        rerun_prefix,
        rerun_suffix,
    }
}
