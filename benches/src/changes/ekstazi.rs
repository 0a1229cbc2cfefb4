//! Ekstazi's own agent and checker, driven by the minimal runner.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::tally::Classes;
use crate::process;
use crate::runner::Runner;

const ARTIFACT: &str = "org.ekstazi:org.ekstazi.core:5.3.0";
const MAIN: (&str, &str) = (
    "EkstaziRunner",
    include_str!("../../java/EkstaziRunner.java"),
);

pub struct Ekstazi {
    jar: PathBuf,
    folder: PathBuf,
}

impl Ekstazi {
    /// Starts with no record.
    pub fn new(runner: &Runner, folder: &Path) -> Result<Self> {
        let jar = process::maven_artifact(ARTIFACT, folder)?;
        let folder = folder.join("ekstazi");
        process::empty_folder(&folder)?;
        let mut compiler = runner.clone();
        compiler.class_path = [runner.plain_class_path(), vec![jar.clone()]].concat();
        let source = BTreeMap::from([(MAIN.0.into(), MAIN.1.into())]);
        compiler.compile(&source, &folder.join("classes"))?;
        Ok(Self { jar, folder })
    }

    /// Runs `classes` in one JVM, as Surefire does by default, and records what each uses.
    pub fn record(&self, runner: &Runner, classes: &Classes) -> Result<()> {
        if classes.is_empty() {
            return Ok(());
        }
        let results = self.folder.join("results");
        process::empty_folder(&results)?;
        let (jar, record) = (self.jar.display(), self.folder.join("record"));
        let flags = [
            format!(
                "-javaagent:{jar}=mode=multi,root.dir=file:{}",
                record.display()
            ),
            format!("-Drunner={}", runner.main_class),
        ];
        let class_path = [runner.plain_class_path(), vec![self.folder.join("classes")]].concat();
        let mut java = runner.jvm(&flags, &class_path)?;
        java.arg(MAIN.0).arg(results).args(classes);
        process::run(&mut java, &self.folder.join("record.log"))?.require_success()?;
        Ok(())
    }

    /// The record stays as it is.
    pub fn would_skip(&self, runner: &Runner) -> Result<Classes> {
        let mut check = Command::new(&runner.java);
        check.arg("-cp").arg(&self.jar);
        check.arg("org.ekstazi.check.AffectedChecker");
        check.arg(self.folder.join("record"));
        let checked =
            process::run(&mut check, &self.folder.join("check.log"))?.require_success()?;
        Ok(checked.lines.into_iter().map(|(_, line)| line).collect())
    }
}
