//! What the extension inside Maven says.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::parameters::Parameters;

pub type Properties = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Reactor(Reactor),
    /// A plugin's goal is about to run.
    Step(Box<Step>),
    Ended {
        failed: bool,
    },
    Answer(serde_json::Value),
    /// An order could not be carried out.
    Refusal(String),
    /// Maven's process is gone. It is furrow that writes this one.
    Exited {
        success: bool,
    },
}

#[derive(Default, Deserialize)]
pub struct Reactor {
    pub goals: Vec<String>,
    /// Each comes after those that it depends on.
    pub projects: Vec<Project>,
    pub threads: usize,
    pub java_home: PathBuf,
    pub local_repository: String,
    pub environment: Properties,
}

#[derive(Default, Deserialize)]
pub struct Project {
    pub id: String,
    pub group: String,
    pub artifact: String,
    pub source_roots: Vec<PathBuf>,
    pub dependencies: Vec<Dependency>,
    pub bindings: Vec<Binding>,
}

#[derive(Default, Deserialize)]
pub struct Dependency {
    pub group: String,
    pub artifact: String,
    pub version: Option<String>,
    pub kind: String,
    pub classifier: Option<String>,
}

/// An execution of a plugin, as the pom declares it.
#[derive(Default, Deserialize)]
pub struct Binding {
    pub plugin: String,
    pub phase: Option<String>,
    pub goals: Vec<String>,
    /// The name and text of each innermost element of its configuration.
    pub settings: Vec<(String, String)>,
}

#[derive(Deserialize)]
pub struct Step {
    /// The id of a [`Project`].
    pub project: String,
    pub module: String,
    pub execution: String,
    /// The plugin's version.
    pub version: String,
    pub goal: String,
    /// Absent for a goal that the command line names.
    pub phase: Option<String>,
    pub surefire: Option<Parameters>,
}

#[derive(Clone, Default, Deserialize)]
pub struct Artifact {
    /// `group:artifact`.
    pub name: String,
    pub version: String,
    pub file: Option<PathBuf>,
}

/// The answer to `inspect-surefire`.
#[derive(Default, Deserialize)]
pub struct Inspection {
    pub class_path: Vec<PathBuf>,
    pub scanned_dependencies: Vec<PathBuf>,
    pub toolchain_java: Option<PathBuf>,
    pub own_artifact: Artifact,
    /// They include any that Surefire keeps off the class path.
    pub dependencies: Vec<Artifact>,
    /// All that the plugin loads.
    pub plugin_artifacts: Vec<Artifact>,
    /// What the pom adds to the plugin.
    pub plugin_dependencies: Vec<Dependency>,
    /// The provider classes that those offer.
    pub providers: Vec<String>,
    pub project_properties: Properties,
    pub user_properties: Properties,
    pub file_properties: Properties,
    pub platform_parameters: Properties,
}

/// The answer to `split-modules`.
#[derive(Deserialize)]
pub struct ModuleSplit {
    pub name: String,
    pub class_path: Vec<PathBuf>,
    pub module_path: Vec<PathBuf>,
}
