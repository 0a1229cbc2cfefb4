//! Turns one execution of Surefire into suites.

use std::path::Path;
use std::time::Duration;

use furrow_protocol::{Provider, Suite};

use super::messages::{Inspection, Reactor, Step};
use super::parameters::{Parameters, Version};
use super::process::Process;
use crate::jdk::Jdk;
use crate::scan::{JarChecker, Scan, check_class_versions};
use crate::{Error, Options, Result};

/// All that is known of an execution that Maven is about to run.
pub struct Execution<'a> {
    pub step: &'a Step,
    pub parameters: &'a Parameters,
    pub version: Version,
    pub found: Inspection,
    pub reactor: &'a Reactor,
    /// Where Maven runs.
    pub dir: &'a Path,
    pub options: &'a Options,
}

impl Execution<'_> {
    /// One for each provider that has classes to run.
    pub fn suites(&self, maven: &mut Process, jars: &mut JarChecker) -> Result<Vec<Suite>> {
        let (parameters, options) = (self.parameters, self.options);
        let selection = match &options.test {
            Some(selection) => selection,
            None => &parameters.selection(self.version)?,
        };
        let jdk = match self.chosen_jdk()? {
            Some(jdk) => jdk,
            None => Jdk::in_home(&self.reactor.java_home, "Maven")?,
        };
        let mut roots = vec![parameters.test_classes_directory.clone()];
        roots.extend(
            self.found
                .scanned_dependencies
                .iter()
                .filter(|path| path.is_dir() || path.extension().is_some_and(|end| end == "jar"))
                .cloned(),
        );
        let scan = Scan::open(&roots, &jdk)?;

        let mut suites = Vec::new();
        // TestNG's files can name classes that no pattern matches.
        if scan.has_match(selection)
            || (!parameters.suite_xml_files.is_empty()
                && parameters.test_classes_directory.exists())
        {
            parameters.refuse_unsupported(options)?;
            jars.check(&self.found.class_path)?;
            for provider in self.providers(&scan)? {
                let classes = scan.select(selection, provider)?;
                if !classes.is_empty() {
                    let mut suite = self.empty_suite(provider, suites.len())?;
                    suite.launch = self.launch(&jdk, provider, &classes, maven)?;
                    suite.maven_options_at = self.drop_users_flags(&mut suite.launch)?;
                    suites.push(Suite { classes, ..suite });
                }
            }
        }
        if !suites.is_empty() {
            check_class_versions(&parameters.classes_directory, &jdk, options)?;
        } else if parameters.fail_if_no_tests && !selection.is_specific {
            return Err(Error::Setting(
                "no tests were found, and the build sets failIfNoTests".to_owned(),
            ));
        }
        Ok(suites)
    }

    /// The artifact id, with the group's before it only if another module has the same one.
    fn module_name(&self) -> String {
        let step = self.step;
        let mut namesakes = self
            .reactor
            .projects
            .iter()
            .filter(|project| project.artifact == step.module);
        match (
            namesakes.clone().count(),
            namesakes.find(|project| project.id == step.project),
        ) {
            (2.., Some(project)) => format!("{}:{}", project.group, project.artifact),
            _ => step.module.clone(),
        }
    }

    /// `earlier` counts the suites that this execution already has.
    fn empty_suite(&self, provider: Provider, earlier: usize) -> Result<Suite> {
        let (step, parameters) = (self.step, self.parameters);
        let modules_at_once = self.reactor.threads.clamp(1, self.reactor.projects.len());
        let classes_in_each = if provider == Provider::Junit4 {
            parameters.parallel_classes()
        } else {
            1
        };
        let timeout = u64::try_from(parameters.forked_process_timeout_in_seconds).ok();
        Ok(Suite {
            module: self.module_name(),
            execution: match earlier {
                0 => step.execution.clone(),
                _ => format!("{}-{}", step.execution, earlier + 1),
            },
            framework: self.framework(provider)?,
            build_forks: (parameters.forks()?.max(1) * modules_at_once)
                .saturating_mul(classes_in_each),
            retries: parameters.rerun_failing_tests_count.try_into().unwrap_or(0),
            timeout: timeout
                .filter(|seconds| *seconds > 0)
                .map(Duration::from_secs),
            reports_dir: (!parameters.disable_xml_report)
                .then(|| parameters.reports_directory.clone()),
            report_suffix: parameters
                .report_name_suffix
                .clone()
                .filter(|suffix| !suffix.is_empty()),
            ..Suite::default()
        })
    }
}
