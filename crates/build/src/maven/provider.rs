//! Chooses the test framework as Surefire does, and the jars that it needs.

use std::path::PathBuf;

use furrow_protocol::{Framework, Provider};

use super::messages::Artifact;
use super::process::Process;
use super::suite::Execution;
use crate::launcher::JunitJar;
use crate::scan::Scan;
use crate::{Error, Result};

const JUPITER_API: &str = "org.junit.jupiter:junit-jupiter-api";
const JUPITER_ENGINE: &str = "org.junit.jupiter:junit-jupiter-engine";
const VINTAGE_ENGINE: &str = "org.junit.vintage:junit-vintage-engine";
const PLATFORM_COMMONS: &str = "org.junit.platform:junit-platform-commons";
const PLATFORM_ENGINE: &str = "org.junit.platform:junit-platform-engine";
const PLATFORM_LAUNCHER: &str = "org.junit.platform:junit-platform-launcher";
const PLATFORM_RUNNER: &str = "org.junit.platform:junit-platform-runner";
/// From this version on, Surefire runs everything through the Platform.
const PLATFORM_ONLY: &str = "3.6.0-M1";

impl Execution<'_> {
    /// There are several only if the pom names several.
    pub fn providers(&self, scan: &Scan) -> Result<Vec<Provider>> {
        let mut providers = Vec::new();
        for class in &self.found.providers {
            let provider = match class.rsplit('.').next().unwrap_or(class) {
                "JUnitPlatformProvider" => Provider::Platform,
                "JUnit4Provider" | "JUnitCoreProvider" => Provider::Junit4,
                "JUnit3Provider" => Provider::Junit3,
                "TestNGProvider" => continue,
                _ => {
                    let reason =
                        format!("the build uses the provider {class}, which furrow cannot run");
                    self.options.refuse("provider", reason)?;
                    continue;
                }
            };
            if !providers.contains(&provider) {
                providers.push(provider);
            }
        }
        let is_named = !providers.is_empty();
        if !is_named {
            providers.push(self.detected_provider());
        }
        if self.would_run_testng(is_named, providers[0]) {
            scan.refuse_testng(self.options)?;
        }
        Ok(providers)
    }

    fn detected_provider(&self) -> Provider {
        let has_junit4 = self.junit_major().is_some_and(|major| major >= 4);
        let has_engine = self.dependency(PLATFORM_ENGINE).is_some();
        let has_platform = self
            .dependency(PLATFORM_COMMONS)
            .or(self.plugin_artifact(PLATFORM_ENGINE))
            .is_some();
        let surefire_uses_platform = if self.version.is_at_least("3.0.0-M5") {
            has_platform
                && (self.dependency(PLATFORM_RUNNER).is_none()
                    || self.version.is_at_least(PLATFORM_ONLY))
        } else if self.version.is_at_least("3.0.0-M4") {
            has_platform
        } else {
            has_engine && self.version.is_at_least("2.22")
        };
        // An old Surefire sees no tests in a project that has only JUnit 5, which helps nobody.
        if surefire_uses_platform || (has_platform && self.junit_major().is_none()) {
            Provider::Platform
        } else if has_junit4 {
            Provider::Junit4
        } else {
            Provider::Junit3
        }
    }

    fn would_run_testng(&self, is_named: bool, provider: Provider) -> bool {
        let engine = "org.junit.support:testng-engine";
        let has_engine = self
            .dependency(engine)
            .or(self.plugin_artifact(engine))
            .is_some();
        let is_detected = self
            .dependency(&self.parameters.testng_artifact_name)
            .is_some();
        self.found
            .providers
            .iter()
            .any(|class| class.ends_with(".TestNGProvider"))
            || (is_detected && !is_named && !(has_engine && provider == Provider::Platform))
    }

    pub fn framework(&self, provider: Provider) -> Result<Framework> {
        let parameters = self.parameters;
        let expression = |parameter: &str, properties: [&str; 2]| {
            let candidates = [parameter]
                .into_iter()
                .chain(properties.map(|name| parameters.provider_property(name)));
            let text = candidates.map(str::trim).find(|text| !text.is_empty());
            match provider {
                Provider::Platform => comma_list(text.unwrap_or_default()),
                _ => Vec::from_iter(text.map(str::to_owned)),
            }
        };
        let mut framework = Framework {
            provider,
            groups: expression(&parameters.groups, ["groups", "includeTags"]),
            excluded_groups: expression(
                &parameters.excluded_groups,
                ["excludegroups", "excludeTags"],
            ),
            ..Framework::default()
        };
        let listeners = comma_list(parameters.provider_property("listener"));
        match provider {
            Provider::Platform => {
                framework.engines = comma_list(&parameters.engines.join(","));
                framework.excluded_engines = comma_list(&parameters.excluded_engines.join(","));
                framework.parameters = self.found.platform_parameters.clone();
                // Before that version, Surefire ignores the property on the Platform.
                if !listeners.is_empty() && self.version.is_at_least(PLATFORM_ONLY) {
                    let reason = "the build's `listener` property names JUnit 4 listeners, which furrow cannot attach to the JUnit Platform";
                    self.options.refuse("listener", reason)?;
                }
            }
            Provider::Junit4 => framework.listeners = listeners,
            Provider::Junit3
                if framework.groups.is_empty() && framework.excluded_groups.is_empty() => {}
            Provider::Junit3 => {
                return Err(Error::Setting(
                    "groups and excludedGroups need JUnit 4.8 or later".to_owned(),
                ));
            }
        }
        Ok(framework)
    }

    /// The launcher and engines that the project does not have itself.
    pub fn platform_jars(&self, maven: &mut Process) -> Result<Vec<PathBuf>> {
        let wanted = self.platform_coordinates()?;
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let resolved: Vec<Artifact> = maven.ask("resolve", &wanted)?;
        let added = resolved
            .into_iter()
            .filter(|artifact| self.on_class_path(&artifact.name).is_none());
        Ok(added.filter_map(|artifact| artifact.file).collect())
    }

    fn platform_coordinates(&self) -> Result<Vec<String>> {
        let lacks = |name| self.on_class_path(name).is_none();
        let peer = (self.on_class_path(PLATFORM_ENGINE))
            .or(self.plugin_artifact(PLATFORM_ENGINE))
            .or(self.dependency(PLATFORM_COMMONS));
        let no_platform = || {
            Error::Setting(
                "the build names the JUnit Platform provider, but has no engine".to_owned(),
            )
        };
        let release = &peer.ok_or_else(no_platform)?.version;

        let mut wanted = Vec::new();
        if lacks(PLATFORM_LAUNCHER) {
            wanted.push(JunitJar::new("platform", "launcher", release).coordinates());
        }
        let plugin_has_engines = self.plugin_artifact(PLATFORM_ENGINE).is_some();
        if plugin_has_engines {
            let others = self.found.plugin_dependencies.iter().filter(|dependency| {
                !dependency.group.starts_with("org.apache.maven")
                    && !dependency.artifact.contains("surefire")
            });
            wanted.extend(others.filter_map(|d| {
                Some(format!(
                    "{}:{}:{}",
                    d.group,
                    d.artifact,
                    d.version.as_ref()?
                ))
            }));
        }
        let api = self.on_class_path(JUPITER_API);
        let api_alone =
            api.filter(|_| lacks(JUPITER_ENGINE) && self.plugin_artifact(JUPITER_ENGINE).is_none());
        wanted.extend(
            api_alone.map(|api| JunitJar::new("jupiter", "engine", &api.version).coordinates()),
        );

        let adds_vintage = self.version.is_at_least(PLATFORM_ONLY)
            || (self.version.is_at_least("3.0.0-M5") && api_alone.is_some() && !plugin_has_engines);
        if adds_vintage
            && !lacks("junit:junit")
            && lacks(VINTAGE_ENGINE)
            && self.plugin_artifact(VINTAGE_ENGINE).is_none()
        {
            wanted.push(JunitJar::new("vintage", "engine", release).coordinates());
        }
        Ok(wanted)
    }

    fn junit_major(&self) -> Option<u32> {
        let junit = self
            .dependency(&self.parameters.junit_artifact_name)
            .or(self.dependency("junit:junit-dep"))?;
        junit.version.split('.').next()?.parse().ok()
    }

    fn dependency(&self, name: &str) -> Option<&Artifact> {
        let mut artifacts = self
            .found
            .dependencies
            .iter()
            .chain([&self.found.own_artifact]);
        artifacts.find(|artifact| artifact.name == name)
    }

    fn on_class_path(&self, name: &str) -> Option<&Artifact> {
        let is_listed = |file: &PathBuf| self.found.class_path.contains(file);
        self.dependency(name)
            .filter(|artifact| artifact.file.as_ref().is_some_and(is_listed))
    }

    fn plugin_artifact(&self, name: &str) -> Option<&Artifact> {
        self.found
            .plugin_artifacts
            .iter()
            .find(|artifact| artifact.name == name)
    }
}

fn comma_list(text: &str) -> Vec<String> {
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}
