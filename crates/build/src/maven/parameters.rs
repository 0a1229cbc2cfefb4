//! Surefire's parameters, and what follows from them alone.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::selection::{DEFAULT_EXCLUDES, DEFAULT_INCLUDES, Start};
use crate::{Error, Options, Result, Selection};

/// An element with no text has no value.
type Settings = BTreeMap<String, Option<String>>;

/// Named as in Surefire. One that is unset, or that a version lacks, takes its type's default.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameters {
    pub skip: bool,
    pub skip_tests: bool,
    pub skip_exec: bool,
    pub fail_if_no_tests: bool,

    pub basedir: PathBuf,
    pub classes_directory: PathBuf,
    pub test_classes_directory: PathBuf,
    pub working_directory: Option<PathBuf>,
    pub reports_directory: PathBuf,
    pub report_name_suffix: Option<String>,
    pub disable_xml_report: bool,

    pub test: String,
    pub includes: Vec<String>,
    pub excludes: Vec<String>,
    pub includes_file: Option<PathBuf>,
    pub excludes_file: Option<PathBuf>,
    pub groups: String,
    pub excluded_groups: String,
    #[serde(rename = "includeJUnit5Engines")]
    pub engines: Vec<String>,
    #[serde(rename = "excludeJUnit5Engines")]
    pub excluded_engines: Vec<String>,
    /// For the provider.
    pub properties: Settings,
    pub junit_artifact_name: String,
    #[serde(rename = "testNGArtifactName")]
    pub testng_artifact_name: String,
    pub suite_xml_files: Vec<PathBuf>,

    pub jvm: String,
    pub arg_line: String,
    pub debug_forked_process: String,
    pub enable_assertions: bool,
    pub system_properties: Settings,
    pub system_property_variables: Settings,
    pub promote_user_properties_to_system_properties: Option<bool>,
    pub environment_variables: Settings,
    pub excluded_environment_variables: Vec<String>,
    pub use_module_path: Option<bool>,
    pub use_system_class_loader: Option<bool>,
    pub child_delegation: bool,

    pub fork_mode: String,
    pub fork_count: String,
    pub parallel: String,
    pub thread_count: i64,
    pub thread_count_suites: i64,
    pub thread_count_classes: i64,
    pub per_core_thread_count: bool,
    pub use_unlimited_threads: bool,

    pub rerun_failing_tests_count: i64,
    pub fail_on_flake_count: i64,
    pub forked_process_timeout_in_seconds: i64,
    pub parallel_tests_timeout_in_seconds: f64,
    pub parallel_tests_timeout_forced_in_seconds: f64,
}

/// A version of Surefire, which orders as releases do.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version {
    release: [u32; 3],
    milestone: u32,
}

impl Version {
    const FINAL: u32 = u32::MAX;

    pub fn parse(text: &str) -> Self {
        let (numbers, qualifier) = text.split_once('-').unwrap_or((text, ""));
        let mut numbers = numbers.split('.').map(|number| number.parse().unwrap_or(0));
        let milestone = qualifier
            .strip_prefix('M')
            .and_then(|number| number.parse().ok());
        Self {
            release: [(); 3].map(|()| numbers.next().unwrap_or(0)),
            milestone: milestone.unwrap_or(Self::FINAL),
        }
    }

    pub fn is_at_least(self, other: &str) -> bool {
        self >= Self::parse(other)
    }
}

impl Parameters {
    pub fn is_skipped(&self) -> bool {
        self.skip || self.skip_tests || self.skip_exec
    }

    pub fn provider_property(&self, name: &str) -> &str {
        self.properties
            .get(name)
            .and_then(Option::as_deref)
            .unwrap_or_default()
    }

    pub fn selection(&self, version: Version) -> Result<Selection> {
        if !self.test.trim().is_empty() {
            return self.test.parse();
        }
        let mut by_name = DEFAULT_INCLUDES.to_vec();
        by_name.retain(|pattern| *pattern != "**/*Tests" || version.is_at_least("2.20"));
        let includes_text = read_list(self.includes_file.as_deref())?;
        let excludes_text = read_list(self.excludes_file.as_deref())?;
        Selection::from_lists(
            &patterns(&self.includes, &includes_text, &by_name),
            &patterns(&self.excludes, &excludes_text, &DEFAULT_EXCLUDES),
            if version.is_at_least("2.19") {
                Start::AnyPackage
            } else {
                Start::Root
            },
        )
    }

    /// How many JVMs Surefire would start at once. With none, tests run inside Maven.
    pub fn forks(&self) -> Result<usize> {
        match self.fork_mode.to_ascii_lowercase().as_str() {
            "never" | "none" => return Ok(0),
            "perthread" => return Ok(count(self.thread_count).max(1)),
            _ => {}
        }
        let text = self.fork_count.trim();
        let forks = match text.strip_suffix('C') {
            Some(factor) => factor
                .parse()
                .ok()
                .map(|factor: f64| match factor * cores() as f64 {
                    forks if forks > 0.0 => (forks as usize).max(1),
                    _ => 0,
                }),
            None if text.is_empty() => Some(1),
            None => text.parse().ok(),
        };
        forks.ok_or_else(|| Error::Setting(format!("forkCount `{text}` is not a number")))
    }

    /// How many JUnit 4 classes `parallel` runs at once in each JVM.
    pub fn parallel_classes(&self) -> usize {
        let cores_each = if self.per_core_thread_count {
            cores()
        } else {
            1
        };
        let counts = [
            self.thread_count_classes,
            self.thread_count_suites,
            self.thread_count,
        ];
        match self.parallel.trim() {
            "" | "none" | "methods" => 1,
            _ if self.use_unlimited_threads => usize::MAX,
            _ => {
                counts
                    .into_iter()
                    .map(count)
                    .find(|threads| *threads > 0)
                    .unwrap_or(1)
                    * cores_each
            }
        }
    }

    /// Fails on a setting that could change a verdict and that furrow has no equal of.
    pub fn refuse_unsupported(&self, options: &Options) -> Result<()> {
        let has_time_limit = |seconds: f64| seconds > 0.0 && !self.parallel.trim().is_empty();
        let settings = [
            ("suiteXmlFiles", !self.suite_xml_files.is_empty()),
            (
                "childDelegation",
                self.child_delegation && self.use_system_class_loader == Some(false),
            ),
            (
                "debugForkedProcess",
                !matches!(self.debug_forked_process.trim(), "" | "false"),
            ),
            (
                "failOnFlakeCount",
                self.fail_on_flake_count > 0 && self.rerun_failing_tests_count > 0,
            ),
            (
                "parallelTestsTimeoutInSeconds",
                has_time_limit(self.parallel_tests_timeout_in_seconds),
            ),
            (
                "parallelTestsTimeoutForcedInSeconds",
                has_time_limit(self.parallel_tests_timeout_forced_in_seconds),
            ),
        ];
        for (name, _) in settings.into_iter().filter(|(_, is_set)| *is_set) {
            options.refuse(
                name,
                format!("the build sets Surefire's {name}, which furrow cannot honour"),
            )?;
        }
        Ok(())
    }
}

fn read_list(file: Option<&Path>) -> Result<String> {
    file.map_or(Ok(String::new()), |file| {
        fs::read_to_string(file).map_err(Error::io(format!(
            "read the patterns in {}",
            file.display()
        )))
    })
}

fn patterns<'a>(listed: &'a [String], file_text: &'a str, defaults: &[&'a str]) -> Vec<&'a str> {
    let lines = file_text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim);
    let from_file = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let all: Vec<_> = listed.iter().map(String::as_str).chain(from_file).collect();
    if all.is_empty() {
        defaults.to_vec()
    } else {
        all
    }
}

fn count(value: i64) -> usize {
    value.try_into().unwrap_or(0)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn parameters(values: Value) -> Parameters {
        from_value(values).unwrap()
    }

    #[test]
    fn milestones_come_before_their_release() {
        let versions = [
            "2.12.4",
            "2.22",
            "2.22.2",
            "3.0.0-M4",
            "3.0.0-M10",
            "3.0.0",
            "3.6.0-M1",
        ];
        assert!(versions.map(Version::parse).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn the_plural_suffix_is_a_default_from_2_20() {
        let admits = |version| {
            Parameters::default()
                .selection(Version::parse(version))
                .unwrap()
                .admits("a/CartTests")
        };
        assert!(!admits("2.19.1"));
        assert!(admits("2.20"));
    }

    #[test]
    fn a_list_file_may_have_comments_crlf_and_a_byte_order_mark() {
        let listed = ["A".to_owned()];
        assert_eq!(
            patterns(&listed, "\u{feff}B\r\n# note\r\n\r\n C \r\n", &["D"]),
            ["A", "B", "C"]
        );
        assert_eq!(patterns(&[], "# note\n", &["D"]), ["D"]);
    }

    #[test]
    fn forks_follow_the_count_or_the_old_mode() {
        let forks = |values| parameters(values).forks().ok();
        assert_eq!(
            forks(json!({"forkCount": "3", "forkMode": "once"})),
            Some(3)
        );
        assert_eq!(forks(json!({"forkCount": "2C"})), Some(2 * cores()));
        assert_eq!(forks(json!({"forkCount": "0.001C"})), Some(1));
        assert_eq!(
            forks(json!({"forkCount": "1", "forkMode": "never"})),
            Some(0)
        );
        assert_eq!(
            forks(json!({"forkMode": "perthread", "threadCount": 4})),
            Some(4)
        );
        assert_eq!(forks(json!({"forkCount": "many"})), None);
    }

    #[test]
    fn only_parallel_classes_count_as_concurrency() {
        let threads =
            |mode| parameters(json!({"parallel": mode, "threadCount": 3})).parallel_classes();
        assert_eq!([threads("methods"), threads("classes")], [1, 3]);
    }
}
