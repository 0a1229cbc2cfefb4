//! What can stop a command, and the exit status that each cause gives.

use std::path::PathBuf;

/// Scripts rely on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    HostFailed = 3,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(&'static str),
    #[error("{0}")]
    Invalid(String),
    #[error("{}: {cause}", path.display())]
    File {
        path: PathBuf,
        cause: Box<dyn std::error::Error>,
    },
    #[error("no tests found: {0}")]
    NoTests(String),
    #[error(transparent)]
    Build(#[from] furrow_build::Error),
    #[error(
        "{0}\nThe farm may be at fault: files that the tests wrote, such as coverage data, were lost with an agent or were too many to come back. Run again."
    )]
    BuildLacksOutputs(furrow_build::Error),
    #[error(transparent)]
    Deps(#[from] furrow_deps::Error),
    #[error(transparent)]
    Agent(#[from] furrow_agent::Error),
    #[error(transparent)]
    Coordinator(#[from] furrow_coordinator::Error),
    #[error(transparent)]
    Report(#[from] furrow_report::Error),
    #[error(transparent)]
    Farm(#[from] crate::farm::Error),
    #[error(transparent)]
    Api(#[from] furrow_api::Error),
    #[error(transparent)]
    Daemon(#[from] furrow_daemon::Error),
    #[error("interrupted")]
    Interrupted,
    #[error("cannot start: {0}")]
    Runtime(std::io::Error),
}

impl Error {
    pub fn status(&self) -> Status {
        match self {
            Self::Build(error) if error.is_after_tests() => Status::Failed,
            Self::Usage(_)
            | Self::Invalid(_)
            | Self::File { .. }
            | Self::NoTests(_)
            | Self::Deps(_)
            | Self::Build(_) => Status::BadInput,
            Self::Agent(furrow_agent::Error::Start(_)) => Status::BadInput,
            Self::Farm(error) => error.status(),
            Self::Api(error) if error.is_usage() => Status::BadInput,
            Self::Daemon(error) if error.is_usage() => Status::BadInput,
            Self::Interrupted => Status::Interrupted,
            Self::Agent(_)
            | Self::BuildLacksOutputs(_)
            | Self::Coordinator(_)
            | Self::Report(_)
            | Self::Api(_)
            | Self::Daemon(_)
            | Self::Runtime(_) => Status::HostFailed,
        }
    }
}
