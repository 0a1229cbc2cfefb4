//! The settings that a pass holds under. Only digests are kept, since any may be a secret.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use furrow_protocol::{Isolation, Launch, Suite, TestClass};
use walkdir::WalkDir;

use crate::digest;
use crate::files::Files;
use crate::inputs::Aspect;

/// The starts of the variables that the JVM or the C library reads, where no hook sees it.
const NATIVE_VARIABLES: [&str; 4] = ["LANG", "LC_", "LD_", "TZ"];
/// These only tell how a shell started furrow.
const INCIDENTAL_VARIABLES: [&str; 4] = ["OLDPWD", "PWD", "SHLVL", "_"];
/// The starts of the flags that name a file which the JVM reads for itself.
const FILE_FLAGS: [&str; 6] = [
    "@",
    "-agentpath:",
    "-javaagent:",
    "-Xbootclasspath/a:",
    "-XX:Flags=",
    "-XX:VMOptionsFile=",
];
/// Their value follows `=`, or is the next word.
const MODULE_FLAGS: [&str; 4] = [
    "--module-path",
    "--patch-module",
    "--upgrade-module-path",
    "-p",
];

pub struct Settings {
    /// By what to call each in "... changed".
    digests: BTreeMap<String, u64>,
    /// What the tests get, as far as it is known here.
    environment: BTreeMap<String, String>,
    pub(crate) working_dir: PathBuf,
}

impl Settings {
    /// `farm` describes the farm, if the suite runs on one. `version` tells builds of furrow apart.
    pub fn new(suite: &Suite, isolation: Isolation, farm: Option<&str>, version: &str) -> Self {
        let launch = &suite.launch;
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let inherited = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        // Of this host's variables, a farm gets only the locale and the time zone.
        let inherited = inherited.filter(|(name, _)| farm.is_none() || is_native(name));
        let mut environment = BTreeMap::from_iter(inherited);
        for (name, value) in launch.environment.clone() {
            match value {
                Some(value) => environment.insert(name, value),
                None => environment.remove(&name),
            };
        }
        let flags = launch.flags(|name| environment.get(name).cloned());
        let paths = [
            &launch.class_path,
            &launch.module_path,
            &launch.provider_path,
        ];
        let host = farm.is_none();
        let named = [
            ("furrow's version", digest(version)),
            ("--farm or a setting for it", digest(farm)),
            (
                "the JDK",
                digest((launch.java_version, host.then(|| jdk(launch)))),
            ),
            (
                "the host's time zone",
                digest(fs::read("/etc/localtime").ok()),
            ),
            ("the JVM's flags", digest((&flags, launch.assertions))),
            (
                "a file that the JVM's flags name",
                named_files(&flags, launch),
            ),
            ("the class path", digest(paths)),
            ("the working folder", digest(&launch.working_dir)),
            ("the isolation", digest(isolation as u8)),
            ("the time limit", digest(suite.timeout)),
            (
                "the test framework's settings",
                json_digest(&suite.framework),
            ),
        ];
        let mut digests = BTreeMap::from(named.map(|(name, it)| (name.to_owned(), it)));
        for (name, value) in &launch.properties {
            digests.insert(format!("the property {name}"), digest(value));
        }
        for (name, value) in &environment {
            if is_native(name) {
                digests.insert(variable_label(name), digest(Some(value)));
            }
        }
        for (name, value) in &launch.environment {
            digests.insert(variable_label(name), digest(value));
        }
        Self {
            digests,
            environment,
            working_dir: launch.working_dir.clone(),
        }
    }

    /// Those that count for a class which read these variables, or listed them all.
    pub(crate) fn digests(
        &self,
        class: &TestClass,
        variables: &[String],
        lists_variables: bool,
    ) -> BTreeMap<String, u64> {
        let mut digests = self.digests.clone();
        if lists_variables {
            // A digest for each would let every secret of the host be guessed by itself.
            let mut all = self.environment.clone();
            all.retain(|name, _| !INCIDENTAL_VARIABLES.contains(&name.as_str()));
            digests.insert("the environment".to_owned(), digest(all));
        }
        for name in variables {
            digests.insert(variable_label(name), digest(self.environment.get(name)));
        }
        let filters = json_digest((&class.include, &class.exclude));
        digests.insert("the selection of its tests".to_owned(), filters);
        digests
    }
}

fn is_native(variable: &str) -> bool {
    NATIVE_VARIABLES.iter().any(|it| variable.starts_with(it))
}

fn variable_label(name: &str) -> String {
    format!("the variable {name}")
}

fn json_digest(value: impl serde::Serialize) -> u64 {
    digest(serde_json::to_string(&value).ok())
}

/// Times are left out, so that the same JDK in a new container is the same.
fn jdk(launch: &Launch) -> u64 {
    let java = launch.java.canonicalize().unwrap_or_default();
    let home = java.ancestors().nth(2).unwrap_or(&java);
    let size = |file| home.join(file).metadata().ok().map(|it| it.len());
    let settings =
        ["release", "conf/security/java.security"].map(|it| fs::read(home.join(it)).ok());
    let sizes = ["lib/modules", "lib/server/libjvm.so", "lib/tzdb.dat"].map(size);
    digest((&java, settings, sizes))
}

/// Of all that is in the files and folders which the flags name, but for the module path of the
/// launch, whose classes count like any others.
fn named_files(flags: &[String], launch: &Launch) -> u64 {
    let values = flags.iter().enumerate().filter_map(|(place, flag)| {
        let (name, joined) = flag.split_once('=').unzip();
        if MODULE_FLAGS.contains(&name.unwrap_or(flag)) {
            let value = joined.or_else(|| flags.get(place + 1).map(String::as_str))?;
            return value.rsplit('=').next();
        }
        let value = FILE_FLAGS.iter().find_map(|it| flag.strip_prefix(it))?;
        value.split('=').next()
    });
    let paths = values.flat_map(|it| it.split(':')).map(Path::new);
    let paths = paths.filter(|it| !launch.module_path.iter().any(|own| own == it));
    let walk = |path| WalkDir::new(launch.working_dir.join(path)).follow_links(true);
    let entries = paths.flat_map(|it| walk(it).sort_by_file_name()).flatten();
    let mut files = Files::default();
    digest(Vec::from_iter(
        entries.map(|it| files.digest(it.path(), Aspect::Contents)),
    ))
}
