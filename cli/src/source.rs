//! Where a run's suites come from: a Maven build, or a class path.

use std::path::Path;

use furrow_build::{DEFAULT_TIMEOUT, Maven, Options, from_class_path, split_class_path};
use furrow_protocol::Suite;

use crate::error::Error;
use crate::interrupt::Interrupt;
use crate::settings::{RunArguments, Settings, absolute};

pub struct Source {
    /// The key of the history.
    pub project: String,
    origin: Origin,
}

enum Origin {
    ClassPath(Option<Box<Suite>>),
    Maven(Box<Maven>),
}

impl Source {
    /// Needs a runtime.
    pub fn open(
        arguments: &RunArguments,
        home: &Path,
        interrupt: &Interrupt,
    ) -> Result<Self, Error> {
        let RunArguments {
            dir,
            settings,
            maven_args,
            ..
        } = arguments;
        let patterns = (!settings.test.is_empty()).then(|| settings.test.join(","));
        let options = Options {
            home: home.to_owned(),
            java_home: settings.java_home.clone(),
            test: patterns.map(|it| it.parse()).transpose()?,
            waive: settings.waive.clone(),
            maven_args: maven_args.clone(),
            verbose: settings.verbose == Some(true),
            without_maven_environment: arguments.is_for_farm(),
        };
        let origin = match (&settings.classpath, &settings.tests[..]) {
            (None, []) => {
                let maven = Maven::start(dir, &options)?;
                let (killer, interrupt) = (maven.killer(), interrupt.clone());
                tokio::spawn(async move {
                    interrupt.comes().await;
                    killer.kill();
                });
                Origin::Maven(Box::new(maven))
            }
            (None, _) => return Err(Error::Usage("--tests needs --classpath")),
            (Some(_), []) => {
                return Err(Error::Usage(
                    "--classpath needs --tests, the part of it that holds the tests",
                ));
            }
            (Some(_), _) if !maven_args.is_empty() => {
                return Err(Error::Usage(
                    "arguments after `--` go to Maven, which --classpath does not run",
                ));
            }
            (Some(class_path), tests) => {
                let suite = from_class_path(split_class_path(class_path), tests, dir, &options)?;
                Origin::ClassPath(Some(Box::new(suite)))
            }
        };
        let home_of_tests = settings.tests.first().unwrap_or(dir);
        let project = home_of_tests
            .canonicalize()
            .unwrap_or_default()
            .display()
            .to_string();
        Ok(Self { project, origin })
    }

    /// The suites that must run before the build can go on, or `None` when it is over.
    pub fn next(
        &mut self,
        settings: &Settings,
        progress: impl FnMut(&str),
    ) -> Result<Option<Vec<Suite>>, Error> {
        let mut batch = match &mut self.origin {
            Origin::ClassPath(suite) => suite.take().map(|suite| vec![*suite]),
            Origin::Maven(maven) => maven.next_batch(progress)?,
        };
        let reports = settings.reports.as_deref().map(absolute).transpose()?;
        for suite in batch.iter_mut().flatten() {
            suite
                .launch
                .jvm_args
                .extend(settings.jvm_arg.iter().cloned());
            suite.retries = settings.retries.unwrap_or(suite.retries);
            suite.timeout = settings
                .timeout
                .map_or(suite.timeout.or(Some(DEFAULT_TIMEOUT)), |it| it.0);
            suite.reports_dir = reports.clone().or(suite.reports_dir.take());
        }
        Ok(batch)
    }

    /// Whether the build would stop at tests that have not passed, as `install` does.
    pub fn needs_verdicts(&self) -> bool {
        matches!(&self.origin, Origin::Maven(maven) if maven.goes_past_tests())
    }

    /// The build's modules, sorted, unless all suites are sure to come in one batch.
    pub fn modules_in_batches(&self) -> Option<Vec<String>> {
        match &self.origin {
            Origin::Maven(maven) => maven.modules_in_batches(),
            Origin::ClassPath(_) => None,
        }
    }

    /// Says whether the last batch passed. The build goes past its tests only if all did.
    pub fn batch_done(&mut self, passed: bool) {
        if let Origin::Maven(maven) = &mut self.origin {
            maven.batch_done(passed);
        }
    }
}
