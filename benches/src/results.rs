//! The file of speed results, and the Markdown tables made from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use Contender::{Cold, Shared, Surefire, TunedForks, Warm};

/// A class is slow if it takes longer than this in a JVM of its own.
pub const SLOW_SECONDS: f64 = 5.0;
const FILE: &str = "speed.jsonl";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Contender {
    Surefire,
    TunedForks,
    Shared,
    Cold,
    Warm,
}

impl Contender {
    /// In running order: the cold run fills the caches for the warm one, whose flags the shared
    /// JVM takes.
    pub const ALL: [Self; 5] = [Surefire, TunedForks, Cold, Warm, Shared];
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Surefire => "Surefire",
            TunedForks => "tuned forks",
            Shared => "shared JVM",
            Cold => "furrow cold",
            Warm => "furrow warm",
        })
    }
}

/// One run of one contender.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub test_phase_seconds: f64,
    /// For the contenders that also run Maven.
    pub command_seconds: Option<f64>,
    pub jvms: usize,
    /// Tests that passed or failed. Skipped ones are not counted.
    pub tests: usize,
    pub failed: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub project: String,
    pub workers: usize,
    pub slow_classes: Vec<String>,
    pub without_slow: bool,
    pub samples: BTreeMap<Contender, Vec<Sample>>,
}

impl Row {
    pub fn same_tests(&self) -> bool {
        let counts: BTreeSet<_> = self
            .samples
            .values()
            .flatten()
            .map(|sample| sample.tests)
            .collect();
        counts.len() == 1
    }

    fn median(&self, contender: Contender, value: fn(&Sample) -> Option<f64>) -> f64 {
        median(
            self.samples
                .get(&contender)
                .into_iter()
                .flatten()
                .filter_map(value),
        )
    }

    fn phase(&self, contender: Contender) -> f64 {
        self.median(contender, |sample| Some(sample.test_phase_seconds))
    }

    fn command(&self, contender: Contender) -> f64 {
        self.median(contender, |sample| sample.command_seconds)
    }

    fn print_notes(&self) {
        let project = &self.project;
        if self.without_slow {
            println!("- {project}: left out {}.", self.slow_classes.join(", "));
        }
        if !self.same_tests() {
            println!("- **{project}: the contenders ran different numbers of tests.**");
        }
        let counts = self.samples.iter().map(|(contender, samples)| {
            let runs = samples.iter().map(|sample| match sample.failed {
                0 => sample.tests.to_string(),
                failed => format!("{} ({failed} failed)", sample.tests),
            });
            format!("{contender} {}", runs.collect::<Vec<_>>().join(", "))
        });
        println!(
            "- {project}, tests in each run: {}.",
            counts.collect::<Vec<_>>().join("; ")
        );
    }
}

pub fn append(work: &Path, row: &Row) -> Result<()> {
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(work.join(FILE))?;
    Ok(writeln!(file, "{}", serde_json::to_string(row)?)?)
}

/// Prints the latest measurement of each project with this many workers.
pub fn print(work: &Path, workers: usize) -> Result<()> {
    let path = work.join(FILE);
    let context = || format!("cannot read {}", path.display());
    let rows: Vec<Row> =
        serde_json::Deserializer::from_str(&fs::read_to_string(&path).with_context(context)?)
            .into_iter()
            .collect::<Result<_, _>>()
            .with_context(context)?;
    let (mut with, mut without) = (BTreeMap::new(), BTreeMap::new());
    for row in rows.iter().filter(|row| row.workers == workers) {
        if !row.without_slow {
            with.insert(&row.project, row);
            without.remove(&row.project);
        }
        if row.without_slow || row.slow_classes.is_empty() {
            without.insert(&row.project, row);
        }
    }
    for (title, rows) in [
        ("All classes".to_owned(), with),
        (
            format!("Without classes that take over {SLOW_SECONDS} s"),
            without,
        ),
    ] {
        println!("\n## {title}, `--workers {workers}`");
        let rows: Vec<_> = rows.into_values().collect();
        print_table("Test phase, s", TEST_PHASE, &rows);
        print_table("Whole command, s", WHOLE_COMMAND, &rows);
        println!();
        rows.iter().for_each(|row| row.print_notes());
    }
    Ok(())
}

type Column = (&'static str, fn(&Row) -> f64);

const TEST_PHASE: &[Column] = &[
    ("Surefire", |row| row.phase(Surefire)),
    ("Tuned forks", |row| row.phase(TunedForks)),
    ("Shared JVM", |row| row.phase(Shared)),
    ("furrow cold", |row| row.phase(Cold)),
    ("furrow warm", |row| row.phase(Warm)),
    ("Surefire / warm", |row| {
        row.phase(Surefire) / row.phase(Warm)
    }),
    ("Tuned / warm", |row| {
        row.phase(TunedForks) / row.phase(Warm)
    }),
    ("Warm / shared", |row| row.phase(Warm) / row.phase(Shared)),
    ("Surefire / cold", |row| {
        row.phase(Surefire) / row.phase(Cold)
    }),
    ("JVMs, warm", |row| {
        row.median(Warm, |sample| Some(sample.jvms as f64))
    }),
];

const WHOLE_COMMAND: &[Column] = &[
    ("Surefire", |row| row.command(Surefire)),
    ("furrow cold", |row| row.command(Cold)),
    ("furrow warm", |row| row.command(Warm)),
    ("Surefire / warm", |row| {
        row.command(Surefire) / row.command(Warm)
    }),
    ("Surefire / cold", |row| {
        row.command(Surefire) / row.command(Cold)
    }),
];

fn print_table(title: &str, columns: &[Column], rows: &[&Row]) {
    let line = |first: &str, cell: &dyn Fn(&Column) -> String| {
        println!(
            "| {first} | {} |",
            columns.iter().map(cell).collect::<Vec<_>>().join(" | ")
        );
    };
    println!();
    line(title, &|(heading, _)| heading.to_string());
    line("---", &|_| "---:".to_owned());
    for row in rows {
        line(&row.project, &|(_, value)| format!("{:.2}", value(row)));
    }
    line("**Geometric mean**", &|(_, value)| {
        let logarithms: f64 = rows.iter().map(|row| value(row).ln()).sum();
        format!("**{:.2}**", (logarithms / rows.len() as f64).exp())
    });
}

/// Not a number if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}
