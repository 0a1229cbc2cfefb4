//! The furrow commands of the trial.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use super::tally::Classes;
use crate::subject::Subject;
use crate::{Bench, furrow, process};

/// A furrow home with the record of what has passed, and a second one for the runs that judge it.
pub struct Selector<'a> {
    bench: &'a Bench,
    folder: PathBuf,
}

pub struct Run {
    /// Of the classes that ran.
    pub durations: BTreeMap<String, f64>,
    pub failing: Classes,
    pub unchanged: Classes,
    pub command_seconds: f64,
}

#[derive(Deserialize)]
struct Answer {
    classes: Vec<Class>,
}

#[derive(Deserialize)]
struct Class {
    name: String,
    outcome: Option<String>,
    skip_reason: Option<String>,
    #[serde(default)]
    seconds: f64,
}

impl<'a> Selector<'a> {
    /// Starts with no record.
    pub fn new(bench: &'a Bench, folder: &Path) -> Result<Self> {
        let folder = folder.join("furrow");
        process::empty_folder(&folder)?;
        Ok(Self { bench, folder })
    }

    /// Runs with `--changed`, which also brings the record up to date.
    pub fn run_changed(&self, subject: &Subject, selection: &str) -> Result<Run> {
        let mut run = self.command(subject, "home", selection);
        self.run(run.arg("--changed"), "changed.log")
    }

    /// Those of `classes` that `--changed` would not run. The record stays as it is.
    pub fn would_skip(
        &self,
        subject: &Subject,
        selection: &str,
        classes: &Classes,
    ) -> Result<Classes> {
        let mut list = self.command(subject, "home", selection);
        let listed = self.run(list.args(["--changed", "--list"]), "list.log")?;
        Ok(classes - &listed.durations.into_keys().collect())
    }

    /// Runs without `--changed`, and unknown to the record.
    pub fn judge(&self, subject: &Subject, selection: &str) -> Result<Run> {
        self.run(&mut self.command(subject, "judge", selection), "judge.log")
    }

    fn command(&self, subject: &Subject, home: &str, selection: &str) -> Command {
        let mut run = subject.furrow(self.bench.furrow_run(&self.folder.join(home)), selection);
        let limit = subject.checkout.project.class_limit_seconds;
        run.arg(format!("--timeout={limit}s"));
        run
    }

    fn run(&self, command: &mut Command, log: &str) -> Result<Run> {
        let (answer, finished): (Answer, _) = furrow::answer(command, &self.folder.join(log))?;
        let (unchanged, ran): (Vec<_>, Vec<_>) = (answer.classes.into_iter())
            .partition(|class| class.skip_reason.as_deref() == Some("unchanged"));
        let failing = ran
            .iter()
            .filter(|it| it.outcome.as_deref() == Some("failed"));
        Ok(Run {
            failing: failing.map(|class| class.name.clone()).collect(),
            durations: ran.into_iter().map(|it| (it.name, it.seconds)).collect(),
            unchanged: unchanged.into_iter().map(|class| class.name).collect(),
            command_seconds: finished.seconds,
        })
    }
}
