//! Compares each test's verdict under Surefire and furrow, with and without planted bugs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::farm::Farm;
use crate::project::{Checkout, Project};
use crate::reports::{Reports, Verdict};
use crate::{Bench, compare, furrow, mutation, process};

#[derive(clap::Args)]
pub struct Options {
    /// Record Surefire's results, and do not run furrow
    #[arg(long)]
    record_only: bool,
    /// Plant at most this many bugs in each project
    #[arg(long, value_name = "N")]
    bugs: Option<usize>,
    /// Chooses the bugs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Run furrow on a farm of confined agents with one slot each
    #[arg(long)]
    on_farm: bool,
}

/// A bug that hangs many classes is dropped once Surefire has taken this many class limits.
const CLASS_LIMITS_FOR_A_RUN: u64 = 12;
/// The status with which `timeout` says that time ran out.
pub const TIMED_OUT: i32 = 124;

/// The project as it is, or with one bug.
struct Case<'a> {
    checkout: &'a Checkout<'a>,
    bug: Option<&'a mutation::Mutation>,
    /// The package whose tests run, with those below it, as a path.
    package: &'a Path,
    selection: String,
    folder: PathBuf,
}

/// Returns whether furrow agreed with Surefire throughout.
pub fn run(bench: &Bench, project: &Project, options: &Options) -> Result<bool> {
    let checkout = Checkout::open(project, &bench.work)?;
    let farm = || Farm::start(bench, &checkout.folder.join("farm"), bench.workers.get());
    let farm = options.on_farm.then(farm).transpose()?;
    let mut agreed = true;
    let mut check = |case: &Case, expected: &Reports, unfinished: &[&str]| -> Result<()> {
        if !options.record_only {
            let actual = case.furrow(bench, farm.as_ref())?;
            let differences = compare::differences(expected, &actual, unfinished);
            println!("  - furrow: {} differences", differences.len());
            differences
                .iter()
                .for_each(|difference| println!("    - {difference}"));
            agreed &= differences.is_empty();
        }
        Ok(())
    };

    println!("\n## {}\n", project.name);
    let unchanged = Case::new(&checkout, None);
    let baseline = unchanged.surefire()?;
    let results = unchanged.folder.display();
    ensure!(
        baseline.tests().next().is_some(),
        "Surefire ran no tests: see {results}"
    );
    println!("- Unchanged. Surefire: {}", describe(&baseline));
    check(&unchanged, &baseline, &[])?;

    let already_failing: BTreeSet<_> = baseline.tests().filter(|test| test.failed()).collect();
    let wanted = project.bugs.min(options.bugs.unwrap_or(usize::MAX));
    let (mut drawn, mut kept) = (0, 0);
    for bug in mutation::draw(project, options.seed)? {
        if kept == wanted {
            break;
        }
        drawn += 1;
        let case = Case::new(&checkout, Some(&bug));
        let expected = case.surefire()?;
        if expected
            .tests()
            .any(|test| test.failed() && !already_failing.contains(test))
        {
            kept += 1;
            println!("- {bug}. Surefire: {}", describe(&expected));
            let unfinished: Vec<_> = (baseline.0.keys().map(String::as_str))
                .filter(|class| case.covers(class) && !expected.0.contains_key(*class))
                .collect();
            if !unfinished.is_empty() {
                println!("  - hung or died under Surefire: {}", unfinished.join(", "));
            }
            check(&case, &expected, &unfinished)?;
        }
    }
    let scope = match project.bug_packages.is_empty() {
        true => "the whole selection",
        false => "the tests of the mutated class's package and below",
    };
    println!("\n{kept} bugs kept of {drawn} drawn. Each ran {scope}.");
    checkout.restore_source()?;
    Ok(agreed)
}

fn describe(reports: &Reports) -> String {
    format!(
        "{} classes in as many JVMs; {} tests, {} failed, {} skipped",
        reports.0.len(),
        reports.tests().count(),
        reports.failures(),
        reports.count(Verdict::Skipped),
    )
}

impl<'a> Case<'a> {
    fn new(checkout: &'a Checkout, bug: Option<&'a mutation::Mutation>) -> Self {
        let package = match bug {
            Some(bug) if !checkout.project.bug_packages.is_empty() => bug.package(),
            _ => Path::new(""),
        };
        let name = bug.map_or("unchanged".to_owned(), |bug| bug.id());
        Self {
            checkout,
            bug,
            package,
            selection: checkout.project.selection(package, &[]),
            folder: checkout.folder.join("verdicts").join(name),
        }
    }

    fn covers(&self, class: &str) -> bool {
        Path::new(&class.replace('.', "/")).starts_with(self.package)
    }

    /// Surefire's reports, recorded once. There are none if the bug broke the build.
    fn surefire(&self) -> Result<Reports> {
        let saved = self.folder.join("surefire");
        if !saved.exists() {
            self.prepare()?;
            let maven = self.checkout.surefire(&self.selection, 1);
            let limit = self.checkout.project.class_limit_seconds * CLASS_LIMITS_FOR_A_RUN;
            let mut limited = Command::new("timeout");
            limited
                .current_dir(&self.checkout.tree)
                .arg(limit.to_string());
            limited.arg(maven.get_program()).args(maven.get_args());
            let finished = process::run(&mut limited, &self.folder.join("surefire.log"))?;
            if self.bug.is_none() {
                finished.require_success()?;
            } else if finished.status.code() == Some(TIMED_OUT) {
                process::remove_folder(&self.checkout.reports())?;
            }
            self.save_reports(&saved)?;
        }
        let reports = Reports::read(&saved)?;
        reports.require_jvm_for_each_class()?;
        Ok(reports)
    }

    fn furrow(&self, bench: &Bench, farm: Option<&Farm>) -> Result<Reports> {
        self.prepare()?;
        let mut run = bench.furrow_run(&self.checkout.folder.join("verdicts-home"));
        if let Some(farm) = farm {
            farm.receive(&mut run);
        }
        let mut run = self.checkout.furrow(run, &self.selection);
        furrow::run(&mut run, &self.folder.join("furrow.log"))?;
        let saved = self.folder.join("furrow");
        self.save_reports(&saved)?;
        Reports::read(&saved)
    }

    fn prepare(&self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        process::remove_folder(&self.checkout.reports())?;
        self.bug.map_or(Ok(()), |bug| bug.plant(self.checkout))
    }

    fn save_reports(&self, to: &Path) -> Result<()> {
        process::remove_folder(to)?;
        fs::create_dir_all(self.checkout.reports())?;
        Ok(fs::rename(self.checkout.reports(), to)?)
    }
}
