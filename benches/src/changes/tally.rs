//! What came of each change, and the table that sums it up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub type Classes = BTreeSet<String>;

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub change: String,
    /// How many classes were run to see whether they fail, and how many did.
    pub checked: usize,
    pub failing: usize,
    /// The sum of all classes' durations.
    pub seconds: f64,
    pub furrow: Skipped,
    pub ekstazi: Skipped,
    /// The time of the whole command with `--changed` and without, if both ran.
    pub commands: Option<[f64; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct Skipped {
    pub seconds: f64,
    pub failing: Classes,
}

impl Skipped {
    pub fn of(skipped: &Classes, durations: &BTreeMap<String, f64>, failing: &Classes) -> Self {
        Self {
            seconds: skipped.iter().filter_map(|it| durations.get(it)).sum(),
            failing: skipped & failing,
        }
    }
}

#[derive(Default)]
pub struct Tally(Vec<(String, Vec<Trial>)>);

impl Tally {
    pub fn add(&mut self, name: String, trials: Vec<Trial>) {
        if !trials.is_empty() {
            self.0.push((name, trials));
        }
    }

    /// Returns whether furrow missed nothing.
    pub fn print(&self) -> bool {
        if self.0.is_empty() {
            return true;
        }
        println!(
            "| Changes | Number | Classes checked | Failing | Missed | Test time saved | Command time saved \
             | Ekstazi missed | Ekstazi saved |\n|{}",
            " --- |".repeat(9)
        );
        for (name, trials) in &self.0 {
            println!("| {name} | {} |", row(trials).join(" | "));
        }
        let trials = || self.0.iter().flat_map(|(_, trials)| trials);
        for trial in trials() {
            for (tool, skipped) in [("furrow", &trial.furrow), ("Ekstazi", &trial.ekstazi)] {
                for class in &skipped.failing {
                    println!(
                        "\n- {tool} skips `{class}`, which fails after `{}`",
                        trial.change
                    );
                }
            }
        }
        trials().all(|trial| trial.furrow.failing.is_empty())
    }
}

fn row(trials: &[Trial]) -> [String; 8] {
    let count = |part: fn(&Trial) -> usize| trials.iter().map(part).sum::<usize>().to_string();
    let share = |part: fn(&Trial) -> Option<(f64, f64)>| {
        // Each change weighs the same, however busy the host was while it was tried.
        let pairs = trials.iter().filter_map(part);
        let shares = Vec::from_iter(pairs.map(|(saved, whole)| 100.0 * saved / whole));
        match shares.len() {
            0 => String::new(),
            // Adding 0 keeps the sum of no durations from printing as -0.
            count => format!("{:.0}%", shares.iter().sum::<f64>() / count as f64 + 0.0),
        }
    };
    [
        count(|_| 1),
        count(|it| it.checked),
        count(|it| it.failing),
        count(|it| it.furrow.failing.len()),
        share(|it| Some((it.furrow.seconds, it.seconds))),
        share(|it| it.commands.map(|[changed, all]| (all - changed, all))),
        count(|it| it.ekstazi.failing.len()),
        share(|it| Some((it.ekstazi.seconds, it.seconds))),
    ]
}
