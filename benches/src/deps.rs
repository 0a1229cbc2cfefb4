//! Counts pairs and cycles under each analysis, and times them beside jdeps.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use furrow_dependence::{self as dependence, ClassGraph, Sources};
use furrow_deps::Counts;
use serde::Deserialize;

use crate::process::{self, Finished};
use crate::project::Project;
use crate::subject::Subject;
use crate::{Bench, furrow};

const HEADER: &str = "| Analysis | Pairs | Fewer than ORD | Largest cycle | Seconds | Peak RSS, MiB |\n\
                      | --- | --: | --: | --: | --: | --: |";

#[derive(clap::Args)]
pub struct Options {
    /// Measure this class path instead of the projects. Its jars count unless it has folders
    #[arg(long, value_name = "CP")]
    classpath: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "ord,vta,0cfa,ob,obr")]
    analyses: Vec<String>,
    /// Give the median of this many runs
    #[arg(long, default_value = "3", value_name = "N")]
    runs: NonZeroUsize,
}

#[derive(Deserialize)]
struct Answer {
    analysis: String,
    classes: usize,
    pairs: usize,
    largest_cycle: usize,
    reduction: f64,
}

/// Returns whether no analysis fell back, and the class graph had every edge that jdeps found.
pub fn run(bench: &Bench, projects: &[Project], options: &Options) -> Result<bool> {
    let mut agreed = true;
    for class_path in &options.classpath {
        println!("\n{class_path}\n\n{HEADER}");
        agreed &= options.print_analyses(bench, |mut deps| {
            deps.args(["--classpath", class_path]);
            deps
        })?;
    }
    for project in projects.iter().filter(|_| options.classpath.is_empty()) {
        let subject = Subject::open(bench, project)?;
        println!("\n{}, from its tests\n\n{HEADER}", project.name);
        agreed &= options.print_analyses(bench, |deps| subject.locate(deps))?;
        agreed &= options.compare_with_jdeps(bench, &subject)?;
    }
    Ok(agreed)
}

impl Options {
    fn print_analyses(&self, bench: &Bench, locate: impl Fn(Command) -> Command) -> Result<bool> {
        let mut all_finished = true;
        for analysis in &self.analyses {
            let (answer, finished) = self.time_furrow(bench, |mut deps| {
                deps.args(["--brief", "--analysis", analysis]);
                locate(deps)
            })?;
            let mut name = analysis.clone();
            if answer.analysis != *analysis {
                name += &format!(", which fell back to {}", answer.analysis);
                all_finished = false;
            }
            println!(
                "| {name} ({} classes) | {} | {:.1}% | {} | {:.3} | {} |",
                answer.classes,
                answer.pairs,
                answer.reduction * 100.0,
                answer.largest_cycle,
                finished.seconds,
                finished.peak_rss_kib.unwrap_or_default() >> 10,
            );
        }
        Ok(all_finished)
    }

    /// Both read the main classes alone, and print all that they find.
    fn compare_with_jdeps(&self, bench: &Bench, subject: &Subject) -> Result<bool> {
        let ((), jdeps) = self.median(|| {
            let mut jdeps = Command::new(Path::new(&subject.runner.java).with_file_name("jdeps"));
            jdeps
                .args(["-verbose:class", "-filter:none"])
                .arg(&subject.classes);
            let finished = process::run(&mut jdeps, &subject.folder.join("jdeps.log"))?;
            Ok(((), finished.require_success()?))
        })?;
        let (_, ord) = self.time_furrow(bench, |mut deps| {
            deps.args(["--analysis", "ord", "--classpath"])
                .arg(&subject.classes);
            deps
        })?;

        let project = dependence::Project::read(Sources {
            classes: vec![subject.classes.clone()],
            ..Sources::default()
        });
        let theirs = edges_in(&jdeps, &project);
        let ours = ClassGraph::new(&project).references;
        let lacking = |all: &[Vec<u32>], some: &[Vec<u32>]| -> usize {
            let rows = all.iter().zip(some);
            rows.map(|(all, some)| all.iter().filter(|it| !some.contains(it)).count())
                .sum()
        };
        let (missed, added) = (lacking(&theirs, &ours), lacking(&ours, &theirs));
        let closure = Counts::of_closure(&theirs);
        println!(
            "| jdeps's edges, closed | {} | | {} | {:.3} | {} |",
            closure.pairs,
            closure.largest_cycle,
            jdeps.seconds,
            jdeps.peak_rss_kib.unwrap_or_default() >> 10,
        );
        println!(
            "\nOn the main classes alone, ORD with its whole JSON takes {:.3} s, which is {:.1}% of \
             jdeps's time. The class graph lacks {missed} of jdeps's {} edges, and has {added} more.",
            ord.seconds,
            100.0 * ord.seconds / jdeps.seconds,
            theirs.iter().map(Vec::len).sum::<usize>(),
        );
        Ok(missed == 0)
    }

    /// Each run starts with an empty cache.
    fn time_furrow(
        &self,
        bench: &Bench,
        complete: impl Fn(Command) -> Command,
    ) -> Result<(Answer, Finished)> {
        let home = bench.work.join("deps-home");
        self.median(|| {
            process::empty_folder(&home)?;
            let mut deps = Command::new(&bench.furrow);
            deps.env("FURROW_HOME", &home).args(["deps", "--json"]);
            furrow::answer(&mut complete(deps), &bench.work.join("deps.log"))
        })
    }

    fn median<T>(&self, run: impl Fn() -> Result<(T, Finished)>) -> Result<(T, Finished)> {
        let mut runs = (0..self.runs.get())
            .map(|_| run())
            .collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        Ok(runs.swap_remove(runs.len() / 2))
    }
}

/// Those among the project's classes, from lines such as `a.B -> a.C  classes`.
fn edges_in(jdeps: &Finished, project: &dependence::Project) -> Vec<Vec<u32>> {
    let mut edges = vec![Vec::new(); project.classes.len()];
    let index_of = |name: &str| project.index_of(&name.replace('.', "/"));
    for (_, line) in &jdeps.lines {
        if let [from, "->", to, ..] = Vec::from_iter(line.split_whitespace())[..]
            && let (Some(from), Some(to)) = (index_of(from), index_of(to))
            && from != to
        {
            edges[from].push(to as u32);
        }
    }
    edges
}
