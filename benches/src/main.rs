//! Compares furrow's verdicts and speed with Surefire's, and measures its overhead and its farm.

mod causes;
mod changes;
mod compare;
mod deps;
mod effects;
mod farm;
mod furrow;
mod generated;
mod graphile;
mod kept;
mod makespan;
mod mutant;
mod mutation;
mod overhead;
mod partition;
mod process;
mod project;
mod queue;
mod remote;
mod reports;
mod results;
mod runner;
mod simulated;
mod speed;
mod subject;
mod tuning;
mod verdicts;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Parser;

use crate::project::Project;

#[derive(Parser)]
#[command(about)]
struct Cli {
    #[command(flatten)]
    bench: Bench,
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Args)]
struct Bench {
    /// The furrow binary to measure
    #[arg(long, global = true, default_value = "target/release/furrow")]
    furrow: PathBuf,
    /// Where copies of the projects, logs and results are kept between runs
    #[arg(long, global = true, default_value = "target/bench")]
    work: PathBuf,
    /// How many test JVMs run at once
    #[arg(long, global = true, default_value = "1", value_name = "N")]
    workers: NonZeroUsize,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Compare each test's verdict with Surefire's, with and without planted bugs
    Verdicts {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: verdicts::Options,
    },
    /// Time Surefire, tuned forks, a shared JVM and furrow, and add them to the results
    Speed {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: speed::Options,
    },
    /// Print the speed results so far
    Table,
    /// Measure furrow's own cost on generated suites
    Overhead(overhead::Options),
    /// Put empty units through a coordinator with simulated agents, beside graphile-worker
    Queue(queue::Options),
    /// Measure a farm's latency and uploads, and its speed beside a local run
    Farm {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: remote::Options,
    },
    /// Run the scheduler on the durations that `verdicts` recorded, in simulated time
    Makespan(Projects),
    /// Count the classes that each JVM loads, with and without partitioning
    Partition {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: partition::Options,
    },
    /// Change what methods return or write, and check that no dependence was missed
    Effects {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: effects::Options,
    },
    /// Count pairs and cycles under each analysis, and time them beside jdeps
    Deps {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: deps::Options,
    },
    /// Check and time `--changed` on mutants and on a history of commits, beside Ekstazi
    Changes {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: changes::Options,
    },
    /// Plant bugs, and measure the time to the first failure and who gets the blame
    Causes {
        #[command(flatten)]
        projects: Projects,
        #[command(flatten)]
        options: causes::Options,
    },
}

#[derive(clap::Args)]
struct Projects {
    /// The TOML file that lists the projects
    file: PathBuf,
    /// The projects to run [default: all]
    names: Vec<String>,
}

impl Projects {
    fn load(&self) -> Result<Vec<Project>> {
        project::load(&self.file, &self.names)
    }
}

impl Bench {
    /// The start of a `furrow run` command that keeps its history and caches in `home`.
    fn furrow_run(&self, home: &Path) -> Command {
        let mut run = Command::new(&self.furrow);
        run.env("FURROW_HOME", home)
            .args(["run", "--json", "--workers"]);
        run.arg(self.workers.to_string());
        run
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether the contenders agreed.
fn run(Cli { mut bench, task }: Cli) -> Result<bool> {
    bench.furrow = path::absolute(&bench.furrow)?;
    bench.work = path::absolute(&bench.work)?;
    fs::create_dir_all(&bench.work)?;
    let mut agreed = true;
    match task {
        Task::Verdicts { projects, options } => {
            for project in projects.load()? {
                agreed &= verdicts::run(&bench, &project, &options)?;
            }
        }
        Task::Speed { projects, options } => {
            for project in projects.load()? {
                agreed &= speed::run(&bench, &project, &options)?;
            }
            results::print(&bench.work, bench.workers.get())?;
        }
        Task::Table => results::print(&bench.work, bench.workers.get())?,
        Task::Overhead(options) => overhead::run(&bench, &options)?,
        Task::Queue(options) => queue::run(&bench, &options)?,
        Task::Farm { projects, options } => remote::run(&bench, &projects.load()?, &options)?,
        Task::Causes { projects, options } => {
            agreed = causes::run(&bench, &projects.load()?, &options)?
        }
        Task::Changes { projects, options } => {
            agreed = changes::run(&bench, &projects.load()?, &options)?
        }
        Task::Deps { projects, options } => {
            agreed = deps::run(&bench, &projects.load()?, &options)?
        }
        Task::Effects { projects, options } => {
            agreed = effects::run(&bench, &projects.load()?, &options)?
        }
        Task::Partition { projects, options } => {
            agreed = partition::run(&bench, &projects.load()?, &options)?
        }
        Task::Makespan(projects) => makespan::run(&bench, &projects.load()?)?,
    }
    Ok(agreed)
}
