//! A project that is built once, and then run on its class path without Maven.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;
use walkdir::WalkDir;

use crate::mutant::{self, Mutant};
use crate::project::{Checkout, Project};
use crate::runner::Runner;
use crate::{Bench, furrow, kept, process};

pub struct Subject<'a> {
    pub checkout: Checkout<'a>,
    /// Its own part of the work folder.
    pub folder: PathBuf,
    /// The JVM, flags and class path that Surefire used, but for [`Self::classes`].
    pub runner: Runner,
    /// A copy of the main classes, which Maven never sees. Mutants are planted here.
    pub classes: PathBuf,
    pub tests: PathBuf,
}

impl<'a> Subject<'a> {
    /// Runs Maven on first use. Starts with no mutant planted.
    pub fn open(bench: &Bench, project: &'a Project) -> Result<Self> {
        let checkout = Checkout::open(project, &bench.work)?;
        let folder = checkout.folder.join("subject");
        fs::create_dir_all(&folder)?;
        let target = checkout.tree.join("target");
        let built = target.join("classes");
        let mut runner: Runner = kept::value(&folder.join("runner.json"), || {
            let surefire = checkout.surefire(&small_test(&checkout)?, 1);
            let runner = Runner::build(surefire, &folder.join("runner"))?;
            process::copy_folder(&built, &folder.join("original"))?;
            Ok(runner)
        })?;

        let classes = target.join("mutable-classes");
        process::copy_folder(&folder.join("original"), &classes)?;
        let entry = runner.class_path.iter_mut().find(|entry| **entry == built);
        *entry.context("target/classes is not on the class path")? = classes.clone();
        runner.flags.push(only_local_names(&folder)?);
        Ok(Self {
            tests: target.join("test-classes"),
            checkout,
            folder,
            runner,
            classes,
        })
    }

    /// The value of `--test` for all of the project's tests.
    pub fn all_tests(&self) -> String {
        self.checkout.project.selection(Path::new(""), &[])
    }

    /// The same for the tests of the bug packages, if the project names any.
    pub fn bug_tests(&self) -> String {
        let project = self.checkout.project;
        let packages = project.bug_packages.iter();
        let selections: Vec<_> = packages
            .map(|name| project.selection(Path::new(&name.replace('.', "/")), &[]))
            .collect();
        if selections.is_empty() {
            return self.all_tests();
        }
        selections.join(",")
    }

    /// Adds the project's folder and class path to a furrow command.
    pub fn locate(&self, mut furrow: Command) -> Command {
        let class_path = env::join_paths(&self.runner.class_path).expect("it was a class path");
        furrow.current_dir(&self.checkout.tree);
        furrow.arg("--classpath").arg(class_path);
        furrow.arg("--tests").arg(&self.tests);
        furrow
    }

    /// Completes a `furrow run` command, but for `--timeout`.
    pub fn furrow(&self, run: Command, selection: &str) -> Command {
        let mut run = self.locate(run);
        run.args(["--test", selection, "--reports"]);
        run.arg(self.folder.join("reports"));
        run.args((self.runner.flags.iter()).map(|flag| format!("--jvm-arg={flag}")));
        run
    }

    /// The seconds that each passing class of [`Self::bug_tests`] takes. They are run on first
    /// use, when no mutant may be planted.
    pub fn baseline(&self, bench: &Bench) -> Result<BTreeMap<String, f64>> {
        kept::value(&self.folder.join("baseline.json"), || {
            let run = bench.furrow_run(&self.folder.join("home"));
            let mut run = self.furrow(run, &self.bug_tests());
            let limit = self.checkout.project.class_limit_seconds;
            run.arg(format!("--timeout={limit}s"));
            let summary = furrow::run(&mut run, &self.folder.join("baseline.log"))?;
            let passed = summary.classes.into_iter().filter(furrow::Class::passed);
            Ok(passed.map(|class| (class.name, class.seconds)).collect())
        })
    }

    /// Every mutant of the bug packages, or of all main classes, in the order that `seed` gives.
    pub fn mutants(&self, seed: u64) -> Result<Vec<Mutant>> {
        let packages = &self.checkout.project.bug_packages;
        let mut mutants = Vec::new();
        for entry in WalkDir::new(self.folder.join("original")).sort_by_file_name() {
            let file = entry?.into_path();
            if file.extension().is_some_and(|it| it == "class") {
                let found = mutant::find(&fs::read(&file)?);
                mutants.extend(found.with_context(|| format!("in {}", file.display()))?);
            }
        }
        mutants.retain(|mutant| {
            let within = |package| mutant.class.starts_with(&format!("{package}."));
            packages.is_empty() || packages.iter().any(within)
        });
        fastrand::Rng::with_seed(seed).shuffle(&mut mutants);
        Ok(mutants)
    }

    /// The class file of a main class, as it was compiled.
    pub fn original(&self, class: &str) -> Result<Vec<u8>> {
        let file = class_file(&self.folder.join("original"), class);
        Ok(fs::read(file)?)
    }

    /// Calls `work` while `mutant` is in [`Self::classes`].
    pub fn with_mutant<T>(&self, mutant: &Mutant, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let file = class_file(&self.classes, &mutant.class);
        let original = self.original(&mutant.class)?;
        fs::write(&file, mutant.apply(&original)?)?;
        let result = work();
        fs::write(file, original)?;
        result
    }
}

pub fn class_file(folder: &Path, class: &str) -> PathBuf {
    folder.join(class.replace('.', "/") + ".class")
}

/// A JVM flag that leaves only this machine's names to be resolved, since a mutant may garble an
/// address.
pub fn only_local_names(folder: &Path) -> Result<String> {
    let hosts = folder.join("hosts");
    let name = fs::read_to_string("/proc/sys/kernel/hostname")?;
    fs::write(&hosts, format!("127.0.0.1 localhost {name}"))?;
    Ok(format!("-Djdk.net.hosts.file={}", hosts.display()))
}

/// A selection of a few short test classes, from whose run the launch settings can be learned.
pub fn small_test(checkout: &Checkout) -> Result<String> {
    let declares_test = Regex::new("@Test|void test")?;
    let mut sources = Vec::new();
    for entry in WalkDir::new(checkout.tree.join("src/test/java")) {
        let entry = entry?;
        let name = entry.path().file_stem().unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        if entry.file_type().is_file() && checkout.project.selects(&name) {
            let source = fs::read(entry.path())?;
            if declares_test.is_match(&source) {
                sources.push((source.len(), name));
            }
        }
    }
    ensure!(!sources.is_empty(), "the project has no tests");
    sources.sort();
    let names: Vec<_> = sources.into_iter().take(3).map(|(_, name)| name).collect();
    Ok(names.join(","))
}
