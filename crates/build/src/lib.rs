//! Turns a Maven build or a bare class path into suites, as Surefire would have run them with a
//! JVM for each class.

mod bundle;
mod class_path;
mod error;
mod jdk;
mod launcher;
mod maven;
mod scan;
mod selection;

use std::path::PathBuf;
use std::time::Duration;

pub use bundle::Bundle;
pub use class_path::{from_class_path, split_class_path};
pub use error::Error;
pub use jdk::Jdk;
pub use maven::{Compiled, Maven, MavenKiller};
pub use scan::check_jars;
pub use selection::Selection;

/// For a class whose build sets no limit. A hang must end, but no sound class should meet this.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// furrow's cache folder.
    pub home: PathBuf,
    /// The JDK for tests. Maven keeps its own.
    pub java_home: Option<PathBuf>,
    /// Takes the place of the build's includes and excludes, as `-Dtest` does.
    pub test: Option<Selection>,
    /// Names of the settings that furrow may ignore.
    pub waive: Vec<String>,
    pub maven_args: Vec<String>,
    /// Keeps what Maven's scripts export and `MAVEN_OPTS`, which may be secret, from the tests.
    pub without_maven_environment: bool,
    /// Copies Maven's output to standard error.
    pub verbose: bool,
}

impl Options {
    /// Fails unless the user has waived the setting.
    fn refuse(&self, setting: &'static str, reason: impl Into<String>) -> Result<()> {
        if self.waive.iter().any(|name| name == setting) {
            return Ok(());
        }
        let reason = reason.into();
        Err(Error::Unsupported { setting, reason })
    }
}
