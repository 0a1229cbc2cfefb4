//! Turns a job into all that leaves the machine for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use furrow_protocol::{
    DOCKER_LABEL, Job, MAX_PRIORITY, OPTION_VARIABLES, Submission, Suite, split_flags,
};
use furrow_shipment::{Pattern, Request, Shipment, carry_locale, pack};

use super::settings::{FarmSettings, Patterns};
use super::{Error, Result};

const MAVEN_OPTIONS: &str = "MAVEN_OPTS";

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
    /// The job has not seen what changed after this.
    pub packed_at: SystemTime,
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
        let packed_at = SystemTime::now();
        let suites = job.suites.iter_mut();
        let unsent = BTreeSet::from_iter(suites.flat_map(|it| name_variables(it, &self.variables)));
        let mut shipment = pack(&Request {
            suites: &job.suites,
            project: &self.dir,
            root: settings.root.as_deref(),
            home: &self.home,
            send: &self.patterns.send,
            withhold: &self.patterns.withhold,
            fetch: &self.patterns.fetch,
        })?;
        let warnings = unsent.iter().map(|name| {
            format!("{name} stays here, so the tests run without its flags; give --env {name} to send it")
        });
        shipment.warnings.splice(0..0, warnings);
        for suite in &mut job.suites {
            let launch = &mut suite.launch;
            let jdk = settings.jdk.map_or(launch.java_version, |it| it.get());
            carry_locale(launch, jdk, &self.home)?;
            launch.java_version = jdk;
        }
        let mut requires = BTreeSet::from_iter(settings.require.iter().cloned());
        requires.remove("");
        let has_containers = || job.suites.iter().any(|it| it.launch.needs_docker());
        if settings.docker.unwrap_or_else(has_containers) {
            requires.insert(DOCKER_LABEL.to_owned());
        }
        let submission = Submission {
            needs_protocol: job.has_constraints().then_some(2),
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
            packed_at,
        })
    }
}

/// Gives a suite the variables that are named, and says which others would have given it flags here.
fn name_variables(suite: &mut Suite, named: &[(String, Option<String>)]) -> Vec<&'static str> {
    let launch = &mut suite.launch;
    // The agent's JDK is somewhere else.
    launch.environment.remove("JAVA_HOME");
    launch.environment.extend(named.iter().cloned());
    let is_set = |name: &str| std::env::var(name).is_ok_and(|it| !it.trim().is_empty());
    let mut unsent = OPTION_VARIABLES.to_vec();
    unsent.retain(|name| is_set(name) && !launch.environment.contains_key(*name));
    match (
        suite.maven_options_at,
        launch.environment.get(MAVEN_OPTIONS),
    ) {
        (Some(at), Some(Some(value))) => drop(launch.jvm_args.splice(at..at, split_flags(value))),
        (Some(_), _) => unsent.push(MAVEN_OPTIONS),
        (None, _) => {}
    }
    unsent
}
