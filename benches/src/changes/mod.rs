//! Checks and times `--changed` on mutants and on a history of commits, beside Ekstazi.

mod commits;
mod ekstazi;
mod history;
mod mutants;
mod selector;
mod tally;

use std::fs;
use std::hash::{DefaultHasher, Hasher};

use anyhow::Result;

use self::tally::Tally;
use crate::Bench;
use crate::project::Project;

#[derive(clap::Args)]
pub struct Options {
    /// How many mutants of each project to try
    #[arg(long, default_value = "50", value_name = "N")]
    mutants: usize,
    /// For this many of them, run even the skipped classes that never load the mutated one
    #[arg(long, default_value = "5", value_name = "N")]
    in_full: usize,
    /// Replay each history until this many commits have touched `src`
    #[arg(long, default_value = "30", value_name = "N")]
    commits: usize,
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Build the commits and learn what each class loads, but do not try `--changed`
    #[arg(long)]
    prepare_only: bool,
}

/// Returns whether furrow skipped no failing class.
pub fn run(bench: &Bench, projects: &[Project], options: &Options) -> Result<bool> {
    // Each build of furrow gets results of its own.
    let mut binary = DefaultHasher::new();
    binary.write(&fs::read(&bench.furrow)?);
    let results = format!("changes-{:016x}", binary.finish());

    let mut tally = Tally::default();
    for project in projects {
        let name = &project.name;
        if options.mutants > 0 {
            let trials = mutants::run(bench, project, options, &results)?;
            tally.add(format!("{name}, mutants"), trials);
        }
        if let Some(history) = project.history.as_ref().filter(|_| options.commits > 0) {
            let steps = history::run(bench, project, history, options, &results)?;
            let (mut done, mut undone) = (Vec::new(), Vec::new());
            for step in steps {
                done.extend(step.done);
                undone.extend(step.undone);
            }
            tally.add(format!("{name}, commits"), done);
            tally.add(format!("{name}, commits with `src/main` undone"), undone);
        }
    }
    Ok(tally.print())
}
