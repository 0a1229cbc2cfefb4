//! Plants bugs, and measures the time to the first failure and who gets the blame.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::mutant::Mutant;
use crate::project::Project;
use crate::subject::Subject;
use crate::verdicts::TIMED_OUT;
use crate::{Bench, kept, process};

#[derive(clap::Args)]
pub struct Options {
    /// How many bugs that tests find to plant in each project
    #[arg(long, default_value_t = 20, value_name = "N")]
    bugs: usize,
    /// Chooses the bugs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Leave out the two runs that time the first failure
    #[arg(long)]
    blame_only: bool,
    /// Interrupt a run after this long, and judge the grouping of what has failed by then
    #[arg(long, default_value_t = 40, value_name = "SECONDS")]
    patience: u64,
}

/// A class's time limit is this many times the slowest class's time, and some seconds more.
const SLACK: f64 = 3.0;
const CLASS_LINE: &str = r"^ *(PASS|SKIP|CONFIRMING|FAIL|CRASH|TIMEOUT) \[ *([0-9.]+)s\]";
const BLAME_COLUMNS: &str = "Bugs | Interrupted | Faulty class leads | Or is an alternative \
    | Leads if several classes fail";
const WAIT_COLUMNS: &str = "Bugs | From the start | By name | Ratio of means | Median ratio \
    | In classes | By name | Ratio of means | Median ratio";

#[derive(Serialize, Deserialize)]
struct Trial {
    mutant: Mutant,
    failed: Vec<String>,
    causes: Vec<Cause>,
    was_interrupted: bool,
    /// In the default order, and by name.
    #[serde(skip)]
    first_failure: Option<[Wait; 2]>,
}

/// The seconds to the first line that shows a failure.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Wait {
    from_start: f64,
    /// The sum over the classes that had ended by then, the failed one included.
    in_classes: f64,
}

#[derive(Serialize, Deserialize)]
struct Cause {
    cause: String,
    alternatives: Vec<String>,
}

#[derive(Deserialize)]
struct Answer {
    end: String,
    causes: Vec<Cause>,
    classes: Vec<crate::furrow::Class>,
}

struct Rig<'a> {
    bench: &'a Bench,
    subject: Subject<'a>,
    options: &'a Options,
    home: PathBuf,
    /// The classes that pass without a bug.
    selection: String,
    class_seconds: u64,
    is_warm: Cell<bool>,
}

pub fn run(bench: &Bench, projects: &[Project], options: &Options) -> Result<bool> {
    let (mut rows, mut all) = (Vec::new(), Vec::new());
    for project in projects {
        let rig = Rig::open(bench, project, options)?;
        let mut trials = rig.trials()?;
        if !options.blame_only {
            rig.time(&mut trials)?;
        }
        rows.push((project.name.as_str(), all.len()..all.len() + trials.len()));
        all.extend(trials);
    }
    rows.push(("All", 0..all.len()));
    let table = |columns: &str, cells: fn(&[Trial]) -> String| {
        println!("| Project | {columns} |");
        println!("{}|", "| --- ".repeat(1 + columns.split('|').count()));
        for (name, trials) in &rows {
            println!("| {name} | {} |", cells(&all[trials.clone()]));
        }
        println!();
    };
    table(BLAME_COLUMNS, blame);
    if !options.blame_only {
        table(WAIT_COLUMNS, waits);
    }
    Ok(true)
}

impl<'a> Rig<'a> {
    fn open(bench: &'a Bench, project: &'a Project, options: &'a Options) -> Result<Self> {
        let subject = Subject::open(bench, project)?;
        let baseline = subject.baseline(bench)?;
        let slowest = baseline.values().copied().fold(0.0, f64::max);
        let paths = Vec::from_iter(baseline.keys().map(|it| it.replace('.', "/")));
        Ok(Self {
            home: subject.folder.join("causes-home"),
            selection: paths.join(","),
            class_seconds: (SLACK * (slowest + 1.0)).ceil() as u64,
            is_warm: Cell::new(false),
            bench,
            subject,
            options,
        })
    }

    /// Those in which a test failed. Trials of earlier runs with the same options are not repeated.
    fn trials(&self) -> Result<Vec<Trial>> {
        let Options { bugs, seed, .. } = *self.options;
        let file = self.file("blame");
        let mut earlier = kept::rows::<Trial>(&file)?.into_iter();
        let mut found = Vec::new();
        for mutant in self.subject.mutants(seed)? {
            if found.len() == bugs {
                break;
            }
            let trial = match earlier.next() {
                Some(trial) => trial,
                None => {
                    self.warm_up()?;
                    let trial = self
                        .subject
                        .with_mutant(&mutant, || self.try_out(&mutant))?;
                    let blamed = trial.causes.first().map_or("nothing", |it| &it.cause);
                    eprintln!("{mutant}: {} failed, {blamed} blamed", trial.failed.len());
                    kept::append(&file, &trial)?;
                    trial
                }
            };
            ensure!(trial.mutant == mutant, "{} is out of date", file.display());
            found.extend(Some(trial).filter(|it| !it.failed.is_empty()));
        }
        Ok(found)
    }

    /// Times that an earlier run took are not taken again.
    fn time(&self, trials: &mut [Trial]) -> Result<()> {
        let file = self.file("waits");
        let mut earlier = kept::rows::<(Mutant, Option<[Wait; 2]>)>(&file)?.into_iter();
        for trial in trials {
            let (mutant, waits) = match earlier.next() {
                Some(row) => row,
                None => {
                    self.warm_up()?;
                    let waits = self.subject.with_mutant(&trial.mutant, || {
                        let own = self.first_failure("dependence")?;
                        Ok(own.zip(self.first_failure("name")?).map(Into::into))
                    })?;
                    let row = (trial.mutant.clone(), waits);
                    kept::append(&file, &row)?;
                    row
                }
            };
            ensure!(trial.mutant == mutant, "{} is out of date", file.display());
            trial.first_failure = waits;
        }
        Ok(())
    }

    /// No mutant may be planted.
    fn warm_up(&self) -> Result<()> {
        if !self.is_warm.replace(true) {
            let red = self.first_failure("name")?;
            ensure!(red.is_none(), "tests fail without a bug");
        }
        Ok(())
    }

    fn file(&self, kind: &str) -> PathBuf {
        let (seed, workers) = (self.options.seed, self.bench.workers);
        (self.subject.folder).join(format!("{kind}-{seed}-{workers}.jsonl"))
    }

    fn try_out(&self, mutant: &Mutant) -> Result<Trial> {
        let finished = self.furrow(&["--json"])?;
        let json = String::from_iter(finished.lines.into_iter().map(|it| it.1));
        let answer: Answer = serde_json::from_str(&json).with_context(|| {
            format!("cannot read furrow's JSON: see {}", finished.log.display())
        })?;
        let failed = answer
            .classes
            .into_iter()
            .filter(|it| it.outcome == "failed");
        Ok(Trial {
            mutant: mutant.clone(),
            failed: failed.map(|it| it.name).collect(),
            causes: answer.causes,
            was_interrupted: answer.end == "interrupted",
            first_failure: None,
        })
    }

    fn first_failure(&self, order: &str) -> Result<Option<Wait>> {
        let class_line = Regex::new(CLASS_LINE)?;
        let mut in_classes = 0.0;
        for (from_start, line) in self.furrow(&["--fail-fast", "--order", order])?.lines {
            let Some((_, [label, seconds])) = class_line.captures(&line).map(|it| it.extract())
            else {
                continue;
            };
            in_classes += seconds.parse::<f64>()?;
            if !matches!(label, "PASS" | "SKIP") {
                return Ok(Some(Wait {
                    from_start,
                    in_classes,
                }));
            }
        }
        Ok(None)
    }

    /// Runs with warm caches and no history.
    fn furrow(&self, arguments: &[&str]) -> Result<process::Finished> {
        fs::create_dir_all(&self.home)?;
        process::remove_folder(&self.home.join("passes"))?;
        for entry in fs::read_dir(&self.home)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("furrow.db") {
                fs::remove_file(entry.path())?;
            }
        }
        let mut run = Command::new("timeout");
        run.args([
            "--foreground",
            "--signal=INT",
            &self.options.patience.to_string(),
        ]);
        run.arg(&self.bench.furrow).arg("run").args(arguments);
        run.arg(format!("--workers={}", self.bench.workers));
        run.arg(format!("--timeout={}s", self.class_seconds));
        run.env("FURROW_HOME", &self.home);
        let mut run = self.subject.furrow(run, &self.selection);
        let finished = process::run(&mut run, &self.subject.folder.join("causes.log"))?;
        let (status, log) = (finished.status, finished.log.display());
        let is_result = matches!(status.code(), Some(0 | 1 | TIMED_OUT));
        ensure!(is_result, "furrow ended with {status}: see {log}");
        Ok(finished)
    }
}

impl Trial {
    /// A bug in a nested class counts for its top-level class.
    fn is_faulty(&self, class: &str) -> bool {
        self.mutant.class.split('$').next() == Some(class)
    }

    fn leads(&self) -> bool {
        (self.causes.first()).is_some_and(|it| self.is_faulty(&it.cause))
    }

    fn is_named(&self) -> bool {
        let mut alternatives = self.causes.iter().take(1).flat_map(|it| &it.alternatives);
        self.leads() || alternatives.any(|it| self.is_faulty(it))
    }
}

fn blame(trials: &[Trial]) -> String {
    let share = |least_failed: usize, test: fn(&Trial) -> bool| {
        let trials = trials.iter().filter(|it| it.failed.len() >= least_failed);
        let (total, hits) = (trials.clone().count(), trials.filter(|it| test(it)).count());
        format!("{hits} of {total} ({}%)", 100 * hits / total.max(1))
    };
    format!(
        "{} | {} | {} | {} | {}",
        trials.len(),
        trials.iter().filter(|it| it.was_interrupted).count(),
        share(1, Trial::leads),
        share(1, Trial::is_named),
        share(2, Trial::leads),
    )
}

fn waits(trials: &[Trial]) -> String {
    let waits = Vec::from_iter(trials.iter().filter_map(|it| it.first_failure));
    let cells = |measure: fn(Wait) -> f64| {
        let times = Vec::from_iter(waits.iter().map(|it| it.map(measure)));
        let mean =
            |order: usize| times.iter().map(|it| it[order]).sum::<f64>() / times.len() as f64;
        let mut ratios = Vec::from_iter(times.iter().map(|it| it[0] / it[1]));
        ratios.sort_by(f64::total_cmp);
        let median = ratios.get(ratios.len() / 2).unwrap_or(&f64::NAN);
        let (own, by_name) = (mean(0), mean(1));
        let ratio = own / by_name;
        format!("{own:.2} s | {by_name:.2} s | {ratio:.2} | {median:.2}")
    };
    let [from_start, in_classes] = [cells(|it| it.from_start), cells(|it| it.in_classes)];
    format!("{} | {from_start} | {in_classes}", waits.len())
}
