//! The projects file, and the private copy of each project that the contenders run in.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use globset::Glob;
use regex::bytes::Regex;
use serde::Deserialize;

use crate::process;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectsFile {
    #[serde(default)]
    maven_args: Vec<String>,
    project: Vec<Project>,
}

/// A single-module Maven project in the standard layout.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub name: String,
    pub path: PathBuf,
    #[serde(default)]
    maven_args: Vec<String>,
    /// Patterns for the simple names of the test classes to run.
    include: Vec<String>,
    #[serde(default)]
    exclude: Vec<String>,
    pub class_limit_seconds: u64,
    /// How many bugs to plant.
    pub bugs: usize,
    /// If given, bugs go only here, and each runs the tests of its own package and below.
    #[serde(default)]
    pub bug_packages: Vec<String>,
    pub history: Option<History>,
}

/// The commits to replay for `changes`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// A git repository of the project.
    pub repository: PathBuf,
    /// The replay starts at this revision, and follows first parents towards the next.
    pub from: String,
    pub to: String,
}

/// Reads the projects named in `only`, or all of them if it is empty.
pub fn load(file: &Path, only: &[String]) -> Result<Vec<Project>> {
    let context = || format!("cannot read {}", file.display());
    let text = fs::read_to_string(file).with_context(context)?;
    let parsed: ProjectsFile = toml::from_str(&text).with_context(context)?;
    let mut projects = parsed.project;
    for name in only {
        let known = projects.iter().any(|project| project.name == *name);
        ensure!(known, "{} has no project {name}", file.display());
    }
    projects.retain(|project| only.is_empty() || only.contains(&project.name));
    for project in &mut projects {
        project.path = file.with_file_name("").join(&project.path);
        if let Some(history) = &mut project.history {
            history.repository = file.with_file_name("").join(&history.repository);
        }
        project.maven_args.splice(..0, parsed.maven_args.clone());
    }
    Ok(projects)
}

impl Project {
    /// Whether a top-level class of this simple name is one of the tests.
    pub fn selects(&self, name: &str) -> bool {
        let matches = |pattern: &String| {
            Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
        };
        self.include.iter().any(matches) && !self.exclude.iter().any(matches)
    }

    /// The value of `-Dtest` for the tests in `folder` and below, less the classes in `without`.
    pub fn selection(&self, folder: &Path, without: &[String]) -> String {
        let below = folder.join("**");
        let included = (self.include.iter()).map(|name| below.join(name).display().to_string());
        // -Dtest turns off Surefire's default exclusion of nested classes.
        let excluded = (self.exclude.iter().map(String::as_str).chain(["*$*"]))
            .map(|name| format!("!**/{name}"));
        let left_out = (without.iter()).map(|class| format!("!{}", class.replace('.', "/")));
        let patterns: Vec<_> = included.chain(excluded).chain(left_out).collect();
        patterns.join(",")
    }
}

/// A project's part of the work folder, locked while this value lives.
pub struct Checkout<'a> {
    pub project: &'a Project,
    pub folder: PathBuf,
    /// The copy of the project.
    pub tree: PathBuf,
    _lock: File,
}

impl<'a> Checkout<'a> {
    /// Copies the project on first use. Afterwards, takes out any bug that was left in the copy.
    pub fn open(project: &'a Project, work: &Path) -> Result<Self> {
        let folder = work.join(&project.name);
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        if lock.try_lock().is_err() {
            eprintln!("{}: waiting for another run to finish", project.name);
            lock.lock()?;
        }
        let tree = folder.join("tree");
        if !tree.exists() {
            let partial = folder.join("tree.partial");
            process::copy_folder(&project.path, &partial)?;
            // A pom's own fork count would override the number of workers.
            let pom = fs::read(partial.join("pom.xml")).context("the project has no pom.xml")?;
            let pom = Regex::new("<forkCount>[^<]*</forkCount>")?.replace_all(&pom, b"");
            fs::write(partial.join("pom.xml"), pom)?;
            fs::rename(partial, &tree)?;
        }
        let checkout = Self {
            project,
            folder,
            tree,
            _lock: lock,
        };
        checkout.restore_source()?;
        Ok(checkout)
    }

    /// Replaces one source file, in place of any that was replaced before.
    pub fn replace_source(&self, file: &str, text: &[u8]) -> Result<()> {
        self.restore_source()?;
        fs::write(self.folder.join("replaced"), file)?;
        Ok(fs::write(self.tree.join(file), text)?)
    }

    pub fn restore_source(&self) -> Result<()> {
        let marker = self.folder.join("replaced");
        if marker.exists() {
            let file = fs::read_to_string(&marker)?;
            fs::write(
                self.tree.join(&file),
                fs::read(self.project.path.join(&file))?,
            )?;
            fs::remove_file(marker)?;
        }
        Ok(())
    }

    pub fn reports(&self) -> PathBuf {
        self.tree.join("target/surefire-reports")
    }

    /// `mvn test` with a JVM for each class.
    pub fn surefire(&self, selection: &str, workers: usize) -> Command {
        let mut maven = Command::new("mvn");
        maven
            .current_dir(&self.tree)
            .args([
                "-B",
                "test",
                "-DreuseForks=false",
                "-Dmaven.test.failure.ignore",
            ])
            .arg(format!("-DforkCount={workers}"))
            .arg(format!(
                "-Dsurefire.timeout={}",
                self.project.class_limit_seconds
            ))
            .arg(format!("-Dtest={selection}"))
            .args(&self.project.maven_args);
        maven
    }

    /// Adds this project's arguments to a `furrow run` command.
    pub fn furrow(&self, mut run: Command, selection: &str) -> Command {
        run.arg(&self.tree)
            .args(["--test", selection, "--timeout"])
            .arg(format!("{}s", self.project.class_limit_seconds))
            .arg("--")
            .args(&self.project.maven_args);
        run
    }
}
