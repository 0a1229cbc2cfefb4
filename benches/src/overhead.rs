//! Measures furrow's own cost, on generated tests that do next to nothing.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::furrow::{self, Summary};
use crate::results::median;
use crate::runner::Runner;
use crate::tuning::Tuning;
use crate::{Bench, generated, process};

#[derive(clap::Args)]
pub struct Options {
    /// Runs of the one trivial class
    #[arg(long, default_value = "7", value_name = "N")]
    repeat: NonZeroUsize,
    /// The sizes of the generated suites
    #[arg(
        long,
        default_value = "1000,10000",
        value_name = "N,N",
        value_delimiter = ','
    )]
    classes: Vec<NonZeroUsize>,
    /// The size of the generated Maven build; 0 leaves it out
    #[arg(long, default_value_t = 300, value_name = "N")]
    modules: usize,
}

pub fn run(bench: &Bench, options: &Options) -> Result<()> {
    let folder = bench.work.join("overhead");
    process::empty_folder(&folder)?;
    let runner = generated::runner(&folder)?;

    one_class(bench, &runner, &folder.join("one"), options.repeat.get())?;

    println!(
        "\n| Suite | Cache | Whole command, s | Test phase, s | Each class, ms | Median pause, ms | JVMs | furrow's peak RSS, MB |"
    );
    println!("| --- | --- |{}", " ---: |".repeat(6));
    for size in &options.classes {
        let folder = folder.join(format!("suite-{size}"));
        let mut run = suite(bench, &runner, &folder, size.get())?;
        cold_and_warm(&format!("{size} classes"), &mut run, &folder, size.get())?;
    }
    if options.modules > 0 {
        let folder = folder.join("modules");
        let tests = generated::write_build(&folder.join("build"), options.modules)?;
        let mut run = bench.furrow_run(&folder.join("home"));
        let title = format!("{} modules, {tests} with tests", options.modules);
        cold_and_warm(&title, run.arg(folder.join("build")), &folder, tests)?;
    }
    Ok(())
}

fn one_class(bench: &Bench, runner: &Runner, folder: &Path, repeat: usize) -> Result<()> {
    let mut run = suite(bench, runner, folder, 1)?;
    let bare = runner.for_tests(&folder.join("classes"));
    let cold = passing(&mut run, folder, 1)?.command_seconds;
    let (mut jvm, mut warm) = (Vec::new(), Vec::new());
    for _ in 0..repeat {
        let sample = bare.shared(&[generated::test_name(0)], 1, &Tuning::default())?;
        ensure!(
            (sample.tests, sample.failed) == (1, 0),
            "the minimal runner did not pass its test"
        );
        jvm.push(sample.test_phase_seconds);
        warm.push(passing(&mut run, folder, 1)?.command_seconds);
    }
    let [cold, jvm, warm] = [cold, median(jvm), median(warm)].map(|seconds| seconds * 1e3);
    println!(
        "| One trivial class | Minimal runner | furrow cold | furrow warm | Warm, beyond the JVM |"
    );
    println!("| --- |{}", " ---: |".repeat(4));
    println!(
        "| Whole command, ms | {jvm:.0} | {cold:.0} | {warm:.0} | {:.0} |",
        warm - jvm
    );
    Ok(())
}

/// Compiles a suite of `size` classes in `folder`, and returns the command that runs it.
fn suite(bench: &Bench, runner: &Runner, folder: &Path, size: usize) -> Result<Command> {
    let classes = folder.join("classes");
    fs::create_dir_all(&classes)?;
    let sources: BTreeMap<_, _> = (0..size)
        .map(|index| (generated::test_name(index), generated::test(index, "1")))
        .collect();
    runner.compile(&sources, &classes)?;
    let mut run = bench.furrow_run(&folder.join("home"));
    run.current_dir(folder)
        .arg("--classpath")
        .arg(env::join_paths(runner.for_tests(&classes).class_path)?);
    run.arg("--tests").arg(classes);
    Ok(run)
}

fn cold_and_warm(title: &str, run: &mut Command, folder: &Path, classes: usize) -> Result<()> {
    for cache in ["cold", "warm"] {
        let summary = passing(run, folder, classes)?;
        let or_dash =
            |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{value:.2}"));
        println!(
            "| {title} | {cache} | {:.2} | {:.2} | {:.2} | {} | {} | {} |",
            summary.command_seconds,
            summary.test_phase_seconds,
            summary.command_seconds * 1e3 / classes as f64,
            or_dash(summary.median_pause_seconds.map(|seconds| seconds * 1e3)),
            summary.jvms_used,
            or_dash(
                summary
                    .own_peak_rss_kib
                    .map(|kib| kib as f64 * 1024.0 / 1e6)
            ),
        );
    }
    Ok(())
}

/// Runs furrow, and checks that the one test of each class passed.
fn passing(run: &mut Command, folder: &Path, classes: usize) -> Result<Summary> {
    let log = folder.join("furrow.log");
    let summary = furrow::run(run, &log)?;
    let passed = summary
        .classes
        .iter()
        .filter(|class| (class.tests, class.failed) == (1, 0))
        .count();
    ensure!(
        passed == classes,
        "{passed} of {classes} classes passed: see {}",
        log.display()
    );
    Ok(summary)
}
