//! The trial on real commits. Both tools keep their records from one commit to the next.

use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Options;
use super::commits::{self, Commit};
use super::ekstazi::Ekstazi;
use super::selector::{Run, Selector};
use super::tally::{Classes, Skipped, Trial};
use crate::project::{Checkout, History, Project};
use crate::subject::{Subject, only_local_names};
use crate::{Bench, kept, process};

#[derive(Default, Serialize, Deserialize)]
pub struct Step {
    /// A commit that does not touch `src` only brings the records up to date.
    pub done: Option<Trial>,
    /// Real commits seldom fail. Their tests do once the main classes are the parent's again.
    pub undone: Option<Trial>,
}

pub fn run(
    bench: &Bench,
    project: &Project,
    history: &History,
    options: &Options,
    results: &str,
) -> Result<Vec<Step>> {
    let checkout = Checkout::open(project, &bench.work.join("histories"))?;
    let commits = commits::build(&checkout, history, options.commits)?;
    if options.prepare_only {
        return Ok(Vec::new());
    }
    let folder = checkout.folder.join(results);
    fs::create_dir_all(&folder)?;
    let file = folder.join(format!("after-{}.jsonl", commits[0].id));
    let mut steps: Vec<Step> = kept::rows(&file)?;
    steps.truncate(commits.len() - 1);
    let [start, _, ..] = &commits[steps.len()..] else {
        return Ok(steps);
    };

    let mut subject = Subject {
        folder: checkout.folder.clone(),
        runner: start.runner.clone(),
        classes: checkout.tree.join("target/classes"),
        tests: checkout.tree.join("target/test-classes"),
        checkout,
    };
    let selection = subject.all_tests();
    switch(&mut subject, start)?;
    let selector = Selector::new(bench, &folder)?;
    let ekstazi = Ekstazi::new(&subject.runner, &subject.folder)?;
    selector.run_changed(&subject, &selection)?;
    // This also leaves both homes equally warm.
    let first = selector.judge(&subject, &selection)?;
    ekstazi.record(&subject.runner, &classes(&first))?;

    for (parent, commit) in commits.iter().zip(&commits[1..]).skip(steps.len()) {
        switch(&mut subject, commit)?;
        let changed = selector.run_changed(&subject, &selection)?;
        let suite = classes(&changed);
        let by_ekstazi = ekstazi.would_skip(&subject.runner)?;
        ekstazi.record(&subject.runner, &(&suite - &by_ekstazi))?;

        let mut step = Step::default();
        if commit.touches("src/") {
            let all = selector.judge(&subject, &selection)?;
            step.done = Some(Trial {
                commands: Some([changed.command_seconds, all.command_seconds]),
                ..trial(commit.id.clone(), &all, &changed.unchanged, &by_ekstazi)
            });
        }
        if commit.touches("src/main/") && commit.touches("src/test/") {
            process::copy_folder(&parent.tree.join("target/classes"), &subject.classes)?;
            let by_furrow = selector.would_skip(&subject, &selection, &suite)?;
            let by_ekstazi = ekstazi.would_skip(&subject.runner)?;
            let all = selector.judge(&subject, &selection)?;
            let change = format!("{} with its parent's main classes", commit.id);
            step.undone = Some(trial(change, &all, &by_furrow, &by_ekstazi));
        }
        let (skipped, all) = (changed.unchanged.len(), suite.len());
        eprintln!("{}: skips {skipped} of {all} classes", commit.id);
        kept::append(&file, &step)?;
        steps.push(step);
    }
    Ok(steps)
}

fn switch(subject: &mut Subject, commit: &Commit) -> Result<()> {
    process::copy_folder(&commit.tree, &subject.checkout.tree)?;
    subject.runner = commit.runner.clone();
    subject
        .runner
        .flags
        .push(only_local_names(&subject.folder)?);
    Ok(())
}

fn classes(run: &Run) -> Classes {
    run.durations
        .keys()
        .chain(&run.unchanged)
        .cloned()
        .collect()
}

fn trial(change: String, all: &Run, by_furrow: &Classes, by_ekstazi: &Classes) -> Trial {
    Trial {
        change,
        checked: all.durations.len(),
        failing: all.failing.len(),
        seconds: all.durations.values().sum(),
        furrow: Skipped::of(by_furrow, &all.durations, &all.failing),
        ekstazi: Skipped::of(by_ekstazi, &all.durations, &all.failing),
        commands: None,
    }
}
