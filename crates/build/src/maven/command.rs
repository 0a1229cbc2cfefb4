//! The command that starts Maven with the extension.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use furrow_jvm::MAVEN_EXTENSION;

use crate::jdk::{find_on_path, locale_for};
use crate::{Error, Options, Result};

pub const EXTENSION_PATH: &str = "maven.ext.class.path";
/// The plan replaces it. Were the extension not to load, no goal would mean the pom's default one,
/// which may deploy.
pub const IDLE_GOAL: &str = "validate";
/// Most builds end before the optimizing compiler has repaid its cost.
pub const QUICK_COMPILER: &str = "-XX:TieredStopAtLevel=1";
/// A build cache would skip Surefire where it has a record, and record a pass where it has none.
pub const CACHE_SWITCHES: [&str; 5] = [
    "maven.build.cache.enabled",
    "develocity.cache.local.enabled",
    "develocity.cache.remote.enabled",
    "gradle.cache.local.enabled",
    "gradle.cache.remote.enabled",
];

pub fn maven_command(dir: &Path, args: &[String], options: &Options) -> Result<Command> {
    let mut command = match wrapper(dir) {
        Some(script) if is_executable(&script) => Command::new(script),
        // An archive of a project often loses the script's mode.
        Some(script) => {
            let mut shell = Command::new("sh");
            shell.arg(script);
            shell
        }
        None => Command::new(find_on_path("mvn").ok_or(Error::NoMaven)?),
    };
    let read = |name| read_setting(dir, name);
    let variable = |name| env::var(name).unwrap_or_default();
    let jvm_flags = format!("{} {}", read("jvm.config"), variable("MAVEN_OPTS"));
    if !jvm_flags.contains("Tiered") {
        command.env(
            "MAVEN_OPTS",
            format!("{QUICK_COMPILER} {}", variable("MAVEN_OPTS")),
        );
    }

    // In rising order of precedence.
    let elsewhere = format!(
        "{jvm_flags} {} {}",
        read("maven.config"),
        variable("MAVEN_ARGS")
    );
    let (_, configured) = take_extension_path(elsewhere.split_whitespace());
    let (args, given) = take_extension_path(args.iter().map(String::as_str));
    let jar = MAVEN_EXTENSION
        .install(&options.home)
        .and_then(std::path::absolute);
    let jar = jar.map_err(Error::io(format!("write to {}", options.home.display())))?;
    let mut extensions = jar.display().to_string();
    if let Some(own) = given.or(configured) {
        extensions = format!("{own}:{extensions}");
    }
    command
        .current_dir(dir)
        .envs(locale_for([dir, &jar].into_iter()))
        .arg("--batch-mode")
        .arg(format!("-D{EXTENSION_PATH}={extensions}"))
        .args(CACHE_SWITCHES.map(|name| format!("-D{name}=false")))
        .arg(IDLE_GOAL)
        .args(args);
    Ok(command)
}

/// A file of the build's `.mvn` folder, or nothing.
pub fn read_setting(dir: &Path, name: &str) -> String {
    let mut folders = dir.ancestors().map(|folder| folder.join(".mvn"));
    let settings = folders.find(|folder| folder.is_dir());
    let text = settings.and_then(|folder| fs::read_to_string(folder.join(name)).ok());
    text.unwrap_or_default()
}

/// The wrapper of this project, or of the build that it is a module of.
fn wrapper(dir: &Path) -> Option<PathBuf> {
    let in_a_build = |folder: &&Path| {
        *folder == dir || folder.join("pom.xml").exists() || folder.join(".mvn").exists()
    };
    dir.ancestors()
        .filter(in_a_build)
        .map(|folder| folder.join("mvnw"))
        .find(|script| script.is_file())
}

fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

/// The other arguments, and the last value given to [`EXTENSION_PATH`].
fn take_extension_path<'a>(args: impl Iterator<Item = &'a str>) -> (Vec<&'a str>, Option<&'a str>) {
    let (mut others, mut path) = (Vec::new(), None);
    let value_in = |definition: &'a str| definition.strip_prefix(EXTENSION_PATH)?.strip_prefix('=');
    for arg in args {
        let joined = arg
            .strip_prefix("-D")
            .or_else(|| arg.strip_prefix("--define="));
        if let Some(value) = joined.and_then(value_in) {
            path = Some(value);
        } else if let (Some(value), Some(&("-D" | "--define"))) = (value_in(arg), others.last()) {
            others.pop();
            path = Some(value);
        } else {
            others.push(arg);
        }
    }
    (others, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extension_path_is_found_in_each_spelling() {
        for flag in ["-D", "-D ", "--define ", "--define="] {
            let line = format!("-Pci {flag}{EXTENSION_PATH}=spy.jar -D a=b");
            assert_eq!(
                take_extension_path(line.split(' ')),
                (vec!["-Pci", "-D", "a=b"], Some("spy.jar"))
            );
        }
    }
}
