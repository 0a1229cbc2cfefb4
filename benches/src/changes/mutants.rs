//! The trial on mutants. Each is one change from a build in which all classes passed.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};

use super::Options;
use super::ekstazi::Ekstazi;
use super::selector::Selector;
use super::tally::{Classes, Skipped, Trial};
use crate::project::Project;
use crate::subject::{Subject, class_file};
use crate::{Bench, kept, process};

pub fn run(
    bench: &Bench,
    project: &Project,
    options: &Options,
    results: &str,
) -> Result<Vec<Trial>> {
    let subject = Subject::open(bench, project)?;
    let folder = subject.folder.join(results);
    let file = folder.join(format!("mutants-{}.jsonl", options.seed));
    let mut trials: Vec<Trial> = kept::rows(&file)?;
    if trials.len() >= options.mutants {
        trials.truncate(options.mutants);
        return Ok(trials);
    }
    let passing: Classes = subject.baseline(bench)?.into_keys().collect();
    let loads = loads(&subject, &passing)?;
    if options.prepare_only {
        return Ok(Vec::new());
    }

    let selection = subject.bug_tests();
    let selector = Selector::new(bench, &folder)?;
    let first = selector.run_changed(&subject, &selection)?;
    let passing = &passing - &first.failing;
    let mut durations = first.durations;
    durations.retain(|class, _| passing.contains(class));
    let ekstazi = Ekstazi::new(&subject.runner, &subject.folder)?;
    ekstazi.record(&subject.runner, &passing)?;

    let mutants = subject.mutants(options.seed)?.into_iter();
    for mutant in mutants.take(options.mutants).skip(trials.len()) {
        let in_full = trials.len() < options.in_full;
        let trial = subject.with_mutant(&mutant, || {
            let by_furrow = selector.would_skip(&subject, &selection, &passing)?;
            let by_ekstazi = &ekstazi.would_skip(&subject.runner)? & &passing;
            let mut checked = &by_furrow | &by_ekstazi;
            checked.retain(|class| in_full || loads[class].contains(&mutant.class));
            let mut failing = Classes::new();
            if !checked.is_empty() {
                let names = Vec::from_iter(checked.iter().map(|it| it.replace('.', "/")));
                failing = selector.judge(&subject, &names.join(","))?.failing;
            }
            Ok(Trial {
                change: mutant.to_string(),
                checked: checked.len(),
                failing: failing.len(),
                seconds: durations.values().sum(),
                furrow: Skipped::of(&by_furrow, &durations, &failing),
                ekstazi: Skipped::of(&by_ekstazi, &durations, &failing),
                commands: None,
            })
        })?;
        eprintln!(
            "{mutant}: {} of {} checked classes fail",
            trial.failing, trial.checked
        );
        kept::append(&file, &trial)?;
        trials.push(trial);
    }
    Ok(trials)
}

/// The main classes that each test class loads in a plain JVM of its own, by that JVM's log. A
/// change to any other cannot reach it, unless it reads class files itself.
fn loads(subject: &Subject, classes: &Classes) -> Result<BTreeMap<String, Classes>> {
    let file = subject.folder.join("loads.jsonl");
    let mut loads: BTreeMap<String, Classes> = kept::rows(&file)?.into_iter().collect();
    let (runner, results) = (&subject.runner, subject.folder.join("loads"));
    process::empty_folder(&results)?;
    let log = results.join("loaded.log");
    let flags = [
        format!(
            "-Xlog:class+load:file=\"{}\":none:filecount=0",
            log.display()
        ),
        "-XX:TieredStopAtLevel=1".into(),
    ];
    for class in classes - &loads.keys().cloned().collect() {
        let mut java = runner.jvm(&flags, &runner.plain_class_path())?;
        java.arg(&runner.main_class).arg(&results).arg(&class);
        process::run(&mut java, &results.join("output.log"))?.require_success()?;
        let text = fs::read_to_string(&log)?;
        let names = text.lines().filter_map(|line| line.split(' ').next());
        let mut loaded: Classes = names.map(String::from).collect();
        ensure!(loaded.contains(&class), "{} lacks {class}", log.display());
        loaded.retain(|name| class_file(&subject.classes, name).exists());
        kept::append(&file, &(&class, &loaded))?;
        loads.insert(class, loaded);
    }
    Ok(loads)
}
