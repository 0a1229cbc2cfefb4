//! Turns a job into all that leaves the machine for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use furrow_protocol::{Job, Launch, MAX_PRIORITY, Submission};
use furrow_shipment::{Pattern, Request, Shipment, carry_locale, pack};

use super::settings::{FarmSettings, Patterns};
use super::{Error, Result};

const DOCKER: &str = "docker";

/// A run's settings, checked before the build starts.
pub struct Packer<'a> {
    settings: &'a FarmSettings,
    dir: PathBuf,
    home: PathBuf,
    patterns: Patterns,
    variables: Vec<(String, Option<String>)>,
}

pub struct Parcel {
    /// It has no listings yet.
    pub submission: Submission,
    pub shipment: Shipment,
}

impl<'a> Packer<'a> {
    /// `here` is the current folder.
    pub fn new(
        settings: &'a FarmSettings,
        [here, dir, home]: [PathBuf; 3],
        token_file: Option<&Path>,
    ) -> Result<Self> {
        let priority = settings.priority.unwrap_or_default();
        if !(-MAX_PRIORITY..=MAX_PRIORITY).contains(&priority) {
            let range = format!("from -{MAX_PRIORITY} to {MAX_PRIORITY}");
            return Err(Error::Usage(format!("--priority goes {range}")));
        }
        if let Some(root) = settings.root.as_ref().filter(|it| !it.is_dir()) {
            let root = root.display();
            return Err(Error::Usage(format!("--root {root} is not a folder")));
        }
        let mut patterns = settings.patterns(&here, &dir)?;
        if let Some(file) = token_file.and_then(|it| it.canonicalize().ok()) {
            let file = Pattern::new(&here, &file.to_string_lossy())?;
            patterns.withhold.push(file);
        }
        Ok(Self {
            settings,
            dir,
            home,
            patterns,
            variables: settings.variables()?,
        })
    }

    pub fn pack(&self, mut job: Job) -> Result<Parcel> {
        let settings = self.settings;
        let shipment = pack(&Request {
            suites: &job.suites,
            project: &self.dir,
            root: settings.root.as_deref(),
            home: &self.home,
            send: &self.patterns.send,
            withhold: &self.patterns.withhold,
            fetch: &self.patterns.fetch,
        })?;
        for suite in &mut job.suites {
            let launch = &mut suite.launch;
            // The agent's JDK is somewhere else.
            launch.environment.remove("JAVA_HOME");
            launch.environment.extend(self.variables.clone());
            let jdk = settings.jdk.map_or(launch.java_version, |it| it.get());
            carry_locale(launch, jdk, &self.home)?;
            launch.java_version = jdk;
        }
        let mut requires = BTreeSet::from_iter(settings.require.iter().cloned());
        requires.remove("");
        let has_containers = || job.suites.iter().any(|it| has_testcontainers(&it.launch));
        if settings.docker.unwrap_or_else(has_containers) {
            requires.insert(DOCKER.to_owned());
        }
        let submission = Submission {
            job,
            listings: Vec::new(),
            outputs: shipment.outputs.iter().map(|it| it.glob.clone()).collect(),
            requires,
            priority: settings.priority.unwrap_or_default(),
            label: settings.label.clone().unwrap_or_default(),
        };
        Ok(Parcel {
            submission,
            shipment,
        })
    }
}

/// Its tests may skip themselves where there is no Docker, which would look like a pass.
fn has_testcontainers(launch: &Launch) -> bool {
    let entries = launch.class_path.iter().chain(&launch.module_path);
    let mut names = entries.filter_map(|it| it.file_name()?.to_str());
    names.any(|it| it.starts_with("testcontainers") && it.ends_with(".jar"))
}
