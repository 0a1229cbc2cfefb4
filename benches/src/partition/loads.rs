//! Finds which of a project's main classes real JVMs load.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::subject::{Subject, class_file};
use crate::{Bench, furrow, kept, process};

const RECORDER: &str = include_str!("../../java/LoadRecorder.java");

pub type Classes = BTreeSet<String>;

/// What the JVMs of a run loaded.
pub struct Count {
    pub mean: f64,
    jvms: usize,
    seconds: f64,
}

impl Display for Count {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self {
            mean,
            jvms,
            seconds,
        } = self;
        write!(out, "{mean:.1} in {jvms} JVMs, {seconds:.1} s")
    }
}

/// How long each test class takes under furrow. That run is also the history for real runs.
pub fn durations(bench: &Bench, subject: &Subject) -> Result<BTreeMap<String, Duration>> {
    kept::value(&subject.folder.join("partition-durations.json"), || {
        let summary = run(
            subject,
            furrow_run(bench, subject, bench.workers.get(), "name"),
        )?;
        let timed = |it: furrow::Class| (it.name, Duration::from_secs_f64(it.seconds));
        Ok(summary.classes.into_iter().map(timed).collect())
    })
}

fn furrow_run(bench: &Bench, subject: &Subject, workers: usize, order: &str) -> Command {
    let mut run = Command::new(&bench.furrow);
    run.env("FURROW_HOME", subject.folder.join("partition-home"));
    run.args(["run", "--json", "--order", order]);
    run.arg(format!("--workers={workers}"));
    subject.furrow(run, &subject.all_tests())
}

fn run(subject: &Subject, mut command: Command) -> Result<furrow::Summary> {
    furrow::run(&mut command, &subject.folder.join("partition.log"))
}

/// What each of these test classes loads when it runs alone.
pub fn of_each(subject: &Subject, tests: &[String]) -> Result<Vec<Classes>> {
    let recorded: BTreeMap<String, Classes> =
        kept::value(&subject.folder.join("partition-loads.json"), || {
            record(subject, tests)
        })?;
    ensure!(recorded.keys().eq(tests), "the tests have changed");
    Ok(recorded.into_values().collect())
}

fn record(subject: &Subject, tests: &[String]) -> Result<BTreeMap<String, Classes>> {
    let [compiled, results] = ["recorder", "recorded"].map(|it| subject.folder.join(it));
    process::empty_folder(&results)?;
    let mut runner = subject.runner.clone();
    runner.class_path = runner.plain_class_path();
    let sources = BTreeMap::from([("LoadRecorder".into(), RECORDER.into())]);
    runner.compile(&sources, &compiled)?;
    let project = [&subject.tests, &subject.classes];
    runner.class_path.retain(|it| !project.contains(&it));
    runner.class_path.push(compiled);
    let mut java = runner.jvm(&[], &runner.class_path)?;
    java.args(["LoadRecorder", &runner.main_class])
        .arg(&results);
    java.arg(env::join_paths(project)?).args(tests);
    process::run(&mut java, &subject.folder.join("recorder.log"))?.require_success()?;
    let read = |test: &String| {
        let text = fs::read_to_string(results.join(test))?;
        Ok((test.clone(), main_classes(subject, &text)))
    };
    tests.iter().map(read).collect()
}

/// Runs the suite longest first, and then partitioned.
pub fn of_real_runs(bench: &Bench, subject: &Subject, workers: u16) -> Result<[Count; 2]> {
    let logs = subject.folder.join("partition-logs");
    let count = |order: &str| -> Result<Count> {
        process::empty_folder(&logs)?;
        let mut command = furrow_run(bench, subject, workers.into(), order);
        command.arg(format!(
            "--jvm-arg=-Xlog:class+load:file=\"{}\":none:filecount=0",
            logs.join("%p.log").display()
        ));
        let summary = run(subject, command)?;
        let tests = Classes::from_iter(summary.classes.into_iter().map(|it| it.name));
        let mut counts = Vec::new();
        for entry in fs::read_dir(&logs)? {
            let text = fs::read_to_string(entry?.path())?;
            // A spare JVM ran nothing.
            if names(&text).any(|it| tests.contains(it)) {
                counts.push(main_classes(subject, &text).len());
            }
        }
        ensure!(
            !counts.is_empty(),
            "no log in {} has a test",
            logs.display()
        );
        Ok(Count {
            mean: counts.iter().sum::<usize>() as f64 / counts.len() as f64,
            jvms: counts.len(),
            seconds: summary.test_phase_seconds,
        })
    };
    Ok([count("longest")?, count("dependence")?])
}

/// Each line begins with one.
fn names(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter_map(|line| line.split(' ').next())
}

fn main_classes(subject: &Subject, log: &str) -> Classes {
    let own = names(log).filter(|it| class_file(&subject.classes, it).exists());
    own.map(String::from).collect()
}
