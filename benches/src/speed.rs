//! Times the contenders side by side on one project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::project::{Checkout, Project};
use crate::reports::{Reports, Verdict};
use crate::results::{self, Contender, Row, SLOW_SECONDS, Sample};
use crate::runner::Runner;
use crate::tuning::Tuning;
use crate::{Bench, furrow, process};

#[derive(clap::Args)]
pub struct Options {
    /// Runs of the shared JVM and of warm furrow
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Runs of the other contenders, and of all contenders where slow classes are included
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    slow_repeat: u32,
}

/// One selection of a project's classes.
struct Race<'a> {
    bench: &'a Bench,
    options: &'a Options,
    checkout: &'a Checkout<'a>,
    selection: String,
}

/// Appends the project's rows to the results. Returns whether all ran the same number of tests.
pub fn run(bench: &Bench, project: &Project, options: &Options) -> Result<bool> {
    let checkout = &Checkout::open(project, &bench.work)?;
    let race_without = |classes: &[String]| {
        let selection = project.selection(Path::new(""), classes);
        Race {
            bench,
            options,
            checkout,
            selection,
        }
    };
    let whole = race_without(&[]);
    let mut compile = checkout.surefire(&whole.selection, 1);
    process::run(
        compile.arg("-DskipTests"),
        &checkout.folder.join("compile.log"),
    )?
    .require_success()?;

    // Surefire's first timed run also tells which classes there are, and how long each takes.
    let (first, reports) = whole.surefire()?;
    let mut timed: Vec<_> = reports
        .0
        .iter()
        .filter(|(_, report)| !report.tests.is_empty())
        .collect();
    timed.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));
    let classes: Vec<_> = timed.iter().map(|(class, _)| class.to_string()).collect();
    let (slow, quick) =
        classes.split_at(timed.partition_point(|(_, report)| report.seconds > SLOW_SECONDS));

    // The report of a disabled class lacks the properties that the runner is set up from.
    let has_properties = |class: &&String| !reports.0[*class].properties.is_empty();
    let quickest = classes
        .iter()
        .rfind(has_properties)
        .context("Surefire ran no tests")?;
    let runner = Runner::build(
        checkout.surefire(quickest, 1),
        &checkout.folder.join("runner"),
    )?;
    runner.archive(quick)?;

    let record = |without_slow, samples| -> Result<bool> {
        let row = Row {
            project: project.name.clone(),
            workers: bench.workers.get(),
            slow_classes: slow.to_vec(),
            without_slow,
            samples,
        };
        results::append(&bench.work, &row)?;
        Ok(row.same_tests())
    };
    let repeat = if slow.is_empty() {
        options.repeat
    } else {
        options.slow_repeat
    };
    let mut same = record(false, whole.run(&runner, &classes, repeat, Some(first))?)?;
    if !slow.is_empty() && !quick.is_empty() {
        same &= record(
            true,
            race_without(slow).run(&runner, quick, options.repeat, None)?,
        )?;
    }
    Ok(same)
}

impl Race<'_> {
    /// Runs the contenders in turn, round after round, so that drift affects them alike.
    fn run(
        &self,
        runner: &Runner,
        classes: &[String],
        repeat: u32,
        mut first_surefire: Option<Sample>,
    ) -> Result<BTreeMap<Contender, Vec<Sample>>> {
        let workers = self.bench.workers.get();
        let home = self.checkout.folder.join("speed-home");
        let mut samples: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for round in 0..repeat.max(self.options.slow_repeat) {
            for contender in Contender::ALL {
                let quick = matches!(contender, Contender::Shared | Contender::Warm);
                if round
                    >= if quick {
                        repeat
                    } else {
                        self.options.slow_repeat
                    }
                {
                    continue;
                }
                let sample = match contender {
                    Contender::Surefire => match first_surefire.take() {
                        Some(sample) => sample,
                        None => self.surefire()?.0,
                    },
                    Contender::TunedForks => runner.tuned_forks(classes, workers)?,
                    Contender::Shared => {
                        let tuning = Tuning::read(&self.arguments_log())?;
                        runner.shared(classes, workers, &tuning)?
                    }
                    Contender::Cold => {
                        process::empty_folder(&home)?;
                        self.furrow(&home)?
                    }
                    Contender::Warm => self.furrow(&home)?,
                };
                let Sample {
                    test_phase_seconds: seconds,
                    tests,
                    failed,
                    ..
                } = sample;
                let project = &self.checkout.project.name;
                eprintln!("{project}: {contender}: {seconds:.2} s, {tests} tests, {failed} failed");
                samples.entry(contender).or_default().push(sample);
            }
        }
        Ok(samples)
    }

    fn surefire(&self) -> Result<(Sample, Reports)> {
        process::remove_folder(&self.checkout.reports())?;
        let mut maven = self
            .checkout
            .surefire(&self.selection, self.bench.workers.get());
        let log = self.checkout.folder.join("surefire.log");
        let finished = process::run(&mut maven, &log)?.require_success()?;
        let time_of = |banner| {
            let found = finished
                .lines
                .iter()
                .rfind(|(_, line)| line.contains(banner));
            found
                .map(|(at, _)| at)
                .with_context(|| format!("no `{banner}` in {}", log.display()))
        };
        let reports = Reports::read(&self.checkout.reports())?;
        reports.require_jvm_for_each_class()?;
        let sample = Sample {
            test_phase_seconds: time_of("] Results")? - time_of("T E S T S")?,
            command_seconds: Some(finished.seconds),
            jvms: reports.0.len(),
            ..counts(&reports)
        };
        Ok((sample, reports))
    }

    fn arguments_log(&self) -> PathBuf {
        self.checkout.folder.join("arguments")
    }

    fn furrow(&self, home: &Path) -> Result<Sample> {
        process::remove_folder(&self.checkout.reports())?;
        let mut run = self.bench.furrow_run(home);
        process::empty_folder(&self.arguments_log())?;
        run.args(Tuning::logging_flags(&self.arguments_log()));
        let mut run = self.checkout.furrow(run, &self.selection);
        let summary = furrow::run(&mut run, &self.checkout.folder.join("furrow.log"))?;
        Ok(Sample {
            test_phase_seconds: summary.test_phase_seconds,
            command_seconds: Some(summary.command_seconds),
            jvms: summary.jvms_used,
            ..counts(&Reports::read(&self.checkout.reports())?)
        })
    }
}

fn counts(reports: &Reports) -> Sample {
    Sample {
        tests: reports.tests().count() - reports.count(Verdict::Skipped),
        failed: reports.failures(),
        ..Sample::default()
    }
}
