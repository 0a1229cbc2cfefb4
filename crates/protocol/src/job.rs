//! What to run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::{DurationMicroSeconds, serde_as};
use utoipa::ToSchema;

/// Stands for the JVM's number, from 1, in JVM arguments, properties, environment values and the
/// working folder. No two JVMs that run tests at the same time share a number.
pub const FORK_NUMBER: &str = "${surefire.forkNumber}";
/// The label of an agent that can run containers.
pub const DOCKER_LABEL: &str = "docker";
/// The variables that a JVM takes flags from. The command line comes between the last two.
pub const OPTION_VARIABLES: [&str; 3] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Job {
    /// The key of this project's history.
    pub project: String,
    pub suites: Vec<Suite>,
    pub isolation: Isolation,
    /// How many classes may run at once.
    pub workers: usize,
    /// Run classes that passed in a used JVM again in a fresh one, and compare.
    pub audit: bool,
    pub fail_fast: bool,
    pub order: Order,
}

/// Which class runs when, and on which worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// As `longest` until the class files are surveyed. Then classes that share dependences go to
    /// one worker, foundations first.
    #[default]
    Dependence,
    /// Classes that failed last time, then new ones, then the longest.
    Longest,
    /// Alphabetical, whatever earlier runs showed.
    Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// Classes share a JVM, whose state is reset between them.
    #[default]
    Reset,
    /// A fresh JVM for each class.
    Fork,
    /// Classes share a JVM and its state.
    None,
}

/// Classes that run under the same settings: one Surefire execution in one module.
#[serde_as]
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Suite {
    /// The Maven artifact id. Empty without a build tool.
    pub module: String,
    /// The Surefire execution id. Empty without a build tool.
    pub execution: String,
    pub launch: Launch,
    pub framework: Framework,
    pub classes: Vec<TestClass>,
    /// How many test JVMs the build itself would run at once.
    pub build_forks: usize,
    /// How often a failed class runs again. It passes if any of those runs does.
    pub retries: u32,
    /// The time limit for each class.
    #[serde_as(as = "Option<DurationMicroSeconds>")]
    #[serde(rename = "timeout_us")]
    #[schema(value_type = Option<u64>)]
    pub timeout: Option<Duration>,
    /// Where the XML reports go, if any are wanted.
    #[schema(value_type = Option<String>)]
    pub reports_dir: Option<PathBuf>,
    /// Surefire's `reportNameSuffix`.
    pub report_suffix: Option<String>,
    /// The results are wanted for `--changed`, so classes are observed even where that costs time.
    pub observes: bool,
    /// Where in the launch's `jvm_args` the flags of `MAVEN_OPTS` belong, if the build runs these
    /// tests in Maven's own JVM and such flags were left out.
    #[serde(skip)]
    pub maven_options_at: Option<usize>,
}

/// How to start a test JVM.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Launch {
    /// The `java` executable. An agent on a farm uses its own.
    #[schema(value_type = String)]
    pub java: PathBuf,
    /// Its feature release, such as 17.
    pub java_version: u32,
    /// The user's flags, in order. They include any flags for the module system.
    pub jvm_args: Vec<String>,
    /// The tests and their dependencies: what tests see as `java.class.path`.
    #[schema(value_type = Vec<String>)]
    pub class_path: Vec<PathBuf>,
    /// A launcher and engines that the project lacks. They go after `class_path`.
    #[schema(value_type = Vec<String>)]
    pub provider_path: Vec<PathBuf>,
    /// The jars and folders that `jvm_args` puts on the module path or patches into a module.
    #[schema(value_type = Vec<String>)]
    pub module_path: Vec<PathBuf>,
    #[schema(value_type = String)]
    pub working_dir: PathBuf,
    /// Changes to the agent's environment. `None` removes a variable.
    pub environment: BTreeMap<String, Option<String>>,
    /// System properties that are set once the JVM is up, as Surefire sets them.
    pub properties: BTreeMap<String, String>,
    /// Turns assertions on for the application class loader.
    pub assertions: bool,
}

/// The test framework that drives a suite, and its settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Framework {
    pub provider: Provider,
    /// Tag expressions on the JUnit Platform; at most one category expression on JUnit 4.
    pub groups: Vec<String>,
    pub excluded_groups: Vec<String>,
    pub engines: Vec<String>,
    pub excluded_engines: Vec<String>,
    /// Names of JUnit 4 `RunListener` classes.
    pub listeners: Vec<String>,
    /// Configuration parameters for the JUnit Platform.
    pub parameters: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    /// The JUnit Platform: JUnit 5 and 6, and any other engine.
    #[default]
    Platform,
    /// JUnit 4 without the Platform. It runs JUnit 3 tests too.
    Junit4,
    /// JUnit 3, and plain classes with public `test*` methods.
    Junit3,
}

/// A class that gets a JVM's state to itself. It is left out of the results if it has no tests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TestClass {
    /// The binary name, such as `com.acme.CartTest`.
    pub name: String,
    /// A test runs if it matches one of these, or if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<TestFilter>,
    /// A test that matches one of these does not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<TestFilter>,
    /// Classes of the same suite that must run before it, in the same JVM and without a reset.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// It does not run while another class has one of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<Lock>,
}

/// Something that only one class may use at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Lock {
    pub name: String,
    #[serde(default)]
    pub scope: LockScope,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum LockScope {
    /// Each host has its own, as with a port. It holds across jobs.
    #[default]
    Host,
    /// All the job's agents share one, as with a database.
    Job,
}

/// Two Java regular expressions, each of which must match a whole name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestFilter {
    /// For the binary name of the class that the test runs in, which may be a nested one.
    pub class: String,
    /// For the method's name on the Platform; for the test's name, such as `adds[0]`, elsewhere.
    pub method: String,
}

impl Job {
    /// Whether any class must follow another, or has a lock.
    pub fn has_constraints(&self) -> bool {
        let mut classes = self.suites.iter().flat_map(|it| &it.classes);
        classes.any(|it| !it.after.is_empty() || !it.locks.is_empty())
    }
}

impl Launch {
    /// The user's flags, from the command line and from variables, in the order that the JVM reads
    /// them. `inherited` gives the value of a variable that the launch leaves alone.
    pub fn flags(&self, inherited: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let [tool, launcher, last] = OPTION_VARIABLES.map(|name| {
            let value = self.environment.get(name).cloned();
            split_flags(&value.unwrap_or_else(|| inherited(name)).unwrap_or_default())
        });
        [tool, launcher, self.jvm_args.clone(), last].concat()
    }

    /// Whether its tests use Testcontainers. They may skip themselves where there is no Docker,
    /// which would look like a pass.
    pub fn needs_docker(&self) -> bool {
        let entries = self.class_path.iter().chain(&self.module_path);
        let mut names = entries.filter_map(|it| it.file_name()?.to_str());
        names.any(|it| it.starts_with("testcontainers") && it.ends_with(".jar"))
    }
}

/// As a JVM splits a variable: quotes of either kind group, and a backslash is no escape.
pub fn split_flags(text: &str) -> Vec<String> {
    let (mut flags, mut flag, mut quote) = (Vec::new(), String::new(), None);
    for character in text.chars() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (None, _) if character.is_ascii_whitespace() => flags.push(std::mem::take(&mut flag)),
            _ if quote == Some(character) => quote = None,
            _ => flag.push(character),
        }
    }
    flags.push(flag);
    flags.retain(|it| !it.is_empty());
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_come_from_variables_in_the_order_of_the_jvm() {
        let own = r#" -Da="b 'c"\d  '-De=#f g' "#;
        let launch = Launch {
            jvm_args: vec!["-ea".into()],
            environment: BTreeMap::from([
                ("JAVA_TOOL_OPTIONS".into(), Some(own.into())),
                ("JDK_JAVA_OPTIONS".into(), None),
            ]),
            ..Launch::default()
        };
        let flags = launch.flags(|name| Some(format!("-D{name}")));
        assert_eq!(flags, [r"-Da=b 'c\d", "-De=#f g", "-ea", "-D_JAVA_OPTIONS"]);
    }
}
