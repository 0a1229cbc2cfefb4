//! Suites from a Maven build.
//!
//! Maven runs the real lifecycle, with an extension that reports each step and waits for furrow's
//! word. Surefire's executions become suites and are skipped. The suites pile up until a step that
//! has to follow the tests, or until the build ends.

mod arg_line;
mod command;
mod compiled;
mod launch;
mod lifecycle;
mod messages;
mod output;
mod parameters;
mod process;
mod provider;
mod suite;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use furrow_protocol::Suite;
use tempfile::TempDir;

use self::command::{IDLE_GOAL, maven_command};
pub use self::compiled::Compiled;
use self::lifecycle::{Plan, is_after_test};
use self::messages::{Artifact, Message, Reactor, Step};
use self::parameters::{Parameters, Version};
pub use self::process::MavenKiller;
use self::process::Process;
use self::suite::Execution;
use crate::class_path::existing;
use crate::jdk::Jdk;
use crate::scan::JarChecker;
use crate::{Error, Options, Result};

/// A running build. Dropping it ends Maven and all that Maven started.
pub struct Maven {
    process: Process,
    dir: PathBuf,
    options: Options,
    reactor: Reactor,
    goes_past_tests: bool,
    jars: JarChecker,
    /// The executions of Surefire so far, by project.
    executions: HashMap<String, Vec<Parameters>>,
    pending: Vec<Suite>,
    /// Whether the latest step had to wait for tests, or would have if any had been pending.
    step_follows_tests: bool,
    /// The same, of any step so far.
    any_step_follows_tests: bool,
    batches: usize,
    batches_passed: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Building,
    /// Maven waits, at a step or at its end, while a batch runs.
    Held,
    Over,
}

impl Maven {
    pub fn start(dir: &Path, options: &Options) -> Result<Self> {
        let dir = existing(dir)?;
        let names_pom = options.maven_args.iter().any(|arg| {
            arg.starts_with("--file")
                || (arg.starts_with("-f") && !["-fae", "-ff", "-fn"].contains(&arg.as_str()))
        });
        if !names_pom && !dir.join("pom.xml").exists() && !dir.join(".mvn/extensions.xml").exists()
        {
            return Err(Error::NoProject(dir));
        }
        if let Some(home) = &options.java_home {
            Jdk::in_home(home, "--java-home")?;
        }
        let command = maven_command(&dir, &options.maven_args, options)?;
        Ok(Self {
            process: Process::start(command, options.verbose)?,
            dir,
            options: options.clone(),
            reactor: Reactor::default(),
            goes_past_tests: false,
            jars: JarChecker::default(),
            executions: HashMap::new(),
            pending: Vec::new(),
            step_follows_tests: false,
            any_step_follows_tests: false,
            batches: 0,
            batches_passed: 0,
            state: State::Building,
        })
    }

    /// Whether the user asked for anything after the tests. Known once there has been a batch.
    pub fn goes_past_tests(&self) -> bool {
        self.goes_past_tests
    }

    /// The modules, sorted, if steps wait for tests and so cut them into batches. Once there has
    /// been a batch, the answer does not depend on the timing of a parallel build.
    pub fn modules_in_batches(&self) -> Option<Vec<String>> {
        let mut modules =
            Vec::from_iter(self.reactor.projects.iter().map(|it| it.artifact.clone()));
        modules.sort_unstable();
        self.any_step_follows_tests.then_some(modules)
    }

    pub fn killer(&self) -> MavenKiller {
        self.process.killer()
    }

    /// Builds until there are suites that must run now, or gives `None` once Maven has finished.
    /// Maven waits from when a batch is returned until this is called again.
    pub fn next_batch(&mut self, progress: impl FnMut(&str)) -> Result<Option<Vec<Suite>>> {
        match self.state {
            State::Over => return Ok(None),
            State::Held => self.release()?,
            State::Building => {}
        }
        let batch = self.build(progress);
        self.state = if matches!(batch, Ok(Some(_))) {
            State::Held
        } else {
            State::Over
        };
        batch
    }

    /// Records how the last batch went. Until then it counts as failed.
    pub fn batch_done(&mut self, passed: bool) {
        self.batches_passed += usize::from(passed);
    }

    fn build(&mut self, mut progress: impl FnMut(&str)) -> Result<Option<Vec<Suite>>> {
        let mut has_failed = false;
        loop {
            let tests_are_due = match self.process.receive()? {
                Message::Reactor(reactor) => {
                    self.plan(reactor)?;
                    false
                }
                Message::Step(step) => {
                    progress(&format!("{}: {}", step.module, step.goal));
                    self.take_step(&step)?
                }
                Message::Ended { failed } => {
                    has_failed = failed;
                    !failed
                }
                Message::Exited { success } => {
                    return self.conclude(success && !has_failed).map(|()| None);
                }
                Message::Answer(_) | Message::Refusal(_) => unreachable!("nothing was asked"),
            };
            if tests_are_due && !self.pending.is_empty() && !self.must_stop() {
                self.batches += 1;
                return Ok(Some(mem::take(&mut self.pending)));
            }
            self.release()?;
        }
    }

    fn plan(&mut self, mut reactor: Reactor) -> Result<()> {
        if let Some(place) = reactor.goals.iter().position(|goal| goal == IDLE_GOAL) {
            reactor.goals.remove(place);
        }
        let plan = Plan::new(&reactor.goals, &reactor.projects);
        self.process.ask::<()>("set-goals", &plan.goals)?;
        self.process
            .ask::<()>("leave-unpackaged", &plan.unpackaged)?;
        self.goes_past_tests = plan.goes_past_tests;
        self.reactor = reactor;
        Ok(())
    }

    /// Whether the step has to wait for the tests so far.
    fn take_step(&mut self, step: &Step) -> Result<bool> {
        if let Some(parameters) = &step.surefire {
            self.capture(step, parameters)
                .map_err(|cause| match cause {
                    Error::Killed | Error::Build { .. } => cause,
                    _ => Error::InModule {
                        module: step.module.clone(),
                        cause: Box::new(cause),
                    },
                })?;
            return Ok(false);
        }
        let is_past_surefire = self.executions.contains_key(&step.project);
        self.step_follows_tests = match step.phase.as_deref() {
            None | Some("test") => true,
            Some(phase) if is_after_test(phase) => self.goes_past_tests,
            Some(_) => is_past_surefire,
        };
        self.any_step_follows_tests |= self.step_follows_tests;
        Ok(self.step_follows_tests)
    }

    fn capture(&mut self, step: &Step, parameters: &Parameters) -> Result<()> {
        let earlier = self.executions.entry(step.project.clone()).or_default();
        // Surefire does not run the same configuration twice.
        if parameters.is_skipped() || earlier.contains(parameters) {
            return Ok(());
        }
        earlier.push(parameters.clone());
        let execution = Execution {
            step,
            parameters,
            version: Version::parse(&step.version),
            found: self.process.ask("inspect-surefire", &[])?,
            reactor: &self.reactor,
            dir: &self.dir,
            options: &self.options,
        };
        self.pending
            .extend(execution.suites(&mut self.process, &mut self.jars)?);
        Ok(())
    }

    /// After red tests the test phase goes on, so that every module is tested and servers are
    /// stopped. A build that would go further does not.
    fn must_stop(&self) -> bool {
        self.goes_past_tests && self.batches_passed < self.batches
    }

    fn release(&mut self) -> Result<()> {
        self.process.release(!self.must_stop())
    }

    fn conclude(&self, success: bool) -> Result<()> {
        if self.must_stop() {
            Ok(())
        } else if !success || !self.pending.is_empty() {
            Err(self
                .process
                .failure(self.step_follows_tests && self.batches > 0))
        } else if self.reactor.projects.is_empty() {
            Err(Error::Setting(
                "Maven ended without building anything, or without loading furrow's extension"
                    .to_owned(),
            ))
        } else {
            Ok(())
        }
    }
}

/// Has Maven, with the user's settings, find these artifacts and those that they need.
pub(crate) fn resolve(coordinates: &[String], options: &Options) -> Result<Vec<PathBuf>> {
    const POM: &str = "<project><modelVersion>4.0.0</modelVersion>\
        <groupId>furrow</groupId><artifactId>launcher</artifactId><version>0</version></project>";
    let project = TempDir::with_prefix("furrow-launcher-")
        .and_then(|project| fs::write(project.path().join("pom.xml"), POM).map(|()| project));
    let project = project.map_err(Error::io("write a temporary pom"))?;
    let command = maven_command(project.path(), &[], options)?;
    let mut maven = Process::start(command, options.verbose)?;
    loop {
        match maven.receive()? {
            Message::Reactor(_) => break,
            Message::Exited { .. } => return Err(maven.failure(false)),
            _ => maven.release(false)?,
        }
    }
    let artifacts: Vec<Artifact> = maven.ask("resolve", coordinates)?;
    Ok(artifacts
        .into_iter()
        .filter_map(|artifact| artifact.file)
        .collect())
}
