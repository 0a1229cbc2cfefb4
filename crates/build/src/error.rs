use std::io;
use std::path::PathBuf;

use furrow_bytecode::{ClassError, ReadError};

/// Why tests could not be found. Each message is complete, and includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("{} does not exist", .0.display())]
    Missing(PathBuf),
    #[error("{} has no pom.xml: name a Maven project, or use --classpath with --tests", .0.display())]
    NoProject(PathBuf),
    #[error("Maven is not installed: there is no mvnw in the project and no mvn on the PATH")]
    NoMaven,
    #[error("no JDK found: {0}")]
    NoJdk(String),
    #[error("bad test pattern `{pattern}`: {reason}")]
    Pattern { pattern: String, reason: String },
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error("cannot read {} in {}: {cause}", class.replace('/', "."), root.display())]
    BadClass {
        class: String,
        root: PathBuf,
        cause: ClassError,
    },
    #[error("{file}.class in {} holds {class}, so that is not the root of its packages", root.display())]
    MisplacedClass {
        file: String,
        class: String,
        root: PathBuf,
    },
    #[error("{0}")]
    ClassTooNew(String),
    #[error("the class path lacks {jar}, which these tests need: {reason}")]
    NoLauncher { jar: String, reason: String },
    #[error("{reason} (`--waive {setting}` runs the tests regardless)")]
    Unsupported {
        setting: &'static str,
        reason: String,
    },
    /// A setting that Surefire would have failed on too.
    #[error("{0}")]
    Setting(String),
    #[error("module {module}: {cause}")]
    InModule { module: String, cause: Box<Error> },
    #[error("the Maven build failed{}:\n{output}", if *.after_tests { " after the tests had run" } else { "" })]
    Build { output: String, after_tests: bool },
    #[error("Maven was stopped")]
    Killed,
}

impl Error {
    /// Whether a plugin, such as a coverage check, failed after tests had run. That is a verdict on
    /// the project, where any other error is one on the input.
    pub fn is_after_tests(&self) -> bool {
        matches!(
            self,
            Self::Build {
                after_tests: true,
                ..
            }
        )
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            action: action.into(),
            cause,
        }
    }
}
