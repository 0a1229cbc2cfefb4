//! How Surefire would have started the JVM.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use furrow_protocol::{Launch, Provider, TestClass, split_flags};

use super::arg_line::{jvm_args, with_fork_number};
use super::command::{CACHE_SWITCHES, EXTENSION_PATH, QUICK_COMPILER, read_setting};
use super::messages::{ModuleSplit, Properties};
use super::process::{CHANNEL_VARIABLE, Process};
use super::suite::Execution;
use crate::Result;
use crate::jdk::Jdk;

/// Variables in Maven's environment that only tell how furrow and a shell started it.
const INCIDENTAL_VARIABLES: [&str; 7] = [
    CHANNEL_VARIABLE,
    "MAVEN_OPTS",
    "MAVEN_CMD_LINE_ARGS",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "_",
];
/// Flags of Maven's JVM that are no business of the tests.
const INCIDENTAL_FLAGS: [&str; 4] = [
    QUICK_COMPILER,
    "-Dclassworlds.conf=",
    "-Dlibrary.jansi.path=",
    "-agentlib:jdwp",
];
/// Flags that Maven's own script gives its JVM.
const SCRIPT_FLAGS: [&str; 6] = [
    "--enable-native-access=ALL-UNNAMED",
    "-Dlibrary.jline.path=",
    "-Dmaven.conf=",
    "-Dmaven.home=",
    "-Dmaven.mainClass=",
    "-Dmaven.multiModuleProjectDirectory=",
];

impl Execution<'_> {
    /// The JDK that a setting chose in place of Maven's own.
    pub fn chosen_jdk(&self) -> Result<Option<Jdk>> {
        let jvm = self.parameters.jvm.trim();
        let jdk = if let Some(home) = &self.options.java_home {
            Jdk::in_home(home, "--java-home")
        } else if !jvm.is_empty() && self.parameters.forks()? > 0 {
            Jdk::of_executable(&self.dir.join(jvm), "Surefire's jvm")
        } else if let Some(java) = &self.found.toolchain_java {
            Jdk::of_executable(java, "the toolchain")
        } else {
            return Ok(None);
        };
        jdk.map(Some)
    }

    pub fn launch(
        &self,
        jdk: &Jdk,
        provider: Provider,
        classes: &[TestClass],
        maven: &mut Process,
    ) -> Result<Launch> {
        let parameters = self.parameters;
        let working_dir = parameters
            .working_directory
            .as_ref()
            .unwrap_or(&parameters.basedir);
        let mut launch = Launch {
            java: jdk.java.clone(),
            java_version: jdk.version,
            class_path: self
                .found
                .class_path
                .iter()
                .map(|entry| self.dir.join(entry))
                .collect(),
            working_dir: with_fork_number(&working_dir.to_string_lossy()).into(),
            environment: self.inherited_environment(),
            properties: self.properties(),
            ..Launch::default()
        };
        if provider == Provider::Platform {
            launch.provider_path = self.platform_jars(maven)?;
        }
        if parameters.forks()? == 0 {
            launch.jvm_args = maven.ask("list-jvm-flags", &[])?;
            launch
                .jvm_args
                .retain(|flag| !INCIDENTAL_FLAGS.iter().any(|start| flag.starts_with(start)));
        } else {
            launch.jvm_args = jvm_args(&parameters.arg_line, &self.found.project_properties)?;
            self.set_fork_environment(&mut launch, jdk);
            if jdk.version >= 9
                && parameters.use_module_path != Some(false)
                && self.version.is_at_least("2.21")
            {
                self.use_modules(&mut launch, provider, classes, maven)?;
            }
        }
        let are_disabled = launch
            .jvm_args
            .iter()
            .any(|arg| arg == "-da" || arg == "-disableassertions");
        launch.assertions = parameters.enable_assertions && !are_disabled;
        Ok(launch)
    }

    /// Takes out what Maven's JVM has from the user's environment, if that is not wanted. Gives the
    /// place of the flags of `MAVEN_OPTS`, if there were any.
    pub fn drop_users_flags(&self, launch: &mut Launch) -> Result<Option<usize>> {
        if !self.options.without_maven_environment || self.parameters.forks()? > 0 {
            return Ok(None);
        }
        Ok(keep_flags_of_the_build(
            launch,
            &read_setting(self.dir, "jvm.config"),
        ))
    }

    fn properties(&self) -> Properties {
        let parameters = self.parameters;
        let mut from_user = self.found.user_properties.clone();
        from_user
            .retain(|name, _| name != EXTENSION_PATH && !CACHE_SWITCHES.contains(&name.as_str()));
        if parameters.promote_user_properties_to_system_properties == Some(false) {
            from_user.clear();
        }
        let standard = [
            (
                "basedir".to_owned(),
                parameters.basedir.display().to_string(),
            ),
            (
                "localRepository".to_owned(),
                self.reactor.local_repository.clone(),
            ),
        ];
        // Later sources win.
        let all = filled(&parameters.system_properties)
            .chain(self.found.file_properties.clone())
            .chain(filled(&parameters.system_property_variables))
            .chain(from_user)
            .chain(standard);
        all.map(|(name, value)| (name, with_fork_number(&value)))
            .collect()
    }

    /// What Maven's scripts, such as `~/.mavenrc`, have set.
    fn inherited_environment(&self) -> BTreeMap<String, Option<String>> {
        if self.options.without_maven_environment {
            return BTreeMap::new();
        }
        let is_new = |(name, value): &(&String, &String)| {
            !INCIDENTAL_VARIABLES.contains(&name.as_str())
                && !value.contains(char::REPLACEMENT_CHARACTER)
                && env::var(name).as_ref() != Ok(value)
        };
        let changed = self.reactor.environment.iter().filter(is_new);
        changed
            .map(|(name, value)| (name.clone(), Some(value.clone())))
            .collect()
    }

    fn set_fork_environment(&self, launch: &mut Launch, jdk: &Jdk) {
        let environment = &mut launch.environment;
        let text = |path: &Path| path.display().to_string();
        // Surefire starts the JVM from a shell, which sets this.
        environment.insert("PWD".to_owned(), Some(text(&launch.working_dir)));
        if let Some(home) = jdk.home().filter(|home| *home != self.reactor.java_home) {
            environment.insert("JAVA_HOME".to_owned(), Some(text(home)));
        }
        environment.extend(
            self.parameters
                .excluded_environment_variables
                .iter()
                .map(|name| (name.clone(), None)),
        );
        let given = filled(&self.parameters.environment_variables);
        environment.extend(given.map(|(name, value)| (name, Some(with_fork_number(&value)))));
    }

    /// Moves to the module path what Surefire would, if the tests or the main classes are a module.
    fn use_modules(
        &self,
        launch: &mut Launch,
        provider: Provider,
        classes: &[TestClass],
        maven: &mut Process,
    ) -> Result<()> {
        let tests = &self.parameters.test_classes_directory;
        let main_descriptor = self.parameters.classes_directory.join("module-info.class");
        let mut flags = Vec::new();
        let mut patch = None;
        if tests.join("module-info.class").exists() && self.version.is_at_least("3.0.0-M5") {
            launch.module_path = std::mem::take(&mut launch.class_path);
            if provider == Provider::Platform {
                let commons = "org.junit.platform.commons";
                flags.extend(["util", "logging"].map(|package| {
                    format!("--add-opens={commons}/{commons}.{package}=ALL-UNNAMED")
                }));
            }
        } else if main_descriptor.exists() {
            let split: ModuleSplit =
                maven.ask("split-modules", &[main_descriptor.display().to_string()])?;
            let name = split.name;
            let packages: BTreeSet<_> = classes
                .iter()
                .filter_map(|class| Some(class.name.rsplit_once('.')?.0))
                .collect();
            flags.push(format!("--patch-module={name}={}", tests.display()));
            flags.extend(
                packages
                    .iter()
                    .map(|package| format!("--add-opens={name}/{package}=ALL-UNNAMED")),
            );
            flags.push(format!("--add-reads={name}=ALL-UNNAMED"));
            (launch.class_path, launch.module_path) = (split.class_path, split.module_path);
            patch = Some(tests.clone());
        } else {
            return Ok(());
        }
        launch
            .jvm_args
            .push(format!("--module-path={}", joined(&launch.module_path)));
        launch
            .jvm_args
            .push("--add-modules=ALL-MODULE-PATH".to_owned());
        launch.jvm_args.extend(flags);
        // A patch hides the module's own classes, so it comes first.
        launch.module_path.splice(0..0, patch);
        Ok(())
    }
}

/// Any other flag of Maven's JVM is from the user's environment or `~/.mavenrc`, and may be secret.
fn keep_flags_of_the_build(launch: &mut Launch, jvm_config: &str) -> Option<usize> {
    // Maven 3 leaves quotes in place, and a JVM reports `--add-opens a` as `--add-opens=a`.
    let mut configured = split_flags(jvm_config);
    let words = Vec::from_iter(jvm_config.split_whitespace());
    configured.extend(words.iter().map(|word| word.to_string()));
    configured.extend(words.windows(2).map(|pair| pair.join("=")));
    let inherited = Launch::default().flags(|name| env::var(name).ok());
    let mut place = None;
    for flag in std::mem::take(&mut launch.jvm_args) {
        if configured.contains(&flag) || SCRIPT_FLAGS.iter().any(|it| flag.starts_with(it)) {
            launch.jvm_args.push(flag);
        } else if !inherited.contains(&flag) {
            place = Some(launch.jvm_args.len());
        }
    }
    place
}

/// Surefire takes an element with no text as an empty value.
fn filled(settings: &BTreeMap<String, Option<String>>) -> impl Iterator<Item = (String, String)> {
    settings
        .iter()
        .map(|(name, value)| (name.clone(), value.clone().unwrap_or_default()))
}

fn joined(paths: &[PathBuf]) -> String {
    let texts: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    texts.join(":")
}
