//! Finds the JVM for tests, and its version.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Error, Result};

pub(crate) const OLDEST_SUPPORTED: u32 = 8;

#[derive(Clone, Debug)]
pub struct Jdk {
    pub java: PathBuf,
    /// The feature release, such as 17.
    pub version: u32,
}

impl Jdk {
    /// The one that `JAVA_HOME` names, or else the one on the `PATH`.
    pub fn from_environment() -> Result<Self> {
        if let Some(home) = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Self::in_home(Path::new(&home), "JAVA_HOME");
        }
        let absent =
            "JAVA_HOME is not set and there is no java on the PATH; name one with --java-home";
        let java = find_on_path("java").ok_or_else(|| Error::NoJdk(absent.to_owned()))?;
        Self::of_executable(&java, "the PATH")
    }

    /// `source` is the setting that named it.
    pub fn in_home(home: &Path, source: &str) -> Result<Self> {
        Self::of_executable(&home.join("bin/java"), source)
    }

    pub fn of_executable(java: &Path, source: &str) -> Result<Self> {
        let problem =
            |what: &str| Error::NoJdk(format!("{}, from {source}, {what}", java.display()));
        if !java.is_file() {
            return Err(problem("does not exist"));
        }
        let version = version_in_release_file(java)
            .or_else(|| version_by_asking(java))
            .ok_or_else(|| problem("does not run, or does not report a Java version"))?;
        if version < OLDEST_SUPPORTED {
            return Err(problem(&format!(
                "is Java {version}, and furrow needs {OLDEST_SUPPORTED} or later"
            )));
        }
        let java = std::path::absolute(java).map_err(Error::io("find the current folder"))?;
        Ok(Self { java, version })
    }

    pub fn home(&self) -> Option<&Path> {
        self.java
            .parent()
            .filter(|folder| folder.ends_with("bin"))?
            .parent()
    }
}

pub(crate) fn find_on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

/// A JVM decodes file names by its locale, so with the POSIX one it cannot open a path that is not
/// ASCII. Gives the variable that mends that, if any of these paths needs it.
pub(crate) fn locale_for<'a>(
    mut paths: impl Iterator<Item = &'a Path>,
) -> Option<(&'static str, &'static str)> {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(setting);
    let is_posix = matches!(locale.as_deref(), None | Some("C" | "POSIX"));
    let variable = if setting("LC_ALL").is_some() {
        "LC_ALL"
    } else {
        "LC_CTYPE"
    };
    (is_posix && paths.any(|path| !path.as_os_str().is_ascii())).then_some((variable, "C.UTF-8"))
}

fn version_in_release_file(java: &Path) -> Option<u32> {
    let java = java.canonicalize().ok()?;
    let home = java.parent()?.parent()?;
    // In JDK 8 the runtime is a folder of the JDK.
    let home = if home.ends_with("jre") {
        home.parent()?
    } else {
        home
    };
    let release = fs::read_to_string(home.join("release")).ok()?;
    feature_release(
        release
            .lines()
            .find_map(|line| line.strip_prefix("JAVA_VERSION="))?,
    )
}

fn version_by_asking(java: &Path) -> Option<u32> {
    let output = Command::new(java)
        .arg("-version")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    feature_release(
        String::from_utf8_lossy(&output.stderr)
            .split_once(" version ")?
            .1,
    )
}

fn feature_release(quoted: &str) -> Option<u32> {
    let version = quoted.trim_start_matches('"');
    let version = version.strip_prefix("1.").unwrap_or(version);
    version
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_old_and_new_version_strings() {
        assert_eq!(feature_release(r#""1.8.0_402""#), Some(8));
        assert_eq!(feature_release(r#""17.0.15" 2025-04-15"#), Some(17));
        assert_eq!(feature_release(r#""26-ea""#), Some(26));
        assert_eq!(feature_release("unknown"), None);
    }

    #[test]
    fn the_release_file_agrees_with_the_jvm() {
        let jdk = Jdk::from_environment().unwrap();
        assert_eq!(version_by_asking(&jdk.java), Some(jdk.version));
    }
}
