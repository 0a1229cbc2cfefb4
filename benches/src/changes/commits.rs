//! Consecutive commits of a project, each built once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::project::{Checkout, History};
use crate::runner::Runner;
use crate::subject::small_test;
use crate::{kept, process};

pub struct Commit {
    pub id: String,
    /// The files in which it differs from its first parent.
    files: Vec<String>,
    /// The built project.
    pub tree: PathBuf,
    pub runner: Runner,
}

impl Commit {
    pub fn touches(&self, prefix: &str) -> bool {
        self.files.iter().any(|file| file.starts_with(prefix))
    }
}

/// The commit that the history starts from, and its successors until `wanted` of them have touched
/// `src`. All are built in the checkout's tree, where they will also run.
pub fn build(checkout: &Checkout, history: &History, wanted: usize) -> Result<Vec<Commit>> {
    let git = |arguments: &[&str]| -> Result<Vec<String>> {
        let mut git = Command::new("git");
        git.arg("-C").arg(&history.repository).args(arguments);
        let lines = process::run(&mut git, &checkout.folder.join("git.log"))?.require_success()?;
        Ok(lines.lines.into_iter().map(|(_, line)| line).collect())
    };
    let range = format!("{}..{}", history.from, history.to);
    let mut ids = git(&["rev-list", "--max-count=1", &history.from])?;
    ids.extend(git(&["rev-list", "--first-parent", "--reverse", &range])?);

    let mut commits: Vec<Commit> = Vec::new();
    let touching = |commits: &[Commit]| commits.iter().filter(|it| it.touches("src/")).count();
    for id in ids {
        if touching(&commits) == wanted {
            break;
        }
        let parent = commits.last();
        let files = match parent {
            Some(parent) => git(&["diff", "--name-only", "--no-renames", &parent.id, &id])?,
            None => Vec::new(),
        };
        let folder = checkout.folder.join("commits").join(&id);
        fs::create_dir_all(&folder)?;
        let tree = folder.join("tree");
        let runner = kept::value(&folder.join("runner.json"), || {
            eprintln!("{}: building {id}", checkout.project.name);
            let archive = folder.join("sources.tar");
            git(&["archive", &format!("--output={}", archive.display()), &id])?;
            let same_build = parent.filter(|_| !files.iter().any(|file| file == "pom.xml"));
            let runner = compile(checkout, &archive, same_build.map(|it| &it.runner), &folder)?;
            process::copy_folder(&checkout.tree, &tree)?;
            fs::remove_file(archive)?;
            Ok(runner)
        })?;
        commits.push(Commit {
            id,
            files,
            tree,
            runner,
        });
    }
    let found = touching(&commits);
    ensure!(
        found == wanted,
        "only {found} commits after {} touch src",
        history.from
    );
    Ok(commits)
}

/// Builds from nothing. Learns the launch settings too, unless they are `known`.
fn compile(
    checkout: &Checkout,
    archive: &Path,
    known: Option<&Runner>,
    folder: &Path,
) -> Result<Runner> {
    let log = folder.join("build.log");
    process::empty_folder(&checkout.tree)?;
    let mut tar = Command::new("tar");
    tar.current_dir(&checkout.tree).arg("-xf").arg(archive);
    process::run(&mut tar, &log)?.require_success()?;
    let mut maven = checkout.surefire(&small_test(checkout)?, 1);
    maven.env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    let Some(runner) = known else {
        return Runner::build(maven, &folder.join("runner"));
    };
    process::run(maven.arg("-DskipTests"), &log)?.require_success()?;
    Ok(runner.clone())
}
