//! The class files of a build whose tests are not to run.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Maven;
use super::messages::{Inspection, Message};
use crate::{Error, Jdk, Result};

/// Of all the modules together.
pub struct Compiled {
    pub classes: Vec<PathBuf>,
    pub tests: Vec<PathBuf>,
    /// The other entries of their test class paths.
    pub libraries: Vec<PathBuf>,
    pub jdk: Jdk,
}

impl Maven {
    /// Builds to the end. A module counts even if it has no tests, skips them, or has some that
    /// furrow could not run.
    pub fn compile(mut self, mut progress: impl FnMut(&str)) -> Result<Compiled> {
        let (mut classes, mut tests, mut libraries) = (Vec::new(), Vec::new(), Vec::new());
        let (mut toolchain_java, mut has_failed) = (None, false);
        loop {
            match self.process.receive()? {
                Message::Reactor(reactor) => self.plan(reactor)?,
                Message::Step(step) => {
                    progress(&format!("{}: {}", step.module, step.goal));
                    if let Some(parameters) = step.surefire {
                        let found: Inspection = self.process.ask("inspect-surefire", &[])?;
                        classes.push(parameters.classes_directory);
                        tests.push(parameters.test_classes_directory);
                        libraries.extend(found.class_path.iter().map(|it| self.dir.join(it)));
                        toolchain_java = found.toolchain_java.or(toolchain_java);
                    }
                }
                Message::Ended { failed } => has_failed = failed,
                Message::Exited { success } => break self.conclude(success && !has_failed)?,
                Message::Answer(_) | Message::Refusal(_) => unreachable!("nothing was asked"),
            }
            if self.goes_past_tests {
                let reason = "no tests are run here, so Maven may not be given a goal after them";
                return Err(Error::Setting(reason.to_owned()));
            }
            self.release()?;
        }
        let mut seen = HashSet::new();
        for list in [&mut classes, &mut tests, &mut libraries] {
            list.retain(|entry| seen.insert(entry.clone()));
        }
        let jdk = match (&self.options.java_home, toolchain_java) {
            (Some(home), _) => Jdk::in_home(home, "--java-home"),
            (None, Some(java)) => Jdk::of_executable(&java, "the toolchain"),
            (None, None) => Jdk::in_home(&self.reactor.java_home, "Maven"),
        };
        Ok(Compiled {
            classes,
            tests,
            libraries,
            jdk: jdk?,
        })
    }
}
